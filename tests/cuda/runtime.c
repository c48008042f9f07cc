/* test-cuda-runtime: the whole runtime over the CUDA plugin, on the driver double. */
#include "cuda/double/double.h"
#include "support/check.h"

#include <gpubridge/gpubridge.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char probes_source[];

static gb_runtime *runtime;

static void start_on(cuda_double_setup setup)
{
    cuda_double_reset(setup);
    assert_ok(gb_runtime_create(NULL, &runtime));
}

static int stop(void **state)
{
    (void)state;
    const gb_status status = gb_runtime_destroy(runtime);
    runtime = NULL;
    cuda_double_reset((cuda_double_setup){0}); /* which wants every context released */
    return status != GB_OK;
}

static gb_kernel *register_probe(const char *code, const char *entry)
{
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = "probe", .signature = "uint *words, uint value",
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_CUDA_C, .code = code,
                                    .entry = entry))),
        &kernel));
    return kernel;
}

static gb_buffer *new_word(void)
{
    gb_buffer *word = NULL;
    assert_ok(gb_buffer_create(runtime, 4, &word));
    return word;
}

static gb_status run_probe(gb_kernel *kernel, gb_buffer *word, uint32_t value)
{
    return gb_launch(kernel,
                     GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = gb_range_1d(1),
                             .device = "cuda:0"),
                     GB_ARGS(gb_arg_buffer(word), gb_arg_u32(value)), NULL);
}

/* Doubles 3 on each of `selectors` in turn. */
static float doubled_on(const char *const *selectors, size_t count)
{
    float value = 3;
    gb_kernel *saxpy = NULL;
    gb_buffer *y = NULL;
    assert_ok(gb_kernel_find(runtime, "saxpy", &saxpy));
    assert_ok(gb_buffer_wrap(runtime, &value, sizeof value, GB_READ_WRITE, &y));
    gb_status status = GB_OK;
    for (size_t i = 0; i < count && status == GB_OK; i++) {
        status = gb_launch(saxpy, GB_DESC(gb_launch_desc, .device = selectors[i]),
                           GB_ARGS(gb_arg_f32(1), gb_arg_buffer(y), gb_arg_buffer(y)), NULL);
    }
    assert_ok(gb_buffer_release(y));
    assert_ok(status);
    return value;
}

static void a_buffer_follows_its_work_between_cards(void **state)
{
    (void)state;
    start_on((cuda_double_setup){.architectures = {90, 75}});
    const char *const selectors[] = {"cuda:0", "cuda:1", "cpu", "cuda:1", "cuda:0"};
    assert_true(doubled_on(selectors, COUNT_OF(selectors)) == 96);
}

/* It must come last: CUDA is retired afterwards. */
static void a_sticky_error_retires_cuda_for_the_process(void **state)
{
    (void)state;
    start_on((cuda_double_setup){.architectures = {90, 90}});
    gb_device *first = NULL;
    assert_ok(gb_device_find(runtime, "cuda:0", &first));
    assert_fails(run_probe(register_probe(probes_source, "give_up"), new_word(), 0),
                 GB_ERROR_DEVICE_FAULT, "CUDA_ERROR_LAUNCH_FAILED");
    gb_device_info info = {.struct_size = sizeof info};
    assert_ok(gb_device_get_info(first, &info));
    assert_false(info.usable);
    assert_true(doubled_on((const char *[]){"auto"}, 1) == 6);
    gb_kernel *store = NULL;
    assert_ok(gb_kernel_find(runtime, "probe", &store));
    assert_fails(gb_launch(store,
                           GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = gb_range_1d(1),
                                   .device = "cuda:1"),
                           GB_ARGS(gb_arg_buffer(new_word()), gb_arg_u32(0)), NULL),
                 GB_ERROR_DEVICE_LOST, "CUDA is retired");

    stop(state);
    start_on((cuda_double_setup){0});
    assert_fails(gb_device_find(runtime, "cuda", &first), GB_ERROR_NO_DEVICE, "CUDA is retired");
}

static gb_status fill_with_ones(const gb_call *call)
{
    return cuMemsetD8Async((CUdeviceptr)call->args[0].data, 1, 4, call->stream) == CUDA_SUCCESS
               ? GB_OK
               : GB_ERROR_KERNEL;
}

static void a_card_that_nvrtc_cannot_serve_runs_the_next_variant(void **state)
{
    (void)state;
    start_on((cuda_double_setup){.architectures = {30}});
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(
            gb_kernel_desc, .id = "store_at", .signature = "uint *words, uint value",
            GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_CUDA_C, .code = probes_source),
                        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_HOST_FUNCTION,
                                .backend = "cuda", .function = fill_with_ones))),
        &kernel));
    gb_buffer *word = new_word();
    uint32_t result = 0;
    assert_ok(run_probe(kernel, word, 0));
    assert_ok(gb_buffer_read(word, 0, &result, sizeof result));
    assert_int_equal(result, 0x01010101);
    assert_true(doubled_on((const char *[]){"auto"}, 1) == 6);
}

static void source_saved_with_a_byte_order_mark_compiles(void **state)
{
    (void)state;
    start_on((cuda_double_setup){0});
    static char marked[4096];
    assert_true((size_t)snprintf(marked, sizeof marked, "\xef\xbb\xbf%s", probes_source) <
                sizeof marked);
    gb_buffer *word = new_word();
    uint32_t result = 0;
    assert_ok(run_probe(register_probe(marked, "probes::multiply<3>"), word, 7));
    assert_ok(gb_buffer_read(word, 0, &result, sizeof result));
    assert_int_equal(result, 21);
}

static void the_quick_entry_takes_only_launches_that_suit_it(void **state)
{
    (void)state;
    static const struct {
        gb_range range;
        uint64_t other_at, other_words; /* the word itself is at 1 */
        uint32_t entry;
    } cases[] = {
        {{{5, 1, 1}, {1, 1, 1}, 1}, 0, 1, 'q'},
        {{{INT32_MAX, 3, 1}, {1, 2, 1}, 2}, 2, 1, 'q'},
        {{{5, 1, 1}, {1, 1, 1}, 1}, 1, 1, 'g'},
        {{{5, 1, 1}, {1, 1, 1}, 1}, 0, 3, 'g'},
        {{{1ULL + INT32_MAX, 1, 1}, {1, 1, 1}, 1}, 0, 1, 'g'},
        {{{1, 1, 2}, {1, 1, 1}, 3}, 0, 1, 'g'},
        {{{1, 1, 1}, {1, 1, 2}, 3}, 0, 1, 'g'},
        {{{1, 65536, 1}, {1, 1, 1}, 2}, 0, 1, 'g'}, /* for its second slice */
    };
    start_on((cuda_double_setup){0});
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(
            gb_kernel_desc, .id = "entries", .signature = "const uint *other, uint *word",
            GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_CUDA_C, .code = probes_source,
                                .flags = GB_VARIANT_TAKES_GRID, .items_per_thread = 1U << 30))),
        &kernel));
    gb_buffer *words = NULL;
    gb_buffer *word = NULL;
    assert_ok(gb_buffer_create(runtime, 12, &words));
    assert_ok(gb_buffer_view(words, 4, 4, &word));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gb_buffer *other = NULL;
        assert_ok(gb_buffer_view(words, 4 * cases[i].other_at, 4 * cases[i].other_words, &other));
        uint32_t entry = 0;
        assert_ok(gb_buffer_write(word, 0, &entry, sizeof entry));
        assert_ok(gb_launch(kernel,
                            GB_DESC(gb_launch_desc, .range = cases[i].range, .device = "cuda"),
                            GB_ARGS(gb_arg_buffer(other), gb_arg_buffer(word)), NULL));
        assert_ok(gb_buffer_read(word, 0, &entry, sizeof entry));
        assert_int_equal(entry, cases[i].entry);
    }
}

static void a_shared_card_runs_generated_code_in_slices(void **state)
{
    (void)state;
    enum { WIDTH = 1100, HEIGHT = 1000 }; /* four times what the card runs at once */
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse("backends: [cuda, cpu]\nsharing: {preempt: always}", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime));
    gb_policy_destroy(policy);
    assert_ok(
        gb_kernel_register_source(runtime, "place",
                                  "kernel void place(global uint *v) {"
                                  "  uint i = get_global_id(1) * get_global_size(0) +"
                                  "      get_group_id(0) * get_local_size(0) + get_local_id(0);"
                                  "  v[i] += i; }"));
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_find(runtime, "place", &kernel));
    assert_ok(gb_kernel_prepare(kernel, "cuda:0"));
    const size_t count = (size_t)WIDTH * HEIGHT;
    uint32_t *words = checked_calloc(4 * count);
    gb_buffer *buffer = NULL;
    assert_ok(gb_buffer_create(runtime, 4 * count, &buffer));
    const gb_range ranges[] = {gb_range_2d(WIDTH, HEIGHT), gb_range_1d(count)};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        cuda_double_take_trace();
        assert_ok(gb_launch(kernel,
                            GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = ranges[i],
                                    .device = "cuda:0"),
                            GB_ARGS(gb_arg_buffer(buffer)), NULL));
        const char *first = strstr(cuda_double_take_trace(), "cuLaunchKernel");
        assert_non_null(first);
        /* Only the first is sure to be cut, since its time is unknown. */
        assert_true(i != 0 || strstr(first + 1, "cuLaunchKernel") != NULL);
    }
    assert_ok(gb_buffer_read(buffer, 0, words, 4 * count));
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(words[i], 2 * i);
    }
    free(words);
}

/* The rest may be timed, to learn what the kernel costs. */
static void most_warm_launches_cost_the_driver_a_launch_and_no_event(void **state)
{
    (void)state;
    enum { LAUNCHES = 200 };
    /* On a slow machine a checkpoint would fall due, and that is a copy. */
    gb_policy *policy = NULL;
    assert_ok(
        gb_policy_parse("backends: [cuda, cpu]\nrecovery: {checkpoint_interval: 86400s}", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime));
    gb_policy_destroy(policy);
    gb_kernel *kernel = register_probe(probes_source, "store_at");
    gb_buffer *word = new_word();
    assert_ok(run_probe(kernel, word, 0));
    int plain = 0;
    for (int i = 0; i < LAUNCHES; i++) {
        cuda_double_take_trace();
        assert_ok(run_probe(kernel, word, 0));
        const char *trace = cuda_double_take_trace();
        assert_contains(trace, "cuLaunchKernel");
        assert_null(strstr(trace, "cuMem"));
        plain += strstr(trace, "cuEvent") == NULL;
    }
    assert_in_range(plain, LAUNCHES * 3 / 4, LAUNCHES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_buffer_follows_its_work_between_cards, stop),
        cmocka_unit_test_teardown(a_card_that_nvrtc_cannot_serve_runs_the_next_variant, stop),
        cmocka_unit_test_teardown(source_saved_with_a_byte_order_mark_compiles, stop),
        cmocka_unit_test_teardown(the_quick_entry_takes_only_launches_that_suit_it, stop),
        cmocka_unit_test_teardown(a_shared_card_runs_generated_code_in_slices, stop),
        cmocka_unit_test_teardown(most_warm_launches_cost_the_driver_a_launch_and_no_event, stop),
        cmocka_unit_test_teardown(a_sticky_error_retires_cuda_for_the_process, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
