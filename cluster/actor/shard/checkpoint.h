/* Keeps checkpoints in the stream of state, and purges what they make needless. All of it waits for
 * the server.
 *
 * Each attempt at a checkpoint has a subject of its own, and counts for nothing until the shard's
 * record points to it. */
#ifndef CLUSTER_ACTOR_SHARD_CHECKPOINT_H
#define CLUSTER_ACTOR_SHARD_CHECKPOINT_H

#include "actor/shard/record.h"
#include "actor/shard/site.h"

/* Stores the `size_bytes` of `checkpoint`, and fills in its chunks and its checksum. */
gb_status gbc_checkpoint_store(gbc_site *site, uint32_t shard, const uint8_t *bytes,
                               gbc_checkpoint *checkpoint);

/* Into an empty writer. GB_ERROR_DAMAGED unless all is there, as it was stored. */
gb_status gbc_checkpoint_fetch(gbc_site *site, uint32_t shard, const gbc_checkpoint *checkpoint,
                               gbc_writer *bytes);

/* Whether the stream has any chunk of the shard's. */
gb_status gbc_checkpoint_find_any(gbc_site *site, uint32_t shard, bool *is_found);

/* Purges the chunks before those of a checkpoint that has been committed, and the log before the
 * last entry that it covers. That one stays, to show that the log is still the same. Every later
 * checkpoint lies beyond both, so this is safe however long ago the caller lost the shard.
 * `positions` is NULL, or the log's for gbc_purge. */
gb_status gbc_checkpoint_trim(gbc_site *site, uint32_t shard, const gbc_checkpoint *committed,
                              const gbc_writer *positions);

/* Purges the attempts that `record` does not point to, up to its epoch. The caller has just written
 * it and has no attempt under way, so none of those can ever be committed. */
gb_status gbc_checkpoint_sweep(gbc_site *site, uint32_t shard, const gbc_shard_record *record);

#endif
