/* What each kind of fault does to a ring, and where it may go afterwards. */
#include "fixture.h"

#include "support/folder.h"
#include "support/threads.h"

enum { ACTORS = 5, ONE = 0, TWO, THREE };

static gb_ring *ring;
static tally actors[ACTORS];

/* Its actors have had a message each. */
static void begin(gb_ring_desc desc)
{
    desc.grid_size = 1;
    ring = new_ring(desc);
    for (uint64_t id = 0; id < ACTORS; id++) {
        actors[id] = (tally){id, 0};
        assert_ok(gb_actor_spawn(ring, id, GB_BYTES(actors[id])));
        assert_ok(gb_actor_tell(ring, id, FOLD, GB_BYTES((uint64_t){3}), PATIENCE_NS));
        fold_into(&actors[id], 3);
    }
    assert_ok(gb_ring_settle(ring, PATIENCE_NS));
    assert_eventually(!stats_of(ring).is_awake);
}

static gb_status ask(void)
{
    uint64_t digest = 0;
    const gb_status status =
        gb_actor_ask(ring, 1, FOLD, GB_BYTES((uint64_t){6}), GB_BYTES(digest), PATIENCE_NS);
    return status == GB_OK && digest != fold_into(&actors[1], 6)
               ? gb_fail(GB_ERROR_KERNEL, "the reply is wrong")
               : status;
}

/* A resident kernel may answer before its launch is found to have failed. */
static gb_status ask_until_refused(void)
{
    gb_status status = GB_OK;
    assert_eventually((status = ask()) != GB_OK);
    return status;
}

static void expect_whole_on(const char *place, uint64_t recoveries)
{
    assert_ok(ask());
    assert_eventually(stats_of(ring).recoveries == recoveries);
    for (uint64_t id = 0; id < ACTORS; id++) {
        tally state;
        assert_ok(gb_actor_read_state(ring, id, GB_BYTES(state)));
        assert_same_bytes(&state, &actors[id], sizeof state);
    }
    assert_string_equal(place_of(ring), place);
}

static uint64_t metric(const char *name)
{
    gb_metrics *metrics = NULL;
    double sum = 0;
    assert_ok(gb_metrics_collect(runtime, &metrics));
    assert_ok(gb_metrics_sum(metrics, name, NULL, 0, &sum));
    gb_metrics_destroy(metrics);
    return (uint64_t)sum;
}

static void a_ring_goes_from_device_to_device_and_then_to_the_cpu(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){0});
    static const char *const next[] = {"two", "three", "cpu"};
    for (unsigned i = 0; i < FICKLE_COUNT; i++) {
        fickle_lose(i);
        expect_whole_on(next[i], i + 1);
        assert_false(fickle_has_ring(i));
    }
    assert_eventually(stats_of(ring).journal_bytes + stats_of(ring).checkpoint_bytes == 0);
    assert_int_equal(stats_of(ring).moves, 3);
    assert_int_equal(metric("gpubridge_ring_recoveries_total"), 3);
}

static void a_second_loss_during_the_replay_begins_it_again(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){0});
    fickle_fail(TWO, FICKLE_SUBMIT, GB_ERROR_DEVICE_LOST, 1, 1);
    fickle_lose(ONE);
    expect_whole_on("three", 1);
}

static void a_failed_dispatch_is_tried_again_in_place_and_then_elsewhere(void **state)
{
    (void)state;
    START("retry.attempts", "3");
    begin((gb_ring_desc){0});
    fickle_fail(ONE, FICKLE_SUBMIT, GB_ERROR_TRANSIENT, 0, 2);
    expect_whole_on("one", 0);
    assert_eventually(!stats_of(ring).is_awake);
    fickle_fail(ONE, FICKLE_WAIT, GB_ERROR_DRIVER, 0, 1);
    expect_whole_on("one", 1);
    assert_eventually(!stats_of(ring).is_awake);
    fickle_fail(ONE, FICKLE_SUBMIT, GB_ERROR_TRANSIENT, 0, 3);
    expect_whole_on("two", 2);
    assert_int_equal(fickle_faults(), 6);
}

static void expect_lost(const char *words)
{
    assert_fails(ask_until_refused(), GB_ERROR_DATA_LOST, words);
    tally state;
    assert_fails(gb_actor_read_state(ring, 1, GB_BYTES(state)), GB_ERROR_DATA_LOST, words);
}

static void a_ring_with_nowhere_to_go_or_no_checkpoint_says_that_its_data_is_lost(void **state)
{
    (void)state;
    static const struct {
        const char *key;
        const char *device;
        const char *words;
    } cases[] = {{"recovery.enabled", NULL, "`recovery.enabled`"},
                 {"retry.other_devices", NULL, "`retry.other_devices`"},
                 {"prefer_gpu", "one", "'one'"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        START(cases[i].key, "false");
        begin((gb_ring_desc){.device = cases[i].device});
        assert_true((stats_of(ring).journal_bytes == 0) == (i == 0));
        fickle_lose(ONE);
        expect_lost(cases[i].words);
        assert_eventually(!fickle_has_ring(ONE));
    }
}

static void a_suspect_type_is_kept_out_of_the_process(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){0});
    fickle_fail(ONE, FICKLE_WAIT, GB_ERROR_DEVICE_FAULT, 0, 1);
    expect_lost("no device is left but the CPU");
    assert_fails(gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "tally"), &ring),
                 GB_ERROR_NO_DEVICE, "only if a selector names it");
    begin((gb_ring_desc){.device = "cpu"});
    assert_int_equal(stats_of(ring).checkpoints + stats_of(ring).journal_bytes, 0);
}

static void a_trusted_type_goes_to_the_cpu_after_a_fault(void **state)
{
    (void)state;
    START("rings.device", "one");
    type_flags = GB_ACTOR_TYPE_TRUSTED;
    begin((gb_ring_desc){0});
    fickle_fail(ONE, FICKLE_WAIT, GB_ERROR_DEVICE_FAULT, 0, 1);
    expect_whole_on("cpu", 1);
}

static void a_type_that_faults_twice_gets_no_third_device(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){.device = "name:*"}); /* which lets a suspect have software devices */
    for (unsigned i = 0; i < FICKLE_COUNT; i++) {
        fickle_fail(i, FICKLE_WAIT, GB_ERROR_DEVICE_FAULT, 0, 1);
    }
    expect_lost("are given no other");
    assert_int_equal(fickle_faults(), 2);
}

static void an_idle_ring_leaves_a_device_that_another_has_found_lost(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){0});
    gb_ring *idle = ring;
    begin((gb_ring_desc){0});
    fickle_lose(ONE);
    expect_whole_on("two", 1);
    assert_eventually(stats_of(idle).recoveries == 1 && !fickle_has_ring(ONE));
}

static void a_ring_that_is_destroyed_after_a_loss_still_handles_its_messages(void **state)
{
    (void)state;
    START("rings.batch_delay", "1h");
    begin((gb_ring_desc){0});
    fickle_lose(ONE);
    assert_ok(gb_actor_tell(ring, 2, LEAVE, GB_NO_BYTES, PATIENCE_NS));
    const gb_status status = gb_actor_tell(ring, 2, FOLD, GB_BYTES((uint64_t){2}), PATIENCE_NS);
    assert_ok(gb_ring_destroy(ring));
    assert_int_equal(dead_letters, status == GB_OK);
}

static void the_journal_keeps_to_its_limit(void **state)
{
    (void)state;
    START("recovery.journal_limit", "4KiB", "rings.queue_capacity", "64");
    begin((gb_ring_desc){0});
    for (uint64_t i = 0; i < 1000; i++) {
        assert_ok(gb_actor_tell(ring, i % ACTORS, FOLD, GB_BYTES((uint64_t){3}), PATIENCE_NS));
        fold_into(&actors[i % ACTORS], 3);
        assert_in_range(stats_of(ring).journal_bytes, 0, 4 * KIB + 64);
    }
    fickle_lose(ONE);
    expect_whole_on("two", 1);
}

static void weigh(uint64_t weight)
{
    assert_ok(gb_actor_ask(ring, 0, WEIGH, GB_BYTES((uint64_t){10}), GB_NO_BYTES, PATIENCE_NS));
    actors[0] = (tally){actors[0].digest + 10 * weight, actors[0].count + 1};
}

static void a_replay_never_reads_other_contents_of_a_bound_buffer(void **state)
{
    (void)state;
    START(NULL);
    gb_buffer *weights = NULL;
    assert_ok(gb_buffer_create(runtime, sizeof(uint64_t), &weights));
    assert_ok(gb_buffer_write(weights, 0, GB_BYTES((uint64_t){2})));
    begin((gb_ring_desc){.buffers = &weights, .buffer_count = 1});
    weigh(2);
    assert_ok(gb_buffer_write(weights, 0, GB_BYTES((uint64_t){5})));
    weigh(5);
    assert_eventually(stats_of(ring).checkpoints != 0);
    weigh(5);
    fickle_lose(ONE);
    expect_whole_on("two", 1);

    /* No checkpoint comes while it is mapped, and another ring finds the loss meanwhile. */
    gb_ring *reader = ring;
    weigh(5);
    begin((gb_ring_desc){0});
    uint64_t *mapped = NULL;
    assert_ok(gb_buffer_map(weights, GB_OVERWRITE, (void **)&mapped));
    *mapped = 9;
    fickle_lose(TWO);
    expect_whole_on("three", 1);
    assert_eventually(!fickle_has_ring(TWO));
    assert_ok(gb_buffer_unmap(weights));
    ring = reader;
    expect_lost("a bound buffer has been written");
}

static void ticks_and_expiry_go_on_after_a_loss(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){0});
    assert_ok(gb_ring_set_tick(ring, 1000000, FOLD, GB_BYTES((uint64_t){3})));
    assert_eventually(stats_of(ring).handled > 3 * (uint64_t)ACTORS);
    const uint64_t before_loss = metric("gpubridge_ring_handled_total");
    fickle_lose(ONE);
    /* The ring's own count goes back to its checkpoint meanwhile. */
    assert_eventually((assert_true(metric("gpubridge_ring_handled_total") >= before_loss),
                       stats_of(ring).recoveries == 1));
    assert_ok(gb_ring_settle(ring, PATIENCE_NS));
    const uint64_t handled = stats_of(ring).handled;
    assert_eventually(stats_of(ring).handled > handled + ACTORS);
    assert_ok(gb_ring_set_tick(ring, 0, 0, GB_NO_BYTES));
    assert_ok(gb_ring_settle(ring, PATIENCE_NS));
    for (uint64_t calls = ACTORS; calls < stats_of(ring).handled; calls++) {
        fold_into(&actors[calls % ACTORS], 3);
    }
    expect_whole_on("two", 1);

    ring = new_ring((gb_ring_desc){.grid_size = 1, .expire_after_ns = 20000000});
    assert_ok(gb_actor_spawn(ring, 1, GB_NO_BYTES));
    fickle_lose(TWO);
    assert_eventually(stats_of(ring).expired == 1 && stats_of(ring).actors == 0);
}

static void a_restored_or_moved_ring_has_a_checkpoint(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){.device = "cpu"});
    assert_ok(gb_ring_save(ring, in_test_folder("tallies"), 0));
    assert_ok(gb_ring_move(ring, NULL));
    gb_ring *moved = ring;
    ring = new_ring((gb_ring_desc){.grid_size = 1});
    assert_ok(gb_ring_restore(ring, in_test_folder("tallies"), 0));
    const tally asked = actors[1];
    fickle_lose(ONE);
    expect_whole_on("two", 1);
    ring = moved;
    actors[1] = asked;
    expect_whole_on("two", 1);
}

static void a_replay_makes_room_for_the_actors_spawned_since_the_checkpoint(void **state)
{
    (void)state;
    enum { MANY = 20000 };
    START("rings.queue_capacity", "4096");
    begin((gb_ring_desc){0});
    uint64_t *ids = new_scratch(MANY * sizeof *ids);
    for (uint64_t i = 0; i < MANY; i++) {
        ids[i] = ACTORS + i;
    }
    assert_ok(gb_actor_spawn_batch(ring, ids, MANY, GB_NO_BYTES));
    static const char *const next[] = {"two", "three", "cpu"};
    for (unsigned i = 0; i < FICKLE_COUNT; i++) {
        fickle_lose(i);
        expect_whole_on(next[i], i + 1);
        assert_int_equal(stats_of(ring).actors, ACTORS + MANY);
    }
}

static atomic_int first_answer;

static void lose_and_ask(gb_context *cx, void *state, const void *message, void *reply)
{
    (void)cx, (void)state, (void)message, (void)reply;
    if (first_answer == GB_NOT_READY) {
        fickle_lose(ONE);
        first_answer =
            gb_actor_ask(ring, 2, FOLD, GB_BYTES((uint64_t){3}), GB_NO_BYTES, GB_WAIT_FOREVER);
    }
}

static void a_handler_that_awaits_a_lost_partner_does_not_hold_up_the_rollback(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){0});
    assert_ok(gb_actor_type_register(
        runtime,
        GB_DESC(gb_actor_type_desc, .id = "asker", .state_bytes = 1,
                GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "ask", .function = lose_and_ask)))));
    gb_ring *asker = new_ring((gb_ring_desc){.type = "asker", .device = "cpu"});
    assert_ok(gb_actor_spawn(asker, 0, GB_NO_BYTES));
    assert_ok(gb_ring_connect(asker, 0, ring, FOLD));
    assert_eventually(!stats_of(ring).is_awake);
    first_answer = GB_NOT_READY;
    assert_ok(gb_actor_ask(asker, 0, 0, GB_NO_BYTES, GB_NO_BYTES, PATIENCE_NS));
    /* A resident kernel may answer before its launch is found to have failed. */
    assert_true(first_answer == GB_ERROR_BUSY || first_answer == GB_OK);
    assert_ok(ask());
    assert_eventually(stats_of(asker).recoveries == 1);
    assert_ok(gb_ring_destroy(asker));
}

static gb_status ask_from_a_thread(void *user, unsigned index)
{
    (void)user, (void)index;
    return ask();
}

/* The hang time is short only while no other device has work that it could be taken for. */
static test_thread *hang_under_an_ask(void)
{
    fickle_fail(ONE, FICKLE_SUBMIT, FICKLE_HANG, 0, 1);
    test_thread *asker = thread_begin(ask_from_a_thread, NULL);
    assert_eventually(fickle_faults() == 1);
    assert_ok(gb_runtime_reload_policy(
        runtime, write_test_file("policy.yaml", policy_with("hang_time: 20ms", "one"))));
    return asker;
}

static void a_ring_is_rebuilt_after_its_device_has_hung(void **state)
{
    (void)state;
    START("rings.device", "one");
    type_flags = GB_ACTOR_TYPE_TRUSTED;
    begin((gb_ring_desc){0});
    assert_ok(thread_end(hang_under_an_ask()));
    expect_whole_on("cpu", 1);
}

static void a_hung_device_wakes_askers_and_senders_and_lets_the_runtime_end(void **state)
{
    START(NULL);
    begin((gb_ring_desc){.device = "one"});
    test_thread *asker = hang_under_an_ask();
    gb_status status = GB_OK;
    while (status == GB_OK) {
        status = gb_actor_tell(ring, 2, FOLD, GB_BYTES((uint64_t){3}), PATIENCE_NS);
    }
    assert_status(status, GB_ERROR_DATA_LOST);
    assert_fails(thread_end(asker), GB_ERROR_DATA_LOST, "`health.hang_time`");
    assert_ok(gb_ring_destroy(ring));
    assert_int_equal(tear_down(state), 0);
}

static void count_tell(void *user, const gb_result *result)
{
    uint32_t *next_serial = user;
    assert_int_equal(result->kind, GB_RESULT_TELL);
    assert_same_bytes(result->bytes, next_serial, sizeof *next_serial);
    ++*next_serial;
}

static void diverted_tells_come_once_across_a_loss(void **state)
{
    (void)state;
    enum { PAY = 1, EACH_TIME = 20 };
    START(NULL);
    ring = new_ring((gb_ring_desc){.type = "account",
                                   .flags = GB_RING_SPAWN_ON_MESSAGE | GB_RING_DIVERT_TELLS});
    uint32_t drained = 0;
    for (uint64_t serial = 0; serial < (uint64_t)2 * EACH_TIME; serial++) {
        if (serial == EACH_TIME) {
            assert_ok(gb_ring_settle(ring, PATIENCE_NS));
            assert_ok(gb_ring_drain(ring, count_tell, &drained, EACH_TIME / 2, 0));
            fickle_lose(ONE);
        }
        assert_ok(gb_actor_tell(ring, 1, PAY, GB_BYTES(serial), PATIENCE_NS));
    }
    assert_eventually(stats_of(ring).recoveries == 1);
    assert_ok(gb_ring_settle(ring, PATIENCE_NS));
    assert_ok(gb_ring_drain(ring, count_tell, &drained, SIZE_MAX, 0));
    assert_int_equal(drained, 2 * EACH_TIME);
}

static void batches_of_reads_and_releases_outlast_a_loss(void **state)
{
    (void)state;
    START(NULL);
    begin((gb_ring_desc){0});
    enum { COUNT = 100 }; /* more than an inbox takes */
    uint64_t ids[COUNT];
    for (uint64_t i = 0; i < COUNT; i++) {
        ids[i] = i % ACTORS;
    }
    tally states[COUNT];
    fickle_fail(ONE, FICKLE_SUBMIT, GB_ERROR_DEVICE_LOST, 0, 1);
    assert_ok(gb_actor_read_batch(ring, ids, COUNT, states, sizeof *states, NULL));
    for (size_t i = 0; i < COUNT; i++) {
        assert_same_bytes(&states[i], &actors[ids[i]], sizeof *states);
    }
    assert_eventually(!stats_of(ring).is_awake);
    bool found[COUNT];
    fickle_fail(TWO, FICKLE_SUBMIT, GB_ERROR_DEVICE_LOST, 0, 1);
    assert_ok(gb_actor_release_batch(ring, ids, COUNT, found));
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(found[i], i < ACTORS);
    }
    assert_int_equal(stats_of(ring).actors, 0);
    assert_int_equal(fickle_faults(), 2);
}

int run_fault_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_ring_goes_from_device_to_device_and_then_to_the_cpu),
        TEST(a_second_loss_during_the_replay_begins_it_again),
        TEST(a_failed_dispatch_is_tried_again_in_place_and_then_elsewhere),
        TEST(a_ring_with_nowhere_to_go_or_no_checkpoint_says_that_its_data_is_lost),
        TEST(a_suspect_type_is_kept_out_of_the_process),
        TEST(a_trusted_type_goes_to_the_cpu_after_a_fault),
        TEST(a_type_that_faults_twice_gets_no_third_device),
        TEST(an_idle_ring_leaves_a_device_that_another_has_found_lost),
        TEST(a_ring_that_is_destroyed_after_a_loss_still_handles_its_messages),
        TEST(the_journal_keeps_to_its_limit),
        TEST(a_replay_never_reads_other_contents_of_a_bound_buffer),
        TEST(ticks_and_expiry_go_on_after_a_loss),
        TEST(a_replay_makes_room_for_the_actors_spawned_since_the_checkpoint),
        TEST(a_handler_that_awaits_a_lost_partner_does_not_hold_up_the_rollback),
        TEST(a_restored_or_moved_ring_has_a_checkpoint),
        TEST(diverted_tells_come_once_across_a_loss),
        TEST(batches_of_reads_and_releases_outlast_a_loss),
    };
    return cmocka_run_group_tests_name("faults", tests, NULL, NULL);
}

int run_hang_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_ring_is_rebuilt_after_its_device_has_hung),
        TEST(a_hung_device_wakes_askers_and_senders_and_lets_the_runtime_end),
    };
    return cmocka_run_group_tests_name("hangs", tests, NULL, NULL);
}
