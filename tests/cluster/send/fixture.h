/* What the groups of test-cluster-send share: a server, a played owner, and a handle on its type.
 */
#ifndef TESTS_CLUSTER_SEND_FIXTURE_H
#define TESTS_CLUSTER_SEND_FIXTURE_H

#include "cluster/send/owner.h"

enum { NO_LIMIT = -1, THREADS = 4, ACTORS = 50 };

extern test_server server;
extern test_owner owner;
extern gb_cluster_actors *actors;

void begin(uint32_t shard_count);
void begin_with_log(uint32_t shard_count);
void finish(void);

gb_cluster_actors_stats stats(void);
gb_status tell(uint64_t id, int32_t amount);
int32_t amount_at(const gbc_run *run, size_t index);

/* Each gives how many of its cases failed. */
int run_tell_cases(void);
int run_ask_cases(void);

#endif
