/* Logs what handlers tell other actors, and keeps each batch until the log has it.
 *
 * Whatever is waiting for one shard, from all of this worker's, goes as one entry. Otherwise each
 * hop between actors would split batches further, until every message was an entry of its own.
 *
 * A checkpoint takes along the batches that are still kept, rather than wait for them. Were it to
 * wait, a full log could never be trimmed to make room for them. */
#ifndef CLUSTER_ACTOR_SHARD_OUTBOX_H
#define CLUSTER_ACTOR_SHARD_OUTBOX_H

#include "actor/shard/record.h"
#include "actor/shard/site.h"

typedef struct gbc_outboxes gbc_outboxes;

/* It rings the site's bell when a full outbox has room again. One thread uses the rest. */
gb_status gbc_outboxes_start(gbc_site *site, gbc_outboxes **outboxes);
void gbc_outboxes_stop(gbc_outboxes *outboxes); /* NULL is ignored */

/* What the first adds is sure to leave only after the second. */
gb_status gbc_outboxes_add(gbc_outboxes *outboxes, uint32_t shard, const gbc_parcel *parcel);
void gbc_outboxes_send(gbc_outboxes *outboxes);

/* Forgets a shard's batches. Those that have left may still enter the log. */
void gbc_outboxes_clear(gbc_outboxes *outboxes, uint32_t shard);

/* If not, the shard should handle no more for now. */
bool gbc_outboxes_have_room(gbc_outboxes *outboxes, uint32_t shard);

/* Writes a shard's outbox at the end of a checkpoint, and adds what such an end has. */
void gbc_outboxes_save(gbc_outboxes *outboxes, uint32_t shard, gbc_writer *checkpoint);
gb_status gbc_outboxes_restore(gbc_outboxes *outboxes, uint32_t shard, const void *bytes,
                               size_t size_bytes);

#endif
