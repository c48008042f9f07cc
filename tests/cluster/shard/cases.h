/* The groups of test-cluster-shards, which share a server. Each gives how many cases failed. */
#ifndef TESTS_CLUSTER_SHARD_CASES_H
#define TESTS_CLUSTER_SHARD_CASES_H

int run_format_cases(void);
int run_storage_cases(void);

#endif
