gpubridge_add_test(trace SOURCES control.c file.c fixture.c launches.c main.c
  LIBRARIES gpubridge_sim_machine gpubridge PkgConfig::CJSON)
