gpubridge_add_test(share-transaction
  SOURCES main.c fixture.c faults.c groups.c outcomes.c snapshots.c
    ../../schedule/recovery/fixture.c
  LIBRARIES gpubridge_sim_machine gpubridge)
