foreach(name IN ITEMS order placement plans faults waiting)
  gpubridge_add_test(schedule-${name} SOURCES ${name}.c LIBRARIES gpubridge_sim_machine gpubridge)
endforeach()
gpubridge_add_test(schedule-holds SOURCES holds.c LIBRARIES gpubridge_sim_machine gpubridge_static)
gpubridge_add_test(schedule-recovery SOURCES recovery/main.c recovery/fixture.c recovery/retries.c
  recovery/replay.c recovery/journal.c recovery/timeouts.c LIBRARIES gpubridge_sim_machine gpubridge)
gpubridge_add_test(schedule-explain SOURCES explain.c LIBRARIES gpubridge_sim_machine gpubridge)
gpubridge_add_test(schedule-remembered SOURCES remembered.c
  LIBRARIES gpubridge_sim_machine gpubridge_static)
target_include_directories(test-schedule-remembered SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
gpubridge_add_test(schedule-balance SOURCES balance/main.c balance/lessons.c balance/model.c
  balance/priorities.c balance/windows.c LIBRARIES gpubridge_sim_machine gpubridge_static)
gpubridge_add_test(schedule-remote SOURCES remote/main.c remote/far.c remote/joining.c
  remote/presence.c remote/random.c remote/running.c
  LIBRARIES gpubridge_chaos_graph gpubridge_sim_machine gpubridge)
