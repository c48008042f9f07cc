if(NOT TARGET gpubridge_cli OR NOT GPUBRIDGE_NUMPY_PYTHON)
  return()
endif()

set(unittest ${GPUBRIDGE_NUMPY_PYTHON} -B -m unittest -v)
set(environment
  PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/cli
  GPUBRIDGE_PROGRAM=$<TARGET_FILE:gpubridge_cli>
  GPUBRIDGE_PROGRAM_WITH_EXTRAS=$<TARGET_FILE:test-cli-extras>)
gpubridge_add_test_run(cli-report COMMAND ${unittest} test_files test_page test_runs
  ENVIRONMENT ${environment})

pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
find_program(GPUBRIDGE_MPIRUN NAMES mpirun.openmpi mpirun)
if(NOT OPEN_MPI_FOUND OR NOT GPUBRIDGE_MPIRUN)
  message(STATUS "Skipping the tests under mpirun: install the package `libopenmpi-dev`")
  return()
endif()

# Slow, and so left out under the sanitizers: Open MPI leaks, and hides its own synchronization.
gpubridge_add_test(report-ranks NO_CTEST SOURCES ranks.c LIBRARIES gpubridge PkgConfig::OPEN_MPI)
gpubridge_add_test_run(report-mpi COMMAND ${unittest} test_mpi LABELS slow
  ENVIRONMENT ${environment} GPUBRIDGE_MPIRUN=${GPUBRIDGE_MPIRUN}
    GPUBRIDGE_MPI_PROGRAM=$<TARGET_FILE:test-report-ranks>)
