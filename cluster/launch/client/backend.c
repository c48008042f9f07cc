/* The backend "cluster": its table, and the hooks for a worker's memory and kernels. */
#include "launch/client/fleet.h"
#include "launch/client/queue.h"

#include <stdlib.h>

static gb_status start(const gb_host *host, void **instance)
{
    gbc_fleet *fleet = NULL;
    const gb_status status = gbc_fleet_start(host->user, host, &fleet);
    *instance = fleet;
    return status;
}

static void stop(void *instance)
{
    gbc_fleet_stop(instance);
}

static gb_status open_device(void *device)
{
    return gbc_seat_open(device);
}

static void close_device(void *device)
{
    gbc_seat_close(device);
}

static gb_status free_memory(void *device, uint64_t *free_bytes)
{
    const uint64_t announced_bytes = gbc_seat_free_bytes(device);
    const gbc_session *session = gbc_seat_session(device);
    const uint64_t used_bytes = session->allocated_bytes;
    const uint64_t most_bytes = session->terms.memory_bytes;
    const uint64_t left_bytes = used_bytes < most_bytes ? most_bytes - used_bytes : 0;
    *free_bytes = left_bytes < announced_bytes ? left_bytes : announced_bytes;
    return GB_OK;
}

/* The lowest that is free, which keeps the worker's tables small; 0 if there is none. */
static uint32_t take_handle(gbc_session *session, gbc_handle_set *handles)
{
    gbc_lock(&session->monitor);
    uint32_t handle = 1;
    while (handle < GBC_MOST_HANDLES && (handles->taken[handle / 64] >> handle % 64 & 1U)) {
        handle++;
    }
    handle %= GBC_MOST_HANDLES;
    handles->taken[handle / 64] |= (uint64_t)1 << handle % 64;
    gbc_unlock(&session->monitor);
    return handle;
}

/* `step`, unless it is NULL, frees what the handle names. It reaches the worker before the handle's
 * next use does. */
static void give_handle(gbc_session *session, gbc_handle_set *handles, uint32_t handle,
                        const gbc_step *step)
{
    gbc_lock(&session->monitor);
    if (step && step->kind == GBC_STEP_FREE) {
        gbc_mirror_forget(&session->mirror, (gbc_span){handle, 0, UINT64_MAX});
    }
    if (step) {
        gbc_session_add_rider(session, step, true);
    }
    handles->taken[handle / 64] &= ~((uint64_t)1 << handle % 64);
    gbc_unlock(&session->monitor);
}

static gb_status allocate(void *device, gb_memory *memory)
{
    gbc_session *session = gbc_seat_session(device);
    if (memory->kind != GB_MEMORY_DEVICE) {
        return gb_fail(GB_ERROR_UNSUPPORTED, "a worker cannot reach this host's memory");
    }
    const uint32_t handle = take_handle(session, &session->buffers);
    if (handle == 0) {
        return gb_fail(GB_ERROR_OUT_OF_MEMORY, "a worker keeps no more blocks for one client");
    }
    const gbc_step step = {.kind = GBC_STEP_ALLOCATE, .target = {handle, 0, memory->size_bytes}};
    const gb_status status = gbc_session_call(session, &step);
    if (status != GB_OK) {
        give_handle(session, &session->buffers, handle, NULL);
        return gb_status_is_loss(status) ? status : GB_ERROR_OUT_OF_MEMORY;
    }
    session->allocated_bytes += memory->size_bytes;
    memory->handle = (void *)(uintptr_t)handle;
    return GB_OK;
}

static void free_block(void *device, gb_memory *memory)
{
    gbc_session *session = gbc_seat_session(device);
    const gbc_step step = {.kind = GBC_STEP_FREE, .target.handle = gbc_handle_of(memory->handle)};
    give_handle(session, &session->buffers, step.target.handle, &step);
    session->allocated_bytes -= memory->size_bytes;
}

static gb_status load_as(gbc_session *session, gbc_remote_kernel *kernel)
{
    kernel->handle = take_handle(session, &session->kernels);
    if (kernel->handle == 0) {
        return gb_fail(GB_ERROR_LIMIT, "a worker keeps no more kernels for one client");
    }
    const gbc_step step = {.kind = GBC_STEP_LOAD,
                           .kernel = kernel->handle,
                           .id = kernel->source->id,
                           .signature = kernel->source->signature};
    const gb_status status = gbc_session_call(session, &step);
    if (status != GB_OK) {
        give_handle(session, &session->kernels, kernel->handle, NULL);
    }
    return status == GB_ERROR_MISMATCH
               ? gb_fail(status, "its signature differs: here it takes (%s), but %s",
                         step.signature, gb_last_error())
               : status;
}

static gb_status load(void *device, const gb_backend_source *source, const void *binary,
                      size_t binary_bytes, gb_backend_kernel *kernel)
{
    (void)binary;
    (void)binary_bytes;
    gbc_remote_kernel *made = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->source = source;
    const gb_status status = load_as(gbc_seat_session(device), made);
    if (status != GB_OK) {
        free(made);
        return status;
    }
    kernel->kernel = made;
    return GB_OK;
}

static void unload(void *device, void *kernel)
{
    gbc_session *session = gbc_seat_session(device);
    const gbc_step step = {.kind = GBC_STEP_UNLOAD,
                           .kernel = ((const gbc_remote_kernel *)kernel)->handle};
    give_handle(session, &session->kernels, step.kernel, &step);
    free(kernel);
}

static gb_status queue_create(void *device, gb_queue_kind kind, uint32_t flags, void **queue)
{
    (void)flags;
    return gbc_queue_create(gbc_seat_session(device), kind, queue);
}

gb_status gb_cluster_add_devices(gb_cluster *cluster, gb_runtime *runtime)
{
    static const gb_backend table = {.struct_size = sizeof table,
                                     .abi = GB_BACKEND_ABI,
                                     .name = "cluster",
                                     .start = start,
                                     .stop = stop,
                                     .open = open_device,
                                     .close = close_device,
                                     .free_memory = free_memory,
                                     .allocate = allocate,
                                     .free = free_block,
                                     .load = load,
                                     .unload = unload,
                                     .queue_create = queue_create,
                                     .queue_destroy = gbc_queue_destroy,
                                     .submit = gbc_queue_submit,
                                     .wait = gbc_queue_wait,
                                     .command_outcome = gbc_queue_outcome,
                                     .abandon = gbc_queue_abandon};
    GBC_TRY(gbc_check_process());
    if (!cluster) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "there is no cluster to add devices from");
    }
    return gb_runtime_add_backend(runtime, &table, cluster);
}
