/* A device's compute queue: launches wait in its backlog, and go to the driver in batches.
 *
 * A batch is sent whenever fewer than two are in flight, and holds whatever has gathered by then. A
 * lone launch therefore goes at once, and a flood goes in large batches, with no timer. Any thread
 * may take the sender's or the waiter's role; the stream's watcher takes them when no caller does.
 *
 * Once the stream is shared, launches wait in tracks instead (track.h), each batch is a turn
 * (seats.h), and a second channel lets a higher priority pass what is in flight. */
#ifndef GBI_SCHEDULE_STREAM_H
#define GBI_SCHEDULE_STREAM_H

#include "schedule/channel.h"

typedef struct gbi_stream {
    gbi_scheduler *scheduler;
    gb_device *device;
    gbi_workers movers; /* prepare buffers on this device */
    gbi_list backlog;
    uint64_t launches_in_flight;

    /* The CPU uses nothing below. */
    uint64_t last_ticket;
    uint64_t finished_ticket; /* it means nothing once the stream is shared */
    /* After a failure, launches up to this ticket go one at a time, so that those that depend on
     * it can be failed without being run. */
    uint64_t careful_ticket;
    gbi_list set_aside; /* these two: see unwind.h */
    uint32_t followers; /* being prepared, behind predecessors in this queue */
    bool is_shared;
    gbi_channel channels[GBI_CHANNEL_COUNT];
    gbi_list recordings; /* these four: see recording.h */
    gbi_list stale_recordings;
    gbi_job tidy_job;
    bool is_tidying;

    gbi_loss_listener listener;
    bool is_open; /* changed under both the device's `open_lock` and the runtime's */
    bool is_stopping;
    gbi_thread watcher;
    gbi_condition wanted;

    /* These are for a shared stream. */
    gbi_tracks tracks;
    /* The thread that has the lock will take the next step or hand over before it lets go, so a
     * grant need wake nobody. */
    bool is_attended;
    bool is_equipping; /* the second watcher is creating queues, and nothing is sent meanwhile */
    bool has_second_watcher;
    gbi_thread second_watcher;
    void *timed_queue;   /* it is to replace the main channel's, once that is idle */
    void *retired_queue; /* the one that it replaced. Destroying that could wait for the device */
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

/* Whether any launch has yet to be sent, or to be sent in full. */
static inline bool gbi_stream_has_unsent(const gbi_stream *stream)
{
    return !gbi_list_is_empty(&stream->backlog) || stream->tracks.launch_count != 0;
}

/* Whether no batch is in flight, or being sent. */
static inline bool gbi_stream_is_drained(const gbi_stream *stream)
{
    return gbi_channel_is_drained(&stream->channels[GBI_MAIN]) &&
           gbi_channel_is_drained(&stream->channels[GBI_EXPRESS]);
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
/* Starts the second watcher of a stream that has become shared, which creates its queues. */
void gbi_stream_equip(gbi_stream *stream);

/* stream.c */

/* Takes in a launch whose predecessors have all finished or are in this stream. Unless the calling
 * thread `will_drive` it, that hands over next. */
void gbi_stream_join(gbi_stream *stream, gbi_task *task, bool will_drive);

/* Each does one step if there is one to do and its role is free, and says whether it did. All may
 * unlock. The caller then settles, and goes on or hands over. */
bool gbi_stream_send(gbi_stream *stream);
bool gbi_stream_wait(gbi_stream *stream);
/* Only a step that brings the launch with that ticket nearer its end. */
bool gbi_stream_drive(gbi_stream *stream, uint64_t ticket, bool may_wait);

/* For its `listener`. Waiting launches leave a lost device at once, before the batches in flight
 * have failed, so this is when the kernels in those must become suspects. */
void gbi_stream_notice_loss(gbi_loss_listener *listener);

/* Wakes a watcher if there is a step that no thread is doing. */
void gbi_stream_hand_over(gbi_stream *stream);

/* These are for a STREAMED launch. Neither finishes any task, and the caller settles. */

/* Its `booking.flow` has changed. */
void gbi_stream_promote(gbi_task *task);
/* It has been called off. It sends no more slices, and waits for no turn. */
void gbi_stream_withdraw(gbi_task *task);

#endif
