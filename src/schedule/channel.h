/* One of a stream's queues in the driver, and the batches that are in flight on it. */
#ifndef GBI_SCHEDULE_CHANNEL_H
#define GBI_SCHEDULE_CHANNEL_H

#include "schedule/track.h"

#define GBI_BATCHES_IN_FLIGHT 2
#define GBI_BATCH_COMMANDS 256

typedef struct gbi_batch {
    gbi_list tasks;       /* those whose last slice is in it */
    gbi_task *unfinished; /* one with slices in it and more to come, or NULL */
    uint64_t first_slice; /* of its first task */
    size_t command_count;
    uint64_t sent_at_ns;
    uint64_t ended_at_ns;   /* the waiter's */
    uint64_t unanswered_ns; /* waited for, since it became the oldest */
    bool is_alone;          /* no other batch may follow it */
    bool is_whole;          /* no task has slices both in and outside it */
    bool is_timed;
    /* The rest is for a shared stream. */
    gbi_track_seat *seat; /* NULL if it was sent before that */
    uint64_t cut_groups;  /* not 0: it holds that many groups of one launch, and nothing else */
    uint32_t launch_count;
} gbi_batch;

typedef struct gbi_channel {
    void *queue; /* NULL for an express channel that the stream does not have */
    int index;
    bool is_timed;
    bool cannot_be_timed;     /* a trace has tried to make it so */
    uint64_t clock_offset_ns; /* from the queue's clock to the host's; 0 until a trace needs it */
    bool has_sender;
    bool has_waiter;
    uint64_t sent; /* batches, on the queue's timeline */
    uint64_t waited;
    uint64_t waited_at_ns;
    struct gbi_outbox *outbox; /* the sender's */
    gbi_batch batches[GBI_BATCHES_IN_FLIGHT];
} gbi_channel;

static inline bool gbi_channel_is_drained(const gbi_channel *channel)
{
    return channel->sent == channel->waited && !channel->has_sender;
}

static inline bool gbi_channel_can_wait(const gbi_channel *channel)
{
    return !channel->has_waiter && channel->sent != channel->waited;
}

/* Declares `batch`, which takes each that is in flight or being sent. */
#define GBI_EACH_BATCH(batch, channel)                                                             \
    for (uint64_t batch##_value = (channel)->waited + 1;                                           \
         batch##_value <= (channel)->sent + (channel)->has_sender; batch##_value++)                \
        for (const gbi_batch *(batch) =                                                            \
                 &(channel)->batches[batch##_value % GBI_BATCHES_IN_FLIGHT];                       \
             (batch) != NULL; (batch) = NULL)

/* Sends what has been packed in its outbox, which uses up `seat` unless that is NULL. It unlocks.
 */
void gbi_channel_send(struct gbi_stream *stream, gbi_channel *channel, gbi_track_seat *seat);

/* Waits a while for the oldest batch, and concludes its launches if it has ended. It may unlock. */
void gbi_channel_wait(struct gbi_stream *stream, gbi_channel *channel);

/* Whether a batch there has slices of a launch that has more to send. */
bool gbi_channel_carries(const gbi_channel *channel, const gbi_task *task);

/* Suspects the kernels that are in flight or being sent. */
void gbi_channel_suspect(const gbi_channel *channel, const gbi_failure *loss);

#endif
