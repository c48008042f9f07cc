/* Background work gives way to other programs, and nothing else does. */
#include "share/load/fixture.h"

#include <string.h>

#define MILLISECOND_NS UINT64_C(1000000)

/* Taken on sim:0 by the test itself, as one who runs work would. */
static gbi_turn turns[2];

static void ignore(gbi_turn *turn)
{
    (void)turn;
}

static gbi_backoff *backoff_on_gpu(void)
{
    return &runtime->sharing.backoffs[runtime->devices.all[1]->card->index];
}

/* Ends the turn, if it has one, and asks for the next. True if that is granted at once. */
static bool ask(gbi_turn *turn, gb_priority priority)
{
    gbi_card *card = device_of("sim:0")->card;
    gbi_enter(runtime);
    gbi_turn_end(turn, 0);
    *turn = (gbi_turn){.grant = ignore, .recall = ignore};
    gbi_turn_request(
        turn, gbi_flow_of((gbi_owner){&runtime->sharing.default_tenant, priority}, card), 0, 1, 1);
    gbi_turns_deal(&runtime->sharing);
    const bool is_seated = turn->state == GBI_TURN_SEATED;
    gbi_leave(runtime, GB_OK);
    return is_seated;
}

static bool ask_in_background(void)
{
    return ask(&turns[0], GB_PRIORITY_BACKGROUND);
}

static gbi_turn snapshot(void)
{
    gbi_enter(runtime);
    const gbi_turn turn = turns[0];
    gbi_leave(runtime, GB_OK);
    return turn;
}

static int teardown(void **state)
{
    if (runtime != NULL) {
        gbi_enter(runtime);
        gbi_turn_end(&turns[0], 0);
        gbi_turn_end(&turns[1], 0);
        gbi_leave(runtime, GB_OK);
    }
    return load_teardown(state);
}

/* The next rest on sim:0 will last until something ends it. */
static void make_rests_endless(void)
{
    gbi_enter(runtime);
    backoff_on_gpu()->rest_ns = HOUR_NS;
    gbi_leave(runtime, GB_OK);
}

static void the_first_turn_does_not_wait_for_a_reading(void **state)
{
    (void)state;
    start_metered("preempt: always");
    nvml->is_hung = true;
    for (int i = 0; i < 3; i++) {
        assert_true(ask_in_background());
    }
    await_locked(nvml->calls == 1);
}

static void rests_double_up_to_the_limit_and_start_afresh(void **state)
{
    (void)state;
    start_metered("preempt: always, max_rest: 6ms");
    for (int spell = 0; spell < 2; spell++) {
        set_use(0, 0, 0);
        read_again("sim:0");
        assert_true(ask_in_background());
        assert_false(snapshot().is_recalled);
        set_use(0, 0, 95);
        read_again("sim:0");
        assert_true(snapshot().is_recalled);
        static const uint64_t rests_ms[] = {1, 2, 4, 6, 6};
        for (size_t i = 0; i < COUNT_OF(rests_ms); i++) {
            assert_false(ask_in_background());
            await_locked(turns[0].state == GBI_TURN_SEATED);
            assert_int_equal(backoff_on_gpu()->rest_ns, rests_ms[i] * MILLISECOND_NS);
            assert_true(snapshot().is_recalled);
        }
    }
}

static void begin_endless_rest(void)
{
    load_of("sim:0");
    assert_true(ask_in_background());
    make_rests_endless();
    assert_false(ask_in_background());
}

static void a_rest_ends_when_the_card_is_free_and_holds_up_no_other_priority(void **state)
{
    (void)state;
    start_metered("preempt: always, max_rest: 1h");
    set_use(0, 0, 95);
    begin_endless_rest();
    assert_true(ask(&turns[1], GB_PRIORITY_LOW));
    set_use(0, 0, 75);
    read_again("sim:0");
    assert_int_equal(snapshot().state, GBI_TURN_WAITING);
    set_use(0, 0, 60);
    read_again("sim:0");
    assert_int_equal(snapshot().state, GBI_TURN_SEATED);
    assert_true(ask_in_background());
}

static void unknown_load_is_busy_unless_no_load_could_be(void **state)
{
    (void)state;
    nvml->cards[0].is_divided = true;
    start_metered("preempt: always, max_rest: 1h");
    begin_endless_rest();
    assert_true(ask(&turns[1], GB_PRIORITY_LOW));
    set_sharing("busy_threshold", "100%");
    assert_int_equal(snapshot().state, GBI_TURN_SEATED);
    read_again("sim:0");
    assert_true(ask_in_background());
}

static atomic_uint warnings;

static void count_warning(void *user, gb_log_level level, const char *component,
                          const char *message)
{
    (void)user;
    (void)component;
    warnings += level == GB_LOG_WARN && strstr(message, "load on sim:0 is unknown") != NULL;
}

static void work_that_rests_for_unknown_load_is_warned_of_once(void **state)
{
    (void)state;
    nvml->cards[0].is_divided = true;
    start_metered("preempt: always, max_rest: 1h");
    gbi_enter(runtime);
    runtime->context.logger.sink = count_warning;
    gbi_leave(runtime, GB_OK);
    assert_ok(gb_log_set_level(runtime, "schedule", GB_LOG_WARN));
    read_again("sim:0");
    assert_int_equal(warnings, 0);
    begin_endless_rest();
    read_again("sim:0");
    read_again("sim:0");
    assert_int_equal(warnings, 1);
}

static void a_shorter_limit_ends_a_long_rest(void **state)
{
    (void)state;
    start_metered("preempt: always, max_rest: 1h");
    set_use(0, 0, 95);
    begin_endless_rest();
    set_sharing("max_rest", "1ms");
    read_again("sim:0");
    await_locked(turns[0].state == GBI_TURN_SEATED);
}

/* How many readings go by before background work is stopped, or `most`. */
static unsigned readings_until_stopped(unsigned most)
{
    unsigned count = 0;
    for (; count < most && ask_in_background(); count++) {
        read_again("sim:0");
    }
    return count;
}

static unsigned readings_until_resumed(void)
{
    unsigned count = 0;
    for (; count < 10 && snapshot().state != GBI_TURN_SEATED; count++) {
        read_again("sim:0");
    }
    return count;
}

static void work_that_may_be_crowding_others_out_stops_to_listen(void **state)
{
    (void)state;
    start_metered("preempt: always, max_rest: 1h");
    set_use(0, 95, 5);
    load_of("sim:0");
    assert_int_equal(readings_until_stopped(70), 70);

    set_use(0, 60, 40);
    assert_int_equal(readings_until_stopped(70), 2);
    set_use(0, 0, 45);
    assert_int_equal(readings_until_resumed(), 2);

    set_use(0, 50, 50);
    assert_int_equal(readings_until_stopped(70), 16);
    set_use(0, 0, 100);
    assert_int_equal(read_again("sim:0").state, GB_LOAD_STATE_BUSY);
    make_rests_endless();
    assert_false(ask_in_background());
}

static void where_others_would_leave_no_sign_it_listens_now_and_then(void **state)
{
    (void)state;
    start_metered("preempt: always");
    load_of("sim:0");
    assert_true(ask_in_background());
    read_again("sim:0");
    nvml->cards[0].percent = 100;
    assert_int_equal(readings_until_stopped(70), 64);
}

/* Far more than any time between two readings, so the others have had the card throughout. */
static bool tell_of_allies(gbi_context *context, const gbi_card *card, gbi_use_times *times)
{
    *times = (gbi_use_times){.allied_ns = context->meter->gauges[card->index].rounds * HOUR_NS};
    return true;
}

static void members_of_a_ledger_are_no_outsiders_and_listen_by_the_clock(void **state)
{
    (void)state;
    start_metered("preempt: always");
    gbi_enter(runtime);
    runtime->meter.use_times = tell_of_allies;
    gbi_leave(runtime, GB_OK);
    load_of("sim:0");
    set_use(0, 5, 95);
    assert_near(read_again("sim:0").outside, 0);
    assert_int_equal(readings_until_stopped(70), 70);

    gbi_enter(runtime);
    backoff_on_gpu()->period--;
    gbi_leave(runtime, GB_OK);
    assert_int_equal(readings_until_stopped(70), 1);
    assert_int_equal(readings_until_resumed(), 3);
}

static gb_event *start_at(gb_priority priority, gb_buffer *buffer)
{
    gb_event *event = NULL;
    assert_ok(gb_launch(
        kernel_of(KERNEL_NUMBER),
        GB_DESC(gb_launch_desc, .range = gb_range_1d(16), .device = "sim:0", .priority = priority),
        GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(priority)), &event));
    return event;
}

/* Gives a background launch that is waiting out an endless rest. */
static gb_event *start_resting_launch(gb_buffer *buffer)
{
    make_rests_endless();
    assert_ok(finish(start_at(GB_PRIORITY_BACKGROUND, buffer)));
    gb_event *event = start_at(GB_PRIORITY_BACKGROUND, buffer);
    await_locked(!gbi_list_is_empty(&runtime->sharing.halls[1].levels[0].waiting));
    assert_int_equal(sim_count(gpus[0], SIM_LAUNCHES_RUN), 1);
    return event;
}

static void start_busy(void)
{
    start_metered("max_rest: 1h");
    set_use(0, 0, 95);
    load_of("sim:0");
}

static void a_launch_that_inherits_a_priority_rests_no_more(void **state)
{
    (void)state;
    start_busy();
    gb_buffer *buffer = new_buffer(64);
    gb_event *resting = start_resting_launch(buffer);
    assert_ok(finish(start_at(GB_PRIORITY_NORMAL, buffer)));
    assert_ok(finish(resting));
    assert_numbered(buffer, GB_PRIORITY_NORMAL);
}

static void a_resting_launch_can_be_cancelled(void **state)
{
    (void)state;
    start_busy();
    gb_event *resting = start_resting_launch(new_buffer(64));
    assert_ok(gb_event_cancel(resting));
    assert_status(finish(resting), GB_ERROR_CANCELLED);
}

static void destroying_the_runtime_ends_a_rest(void **state)
{
    (void)state;
    start_busy();
    gb_buffer *buffer = NULL;
    assert_ok(gb_buffer_create(runtime, 64, &buffer));
    start_resting_launch(buffer);
    assert_ok(gb_runtime_destroy(runtime));
    runtime = NULL;
    assert_int_equal(sim_count(gpus[0], SIM_LAUNCHES_RUN), 2);
}

#define BACKOFF_TEST(name) cmocka_unit_test_setup_teardown(name, load_setup, teardown)

int run_backoff_tests(void)
{
    const struct CMUnitTest tests[] = {
        BACKOFF_TEST(the_first_turn_does_not_wait_for_a_reading),
        BACKOFF_TEST(rests_double_up_to_the_limit_and_start_afresh),
        BACKOFF_TEST(a_rest_ends_when_the_card_is_free_and_holds_up_no_other_priority),
        BACKOFF_TEST(unknown_load_is_busy_unless_no_load_could_be),
        BACKOFF_TEST(work_that_rests_for_unknown_load_is_warned_of_once),
        BACKOFF_TEST(a_shorter_limit_ends_a_long_rest),
        BACKOFF_TEST(work_that_may_be_crowding_others_out_stops_to_listen),
        BACKOFF_TEST(where_others_would_leave_no_sign_it_listens_now_and_then),
        BACKOFF_TEST(members_of_a_ledger_are_no_outsiders_and_listen_by_the_clock),
        BACKOFF_TEST(a_launch_that_inherits_a_priority_rests_no_more),
        BACKOFF_TEST(a_resting_launch_can_be_cancelled),
        BACKOFF_TEST(destroying_the_runtime_ends_a_rest),
    };
    return cmocka_run_group_tests_name("backoff", tests, NULL, NULL);
}
