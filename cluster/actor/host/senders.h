/* What a shard remembers of its senders: their highest numbers, and replies that they may recall.
 * It is part of the shard's state, so all that changes it comes from the log. */
#ifndef CLUSTER_ACTOR_HOST_SENDERS_H
#define CLUSTER_ACTOR_HOST_SENDERS_H

#include "actor/batch.h"

#define GBC_REPLIES_KEPT_NS (GBC_SECOND * 600)
#define GBC_REPLIES_KEPT_BYTES ((size_t)16 << 20)

/* The replies to one batch, as gbc_put_reply writes them. */
typedef struct gbc_kept {
    struct gbc_kept *older; /* these two: in the shard */
    struct gbc_kept *newer;
    struct gbc_kept *next; /* of the same sender's */
    uint64_t sender;
    uint64_t number;
    uint64_t time_ns;
    uint64_t recalled_at; /* a position. It is not stored */
    size_t size_bytes;
    uint8_t bytes[];
} gbc_kept;

typedef struct gbc_known {
    uint64_t sender;
    uint64_t number; /* these three: of its latest batch */
    uint64_t position;
    uint64_t time_ns;
    gbc_kept *first_kept;
    gbc_kept *last_kept;
} gbc_known;

/* All zeros is empty. */
typedef struct gbc_senders {
    gbc_known *known; /* by ID */
    size_t count;
    size_t capacity;
    uint64_t time_ns;   /* of the latest entry */
    uint64_t forgotten; /* the highest position of a batch whose sender has been forgotten */
    gbc_kept *oldest;
    gbc_kept *newest;
    size_t kept_bytes;
} gbc_senders;

void gbc_senders_free(gbc_senders *senders);

typedef enum gbc_novelty {
    GBC_NEW,
    GBC_REPEAT,
    GBC_TOO_OLD /* to tell which: its sender may have been forgotten */
} gbc_novelty;

gbc_novelty gbc_senders_judge(const gbc_senders *senders, const gbc_batch_head *head);

/* How many batches of a client's should have come between its last and this new one. */
uint64_t gbc_senders_count_missing(const gbc_senders *senders, const gbc_batch_head *head);

/* Takes note of a new batch, and drops the replies that it says have come. */
gb_status gbc_senders_note(gbc_senders *senders, const gbc_batch_head *head, uint64_t position,
                           uint64_t time_ns);

/* Keeps the replies to the batch that was noted last, as far as there is room. */
gb_status gbc_senders_keep(gbc_senders *senders, const gbc_batch_head *head, uint64_t time_ns,
                           const gbc_writer *replies);

/* NULL if they are gone, or never were. */
gbc_kept *gbc_senders_recall(const gbc_senders *senders, uint64_t sender, uint64_t number);

/* After each entry, with its timestamp: forgets what has grown old. */
void gbc_senders_pass_time(gbc_senders *senders, uint64_t time_ns);

/* Reading fails the reader for what is malformed, and gives a status only for lack of memory.
 * `senders` starts empty, and must be freed whatever comes of it. */
void gbc_put_senders(gbc_writer *writer, const gbc_senders *senders);
gb_status gbc_get_senders(gbc_reader *reader, gbc_senders *senders);

#endif
