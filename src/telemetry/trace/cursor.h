/* Reads a buffer's records as the spans that they stand for. */
#ifndef GBI_TELEMETRY_TRACE_CURSOR_H
#define GBI_TELEMETRY_TRACE_CURSOR_H

#include "base/spans.h"

/* Two cursors on one buffer that start alike give each span the same ID. */
typedef struct gbi_span_cursor {
    const gbi_span_buffer *buffer;
    uint64_t id_state;

    /* The present span. */
    const gbi_span_record *record;
    gb_span_kind kind;
    gb_span_clock clock;
    gb_status status;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t id;
} gbi_span_cursor;

static inline uint64_t gbi_waited_ns(const gbi_span_record *record)
{
    uint64_t total_ns = 0;
    for (int i = 0; i < GBI_WAIT_COUNT; i++) {
        total_ns += record->waits_ns[i];
    }
    return total_ns;
}

/* Moves on to the next span; false at the end. */
static inline bool gbi_read_span(gbi_span_cursor *cursor)
{
    const gbi_span_record *record = cursor->record;
    const bool has_kernel_left = cursor->kind == GB_SPAN_QUEUE && record->kind == GB_SPAN_KERNEL;
    if (!has_kernel_left && (record = gbi_span_after(cursor->buffer, record)) == NULL) {
        return false;
    }
    const bool is_before_kernel = !has_kernel_left && record->kind == GB_SPAN_KERNEL;
    cursor->record = record;
    cursor->kind = is_before_kernel ? GB_SPAN_QUEUE : (gb_span_kind)record->kind;
    cursor->clock = (gb_span_clock)record->clock;
    cursor->status = is_before_kernel ? GB_OK : record->status;
    cursor->start_ns = record->start_ns;
    cursor->end_ns = record->end_ns;
    if (cursor->kind == GB_SPAN_QUEUE) {
        cursor->start_ns -= gbi_waited_ns(record);
        cursor->end_ns = record->start_ns;
    }
    do {
        cursor->id = gbi_next_random(&cursor->id_state);
    } while (cursor->id == 0);
    return true;
}

#endif
