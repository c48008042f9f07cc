/* Reaches a cluster as the command line says. The cluster library is loaded only then, so that the
 * command starts as fast as without it, and runs where there is no libnats. */
#ifndef CLI_CLUSTER_CONNECT_H
#define CLI_CLUSTER_CONNECT_H

#include "cli.h"

#include <gpubridge/cluster.h>

#define CLUSTER_FUNCTIONS(X)                                                                       \
    X(cluster_connect)                                                                             \
    X(cluster_check)                                                                               \
    X(cluster_release)                                                                             \
    X(cluster_list_workers)                                                                        \
    X(cluster_add_devices)                                                                         \
    X(worker_start)                                                                                \
    X(worker_name)                                                                                 \
    X(worker_stop)

typedef struct connection {
    gb_cluster *cluster;
    const char *name; /* the cluster's */
#define DECLARE(function) __typeof__(gb_##function) *(function);
    CLUSTER_FUNCTIONS(DECLARE)
#undef DECLARE
} connection;

/* The caller releases `cluster`, unless this fails. */
gb_status connection_open(const request *given, connection *self);

/* With --nats, makes the workers devices of the runtime. */
gb_status add_workers(const request *given, gb_runtime *runtime);

#endif
