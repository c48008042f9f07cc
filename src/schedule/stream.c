/* Decides what a stream does next, and which thread does it. */
#include "schedule/stream.h"

#include "schedule/outbox.h"
#include "schedule/retry.h"
#include "schedule/seats.h"
#include "schedule/timeline.h"
#include "schedule/unwind.h"

static bool can_send_backlog(const gbi_stream *stream)
{
    const gbi_channel *channel = &stream->channels[GBI_MAIN];
    const uint64_t in_flight = channel->sent - channel->waited;
    if (channel->has_sender || gbi_list_is_empty(&stream->backlog)) {
        return false;
    }
    return in_flight == 0 ||
           (in_flight < GBI_BATCHES_IN_FLIGHT && !gbi_timeline_wants_queue(stream) &&
            stream->launches_in_flight <
                stream->device->context->policy->placement.max_concurrent &&
            !channel->batches[channel->sent % GBI_BATCHES_IN_FLIGHT].is_alone &&
            !gbi_needs_care(stream, gbi_task_of_job(stream->backlog.first)));
}

static bool can_send(const gbi_stream *stream)
{
    if (gbi_stream_must_unwind(stream)) {
        return gbi_stream_is_drained(stream) && stream->followers == 0;
    }
    return stream->is_shared ? stream->tracks.needs_review || gbi_next_seat(stream) != NULL
                             : can_send_backlog(stream);
}

void gbi_stream_hand_over(gbi_stream *stream)
{
    if (stream->is_shared) {
        stream->is_attended = false;
        gbi_seats_overtake(stream);
    }
    if (can_send(stream) || gbi_channel_can_wait(&stream->channels[GBI_MAIN]) ||
        gbi_channel_can_wait(&stream->channels[GBI_EXPRESS])) {
        gbi_condition_wake_one(&stream->wanted);
    }
}

void gbi_stream_notice_loss(gbi_loss_listener *listener)
{
    gbi_stream *stream = GBI_CONTAINER(listener, gbi_stream, listener);
    for (int i = 0; i < GBI_CHANNEL_COUNT && gbi_casts_suspicion(stream->device->loss_cause); i++) {
        gbi_channel_suspect(&stream->channels[i], stream->device->loss);
    }
    /* Launches may be waiting for a turn with nothing in flight. */
    if (stream->is_shared) {
        gbi_condition_wake_one(&stream->wanted);
    }
}

/* A sender works from the front of the backlog, so it is the one to do this when it is back. */
static void share_if_due(gbi_stream *stream)
{
    const gbi_channel *channel = &stream->channels[GBI_MAIN];
    if (!stream->scheduler->sharing->is_on || channel->has_sender) {
        return;
    }
    stream->is_shared = true;
    GBI_EACH_BATCH (batch, channel) {
        GBI_LIST_EACH (link, &batch->tasks) {
            gbi_set_bars(gbi_task_of_job(link), gbi_bars_beside(GBI_MAIN));
        }
    }
    gbi_stream_equip(stream);
    gbi_tracks_take_backlog(stream);
}

void gbi_stream_join(gbi_stream *stream, gbi_task *task, bool will_drive)
{
    gbi_launch *launch = &task->as.launch;
    launch->ticket = ++stream->last_ticket;
    launch->transit.track = NULL;
    launch->transit.groups_sent = 0;
    gbi_list_append(&stream->backlog, &task->job.link);
    if (!stream->scheduler->sharing->is_on) {
        return;
    }
    if (stream->is_shared) {
        gbi_tracks_take_backlog(stream);
    } else {
        share_if_due(stream);
    }
    stream->is_attended = stream->is_shared && will_drive;
}

static void end_step(gbi_stream *stream)
{
    if (stream->is_shared) {
        gbi_tracks_review(stream);
        stream->is_attended = true;
    }
}

static void send_backlog(gbi_stream *stream)
{
    gbi_task *first = gbi_task_of_job(stream->backlog.first);
    if (gbi_needs_care(stream, first)) {
        gbi_task_check_inputs(first);
    }
    if (first->failure != NULL || first->as.launch.fault != NULL) {
        gbi_list_pop(&stream->backlog);
        gbi_stream_conclude(stream, first);
        return;
    }
    if (gbi_timeline_wants_queue(stream)) {
        gbi_timeline_get_queue(stream);
        share_if_due(stream);
        return;
    }
    /* Each batch in flight has its share of the window and of `max_concurrent`. */
    const gb_policy *policy = stream->device->context->policy;
    gbi_channel *channel = &stream->channels[GBI_MAIN];
    const gbi_load most = {gbi_most_launches(policy, stream->launches_in_flight),
                           policy->placement.window_ns / GBI_BATCHES_IN_FLIGHT};
    gbi_outbox_pack(channel->outbox, stream, first, most, true);
    gbi_channel_send(stream, channel, NULL);
    share_if_due(stream);
}

bool gbi_stream_send(gbi_stream *stream)
{
    if (stream->is_shared) {
        gbi_seats_overtake(stream);
        stream->is_attended = false;
    }
    if (!can_send(stream)) {
        return false;
    }
    if (gbi_stream_must_unwind(stream)) {
        gbi_stream_unwind(stream);
    } else if (!stream->is_shared) {
        send_backlog(stream);
    } else if (!stream->tracks.needs_review) {
        gbi_seat_use(stream, gbi_next_seat(stream));
    }
    end_step(stream);
    return true;
}

static bool wait_on(gbi_stream *stream, gbi_channel *channel)
{
    if (!gbi_channel_can_wait(channel)) {
        return false;
    }
    gbi_channel_wait(stream, channel);
    end_step(stream);
    return true;
}

bool gbi_stream_wait(gbi_stream *stream)
{
    return wait_on(stream, &stream->channels[GBI_EXPRESS]) ||
           wait_on(stream, &stream->channels[GBI_MAIN]);
}

/* Whether the ticket is among those of launches that are in order. */
static bool has_ticket(const gbi_list *tasks, uint64_t ticket)
{
    gbi_link *link = tasks->last;
    while (link != NULL && gbi_task_of_job(link)->as.launch.ticket > ticket) {
        link = link->previous;
    }
    return link != NULL && gbi_task_of_job(link)->as.launch.ticket == ticket;
}

/* A caller stays out of the driver for others' work, or it could be late for the end of its own. */
static bool drive_shared(gbi_stream *stream, uint64_t ticket, bool may_wait)
{
    gbi_seats_overtake(stream);
    const gbi_track_seat *seat = gbi_next_seat(stream);
    if (seat != NULL && has_ticket(&seat->track->tasks, ticket)) {
        return gbi_stream_send(stream);
    }
    for (int i = 0; i < GBI_CHANNEL_COUNT && may_wait; i++) {
        GBI_EACH_BATCH (batch, &stream->channels[i]) {
            if (has_ticket(&batch->tasks, ticket)) {
                return wait_on(stream, &stream->channels[i]);
            }
        }
    }
    return false;
}

bool gbi_stream_drive(gbi_stream *stream, uint64_t ticket, bool may_wait)
{
    if (stream->is_shared) {
        return drive_shared(stream, ticket, may_wait);
    }
    return stream->finished_ticket < ticket &&
           (gbi_stream_send(stream) || (may_wait && wait_on(stream, &stream->channels[GBI_MAIN])));
}

void gbi_stream_promote(gbi_task *task)
{
    if (task->as.launch.transit.track != NULL) {
        gbi_track_move(task);
        gbi_stream_hand_over(task->device->stream);
    }
}

void gbi_stream_withdraw(gbi_task *task)
{
    gbi_stream *stream = task->device->stream;
    stream->careful_ticket = stream->last_ticket;
    if (task->as.launch.transit.track != NULL) {
        task->as.launch.transit.track->is_untidy = true;
    }
    if (stream->is_shared) {
        stream->tracks.needs_review = true;
        gbi_stream_hand_over(stream);
    }
}
