if(NOT TARGET test-cli-extras)
  return()
endif()

add_executable(test-top-machine machine.c)
gpubridge_target_defaults(test-top-machine)
target_include_directories(test-top-machine PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test-top-machine PRIVATE gpubridge_cli_objects gpubridge_sim gpubridge)
target_link_options(test-top-machine PRIVATE
  LINKER:--wrap=gb_runtime_create,--wrap=gb_runtime_destroy,--wrap=gb_ledger_peek)
add_dependencies(test-top-machine gpubridge-mock-nvml)

gpubridge_add_test_run(observe-top
  COMMAND ${GPUBRIDGE_NUMPY_PYTHON} -B -m unittest -v test_top
  ENVIRONMENT
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/cli
    GPUBRIDGE_PROGRAM=$<TARGET_FILE:gpubridge_cli>
    GPUBRIDGE_PROGRAM_WITH_EXTRAS=$<TARGET_FILE:test-cli-extras>
    GPUBRIDGE_PROGRAM_WITH_MACHINE=$<TARGET_FILE:test-top-machine>
    GPUBRIDGE_MOCK_NVML=$<TARGET_FILE:gpubridge-mock-nvml>)
