/* What is counted of launches, copies, compiles and faults. */
#include "observe/metrics/fixture.h"
#include "schedule/lottery.h"
#include "support/folder.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { WORDS = 1024, BYTES = 4 * WORDS };

#define NUMBER_ON_GPU "kernel=number,device=sim:0"

/* But for the rounding of a few nanoseconds. */
#define assert_near(seconds, wanted) assert_true((wanted) > 0 && fabs((seconds) - (wanted)) < 1e-8)

static gb_status number_with(gb_launch_desc desc, gb_buffer *target)
{
    desc.struct_size = sizeof desc;
    desc.flags |= GB_LAUNCH_WAIT;
    desc.range = gb_range_1d(WORDS);
    return gb_launch(kernel_of(KERNEL_NUMBER), &desc, GB_ARGS(gb_arg_buffer(target), gb_arg_u32(1)),
                     NULL);
}

/* A sleep lasts at least as long as it was asked to, on any machine. */
static void sleep_past_a_millisecond(void)
{
    for (struct timespec left = {.tv_nsec = 1100000}; nanosleep(&left, &left) != 0;) {
    }
}

static gb_status take_a_while(const gb_call *call)
{
    (void)call;
    sleep_past_a_millisecond();
    return GB_OK;
}

static void launches_and_copies_are_counted_where_they_happen(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *source = new_buffer_of(numbers_from(0, WORDS), BYTES);
    gb_buffer *target = new_buffer(BYTES);
    for (uint32_t i = 0; i < 5; i++) {
        start_blend("sim", source, target, i);
    }
    assert_ok(finish(start_number("cpu", new_buffer(BYTES), 0)));
    contents_of(target);

    assert_figure("kernel_launches_total", "kernel=blend,device=sim:0", 5);
    assert_figure("kernel_launches_total", "device=cpu:0", 1);
    assert_figure("device_attempts_total", "device=sim:0", 5);
    assert_figure("kernel_copied_bytes_total", "kernel=blend", BYTES);
    assert_figure("kernel_copied_bytes_total", "kernel=number", 0);
    assert_figure("device_copied_bytes_total", "direction=upload", sim_count(gpu, SIM_BYTES_IN));
    assert_figure("device_copied_bytes_total", "direction=download", BYTES);
    assert_figure("device_copies_total", "device=sim:0", 2);
    assert_figure("pool_used_bytes", "device=sim:0", pool_of("sim").used_bytes);
    assert_true(figure("device_copy_seconds_total", "direction=download") > 0);
    assert_true(figure("kernel_copy_seconds_total", "") ==
                figure("device_copy_seconds_total", "direction=upload"));
    assert_near(figure("kernel_busy_seconds_total", "device=sim:0"),
                figure("device_busy_seconds_total", "device=sim:0"));
    assert_int_equal(counted_above("kernel_latency_seconds", "kernel=blend", 0), 5);
    assert_figure("launch_failures_total", "", 0);
    assert_figure("kernel_fallbacks_total", "", 0);
    assert_figure("kernel_failovers_total", "", 0);
}

static void held_work_is_queued_and_its_time_is_waiting(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *target = new_buffer(BYTES);
    sim_hold(gpu, SIM_LAUNCH);
    start_number("sim", target, 0);
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, 1));
    gb_event *behind = start_number("cpu", target, 0);
    assert_figure("device_queue_depth", "device=sim:0", 1);
    assert_figure("pending_work", "", 2);
    assert_figure("kernel_launches_total", "", 0);
    sleep_past_a_millisecond();
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(finish(behind));

    assert_figure("device_queue_depth", "", 0);
    assert_int_equal(counted_above("kernel_wait_seconds", "device=cpu:0", 0.001), 1);
    assert_int_equal(counted_above("kernel_latency_seconds", "", 0.001), 2);
    assert_near(figure("kernel_wait_seconds", "") + figure("kernel_run_seconds", ""),
                figure("kernel_latency_seconds", ""));
}

static void a_long_kernel_is_timed_every_time_with_and_without_turns(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *kernel = register_function("slow", NULL, take_a_while, NULL);
    for (int i = 0; i < 4; i++) {
        assert_ok(run_for(NULL, kernel));
        if (i == 1) {
            define_tenant("guest");
        }
    }
    assert_int_equal(counted_above("kernel_run_seconds", "kernel=slow", 0.001), 4);
    assert_true(figure("device_busy_seconds_total", "device=cpu:0") >= 0.004);
}

enum { LONGEST_GAP = 256, PERIOD = 16 };

/* On a clock of its own. Adds up the weights by each launch's place in a period, and gives how many
 * launches were timed. */
static uint64_t sample(uint64_t launches, uint64_t interval_ns, uint64_t weights[PERIOD])
{
    gbi_lottery lottery = {0};
    uint64_t timed = 0;
    for (uint64_t i = 0; i < launches; i++) {
        if (lottery.left != 0) {
            lottery.left--;
        } else {
            weights[i % PERIOD] += gbi_lottery_draw(&lottery, i * interval_ns);
            timed++;
        }
    }
    return timed;
}

static void the_sample_does_not_keep_step_with_a_pattern(void **state)
{
    (void)state;
    enum { EACH = 400000 };
    uint64_t weights[PERIOD] = {0};
    assert_in_range(sample((uint64_t)EACH * PERIOD, 200, weights), 1, EACH * PERIOD / 120);
    for (size_t i = 0; i < PERIOD; i++) {
        assert_in_range(weights[i], EACH - EACH / 12, EACH + EACH / 12);
    }
}

static void the_first_quick_launches_and_rare_ones_are_all_timed(void **state)
{
    (void)state;
    uint64_t weights[PERIOD] = {0};
    assert_int_equal(sample(32, 200, weights), 32);
    assert_int_equal(sample(10000, GBI_QUICK_NS, weights), 10000);
}

static void quick_launches_are_counted_exactly_and_histograms_keep_up(void **state)
{
    (void)state;
    enum { LAUNCHES = 10000 };
    assert_ok(try_start(""));
    gb_kernel *kernel = new_idle_kernel("idle");
    for (int i = 0; i < LAUNCHES; i++) {
        assert_ok(run_for(NULL, kernel));
    }
    assert_figure("kernel_launches_total", "kernel=idle", LAUNCHES);
    assert_in_range(counted_above("kernel_latency_seconds", "", 0), LAUNCHES - LONGEST_GAP + 1,
                    LAUNCHES);
}

static void a_retry_is_an_error_of_the_device_and_no_failure_of_the_launch(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "retry: {backoff: 0}");
    sim_fail(gpu, SIM_SUBMIT, GB_ERROR_TRANSIENT, 0, 2);
    gb_buffer *target = new_buffer(BYTES);
    assert_ok(number_with((gb_launch_desc){.device = "sim"}, target));
    assert_figure("kernel_retries_total", NUMBER_ON_GPU, 2);
    assert_figure("kernel_launches_total", NUMBER_ON_GPU, 1);
    assert_figure("kernel_failures_total", "", 0);
    assert_figure("device_attempts_total", "device=sim:0", 3);
    assert_figure("device_errors_total", "device=sim:0", 2);
    assert_true(figure("device_error_ratio", "") == info_of(device_of("sim")).error_rate);

    sim_fail(gpu, SIM_COPY, GB_ERROR_TRANSIENT, 0, 1);
    contents_of(target);
    assert_figure("transfer_retries_total", "", 1);
}

static void a_failing_device_trips_its_breaker_and_work_falls_back(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "retry: {backoff: 0}\nhealth: {failure_threshold: 3}");
    const gb_launch_desc desc = {.device = "sim", .flags = GB_LAUNCH_FALLBACK};
    assert_figure("device_health", "device=sim:0,state=good", 1);
    sim_fail(gpu, SIM_SUBMIT, GB_ERROR_TRANSIENT, 0, SIM_ALWAYS);
    assert_ok(number_with(desc, new_buffer(BYTES)));
    assert_figure("kernel_failovers_total", NUMBER_ON_GPU, 1);
    assert_figure("device_health", "device=sim:0", 1);
    assert_figure("device_health", "device=sim:0,state=failing", 1);
    assert_figure("device_health_changes_total", "state=failing", 1);

    assert_ok(number_with(desc, new_buffer(BYTES)));
    assert_ok(number_with((gb_launch_desc){.device = "cpu"}, new_buffer(BYTES)));
    assert_figure("kernel_failovers_total", "", 1);
    assert_figure("kernel_fallbacks_total", "kernel=number,device=cpu:0", 2);
    assert_figure("kernel_launches_total", "device=cpu:0", 3);
}

static void a_loss_shows_in_health_and_rebuilds(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *target = new_buffer(BYTES);
    assert_ok(number_with((gb_launch_desc){.device = "sim", .flags = GB_LAUNCH_FALLBACK}, target));
    assert_true(figure("journal_bytes", "") > 0);
    sim_lose(gpu);
    assert_numbered(target, 1);
    assert_figure("device_health", "device=sim:0,state=lost", 1);
    assert_figure("device_usable", "device=sim:0", 0);
    assert_figure("rebuilds_total", "", 1);
}

static gb_status return_nonsense(const gb_call *call)
{
    (void)call;
    return (gb_status)1000000;
}

static void failures_are_counted_once_by_their_status(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_buffer *source = new_buffer(BYTES);
    gb_buffer *spoilt = new_buffer(BYTES);
    assert_status(finish(start_failure("sim", source, spoilt)), GB_ERROR_KERNEL);
    assert_status(finish(start_blend("sim", spoilt, source, 1)), GB_ERROR_DEPENDENCY);
    assert_figure("launch_failures_total", "status=GB_ERROR_KERNEL", 1);
    assert_figure("launch_failures_total", "status=GB_ERROR_DEPENDENCY", 1);
    assert_figure("kernel_failures_total", "device=sim:0", 1);
    assert_figure("kernel_unstarted_total", "kernel=blend", 1);

    assert_true(run_for(NULL, register_function("odd", NULL, return_nonsense, NULL)) != GB_OK);
    assert_figure("launch_failures_total", "status=GB_ERROR_KERNEL", 2);
}

static void every_status_has_a_series(void **state)
{
    (void)state;
#define VALUE(name, value, text) value,
    static const int statuses[] = {GB_STATUS_LIST(VALUE)};
    assert_ok(try_start(""));
    assert_int_equal(series_count("launch_failures_total"), COUNT_OF(statuses) - 2);
}

static void a_plan_is_counted_apart_from_its_steps(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_kernel *plan = new_plan("twice");
    const gb_arg args[] = {gb_arg_buffer(new_buffer(BYTES))};
    assert_ok(run_on("sim", plan, gb_range_1d(WORDS), args, 1));
    assert_ok(
        gb_launch(plan,
                  GB_DESC(gb_launch_desc, .device = "cuda", .range = gb_range_1d(WORDS),
                          .flags = GB_LAUNCH_WAIT | GB_LAUNCH_TRANSACTIONAL | GB_LAUNCH_FALLBACK),
                  args, 1, NULL));
    assert_figure("plan_launches_total", "kernel=twice", 2);
    assert_int_equal(counted_above("plan_latency_seconds", "kernel=twice", 0), 2);
    assert_figure("kernel_launches_total", "kernel=number", 4);
    assert_figure("kernel_launches_total", "", 4);
    assert_figure("kernel_fallbacks_total", "", 2);
}

static void compiles_cache_hits_and_failed_loads_are_told_apart(void **state)
{
    (void)state;
    char policy[1024];
    snprintf(policy, sizeof policy, "cache: {path: '%s'}", test_folder());
    add_gpu("sim", &(sim_desc){.compiler = "simcc 1"});
    assert_ok(try_start(policy));
    for (int i = 0; i < 2; i++) {
        assert_ok(gb_kernel_prepare(register_test_kernel(KERNEL_NUMBER, "again"), "sim"));
        assert_ok(gb_kernel_remove(runtime, "again"));
    }
    assert_status(gb_kernel_prepare(kernel_of(KERNEL_BROKEN), "sim"), GB_ERROR_COMPILE);
    assert_figure("device_kernel_loads_total", "device=sim:0,result=compiled", 1);
    assert_figure("device_kernel_loads_total", "device=sim:0,result=cached", 1);
    assert_figure("device_kernel_loads_total", "device=sim:0,result=failed", 1);
    assert_true(figure("device_kernel_load_seconds_total", "device=sim:0") > 0);
    stop_machine();
    test_folder_remove();
}

static void a_snapshot_calls_no_driver_and_does_not_wait_for_a_hung_one(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    sim_hang(gpu, true);
    gb_event *event = start_number("sim", new_buffer(BYTES), 0);
    sim_watch_this_thread(gpu);
    assert_figure("pending_work", "", 1);
    assert_int_equal(sim_count(gpu, SIM_WATCHED_CALLS), 0);
    sim_resume(gpu);
    assert_ok(finish(event));
}

static void a_stall_is_counted(void **state)
{
    (void)state;
    assert_ok(try_start("stalls: {time: 10ms}"));
    gb_activity *activity = NULL;
    assert_figure("stalls_total", "", 0);
    assert_ok(gb_activity_begin(runtime, "stuck", &activity));
    for (uint64_t waited_ns = 0; figure("stalls_total", "") == 0; waited_ns += 1000000) {
        assert_true(waited_ns < PATIENCE_NS);
        sleep_past_a_millisecond();
    }
    gb_activity_end(activity);
}

static void ignore_span(void *user, const gb_span *span)
{
    (void)user;
    (void)span;
}

static void spans_are_counted_and_so_are_those_that_are_lost(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *kernel = new_idle_kernel("idle");
    assert_ok(gb_trace_start(
        runtime, GB_DESC(gb_trace_desc, .on_span = ignore_span, .buffer_bytes = 4 * KIB)));
    for (int i = 0; i < 1000; i++) {
        assert_ok(run_for(NULL, kernel));
    }
    assert_ok(gb_trace_stop(runtime));
    gb_trace_stats stats = {.struct_size = sizeof stats};
    assert_ok(gb_trace_get_stats(runtime, &stats));
    assert_true(stats.recorded > 0);
    assert_figure("trace_spans_total", "", stats.recorded);
    assert_figure("trace_lost_spans_total", "reason=dropped", stats.dropped);
    assert_figure("trace_lost_spans_total", "reason=undelivered", stats.undelivered);
    assert_figure("trace_lost_spans_total", "reason=unwritten", 0);
}

static void load_is_given_only_while_it_is_known(void **state)
{
    (void)state;
    assert_ok(try_start("sharing: {load_interval: 1h}"));
    assert_int_equal(series_count("device_load_ratio"), 0);
    gb_device_load load = {.struct_size = sizeof load};
    assert_ok(gb_device_get_load(device_of("cpu"), PATIENCE_NS, &load));
    assert_int_equal(series_count("device_load_ratio"), load.total >= 0);
    assert_true(load.total < 0 || figure("device_load_ratio", "") == load.total);
    assert_int_equal(series_count("device_power_watts"), load.power_watts >= 0);
}

int run_launch_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(launches_and_copies_are_counted_where_they_happen),
        TEST(held_work_is_queued_and_its_time_is_waiting),
        TEST(a_long_kernel_is_timed_every_time_with_and_without_turns),
        TEST(the_sample_does_not_keep_step_with_a_pattern),
        TEST(the_first_quick_launches_and_rare_ones_are_all_timed),
        TEST(quick_launches_are_counted_exactly_and_histograms_keep_up),
        TEST(a_retry_is_an_error_of_the_device_and_no_failure_of_the_launch),
        TEST(a_failing_device_trips_its_breaker_and_work_falls_back),
        TEST(a_loss_shows_in_health_and_rebuilds),
        TEST(failures_are_counted_once_by_their_status),
        TEST(every_status_has_a_series),
        TEST(a_plan_is_counted_apart_from_its_steps),
        TEST(compiles_cache_hits_and_failed_loads_are_told_apart),
        TEST(a_snapshot_calls_no_driver_and_does_not_wait_for_a_hung_one),
        TEST(a_stall_is_counted),
        TEST(spans_are_counted_and_so_are_those_that_are_lost),
        TEST(load_is_given_only_while_it_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
