# The static library, to stand in for a sensor's files and to hold seats.
gpubridge_add_test(share-keep-warm SOURCES keep_warm.c
  LIBRARIES gpubridge_sim_machine gpubridge_static)

gpubridge_add_test(share-rings SOURCES fixture.c rings.c
  LIBRARIES gpubridge_sim_machine gpubridge_static)

if(TARGET test-opencl)
  gpubridge_add_test(share-leases NO_CTEST SOURCES fixture.c leases.c
    LIBRARIES gpubridge_sim_machine gpubridge_static)
  add_dependencies(test-share-leases gpubridge-opencl)
  target_compile_definitions(test-share-leases PRIVATE PLUGINS="$<TARGET_FILE_DIR:gpubridge-opencl>")
  gpubridge_add_test_run(opencl-share-leases COMMAND test-share-leases LABELS opencl
    ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0
      "LSAN_OPTIONS=suppressions='${PROJECT_SOURCE_DIR}/tests/opencl/leaks.supp':print_suppressions=0")
endif()
