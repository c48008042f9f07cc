/* Buffers: bytes that belong to the runtime and follow the work from device to device.
 *
 * Reads, writes and mappings are ordered like launches: each comes after all earlier work that
 * shares bytes with it, where one of the two writes. Bytes that a failed launch should have written
 * give GB_ERROR_DEPENDENCY until something overwrites them. */
#ifndef GPUBRIDGE_BUFFER_H
#define GPUBRIDGE_BUFFER_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* Rows of bytes, in a buffer and in host memory. */
typedef struct gb_region {
    uint32_t struct_size;
    uint64_t offset_bytes; /* of the first row, in the buffer */
    uint64_t row_bytes;
    uint64_t rows; /* has no default: 0 copies nothing, and is refused unless a pitch is given */
    uint64_t buffer_pitch_bytes; /* from one row's start to the next one's. 0: row_bytes */
    uint64_t host_pitch_bytes;   /* the same in host memory */
} gb_region;

/* Makes a buffer that reads as zeros. It takes memory only where and when it is used. The size may
 * be 0. The caller releases it. */
GB_API gb_status gb_buffer_create(gb_runtime *runtime, uint64_t size_bytes, gb_buffer **buffer);

/* Makes a buffer of the caller's own memory, at any alignment, without copying it. Until the buffer
 * is released, the caller may touch that memory only while it is mapped. Under GB_READ the runtime
 * never writes to it. Under GB_OVERWRITE its contents are ignored, and the buffer starts as zeros.
 * Two wraps may overlap only if both are GB_READ. */
GB_API gb_status gb_buffer_wrap(gb_runtime *runtime, const void *memory, uint64_t size_bytes,
                                gb_access access, gb_buffer **buffer);

/* Makes a buffer that is part of another. The caller releases it. A view keeps created bytes alive.
 * Once a wrap is released, all that can be done with its views is to release them. */
GB_API gb_status gb_buffer_view(gb_buffer *buffer, uint64_t offset_bytes, uint64_t size_bytes,
                                gb_buffer **view);

/* Gives up the handle and ends its mappings. Work in flight is unaffected. Releasing a wrap waits
 * for that work, brings the caller's memory up to date, and fails if some of it holds no result.
 * The handle is gone either way, except after GB_ERROR_BUSY, which changes nothing. NULL is
 * ignored. */
GB_API gb_status gb_buffer_release(gb_buffer *buffer);

/* Its size in bytes; 0 for NULL. */
GB_API uint64_t gb_buffer_size(const gb_buffer *buffer);

/* Takes room for the buffer from a device's pool now, rather than at its first use there. Nothing
 * is copied or zeroed, and the room can be evicted like any other. It may block.
 * GB_ERROR_BUSY if unfinished launches hold the room. */
GB_API gb_status gb_buffer_reserve(gb_buffer *buffer, gb_device *device);

/* Copy bytes out of or into a buffer, and return when that is done. */
GB_API gb_status gb_buffer_read(gb_buffer *buffer, uint64_t offset_bytes, void *destination,
                                uint64_t size_bytes);
GB_API gb_status gb_buffer_write(gb_buffer *buffer, uint64_t offset_bytes, const void *source,
                                 uint64_t size_bytes);

/* The same for rows with a pitch. Bytes between rows keep their values, but count as read and,
 * in a write, as written: for ordering, and for a failure's errors. With a NULL `event` the call
 * blocks. Otherwise it never does: it gives an event to release, and the host memory must be left
 * alone until that has finished. It then counts toward `placement.max_pending`, and gives
 * GB_ERROR_BUSY at that limit. */
GB_API gb_status gb_buffer_read_region(gb_buffer *buffer, const gb_region *region,
                                       void *destination, gb_event **event);
GB_API gb_status gb_buffer_write_region(gb_buffer *buffer, const gb_region *region,
                                        const void *source, gb_event **event);

/* Mapping waits for earlier work and gives the host address of the bytes, which unmapping takes
 * back. Map a view for a part. For wrapped memory that is the caller's own address. Work that
 * conflicts with `access` waits for gb_buffer_unmap, so the mapping thread gets GB_ERROR_BUSY if it
 * would block on such work. A handle has one mapping at a time. */
GB_API gb_status gb_buffer_map(gb_buffer *buffer, gb_access access, void **address);
GB_API gb_status gb_buffer_unmap(gb_buffer *buffer);

GB_END_C

#endif
