/* Runs a launch on the CPU as boxes of its range, each on one thread and each sized from the times
 * of those before it. Any number of threads may use one cutter, with or without the runtime's lock,
 * except that gbi_cutter_init needs it and gbi_cutter_run must not have it. */
#ifndef GBI_SCHEDULE_CUTTER_H
#define GBI_SCHEDULE_CUTTER_H

#include "schedule/task.h"

/* A cell is the least that can be run: a group, or a few work items. Times are one thread's. */
typedef struct gbi_cutter {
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
    double cell_ns;       /* 0: unknown */
    uint64_t reach;       /* the most cells in one box, until a large one has been timed */
    uint64_t busy_ns;     /* of all boxes that have ended */
    uint64_t least_ns;    /* of the quickest of those */
    uint64_t most_ns;     /* and of the slowest */
    double setup_ns;      /* what a box seems to cost whatever its size */
    uint64_t singles;     /* how many boxes of one cell have ended */
    uint64_t compared_at; /* `singles` when `setup_ns` was last worked out */
} gbi_cutter;

/* What has yet to be handed out. */
typedef struct gbi_outlook {
    uint32_t threads;  /* how many it repays; 0 if there is nothing, or the cutter was stopped */
    uint64_t least_ns; /* its next cell; 0 if that is unknown */
    uint64_t whole_ns; /* all of it; a day if that is unknown */
} gbi_outlook;

/* The launch is placed on the CPU. A host function has one cell. `slice_ns` is the usual
 * `length_ns` of gbi_cutter_run. */
void gbi_cutter_init(gbi_cutter *cutter, const gbi_task *task, uint64_t slice_ns);
void gbi_cutter_finish(gbi_cutter *cutter);

/* Runs boxes for about `length_ns`, and at least one if any is left. It adds their time to
 * `used_ns`. A failure stops the cutter, and leaves the kernel's sentence with this thread. */
gb_status gbi_cutter_run(gbi_cutter *cutter, uint64_t length_ns, uint64_t *used_ns);

/* No more boxes start. */
void gbi_cutter_stop(gbi_cutter *cutter);

gbi_outlook gbi_cutter_outlook(gbi_cutter *cutter);

/* Once no box is running: how long the launch would have taken with the CPU to itself. */
uint64_t gbi_cutter_undisturbed_ns(const gbi_cutter *cutter);

#endif
