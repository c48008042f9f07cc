/* A log leads to the same bytes wherever and however it is applied. */
#include "fixture.h"

#include "actor/recovery/fickle.h"
#include "support/folder.h"
#include "support/random.h"

#include <string.h>

enum { CLIENT_BATCHES = 24, HOPS = 2 };

static const gb_backend *const *fickle;

static void log_client_batch(uint64_t *random, uint64_t number, uint64_t *spreads)
{
    const uint32_t shard = random_below(random, SHARDS);
    for (uint32_t left = 1 + random_below(random, 150); left > 0; left--) {
        const uint64_t id = id_in(shard, random_below(random, 100));
        const uint32_t choice = random_below(random, 40);
        if (choice < 2) {
            put(choice == 0 ? GBC_READ : GBC_RELEASE, 0, id, 0);
        } else if (choice < 20) {
            put(choice % 2 ? GBC_TELL : GBC_ASK, choice < 4 ? LEAVE : FOLD, id, choice);
        } else {
            put(GBC_TELL, SPREAD, id, HOPS);
            ++*spreads;
        }
    }
    log_time_ns += 2 * HOUR * random_below(random, 2);
    LOG(shard, .sender = CLIENT + random_below(random, 3), .number = number, .after = entry_count);
}

static uint64_t count_records(const worker *self)
{
    uint64_t count = 0;
    for (const gbc_output *out = self->outputs; out < self->outputs + self->output_count; out++) {
        gbc_reader rest = {0};
        if (out->kind == GBC_OUTPUT_RECORDS) {
            assert_ok(gbc_records_read(out->bytes, out->size_bytes, &(gbc_records_head){0}, &rest));
        }
        for (gbc_record record; gbc_next_record(&rest, &record);) {
            count++;
        }
    }
    return count;
}

/* Writes a log by running it, with the handlers' tells, and with copies of earlier entries. */
static worker *make_history(uint64_t random)
{
    worker *self = WORKER(.policy = "rings: {grid_size: 1}", .handler_count = SHOUT);
    uint64_t spreads = 0;
    size_t logged = 0;
    for (size_t applied = 0, number = 1; applied < entry_count || number <= CLIENT_BATCHES;) {
        if (number <= CLIENT_BATCHES) {
            log_client_batch(&random, number++, &spreads);
            const gbc_log_entry *copied = &entries[random_below(&random, (uint32_t)entry_count)];
            log_bytes(copied->shard, copied->bytes, copied->size_bytes);
        }
        assert_ok(gbc_host_apply(self->host, entries + applied, entry_count - applied));
        for (applied = entry_count; logged < self->output_count; logged++) {
            const gbc_output *out = &self->outputs[logged];
            if (out->kind == GBC_OUTPUT_TELLS) {
                log_bytes(out->target, out->bytes, out->size_bytes);
            }
        }
    }
    assert_int_equal(count_records(self), spreads * (HOPS + 1));
    return self;
}

/* Whatever `copy` has given out for an entry is all that `first` did, in the same order. */
static void assert_same_outputs(const worker *first, const worker *copy, uint64_t position)
{
    const gbc_output *end = copy->outputs + copy->output_count;
    const gbc_output *again = copy->outputs;
    for (const gbc_output *out = first->outputs; out < first->outputs + first->output_count;
         out++) {
        if (out->position != position) {
            continue;
        }
        while (again < end && again->position != position) {
            again++;
        }
        assert_true(again < end && again->kind == out->kind && again->target == out->target);
        assert_int_equal(again->size_bytes, out->size_bytes);
        assert_same_bytes(again++->bytes, out->bytes, out->size_bytes);
    }
    for (; again < end; again++) {
        assert_int_not_equal(again->position, position);
    }
}

/* Applies the entries from `start` to `end`, of one shard or of all. */
static void replay(const worker *first, worker *copy, uint32_t shard, size_t start, size_t end)
{
    gbc_log_entry *chosen = new_scratch((end - start + 1) * sizeof *chosen);
    size_t count = 0;
    for (size_t i = start; i < end; i++) {
        if (shard == SHARDS || entries[i].shard == shard) {
            chosen[count++] = entries[i];
        }
    }
    copy->output_count = 0;
    assert_ok(gbc_host_apply(copy->host, chosen, count));
    for (size_t i = 0; i < count; i++) {
        assert_ok(chosen[i].status);
        assert_same_outputs(first, copy, chosen[i].position);
    }
}

static void assert_same_state(const worker *first, const worker *copy)
{
    for (uint32_t shard = 0; shard < SHARDS; shard++) {
        const saved wanted = capture(first, shard);
        const saved got = capture(copy, shard);
        assert_int_equal(got.size_bytes, wanted.size_bytes);
        assert_same_bytes(got.bytes, wanted.bytes, wanted.size_bytes);
    }
}

/* In stretches of any length, and now and then back to a checkpoint. */
static void replay_unevenly(const worker *first, worker *copy, uint64_t random, unsigned losses)
{
    for (size_t start = 0, end = 0, lost = 0; start < entry_count; start = end) {
        end = start + 1 + random_below(&random, 60);
        end = end < entry_count ? end : entry_count;
        const uint32_t shard = random_below(&random, SHARDS);
        const saved earlier = capture(copy, shard);
        if (lost < losses && start > (lost + 1) * entry_count / 8) {
            fickle_fail((unsigned)lost++, FICKLE_WAIT, GB_ERROR_DEVICE_LOST, 1, 1);
        }
        replay(first, copy, SHARDS, start, end);
        assert_ok(gbc_host_drop(copy->host, shard));
        assert_ok(gbc_host_adopt(copy->host, shard, EPOCH, earlier.bytes, earlier.size_bytes));
        replay(first, copy, shard, start, end);
    }
    assert_same_state(first, copy);
}

static void another_worker_arrives_at_the_same_bytes(void **state)
{
    for (uint64_t seed = 1; seed <= 2; seed++) {
        const worker *first = make_history(seed);
        worker *copy = WORKER(.policy = seed == 1 ? "rings: {grid_size: 3, spill_limit: 32KiB}"
                                                  : "rings: {grid_size: 2, queue_capacity: 16, "
                                                    "mode: batched, max_actors: 500}",
                              .is_reversed = true);
        replay_unevenly(first, copy, seed, 0);
        assert_int_equal(tear_down(state), 0);
    }
}

int run_replay_tests(void)
{
    const struct CMUnitTest tests[] = {TEST(another_worker_arrives_at_the_same_bytes)};
    return cmocka_run_group_tests_name("replays", tests, NULL, NULL);
}

static worker *start_on_device(const char *more_keys)
{
    fickle_reset();
    return WORKER(.backends = fickle,
                  .policy = formatted(
                      "{devices: {allow_software: true}, cache: {path: '%s'}, "
                      "health: {probe_interval: 24h}, rings: {device: gpu, "
                      "mode: batched, grid_size: 3, max_actors: 500, stall_time: 1min}, %s}",
                      in_test_folder("cache"), more_keys));
}

static void devices_that_are_lost_on_the_way_arrive_at_the_same_bytes(void **state)
{
    (void)state;
    const worker *first = make_history(3);
    replay_unevenly(first, start_on_device(""), 3, 2);
    assert_int_equal(fickle_faults(), 2);
}

static void a_ring_that_cannot_be_rebuilt_fails_the_host(void **state)
{
    (void)state;
    worker *self = start_on_device("recovery: {enabled: false}");
    put(GBC_ASK, FOLD, 0, 1);
    LOG(0, .number = 1);
    fickle_lose(0);
    assert_status(gbc_host_apply(self->host, entries, 1), GB_ERROR_DATA_LOST);
    assert_int_equal(self->output_count + gbc_host_position(self->host, 0), 0);
    assert_status(gbc_host_capture(self->host, 0, &(gbc_writer){0}), GB_ERROR_DATA_LOST);
}

int run_device_tests(const char *plugin_path)
{
    fickle = fickle_wrap(plugin_path);
    const struct CMUnitTest tests[] = {
        TEST(devices_that_are_lost_on_the_way_arrive_at_the_same_bytes),
        TEST(a_ring_that_cannot_be_rebuilt_fails_the_host),
    };
    const int failures = cmocka_run_group_tests_name("devices", tests, NULL, NULL);
    test_folder_remove();
    return failures;
}
