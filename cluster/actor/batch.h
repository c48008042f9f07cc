/* What travels for actors: batches in a shard's log, the replies to them, and emitted records. */
#ifndef CLUSTER_ACTOR_BATCH_H
#define CLUSTER_ACTOR_BATCH_H

#include "actor/type.h"
#include "common/os.h"

/* ---- Batches ----
 *
 * A shard keeps, for each sender, the highest number that it has had and that batch's position in
 * the log. It drops a batch whose number is no higher.
 *
 * A sender below GBC_FIRST_CLIENT is that shard of the same type, and is never forgotten. Any other
 * may be, once the log's timestamps have passed its last batch by GBC_SENDERS_KEPT_NS. The shard
 * keeps the highest position that it has forgotten so, and drops an unknown client's batch whose
 * `after` is below that, since it could be a repeat. So no batch is applied twice, whatever clocks
 * and delays do. A client keeps `after` fresh, and tells its user if it could not. */
#define GBC_FIRST_CLIENT ((uint64_t)GBC_MOST_SHARDS)
#define GBC_SENDERS_KEPT_NS (GBC_SECOND * 24 * 3600)

/* All but a tell get a reply. */
typedef enum gbc_action {
    GBC_TELL = 1,
    GBC_ASK = 2,
    GBC_READ = 3,    /* the reply is the state; GB_ERROR_NOT_FOUND if there is no such actor */
    GBC_RELEASE = 4, /* the reply is empty, or GB_ERROR_NOT_FOUND */
    /* The "ID" is the number of an earlier batch of this sender's, whose replies have not all come.
     * The owner sends them again, or else GB_ERROR_DATA_LOST for that batch's GBC_WHOLE_BATCH. The
     * recall has no reply of its own. */
    GBC_RECALL = 5
} gbc_action;

typedef struct gbc_batch_head {
    uint64_t sender;
    uint64_t number; /* from 1. A client's rises by 1, and a shard's by any amount */
    uint64_t after;  /* a position in the log that comes before every copy of this batch */
    /* The sender awaits no reply to a batch of this shard with a lower number. */
    uint64_t answered_below;
    const char *inbox; /* for replies, or "". It is unchecked: see gbc_is_inbox */
} gbc_batch_head;

/* Entries in a row that differ only in ID and bytes. Just tells and asks have a kind and bytes,
 * and neither has been checked against the type. */
typedef struct gbc_run {
    gbc_action action;
    gb_kind kind;
    uint32_t message_bytes;
    uint32_t first; /* its first entry's index in the batch */
    uint32_t count; /* at least 1 */
    const uint64_t *ids;
    const uint8_t *messages;
} gbc_run;

typedef struct gbc_batch {
    gbc_batch_head head;
    uint32_t run_count;
    uint32_t entry_count;
    const gbc_run *runs;
} gbc_batch;

/* One block that does not point into `bytes`, for the caller to free. */
gb_status gbc_batch_read(const void *bytes, size_t size_bytes, gbc_batch **batch);

/* Just the head, which may be sound when the rest is not. Its inbox points into `bytes`. */
gb_status gbc_batch_read_head(const void *bytes, size_t size_bytes, gbc_batch_head *head);

/* A batch that is being filled. All zeros is an empty one. */
typedef struct gbc_draft {
    gbc_writer runs;
    gbc_writer ids;
    gbc_writer messages;
    uint32_t entry_count;
} gbc_draft;

/* No head is longer, and an entry adds no more than its message and GBC_ENTRY_BYTES. */
#define GBC_BATCH_HEAD_BYTES 256
#define GBC_ENTRY_BYTES 16

/* A failure leaves it as it was. */
gb_status gbc_draft_add(gbc_draft *draft, gbc_action action, gb_kind kind, uint64_t id,
                        const void *message, uint32_t message_bytes);

/* Without the head. */
static inline size_t gbc_draft_bytes(const gbc_draft *draft)
{
    return draft->runs.size_bytes + draft->ids.size_bytes + draft->messages.size_bytes;
}

void gbc_draft_write(const gbc_draft *draft, const gbc_batch_head *head, gbc_writer *writer);
void gbc_draft_clear(gbc_draft *draft); /* keeps its memory */
void gbc_draft_free(gbc_draft *draft);

/* Changes `after` in a batch that has been written, of which no copy is in the log. */
void gbc_batch_set_after(gbc_writer *writer, uint64_t after);

/* ---- Replies: any of those to one batch, in any order, in as many messages as it takes ---- */

#define GBC_WHOLE_BATCH UINT32_MAX
#define GBC_REPLY_BYTES 13 /* the most that each takes besides its own */

typedef struct gbc_replies_head {
    uint32_t shard;
    uint64_t epoch; /* the owner's */
    uint64_t sender;
    uint64_t number;
} gbc_replies_head;

typedef struct gbc_actor_reply {
    uint32_t index; /* of the entry, or GBC_WHOLE_BATCH for a failure of all that have no reply */
    gb_status status;
    int32_t code; /* with GB_ERROR_HANDLER */
    uint32_t size_bytes;
    const void *bytes; /* at any alignment. With a failure: none, or a sentence with no 0 */
} gbc_actor_reply;

void gbc_replies_begin(gbc_writer *writer, const gbc_replies_head *head);
void gbc_put_reply(gbc_writer *writer, const gbc_actor_reply *reply);

/* Checks all of the message. gbc_next_reply then goes through it, and gives false at its end. */
gb_status gbc_replies_read(const void *bytes, size_t size_bytes, gbc_replies_head *head,
                           gbc_reader *rest);
bool gbc_next_reply(gbc_reader *rest, gbc_actor_reply *reply);

/* ---- Records, likewise ---- */

#define GBC_RECORD_BYTES 16 /* that each takes besides its own */

typedef struct gbc_records_head {
    uint32_t shard;
    uint64_t epoch;
    /* Of the batch that led to them. A subscriber drops what a later epoch repeats. */
    uint64_t position;
} gbc_records_head;

typedef struct gbc_record {
    uint64_t actor;
    uint32_t tag;
    uint32_t size_bytes;
    const void *bytes; /* at any alignment */
} gbc_record;

void gbc_records_begin(gbc_writer *writer, const gbc_records_head *head);
void gbc_put_record(gbc_writer *writer, const gbc_record *record);
gb_status gbc_records_read(const void *bytes, size_t size_bytes, gbc_records_head *head,
                           gbc_reader *rest);
bool gbc_next_record(gbc_reader *rest, gbc_record *record);

#endif
