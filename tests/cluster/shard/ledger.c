/* Actors that can tell whether they have had each message once and in order. */
#include "cluster/shard/ledger.h"

#include "link/cluster.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ASK_EVERY = 8, ROUND_GAP_US = 4000, MOST_ROUNDS_AHEAD = 32 };

test_server server;

typedef struct ledger {
    uint64_t counts[HOPS];
    uint64_t disorder;
} ledger;

typedef struct posting {
    uint64_t round;
    uint64_t hop;
} posting;

static void add(gb_context *cx, void *self, const void *message, void *reply)
{
    ledger *book = self;
    const posting *got = message;
    book->disorder += got->round != ++book->counts[got->hop];
    *(uint64_t *)reply = book->counts[got->hop];
    if (got->hop + 1 < HOPS) {
        const posting next = {got->round, got->hop + 1};
        gb_tell(cx, (gb_self(cx) * 7 + 1 + got->hop) % ACTORS, 0, GB_BYTES(next));
    }
}

static void peek(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    (void)message;
    *(ledger *)reply = *(const ledger *)self;
}

gb_runtime *ledger_runtime(void)
{
    gb_runtime *runtime = cpu_runtime();
    assert_ok(gb_actor_type_register(
        runtime, GB_DESC(gb_actor_type_desc, .id = "ledger", .state_bytes = sizeof(ledger),
                         GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "add", .function = add,
                                             .message_bytes = sizeof(posting),
                                             .reply_bytes = sizeof(uint64_t)),
                                     GB_DESC(gb_handler_desc, .name = "peek", .function = peek,
                                             .reply_bytes = sizeof(ledger))))));
    return runtime;
}

static void show_message(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)component;
    if (level == GB_LOG_ERROR || getenv("CLUSTER_TEST_LOG")) {
        fprintf(stderr, "%" PRIu64 " %s: %s\n", gbc_now_ns() / GBC_MILLISECOND, (const char *)user,
                message);
    }
}

static gb_status join(const char *url, const char *cluster_name, gb_runtime *runtime,
                      const gb_worker_desc *desc, gb_worker **worker)
{
    gb_cluster *cluster = NULL;
    GBC_TRY(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = url, .name = cluster_name,
                                       .log = show_message, .log_user = (void *)desc->name,
                                       .log_level = GB_LOG_DEBUG),
                               &cluster));
    const gb_status status = gb_worker_start(cluster, runtime, desc, worker);
    gb_cluster_release(cluster);
    return status;
}

int ledger_serve(const char *url, const char *cluster, const char *name, uint64_t lease_ns)
{
    gb_runtime *runtime = ledger_runtime();
    const gb_worker_desc *desc =
        GB_DESC(gb_worker_desc, .flags = GB_WORKER_NO_KERNELS, .name = name, .lease_ns = lease_ns,
                .shards = SHARDS, .checkpoint_interval_ns = SHORT_INTERVAL_NS);
    gb_worker *worker = NULL;
    gb_status status = GB_OK;
    /* The server may be restarting, or a write of the last try's may still hold the name. */
    while ((status = join(url, cluster, runtime, desc, &worker)) == GB_ERROR_TRANSIENT ||
           status == GB_ERROR_ALREADY_EXISTS) {
        usleep(ROUND_GAP_US);
    }
    if (status == GB_OK) {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGTERM);
        int number = 0;
        sigwait(&signals, &number);
        status = gb_worker_stop(worker, PATIENCE_NS);
    }
    if (status) {
        fprintf(stderr, "%s: %s\n", name, gb_last_error());
    }
    gb_runtime_destroy(runtime);
    return status != GB_OK;
}

pid_t ledger_start_worker(const char *cluster, const char *name, uint64_t lease_ns)
{
    char lease[24];
    snprintf(lease, sizeof lease, "%" PRIu64, lease_ns);
    /* It is born with SIGTERM blocked, so that one cannot come too early. */
    const sigset_t before = gbc_block_signals();
    const pid_t process =
        process_start((const char *[]){"/proc/self/exe", server.url, cluster, name, lease, NULL});
    gbc_restore_signals(&before);
    return process;
}

typedef struct census {
    unsigned workers;
    unsigned owners;
    unsigned shards;
} census;

static void count_worker(void *user, const gb_worker_info *info)
{
    census *seen = user;
    const unsigned shards = info->type_count > 0 ? info->types[0]->shards : 0;
    seen->workers++;
    seen->owners += shards > 0;
    seen->shards += shards;
}

bool shards_are_spread(gb_cluster *cluster, unsigned workers)
{
    census seen = {0};
    return gb_cluster_list_workers(cluster, count_worker, &seen) == GB_OK &&
           seen.workers == workers && seen.owners == workers && seen.shards == SHARDS;
}

void load_open(ledger_load *load, gb_cluster *cluster)
{
    *load = (ledger_load){.cluster = cluster};
    assert_ok(gb_cluster_actors_open(cluster, "ledger", PATIENCE_NS, &load->sender));
    assert_ok(gb_cluster_actors_open(cluster, "ledger", PATIENCE_NS, &load->reader));
    assert_ok(gb_cluster_find_kind(load->sender, "add", &load->add));
    assert_ok(gb_cluster_find_kind(load->reader, "peek", &load->peek));
}

void load_close(ledger_load *load)
{
    assert_ok(gb_cluster_actors_close(load->sender, PATIENCE_NS));
    assert_ok(gb_cluster_actors_close(load->reader, PATIENCE_NS));
    gb_cluster_release(load->cluster);
    assert_int_equal(load->faults, 0);
    assert_int_equal(load->right_replies, load->rounds / ASK_EVERY * ACTORS);
}

static void check_reply(void *user, const gb_result *result)
{
    ledger_load *load = user;
    const bool is_right =
        result->status == GB_OK && *(const uint64_t *)result->bytes == result->tag;
    load->right_replies += is_right;
    load->faults += !is_right;
}

static void send_round(ledger_load *load)
{
    const uint64_t round = load->rounds + 1;
    uint64_t ids[ACTORS];
    uint64_t tags[ACTORS];
    posting postings[ACTORS];
    for (uint64_t id = 0; id < ACTORS; id++) {
        ids[id] = id;
        tags[id] = round;
        postings[id] = (posting){.round = round};
    }
    const gb_messages *batch =
        GB_DESC(gb_messages, .kind = load->add, .count = ACTORS, .ids = ids, .messages = postings,
                .message_bytes = sizeof *postings, .tags = tags);
    const gb_status status =
        round % ASK_EVERY == 0
            ? gb_cluster_ask_async(load->sender, batch, check_reply, load, PATIENCE_NS, NULL)
            : gb_cluster_tell_batch(load->sender, batch, PATIENCE_NS, NULL);
    load->faults += status != GB_OK;
    load->rounds = round;
}

void load_send(ledger_load *load, unsigned rounds)
{
    while (rounds-- > 0) {
        send_round(load);
    }
}

static void *keep_sending(void *user)
{
    ledger_load *load = user;
    while (load->should_run) {
        if (load->rounds < load->allowed_rounds) {
            send_round(load);
        }
        usleep(ROUND_GAP_US);
    }
    return NULL;
}

void load_spur(ledger_load *load)
{
    const uint64_t round = load->rounds;
    load->allowed_rounds = round + MOST_ROUNDS_AHEAD;
    assert_eventually(!load->should_run || load->rounds >= round + ASK_EVERY);
}

void load_start(ledger_load *load)
{
    load->should_run = true;
    assert_ok(gbc_thread_start("load", keep_sending, load, &load->thread));
}

void load_stop(ledger_load *load)
{
    load->should_run = false;
    assert_int_equal(pthread_join(load->thread, NULL), 0);
}

/* Fails the test if an actor has had a message out of turn, or more than `most` rounds. */
static bool all_have_had(ledger_load *load, uint64_t least, uint64_t most)
{
    uint64_t ids[ACTORS];
    ledger books[ACTORS];
    for (uint64_t id = 0; id < ACTORS; id++) {
        ids[id] = id;
    }
    const gb_status status = gb_cluster_ask_batch(
        load->reader, GB_DESC(gb_messages, .kind = load->peek, .count = ACTORS, .ids = ids), books,
        sizeof *books, NULL, NULL, PATIENCE_NS);
    assert_ok(status);
    uint64_t finished = UINT64_MAX;
    for (size_t id = 0; id < ACTORS; id++) {
        assert_int_equal(books[id].disorder, 0);
        for (size_t hop = 0; hop < HOPS; hop++) {
            assert_true(books[id].counts[hop] <= most);
            finished = books[id].counts[hop] < finished ? books[id].counts[hop] : finished;
        }
    }
    return finished >= least;
}

void assert_progress(ledger_load *load)
{
    const uint64_t round = load->rounds + 2;
    load_spur(load);
    assert_eventually(all_have_had(load, round, UINT64_MAX));
}

void assert_exact(ledger_load *load)
{
    assert_ok(gb_cluster_flush(load->sender, PATIENCE_NS));
    assert_eventually(all_have_had(load, load->rounds, load->rounds));
}

uint64_t stored_count(gb_cluster *cluster, const char *stream, const char *subjects)
{
    const gbc_subject filter = gbc_subject_of(cluster, "%s", subjects);
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = gbc_milliseconds(PATIENCE_NS);
    options.Stream.Info.SubjectsFilter = filter.text;
    jsStreamInfo *info = NULL;
    assert_int_equal(js_GetStreamInfo(&info, cluster->streams,
                                      gbc_stream_name(cluster, stream).text, &options, NULL),
                     NATS_OK);
    uint64_t count = 0;
    for (int index = 0; info->State.Subjects && index < info->State.Subjects->Count; index++) {
        count += info->State.Subjects->List[index].Msgs;
    }
    jsStreamInfo_Destroy(info);
    return count;
}
