gpubridge_add_test(metrics SOURCES fixture.c launches.c main.c parties.c text.c
  ${PROJECT_SOURCE_DIR}/src/schedule/lottery.c
  LIBRARIES gpubridge_sim_machine gpubridge)
target_compile_definitions(test-metrics PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs/metrics.md")
