/* Launches on a worker that stays: their results, their failures, and what crosses the network. */
#include "cluster/remote/rig.h"

#include <stdlib.h>
#include <string.h>

static rig shared;
static gb_device *worker;

static gb_status launch_on(const char *selector, const char *id, gb_range range, const gb_arg *args,
                           size_t arg_count, gb_event **event)
{
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_find(shared.runtime, id, &kernel));
    const gb_status status = gb_launch(kernel,
                                       GB_DESC(gb_launch_desc, .flags = event ? 0 : GB_LAUNCH_WAIT,
                                               .range = range, .device = selector),
                                       args, arg_count, event);
    gb_kernel_release(kernel);
    return status;
}

static gb_buffer *new_buffer(uint64_t size_bytes)
{
    gb_buffer *buffer = NULL;
    assert_ok(gb_buffer_create(shared.runtime, size_bytes, &buffer));
    return buffer;
}

static void a_worker_that_is_there_can_be_used_at_once(void **state)
{
    (void)state;
    gb_runtime *runtime = cpu_runtime();
    gb_device *device = NULL;
    assert_ok(gb_cluster_add_devices(shared.cluster, runtime));
    assert_ok(gb_device_find(runtime, "cluster", &device));
    assert_string_equal(info_of(device).name, "w");
    assert_string_equal(info_of(device).selector, "cluster:0");
    assert_status(gb_cluster_add_devices(shared.cluster, runtime), GB_ERROR_ALREADY_EXISTS);
    assert_fails(gb_cluster_add_devices(NULL, runtime), GB_ERROR_INVALID_ARGUMENT, "no cluster");
    assert_status(gb_cluster_add_devices(shared.cluster, NULL), GB_ERROR_INVALID_ARGUMENT);

    gb_kernel *kernel = NULL;
    gb_kernel_info info = {.struct_size = sizeof info};
    assert_ok(gb_kernel_find(runtime, "one-of-a-long-row-of-kernels/299", &kernel));
    assert_ok(gb_kernel_get_info(kernel, &info));
    assert_string_equal(info.signature, "uint *v, uint k");
    assert_string_equal(info.summary, "For a test");
    gb_kernel_release(kernel);
    assert_ok(gb_runtime_destroy(runtime));
}

static void a_plan_is_one_launch_and_gives_what_it_gives_here(void **state)
{
    (void)state;
    words keys = words_create(&shared, 5000);
    for (int i = 0; i < 20; i++) {
        words_step(&shared, &keys, "cpu", 0);
    }
    const size_t size_bytes = keys.count * sizeof(uint32_t);
    const char *const selectors[] = {"cpu", "cluster"};
    uint32_t *sorted[2];
    for (size_t i = 0; i < 2; i++) {
        gb_buffer *out = new_buffer(size_bytes);
        const uint64_t before = info_of(worker).launches;
        assert_ok(launch_on(selectors[i], "sort/u32", gb_range_auto(),
                            GB_ARGS(gb_arg_buffer(keys.buffer), gb_arg_buffer(out)), NULL));
        assert_int_equal(info_of(worker).launches - before, i);
        sorted[i] = checked_calloc(size_bytes);
        assert_ok(gb_buffer_read(out, 0, sorted[i], size_bytes));
        assert_ok(gb_buffer_release(out));
    }
    assert_same_bytes(sorted[1], sorted[0], size_bytes);
    free(sorted[0]);
    free(sorted[1]);
    words_check_and_free(&keys);
}

static void every_kind_of_argument_arrives(void **state)
{
    (void)state;
    const uint64_t expected[] = {4, 3, 2, 40, 7, 96, 0};
    uint64_t seen[COUNT_OF(expected)];
    const float vector[4] = {10, 20, 30, 40};
    const uint32_t fields[3] = {5, 6, 7};
    gb_buffer *out = new_buffer(sizeof seen);
    gb_buffer *none = new_buffer(0);
    assert_ok(gb_run(shared.runtime, "echo", gb_range_3d(4, 3, 2),
                     GB_ARGS(gb_arg_buffer(out), gb_arg_bytes(vector, sizeof vector),
                             gb_arg_bytes(fields, sizeof fields), gb_arg_local(96),
                             gb_arg_buffer(none))));
    assert_ok(gb_buffer_read(out, 0, seen, sizeof seen));
    assert_same_bytes(seen, expected, sizeof seen);
    assert_ok(gb_buffer_release(out));
    assert_ok(gb_buffer_release(none));
}

static void bytes_stay_on_the_worker_between_launches(void **state)
{
    (void)state;
    words data = words_create(&shared, 10000);
    const gb_device_info before = info_of(worker);
    gb_event *events[600];
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        events[i] = words_launch(&shared, &data, "step", "cluster", 0);
    }
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        assert_ptr_equal(finish(events[i]), worker);
    }
    words_check(&data);
    const uint64_t size_bytes = data.count * sizeof(uint32_t);
    assert_int_equal(info_of(worker).uploaded_bytes - before.uploaded_bytes, size_bytes);
    assert_int_equal(info_of(worker).downloaded_bytes - before.downloaded_bytes, size_bytes);
    words_check_and_free(&data);
}

static void buffers_of_any_size_cross_whole(void **state)
{
    (void)state;
    const size_t counts[] = {1, 1024, 1025, 1900, 2049, 3839, 4096, 16385, 1000003};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        words data = words_create(&shared, counts[i]);
        words_step(&shared, &data, "cluster", 0);
        words_check_and_free(&data);
    }
}

static void a_new_buffer_reads_as_zeros_where_another_was(void **state)
{
    (void)state;
    const size_t counts[] = {3, 100000};
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        const size_t size_bytes = counts[i / 2] * sizeof(uint32_t);
        words data = {new_buffer(size_bytes), checked_calloc(size_bytes), counts[i / 2]};
        words_step(&shared, &data, "cluster", 0);
        words_check_and_free(&data);
    }
}

static void a_tiny_launch_takes_one_request_from_its_input_to_its_result(void **state)
{
    (void)state;
    words data = words_create(&shared, 16);
    words_step(&shared, &data, "cluster", 0);
    tap requests = tap_start(&shared);
    for (uint32_t i = 0; i < 10; i++) {
        data.expected[i] = 77;
        assert_ok(gb_buffer_write(data.buffer, i * sizeof(uint32_t), &data.expected[i], 4));
        words_step(&shared, &data, "cluster", 0);
        words_check(&data);
        assert_int_equal(tap_count(&requests), 1);
    }
    end_subscription(requests.connection, requests.subscription);
    words_check_and_free(&data);
}

/* Its small part comes back with one reply, and the launch over all of it brings none. */
static void a_small_output_is_not_read_after_a_larger_launch_has_changed_it(void **state)
{
    (void)state;
    words whole = words_create(&shared, 5000);
    words part = {.expected = whole.expected + 64, .count = 8};
    assert_ok(gb_buffer_view(whole.buffer, 64 * sizeof(uint32_t), 32, &part.buffer));
    words_step(&shared, &part, "cluster", 0);
    words_step(&shared, &whole, "cluster", 0);
    words_check(&part);
    assert_ok(gb_buffer_release(part.buffer));
    words_check_and_free(&whole);
}

static void a_copy_passes_a_launch_that_is_running(void **state)
{
    (void)state;
    words slow = words_create(&shared, 4096);
    words other = words_create(&shared, 200000);
    words_step(&shared, &other, "cluster", 0);
    gb_event *event = words_launch(&shared, &slow, "held", "cluster", 0);
    assert_eventually(board->held_process != 0);
    words_check_and_free(&other);
    assert_status(gb_event_poll(event), GB_NOT_READY);
    board->is_released = true;
    finish(event);
    words_check_and_free(&slow);
}

static void a_kernels_failure_fails_that_launch_alone(void **state)
{
    (void)state;
    gb_buffer *buffers[6];
    gb_event *events[COUNT_OF(buffers)];
    const uint64_t faults = info_of(worker).faults;
    for (uint32_t i = 0; i < COUNT_OF(buffers); i++) {
        buffers[i] = new_buffer(sizeof i);
        assert_ok(launch_on(NULL, "picky", gb_range_1d(1),
                            GB_ARGS(gb_arg_buffer(buffers[i]), gb_arg_u32(i == 3 ? 41 : 2 * i)),
                            &events[i]));
    }
    uint32_t value = 0;
    assert_fails(gb_event_wait(events[3], PATIENCE_NS), GB_ERROR_KERNEL, "41 is odd");
    assert_contains(gb_last_error(), "on the worker w");
    assert_status(gb_buffer_read(buffers[3], 0, &value, sizeof value), GB_ERROR_DEPENDENCY);
    assert_ok(launch_on(NULL, "picky", gb_range_1d(1),
                        GB_ARGS(gb_arg_buffer(buffers[3]), gb_arg_u32(6)), NULL));
    for (uint32_t i = 0; i < COUNT_OF(buffers); i++) {
        assert_ok(gb_buffer_read(buffers[i], 0, &value, sizeof value));
        assert_int_equal(value, 2 * i);
        gb_event_release(events[i]);
        assert_ok(gb_buffer_release(buffers[i]));
    }
    assert_int_equal(info_of(worker).faults, faults);
}

static void a_kernel_that_differs_on_the_worker_is_never_run_there(void **state)
{
    (void)state;
    words data = words_create(&shared, 4);
    const unsigned steps = board->steps;
    assert_ptr_not_equal(
        finish(words_launch(&shared, &data, "shifty", "cluster", GB_LAUNCH_FALLBACK)), worker);
    words_check(&data);
    assert_fails(launch_on("cluster", "shifty", gb_range_1d(4),
                           GB_ARGS(gb_arg_buffer(data.buffer), gb_arg_u32(1)), NULL),
                 GB_ERROR_MISMATCH, "differs: here it takes (uint *v, uint k)");
    assert_contains(gb_last_error(), "(uint *v, int k)");
    assert_int_equal(board->steps, steps);
    assert_ok(gb_buffer_release(data.buffer));
    free(data.expected);
}

static gb_status do_nothing(const gb_call *call)
{
    (void)call;
    return GB_OK;
}

static void a_kernel_that_the_worker_lacks_runs_here(void **state)
{
    (void)state;
    register_function(shared.runtime, "ours", "", do_nothing);
    assert_fails(launch_on("cluster", "ours", gb_range_1d(1), NULL, 0, NULL), GB_ERROR_NOT_FOUND,
                 "on the worker w");
    assert_ok(gb_run(shared.runtime, "ours", gb_range_1d(1), NULL, 0));
}

static void a_kernel_that_a_worker_gains_joins_the_catalog(void **state)
{
    (void)state;
    rig self;
    rig_start(&self);
    gb_runtime *runtime = cpu_runtime();
    gb_worker *gaining = NULL;
    const gb_worker_desc *desc =
        GB_DESC(gb_worker_desc, .name = "w", .lease_ns = SHORT_LEASE_MS * GBC_MILLISECOND);
    assert_eventually(gb_worker_start(self.cluster, runtime, desc, &gaining) == GB_OK);
    assert_ok(gb_cluster_add_devices(self.cluster, self.runtime));
    await_device(&self, "w");
    assert_status(gb_run(self.runtime, "late", gb_range_1d(1), NULL, 0), GB_ERROR_NOT_FOUND);
    register_function(runtime, "late", "", do_nothing);
    assert_eventually(gb_run(self.runtime, "late", gb_range_1d(1), NULL, 0) == GB_OK);
    assert_ok(gb_worker_stop(gaining, PATIENCE_NS));
    assert_ok(gb_runtime_destroy(runtime));
    rig_end(&self);
}

static void a_buffer_past_the_workers_limit_is_refused_and_the_session_goes_on(void **state)
{
    (void)state;
    assert_in_range(info_of(worker).free_memory_bytes, 1, 256 * MIB);
    gb_buffer *large = new_buffer(300 * MIB);
    assert_status(gb_buffer_reserve(large, worker), GB_ERROR_OUT_OF_MEMORY);
    assert_status(launch_on("cluster", "step", gb_range_1d(1),
                            GB_ARGS(gb_arg_buffer(large), gb_arg_u32(1)), NULL),
                  GB_ERROR_OUT_OF_MEMORY);
    assert_ok(gb_buffer_release(large));
    words data = words_create(&shared, 4);
    words_step(&shared, &data, "cluster", 0);
    words_check_and_free(&data);
    assert_int_equal(shared.losses, 0);
}

static int start(void **state)
{
    (void)state;
    rig_start_with_worker(&shared, LONG_LEASE_MS);
    worker = await_device(&shared, "w");
    rig_stop_journal(&shared);
    return 0;
}

static int end(void **state)
{
    (void)state;
    rig_end(&shared);
    return 0;
}

int run_results(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_that_is_there_can_be_used_at_once),
        cmocka_unit_test(a_tiny_launch_takes_one_request_from_its_input_to_its_result),
        cmocka_unit_test(a_plan_is_one_launch_and_gives_what_it_gives_here),
        cmocka_unit_test(every_kind_of_argument_arrives),
        cmocka_unit_test(bytes_stay_on_the_worker_between_launches),
        cmocka_unit_test(buffers_of_any_size_cross_whole),
        cmocka_unit_test(a_new_buffer_reads_as_zeros_where_another_was),
        cmocka_unit_test(a_small_output_is_not_read_after_a_larger_launch_has_changed_it),
        cmocka_unit_test(a_copy_passes_a_launch_that_is_running),
        cmocka_unit_test(a_kernels_failure_fails_that_launch_alone),
        cmocka_unit_test(a_kernel_that_differs_on_the_worker_is_never_run_there),
        cmocka_unit_test(a_kernel_that_the_worker_lacks_runs_here),
        cmocka_unit_test(a_kernel_that_a_worker_gains_joins_the_catalog),
        cmocka_unit_test(a_buffer_past_the_workers_limit_is_refused_and_the_session_goes_on),
    };
    return cmocka_run_group_tests(tests, start, end);
}
