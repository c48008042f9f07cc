/* Which launches are cut, and into what. Times are those of the simulated device's own clock. */
#include "fixture.h"

#include <stdio.h>

static void an_unknown_launch_starts_with_a_wave_and_grows_to_the_slice(void **state)
{
    (void)state;
    start_slow_gpu(NULL, ALWAYS);
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    assert_ok(finish(blend(FOR(0), in, out, 1)));
    assert_right(out);
    assert_int_equal(slice_at(0).items, GROUP);
    assert_in_range(slice_count(), 20, 27);
    uint64_t begin = 0;
    for (size_t i = 0; i < slice_count(); i++) {
        assert_int_equal(slice_at(i).begin, begin);
        begin += slice_at(i).items;
        if (i >= 8 && i + 1 < slice_count()) {
            assert_int_equal(slice_at(i).items, SLICE_GROUPS * GROUP);
        }
    }
    assert_int_equal(begin, LONG);
}

static void the_cost_model_learns_from_slices(void **state)
{
    (void)state;
    start_slow_gpu(NULL, ALWAYS);
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    assert_ok(finish(blend(FOR(0), in, out, 1)));
    forget_slices();
    assert_ok(finish(blend(FOR(0), in, out, 1)));
    assert_int_equal(slice_count(), LONG / GROUP / SLICE_GROUPS);
    assert_int_equal(slice_at(0).items, SLICE_GROUPS * GROUP);

    /* Other values may mean other work. */
    forget_slices();
    assert_ok(finish(blend(FOR(0), in, out, 2)));
    assert_int_equal(slice_at(0).items, GROUP);
    assert_int_equal(slice_at(2).items, SLICE_GROUPS * GROUP);
    assert_right(out);
}

static void a_quick_kernel_is_tried_with_a_wave_when_its_values_change(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, ALWAYS);
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    sim_set_speed(gpu, 1000 * GROUP * 1000000000 / GROUP_NS);
    assert_ok(finish(blend(FOR(0), in, out, 1)));
    forget_slices();
    assert_ok(finish(blend(FOR(0), in, out, 1)));
    assert_int_equal(slice_count(), 1);
    sim_set_speed(gpu, GROUP * 1000000000 / GROUP_NS);
    assert_ok(finish(blend(FOR(0), in, out, 2)));
    for (size_t i = 1; i < slice_count(); i++) {
        assert_true(slice_at(i).items <= SLICE_GROUPS * 3 / 2 * GROUP);
    }
    assert_right(out);
}

static void slices_shrink_when_groups_slow_down(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, ALWAYS);
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    allow_slices(10);
    gb_event *event = blend(FOR(0), in, out, 1);
    await_slices(11);
    sim_set_speed(gpu, GROUP * 1000000000 / (5 * GROUP_NS));
    allow_slices(ANY_NUMBER);
    assert_ok(finish(event));
    assert_int_equal(slice_at(10).items, SLICE_GROUPS * GROUP);
    assert_int_equal(slice_at(12).items, SLICE_GROUPS / 5 * GROUP);
    assert_right(out);
}

static void a_slice_is_whole_waves_however_short_the_policy_wants_it(void **state)
{
    (void)state;
    start_slow_gpu(&(sim_desc){.card.compute_units = 25},
                   "sharing: {preempt: always, slice: 10us}");
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    assert_ok(finish(blend(FOR(0), in, out, 1)));
    assert_int_equal(slice_count(), 8);
    for (size_t i = 0; i < slice_count(); i++) {
        assert_int_equal(slice_at(i).items, 25 * GROUP);
    }
}

static void a_kernel_that_has_once_been_far_slower_is_not_trusted(void **state)
{
    (void)state;
    sim_device *gpu = start_slow_gpu(NULL, ALWAYS);
    const tracked in = new_tracked(LONG);
    const tracked out = new_tracked(LONG);
    assert_ok(finish(blend(FOR(0), in, out, 1)));
    sim_set_speed(gpu, 1000 * GROUP * 1000000000 / GROUP_NS);
    for (int i = 0; i < 10; i++) {
        forget_slices();
        assert_ok(finish(blend(FOR(0), in, out, 2)));
        assert_int_equal(slice_at(0).items, GROUP);
    }
}

static void every_work_item_of_any_shape_runs_once(void **state)
{
    (void)state;
    static const uint64_t shapes[][3] = {{20001, 1, 1}, {300, 70, 1}, {3, 5000, 1},
                                         {40, 30, 21},  {2, 3, 3001}, {700, 9, 5}};
    for (uint32_t limit = 0; limit <= 3; limit += 3) {
        start_slow_gpu(&(sim_desc){.card.max_groups = {limit, limit, limit}}, ALWAYS);
        for (uint32_t mark = 0; mark < COUNT_OF(shapes); mark++) {
            const uint64_t *size = shapes[mark];
            const uint64_t items = size[0] * size[1] * size[2];
            gb_buffer *buffer = new_buffer(4 * items);
            assert_ok(run_on("sim", kernel_of(KERNEL_NUMBER),
                             gb_range_3d(size[0], size[1], size[2]),
                             GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(mark))));
            assert_true(slices_of(mark) > 4);
            assert_int_equal(items_of(mark), items);
            const uint32_t *got = contents_of(buffer);
            for (uint64_t i = 0; i < items; i++) {
                assert_int_equal(got[i], number_at(mark, i % size[0], i / size[0] % size[1],
                                                   i / size[0] / size[1]));
            }
        }
        stop_machine();
    }
}

static gb_status enqueue_number(const gb_call *call)
{
    ((sim_stream *)call->stream)->work = test_kernels[KERNEL_NUMBER].function;
    return GB_OK;
}

static void only_code_that_takes_a_grid_is_cut(void **state)
{
    (void)state;
    start_slow_gpu(NULL, ALWAYS);
    gb_variant_desc variants[] = {test_variant(KERNEL_NUMBER, SIM_VARIANT_KIND),
                                  test_variant(KERNEL_NUMBER, GB_VARIANT_C_FUNCTION),
                                  {.struct_size = sizeof variants[0],
                                   .kind = GB_VARIANT_HOST_FUNCTION,
                                   .backend = "sim",
                                   .function = enqueue_number}};
    variants[0].flags = 0;
    for (uint32_t mark = 0; mark < COUNT_OF(variants); mark++) {
        char id[16];
        snprintf(id, sizeof id, "whole%u", mark);
        gb_kernel *kernel = NULL;
        assert_ok(gb_kernel_register(runtime,
                                     GB_DESC(gb_kernel_desc, .id = id,
                                             .signature = test_kernels[KERNEL_NUMBER].signature,
                                             GB_VARIANTS(&variants[mark])),
                                     &kernel));
        gb_buffer *buffer = new_buffer(4 * LONG);
        assert_ok(run_on("sim", kernel, gb_range_1d(LONG),
                         GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(mark))));
        assert_int_equal(slices_of(mark), 1);
        assert_numbered(buffer, mark);
    }
}

static void nothing_is_cut_until_there_is_sharing_nor_against_the_policy(void **state)
{
    (void)state;
    static const char *const policies[] = {"", TENANTS "sharing: {preempt: never}"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        start_slow_gpu(NULL, policies[i]);
        const tracked in = new_tracked(LONG);
        const tracked out = new_tracked(LONG);
        assert_ok(finish(blend(FOR(0), in, out, 1)));
        assert_int_equal(slice_count(), 1);
        stop_machine();
    }
}

static void small_launches_still_share_batches_and_recordings(void **state)
{
    (void)state;
    sim_device *gpu =
        start_slow_gpu(NULL, "sharing: {preempt: always, slice: 10s}\nplacement: {window: 3600s}");
    const tracked in = new_tracked(16);
    const tracked out = new_tracked(16);
    for (int i = 0; i < 2; i++) {
        assert_ok(finish(blend(FOR(0), in, out, 1)));
    }
    sim_reset_counters(gpu);
    allow_slices(0);
    for (uint32_t i = 0; i < 40; i++) {
        blend(FOR(0), in, out, 1);
    }
    allow_slices(ANY_NUMBER);
    assert_right(out);
    assert_in_range(sim_count(gpu, SIM_LAUNCH_SUBMITS), 1, 3);

    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    for (int i = 0; i < 4; i++) {
        assert_ok(gb_sequence_add(
            sequence, kernel_of(KERNEL_BLEND), gb_range_1d(16),
            GB_ARGS(gb_arg_buffer(in.buffer), gb_arg_buffer(out.buffer), gb_arg_u32(1))));
    }
    for (int i = 0; i < 16; i++) {
        blend_arrays(in.wanted, out.wanted, 16, 1);
    }
    for (int i = 0; i < 4; i++) {
        assert_ok(gb_sequence_replay(
            sequence, GB_DESC(gb_launch_desc, .device = "sim", .flags = GB_LAUNCH_WAIT), NULL));
    }
    gb_sequence_release(sequence);
    assert_right(out);
    assert_int_equal(sim_count(gpu, SIM_RECORDINGS_SUBMITTED), 3);
}

int run_slice_tests(void)
{
    const struct CMUnitTest tests[] = {
        STREAM_TEST(an_unknown_launch_starts_with_a_wave_and_grows_to_the_slice),
        STREAM_TEST(the_cost_model_learns_from_slices),
        STREAM_TEST(a_quick_kernel_is_tried_with_a_wave_when_its_values_change),
        STREAM_TEST(slices_shrink_when_groups_slow_down),
        STREAM_TEST(a_slice_is_whole_waves_however_short_the_policy_wants_it),
        STREAM_TEST(a_kernel_that_has_once_been_far_slower_is_not_trusted),
        STREAM_TEST(every_work_item_of_any_shape_runs_once),
        STREAM_TEST(only_code_that_takes_a_grid_is_cut),
        STREAM_TEST(nothing_is_cut_until_there_is_sharing_nor_against_the_policy),
        STREAM_TEST(small_launches_still_share_batches_and_recordings),
    };
    return cmocka_run_group_tests_name("slices", tests, NULL, NULL);
}
