/* Kernels that are made on the host: plans and host functions. */
#include "conformance/conformance.h"

#include "support/threads.h"

#include <string.h>

enum { WORDS = 1009, BYTES = 4 * WORDS };

typedef enum twist { NO_TWIST, STEP_FAILS, STEP_IS_REFUSED, FUNCTION_FAILS, NO_STEPS } twist;

typedef struct steps {
    gb_kernel *number;
    gb_kernel *blend;
    gb_kernel *failing;
    gb_kernel *self;
} steps;

/* Blends zeros, then numbers from `depth`, into `target`; then does so again at the next depth
 * down. Its parameters are (target, depth, twist). */
static gb_status record(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    const steps *kernels = user;
    const uint32_t depth = args[1].as.u32;
    const twist how = (twist)args[2].as.u32;
    gb_buffer *scratch = NULL;
    if (how == NO_STEPS || gb_plan_scratch(plan, BYTES, &scratch) != GB_OK) {
        return how == NO_STEPS ? GB_OK : GB_ERROR_OUT_OF_MEMORY;
    }
    /* A step that is refused refuses the launch by itself, so no result is looked at. */
    const gb_arg numbers = gb_arg_buffer(scratch);
    gb_plan_launch(plan, kernels->blend, *range, GB_ARGS(numbers, args[0], gb_arg_u32(0)));
    gb_plan_launch(plan, kernels->number, *range,
                   GB_ARGS(numbers, how == STEP_IS_REFUSED ? gb_arg_f32(1) : args[1]));
    gb_plan_launch(plan, how == STEP_FAILS ? kernels->failing : kernels->blend, *range,
                   GB_ARGS(numbers, args[0], gb_arg_u32(0)));
    if (depth > 1) {
        gb_plan_launch(plan, kernels->self, *range,
                       GB_ARGS(args[0], gb_arg_u32(depth - 1), args[2]));
    }
    return how == FUNCTION_FAILS ? gb_fail(GB_ERROR_CANCELLED, "second thoughts") : GB_OK;
}

static void model_plan(uint32_t *target, uint32_t depth)
{
    for (; depth > 0; depth--) {
        for (uint32_t i = 0; i < WORDS; i++) {
            target[i] = blend_of(blend_of(target[i], 0, 0), depth + i, 0);
        }
    }
}

static gb_kernel *the_plan(void)
{
    static steps kernels;
    if (kernels.self == NULL) {
        kernels =
            (steps){kernel_of(KERNEL_NUMBER), kernel_of(KERNEL_BLEND), failing_kernel(), NULL};
        assert_ok(gb_kernel_register(runtime,
                                     GB_DESC(gb_kernel_desc, .id = "plan", .plan = record,
                                             .signature = "uint *target, uint depth, uint twist",
                                             .user = &kernels),
                                     &kernels.self));
    }
    return kernels.self;
}

#define PLAN(target, depth, how)                                                                   \
    here, the_plan(), gb_range_1d(WORDS),                                                          \
        GB_ARGS(gb_arg_buffer(target), gb_arg_u32(depth), gb_arg_u32(how))

static void a_plan_runs_its_steps_in_order_on_the_device_it_was_given(void **state)
{
    (void)state;
    uint32_t *wanted = new_random(BYTES, 1);
    gb_buffer *target = new_buffer_of(wanted, BYTES);
    const uint64_t launches = info_of(device_of(here)).launches;
    assert_string_equal(ran_on(start_on(PLAN(target, 1, NO_TWIST))), here);
    assert_int_equal(info_of(device_of(here)).launches - launches, is_remote ? 1 : 3);
    model_plan(wanted, 1);
    assert_holds(target, wanted);
}

static void plans_nest_to_the_stated_depth_and_no_further(void **state)
{
    (void)state;
    uint32_t *wanted = new_scratch(BYTES);
    gb_buffer *target = new_buffer(BYTES);
    assert_ok(run_on(PLAN(target, GB_MAX_PLAN_DEPTH, NO_TWIST)));
    model_plan(wanted, GB_MAX_PLAN_DEPTH);
    assert_holds(target, wanted);
    assert_fails(run_on(PLAN(target, 1000, NO_TWIST)), GB_ERROR_LIMIT, "16");
    mend_after_refusal(target, wanted);
    assert_holds(target, wanted);
}

static void a_plan_that_is_refused_runs_none_of_its_steps(void **state)
{
    (void)state;
    gb_buffer *target = new_buffer_of(numbers_from(1, WORDS), BYTES);
    assert_fails(run_on(PLAN(target, 2, STEP_IS_REFUSED)), GB_ERROR_INVALID_ARGUMENT, "first");
    mend_after_refusal(target, numbers_from(1, WORDS));
    assert_fails(run_on(PLAN(target, 2, FUNCTION_FAILS)), GB_ERROR_CANCELLED, "second thoughts");
    mend_after_refusal(target, numbers_from(1, WORDS));
    assert_fails(
        gb_launch(the_plan(),
                  GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT | GB_LAUNCH_TRANSACTIONAL,
                          .range = gb_range_1d(WORDS), .device = here),
                  GB_ARGS(gb_arg_buffer(target), gb_arg_u32(2), gb_arg_u32(FUNCTION_FAILS)), NULL),
        GB_ERROR_CANCELLED, "second thoughts");
    assert_ok(run_on(PLAN(target, 1, NO_STEPS)));
    assert_ok(finish(start_on(PLAN(target, 1, NO_STEPS))));
    assert_numbered(target, 1);
}

static void a_step_that_fails_fails_the_plan_with_its_own_reason(void **state)
{
    (void)state;
    gb_buffer *target = new_buffer(BYTES);
    uint32_t word = 0;
    assert_fails(finish(start_on(PLAN(target, 2, STEP_FAILS))), GB_ERROR_KERNEL, REFUSAL);
    assert_fails(gb_buffer_read(target, 0, &word, 4), GB_ERROR_DEPENDENCY, REFUSAL);
}

static gb_status launch_plans(void *user, unsigned index)
{
    (void)index;
    gb_status status = GB_OK;
    for (int i = 0; i < 5 && status == GB_OK; i++) {
        status = run_on(PLAN(user, 2, NO_TWIST));
    }
    return status;
}

static void no_other_work_comes_between_the_steps_of_a_plan(void **state)
{
    (void)state;
    uint32_t *wanted = new_scratch(BYTES);
    gb_buffer *target = new_buffer(BYTES);
    assert_ok(threads_race(4, launch_plans, target));
    for (int i = 0; i < 4 * 5; i++) {
        model_plan(wanted, 2);
    }
    assert_holds(target, wanted);
}

typedef struct notes {
    unsigned calls;
    gb_call call;
    gb_value buffer;
    float value;
} notes;

static gb_status take_notes(const gb_call *call)
{
    notes *taken = call->user;
    *taken = (notes){taken->calls + 1, *call, call->args[0], *(const float *)call->args[1].data};
    return GB_OK;
}

static void a_host_function_is_called_once_with_the_native_handles(void **state)
{
    (void)state;
    need(tested.kind != GB_DEVICE_CPU && !is_remote, "a native stream");
    static notes taken;
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = "native", .signature = "uint *v, float k", .user = &taken,
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_HOST_FUNCTION,
                                    .backend = tested.backend, .function = take_notes))),
        &kernel));
    gb_buffer *buffer = new_buffer_of(numbers_from(1, WORDS), BYTES);
    const uint64_t size[] = {70001, 70000, 1};
    assert_ok(run_on(here, kernel, gb_range_2d(size[0], size[1]),
                     GB_ARGS(gb_arg_buffer(new_view(buffer, 12, 400)), gb_arg_f32(2.5F))));
    assert_int_equal(taken.calls, 1);
    assert_non_null(taken.call.stream);
    assert_non_null(taken.call.context);
    assert_all_bytes(taken.call.begin, 0, sizeof size);
    assert_same_bytes(taken.call.end, size, sizeof size);
    assert_true(taken.buffer.data != NULL || taken.buffer.handle != NULL);
    assert_int_equal(taken.buffer.size_bytes, 400);
    assert_true(taken.value == 2.5F);
    assert_numbered(buffer, 1);
}

/* Numbers `b`, then blends `a` into it. */
static gb_status record_two(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    (void)user;
    gb_plan_launch(plan, kernel_of(KERNEL_NUMBER), *range, GB_ARGS(args[1], gb_arg_u32(3)));
    return gb_plan_launch(plan, kernel_of(KERNEL_BLEND), *range,
                          GB_ARGS(args[0], args[1], gb_arg_u32(0)));
}

static gb_status check_flags(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    (void)user;
    (void)plan;
    (void)range;
    return gb_fail(GB_ERROR_KERNEL, "its flags are %s",
                   args[0].flags == GB_ARG_PREFIX ? "a plain buffer's" : "wrong");
}

static void register_plan(const char *id, const char *signature, gb_plan_function function)
{
    assert_ok(gb_kernel_register(
        runtime, GB_DESC(gb_kernel_desc, .id = id, .plan = function, .signature = signature),
        NULL));
}

void register_plans(void)
{
    the_plan();
    register_plan("flags", "uint *v", check_flags);
    register_plan("reads", "const uint *a, const uint *b", record_two);
    register_plan("in-place", "const uint *a, uint *b", record_two);
}

static void a_plans_output_is_not_passed_off_as_each_steps(void **state)
{
    (void)state;
    assert_fails(run_on(here, kernel_named("flags"), gb_range_1d(1),
                        GB_ARGS(gb_arg_output(new_buffer(BYTES)))),
                 GB_ERROR_KERNEL, "a plain buffer's");
}

static void a_plan_writes_only_what_its_signature_lets_it(void **state)
{
    (void)state;
    gb_buffer *a = new_buffer_of(numbers_from(1, WORDS), BYTES);
    gb_buffer *b = new_buffer_of(numbers_from(2, WORDS), BYTES);
    assert_fails(run_on(here, kernel_named("reads"), gb_range_1d(WORDS),
                        GB_ARGS(gb_arg_buffer(a), gb_arg_buffer(b))),
                 GB_ERROR_INVALID_ARGUMENT, "`b` of 'reads', which is const");
    assert_numbered(b, 2);
    assert_ok(run_on(here, kernel_named("in-place"), gb_range_1d(WORDS),
                     GB_ARGS(gb_arg_buffer(b), gb_arg_buffer(b))));
}

static int set_up(void **state)
{
    (void)state;
    register_plans();
    return 0;
}

int run_plan_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_plan_runs_its_steps_in_order_on_the_device_it_was_given),
        TEST(plans_nest_to_the_stated_depth_and_no_further),
        TEST(a_plan_that_is_refused_runs_none_of_its_steps),
        TEST(a_step_that_fails_fails_the_plan_with_its_own_reason),
        TEST(no_other_work_comes_between_the_steps_of_a_plan),
        TEST(a_host_function_is_called_once_with_the_native_handles),
        TEST(a_plans_output_is_not_passed_off_as_each_steps),
        TEST(a_plan_writes_only_what_its_signature_lets_it),
    };
    return cmocka_run_group_tests_name("plans", tests, set_up, NULL);
}
