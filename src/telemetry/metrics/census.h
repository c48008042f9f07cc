/* A copy of all that the metrics are made from, in rows: one for each device, tenant and so on. */
#ifndef GBI_TELEMETRY_METRICS_CENSUS_H
#define GBI_TELEMETRY_METRICS_CENSUS_H

#include "actor/ring/ring.h"
#include "telemetry/trace/tracer.h"

#include <gpubridge/metrics.h>

#define GBI_MAX_LABELS 6

/* The first member of each row. Its strings are the runtime's, and last as long as that does. A
 * value that is NULL stands for the names that have no series of their own. */
typedef struct gbi_row {
    gb_metric_label labels[GBI_MAX_LABELS];
} gbi_row;

typedef struct gbi_runtime_row {
    gbi_row row;
    uint64_t pending;
    uint64_t max_pending;
    uint64_t pushed_back;
    uint64_t transfer_retries;
    uint64_t rebuilds;
    uint64_t journal_bytes;
    uint64_t stalls;
    uint64_t recorded_spans;
    uint64_t dropped_spans;
    uint64_t unwritten_spans;
    uint64_t undelivered_spans;
} gbi_runtime_row;

/* For the tables that have just one figure. */
typedef struct gbi_plain_row {
    gbi_row row;
    uint64_t value;
} gbi_plain_row;

typedef struct gbi_device_row {
    gbi_row row;
    uint64_t is_usable;
    uint64_t is_in_health[GBI_HEALTH_COUNT];
    uint64_t launches;
    uint64_t errors;
    uint64_t faults;
    double error_rate;
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
    gbi_device_counters counters;
    gb_pool_stats pool;
} gbi_device_row;

typedef struct gbi_card_row {
    gbi_row row;
    uint64_t queue_depth;
    uint64_t backlog_ns;
    uint64_t memory_bytes;
    uint64_t pool_limit_bytes;
    double load; /* from here on, each may be GB_LOAD_UNKNOWN */
    double outside_load;
    double used_memory_bytes;
    double temperature_celsius;
    double power_watts;
} gbi_card_row;

typedef struct gbi_kernel_row {
    gbi_row row;
    gbi_kernel_counters counters;
} gbi_kernel_row;

typedef struct gbi_plan_row {
    gbi_row row;
    uint64_t launches;
    uint64_t failures;
    gbi_histogram whole;
} gbi_plan_row;

typedef struct gbi_tenant_row {
    gbi_row row;
    gbi_tenant_counters counters; /* with the living tenants' added */
    uint64_t queued;
    double weight; /* these three may be GB_LOAD_UNKNOWN */
    double memory_quota_bytes;
    double max_queued;
} gbi_tenant_row;

typedef struct gbi_ring_row {
    gbi_row row;
    gbi_ring_totals totals;
    char number[12];
} gbi_ring_row;

/* Each table, with the type of its rows. */
#define GBI_TABLE_LIST(X)                                                                          \
    X(RUNTIME, gbi_runtime_row)                                                                    \
    X(BUILD, gbi_plain_row)                                                                        \
    X(STATUS, gbi_plain_row)                                                                       \
    X(IDENTITY, gbi_plain_row)                                                                     \
    X(DEVICE, gbi_device_row)                                                                      \
    X(CARD, gbi_card_row)                                                                          \
    X(KERNEL, gbi_kernel_row)                                                                      \
    X(ID, gbi_plain_row)                                                                           \
    X(PLAN, gbi_plan_row)                                                                          \
    X(TENANT, gbi_tenant_row)                                                                      \
    X(HOLDING, gbi_plain_row)                                                                      \
    X(RING, gbi_ring_row)                                                                          \
    X(RING_PLACE, gbi_plain_row)

#define GBI_TABLE_NAME(name, type) GBI_##name##_TABLE,
typedef enum gbi_table_name { GBI_TABLE_LIST(GBI_TABLE_NAME) GBI_TABLE_COUNT } gbi_table_name;
#undef GBI_TABLE_NAME

typedef struct gbi_table {
    char *rows;
    size_t row_bytes;
    size_t count;
} gbi_table;

typedef struct gbi_census {
    gbi_table tables[GBI_TABLE_COUNT];
} gbi_census;

static inline void *gbi_table_row(const gbi_table *table, size_t index)
{
    return table->rows + index * table->row_bytes;
}

/* Call it unlocked. It holds the runtime's lock once, to copy, and then the rings'. `census` is all
 * zeros, and must be finished even after a failure. */
gb_status gbi_census_take(gbi_census *census, gbi_scheduler *scheduler, gbi_rings *rings,
                          const gbi_tracer *tracer);
void gbi_census_finish(gbi_census *census);

#endif
