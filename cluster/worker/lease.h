/* Takes, renews and gives up a worker's lease. */
#ifndef CLUSTER_WORKER_LEASE_H
#define CLUSTER_WORKER_LEASE_H

#include "worker/worker.h"

/* Gives the worker a name, which may be NULL, and a term, and starts renewing. */
gb_status gbc_lease_take(gb_worker *worker, const char *name);

/* Waits until the cluster has been told how the worker stands now, or one try has failed. */
gb_status gbc_lease_announce_and_wait(gb_worker *worker, uint64_t deadline_ns);

/* Nothing may be done under the lease after this, since others need not wait for it to run out. */
void gbc_lease_give_up(gb_worker *worker);

#endif
