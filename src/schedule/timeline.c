/* Puts the batches of a traced stream on the host's clock, and shares them among their launches. */
#include "schedule/timeline.h"

#include "device/clock.h"
#include "device/quiet.h"
#include "schedule/outbox.h"
#include "schedule/seats.h"
#include "schedule/tracing.h"

void gbi_timeline_get_queue(gbi_stream *stream)
{
    gb_device *device = stream->device;
    gbi_channel *channel = &stream->channels[GBI_MAIN];
    /* This thread is the sender meanwhile, of a batch with nothing in it. */
    channel->batches[(channel->sent + 1) % GBI_BATCHES_IN_FLIGHT] = (gbi_batch){0};
    channel->outbox->count = 0;
    channel->has_sender = true;
    stream->scheduler->driver_activity++;
    gbi_unlock(&device->context->lock);
    void *queue = NULL;
    const gb_status status =
        gbi_device_create_queue(device, GB_QUEUE_COMPUTE, GB_QUEUE_TIMED, &queue);
    gbi_lock(&device->context->lock);
    stream->scheduler->driver_activity--;
    channel->has_sender = false;
    if (status == GB_OK) {
        stream->timed_queue = queue;
        gbi_stream_change_to_timed_queue(stream);
        return;
    }
    channel->cannot_be_timed = true;
    (void)gbi_device_failed(device, status);
    gbi_log(&device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
            "the trace has only the host's estimates for %s: %s", device->selector,
            gb_last_error());
}

/* A batch's launches, in order. NULL gives the first. */
static const gbi_task *launch_after(const gbi_batch *batch, const gbi_task *task)
{
    if (task != NULL && task == batch->unfinished) {
        return NULL;
    }
    gbi_link *link = task != NULL ? task->job.link.next : batch->tasks.first;
    return link != NULL ? gbi_task_of_job(link) : batch->unfinished;
}

static double weight_of(const gbi_task *task)
{
    return (double)task->as.launch.predicted_ns + 1;
}

void gbi_timeline_add(gbi_channel *channel, const gbi_batch *batch, uint64_t began_at_ns,
                      gb_batch_times times)
{
    const gbi_task *first = launch_after(batch, NULL);
    gb_span_clock clock = launch_after(batch, first) == NULL ? GB_CLOCK_DEVICE : GB_CLOCK_BATCH;
    if (!gbi_move_to_host_clock(&channel->clock_offset_ns, batch->sent_at_ns, batch->ended_at_ns,
                                &times)) {
        times = (gb_batch_times){gbi_min(began_at_ns, batch->ended_at_ns), batch->ended_at_ns};
        clock = GB_CLOCK_ESTIMATE;
    }
    double total = 0;
    for (const gbi_task *task = first; task != NULL; task = launch_after(batch, task)) {
        total += weight_of(task);
    }
    const double length_ns = (double)(times.end_ns - times.start_ns);
    double done = 0;
    uint64_t start_ns = times.start_ns;
    for (const gbi_task *task = first; task != NULL; task = launch_after(batch, task)) {
        done += weight_of(task);
        const uint64_t end_ns = times.start_ns + (uint64_t)(length_ns * (done / total));
        if (task->trace != NULL) {
            gbi_trace_run(task, start_ns, end_ns, clock, task != batch->unfinished);
        }
        start_ns = end_ns;
    }
}
