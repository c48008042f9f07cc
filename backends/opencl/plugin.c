/* The OpenCL backend's table. docs/backend-opencl.md describes it. */
#include "compile.h"
#include "kernel.h"
#include "queue.h"

static void describe_native(void *opaque, gb_native_buffer *native)
{
    const gbi_cl_device *device = opaque;
    native->context = device->context;
    native->device = device->id;
    native->platform = device->platform;
}

const gb_backend *gb_backend_entry(void)
{
    static const gb_backend table = {
        .struct_size = sizeof table,
        .abi = GB_BACKEND_ABI,
        .name = "opencl",
        .variant_kinds = 1U << GB_VARIANT_OPENCL_C | 1U << GB_VARIANT_HOST_FUNCTION,
        .start = gbi_cl_start,
        .stop = gbi_cl_stop,
        .open = gbi_cl_open,
        .close = gbi_cl_close,
        .allocate = gbi_cl_allocate,
        .free = gbi_cl_free,
        .compile = gbi_cl_compile,
        .load = gbi_cl_load,
        .unload = gbi_cl_unload,
        .queue_create = gbi_cl_queue_create,
        .queue_destroy = gbi_cl_queue_destroy,
        .submit = gbi_cl_submit,
        .wait = gbi_cl_wait,
        .describe_compiler = gbi_cl_describe_compiler,
        .describe_native = describe_native,
    };
    return &table;
}
