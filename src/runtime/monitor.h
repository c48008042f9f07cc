/* Tells the application of each change in a device's health, and probes the unwell ones. */
#ifndef GBI_RUNTIME_MONITOR_H
#define GBI_RUNTIME_MONITOR_H

#include "schedule/scheduler.h"

/* What a callback is about. */
typedef struct gbi_notice {
    struct gbi_patient *patient;
    gb_health health;
} gbi_notice;

/* The monitor's part of one device. */
typedef struct gbi_patient {
    struct gbi_monitor *monitor;
    gb_device *device;
    gbi_notice notices[GB_HEALTH_RETIRED + 1];
    gbi_alarm alarm;
    gbi_job job;
    bool is_probing;
    bool is_expected;   /* its backend has said that it is back, and it has not been tried since */
    uint32_t doublings; /* of `health.probe_interval` */
    uint32_t waits;     /* since its backend's last word, for work to leave it */
    uint64_t healed_at_ns;
} gbi_patient;

typedef struct gbi_monitor {
    gbi_scheduler *scheduler;
    gb_health_function function; /* these two never change */
    void *user;
    gbi_workers probers;
    gbi_condition probe_ended;
    bool is_stopping;
    gbi_patient patients[GBI_MAX_DEVICES];
} gbi_monitor;

/* The monitor is all zeros. */
void gbi_monitor_init(gbi_monitor *monitor, gbi_scheduler *scheduler, const gb_runtime_desc *desc);

/* `health.probe_interval` has changed. It wants the lock. */
void gbi_monitor_replan(gbi_monitor *monitor);

/* The backend of a remote device has changed its presence. It wants the lock. */
void gbi_monitor_note_presence(gb_device *device);

/* No probe starts from now on, and no callback becomes due. It wants the lock. */
static inline void gbi_monitor_stop(gbi_monitor *monitor)
{
    monitor->is_stopping = true;
}

/* Ends the probes, at the cost of a device whose probe is stuck. Call it unlocked. */
void gbi_monitor_finish(gbi_monitor *monitor);

/* Whether a probe should give up before its next step. */
static inline bool gbi_monitor_is_hurried(const gbi_monitor *monitor)
{
    return monitor->is_stopping || monitor->scheduler->resume_at_ns != 0;
}

/* probe.c: opens the device, and checks copies and a kernel there, behind the scheduler's back and
 * whether or not the device is lost. It may unlock. */
gb_status gbi_device_probe(const gbi_monitor *monitor, gb_device *device);

#endif
