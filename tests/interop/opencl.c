/* An application's own OpenCL code. */
#include "interop/interop.h"

#include <CL/cl.h>

#define CL(name) ((__typeof__(&cl##name))symbol_in("libOpenCL.so.1", "cl" #name))

static cl_command_queue open_queue(const gb_native_buffer *native)
{
    cl_platform_id platform = NULL;
    assert_int_equal(CL(GetDeviceInfo)(native->device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                                       (void *)&platform, NULL),
                     CL_SUCCESS);
    assert_ptr_equal(platform, native->platform);
    cl_command_queue queue = CL(CreateCommandQueue)(native->context, native->device, 0, NULL);
    assert_non_null(queue);
    return queue;
}

static void fill(const gb_native_buffer *native, uint8_t value)
{
    cl_command_queue queue = open_queue(native);
    assert_int_equal(CL(EnqueueFillBuffer)(queue, native->handle, &value, 1, native->offset_bytes,
                                           native->size_bytes, 0, NULL, NULL),
                     CL_SUCCESS);
    CL(Finish)(queue);
    CL(ReleaseCommandQueue)(queue);
}

static void check(const gb_native_buffer *native, const void *wanted)
{
    cl_command_queue queue = open_queue(native);
    void *got = new_scratch(native->size_bytes);
    assert_int_equal(CL(EnqueueReadBuffer)(queue, native->handle, CL_TRUE, native->offset_bytes,
                                           native->size_bytes, got, 0, NULL, NULL),
                     CL_SUCCESS);
    CL(ReleaseCommandQueue)(queue);
    assert_same_bytes(got, wanted, native->size_bytes);
}

const application opencl_code = {fill, check};
