foreach(name IN ITEMS delay ranges limits status text workers)
  gpubridge_add_test(base-${name} SOURCES ${name}.c LIBRARIES gpubridge_test_support gpubridge_base)
endforeach()
target_link_options(test-base-limits PRIVATE LINKER:--wrap=sched_setaffinity)
