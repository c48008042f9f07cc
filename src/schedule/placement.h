/* Chooses the device on which a launch should finish first. */
#ifndef GBI_SCHEDULE_PLACEMENT_H
#define GBI_SCHEDULE_PLACEMENT_H

#include "device/load/meter.h"
#include "schedule/backlog.h"

/* What the caller and the policy say about where a launch may go. */
typedef struct gbi_target {
    const char *selector;
    bool may_fall_back;
    bool is_for_client; /* see gb_launch_for_client */
    gb_kernel *ruled;   /* the plan whose rule its steps follow, or NULL */
    gbi_retry_rule retry;
    const char *tenant; /* these two: as in gb_launch_desc */
    gb_priority priority;
    gbi_device_set home; /* these two: as in gbi_part */
    bool is_step;
    struct gbi_venue *venue; /* what compared devices for `home`; only while a plan is recorded */
} gbi_target;

/* Whether its work may be for anyone but the default tenant at normal priority. */
static inline bool gbi_target_is_shared(const gbi_scheduler *scheduler, const gbi_target *target)
{
    return scheduler->sharing->is_on || target->tenant != NULL ||
           target->priority != GB_PRIORITY_DEFAULT;
}

/* The devices that `target` allows `kernel`, whether or not it has a variant for them. */
gb_status gbi_allowed_devices(gbi_scheduler *scheduler, gb_kernel *kernel, const gbi_target *target,
                              gbi_device_set *set, bool *may_fall_back);

/* GB_ERROR_NO_DEVICE or the failure to load, when none of `allowed` can run the kernel. */
gb_status gbi_explain_unrunnable(const gbi_scheduler *scheduler, const gb_kernel *kernel,
                                 const gbi_target *target, gbi_device_set allowed);

/* Sets a new launch's owner and candidates, or refuses it if it is already plain that none will do.
 */
gb_status gbi_set_candidates(gbi_task *task, const gbi_target *target);

/* Lets launches that are pending go to those of these devices that they would be allowed now. */
void gbi_widen_candidates(gbi_scheduler *scheduler, gbi_device_set newcomers);

/* Whether the launch's buffers and range fit the program's device. It sets the launch's grid. */
gb_status gbi_check_fit(gbi_task *task, const gbi_program *program);

/* Where a suspect would take the process down, and has not been asked to run. */
static inline gbi_device_set gbi_refused_devices(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    return launch->kernel->is_suspect
               ? task->scheduler->devices->on_host & ~launch->booking.named_hosts
               : 0;
}

/* Where the launch could now go: its candidates that are sound, or else the CPU as a
 * fallback, or else those that are tripped or that the policy has since excluded. */
gbi_device_set gbi_able_devices(const gbi_task *task);

/* Which of those it would be placed among. Whoever gave it a home has already considered load. */
static inline gbi_device_set gbi_eligible_devices(const gbi_task *task)
{
    const gbi_device_set able = gbi_able_devices(task);
    return able & task->as.launch.part.home
               ? able
               : gbi_meter_avoid_busy(task->scheduler->context->meter, able);
}

/* Those that are usable and not tripped. */
static inline gbi_device_set gbi_sound_devices(const gbi_devices *devices)
{
    return devices->usable & ~devices->tripped;
}

/* Gives the launch a device. Otherwise it is parked on a program, or has failed and is ready. */
bool gbi_place(gbi_task *task);

/* Takes a launch that has not begun off its device, if it has one. */
void gbi_unplace(gbi_task *task);

/* Puts such a launch on the device of a loaded program instead. False, with nothing changed, if it
 * does not fit there. */
bool gbi_move(gbi_task *task, gbi_program *program);

/* Takes `device` from its candidates, and the launch off it. It takes over the reference. */
void gbi_rule_out(gbi_task *task, gb_device *device, gbi_failure *excuse);

#endif
