gpubridge_add_cluster_test(workers SOURCES workers.c)
