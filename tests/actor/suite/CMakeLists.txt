gpubridge_add_test(actor-suite NO_CTEST
  SOURCES actors.c fixture.c interrupts.c leases.c main.c model.c natives.c parts.c process.c
          refusals.c results.c routes.c senders.c shorthand.c store.c traffic.c
  LIBRARIES gpubridge_test_runtime gpubridge)
gpubridge_embed(test-actor-suite suite_layout_source layout.h)
gpubridge_embed(test-actor-suite suite_cell_source cell.cl)
gpubridge_embed(test-actor-suite suite_slab_source slab.cl)

# add_suite_run(NAME BACKEND MODE [ARGUMENTS ...] [LABELS ...])
# The runs share a cache, since their tests make more runtimes and processes with the same types.
function(add_suite_run name backend mode)
  cmake_parse_arguments(PARSE_ARGV 3 run "" "" "ARGUMENTS;LABELS")
  set(backends ${backend} cpu)
  list(REMOVE_DUPLICATES backends)
  list(JOIN backends "," backends)
  set(command test-actor-suite ${backend} ${mode} "backends=[${backends}]" ${run_ARGUMENTS})
  set(environment XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)
  if(backend STREQUAL vulkan)
    add_validated_run(actors-${name} COMMAND ${command} LABELS ${run_LABELS}
      ENVIRONMENT ${environment} VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation)
    return()
  elseif(backend STREQUAL cuda)
    list(APPEND environment LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda-double>)
  elseif(backend STREQUAL opencl)
    list(APPEND environment POCL_WORK_GROUP_SPECIALIZATION=0
      "LSAN_OPTIONS=suppressions='${PROJECT_SOURCE_DIR}/tests/opencl/leaks.supp':print_suppressions=0")
  endif()
  gpubridge_add_test_run(${backend}-actors-${name} COMMAND ${command} LABELS ${backend} ${run_LABELS}
    ENVIRONMENT ${environment})
endfunction()

add_suite_run(resident cpu resident LABELS slow
  ARGUMENTS rings.grid_size=1 sharing.preempt=always)
add_suite_run(resident-c cpu resident ARGUMENTS --c-handlers rings.grid_size=3)
add_suite_run(batched cpu batched ARGUMENTS rings.grid_size=2)

# Each mode and block size is a compile of its own. Staging is the path of OpenCL without SVM.
# It copies inboxes while senders write beyond the batch, which ThreadSanitizer takes for a race.
if(TARGET test-opencl)
  add_suite_run(resident opencl resident) # the device engine, for the sanitizers too
  add_suite_run(batched opencl batched LABELS slow
    ARGUMENTS rings.grid_size=2 rings.block_size=4 memory.force_staging=true sharing.preempt=always)
endif()
if(TARGET test-vulkan)
  add_suite_run(batched vulkan batched LABELS slow
    ARGUMENTS rings.grid_size=4 sharing.preempt=always)
  add_suite_run(resident vulkan resident LABELS slow)
endif()
# The double would take minutes over a card's usual grid.
if(TARGET nvrtc-double)
  add_suite_run(resident cuda resident LABELS slow
    ARGUMENTS rings.grid_size=2 rings.block_size=4 sharing.preempt=always)
  add_suite_run(batched cuda batched ARGUMENTS rings.grid_size=2 rings.block_size=4 LABELS slow)
endif()
