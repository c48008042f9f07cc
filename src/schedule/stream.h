/* A device's compute queue: launches wait in its backlog, and go to the driver in batches.
 *
 * A batch is sent whenever fewer than two are in flight, and holds whatever has gathered by then. A
 * lone launch therefore goes at once, and a flood goes in large batches, with no timer. Any thread
 * may take the sender's or the waiter's role; the stream's watcher takes them when no caller does.
 */
#ifndef GBI_SCHEDULE_STREAM_H
#define GBI_SCHEDULE_STREAM_H

#include "schedule/scheduler.h"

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
} gbi_batch;

typedef struct gbi_stream {
    gbi_scheduler *scheduler;
    gb_device *device;
    gbi_workers movers; /* prepare buffers on this device */
    gbi_list backlog;
    uint64_t launches_in_flight;

    /* The CPU uses nothing below. */
    uint64_t last_ticket;
    uint64_t finished_ticket;
    /* After a failure, launches up to this ticket go one at a time, so that those that depend on
     * it can be failed without being run. */
    uint64_t careful_ticket;
    gbi_list set_aside; /* these two: see unwind.h */
    uint32_t followers; /* being prepared, behind predecessors in this queue */
    uint64_t sent;      /* batches, on the queue's timeline */
    uint64_t waited;
    uint64_t waited_at_ns;
    gbi_batch batches[GBI_BATCHES_IN_FLIGHT];
    bool has_sender;
    bool has_waiter;
    struct gbi_outbox *outbox; /* the sender's */
    gbi_list recordings;       /* these four: see recording.h */
    gbi_list stale_recordings;
    gbi_job tidy_job;
    bool is_tidying;

    gbi_loss_listener listener;
    bool is_open; /* changed under both the device's `open_lock` and the runtime's */
    bool is_stopping;
    void *queue;
    gbi_thread watcher;
    gbi_condition wanted;
} gbi_stream;

/* Whether the launch has a batch to itself. */
static inline bool gbi_needs_care(const gbi_stream *stream, const gbi_task *task)
{
    return task->as.launch.ticket <= stream->careful_ticket || task->as.launch.goes_alone;
}

static inline uint64_t gbi_slice_count(const gbi_task *task)
{
    return gbi_geometry_slice_count(task->device, &task->as.launch.command.as.launch);
}

/* watcher.c */

/* Gives the device its stream. */
gb_status gbi_stream_create(gbi_scheduler *scheduler, gb_device *device);
/* No work is left. Call it unlocked. */
void gbi_stream_destroy(gbi_stream *stream);
/* Opens the device, creates its queue and starts its watcher, once. It may unlock. */
gb_status gbi_stream_open(gbi_stream *stream);
/* Undoes that, once no work is left there. It may unlock. */
void gbi_stream_close(gbi_stream *stream);

/* stream.c */

/* Each does one step if there is one to do and its role is free, and says whether it did. Both may
 * unlock. The caller then settles, and goes on or hands over. */
bool gbi_stream_send(gbi_stream *stream);
bool gbi_stream_wait(gbi_stream *stream);

/* For its `listener`. Waiting launches leave a lost device at once, before the batches in flight
 * have failed, so this is when the kernels in those must become suspects. */
void gbi_stream_notice_loss(gbi_loss_listener *listener);

/* Wakes the watcher if there is a step that no thread is doing. */
void gbi_stream_hand_over(gbi_stream *stream);

#endif
