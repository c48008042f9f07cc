/* A launch on the CPU that is cancelled, times out or fails starts no more slices. */
#include "fixture.h"

static gb_basis basis_of(gb_kernel *kernel, gb_range range)
{
    gb_explanation *explanation = NULL;
    assert_ok(
        gb_launch_explain(kernel, GB_DESC(gb_launch_desc, .range = range), NULL, 0, &explanation));
    gb_verdict_info verdict = {.struct_size = sizeof verdict};
    assert_ok(gb_explanation_get_verdict(explanation, 0, 0, &verdict));
    gb_explanation_destroy(explanation);
    return verdict.basis;
}

static void a_cancelled_launch_stops_and_teaches_nothing(void **state)
{
    (void)state;
    static const char *const policies[] = {"", "sharing: {preempt: always}"};
    for (size_t i = 0; i < 2 * COUNT_OF(policies); i++) {
        start_cpu(1 + i % 2, policies[i / 2]);
        job *batch = new_job();
        gb_event *event = start_job(batch, (gb_launch_desc){0});
        await_progress(batch, 4);
        assert_ok(gb_event_cancel(event));
        assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
        assert_int_equal(batch->inside, 0);
        assert_status(finish(event), GB_ERROR_CANCELLED);
        assert_int_equal(basis_of(batch->kernel, gb_range_1d(ENDLESS_ITEMS)), GB_BASIS_GUESSED);

        assert_ok(finish(start_job(batch, (gb_launch_desc){.range = gb_range_1d(4)})));
        assert_int_equal(basis_of(batch->kernel, gb_range_1d(4)), GB_BASIS_MEASURED);
        stop_machine();
    }
}

static void a_timeout_stops_a_launch(void **state)
{
    (void)state;
    static const gb_priority priorities[] = {GB_PRIORITY_DEFAULT, GB_PRIORITY_LOW};
    start_cpu(2, "");
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        const gb_launch_desc desc = {.priority = priorities[i], .timeout_ns = 2000000};
        assert_status(finish(start_job(new_job(), desc)), GB_ERROR_TIMEOUT);
        assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    }
}

static gb_status must_not_run(const gb_call *call)
{
    ++*(atomic_uint *)call->user;
    return GB_OK;
}

/* Releasing a wrap waits for the work on it, and not only for that work's event. */
static void a_launch_that_waits_for_a_seat_lets_go_of_its_buffers(void **state)
{
    (void)state;
    start_cpu(2, "sharing: {slice: 10us, least_share: 0%}\nplacement: {max_concurrent: 1}");
    job *flood = new_job();
    gb_event *flooding = start_job(flood, (gb_launch_desc){.priority = GB_PRIORITY_HIGH});
    await_progress(flood, 4);
    atomic_uint calls = 0;
    gb_kernel *kernel = register_function("never", "uint *w", must_not_run, &calls);
    assert_ok(gb_kernel_prepare(kernel, NULL));
    uint32_t words[3] = {0};
    gb_buffer *wraps[3];
    gb_event *events[3]; /* one with a crew, and two in the backlog */
    for (size_t i = 0; i < 3; i++) {
        wraps[i] = new_wrap(&words[i], sizeof words[i], GB_READ_WRITE);
        events[i] = start_on("cpu", kernel, gb_range_1d(1000), GB_ARGS(gb_arg_buffer(wraps[i])));
    }
    static const size_t order[] = {1, 0, 2};
    for (size_t i = 0; i < 3; i++) {
        assert_ok(gb_event_cancel(events[order[i]]));
        assert_status(give_up(wraps[order[i]]), GB_ERROR_DEPENDENCY);
    }
    release_job(flood, flooding);
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_int_equal(calls, 0);
}

static gb_status fail_at_item_ten(const gb_call *call)
{
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        dawdle();
        if (i == 10) {
            return gb_fail(GB_ERROR_KERNEL, "item ten is bad");
        }
    }
    return GB_OK;
}

static void a_failure_in_a_slice_ends_the_launch_with_its_sentence(void **state)
{
    (void)state;
    static const char *const policies[] = {"", "sharing: {preempt: always, slice: 10us}"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        start_cpu(2, policies[i]);
        gb_kernel *kernel = register_function("bad", "", fail_at_item_ten, NULL);
        assert_fails(finish(start_on("cpu", kernel, gb_range_1d(ENDLESS_ITEMS), NULL, 0)),
                     GB_ERROR_KERNEL, "item ten is bad");
        run_short((gb_launch_desc){0});
        stop_machine();
    }
}

enum { WORDS = 10000 };

static gb_status fail_once_halfway(const gb_call *call)
{
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        if (i == WORDS / 2 && !atomic_exchange((atomic_bool *)call->user, true)) {
            return gb_fail(GB_ERROR_TRANSIENT, "not this time");
        }
        ((uint32_t *)call->args[0].data)[i] = (uint32_t)i;
    }
    return GB_OK;
}

static void a_retry_starts_from_the_first_slice(void **state)
{
    (void)state;
    start_cpu(2, "sharing: {preempt: always, slice: 10us}\nretry: {backoff: 0s}");
    atomic_bool has_failed = false;
    gb_kernel *kernel = register_function("once", "out uint *w", fail_once_halfway, &has_failed);
    gb_buffer *buffer = new_buffer(WORDS * sizeof(uint32_t));
    assert_ok(run_on("cpu", kernel, gb_range_1d(WORDS), GB_ARGS(gb_arg_buffer(buffer))));
    assert_true(has_failed);
    assert_numbered(buffer, 0);
}

int run_stopping_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cancelled_launch_stops_and_teaches_nothing),
        TEST(a_timeout_stops_a_launch),
        TEST(a_launch_that_waits_for_a_seat_lets_go_of_its_buffers),
        TEST(a_failure_in_a_slice_ends_the_launch_with_its_sentence),
        TEST(a_retry_starts_from_the_first_slice),
    };
    return cmocka_run_group_tests_name("stopping", tests, NULL, NULL);
}
