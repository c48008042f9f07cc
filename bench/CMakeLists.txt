# The target direct-NAME, a module (direct.h) built as lib/gpubridge-bench/direct-NAME.so.
function(gpubridge_add_baseline name)
  add_library(direct-${name} MODULE ${ARGN})
  gpubridge_target_defaults(direct-${name})
  target_include_directories(direct-${name} PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  set_target_properties(direct-${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpubridge-bench)
endfunction()

foreach(api IN ITEMS cpu cuda opencl vulkan portable actor replay share cluster)
  add_subdirectory(${api})
endforeach()

add_executable(gpubridge-bench builtins.c cached.c fresh.c frontend.c harness.c launch.c main.c pool.c
  startup.c timing.c)
target_sources(gpubridge-bench PRIVATE balance.c crossover.c pending.c pipeline.c recovery.c simulated.c split.c)
target_sources(gpubridge-bench PRIVATE primitive.c reduce.c scan.c sort.c trace.c)
target_include_directories(gpubridge-bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(gpubridge-bench PRIVATE gpubridge_bench_cluster gpubridge_bench_replay gpubridge_bench_share)
gpubridge_embed(gpubridge-bench bench_frontend_lines frontend.cl)
gpubridge_embed(gpubridge-bench bench_first_result_source first_result.cl)
target_sources(gpubridge-bench PRIVATE monitor.c sgemm.c)
gpubridge_embed(gpubridge-bench bench_tiled_source ../src/kernels/matrix/tiled.cl)
target_sources(gpubridge-bench PRIVATE python.c)
set_source_files_properties(python.c PROPERTIES COMPILE_DEFINITIONS BENCH_PYTHON="${Python_EXECUTABLE}")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpubridge-bench)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/lib/gpubridge-bench/python SYMBOLIC)
# Only for the warnings and the linters: its row builds it when it runs.
add_library(gpubridge_bench_tell OBJECT python/tell.c)
gpubridge_target_defaults(gpubridge_bench_tell)
target_link_libraries(gpubridge_bench_tell PRIVATE gpubridge)
gpubridge_target_defaults(gpubridge-bench)
target_link_libraries(gpubridge-bench PRIVATE gpubridge_bench_actor gpubridge_bench_portable gpubridge
  gpubridge_sim PkgConfig::CJSON m ${CMAKE_DL_LIBS})
