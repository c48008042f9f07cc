/* Collects the spans of a trace in a bounded buffer. */
#include "base/spans.h"

#include <string.h>

_Thread_local const gbi_span_cause *gbi_thread_cause;

gbi_span_record *gbi_spans_add(gbi_spans *spans, gb_span_kind kind, const char *name,
                               const char *tenant, uint64_t start_ns, uint64_t end_ns)
{
    static const gbi_span_record blank = {.clock = GB_CLOCK_HOST};
    gbi_span_buffer *buffer = &spans->buffer;
    const size_t before_bytes = buffer->used_bytes;
    const size_t name_bytes = strlen(name) + 1;
    const size_t tenant_bytes = strlen(tenant) + 1;
    const size_t size_bytes = gbi_span_bytes(name_bytes, tenant_bytes);
    if (size_bytes > buffer->capacity_bytes - before_bytes) {
        spans->dropped += gbi_span_count(kind);
        return NULL;
    }
    gbi_span_record *span = memcpy(buffer->bytes + before_bytes, &blank, sizeof blank);
    span->kind = (uint8_t)kind;
    span->start_ns = start_ns;
    span->end_ns = end_ns;
    span->name_bytes = (uint16_t)name_bytes;
    span->tenant_bytes = (uint16_t)tenant_bytes;
    memcpy(span + 1, name, name_bytes);
    memcpy((char *)(span + 1) + name_bytes, tenant, tenant_bytes);
    buffer->used_bytes += size_bytes;
    spans->recorded += gbi_span_count(kind);
    if (before_bytes == 0 ||
        (before_bytes < spans->ripe_bytes && buffer->used_bytes >= spans->ripe_bytes)) {
        gbi_condition_wake_one(&spans->stirred);
    }
    return span;
}

void gbi_spans_add_copy(gbi_spans *spans, const char *name, gb_device *device, uint64_t start_ns,
                        uint64_t end_ns, gb_span_clock clock, uint64_t size_bytes, gb_status status)
{
    const gbi_span_cause *cause = gbi_thread_cause;
    if (cause != NULL ? cause->origin == NULL : !gbi_spans_sample(spans)) {
        return;
    }
    gbi_span_record *span = gbi_spans_add(spans, GB_SPAN_COPY, name,
                                          cause != NULL ? cause->tenant : "", start_ns, end_ns);
    if (span == NULL) {
        return;
    }
    span->size_bytes = size_bytes;
    span->clock = (uint8_t)clock;
    span->device = device;
    span->status = status;
    if (cause != NULL) {
        span->origin = *cause->origin;
        span->priority = (uint8_t)cause->priority;
    }
}
