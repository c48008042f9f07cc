/* Starting and stopping a trace from the API and the policy, and what is refused. */
#include "observe/trace/fixture.h"
#include "support/threads.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static size_t kernels_in(const char *name)
{
    return count_events(parse_trace(text_of(in_test_folder(name))), "cat", "kernel");
}

static void the_policy_starts_changes_and_ends_a_trace(void **state)
{
    (void)state;
    assert_ok(try_start(formatted("trace: {file: '%s'}", in_test_folder("a-%p.json"))));
    run_idle(1, NULL);
    set_policy_key("trace.sample_rate", "0%");
    run_idle(10, NULL);
    run_idle(1, new_context(1));
    set_policy_key("trace.sample_rate", "100%");
    set_policy_key("trace.buffer", "1MiB");
    run_idle(1, NULL);
    set_policy_key("trace.file", in_test_folder("b.json"));
    assert_int_equal(kernels_in(formatted("a-%d.json", (int)getpid())), 3);
    run_idle(2, NULL);
    set_policy_key("trace.file", "none");
    assert_false(trace_stats().is_on);
    run_idle(1, NULL);
    assert_int_equal(kernels_in("b.json"), 2);

    set_policy_key("trace.file", in_test_folder("c.json"));
    run_idle(4, NULL);
    stop_machine();
    assert_int_equal(kernels_in("c.json"), 4);
}

static void a_policy_file_that_cannot_be_made_stops_no_runtime(void **state)
{
    (void)state;
    assert_ok(try_start(formatted("{log: {level: off}, trace: {file: '%s'}}",
                                  in_test_folder("absent/trace.json"))));
    assert_false(trace_stats().is_on);
    run_idle(1, NULL);
}

static void a_callback_joins_the_policys_file_and_a_file_replaces_it(void **state)
{
    (void)state;
    assert_ok(try_start(formatted("trace: {file: '%s'}", in_test_folder("policy.json"))));
    run_idle(1, NULL);
    keep_spans((gb_trace_desc){0});
    run_idle(2, NULL);
    assert_ok(gb_trace_stop(runtime));
    assert_fails(gb_trace_start(runtime, GB_DESC(gb_trace_desc, .file = in_test_folder("no/a"),
                                                 .flags = GB_TRACE_CONTEXTS_ONLY)),
                 GB_ERROR_SYSTEM, "no/a");
    run_idle(4, NULL);
    assert_ok(gb_trace_start(runtime, GB_DESC(gb_trace_desc, .file = in_test_folder("own.json"))));
    run_idle(8, NULL);
    assert_ok(gb_trace_stop(runtime));
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 0), 2);
    assert_int_equal(kernels_in("policy.json"), 7);
    assert_int_equal(kernels_in("own.json"), 8);
    assert_false(trace_stats().is_on);
}

static void a_file_named_by_a_reload_starts_once_the_codes_has_ended(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    assert_ok(gb_trace_start(runtime, GB_DESC(gb_trace_desc, .file = in_test_folder("own.json"))));
    set_policy_key("trace.file", in_test_folder("policy.json"));
    run_idle(1, NULL);
    assert_ok(gb_trace_stop(runtime));
    run_idle(2, NULL);
    stop_machine();
    assert_int_equal(kernels_in("own.json"), 1);
    assert_int_equal(kernels_in("policy.json"), 2);
}

static void bad_requests_are_refused(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    const struct {
        gb_trace_desc desc;
        const char *words;
    } cases[] = {{{0}, "needs `file`, `on_span` or both"},
                 {{.file = ""}, "is empty"},
                 {{.on_span = keep_span, .flags = 4}, "unknown bit"},
                 {{.on_span = keep_span, .sample_rate = 1.5}, "sample_rate"},
                 {{.on_span = keep_span, .sample_rate = -0.5}, "sample_rate"},
                 {{.on_span = keep_span, .sample_rate = NAN}, "sample_rate"},
                 {{.on_span = keep_span, .buffer_bytes = 100}, "buffer_bytes"},
                 {{.on_span = keep_span, .buffer_bytes = UINT64_MAX}, "buffer_bytes"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gb_trace_desc desc = cases[i].desc;
        desc.struct_size = sizeof desc;
        assert_fails(gb_trace_start(runtime, &desc), GB_ERROR_INVALID_ARGUMENT, cases[i].words);
    }
    assert_fails(gb_trace_start(runtime, NULL), GB_ERROR_INVALID_ARGUMENT, "NULL");
    assert_fails(gb_trace_start(runtime, GB_DESC(gb_trace_desc, .file = test_folder())),
                 GB_ERROR_SYSTEM, test_folder());
    assert_false(trace_stats().is_on);
    assert_ok(gb_trace_flush(runtime));
    assert_ok(gb_trace_stop(runtime));

    keep_spans((gb_trace_desc){0});
    assert_fails(gb_trace_start(runtime, GB_DESC(gb_trace_desc, .on_span = keep_span)),
                 GB_ERROR_BUSY, "already");
    assert_fails(gb_launch(new_idle_kernel("idle"),
                           GB_DESC(gb_launch_desc, .range = gb_range_1d(1),
                                   .trace = &(gb_trace_context){.reserved[6] = 1}),
                           NULL, 0, NULL),
                 GB_ERROR_INVALID_ARGUMENT, "reserved");
}

#define TRACE_ID "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN_ID "00f067aa0ba902b7"

static void a_traceparent_is_read_strictly(void **state)
{
    (void)state;
    gb_trace_context context;
    assert_ok(gb_trace_context_parse("00-" TRACE_ID "-" SPAN_ID "-01", &context));
    assert_same_bytes(&context,
                      "\x4b\xf9\x2f\x35\x77\xb3\x4d\xa6\xa3\xce\x92\x9d\x0e\x0e\x47\x36"
                      "\x00\xf0\x67\xaa\x0b\xa9\x02\xb7\x01\0\0\0\0\0\0",
                      sizeof context);
    assert_ok(gb_trace_context_parse("01-" TRACE_ID "-" SPAN_ID "-00-more", &context));
    assert_int_equal(context.flags, 0);
    const char *const bad[] = {"",
                               "00",
                               "00-" TRACE_ID,
                               "00-" TRACE_ID "-" SPAN_ID "-1",
                               "00-" TRACE_ID "-" SPAN_ID "-0A",
                               "00-" TRACE_ID "-" SPAN_ID "-01-more",
                               "00-" TRACE_ID "0-" SPAN_ID "-01",
                               "ff-" TRACE_ID "-" SPAN_ID "-01",
                               "00-" TRACE_ID "-0000000000000000-01",
                               "00-00000000000000000000000000000000-" SPAN_ID "-01"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_fails(gb_trace_context_parse(bad[i], &context), GB_ERROR_INVALID_ARGUMENT,
                     "traceparent");
        assert_all_bytes(&context, 0, sizeof context);
    }
}

static void held_spans_wait_for_a_poll_within_a_bound(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse("{backends: [cpu], log: {level: off}}", &policy));
    assert_ok(gb_runtime_create(
        GB_DESC(gb_runtime_desc, .flags = GB_RUNTIME_HOLD_CALLBACKS, .policy = policy), &runtime));
    gb_policy_destroy(policy);
    keep_spans((gb_trace_desc){.buffer_bytes = 4 * KIB, .file = in_test_folder("trace.json")});
    for (int i = 0; i < 100; i++) {
        run_idle(1, NULL);
        assert_ok(gb_trace_flush(runtime));
    }
    assert_int_equal(span_count, 0);
    assert_int_equal(kernels_in("trace.json"), 100);
    assert_ok(gb_runtime_poll(runtime));
    assert_in_range(span_count, 2, 100);
    assert_int_equal(span_count + trace_stats().undelivered, 200);

    span_count = 0;
    run_idle(1, NULL);
    stop_machine();
    assert_int_equal(span_count, 2);
}

static void stop_from_inside(void *user, const gb_span *span)
{
    keep_span(NULL, span);
    *(gb_status *)user = gb_trace_stop(runtime);
}

static void a_callback_may_stop_its_trace(void **state)
{
    (void)state;
    static gb_status stopped = GB_NOT_READY;
    assert_ok(try_start(""));
    span_count = 0;
    assert_ok(gb_trace_start(
        runtime, GB_DESC(gb_trace_desc, .on_span = stop_from_inside, .user = &stopped)));
    run_idle(1, NULL);
    collect_spans();
    assert_int_equal(span_count, 2);
    assert_ok(stopped);
    assert_false(trace_stats().is_on);
}

typedef struct race {
    gb_kernel *kernel;
    gb_buffer *buffers[3];
    const char *path;
    atomic_uint done;
} race;

static gb_status launch_or_switch(void *user, unsigned index)
{
    race *self = user;
    gb_status status = GB_OK;
    while (index == COUNT_OF(self->buffers) && status == GB_OK && self->done != index) {
        status = gb_trace_start(runtime, GB_DESC(gb_trace_desc, .file = self->path,
                                                 .on_span = keep_span, .buffer_bytes = 64 * KIB));
        usleep(100);
        status = status == GB_OK ? gb_trace_stop(runtime) : status;
    }
    for (uint32_t i = 0; index != COUNT_OF(self->buffers) && status == GB_OK && i <= 300; i++) {
        status =
            gb_launch(self->kernel,
                      GB_DESC(gb_launch_desc, .flags = i % 20 == 0 ? GB_LAUNCH_WAIT : 0,
                              .device = index != 0 ? "sim:0" : "cpu", .range = gb_range_1d(WORDS),
                              .priority = index == 2 && i > 200 ? GB_PRIORITY_HIGH : 0),
                      GB_ARGS(gb_arg_output(self->buffers[index]), gb_arg_u32(i)), NULL);
    }
    self->done++;
    return status;
}

static void traces_start_and_stop_under_running_work(void **state)
{
    (void)state;
    start_with_gpu(NULL, "log: {level: off}");
    race shared = {.kernel = kernel_of(KERNEL_NUMBER),
                   .buffers = {new_buffer(BYTES), new_buffer(BYTES), new_buffer(BYTES)},
                   .path = write_test_file("trace.json", "[]")};
    span_count = 0;
    assert_ok(threads_race(COUNT_OF(shared.buffers) + 1, launch_or_switch, &shared));
    for (size_t i = 0; i < COUNT_OF(shared.buffers); i++) {
        assert_numbered(shared.buffers[i], 300);
    }
    parse_trace(text_of(shared.path));
    assert_spans_are_sound();
}

int run_control_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_policy_starts_changes_and_ends_a_trace),
        TEST(a_policy_file_that_cannot_be_made_stops_no_runtime),
        TEST(a_callback_joins_the_policys_file_and_a_file_replaces_it),
        TEST(a_file_named_by_a_reload_starts_once_the_codes_has_ended),
        TEST(bad_requests_are_refused),
        TEST(a_traceparent_is_read_strictly),
        TEST(held_spans_wait_for_a_poll_within_a_bound),
        TEST(a_callback_may_stop_its_trace),
        TEST(traces_start_and_stop_under_running_work)};
    return cmocka_run_group_tests_name("control", tests, NULL, NULL);
}
