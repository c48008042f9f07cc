/* Watches one runtime for stalls, on a thread that sleeps for as long as nothing is pending. */
#ifndef GBI_TELEMETRY_STALL_DETECTOR_H
#define GBI_TELEMETRY_STALL_DETECTOR_H

#include "telemetry/stall/inquiry.h"

#include <gpubridge/runtime.h>

typedef struct gbi_stalls gbi_stalls;

struct gb_activity {
    gbi_link link;
    gbi_stalls *stalls;
    uint64_t serial;
    _Atomic uint64_t beats; /* relaxed */
    uint32_t thread_id;
    char name[GBI_NAME_BYTES];
};

struct gbi_stalls {
    gbi_scheduler *scheduler;
    struct gbi_rings *rings;
    gb_stall_function function;
    void *user;
    bool has_audience; /* so `auto` watches */
    uint64_t began_at_ns;
    _Atomic uint64_t held_count; /* reports that wait for a poll */
    atomic_bool is_exiting;

    /* These are for the one thread that looks. */
    struct gbi_report *file; /* the monitor's, one that its first stall made, or NULL */
    bool owns_file;
    gbi_inquiry *spare;
    _Atomic uint64_t stall_count; /* metrics read it too */
    uint64_t since_full_look_ns;

    gbi_mutex lock; /* guards all below. Taken after the runtime's, and before none */
    gbi_condition changed;
    uint64_t time_ns; /* 0: nothing is watched */
    bool wants_stacks;
    bool is_stopping;
    bool has_thread; /* that has not been joined */
    bool has_ended;
    gbi_thread thread;
    uint64_t thread_serial;
    gbi_inquiry *latest; /* NULL until something is watched */
    uint64_t looked_at_ns;
    gbi_list activities;
    uint64_t activity_count; /* so far */
};

/* It starts no thread. `file` may be NULL. */
gb_status gbi_stalls_create(gbi_scheduler *scheduler, struct gbi_rings *rings,
                            struct gbi_report *file, const gb_runtime_desc *desc,
                            gbi_stalls **stalls);

/* With the runtime's lock. A thread that cannot be started costs a warning. */
void gbi_stalls_follow_policy(gbi_stalls *stalls);

/* Call the rest without it. The first three ignore NULL. */

/* No callback begins afterwards, but for those that are held. */
void gbi_stalls_stop(gbi_stalls *stalls);
/* The same, but it waits only a while for a callback that is running. */
void gbi_stalls_stop_at_exit(gbi_stalls *stalls);
void gbi_stalls_destroy(gbi_stalls *stalls);
bool gbi_stalls_own_this_thread(gbi_stalls *stalls);

/* One look, as if that long had passed since the last. Says whether anything is pending. */
bool gbi_stalls_look(gbi_stalls *stalls, uint64_t elapsed_ns);

gb_status gbi_stalls_report(gbi_stalls *stalls, bool wants_stacks, gb_stall_report **report);

/* announce.c: each tells the file, the application and the log. The first takes the report over. */
void gbi_announce_stall(gbi_stalls *stalls, gb_stall_report *report);
void gbi_announce_end(gbi_stalls *stalls, uint64_t stall, uint64_t still_ns);

/* The same file. Ends a report file that stalls had to themselves. */
void gbi_announce_finish(gbi_stalls *stalls);

#endif
