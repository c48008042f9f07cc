/* However a launch on the CPU is cut, each work item runs once and sees the whole launch. */
#include "fixture.h"

#include <stdio.h>
#include <string.h>

#define SLICED "sharing: {preempt: always, slice: 10us}"

static const char *const policies[] = {"", SLICED, "sharing: {preempt: always, slice: 1s}",
                                       "sharing: {preempt: never}"};

static uint64_t item_count(gb_range range)
{
    return range.global[0] * range.global[1] * range.global[2];
}

static gb_status run_at(gb_priority priority, gb_kernel *kernel, gb_range range, gb_buffer *buffer)
{
    return gb_launch(
        kernel,
        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = range, .priority = priority),
        GB_ARGS(gb_arg_buffer(buffer)), NULL);
}

/* Adds its place in the launch, from 1, to each item's word. `user` is where cuts may fall. */
static gb_status add_places(const gb_call *call)
{
    const uint32_t *grain = call->user;
    for (size_t d = 0; d < 3; d++) {
        if (call->begin[d] % grain[d] != 0 || call->begin[d] >= call->end[d] ||
            call->end[d] > call->size[d]) {
            return gb_fail(GB_ERROR_KERNEL, "a bad cut in dimension %zu", d);
        }
    }
    if ((uintptr_t)call->args[0].data % sizeof(uint32_t) != 0) {
        return gb_fail(GB_ERROR_KERNEL, "misaligned");
    }
    uint32_t *words = call->args[0].data;
    for (uint64_t z = call->begin[2]; z < call->end[2]; z++) {
        for (uint64_t y = call->begin[1]; y < call->end[1]; y++) {
            for (uint64_t x = call->begin[0]; x < call->end[0]; x++) {
                const uint64_t place = (z * call->size[1] + y) * call->size[0] + x;
                words[place] += (uint32_t)place + 1;
            }
        }
    }
    return GB_OK;
}

static gb_kernel *placing_kernel(const char *id, const uint32_t grain[3])
{
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(
            gb_kernel_desc, .id = id, .signature = "uint *words", .user = (void *)grain,
            GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION,
                                .function = add_places, .local = {grain[0], grain[1], grain[2]}))),
        &kernel));
    return kernel;
}

static const uint32_t anywhere[3] = {1, 1, 1};

static void check_ranges(gb_kernel *kernel, gb_priority priority)
{
    const gb_range ranges[] = {gb_range_1d(1),         gb_range_1d(3),
                               gb_range_1d(100003),    gb_range_2d(1, 5001),
                               gb_range_2d(301, 203),  gb_range_2d(20011, 3),
                               gb_range_3d(7, 5, 999), gb_range_3d(61, 37, 23)};
    for (size_t i = 0; i < 2 * COUNT_OF(ranges); i++) { /* the second time with a prediction */
        gb_buffer *buffer = new_buffer(item_count(ranges[i / 2]) * sizeof(uint32_t));
        assert_ok(run_at(priority, kernel, ranges[i / 2], buffer));
        assert_numbered(buffer, 1);
    }
    buffers_release_all();
}

static void a_function_runs_each_item_once_in_whole_grains(void **state)
{
    (void)state;
    static const uint32_t coarse[3] = {6, 4, 3};
    for (size_t i = 0; i < 2 * COUNT_OF(policies); i++) {
        start_cpu(1 + i % 2, policies[i / 2]);
        const gb_priority priority = i < 2 ? GB_PRIORITY_DEFAULT : GB_PRIORITY_LOW;
        check_ranges(placing_kernel("fine", anywhere), priority);
        check_ranges(placing_kernel("coarse", coarse), priority);
        stop_machine();
    }
}

#define PLACE                                                                                      \
    "size_t place = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * "                 \
    "get_global_size(0) + get_global_id(0);"

static void portable_kernels_see_the_whole_launch_and_whole_groups(void **state)
{
    (void)state;
    start_cpu(2, SLICED);
    assert_ok(gb_kernel_register_source(
        runtime, "plain", "kernel void plain(global uint *w) {" PLACE "w[place] += place + 1; }"));
    check_ranges(kernel_named("plain"), GB_PRIORITY_DEFAULT);

    /* Each item writes the word of the one opposite it in its group. */
    assert_ok(gb_kernel_register_source(
        runtime, "mirror",
        "kernel void mirror(global uint *w) {" PLACE "local uint places[24];"
        "size_t own = get_local_id(1) * 8 + get_local_id(0); places[own] = place;"
        "barrier(CLK_LOCAL_MEM_FENCE); w[places[23 - own]] += places[23 - own] + 1; }"));
    const gb_range range = {.global = {400, 300, 1}, .local = {8, 3, 1}, .dimensions = 2};
    gb_buffer *buffer = new_buffer(item_count(range) * sizeof(uint32_t));
    assert_ok(run_at(GB_PRIORITY_DEFAULT, kernel_named("mirror"), range, buffer));
    assert_numbered(buffer, 1);
}

static void a_misaligned_wrap_is_copied_once_for_all_slices(void **state)
{
    (void)state;
    enum { WORDS = 50000, BYTES = WORDS * 4 };
    static _Alignas(4) char memory[BYTES + 1];
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        start_cpu(2, policies[i]);
        memcpy(memory + 1, numbers_from(0, WORDS), BYTES);
        gb_buffer *wrap = new_wrap(memory + 1, BYTES, GB_READ_WRITE);
        assert_ok(run_at(i == 0 ? GB_PRIORITY_DEFAULT : GB_PRIORITY_LOW,
                         placing_kernel("fine", anywhere), gb_range_1d(WORDS), wrap));
        assert_ok(give_up(wrap));
        uint32_t *wanted = numbers_from(0, WORDS);
        for (uint32_t k = 0; k < WORDS; k++) {
            wanted[k] += k + 1;
        }
        assert_same_bytes(memory + 1, wanted, BYTES);
        stop_machine();
    }
}

static void a_part_of_a_split_launch_keeps_to_its_rows(void **state)
{
    (void)state;
    start_with_gpu(NULL, SLICED);
    gb_kernel *kernel = placing_kernel("fine", anywhere);
    assert_ok(gb_kernel_prepare(kernel, NULL));
    const gb_range range = gb_range_2d(203, 400);
    gb_buffer *buffer = new_buffer(item_count(range) * sizeof(uint32_t));
    assert_ok(gb_launch_split(
        kernel, GB_DESC(gb_launch_desc, .range = range),
        GB_DESC(gb_split_desc, GB_DIVISIONS({.param = "words"}), GB_SHARES({"sim", 1}, {"cpu", 2})),
        GB_ARGS(gb_arg_buffer(buffer)), NULL));
    assert_numbered(buffer, 1);
    assert_true(info_of(device_of("cpu")).launches != 0);
    assert_true(info_of(device_of("sim")).launches != 0);
}

static void the_built_ins_pass_their_self_test_in_slices(void **state)
{
    (void)state;
    start_cpu(2, SLICED);
    assert_ok(gb_device_selftest(device_of("cpu")));
}

static float *multiply(gb_priority priority, gb_buffer *a)
{
    enum { M = 300, N = 290, K = 3500 };
    gb_buffer *c = new_buffer_of(contents_of(a), (uint64_t)M * N * sizeof(float));
    assert_ok(
        gb_launch(kernel_named("sgemm"), GB_DESC(gb_launch_desc, .priority = priority),
                  GB_ARGS(gb_arg_u32(1), gb_arg_u32(0), gb_arg_u64(M), gb_arg_u64(N), gb_arg_u64(K),
                          gb_arg_f32(0.5F), gb_arg_buffer(a), gb_arg_u64(0), gb_arg_buffer(a),
                          gb_arg_u64(0), gb_arg_f32(3), gb_arg_buffer(c), gb_arg_u64(0)),
                  NULL));
    return contents_of(c);
}

static uint32_t *scrambled(size_t count)
{
    uint32_t *words = numbers_from(0, count);
    for (size_t i = 0; i < count; i++) {
        words[i] *= 2654435761U;
    }
    return words;
}

static void a_product_in_short_pieces_has_the_same_bits(void **state)
{
    (void)state;
    enum { FLOATS = 300 * 3500 };
    start_cpu(2, "blas: off");
    uint32_t *words = scrambled(FLOATS);
    for (size_t i = 0; i < FLOATS; i++) {
        words[i] = (words[i] & 0x807fffffU) | 0x3f000000U; /* from a half to 1, of either sign */
    }
    gb_buffer *a = new_buffer_of(words, FLOATS * sizeof(float));
    const float *whole = multiply(GB_PRIORITY_DEFAULT, a);
    assert_int_equal(info_of(device_of("cpu")).launches, 1);
    assert_same_bytes(multiply(GB_PRIORITY_LOW, a), whole, sizeof(float) * 300 * 290);
    assert_true(info_of(device_of("cpu")).launches > 2);
}

static void a_sort_in_short_pieces_has_the_same_result(void **state)
{
    (void)state;
    enum { KEYS = 1200000, BYTES = KEYS * 4 };
    start_cpu(1, "");
    gb_buffer *keys = new_buffer_of(scrambled(KEYS), BYTES);
    gb_buffer *sorted[] = {new_buffer(BYTES), new_buffer(BYTES)};
    for (size_t i = 0; i < 2; i++) {
        const gb_priority priority = i == 0 ? GB_PRIORITY_DEFAULT : GB_PRIORITY_LOW;
        assert_ok(gb_launch(kernel_named("sort/u32"), GB_DESC(gb_launch_desc, .priority = priority),
                            GB_ARGS(gb_arg_buffer(keys), gb_arg_buffer(sorted[i])), NULL));
    }
    assert_holds(sorted[1], contents_of(sorted[0]));
}

static gb_status count_calls(const gb_call *call)
{
    dawdle();
    ++*(atomic_uint *)call->user;
    return GB_OK;
}

static void a_host_function_is_called_once(void **state)
{
    (void)state;
    start_cpu(2, SLICED);
    atomic_uint calls = 0;
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = "host", .user = &calls,
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_HOST_FUNCTION,
                                    .backend = "cpu", .function = count_calls))),
        NULL));
    assert_ok(gb_run(runtime, "host", gb_range_2d(1000, 1000), NULL, 0));
    assert_int_equal(calls, 1);
}

/* The first call that has more than one item takes far longer than the others. */
static gb_status start_slowly(const gb_call *call)
{
    const bool is_delayed =
        call->end[0] - call->begin[0] > 1 && !atomic_exchange((atomic_bool *)call->user, true);
    for (int i = 0; i < (is_delayed ? 20 : 1); i++) {
        dawdle();
    }
    return GB_OK;
}

/* Every call outlasts a slice, so sizing by time alone would call it for each item. */
static void a_function_that_is_slow_to_start_gets_large_boxes(void **state)
{
    (void)state;
    start_cpu(1, SLICED);
    atomic_bool has_grown = false;
    job slow = {.kernel = register_function("setup", "", start_slowly, &has_grown)};
    gb_event *event = start_job(&slow, (gb_launch_desc){0});
    const gb_status status = finish(event);
    gb_event_cancel(event);
    assert_ok(status);
    assert_true(has_grown);
}

int run_box_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_function_runs_each_item_once_in_whole_grains),
        TEST(portable_kernels_see_the_whole_launch_and_whole_groups),
        TEST(a_misaligned_wrap_is_copied_once_for_all_slices),
        TEST(a_part_of_a_split_launch_keeps_to_its_rows),
        TEST(the_built_ins_pass_their_self_test_in_slices),
        TEST(a_product_in_short_pieces_has_the_same_bits),
        TEST(a_sort_in_short_pieces_has_the_same_result),
        TEST(a_host_function_is_called_once),
        TEST(a_function_that_is_slow_to_start_gets_large_boxes),
    };
    return cmocka_run_group_tests_name("boxes", tests, NULL, NULL);
}
