gpubridge_add_cluster_test(remote SOURCES answers.c losses.c random.c results.c rig.c)
target_link_libraries(test-cluster-remote PRIVATE gpubridge_chaos_graph gpubridge_sim)
