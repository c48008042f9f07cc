/* A worker: a lease, and the services that run under it. */
#ifndef CLUSTER_WORKER_WORKER_H
#define CLUSTER_WORKER_WORKER_H

#include "roster/roster.h"

/* Something that a worker does: running launches, or hosting actors. */
typedef struct gbc_service {
    uint32_t off_flag; /* the gb_worker_flags bit that leaves it out */
    /* The worker has its name and a term, but nobody is sent to it until all have started. A
     * failure leaves nothing behind. */
    gb_status (*start)(gb_worker *worker, void **state);
    /* Fills in its part, for each renewal. What that points to lasts until the next call. It must
     * be quick, or the lease runs out. */
    void (*describe)(void *state, gbc_announcement *announcement);
    /* The worker has announced that it is draining, and still renews its lease. The first begins
     * and does not wait. GB_ERROR_TIMEOUT if the deadline passes. */
    void (*begin_drain)(void *state);
    gb_status (*finish_drain)(void *state, uint64_t deadline_ns);
    void (*stop)(void *state); /* drained or not */
    /* Optional: the process is about to die of that signal. The thread that got it stands still,
     * and may be in a kernel or a handler, with whatever locks those are called under. */
    void (*report_crash)(void *state, const char *signal_name);
} gbc_service;

enum { GBC_MOST_SERVICES = 2 };

struct gb_worker {
    gb_cluster *cluster;
    gb_runtime *runtime;
    gb_worker_desc desc; /* with the lease's default filled in. Its pointers hold only in `start` */
    gbc_name name;
    uint64_t run;

    /* The rest is the worker's own. */
    pthread_t renewer;
    bool has_renewer;
    gb_worker *next_watched; /* crash.c's */
    uint64_t revision;       /* of the lease; the renewer's */

    gbc_monitor services_monitor; /* guards these two, and calls of `describe` */
    const gbc_service *services[GBC_MOST_SERVICES];
    void *states[GBC_MOST_SERVICES];

    gbc_monitor monitor; /* guards the rest */
    uint64_t term;
    uint64_t holds_until_ns;
    gbc_standing standing;
    bool has_started;
    bool has_news;
    uint64_t renewals_begun;
    uint64_t renewals_ended;
    gb_status last_renewal;
    unsigned waiter_count; /* threads that wait for a renewal to end */
};

/* The present term, or 0 while the lease may have run out. The same term can come back after that,
 * if nobody has ended it. Any thread; it is quick. */
uint64_t gbc_worker_term(gb_worker *worker);

/* Has the next renewal come at once, because `describe` has something new to say. */
void gbc_worker_announce(gb_worker *worker);

#endif
