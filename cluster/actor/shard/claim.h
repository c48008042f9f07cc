/* Takes a shard, commits its checkpoints and lets it go, each by a compare-and-swap of its record.
 * All of it waits for the server.
 *
 * A write whose answer is lost may have happened, or may yet. The next write settles that: either
 * it succeeds, and the lost one no longer can, or it finds a record with this worker's own term. */
#ifndef CLUSTER_ACTOR_SHARD_CLAIM_H
#define CLUSTER_ACTOR_SHARD_CLAIM_H

#include "actor/shard/record.h"
#include "actor/shard/site.h"

typedef struct gbc_claim {
    bool may_hold; /* the record names this worker, or may come to */
    gbc_shard_record record;
    uint64_t revision;
} gbc_claim;

gbc_subject gbc_shard_key(const gbc_token *type, uint32_t shard);

/* Starts a new epoch under `term`. GB_NOT_READY while the shard is another's, and GB_ERROR_DAMAGED
 * if its record cannot be read or has been lost. */
gb_status gbc_claim_take(gbc_site *site, uint32_t shard, uint64_t term, gbc_claim *claim);

/* Points the record to `checkpoint`, unless that is NULL, and gives the shard up unless `keeps`.
 * GB_NOT_READY if it is no longer this worker's. */
gb_status gbc_claim_update(gbc_site *site, uint32_t shard, const gbc_checkpoint *checkpoint,
                           bool keeps, gbc_claim *claim);

#endif
