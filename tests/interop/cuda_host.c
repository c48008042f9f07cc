/* An application's own CUDA code, on the real driver or its double. */
#include "interop/cuda_host.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

CUstream first_stream, second_stream;

static CUdevice card;
static CUdeviceptr allocations[8];
static size_t allocation_count;
static atomic_bool is_held;

static void fill(const gb_native_buffer *native, uint8_t value)
{
    assert_true((uintptr_t)native->data == native->address);
    CU(cuCtxPushCurrent, native->context);
    CU(cuMemsetD8Async, native->address, value, native->size_bytes, CU_STREAM_LEGACY);
    CU(cuStreamSynchronize, CU_STREAM_LEGACY);
    CU(cuCtxPopCurrent, &(CUcontext){NULL});
}

static void check(const gb_native_buffer *native, const void *wanted)
{
    CU(cuCtxPushCurrent, native->context);
    const void *got = read_on(CU_STREAM_LEGACY, native->address);
    CU(cuCtxPopCurrent, &(CUcontext){NULL});
    assert_same_bytes(got, wanted, BYTES);
}

const application cuda_code = {fill, check};

int cuda_begin(void **state)
{
    (void)state;
    CUcontext context = NULL;
    CU(cuDeviceGet, &card, (int)strtol(here + strlen("cuda:"), NULL, 10));
    CU(cuDevicePrimaryCtxRetain, &context, card);
    CU(cuCtxPushCurrent, context);
    CU(cuStreamCreateWithPriority, &first_stream, CU_STREAM_NON_BLOCKING, 0);
    CU(cuStreamCreateWithPriority, &second_stream, CU_STREAM_NON_BLOCKING, 0);
    return 0;
}

/* After a fault each call gives an error, and frees all the same. */
int cuda_end(void **state)
{
    (void)state;
    let_go();
    buffers_release_all();
    const gb_status status = gb_runtime_destroy(runtime);
    runtime = NULL;
    DRIVER(cuCtxSynchronize)();
    while (allocation_count != 0) {
        DRIVER(cuMemFree)(allocations[--allocation_count]);
    }
    DRIVER(cuStreamDestroy)(first_stream);
    DRIVER(cuStreamDestroy)(second_stream);
    CU(cuCtxPopCurrent, &(CUcontext){NULL});
    CU(cuDevicePrimaryCtxRelease, card);
    clean_up(NULL);
    return status != GB_OK;
}

CUdeviceptr new_allocation(uint8_t value)
{
    CUdeviceptr *address = &allocations[allocation_count++];
    CU(cuMemAlloc, address, (size_t)2 * BYTES);
    CU(cuMemsetD8Async, *address, value, (size_t)2 * BYTES, first_stream);
    CU(cuStreamSynchronize, first_stream);
    return *address;
}

void *read_on(CUstream stream, CUdeviceptr address)
{
    void *got = new_scratch(BYTES);
    CU(cuMemcpyDtoHAsync, got, address, BYTES, stream);
    CU(cuStreamSynchronize, stream);
    return got;
}

static void stay(void *user)
{
    (void)user;
    while (is_held) {
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
}

void hold(CUstream stream)
{
    is_held = true;
    CU(cuLaunchHostFunc, stream, stay, NULL);
}

void let_go(void)
{
    is_held = false;
}

gb_status try_wrap(gb_cuda_wrap_desc desc, CUdeviceptr address, gb_buffer **buffer)
{
    desc.struct_size = sizeof desc;
    desc.pointer = (void *)(uintptr_t)address;
    return gb_buffer_wrap_cuda(runtime, &desc, buffer);
}

gb_buffer *wrap_on(CUstream stream, CUdeviceptr address, gb_access access)
{
    gb_buffer *buffer = NULL;
    assert_ok(try_wrap((gb_cuda_wrap_desc){.access = access, .size_bytes = BYTES, .stream = stream},
                       address, &buffer));
    return buffer;
}
