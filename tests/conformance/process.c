/* The process forks, exits or destroys a runtime while the device has work in flight. */
#include "conformance/conformance.h"
#include "support/child.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORDS = 50021, BYTES = 4 * WORDS, STEPS = 40, PATIENCE_S = 120 };

/* Leaves a chain of launches on `target` running, and gives what they will leave there. */
static const uint32_t *start_chain(gb_buffer *target, gb_event **last)
{
    const uint32_t *input = new_random(BYTES, 1);
    uint32_t *wanted = new_scratch(BYTES);
    for (uint32_t i = 0; i <= STEPS; i++) {
        blend_arrays(input, wanted, WORDS, i);
    }
    gb_buffer *source = new_buffer_of(input, BYTES);
    assert_ok(finish(start_blend(here, source, target, 0)));
    for (uint32_t i = 1; i <= STEPS; i++) {
        *last = start_blend(here, source, target, i);
    }
    assert_ok(give_up(source));
    return wanted;
}

/* Returns the number of the first check that does not hold, or 0. */
static int act_as_child(gb_buffer *buffer, gb_kernel *kernel, gb_event *event)
{
    float v[] = {1, 2};
    gb_buffer *made = NULL;
    const gb_status refused[] = {
        gb_buffer_create(runtime, 4, &made),
        gb_buffer_read(buffer, 0, v, 4),
        gb_event_wait(event, GB_WAIT_FOREVER),
        run_on(here, kernel, gb_range_1d(1), GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(0))),
        gb_runtime_wait(runtime, GB_WAIT_FOREVER),
        gb_buffer_release(buffer),
        gb_runtime_destroy(runtime)};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        if (refused[i] != GB_ERROR_FORKED) {
            return 1 + (int)i;
        }
    }
    /* One thread, since ThreadSanitizer lets a forked child start no more. */
    gb_policy *policy = NULL;
    gb_runtime *own = NULL;
    if (gb_policy_parse("{backends: [cpu], cpu: {threads: 1}}", &policy) != GB_OK ||
        gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &own) != GB_OK ||
        gb_buffer_wrap(own, v, sizeof v, GB_READ_WRITE, &made) != GB_OK ||
        gb_run(own, "saxpy", gb_range_auto(),
               GB_ARGS(gb_arg_f32(2), gb_arg_buffer(made), gb_arg_buffer(made))) != GB_OK ||
        gb_runtime_destroy(own) != GB_OK) {
        return 100;
    }
    return v[0] == 3 && v[1] == 6 ? 0 : 101;
}

static void a_forked_child_is_refused_and_the_parent_goes_on(void **state)
{
    (void)state;
    skip_if_threads_make_a_fork_unsafe();
    gb_buffer *target = new_buffer(BYTES);
    gb_kernel *number = kernel_of(KERNEL_NUMBER);
    gb_event *last = NULL;
    const uint32_t *wanted = start_chain(target, &last);
    const pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_S);
        _exit(act_as_child(target, number, last));
    }
    assert_child_succeeds(child);
    assert_holds(target, wanted);
}

void exit_with_work_in_flight(void)
{
    alarm(PATIENCE_S);
    gb_event *last = NULL;
    start_chain(new_buffer(BYTES), &last);
    start_number(here, new_buffer(BYTES), 0); /* which has yet to be compiled */
    exit(0);
}

static void a_process_may_exit_with_work_in_flight(void **state)
{
    (void)state;
    char *const arguments[] = {"test-conformance", (char *)here, EXIT_OPTION, NULL};
    assert_child_succeeds(start_own_program(arguments));
}

static void count_call(void *user, gb_status status, const char *message)
{
    (void)message;
    *(int *)user += status == GB_OK;
}

static void destroying_a_runtime_finishes_its_work_and_writes_wraps_back(void **state)
{
    (void)state;
    gb_runtime *usual = runtime;
    uint32_t *memory = new_scratch(BYTES);
    gb_buffer *wrap = NULL;
    gb_event *last = NULL;
    int calls = 0;
    assert_ok(make_runtime(NULL, &runtime));
    assert_ok(gb_buffer_wrap(runtime, memory, BYTES, GB_READ_WRITE, &wrap));
    const uint32_t *wanted = start_chain(wrap, &last);
    assert_ok(gb_event_on_finish(last, count_call, &calls));
    const gb_status status = gb_runtime_destroy(runtime);
    runtime = usual;
    assert_ok(status);
    assert_int_equal(calls, 1);
    assert_same_bytes(memory, wanted, BYTES);
}

int run_process_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_forked_child_is_refused_and_the_parent_goes_on),
        TEST(a_process_may_exit_with_work_in_flight),
        TEST(destroying_a_runtime_finishes_its_work_and_writes_wraps_back),
    };
    return cmocka_run_group_tests_name("process", tests, NULL, NULL);
}
