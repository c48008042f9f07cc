/* The state machine of one actor type on one worker: log entries in, and replies, records and
 * handlers' tells out. It keeps one ring for all its shards, and knows nothing of NATS.
 *
 * A shard's state and outputs follow from its checkpoint and its entries alone: not from the
 * worker, the device, the other shards, or how entries were grouped into calls. That holds as far
 * as a handler is a function of its actor's ID, its state and the message.
 *
 * One thread at a time may use a host. Its calls block for as long as the handlers take. */
#ifndef CLUSTER_ACTOR_HOST_HOST_H
#define CLUSTER_ACTOR_HOST_HOST_H

#include "actor/type.h"

#include <gpubridge/runtime.h>

typedef struct gbc_host gbc_host;

/* No output is larger. Replays must cut tells alike, so it never changes. */
#define GBC_HOST_OUTPUT_BYTES ((size_t)256 * 1024)

typedef enum gbc_output_kind {
    GBC_OUTPUT_REPLY,   /* publish it to `inbox`, if gbc_is_inbox allows and the lease holds */
    GBC_OUTPUT_RECORDS, /* publish it to the type's records */
    /* A batch for the log of `target`, which may be `shard` itself. Those of one shard for one
     * target must enter the log in this order, each before the next, and all of them before a
     * checkpoint at or past `position` is committed. A copy does no harm. */
    GBC_OUTPUT_TELLS,
    GBC_OUTPUT_WARNING /* a sentence for the log, about an entry that is not as it should be */
} gbc_output_kind;

typedef struct gbc_output {
    gbc_output_kind kind;
    uint32_t shard; /* these two: of the entry that caused it */
    uint64_t position;
    uint32_t target;
    const char *inbox;
    const void *bytes;
    size_t size_bytes;
} gbc_output;

/* Called from within gbc_host_apply, in each shard's order, and only for entries that have taken
 * effect whole. `output` lasts for the call, which must not use the host. */
typedef void (*gbc_output_function)(void *user, const gbc_output *output);

/* Makes the ring, so it may compile. `type` is the cluster's record, and is copied. */
gb_status gbc_host_create(gb_runtime *runtime, const gbc_type *type, gbc_output_function output,
                          void *user, gbc_host **host);
void gbc_host_destroy(gbc_host *host); /* NULL is ignored */

/* Takes a later record of the same type, with more handlers. */
gb_status gbc_host_update_type(gbc_host *host, const gbc_type *type);

/* Not GB_OK, with the reason, once the ring has failed or lost a message. Every call then gives the
 * same. Destroy the host, make another, and adopt the shards again from their checkpoints. */
gb_status gbc_host_check(const gbc_host *host);

/* From any thread: fails the host with GB_ERROR_CANCELLED, which ends a wait for its handlers. */
void gbc_host_cancel(gbc_host *host);

/* Starts a shard from a checkpoint, or with NULL as empty and at position 0. `epoch` is for its
 * replies and records to carry. After a failure the shard is not held: GB_ERROR_DAMAGED,
 * GB_ERROR_MISMATCH for a checkpoint of something else, or GB_ERROR_LIMIT, _QUOTA or _OUT_OF_MEMORY
 * if there is no room for its actors. */
gb_status gbc_host_adopt(gbc_host *host, uint32_t shard, uint64_t epoch, const void *checkpoint,
                         size_t size_bytes);

/* Writes the shard's checkpoint, at its present position, into a writer that is zeros or used. */
gb_status gbc_host_capture(gbc_host *host, uint32_t shard, gbc_writer *checkpoint);

/* Forgets the shard and its actors. One that is not held is ignored. */
gb_status gbc_host_drop(gbc_host *host, uint32_t shard);

/* Of the last entry that has taken effect, or been skipped. */
uint64_t gbc_host_position(const gbc_host *host, uint32_t shard);

typedef struct gbc_log_entry {
    uint32_t shard;
    uint64_t position; /* the stream's sequence number. One that the shard has passed is ignored */
    uint64_t time_ns;  /* the stream's timestamp, since 1970: the same on every replay */
    const void *bytes; /* at any alignment */
    size_t size_bytes;

    /* Set if the type's record was read from the server after this entry was received. Only then
     * is a handler that the record lacks, or a later format, taken for a mistake. */
    bool is_type_fresh;
    /* Set by gbc_host_apply if it was skipped so. The record may grow, so only a checkpoint keeps
     * a replay from judging it otherwise. */
    bool wants_checkpoint;

    /* Set by gbc_host_apply. Any but GB_OK means that the entry has had no effect, and that the
     * shard must be given it again before any later one; its later ones in this call get
     * GB_NOT_READY. A GBC_OUTPUT_WARNING has the reason for the last two:
     *   GB_ERROR_NOT_FOUND    read the type's record, gbc_host_update_type, set `is_type_fresh`
     *   GB_ERROR_UNSUPPORTED  this worker lacks its handler
     *   GB_ERROR_LIMIT        its new actors would pass rings.max_actors */
    gb_status status;
} gbc_log_entry;

/* Applies entries of shards that are held, each shard's in the order given, and returns when they
 * have been handled. Give it all that has arrived: shards share the waits. A result other than
 * GB_OK is that of gbc_host_check. */
gb_status gbc_host_apply(gbc_host *host, gbc_log_entry *entries, size_t count);

#endif
