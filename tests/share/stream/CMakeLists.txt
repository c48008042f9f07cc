gpubridge_add_test(share-stream SOURCES faults.c fixture.c hangs.c main.c slices.c turns.c
  LIBRARIES gpubridge_sim_machine gpubridge_static)
