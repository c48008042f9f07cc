/* Traces: where work ran and what it waited for, as a file for Perfetto and as spans for the host's
 * own tracing. See docs/tracing.md. */
#ifndef GPUBRIDGE_TRACE_H
#define GPUBRIDGE_TRACE_H

#include <gpubridge/status.h>
#include <gpubridge/tenant.h>

GB_BEGIN_C

/* ---- The caller's place in its own trace ---- */

enum gb_trace_context_flags {
    GB_TRACE_SAMPLED = 1U << 0 /* the caller records this trace. Other bits are ignored */
};

/* A W3C trace context. Work that has one is traced if, and only if, it has GB_TRACE_SAMPLED. One
 * whose `trace_id` is all zeros counts as none. Its size is frozen. */
typedef struct gb_trace_context {
    uint8_t trace_id[16];
    uint8_t span_id[8];  /* the parent of the work's spans */
    uint8_t flags;       /* gb_trace_context_flags */
    uint8_t reserved[7]; /* 0 */
} gb_trace_context;

/* Reads the value of a `traceparent` header. After a failure `context` is all zeros. */
GB_API gb_status gb_trace_context_parse(const char *traceparent, gb_trace_context *context);

/* ---- Spans ---- */

/* Later versions may add kinds. */
typedef enum gb_span_kind {
    GB_SPAN_QUEUE = 1,   /* from a launch's call, or its last attempt, until it starts or fails */
    GB_SPAN_COMPILE = 2, /* compiling a kernel or reading it from the cache, and loading it */
    GB_SPAN_COPY = 3,
    GB_SPAN_KERNEL = 4, /* one attempt at a launch, from its first slice to its last */
    GB_SPAN_SLICE = 5,  /* one turn of a launch that took several */
    GB_SPAN_RING = 6    /* one lease or dispatch of a ring on a device */
} gb_span_kind;

/* Where a span's times come from, the best first. */
typedef enum gb_span_clock {
    GB_CLOCK_DEVICE = 1, /* the device's timestamps around this work alone */
    GB_CLOCK_HOST = 2,   /* the host's clock, on the thread that did the work or waited for it */
    GB_CLOCK_BATCH = 3,  /* a share, by predicted time, of the device's time for several launches */
    GB_CLOCK_ESTIMATE = 4 /* from when the host sent a batch and when it saw the end */
} gb_span_clock;

/* The parts of a GB_SPAN_QUEUE, which add up to its length. Its size is frozen. */
typedef struct gb_span_waits {
    uint64_t earlier_work_ns; /* for work on the same bytes */
    uint64_t compile_ns;
    uint64_t memory_ns; /* for room that other work held, or for its tenant's quota */
    uint64_t copy_ns;   /* for its buffers to be allocated and filled */
    uint64_t turn_ns;   /* for the device, or a thread */
    uint64_t retry_ns;  /* for a backoff to end, or for lost bytes to be rebuilt */
} gb_span_waits;

typedef struct gb_span {
    uint32_t struct_size;
    gb_span_kind kind;
    /* The kernel's ID, or the actor type's. For a copy: "upload", "download", "zero", "move"
     * (within a device), or "read" or "write" (between a buffer and the caller's memory). */
    const char *name;
    uint8_t trace_id[16]; /* these two are the caller's context, or all zeros */
    uint8_t parent_span_id[8];
    uint8_t span_id[8]; /* random, and never all zeros */
    uint64_t start_unix_ns;
    uint64_t end_unix_ns;
    gb_span_clock clock;
    gb_status status;
    gb_device *device;    /* NULL for a launch that failed before it had one */
    const char *tenant;   /* "" for work that is nobody's own, such as a compile */
    gb_priority priority; /* GB_PRIORITY_DEFAULT for the same */
    uint32_t attempt;     /* from 1, for a launch's own spans; otherwise 0 */
    uint64_t launch;      /* the same for all that one call caused; 0 if no launch did */
    uint64_t items;       /* a launch's work items */
    uint64_t size_bytes;  /* of a copy, or of the buffers that a launch uses */
    gb_span_waits waits;  /* all zeros, except for GB_SPAN_QUEUE */
} gb_span;

/* Is given each span soon after its work has ended, in the way of an event's callback (event.h).
 * The span and its strings are lent for the call. */
typedef void (*gb_span_function)(void *user, const gb_span *span);

/* ---- Starting and stopping ---- */

enum gb_trace_flags {
    /* Send each traced launch to its device in a batch of its own, so that its times are the
     * device's. That slows a flood of tiny launches. */
    GB_TRACE_ISOLATE = 1U << 0,
    /* Trace no work that lacks a context, whatever the sampling rate. */
    GB_TRACE_CONTEXTS_ONLY = 1U << 1
};

/* It needs `file`, `on_span` or both. */
typedef struct gb_trace_desc {
    uint32_t struct_size;
    uint32_t flags;   /* gb_trace_flags */
    const char *file; /* made or emptied. It ends the policy's `trace.file`, if that is open */
    gb_span_function on_span;
    void *user;
    double sample_rate; /* the share of work with no context to trace, up to 1. 0: the policy's */
    uint64_t buffer_bytes; /* 0: `trace.buffer` */
} gb_trace_desc;

/* Traces the work that is submitted from now on. GB_ERROR_BUSY if an earlier call has not been
 * stopped, and GB_ERROR_SYSTEM if the file cannot be made or another trace is being written to it.
 * A failure changes nothing. */
GB_API gb_status gb_trace_start(gb_runtime *runtime, const gb_trace_desc *desc);

/* Returns once the spans of all work that has finished are in the file and have been given to
 * `on_span`. Under GB_RUNTIME_HOLD_CALLBACKS, or inside a callback, those calls are only made due.
 * GB_ERROR_SYSTEM if the file could not take them, or GB_ERROR_LIMIT if it has reached
 * `trace.max_size`. Neither fails any work. With no trace it does nothing. */
GB_API gb_status gb_trace_flush(gb_runtime *runtime);

/* Flushes, and ends what gb_trace_start began, even if it fails. A launch that has not finished
 * gets spans up to now, the last with GB_NOT_READY or the status of its event. `user` must outlast
 * the calls that are still due. With nothing to end it only flushes. gb_runtime_destroy stops a
 * trace too. */
GB_API gb_status gb_trace_stop(gb_runtime *runtime);

/* Counts of spans, since the runtime was created. */
typedef struct gb_trace_stats {
    uint32_t struct_size;
    uint32_t is_on;
    uint64_t recorded;
    uint64_t dropped;     /* not recorded, because the buffer was full */
    uint64_t unwritten;   /* recorded, but the file could not take them */
    uint64_t undelivered; /* recorded, but `on_span` was a whole buffer behind */
} gb_trace_stats;

/* Says whether a trace is on, and how many spans were recorded or lost. */
GB_API gb_status gb_trace_get_stats(gb_runtime *runtime, gb_trace_stats *stats);

GB_END_C

#endif
