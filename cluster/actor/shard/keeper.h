/* Keeps one type's shards on a thread of its own: claims those that this worker should have, runs
 * and checkpoints them, and hands over the rest. */
#ifndef CLUSTER_ACTOR_SHARD_KEEPER_H
#define CLUSTER_ACTOR_SHARD_KEEPER_H

#include "actor/shard/errand.h"

typedef struct gbc_keeper gbc_keeper;

/* Takes over `type`, the cluster's record, even if it fails. It claims nothing yet. */
gb_status gbc_keeper_create(gb_worker *worker, gbc_type *type, gbc_clerks *clerks,
                            gbc_keeper **keeper);
gb_status gbc_keeper_start(gbc_keeper *keeper);

/* Its ID lasts as long as the keeper. Any thread; it is quick. */
gb_worker_type gbc_keeper_describe(gbc_keeper *keeper);

void gbc_keeper_begin_drain(gbc_keeper *keeper);
gb_status gbc_keeper_finish_drain(gbc_keeper *keeper, uint64_t deadline_ns);

/* Stop the clerks between these two, since errands belong to the keeper. */
void gbc_keeper_halt(gbc_keeper *keeper);
void gbc_keeper_destroy(gbc_keeper *keeper);

#endif
