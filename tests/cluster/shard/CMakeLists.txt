gpubridge_add_cluster_test(failures SOURCES failures.c ledger.c)
gpubridge_add_cluster_test(shards SOURCES formats.c ledger.c storage.c troubles.c)
