/* Logs what handlers tell other actors, and keeps each batch until the log has it.
 *
 * A checkpoint takes along the batches that are still kept, rather than wait for them. Were it to
 * wait, a full log could never be trimmed to make room for them. */
#ifndef CLUSTER_ACTOR_SHARD_OUTBOX_H
#define CLUSTER_ACTOR_SHARD_OUTBOX_H

#include "actor/shard/record.h"
#include "actor/shard/site.h"

typedef struct gbc_shard_outboxes gbc_shard_outboxes;

/* It rings the site's bell when a full outbox has room again. One thread uses the rest. */
gb_status gbc_shard_outboxes_start(gbc_site *site, gbc_shard_outboxes **outboxes);
void gbc_shard_outboxes_stop(gbc_shard_outboxes *outboxes); /* NULL is ignored */

gb_status gbc_shard_outbox_post(gbc_shard_outboxes *outboxes, uint32_t shard,
                                const gbc_parcel *parcel);
void gbc_shard_outbox_clear(gbc_shard_outboxes *outboxes, uint32_t shard);

/* Then the shard should handle no more for now. */
bool gbc_shard_outbox_is_full(gbc_shard_outboxes *outboxes, uint32_t shard);

/* Adds the outbox to the end of a checkpoint, and posts what such an end has. */
void gbc_shard_outbox_save(gbc_shard_outboxes *outboxes, uint32_t shard, gbc_writer *checkpoint);
gb_status gbc_shard_outbox_restore(gbc_shard_outboxes *outboxes, uint32_t shard, const void *bytes,
                                   size_t size_bytes);

#endif
