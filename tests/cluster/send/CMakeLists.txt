gpubridge_add_cluster_test(actor-records SOURCES records.c)
gpubridge_add_cluster_test(send SOURCES send.c owner.c)
