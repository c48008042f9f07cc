if(TARGET PkgConfig::CJSON)
  gpubridge_add_test(observe-stall SOURCES causes.c delivery.c fixture.c main.c rings.c stacks.c
    LIBRARIES gpubridge_sim_machine gpubridge_static PkgConfig::CJSON)
  target_compile_definitions(test-observe-stall PRIVATE
    SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/sample.jsonl")
endif()
