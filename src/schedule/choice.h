/* Compares the devices that could run a launch, by the policy's strategy. */
#ifndef GBI_SCHEDULE_CHOICE_H
#define GBI_SCHEDULE_CHOICE_H

#include "schedule/backlog.h"

/* When a launch would be done on one device, in nanoseconds from now. */
typedef struct gbi_forecast {
    uint64_t queue_ns; /* until the device is free, and the launch's predecessors are done */
    uint64_t copy_ns;  /* its share of the copies */
    uint64_t run_ns;
    uint64_t finish_ns; /* the sum of those */
    double rank; /* what is compared: the same, weighted by `prefer_gpu` and by the error rate */
    gbi_basis basis;
} gbi_forecast;

/* It changes nothing, and the task need not have been submitted. `queue_ns` is how long the device
 * is taken to be busy. */
gbi_forecast gbi_forecast_after(const gbi_task *task, const gbi_program *program,
                                uint64_t queue_ns);

/* The same behind as much of the device's backlog as would go first. */
static inline gbi_forecast gbi_forecast_on(const gbi_task *task, const gbi_program *program)
{
    return gbi_forecast_after(task, program, gbi_wait_ns(task, program));
}

typedef struct gbi_choice {
    gbi_program *program;
    const char *why;
    bool is_trial; /* another device should finish first, but this one has to be measured */
    gbi_device_set passed_over; /* devices that might do better than predicted, and win */
    uint64_t own_ns;            /* the chosen one's time */
} gbi_choice;

/* Among `set`, which is not empty. It changes nothing. */
gbi_choice gbi_choose(const gbi_task *task, gbi_device_set set);

static inline gbi_program *gbi_would_choose(const gbi_task *task, gbi_device_set set,
                                            const char **why)
{
    const gbi_choice choice = gbi_choose(task, set);
    *why = choice.why;
    return choice.program;
}

/* The one that should finish first, whatever the strategy, and with no trial. */
gbi_program *gbi_earliest_of(const gbi_task *task, gbi_device_set set, gbi_forecast *forecast);

/* The choice has been acted on. */
void gbi_record_choice(const gbi_task *task, const gbi_choice *choice);

#endif
