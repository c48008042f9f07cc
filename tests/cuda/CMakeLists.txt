if(NOT TARGET gpubridge-cuda)
  message(STATUS "Skipping the CUDA tests: the plugin is not built")
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)
find_program(GPUBRIDGE_HOST_CXX NAMES g++ c++ REQUIRED DOC "Compiles CUDA C for the driver double")
cmake_path(REPLACE_FILENAME CUDA_nvrtc_LIBRARY
  libnvrtc-builtins.so.${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}
  OUTPUT_VARIABLE nvrtc_builtins)
set(real_nvrtc REAL_NVRTC="${CUDA_nvrtc_LIBRARY}" REAL_NVRTC_BUILTINS="${nvrtc_builtins}")

# Not in lib/, where a program could take it for the driver.
set(double_folder ${CMAKE_CURRENT_BINARY_DIR}/double/lib)
add_subdirectory(double)

set(plugin $<TARGET_FILE:gpubridge-cuda>)
set(programs ${PROJECT_BINARY_DIR}/bin)
set(plain_policy GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/plain.yaml)

function(gpubridge_add_cuda_run name)
  cmake_parse_arguments(PARSE_ARGV 1 run "" "" "COMMAND;ENVIRONMENT;LABELS")
  gpubridge_add_test_run(cuda-${name} COMMAND ${run_COMMAND} LABELS cuda ${run_LABELS}
    ENVIRONMENT LD_LIBRARY_PATH=${double_folder} ${run_ENVIRONMENT})
endfunction()

gpubridge_add_test_library(test_cuda_fixture
  fixture.c ../backend/host.c ../backend/kernels.c ../backend/plugin_copy.c ../backend/rig.c)
gpubridge_embed(gpubridge_test_cuda_fixture probes_source probes.cu)
target_include_directories(gpubridge_test_cuda_fixture PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(gpubridge_test_cuda_fixture PRIVATE PLUGIN_PATH="${plugin}")
target_link_libraries(gpubridge_test_cuda_fixture
  PUBLIC cuda-double gpubridge_test_support gpubridge_test_kernels)
add_dependencies(gpubridge_test_cuda_fixture gpubridge-cuda nvrtc-double)
set(libraries gpubridge_test_cuda_fixture gpubridge_base gpubridge_device_host)

gpubridge_add_test(cuda NO_CTEST LIBRARIES ${libraries}
  SOURCES compile.c faults.c graphs.c main.c start.c streams.c strictness.c)
gpubridge_embed(test-cuda by_hand_ptx by_hand.ptx)
# On a machine with a GPU, CUDA::cuda_driver can be the real driver.
find_library(GPUBRIDGE_CUDA_STUB cuda REQUIRED NO_DEFAULT_PATH
  PATHS ${CUDAToolkit_LIBRARY_DIR}/stubs DOC "The CUDA toolkit's stub of the driver")
target_compile_definitions(test-cuda PRIVATE STUB_DRIVER="${GPUBRIDGE_CUDA_STUB}")
gpubridge_add_cuda_run(plugin COMMAND test-cuda)

gpubridge_add_test(cuda-sources NO_CTEST LIBRARIES ${libraries} SOURCES sources.c)
target_compile_definitions(test-cuda-sources PRIVATE ${real_nvrtc})
set(patterns backends bench examples src tests)
list(TRANSFORM patterns REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.cu")
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS ${patterns})
list(FILTER cuda_sources EXCLUDE REGEX /src/compiler/emit/) # preludes, which have no kernel
list(FILTER cuda_sources EXCLUDE REGEX /bench/cuda/cub.cu$) # host code, for nvcc
foreach(name IN ITEMS layouts atomics functions)
  set(portable ${PROJECT_SOURCE_DIR}/tests/compiler/cuda/simt.cl)
  set(emitted ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
  add_custom_command(OUTPUT ${emitted} DEPENDS ${portable} gpubridge_cli VERBATIM
    COMMAND gpubridge_cli compile ${portable} --kernel ${name} --emit cuda --output ${emitted})
  set_source_files_properties(${emitted} PROPERTIES HEADER_FILE_ONLY ON)
  target_sources(test-cuda-sources PRIVATE ${emitted})
  list(APPEND cuda_sources ${emitted})
endforeach()
gpubridge_add_cuda_run(signals COMMAND test-cuda-sources)
gpubridge_add_cuda_run(sources COMMAND test-cuda-sources ${cuda_sources} LABELS slow)

gpubridge_add_test(cuda-runtime NO_CTEST SOURCES runtime.c
  LIBRARIES gpubridge_test_support gpubridge cuda-double)
gpubridge_embed(test-cuda-runtime probes_source probes.cu)
add_dependencies(test-cuda-runtime gpubridge-cuda nvrtc-double)
gpubridge_add_cuda_run(runtime COMMAND test-cuda-runtime ENVIRONMENT ${plain_policy})
gpubridge_add_cuda_run(revival LABELS slow
  COMMAND ${PROJECT_BINARY_DIR}/bin/test-device-revival ${plugin})

gpubridge_add_test(cuda-rings NO_CTEST SOURCES rings.c
  LIBRARIES gpubridge_test_runtime gpubridge cuda-double)
gpubridge_embed(test-cuda-rings tally_source tally.cl)
add_dependencies(test-cuda-rings gpubridge-cuda nvrtc-double)
gpubridge_add_cuda_run(rings COMMAND test-cuda-rings LABELS slow)

# Its CUDA C is a string in a C file, which the sources test does not see.
if(TARGET example-scale)
  foreach(example IN ITEMS native scale)
    gpubridge_add_cuda_run(example-${example} COMMAND example-${example} cuda
      ENVIRONMENT ${plain_policy})
    set_tests_properties(cuda-example-${example} PROPERTIES
      PASS_REGULAR_EXPRESSION "cuda:0 doubled the last sample to 2000004\n$")
  endforeach()
endif()

if(TARGET direct-cuda)
  gpubridge_add_test(cuda-baseline NO_CTEST SOURCES baseline.c
    LIBRARIES gpubridge_test_support gpubridge_base)
  target_include_directories(test-cuda-baseline PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  add_dependencies(test-cuda-baseline direct-cuda cuda-double nvrtc-double)
  if(TARGET cublas-double)
    add_dependencies(test-cuda-baseline cublas-double)
  endif()
  gpubridge_add_cuda_run(baseline COMMAND test-cuda-baseline $<TARGET_FILE:direct-cuda>)
endif()

if(TARGET gpubridge_bench_portable)
  gpubridge_add_test(cuda-rows NO_CTEST
    SOURCES rows.c ${PROJECT_SOURCE_DIR}/bench/harness.c ${PROJECT_SOURCE_DIR}/bench/timing.c
    LIBRARIES gpubridge_bench_actor gpubridge_bench_portable gpubridge_bench_replay
              gpubridge_bench_share
              gpubridge_test_support gpubridge)
  add_dependencies(test-cuda-rows gpubridge-cuda cuda-double nvrtc-double)
  gpubridge_add_cuda_run(rows COMMAND test-cuda-rows ENVIRONMENT ${plain_policy} LABELS slow)
endif()

gpubridge_add_cuda_run(backend COMMAND ${programs}/test-backend ${plugin})
gpubridge_add_cuda_run(interop COMMAND ${programs}/test-interop cuda:0)
gpubridge_add_cuda_run(conformance COMMAND ${programs}/test-conformance cuda
  ENVIRONMENT ${plain_policy})
gpubridge_add_cuda_run(conformance-staged COMMAND ${programs}/test-conformance cuda LABELS slow
  ENVIRONMENT GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/staging.yaml)
gpubridge_add_cuda_run(conformance-sliced COMMAND ${programs}/test-conformance cuda LABELS slow
  ENVIRONMENT GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/sliced.yaml)
