/* What every layer of one runtime shares. */
#ifndef GBI_DEVICE_CONTEXT_H
#define GBI_DEVICE_CONTEXT_H

#include "base/alarm.h"
#include "base/bell.h"
#include "base/log.h"
#include "base/process.h"
#include "base/workers.h"
#include "device/counters.h"
#include "policy/policy.h"

typedef struct gbi_context {
    /* The runtime's lock. It guards devices, memory, the catalog and the scheduler, except where a
     * field says otherwise, and their functions want it held unless they say otherwise. Nothing
     * slow happens under it: a function that "may unlock" lets go around a driver or the host's
     * code. */
    gbi_mutex lock;
    gbi_resident resident;
    /* A reload changes it in place. Only the keys that policy/keys.c marks as fixed may be read
     * without the lock, or pointed into once the lock is let go. */
    gb_policy *policy;
    gbi_thread_model thread_model; /* of the thread that made the runtime */
    gbi_logger logger;
    gbi_workers cpu_workers;
    gbi_alarms alarms;
    uint64_t cpu_capabilities;
    struct gbi_sharing *sharing;
    struct gbi_meter *meter;
    struct gbi_spans *spans; /* NULL unless a trace is on */
    struct gbi_stalls *stalls;
    gbi_bell work_bell; /* for whoever watches for stalls */
    gbi_counters counters;
} gbi_context;

/* The first word of each handle. It tells a released handle, or one of another type, from a good
 * one for as long as the memory is not reused. */
typedef enum gbi_tag {
    GBI_TAG_NONE,
    GBI_TAG_RUNTIME = 0x67625274,
    GBI_TAG_DEVICE = 0x67624476,
    GBI_TAG_BUFFER = 0x67624266,
    GBI_TAG_KERNEL = 0x67624b6e,
    GBI_TAG_EVENT = 0x67624576,
    GBI_TAG_PIPELINE = 0x67625069,
    GBI_TAG_METRICS = 0x67624d74,
    GBI_TAG_PLAN = 0x6762506c,
    GBI_TAG_SEQUENCE = 0x67625371,
    GBI_TAG_RING = 0x67625267
} gbi_tag;

#endif
