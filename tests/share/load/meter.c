/* A card is busy by what others use of it, and is read only while something asks. */
#include "share/load/fixture.h"

static void a_threshold_is_a_percentage_from_0_to_100(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"100.01%", "out of range; write 0% to 100%, or auto"},
                                           {"250%", "out of range"},
                                           {"-1%", "is not a percentage"},
                                           {"0.8", "is not a percentage"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gb_policy *policy = NULL;
        assert_fails(
            gb_policy_parse(formatted("sharing: {busy_threshold: %s}", cases[i][0]), &policy),
            GB_ERROR_POLICY, cases[i][1]);
        assert_contains(gb_last_error(), "sharing.busy_threshold");
    }
}

static gb_load_state state_at(unsigned own_percent, unsigned outside_percent)
{
    set_use(0, own_percent, outside_percent);
    return read_again("sim:0").state;
}

static void our_own_use_is_not_outside_load(void **state)
{
    (void)state;
    start_metered("");
    set_use(0, 90, 5);
    const gb_device_load load = load_of("sim:0");
    assert_int_equal(load.state, GB_LOAD_STATE_FREE);
    assert_string_equal(load.source, "nvml");
    assert_near(load.total, 0.95);
    assert_near(load.outside, 0.05);
    assert_near(load.threshold, 0.8);
    assert_false(load.is_lower_bound);
    assert_int_equal(load.used_memory_bytes, 3 * GIB);
    assert_near(load.power_watts, 250.5);

    set_use(0, 50, 50);
    assert_true(read_again("sim:0").is_lower_bound);
}

static void a_busy_card_is_free_only_well_below_the_threshold(void **state)
{
    (void)state;
    start_metered("");
    assert_int_equal(state_at(0, 80), GB_LOAD_STATE_FREE);
    assert_int_equal(state_at(0, 81), GB_LOAD_STATE_BUSY);
    assert_int_equal(state_at(0, 71), GB_LOAD_STATE_BUSY);
    assert_int_equal(state_at(50, 50), GB_LOAD_STATE_BUSY); /* it is only crowded out */
    assert_int_equal(state_at(0, 70), GB_LOAD_STATE_FREE);
    assert_int_equal(state_at(0, 79), GB_LOAD_STATE_FREE);

    set_sharing("busy_threshold", "0%");
    assert_int_equal(load_of("sim:0").state, GB_LOAD_STATE_BUSY);
    assert_int_equal(state_at(40, 0), GB_LOAD_STATE_FREE);
    assert_int_equal(state_at(100, 0), GB_LOAD_STATE_FREE);
    assert_int_equal(state_at(0, 1), GB_LOAD_STATE_BUSY);
    assert_int_equal(state_at(100, 0), GB_LOAD_STATE_FREE);
    set_sharing("busy_threshold", "100%");
    assert_int_equal(state_at(0, 100), GB_LOAD_STATE_FREE);
}

static void the_books_stand_in_where_a_sensor_cannot_tell_whose_use_it_is(void **state)
{
    (void)state;
    gbi_reading reading = GBI_UNKNOWN_READING;
    reading.total = 1;
    gbi_judgement result = gbi_judge_load(&reading, (gbi_known_use){0.05, 0}, 0.8, 0);
    assert_near(result.outside, 0.95);
    assert_int_equal(result.state, GB_LOAD_STATE_BUSY);
    result = gbi_judge_load(&reading, (gbi_known_use){1, 0}, 0.8, 0);
    assert_true(result.state == GB_LOAD_STATE_FREE && result.is_masked);
    result = gbi_judge_load(&reading, (gbi_known_use){0, 0.95}, 0.8, 0);
    assert_near(result.outside, 0.05);

    start_metered("");
    nvml->cards[0].percent = 90;
    assert_near(load_of("sim:0").outside, 0.9);
    assert_ok(finish(start_number("sim:0", new_buffer(64), 0)));
    const gb_device_load load = read_again("sim:0");
    assert_near(load.total, 0.9);
    assert_unknown(load.outside); /* with no turns taken, there are no books */
}

static void a_card_with_no_sensor_is_unknown_and_no_error(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    const gb_device_load load = load_of("sim:0");
    assert_string_equal(gb_load_state_name(load.state), "unknown");
    assert_string_equal(load.source, "none");
    assert_unknown(load.total);
    assert_unknown(load.outside);
    assert_unknown(load.memory_bytes);
    assert_fails(gb_device_get_load(device_of("sim:0"), 0, NULL), GB_ERROR_INVALID_ARGUMENT,
                 "load");
    assert_null(gb_load_state_name((gb_load_state)3));
}

static void a_software_device_has_the_load_of_the_cpu(void **state)
{
    (void)state;
    add_gpu("sim", &(sim_desc){.card.kind = GB_DEVICE_SOFTWARE});
    assert_ok(try_start(""));
    assert_string_equal(load_of("sim:0").source, "cpu");
}

static void nothing_is_read_until_it_is_wanted_nor_for_long_after(void **state)
{
    (void)state;
    start_metered("");
    assert_ok(finish(start_number(NULL, new_buffer(64), 0)));
    gbi_meter *meter = &runtime->meter;
    await_locked(meter->sampler == NULL && meter->watched_cards == 0);

    load_of("sim:0");
    gbi_gauge *gauge = &meter->gauges[device_of("sim:0")->card->index];
    for (int i = 0; i < 12; i++) {
        gbi_enter(runtime);
        if (gauge->alarm.is_set) {
            (void)gbi_alarm_set(&runtime->context.alarms, &gauge->alarm, 0, gauge->alarm.ring);
        }
        gbi_leave(runtime, GB_OK);
        await_locked(meter->round_cards == 0 &&
                     (!gauge->alarm.is_set || gauge->alarm.node.range.begin != 0));
    }
    await_locked(meter->watched_cards == 0 && !gauge->alarm.is_set);
    assert_in_range(nvml->calls, 10, 11);

    set_use(0, 0, 90);
    assert_int_equal(load_of("sim:0").state, GB_LOAD_STATE_BUSY);
}

static void a_sensor_that_hangs_holds_up_nothing_and_becomes_unknown(void **state)
{
    (void)state;
    start_metered("");
    nvml->is_hung = true;
    gb_device_load load = {.struct_size = sizeof load};
    assert_status(gb_device_get_load(device_of("sim:0"), 1000, &load), GB_NOT_READY);
    assert_unknown(load.total);
    await_locked(nvml->calls == 1);
    assert_ok(finish(start_number("sim:0", new_buffer(64), 0)));

    gbi_gauge *gauge = &runtime->meter.gauges[device_of("sim:0")->card->index];
    gbi_enter(runtime);
    runtime->meter.round_began_at_ns = gbi_now_ns() - 6 * SECOND_NS;
    (void)gbi_alarm_set(&runtime->context.alarms, &gauge->alarm, 0, gauge->alarm.ring);
    gbi_leave(runtime, GB_OK);
    assert_int_equal(load_of("sim:0").state, GB_LOAD_STATE_UNKNOWN);
    stop_machine();
    assert_int_equal(nvml->users, 1); /* it is not shut down under its own call */
}

int run_meter_tests(void)
{
    const struct CMUnitTest tests[] = {
        LOAD_TEST(a_threshold_is_a_percentage_from_0_to_100),
        LOAD_TEST(our_own_use_is_not_outside_load),
        LOAD_TEST(a_busy_card_is_free_only_well_below_the_threshold),
        LOAD_TEST(the_books_stand_in_where_a_sensor_cannot_tell_whose_use_it_is),
        LOAD_TEST(a_card_with_no_sensor_is_unknown_and_no_error),
        LOAD_TEST(a_software_device_has_the_load_of_the_cpu),
        LOAD_TEST(nothing_is_read_until_it_is_wanted_nor_for_long_after),
        /* It leaves a thread in the library for good, so it is the program's last. */
        cmocka_unit_test_setup_teardown(a_sensor_that_hangs_holds_up_nothing_and_becomes_unknown,
                                        load_setup, machine_teardown),
    };
    return cmocka_run_group_tests_name("meter", tests, NULL, NULL);
}
