/* cluster.tell and cluster.ask: messages to counters on a worker, against bare JetStream. */
#include "cluster/rows.h"
#include "cluster/stage.h"

#include <inttypes.h>
#include <stdlib.h>

#define PATIENCE_NS UINT64_C(30000000000)
#define REST_NS UINT64_C(20000000)

enum { COUNTERS = 1024, TELLS_PER_REPEAT = 1 << 20 };

static const char source[] = "void add(gb_context *cx, long *self, const int *amount, long *reply)"
                             "{ *reply = *self += *amount; }";

typedef struct ours {
    gb_cluster_actors *counters;
    gb_kind add;
    uint64_t random;
    int64_t totals[COUNTERS]; /* that they should have */
} ours;

static void offer(gb_runtime *runtime)
{
    bench_check(gb_actor_type_register_source(runtime, "counter", source));
}

static void serve(void)
{
    bench_serve(offer, NULL);
}

static ours *open_ours(void)
{
    bench_start_server();
    bench_start_process(serve);
    ours *side = bench_allocate(sizeof *side);
    *side = (ours){0};
    bench_check(gb_cluster_actors_open(bench_connect(), "counter", PATIENCE_NS, &side->counters));
    bench_check(gb_cluster_find_kind(side->counters, "add", &side->add));
    return side;
}

static void check_total(const ours *side, uint64_t id, int64_t total)
{
    if (total != side->totals[id]) {
        bench_fail("counter %" PRIu64 " has %" PRId64 ", and not %" PRId64, id, total,
                   side->totals[id]);
    }
}

/* This waits for the worker too, so none of its work falls in the baseline's turn. */
static void check_totals(const ours *side)
{
    static const int32_t zeros[COUNTERS];
    uint64_t ids[COUNTERS];
    int64_t totals[COUNTERS];
    for (uint64_t id = 0; id < COUNTERS; id++) {
        ids[id] = id;
    }
    bench_check(
        gb_cluster_ask_batch(side->counters,
                             GB_DESC(gb_messages, .kind = side->add, .count = COUNTERS, .ids = ids,
                                     .messages = zeros, .message_bytes = sizeof *zeros),
                             totals, sizeof *totals, NULL, NULL, PATIENCE_NS));
    for (uint64_t id = 0; id < COUNTERS; id++) {
        check_total(side, id, totals[id]);
    }
}

static uint64_t choose(ours *side, int32_t *amount)
{
    const uint32_t bits = bench_random(&side->random);
    const uint64_t id = bits % COUNTERS;
    *amount = (int32_t)(bits >> 24) + 1;
    side->totals[id] += *amount;
    return id;
}

static void tell(void *user, uint64_t repeats)
{
    ours *side = user;
    for (uint64_t count = 0; count < repeats * TELLS_PER_REPEAT; count++) {
        int32_t amount = 0;
        const uint64_t id = choose(side, &amount);
        bench_check(gb_cluster_tell(side->counters, id, side->add, GB_BYTES(amount), PATIENCE_NS));
    }
    bench_check(gb_cluster_flush(side->counters, PATIENCE_NS));
    check_totals(side);
}

static void ask(void *user, uint64_t repeats)
{
    ours *side = user;
    for (uint64_t count = 0; count < repeats; count++) {
        int32_t amount = 0;
        int64_t total = 0;
        const uint64_t id = choose(side, &amount);
        bench_check(gb_cluster_ask(side->counters, id, side->add, GB_BYTES(amount), GB_BYTES(total),
                                   NULL, PATIENCE_NS));
        check_total(side, id, total);
    }
}

/* A stream that is kept as the actors' log is: in files, on one server. */
static jsCtx *open_stream(void)
{
    jsCtx *streams = NULL;
    bench_check_nats(natsConnection_JetStream(&streams, bench_connect_bare(true), NULL));
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = "bare";
    config.Storage = js_FileStorage;
    config.Discard = js_DiscardNew;
    bench_check_nats(js_AddStream(NULL, streams, &config, NULL, NULL));
    return streams;
}

static void publish(void *user, uint64_t repeats)
{
    const uint8_t id_and_amount[sizeof(uint64_t) + sizeof(int32_t)] = {1};
    for (uint64_t count = 0; count < repeats; count++) {
        bench_check_nats(
            js_Publish(NULL, user, "bare", id_and_amount, sizeof id_and_amount, NULL, NULL));
    }
}

static void compare(void (*run)(void *user, uint64_t repeats), double messages_per_repeat,
                    double unit_ns)
{
    ours *side = open_ours();
    check_totals(side);
    bench_side mine = {.run = run, .user = side};
    bench_side bare = {.run = publish, .user = open_stream()};
    bench_compare(&mine, &bare, REST_NS);
    jsStreamInfo *info = NULL;
    bench_check_nats(js_GetStreamInfo(&info, bare.user, "bare", NULL, NULL));
    if (info->State.Msgs != bare.total_repeats) {
        bench_fail("the baseline's stream has %" PRIu64 " of %" PRIu64 " messages",
                   info->State.Msgs, bare.total_repeats);
    }
    bench_report(mine.median_ns / messages_per_repeat / unit_ns, bare.median_ns / unit_ns);
    free(side);
}

void bench_cluster_tell(const bench_row *row)
{
    (void)row;
    compare(tell, TELLS_PER_REPEAT, 1);
}

void bench_cluster_ask(const bench_row *row)
{
    (void)row;
    compare(ask, 1, 1000);
}
