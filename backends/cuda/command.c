/* Puts one command on a stream, with one call to the driver. */
#include "plugin.h"

#include <stdio.h>
#include <string.h>

static bool overlap(const gb_value *a, const gb_value *b)
{
    return (uintptr_t)a->data < (uintptr_t)b->data + b->size_bytes &&
           (uintptr_t)b->data < (uintptr_t)a->data + a->size_bytes;
}

static bool has_written_overlap(const gb_backend_source *source, const gb_value *args)
{
    const gb_backend_param *params = source->params;
    for (uint32_t i = 0; i < source->param_count; i++) {
        const bool is_written = params[i].kind == GB_ARG_BUFFER && params[i].access != GB_READ;
        for (uint32_t k = 0; is_written && k < source->param_count; k++) {
            if (k != i && params[k].kind == GB_ARG_BUFFER && overlap(&args[i], &args[k])) {
                return true;
            }
        }
    }
    return false;
}

static bool suits_quick_entry(const gbi_cuda_kernel *kernel, const gb_launch_command *launch)
{
    const gb_grid *grid = &launch->grid;
    bool suits = kernel->quick_dimensions != 0;
    for (uint32_t d = 0; suits && d < 3; d++) {
        suits = d < kernel->quick_dimensions
                    ? (kernel->quick_takes_slices || grid->first_group[d] == 0) &&
                          grid->size[d] <= INT32_MAX
                    : grid->size[d] == 1 && launch->local[d] == 1;
    }
    return suits && !has_written_overlap(kernel->source, launch->args);
}

CUDA_KERNEL_NODE_PARAMS_v2 gbi_cuda_describe_launch(const gb_launch_command *launch,
                                                    void *params[GB_MAX_ARGS + 1])
{
    const gbi_cuda_kernel *kernel = launch->kernel;
    const gb_backend_source *source = kernel->source;
    /* Given a pointer to each, the driver aligns the parameters as the code wants them, which for
     * a struct may differ from the block. It ignores the grid if the code takes none. */
    for (uint32_t i = 0; i < source->param_count; i++) {
        params[i] = (char *)launch->block + source->params[i].block_offset;
    }
    params[source->param_count] = (void *)&launch->grid;
    return (CUDA_KERNEL_NODE_PARAMS_v2){
        .func = suits_quick_entry(kernel, launch) ? kernel->quick_function : kernel->function,
        .gridDimX = launch->groups[0],
        .gridDimY = launch->groups[1],
        .gridDimZ = launch->groups[2],
        .blockDimX = launch->local[0],
        .blockDimY = launch->local[1],
        .blockDimZ = launch->local[2],
        .sharedMemBytes = launch->local_memory_bytes,
        .kernelParams = params,
    };
}

gb_status gbi_cuda_check_launch(const gbi_cuda_driver *cuda, CUresult result,
                                const gb_launch_command *launch)
{
    if (result == CUDA_SUCCESS) {
        return GB_OK;
    }
    char action[GB_MAX_ID_LENGTH + 112];
    snprintf(action, sizeof action, "launch %s in groups of %ux%ux%u with %u bytes of local memory",
             ((const gbi_cuda_kernel *)launch->kernel)->source->id, launch->local[0],
             launch->local[1], launch->local[2], launch->local_memory_bytes);
    return gbi_cuda_check(cuda, result, action);
}

static gb_status launch_kernel(const gbi_cuda_driver *cuda, CUstream stream,
                               const gb_launch_command *launch)
{
    void *params[GB_MAX_ARGS + 1] = {NULL};
    const CUDA_KERNEL_NODE_PARAMS_v2 call = gbi_cuda_describe_launch(launch, params);
    const CUresult result = cuda->LaunchKernel(
        call.func, call.gridDimX, call.gridDimY, call.gridDimZ, call.blockDimX, call.blockDimY,
        call.blockDimZ, call.sharedMemBytes, stream, params, NULL);
    return gbi_cuda_check_launch(cuda, result, launch);
}

typedef struct drain {
    const gbi_cuda_driver *cuda;
    CUstream stream;
} drain;

static gb_status is_drained(void *user)
{
    const drain *self = user;
    const CUresult result = self->cuda->StreamQuery(self->stream);
    return result == CUDA_ERROR_NOT_READY
               ? GB_NOT_READY
               : gbi_cuda_check(self->cuda, result, "finish a host function's work");
}

/* Nobody waits for a command that failed, so what it did put on the stream must end before its
 * memory goes to other work. */
static gb_status drain_stream(const gbi_cuda_device *device, CUstream stream)
{
    const gb_host *host = device->host;
    CUstreamCaptureMode mode;
    GBI_CUDA_TRY(gbi_cuda_enter(device, &mode));
    const gb_status status =
        host->poll_until(is_drained, &(drain){device->cuda, stream}, host->hang_time_ns);
    gbi_cuda_leave(device, mode);
    return status != GB_NOT_READY
               ? status
               : host->fail(GB_ERROR_DEVICE_FAULT,
                            "a host function failed, and the work on its stream did not end "
                            "within `health.hang_time`");
}

static gb_status call_host_function(const gbi_cuda_device *device, CUstream stream,
                                    const gb_launch_command *launch)
{
    const gb_backend_source *source = ((const gbi_cuda_kernel *)launch->kernel)->source;
    gb_call call = {
        .struct_size = sizeof call,
        .arg_count = source->param_count,
        .args = launch->args,
        .user = source->user,
        .stream = stream,
        .context = device->context,
    };
    memcpy(call.end, launch->grid.size, sizeof call.end);
    memcpy(call.size, launch->grid.size, sizeof call.size);
    const gb_status status = source->variant->function(&call);

    /* cudaSetDevice, for one, replaces the current context. */
    device->cuda->CtxSetCurrent(device->context);
    if (status != GB_OK) {
        GBI_CUDA_TRY(drain_stream(device, stream));
    }
    return status;
}

static CUresult copy_memory(const gbi_cuda_driver *cuda, CUstream stream,
                            const gb_copy_command *copy)
{
    const CUdeviceptr from = copy->source->address + copy->source_offset;
    const CUdeviceptr to = copy->destination->address + copy->destination_offset;
    if (copy->source->kind != GB_MEMORY_DEVICE) {
        return cuda->MemcpyHtoDAsync(to, (const char *)copy->source->host + copy->source_offset,
                                     copy->size_bytes, stream);
    }
    if (copy->destination->kind != GB_MEMORY_DEVICE) {
        return cuda->MemcpyDtoHAsync((char *)copy->destination->host + copy->destination_offset,
                                     from, copy->size_bytes, stream);
    }
    return cuda->MemcpyDtoDAsync(to, from, copy->size_bytes, stream);
}

gb_status gbi_cuda_enqueue(const gbi_cuda_device *device, CUstream stream,
                           const gb_command *command)
{
    const gbi_cuda_driver *cuda = device->cuda;
    const gb_launch_command *launch = &command->as.launch;
    const gb_copy_command *copy = &command->as.copy;
    switch (command->kind) {
    case GB_COMMAND_LAUNCH:
        return ((const gbi_cuda_kernel *)launch->kernel)->function != NULL
                   ? launch_kernel(cuda, stream, launch)
                   : call_host_function(device, stream, launch);
    case GB_COMMAND_COPY:
        return gbi_cuda_check(cuda, copy_memory(cuda, stream, copy), "copy memory");
    case GB_COMMAND_ZERO:
        return gbi_cuda_check(
            cuda,
            cuda->MemsetD8Async(copy->destination->address + copy->destination_offset, 0,
                                copy->size_bytes, stream),
            "zero memory");
    case GB_COMMAND_RECORDING:
        return gbi_cuda_check(cuda, cuda->GraphLaunch(command->as.recording, stream),
                              "launch a graph");
    default:
        /* With pageable memory the driver's copies block, and overlap nothing. */
        return device->host->fail(GB_ERROR_UNSUPPORTED, "CUDA copies go through pinned memory");
    }
}
