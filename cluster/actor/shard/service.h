/* The service by which a worker hosts actors. */
#ifndef CLUSTER_ACTOR_SHARD_SERVICE_H
#define CLUSTER_ACTOR_SHARD_SERVICE_H

#include "worker/worker.h"

extern const gbc_service gbc_actor_service;

#endif
