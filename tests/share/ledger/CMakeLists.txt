foreach(name IN ITEMS joining launches processes shares)
  gpubridge_add_test(share-ledger-${name} SOURCES ${name}.c members.c
    LIBRARIES gpubridge_sim gpubridge_test_support gpubridge_static)
endforeach()
