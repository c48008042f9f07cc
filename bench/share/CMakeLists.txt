# The share.* rows, as a library for gpubridge-bench.
add_library(gpubridge_bench_share STATIC churn.c fairness.c preempt.c)
gpubridge_target_defaults(gpubridge_bench_share)
target_include_directories(gpubridge_bench_share PUBLIC ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(gpubridge_bench_share PUBLIC Threads::Threads m)
gpubridge_embed(gpubridge_bench_share bench_churn_source churn.cl)
