/* Whose launches go first, on which queue, and what they are charged. */
#include "fixture.h"

#define LOW FOR(.priority = GB_PRIORITY_LOW)
#define URGENT FOR(.priority = GB_PRIORITY_URGENT)

static void urgent_work_passes_what_is_in_flight(void **state)
{
    (void)state;
    static const char *const policies[] = {ALWAYS, ALWAYS "placement: {max_concurrent: 1}",
                                           "sharing: {preempt: never}"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        start_slow_gpu(NULL, policies[i]);
        const tracked in = new_tracked(LONG);
        const tracked batch = new_tracked(LONG);
        const tracked request = new_tracked(GROUP);
        allow_slices(0);
        for (int k = 0; k < 6; k++) {
            blend(LOW, in, batch, 1);
        }
        await_slices(1);
        for (int k = 0; k < 3; k++) {
            assert_ok(finish(blend(URGENT, in, request, 2)));
        }
        assert_int_equal(slice_at(last_slice_of(2)).queue, GB_QUEUE_URGENT);
        assert_int_equal(slices_of(1), 1);
        allow_slices(ANY_NUMBER);
        assert_right(batch);
        assert_right(request);
        stop_machine();
    }
}

static void with_no_urgent_queue_it_waits_for_two_slices(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, "");
    const tracked in = new_tracked(LONG);
    const tracked batch = new_tracked(LONG);
    const tracked request = new_tracked(GROUP);
    assert_right(batch); /* so that the queues for copies exist */
    sim_reset_counters(gpu);
    sim_fail(gpu, SIM_CREATE_QUEUE, GB_ERROR_OUT_OF_MEMORY, 1, 1);
    allow_slices(0);
    gb_event *slow = blend(LOW, in, batch, 1);
    assert_true(sim_await(gpu, SIM_LAUNCH_SUBMITS, 2));
    blend(URGENT, in, request, 2);
    allow_slices(ANY_NUMBER);
    assert_ok(finish(slow));
    assert_int_equal(first_slice_of(2), 2);
    assert_int_equal(slice_at(2).queue, GB_QUEUE_COMPUTE);
    assert_right(request);
}

static void sharing_comes_on_with_work_in_flight_and_waiting(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, "");
    const tracked in = new_tracked(LONG);
    const tracked batch = new_tracked(LONG);
    const tracked request = new_tracked(GROUP);
    /* The first two go whole, and would teach the host's time for their kernel. */
    gb_kernel *unknown = register_test_kernel(KERNEL_BLEND, "unknown");
    assert_ok(gb_kernel_prepare(unknown, "sim"));
    allow_slices(0);
    sim_reset_counters(gpu);
    for (uint32_t mark = 1; mark <= 4; mark++) {
        blend_with(mark <= 2 ? kernel_of(KERNEL_BLEND) : unknown, FOR(0), in, batch, mark);
        assert_true(sim_await(gpu, SIM_LAUNCH_SUBMITS, mark < 2 ? mark : 2));
    }
    assert_ok(finish(blend(URGENT, in, request, 5)));
    blend(URGENT, batch, request, 6);
    allow_slices(ANY_NUMBER);
    assert_right(request);
    assert_right(batch);
    assert_int_equal(slices_of(2), 1);
    assert_true(slices_of(3) > 1);
}

static void a_launch_follows_all_of_another_tenants(void **state)
{
    (void)state;
    start_slow_gpu(NULL, TENANTS);
    const tracked one = new_tracked(LONG);
    const tracked other = new_tracked(LONG);
    allow_slices(0);
    for (uint32_t mark = 1; mark <= 6; mark += 2) {
        blend(FOR(.tenant = "a"), one, other, mark);
        blend(FOR(.tenant = "b"), other, one, mark + 1);
    }
    allow_slices(ANY_NUMBER);
    assert_right(one);
    for (uint32_t mark = 1; mark < 6; mark++) {
        assert_int_equal(last_slice_of(mark) + 1, first_slice_of(mark + 1));
    }
}

static void what_urgent_work_waits_for_leaves_its_line_and_its_successors(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, ALWAYS);
    const tracked in = new_tracked(LONG);
    const tracked batch = new_tracked(LONG);
    const tracked input = new_tracked(LONG);
    const tracked later = new_tracked(GROUP);
    const tracked request = new_tracked(GROUP);
    allow_slices(0);
    sim_reset_counters(gpu);
    blend(LOW, in, batch, 1);
    assert_true(sim_await(gpu, SIM_LAUNCH_SUBMITS, 2));
    blend(LOW, in, input, 2);
    blend(LOW, input, later, 3);
    gb_event *event = blend(URGENT, input, request, 4);
    await_slices(3);
    assert_true(slices_of(2) >= 2);
    allow_slices(ANY_NUMBER);
    assert_ok(finish(event));
    assert_right(request);
    assert_right(later);
    assert_right(batch);
    assert_true(last_slice_of(2) < first_slice_of(4));
    assert_true(last_slice_of(2) < first_slice_of(3));
}

static uint64_t device_ns_of(const char *tenant)
{
    gb_tenant_info info = {.struct_size = sizeof info};
    assert_ok(gb_tenant_get_info(runtime, tenant, &info));
    return info.device_ns;
}

static void tenants_get_device_time_by_weight_whatever_their_launches(void **state)
{
    (void)state;
    start_slow_gpu(NULL, TENANTS);
    const tracked in = new_tracked(5 * LONG);
    const tracked large = new_tracked(5 * LONG);
    const tracked several = new_tracked(LONG / 2);
    allow_slices(0);
    for (int i = 0; i < 4; i++) {
        blend(FOR(.tenant = "a"), in, several, 1);
    }
    blend(FOR(.tenant = "b"), in, large, 2);
    allow_slices(ANY_NUMBER);
    assert_right(large);
    assert_right(several);
    uint64_t items_of_a = 0;
    for (size_t i = 0; i < last_slice_of(2); i++) {
        items_of_a += slice_at(i).mark == 1 ? slice_at(i).items : 0;
    }
    assert_in_range(items_of_a, 5 * LONG / 3 * 9 / 10, 5 * LONG / 3 * 11 / 10);
    /* Each slice has a nanosecond of latency. */
    assert_int_equal(device_ns_of("a"), 2 * LONG / GROUP * GROUP_NS + slices_of(1));
    assert_int_equal(device_ns_of("b"), 5 * LONG / GROUP * GROUP_NS + slices_of(2));
}

static void a_device_with_no_clock_is_timed_by_the_host(void **state)
{
    (void)state;
    start_slow_gpu(&(sim_desc){.lacks = GB_CAP_TIMESTAMPS, .paced = true}, TENANTS);
    const tracked data = new_tracked(40 * GROUP);
    const tracked out = new_tracked(40 * GROUP);
    assert_ok(finish(blend(FOR(.tenant = "a"), data, out, 1)));
    assert_true(slice_count() > 2);
    assert_true(device_ns_of("a") >= 40 * GROUP_NS);
    assert_right(out);
}

int run_turn_tests(void)
{
    const struct CMUnitTest tests[] = {
        STREAM_TEST(urgent_work_passes_what_is_in_flight),
        STREAM_TEST(with_no_urgent_queue_it_waits_for_two_slices),
        STREAM_TEST(sharing_comes_on_with_work_in_flight_and_waiting),
        STREAM_TEST(a_launch_follows_all_of_another_tenants),
        STREAM_TEST(what_urgent_work_waits_for_leaves_its_line_and_its_successors),
        STREAM_TEST(tenants_get_device_time_by_weight_whatever_their_launches),
        STREAM_TEST(a_device_with_no_clock_is_timed_by_the_host),
    };
    return cmocka_run_group_tests_name("turns", tests, NULL, NULL);
}
