/* Decides what a failure comes to: another attempt, another device, or the end of the task. */
#ifndef GBI_SCHEDULE_RETRY_H
#define GBI_SCHEDULE_RETRY_H

#include "schedule/scheduler.h"

/* Whether the same thing may well succeed on the same device a little later. */
static inline bool gbi_may_pass(gb_status status)
{
    return status == GB_ERROR_TRANSIENT || status == GB_ERROR_DRIVER || status == GB_ERROR_TIMEOUT;
}

/* For a thread that retries by itself, after that many failures. It waits as the policy's rule
 * says, or gives false if that allows no more. It may unlock. */
bool gbi_sit_out_backoff(gbi_scheduler *scheduler, uint64_t failed_attempts);

/* These take over the failure. The task is waiting and has nothing pinned. It is parked or ready
 * afterwards, unless it has predecessors to wait for. */

/* Its buffers could not be made ready, or its program could not be loaded, on `device`. */
void gbi_retry_preparing(gbi_task *task, gb_device *device, gbi_failure *failure);

/* Its `fault` came of running it. */
void gbi_retry_running(gbi_task *task);

/* Whether the above would find anything to try for a launch with a `fault`. */
bool gbi_may_retry(const gbi_task *task);

/* Whether a kernel can be the cause of that. */
static inline bool gbi_casts_suspicion(gb_status cause)
{
    return cause == GB_ERROR_DEVICE_FAULT || cause == GB_ERROR_TIMEOUT;
}

/* The launch was in flight at such a failure. It leaves the calling thread's sentence alone. */
void gbi_suspect(const gbi_task *task, const gbi_failure *failure);

/* Gives the launch its `fault`, unless it has one, and suspects its kernel if the failure is of a
 * kind that a kernel can cause. */
void gbi_launch_fault(gbi_task *task, gbi_failure *failure);

/* The launch's `fault`, if any, becomes its failure, unless it has one. */
void gbi_make_fault_final(gbi_task *task);

/* Ends a task's backoff, if it has one, without making it ready. */
void gbi_end_backoff(gbi_task *task);

/* The launch is about to leave a device that has failed it, for another if it has any. */
void gbi_count_failover(const gbi_task *task, gb_device *device);

#endif
