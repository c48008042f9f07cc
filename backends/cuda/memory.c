/* Device memory, pinned host memory, and the application's own pages made reachable. */
#include "plugin.h"

#include <inttypes.h>
#include <stdio.h>

gb_status gbi_cuda_free_memory(void *opaque, uint64_t *free_bytes)
{
    const gbi_cuda_device *device = opaque;
    size_t available_bytes = 0;
    size_t total_bytes = 0;
    CUstreamCaptureMode mode;
    GBI_CUDA_TRY(gbi_cuda_enter(device, &mode));
    const CUresult result = device->cuda->MemGetInfo(&available_bytes, &total_bytes);
    gbi_cuda_leave(device, mode);
    *free_bytes = available_bytes;
    return gbi_cuda_check(device->cuda, result, "measure free memory");
}

static void give_back(const gbi_cuda_driver *cuda, const gb_memory *memory)
{
    switch (memory->kind) {
    case GB_MEMORY_DEVICE:
        cuda->MemFree(memory->address);
        break;
    case GB_MEMORY_HOST_VISIBLE:
        cuda->MemFreeHost(memory->host);
        break;
    case GB_MEMORY_IMPORTED:
        cuda->MemHostUnregister(memory->host);
        break;
    }
}

static CUresult pin(const gbi_cuda_driver *cuda, gb_memory *memory, CUdeviceptr *address)
{
    CUresult result =
        memory->kind == GB_MEMORY_IMPORTED
            ? cuda->MemHostRegister(memory->host, memory->size_bytes,
                                    CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)
            : cuda->MemHostAlloc(&memory->host, memory->size_bytes,
                                 CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    result = cuda->MemHostGetDevicePointer(address, memory->host, 0);
    if (result != CUDA_SUCCESS) {
        give_back(cuda, memory);
    }
    return result;
}

static gb_status allocation_failure(const gbi_cuda_driver *cuda, const gb_memory *memory,
                                    CUresult result)
{
    char action[80];
    snprintf(action, sizeof action, "%s %" PRIu64 " bytes of %s memory",
             memory->kind == GB_MEMORY_IMPORTED ? "import" : "allocate", memory->size_bytes,
             memory->kind == GB_MEMORY_DEVICE ? "device" : "pinned host");
    /* This is the driver's word for a size beyond its address space. */
    if (result == CUDA_ERROR_INVALID_VALUE && memory->kind != GB_MEMORY_IMPORTED) {
        return gbi_cuda_fail(cuda, GB_ERROR_OUT_OF_MEMORY, result, action);
    }
    return gbi_cuda_check(cuda, result, action);
}

gb_status gbi_cuda_allocate(void *opaque, gb_memory *memory)
{
    const gbi_cuda_device *device = opaque;
    CUdeviceptr address = 0;
    CUstreamCaptureMode mode;
    GBI_CUDA_TRY(gbi_cuda_admit(device));
    GBI_CUDA_TRY(gbi_cuda_enter(device, &mode));
    const CUresult result = memory->kind == GB_MEMORY_DEVICE
                                ? device->cuda->MemAlloc(&address, memory->size_bytes)
                                : pin(device->cuda, memory, &address);
    gbi_cuda_leave(device, mode);
    if (result != CUDA_SUCCESS) {
        return gbi_cuda_confirm(device, allocation_failure(device->cuda, memory, result));
    }
    memory->address = address;
    return GB_OK;
}

void gbi_cuda_free(void *opaque, gb_memory *memory)
{
    const gbi_cuda_device *device = opaque;
    CUstreamCaptureMode mode;
    if (gbi_cuda_enter(device, &mode) == GB_OK) {
        gbi_cuda_await_gate(device); /* the application's stream may not be done with it */
        give_back(device->cuda, memory);
        gbi_cuda_leave(device, mode);
    }
}
