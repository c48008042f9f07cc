/* Which of a type's shards this worker should have, by the roster: those for which its name has the
 * highest hash among the serving workers that offer the type. So a worker that joins takes a share
 * from each of the others, and nothing else moves. */
#ifndef CLUSTER_ACTOR_SHARD_PEERS_H
#define CLUSTER_ACTOR_SHARD_PEERS_H

#include "actor/shard/site.h"

typedef struct gbc_peers gbc_peers;

/* It rings the site's bell when another worker of the type comes, goes or has a new term. */
gb_status gbc_peers_start(gbc_site *site, gbc_peers **peers);
void gbc_peers_stop(gbc_peers *peers); /* NULL is ignored */

/* True the first time, and then if it has rung since the last. */
bool gbc_peers_have_changed(gbc_peers *peers);

bool gbc_peers_want_here(gbc_peers *peers, uint32_t shard);

/* Workers of all releases must agree on this, or two would wait for each other. */
uint64_t gbc_shard_weight(const char *worker, const char *type, uint32_t shard);

#endif
