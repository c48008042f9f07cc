if(NOT TARGET gpubridge_cli OR NOT GPUBRIDGE_NUMPY_PYTHON)
  return()
endif()

set(unittest ${GPUBRIDGE_NUMPY_PYTHON} -B -m unittest -v)
set(environment
  PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/cli
  GPUBRIDGE_PROGRAM=$<TARGET_FILE:gpubridge_cli>
  GPUBRIDGE_PROGRAM_WITH_EXTRAS=$<TARGET_FILE:test-cli-extras>)
gpubridge_add_test_run(cli-report COMMAND ${unittest} test_files test_page ENVIRONMENT ${environment})
