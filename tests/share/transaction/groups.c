/* Plans, split launches and replays are all or nothing as a whole. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

/* It writes its target, then scratch from that, and then its target again with `user`. */
static gb_status record_three_steps(void *user, gb_plan *plan, const gb_arg *args,
                                    const gb_range *range)
{
    gb_buffer *scratch = NULL;
    const gb_status status = gb_plan_scratch(plan, 4 * range->global[0], &scratch);
    if (status != GB_OK) {
        return status;
    }
    gb_plan_launch(plan, kernel_of(KERNEL_BLEND), *range, args, 3);
    gb_plan_launch(plan, kernel_of(KERNEL_BLEND), *range,
                   GB_ARGS(args[1], gb_arg_buffer(scratch), args[2]));
    return gb_plan_launch(plan, user, *range, GB_ARGS(gb_arg_buffer(scratch), args[1], args[2]));
}

static gb_kernel *new_plan(const char *id, gb_kernel *last_step)
{
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(runtime,
                                 GB_DESC(gb_kernel_desc, .id = id,
                                         .signature = test_kernels[KERNEL_BLEND].signature,
                                         .plan = record_three_steps, .user = last_step),
                                 &kernel));
    return kernel;
}

static void a_plan_whose_last_step_fails_undoes_the_others(void **state)
{
    (void)state;
    start_with_gpu(NULL, NO_RECOVERY);
    gb_kernel *plan = new_plan("plan", failing_kernel());
    static const char *const selectors[] = {"sim", "cpu"};
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        const tracked a = new_tracked_on(selectors[i], WORDS, 1);
        assert_fails(finish(try_blend(plan, all_or_nothing(selectors[i]), a.buffer)),
                     GB_ERROR_KERNEL, REFUSAL);
        assert_int_equal(snapshotted_on(selectors[i]), BYTES);
        assert_holds(a.buffer, a.wanted);
    }
}

static void a_step_on_the_cpu_does_not_spoil_what_the_host_kept_for_a_device(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, NO_RECOVERY);
    uint32_t *memory = new_random(BYTES, 1);
    gb_buffer *wrap = new_wrap(memory, BYTES, GB_READ_WRITE);
    gb_launch_desc desc = all_or_nothing("sim");
    desc.flags |= GB_LAUNCH_FALLBACK;
    assert_fails(
        finish(try_blend(new_plan("plan", new_faulty_blend(GB_ERROR_KERNEL, 1)), desc, wrap)),
        GB_ERROR_KERNEL, REFUSAL);
    assert_int_equal(sim_count(gpu, SIM_LAUNCHES_RUN), 2);
    assert_ok(give_up(wrap));
    assert_same_bytes(memory, new_random(BYTES, 1), BYTES);
}

static int compare_words(const void *one, const void *other)
{
    const uint32_t left = *(const uint32_t *)one;
    const uint32_t right = *(const uint32_t *)other;
    return (left > right) - (left < right);
}

/* Fails each step in turn, until there is none left to fail. Gives how many there were. */
static uint64_t fail_each_step(sim_device *gpu, const char *id, gb_buffer *in, tracked out)
{
    gb_launch_desc desc = all_or_nothing("sim");
    desc.flags |= GB_LAUNCH_WAIT;
    for (uint64_t passes = 0;; passes++) {
        sim_fail(gpu, SIM_SUBMIT, GB_ERROR_KERNEL, passes, 1);
        const gb_status status = gb_launch(
            kernel_named(id), &desc, GB_ARGS(gb_arg_buffer(in), gb_arg_buffer(out.buffer)), NULL);
        if (status == GB_OK) {
            return passes;
        }
        assert_status(status, GB_ERROR_KERNEL);
        assert_holds(out.buffer, out.wanted);
    }
}

static void sort_and_scan_are_all_or_nothing_whichever_step_fails(void **state)
{
    (void)state;
    enum { MANY = 40000 };
    sim_device *gpu = start_with_gpu(&(sim_desc){.mess = SIM_LEAVES_GARBAGE}, "");
    const tracked keys = new_tracked(MANY, 1);
    const tracked out = new_tracked(MANY, 2);
    assert_true(fail_each_step(gpu, "sort/u32", keys.buffer, out) > 1);
    qsort(keys.wanted, MANY, sizeof *keys.wanted, compare_words);
    assert_holds(out.buffer, keys.wanted);

    const tracked in_place = {out.buffer, keys.wanted};
    assert_true(fail_each_step(gpu, "scan/u64", out.buffer, in_place) > 0);
    uint64_t *sums = memcpy(new_scratch(4 * MANY), keys.wanted, 4 * MANY);
    for (size_t i = 1; i < MANY / 2; i++) {
        sums[i] += sums[i - 1];
    }
    assert_holds(out.buffer, sums);
}

static gb_status blend_in_three(gb_buffer *buffer)
{
    gb_launch_desc desc = all_or_nothing(NULL);
    desc.flags |= GB_LAUNCH_WAIT;
    desc.range = gb_range_1d(3 * WORDS);
    const gb_split_desc split = {.struct_size = sizeof split,
                                 GB_DIVISIONS({.param = "source"}, {.param = "target"}),
                                 GB_SHARES({"sim", 1}, {"cpu", 1})};
    return gb_launch_split(kernel_of(KERNEL_BLEND), &desc, &split,
                           GB_ARGS(gb_arg_buffer(buffer), gb_arg_buffer(buffer), gb_arg_u32(1)),
                           NULL);
}

static void one_part_that_fails_undoes_all_of_a_split_launch(void **state)
{
    (void)state;
    sim_device *gpu = add_gpu("sim", &(sim_desc){.mess = SIM_LEAVES_GARBAGE});
    add_gpu("sim", NULL);
    start_ready(NO_RECOVERY);
    const tracked a = new_tracked(3 * WORDS, 1);
    assert_ok(blend_in_three(a.buffer));
    blend_arrays(a.wanted, a.wanted, 3 * WORDS, 1);
    assert_in_range(snapshotted_on("cpu"), 1, 2 * BYTES);
    assert_int_equal(snapshotted_on("sim:0") + snapshotted_on("sim:1"), 0);
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_KERNEL, 0, 1);
    assert_fails(blend_in_three(a.buffer), GB_ERROR_KERNEL, SIM_FAULT);
    assert_holds(a.buffer, a.wanted);
}

static gb_sequence *new_sequence_of(gb_kernel *kernel, unsigned count, gb_buffer *buffer)
{
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    for (unsigned i = 0; i < count; i++) {
        assert_ok(
            gb_sequence_add(sequence, kernel, gb_range_1d(WORDS),
                            GB_ARGS(gb_arg_buffer(buffer), gb_arg_buffer(buffer), gb_arg_u32(1))));
    }
    return sequence;
}

static gb_event *replay(gb_sequence *sequence)
{
    const gb_launch_desc desc = all_or_nothing("sim");
    gb_event *event = NULL;
    assert_ok(gb_sequence_replay(sequence, &desc, &event));
    return event;
}

static void a_replay_takes_one_snapshot_of_each_buffer_and_none_of_scratch(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked a = new_tracked_on("sim", WORDS, 1);
    gb_sequence *sequence = new_sequence_of(new_plan("plan", kernel_of(KERNEL_BLEND)), 3, a.buffer);
    for (unsigned i = 0; i < 4 * 3; i++) {
        uint32_t *scratch = new_scratch(BYTES);
        blend_arrays(a.wanted, a.wanted, WORDS, 1);
        blend_arrays(a.wanted, scratch, WORDS, 1);
        blend_arrays(scratch, a.wanted, WORDS, 1);
    }
    for (unsigned i = 0; i < 3; i++) {
        assert_ok(finish(replay(sequence)));
    }
    const uint64_t count = hold_launches(gpu);
    cancel_too_late(gpu, count, replay(sequence));
    assert_ok(finish(replay(sequence)));
    assert_int_equal(snapshotted_on("sim"), 5 * BYTES);
    assert_holds(a.buffer, a.wanted);
}

/* The sequence still has its scratch, and that came from bytes that were taken back. */
static void a_rebuild_does_not_replay_steps_that_were_rolled_back(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked a = new_tracked_on("sim", WORDS, 1);
    gb_sequence *sequence = new_sequence_of(new_plan("plan", failing_kernel()), 1, a.buffer);
    assert_fails(finish(replay(sequence)), GB_ERROR_KERNEL, REFUSAL);
    assert_ok(finish(blend_on("sim", a, a, 2)));
    sim_lose(gpu);
    assert_holds(a.buffer, a.wanted);
}

static void a_transaction_with_nothing_to_do_succeeds(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    const tracked a = new_tracked(WORDS, 1);
    assert_ok(finish(replay(new_sequence_of(NULL, 0, NULL))));
    assert_ok(finish(
        try_blend(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), new_view(a.buffer, 0, 0))));
    assert_holds(a.buffer, a.wanted);
}

int run_step_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_plan_whose_last_step_fails_undoes_the_others),
        TEST(a_step_on_the_cpu_does_not_spoil_what_the_host_kept_for_a_device),
        TEST(sort_and_scan_are_all_or_nothing_whichever_step_fails),
        TEST(one_part_that_fails_undoes_all_of_a_split_launch),
        TEST(a_replay_takes_one_snapshot_of_each_buffer_and_none_of_scratch),
        TEST(a_rebuild_does_not_replay_steps_that_were_rolled_back),
        TEST(a_transaction_with_nothing_to_do_succeeds),
    };
    return cmocka_run_group_tests_name("groups", tests, NULL, NULL);
}
