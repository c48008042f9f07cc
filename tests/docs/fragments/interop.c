/* The fragments of the page on sharing memory, on the CUDA driver double. */
#include "docs/fixture.h"
#include "sim/machine.h"

#ifdef WITH_CUDA
#include <cuda.h>

static void memory_passes_both_ways(void **state)
{
    (void)state;
    assert_ok(try_start("backends: [cuda, cpu]"));
    gb_device *device = device_of("cuda:0");
    CUcontext context = NULL;
    CUstream stream = NULL;
    CUdeviceptr pointer = 0;
    float got[2] = {0};
    const size_t n = COUNT_OF(got);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0);
    cuMemAlloc(&pointer, sizeof got);

    gb_buffer *x = BUFFER_OF(float, 1, 2);
#include "interop/wrap.inc"
    cuMemcpyDtoHAsync(got, pointer, sizeof got, stream);
    cuStreamSynchronize(stream);
    assert_true(got[0] == 2 && got[1] == 4);

    gb_buffer *buffer = new_buffer(8);
#include "interop/acquire.inc"
    assert_values(buffer, int, -1, -1);

    cuMemFree(pointer);
    cuStreamDestroy(stream);
    cuCtxPopCurrent(&context);
    cuDevicePrimaryCtxRelease(0);
}
#else
static void memory_passes_both_ways(void **state)
{
    (void)state;
    need(false, "the CUDA plugin");
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {EXAMPLE(memory_passes_both_ways)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
