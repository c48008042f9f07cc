/* Runs a launch on the CPU as boxes of its range, each on one thread and each sized from the times
 * of those before it. Any number of threads may use one slicer, with or without the runtime's lock,
 * except that gbi_slicer_init needs it and gbi_slicer_run must not have it. */
#ifndef GBI_SCHEDULE_SLICER_H
#define GBI_SCHEDULE_SLICER_H

#include "schedule/task.h"

/* A cell is the least that can be run: a group, or a few work items. Times are one thread's. */
typedef struct gbi_slicer {
    const gb_launch_command *command;
    uint32_t threads;
    uint64_t begin[3]; /* these three: in work items */
    uint64_t end[3];
    uint64_t grain[3];
    uint64_t cells[3];
    uint64_t cell_count;

    gbi_mutex lock; /* guards all below; the runtime's may be held when it is taken */
    uint64_t next;  /* the first cell not yet handed out, counting along rows */
    bool is_stopped;
    double cell_ns;    /* 0: unknown */
    uint64_t reach;    /* the most cells in one box, until a large one has been timed */
    uint64_t busy_ns;  /* of all boxes that have ended */
    uint64_t least_ns; /* of the quickest of those */
    uint64_t most_ns;  /* and of the slowest */
    double setup_ns;   /* what a box seems to cost whatever its size */
    uint32_t singles;  /* how many boxes of one cell have ended */
    bool has_compared; /* a larger one has, after those */
} gbi_slicer;

/* What has yet to be handed out. */
typedef struct gbi_outlook {
    uint32_t threads;  /* how many it repays; 0 if there is nothing, or the slicer was stopped */
    uint64_t least_ns; /* its next cell; 0 if that is unknown */
    uint64_t whole_ns; /* all of it; a day if that is unknown */
} gbi_outlook;

/* The launch is placed on the CPU. A host function has one cell. `slice_ns` is the usual
 * `length_ns` of gbi_slicer_run. */
void gbi_slicer_init(gbi_slicer *slicer, const gbi_task *task, uint64_t slice_ns);
void gbi_slicer_finish(gbi_slicer *slicer);

/* Runs boxes for about `length_ns`, and at least one if any is left. It adds their time to
 * `used_ns`. A failure stops the slicer, and leaves the kernel's sentence with this thread. */
gb_status gbi_slicer_run(gbi_slicer *slicer, uint64_t length_ns, uint64_t *used_ns);

/* No more boxes start. */
void gbi_slicer_stop(gbi_slicer *slicer);

gbi_outlook gbi_slicer_outlook(gbi_slicer *slicer);

/* Once no box is running: how long the launch would have taken with the CPU to itself. */
uint64_t gbi_slicer_undisturbed_ns(const gbi_slicer *slicer);

#endif
