/* GB_WORKER_REPORT_CRASHES: a process that is about to die of a fault says so first, since a client
 * cannot otherwise tell a kernel's crash from the loss of a machine. */
#ifndef CLUSTER_WORKER_CRASH_H
#define CLUSTER_WORKER_CRASH_H

#include "worker/worker.h"

/* The first call installs the handlers, which stay. */
gb_status gbc_crash_watch(gb_worker *worker);

/* No report uses the worker afterwards. One that is not watched is ignored. */
void gbc_crash_unwatch(gb_worker *worker);

#endif
