foreach(name IN ITEMS founding joining launches processes shares)
  gpubridge_add_test(share-ledger-${name} SOURCES ${name}.c members.c
    LIBRARIES gpubridge_sim gpubridge_test_support gpubridge_static)
endforeach()
foreach(call IN ITEMS fcntl linkat madvise shmat shmctl shmget)
  target_link_options(test-share-ledger-founding PRIVATE LINKER:--wrap=${call})
endforeach()
