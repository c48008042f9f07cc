gpubridge_add_test_plugin(mock-nvml mock_nvml.c)
gpubridge_add_test(share-load SOURCES backoff.c fixture.c main.c meter.c placement.c
  processes.c sensors.c
  LIBRARIES gpubridge_sim_machine gpubridge_static)
target_compile_definitions(test-share-load PRIVATE MOCK_NVML="$<TARGET_FILE:gpubridge-mock-nvml>")
add_dependencies(test-share-load gpubridge-mock-nvml)
