/* Portable source on the device, compiled and from the cache. tests/compiler covers the language.
 */
#include "conformance/conformance.h"

#include "support/folder.h"

#include <stdlib.h>
#include <string.h>

extern const char conformance_portable_source[];

void register_portable_kernels(void)
{
    assert_ok(gb_kernel_register_source(runtime, "locate", conformance_portable_source));
    assert_ok(gb_kernel_register_source(runtime, "reverse", conformance_portable_source));
}

/* A plugin need not take a language that portable source becomes. */
static gb_kernel *prepared(const char *id)
{
    assert_ok(gb_kernel_register_source(runtime, id, conformance_portable_source));
    gb_kernel *kernel = kernel_named(id);
    const gb_status status = gb_kernel_prepare(kernel, here);
    const char *const standard[] = {"cpu", "cuda", "opencl", "vulkan"};
    for (size_t i = 0; i < COUNT_OF(standard); i++) {
        if (strcmp(tested.backend, standard[i]) == 0) {
            assert_ok(status);
        }
    }
    need(status != GB_ERROR_NO_DEVICE, "a language that portable source becomes");
    assert_ok(status);
    return kernel;
}

static void portable_source_runs_exactly_the_items_asked_for(void **state)
{
    (void)state;
    enum { WIDTH = 101, HEIGHT = 37, SPARE = 300 };
    gb_kernel *kernel = prepared("locate");
    uint32_t *wanted = new_scratch((WIDTH * HEIGHT + SPARE) * sizeof *wanted);
    for (uint32_t i = 0; i < WIDTH * HEIGHT; i++) {
        wanted[i] = number_at(0, i % WIDTH, i / WIDTH, 0);
    }
    gb_buffer *to = new_buffer((WIDTH * HEIGHT + SPARE) * sizeof *wanted);
    assert_ok(run_on(here, kernel, gb_range_2d(WIDTH, HEIGHT), GB_ARGS(gb_arg_buffer(to))));
    assert_holds(to, wanted);
}

static void expect_reversed(gb_kernel *kernel)
{
    enum { LANES = 32, GROUPS = 9, COUNT = LANES * GROUPS };
    const struct {
        uint8_t shift;
        uint32_t scale;
    } rule = {3, 7};
    const uint32_t *input = new_random(COUNT * sizeof *input, 1);
    uint32_t wanted[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        wanted[i] = (input[i ^ (LANES - 1)] >> rule.shift) * rule.scale;
    }
    gb_buffer *to = new_buffer(sizeof wanted);
    gb_buffer *groups = new_buffer(sizeof(uint32_t));
    gb_range range = gb_range_1d(COUNT);
    range.local[0] = LANES;
    assert_ok(run_on(here, kernel, range,
                     GB_ARGS(gb_arg_buffer(new_buffer_of(input, sizeof wanted)), gb_arg_buffer(to),
                             gb_arg_buffer(groups), gb_arg_local(LANES * sizeof *input),
                             gb_arg_bytes(&rule, sizeof rule))));
    assert_holds(to, wanted);
    assert_numbered(groups, GROUPS);
}

static void count_finds(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)level;
    (void)component;
    *(int *)user += strstr(message, "found 'reverse'") != NULL && strstr(message, ", but") == NULL;
}

static gb_runtime *shared_runtime;

static void a_binary_from_the_cache_works_like_a_new_one(void **state)
{
    (void)state;
    static int finds;
    shared_runtime = runtime;
    for (int turn = 0; turn < 2; turn++) {
        const char *path = getenv("GPUBRIDGE_POLICY");
        gb_policy *policy = NULL;
        assert_ok(path != NULL ? gb_policy_load(path, &policy) : gb_policy_create(&policy));
        assert_ok(gb_policy_set(policy, "cache", "{enabled: true, max_size: 1GiB}"));
        assert_ok(gb_policy_set(policy, "cache.path", test_folder()));
        assert_ok(gb_policy_set(policy, "log.components.catalog", "info"));
        const gb_status status = make_runtime(
            GB_DESC(gb_runtime_desc, .policy = policy, .log = count_finds, .log_user = &finds),
            &runtime);
        gb_policy_destroy(policy);
        assert_ok(status);
        expect_reversed(prepared("reverse"));
        buffers_release_all();
        assert_ok(gb_runtime_destroy(runtime));
        runtime = NULL;
        assert_int_equal(finds, is_remote ? 0 : turn); /* a worker has its own cache */
    }
}

static int return_to_the_shared_runtime(void **state)
{
    buffers_release_all();
    gb_runtime_destroy(runtime);
    runtime = shared_runtime;
    test_folder_remove();
    return clean_up(state);
}

int run_portable_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(portable_source_runs_exactly_the_items_asked_for),
        cmocka_unit_test_teardown(a_binary_from_the_cache_works_like_a_new_one,
                                  return_to_the_shared_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
