/* A stream's life, and the threads that drive it while no caller is doing so. */
#include "schedule/stream.h"

#include "device/quiet.h"
#include "schedule/outbox.h"

/* An upload beside a zero fill or an eviction on a device; downloads from several on the host. */
/* The host's serve every device's downloads, two at a time. Each starts only when it is needed. */
enum { DEVICE_MOVERS = 2, HOST_MOVERS = 16 };

gb_status gbi_stream_create(gbi_scheduler *scheduler, gb_device *device)
{
    gbi_stream *stream = calloc(1, sizeof *stream);
    if (stream == NULL) {
        return GBI_NO_MEMORY();
    }
    stream->scheduler = scheduler;
    stream->device = device;
    stream->channels[GBI_EXPRESS].index = GBI_EXPRESS;
    gbi_workers_init(&stream->movers, "gb-copy", &scheduler->context->thread_model,
                     gbi_is_cpu(device) ? HOST_MOVERS : DEVICE_MOVERS, 0);
    gbi_condition_init(&stream->wanted);
    stream->listener.notice_loss = gbi_stream_notice_loss;
    gbi_list_append(&device->loss_listeners, &stream->listener.link);
    device->stream = stream;
    return GB_OK;
}

static void watch(void *user)
{
    gbi_stream *stream = user;
    gbi_scheduler *scheduler = stream->scheduler;
    gbi_lock(&scheduler->context->lock);
    while (!stream->is_stopping) {
        const bool is_paused = scheduler->resume_at_ns != 0;
        if ((!is_paused && gbi_stream_send(stream)) || gbi_stream_wait(stream)) {
            gbi_settle(scheduler, NULL);
        } else if (is_paused) {
            gbi_sit_out_pause(scheduler);
        } else {
            gbi_condition_wait(&stream->wanted, &scheduler->context->lock, GB_WAIT_FOREVER);
        }
    }
    gbi_unlock(&scheduler->context->lock);
}

static void warn_unequipped(const gbi_stream *stream)
{
    gbi_log(&stream->device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
            "%s has no urgent queue, so urgent work waits for what is in flight there: %s",
            stream->device->selector, gb_last_error());
}

/* Timing slows every command of an OpenCL queue, so a stream has it only once it is shared or
 * traced. */
static void equip_and_watch(void *user)
{
    gbi_stream *stream = user;
    gb_device *device = stream->device;
    gbi_channel *express = &stream->channels[GBI_EXPRESS];
    const uint32_t flags = device->desc.capabilities & GB_CAP_TIMESTAMPS ? GB_QUEUE_TIMED : 0;
    void *timed_queue = NULL;
    void *urgent_queue = NULL;
    gbi_enter_driver(stream->scheduler);
    gb_status status = express->outbox == NULL ? gbi_outbox_create(&express->outbox) : GB_OK;
    if (status == GB_OK && flags != 0 && !stream->channels[GBI_MAIN].is_timed) {
        status = gbi_device_create_queue(device, GB_QUEUE_COMPUTE, flags, &timed_queue);
    }
    if (status == GB_OK) {
        status = gbi_device_create_queue(device, GB_QUEUE_URGENT, flags, &urgent_queue);
    }
    gbi_leave_driver(stream->scheduler);

    gbi_lock(&device->context->lock);
    stream->timed_queue = timed_queue;
    express->queue = urgent_queue;
    express->is_timed = flags != 0;
    stream->is_equipping = false;
    if (status != GB_OK) {
        (void)gbi_device_failed(device, status);
        warn_unequipped(stream);
        gbi_settle(stream->scheduler, NULL);
    }
    gbi_unlock(&device->context->lock);
    watch(stream);
}

void gbi_stream_equip(gbi_stream *stream)
{
    stream->is_equipping = stream->has_second_watcher =
        gbi_thread_start("gb-watcher", &stream->scheduler->context->thread_model, equip_and_watch,
                         stream, &stream->second_watcher) == GB_OK;
    if (!stream->has_second_watcher) {
        warn_unequipped(stream);
    }
}

static gb_status start(gbi_stream *stream)
{
    gbi_channel *channel = &stream->channels[GBI_MAIN];
    if (channel->outbox == NULL) {
        GBI_TRY(gbi_outbox_create(&channel->outbox));
    }
    GBI_TRY(gbi_device_create_queue(stream->device, GB_QUEUE_COMPUTE, 0, &channel->queue));
    const gb_status status = gbi_thread_start(
        "gb-watcher", &stream->scheduler->context->thread_model, watch, stream, &stream->watcher);
    if (status != GB_OK) {
        gbi_device_destroy_queue(stream->device, channel->queue);
    }
    return status;
}

gb_status gbi_stream_open(gbi_stream *stream)
{
    gb_device *device = stream->device;
    GBI_TRY(gbi_node_open(device->node));
    if (stream->is_open) {
        return GB_OK;
    }
    gbi_unlock(&device->context->lock);
    gbi_lock(&device->open_lock);
    const gb_status status = stream->is_open ? GB_OK : start(stream);
    gbi_lock(&device->context->lock);
    stream->is_open = status == GB_OK;
    gbi_unlock(&device->open_lock);
    return status == GB_OK ? GB_OK : gbi_device_failed(device, status);
}

void gbi_stream_close(gbi_stream *stream)
{
    gb_device *device = stream->device;
    if (!stream->is_open) {
        return;
    }
    gbi_recordings_close(stream);
    stream->is_stopping = true;
    gbi_condition_wake_all(&stream->wanted);
    gbi_unlock(&device->context->lock);
    gbi_thread_join(stream->watcher);
    if (stream->has_second_watcher) {
        gbi_thread_join(stream->second_watcher);
    }
    void *const queues[] = {stream->channels[GBI_MAIN].queue, stream->channels[GBI_EXPRESS].queue,
                            stream->timed_queue, stream->retired_queue};
    for (size_t i = 0; i < GBI_COUNT(queues); i++) {
        if (i == 0 || queues[i] != NULL) {
            gbi_device_destroy_queue(device, queues[i]);
        }
    }
    gbi_lock(&device->open_lock);
    gbi_lock(&device->context->lock);
    stream->is_open = stream->is_stopping = false;
    stream->is_shared = stream->has_second_watcher = false;
    stream->timed_queue = stream->retired_queue = NULL;
    for (int i = 0; i < GBI_CHANNEL_COUNT; i++) {
        stream->channels[i] = (gbi_channel){.index = i, .outbox = stream->channels[i].outbox};
    }
    gbi_unlock(&device->open_lock);
}

void gbi_stream_destroy(gbi_stream *stream)
{
    gbi_workers_finish(&stream->movers);
    gbi_lock(&stream->device->context->lock);
    gbi_stream_close(stream);
    gbi_list_remove(&stream->device->loss_listeners, &stream->listener.link);
    gbi_unlock(&stream->device->context->lock);
    gbi_condition_finish(&stream->wanted);
    gbi_tracks_finish(&stream->tracks);
    for (int i = 0; i < GBI_CHANNEL_COUNT; i++) {
        free(stream->channels[i].outbox);
    }
    free(stream);
}
