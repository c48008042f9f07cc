foreach(name IN ITEMS defining lines queueing quotas scrubbing)
  gpubridge_add_test(share-tenants-${name} SOURCES ${name}.c cast.c
    LIBRARIES gpubridge_sim_machine gpubridge)
endforeach()
