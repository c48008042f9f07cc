/* Launches that fail: the error reaches their outputs, and what reads those, and nothing else. */
#include "conformance/conformance.h"

#include <string.h>

enum { WORDS = 1000, BYTES = 4 * WORDS };

static gb_status read_word(gb_buffer *buffer, uint64_t index)
{
    uint32_t word = 0;
    return gb_buffer_read(buffer, 4 * index, &word, 4);
}

static void a_failed_launch_leaves_errors_in_its_outputs_only(void **state)
{
    (void)state;
    gb_buffer *source = new_buffer(BYTES);
    gb_buffer *all = new_buffer(3 * BYTES);
    start_number(here, source, 1);
    start_number(here, all, 0);
    gb_event *failed = start_failure(here, source, new_view(all, BYTES, BYTES));
    assert_fails(finish(failed), GB_ERROR_KERNEL, REFUSAL);
    assert_fails(gb_event_poll(failed), GB_ERROR_KERNEL, REFUSAL);

    void *address = &address;
    assert_fails(read_word(all, WORDS), GB_ERROR_DEPENDENCY, REFUSAL);
    assert_fails(read_word(all, 2 * WORDS - 1), GB_ERROR_DEPENDENCY, REFUSAL);
    assert_fails(gb_buffer_map(all, GB_READ, &address), GB_ERROR_DEPENDENCY, REFUSAL);
    assert_null(address);
    assert_numbered(source, 1);
    assert_numbered(new_view(all, 0, BYTES), 0);
    assert_numbered(new_view(all, 2 * BYTES, BYTES), 2 * WORDS);
}

static void a_blocking_launch_returns_its_failure(void **state)
{
    (void)state;
    gb_buffer *target = new_buffer(BYTES);
    assert_fails(
        run_on(here, failing_kernel(), gb_range_1d(WORDS),
               GB_ARGS(gb_arg_buffer(new_buffer(BYTES)), gb_arg_buffer(target), gb_arg_u32(0))),
        GB_ERROR_KERNEL, REFUSAL);
    assert_status(read_word(target, 0), GB_ERROR_DEPENDENCY);
}

/* The mapping lets all of them go at once, so that they can land in one batch. */
static void a_failure_reaches_its_readers_and_spares_its_neighbors(void **state)
{
    (void)state;
    gb_buffer *gate = new_buffer(BYTES);
    gb_buffer *b[5];
    for (size_t i = 0; i < COUNT_OF(b); i++) {
        b[i] = new_buffer(BYTES);
    }
    void *address = NULL;
    assert_ok(gb_buffer_map(gate, GB_READ_WRITE, &address));
    gb_event *before = start_blend(here, gate, b[0], 0x01010101);
    gb_event *failed = start_failure(here, gate, b[1]);
    gb_event *reader = start_blend(here, b[1], b[2], 0);
    gb_event *its_reader = start_blend(here, b[2], b[3], 0);
    gb_event *after = start_blend(here, gate, b[4], 0x02020202);
    gb_event *overwriter = start_number(here, b[1], 9);
    gb_event *writer_of_its_input = start_number(here, gate, 5);
    assert_ok(gb_buffer_unmap(gate));

    assert_ok(finish(before));
    assert_fails(finish(failed), GB_ERROR_KERNEL, REFUSAL);
    assert_fails(finish(reader), GB_ERROR_DEPENDENCY, REFUSAL);
    assert_fails(finish(its_reader), GB_ERROR_DEPENDENCY, REFUSAL);
    assert_ok(finish(after));
    assert_ok(finish(overwriter));
    assert_ok(finish(writer_of_its_input));
    assert_all_bytes(contents_of(b[0]), 1, BYTES);
    assert_numbered(b[1], 9);
    assert_status(read_word(b[3], 0), GB_ERROR_DEPENDENCY);
    assert_all_bytes(contents_of(b[4]), 2, BYTES);
    assert_numbered(gate, 5);
}

static void overwriting_clears_an_error_from_just_those_bytes(void **state)
{
    (void)state;
    gb_buffer *target = new_buffer(BYTES);
    gb_buffer *mapped = new_view(target, 800, 4);
    start_failure(here, new_buffer(BYTES), target);
    assert_ok(gb_buffer_write(target, 0, numbers_from(0, 100), 400));
    start_number(here, new_view(target, 400, 400), 100);
    void *address = NULL;
    assert_ok(gb_buffer_map(mapped, GB_OVERWRITE, &address));
    *(uint32_t *)address = 200;
    assert_ok(gb_buffer_unmap(mapped));
    assert_numbered(new_view(target, 0, 804), 0);
    assert_status(read_word(target, 201), GB_ERROR_DEPENDENCY);
}

static void releasing_a_wrap_says_that_it_holds_no_result(void **state)
{
    (void)state;
    gb_buffer *wrap = new_wrap(new_scratch(BYTES), BYTES, GB_READ_WRITE);
    start_failure(here, new_buffer(4), new_view(wrap, 40, 4));
    assert_fails(give_up(wrap), GB_ERROR_DEPENDENCY, REFUSAL);
}

/* The step that succeeds changes bytes that only the device holds, bytes that the host holds too,
 * and bytes that were never written. */
static void a_transaction_that_fails_leaves_its_buffers_as_they_were(void **state)
{
    (void)state;
    gb_buffer *source = new_buffer_of(numbers_from(7, 3 * WORDS), 3 * BYTES);
    gb_buffer *target = new_buffer(3 * BYTES);
    uint32_t *wanted = numbers_from(1, 3 * WORDS);
    memset(wanted + 2 * (size_t)WORDS, 0, BYTES);
    assert_ok(gb_buffer_write(target, 0, wanted, BYTES));
    start_number(here, new_view(target, BYTES, BYTES), 1 + WORDS);

    const gb_range range = gb_range_1d(3 * WORDS);
    const gb_arg args[] = {gb_arg_buffer(source), gb_arg_buffer(target), gb_arg_u32(5)};
    gb_launch_desc desc = {
        .struct_size = sizeof desc, .flags = GB_LAUNCH_TRANSACTIONAL, .device = here};
    gb_sequence *sequence = NULL;
    gb_event *failed = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_BLEND), range, args, 3));
    assert_ok(gb_sequence_add(sequence, failing_kernel(), range, args, 3));
    assert_ok(gb_sequence_replay(sequence, &desc, &failed));
    gb_sequence_release(sequence);
    desc.range = range;
    assert_ok(gb_launch(kernel_of(KERNEL_BLEND), &desc, args, 3, NULL));

    assert_fails(finish(failed), GB_ERROR_KERNEL, REFUSAL);
    blend_arrays(numbers_from(7, 3 * WORDS), wanted, 3 * WORDS, 5);
    assert_holds(target, wanted);
}

static void a_kernel_that_does_not_compile_gives_the_log(void **state)
{
    (void)state;
    need(tested.kind != GB_DEVICE_CPU, "a compiler");
    gb_kernel *broken = kernel_of(KERNEL_BROKEN);
    gb_buffer *target = new_buffer_of("abcd", 4);
    assert_fails(run_on(here, broken, gb_range_1d(1), GB_ARGS(gb_arg_buffer(target))),
                 GB_ERROR_COMPILE, BROKEN_NAME);
    mend_after_refusal(target, "abcd");
    assert_holds(target, "abcd");
    if (is_remote) {
        assert_ok(gb_kernel_prepare(broken, here)); /* which finds it there, and compiles nothing */
    } else {
        assert_fails(gb_kernel_prepare(broken, here), GB_ERROR_COMPILE, BROKEN_NAME);
    }

    /* A launch that does not wait may learn of it too late to be refused. */
    gb_event *event = NULL;
    check_forget_sentence();
    const gb_status status =
        gb_launch(register_test_kernel(KERNEL_BROKEN, "broken-too"),
                  GB_DESC(gb_launch_desc, .range = gb_range_1d(1), .device = here),
                  GB_ARGS(gb_arg_buffer(target)), &event);
    assert_status(status == GB_OK ? finish(event) : status, GB_ERROR_COMPILE);
    assert_contains(gb_last_error(), BROKEN_NAME);
    assert_status(read_word(target, 0), status == GB_OK ? GB_ERROR_DEPENDENCY : GB_OK);
    assert_ok(finish(start_number(here, target, 1)));
}

int run_failure_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_failed_launch_leaves_errors_in_its_outputs_only),
        TEST(a_blocking_launch_returns_its_failure),
        TEST(a_failure_reaches_its_readers_and_spares_its_neighbors),
        TEST(overwriting_clears_an_error_from_just_those_bytes),
        TEST(releasing_a_wrap_says_that_it_holds_no_result),
        TEST(a_transaction_that_fails_leaves_its_buffers_as_they_were),
        TEST(a_kernel_that_does_not_compile_gives_the_log),
    };
    return cmocka_run_group_tests_name("failures", tests, NULL, NULL);
}
