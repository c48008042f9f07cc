set(GPUBRIDGE_DRIVER_CACHE ${PROJECT_BINARY_DIR}/cache CACHE PATH
  "Where the software drivers keep what they compile for the tests")

# gpubridge_add_test(NAME SOURCES ... [LIBRARIES ...] [LABELS ...] [TIMEOUT seconds] [NO_CTEST])
# builds bin/test-NAME. It sees tests/ and src/ as include roots. With NO_CTEST the caller registers
# its runs, through gpubridge_add_test_run.
function(gpubridge_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "NO_CTEST" "TIMEOUT" "SOURCES;LIBRARIES;LABELS")
  add_executable(test-${name} ${test_SOURCES})
  gpubridge_target_defaults(test-${name})
  target_include_directories(test-${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(test-${name} PRIVATE
    ${test_LIBRARIES} PkgConfig::CMOCKA Threads::Threads m ${CMAKE_DL_LIBS})
  if(NOT test_NO_CTEST)
    list(TRANSFORM test_TIMEOUT PREPEND "TIMEOUT;") # CMake 3.31 warns of a keyword with no value
    gpubridge_add_test_run(${name} COMMAND test-${name} LABELS ${test_LABELS} ${test_TIMEOUT})
  endif()
endfunction()

# gpubridge_add_test_run(NAME COMMAND ... [ENVIRONMENT ...] [LABELS ...] [TIMEOUT seconds])
function(gpubridge_add_test_run name)
  cmake_parse_arguments(PARSE_ARGV 1 run "" "TIMEOUT" "COMMAND;ENVIRONMENT;LABELS")
  if(NOT run_TIMEOUT)
    set(run_TIMEOUT 600)
  endif()
  add_test(NAME ${name} COMMAND ${run_COMMAND})
  # No test finds kernels that another left, unless it names a cache itself.
  # Nor does one that is killed as it starts a driver have that driver skipped for another.
  list(PREPEND run_ENVIRONMENT XDG_CACHE_HOME=/dev/null GPUBRIDGE_RETRY_DRIVERS=1
    # Any test that lists the devices can meet lavapipe.
    "TSAN_OPTIONS=atexit_sleep_ms=100:suppressions='${PROJECT_SOURCE_DIR}/tests/vulkan/threads.supp'"
    POCL_CACHE_DIR=${GPUBRIDGE_DRIVER_CACHE}/pocl MESA_SHADER_CACHE_DIR=${GPUBRIDGE_DRIVER_CACHE})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${run_TIMEOUT} LABELS "${run_LABELS}" ENVIRONMENT "${run_ENVIRONMENT}")
endfunction()

foreach(folder IN ITEMS support sim chaos backend cuda opencl vulkan drivers base policy device memory
                        catalog schedule split kernels runtime conformance compiler actor ahead cli
                        interop pipeline sequence share observe cluster examples cpp abi python package docs)
  add_subdirectory(${folder})
endforeach()
