/* A shard's state as bytes. docs/cluster-formats.md has the layout. */
#ifndef CLUSTER_ACTOR_HOST_CHECKPOINT_H
#define CLUSTER_ACTOR_HOST_CHECKPOINT_H

#include "actor/host/senders.h"

typedef struct gbc_saved_shard {
    const char *type;
    uint32_t schema;
    uint32_t state_bytes;
    uint32_t shard_count;
    uint32_t shard;
    uint64_t position;
    gbc_senders senders;
    size_t actor_count;
    uint64_t *ids; /* rising */
    const uint8_t *states;
} gbc_saved_shard;

/* Writes all but the states, and gives the room for them, or NULL. gbc_checkpoint_seal follows. */
void *gbc_checkpoint_begin(gbc_writer *writer, const gbc_saved_shard *checkpoint);
gb_status gbc_checkpoint_seal(gbc_writer *writer);

/* `type` and `states` point into `bytes`. GB_ERROR_DAMAGED, or GB_ERROR_MISMATCH for a later
 * format; there is then nothing to free. */
gb_status gbc_checkpoint_read(const void *bytes, size_t size_bytes, gbc_saved_shard *checkpoint);
void gbc_checkpoint_free(gbc_saved_shard *checkpoint);

#endif
