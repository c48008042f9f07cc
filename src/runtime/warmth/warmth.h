/* Keeps cards warm, behind the scheduler's back: nothing here is a task, a turn or a measurement.
 *
 * All of this is under the runtime's lock, unless it says otherwise. */
#ifndef GBI_RUNTIME_WARMTH_WARMTH_H
#define GBI_RUNTIME_WARMTH_WARMTH_H

#include "runtime/probe.h"

#include <gpubridge/keep_warm.h>

/* One card's part. */
typedef struct gbi_warmer {
    struct gbi_warmth *warmth;

    /* What is wanted. */
    gb_device *wanted;      /* NULL: nothing */
    gb_device *named;       /* by the policy */
    bool is_by_call;        /* so the policy cannot stop it */
    gb_keep_warm_desc desc; /* a call's */

    gbi_alarm alarm;
    gbi_job job;
    bool is_visited; /* its job is posted or running */
    bool has_news;   /* since that began */

    /* Only a visit changes these. */
    gb_device *device; /* where it may have memory and a pulse. It is borrowed */
    gbi_pulse *pulse;
    uint64_t stocked_bytes; /* the setting for which the pool was last grown */
    uint64_t beat_ns;       /* when the last kernel was run, skipped or failed; or 0 */
    uint64_t launches;      /* the card's, by then */
    uint32_t doublings;     /* of the interval, after failures */
    uint64_t kernels;
    uint64_t skipped;

    gb_keep_warm_state state;
    char reason[sizeof((gb_keep_warm_info *)NULL)->reason];
} gbi_warmer;

typedef struct gbi_warmth {
    gbi_scheduler *scheduler;
    const gbi_monitor *monitor;
    gbi_workers visitors;
    gbi_condition visit_ended;
    gbi_alarm review;
    bool has_begun; /* discovery is over */
    gbi_warmer warmers[GBI_MAX_DEVICES];
} gbi_warmth;

/* warmth.c */

/* `warmth` is all zeros. No visit begins once the monitor is stopping. */
void gbi_warmth_init(gbi_warmth *warmth, gbi_scheduler *scheduler, const gbi_monitor *monitor);

/* After that. It gives up a device that has stopped answering. Call it unlocked. */
void gbi_warmth_finish(gbi_warmth *warmth);

/* Once devices have been discovered, and after a policy has been put in force. */
void gbi_warmth_follow_policy(gbi_warmth *warmth);

/* A device is being added, or its health has changed. */
void gbi_warmth_note_devices(gbi_warmth *warmth);

gb_status gbi_warmth_start(gbi_warmth *warmth, gb_device *device, const gb_keep_warm_desc *desc);

/* It may unlock. */
void gbi_warmth_stop(gbi_warmth *warmth, const gbi_card *card);

/* visit.c */

/* The call's, over the policy's. */
gb_keep_warm_desc gbi_warmer_settings(const gbi_warmer *warmer);

/* Why the device cannot be kept warm now, or NULL. */
const char *gbi_warmer_obstacle(const gb_device *device);

/* Brings the card as near to what is wanted as it can be now, and gives when to look again. It may
 * unlock. */
uint64_t gbi_warmer_visit(gbi_warmer *warmer);

/* Gives back all that it has on its device. It may unlock. */
void gbi_warmer_leave(gbi_warmer *warmer);

#endif
