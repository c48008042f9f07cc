/* Remote launches as a worker's service. */
#ifndef CLUSTER_LAUNCH_SERVER_SERVICE_H
#define CLUSTER_LAUNCH_SERVER_SERVICE_H

#include "link/subscription.h"
#include "worker/worker.h"

/* The service's state. */
typedef struct gbc_launch_post {
    struct gbc_server *server;
    gbc_subscription *subscription;
} gbc_launch_post;

extern const gbc_service gbc_launch_service;

#endif
