gpubridge_add_part(actor_store engines.c placement.c read.c roster.c settings.c write.c)
target_include_directories(gpubridge_actor_store SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
