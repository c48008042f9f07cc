/* Takes back all that the runtime has on a lost device.
 *
 * Nothing new starts on a device while it is lost, so what is found idle here stays so. */
#include "schedule/reset.h"

#include "device/quiet.h"
#include "memory/room.h"
#include "schedule/placement.h"
#include "schedule/stream.h"

static gb_kernel *kernel_of(gbi_link *link)
{
    return link != NULL ? GBI_CONTAINER(link, gb_kernel, link) : NULL;
}

/* One that is only waiting there has the old kernel's handle, and has yet to learn of the loss. */
static bool has_tasks(const gb_device *device)
{
    const gbi_stream *stream = device->stream;
    GBI_LIST_EACH (link, &stream->scheduler->pending) {
        const gbi_task *task = gbi_task_of_link(link);
        if (task->kind != GBI_TASK_GROUP && task->device == device) {
            return true;
        }
    }
    return gbi_stream_has_unsent(stream) || !gbi_stream_is_drained(stream) || stream->is_equipping;
}

static bool has_loads(const gb_device *device)
{
    GBI_LIST_EACH (link, &device->stream->scheduler->catalog->living) {
        const gbi_program *program = kernel_of(link)->programs[device->index];
        if (program != NULL && program->is_loading) {
            return true;
        }
    }
    return false;
}

/* Says whether that was all of them. */
static bool drop_idle_replicas(gbi_node *node)
{
    for (gbi_link *link = node->budget->idle.first, *next; link != NULL; link = next) {
        gbi_replica *replica = GBI_CONTAINER(link, gbi_replica, idle_link);
        next = link->next;
        if (replica->node == node) {
            gbi_replica_drop(replica);
        }
    }
    return node->stats.used_bytes == 0;
}

static void unload_program(gbi_program *program)
{
    gb_device *device = program->device;
    program->kernel->loaded &= ~device->bit;
    gbi_unlock(&device->context->lock);
    gbi_device_unload(device, program->loaded.kernel);
    gbi_lock(&device->context->lock);
    if (device->has_leftovers) {
        /* This keeps its source for the driver, which may still have the kernel. */
        gbi_failure_replace(&program->failure, gbi_failure_retain(device->loss));
    }
}

static void unload_programs(gb_device *device)
{
    for (gb_kernel *kernel = kernel_of(device->stream->scheduler->catalog->living.first), *next;
         kernel != NULL; kernel = next) {
        kernel->references++; /* so that it stays in the list */
        if (kernel->loaded & device->bit) {
            unload_program(kernel->programs[device->index]);
        }
        next = kernel_of(kernel->link.next);
        gbi_kernel_release(kernel);
    }
}

static void renew_lane(gbi_lane *lane)
{
    gb_device *device = lane->device;
    gbi_lane_finish(lane);
    gbi_lane_init(lane, device);
}

static void close_node(gbi_node *node)
{
    gb_device *device = node->device;
    gbi_node_trim(node, true);
    gbi_unlock(&device->context->lock);
    gbi_lock(&device->open_lock);
    renew_lane(&node->up);
    renew_lane(&node->down);
    gbi_lock(&device->context->lock);
    node->is_open = false;
    gbi_unlock(&device->open_lock);
}

static gb_status refuse(void)
{
    return GBI_FAIL(GB_ERROR_BUSY, "work or a ring has yet to leave it");
}

/* Whether a launch that has yet to be placed could go nowhere else. */
static bool is_awaited(const gb_device *device)
{
    const gbi_scheduler *scheduler = device->stream->scheduler;
    GBI_LIST_EACH (link, &scheduler->pending) {
        const gbi_task *task = gbi_task_of_link(link);
        if (task->kind == GBI_TASK_LAUNCH && task->device == NULL && task->failure == NULL &&
            (gbi_able_devices(task) & device->bit)) {
            return true;
        }
    }
    return false;
}

gb_status gbi_evacuate(gb_device *device)
{
    if (device->node->is_open && !has_tasks(device)) {
        gbi_room_shrink(device->node, 0);
    }
    return has_tasks(device) || is_awaited(device) || device->node->stats.used_bytes != 0 ? refuse()
                                                                                          : GB_OK;
}

gb_status gbi_reset(gb_device *device)
{
    if (device->borrowers != 0 || has_tasks(device) || has_loads(device) ||
        !drop_idle_replicas(device->node)) {
        return refuse();
    }
    gbi_stream_close(device->stream);
    unload_programs(device);
    close_node(device->node);
    /* Another thread may be destroying a kernel, or trimming the card. */
    if (device->holdings != 0 || device->has_leftovers) {
        return refuse();
    }
    gbi_unlock(&device->context->lock);
    gbi_lock(&device->open_lock);
    gbi_device_close(device);
    gbi_unlock(&device->open_lock);
    gbi_lock(&device->context->lock);
    return GB_OK;
}
