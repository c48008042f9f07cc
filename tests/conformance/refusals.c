/* Bad input: each gets a status and a sentence that names the cause, and changes nothing. */
#include "conformance/conformance.h"

#include <gpubridge/posix.h>

#define assert_invalid(call, words) assert_fails(call, GB_ERROR_INVALID_ARGUMENT, words)

enum { WORDS = 64, BYTES = 4 * WORDS };

/* Every test leaves this as it found it, and the device able to use it. */
static gb_buffer *kept;

static int make_kept(void **state)
{
    (void)state;
    kept = new_buffer(BYTES);
    start_number(here, kept, 1);
    return 0;
}

static void check_kept(void)
{
    gb_buffer *copy = new_buffer(BYTES);
    start_blend(here, kept, copy, 0);
    assert_numbered(copy, 1);
}

static gb_status number_over(gb_range range)
{
    return run_on(here, kernel_of(KERNEL_NUMBER), range,
                  GB_ARGS(gb_arg_buffer(kept), gb_arg_u32(9)));
}

static gb_status number_with(gb_arg numbers, gb_arg first)
{
    return run_on(here, kernel_of(KERNEL_NUMBER), gb_range_1d(1), GB_ARGS(numbers, first));
}

static void null_is_refused_by_name(void **state)
{
    (void)state;
    const gb_region region = {sizeof region, 0, 4, 1, 0, 0};
    gb_kernel *number = kernel_of(KERNEL_NUMBER);
    gb_buffer *buffer = kept;
    gb_event *event = start_number(here, new_buffer(4), 0);
    gb_event *refused = event;
    void *address = NULL;
    uint32_t word = 0;
    int fd = 0;
    assert_invalid(gb_buffer_create(NULL, 4, &buffer), "runtime");
    assert_null(buffer);
    assert_invalid(gb_buffer_create(runtime, 4, NULL), "buffer");
    assert_invalid(gb_buffer_wrap(runtime, NULL, 4, GB_READ, &buffer), "memory");
    assert_invalid(gb_buffer_view(NULL, 0, 0, &buffer), "buffer");
    assert_invalid(gb_buffer_view(kept, 0, 0, NULL), "view");
    assert_invalid(gb_buffer_reserve(kept, NULL), "device");
    assert_invalid(gb_buffer_read(NULL, 0, &word, 4), "buffer");
    assert_invalid(gb_buffer_read(kept, 0, NULL, 4), "NULL");
    assert_invalid(gb_buffer_write(kept, 0, NULL, 4), "NULL");
    assert_invalid(gb_buffer_read_region(kept, NULL, &word, NULL), "NULL");
    assert_invalid(gb_buffer_write_region(kept, &region, NULL, &refused), "NULL");
    assert_null(refused);
    assert_invalid(gb_buffer_map(NULL, GB_READ, &address), "buffer");
    assert_invalid(gb_buffer_map(kept, GB_READ, NULL), "address");
    assert_invalid(gb_buffer_unmap(NULL), "buffer");
    refused = event;
    assert_invalid(gb_launch(NULL, NULL, NULL, 0, &refused), "kernel");
    assert_null(refused);
    assert_invalid(run_on(here, number, gb_range_1d(1), NULL, 2), "args");
    assert_invalid(number_with(gb_arg_buffer(NULL), gb_arg_u32(0)), "numbers");
    assert_invalid(number_with(gb_arg_buffer(kept), gb_arg_bytes(NULL, 4)), "first");
    assert_invalid(gb_run(NULL, "sum", gb_range_auto(), NULL, 0), "runtime");
    assert_invalid(gb_run(runtime, NULL, gb_range_auto(), NULL, 0), "id");
    assert_invalid(gb_plan_scratch(NULL, 4, &buffer), "plan");
    assert_invalid(gb_plan_launch(NULL, number, gb_range_1d(1), NULL, 0), "plan");
    assert_invalid(gb_event_wait(NULL, 0), "event");
    assert_invalid(gb_event_on_finish(event, NULL, NULL), "function");
    assert_invalid(gb_event_fd(NULL, &fd), "event");
    assert_invalid(gb_event_fd(event, NULL), "fd");
    assert_invalid(gb_runtime_wait(NULL, 0), "runtime");

    assert_ok(gb_buffer_release(NULL));
    assert_int_equal(gb_buffer_size(NULL), 0);
    assert_null(gb_event_device(NULL));
    gb_event_release(NULL);
    check_kept();
}

static void an_unknown_id_or_device_is_named(void **state)
{
    (void)state;
    const gb_arg args[] = {gb_arg_buffer(kept), gb_arg_u32(9)};
    gb_kernel *number = kernel_of(KERNEL_NUMBER);
    assert_fails(gb_run(runtime, "numbre", gb_range_1d(1), args, 2), GB_ERROR_NOT_FOUND, "numbre");
    assert_fails(run_on("cpu:7", number, gb_range_1d(1), args, 2), GB_ERROR_NO_DEVICE, "cpu:7");
    assert_invalid(run_on("pci:zz", number, gb_range_1d(1), args, 2), "pci:zz");
    check_kept();
}

static void arguments_must_match_the_signature(void **state)
{
    (void)state;
    const gb_arg target = gb_arg_buffer(kept);
    const gb_arg first = gb_arg_u32(9);
    gb_kernel *number = kernel_of(KERNEL_NUMBER);
    assert_invalid(run_on(here, number, gb_range_1d(1), GB_ARGS(target)), "2");
    assert_invalid(run_on(here, number, gb_range_1d(1), GB_ARGS(target, first, first)), "3");
    assert_invalid(number_with(first, first), "numbers");
    assert_invalid(number_with(gb_arg_local(4), first), "numbers");
    assert_invalid(number_with(target, target), "first");
    assert_invalid(number_with(target, gb_arg_i32(9)), "first");
    assert_invalid(number_with(target, gb_arg_f32(9)), "first");
    assert_invalid(number_with(target, gb_arg_u64(9)), "first");
    assert_invalid(number_with(target, gb_arg_bytes("12345", 5)), "first");
    assert_invalid(number_with(target, (gb_arg){0}), "first");

    gb_arg odd = target;
    odd.flags = 1U << 20;
    assert_invalid(number_with(odd, first), "numbers");
    odd.flags = GB_ARG_PREFIX;
    odd.size_bytes = BYTES + 4;
    assert_invalid(number_with(odd, first), "numbers");
    assert_invalid(run_on(here, kernel_of(KERNEL_BLEND), gb_range_1d(1),
                          GB_ARGS(gb_arg_output(kept), gb_arg_buffer(new_buffer(4)), first)),
                   "source");
    check_kept();
}

static void a_view_must_be_whole_elements_to_be_launched(void **state)
{
    (void)state;
    assert_invalid(number_with(gb_arg_buffer(new_view(kept, 2, 4)), gb_arg_u32(9)), "numbers");
    assert_invalid(number_with(gb_arg_buffer(new_view(kept, 4, 6)), gb_arg_u32(9)), "numbers");
    check_kept();
}

static void a_range_must_make_sense(void **state)
{
    (void)state;
    assert_invalid(number_over(gb_range_auto()), "range");
    assert_invalid(number_over((gb_range){{1, 1, 1}, {0, 0, 0}, 4}), "dimensions");
    assert_invalid(number_over((gb_range){{4, 4, 1}, {0, 0, 0}, 1}), "dimension");
    assert_fails(number_over(gb_range_3d(UINT64_C(1) << 40, UINT64_C(1) << 40, 2)), GB_ERROR_LIMIT,
                 "overflow");
    assert_invalid(gb_launch(kernel_of(KERNEL_NUMBER),
                             GB_DESC(gb_launch_desc, .flags = 1U << 20, .range = gb_range_1d(1)),
                             GB_ARGS(gb_arg_buffer(kept), gb_arg_u32(9)), NULL),
                   "flag");
    assert_invalid(gb_launch(kernel_of(KERNEL_NUMBER), &(gb_launch_desc){.range = gb_range_1d(1)},
                             GB_ARGS(gb_arg_buffer(kept), gb_arg_u32(9)), NULL),
                   "struct_size");
    check_kept();
}

static void check_not_run(gb_status status, const char *words)
{
    assert_contains(gb_last_error(), words);
    assert_true(status == GB_ERROR_INVALID_ARGUMENT || !done_or_refused(status));
}

static void check_group_refused(gb_status status, const char *words)
{
    check_not_run(status, words);
    mend_after_refusal(kept, numbers_from(1, WORDS));
    check_forget_sentence();
}

static gb_status mirror_with(uint64_t count, uint32_t local, size_t local_bytes)
{
    check_forget_sentence();
    return run_on(here, kernel_of(KERNEL_MIRROR), (gb_range){{count, 1, 1}, {local, 1, 1}, 1},
                  GB_ARGS(gb_arg_buffer(new_buffer(BYTES)), gb_arg_buffer(kept),
                          gb_arg_local(local_bytes), gb_arg_local(BYTES), gb_arg_u32(local)));
}

static void groups_must_suit_the_code_and_the_device(void **state)
{
    (void)state;
    need(tested.kind != GB_DEVICE_CPU, "work-groups");
    const uint32_t too_wide = is_remote ? UINT32_MAX : tested.max_local_size + 1;
    check_group_refused(mirror_with(WORDS - 1, 2, BYTES), "divi");
    check_group_refused(mirror_with(WORDS, 2, 60 * MIB), "local memory");
    check_not_run(mirror_with(WORDS, 2, SIZE_MAX), "local");
    check_forget_sentence();
    check_group_refused(number_over((gb_range){{WORDS, 1, 1}, {too_wide, 1, 1}, 1}), "local size");
    check_group_refused(run_on(here, kernel_of(KERNEL_FIXED),
                               (gb_range){{WORDS, 1, 1}, {16, 1, 1}, 1},
                               GB_ARGS(gb_arg_buffer(new_buffer(BYTES)), gb_arg_buffer(kept))),
                        "local size");
    check_kept();
}

static void a_built_in_refuses_a_buffer_that_is_too_small(void **state)
{
    (void)state;
    const gb_arg big = gb_arg_buffer(new_buffer(2 * BYTES));
    const gb_arg small = gb_arg_buffer(kept);
    assert_invalid(
        run_on(here, kernel_named("vector-add"), gb_range_auto(), GB_ARGS(big, big, small)),
        "`out`");
    assert_invalid(run_on(here, kernel_named("saxpy"), gb_range_1d(WORDS + 1),
                          GB_ARGS(gb_arg_f32(1), big, small)),
                   "`y`");
    assert_invalid(run_on(here, kernel_named("histogram"), gb_range_auto(), GB_ARGS(big, small)),
                   "`bins`");
    check_kept();
}

static void bytes_out_of_range_are_refused_even_if_the_sum_wraps(void **state)
{
    (void)state;
    uint8_t host[BYTES + 1] = {0};
    const uint64_t spans[][2] = {
        {0, BYTES + 1}, {BYTES, 1}, {BYTES + 1, 0}, {UINT64_MAX, 2}, {2, UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        gb_buffer *view = kept;
        assert_invalid(gb_buffer_view(kept, spans[i][0], spans[i][1], &view), "256");
        assert_null(view);
        assert_invalid(gb_buffer_read(kept, spans[i][0], host, spans[i][1]), "");
        assert_invalid(gb_buffer_write(kept, spans[i][0], host, spans[i][1]), "");
    }
    assert_invalid(gb_buffer_read(new_view(kept, 0, 8), 4, host, 8), "8");

    const gb_region regions[] = {{sizeof(gb_region), 1, 16, 16, 0, 0},
                                 {sizeof(gb_region), 0, 4, 3, 200, 0},
                                 {sizeof(gb_region), 0, 8, 2, 4, 0},
                                 {sizeof(gb_region), 0, 8, 2, 0, 4},
                                 {sizeof(gb_region), 0, 4, 3, UINT64_C(1) << 63, 0},
                                 {sizeof(gb_region), 0, 4, 3, 0, UINT64_C(1) << 63},
                                 {sizeof(gb_region), 0, 4, (UINT64_C(1) << 62) + 1, 0, 0}};
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        assert_invalid(gb_buffer_write_region(kept, &regions[i], host, NULL), "");
        assert_invalid(gb_buffer_read_region(kept, &regions[i], host, NULL), "");
    }
    check_kept();
}

static void a_size_that_no_machine_has_is_refused(void **state)
{
    (void)state;
    gb_buffer *buffer = NULL;
    const uint64_t sizes[] = {UINT64_MAX, UINT64_MAX - 255, UINT64_C(1) << 63, UINT64_C(1) << 50};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        /* A buffer takes no memory until it is used, so either call may be the one to refuse. */
        check_forget_sentence();
        gb_status status = gb_buffer_create(runtime, sizes[i], &buffer);
        if (status == GB_OK) {
            status = run_on(
                here, kernel_named("vector-add"), gb_range_1d(sizes[i] / 4),
                GB_ARGS(gb_arg_buffer(buffer), gb_arg_buffer(buffer), gb_arg_buffer(buffer)));
        }
        check_not_run(status, " ");
        assert_ok(gb_buffer_release(buffer));
    }
    check_not_run(gb_buffer_wrap(runtime, &buffer, UINT64_MAX - 8, GB_READ, &buffer), " ");
    check_kept();
}

static void a_read_only_wrap_cannot_be_written(void **state)
{
    (void)state;
    static const uint32_t constants[] = {1, 2};
    gb_buffer *wrap = new_wrap(constants, sizeof constants, GB_READ);
    void *address = NULL;
    assert_invalid(gb_buffer_write(wrap, 0, "x", 1), "read");
    assert_invalid(gb_buffer_map(wrap, GB_READ_WRITE, &address), "read");
    assert_invalid(gb_buffer_map(wrap, GB_OVERWRITE, &address), "read");
    assert_invalid(number_with(gb_arg_buffer(new_view(wrap, 4, 4)), gb_arg_u32(9)), "read");
    assert_numbered(wrap, 1);
}

static void wraps_overlap_only_if_both_are_read_only(void **state)
{
    (void)state;
    uint8_t *memory = new_scratch(300);
    gb_buffer *refused = NULL;
    gb_buffer *writable = new_wrap(memory, 100, GB_READ_WRITE);
    new_wrap(memory + 100, 100, GB_READ);
    new_wrap(memory + 150, 100, GB_READ);
    assert_invalid(gb_buffer_wrap(runtime, memory + 99, 1, GB_READ, &refused), "overlap");
    assert_invalid(gb_buffer_wrap(runtime, memory + 249, 9, GB_OVERWRITE, &refused), "overlap");
    assert_invalid(gb_buffer_wrap(runtime, memory + 260, 9, (gb_access)0, &refused), "access");
    assert_ok(give_up(writable));
    new_wrap(memory + 50, 50, GB_READ_WRITE);
}

static void a_view_of_a_released_wrap_can_only_be_released(void **state)
{
    (void)state;
    gb_buffer *wrap = new_wrap(new_scratch(BYTES), BYTES, GB_READ_WRITE);
    gb_buffer *view = new_view(wrap, 0, 4);
    void *address = NULL;
    assert_ok(give_up(wrap));
    assert_invalid(gb_buffer_read(view, 0, &address, 4), "released");
    assert_invalid(gb_buffer_map(view, GB_READ, &address), "released");
    assert_invalid(number_with(gb_arg_buffer(view), gb_arg_u32(9)), "released");
    assert_ok(give_up(view));
}

static void a_handle_has_one_mapping_at_a_time(void **state)
{
    (void)state;
    void *address = NULL;
    assert_invalid(gb_buffer_unmap(kept), "map");
    assert_invalid(gb_buffer_map(kept, (gb_access)4, &address), "access");
    assert_ok(gb_buffer_map(kept, GB_READ, &address));
    assert_invalid(gb_buffer_map(kept, GB_READ, &address), "map");
    assert_ok(gb_buffer_unmap(kept));
    check_kept();
}

static void a_handle_of_another_runtime_is_refused(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    gb_runtime *other = NULL;
    gb_buffer *foreign = NULL;
    assert_ok(gb_policy_parse("backends: [cpu]", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &other));
    gb_policy_destroy(policy);
    assert_ok(gb_buffer_create(other, 4, &foreign));
    assert_invalid(number_with(gb_arg_buffer(foreign), gb_arg_u32(9)), "runtime");
    assert_invalid(gb_buffer_reserve(foreign, device_of(here)), "runtime");
    assert_ok(gb_runtime_destroy(other));
    check_kept();
}

int run_refusal_tests(void)
{
#define REFUSAL_TEST(name) cmocka_unit_test_setup_teardown(name, make_kept, clean_up)
    const struct CMUnitTest tests[] = {
        REFUSAL_TEST(null_is_refused_by_name),
        REFUSAL_TEST(an_unknown_id_or_device_is_named),
        REFUSAL_TEST(arguments_must_match_the_signature),
        REFUSAL_TEST(a_view_must_be_whole_elements_to_be_launched),
        REFUSAL_TEST(a_range_must_make_sense),
        REFUSAL_TEST(groups_must_suit_the_code_and_the_device),
        REFUSAL_TEST(a_built_in_refuses_a_buffer_that_is_too_small),
        REFUSAL_TEST(bytes_out_of_range_are_refused_even_if_the_sum_wraps),
        REFUSAL_TEST(a_size_that_no_machine_has_is_refused),
        REFUSAL_TEST(a_read_only_wrap_cannot_be_written),
        REFUSAL_TEST(wraps_overlap_only_if_both_are_read_only),
        REFUSAL_TEST(a_view_of_a_released_wrap_can_only_be_released),
        REFUSAL_TEST(a_handle_has_one_mapping_at_a_time),
        REFUSAL_TEST(a_handle_of_another_runtime_is_refused),
    };
    return cmocka_run_group_tests_name("refusals", tests, NULL, NULL);
}
