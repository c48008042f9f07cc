/* Hands spans to the application's function, by way of the runtime's callbacks. */
#ifndef GBI_TELEMETRY_TRACE_DELIVERY_H
#define GBI_TELEMETRY_TRACE_DELIVERY_H

#include "schedule/scheduler.h"
#include "telemetry/trace/cursor.h"

/* The runtime's lock guards the counts. Call the functions without it. */
typedef struct gbi_deliveries {
    gbi_scheduler *scheduler;
    uint64_t posted_bytes; /* of records, ever */
    uint64_t delivered_bytes;
    gbi_condition delivered;
} gbi_deliveries;

typedef struct gbi_recipient {
    gb_span_function function;
    void *user;
} gbi_recipient;

/* Makes a copy of the spans due. False if more than `most_bytes` of records would then be, or if
 * there is no memory. One thread at a time. */
bool gbi_deliveries_post(gbi_deliveries *deliveries, gbi_recipient recipient,
                         gbi_span_cursor cursor, uint64_t unix_offset_ns, uint64_t most_bytes);

/* Waits for those that are due now, unless it is up to this thread or to a poll to make them. */
void gbi_deliveries_await(gbi_deliveries *deliveries);

#endif
