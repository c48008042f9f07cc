gpubridge_add_cluster_test(actor-records SOURCES records.c)
gpubridge_add_cluster_test(send SOURCES asks.c owner.c send.c tells.c)
