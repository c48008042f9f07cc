gpubridge_add_cluster_test(host NO_CTEST
  SOURCES checkpoints.c entries.c fixture.c replays.c ../../actor/recovery/fickle.c)
gpubridge_embed(test-cluster-host test_purse_source purse.cl)
gpubridge_add_test_run(cluster-host COMMAND test-cluster-host)

if(TARGET test-opencl)
  add_dependencies(test-cluster-host gpubridge-opencl)
  gpubridge_add_test_run(opencl-cluster-host COMMAND test-cluster-host $<TARGET_FILE:gpubridge-opencl>
    LABELS opencl slow ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
endif()
