/* Chooses the channel for each of a shared stream's turns, and what goes into it. */
#include "schedule/seats.h"

#include "schedule/outbox.h"
#include "schedule/slicing.h"

static gbi_task *head_of(const gbi_track_seat *seat)
{
    return gbi_task_of_job(seat->track->tasks.first);
}

static gb_priority priority_of(const gbi_batch *batch)
{
    return batch->seat != NULL ? batch->seat->track->flow->priority : GB_PRIORITY_NORMAL;
}

/* The express channel is only for passing, so that it is free when it is needed. */
static int channel_for(const gbi_stream *stream, gb_priority priority)
{
    GBI_EACH_BATCH (batch, &stream->channels[GBI_MAIN]) {
        if (priority_of(batch) < priority && stream->channels[GBI_EXPRESS].queue != NULL) {
            return GBI_EXPRESS;
        }
    }
    return GBI_MAIN;
}

void gbi_seats_overtake(gbi_stream *stream)
{
    GBI_LIST_EACH (link, &stream->tracks.in_use) {
        gbi_track_seat *seat = gbi_track_of(link)->next_seat;
        if (seat != NULL && seat->turn.state == GBI_TURN_WAITING &&
            channel_for(stream, seat->turn.flow->priority) == GBI_EXPRESS &&
            gbi_turn_take(&seat->turn, true)) {
            gbi_list_append(&stream->tracks.granted, &seat->link);
        }
    }
}

/* Launches of a lower priority do not count toward `max_concurrent`. */
static uint64_t most_launches(const gbi_stream *stream, const gbi_track_seat *seat)
{
    uint64_t in_flight = 0;
    for (int i = 0; i < GBI_CHANNEL_COUNT; i++) {
        GBI_EACH_BATCH (batch, &stream->channels[i]) {
            if (priority_of(batch) >= seat->track->flow->priority) {
                in_flight += batch->launch_count - (batch->unfinished == head_of(seat));
            }
        }
    }
    return gbi_most_launches(stream->device->context->policy, in_flight);
}

static bool can_use(const gbi_stream *stream, const gbi_track_seat *seat)
{
    const int index = channel_for(stream, seat->track->flow->priority);
    const gbi_channel *channel = &stream->channels[index];
    const uint64_t most_in_flight =
        index == GBI_MAIN && stream->timed_queue != NULL ? 1 : GBI_BATCHES_IN_FLIGHT;
    return !channel->has_sender && channel->sent - channel->waited < most_in_flight &&
           !gbi_bars_close(head_of(seat)->barred, index) &&
           !gbi_channel_carries(&stream->channels[gbi_other_channel(index)], head_of(seat)) &&
           most_launches(stream, seat) != 0;
}

static bool has_lone_batch(const gbi_stream *stream)
{
    GBI_EACH_BATCH (batch, &stream->channels[GBI_MAIN]) {
        if (batch->is_alone) {
            return true;
        }
    }
    return false;
}

gbi_track_seat *gbi_next_seat(const gbi_stream *stream)
{
    if (stream->is_equipping || has_lone_batch(stream)) {
        return NULL;
    }
    GBI_LIST_EACH (link, &stream->tracks.granted) {
        gbi_track_seat *seat = GBI_CONTAINER(link, gbi_track_seat, link);
        if (seat->track->is_sending) {
            continue;
        }
        if (head_of(seat)->as.launch.goes_alone) {
            return gbi_stream_is_drained(stream) ? seat : NULL;
        }
        if (can_use(stream, seat)) {
            return seat;
        }
    }
    return NULL;
}

static bool continues_run(const gbi_task *task)
{
    const gbi_script_step *step = task->as.launch.step;
    return step != NULL && step != step->script->steps;
}

/* How many whole launches go in one turn, from the head on. */
static uint64_t count_launches(const gbi_stream *stream, const gbi_track_seat *seat, int channel,
                               uint64_t length_ns)
{
    const uint64_t most = most_launches(stream, seat);
    const uint64_t slice_ns = stream->device->context->policy->sharing.slice_ns;
    uint64_t count = 0;
    uint64_t before_run = 0;
    uint64_t total_ns = 0;
    gbi_link *link = seat->track->tasks.first;
    for (bool is_last = false; link != NULL && count < most && !is_last; link = link->next) {
        gbi_task *task = gbi_task_of_job(link);
        const gbi_outlook outlook = gbi_outlook_of(task);
        total_ns += outlook.left_ns;
        if (count != 0 &&
            (outlook.is_cut || outlook.is_blind || gbi_needs_care(stream, task) ||
             task->as.launch.has_run || gbi_bars_close(task->barred, channel) ||
             /* A run gets a recording only if it is cut in the same place each time. */
             total_ns > (continues_run(task) ? slice_ns : length_ns))) {
            break;
        }
        before_run = continues_run(task) ? before_run : count;
        is_last = outlook.is_blind || gbi_needs_care(stream, task);
        gbi_set_bars(task, gbi_bars_beside(channel)); /* for now, so that its successors can join */
        count++;
    }
    for (gbi_link *taken = seat->track->tasks.first; taken != link; taken = taken->next) {
        gbi_set_bars(gbi_task_of_job(taken), GBI_ALL_BARS);
    }
    return link != NULL && continues_run(gbi_task_of_job(link)) && before_run != 0 ? before_run
                                                                                   : count;
}

void gbi_stream_change_to_timed_queue(gbi_stream *stream)
{
    gbi_channel *channel = &stream->channels[GBI_MAIN];
    gbi_recordings_start_over(stream);
    stream->retired_queue = channel->queue;
    channel->queue = stream->timed_queue;
    stream->timed_queue = NULL;
    channel->is_timed = true;
    channel->sent = channel->waited = 0;
}

void gbi_seat_use(gbi_stream *stream, gbi_track_seat *seat)
{
    gbi_track *track = seat->track;
    gbi_task *head = head_of(seat);
    const int index = channel_for(stream, track->flow->priority);
    gbi_channel *channel = &stream->channels[index];
    if (index == GBI_MAIN && stream->timed_queue != NULL) {
        gbi_stream_change_to_timed_queue(stream);
    }
    /* A turn that was to take all that there was may also take what has come since. */
    const uint64_t length_ns =
        seat->turn.length_ns < seat->turn.most_ns
            ? seat->turn.length_ns
            : gbi_max(seat->turn.length_ns, stream->device->context->policy->sharing.slice_ns);
    const uint64_t end = gbi_next_slice_end(head, length_ns);
    if (end != 0) {
        gbi_outbox_pack_groups(channel->outbox, head, end);
    } else {
        const gbi_load most = {count_launches(stream, seat, index, length_ns), UINT64_MAX};
        gbi_outbox_pack(channel->outbox, stream, head, most, index == GBI_MAIN);
    }
    gbi_link *after = channel->outbox->owners[channel->outbox->count - 1]->job.link.next;
    const bool has_more =
        end != 0 && end != gbi_geometry_group_count(&head->as.launch.command.as.launch);
    gbi_track_begin_sending(track, has_more ? head : after != NULL ? gbi_task_of_job(after) : NULL);
    gbi_channel_send(stream, channel, seat);
    track->is_sending = false;
}
