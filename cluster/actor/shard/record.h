/* What is stored about a shard: its record in the bucket of actors, and its checkpoint's chunks. */
#ifndef CLUSTER_ACTOR_SHARD_RECORD_H
#define CLUSTER_ACTOR_SHARD_RECORD_H

#include "common/names.h"
#include "common/wire.h"

/* An entry of the log. The time tells it from one that has its number after the server has lost
 * data. Zeros are the place before the first. */
typedef struct gbc_mark {
    uint64_t position;
    uint64_t time_ns;
} gbc_mark;

/* Where a checkpoint is. Its bytes are the host's, and then the shard's outbox. */
typedef struct gbc_checkpoint {
    gbc_mark covers; /* the last entry that has taken effect in it */
    uint64_t epoch;  /* these two end the subject of its chunks */
    uint64_t serial;
    uint64_t first_chunk; /* sequence numbers in the stream of state */
    uint64_t last_chunk;
    uint64_t size_bytes; /* 0: there is no checkpoint, and the rest is zeros */
    uint64_t host_bytes;
    uint64_t checksum;
} gbc_checkpoint;

typedef struct gbc_shard_record {
    gbc_name owner; /* "" and a term of 0 if it has none */
    uint64_t term;
    uint64_t epoch; /* rises with each claim */
    gbc_checkpoint checkpoint;
} gbc_shard_record;

void gbc_shard_record_write(const gbc_shard_record *record, gbc_writer *writer);
gb_status gbc_shard_record_read(const void *bytes, size_t size_bytes, gbc_shard_record *record);

#define GBC_CHUNK_HEAD_BYTES 20

typedef struct gbc_chunk {
    uint64_t previous; /* the sequence number of the chunk before it, or 0 */
    uint64_t offset_bytes;
    const void *bytes;
    size_t size_bytes; /* at least 1 */
} gbc_chunk;

void gbc_chunk_write(const gbc_chunk *chunk, gbc_writer *writer);
gb_status gbc_chunk_read(const void *bytes, size_t size_bytes, gbc_chunk *chunk);

/* An outbox is a header and then these, to its end: tells that may not be in the log yet. */
typedef struct gbc_parcel {
    uint32_t target;
    uint32_t size_bytes;
    const void *bytes;
} gbc_parcel;

/* These two add to what the writer has. */
void gbc_put_outbox_header(gbc_writer *writer);
void gbc_put_parcel(gbc_writer *writer, const gbc_parcel *parcel);

/* Checks all of an outbox. gbc_next_parcel then goes through it, and gives false at its end. */
gb_status gbc_parcels_read(const void *bytes, size_t size_bytes, uint32_t shard_count,
                           gbc_reader *rest);
bool gbc_next_parcel(gbc_reader *rest, gbc_parcel *parcel);

#endif
