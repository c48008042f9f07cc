/* Runs launches on the CPU in turns, under its seats (share/turns.h).
 *
 * A launch's crew has a hand for each thread that the launch can use. A hand asks for a seat, runs
 * one slice when a thread takes it up, and asks again. No thread waits for a seat: a caller that
 * finds none leaves its launch to the pool. */
#ifndef GBI_SCHEDULE_CREW_H
#define GBI_SCHEDULE_CREW_H

#include "base/recycler.h"
#include "schedule/task.h"

struct gbi_waiter;

/* All of a runtime's crews. All zeros is ready for use. */
typedef struct gbi_crews {
    gbi_list granted; /* hands with a seat and no thread, the highest priority first */
    gbi_list running;
    uint32_t granted_count;
    uint32_t taker_count; /* threads that are sure to look at `granted` */
    struct gbi_summons
        *summonses; /* one for each thread of the pool, or NULL until one is needed */
    gbi_list spare_summonses;
    gbi_recycler spares;
} gbi_crews;

/* After the pool's threads have been joined. */
void gbi_crews_finish(gbi_crews *crews);

/* For a launch that has begun on the CPU while sharing is on. Its crew finishes it. The caller then
 * settles. It never unlocks. */
void gbi_crew_enlist(gbi_task *task);

/* The step of a launch that has begun on the CPU, for the thread that was given it. `self` is that
 * thread's waiter, or NULL. False, with nothing done, if the launch is to run whole, here and now.
 * Otherwise it has been finished, or will be. The caller then settles. It may unlock. */
bool gbi_crew_take_step(gbi_task *task, struct gbi_waiter *self);

/* These two are for any launch that has begun on the CPU. Neither unlocks, nor finishes it. */

/* It has been given a failure. No more of its slices start, and it ends when those running have. */
void gbi_crew_stop(gbi_task *task);

/* It has been moved to another flow. */
void gbi_crew_promote(gbi_task *task);

#endif
