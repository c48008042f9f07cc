/* Sharing device memory with the application's own CUDA, OpenCL and Vulkan code, without a copy.
 *
 * A `stream` is a CUstream or cudaStream_t of the device's primary context that is not capturing a
 * graph. NULL and cudaStreamLegacy are the legacy default stream, and cudaStreamPerThread is the
 * calling thread's. It is used only during the call that is given it. On other backends `stream`
 * is NULL or GB_ALL_STREAMS, and the application waits for its own work itself.
 *
 * Any thread may call these functions. */
#ifndef GPUBRIDGE_INTEROP_H
#define GPUBRIDGE_INTEROP_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* In place of a stream, where any may be in use. The call then waits on the host. */
#define GB_ALL_STREAMS ((void *)UINTPTR_MAX)

typedef struct gb_cuda_wrap_desc {
    uint32_t struct_size;
    gb_access access;    /* as for gb_buffer_wrap. 0: GB_READ_WRITE */
    const void *pointer; /* anywhere in an allocation of device or managed memory */
    uint64_t size_bytes;
    void *stream;      /* the runtime's work follows all that is queued there now */
    gb_device *device; /* the one that must have the memory. NULL: whichever has */
} gb_cuda_wrap_desc;

/* Makes a buffer of CUDA memory that the caller owns, without copying it or waiting for `stream`.
 * Launches on its device use that memory itself, and those elsewhere get copies. It is never moved,
 * freed, or counted toward a pool or a quota. Until the buffer is released, the caller keeps it
 * allocated, and touches it only between gb_buffer_acquire_native and gb_buffer_release_native.
 *
 * gb_buffer_release waits for the runtime's work and brings the memory up to date, so whatever is
 * then queued on any stream sees the result. A lost device does not come back before that. */
GB_API gb_status gb_buffer_wrap_cuda(gb_runtime *runtime, const gb_cuda_wrap_desc *desc,
                                     gb_buffer **buffer);

/* Where a buffer's bytes are on a device. All of it stays the runtime's. What a backend lacks is 0,
 * as are `data`, `address` and `handle` for a buffer of no bytes. */
typedef struct gb_native_buffer {
    uint32_t struct_size;
    uint32_t index;        /* the CUDA device's ordinal, or a Vulkan queue family that may use it */
    void *data;            /* the first byte, as a host pointer on the CPU or as a CUDA pointer */
    uint64_t address;      /* the same as a CUdeviceptr or VkDeviceAddress */
    void *handle;          /* the cl_mem or VkBuffer, which holds other buffers too */
    uint64_t offset_bytes; /* where the buffer starts in `handle` */
    uint64_t size_bytes;
    void *context;  /* the CUcontext, cl_context or VkDevice */
    void *device;   /* the cl_device_id or VkPhysicalDevice */
    void *platform; /* the cl_platform_id or VkInstance */
} gb_native_buffer;

/* gb_buffer_map for any device: waits for earlier work, brings the bytes up to date on `device`,
 * and keeps them in place there until gb_buffer_release_native. Work queued on `stream` from now on
 * may use them as `access` says. The runtime's work that conflicts with `access` waits meanwhile,
 * so the calling thread gets GB_ERROR_BUSY if it would block on such work. A handle has one
 * acquisition or mapping at a time; acquire a view for a part. The caller sets
 * `native->struct_size`. */
GB_API gb_status gb_buffer_acquire_native(gb_buffer *buffer, gb_device *device, gb_access access,
                                          void *stream, gb_native_buffer *native);

/* Hands the bytes back, without waiting: the runtime's later work follows all that is queued on
 * `stream` now. If the stream is refused, they stay acquired. gb_buffer_unmap, gb_buffer_release
 * and gb_runtime_destroy also end an acquisition, as this does with GB_ALL_STREAMS. */
GB_API gb_status gb_buffer_release_native(gb_buffer *buffer, void *stream);

GB_END_C

#endif
