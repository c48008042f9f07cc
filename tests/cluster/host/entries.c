/* What each kind of entry does to a shard. */
#include "fixture.h"

#include "actor/host/pack.h"
#include "actor/host/senders.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static void assert_skipped(const worker *self, uint64_t number, gb_status status, const char *words)
{
    const gbc_actor_reply reply = reply_to(self, number, GBC_WHOLE_BATCH);
    assert_int_equal(reply.status, status);
    assert_contains(formatted("%.*s", (int)reply.size_bytes, (const char *)reply.bytes), words);
    assert_contains(first_output(self, GBC_OUTPUT_WARNING)->bytes, words);
}

static void a_batch_takes_effect_in_order(void **state)
{
    (void)state;
    worker *self = WORKER(.is_reversed = true);
    const uint64_t id = id_in(2, 0);
    put(GBC_READ, 0, id, 0);
    put(GBC_TELL, FOLD, id, 1);
    put(GBC_ASK, FOLD, id, 2);
    put(GBC_ASK, FOLD, id, UNLUCKY);
    put(GBC_READ, 0, id, 0);
    put(GBC_RELEASE, 0, id, 0);
    put(GBC_RELEASE, 0, id, 0);
    put(GBC_ASK, FOLD, id, 4);
    put(GBC_ASK, LEAVE, id, 0);
    put(GBC_ASK, FOLD, id, 5);
    LOG(2, .number = 1);
    assert_ok(catch_up(self));
    assert_int_equal(reply_to(self, 1, 0).status, GB_ERROR_NOT_FOUND);
    assert_int_equal(value_of(reply_to(self, 1, 2)), 1000005);
    assert_int_equal(reply_to(self, 1, 3).status, GB_ERROR_HANDLER);
    assert_int_equal(reply_to(self, 1, 3).code, -UNLUCKY);
    assert_int_equal(value_of(reply_to(self, 1, 4)), UINT64_C(1000005) * 1000003 + UNLUCKY);
    assert_int_equal(reply_to(self, 1, 5).status, GB_OK);
    assert_int_equal(reply_to(self, 1, 6).status, GB_ERROR_NOT_FOUND);
    assert_int_equal(value_of(reply_to(self, 1, 7)), 4);
    assert_int_equal(value_of(reply_to(self, 1, 9)), 5);
    assert_int_equal(self->output_count, 1);
    assert_int_equal(gbc_host_position(self->host, 2), 1);
}

static void a_repeat_is_dropped_and_its_replies_can_be_recalled(void **state)
{
    (void)state;
    worker *self = WORKER(0);
    const uint64_t id = id_in(0, 0);
    static const uint64_t numbers[] = {1, 1, 5, 1, 4, 5};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        put(GBC_ASK, FOLD, id, numbers[i]);
        LOG(0, .number = numbers[i]);
    }
    put(GBC_TELL, FOLD, id, 0);
    LOG(0, .sender = CLIENT + 1, .number = 1);
    assert_ok(catch_up(self));
    assert_int_equal(purse_of(self, id).count, 3);
    assert_int_equal(count_outputs(self, GBC_OUTPUT_REPLY), 2);
    assert_int_equal(count_outputs(self, GBC_OUTPUT_WARNING), 1);
    assert_contains(first_output(self, GBC_OUTPUT_WARNING)->bytes,
                    "entry 3 of shard 0 of 'purse' follows a gap: the server has lost 3 of");

    put(GBC_RECALL, 0, 1, 0);
    put(GBC_RECALL, 0, 1, 0);
    put(GBC_RECALL, 0, 6, 0);
    LOG(0, .number = 6);
    assert_ok(catch_up(self));
    assert_int_equal(value_of(reply_to(self, 1, 0)), 1);
    assert_int_equal(self->output_count, 1);

    put(GBC_RECALL, 0, 1, 0);
    put(GBC_RECALL, 0, 5, 0);
    LOG(0, .number = 7, .answered_below = 5);
    assert_ok(catch_up(self));
    assert_int_equal(reply_to(self, 1, GBC_WHOLE_BATCH).status, GB_ERROR_DATA_LOST);
    assert_int_equal(value_of(reply_to(self, 5, 0)), 1000008);

    log_time_ns += GBC_REPLIES_KEPT_NS;
    LOG(0, .number = 8);
    put(GBC_RECALL, 0, 5, 0);
    LOG(0, .number = 9);
    assert_ok(catch_up(self));
    assert_int_equal(reply_to(self, 5, GBC_WHOLE_BATCH).status, GB_ERROR_DATA_LOST);
}

static void the_oldest_replies_make_way_for_new_ones(void **state)
{
    (void)state;
    gbc_senders senders = {0};
    const gbc_writer replies = {.bytes = new_scratch(6 * MIB), .size_bytes = 6 * MIB};
    const gbc_writer too_many = {.size_bytes = GBC_REPLIES_KEPT_BYTES};
    for (uint64_t number = 1; number <= 4; number++) {
        const gbc_batch_head head = {.sender = CLIENT + number % 2, .number = number};
        assert_ok(gbc_senders_note(&senders, &head, number, 0));
        assert_ok(gbc_senders_keep(&senders, &head, 0, number < 4 ? &replies : &too_many));
    }
    for (uint64_t number = 1; number <= 4; number++) {
        assert_int_equal(gbc_senders_recall(&senders, CLIENT + number % 2, number) != NULL,
                         number == 2 || number == 3);
    }
    gbc_senders_free(&senders);
}

static void a_forgotten_clients_repeat_never_takes_effect(void **state)
{
    (void)state;
    worker *self = WORKER(0);
    const uint64_t id = id_in(0, 0);
    put(GBC_TELL, FOLD, id, 1);
    const gbc_log_entry *first = LOG(0, .number = 1);
    put(GBC_TELL, FOLD, id, 1);
    const gbc_log_entry *of_shard = LOG(0, .sender = 1, .number = 1);
    assert_ok(catch_up(self));
    const size_t both_bytes = capture(self, 0).size_bytes;

    log_time_ns += GBC_SENDERS_KEPT_NS - HOUR;
    log_bytes(0, first->bytes, first->size_bytes);
    assert_ok(catch_up(self));
    assert_int_equal(capture(self, 0).size_bytes, both_bytes);
    log_time_ns += HOUR;
    log_bytes(0, of_shard->bytes, of_shard->size_bytes);
    log_bytes(0, of_shard->bytes, of_shard->size_bytes);
    log_bytes(0, first->bytes, first->size_bytes);
    assert_ok(catch_up(self));
    assert_int_equal(capture(self, 0).size_bytes, both_bytes - 32);
    assert_skipped(self, 1, GB_ERROR_TIMEOUT, "repeat");
    assert_int_equal(purse_of(self, id).count, 2);

    put(GBC_TELL, FOLD, id, 1);
    LOG(0, .number = 2, .after = first->position);
    assert_ok(catch_up(self));
    assert_int_equal(purse_of(self, id).count, 3);
}

typedef struct packed_fold {
    uint64_t sender;
    uint64_t number; /* and the value */
    gbc_action action;
} packed_fold;

static gbc_log_entry *log_pack(const packed_fold *folds, size_t count)
{
    gbc_writer pack = {0};
    gbc_writer_begin(&pack, GBC_FORM_ACTOR_PACK);
    for (size_t i = 0; i < count; i++) {
        put(folds[i].action, FOLD, 0, folds[i].number);
        const gbc_log_entry *batch =
            log_batch(0, (gbc_batch_head){.sender = folds[i].sender, .number = folds[i].number});
        gbc_put_packed(&pack, batch->bytes, (uint32_t)batch->size_bytes);
        entry_count--;
    }
    gbc_log_entry *entry = log_bytes(0, pack.bytes, pack.size_bytes);
    gbc_writer_free(&pack);
    return entry;
}

#define LOG_PACK(...)                                                                              \
    log_pack((const packed_fold[]){__VA_ARGS__}, COUNT_OF(((const packed_fold[]){__VA_ARGS__})))

static void each_batch_of_a_pack_takes_effect_once(void **state)
{
    (void)state;
    static const char golden[] = "\x01GB\x35\x45\0\0\0\x01GB\x31"
                                 "\x01\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0"
                                 "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                 "\x01\0\0\0\x01\0\x08\0\x01\0\0\0"
                                 "\0\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0";
    worker *self = WORKER(0);
    const gbc_log_entry *first = LOG_PACK({1, 2, GBC_TELL});
    assert_int_equal(first->size_bytes, sizeof golden - 1);
    assert_same_bytes(first->bytes, golden, sizeof golden - 1);
    LOG_PACK({1, 2, GBC_TELL}, {2, 1, GBC_TELL}, {1, 4, GBC_TELL}, {1, 3, GBC_TELL},
             {2, 1, GBC_TELL});
    LOG_PACK({2, 1, GBC_TELL}, {1, 4, GBC_TELL});
    assert_ok(catch_up(self));
    assert_int_equal(self->output_count, 0);
    assert_int_equal(purse_of(self, 0).digest, (UINT64_C(2) * 1000003 + 1) * 1000003 + 4);

    LOG_PACK({1, 5, GBC_TELL}, {1, 6, GBC_ASK});
    LOG_PACK({1, 5, GBC_TELL}, {CLIENT, 6, GBC_TELL});
    LOG_PACK({1, 5, GBC_TELL}, {1, 6, GBC_TELL})->size_bytes--;
    assert_ok(catch_up(self));
    assert_int_equal(count_outputs(self, GBC_OUTPUT_WARNING), 3);
    assert_int_equal(purse_of(self, 0).count, 3);
}

static void a_malformed_batch_is_skipped_whole(void **state)
{
    (void)state;
    worker *self = WORKER(0);
    const uint64_t id = id_in(1, 0);
    put(GBC_TELL, FOLD, id, 1);
    put(GBC_TELL, FOLD, id_in(0, 0), 1);
    LOG(1, .number = 1);
    assert_ok(catch_up(self));
    assert_skipped(self, 1, GB_ERROR_INVALID_ARGUMENT, "another shard");

    put(GBC_TELL, FOLD, id, 1);
    put_bytes(GBC_ASK, FOLD, id, "abc", 3);
    LOG(1, .number = 2);
    assert_ok(catch_up(self));
    assert_skipped(self, 2, GB_ERROR_INVALID_ARGUMENT, "8 bytes, and not 3");

    put(GBC_ASK, FOLD, id, 1);
    LOG(1, .number = 3)->size_bytes--;
    assert_ok(catch_up(self));
    assert_skipped(self, 3, GB_ERROR_DAMAGED, "cut short");

    log_bytes(1, "", 0);
    log_bytes(1, "no batch at all", 15);
    put(GBC_TELL, FOLD, id, 1);
    LOG(1, .sender = SHARDS, .number = 1);
    put(GBC_TELL, FOLD, id, 1);
    LOG(1, .sender = 1, .number = UINT64_MAX);
    put(GBC_RECALL, 0, 2, 0);
    LOG(1, .number = 4);
    assert_ok(catch_up(self));
    assert_int_equal(count_outputs(self, GBC_OUTPUT_WARNING), 4);
    assert_int_equal(reply_to(self, 2, GBC_WHOLE_BATCH).status, GB_ERROR_INVALID_ARGUMENT);
    assert_int_equal(purse_of(self, id).count, UINT64_MAX);
    assert_int_equal(gbc_host_position(self->host, 1), entry_count);
}

static void only_the_types_record_makes_a_handler_unknown(void **state)
{
    (void)state;
    worker *old = WORKER(.handler_count = SHOUT);
    const uint64_t id = id_in(0, 0);
    put(GBC_TELL, FOLD, id, 1);
    put(GBC_TELL, SHOUT, id, 1);
    gbc_log_entry *newer = LOG(0, .number = 1);
    put(GBC_TELL, FOLD, id, 1);
    LOG(0, .number = 2);
    assert_status(catch_up(old), GB_NOT_READY);
    assert_status(newer->status, GB_ERROR_NOT_FOUND);
    assert_int_equal(old->output_count, 0);

    assert_ok(gbc_host_update_type(old->host, type_with(KIND_COUNT)));
    newer->is_type_fresh = true;
    assert_status(catch_up(old), GB_NOT_READY);
    assert_status(newer->status, GB_ERROR_UNSUPPORTED);
    assert_contains(first_output(old, GBC_OUTPUT_WARNING)->bytes, "lacks the handler");
    assert_status(catch_up(old), GB_NOT_READY);
    assert_int_equal(old->output_count + gbc_host_position(old->host, 0), 0);

    worker *self = WORKER(0);
    put_bytes(GBC_ASK, KIND_COUNT, id, NULL, 0);
    LOG(0, .number = 3)->is_type_fresh = true;
    gbc_log_entry *later = log_bytes(0, "\x02GB\x31", 4);
    assert_status(catch_up(self), GB_ERROR_NOT_FOUND);
    assert_skipped(self, 3, GB_ERROR_NOT_FOUND, "no handler of kind 6");
    assert_true(entries[2].wants_checkpoint && !newer->wants_checkpoint);
    later->is_type_fresh = true;
    assert_ok(catch_up(self));
    /* SHOUT's routes have led nowhere. */
    assert_int_equal(purse_of(self, id).count, 2);
}

static void the_most_actors_hold_a_shard_up_until_there_is_room(void **state)
{
    (void)state;
    worker *self = WORKER(.policy = "rings: {max_actors: 4, grid_size: 3}");
    for (uint32_t shard = 0; shard < 2; shard++) {
        for (unsigned i = 0; i < 198; i++) {
            put(GBC_TELL, i % 7 == 3 ? LEAVE : FOLD, id_in(shard, i % 2), 1);
        }
        LOG(shard, .number = 1);
    }
    assert_ok(catch_up(self));
    put(GBC_TELL, FOLD, id_in(0, 0), 1);
    put(GBC_ASK, FOLD, id_in(0, 2), 9);
    LOG(0, .number = 2);
    const uint64_t count = purse_of(self, id_in(0, 0)).count;
    assert_status(catch_up(self), GB_ERROR_LIMIT);
    assert_contains(first_output(self, GBC_OUTPUT_WARNING)->bytes, "rings.max_actors");
    assert_int_equal(purse_of(self, id_in(0, 0)).count, count);

    const saved other = capture(self, 1);
    assert_ok(gbc_host_drop(self->host, 1));
    assert_ok(gbc_host_apply(self->host, &entries[2], 1));
    assert_int_equal(value_of(reply_to(self, 2, 1)), 9);
    assert_fails(gbc_host_adopt(self->host, 1, EPOCH, other.bytes, other.size_bytes),
                 GB_ERROR_LIMIT, "max_actors");
    assert_ok(gbc_host_drop(self->host, 0));
    assert_ok(gbc_host_adopt(self->host, 1, EPOCH, other.bytes, other.size_bytes));
}

static void large_outputs_are_cut_and_none_is_lost_to_the_spill_limit(void **state)
{
    (void)state;
    enum { COUNT = 1500 };
    worker *self = WORKER(.policy = "rings: {spill_limit: 64KiB}");
    for (uint64_t i = 0; i < COUNT; i++) {
        put_bytes(GBC_ASK, BULK, id_in(3, 1), &(bulk){.hops = i + 1}, sizeof(bulk));
    }
    LOG(3, .number = 1);
    assert_ok(catch_up(self));
    assert_int_equal(value_of(reply_to(self, 1, COUNT - 1)), COUNT);
    uint64_t told = 0;
    uint64_t emitted = 0;
    uint64_t number = UINT64_C(1) << 20;
    for (const gbc_output *out = self->outputs; out < self->outputs + self->output_count; out++) {
        if (out->kind == GBC_OUTPUT_TELLS) {
            gbc_batch *batch = NULL;
            assert_ok(gbc_batch_read(out->bytes, out->size_bytes, &batch));
            assert_true(batch->head.sender == 3 && batch->head.number == number++);
            assert_int_equal(out->target, gbc_shard_of(0, SHARDS));
            assert_same_bytes(batch->runs->messages, &told, sizeof told);
            /* Releases must agree on where the cuts are. */
            assert_int_equal(batch->entry_count, COUNT - told < 251 ? COUNT - told : 251);
            told += batch->entry_count;
            free(batch);
        } else if (out->kind == GBC_OUTPUT_RECORDS) {
            gbc_records_head head;
            gbc_reader rest;
            assert_ok(gbc_records_read(out->bytes, out->size_bytes, &head, &rest));
            assert_true(head.shard == 3 && head.epoch == EPOCH && head.position == 1);
            for (gbc_record record; gbc_next_record(&rest, &record); emitted++) {
                assert_same_bytes(record.bytes, &emitted, sizeof emitted);
            }
        }
    }
    assert_int_equal(told, COUNT);
    assert_int_equal(emitted, COUNT);
}

static void a_message_that_the_ring_loses_fails_the_host(void **state)
{
    (void)state;
    worker *self = WORKER(.policy = "{tenants: [{name: default, memory_quota: 64KiB}], "
                                    "rings: {grid_size: 1}}");
    for (uint64_t id = 0; id < 40000; id++) {
        if (gbc_shard_of(id, SHARDS) == 0) {
            put(GBC_ASK, FOLD, id, 1);
        }
    }
    LOG(0, .number = 1);
    assert_fails(gbc_host_apply(self->host, entries, 1), GB_ERROR_DATA_LOST, "quota");
    assert_status(entries->status, GB_NOT_READY);
    assert_int_equal(self->output_count, 0);
    assert_fails(gbc_host_capture(self->host, 1, &(gbc_writer){0}), GB_ERROR_DATA_LOST, "quota");
}

static void *cancel_at_gate(void *host)
{
    while (!is_at_gate) {
        sched_yield();
    }
    gbc_host_cancel(host);
    return NULL;
}

static void a_wait_for_a_handler_can_be_cancelled(void **state)
{
    (void)state;
    worker *self = WORKER(.policy = "rings: {queue_capacity: 16, stall_time: 1min}");
    for (int i = 0; i < 100; i++) {
        put(GBC_TELL, GATE, id_in(0, 0), 0);
    }
    LOG(0, .number = 1);
    pthread_t thread;
    assert_ok(gbc_thread_start("canceller", cancel_at_gate, self->host, &thread));
    const gb_status status = gbc_host_apply(self->host, entries, 1);
    pthread_join(thread, NULL);
    assert_status(status, GB_ERROR_CANCELLED);
    assert_int_equal(gbc_host_position(self->host, 0), 0);
}

int run_entry_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_batch_takes_effect_in_order),
        TEST(a_repeat_is_dropped_and_its_replies_can_be_recalled),
        TEST(the_oldest_replies_make_way_for_new_ones),
        TEST(a_forgotten_clients_repeat_never_takes_effect),
        TEST(each_batch_of_a_pack_takes_effect_once),
        TEST(a_malformed_batch_is_skipped_whole),
        TEST(only_the_types_record_makes_a_handler_unknown),
        TEST(the_most_actors_hold_a_shard_up_until_there_is_room),
        TEST(large_outputs_are_cut_and_none_is_lost_to_the_spill_limit),
        TEST(a_message_that_the_ring_loses_fails_the_host),
        TEST(a_wait_for_a_handler_can_be_cancelled),
    };
    return cmocka_run_group_tests_name("entries", tests, NULL, NULL);
}
