/* Asks a worker what kernels it has. Both calls are for a thread of the library's own. */
#ifndef CLUSTER_LAUNCH_CLIENT_CATALOG_H
#define CLUSTER_LAUNCH_CLIENT_CATALOG_H

#include "link/cluster.h"

#include <gpubridge/backend.h>

/* Offers each of them to the runtime. `timeout_ns` is for each round trip. */
gb_status gbc_catalog_fetch(gb_cluster *cluster, const gb_host *host, const char *worker,
                            uint64_t timeout_ns);

/* Times a call for none of them. */
gb_status gbc_catalog_ping(gb_cluster *cluster, const char *worker, uint64_t timeout_ns,
                           uint64_t *latency_ns);

#endif
