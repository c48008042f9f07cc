gpubridge_add_test(share-cpu SOURCES main.c fixture.c boxes.c turns.c stopping.c
  LIBRARIES gpubridge_sim_machine gpubridge)
