gpubridge_add_test_library(test_fixture fixture.c guarded.c)
target_link_libraries(gpubridge_test_fixture PUBLIC gpubridge_test_support)

# gpubridge_add_family_test(NAME sources...) builds test-NAME on fixture.h, and runs it on each CPU
# path and each backend.
function(gpubridge_add_family_test name)
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  gpubridge_add_test(${name} SOURCES ${ARGN} LIBRARIES gpubridge_test_fixture gpubridge NO_CTEST)
  foreach(path IN ITEMS avx512 avx2 portable)
    gpubridge_add_test_run(${name}-${path} COMMAND test-${name} cpu ${path})
    set_tests_properties(${name}-${path} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
  if(TARGET gpubridge-opencl)
    gpubridge_add_test_run(${name}-opencl COMMAND test-${name} opencl LABELS opencl slow
      ENVIRONMENT "LSAN_OPTIONS=suppressions='${tests}/opencl/leaks.supp':print_suppressions=0")
  endif()
  if(TARGET gpubridge-vulkan)
    gpubridge_add_test_run(${name}-vulkan COMMAND test-${name} vulkan LABELS vulkan slow
      ENVIRONMENT "LSAN_OPTIONS=suppressions='${tests}/vulkan/leaks.supp':print_suppressions=0")
  endif()
  if(TARGET cuda-double)
    gpubridge_add_test_run(${name}-cuda COMMAND test-${name} cuda LABELS cuda slow
      ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda-double>)
  endif()
endfunction()

add_subdirectory(reduce)

add_subdirectory(scan)

add_subdirectory(sort)

add_subdirectory(matrix)

add_subdirectory(tuning)

gpubridge_add_test(selftest SOURCES selftest.c LIBRARIES gpubridge_test_support gpubridge)

# Runs NAME.cmake, with the other arguments as its definitions.
function(add_script_test name)
  gpubridge_add_test_run(${name} COMMAND ${CMAKE_COMMAND} ${ARGN}
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
endfunction()

if(GPUBRIDGE_EXAMPLES)
  add_script_test(demo -DDEMO=${PROJECT_BINARY_DIR}/bin/histogram -DSANITIZE=${GPUBRIDGE_SANITIZE})
endif()

if(GPUBRIDGE_BENCH)
  gpubridge_add_baseline(miscounting miscounting_baseline.c)
  set_target_properties(direct-miscounting PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(TARGET cuda-double)
    set(double -DCUDA_DOUBLE_FOLDER=$<TARGET_FILE_DIR:cuda-double>)
  endif()
  add_script_test(bench ${double} -DBENCH=$<TARGET_FILE:gpubridge-bench>
    -DLIBRARY_FOLDER=$<TARGET_FILE_DIR:gpubridge> -DMISCOUNTING=$<TARGET_FILE:direct-miscounting>)
endif()
