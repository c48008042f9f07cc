/* A worker in this process meets bad settings, damaged state and full streams. */
#include "actor/shard/claim.h"
#include "cluster/shard/cases.h"
#include "cluster/shard/ledger.h"

#include <stdio.h>
#include <string.h>

typedef struct scene {
    gb_cluster *cluster;
    gb_runtime *runtime;
    gb_worker *worker;
    const char *_Atomic awaited; /* words that the log should come to have */
    atomic_int awaited_level;    /* 0 until it has */
} scene;

static scene now;

static void hear(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)user;
    (void)component;
    const char *awaited = now.awaited;
    if (awaited && strstr(message, awaited)) {
        now.awaited_level = (int)level;
    }
}

static void await_words(const char *words)
{
    now.awaited = words;
    now.awaited_level = 0;
}

static void begin(const char *cluster)
{
    now.runtime = ledger_runtime();
    assert_ok(gb_cluster_connect(
        GB_DESC(gb_cluster_desc, .url = server.url, .name = cluster, .log = hear), &now.cluster));
}

static gb_status start_with(gb_worker_desc desc)
{
    desc.struct_size = sizeof desc;
    desc.flags = GB_WORKER_NO_KERNELS;
    desc.lease_ns = GBC_LONGEST_LEASE_NS;
    desc.checkpoint_interval_ns = SHORT_INTERVAL_NS;
    return gb_worker_start(now.cluster, now.runtime, &desc, &now.worker);
}

static void start(uint32_t shards)
{
    assert_ok(start_with((gb_worker_desc){.shards = shards}));
}

static void stop(void)
{
    assert_ok(gb_worker_stop(now.worker, PATIENCE_NS));
    now.worker = NULL;
}

static void end(void)
{
    stop();
    gb_cluster_release(now.cluster);
    gb_runtime_destroy(now.runtime);
}

static void open_load(ledger_load *load)
{
    load_open(load, gbc_cluster_retain(now.cluster));
}

/* As an operator would. */
static void limit_stream(const char *what, int64_t most_messages, jsDiscardPolicy discard)
{
    jsStreamInfo *info = NULL;
    jsCtx *streams = now.cluster->streams;
    assert_int_equal(
        js_GetStreamInfo(&info, streams, gbc_stream_name(now.cluster, what).text, NULL, NULL),
        NATS_OK);
    info->Config->MaxMsgs = most_messages;
    info->Config->Discard = discard;
    assert_int_equal(js_UpdateStream(NULL, streams, info->Config, NULL, NULL), NATS_OK);
    jsStreamInfo_Destroy(info);
}

static void a_worker_that_disagrees_with_the_cluster_is_refused(void **state)
{
    (void)state;
    begin("refused");
    assert_fails(start_with((gb_worker_desc){.shards = 4097}), GB_ERROR_INVALID_ARGUMENT, "4096");
    assert_fails(start_with((gb_worker_desc){.types = (const char *[]){"none"}, .type_count = 1}),
                 GB_ERROR_NOT_FOUND, "none");
    start(2);
    stop();
    assert_fails(start_with((gb_worker_desc){.shards = 3}), GB_ERROR_MISMATCH, "has 2 shards");
    assert_fails(start_with((gb_worker_desc){.schema = 1}), GB_ERROR_MISMATCH, "schema");
    limit_stream("log", 1000, js_DiscardOld);
    assert_fails(start_with((gb_worker_desc){0}), GB_ERROR_MISMATCH, "discard policy old");
    limit_stream("log", 1000, js_DiscardNew);
    start(0);
    end();
}

static void a_log_that_a_restart_would_empty_is_refused(void **state)
{
    (void)state;
    begin("memory");
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = "gb-memory-log";
    config.Subjects = (const char *[]){"gb.memory.log.>"};
    config.SubjectsLen = 1;
    config.Storage = js_MemoryStorage;
    assert_int_equal(js_AddStream(NULL, now.cluster->streams, &config, NULL, NULL), NATS_OK);
    assert_fails(start_with((gb_worker_desc){0}), GB_ERROR_MISMATCH, "storage in memory");
    end();
}

static void count_types(void *user, const gb_worker_info *info)
{
    *(size_t *)user += info->type_count;
}

static void a_worker_offers_just_the_types_that_it_is_told_to(void **state)
{
    (void)state;
    begin("chosen");
    assert_ok(gb_actor_type_register_source(now.runtime, "other",
                                            "void f(gb_context *cx, int *self) {}"));
    assert_ok(start_with((gb_worker_desc){
        .types = (const char *[]){"ledger", "ledger"}, .type_count = 2, .shards = 1}));
    size_t count = 0;
    assert_ok(gb_cluster_list_workers(now.cluster, count_types, &count));
    assert_int_equal(count, 1);
    gb_cluster_actors *actors = NULL;
    assert_status(gb_cluster_actors_open(now.cluster, "other", 0, &actors), GB_ERROR_NOT_FOUND);
    end();
}

static void purge(const char *stream)
{
    assert_int_equal(
        js_PurgeStream(now.cluster->streams, gbc_stream_name(now.cluster, stream).text, NULL, NULL),
        NATS_OK);
}

static void rewrite_record(const void *bytes, size_t size_bytes)
{
    const gbc_subject key = gbc_shard_key(&(gbc_token){"ledger"}, 0);
    gbc_entry entry;
    assert_ok(gbc_bucket_get(now.cluster, GBC_ACTORS_BUCKET, key.text, PATIENCE_NS, &entry));
    assert_ok(gbc_bucket_swap(now.cluster, GBC_ACTORS_BUCKET, key.text,
                              &(gbc_writer){.bytes = (uint8_t *)bytes, .size_bytes = size_bytes},
                              PATIENCE_NS, &entry.revision));
    gbc_entry_free(&entry);
}

/* With one shard, which has a checkpoint and no worker. */
static void begin_with_state(const char *cluster, ledger_load *load)
{
    begin(cluster);
    start(1);
    open_load(load);
    load_send(load, 3);
    assert_exact(load);
    stop();
}

static void count_shards(void *user, const gb_worker_info *info)
{
    *(uint32_t *)user += info->types[0]->shards;
}

static void assert_shard_stops(const char *words)
{
    await_words(words);
    start(1);
    assert_eventually(now.awaited_level == GB_LOG_ERROR);
    uint32_t shards = 0;
    assert_ok(gb_cluster_list_workers(now.cluster, count_shards, &shards));
    assert_int_equal(shards, 0);
}

static void a_shard_that_has_lost_its_checkpoint_stops(void **state)
{
    (void)state;
    static ledger_load load;
    begin_with_state("no-state", &load);
    purge("state");
    assert_shard_stops("shard 0 of 'ledger' is stopped: its checkpoint lacks message");
    uint64_t book[HOPS + 1];
    assert_status(gb_cluster_read_state(load.reader, 1, GB_BYTES(book), 50 * GBC_MILLISECOND),
                  GB_ERROR_TIMEOUT);
    load_close(&load);
    end();
}

static void a_shard_that_has_lost_its_log_stops(void **state)
{
    (void)state;
    static ledger_load load;
    begin_with_state("no-log", &load);
    purge("log");
    assert_shard_stops("is stopped: gb-no-log-log has lost message");
    load_close(&load);
    end();
}

static void a_shard_with_a_bad_record_stops_until_that_is_put_right(void **state)
{
    (void)state;
    static ledger_load load;
    begin_with_state("no-record", &load);
    gbc_entry good;
    assert_ok(gbc_bucket_get(now.cluster, GBC_ACTORS_BUCKET, "shard.ledger.0", PATIENCE_NS, &good));
    rewrite_record(good.bytes, good.size_bytes - 1);
    assert_shard_stops("is stopped: a shard's record");
    stop();
    rewrite_record("", 0);
    assert_shard_stops("its record, shard.ledger.0, is gone");
    load_send(&load, 2);
    rewrite_record(good.bytes, good.size_bytes);
    gbc_entry_free(&good);
    assert_exact(&load);
    load_close(&load);
    end();
}

/* The log has room for one round beside the entry that stays, so none for that round's tells. */
static void a_full_log_holds_messages_up_and_loses_none(void **state)
{
    (void)state;
    static ledger_load load;
    begin_with_state("full-log", &load);
    limit_stream("log", 2, js_DiscardNew);
    load_send(&load, 1);
    assert_ok(gb_cluster_flush(load.sender, PATIENCE_NS));
    load_send(&load, 1);
    assert_status(gb_cluster_flush(load.sender, 20 * GBC_MILLISECOND), GB_ERROR_TIMEOUT);
    start(1);
    assert_ok(gb_cluster_flush(load.sender, PATIENCE_NS));
    stop();
    limit_stream("log", -1, js_DiscardNew);
    start(1);
    assert_exact(&load);
    load_close(&load);
    end();
}

static void a_shard_goes_on_and_is_handed_over_when_checkpoints_have_no_room(void **state)
{
    (void)state;
    static ledger_load load;
    begin_with_state("full-state", &load);
    limit_stream("state", 1, js_DiscardNew);
    await_words("cannot store a checkpoint");
    start(1);
    load_send(&load, 2);
    assert_exact(&load);
    assert_eventually(now.awaited_level != 0);
    stop();
    start(1);
    assert_exact(&load);
    limit_stream("state", -1, js_DiscardNew);
    assert_eventually(stored_count(now.cluster, "log", "log.>") == 1);
    load_close(&load);
    end();
}

static void set_quota(const char *size)
{
    char tenants[64];
    gb_policy *policy = NULL;
    snprintf(tenants, sizeof tenants, "[{name: default, memory_quota: %s}]", size);
    assert_ok(gb_runtime_get_policy(now.runtime, &policy));
    assert_ok(gb_policy_set(policy, "tenants", tenants));
    assert_ok(gb_policy_set(policy, "log.level", "off"));
    assert_ok(gb_runtime_set_policy(now.runtime, policy));
    gb_policy_destroy(policy);
}

/* The ring fails in the middle of an entry, when new actors find no room. Rounds that it has
 * handled are in no checkpoint, or in some shards' and not in others'. */
static void shards_are_loaded_again_when_their_ring_has_failed(void **state)
{
    (void)state;
    enum { NEWCOMERS = 5000 };
    static uint64_t ids[NEWCOMERS];
    static uint64_t postings[NEWCOMERS][2];
    static uint64_t books[NEWCOMERS][HOPS + 1];
    for (size_t i = 0; i < NEWCOMERS; i++) {
        ids[i] = ACTORS + i;
        postings[i][0] = 1;
        postings[i][1] = HOPS - 1; /* which is passed on to nobody */
    }
    begin("ring");
    start(SHARDS);
    ledger_load load;
    open_load(&load);
    load_send(&load, 10);
    assert_exact(&load);

    await_words("go back to their checkpoints");
    set_quota("1KiB");
    load_send(&load, 10);
    assert_ok(
        gb_cluster_tell_batch(load.sender,
                              GB_DESC(gb_messages, .kind = load.add, .count = NEWCOMERS, .ids = ids,
                                      .messages = postings, .message_bytes = sizeof *postings),
                              PATIENCE_NS, NULL));
    load_send(&load, 10);
    assert_eventually(now.awaited_level == GB_LOG_ERROR);
    set_quota("auto");

    assert_exact(&load);
    assert_ok(gb_cluster_ask_batch(
        load.sender, GB_DESC(gb_messages, .kind = load.peek, .count = NEWCOMERS, .ids = ids), books,
        sizeof *books, NULL, NULL, PATIENCE_NS));
    for (size_t i = 0; i < NEWCOMERS; i++) {
        assert_same_bytes(books[i], ((const uint64_t[HOPS + 1]){[HOPS - 1] = 1}), sizeof *books);
    }
    load_close(&load);
    end();
}

int main(void)
{
    const struct CMUnitTest troubles[] = {
        cmocka_unit_test(a_worker_that_disagrees_with_the_cluster_is_refused),
        cmocka_unit_test(a_log_that_a_restart_would_empty_is_refused),
        cmocka_unit_test(a_worker_offers_just_the_types_that_it_is_told_to),
        cmocka_unit_test(a_shard_that_has_lost_its_checkpoint_stops),
        cmocka_unit_test(a_shard_that_has_lost_its_log_stops),
        cmocka_unit_test(a_shard_with_a_bad_record_stops_until_that_is_put_right),
        cmocka_unit_test(a_full_log_holds_messages_up_and_loses_none),
        cmocka_unit_test(a_shard_goes_on_and_is_handed_over_when_checkpoints_have_no_room),
        cmocka_unit_test(shards_are_loaded_again_when_their_ring_has_failed),
    };
    server_start(&server, "");
    int failures = run_format_cases();
    failures += run_storage_cases();
    failures += cmocka_run_group_tests(troubles, NULL, NULL);
    server_remove(&server);
    return failures;
}
