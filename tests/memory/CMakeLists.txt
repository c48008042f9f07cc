foreach(name IN ITEMS compaction copies pages pool)
  gpubridge_add_test(memory-${name} SOURCES ${name}.c LIBRARIES gpubridge_sim_machine gpubridge)
endforeach()
