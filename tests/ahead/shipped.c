/* A program built with gpubridge_add_kernels, on a machine that has no C compiler and no NVRTC.
 * usage: test-ahead-shipped BACKEND [portable|avx2|avx512] */
#include "shipped.h"

#include "ahead/shared.h"
#include "checked.h"
#include "support/check.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77 };

static const char *backend;
static const char *vectors = "auto";
static gb_runtime *runtime;

/* The linker puts these in front of saxpy's three C functions. */
static _Atomic(const char *) last_vectors;
#define WATCH(target, name)                                                                        \
    gb_status __real_gpubridge_##target##_0_shipped_entry(const gb_call *call);                    \
    gb_status __wrap_gpubridge_##target##_0_shipped_entry(const gb_call *call);                    \
    gb_status __wrap_gpubridge_##target##_0_shipped_entry(const gb_call *call)                     \
    {                                                                                              \
        atomic_store(&last_vectors, name);                                                         \
        return __real_gpubridge_##target##_0_shipped_entry(call);                                  \
    }
WATCH(cpu, "portable")
#if defined(__x86_64__)
WATCH(avx2, "avx2")
WATCH(avx512, "avx512")
#endif

/* And this in front of the module's registration of its actor type. */
static gb_actor_type_desc tally_desc;
gb_status __real_gb_actor_type_register(gb_runtime *owner, const gb_actor_type_desc *desc);
gb_status __wrap_gb_actor_type_register(gb_runtime *owner, const gb_actor_type_desc *desc);
gb_status __wrap_gb_actor_type_register(gb_runtime *owner, const gb_actor_type_desc *desc)
{
    tally_desc = *desc;
    return __real_gb_actor_type_register(owner, desc);
}

/* The policy leaves just the one backend, so that automatic placement has no other choice. */
static gb_runtime *start_runtime(void)
{
    char yaml[256];
    snprintf(yaml, sizeof yaml,
             "{backends: [%s], devices: {allow_software: true}, cpu: {vector: %s},"
             " cache: {enabled: false}}",
             backend, vectors);
    gb_policy *policy = NULL;
    gb_runtime *made = NULL;
    assert_ok(gb_policy_parse(yaml, &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &made));
    gb_policy_destroy(policy);
    return made;
}

static gb_buffer *wrap(void *bytes, size_t size_bytes)
{
    gb_buffer *buffer = NULL;
    assert_ok(gb_buffer_wrap(runtime, bytes, size_bytes, GB_READ_WRITE, &buffer));
    return buffer;
}

static void registration_adds_every_kernel_or_none(void **state)
{
    (void)state;
    gb_kernel *kernel = NULL;
    gb_event *event = (gb_event *)&event;
    assert_fails(shipped_launch_idle(runtime, NULL, &event), GB_ERROR_NOT_FOUND,
                 "call shipped_register first");
    assert_null(event);

    const gb_variant_desc *squatter = GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION,
                                              .function = __wrap_gpubridge_cpu_0_shipped_entry);
    assert_ok(gb_kernel_register(
        runtime, GB_DESC(gb_kernel_desc, .id = "shipped/idle", GB_VARIANTS(squatter)), NULL));
    assert_fails(shipped_register(runtime), GB_ERROR_ALREADY_EXISTS, "shipped/idle");
    assert_status(gb_kernel_find(runtime, "shipped/saxpy", &kernel), GB_ERROR_NOT_FOUND);

    assert_ok(gb_kernel_remove(runtime, "shipped/idle"));
    assert_ok(shipped_register(runtime));
    assert_fails(shipped_register(runtime), GB_ERROR_ALREADY_EXISTS, "shipped/saxpy");
    assert_ok(shipped_run_idle(runtime, gb_range_1d(1)));
}

static void a_launch_covers_an_odd_count_with_the_right_instruction_set(void **state)
{
    (void)state;
    enum { COUNT = 1001 };
    static const float primes[] = {2, 3, 5, 7};
    static float x[COUNT + 1];
    static float y[COUNT + 1];
    static float wanted[COUNT + 1];
    for (size_t i = 0; i <= COUNT; i++) {
        x[i] = (float)i;
        y[i] = 1;
        wanted[i] = i < COUNT ? 2 * x[i] + 1 + 100 + primes[i % 4] : 1;
    }
    gb_buffer *xs = wrap(x, sizeof x);
    gb_buffer *ys = wrap(y, sizeof y);
    assert_ok(shipped_run_saxpy(runtime, gb_range_1d(COUNT), 2, xs, ys));
    assert_ok(gb_buffer_release(xs));
    assert_ok(gb_buffer_release(ys));
    assert_same_bytes(y, wanted, sizeof y);
    if (strcmp(backend, "cpu") == 0) {
        assert_string_equal(atomic_load(&last_vectors), vectors);
    } else {
        assert_null(atomic_load(&last_vectors));
    }
}

static void vectors_and_structs_go_by_value_and_their_sizes_are_checked(void **state)
{
    (void)state;
    float points[] = {1, 2, 3, 4};
    const motion how = {.is_flipped = 1, .scale = 2, .steps = {0, 0, -300}};
    const shipped_float3 shift = {{10, 20, 30, 0}};
    const shipped_uchar2 bytes = {{1, 200}};
    gb_buffer *buffer = wrap(points, sizeof points);
    assert_fails(shipped_run_move(runtime, gb_range_1d(1), buffer, &how, 14, shift, bytes),
                 GB_ERROR_INVALID_ARGUMENT, "how");
    assert_ok(shipped_run_move(runtime, gb_range_1d(1), buffer, &how, sizeof how, shift, bytes));
    assert_ok(gb_buffer_release(buffer));
    assert_same_bytes(points, ((const float[]){-92, 36, 24, 12}), sizeof points);
}

static void each_type_of_number_arrives_whatever_its_name(void **state)
{
    (void)state;
    const int64_t wanted[] = {INT8_MIN,   UINT8_MAX, INT16_MIN, UINT16_MAX, INT32_MIN,
                              UINT32_MAX, INT64_MIN, -1,        -7};
    int64_t got[COUNT_OF(wanted)] = {0};
    gb_buffer *buffer = wrap(got, sizeof got);
    assert_ok(shipped_run_awkward(runtime, gb_range_1d(1), INT8_MIN, UINT8_MAX, INT16_MIN,
                                  UINT16_MAX, INT32_MIN, UINT32_MAX, INT64_MIN, UINT64_MAX, -7.5F,
                                  buffer));
    assert_ok(gb_buffer_release(buffer));
    assert_same_bytes(got, wanted, sizeof got);
}

static void a_launch_with_barriers_keeps_its_local_size_and_gives_an_event(void **state)
{
    (void)state;
    int32_t values[48];
    int32_t sums[3] = {0};
    for (int32_t i = 0; i < 48; i++) {
        values[i] = i;
    }
    gb_buffer *in = wrap(values, sizeof values);
    gb_buffer *out = wrap(sums, sizeof sums);
    gb_event *event = NULL;
    gb_launch_desc desc = {.struct_size = sizeof desc, .range = gb_range_1d(40), .device = backend};
    assert_fails(shipped_launch_sum_groups(runtime, &desc, in, 64, out, &event),
                 GB_ERROR_INVALID_ARGUMENT, "16");
    desc.range = gb_range_1d(48);
    assert_ok(shipped_launch_sum_groups(runtime, &desc, in, 64, out, &event));
    assert_ok(gb_event_wait(event, PATIENCE_NS));
    gb_device_info info = {.struct_size = sizeof info};
    assert_ok(gb_device_get_info(gb_event_device(event), &info));
    assert_string_equal(info.backend, backend);
    gb_event_release(event);
    assert_ok(gb_buffer_release(in));
    assert_ok(gb_buffer_release(out));
    assert_same_bytes(sums, ((const int32_t[]){120 * 11, 376 * 13, 632 * 11}), sizeof sums);
}

/* Mesa 22 cuts long loops short, and the check for that must be in the SPIR-V that is shipped. */
static void a_long_loop_is_finished_or_fails(void **state)
{
    (void)state;
    enum { TURNS = 100000 };
    uint32_t value = 1;
    uint32_t wanted = 1;
    for (uint32_t i = 0; i < TURNS; i++) {
        wanted = wanted * 1664525 + (wanted >> 7) + i;
    }
    gb_buffer *buffer = wrap(&value, sizeof value);
    const gb_status status = shipped_run_scramble(runtime, gb_range_1d(1), buffer, TURNS);
    if (strcmp(backend, "vulkan") == 0 && status != GB_OK) {
        assert_contains(gb_last_error(), "cut short");
        assert_int_equal(status, GB_ERROR_LIMIT);
        assert_int_not_equal(gb_buffer_release(buffer), GB_OK);
    } else {
        assert_ok(status);
        assert_ok(gb_buffer_release(buffer));
        assert_int_equal(value, wanted);
    }
}

static void a_second_module_has_its_own_options_and_targets(void **state)
{
    (void)state;
    int32_t values[3] = {0};
    gb_buffer *buffer = wrap(values, 2 * sizeof *values);
    assert_ok(checked_register(runtime));
    const gb_status status = checked_run_poke(runtime, gb_range_1d(1), buffer, 2);
    assert_int_not_equal(status, GB_OK);
    assert_contains(gb_last_error(), strcmp(backend, "cpu") == 0 ? "checked.cl:4:" : "variant");
    (void)gb_buffer_release(buffer);
    assert_int_equal(values[2], 0);
}

static void count_in_a_ring(gb_ring_mode mode)
{
    gb_ring *ring = NULL;
    const motion step = {.scale = 1.5F, .steps[2] = 4};
    const uint64_t second = 2;
    float total = 0;
    assert_ok(gb_ring_create(runtime,
                             GB_DESC(gb_ring_desc, .flags = GB_RING_SPAWN_ON_MESSAGE,
                                     .type = "shipped/tally", .device = backend, .mode = mode),
                             &ring));
    assert_ok(
        gb_actor_ask(ring, 1, shipped_tally_add, GB_BYTES(step), GB_BYTES(total), PATIENCE_NS));
    assert_true(total == 106);
    assert_ok(gb_actor_tell(ring, 1, shipped_tally_pass_on, GB_BYTES(second), PATIENCE_NS));
    assert_ok(gb_ring_settle(ring, PATIENCE_NS));
    assert_ok(gb_actor_read_state(ring, second, GB_BYTES(total)));
    assert_true(total == 206);
    assert_ok(gb_ring_destroy(ring));
}

static void actors_run_with_no_compiler(void **state)
{
    (void)state;
    const bool is_cuda = strcmp(backend, "cuda") == 0;
    need(is_cuda || strcmp(backend, "cpu") == 0, "handlers that were compiled ahead of time");
    count_in_a_ring(GB_RING_MODE_DEFAULT);
    if (is_cuda) {
        count_in_a_ring(GB_RING_MODE_BATCHED);
    }
}

/* Its source is tried instead, which here fails for want of NVRTC. */
static void a_loop_from_another_release_is_not_run(void **state)
{
    (void)state;
    need(strcmp(backend, "cuda") == 0, "loop that was compiled ahead of time");
    gb_variant_desc variants[8];
    const gb_variant_desc *pointers[COUNT_OF(variants)];
    char options[COUNT_OF(variants)][512];
    gb_actor_type_desc other = tally_desc;
    assert_true(other.variant_count <= COUNT_OF(variants));
    for (size_t i = 0; i < other.variant_count; i++) {
        variants[i] = *other.variants[i];
        pointers[i] = &variants[i];
        if (variants[i].kind == GB_VARIANT_PTX) {
            assert_contains(variants[i].options, "-DGBI_BUILT_FOR_PROTOCOL=");
            snprintf(options[i], sizeof options[i], "-DGBI_BUILT_FOR_PROTOCOL=0%s",
                     strchr(variants[i].options, ' '));
            variants[i].options = options[i];
        }
    }
    other.id = "older";
    other.variants = pointers;
    gb_ring *ring = NULL;
    assert_ok(gb_actor_type_register(runtime, &other));
    assert_int_not_equal(
        gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "older", .device = backend), &ring),
        GB_OK);
    assert_contains(gb_last_error(), "NVRTC");
}

/* This is what shows that the compilers are really out of reach. */
static void source_is_refused_where_it_needs_a_compiler(void **state)
{
    (void)state;
    const bool is_cpu = strcmp(backend, "cpu") == 0;
    gb_status status = gb_kernel_register_source(runtime, "late", "kernel void late(void) {}");
    if (status == GB_OK) {
        status = gb_run(runtime, "late", gb_range_1d(1), NULL, 0);
    }
    if (is_cpu || strcmp(backend, "cuda") == 0) {
        assert_int_not_equal(status, GB_OK);
        assert_contains(gb_last_error(), is_cpu ? "compiler" : "NVRTC");
    } else {
        assert_ok(status);
    }
}

static bool lacks_the_instruction_set(void)
{
    gb_device_info info = {.struct_size = sizeof info};
    const uint64_t needed = strcmp(vectors, "avx512") == 0 ? GB_CAP_AVX512
                            : strcmp(vectors, "avx2") == 0 ? GB_CAP_AVX2
                                                           : 0;
    return needed != 0 && gb_device_get_info(gb_device_get(runtime, 0), &info) == GB_OK &&
           (info.capabilities & needed) == 0;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registration_adds_every_kernel_or_none),
        cmocka_unit_test(a_launch_covers_an_odd_count_with_the_right_instruction_set),
        cmocka_unit_test(vectors_and_structs_go_by_value_and_their_sizes_are_checked),
        cmocka_unit_test(each_type_of_number_arrives_whatever_its_name),
        cmocka_unit_test(a_launch_with_barriers_keeps_its_local_size_and_gives_an_event),
        cmocka_unit_test(a_long_loop_is_finished_or_fails),
        cmocka_unit_test(a_second_module_has_its_own_options_and_targets),
        cmocka_unit_test(actors_run_with_no_compiler),
        cmocka_unit_test(a_loop_from_another_release_is_not_run),
        cmocka_unit_test(source_is_refused_where_it_needs_a_compiler)};
    backend = argc > 1 ? argv[1] : "cpu";
    vectors = argc > 2 ? argv[2] : vectors;
    runtime = start_runtime();
    const int result =
        lacks_the_instruction_set() ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
    return gb_runtime_destroy(runtime) == GB_OK ? result : 1;
}
