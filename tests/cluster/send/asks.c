/* Replies and records reach their callers once, from a played owner and from a real one. */
#include "actor/send/handle.h"
#include "cluster/send/fixture.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct heard {
    atomic_int count;
    gb_result last; /* the rest can be read once `count` has risen */
    int64_t value;
    char sentence[512];
} heard;

static void hear(void *user, const gb_result *result)
{
    heard *seen = user;
    seen->last = *result;
    seen->value = result->size_bytes == sizeof seen->value ? *(const int64_t *)result->bytes : 0;
    snprintf(seen->sentence, sizeof seen->sentence, "%s", result->status ? gb_last_error() : "");
    seen->count++;
}

static gb_status ask_later(gb_result_function on_reply, heard *seen, uint64_t reply_timeout_ns)
{
    return gb_cluster_ask_async(actors,
                                GB_DESC(gb_messages, .kind = ADD, .count = 1, .ids = &(uint64_t){7},
                                        .messages = &(int32_t){1}, .message_bytes = sizeof(int32_t),
                                        .tags = &(uint64_t){99},
                                        .reply_timeout_ns = reply_timeout_ns),
                                on_reply, seen, 0, NULL);
}

static uint64_t next_ask(void)
{
    return owner_next_of(&owner, GBC_ASK)->head.number;
}

static void reply_with(uint64_t number, uint32_t index, int64_t value)
{
    owner_reply(&owner, number,
                (gbc_actor_reply){.index = index, .bytes = &value, .size_bytes = sizeof value});
}

static void refuse_with(uint64_t number, uint32_t index, gb_status status, int32_t code)
{
    owner_reply(&owner, number, (gbc_actor_reply){.index = index, .status = status, .code = code});
}

static void *play_owner(void *user)
{
    uint64_t number = next_ask();
    reply_with(number, owner.run->first, 42);
    number = next_ask();
    refuse_with(number, owner.run->first, GB_ERROR_HANDLER, -5);
    number = next_ask();
    reply_with(number, owner.run->first + 2, 30);
    refuse_with(number, owner.run->first + 1, GB_ERROR_HANDLER, 8);
    reply_with(number, owner.run->first, 10);
    number = next_ask();
    owner_reply(&owner, number,
                (gbc_actor_reply){.index = owner.run->first, .bytes = "x", .size_bytes = 1});
    refuse_with(owner_next_of(&owner, GBC_READ)->head.number, GBC_WHOLE_BATCH, GB_ERROR_DATA_LOST,
                0);
    number = owner_next_of(&owner, GBC_READ)->head.number;
    reply_with(number, owner.run->first, 77);
    number = owner_next_of(&owner, GBC_RELEASE)->head.number;
    refuse_with(number, owner.run->first, GB_ERROR_NOT_FOUND, 0);
    return user;
}

static void each_waiting_call_gets_its_own_reply_or_refusal(void **state)
{
    (void)state;
    begin_with_log(1);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, play_owner, NULL), 0);
    const int32_t amounts[3] = {0};
    int64_t totals[3] = {0};
    int32_t code = 0;
    assert_ok(tell(7, 1));
    assert_ok(gb_cluster_ask(actors, 7, ADD, amounts, 4, totals, 8, &code, PATIENCE_NS));
    assert_int_equal(totals[0], 42);
    assert_fails(gb_cluster_ask(actors, 7, ADD, amounts, 4, GB_NO_BYTES, &code, PATIENCE_NS),
                 GB_ERROR_HANDLER, "code -5");
    assert_int_equal(code, -5);

    gb_status statuses[3];
    const gb_messages *batch = GB_DESC(gb_messages, .count = 3, .ids = (uint64_t[]){1, 2, 3},
                                       .messages = amounts, .message_bytes = sizeof *amounts);
    assert_fails(gb_cluster_ask_batch(actors, batch, totals, 8, statuses, NULL, PATIENCE_NS),
                 GB_ERROR_HANDLER, "actor 2 ");
    assert_true(statuses[0] == GB_OK && statuses[1] == GB_ERROR_HANDLER && statuses[2] == GB_OK);
    assert_true(totals[0] == 10 && totals[2] == 30);
    assert_fails(gb_cluster_ask(actors, 7, ADD, amounts, 4, totals, 8, NULL, PATIENCE_NS),
                 GB_ERROR_DAMAGED, "wrong size");
    assert_ok(gb_cluster_read_state(actors, 7, totals, 8, PATIENCE_NS));
    assert_int_equal(totals[0], 77);
    assert_fails(gb_cluster_release_actor(actors, 7, PATIENCE_NS), GB_ERROR_NOT_FOUND,
                 "no such actor");
    pthread_join(thread, NULL);
    finish();
}

static void late_repeated_and_fenced_replies_are_dropped(void **state)
{
    (void)state;
    begin(1);
    const int32_t amount = 1;
    int64_t total = 0;
    assert_fails(gb_cluster_ask(actors, 7, ADD, GB_BYTES(amount), GB_BYTES(total), NULL, 1),
                 GB_ERROR_TIMEOUT, "may yet take effect");
    owner_make_log(&owner, NO_LIMIT, true);
    owner.epoch = 2;
    reply_with(next_ask(), 0, 1);
    assert_eventually(stats().dropped_replies == 1);
    assert_int_equal(total, 0);

    heard seen = {0};
    assert_ok(ask_later(hear, &seen, 0));
    const uint64_t number = next_ask();
    assert_int_equal(owner.batch->head.answered_below, number);
    owner.epoch = 1;
    reply_with(number, 0, 2);
    gbc_writer garbage = {0};
    gbc_writer_begin(&garbage, GBC_FORM_ACTOR_REPLIES);
    owner_send(&owner, owner.batch->head.inbox, &garbage);
    owner.epoch = 3;
    reply_with(number, 0, 3);
    reply_with(number, 0, 4);
    assert_eventually(stats().dropped_replies == 3 && seen.count == 1);
    assert_true(seen.value == 3 && seen.last.tag == 99 && seen.last.actor == 7);

    assert_ok(ask_later(hear, &seen, GBC_MILLISECOND));
    assert_eventually(seen.count == 2);
    assert_int_equal(seen.last.status, GB_ERROR_TIMEOUT);
    assert_contains(seen.sentence, "had not replied when the time ran out");
    assert_int_equal(stats().timeouts, 2);
    finish();
    assert_int_equal(seen.count, 2);
}

static void a_lost_reply_is_asked_for_again_and_its_ask_is_not(void **state)
{
    (void)state;
    begin_with_log(1);
    heard seen = {0};
    assert_ok(ask_later(hear, &seen, 0));
    const uint64_t number = next_ask();
    const gbc_batch *recall = owner_next(&owner);
    assert_true(recall->entry_count == 1 && recall->runs[0].action == GBC_RECALL);
    assert_true(recall->runs[0].ids[0] == number && recall->head.answered_below == number);
    refuse_with(number, GBC_WHOLE_BATCH, GB_ERROR_DATA_LOST, 0);
    assert_eventually(seen.count == 1);
    assert_contains(seen.sentence, "has taken effect, but its reply is lost");
    finish();
}

static void hear_and_try_to_wait(void *user, const gb_result *result)
{
    const bool is_refused = gb_cluster_flush(actors, PATIENCE_NS) == GB_ERROR_BUSY &&
                            gb_cluster_release_actor(actors, 1, PATIENCE_NS) == GB_ERROR_BUSY &&
                            gb_cluster_subscribe(actors, NULL, NULL) == GB_ERROR_BUSY &&
                            gb_cluster_actors_close(actors, PATIENCE_NS) == GB_ERROR_BUSY;
    ((heard *)user)->count += is_refused && tell(result->actor, 123) == GB_OK;
}

static void closing_waits_for_callbacks_and_for_what_they_send(void **state)
{
    (void)state;
    begin_with_log(1);
    heard seen = {0};
    assert_ok(ask_later(hear_and_try_to_wait, &seen, 0));
    reply_with(next_ask(), 0, 1);
    assert_ok(gb_cluster_actors_close(actors, PATIENCE_NS));
    assert_int_equal(seen.count, 1);
    owner_next_of(&owner, GBC_TELL);
    assert_int_equal(amount_at(owner.run, 0), 123);
    owner_stop(&owner);
}

static void awaited_replies_are_bounded_and_closing_cancels_each_once(void **state)
{
    (void)state;
    begin_with_log(2);
    enum { COUNT = GBC_MOST_AWAITED_BYTES / GB_MAX_MESSAGE_BYTES };
    uint64_t *zeros = checked_calloc((size_t)COUNT * GB_MAX_MESSAGE_BYTES);
    const gb_messages *batch = GB_DESC(gb_messages, .kind = BULK, .count = COUNT, .ids = zeros,
                                       .messages = zeros, .message_bytes = GB_MAX_MESSAGE_BYTES);
    heard seen = {0};
    size_t taken = 0;
    assert_fails(gb_cluster_ask_async(actors, batch, hear, &seen, 0, &taken), GB_ERROR_BUSY,
                 "too many replies");
    free(zeros);
    assert_in_range(taken, COUNT / 2, COUNT - 1);
    assert_ok(tell(1, 1));
    assert_ok(gb_cluster_flush(actors, PATIENCE_NS));
    assert_fails(gb_cluster_actors_close(actors, 0), GB_ERROR_TIMEOUT,
                 "all messages are in the log");
    assert_int_equal(seen.count, taken);
    assert_true(seen.last.status == GB_ERROR_CANCELLED && seen.last.tag == taken - 1);
    assert_contains(seen.sentence, "is in the log, and takes effect");
    owner_stop(&owner);
}

static void nothing_waits_for_a_connection_that_has_ended_for_good(void **state)
{
    (void)state;
    begin_with_log(1);
    heard seen = {0};
    assert_ok(ask_later(hear, &seen, 0));
    assert_ok(gb_cluster_flush(actors, PATIENCE_NS));
    natsConnection_Close(owner.cluster->connection);
    tell(1, 1); /* it is refused only if a recall has already found out */
    assert_fails(gb_cluster_flush(actors, PATIENCE_NS), GB_ERROR_INVALID_ARGUMENT, "for good");
    assert_fails(tell(1, 1), GB_ERROR_INVALID_ARGUMENT, "not queued");
    assert_status(gb_cluster_actors_close(actors, PATIENCE_NS), GB_ERROR_INVALID_ARGUMENT);
    assert_true(seen.count == 1 && seen.last.status == GB_ERROR_CANCELLED);
    assert_contains(seen.sentence, "NATS ended the connection; the message is in the log");
    owner_stop(&owner);
}

static void emit(uint64_t epoch, uint64_t position, int64_t value)
{
    gbc_token type;
    assert_ok(gbc_token_from(OWNED_TYPE, &type));
    gbc_writer writer = {0};
    gbc_records_begin(&writer, &(gbc_records_head){.epoch = epoch, .position = position});
    gbc_put_record(
        &writer, &(gbc_record){.actor = 7, .tag = 3, .bytes = &value, .size_bytes = sizeof value});
    owner_send(&owner, gbc_records_subject(owner.cluster, &type).text, &writer);
}

static void add_up(void *user, const gb_result *result)
{
    const bool is_right =
        result->kind == GB_RESULT_RECORD && result->actor == 7 && result->tag == 3;
    *(_Atomic int64_t *)user += is_right ? *(const int64_t *)result->bytes : -1000;
}

static void records_come_once_though_a_replay_or_a_fenced_owner_repeats_them(void **state)
{
    (void)state;
    begin(1);
    _Atomic int64_t sum = 0;
    assert_ok(gb_cluster_subscribe(actors, add_up, (void *)&sum));
    emit(1, 5, 1);
    emit(1, 5, 2);
    emit(2, 5, 4);
    emit(1, 6, 8);
    emit(2, 6, 16);
    assert_eventually(atomic_load(&sum) >= 16);
    assert_ok(gb_cluster_subscribe(actors, NULL, NULL));
    emit(2, 7, 32);
    assert_int_equal(stats().records, 3);
    finish();
    assert_int_equal(sum, 1 + 2 + 16);
}

/* ---- With a real worker ---- */

static atomic_bool has_restarted;

static void add(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    *(int64_t *)reply = *(int64_t *)self += *(const int32_t *)message;
}

/* Each thread has actors of its own, and so knows every total. */
static void *converse(void *user)
{
    const uint64_t first = *(uint64_t *)user * ACTORS;
    const int32_t amount = 2;
    for (int64_t round = 0, rounds_after = 0; rounds_after < ACTORS; round++) {
        rounds_after += has_restarted;
        const uint64_t id = first + (uint64_t)round % ACTORS;
        const int64_t wanted = (round / ACTORS + 1) * 3;
        int64_t total = wanted;
        gb_status status = tell(id, 1);
        status = status ? status
                        : gb_cluster_ask(actors, id, ADD, GB_BYTES(amount), GB_BYTES(total), NULL,
                                         PATIENCE_NS);
        if (status == GB_ERROR_DATA_LOST) {
            status = gb_cluster_read_state(actors, id, GB_BYTES(total), PATIENCE_NS);
        }
        if (status || total != wanted) {
            fprintf(stderr, "%d is not %d: %s\n", (int)total, (int)wanted, gb_last_error());
            return user;
        }
    }
    return NULL;
}

static void threads_get_exact_replies_through_a_restart_of_the_server(void **state)
{
    (void)state;
    test_server roomy; /* a worker needs a larger max_payload */
    server_start(&roomy, "");
    gb_runtime *runtime = cpu_runtime();
    assert_ok(gb_actor_type_register(
        runtime, GB_DESC(gb_actor_type_desc, .id = "counter", .state_bytes = 8,
                         GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "add", .function = add,
                                             .message_bytes = 4, .reply_bytes = 8)))));
    gb_cluster *host = connect_to(roomy.url, "real");
    gb_cluster *client = connect_to(roomy.url, "real");
    gb_worker *worker = NULL;
    assert_ok(gb_worker_start(host, runtime, GB_DESC(gb_worker_desc, .shards = 2), &worker));
    assert_ok(gb_cluster_actors_open(client, "counter", PATIENCE_NS, &actors));
    pthread_t threads[THREADS];
    uint64_t numbers[THREADS];
    for (size_t index = 0; index < THREADS; index++) {
        numbers[index] = index;
        assert_int_equal(pthread_create(&threads[index], NULL, converse, &numbers[index]), 0);
    }
    assert_eventually(stats().acknowledged > 200);
    server_halt(&roomy, SIGTERM);
    server_resume(&roomy);
    has_restarted = true;
    for (size_t index = 0; index < THREADS; index++) {
        void *failure = NULL;
        pthread_join(threads[index], &failure);
        assert_null(failure);
    }
    assert_ok(gb_cluster_actors_close(actors, PATIENCE_NS));
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(client);
    gb_cluster_release(host);
    assert_ok(gb_runtime_destroy(runtime));
    server_remove(&roomy);
}

int run_ask_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_waiting_call_gets_its_own_reply_or_refusal),
        cmocka_unit_test(late_repeated_and_fenced_replies_are_dropped),
        cmocka_unit_test(a_lost_reply_is_asked_for_again_and_its_ask_is_not),
        cmocka_unit_test(closing_waits_for_callbacks_and_for_what_they_send),
        cmocka_unit_test(awaited_replies_are_bounded_and_closing_cancels_each_once),
        cmocka_unit_test(nothing_waits_for_a_connection_that_has_ended_for_good),
        cmocka_unit_test(records_come_once_though_a_replay_or_a_fenced_owner_repeats_them),
        cmocka_unit_test(threads_get_exact_replies_through_a_restart_of_the_server),
    };
    return cmocka_run_group_tests_name("ask", tests, NULL, NULL);
}
