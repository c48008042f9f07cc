/* The public functions that make, place, map and release buffers. */
#include "runtime/runtime.h"

#include "memory/coherence.h"
#include "memory/room.h"
#include "schedule/cost.h"
#include "schedule/lines.h"
#include "schedule/saving.h"

static gb_runtime *runtime_of(const gb_buffer *buffer)
{
    return GBI_CONTAINER(buffer->storage->memory, gb_runtime, memory);
}

gb_status gbi_check_access(gb_access access)
{
    if (access != GB_READ && access != GB_OVERWRITE && access != GB_READ_WRITE) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "an access is GB_READ, GB_OVERWRITE or GB_READ_WRITE, not %d", (int)access);
    }
    return GB_OK;
}

gb_status gb_buffer_create(gb_runtime *runtime, uint64_t size_bytes, gb_buffer **buffer)
{
    GBI_CLEAR_RESULT(buffer);
    GBI_CHECK_RUNTIME(runtime);
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_buffer_create(&runtime->memory, size_bytes, buffer));
}

gb_status gb_buffer_wrap(gb_runtime *runtime, const void *memory, uint64_t size_bytes,
                         gb_access access, gb_buffer **buffer)
{
    GBI_CLEAR_RESULT(buffer);
    GBI_CHECK_RUNTIME(runtime);
    if (size_bytes != 0) {
        GBI_REQUIRE(memory);
    }
    GBI_TRY(gbi_check_access(access));
    gbi_enter(runtime);
    return gbi_leave(runtime,
                     gbi_buffer_wrap(runtime->memory.host, memory, size_bytes, access, buffer));
}

gb_status gb_buffer_view(gb_buffer *buffer, uint64_t offset_bytes, uint64_t size_bytes,
                         gb_buffer **view)
{
    GBI_CLEAR_RESULT(view);
    GBI_CHECK_BUFFER(buffer);
    gb_runtime *runtime = runtime_of(buffer);
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_buffer_view(buffer, offset_bytes, size_bytes, view));
}

gb_status gbi_follow_mapper(gb_buffer *buffer, void *stream)
{
    gbi_task *mapping = buffer->mapping;
    if (mapping->device == NULL) {
        return GB_OK;
    }
    if (gbi_storage_is_at_home(buffer->storage, mapping->device->node)) {
        buffer->storage->wrap->was_handed_back = true;
    }
    mapping->as.host.is_ending = true;
    const gb_status status = gbi_order_stream(mapping->device, stream, GB_FOLLOW_STREAM);
    mapping->as.host.is_ending = false;
    return status;
}

void gbi_finish_mapping(gb_buffer *buffer)
{
    gbi_task *mapping = buffer->mapping;
    gbi_scheduler *scheduler = mapping->scheduler;
    buffer->mapping = NULL;
    gbi_task_finish(mapping);
    gbi_settle(scheduler, NULL);
}

bool gbi_end_mapping(gb_buffer *buffer)
{
    gbi_task *mapping = buffer->mapping;
    if (mapping == NULL || mapping->state != GBI_TASK_MAPPED || mapping->as.host.is_ending) {
        return false;
    }
    const gb_status status = gbi_follow_mapper(buffer, GB_ALL_STREAMS);
    if (status != GB_OK && status != GB_ERROR_DEVICE_LOST) {
        gbi_task_fail(mapping, status); /* nobody can say when its writes will be done */
    }
    gbi_finish_mapping(buffer);
    return true;
}

/* A stream that handed the memory back may still be at work, with nothing of ours behind it. */
static gb_status return_to_owner(gb_runtime *runtime, gbi_storage *storage)
{
    GBI_TRY(gbi_write_back(&runtime->scheduler, storage));
    return storage->wrap->was_handed_back
               ? gbi_order_stream(storage->wrap->home->device, GB_ALL_STREAMS, GB_LEAD_STREAM)
               : GB_OK;
}

gb_status gbi_release_buffer(gb_runtime *runtime, gb_buffer *buffer)
{
    gbi_storage *storage = buffer->storage;
    if (storage->wrap == NULL || buffer != &storage->whole) {
        gbi_end_mapping(buffer);
        gbi_buffer_release(buffer);
        if (gbi_journal_needs_tending(&runtime->scheduler) ||
            !gbi_list_is_empty(&runtime->catalog.dead)) {
            gbi_settle(&runtime->scheduler, NULL);
        }
        return GB_OK;
    }
    GBI_TRY(gbi_check_wrap_can_close(&runtime->scheduler, storage));
    gbi_end_mapping(buffer);
    gbi_close_wrap(storage);
    gb_status status = return_to_owner(runtime, storage);
    gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
    gbi_storage_part_with_host(storage);
    gbi_storage_unwrap(storage);
    gbi_buffer_release(buffer);
    gbi_settle(&runtime->scheduler, NULL);
    status = gbi_failure_raise(failure);
    gbi_failure_release(failure);
    return status;
}

gb_status gb_buffer_release(gb_buffer *buffer)
{
    if (buffer == NULL) {
        return GB_OK;
    }
    GBI_CHECK_BUFFER(buffer);
    gb_runtime *runtime = runtime_of(buffer);
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_release_buffer(runtime, buffer));
}

uint64_t gb_buffer_size(const gb_buffer *buffer)
{
    return buffer != NULL && buffer->tag == GBI_TAG_BUFFER ? buffer->size_bytes : 0;
}

static gb_status reserve(gb_runtime *runtime, gbi_storage *storage, gb_device *device)
{
    if (!(runtime->devices.usable & device->bit)) {
        return GBI_FAIL(GB_ERROR_NO_DEVICE, "%s cannot be used: %s", device->selector,
                        device->unused_reason);
    }
    if (storage->wrap != NULL) {
        GBI_TRY(gbi_wrap_check(storage->wrap, GB_READ));
    }
    if (storage->whole.size_bytes == 0) {
        return GB_OK;
    }
    const gb_status status = gbi_room_reserve(storage, device->node);
    if (!gbi_lines_are_empty(&runtime->scheduler)) {
        gbi_settle(&runtime->scheduler, NULL);
    }
    return status;
}

gb_status gb_buffer_reserve(gb_buffer *buffer, gb_device *device)
{
    GBI_CHECK_BUFFER(buffer);
    GBI_CHECK_DEVICE(device);
    gb_runtime *runtime = runtime_of(buffer);
    if (device->context != &runtime->context) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the device belongs to another runtime");
    }
    gbi_enter(runtime);
    return gbi_leave(runtime, reserve(runtime, buffer->storage, device));
}

gb_status gbi_begin_mapping(gb_runtime *runtime, gb_buffer *buffer, gb_device *device,
                            gb_access access)
{
    if (buffer->mapping != NULL) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "the buffer is already mapped; unmap it, or map a view of it");
    }
    gbi_task *task = NULL;
    GBI_TRY(gbi_task_create_host(&runtime->scheduler, GBI_TASK_MAP, buffer,
                                 (gbi_range){0, buffer->size_bytes}, access, &task));
    gbi_list tasks = {0};
    gbi_list_append(&tasks, &task->link);
    if (gbi_is_cpu(device)) {
        gbi_record_host_visit(buffer->storage);
    } else {
        task->device = device;
    }
    task->as.host.is_by_callback = gbi_callbacks_own_this_thread(&runtime->scheduler.callbacks);
    buffer->mapping = task; /* now, since the wait lets other threads in */
    const gb_status status = gbi_submit(&runtime->scheduler, &tasks, GBI_WAIT, NULL);
    if (status != GB_OK) {
        buffer->mapping = NULL;
    }
    return status;
}

static gb_status map(gb_runtime *runtime, gb_buffer *buffer, gb_access access, void **address)
{
    GBI_TRY(gbi_begin_mapping(runtime, buffer, runtime->memory.host->device, access));
    const gbi_task *task = buffer->mapping;
    /* A buffer of no bytes has no address, but a pointer that is not NULL is kinder to memcpy. */
    *address = task->uses.count == 0
                   ? (void *)buffer
                   : gbi_replica_address(task->uses.items->replica, buffer->offset_bytes);
    return GB_OK;
}

gb_status gb_buffer_map(gb_buffer *buffer, gb_access access, void **address)
{
    GBI_CLEAR_RESULT(address);
    GBI_CHECK_BUFFER(buffer);
    GBI_TRY(gbi_check_access(access));
    gb_runtime *runtime = runtime_of(buffer);
    gbi_enter(runtime);
    return gbi_leave(runtime, map(runtime, buffer, access, address));
}

gb_status gb_buffer_unmap(gb_buffer *buffer)
{
    GBI_CHECK_BUFFER(buffer);
    gb_runtime *runtime = runtime_of(buffer);
    gbi_enter(runtime);
    if (!gbi_end_mapping(buffer)) {
        return gbi_leave(runtime, GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the buffer is not mapped"));
    }
    return gbi_leave(runtime, GB_OK);
}
