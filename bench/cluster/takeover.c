/* cluster.takeover: from the kill of a worker under load until each of its shards answers again. */
#include "cluster/rows.h"
#include "cluster/stage.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_NS UINT64_C(30000000000)
#define LEASE_NS UINT64_C(1000000000)
#define ALLOWANCE_NS UINT64_C(2000000000)

enum { COUNTERS = 1 << 16, PROBES = 1024, SHARDS = 64, KILLS = 3, WORKERS = KILLS + 1 };
enum { TELLS_PER_SECOND = 1000000, LOAD_US = 1000000, POLL_US = 5000 };

static const char source[] = "void add(gb_context *cx, long *self, const int *amount, long *reply)"
                             "{ *reply = *self += *amount; }";

typedef struct load {
    gb_cluster_actors *counters;
    gb_kind add;
    atomic_bool should_end;
    int64_t totals[COUNTERS]; /* that they should have */
} load;

/* Only two workers serve at a time, so that one takes over all of the other's shards. */
static int gate[2];
static pid_t workers[WORKERS];
static int next_worker;

static void *serve_when_let_in(void *name)
{
    gb_runtime *runtime = bench_cpu_runtime();
    bench_check(gb_actor_type_register_source(runtime, "counter", source));
    char pass = 0;
    gb_worker *worker = NULL;
    if (read(gate[0], &pass, 1) == 1) {
        bench_check(gb_worker_start(bench_connect(), runtime,
                                    GB_DESC(gb_worker_desc, .name = name, .lease_ns = LEASE_NS),
                                    &worker));
    }
    return NULL;
}

static void prepare_worker(void)
{
    static char names[WORKERS][2] = {"a", "b", "c", "d"};
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve_when_let_in, names[next_worker]) != 0) {
        bench_fail("cannot start a thread");
    }
}

static void let_in(int entrance)
{
    if (write(entrance, "", 1) != 1) {
        bench_fail("cannot start a worker");
    }
}

typedef struct census {
    unsigned owners;
    unsigned shards;
} census;

static void count_worker(void *user, const gb_worker_info *info)
{
    census *seen = user;
    const unsigned shards = info->type_count > 0 ? info->types[0]->shards : 0;
    seen->owners += shards > 0;
    seen->shards += shards;
}

static void await_two_owners(gb_cluster *cluster)
{
    const uint64_t deadline_ns = bench_now_ns() + PATIENCE_NS;
    for (census seen = {0}; seen.owners != 2 || seen.shards != SHARDS; usleep(POLL_US)) {
        if (bench_now_ns() > deadline_ns) {
            bench_fail("the shards were not shared out");
        }
        seen = (census){0};
        bench_check(gb_cluster_list_workers(cluster, count_worker, &seen));
    }
}

/* At a steady rate, however the workers fare. */
static void *keep_telling(void *user)
{
    load *side = user;
    const uint64_t began_at_ns = bench_now_ns();
    uint64_t random = 0;
    for (uint64_t told = 0; !side->should_end; usleep(POLL_US)) {
        const uint64_t due = (bench_now_ns() - began_at_ns) / (1000000000 / TELLS_PER_SECOND);
        for (; told < due; told++) {
            const uint32_t bits = bench_random(&random);
            const int32_t amount = (int32_t)(bits >> 24) + 1;
            side->totals[bits % COUNTERS] += amount;
            bench_check(gb_cluster_tell(side->counters, bits % COUNTERS, side->add,
                                        GB_BYTES(amount), PATIENCE_NS));
        }
    }
    return NULL;
}

/* An ask goes through the log, so its reply comes after all that the shard had to catch up on. */
static void read_totals(const load *side, size_t count, int64_t *totals)
{
    static const int32_t zeros[COUNTERS];
    static uint64_t ids[COUNTERS];
    for (uint64_t id = 0; id < count; id++) {
        ids[id] = id;
    }
    bench_check(
        gb_cluster_ask_batch(side->counters,
                             GB_DESC(gb_messages, .kind = side->add, .count = count, .ids = ids,
                                     .messages = zeros, .message_bytes = sizeof *zeros),
                             totals, sizeof *totals, NULL, NULL, PATIENCE_NS));
}

/* The first reading ends once every shard has an owner, and the second once none is behind. */
static double time_takeover(const load *side, pid_t victim, int64_t *totals)
{
    read_totals(side, PROBES, totals);
    usleep(LOAD_US);
    const uint64_t killed_at_ns = bench_now_ns();
    kill(victim, SIGKILL);
    read_totals(side, PROBES, totals);
    read_totals(side, PROBES, totals);
    return (double)(bench_now_ns() - killed_at_ns);
}

void bench_cluster_takeover(const bench_row *row)
{
    (void)row;
    int entrances[WORKERS];
    bench_start_server();
    for (next_worker = 0; next_worker < WORKERS; next_worker++) {
        if (pipe(gate) != 0) {
            bench_fail("cannot make a pipe");
        }
        workers[next_worker] = bench_start_process(prepare_worker);
        entrances[next_worker] = gate[1];
    }
    let_in(entrances[0]);
    static load side;
    static int64_t totals[COUNTERS];
    gb_cluster *cluster = bench_connect();
    bench_check(gb_cluster_actors_open(cluster, "counter", PATIENCE_NS, &side.counters));
    bench_check(gb_cluster_find_kind(side.counters, "add", &side.add));
    pthread_t thread;
    if (pthread_create(&thread, NULL, keep_telling, &side) != 0) {
        bench_fail("cannot start a thread");
    }
    double longest_ns = 0;
    for (int victim = 0; victim < KILLS; victim++) {
        let_in(entrances[victim + 1]);
        await_two_owners(cluster);
        const double took_ns = time_takeover(&side, workers[victim], totals);
        longest_ns = took_ns > longest_ns ? took_ns : longest_ns;
    }
    side.should_end = true;
    pthread_join(thread, NULL);
    read_totals(&side, COUNTERS, totals);
    for (size_t id = 0; id < COUNTERS; id++) {
        if (totals[id] != side.totals[id]) {
            bench_fail("counter %zu has %" PRId64 ", and not %" PRId64, id, totals[id],
                       side.totals[id]);
        }
    }
    bench_report(longest_ns / 1e9, (double)(LEASE_NS + ALLOWANCE_NS) / 1e9);
}
