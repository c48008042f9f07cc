/* What the files of the CUDA plugin share. */
#ifndef GBI_CUDA_PLUGIN_H
#define GBI_CUDA_PLUGIN_H

#include "driver.h"
#include "nvrtc_library.h"

#include <stdatomic.h>

/* See interop.c. Its stream and its event are made at the first handover. */
typedef struct gbi_cuda_gate {
    gb_host_lock *lock; /* guards making those, and each use of the event */
    CUstream stream;
    CUevent event;
    _Atomic uint64_t handovers; /* released once the stream waits for one; its users acquire it */
} gbi_cuda_gate;

typedef struct gbi_cuda_device {
    const gb_host *host;
    const gbi_cuda_driver *cuda;
    gbi_nvrtc *nvrtc;
    CUdevice handle;
    int ordinal;
    int architecture; /* 90 for compute capability 9.0 */
    int shared_memory_bytes;
    CUcontext context; /* the primary one, between `open` and `close` */

    /* The driver gives only the time between two events, as a float. Each timed batch is measured
     * from the one before, which keeps those intervals short and so exact. */
    gb_host_lock *clock_lock; /* guards the two below */
    CUevent clock_event;
    uint64_t clock_ns; /* when `clock_event` happened. 0: it has not been recorded */

    gbi_cuda_gate gate;
} gbi_cuda_device;

typedef struct gbi_cuda_kernel {
    const gb_backend_source *source;
    CUmodule module;
    CUfunction function; /* NULL for a host function */
    /* Generated code may have a second entry with the same parameters, gb_sliceN_ENTRY. It counts
     * in 32 bits and N dimensions, and takes it that what it only reads is not also written through
     * another parameter. PTX that was made ahead of time relies on just that. Older PTX has
     * gb_quickN_ENTRY, which also counts from group 0. */
    CUfunction quick_function;
    uint32_t quick_dimensions; /* N, or 0 if there is none */
    bool quick_takes_slices;
} gbi_cuda_kernel;

/* What `compile` makes and `load` takes. The driver takes an image without its size, so the size
 * here is what keeps it from reading past the end of a binary that was cut short. */
typedef struct gbi_cuda_binary {
    uint64_t size_bytes;
    uint64_t image_offset; /* of a cubin or PTX, which is followed by a 0 byte */
    char symbol[];         /* the entry's name in the image */
} gbi_cuda_binary;

/* Makes the device's context current until gbi_cuda_leave. In between, the thread's calls also
 * cannot spoil a graph that the application is capturing, as allocations and queries otherwise do
 * from any thread. None of this goes beyond the driver's thread-local state. */
gb_status gbi_cuda_enter(const gbi_cuda_device *device, CUstreamCaptureMode *callers_mode);
void gbi_cuda_leave(const gbi_cuda_device *device, CUstreamCaptureMode callers_mode);

/* Before new work: fails if CUDA is retired. */
gb_status gbi_cuda_admit(const gbi_cuda_device *device);
/* Returns a hook's `status`, or a loss if that is an unexplained error and the context is dead. */
gb_status gbi_cuda_confirm(const gbi_cuda_device *device, gb_status status);

/* The hooks of gb_backend. */
gb_status gbi_cuda_free_memory(void *opaque, uint64_t *free_bytes);
gb_status gbi_cuda_allocate(void *opaque, gb_memory *memory);
void gbi_cuda_free(void *opaque, gb_memory *memory);
gb_status gbi_cuda_compile(void *opaque, const gb_backend_source *source, void **binary,
                           size_t *binary_bytes);
gb_status gbi_cuda_cross_compile(const gb_host *host, const gb_backend_source *source,
                                 gb_variant_kind *kind, void **code, size_t *code_bytes);
gb_status gbi_cuda_describe_compiler(void *opaque, gb_variant_kind kind, char *text,
                                     size_t capacity);
gb_status gbi_cuda_load(void *opaque, const gb_backend_source *source, const void *binary,
                        size_t binary_bytes, gb_backend_kernel *loaded);
void gbi_cuda_unload(void *opaque, void *loaded);
gb_status gbi_cuda_queue_create(void *opaque, gb_queue_kind kind, uint32_t flags, void **created);
void gbi_cuda_queue_destroy(void *opaque);
gb_status gbi_cuda_submit(void *opaque, const gb_batch *batch, size_t *accepted);
gb_status gbi_cuda_wait(void *opaque, uint64_t value, uint64_t timeout_ns, gb_batch_times *times);
gb_status gbi_cuda_record(void *opaque, const gb_recording_desc *desc, void **recording);
void gbi_cuda_recording_free(void *opaque, void *recording);
void gbi_cuda_describe_native(void *opaque, gb_native_buffer *native);
gb_status gbi_cuda_locate(void *opaque, uint64_t address, uint64_t size_bytes);
gb_status gbi_cuda_order_stream(void *opaque, void *stream, gb_stream_order direction);

/* With the context current. The first makes `stream` wait for all that the application has handed
 * over, of which it has `passed` so many before. The second makes the host wait. */
CUresult gbi_cuda_pass_gate(gbi_cuda_device *device, CUstream stream, uint64_t *passed);
CUresult gbi_cuda_await_gate(const gbi_cuda_device *device);
void gbi_cuda_destroy_gate(gbi_cuda_device *device);

/* The recording is a CUgraphExec. */
gb_status gbi_cuda_build_graph(const gbi_cuda_device *device, const gb_recording_desc *desc,
                               void **recording);

/* What the driver needs to start a kernel, alone or in a graph. It points to `params`, which is
 * filled with pointers into `launch`. */
CUDA_KERNEL_NODE_PARAMS_v2 gbi_cuda_describe_launch(const gb_launch_command *launch,
                                                    void *params[GB_MAX_ARGS + 1]);
/* gbi_cuda_check, with a sentence that names the launch. */
gb_status gbi_cuda_check_launch(const gbi_cuda_driver *cuda, CUresult result,
                                const gb_launch_command *launch);

/* Puts one command on a stream. The context is current. */
gb_status gbi_cuda_enqueue(const gbi_cuda_device *device, CUstream stream,
                           const gb_command *command);

#endif
