/* Sends a device's backlog to its driver in batches, and finishes the launches that come back. */
#include "schedule/stream.h"

#include "schedule/cost.h"
#include "schedule/outbox.h"
#include "schedule/retry.h"
#include "schedule/unwind.h"

/* The runtime's end waits no longer for a batch whose launches have all been called off. */
#define CLOSING_PATIENCE_NS UINT64_C(1000000000)

static bool can_send(const gbi_stream *stream)
{
    const uint64_t in_flight = stream->sent - stream->waited;
    if (stream->has_sender) {
        return false;
    }
    if (gbi_stream_must_unwind(stream)) {
        return in_flight == 0 && stream->followers == 0;
    }
    if (gbi_list_is_empty(&stream->backlog)) {
        return false;
    }
    return in_flight == 0 || (in_flight < GBI_BATCHES_IN_FLIGHT &&
                              stream->launches_in_flight <
                                  stream->device->context->policy->placement.max_concurrent &&
                              !stream->batches[stream->sent % GBI_BATCHES_IN_FLIGHT].is_alone &&
                              !gbi_needs_care(stream, gbi_task_of_job(stream->backlog.first)));
}

static bool can_wait(const gbi_stream *stream)
{
    return !stream->has_waiter && stream->sent != stream->waited;
}

void gbi_stream_hand_over(gbi_stream *stream)
{
    if (can_send(stream) || can_wait(stream)) {
        gbi_condition_wake_one(&stream->wanted);
    }
}

static void fault(gbi_stream *stream, gbi_task *task, gb_status status)
{
    gbi_failure *failure = gbi_failure_capture(gbi_device_failed(stream->device, status));
    gbi_launch_fault(task, failure);
    gbi_failure_release(failure);
    stream->careful_ticket = stream->last_ticket;
}

void gbi_stream_notice_loss(gbi_loss_listener *listener)
{
    const gbi_stream *stream = GBI_CONTAINER(listener, gbi_stream, listener);
    const gbi_failure *loss = stream->device->loss;
    if (!gbi_casts_suspicion(stream->device->loss_cause)) {
        return;
    }
    for (uint64_t value = stream->waited + 1; value <= stream->sent; value++) {
        const gbi_batch *batch = &stream->batches[value % GBI_BATCHES_IN_FLIGHT];
        GBI_LIST_EACH (link, &batch->tasks) {
            gbi_suspect(gbi_task_of_job(link), loss);
        }
        if (batch->unfinished != NULL) {
            gbi_suspect(batch->unfinished, loss);
        }
    }
    for (size_t i = 0; stream->has_sender && i < stream->outbox->count; i++) {
        gbi_suspect(stream->outbox->owners[i], loss);
    }
}

/* The driver has taken `command_count` commands, which stand for the outbox's first `accepted`. */
static void record_sent(gbi_stream *stream, size_t command_count, size_t accepted,
                        uint64_t sent_at_ns)
{
    gbi_batch *batch = &stream->batches[++stream->sent % GBI_BATCHES_IN_FLIGHT];
    const uint64_t first_slice = stream->outbox->owners[0]->as.launch.slices_sent;
    *batch = (gbi_batch){.first_slice = first_slice,
                         .command_count = command_count,
                         .sent_at_ns = sent_at_ns,
                         .is_alone = stream->outbox->owners[0]->as.launch.goes_alone,
                         .is_whole = first_slice == 0};
    stream->scheduler->driver_activity++;
    for (size_t i = 0; i < accepted; i++) {
        gbi_task *task = batch->unfinished = stream->outbox->owners[i];
        task->as.launch.has_run = true;
        if (++task->as.launch.slices_sent == gbi_slice_count(task)) {
            gbi_list_append(&batch->tasks, gbi_list_pop(&stream->backlog));
            batch->unfinished = NULL;
            stream->launches_in_flight++;
        }
    }
    batch->is_whole = batch->is_whole && batch->unfinished == NULL;
}

static void send_batch(gbi_stream *stream)
{
    gb_device *device = stream->device;
    gbi_outbox *outbox = stream->outbox;
    gbi_outbox_pack(outbox, stream);
    gb_batch batch = {.struct_size = sizeof batch,
                      .value = stream->sent + 1,
                      .commands = outbox->commands,
                      .command_count = outbox->count};
    size_t taken = 0;
    stream->has_sender = true;
    stream->scheduler->driver_activity++;
    gbi_unlock(&device->context->lock);
    if (outbox->run_count != 0) {
        batch.command_count = gbi_outbox_put_in_recordings(outbox, stream);
    }
    const uint64_t sent_at_ns = gbi_now_ns();
    gbi_forget_error();
    const gb_status status = gbi_hooks(device)->submit(stream->queue, &batch, &taken);
    gbi_lock(&device->context->lock);
    stream->scheduler->driver_activity--;
    stream->has_sender = false;

    taken = status == GB_OK ? batch.command_count : (size_t)gbi_min(taken, batch.command_count);
    const size_t accepted =
        outbox->run_count != 0 ? gbi_outbox_count_accepted(outbox, stream, taken) : taken;
    if (accepted != 0) {
        record_sent(stream, taken, accepted, sent_at_ns);
    }
    if (status != GB_OK) {
        gbi_task *task = outbox->owners[gbi_min(accepted, outbox->count - 1)];
        const gb_variant_desc *variant = task->as.launch.program->source.variant;
        /* It may have put some of its work on the stream before it failed. */
        task->as.launch.has_run |= variant != NULL && variant->kind == GB_VARIANT_HOST_FUNCTION;
        fault(stream, task, status);
    }
}

bool gbi_stream_send(gbi_stream *stream)
{
    if (!can_send(stream)) {
        return false;
    }
    if (gbi_stream_must_unwind(stream)) {
        gbi_stream_unwind(stream);
        return true;
    }
    gbi_task *first = gbi_task_of_job(stream->backlog.first);
    if (gbi_needs_care(stream, first)) {
        gbi_task_check_inputs(first);
    }
    if (first->failure != NULL || first->as.launch.fault != NULL) {
        gbi_list_pop(&stream->backlog);
        gbi_stream_conclude(stream, first);
    } else {
        send_batch(stream);
    }
    return true;
}

/* Fails the task if one of the batch's commands from `first` up to `end` failed by itself. */
static void check_commands(gbi_stream *stream, gbi_task *task, size_t first, size_t end)
{
    for (size_t i = first; i < end && task->as.launch.fault == NULL; i++) {
        const gb_status status =
            gbi_hooks(stream->device)->command_outcome(stream->queue, stream->waited, i);
        if (status != GB_OK) {
            fault(stream, task, status);
        }
    }
}

/* The same for a recording, which starts with the launch at `link`. Gives its last. */
static gbi_link *check_recording(gbi_stream *stream, gbi_link *link, size_t index)
{
    gbi_launch *first = &gbi_task_of_job(link)->as.launch;
    check_commands(stream, gbi_task_of_job(link), index, index + 1);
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

static void check_outcomes(gbi_stream *stream, const gbi_batch *batch)
{
    size_t first = 0;
    for (gbi_link *link = batch->tasks.first; link != NULL; link = link->next) {
        gbi_task *task = gbi_task_of_job(link);
        if (task->as.launch.recorded_count != 0) {
            link = check_recording(stream, link, first++);
            continue;
        }
        const size_t end = first + gbi_slice_count(task) - (first == 0 ? batch->first_slice : 0);
        check_commands(stream, task, first, end);
        first = end;
    }
    check_commands(stream, batch->unfinished, first, batch->command_count);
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

/* One slice of the wait for the oldest batch. */
static gb_status wait_a_while(gbi_stream *stream, gbi_batch *batch)
{
    gb_device *device = stream->device;
    if (device->is_abandoned) {
        return gbi_failure_raise(device->loss);
    }
    stream->has_waiter = true;
    gbi_unlock(&device->context->lock);
    gbi_forget_error();
    const gb_status status =
        gbi_hooks(device)->wait(stream->queue, stream->waited + 1, GBI_WAIT_SLICE_NS, NULL);
    batch->ended_at_ns = gbi_now_ns();
    gbi_lock(&device->context->lock);
    stream->has_waiter = false;
    if (status != GB_NOT_READY) {
        return status == GB_OK ? GB_OK : gbi_device_failed(device, status);
    }
    batch->unanswered_ns += GBI_WAIT_SLICE_NS;
    const bool is_hung = batch->unanswered_ns >= device->context->policy->health.hang_time_ns ||
                         (batch->unanswered_ns >= CLOSING_PATIENCE_NS &&
                          stream->scheduler->is_closing && is_called_off(batch));
    return is_hung ? gbi_device_hung(device, batch->unanswered_ns) : GB_NOT_READY;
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

bool gbi_stream_wait(gbi_stream *stream)
{
    if (!can_wait(stream)) {
        return false;
    }
    gbi_batch *batch = &stream->batches[(stream->waited + 1) % GBI_BATCHES_IN_FLIGHT];
    const gb_status status = wait_a_while(stream, batch);
    if (status == GB_NOT_READY) {
        return true;
    }
    stream->waited++;
    stream->scheduler->driver_activity--;
    if (status != GB_OK) {
        fail_batch(stream, batch, status);
    } else if (batch->is_whole) {
        gbi_record_batch(&batch->tasks,
                         batch->ended_at_ns - gbi_max(batch->sent_at_ns, stream->waited_at_ns));
    }
    if (status == GB_OK && gbi_hooks(stream->device)->command_outcome != NULL) {
        check_outcomes(stream, batch);
    }
    stream->waited_at_ns = batch->ended_at_ns;
    for (gbi_link *link; (link = gbi_list_pop(&batch->tasks)) != NULL;) {
        stream->launches_in_flight--;
        gbi_stream_conclude(stream, gbi_task_of_job(link));
    }
    if (!gbi_list_is_empty(&stream->stale_recordings)) {
        gbi_recordings_tidy(stream);
    }
    return true;
}
