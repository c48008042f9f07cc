/* Where lavapipe cuts loops short, the launch fails. It never gives a wrong result. */
#include "compiler/glsl/suite.h"

#include <stdio.h>
#include <string.h>

extern const char loops_source[];

enum { ITEMS = 128, GROUP = 64, FEW = 9, TOO_MANY = 70000 };

static const char *const shapes[] = {"plain",    "nested",  "in_a_row", "returning",
                                     "indexing", "sharing", "in_step"};

static uint32_t mixed(uint32_t x, uint32_t count)
{
    for (uint32_t k = 0; k < count; k++) {
        x = (x ^ x >> 7) * 5 + 1;
    }
    return x;
}

typedef struct trial {
    gb_event *event;
    gb_buffer *out;
    uint32_t *wanted;
} trial;

/* One work item takes `count` turns, and the rest a few. */
static trial start_trial(gb_kernel *kernel, uint32_t item, uint32_t count)
{
    uint32_t turns[ITEMS];
    trial made = {.out = new_buffer(sizeof turns), .wanted = new_scratch(sizeof turns)};
    for (uint32_t i = 0; i < ITEMS; i++) {
        turns[i] = i == item ? count : i % FEW;
        made.wanted[i] = mixed(i, turns[i]);
    }
    made.event = start_on(
        "vulkan", kernel, in_groups(ITEMS, GROUP),
        GB_ARGS(gb_arg_buffer(made.out), gb_arg_buffer(new_buffer_of(turns, sizeof turns))));
    return made;
}

/* Whether it ran to its end. Either way, it must have told the truth. */
static bool succeeds(trial started)
{
    const gb_status status = finish(started.event);
    if (status == GB_OK) {
        assert_holds(started.out, started.wanted);
        return true;
    }
    assert_status(status, GB_ERROR_LIMIT);
    assert_contains(gb_last_error(), "65,535");
    assert_fails(gb_buffer_read(started.out, 0, started.wanted, sizeof(uint32_t)),
                 GB_ERROR_DEPENDENCY, "cut short");
    return false;
}

/* Mesa 25 lets a loop run on, where Mesa 22 does not. */
static bool finishes_long_loops(void)
{
    return succeeds(start_trial(new_portable(loops_source, "plain", ""), 0, TOO_MANY));
}

static void loops_of_any_shape_give_the_right_result_or_fail(void **state)
{
    const bool has_no_limit = finishes_long_loops();
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        gb_kernel *kernel = new_portable(loops_source, shapes[i], "");
        assert_true(succeeds(start_trial(kernel, 5, 60000)));
        assert_int_equal(succeeds(start_trial(kernel, 0, TOO_MANY)), has_no_limit);
        assert_int_equal(succeeds(start_trial(kernel, 77, TOO_MANY)), has_no_limit);
        assert_int_equal(succeeds(start_trial(kernel, ITEMS - 1, 3 * TOO_MANY)), has_no_limit);
        for (uint32_t count = 65520; count < 65540; count++) {
            (void)succeeds(start_trial(kernel, 70, count));
        }
        release_all(state);
    }
}

static void constant_bounds_are_checked_when_their_product_is_large(void **state)
{
    (void)state;
    const bool has_no_limit = finishes_long_loops();
    assert_int_equal(succeeds(start_trial(new_portable(loops_source, "counted", ""), 3, 89000)),
                     has_no_limit);
}

static void a_cut_spares_the_launches_around_it_and_the_device(void **state)
{
    (void)state;
    const bool has_no_limit = finishes_long_loops();
    gb_kernel *kernel = new_portable(loops_source, "plain", "");
    trial trials[20];
    for (uint32_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i] = start_trial(kernel, i, i % 7 == 3 ? TOO_MANY : 1000);
    }
    for (uint32_t i = 0; i < COUNT_OF(trials); i++) {
        assert_int_equal(succeeds(trials[i]), has_no_limit || i % 7 != 3);
    }
    assert_int_equal(info_of(device_of("vulkan")).errors, 0);
}

static void the_check_survives_every_option_and_building_ahead_of_time(void **state)
{
    (void)state;
    const bool has_no_limit = finishes_long_loops();
    gb_variant_desc *spirv = compile_to(GB_VARIANT_SPIRV, loops_source, "plain");
    gb_kernel *kernels[] = {new_kernel("uint *out, const uint *turns", spirv),
                            new_portable(loops_source, "plain", "-O0"),
                            new_portable(loops_source, "plain", "-ffast-math")};
    gb_variant_destroy(spirv);
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        assert_true(succeeds(start_trial(kernels[i], 1, 1000)));
        assert_int_equal(succeeds(start_trial(kernels[i], 1, TOO_MANY)), has_no_limit);
    }
}

static void only_loops_that_are_provably_short_go_unchecked(void **state)
{
    (void)state;
    static const struct {
        const char *loop;
        bool is_checked;
    } cases[] = {
        {"for (int k = 0; k < 16; k++)", false},
        {"for (int k = 100; k >= 0; k -= 3)", false},
        {"for (int k = get_local_id(0); k < 4096; k += 64)", false},
        {"for (uint k = get_local_size(0) / 2; k > 0; k >>= 1)", false},
        {"for (uint k = 1; k < get_local_size(0); k *= 2)", false},
        {"for (int k = 0; k < get_local_size(0); k++)", false},
        {"\n#pragma unroll\nfor (int k = 0; k < 8; k++)", false},
        {"for (int k = 0; k < 8 && k < n; k++)", false},
        {"for (int j = 0; j < 200; j++) for (int k = 0; k < 200; k++)", false},
        {"for (int j = 0; j < 300; j++) for (int k = 0; k < 300; k++)", true},
        {"for (int k = 0; k < n; k++)", true},
        {"for (int k = n; k < 16; k++)", true},
        {"for (int k = 0; k < 16; k += n)", true},
        {"for (int k = 0; k < 16; k++) if (out[k] == 1) k = 0; else", true},
        {"for (int k = 0; k < 16;) if (out[k] == 1) k++; else", true},
        {"for (uint k = 10; k > 0; k -= 3)", true},
        {"for (int k = 0; k < 16; k *= 2)", true},
        {"for (int k = n; k >= 0; k >>= 1)", true},
        {"for (char k = 0; k < 200; k++)", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char source[256];
        snprintf(source, sizeof source, "kernel void f(global int *out, int n) { %s out[k] += n; }",
                 cases[i].loop);
        gb_variant_desc *glsl = compile_to(GB_VARIANT_GLSL, source, "f");
        const bool is_checked = strstr(glsl->code, "constant_id = 2000") != NULL;
        gb_variant_destroy(glsl);
        if (is_checked != cases[i].is_checked) {
            fail_test("`%s` is %schecked", cases[i].loop, is_checked ? "" : "not ");
        }
    }
}

int run_loop_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(loops_of_any_shape_give_the_right_result_or_fail),
        TEST(constant_bounds_are_checked_when_their_product_is_large),
        TEST(a_cut_spares_the_launches_around_it_and_the_device),
        TEST(the_check_survives_every_option_and_building_ahead_of_time),
        TEST(only_loops_that_are_provably_short_go_unchecked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
