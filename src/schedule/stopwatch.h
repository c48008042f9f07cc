/* Counts every launch, and times them for the histograms.
 *
 * Reading the clock would slow a quick launch by half, so of those that come thick and fast only a
 * sample is timed. Which ones is settled when they are submitted, before their own times can be
 * known, and by gaps of random length, which no pattern in the work can keep step with. A timed
 * launch has the weight of itself and of those passed over before it. */
#ifndef GBI_SCHEDULE_STOPWATCH_H
#define GBI_SCHEDULE_STOPWATCH_H

#include "schedule/task.h"

static inline gbi_id_counters *gbi_id_counters_of(gb_kernel *kernel)
{
    if (kernel->counters == NULL) {
        kernel->counters = gbi_counters_of_id(&kernel->context->counters, kernel->id);
    }
    return kernel->counters;
}

static inline gbi_kernel_counters *gbi_counters_on(const gbi_task *launch, gb_device *device)
{
    gbi_id_counters *id = launch->stopwatch.counters;
    gbi_kernel_counters *counters = id->on[device->index];
    return counters != NULL ? counters : gbi_counters_add_device(id, device);
}

static inline bool gbi_task_is_plan(const gbi_task *task)
{
    return task->kind == GBI_TASK_GROUP && task->stopwatch.counters != NULL;
}

/* The rest of the two functions below. */
void gbi_stopwatch_start_timed(gbi_task *task, double work);
void gbi_stopwatch_stop_slowly(gbi_task *task);

/* For a launch or a plan's group, as it is submitted. Its `counters` are set. */
static inline void gbi_stopwatch_start(gbi_task *task, double work)
{
    gbi_lottery *lottery = &task->stopwatch.counters->lottery;
    if (lottery->left != 0 && work < lottery->quick_work) {
        lottery->left--;
        task->stopwatch.weight = 0;
    } else {
        gbi_stopwatch_start_timed(task, work);
    }
}

/* For the same, once its outcome is known. A launch has a device only if it began there. */
static inline void gbi_stopwatch_stop(gbi_task *task)
{
    if (task->stopwatch.weight == 0 && task->failure == NULL && task->kind == GBI_TASK_LAUNCH &&
        !task->as.launch.booking.has_fallen_back && task->device != NULL) {
        gbi_counters_on(task, task->device)->launches++;
    } else {
        gbi_stopwatch_stop_slowly(task);
    }
}

/* Whether a launch that runs on the CPU must be timed, for the function below. */
static inline bool gbi_stopwatch_wants_run(const gbi_task *launch)
{
    return launch->stopwatch.weight != 0 || !launch->as.launch.is_tiny;
}

/* One attempt on the CPU has taken that long. */
void gbi_stopwatch_add_run(gbi_task *launch, uint64_t elapsed_ns);

/* Shares a batch's time among its launches, which are linked by their jobs. `unfinished` is one
 * more, or NULL. */
void gbi_stopwatch_add_batch(const gbi_list *launches, gbi_task *unfinished, uint64_t elapsed_ns);

#endif
