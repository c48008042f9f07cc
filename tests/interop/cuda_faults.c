/* Wrapped CUDA memory among two cards and failing calls, which only the driver double can stage. */
#include "cuda/double/double.h"
#include "interop/cuda_host.h"

static int begin_with_two_cards(void **state)
{
    assert_ok(gb_runtime_destroy(runtime));
    runtime = NULL;
    DRIVER(cuda_double_reset)((cuda_double_setup){.architectures = {90, 90}});
    restart_with("");
    return cuda_begin(state);
}

/* As when the application resets the card. Unlike a fault, that leaves the other one working. */
static void lose(int card)
{
    DRIVER(cuda_double_poison)(card, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    gb_buffer *buffer = new_buffer(BYTES);
    assert_status(finish(start_number(formatted("cuda:%d", card), buffer, 0)),
                  GB_ERROR_DEVICE_LOST);
}

static void another_cards_pointer_or_stream_is_refused(void **state)
{
    (void)state;
    const CUdeviceptr address = new_allocation(1);
    gb_device *other = device_of("cuda:1");
    gb_buffer *buffer = NULL;
    assert_fails(try_wrap((gb_cuda_wrap_desc){.size_bytes = 4, .device = other}, address, &buffer),
                 GB_ERROR_INVALID_ARGUMENT, "is on CUDA device 0, not on cuda:1");
    gb_native_buffer native = {.struct_size = sizeof native};
    buffer = new_buffer(BYTES);
    assert_fails(gb_buffer_acquire_native(buffer, other, GB_READ, first_stream, &native),
                 GB_ERROR_INVALID_ARGUMENT, "not one of CUDA device 1");

    assert_ok(gb_buffer_acquire_native(buffer, other, GB_READ, NULL, &native));
    assert_int_equal(native.index, 1);
    gb_buffer *found = wrap_on(NULL, native.address, GB_READ);
    assert_holds(found, bytes_of(0));
    assert_ok(gb_buffer_release(found));
}

static void an_empty_wrap_needs_no_particular_card(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, "devices.exclude", "['cuda:0']"));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
    gb_buffer *empty = NULL;
    assert_ok(try_wrap((gb_cuda_wrap_desc){.stream = first_stream}, 0, &empty));
    assert_fails(try_wrap((gb_cuda_wrap_desc){.size_bytes = 4}, new_allocation(1), &empty),
                 GB_ERROR_NO_DEVICE, "cuda:0");
}

static void a_replay_reads_what_the_memory_held_when_the_launch_ran(void **state)
{
    (void)state;
    const CUdeviceptr address = new_allocation(1);
    gb_buffer *wrap = wrap_on(NULL, address, GB_READ);
    gb_buffer *kept = wrap_on(NULL, address + BYTES, GB_READ_WRITE);
    /* So large that the journal would rather keep the input than save the result. */
    gb_buffer *large = new_buffer(4 * MIB);
    gb_buffer *result = new_view(large, 0, BYTES);
    start_number("cuda:1", new_view(large, BYTES, 4 * MIB - BYTES), 0);
    start_blend("cuda:1", wrap, result, 0);
    assert_ok(finish(start_blend("cuda:1", wrap, kept, 0)));
    assert_ok(gb_buffer_release(wrap));
    CU(cuMemsetD8Async, address, 9, BYTES, first_stream);
    CU(cuStreamSynchronize, first_stream);
    lose(1);
    assert_holds(result, bytes_of(1));
    assert_ok(gb_buffer_release(kept));
    assert_all_bytes(read_on(first_stream, address + BYTES), 4, BYTES);
}

static void losing_the_card_gives_errors_and_never_other_bytes(void **state)
{
    (void)state;
    const CUdeviceptr address = new_allocation(1);
    gb_buffer *input = wrap_on(NULL, address, GB_READ);
    gb_buffer *output = wrap_on(NULL, address + BYTES, GB_OVERWRITE);
    gb_buffer *result = new_buffer(BYTES);
    gb_buffer *lent = new_buffer(BYTES);
    start_number(here, output, 5);
    assert_ok(finish(start_blend(here, input, result, 0)));
    acquire(lent, GB_READ_WRITE, first_stream);
    gb_device *device = device_of(here);
    lose(0);

    assert_status(gb_buffer_release_native(lent, first_stream), GB_ERROR_DEVICE_LOST);
    gb_buffer *const gone[] = {input, result, lent};
    for (size_t i = 0; i < COUNT_OF(gone); i++) {
        assert_fails(gb_buffer_read(gone[i], 0, bytes_of(0), BYTES), GB_ERROR_DATA_LOST, "gone");
    }
    assert_numbered(output, 5);
    assert_status(gb_buffer_acquire_native(output, device, GB_READ, NULL,
                                           GB_DESC(gb_native_buffer, .index = 0)),
                  GB_ERROR_DEVICE_LOST);
    assert_status(gb_buffer_release(output), GB_ERROR_DEVICE_LOST);
    assert_ok(gb_buffer_release(input));
}

static void each_failing_call_leaves_a_wrap_whole_or_unmade(void **state)
{
    (void)state;
    const CUdeviceptr address = new_allocation(1);
    int count = 0;
    for (bool has_failed = true; has_failed; count++) {
        restart_with("");
        DRIVER(cuda_double_fail_after)(NULL, count, CUDA_ERROR_OUT_OF_MEMORY);
        gb_buffer *wrap = NULL;
        const gb_status status = try_wrap((gb_cuda_wrap_desc){.size_bytes = BYTES}, address, &wrap);
        has_failed = !DRIVER(cuda_double_fail_after)(NULL, -1, CUDA_SUCCESS);
        assert_true(status == GB_OK || (has_failed && wrap == NULL));
        wrap = wrap != NULL ? wrap : wrap_on(NULL, address, GB_READ_WRITE);
        assert_holds(wrap, bytes_of(1));
    }
    assert_true(count > 5);
}

#define TWO_CARD_TEST(name) cmocka_unit_test_setup_teardown(name, begin_with_two_cards, cuda_end)

int run_cuda_fault_tests(void)
{
    const struct CMUnitTest tests[] = {
        TWO_CARD_TEST(another_cards_pointer_or_stream_is_refused),
        TWO_CARD_TEST(an_empty_wrap_needs_no_particular_card),
        TWO_CARD_TEST(a_replay_reads_what_the_memory_held_when_the_launch_ran),
        TWO_CARD_TEST(each_failing_call_leaves_a_wrap_whole_or_unmade),
        TWO_CARD_TEST(losing_the_card_gives_errors_and_never_other_bytes),
    };
    return DRIVER(cuda_double_reset) != NULL
               ? cmocka_run_group_tests_name("CUDA faults", tests, NULL, NULL)
               : 0;
}
