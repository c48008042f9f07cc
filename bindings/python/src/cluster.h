/* What the files of gpubridge.cluster share. */
#ifndef GPUBRIDGE_PYTHON_CLUSTER_H
#define GPUBRIDGE_PYTHON_CLUSTER_H

#include "sender.h"

#include <gpubridge/cluster.h>

/* ---- libgpubridge-cluster, which is opened only when it is wanted (cluster_library.c) ---- */

#define GBPY_CLUSTER_FUNCTIONS(X)                                                                  \
    X(cluster_connect)                                                                             \
    X(cluster_check)                                                                               \
    X(cluster_release)                                                                             \
    X(cluster_list_workers)                                                                        \
    X(cluster_add_devices)                                                                         \
    X(worker_start)                                                                                \
    X(worker_name)                                                                                 \
    X(worker_stop)                                                                                 \
    X(set_cluster_interrupt)                                                                       \
    X(cluster_actors_open)                                                                         \
    X(cluster_actors_close)                                                                        \
    X(cluster_actors_get_type)                                                                     \
    X(cluster_actors_get_stats)                                                                    \
    X(cluster_find_kind)                                                                           \
    X(cluster_tell)                                                                                \
    X(cluster_tell_batch)                                                                          \
    X(cluster_flush)                                                                               \
    X(cluster_ask)                                                                                 \
    X(cluster_ask_batch)                                                                           \
    X(cluster_ask_async)                                                                           \
    X(cluster_read_state)                                                                          \
    X(cluster_release_actor)                                                                       \
    X(cluster_subscribe)                                                                           \
    /* the end of the list */

/* Each is its namesake with `gb_` in front. They can be called once any Cluster exists. */
#define GBPY_DECLARE_FUNCTION(name) __typeof__(gb_##name) *(name);
extern struct gbpy_cluster_library {
    GBPY_CLUSTER_FUNCTIONS(GBPY_DECLARE_FUNCTION)
} gbpy_library;

/* Raises ImportError if it cannot. Doing so again does nothing. */
int gbpy_load_cluster_library(void);

/* ---- The connection (cluster.c) ---- */

/* A Cluster has the form of a gbpy_runtime, and stands as the runtime of its actors. */
extern PyTypeObject *gbpy_cluster_type;

/* ---- Opening and closing (cluster_opening.c) ---- */

/* The head of the handle of a worker or of actors: how long closing it may take. */
typedef struct gbpy_patient {
    uint64_t patience_ns;
} gbpy_patient;

/* The method that sets it, unless closing has begun. */
PyObject *gbpy_set_patience(gbpy_object *self, PyObject *timeout);

/* A call that has no timeout, and may make a handle. It is the head of a struct from malloc. */
typedef struct gbpy_opening {
    gbpy_errand errand;    /* `run` is the caller's to set */
    const gbpy_kind *kind; /* of what `run` leaves in `handle`, or NULL */
    void *handle;
    gbpy_object *cluster; /* these two: what it uses, or NULL */
    gbpy_object *runtime;
    PyObject *args; /* which the rest may point into */
} gbpy_opening;

/* Runs it so that Ctrl-C can leave it behind, gives `self` the handle, and frees it. */
PyObject *gbpy_opening_run(gbpy_opening *opening, gbpy_object *self, PyObject *args);

/* ---- Replies and records on their way to Python (cluster_results.c) ----
 *
 * None of this needs the GIL. The descriptor is readable when there are results to take. */

typedef struct gbpy_results gbpy_results;

gb_status gbpy_results_create(gbpy_results **made);
void gbpy_results_destroy(gbpy_results *results);
int gbpy_results_fd(const gbpy_results *results);

/* A gb_result_function, whose `user` is the results. */
void gbpy_results_add(void *user, const gb_result *result);

/* The library does not say when a full queue has room, so this has the descriptor become readable
 * in a moment, for senders to try again. */
void gbpy_results_remind(gbpy_results *results);

gb_status gbpy_results_take(gbpy_results *results, gb_result_function visit, void *user,
                            size_t most);
uint64_t gbpy_results_lost_records(gbpy_results *results);

/* ---- Actors as an object that takes messages (cluster_kind.c) ---- */

typedef struct gbpy_cluster_actors {
    gbpy_patient patient;
    gb_cluster_actors *actors;
    gbpy_results *results;
} gbpy_cluster_actors;

extern const gbpy_sender_kind gbpy_cluster_actors_kind;

void gbpy_set_cluster_interrupt(gb_interrupt_function function, void *user);

#endif
