/* Transactions through retries, failed copies and lost devices. */
#include "fixture.h"

#define QUICK "retry: {backoff: 0s}\n"

static const sim_desc messy = {.mess = SIM_LEAVES_GARBAGE};

static gb_launch_desc once_on(const char *selector)
{
    static const gb_retry_rule once = {sizeof once, GB_RETRY_SAME_DEVICE, 1, 0};
    gb_launch_desc desc = all_or_nothing(selector);
    desc.retry = &once;
    return desc;
}

static void a_launch_in_place_on_the_cpu_is_retried_from_one_snapshot(void **state)
{
    (void)state;
    assert_ok(try_start(QUICK "cpu: {threads: 1}\nsharing: {preempt: never}"));
    const tracked a = new_tracked(WORDS, 1);
    assert_ok(finish(
        blend_with(new_faulty_blend(GB_ERROR_TRANSIENT, 2), all_or_nothing("cpu"), a, a, 2)));
    assert_int_equal(snapshotted_on("cpu"), BYTES);
    assert_holds(a.buffer, a.wanted);

    assert_fails(finish(try_blend(new_faulty_blend(GB_ERROR_TRANSIENT, 1000), all_or_nothing("cpu"),
                                  a.buffer)),
                 GB_ERROR_TRANSIENT, REFUSAL);
    assert_holds(a.buffer, a.wanted);
}

static void a_launch_in_place_on_a_device_is_retried_with_no_journal(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(&messy, QUICK NO_RECOVERY);
    const tracked a = new_tracked_on("sim", WORDS, 1);
    const tracked b = new_tracked_on("sim", WORDS, 2);
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_TRANSIENT, 0, 2);
    hold_launches(gpu);
    gb_event *event = blend_with(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), b, a, 3);
    gb_event *changes_its_input = blend_on("sim", b, b, 4);
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(finish(event));
    assert_ok(finish(changes_its_input));
    assert_int_equal(sim_count(gpu, SIM_FAULTS), 2);
    assert_int_equal(snapshotted_on("sim"), BYTES);
    assert_holds(a.buffer, a.wanted);
    assert_holds(b.buffer, b.wanted);
}

static void a_failure_that_leaves_garbage_is_rolled_back(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(&messy, NO_RECOVERY);
    const tracked a = new_tracked_on("sim", WORDS, 1);
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_TRANSIENT, 0, 1);
    gb_event *event = try_blend(kernel_of(KERNEL_BLEND), once_on("sim"), a.buffer);
    gb_event *behind = blend_on("sim", a, a, 2);
    assert_fails(finish(event), GB_ERROR_TRANSIENT, SIM_FAULT);
    assert_ok(finish(behind));
    assert_holds(a.buffer, a.wanted);
}

static void a_snapshot_that_cannot_be_copied_fails_the_launch_before_it_runs(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(&messy, QUICK NO_RECOVERY);
    const tracked a = new_tracked_on("sim", WORDS, 1);
    sim_reset_counters(gpu);
    sim_fail(gpu, SIM_COPY, GB_ERROR_TRANSIENT, 0, 1);
    assert_fails(finish(try_blend(kernel_of(KERNEL_BLEND), once_on("sim"), a.buffer)),
                 GB_ERROR_TRANSIENT, SIM_FAULT);
    assert_int_equal(sim_count(gpu, SIM_LAUNCHES_SUBMITTED), 0);
    assert_int_equal(pool_of("sim").used_bytes, BYTES);
    assert_holds(a.buffer, a.wanted);
}

static void old_bytes_that_cannot_be_fetched_now_can_be_later(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(&messy, QUICK NO_RECOVERY);
    const tracked a = new_tracked_on("sim", 2 * WORDS, 1);
    gb_buffer *half = new_view(a.buffer, 0, BYTES);
    blend_and_cancel(gpu, half);
    sim_fail(gpu, SIM_COPY, GB_ERROR_TRANSIENT, 0, SIM_ALWAYS);
    assert_fails(read_all(half), GB_ERROR_TRANSIENT, SIM_FAULT);
    sim_fail(gpu, SIM_COPY, GB_OK, 0, 0);
    assert_holds(a.buffer, a.wanted);
}

static void after_a_loss_the_launch_goes_on_from_the_hosts_bytes_with_no_journal(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(&messy, NO_RECOVERY);
    const tracked a = new_tracked(WORDS, 1);
    gb_launch_desc desc = all_or_nothing("sim");
    desc.flags |= GB_LAUNCH_FALLBACK;
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_DEVICE_LOST, 0, 1);
    assert_string_equal(ran_on(blend_with(kernel_of(KERNEL_BLEND), desc, a, a, 2)), "cpu:0");
    assert_holds(a.buffer, a.wanted);
}

/* That is what a loss would have done to them with no launch at all. */
static void a_snapshot_that_is_lost_is_rebuilt_if_there_is_a_journal(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        sim_device *gpu = start_with_gpu(&messy, recoveries[i]);
        const tracked all = new_tracked_on("sim", 2 * WORDS, 1);
        gb_buffer *on_host = new_view(all.buffer, 0, BYTES);
        contents_of(on_host);
        sim_fail(gpu, SIM_LAUNCH, GB_ERROR_DEVICE_LOST, 0, 1);
        assert_status(finish(try_blend(kernel_of(KERNEL_BLEND), once_on("sim"), all.buffer)),
                      GB_ERROR_DEVICE_LOST);
        assert_holds(on_host, all.wanted);
        if (i == 0) {
            assert_holds(all.buffer, all.wanted);
        } else {
            assert_status(read_all(all.buffer), GB_ERROR_DATA_LOST);
        }
        stop_machine();
    }
}

static void both_outcomes_survive_a_later_loss(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(&messy, "");
    const tracked a = new_tracked_on("sim", WORDS, 1);
    blend_and_cancel(gpu, a.buffer);
    assert_ok(finish(blend_with(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), a, a, 2)));
    blend_and_cancel(gpu, new_view(a.buffer, 0, BYTES / 2));
    sim_lose(gpu);
    assert_holds(a.buffer, a.wanted);
}

int run_fault_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_launch_in_place_on_the_cpu_is_retried_from_one_snapshot),
        TEST(a_launch_in_place_on_a_device_is_retried_with_no_journal),
        TEST(a_failure_that_leaves_garbage_is_rolled_back),
        TEST(a_snapshot_that_cannot_be_copied_fails_the_launch_before_it_runs),
        TEST(old_bytes_that_cannot_be_fetched_now_can_be_later),
        TEST(after_a_loss_the_launch_goes_on_from_the_hosts_bytes_with_no_journal),
        TEST(a_snapshot_that_is_lost_is_rebuilt_if_there_is_a_journal),
        TEST(both_outcomes_survive_a_later_loss),
    };
    return cmocka_run_group_tests_name("faults", tests, NULL, NULL);
}
