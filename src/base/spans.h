/* Collects the spans of a trace in a bounded buffer, for telemetry/trace to take away.
 *
 * The runtime's lock guards all of this, so recording takes no lock of its own. */
#ifndef GBI_BASE_SPANS_H
#define GBI_BASE_SPANS_H

#include "base/os.h"

#include <gpubridge/trace.h>

/* In the order of gb_span_waits. */
typedef enum gbi_wait_reason {
    GBI_WAIT_EARLIER_WORK,
    GBI_WAIT_COMPILE,
    GBI_WAIT_MEMORY,
    GBI_WAIT_COPY,
    GBI_WAIT_TURN,
    GBI_WAIT_RETRY,
    GBI_WAIT_COUNT
} gbi_wait_reason;

/* The call that some work is done for. All zeros is none. */
typedef struct gbi_span_origin {
    uint8_t trace_id[16];
    uint8_t parent_id[8];
    uint64_t launch;
} gbi_span_origin;

/* Times are on gbi_now_ns's clock. A GB_SPAN_KERNEL also stands for the GB_SPAN_QUEUE that ends
 * where it starts. In the buffer, its name and then its tenant's follow it. */
typedef struct gbi_span_record {
    gbi_span_origin origin;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t items;
    uint64_t size_bytes;
    uint64_t waits_ns[GBI_WAIT_COUNT];
    gb_device *device;
    gb_status status;
    uint32_t attempt;
    uint8_t kind;        /* gb_span_kind */
    uint8_t clock;       /* gb_span_clock */
    uint8_t priority;    /* gb_priority */
    uint16_t name_bytes; /* these two count the terminators */
    uint16_t tenant_bytes;
} gbi_span_record;

typedef struct gbi_span_buffer {
    char *bytes;
    size_t used_bytes;
    size_t capacity_bytes;
} gbi_span_buffer;

typedef struct gbi_spans {
    gbi_span_buffer buffer;
    size_t ripe_bytes;     /* enough to be worth taking at once */
    gbi_condition stirred; /* the buffer has its first span, or has become ripe */
    double sample_rate;
    uint64_t random_state;
    bool isolates; /* GB_TRACE_ISOLATE */
    uint64_t last_launch;
    uint64_t recorded;
    uint64_t dropped;
} gbi_spans;

/* Whom the calling thread's copies are for. */
typedef struct gbi_span_cause {
    const gbi_span_origin *origin; /* NULL: work that is not traced */
    const char *tenant;
    gb_priority priority;
} gbi_span_cause;

/* NULL: no launch, so each copy is sampled by itself. */
extern _Thread_local const gbi_span_cause *gbi_thread_cause;

#define GBI_RANDOM_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline void gbi_skip_random(uint64_t *state, uint64_t count)
{
    *state += count * GBI_RANDOM_STEP;
}

/* splitmix64, which gives each number once before it repeats any. */
static inline uint64_t gbi_next_random(uint64_t *state)
{
    uint64_t bits = *state += GBI_RANDOM_STEP;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* By chance, since taking every tenth would see only one step of a loop of five. */
static inline bool gbi_spans_sample(gbi_spans *spans)
{
    return (double)(gbi_next_random(&spans->random_state) >> 11) * 0x1p-53 < spans->sample_rate;
}

/* How many spans a record of that kind stands for. */
static inline uint32_t gbi_span_count(gb_span_kind kind)
{
    return kind == GB_SPAN_KERNEL ? 2 : 1;
}

static inline const char *gbi_span_name(const gbi_span_record *recorded)
{
    return (const char *)(recorded + 1);
}

static inline const char *gbi_span_tenant(const gbi_span_record *recorded)
{
    return gbi_span_name(recorded) + recorded->name_bytes;
}

static inline size_t gbi_span_bytes(size_t name_bytes, size_t tenant_bytes)
{
    return gbi_align_up(sizeof(gbi_span_record) + name_bytes + tenant_bytes,
                        _Alignof(gbi_span_record));
}

/* The record after `previous`, or the first for NULL. NULL at the end. */
static inline const gbi_span_record *gbi_span_after(const gbi_span_buffer *buffer,
                                                    const gbi_span_record *previous)
{
    const size_t offset = previous != NULL
                              ? (size_t)((const char *)previous - buffer->bytes) +
                                    gbi_span_bytes(previous->name_bytes, previous->tenant_bytes)
                              : 0;
    return offset < buffer->used_bytes ? (const void *)(buffer->bytes + offset) : NULL;
}

/* A new record, for the caller to fill in before it unlocks. It has GB_CLOCK_HOST, and zeros for
 * all that is not given here. NULL if the buffer is full, which is counted. */
gbi_span_record *gbi_spans_add(gbi_spans *spans, gb_span_kind kind, const char *name,
                               const char *tenant, uint64_t start_ns, uint64_t end_ns);

/* Whether the function below might record the copy that the calling thread is about to do. */
static inline bool gbi_spans_may_want_copy(const gbi_spans *spans)
{
    return gbi_thread_cause != NULL ? gbi_thread_cause->origin != NULL : spans->sample_rate != 0;
}

/* A copy that the calling thread has just ended, for gbi_thread_cause. */
void gbi_spans_add_copy(gbi_spans *spans, const char *name, gb_device *device, uint64_t start_ns,
                        uint64_t end_ns, gb_span_clock clock, uint64_t size_bytes,
                        gb_status status);

#endif
