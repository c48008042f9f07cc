/* Wrapped CUDA memory, and order against the application's streams. */
#include "interop/cuda_host.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Loads and allocations can wait for a stream that is held, and so would hide a missing wait. */
static void warm_up(void)
{
    gb_buffer *target = new_buffer(BYTES);
    start_blend(here, new_buffer_of(bytes_of(1), BYTES), target, 0);
    assert_holds(target, bytes_of(1));
}

static void work_follows_the_stream_that_the_memory_came_from(void **state)
{
    (void)state;
    warm_up();
    CUstream streams[] = {first_stream, NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        CUstream own = streams[i] != NULL ? streams[i] : CU_STREAM_LEGACY;
        const CUdeviceptr address = new_allocation(1);
        hold(own);
        CU(cuMemsetD8Async, address, 2, BYTES, own);
        gb_buffer *wrap = wrap_on(streams[i], address, GB_READ_WRITE);
        void *seen = bytes_of(0);
        gb_event *read = NULL;
        assert_ok(gb_buffer_read_region(wrap, GB_DESC(gb_region, .row_bytes = BYTES, .rows = 1),
                                        seen, &read));
        assert_status(gb_event_wait(read, GLANCE_NS), GB_NOT_READY);
        start_blend(here, wrap, wrap, 0);
        let_go();
        assert_ok(gb_buffer_release(wrap));
        assert_all_bytes(seen, 2, BYTES);
        assert_all_bytes(read_on(own, address), 8, BYTES);
        assert_all_bytes(read_on(own, address + BYTES), 1, BYTES);
    }
}

static void work_follows_the_stream_that_hands_a_buffer_back(void **state)
{
    (void)state;
    warm_up();
    gb_buffer *source = new_buffer(BYTES);
    gb_buffer *target = new_buffer(BYTES);
    acquire(target, GB_READ, NULL);
    assert_ok(gb_buffer_release_native(target, NULL));
    const gb_native_buffer native = acquire(source, GB_READ_WRITE, first_stream);
    hold(second_stream);
    CU(cuMemsetD8Async, native.address, 5, BYTES, second_stream);
    assert_ok(gb_buffer_release_native(source, second_stream));
    assert_status(gb_event_wait(start_blend(here, source, target, 0), GLANCE_NS), GB_NOT_READY);
    let_go();
    assert_holds(target, bytes_of(5));
}

static void a_stream_that_acquires_follows_the_one_that_wrapped(void **state)
{
    (void)state;
    const CUdeviceptr address = new_allocation(1);
    assert_ok(gb_buffer_release(wrap_on(NULL, address, GB_READ)));
    hold(first_stream);
    CU(cuMemsetD8Async, address, 2, BYTES, first_stream);
    gb_buffer *wrap = wrap_on(first_stream, address, GB_READ);
    assert_true(acquire(wrap, GB_READ, second_stream).address == address);
    nanosleep(&(struct timespec){.tv_nsec = GLANCE_NS}, NULL);
    assert_int_equal(DRIVER(cuStreamQuery)(second_stream), CUDA_ERROR_NOT_READY);
    let_go();
    assert_all_bytes(read_on(second_stream, address), 2, BYTES);
}

static void *let_go_later(void *user)
{
    nanosleep(&(struct timespec){.tv_nsec = GLANCE_NS}, NULL);
    let_go();
    return user;
}

static void releasing_a_wrap_outwaits_the_streams_that_borrowed_it(void **state)
{
    (void)state;
    for (int is_handed_back = 0; is_handed_back <= 1; is_handed_back++) {
        const CUdeviceptr address = new_allocation(1);
        gb_buffer *wrap = wrap_on(first_stream, address, GB_READ_WRITE);
        acquire(wrap, GB_READ_WRITE, second_stream);
        hold(second_stream);
        CU(cuMemsetD8Async, address, 2, BYTES, second_stream);
        assert_ok(is_handed_back ? gb_buffer_release_native(wrap, second_stream) : GB_OK);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, let_go_later, NULL), 0);
        const gb_status status = gb_buffer_release(wrap);
        const CUresult progress = DRIVER(cuStreamQuery)(second_stream);
        pthread_join(thread, NULL);
        assert_ok(status);
        assert_int_equal(progress, CUDA_SUCCESS);
    }
}

static void a_wrap_is_used_in_place_and_counts_toward_nothing(void **state)
{
    (void)state;
    restart_with("memory: {pool_limit: 1KiB}");
    assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = GB_DEFAULT_TENANT,
                                                .weight = 1, .memory_quota_bytes = 1024)));
    const CUdeviceptr address = new_allocation(1);
    gb_buffer *wrap = wrap_on(NULL, address + 4, 0);
    assert_string_equal(ran_on(start_number(here, wrap, 3)), here);
    assert_same_bytes(read_on(first_stream, address + 4), numbers_from(3, WORDS), BYTES);
    uint64_t charged_bytes = 1;
    assert_ok(gb_tenant_get_memory(device_of(here), GB_DEFAULT_TENANT, &charged_bytes));
    assert_int_equal(charged_bytes, 0);
    assert_int_equal(pool_of(here).peak_held_bytes, 0);

    for (uint32_t i = 0; i < 3; i++) {
        assert_ok(finish(start_number(here, new_buffer(1024), i)));
    }
    assert_ok(gb_device_trim(device_of(here)));
    assert_true(acquire(wrap, GB_READ, NULL).address == address + 4);
}

static void results_from_elsewhere_come_home_on_release(void **state)
{
    (void)state;
    const CUdeviceptr address = new_allocation(1);
    gb_buffer *wrap = wrap_on(first_stream, address, GB_READ_WRITE);
    start_blend("cpu", wrap, wrap, 0);
    start_blend(here, wrap, wrap, 0);
    start_blend("cpu", wrap, wrap, 0);
    gb_buffer *blank = wrap_on(first_stream, address + BYTES, GB_OVERWRITE);
    assert_ok(gb_buffer_release(wrap));
    assert_ok(gb_buffer_release(blank));
    assert_all_bytes(read_on(second_stream, address), 64, BYTES);
    assert_all_bytes(read_on(second_stream, address + BYTES), 0, BYTES);
}

static void managed_memory_is_used_in_place(void **state)
{
    (void)state;
    CUdeviceptr address = 0;
    CU(cuMemAllocManaged, &address, BYTES, CU_MEM_ATTACH_GLOBAL);
    uint8_t *bytes = (uint8_t *)(uintptr_t)address;
    memset(bytes, 1, BYTES);
    gb_buffer *wrap = wrap_on(NULL, address, GB_READ_WRITE);
    gb_buffer *twin = NULL;
    assert_fails(gb_buffer_wrap(runtime, bytes, BYTES, GB_READ, &twin), GB_ERROR_INVALID_ARGUMENT,
                 "overlaps another wrap");
    start_blend(here, wrap, wrap, 0);
    start_blend("cpu", wrap, wrap, 0);
    assert_ok(gb_buffer_release(wrap));
    assert_all_bytes(bytes, 16, BYTES);
    CU(cuMemFree, address);
}

static void a_stream_ordered_allocation_is_wrapped_though_it_has_no_context(void **state)
{
    (void)state;
    warm_up();
    CUdeviceptr address = 0;
    CU(cuMemAllocAsync, &address, BYTES, first_stream);
    hold(first_stream);
    CU(cuMemsetD8Async, address, 2, BYTES, first_stream);
    gb_buffer *wrap = wrap_on(first_stream, address, GB_READ_WRITE);
    let_go();
    start_blend(here, wrap, wrap, 0);
    assert_ok(gb_buffer_release(wrap));
    assert_all_bytes(read_on(first_stream, address), 8, BYTES);
    CU(cuMemFree, address);
}

static void memory_of_another_context_is_refused(void **state)
{
    (void)state;
    CUdevice card = 0;
    CU(cuDeviceGet, &card, (int)strtol(here + strlen("cuda:"), NULL, 10));
    CUcontext own = NULL;
#if CUDA_VERSION >= 13000
    CU(cuCtxCreate, &own, NULL, 0, card);
#else
    CU(cuCtxCreate, &own, 0, card);
#endif
    CUdeviceptr address = 0;
    CU(cuMemAlloc, &address, BYTES);
    gb_buffer *wrap = NULL;
    assert_fails(try_wrap((gb_cuda_wrap_desc){.size_bytes = BYTES}, address, &wrap),
                 GB_ERROR_INVALID_ARGUMENT, "primary context");
    CUcontext current = NULL;
    CU(cuCtxGetCurrent, &current);
    CU(cuMemFree, address);
    CU(cuCtxDestroy, own);
    assert_ptr_equal(current, own);
}

static void a_sequence_replays_on_a_wrap(void **state)
{
    (void)state;
    const CUdeviceptr address = new_allocation(0);
    gb_buffer *wrap = wrap_on(NULL, address, GB_READ_WRITE);
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    uint32_t *wanted = bytes_of(0);
    for (int i = 0; i < 8; i++) {
        assert_ok(gb_sequence_add(
            sequence, kernel_of(KERNEL_BLEND), gb_range_1d(WORDS),
            GB_ARGS(gb_arg_buffer(new_buffer(BYTES)), gb_arg_buffer(wrap), gb_arg_u32(1))));
    }
    for (int i = 0; i < 4 * 8; i++) {
        blend_arrays(bytes_of(0), wanted, WORDS, 1);
    }
    for (int i = 0; i < 4; i++) {
        assert_ok(gb_sequence_replay(
            sequence, GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .device = here), NULL));
    }
    gb_sequence_stats stats = {.struct_size = sizeof stats};
    assert_ok(gb_sequence_get_stats(sequence, &stats));
    assert_true(stats.recorded_launches > 0);
    assert_same_bytes(read_on(first_stream, address), wanted, BYTES);
}

static gb_status write_then_fail(void *user, gb_plan *plan, const gb_arg *args,
                                 const gb_range *range)
{
    (void)user;
    (void)range;
    const gb_arg blend[] = {args[0], args[0], gb_arg_u32(1)};
    const gb_status status =
        gb_plan_launch(plan, kernel_of(KERNEL_BLEND), gb_range_1d(WORDS), blend, COUNT_OF(blend));
    return status != GB_OK
               ? status
               : gb_plan_launch(plan, failing_kernel(), gb_range_1d(WORDS), blend, COUNT_OF(blend));
}

static void a_failed_transaction_leaves_the_memory_as_it_was(void **state)
{
    (void)state;
    gb_kernel *plan = NULL;
    kernel_of(KERNEL_BLEND);
    failing_kernel();
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = "doomed", .signature = "uint *v", .plan = write_then_fail),
        &plan));
    const char *const places[] = {here, "cpu"};
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        const uint32_t flags = GB_LAUNCH_WAIT | (i < 2 ? GB_LAUNCH_TRANSACTIONAL : 0);
        const CUdeviceptr address = new_allocation(1);
        gb_buffer *wrap = wrap_on(NULL, address, GB_READ_WRITE);
        assert_fails(gb_launch(plan,
                               GB_DESC(gb_launch_desc, .flags = flags, .device = places[i % 2]),
                               GB_ARGS(gb_arg_buffer(wrap)), NULL),
                     GB_ERROR_KERNEL, REFUSAL);
        if (flags & GB_LAUNCH_TRANSACTIONAL) {
            assert_ok(gb_buffer_release(wrap));
            assert_all_bytes(read_on(first_stream, address), 1, BYTES);
        } else {
            assert_fails(gb_buffer_release(wrap), GB_ERROR_DEPENDENCY, REFUSAL);
        }
    }
}

static void bad_pointers_are_refused(void **state)
{
    (void)state;
    const gb_status invalid = GB_ERROR_INVALID_ARGUMENT;
    const gb_cuda_wrap_desc plain = {.size_bytes = BYTES};
    const CUdeviceptr address = new_allocation(1);
    gb_buffer *buffer = NULL;
    void *pinned = NULL;
    CU(cuMemHostAlloc, &pinned, BYTES, CU_MEMHOSTALLOC_DEVICEMAP);
    assert_fails(try_wrap(plain, (uintptr_t)pinned, &buffer), invalid, "not CUDA device memory");
    CU(cuMemFreeHost, pinned);
    assert_fails(try_wrap(plain, (uintptr_t)bytes_of(0), &buffer), invalid, "gb_buffer_wrap");
    assert_fails(try_wrap(plain, 0, &buffer), invalid, "pointer");
    assert_fails(try_wrap(plain, address + BYTES + 1, &buffer), invalid, "past the end");
    assert_fails(try_wrap((gb_cuda_wrap_desc){.size_bytes = UINT64_MAX}, address, &buffer), invalid,
                 "past the end");
    assert_fails(try_wrap((gb_cuda_wrap_desc){.access = 9}, address, &buffer), invalid, "access");
    assert_fails(try_wrap((gb_cuda_wrap_desc){.device = device_of("cpu")}, address, &buffer),
                 invalid, "not a CUDA device");
    assert_ok(try_wrap((gb_cuda_wrap_desc){0}, 0, &buffer));

    gb_buffer *odd = wrap_on(NULL, address + 1, GB_READ);
    assert_fails(try_wrap(plain, address + BYTES, &buffer), invalid, "overlaps another wrap");
    assert_null(buffer);
    gb_buffer *read_only = wrap_on(NULL, address, GB_READ);
    assert_fails(gb_buffer_write(read_only, 0, "x", 1), invalid, "read-only");
    assert_fails(run_on(here, kernel_of(KERNEL_BLEND), gb_range_1d(1),
                        GB_ARGS(gb_arg_buffer(odd), gb_arg_buffer(new_buffer(4)), gb_arg_u32(0))),
                 invalid, "not a multiple of 4");

    gb_buffer *pooled = new_buffer(BYTES);
    const CUdeviceptr lent = acquire(pooled, GB_READ_WRITE, NULL).address;
    assert_ok(gb_buffer_release(wrap_on(NULL, lent, GB_READ_WRITE)));
    assert_ok(gb_buffer_release_native(pooled, NULL));
    assert_fails(try_wrap(plain, lent, &buffer), invalid, "own pool");
}

static void a_capturing_stream_is_refused_and_its_capture_unharmed(void **state)
{
    (void)state;
    const gb_status invalid = GB_ERROR_INVALID_ARGUMENT;
    const CUdeviceptr address = new_allocation(1);
    gb_buffer *kept = new_buffer_of(bytes_of(3), BYTES);
    gb_buffer *lent = new_buffer(BYTES);
    acquire(lent, GB_READ, first_stream);
    CU(cuStreamBeginCapture, first_stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    gb_buffer *wrap = NULL;
    assert_fails(
        try_wrap((gb_cuda_wrap_desc){.size_bytes = BYTES, .stream = first_stream}, address, &wrap),
        invalid, "capturing");
    assert_fails(try_acquire(kept, GB_OVERWRITE, first_stream), invalid, "capturing");
    assert_fails(gb_buffer_release_native(lent, first_stream), invalid, "capturing");
    CUgraph graph = NULL;
    CU(cuStreamEndCapture, first_stream, &graph);
    CU(cuGraphDestroy, graph);
    assert_ok(gb_buffer_release_native(lent, first_stream));
    assert_holds(kept, bytes_of(3));
}

int run_cuda_wrap_tests(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(work_follows_the_stream_that_the_memory_came_from),
        CUDA_TEST(work_follows_the_stream_that_hands_a_buffer_back),
        CUDA_TEST(a_stream_that_acquires_follows_the_one_that_wrapped),
        CUDA_TEST(releasing_a_wrap_outwaits_the_streams_that_borrowed_it),
        CUDA_TEST(a_wrap_is_used_in_place_and_counts_toward_nothing),
        CUDA_TEST(results_from_elsewhere_come_home_on_release),
        CUDA_TEST(managed_memory_is_used_in_place),
        CUDA_TEST(a_stream_ordered_allocation_is_wrapped_though_it_has_no_context),
        CUDA_TEST(memory_of_another_context_is_refused),
        CUDA_TEST(a_sequence_replays_on_a_wrap),
        CUDA_TEST(a_failed_transaction_leaves_the_memory_as_it_was),
        CUDA_TEST(bad_pointers_are_refused),
        CUDA_TEST(a_capturing_stream_is_refused_and_its_capture_unharmed),
    };
    return cmocka_run_group_tests_name("CUDA wraps", tests, NULL, NULL);
}
