/* Learns from what launches did cost: about their kernels, and about their devices. */
#ifndef GBI_SCHEDULE_LEARNING_H
#define GBI_SCHEDULE_LEARNING_H

#include "schedule/task.h"

/* A timing is steady after this many runs in a row that were no surprise. */
#define GBI_STEADY_RUNS 2

/* Reading the clock twice would double the cost of a tiny launch, so only some are timed. */
static inline bool gbi_run_is_timed(const gbi_launch *launch)
{
    enum { TINY_LAUNCHES_PER_TIMING = 16 };
    return !launch->is_tiny || launch->program->runs % TINY_LAUNCHES_PER_TIMING == 0;
}

void gbi_record_run(const gbi_launch *launch, uint64_t elapsed_ns);

/* The same for launches that ran as one batch, linked by their jobs. */
void gbi_record_batch(const gbi_list *tasks, uint64_t elapsed_ns);

/* A plan's steps have run on the program's device, and their usual times add up to `usual_ns`. */
void gbi_record_plan(gbi_program *program, double work, double items, double usual_ns,
                     uint8_t steadiness);

/* Whether a placed launch's value arguments are those of the runs that its prediction rests on, or
 * are known to make no difference. */
bool gbi_is_like_past_runs(const gbi_launch *launch);

/* A time that is worth keeping from one process to the next. */
typedef struct gbi_timing_record {
    float work;
    float ns;
} gbi_timing_record;

/* Gives those measured in this process, and their count. */
size_t gbi_timings_export(const gbi_program *program, gbi_timing_record records[GBI_SIZE_CLASSES]);

/* Fills the classes that have no time yet, until a run does. It ignores senseless records. */
void gbi_timings_recall(gbi_program *program, const gbi_timing_record *records, size_t count);

#endif
