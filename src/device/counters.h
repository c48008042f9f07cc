/* A runtime's running totals. They are under its lock, never go down, and outlive the kernels and
 * tenants that they are about.
 *
 * Counting cannot fail. What has no record of its own, past `metrics.max_names` or for want of
 * memory, is counted in one whose name is "". */
#ifndef GBI_DEVICE_COUNTERS_H
#define GBI_DEVICE_COUNTERS_H

#include "base/histogram.h"
#include "base/register.h"

#include <gpubridge/device.h>

#define GBI_MAX_DEVICES 64

enum { GBI_STATUS_COUNT = GB_ERROR_QUOTA + 1, GBI_HEALTH_COUNT = GB_HEALTH_RETIRED + 1 };

/* One kernel ID's, on one device. */
typedef struct gbi_kernel_counters {
    gbi_link link;
    const char *id;
    gb_device *device;
    uint64_t launches; /* that ended there */
    uint64_t failures;
    uint64_t retries;
    uint64_t failovers;
    uint64_t fallbacks;
    uint64_t run_ns;
    uint64_t copy_ns; /* these two: of the copies that made its launches ready */
    uint64_t copied_bytes;
    gbi_histogram waiting;
    gbi_histogram running;
    gbi_histogram whole;
} gbi_kernel_counters;

/* Picks the launches to time: see schedule/stopwatch.h. */
typedef struct gbi_lottery {
    double quick_work; /* launches smaller than this are expected to be quick */
    uint32_t left;     /* quick launches to pass over before the next that is timed */
    uint32_t passed;   /* how many that was at first */
    uint64_t quick_count;
    uint64_t picked_at_ns;
} gbi_lottery;

/* One kernel ID's, or one plan's. */
typedef struct gbi_id_counters {
    gbi_named record;
    gbi_lottery lottery;
    gbi_kernel_counters *on[GBI_MAX_DEVICES];
    uint64_t unstarted; /* launches that failed on no device */
    uint64_t plans;
    uint64_t failed_plans;
    gbi_histogram whole_plans;
} gbi_id_counters;

typedef struct gbi_device_counters {
    uint64_t busy_ns; /* with launches. Those that run side by side on the CPU each count */
    uint64_t uploads;
    uint64_t downloads;
    uint64_t upload_ns;
    uint64_t download_ns;
    uint64_t compiles;
    uint64_t cache_hits;
    uint64_t failed_loads;
    uint64_t load_ns;
    uint64_t health_changes[GBI_HEALTH_COUNT]; /* by the state that it went into */
} gbi_device_counters;

/* One tenant name's. */
typedef struct gbi_tenant_counters {
    gbi_named record;
    uint64_t failures;
    gbi_histogram whole;
    /* These three are of the tenants of that name that have been freed. */
    uint64_t device_ns;
    uint64_t launches;
    uint64_t refusals;
} gbi_tenant_counters;

typedef struct gbi_counters {
    uint64_t max_names; /* this never changes, and needs no lock */
    gbi_register ids;
    gbi_register tenants;
    gbi_list kernels; /* every gbi_kernel_counters that is in use */
    uint64_t kernel_count;
    uint64_t failures[GBI_STATUS_COUNT]; /* of launches */
    uint64_t transfer_retries;
    uint64_t rebuilds;
    gbi_id_counters other_ids;
    gbi_tenant_counters other_tenants;
    bool has_other_ids;
    bool has_other_tenants;
} gbi_counters;

/* `counters` is all zeros. */
void gbi_counters_init(gbi_counters *counters, uint64_t max_names);
/* Before the devices go. */
void gbi_counters_finish(gbi_counters *counters);

gbi_id_counters *gbi_counters_of_id(gbi_counters *counters, const char *id);
gbi_tenant_counters *gbi_counters_of_tenant(gbi_counters *counters, const char *name);

/* Fills the entry of `id->on` for that device, and gives it. */
gbi_kernel_counters *gbi_counters_add_device(gbi_id_counters *id, gb_device *device);

#endif
