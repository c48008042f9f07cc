/* Follows the threads of this process through /proc, as they come and go. */
#ifndef GBI_TELEMETRY_RESOURCES_THREADS_H
#define GBI_TELEMETRY_RESOURCES_THREADS_H

#include "telemetry/resources/core_set.h"
#include "telemetry/resources/figure.h"

#define GBI_MONITOR_THREAD "gb-monitor"

enum {
    GBI_MOST_FOLLOWED = 16384, /* threads past these are only counted */
    GBI_MOST_RANKED = 256
};

typedef enum gbi_thread_counter {
    GBI_VOLUNTARY_SWITCHES,
    GBI_INVOLUNTARY_SWITCHES,
    GBI_MINOR_FAULTS,
    GBI_MAJOR_FAULTS,
    GBI_RUN_NS,
    GBI_WAIT_NS, /* for a core */
    GBI_THREAD_COUNTERS
} gbi_thread_counter;

typedef struct gbi_followed {
    uint32_t id;
    uint32_t core; /* that it last ran on */
    char name[16];
    char state;
    bool has_ended;
    bool knows_wait;
    char *affinity;                         /* from malloc; NULL if it is not known */
    uint64_t birth;                         /* tells it from a later thread with its ID */
    uint64_t counters[GBI_THREAD_COUNTERS]; /* as the kernel has them */
    uint64_t gains[GBI_THREAD_COUNTERS];    /* in the latest sample */
    uint64_t totals[GBI_THREAD_COUNTERS];   /* in all samples */
    double demand; /* the share of the latest sample in which it ran, or wanted to */
    gbi_figure cpu;
    gbi_figure waiting;
} gbi_followed;

/* All zeros is ready for use. Each thread is from malloc. */
typedef struct gbi_threads {
    gbi_followed **live; /* by ID */
    size_t live_count;
    uint64_t listed_count;
    gbi_followed *ended[GBI_MOST_RANKED]; /* those that ran the longest */
    size_t ended_count;
    uint64_t seen_count; /* these two: of all that were ever followed */
    uint64_t run_ns;
    uint64_t rounds;
    gbi_core_set allowed; /* to any live one */
} gbi_threads;

/* A stretch of no seconds only sets the counters to start from. `root` stands before /proc. */
void gbi_threads_read(gbi_threads *threads, const char *root, gbi_stretch stretch);
void gbi_threads_finish(gbi_threads *threads);

/* Each fills `ranked` with up to `most` threads, the highest first, and gives their number: live
 * ones that ran in the latest sample, by demand; or all, by CPU time. */
size_t gbi_threads_rank_latest(const gbi_threads *threads, const gbi_followed **ranked,
                               size_t most);
size_t gbi_threads_rank_overall(const gbi_threads *threads, const gbi_followed **ranked,
                                size_t most);

#endif
