gpubridge_add_test(share-turns SOURCES turns.c LIBRARIES gpubridge_sim_machine gpubridge_static)
