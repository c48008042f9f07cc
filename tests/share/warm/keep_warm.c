/* Keep-warm on a simulated GPU, whose load sensor is a folder of the test's own. */
#include "runtime/runtime.h" /* first, since its parameters have the name of the tests' runtime */

#include "share/warm/await.h"
#include "sim/machine.h"
#include "support/folder.h"

#include <stdio.h>
#include <sys/stat.h>

#define CARD "sys/bus/pci/devices/0000:03:00.0"
#define HOUR (3600000 * MILLISECOND)

static sim_device *gpu;

static gb_keep_warm_info info_on(const char *selector)
{
    gb_keep_warm_info info = {.struct_size = sizeof info};
    assert_ok(gb_keep_warm_get_info(device_of(selector), &info));
    return info;
}

static gb_device *device; /* sim:0, which no selector finds while it is lost */

static gb_keep_warm_info info(void)
{
    gb_keep_warm_info info = {.struct_size = sizeof info};
    assert_ok(gb_keep_warm_get_info(device, &info));
    return info;
}

static uint64_t held(void)
{
    return sim_count(gpu, SIM_HELD_BYTES) / MIB; /* the kernel's own few bytes do not show */
}

static void start(const sim_desc *desc, const char *policy)
{
    gpu = add_gpu("sim", desc);
    assert_ok(try_start(policy));
    device = device_of("sim:0");
}

static void keep(uint64_t memory_bytes, uint64_t interval_ns)
{
    assert_ok(gb_keep_warm_start(device, GB_DESC(gb_keep_warm_desc, .memory_bytes = memory_bytes,
                                                 .interval_ns = interval_ns)));
}

static void await_more_kernels(void)
{
    const uint64_t kernels = info().kernels;
    await(info().kernels >= kernels + 2);
}

static void change(const char *key, const char *value)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, key, value));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
}

static void memory_is_held_and_kernels_run_until_it_is_stopped(void **state)
{
    (void)state;
    start(NULL, "{}");
    assert_int_equal(info().state, GB_KEEP_WARM_OFF);
    keep(34 * MIB, MILLISECOND);
    await(info().state == GB_KEEP_WARM_ON);
    await_more_kernels();
    assert_int_equal(held(), 34);
    assert_int_equal(sim_count(gpu, SIM_BYTES_ZEROED), 34 * MIB);
    assert_int_equal(info().held_bytes, 34 * MIB);
    assert_ptr_equal(info().device, device);
    assert_string_equal(info().reason, "");

    assert_ok(gb_keep_warm_stop(device));
    assert_int_equal(info().state, GB_KEEP_WARM_OFF);
    assert_null(info().device);
    assert_int_equal(sim_count(gpu, SIM_HELD_BYTES), 0);
    assert_int_equal(sim_count(gpu, SIM_LAUNCHES_RUN), info().kernels);
    assert_int_equal(sim_count(gpu, SIM_LOADS), 1);
    assert_int_equal(sim_count(gpu, SIM_UNLOADS), 1);
    assert_ok(gb_keep_warm_stop(device));
}

static void it_is_no_work_of_the_applications(void **state)
{
    (void)state;
    start(NULL, "{}");
    keep(MIB, MILLISECOND);
    await_more_kernels();
    sim_hold(gpu, SIM_LAUNCH);
    await(sim_count(gpu, SIM_LAUNCHES_SUBMITTED) > sim_count(gpu, SIM_LAUNCHES_RUN));
    assert_ok(gb_runtime_wait(runtime, 0));
    assert_false(runtime->sharing.is_on);
    assert_int_equal(info_of(device).launches, 0);
    assert_int_equal(info_of(device).queue_depth, 0);
    assert_int_equal(pool_of("sim:0").peak_used_bytes, 0);
}

static void work_gets_all_of_the_memory(void **state)
{
    (void)state;
    start(NULL, "memory: {pool_limit: 4MiB}");
    keep(2 * MIB, HOUR);
    await(info().held_bytes == 2 * MIB);
    keep(4 * MIB, HOUR); /* a second block, so that neither would do for the buffer */
    await(info().held_bytes == 4 * MIB && info().kernels == 2);
    gb_buffer *buffer = new_buffer(4 * MIB);
    assert_string_equal(ran_on(start_number("sim:0", buffer, 7)), "sim:0");
    assert_ok(gb_keep_warm_stop(device));
    assert_numbered(buffer, 7);
}

static void a_kernel_is_skipped_beside_other_work(void **state)
{
    (void)state;
    start(NULL, "{}");
    sim_hold(gpu, SIM_LAUNCH);
    gb_event *event = start_number("sim:0", new_buffer(KIB), 0);
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, 1));
    keep(0, MILLISECOND);
    await(info().skipped >= 3);
    assert_int_equal(sim_count(gpu, SIM_LAUNCHES_SUBMITTED), 1);
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(finish(event));
    await_more_kernels();
}

static void a_kernel_is_skipped_after_work_that_has_ended(void **state)
{
    (void)state;
    start(NULL, "{}");
    keep(0, HOUR);
    await(info().kernels == 1);
    assert_ok(finish(start_number("sim:0", new_buffer(KIB), 0)));
    keep(0, MILLISECOND);
    await_more_kernels();
    assert_int_equal(info().skipped, 1);
}

/* By a rename, so that the sensor never finds it empty. */
static void set_load(const char *percent)
{
    assert_int_equal(
        rename(write_test_file("next", percent), in_test_folder(CARD "/gpu_busy_percent")), 0);
}

static void start_with_sensor(void)
{
    static const char *const folders[] = {"sys", "sys/bus", "sys/bus/pci", "sys/bus/pci/devices",
                                          CARD};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        assert_int_equal(mkdir(in_test_folder(folders[i]), 0700), 0);
    }
    write_test_file(CARD "/vendor", "0x1002\n");
    start(&(sim_desc){.card = {.has_pci = true, .pci = {0, 3, 0, 0}}},
          "sharing: {busy_threshold: 100%, load_interval: 20ms}");
    gbi_enter(runtime);
    runtime->meter.system.root = test_folder();
    gbi_leave(runtime, GB_OK);
    change("sharing.busy_threshold", "50%");
}

static void a_busy_device_gets_its_memory_back_whatever_the_interval(void **state)
{
    (void)state;
    start_with_sensor();
    set_load("90\n");
    keep(2 * MIB, HOUR);
    await(info().state == GB_KEEP_WARM_BUSY);
    assert_contains(info().reason, "90%");
    assert_int_equal(sim_count(gpu, SIM_OPENS), 0);

    set_load("10\n");
    await(info().state == GB_KEEP_WARM_ON);
    assert_int_equal(held(), 2);
    set_load("90\n");
    await(info().state == GB_KEEP_WARM_BUSY);
    assert_int_equal(held(), 0);
    assert_int_equal(info().held_bytes, 0);
    assert_int_equal(info().kernels, 1);
    stop_machine();
    test_folder_remove();
}

static void unknown_load_counts_as_busy_and_says_so(void **state)
{
    (void)state;
    start(NULL, "sharing: {busy_threshold: auto, load_interval: 20ms}");
    keep(MIB, MILLISECOND);
    await(info().state == GB_KEEP_WARM_LOAD_UNKNOWN);
    assert_contains(info().reason, "no load sensor");
    assert_int_equal(sim_count(gpu, SIM_OPENS), 0);
    change("sharing.busy_threshold", "100%");
    await(info().state == GB_KEEP_WARM_ON);
}

static void the_policy_starts_changes_and_stops_it(void **state)
{
    (void)state;
    start(NULL, "keep_warm: {devices: [gpu], memory: 3MiB, interval: 1h}");
    await(info().state == GB_KEEP_WARM_ON);
    assert_int_equal(held(), 3);
    assert_int_equal(info_on("cpu").state, GB_KEEP_WARM_OFF);
    change("keep_warm.memory", "1MiB");
    await(held() == 1);
    change("keep_warm.interval", "1ms");
    await_more_kernels();
    change("keep_warm.devices", "[cpu]");
    await(info().state == GB_KEEP_WARM_OFF && info_on("cpu").kernels != 0);
    assert_int_equal(sim_count(gpu, SIM_HELD_BYTES), 0);
    assert_true(pool_of("cpu").held_bytes >= MIB);
}

static void a_call_outlasts_a_reload(void **state)
{
    (void)state;
    start(NULL, "keep_warm: {devices: [gpu], interval: 1ms}");
    assert_ok(gb_keep_warm_stop(device));
    change("keep_warm.memory", "1MiB");
    assert_null(info().device);
    assert_ok(gb_keep_warm_start(device, NULL));
    change("keep_warm.devices", "[]");
    await_more_kernels();
    assert_int_equal(info().memory_bytes, MIB);
}

static void a_device_that_appears_later_is_kept_too(void **state)
{
    (void)state;
    start(NULL, "keep_warm: {devices: [gpu]}");
    assert_true(sim_await(add_gpu("sim", NULL), SIM_LAUNCHES_RUN, 1));
}

static void it_comes_back_with_a_lost_device(void **state)
{
    (void)state;
    start(NULL, "{keep_warm: {devices: [gpu], memory: 2MiB, interval: 1ms}, log: {level: off},"
                " health: {probe_interval: 1ms}}");
    await(info().state == GB_KEEP_WARM_ON);
    sim_lose(gpu);
    await(info().state == GB_KEEP_WARM_UNAVAILABLE);
    assert_int_equal(info().held_bytes, 0);
    sim_revive(gpu);
    await(info().state == GB_KEEP_WARM_ON);
    await_more_kernels();
    assert_int_equal(held(), 2);
}

static void a_failure_is_reported_and_retried_and_spares_the_devices_health(void **state)
{
    (void)state;
    start(NULL, "{health: {failure_threshold: 1}, log: {level: off}}");
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_DRIVER, 0, SIM_ALWAYS);
    keep(MIB, MILLISECOND);
    await(sim_count(gpu, SIM_FAULTS) >= 3);
    assert_int_equal(info().state, GB_KEEP_WARM_FAILED);
    assert_contains(info().reason, SIM_FAULT);
    assert_int_equal(info_of(device).health, GB_HEALTH_GOOD);
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_DRIVER, 0, 0);
    await(info().state == GB_KEEP_WARM_ON);
}

static void a_policy_gets_as_much_memory_as_fits(void **state)
{
    (void)state;
    start(NULL, "{memory: {pool_limit: 2MiB}, keep_warm: {devices: [gpu], memory: 3MiB},"
                " log: {level: off}}");
    await(info().state == GB_KEEP_WARM_ON);
    assert_int_equal(info().held_bytes, 2 * MIB);
    assert_contains(info().reason, "memory.pool_limit");
}

static void a_kernel_that_hangs_does_not_keep_the_runtime_from_ending(void **state)
{
    (void)state;
    start(NULL, "log: {level: off}");
    keep(0, MILLISECOND);
    await(info().state == GB_KEEP_WARM_ON);
    sim_hold(gpu, SIM_LAUNCH);
    await(sim_count(gpu, SIM_LAUNCHES_SUBMITTED) > sim_count(gpu, SIM_LAUNCHES_RUN));
    assert_ok(gb_runtime_destroy(runtime));
    runtime = NULL;
}

static void bad_input_is_refused_and_starts_nothing(void **state)
{
    (void)state;
    start(NULL, "memory: {pool_limit: 2MiB}");
    assert_fails(gb_keep_warm_start(device, GB_DESC(gb_keep_warm_desc, .memory_bytes = 3 * MIB)),
                 GB_ERROR_LIMIT, "memory.pool_limit");
    assert_fails(gb_keep_warm_start(device, GB_DESC(gb_keep_warm_desc, .interval_ns = 1)),
                 GB_ERROR_INVALID_ARGUMENT, "interval_ns");
    assert_fails(gb_keep_warm_start(NULL, NULL), GB_ERROR_INVALID_ARGUMENT, "device");
    assert_fails(gb_keep_warm_get_info(device, NULL), GB_ERROR_INVALID_ARGUMENT, "info");
    change("devices.exclude", "[sim]");
    assert_fails(gb_keep_warm_start(device, NULL), GB_ERROR_NO_DEVICE, "devices.exclude");
    assert_int_equal(info().state, GB_KEEP_WARM_OFF);
    assert_null(gb_keep_warm_state_name((gb_keep_warm_state)(GB_KEEP_WARM_FAILED + 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(memory_is_held_and_kernels_run_until_it_is_stopped),
        TEST(it_is_no_work_of_the_applications),
        TEST(work_gets_all_of_the_memory),
        TEST(a_kernel_is_skipped_beside_other_work),
        TEST(a_kernel_is_skipped_after_work_that_has_ended),
        TEST(a_busy_device_gets_its_memory_back_whatever_the_interval),
        TEST(unknown_load_counts_as_busy_and_says_so),
        TEST(the_policy_starts_changes_and_stops_it),
        TEST(a_call_outlasts_a_reload),
        TEST(a_device_that_appears_later_is_kept_too),
        TEST(it_comes_back_with_a_lost_device),
        TEST(a_failure_is_reported_and_retried_and_spares_the_devices_health),
        TEST(a_policy_gets_as_much_memory_as_fits),
        TEST(a_kernel_that_hangs_does_not_keep_the_runtime_from_ending),
        TEST(bad_input_is_refused_and_starts_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
