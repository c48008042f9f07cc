# What any test may share. Each library leaves gb_* for the program that links it to supply.

# gpubridge_add_test_library(NAME sources...) makes the static library gpubridge_NAME.
function(gpubridge_add_test_library name)
  add_library(gpubridge_${name} STATIC ${ARGN})
  gpubridge_target_defaults(gpubridge_${name})
  target_include_directories(gpubridge_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
endfunction()

gpubridge_add_test_library(test_kernels kernels.c)
gpubridge_embed(gpubridge_test_kernels test_kernels_cuda kernels.cu)
gpubridge_embed(gpubridge_test_kernels test_kernels_opencl kernels.cl)
gpubridge_embed(gpubridge_test_kernels test_kernels_glsl kernels.comp)

if(NOT GPUBRIDGE_TESTS)
  return() # the benchmarks need no more
endif()

gpubridge_add_test_library(test_support check.c child.c folder.c scratch.c threads.c)
target_link_libraries(gpubridge_test_support PUBLIC PkgConfig::CMOCKA Threads::Threads)

gpubridge_add_test_library(test_runtime program.c runtime.c spans.c)
target_link_libraries(gpubridge_test_runtime PUBLIC gpubridge_test_support gpubridge_test_kernels)
