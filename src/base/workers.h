/* A set of threads, started as they are needed, that run posted jobs and help with parallel loops.
 */
#ifndef GBI_BASE_WORKERS_H
#define GBI_BASE_WORKERS_H

#include "base/list.h"
#include "base/os.h"

#include <stdatomic.h>

/* It may be posted again, or freed, once `run` has been entered. */
typedef struct gbi_job {
    gbi_link link;
    void (*run)(struct gbi_job *job);
    int rank; /* set by posting */
} gbi_job;

typedef struct gbi_workers {
    const char *name;
    const gbi_thread_model *model;
    uint32_t max_threads;
    uint64_t spin_ns; /* how long a thread with nothing to do looks for more before it sleeps */

    gbi_mutex lock; /* guards all below */
    gbi_condition work_arrived;
    gbi_condition loop_left;
    gbi_list jobs;
    gbi_list loops;
    gbi_list threads;
    size_t job_count;
    uint32_t thread_count;
    uint32_t spinning; /* threads that will see new work without being woken */
    uint32_t sleeping;
    uint32_t wakes; /* threads that have been woken or started, and have not yet looked for work */
    bool stopping;
    atomic_uint arrivals; /* relaxed: a hint to spinning threads that the lock is worth taking */
    /* Jobs go ahead of loops. Changed under the lock, and read relaxed by those that help. */
    atomic_bool is_pressed;
} gbi_workers;

void gbi_workers_init(gbi_workers *workers, const char *name, const gbi_thread_model *model,
                      uint32_t max_threads, uint64_t spin_ns);

/* Runs the jobs that are left, and joins the threads. */
void gbi_workers_finish(gbi_workers *workers);

/* Starts the first thread if there is none. After that, posting cannot fail. */
gb_status gbi_workers_ensure_thread(gbi_workers *workers);

/* The job goes ahead of those of a lower rank. It fails only if there is no thread and none can be
 * started. */
gb_status gbi_workers_post_ranked(gbi_workers *workers, gbi_job *job, int rank);

static inline gb_status gbi_workers_post(gbi_workers *workers, gbi_job *job)
{
    return gbi_workers_post_ranked(workers, job, 0);
}

/* Posts a job, behind all others, for which threads leave the loops that they help with, each after
 * its current index. There is a thread already. */
void gbi_workers_press(gbi_workers *workers, gbi_job *job);

bool gbi_workers_own_this_thread(gbi_workers *workers);

/* As gb_host.parallel_for. */
void gbi_workers_parallel_for(gbi_workers *workers, uint64_t count,
                              void (*run)(void *user, uint64_t index), void *user);

#endif
