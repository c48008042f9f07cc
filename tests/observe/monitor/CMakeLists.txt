if(TARGET PkgConfig::CJSON)
  gpubridge_add_test(observe-monitor SOURCES files.c findings.c fixture.c main.c running.c sampling.c
    LIBRARIES gpubridge_sim_machine gpubridge_static PkgConfig::CJSON)
  target_compile_definitions(test-observe-monitor PRIVATE
    MOCK_NVML="$<TARGET_FILE:gpubridge-mock-nvml>"
    VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/version-1.jsonl")
  add_dependencies(test-observe-monitor gpubridge-mock-nvml)
endif()
