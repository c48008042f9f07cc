/* What a transaction copies, where to, and when. */
#include "fixture.h"

enum { LARGE_WORDS = 64 * 1024, LARGE_BYTES = 4 * LARGE_WORDS };

/* For two large buffers, and not for three. */
#define TIGHT "memory: {pool_limit: 640KiB}\n"

static void assert_nothing_was_copied(sim_device *gpu)
{
    assert_int_equal(sim_count(gpu, SIM_BYTES_WITHIN) + sim_count(gpu, SIM_BYTES_OUT), 0);
    assert_int_equal(snapshotted_on("sim:0") + snapshotted_on("cpu"), 0);
}

static void bytes_that_the_host_holds_too_are_not_copied(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        sim_device *gpu = start_with_gpu(NULL, recoveries[i]);
        const tracked a = new_tracked(WORDS, 1);
        blend_and_cancel(gpu, a.buffer);
        assert_holds(a.buffer, a.wanted);
        assert_ok(finish(blend_with(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), a, a, 2)));
        assert_nothing_was_copied(gpu);
        assert_holds(a.buffer, a.wanted);
        assert_int_equal(snapshotted_on("cpu"), 0);
        stop_machine();
    }
}

static void bytes_that_were_never_written_are_not_copied_and_are_zeros_again(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    blend_and_cancel(gpu, buffer);
    assert_status(
        finish(try_blend(new_faulty_blend(GB_ERROR_KERNEL, 1), all_or_nothing("cpu"), buffer)),
        GB_ERROR_KERNEL);
    assert_all_bytes(contents_of(buffer), 0, BYTES);
    assert_nothing_was_copied(gpu);
}

static gb_event *try_number(const char *selector, gb_buffer *target)
{
    gb_launch_desc desc = all_or_nothing(selector);
    desc.range = gb_range_1d(gb_buffer_size(target) / 4);
    gb_event *event = NULL;
    assert_ok(gb_launch(kernel_of(KERNEL_NUMBER), &desc,
                        GB_ARGS(gb_arg_output(target), gb_arg_u32(999)), &event));
    return event;
}

static void bytes_that_another_device_holds_are_not_copied(void **state)
{
    (void)state;
    sim_device *gpu = add_gpu("sim", NULL);
    sim_device *other = add_gpu("sim", NULL);
    start_ready(NO_RECOVERY);
    const tracked a = new_tracked_on("sim:1", WORDS, 1);
    const uint64_t count = hold_launches(gpu);
    cancel_too_late(gpu, count, try_number("sim:0", a.buffer));
    assert_nothing_was_copied(gpu);
    assert_nothing_was_copied(other);
    assert_int_equal(snapshotted_on("sim:1"), 0);
    assert_holds(a.buffer, a.wanted);
}

/* With a journal the host's bytes must outlast any device, so they are copied all the same. */
static void a_device_stands_in_for_the_host_only_without_a_journal(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        start_with_gpu(NULL, recoveries[i]);
        const tracked a = new_tracked_on("sim", WORDS, 1);
        assert_status(finish(try_blend(new_faulty_blend(GB_ERROR_KERNEL, 1), all_or_nothing("cpu"),
                                       a.buffer)),
                      GB_ERROR_KERNEL);
        assert_int_equal(snapshotted_on("cpu"), i == 0 ? BYTES : 0);
        assert_holds(a.buffer, a.wanted);
        stop_machine();
    }
}

static void only_written_ranges_that_only_the_device_holds_are_copied_there(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        sim_device *gpu = start_with_gpu(NULL, recoveries[i]);
        const tracked source = new_tracked_on("sim", 2 * WORDS, 5);
        const tracked all = new_tracked_on("sim", 4 * WORDS, 1);
        contents_of(new_view(all.buffer, BYTES, BYTES));
        sim_reset_counters(gpu);
        const tracked target = {new_view(all.buffer, BYTES, 2 * BYTES), new_scratch(2 * BYTES)};
        const uint64_t count = hold_launches(gpu);
        cancel_too_late(
            gpu, count,
            blend_with(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), source, target, 1));
        assert_int_equal(sim_count(gpu, SIM_BYTES_WITHIN), BYTES);
        assert_int_equal(snapshotted_on("sim"), BYTES);

        assert_ok(finish(blend_on("sim", all, all, 2)));
        assert_int_equal(sim_count(gpu, SIM_BYTES_OUT), 0);
        assert_int_equal(pool_of("sim").used_bytes, 6 * BYTES);
        assert_holds(all.buffer, all.wanted);
        stop_machine();
    }
}

static void a_whole_buffer_is_rolled_back_with_no_second_copy(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, NO_RECOVERY);
    const tracked a = new_tracked_on("sim", WORDS, 1);
    const uint64_t count = hold_launches(gpu);
    cancel_too_late(gpu, count, try_number("sim", a.buffer));
    assert_int_equal(pool_of("sim").used_bytes, BYTES);
    assert_ok(finish(blend_on("sim", a, a, 2)));
    assert_int_equal(sim_count(gpu, SIM_BYTES_WITHIN), BYTES);
    assert_int_equal(sim_count(gpu, SIM_BYTES_IN) + sim_count(gpu, SIM_BYTES_OUT), 0);
    assert_holds(a.buffer, a.wanted);
}

static void a_commit_frees_the_snapshot(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    const tracked a = new_tracked_on("sim", WORDS, 1);
    gb_event *event = blend_with(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), a, a, 2);
    assert_string_equal(ran_on(event), "sim:0");
    assert_int_equal(snapshotted_on("sim"), BYTES);
    assert_int_equal(pool_of("sim").used_bytes, BYTES);
    assert_fails(gb_event_cancel(event), GB_ERROR_BUSY, "too late");
    assert_holds(a.buffer, a.wanted);
}

static void old_bytes_are_freed_with_a_buffer_that_never_asks_for_them(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked a = new_tracked_on("sim", 2 * WORDS, 1);
    gb_buffer *half = new_view(a.buffer, 0, BYTES);
    blend_and_cancel(gpu, half);
    assert_int_equal(pool_of("sim").used_bytes, 3 * BYTES);
    assert_ok(give_up(half));
    assert_ok(give_up(a.buffer));
    assert_int_equal(pool_of("sim").used_bytes, 0);
}

static void a_second_rollback_shares_the_snapshot_of_the_first(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, NO_RECOVERY);
    const tracked a = new_tracked_on("sim", 4 * WORDS, 1);
    blend_and_cancel(gpu, new_view(a.buffer, 0, 3 * BYTES));
    const uint64_t count = hold_launches(gpu);
    cancel_too_late(gpu, count, try_number("sim", new_view(a.buffer, BYTES, BYTES)));
    assert_int_equal(sim_count(gpu, SIM_BYTES_WITHIN), 3 * BYTES);
    assert_holds(a.buffer, a.wanted);
}

static void a_full_device_sends_the_snapshot_to_the_host_and_evicts_nothing(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TIGHT NO_RECOVERY);
    const tracked a = new_tracked_on("sim", LARGE_WORDS, 1);
    new_tracked_on("sim", LARGE_WORDS, 2);
    blend_and_cancel(gpu, a.buffer);
    assert_int_equal(snapshotted_on("sim") + pool_of("sim").evictions, 0);
    assert_int_equal(snapshotted_on("cpu"), LARGE_BYTES);
    assert_ok(finish(blend_on("sim", a, a, 2)));
    assert_holds(a.buffer, a.wanted);
}

static void crowd_out(const char *selector)
{
    assert_ok(finish(start_number(selector, new_buffer(2 * LARGE_BYTES), 0)));
}

static void a_replica_that_is_counted_on_is_saved_before_it_is_evicted(void **state)
{
    (void)state;
    sim_device *gpu = add_gpu("sim", NULL);
    add_gpu("sim", NULL);
    start_ready(TIGHT NO_RECOVERY);
    const tracked a = new_tracked_on("sim:1", LARGE_WORDS, 1);
    const uint64_t count = hold_launches(gpu);
    gb_event *event = try_number("sim:0", a.buffer);
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, count));
    crowd_out("sim:1");
    assert_int_equal(snapshotted_on("cpu"), LARGE_BYTES);
    cancel_too_late(gpu, count, event);
    assert_holds(a.buffer, a.wanted);
}

/* A replay that blends `target` on sim:0, and then waits until `gate` is unmapped. */
static gb_event *blend_and_pause(sim_device *gpu, gb_buffer *target, gb_buffer *gate)
{
    void *address = NULL;
    gb_sequence *sequence = NULL;
    gb_event *event = NULL;
    gb_buffer *marker = new_buffer(4);
    assert_ok(gb_buffer_map(gate, GB_READ_WRITE, &address));
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(
        gb_sequence_add(sequence, kernel_of(KERNEL_BLEND), gb_range_1d(LARGE_WORDS),
                        GB_ARGS(gb_arg_buffer(target), gb_arg_buffer(target), gb_arg_u32(1))));
    assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_BLEND), gb_range_1d(1),
                              GB_ARGS(gb_arg_buffer(gate), gb_arg_buffer(marker), gb_arg_u32(1))));
    const uint64_t run = sim_count(gpu, SIM_LAUNCHES_RUN);
    const gb_launch_desc desc = all_or_nothing("sim:0");
    assert_ok(gb_sequence_replay(sequence, &desc, &event));
    gb_sequence_release(sequence);
    assert_true(sim_await(gpu, SIM_LAUNCHES_RUN, run + 1));
    return event;
}

static void old_bytes_survive_the_write_back_of_new_ones(void **state)
{
    (void)state;
    for (size_t i = 0; i < 4; i++) {
        sim_device *gpu = start_with_gpu(NULL, formatted(TIGHT "%s", recoveries[i % 2]));
        const tracked a =
            i < 2 ? new_tracked(LARGE_WORDS, 1) : new_tracked_on("sim", LARGE_WORDS, 1);
        gb_buffer *gate = new_buffer(4);
        gb_event *event = blend_and_pause(gpu, a.buffer, gate);
        crowd_out("sim");
        assert_int_equal(sim_count(gpu, SIM_BYTES_OUT), (i < 2 ? 1 : 2) * LARGE_BYTES);
        assert_ok(gb_event_cancel(event));
        assert_ok(gb_buffer_unmap(gate));
        assert_holds(a.buffer, a.wanted);
        stop_machine();
    }
}

static void a_write_back_that_is_under_way_does_not_outlive_the_rollback(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TIGHT NO_RECOVERY);
    const tracked a = new_tracked(LARGE_WORDS, 1);
    gb_buffer *gate = new_buffer(4);
    gb_event *event = blend_and_pause(gpu, a.buffer, gate);
    const uint64_t copies = sim_count(gpu, SIM_COPIES_SUBMITTED);
    sim_hold(gpu, SIM_COPY);
    gb_event *crowder = start_number("sim", new_buffer(2 * LARGE_BYTES), 0);
    assert_true(sim_await(gpu, SIM_COPIES_SUBMITTED, copies + 1));
    assert_ok(gb_event_cancel(event));
    assert_ok(gb_buffer_unmap(gate));
    sim_release(gpu, SIM_COPY);
    assert_ok(finish(crowder));
    assert_holds(a.buffer, a.wanted);
}

int run_snapshot_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(bytes_that_the_host_holds_too_are_not_copied),
        TEST(bytes_that_were_never_written_are_not_copied_and_are_zeros_again),
        TEST(bytes_that_another_device_holds_are_not_copied),
        TEST(a_device_stands_in_for_the_host_only_without_a_journal),
        TEST(only_written_ranges_that_only_the_device_holds_are_copied_there),
        TEST(a_whole_buffer_is_rolled_back_with_no_second_copy),
        TEST(a_commit_frees_the_snapshot),
        TEST(old_bytes_are_freed_with_a_buffer_that_never_asks_for_them),
        TEST(a_second_rollback_shares_the_snapshot_of_the_first),
        TEST(a_full_device_sends_the_snapshot_to_the_host_and_evicts_nothing),
        TEST(a_replica_that_is_counted_on_is_saved_before_it_is_evicted),
        TEST(old_bytes_survive_the_write_back_of_new_ones),
        TEST(a_write_back_that_is_under_way_does_not_outlive_the_rollback),
    };
    return cmocka_run_group_tests_name("snapshots", tests, NULL, NULL);
}
