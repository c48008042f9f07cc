/* Finds the processes that have used the CPU from one reading to the next, in /proc/PID/stat. */
#ifndef GBI_DEVICE_LOAD_RUNNERS_H
#define GBI_DEVICE_LOAD_RUNNERS_H

#include "device/load/roll.h"

/* All zeros is ready for use. */
typedef struct gbi_runners {
    struct gbi_runner *items; /* in order of process ID */
    size_t count;
    size_t capacity;
    bool is_whole; /* so a process that it lacks has started since */
} gbi_runners;

/* `all_ticks` is the processors' time since the last list, busy or not; 0 if that is unknown. */
void gbi_runners_list(gbi_runners *runners, const char *root, double all_ticks, gbi_roll *roll);

/* It is all zeros afterwards. */
void gbi_runners_finish(gbi_runners *runners);

#endif
