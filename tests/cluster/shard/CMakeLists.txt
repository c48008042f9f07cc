gpubridge_add_cluster_test(failures SOURCES failures.c ledger.c)
