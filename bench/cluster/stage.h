/* What a cluster.* row runs on: a nats-server of its own on loopback, and other processes. All of
 * them die with the row's process. */
#ifndef BENCH_CLUSTER_STAGE_H
#define BENCH_CLUSTER_STAGE_H

#include "harness.h"

#include <gpubridge/cluster.h>

#include <nats/nats.h>

#include <sys/types.h>

/* Starts the server, with JetStream and otherwise its defaults. It skips the row if there is none
 * on the PATH. */
void bench_start_server(void);

/* Calls `prepare` in a new process, which then lives on for the threads that it has started. This
 * returns when that has. It forks, so it comes before this process connects or makes a runtime. */
pid_t bench_start_process(void (*prepare)(void));

/* For a `prepare`: a worker named "bench" with just the CPU, once `offer` has registered what it
 * has. Other fields of `desc`, which may be NULL, are kept. */
void bench_serve(void (*offer)(gb_runtime *runtime), const gb_worker_desc *desc);

/* A runtime with just the CPU. */
gb_runtime *bench_cpu_runtime(void);
gb_cluster *bench_connect(void);

/* A baseline's connection. With `sends_at_once`, a message is written on the thread that publishes
 * it, which is best for a round trip; without, libnats gathers messages. */
natsConnection *bench_connect_bare(bool sends_at_once);
void bench_check_nats(natsStatus status);

#endif
