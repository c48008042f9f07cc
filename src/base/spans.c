/* Collects the spans of a trace in a bounded buffer. */
#include "base/spans.h"

#include <string.h>

_Thread_local const gbi_span_cause *gbi_thread_cause;

void gbi_spans_add(gbi_spans *spans, gbi_span_record *span, const char *name, const char *tenant)
{
    gbi_span_buffer *buffer = &spans->buffer;
    const size_t before_bytes = buffer->used_bytes;
    span->name_bytes = (uint16_t)(strlen(name) + 1);
    span->tenant_bytes = (uint16_t)(strlen(tenant) + 1);
    if (gbi_span_bytes(span) > buffer->capacity_bytes - before_bytes) {
        spans->dropped += gbi_span_count(span);
        return;
    }
    char *at = buffer->bytes + before_bytes;
    memcpy(at, span, sizeof *span);
    memcpy(at + sizeof *span, name, span->name_bytes);
    memcpy(at + sizeof *span + span->name_bytes, tenant, span->tenant_bytes);
    buffer->used_bytes += gbi_span_bytes(span);
    spans->recorded += gbi_span_count(span);
    if (before_bytes == 0 ||
        (before_bytes < spans->ripe_bytes && buffer->used_bytes >= spans->ripe_bytes)) {
        gbi_condition_wake_one(&spans->stirred);
    }
}

void gbi_spans_add_copy(gbi_spans *spans, const char *name, gb_device *device, uint64_t start_ns,
                        uint64_t end_ns, uint64_t size_bytes, gb_status status)
{
    const gbi_span_cause *cause = gbi_thread_cause;
    if (cause != NULL ? cause->origin == NULL : !gbi_spans_sample(spans)) {
        return;
    }
    gbi_span_record span = {.kind = GB_SPAN_COPY,
                            .clock = GB_CLOCK_HOST,
                            .start_ns = start_ns,
                            .end_ns = end_ns,
                            .size_bytes = size_bytes,
                            .device = device,
                            .status = status};
    if (cause != NULL) {
        span.origin = *cause->origin;
        span.priority = (uint8_t)cause->priority;
    }
    gbi_spans_add(spans, &span, name, cause != NULL ? cause->tenant : "");
}
