gpubridge_add_test(share-stream SOURCES faults.c fixture.c main.c slices.c turns.c
  LIBRARIES gpubridge_sim_machine gpubridge)
