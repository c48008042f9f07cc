/* Tells reach the log once and in order, through full queues and lost acknowledgements. */
#include "actor/send/handle.h"
#include "cluster/send/fixture.h"

#include <string.h>

enum { TELLS_PER_THREAD = 20000 };

static const uint8_t bulk[GB_MAX_MESSAGE_BYTES];

static bool flush_fails_with(const char *words)
{
    return gb_cluster_flush(actors, 0) == GB_ERROR_TIMEOUT && strstr(gb_last_error(), words);
}

static void *tell_in_order(void *user)
{
    const int32_t thread = *(int32_t *)user;
    gb_status status = GB_OK;
    for (int32_t count = 0; count < TELLS_PER_THREAD && status == GB_OK; count++) {
        status = tell((uint64_t)count % ACTORS, count / ACTORS * THREADS + thread);
        if (count % 5000 == 4999 && status == GB_OK) {
            status = gb_cluster_flush(actors, PATIENCE_NS);
        }
    }
    return status ? user : NULL;
}

static void each_threads_messages_are_logged_once_in_order_in_batches_that_fit(void **state)
{
    (void)state;
    begin_with_log(4);
    pthread_t threads[THREADS];
    int32_t numbers[THREADS];
    for (int32_t index = 0; index < THREADS; index++) {
        numbers[index] = index;
        assert_int_equal(pthread_create(&threads[index], NULL, tell_in_order, &numbers[index]), 0);
    }
    for (size_t index = 0; index < THREADS; index++) {
        void *failure = NULL;
        pthread_join(threads[index], &failure);
        assert_null(failure);
    }
    const gb_cluster_actors_stats counts = stats();
    assert_int_equal(counts.acknowledged, THREADS * TELLS_PER_THREAD);
    assert_int_equal(counts.queued + counts.queued_bytes, 0);

    int32_t seen[ACTORS][THREADS] = {{0}};
    size_t total = 0;
    for (uint64_t batch = 0; batch < counts.batches; batch++) {
        const gbc_run *run = owner_next(&owner)->runs;
        for (size_t index = 0; index < run->count; index++, total++) {
            const int32_t amount = amount_at(run, index);
            assert_int_equal(gbc_shard_of(run->ids[index], 4), owner.shard);
            assert_int_equal(amount / THREADS, seen[run->ids[index]][amount % THREADS]++);
        }
    }
    assert_int_equal(total, THREADS * TELLS_PER_THREAD);
    finish();
}

static void a_tell_goes_without_a_flush_and_says_where_the_log_had_got_to(void **state)
{
    (void)state;
    begin_with_log(1);
    assert_ok(tell(7, 1));
    assert_int_equal(owner_next(&owner)->runs[0].ids[0], 7);
    assert_ok(gb_cluster_actors_close(actors, PATIENCE_NS));

    const uint64_t first_sender = owner.batch->head.sender;
    assert_ok(gb_cluster_actors_open(owner.cluster, OWNED_TYPE, PATIENCE_NS, &actors));
    assert_ok(tell(7, 2));
    do {
        owner.numbers[0] = 0;
    } while (owner_next(&owner)->head.sender == first_sender);
    assert_true(owner.batch->head.after > 0);
    finish();
}

static void bad_calls_are_refused_and_queue_nothing(void **state)
{
    (void)state;
    begin(1);
    const int32_t amount = 1;
    int32_t small = 0;
    gb_kind kind = 0;
    gb_cluster_actors *other = NULL;
    assert_fails(gb_cluster_actors_open(owner.cluster, "a.b", 0, &other), GB_ERROR_NOT_FOUND,
                 "no worker has offered the actor type 'a.b'");
    assert_fails(gb_cluster_actors_open(owner.cluster, "", PATIENCE_NS, &other),
                 GB_ERROR_INVALID_ARGUMENT, "an ID");
    assert_fails(gb_cluster_tell(NULL, 1, ADD, GB_BYTES(amount), 0), GB_ERROR_INVALID_ARGUMENT,
                 "NULL");
    assert_fails(gb_cluster_tell(actors, 1, 2, GB_BYTES(amount), 0), GB_ERROR_NOT_FOUND, "kind 2");
    assert_fails(gb_cluster_tell(actors, 1, ADD, GB_BYTES(bulk), 0), GB_ERROR_INVALID_ARGUMENT,
                 "'add' has 4 bytes, and not 1024");
    assert_fails(gb_cluster_tell(actors, 1, ADD, NULL, 4, 0), GB_ERROR_INVALID_ARGUMENT, "NULL");
    assert_fails(gb_cluster_ask(actors, 1, ADD, GB_BYTES(amount), GB_BYTES(small), NULL, 0),
                 GB_ERROR_INVALID_ARGUMENT, "reply of 'add' has 8 bytes");
    assert_fails(gb_cluster_read_state(actors, 1, GB_BYTES(small), 0), GB_ERROR_INVALID_ARGUMENT,
                 "state");
    assert_fails(gb_cluster_tell_batch(actors, GB_DESC(gb_messages, .count = 1), 0, NULL),
                 GB_ERROR_INVALID_ARGUMENT, "no IDs");
    assert_fails(
        gb_cluster_ask_async(actors, GB_DESC(gb_messages, .count = 0), NULL, NULL, 0, NULL),
        GB_ERROR_INVALID_ARGUMENT, "function");
    assert_fails(gb_cluster_find_kind(actors, "new", &kind), GB_ERROR_NOT_FOUND, "'new'");
    assert_int_equal(stats().queued, 0);

    const gb_cluster_type_info *before = NULL;
    const gb_cluster_type_info *after = NULL;
    assert_ok(gb_cluster_actors_get_type(actors, &before));
    owner_add_handler(&owner, "new");
    assert_ok(gb_cluster_find_kind(actors, "new", &kind));
    assert_ok(gb_cluster_actors_get_type(actors, &after));
    assert_true(kind == 2 && before->handler_count == 2 && after->handler_count == 3);
    finish();
}

static bool says_yes(void *user)
{
    return ++*(int *)user > 0;
}

static void a_full_queue_pushes_back_and_waits_can_be_interrupted(void **state)
{
    (void)state;
    begin(2);
    gb_status status = GB_OK;
    size_t taken = 0;
    for (; status == GB_OK; taken += status == GB_OK) {
        status = gb_cluster_tell(actors, taken, BULK, GB_BYTES(bulk), 0);
    }
    assert_status(status, GB_ERROR_BUSY);
    assert_in_range(taken * sizeof bulk, GBC_MOST_QUEUED_BYTES * 9 / 10, GBC_MOST_QUEUED_BYTES);
    assert_fails(gb_cluster_tell(actors, 0, BULK, GB_BYTES(bulk), 1), GB_ERROR_TIMEOUT,
                 "will not take effect");
    assert_int_equal(stats().queued, taken);
    assert_eventually(flush_fails_with("stream not found"));

    int polls = 0;
    gb_cluster_actors *other = NULL;
    gb_set_cluster_interrupt(says_yes, &polls);
    assert_fails(gb_cluster_flush(actors, GB_WAIT_FOREVER), GB_ERROR_TIMEOUT, "still being sent");
    assert_fails(gb_cluster_release_actor(actors, 1, GB_WAIT_FOREVER), GB_ERROR_TIMEOUT,
                 "not queued");
    assert_status(gb_cluster_actors_open(owner.cluster, "b", GB_WAIT_FOREVER, &other),
                  GB_ERROR_NOT_FOUND);
    assert_fails(gb_cluster_actors_close(actors, GB_WAIT_FOREVER), GB_ERROR_TIMEOUT,
                 "once or not at all");
    gb_set_cluster_interrupt(NULL, NULL);
    assert_int_equal(polls, 4);
    owner_stop(&owner);
}

static void a_batch_is_tried_until_a_full_stream_has_room(void **state)
{
    (void)state;
    begin(1);
    owner_make_log(&owner, 512, true);
    assert_ok(gb_cluster_tell(actors, 1, BULK, GB_BYTES(bulk), 0));
    assert_eventually(flush_fails_with("the log's stream refuses"));
    assert_ok(tell(1, 5));
    owner_make_log(&owner, NO_LIMIT, true);
    assert_ok(gb_cluster_flush(actors, PATIENCE_NS));
    assert_int_equal(owner_next(&owner)->runs[0].kind, BULK);
    assert_int_equal(amount_at(owner_next(&owner)->runs, 0), 5);
    assert_true(stats().retries > 0);
    finish();
}

/* As if the connection had dropped and come back. */
static void hint_at_losses(void)
{
    owner.cluster->reconnections++;
}

static void a_batch_whose_acknowledgement_is_lost_is_repeated_unchanged(void **state)
{
    (void)state;
    begin(1);
    owner_make_log(&owner, NO_LIMIT, false);
    assert_ok(tell(1, 5));
    owner_next(&owner);
    assert_ok(tell(1, 6));
    assert_true(flush_fails_with("2 messages"));
    owner_make_log(&owner, NO_LIMIT, true);
    assert_ok(gb_cluster_flush(actors, PATIENCE_NS));
    assert_int_equal(amount_at(owner_next(&owner)->runs, 0), 6);
    assert_true(owner.repeats > 0);
    assert_int_equal(stats().acknowledged, 2);
    finish();
}

static void a_batch_that_its_shard_may_have_forgotten_is_reported(void **state)
{
    (void)state;
    begin(1);
    owner_make_log(&owner, NO_LIMIT, false);
    assert_ok(tell(1, 5));
    owner_next(&owner);
    gbc_publisher_assume_kept(actors->publisher, 0);
    owner_make_log(&owner, NO_LIMIT, true);
    hint_at_losses();
    assert_fails(gb_cluster_flush(actors, PATIENCE_NS), GB_ERROR_DATA_LOST, "once or not at all");
    assert_int_equal(stats().acknowledged, 0);
    assert_status(gb_cluster_actors_close(actors, PATIENCE_NS), GB_ERROR_DATA_LOST);
    owner_stop(&owner);
}

static void messages_outlast_a_restart_of_the_server(void **state)
{
    (void)state;
    begin_with_log(1);
    assert_ok(tell(1, 0));
    assert_ok(gb_cluster_flush(actors, PATIENCE_NS));
    assert_ok(tell(1, 1));
    server_halt(&server, SIGTERM);
    assert_ok(tell(1, 2));
    assert_eventually(flush_fails_with("no connection"));
    server_resume(&server);
    assert_ok(gb_cluster_flush(actors, PATIENCE_NS));
    for (int32_t wanted = 0; wanted < 3;) {
        const gbc_run *run = owner_next(&owner)->runs;
        for (size_t index = 0; index < run->count; index++) {
            assert_int_equal(amount_at(run, index), wanted++);
        }
    }
    finish();
}

static void count_outcome(void *user, gb_status status)
{
    ((atomic_int *)user)[status == GB_OK]++;
}

static void a_shards_dropped_batches_do_not_hold_up_anothers(void **state)
{
    (void)state;
    begin(1);
    atomic_int outcomes[2] = {0}; /* dropped, and logged */
    for (uint64_t index = 0; index < 6; index++) {
        gbc_writer batch = {0};
        gbc_draft_write(&(gbc_draft){0},
                        &(gbc_batch_head){.sender = index % 2, .number = index / 2 + 1}, &batch);
        assert_ok(
            gbc_publisher_post(actors->publisher, index % 2, 0, &batch, count_outcome, outcomes));
    }
    gbc_publisher_drop(actors->publisher, 0);
    assert_int_equal(outcomes[0], 3);
    owner_make_log(&owner, NO_LIMIT, true);
    assert_eventually(outcomes[1] == 3);
    for (int count = 0; count < 3; count++) {
        assert_int_equal(owner_next(&owner)->head.sender, 1);
    }
    finish();
}

int run_tell_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_outlast_a_restart_of_the_server),
        cmocka_unit_test(each_threads_messages_are_logged_once_in_order_in_batches_that_fit),
        cmocka_unit_test(a_tell_goes_without_a_flush_and_says_where_the_log_had_got_to),
        cmocka_unit_test(bad_calls_are_refused_and_queue_nothing),
        cmocka_unit_test(a_full_queue_pushes_back_and_waits_can_be_interrupted),
        cmocka_unit_test(a_batch_is_tried_until_a_full_stream_has_room),
        cmocka_unit_test(a_batch_whose_acknowledgement_is_lost_is_repeated_unchanged),
        cmocka_unit_test(a_batch_that_its_shard_may_have_forgotten_is_reported),
        cmocka_unit_test(a_shards_dropped_batches_do_not_hold_up_anothers),
    };
    return cmocka_run_group_tests_name("tell", tests, NULL, NULL);
}
