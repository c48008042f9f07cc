/* Hands spans to the application's function, by way of the runtime's callbacks. */
#include "telemetry/trace/delivery.h"

#include <string.h>

_Static_assert(sizeof(gb_span_waits) == sizeof(uint64_t[GBI_WAIT_COUNT]), "they are the same list");

typedef struct parcel {
    gbi_deliveries *deliveries;
    gbi_recipient recipient;
    uint64_t id_state;
    uint64_t unix_offset_ns;
    gbi_span_buffer buffer; /* its bytes follow */
} parcel;

static gb_span describe(const gbi_span_cursor *cursor, uint64_t unix_offset_ns)
{
    const gbi_span_record *record = cursor->record;
    gb_span span = {.struct_size = sizeof span,
                    .kind = cursor->kind,
                    .name = gbi_span_name(record),
                    .start_unix_ns = cursor->start_ns + unix_offset_ns,
                    .end_unix_ns = cursor->end_ns + unix_offset_ns,
                    .clock = cursor->clock,
                    .status = cursor->status,
                    .device = record->device,
                    .tenant = gbi_span_tenant(record),
                    .priority = (gb_priority)record->priority,
                    .attempt = record->attempt,
                    .launch = record->origin.launch,
                    .items = record->items,
                    .size_bytes = record->size_bytes};
    memcpy(span.trace_id, record->origin.trace_id, sizeof span.trace_id);
    memcpy(span.parent_span_id, record->origin.parent_id, sizeof span.parent_span_id);
    memcpy(span.span_id, &cursor->id, sizeof span.span_id);
    if (span.kind == GB_SPAN_QUEUE) {
        memcpy(&span.waits, record->waits_ns, sizeof span.waits);
    }
    return span;
}

static void deliver(void *user, gb_status status, const char *message)
{
    (void)status;
    (void)message;
    parcel *due = user;
    gbi_deliveries *deliveries = due->deliveries;
    gbi_span_cursor cursor = {.buffer = &due->buffer, .id_state = due->id_state};
    while (gbi_read_span(&cursor)) {
        const gb_span span = describe(&cursor, due->unix_offset_ns);
        due->recipient.function(due->recipient.user, &span);
    }
    gbi_lock(&deliveries->scheduler->context->lock);
    deliveries->delivered_bytes += due->buffer.used_bytes;
    gbi_condition_wake_all(&deliveries->delivered);
    gbi_unlock(&deliveries->scheduler->context->lock);
    free(due);
}

bool gbi_deliveries_post(gbi_deliveries *deliveries, gbi_recipient recipient,
                         gbi_span_cursor cursor, uint64_t unix_offset_ns, uint64_t most_bytes)
{
    gbi_scheduler *scheduler = deliveries->scheduler;
    const size_t size_bytes = cursor.buffer->used_bytes;
    gbi_lock(&scheduler->context->lock);
    const bool has_room =
        deliveries->posted_bytes - deliveries->delivered_bytes + size_bytes <= most_bytes;
    gbi_unlock(&scheduler->context->lock);
    parcel *made = has_room ? malloc(sizeof *made + size_bytes) : NULL;
    gbi_list turn = {0};
    if (made == NULL ||
        gbi_callbacks_prepare(&scheduler->callbacks, deliver, made, &turn) != GB_OK) {
        free(made);
        return false;
    }
    *made = (parcel){deliveries,
                     recipient,
                     cursor.id_state,
                     unix_offset_ns,
                     {memcpy(made + 1, cursor.buffer->bytes, size_bytes), size_bytes, size_bytes}};
    gbi_lock(&scheduler->context->lock);
    deliveries->posted_bytes += size_bytes;
    gbi_callbacks_post(&scheduler->callbacks, &turn, NULL);
    gbi_unlock(&scheduler->context->lock);
    return true;
}

void gbi_deliveries_await(gbi_deliveries *deliveries)
{
    gbi_scheduler *scheduler = deliveries->scheduler;
    if (scheduler->callbacks.is_held || gbi_callbacks_own_this_thread(&scheduler->callbacks)) {
        return;
    }
    gbi_lock(&scheduler->context->lock);
    for (const uint64_t wanted = deliveries->posted_bytes; deliveries->delivered_bytes < wanted;) {
        gbi_condition_wait(&deliveries->delivered, &scheduler->context->lock, GB_WAIT_FOREVER);
    }
    gbi_unlock(&scheduler->context->lock);
}
