/* Native handles, on any backend. */
#include "interop/interop.h"

#include <string.h>

static bool is_cpu(void)
{
    return strcmp(here, "cpu") == 0;
}

static void what_the_application_writes_reaches_later_work(void **state)
{
    (void)state;
    uint8_t *wanted = new_random((size_t)3 * BYTES, 1);
    gb_buffer *whole = new_buffer_of(wanted, (size_t)3 * BYTES);
    gb_buffer *middle = new_view(whole, BYTES, BYTES);
    const gb_native_buffer native = acquire(middle, GB_OVERWRITE, NULL);
    assert_int_equal(native.size_bytes, BYTES);
    assert_true(is_cpu() == (native.context == NULL));
    own_code->fill(&native, 7);
    assert_ok(gb_buffer_release_native(middle, NULL));
    memset(wanted + BYTES, 7, BYTES);
    assert_holds(whole, wanted);
}

static void a_handle_has_the_results_of_earlier_work_anywhere(void **state)
{
    (void)state;
    gb_buffer *source = new_buffer(BYTES);
    gb_buffer *target = new_buffer(BYTES);
    gb_native_buffer native = acquire(target, GB_READ, NULL);
    own_code->check(&native, bytes_of(0));
    assert_ok(gb_buffer_release_native(target, NULL));

    start_number("cpu", source, 5);
    start_blend(here, source, target, 1);
    native = acquire(target, GB_READ, NULL);
    own_code->check(&native, numbers_from(6, WORDS));
    native = acquire(source, GB_READ, GB_ALL_STREAMS);
    own_code->check(&native, numbers_from(5, WORDS));
}

static void conflicting_work_waits_until_the_bytes_are_handed_back(void **state)
{
    (void)state;
    gb_buffer *source = new_buffer(BYTES);
    gb_buffer *target = new_buffer(BYTES);
    const gb_native_buffer native = acquire(source, GB_READ_WRITE, NULL);
    gb_event *event = start_blend("cpu", source, target, 0);
    assert_fails(gb_event_wait(event, GB_WAIT_FOREVER), GB_ERROR_BUSY, "mapped");
    assert_fails(gb_buffer_read(source, 0, bytes_of(0), BYTES), GB_ERROR_BUSY, "mapped");
    own_code->fill(&native, 9);
    assert_ok(gb_buffer_release_native(source, NULL));
    assert_holds(target, bytes_of(9));
}

static void acquired_bytes_stay_put_and_nothing_waits_for_their_room(void **state)
{
    (void)state;
    need(!is_cpu(), "a pool with a limit");
    restart_with("memory: {pool_limit: 8KiB}, retry: {attempts: 1}");
    gb_buffer *kept = new_buffer(BYTES);
    const gb_native_buffer native = acquire(kept, GB_OVERWRITE, NULL);
    for (int i = 0; i < 3; i++) {
        assert_ok(gb_buffer_reserve(new_buffer(BYTES), device_of(here)));
    }
    assert_int_equal(pool_of(here).evictions, 2);
    gb_buffer *large = new_buffer((size_t)2 * BYTES);
    assert_fails(finish(start_number(here, large, 0)), GB_ERROR_OUT_OF_MEMORY, "pool_limit");
    assert_fails(try_acquire(large, GB_OVERWRITE, NULL), GB_ERROR_OUT_OF_MEMORY, "pool_limit");
    own_code->fill(&native, 3);
    assert_ok(gb_buffer_release_native(kept, NULL));
    acquire(large, GB_OVERWRITE, NULL);
    assert_holds(kept, bytes_of(3));
}

static void a_wrap_gets_what_was_written_when_the_runtime_is_destroyed(void **state)
{
    (void)state;
    uint8_t *memory = bytes_of(1);
    gb_buffer *wrap = NULL;
    assert_ok(gb_buffer_wrap(runtime, memory, BYTES, GB_READ_WRITE, &wrap));
    const gb_native_buffer native = acquire(wrap, GB_READ_WRITE, NULL);
    assert_true(is_cpu() == (native.data == memory));
    own_code->fill(&native, 2);
    restart_with("");
    assert_all_bytes(memory, 2, BYTES);
}

static void misuse_is_refused_and_changes_nothing(void **state)
{
    (void)state;
    gb_buffer *buffer = new_buffer_of(bytes_of(4), BYTES);
    gb_device *device = device_of(here);
    const gb_status invalid = GB_ERROR_INVALID_ARGUMENT;
    assert_fails(gb_buffer_release_native(buffer, NULL), invalid, "not been acquired");
    assert_fails(try_acquire(NULL, GB_READ, NULL), invalid, "buffer");
    assert_fails(try_acquire(buffer, 0, NULL), invalid, "an access is");
    assert_fails(gb_buffer_acquire_native(buffer, device, GB_READ, NULL, NULL), invalid, "native");
    assert_fails(
        gb_buffer_acquire_native(buffer, device, GB_OVERWRITE, NULL, &(gb_native_buffer){0}),
        invalid, "struct_size");
    assert_fails(try_acquire(new_wrap(bytes_of(0), BYTES, GB_READ), GB_READ_WRITE, NULL), invalid,
                 "read-only");
    const bool has_streams = strncmp(here, "cuda", 4) == 0;
    if (!has_streams) {
        assert_fails(try_acquire(buffer, GB_OVERWRITE, &device), GB_ERROR_UNSUPPORTED, "stream");
        gb_buffer *none = NULL;
        assert_fails(
            gb_buffer_wrap_cuda(
                runtime, GB_DESC(gb_cuda_wrap_desc, .pointer = here, .size_bytes = 1), &none),
            GB_ERROR_NO_DEVICE, "cuda");
    }
    acquire(buffer, GB_READ, NULL);
    assert_fails(try_acquire(buffer, GB_READ, NULL), invalid, "already mapped");
    if (!has_streams) {
        assert_fails(gb_buffer_release_native(buffer, &device), GB_ERROR_UNSUPPORTED, "stream");
    }
    assert_ok(gb_buffer_unmap(buffer));
    assert_holds(buffer, bytes_of(4));

    const gb_native_buffer empty = acquire(new_buffer(0), GB_READ_WRITE, NULL);
    assert_true(empty.data == NULL && empty.handle == NULL && empty.size_bytes == 0);
}

static void bytes_that_hold_no_result_give_their_error(void **state)
{
    (void)state;
    gb_buffer *target = new_buffer(BYTES);
    assert_status(finish(start_failure("cpu", new_buffer(BYTES), target)), GB_ERROR_KERNEL);
    assert_fails(try_acquire(target, GB_READ, NULL), GB_ERROR_DEPENDENCY, REFUSAL);
    const gb_native_buffer native = acquire(target, GB_OVERWRITE, NULL);
    own_code->fill(&native, 1);
    assert_ok(gb_buffer_release_native(target, NULL));
    assert_holds(target, bytes_of(1));
}

int run_handle_tests(void)
{
    const struct CMUnitTest tests[] = {
        INTEROP_TEST(what_the_application_writes_reaches_later_work),
        INTEROP_TEST(a_handle_has_the_results_of_earlier_work_anywhere),
        INTEROP_TEST(conflicting_work_waits_until_the_bytes_are_handed_back),
        INTEROP_TEST(misuse_is_refused_and_changes_nothing),
        INTEROP_TEST(bytes_that_hold_no_result_give_their_error),
        INTEROP_TEST(acquired_bytes_stay_put_and_nothing_waits_for_their_room),
        INTEROP_TEST(a_wrap_gets_what_was_written_when_the_runtime_is_destroyed),
    };
    return cmocka_run_group_tests_name("native handles", tests, NULL, NULL);
}
