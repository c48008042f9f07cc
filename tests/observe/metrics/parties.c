/* Kernels, rings and tenants come and go, and their counts stay, in a bounded number of series. */
#include "observe/metrics/fixture.h"
#include "support/threads.h"

#include <stdatomic.h>
#include <stdio.h>

static void counts_outlive_a_kernel_and_go_on_with_its_successor(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    for (uint64_t round = 1; round <= 3; round++) {
        gb_kernel *kernel = new_idle_kernel("again");
        assert_ok(run_for(NULL, kernel));
        assert_ok(gb_kernel_remove(runtime, "again"));
        gb_kernel_release(kernel);
        assert_figure("kernel_launches_total", "kernel=again", round);
    }
    assert_int_equal(series_count("kernel_launches_total"), 1);
}

static void counts_outlive_a_tenant_and_go_on_with_its_successor(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    assert_int_equal(series_count("tenant_launches_total"), 0);
    for (uint64_t round = 1; round <= 2; round++) {
        assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = "guest", .weight = 3,
                                                    .memory_quota_bytes = MIB)));
        const gb_launch_desc *desc = GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT,
                                             .range = gb_range_1d(1), .tenant = "guest");
        gb_buffer *small = new_buffer(4 * KIB);
        assert_ok(gb_launch(kernel_of(KERNEL_NUMBER), desc,
                            GB_ARGS(gb_arg_buffer(small), gb_arg_u32(0)), NULL));
        assert_status(gb_launch(kernel_of(KERNEL_NUMBER), desc,
                                GB_ARGS(gb_arg_buffer(new_buffer(2 * MIB)), gb_arg_u32(0)), NULL),
                      GB_ERROR_QUOTA);
        assert_figure("tenant_memory_bytes", "tenant=guest,device=cpu:0", 4 * KIB);
        assert_figure("tenant_memory_quota_bytes", "", MIB);
        assert_figure("tenant_weight", "tenant=guest", 3);
        assert_status(gb_launch(failing_kernel(), desc,
                                GB_ARGS(gb_arg_buffer(small), gb_arg_buffer(small), gb_arg_u32(0)),
                                NULL),
                      GB_ERROR_KERNEL);
        const double seconds = figure("tenant_device_seconds_total", "tenant=guest");
        assert_ok(give_up(small));
        assert_ok(gb_tenant_remove(runtime, "guest"));

        assert_figure("tenant_launches_total", "tenant=guest", 2 * round);
        assert_int_equal(counted_above("tenant_latency_seconds", "tenant=guest", 0), 2 * round);
        assert_figure("tenant_failures_total", "tenant=guest", round);
        assert_figure("tenant_refusals_total", "tenant=guest", round);
        assert_true(seconds > 0 && figure("tenant_device_seconds_total", "") == seconds);
        assert_int_equal(series_count("tenant_memory_quota_bytes"), 0);
    }
}

static void each_living_ring_has_a_series_which_its_successor_takes_over(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_ring *first = new_ring("cell");
    gb_ring *second = new_ring("cell");
    assert_ok(tell(first, 0, 3));
    assert_ok(tell(second, 0, 10));
    assert_figure("ring_handled_total", "type=cell,ring=0", 3);
    assert_figure("ring_handled_total", "type=cell,ring=1", 10);
    assert_figure("ring_info", "type=cell,device=cpu:0", 2);
    assert_figure("ring_actors", "", 2);

    assert_ok(tell(first, 0, 1));
    assert_ok(gb_ring_destroy(first));
    assert_figure("ring_handled_total", "ring=0", 4);
    assert_figure("ring_alive", "ring=0", 0);
    assert_figure("ring_memory_bytes", "ring=0", 0);
    assert_figure("ring_actors", "", 1);
    assert_int_equal(series_count("ring_info"), 1);

    assert_ok(tell(new_ring("cell"), 0, 2));
    assert_figure("ring_handled_total", "ring=0", 6);
    assert_int_equal(series_count("ring_handled_total"), 2);
}

static void names_past_the_limit_share_one_series(void **state)
{
    (void)state;
    enum { NAMES = 6, MOST = 2 };
    assert_ok(try_start("metrics: {max_names: 2}"));
    for (int i = 0; i < NAMES; i++) {
        char name[16];
        snprintf(name, sizeof name, "name%d", i);
        define_tenant(name);
        assert_ok(run_for(name, new_idle_kernel(name)));
        assert_ok(tell(new_ring(name), 0, 1));
    }
    assert_int_equal(series_count("kernel_latency_seconds"), MOST + 1);
    assert_int_equal(series_count("tenant_latency_seconds"), MOST + 1);
    assert_int_equal(series_count("ring_handled_total"), MOST + 1);
    assert_figure("kernel_launches_total", "kernel=name1", 1);
    assert_figure("kernel_launches_total", "kernel=(other)", NAMES - MOST);
    assert_figure("ring_handled_total", "type=(other),ring=(other)", NAMES - MOST);
    /* The default tenant has the first place. */
    assert_figure("tenant_launches_total", "tenant=(other)", NAMES - MOST + 1);
}

enum { ROUNDS = 12, LAUNCHES_PER_ROUND = 50, MESSAGES_PER_ROUND = 20 };

static atomic_bool is_done;

/* Launches are counted in four places, and a snapshot must find them all in step. */
static gb_status check_snapshot(double before[2])
{
    static const char *const names[] = {
        "gpubridge_ring_handled_total", "gpubridge_kernel_launches_total",
        "gpubridge_tenant_launches_total", "gpubridge_device_attempts_total"};
    double now[COUNT_OF(names)] = {0};
    gb_metrics *metrics = NULL;
    gb_status status = gb_metrics_collect(runtime, &metrics);
    for (size_t i = 0; i < COUNT_OF(names) && status == GB_OK; i++) {
        status = gb_metrics_sum(metrics, names[i], NULL, 0, &now[i]);
    }
    gb_metrics_destroy(metrics);
    if (status == GB_OK &&
        (now[0] < before[0] || now[1] < before[1] || now[2] != now[1] || now[3] != now[1])) {
        return gb_fail(GB_ERROR_MISMATCH, "%g, %g, %g and %g came after %g and %g", now[0], now[1],
                       now[2], now[3], before[0], before[1]);
    }
    before[0] = now[0];
    before[1] = now[1];
    return status;
}

static gb_status keep_scraping(void *user, unsigned index)
{
    (void)user;
    (void)index;
    double before[2] = {0};
    gb_status status = GB_OK;
    while (status == GB_OK && !is_done) {
        status = check_snapshot(before);
    }
    return status;
}

static void snapshots_are_consistent_and_never_go_down_while_all_comes_and_goes(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    is_done = false;
    test_thread *scraper = thread_begin(keep_scraping, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        define_tenant("guest");
        gb_kernel *kernel = new_idle_kernel("idle");
        gb_ring *ring = new_ring("cell");
        for (int i = 0; i < LAUNCHES_PER_ROUND; i++) {
            assert_ok(run_for("guest", kernel));
        }
        assert_ok(tell(ring, 0, MESSAGES_PER_ROUND));
        assert_ok(gb_ring_destroy(ring));
        assert_ok(gb_kernel_remove(runtime, "idle"));
        gb_kernel_release(kernel);
        assert_ok(gb_tenant_remove(runtime, "guest"));
    }
    is_done = true;
    assert_ok(thread_end(scraper));
    assert_figure("kernel_launches_total", "", (uint64_t)ROUNDS * LAUNCHES_PER_ROUND);
    assert_figure("ring_handled_total", "", (uint64_t)ROUNDS * MESSAGES_PER_ROUND);
}

static void scrape_in_handler(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    (void)self;
    (void)message;
    gb_metrics *metrics = NULL;
    if (gb_metrics_collect(runtime, &metrics) == GB_OK) {
        (void)gb_metrics_sum(metrics, "gpubridge_ring_alive", NULL, 0, reply);
    }
    gb_metrics_destroy(metrics);
}

static void a_handler_may_take_a_snapshot(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    assert_ok(gb_actor_type_register(
        runtime,
        GB_DESC(gb_actor_type_desc, .id = "scraper", .state_bytes = 8,
                GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "only", .reply_bytes = sizeof(double),
                                    .function = scrape_in_handler)))));
    gb_ring *ring = new_ring("scraper");
    double alive = 0;
    assert_ok(gb_actor_ask(ring, 0, 0, NULL, 0, &alive, sizeof alive, PATIENCE_NS));
    assert_true(alive == 1);
}

int run_party_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(counts_outlive_a_kernel_and_go_on_with_its_successor),
        TEST(counts_outlive_a_tenant_and_go_on_with_its_successor),
        TEST(each_living_ring_has_a_series_which_its_successor_takes_over),
        TEST(names_past_the_limit_share_one_series),
        TEST(snapshots_are_consistent_and_never_go_down_while_all_comes_and_goes),
        TEST(a_handler_may_take_a_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
