/* A pack is an entry of the log that has several batches of handlers' tells. Replays pack them
 * differently, so each batch is judged by its own sender and number. */
#ifndef CLUSTER_ACTOR_HOST_PACK_H
#define CLUSTER_ACTOR_HOST_PACK_H

#include "actor/batch.h"

#define GBC_PACKED_BYTES 4 /* that each batch takes besides its own */

/* After gbc_writer_begin with GBC_FORM_ACTOR_PACK. */
void gbc_put_packed(gbc_writer *writer, const void *batch, uint32_t size_bytes);

bool gbc_is_pack(const void *bytes, size_t size_bytes);

typedef struct gbc_packed {
    gbc_batch_head head;
    const void *bytes;
    uint32_t size_bytes;
} gbc_packed;

/* Checks all but the batches' runs. gbc_next_packed then goes through it, and gives false at its
 * end. */
gb_status gbc_pack_read(const void *bytes, size_t size_bytes, gbc_reader *rest);
bool gbc_next_packed(gbc_reader *rest, gbc_packed *packed);

/* Adds a batch's messages to `draft`. GB_ERROR_DAMAGED unless they are all tells. */
gb_status gbc_unpack(const gbc_packed *packed, gbc_draft *draft);

#endif
