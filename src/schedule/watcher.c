/* A stream's life, and the thread that drives it while no caller is doing so. */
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

static gb_status start(gbi_stream *stream)
{
    if (stream->outbox == NULL) {
        GBI_TRY(gbi_outbox_create(&stream->outbox));
    }
    GBI_TRY(gbi_device_create_queue(stream->device, GB_QUEUE_COMPUTE, 0, &stream->queue));
    const gb_status status = gbi_thread_start(
        "gb-watcher", &stream->scheduler->context->thread_model, watch, stream, &stream->watcher);
    if (status != GB_OK) {
        gbi_device_destroy_queue(stream->device, stream->queue);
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
    gbi_condition_wake_one(&stream->wanted);
    gbi_unlock(&device->context->lock);
    gbi_thread_join(stream->watcher);
    gbi_device_destroy_queue(device, stream->queue);
    gbi_lock(&device->open_lock);
    gbi_lock(&device->context->lock);
    stream->is_open = stream->is_stopping = false;
    stream->sent = stream->waited = 0;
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
    free(stream->outbox);
    free(stream);
}
