/* Resident rings on OpenCL, whose leases nothing but the sharing of the device would end. */
#include "share/warm/fixture.h"

static gb_ring *lasting_ring(gb_priority priority, const char *tenant)
{
    need(info_of(device_of(here)).capabilities & GB_CAP_LIVE_MEMORY, "live memory");
    return RING(.mode = GB_RING_MODE_RESIDENT, .idle_time_ns = HOUR, .lease_ns = HOUR,
                .priority = priority, .tenant = tenant);
}

/* It need not, if the system keeps it in the middle of a round for longer than its grace. */
static bool stays_beside_equals(gb_ring *ring)
{
    ask(ring, ADD, 0);
    const uint64_t launches = stats_of(ring).launches;
    hold_seats(2, GB_PRIORITY_LOW);
    gbi_sleep_ns(5 * MILLISECOND);
    const gb_ring_stats stats = stats_of(ring);
    free_seats();
    return stats.is_awake && stats.launches == launches;
}

static void a_lease_ends_for_a_higher_priority_and_not_for_an_equal(void **state)
{
    (void)state;
    gb_ring *ring = lasting_ring(GB_PRIORITY_LOW, NULL);
    await(stays_beside_equals(ring));
    hold_seats(1, GB_PRIORITY_URGENT);
    await(!stats_of(ring).is_awake);
    assert_int_equal(ask(ring, ADD, 2), 2); /* it is not starved */
    free_seats();
    assert_ok(gb_ring_destroy(ring));
}

static bool is_charged_nothing(const char *tenant)
{
    const uint64_t paid_ns = tenant_info(tenant).device_ns;
    gbi_sleep_ns(5 * MILLISECOND);
    return tenant_info(tenant).device_ns == paid_ns;
}

static void a_kernel_that_only_polls_has_no_seat_and_is_not_charged(void **state)
{
    (void)state;
    define_tenant("poller", 0);
    gb_ring *ring = lasting_ring(GB_PRIORITY_DEFAULT, "poller");
    ask(ring, ADD, 1);
    await(seated_count() == 0 && is_charged_nothing("poller"));
    assert_true(stats_of(ring).is_awake);
    assert_true(tenant_info("poller").device_ns != 0);
    assert_ok(gb_ring_destroy(ring));
}

static void a_background_ring_leaves_a_busy_device_and_stays_so_after_a_move(void **state)
{
    (void)state;
    gb_ring *ring = lasting_ring(GB_PRIORITY_BACKGROUND, NULL);
    bar_background(true);
    uint64_t total = 0;
    for (const uint64_t launches = stats_of(ring).launches;; total++) {
        const uint64_t one = 1;
        if (gb_actor_ask(ring, 0, ADD, GB_BYTES(one), NULL, 0, 20 * MILLISECOND) != GB_OK &&
            is_background_waiting()) {
            assert_int_equal(stats_of(ring).launches, launches);
            break;
        }
    }
    assert_false(stats_of(ring).is_stalled);
    assert_ok(gb_ring_move(ring, "cpu"));
    bar_background(false);

    here = "cpu";
    await(!stats_of(ring).is_awake);
    bar_background(true);
    tell(ring, ADD, 1);
    await(is_background_waiting());
    bar_background(false);
    assert_int_equal(ask(ring, ADD, 0), total + 2);
    here = "opencl";
    assert_ok(gb_ring_destroy(ring));
}

static void its_actors_count_toward_its_tenants_quota(void **state)
{
    (void)state;
    check_quota();
}

static int start(void **state)
{
    (void)state;
    here = "opencl";
    assert_ok(try_start("{backends: [opencl, cpu], plugins: {path: ['" PLUGINS "']}}"));
    assert_ok(gb_actor_type_register_source(
        runtime, "counter",
        "void add(gb_context *cx, ulong *self, const ulong *amount, ulong *reply)"
        "{ *reply = *self += *amount; }"));
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(its_actors_count_toward_its_tenants_quota),
        cmocka_unit_test(a_lease_ends_for_a_higher_priority_and_not_for_an_equal),
        cmocka_unit_test(a_kernel_that_only_polls_has_no_seat_and_is_not_charged),
        cmocka_unit_test(a_background_ring_leaves_a_busy_device_and_stays_so_after_a_move)};
    return cmocka_run_group_tests(tests, start, machine_teardown);
}
