gpubridge_add_part(catalog arguments.c cache.c catalog.c division.c fingerprint.c geometry.c
  kernel.c program.c timing_file.c)
target_include_directories(gpubridge_catalog SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
