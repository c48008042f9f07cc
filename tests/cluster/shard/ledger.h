/* Actors that can tell whether they have had each message once and in order, a load on them, and
 * workers for them in processes of their own.
 *
 * Each round sends every actor its number. An actor passes that on to a second, which passes it to
 * a third, so that most of what is checked has crossed between shards. */
#ifndef TESTS_CLUSTER_SHARD_LEDGER_H
#define TESTS_CLUSTER_SHARD_LEDGER_H

#include "cluster/support/server.h"
#include "common/os.h"

#include <stdatomic.h>

enum { ACTORS = 101, SHARDS = 8, HOPS = 3 };
#define SHORT_LEASE_NS (400 * GBC_MILLISECOND)
#define SHORT_INTERVAL_NS (30 * GBC_MILLISECOND)

extern test_server server;

/* With the CPU and the type "ledger". */
gb_runtime *ledger_runtime(void);

/* The main of a worker's process, which drains on SIGTERM. */
int ledger_serve(const char *url, const char *cluster, const char *name, uint64_t lease_ns);
pid_t ledger_start_worker(const char *cluster, const char *name, uint64_t lease_ns);

/* Whether just that many workers are listed, each with some of the shards, and all with all. */
bool shards_are_spread(gb_cluster *cluster, unsigned workers);

typedef struct ledger_load {
    gb_cluster *cluster;
    gb_cluster_actors *sender;
    gb_cluster_actors *reader;
    gb_kind add;
    gb_kind peek;
    pthread_t thread;
    atomic_bool should_run;
    _Atomic uint64_t rounds;
    _Atomic uint64_t allowed_rounds;
    _Atomic uint64_t right_replies;
    _Atomic uint64_t faults; /* wrong replies, and sends that failed */
} ledger_load;

/* It takes over `cluster`, and waits for a worker to offer the type. */
void load_open(ledger_load *load, gb_cluster *cluster);
void load_close(ledger_load *load);

/* Sends that many on this thread, or starts and stops another. */
void load_send(ledger_load *load, unsigned rounds);
void load_start(ledger_load *load);
void load_stop(ledger_load *load);

/* Lets that thread send a spell of rounds, and returns with some on their way and more to come. A
 * load without end would bury a slow machine. */
void load_spur(ledger_load *load);

/* Waits until every actor has had a round that is sent after this call, by all its hops. */
void assert_progress(ledger_load *load);

/* Waits until every actor has had just what was sent. */
void assert_exact(ledger_load *load);

/* How many messages a stream has on `subjects`, which leave out "gb.CLUSTER.". */
uint64_t stored_count(gb_cluster *cluster, const char *stream, const char *subjects);

#endif
