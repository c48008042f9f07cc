/* Sizes the slices of a launch on a shared stream, from the time that its groups take. */
#ifndef GBI_SCHEDULE_SLICING_H
#define GBI_SCHEDULE_SLICING_H

#include "schedule/task.h"

/* What is expected of a launch that is in a track. */
typedef struct gbi_outlook {
    uint64_t left_ns;
    uint64_t least_ns; /* for its next turn */
    bool is_cut;
    bool is_blind;   /* the time could be anything */
    bool is_trusted; /* it comes of runs just like this one */
} gbi_outlook;

gbi_outlook gbi_outlook_of(const gbi_task *task);

/* How many of its groups will have been sent after a turn of that length, or 0 if it goes whole. */
uint64_t gbi_next_slice_end(gbi_task *task, uint64_t length_ns);

/* A slice has ended well. The last teaches the cost model. */
void gbi_learn_from_slice(gbi_task *task, uint64_t groups, uint64_t elapsed_ns, bool is_last);

#endif
