/* Mappings in a garbage-collected language, which cannot take an address back, and which waits in
 * short turns so that it can be interrupted. */
#ifndef GPUBRIDGE_MAPPING_H
#define GPUBRIDGE_MAPPING_H

#include <gpubridge/status.h>

GB_BEGIN_C

typedef struct gb_pages gb_pages;

/* Keeps the addresses that gb_buffer_map has given for `buffer` from faulting, after the mapping
 * has ended and even after the runtime has. They go to no other buffer meanwhile. What they hold
 * then is unspecified, and so is the buffer after a write to them. The caller releases `pages`,
 * which is NULL for wrapped memory and for a buffer of no bytes. GB_ERROR_INVALID_ARGUMENT if the
 * buffer is not mapped. */
GB_API gb_status gb_buffer_keep_pages(gb_buffer *buffer, gb_pages **pages);

/* Any thread, at any time, and in a forked child too. NULL is ignored. */
GB_API void gb_pages_release(gb_pages *pages);

/* The check that a wait with GB_WAIT_FOREVER makes and one with a timeout does not: GB_ERROR_BUSY
 * if `event`, or with NULL any work, cannot finish until the calling thread has ended a mapping. */
GB_API gb_status gb_runtime_check_mappings(gb_runtime *runtime, gb_event *event);

/* That check for one mapping, whichever thread made it, as for coroutines that share a thread:
 * GB_ERROR_BUSY if `event` cannot finish until `buffer` is unmapped. GB_OK if it is not mapped. */
GB_API gb_status gb_buffer_check_mapping(gb_buffer *buffer, gb_event *event);

GB_END_C

#endif
