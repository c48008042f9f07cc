/* A runtime's trace: what the API and the policy ask of it, and the thread that empties its buffer.
 *
 * Call all of these without the runtime's lock. */
#ifndef GBI_TELEMETRY_TRACE_TRACER_H
#define GBI_TELEMETRY_TRACE_TRACER_H

#include "telemetry/trace/delivery.h"

typedef struct gbi_tracer {
    gbi_context *context;
    gbi_deliveries deliveries;

    /* The runtime's lock guards these. The context points to `spans` while the trace is on. */
    gbi_spans spans;
    uint64_t unwritten;
    uint64_t undelivered;
    bool is_ending;

    /* Guards all below. It is taken before the runtime's lock, and no work ever waits for it. */
    gbi_mutex lock;
    gbi_span_buffer
        spare; /* trades places with that of `spans`. Of no bytes while the trace is off */
    gb_trace_desc asked; /* by gb_trace_start, without its file. All zeros: it has not been */
    struct gbi_chrome *file;
    bool is_file_asked; /* and not the policy's */
    bool has_warned_of_file;
    bool has_warned_of_drops;
    char *policy_file; /* `trace.file` as it was last acted on, or NULL for none */
    uint64_t marked_drops;
    uint64_t id_state;
    uint64_t unix_offset_ns; /* from gbi_now_ns's clock */
    gbi_thread writer;
    bool has_writer;
} gbi_tracer;

/* It allocates nothing. */
void gbi_tracer_init(gbi_tracer *tracer, gbi_scheduler *scheduler);

/* A file that cannot be opened is only logged. */
void gbi_tracer_follow_policy(gbi_tracer *tracer);

/* The public functions, given a whole descriptor. */
gb_status gbi_tracer_start(gbi_tracer *tracer, const gb_trace_desc *desc);
gb_status gbi_tracer_flush(gbi_tracer *tracer);
gb_status gbi_tracer_stop(gbi_tracer *tracer);

/* Writes what there is, and leaves the trace on for the application's own exit handlers. */
void gbi_tracer_flush_at_exit(gbi_tracer *tracer);

/* Makes the last spans due to the application's function. The file goes on. */
void gbi_tracer_end_deliveries(gbi_tracer *tracer);

/* Closes the file and joins the thread. No delivery is left. */
void gbi_tracer_finish(gbi_tracer *tracer);

#endif
