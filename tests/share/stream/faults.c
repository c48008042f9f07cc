/* Launches that are cancelled, fail or lose their device between two slices. */
#include "fixture.h"

static void overwrite(tracked target)
{
    assert_ok(gb_buffer_write(target.buffer, 0, target.wanted, gb_buffer_size(target.buffer)));
}

static void a_cancelled_launch_sends_no_more_slices(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, ALWAYS);
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    const tracked after = new_tracked(GROUP);
    sim_reset_counters(gpu);
    allow_slices(5);
    gb_event *event = blend(FOR(0), in, out, 1);
    gb_event *successor = blend(FOR(0), out, after, 2);
    assert_true(sim_await(gpu, SIM_LAUNCH_SUBMITS, 7));
    assert_ok(gb_event_cancel(event));
    allow_slices(ANY_NUMBER);
    assert_status(finish(event), GB_ERROR_CANCELLED);
    assert_status(finish(successor), GB_ERROR_DEPENDENCY);
    assert_int_equal(slice_count(), 7);
    assert_status(gb_buffer_read(out.buffer, 0, out.wanted, 4), GB_ERROR_DEPENDENCY);
}

static void one_that_is_waiting_for_a_turn_leaves_at_once(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, TENANTS);
    const tracked in = new_tracked(LONG);
    const tracked batch = new_tracked(LONG);
    const tracked behind = new_tracked(GROUP);
    const tracked beside = new_tracked(GROUP);
    sim_reset_counters(gpu);
    allow_slices(0);
    blend(FOR(.tenant = "a"), in, batch, 1);
    assert_true(sim_await(gpu, SIM_LAUNCH_SUBMITS, 2));
    assert_ok(gb_event_cancel(blend(FOR(.tenant = "a"), in, behind, 2)));
    assert_status(finish(blend(FOR(.tenant = "b", .timeout_ns = 1000000), in, beside, 2)),
                  GB_ERROR_TIMEOUT);
    overwrite(behind);
    overwrite(beside);
    allow_slices(ANY_NUMBER);
    assert_right(batch);
    assert_int_equal(slices_of(2), 0);
}

static void a_fault_in_any_slice_starts_the_launch_over(void **state)
{
    (void)state;
    static const sim_step steps[] = {SIM_SUBMIT, SIM_LAUNCH, SIM_OUTCOME};
    sim_device *gpu = start_slow_gpu(&(sim_desc){.mess = SIM_RUNS_IN_PART},
                                     ALWAYS "health: {failure_threshold: 1000}");
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    const tracked after = new_tracked(GROUP);
    for (uint32_t i = 0; i < 3 * COUNT_OF(steps); i++) {
        sim_fail(gpu, steps[i / 3], GB_ERROR_TRANSIENT, UINT64_C(7) * (i % 3), 1);
        gb_event *event = blend(FOR(0), in, out, i);
        blend(FOR(0), out, after, 100);
        assert_string_equal(ran_on(event), "sim:0");
        assert_int_equal(sim_count(gpu, SIM_FAULTS), i + 1);
        assert_right(after);
        assert_right(out);
    }
}

static gb_status fail_once(const gb_call *call)
{
    _Atomic unsigned *calls = call->user;
    return ++*calls == 1 ? gb_fail(GB_ERROR_TRANSIENT, "not yet") : GB_OK;
}

static void anothers_retry_leaves_a_half_run_launch_alone(void **state)
{
    (void)state;
    static _Atomic unsigned calls;
    start_slow_gpu(NULL, TENANTS "recovery: {enabled: false}");
    gb_kernel *flaky = NULL;
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = "flaky", .signature = "uint mark", .user = (void *)&calls,
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_HOST_FUNCTION,
                                    .flags = GB_VARIANT_REPEATABLE, .backend = "sim",
                                    .function = fail_once))),
        &flaky));
    assert_ok(gb_kernel_prepare(flaky, "sim"));
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    allow_slices(3);
    blend(FOR(.tenant = "a"), in, out, 1);
    await_slices(4);
    gb_event *event = NULL;
    assert_ok(gb_launch(
        flaky, GB_DESC(gb_launch_desc, .range = gb_range_1d(1), .device = "sim", .tenant = "b"),
        GB_ARGS(gb_arg_u32(2)), &event));
    allow_slices(ANY_NUMBER);
    assert_ok(finish(event));
    assert_int_equal(calls, 2);
    assert_right(out);
    assert_int_equal(items_of(1), LONG);
}

static void half_run_and_waiting_launches_leave_a_lost_device(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, TENANTS);
    const tracked in = new_tracked(LONG);
    const tracked one = new_tracked(LONG);
    const tracked other = new_tracked(LONG);
    allow_slices(0);
    gb_event *events[] = {blend(FOR(.tenant = "a"), in, one, 1),
                          blend(FOR(.tenant = "b"), in, other, 2),
                          blend(FOR(.tenant = "a"), other, one, 3)};
    allow_slices(12);
    await_slices(13);
    sim_lose(gpu);
    allow_slices(ANY_NUMBER);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        assert_string_equal(ran_on(events[i]), "cpu:0");
    }
    assert_right(one);
    assert_right(other);
}

static void a_launch_that_is_between_turns_at_a_crash_is_no_suspect(void **state)
{
    (void)state;
    sim_device *gpu =
        start_slow_gpu(NULL, "tenants: [{name: a, weight: 1}, {name: b, weight: 1000000}]");
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    const tracked other = new_tracked(LONG);
    gb_kernel *crasher = register_test_kernel(KERNEL_NUMBER, "crasher");
    assert_ok(gb_kernel_prepare(crasher, "sim"));
    allow_slices(3);
    gb_event *innocent = blend(FOR(.tenant = "a"), in, out, 1);
    await_slices(4);
    gb_event *guilty = NULL;
    assert_ok(gb_launch(crasher,
                        GB_DESC(gb_launch_desc, .range = gb_range_1d(LONG), .device = "sim",
                                .flags = GB_LAUNCH_FALLBACK, .tenant = "b"),
                        GB_ARGS(gb_arg_buffer(other.buffer), gb_arg_u32(2)), &guilty));
    allow_slices(10);
    await_slices(14);
    assert_int_equal(slice_at(13).mark, 2);
    sim_crash(gpu);
    allow_slices(ANY_NUMBER);
    assert_fails(finish(guilty), GB_ERROR_DEVICE_FAULT, "'crasher' was in flight");
    assert_string_equal(ran_on(innocent), "cpu:0");
    assert_right(out);
}

int run_fault_tests(void)
{
    const struct CMUnitTest tests[] = {
        STREAM_TEST(a_cancelled_launch_sends_no_more_slices),
        STREAM_TEST(one_that_is_waiting_for_a_turn_leaves_at_once),
        STREAM_TEST(a_fault_in_any_slice_starts_the_launch_over),
        STREAM_TEST(anothers_retry_leaves_a_half_run_launch_alone),
        STREAM_TEST(half_run_and_waiting_launches_leave_a_lost_device),
        STREAM_TEST(a_launch_that_is_between_turns_at_a_crash_is_no_suspect),
    };
    return cmocka_run_group_tests_name("faults", tests, NULL, NULL);
}
