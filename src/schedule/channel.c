/* Hands batches to the driver, and finishes the launches that come back. */
#include "schedule/cost.h"
#include "schedule/outbox.h"
#include "schedule/retry.h"
#include "schedule/slicing.h"
#include "schedule/stopwatch.h"
#include "schedule/timeline.h"
#include "schedule/tracing.h"
#include "schedule/unwind.h"

/* The runtime's end waits no longer for a batch whose launches have all been called off. */
#define CLOSING_PATIENCE_NS UINT64_C(1000000000)

static void fault(gbi_stream *stream, gbi_task *task, gb_status status)
{
    gbi_failure *failure = gbi_failure_capture(gbi_device_failed(stream->device, status));
    gbi_launch_fault(task, failure);
    gbi_failure_release(failure);
    stream->careful_ticket = stream->last_ticket;
}

bool gbi_channel_carries(const gbi_channel *channel, const gbi_task *task)
{
    GBI_EACH_BATCH (batch, channel) {
        if (batch->unfinished == task) {
            return true;
        }
    }
    return false;
}

void gbi_channel_suspect(const gbi_channel *channel, const gbi_failure *loss)
{
    GBI_EACH_BATCH (batch, channel) {
        GBI_LIST_EACH (link, &batch->tasks) {
            gbi_suspect(gbi_task_of_job(link), loss);
        }
        if (batch->unfinished != NULL) {
            gbi_suspect(batch->unfinished, loss);
        }
    }
    for (size_t i = 0; channel->has_sender && i < channel->outbox->count; i++) {
        gbi_suspect(channel->outbox->owners[i], loss);
    }
}

/* Says whether that was the launch's last command. */
static bool count_sent(gbi_batch *batch, const gbi_outbox *outbox, size_t index)
{
    gbi_task *task = outbox->owners[index];
    gbi_launch *launch = &task->as.launch;
    launch->has_run = true;
    gbi_trace_begin(task, batch->sent_at_ns);
    if (!outbox->is_cut) {
        return ++launch->slices_sent == gbi_slice_count(task);
    }
    const uint64_t groups = gbi_geometry_group_count(&outbox->slices[index].as.launch);
    batch->cut_groups += groups;
    launch->transit.groups_sent += groups;
    return launch->transit.groups_sent == gbi_geometry_group_count(&launch->command.as.launch);
}

/* The driver has taken the commands that stand for the outbox's first `accepted`. */
static void record_sent(gbi_stream *stream, gbi_channel *channel, gbi_batch *batch, size_t accepted)
{
    const gbi_outbox *outbox = channel->outbox;
    channel->sent++;
    stream->scheduler->driver_activity++;
    for (size_t i = 0; i < accepted; i++) {
        gbi_task *task = batch->unfinished = outbox->owners[i];
        if (!count_sent(batch, outbox, i)) {
            continue;
        }
        if (batch->seat != NULL) {
            gbi_track_remove(task, gbi_bars_beside(channel->index));
        } else {
            gbi_list_pop(&stream->backlog);
        }
        gbi_list_append(&batch->tasks, &task->job.link);
        batch->unfinished = NULL;
        stream->launches_in_flight++;
    }
    batch->is_whole = batch->first_slice == 0 && batch->unfinished == NULL && !outbox->is_cut;
}

void gbi_channel_send(gbi_stream *stream, gbi_channel *channel, gbi_track_seat *seat)
{
    gb_device *device = stream->device;
    gbi_outbox *outbox = channel->outbox;
    gbi_batch *batch = &channel->batches[(channel->sent + 1) % GBI_BATCHES_IN_FLIGHT];
    *batch = (gbi_batch){.first_slice = outbox->owners[0]->as.launch.slices_sent,
                         .is_alone = outbox->owners[0]->as.launch.goes_alone,
                         .is_timed =
                             channel->is_timed && (seat != NULL || device->context->spans != NULL),
                         .seat = seat,
                         .launch_count = outbox->launch_count};
    gb_batch given = {.struct_size = sizeof given,
                      .flags = batch->is_timed ? GB_BATCH_TIMED : 0,
                      .value = channel->sent + 1,
                      .commands = outbox->commands,
                      .command_count = outbox->count};
    size_t taken = 0;
    channel->has_sender = true;
    /* The other channel must not wait for this, since a host function may take its time. */
    if (seat != NULL &&
        (!gbi_list_is_empty(&stream->tracks.granted) ||
         gbi_channel_can_wait(&stream->channels[gbi_other_channel(channel->index)]))) {
        gbi_stream_hand_over(stream);
    }
    stream->scheduler->driver_activity++;
    gbi_unlock(&device->context->lock);
    if (outbox->run_count != 0) {
        given.command_count = gbi_outbox_put_in_recordings(outbox, stream);
    }
    const uint64_t sent_at_ns = gbi_now_ns();
    gbi_forget_error();
    const gb_status status = gbi_hooks(device)->submit(channel->queue, &given, &taken);
    gbi_lock(&device->context->lock);
    stream->scheduler->driver_activity--;
    channel->has_sender = false;

    taken = status == GB_OK ? given.command_count : (size_t)gbi_min(taken, given.command_count);
    const size_t accepted =
        outbox->run_count != 0 ? gbi_outbox_count_accepted(outbox, stream, taken) : taken;
    if (accepted != 0) {
        batch->command_count = taken;
        batch->sent_at_ns = sent_at_ns;
        record_sent(stream, channel, batch, accepted);
    } else if (seat != NULL) {
        gbi_turn_end(&seat->turn, 0);
    }
    if (status != GB_OK) {
        gbi_task *task = outbox->owners[gbi_min(accepted, outbox->count - 1)];
        const gb_variant_desc *variant = task->as.launch.program->source.variant;
        /* It may have put some of its work on the stream before it failed. */
        task->as.launch.has_run |= variant != NULL && variant->kind == GB_VARIANT_HOST_FUNCTION;
        fault(stream, task, status);
    }
}

/* Fails the task if one of the batch's commands from `first` up to `end` failed by itself. */
static void check_commands(gbi_stream *stream, const gbi_channel *channel, gbi_task *task,
                           size_t first, size_t end)
{
    for (size_t i = first; i < end && task->as.launch.fault == NULL; i++) {
        const gb_status status =
            gbi_hooks(stream->device)->command_outcome(channel->queue, channel->waited, i);
        if (status != GB_OK) {
            fault(stream, task, status);
        }
    }
}

/* The same for a recording, which starts with the launch at `link`. Gives its last. */
static gbi_link *check_recording(gbi_stream *stream, const gbi_channel *channel, gbi_link *link,
                                 size_t index)
{
    gbi_launch *first = &gbi_task_of_job(link)->as.launch;
    check_commands(stream, channel, gbi_task_of_job(link), index, index + 1);
    first->is_in_doubt = first->fault != NULL;
    for (uint32_t i = 1; i < first->recorded_count; i++) {
        link = link->next;
        if (first->fault != NULL) {
            gbi_launch_fault(gbi_task_of_job(link), first->fault);
            gbi_task_of_job(link)->as.launch.is_in_doubt = true;
        }
    }
    return link;
}

static void check_outcomes(gbi_stream *stream, const gbi_channel *channel, const gbi_batch *batch)
{
    size_t first = 0;
    for (gbi_link *link = batch->tasks.first; link != NULL; link = link->next) {
        gbi_task *task = gbi_task_of_job(link);
        if (task->as.launch.recorded_count != 0) {
            link = check_recording(stream, channel, link, first++);
            continue;
        }
        const size_t end = batch->cut_groups != 0 ? batch->command_count
                                                  : first + gbi_slice_count(task) -
                                                        (first == 0 ? batch->first_slice : 0);
        check_commands(stream, channel, task, first, end);
        first = end;
    }
    check_commands(stream, channel, batch->unfinished, first, batch->command_count);
}

static bool is_called_off(const gbi_batch *batch)
{
    GBI_LIST_EACH (link, &batch->tasks) {
        if (!gbi_task_of_job(link)->is_called_off) {
            return false;
        }
    }
    return batch->unfinished == NULL || batch->unfinished->is_called_off;
}

static gb_status abandon(gbi_channel *channel, gb_device *device)
{
    channel->has_waiter = true;
    gbi_unlock(&device->context->lock);
    gbi_hooks(device)->abandon(channel->queue);
    gbi_lock(&device->context->lock);
    channel->has_waiter = false;
    return gbi_failure_raise(device->loss);
}

/* One slice of the wait for the oldest batch. */
static gb_status wait_a_while(gbi_stream *stream, gbi_channel *channel, gbi_batch *batch,
                              gb_batch_times *times)
{
    gb_device *device = stream->device;
    if (device->is_abandoned) {
        return gbi_failure_raise(device->loss);
    }
    if (device->remote.is_given_up) {
        return abandon(channel, device);
    }
    channel->has_waiter = true;
    if (stream->is_shared) {
        gbi_stream_hand_over(stream); /* the other channel may have a step */
    }
    gbi_unlock(&device->context->lock);
    gbi_forget_error();
    const gb_status status = gbi_hooks(device)->wait(
        channel->queue, channel->waited + 1, GBI_WAIT_SLICE_NS, batch->is_timed ? times : NULL);
    batch->ended_at_ns = gbi_now_ns();
    gbi_lock(&device->context->lock);
    channel->has_waiter = false;
    if (status != GB_NOT_READY) {
        return status == GB_OK ? GB_OK : gbi_device_failed(device, status);
    }
    batch->unanswered_ns += GBI_WAIT_SLICE_NS;
    const bool is_unwanted = batch->unanswered_ns >= CLOSING_PATIENCE_NS &&
                             stream->scheduler->is_closing && is_called_off(batch);
    if (gbi_is_remote(device)) {
        if (is_unwanted) {
            gbi_device_give_up(device);
        }
        return GB_NOT_READY;
    }
    const bool is_hung =
        is_unwanted || batch->unanswered_ns >= device->context->policy->health.hang_time_ns;
    return is_hung ? gbi_device_hung(device, batch->unanswered_ns) : GB_NOT_READY;
}

/* A driver may run its queues one after the other, and waiting behind a batch is no hang. */
static void excuse_other_channel(gbi_stream *stream, const gbi_channel *channel,
                                 const gbi_batch *ended)
{
    gbi_channel *other = &stream->channels[gbi_other_channel(channel->index)];
    if (other->sent != other->waited) {
        gbi_batch *oldest = &other->batches[(other->waited + 1) % GBI_BATCHES_IN_FLIGHT];
        oldest->unanswered_ns -= gbi_min(oldest->unanswered_ns, ended->unanswered_ns);
    }
}

/* A batch has one fence, so any of its launches may be the one that failed. */
static void fail_batch(gbi_stream *stream, const gbi_batch *batch, gb_status status)
{
    gbi_failure *failure = gbi_failure_capture(status);
    GBI_LIST_EACH (link, &batch->tasks) {
        gbi_task_of_job(link)->as.launch.shares_fault = link != batch->tasks.first;
        gbi_launch_fault(gbi_task_of_job(link), failure);
    }
    if (batch->unfinished != NULL) {
        gbi_launch_fault(batch->unfinished, failure);
    }
    gbi_failure_release(failure);
    stream->careful_ticket = stream->last_ticket;
}

/* `span_ns` is what the host saw, and `device_ns` the same unless the device has told its own. */
static void learn_from(const gbi_stream *stream, const gbi_channel *channel, const gbi_batch *batch,
                       uint64_t span_ns, uint64_t device_ns)
{
    if (batch->cut_groups != 0) {
        gbi_learn_from_slice(batch->unfinished != NULL ? batch->unfinished
                                                       : gbi_task_of_job(batch->tasks.first),
                             batch->cut_groups, device_ns, batch->unfinished == NULL);
    } else if (batch->is_whole && channel->index == GBI_EXPRESS) {
        /* The host's span includes a wait for the main channel's groups. */
        gbi_record_batch(&batch->tasks, device_ns + stream->device->speeds.launch_ns);
    } else if (batch->is_whole) {
        gbi_record_batch(&batch->tasks, gbi_max(span_ns, device_ns));
    }
}

static void count_time(const gbi_stream *stream, const gbi_channel *channel, const gbi_batch *batch,
                       uint64_t device_ns)
{
    /* The time of a batch that is passed includes that of those that pass it. */
    if (channel->index == GBI_MAIN || gbi_channel_is_drained(&stream->channels[GBI_MAIN])) {
        stream->device->counters.busy_ns += device_ns;
    }
    gbi_stopwatch_add_batch(&batch->tasks, batch->unfinished, device_ns);
}

void gbi_channel_wait(gbi_stream *stream, gbi_channel *channel)
{
    gbi_batch *batch = &channel->batches[(channel->waited + 1) % GBI_BATCHES_IN_FLIGHT];
    gb_batch_times times = {0};
    const gb_status status = wait_a_while(stream, channel, batch, &times);
    if (status == GB_NOT_READY) {
        return;
    }
    channel->waited++;
    stream->scheduler->driver_activity--;
    const uint64_t began_at_ns = gbi_max(batch->sent_at_ns, channel->waited_at_ns);
    const uint64_t span_ns = batch->ended_at_ns - gbi_min(began_at_ns, batch->ended_at_ns);
    const uint64_t device_ns =
        status == GB_OK && times.end_ns > times.start_ns ? times.end_ns - times.start_ns : span_ns;
    if (status != GB_OK) {
        fail_batch(stream, batch, status);
    } else {
        excuse_other_channel(stream, channel, batch);
        learn_from(stream, channel, batch, span_ns, device_ns);
    }
    if (status == GB_OK && gbi_hooks(stream->device)->command_outcome != NULL) {
        check_outcomes(stream, channel, batch);
    }
    count_time(stream, channel, batch, device_ns);
    if (stream->device->context->spans != NULL) {
        gbi_timeline_add(channel, batch, began_at_ns,
                         status == GB_OK ? times : (gb_batch_times){0});
    }
    if (batch->seat != NULL) {
        gbi_turn_end(&batch->seat->turn, device_ns);
    }
    channel->waited_at_ns = batch->ended_at_ns;
    for (gbi_link *link; (link = gbi_list_pop(&batch->tasks)) != NULL;) {
        stream->launches_in_flight--;
        gbi_stream_conclude(stream, gbi_task_of_job(link));
    }
    if (!gbi_list_is_empty(&stream->stale_recordings)) {
        gbi_recordings_tidy(stream);
    }
}
