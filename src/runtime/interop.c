/* The public functions that share device memory with the application's own code. */
#include "runtime/runtime.h"

#include <string.h>

static gb_status check_device(const gb_runtime *runtime, const gb_device *device)
{
    if (device->context != &runtime->context) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the device belongs to another runtime");
    }
    if (gbi_is_remote(device)) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED,
                        "%s is another machine, whose memory has no address here",
                        device->selector);
    }
    GBI_TRY(gbi_failure_raise(device->loss));
    if (!(runtime->devices.usable & device->bit)) {
        return GBI_FAIL(GB_ERROR_NO_DEVICE, "%s cannot be used: %s", device->selector,
                        device->unused_reason);
    }
    return GB_OK;
}

/* The application's mistakes say nothing of the device's health. */
static gb_status judge(gb_device *device, gb_status status)
{
    return gb_status_is_loss(status) ? gbi_device_failed(device, status) : status;
}

static gb_status check_stream(const gb_device *device, const void *stream)
{
    if (gbi_hooks(device)->order_stream == NULL && stream != NULL && stream != GB_ALL_STREAMS) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED,
                        "%s cannot order its work against a stream; give NULL, and wait for your "
                        "own work before you hand the buffer back",
                        device->selector);
    }
    return GB_OK;
}

gb_status gbi_order_stream(gb_device *device, void *stream, gb_stream_order direction)
{
    GBI_TRY(check_stream(device, stream));
    GBI_TRY(gbi_failure_raise(device->loss));
    if (gbi_hooks(device)->order_stream == NULL) {
        return GB_OK;
    }
    device->borrowers++;
    gbi_unlock(&device->context->lock);
    const gb_status status =
        gbi_hooks(device)->order_stream(device->desc.device, stream, direction);
    gbi_lock(&device->context->lock);
    device->borrowers--;
    return judge(device, status);
}

static bool is_cuda(const gb_device *device)
{
    return strcmp(device->backend->name, "cuda") == 0 && gbi_hooks(device)->locate != NULL;
}

/* It may unlock. */
static gb_status locate(gb_device *device, const gb_cuda_wrap_desc *desc)
{
    if (desc->size_bytes == 0) {
        return GB_OK;
    }
    gbi_unlock(&device->context->lock);
    const gb_status status =
        gbi_hooks(device)->locate(device->desc.device, (uintptr_t)desc->pointer, desc->size_bytes);
    gbi_lock(&device->context->lock);
    return judge(device, status);
}

static gb_status find_home(gb_runtime *runtime, const gb_cuda_wrap_desc *desc, gb_device **home)
{
    if ((*home = desc->device) != NULL) {
        GBI_TRY(check_device(runtime, *home));
        if (!is_cuda(*home)) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "%s is not a CUDA device",
                            (*home)->selector);
        }
        const gb_status status = locate(*home, desc);
        return status != GB_ERROR_NOT_FOUND ? status
                                            : gb_fail(GB_ERROR_INVALID_ARGUMENT, "%s, not on %s",
                                                      gb_last_error(), (*home)->selector);
    }
    gb_status status = GB_ERROR_NO_DEVICE;
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        *home = runtime->devices.all[i];
        /* No bytes are on every card, so any that can be used will do. */
        const bool is_candidate =
            is_cuda(*home) && (desc->size_bytes != 0 || check_device(runtime, *home) == GB_OK);
        if (is_candidate && (status = locate(*home, desc)) != GB_ERROR_NOT_FOUND) {
            return status == GB_OK ? check_device(runtime, *home) : status;
        }
    }
    if (status == GB_ERROR_NOT_FOUND) {
        return gb_fail(GB_ERROR_NO_DEVICE, "%s, which this runtime does not have", gb_last_error());
    }
    (void)gbi_devices_explain_none(&runtime->devices, "cuda");
    return GB_ERROR_NO_DEVICE;
}

static bool is_acquired(const gb_runtime *runtime, gbi_range addresses)
{
    GBI_LIST_EACH (link, &runtime->scheduler.mapped) {
        GBI_EACH_USE (use, gbi_task_of_link(link)->uses) {
            const uint64_t begin = gbi_use_bind(use, &(gb_value){0});
            if (gbi_range_covers((gbi_range){begin, begin + gbi_range_size(use->range)},
                                 addresses)) {
                return true;
            }
        }
    }
    return false;
}

/* The runtime's own memory is the application's only while it has acquired it. */
static gb_status check_not_pooled(const gb_runtime *runtime, const gbi_node *node,
                                  gbi_range addresses)
{
    GBI_LIST_EACH (link, &node->pool.blocks) {
        const gb_memory *block = &GBI_CONTAINER(link, gbi_block, link)->memory;
        const gbi_range held = {block->address, block->address + block->size_bytes};
        if (addresses.begin != addresses.end && gbi_ranges_overlap(held, addresses) &&
            !is_acquired(runtime, addresses)) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                            "that memory overlaps the runtime's own pool; use the buffer that it "
                            "came from");
        }
    }
    return GB_OK;
}

static gb_status wrap_cuda(gb_runtime *runtime, const gb_cuda_wrap_desc *desc, gb_buffer **buffer)
{
    gb_device *home = NULL;
    GBI_TRY(find_home(runtime, desc, &home));
    GBI_TRY(gbi_node_open(home->node));
    if (desc->size_bytes != 0) {
        GBI_TRY(gbi_order_stream(home, desc->stream, GB_FOLLOW_STREAM));
    }
    const uint64_t address = (uintptr_t)desc->pointer;
    GBI_TRY(
        check_not_pooled(runtime, home->node, (gbi_range){address, address + desc->size_bytes}));
    return gbi_buffer_wrap(home->node, desc->pointer, desc->size_bytes, desc->access, buffer);
}

gb_status gb_buffer_wrap_cuda(gb_runtime *runtime, const gb_cuda_wrap_desc *desc,
                              gb_buffer **buffer)
{
    GBI_CLEAR_RESULT(buffer);
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(desc);
    gb_cuda_wrap_desc given;
    GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_cuda_wrap_desc"));
    given.access = given.access != 0 ? given.access : GB_READ_WRITE;
    GBI_TRY(gbi_check_access(given.access));
    if (given.size_bytes != 0) {
        GBI_REQUIRE(desc->pointer);
    }
    if (given.device != NULL) {
        GBI_CHECK_DEVICE(desc->device);
    }
    gbi_enter(runtime);
    return gbi_leave(runtime, wrap_cuda(runtime, &given, buffer));
}

static gb_native_buffer describe(const gb_buffer *buffer, const gb_device *device)
{
    gb_native_buffer native = {.struct_size = sizeof native, .size_bytes = buffer->size_bytes};
    GBI_EACH_USE (use, buffer->mapping->uses) {
        gb_value value;
        native.address = gbi_use_bind(use, &value);
        native.data = gbi_is_cpu(device) ? gbi_replica_address(use->replica, use->base) : NULL;
        native.handle = value.handle;
        native.offset_bytes = value.handle != NULL ? value.offset_bytes : 0;
    }
    if (gbi_hooks(device)->describe_native != NULL) {
        gbi_hooks(device)->describe_native(device->desc.device, &native);
    }
    return native;
}

static gb_status acquire(gb_runtime *runtime, gb_buffer *buffer, gb_device *device,
                         gb_access access, void *stream, gb_native_buffer *native)
{
    if (!gbi_is_cpu(device) || device->context != &runtime->context) {
        GBI_TRY(check_device(runtime, device));
        if (gbi_hooks(device)->describe_native == NULL) {
            return GBI_FAIL(GB_ERROR_UNSUPPORTED, "%s has no native handles to give",
                            device->selector);
        }
    }
    GBI_TRY(gbi_node_open(device->node));
    /* A stream that is refused is refused now, before the bytes count as overwritten. */
    GBI_TRY(gbi_order_stream(device, stream, GB_LEAD_STREAM));
    GBI_TRY(gbi_begin_mapping(runtime, buffer, device, access));
    /* Another thread may have handed these bytes back during that wait. */
    gb_status status = gbi_order_stream(device, stream, GB_LEAD_STREAM);
    if (status == GB_OK) {
        const gb_native_buffer ours = describe(buffer, device);
        status = gbi_struct_write(native, &ours, sizeof ours, "gb_native_buffer");
    }
    if (status != GB_OK && access == GB_OVERWRITE) {
        gbi_task_fail(buffer->mapping, status);
    }
    if (status != GB_OK) {
        gbi_failure *failure = gbi_failure_capture(status);
        gbi_finish_mapping(buffer);
        status = gbi_failure_raise(failure);
        gbi_failure_release(failure);
    }
    return status;
}

gb_status gb_buffer_acquire_native(gb_buffer *buffer, gb_device *device, gb_access access,
                                   void *stream, gb_native_buffer *native)
{
    GBI_CHECK_BUFFER(buffer);
    GBI_CHECK_DEVICE(device);
    GBI_REQUIRE(native);
    GBI_TRY(gbi_struct_write(native, &(gb_native_buffer){0}, sizeof *native, "gb_native_buffer"));
    GBI_TRY(gbi_check_access(access));
    gb_runtime *runtime = gbi_runtime_of(buffer->storage->memory->context);
    gbi_enter(runtime);
    return gbi_leave(runtime, acquire(runtime, buffer, device, access, stream, native));
}

static gb_status hand_back(gb_runtime *runtime, gb_buffer *buffer, void *stream)
{
    const gbi_task *mapping = buffer->mapping;
    if (mapping == NULL || mapping->state != GBI_TASK_MAPPED || mapping->as.host.is_ending) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the buffer has not been acquired");
    }
    GBI_TRY(check_stream(mapping->device != NULL ? mapping->device : runtime->memory.host->device,
                         stream));
    const gb_status status = gbi_follow_mapper(buffer, stream);
    if (status == GB_OK || status == GB_ERROR_DEVICE_LOST) {
        gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
        gbi_finish_mapping(buffer);
        (void)gbi_failure_raise(failure);
        gbi_failure_release(failure);
    }
    return status;
}

gb_status gb_buffer_release_native(gb_buffer *buffer, void *stream)
{
    GBI_CHECK_BUFFER(buffer);
    gb_runtime *runtime = gbi_runtime_of(buffer->storage->memory->context);
    gbi_enter(runtime);
    return gbi_leave(runtime, hand_back(runtime, buffer, stream));
}
