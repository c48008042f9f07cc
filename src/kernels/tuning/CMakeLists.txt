gpubridge_add_part(tuning builtins.c contest.c file.c sizes.c tune.c workload.c)
gpubridge_embed(gpubridge_tuning gbi_restore_source restore.cl)
target_include_directories(gpubridge_tuning SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
