/* The application's own memory and streams.
 *
 * All that it hands over passes one gate: a stream that waits for each of its streams in turn, and
 * for which every queue waits before its next batch. A gate for each buffer would not do, since
 * memory that it hands back may go to another buffer while its stream is still at work. */
#include "plugin.h"

#include <inttypes.h>

typedef struct pointer_facts {
    unsigned memory_type; /* 0 for memory that the driver does not know */
    int ordinal;
    CUdeviceptr start;
    size_t size_bytes;
    CUcontext context; /* NULL for stream-ordered and virtual allocations */
} pointer_facts;

/* It needs no context, so asking opens none on a card that turns out not to have the memory. */
static gb_status look_up(const gbi_cuda_driver *cuda, CUdeviceptr address, pointer_facts *facts)
{
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                    CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_CONTEXT};
    void *answers[] = {&facts->memory_type, &facts->ordinal, &facts->start, &facts->size_bytes,
                       &facts->context};
    *facts = (pointer_facts){0};
    return gbi_cuda_check(
        cuda, cuda->PointerGetAttributes(sizeof wanted / sizeof *wanted, wanted, answers, address),
        "look a pointer up");
}

static gb_status check_context(const gbi_cuda_device *device, CUcontext owner)
{
    const gbi_cuda_driver *cuda = device->cuda;
    CUcontext primary = NULL;
    GBI_CUDA_TRY(gbi_cuda_check(cuda, cuda->DevicePrimaryCtxRetain(&primary, device->handle),
                                "open the device"));
    cuda->DevicePrimaryCtxRelease(device->handle);
    return owner == primary
               ? GB_OK
               : device->host->fail(GB_ERROR_INVALID_ARGUMENT,
                                    "that memory belongs to a CUDA context of the application's "
                                    "own; allocate it in the device's primary context");
}

gb_status gbi_cuda_locate(void *opaque, uint64_t address, uint64_t size_bytes)
{
    const gbi_cuda_device *device = opaque;
    const gb_host *host = device->host;
    pointer_facts first;
    GBI_CUDA_TRY(look_up(device->cuda, address, &first));
    if (first.memory_type != CU_MEMORYTYPE_DEVICE) {
        return host->fail(GB_ERROR_INVALID_ARGUMENT,
                          "%#" PRIx64 " is not CUDA device memory, or has been freed; host memory "
                          "goes to gb_buffer_wrap",
                          address);
    }
    if (first.ordinal != device->ordinal) {
        return host->fail(GB_ERROR_NOT_FOUND, "%#" PRIx64 " is on CUDA device %d", address,
                          first.ordinal);
    }
    /* The range of a virtual allocation is all that was reserved, mapped or not. */
    const uint64_t left_bytes = first.size_bytes - (address - first.start);
    pointer_facts last = {0};
    if (size_bytes <= left_bytes) {
        GBI_CUDA_TRY(look_up(device->cuda, address + size_bytes - 1, &last));
    }
    if (last.memory_type != CU_MEMORYTYPE_DEVICE) {
        return host->fail(GB_ERROR_INVALID_ARGUMENT,
                          "%" PRIu64 " bytes from %#" PRIx64 " run past the end of their "
                          "allocation, of %zu bytes at %#llx",
                          size_bytes, address, first.size_bytes, first.start);
    }
    return first.context != NULL ? check_context(device, first.context) : GB_OK;
}

void gbi_cuda_describe_native(void *opaque, gb_native_buffer *native)
{
    const gbi_cuda_device *device = opaque;
    native->index = (uint32_t)device->ordinal;
    native->data = (void *)(uintptr_t)native->address;
    native->context = device->context;
}

/* An event recorded in a capture would never happen, and a wait there would spoil the capture. */
static gb_status check_stream(const gbi_cuda_device *device, CUstream stream)
{
    const gbi_cuda_driver *cuda = device->cuda;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUcontext owner = NULL;
    CUresult result = cuda->StreamIsCapturing(stream, &capture);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        return device->host->fail(GB_ERROR_INVALID_ARGUMENT,
                                  "the stream is capturing a graph; end the capture first");
    }
    result = result == CUDA_SUCCESS ? cuda->StreamGetCtx(stream, &owner) : result;
    if (result != CUDA_ERROR_INVALID_HANDLE) {
        GBI_CUDA_TRY(gbi_cuda_check(cuda, result, "look a stream up"));
    }
    return owner == device->context
               ? GB_OK
               : device->host->fail(GB_ERROR_INVALID_ARGUMENT,
                                    "the stream is not one of CUDA device %d's primary context",
                                    device->ordinal);
}

/* A wait takes the event as it stands, so one event serves for both ends. */
static CUresult extend_gate(gbi_cuda_device *device, CUstream stream)
{
    const gbi_cuda_driver *cuda = device->cuda;
    gbi_cuda_gate *gate = &device->gate;
    CUresult result = CUDA_SUCCESS;
    if (gate->stream == NULL) {
        result = cuda->StreamCreateWithPriority(&gate->stream, CU_STREAM_NON_BLOCKING, 0);
    }
    if (result == CUDA_SUCCESS && gate->event == NULL) {
        result = cuda->EventCreate(&gate->event, CU_EVENT_DISABLE_TIMING);
    }
    result = result == CUDA_SUCCESS ? cuda->EventRecord(gate->event, stream) : result;
    if (result == CUDA_SUCCESS) {
        result = cuda->StreamWaitEvent(gate->stream, gate->event, CU_EVENT_WAIT_DEFAULT);
    }
    if (result == CUDA_SUCCESS) {
        atomic_fetch_add_explicit(&gate->handovers, 1, memory_order_release);
    }
    return result;
}

CUresult gbi_cuda_pass_gate(gbi_cuda_device *device, CUstream stream, uint64_t *passed)
{
    const gbi_cuda_driver *cuda = device->cuda;
    gbi_cuda_gate *gate = &device->gate;
    const uint64_t handovers = atomic_load_explicit(&gate->handovers, memory_order_acquire);
    if (*passed == handovers) {
        return CUDA_SUCCESS;
    }
    device->host->lock(gate->lock);
    CUresult result = cuda->EventRecord(gate->event, gate->stream);
    if (result == CUDA_SUCCESS) {
        result = cuda->StreamWaitEvent(stream, gate->event, CU_EVENT_WAIT_DEFAULT);
    }
    device->host->unlock(gate->lock);
    *passed = result == CUDA_SUCCESS ? handovers : *passed;
    return result;
}

CUresult gbi_cuda_await_gate(const gbi_cuda_device *device)
{
    return atomic_load_explicit(&device->gate.handovers, memory_order_acquire) != 0
               ? device->cuda->StreamSynchronize(device->gate.stream)
               : CUDA_SUCCESS;
}

void gbi_cuda_destroy_gate(gbi_cuda_device *device)
{
    if (device->gate.event != NULL) {
        device->cuda->EventDestroy(device->gate.event);
    }
    if (device->gate.stream != NULL) {
        device->cuda->StreamDestroy(device->gate.stream);
    }
}

static gb_status order(gbi_cuda_device *device, CUstream stream, gb_stream_order direction)
{
    const gbi_cuda_driver *cuda = device->cuda;
    if ((void *)stream == GB_ALL_STREAMS) {
        return gbi_cuda_check(cuda,
                              direction == GB_FOLLOW_STREAM ? cuda->CtxSynchronize()
                                                            : gbi_cuda_await_gate(device),
                              "wait for the application's work");
    }
    GBI_CUDA_TRY(check_stream(device, stream));
    CUresult result = CUDA_SUCCESS;
    if (direction == GB_FOLLOW_STREAM) {
        device->host->lock(device->gate.lock);
        result = extend_gate(device, stream);
        device->host->unlock(device->gate.lock);
    } else {
        result = gbi_cuda_pass_gate(device, stream, &(uint64_t){0});
    }
    return gbi_cuda_check(cuda, result, "order its work against the application's stream");
}

gb_status gbi_cuda_order_stream(void *opaque, void *stream, gb_stream_order direction)
{
    gbi_cuda_device *device = opaque;
    CUstreamCaptureMode mode;
    GBI_CUDA_TRY(gbi_cuda_admit(device));
    GBI_CUDA_TRY(gbi_cuda_enter(device, &mode));
    const gb_status status = order(device, stream != NULL ? stream : CU_STREAM_LEGACY, direction);
    gbi_cuda_leave(device, mode);
    return gbi_cuda_confirm(device, status);
}
