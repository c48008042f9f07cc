/* Traces: each launch has its spans, on the device's own clock where there is one. */
#include "conformance/conformance.h"
#include "support/spans.h"

#include <time.h>

enum { WORDS = 256, BYTES = 4 * WORDS, LAUNCHES = 12 };

/* The offset between the clocks is kept until it is a millisecond out. */
#define CALENDAR_SLACK_NS 100000000

static uint64_t unix_ns(void)
{
    struct timespec now;
    assert_int_equal(timespec_get(&now, TIME_UTC), TIME_UTC);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void trace_a_chain(uint32_t flags)
{
    const gb_trace_context *context = new_context(1);
    const uint32_t *input = new_random(BYTES, 1);
    uint32_t *wanted = new_scratch(BYTES);
    gb_buffer *source = new_buffer_of(input, BYTES);
    gb_buffer *target = new_buffer(BYTES);
    const uint64_t before_ns = unix_ns();
    keep_spans((gb_trace_desc){.flags = flags | GB_TRACE_CONTEXTS_ONLY});
    for (uint32_t k = 0; k < LAUNCHES; k++) {
        assert_ok(gb_launch(
            kernel_of(KERNEL_BLEND),
            GB_DESC(gb_launch_desc, .device = here, .range = gb_range_1d(WORDS), .trace = context),
            GB_ARGS(gb_arg_buffer(source), gb_arg_buffer(target), gb_arg_u32(k)), NULL));
        blend_arrays(input, wanted, WORDS, k);
    }
    assert_holds(target, wanted);
    assert_ok(gb_trace_stop(runtime));
    const uint64_t after_ns = unix_ns();

    assert_spans_are_sound();
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 0), LAUNCHES);
    assert_int_equal(count_spans(GB_SPAN_QUEUE, NULL, 0), LAUNCHES);
    for (const gb_span *span = spans; span != spans + span_count; span++) {
        assert_child_of(span, context);
        assert_status(span->status, GB_OK);
        assert_ptr_equal(span->device, device_of(here));
        assert_in_range(span->start_unix_ns, before_ns - CALENDAR_SLACK_NS, span->end_unix_ns);
        assert_true(span->end_unix_ns <= after_ns + CALENDAR_SLACK_NS);
        if (span->kind == GB_SPAN_KERNEL) {
            assert_int_equal(the_span(GB_SPAN_QUEUE, NULL, span->launch)->end_unix_ns,
                             span->start_unix_ns);
        }
    }
}

static size_t count_kernels_on(gb_span_clock clock)
{
    size_t count = 0;
    for (size_t i = 0; i < span_count; i++) {
        count += spans[i].kind == GB_SPAN_KERNEL && spans[i].clock == clock;
    }
    return count;
}

static void each_traced_launch_has_a_queue_and_then_a_kernel(void **state)
{
    (void)state;
    trace_a_chain(0);
    assert_int_equal(count_kernels_on(GB_CLOCK_HOST),
                     tested.kind == GB_DEVICE_CPU && !is_remote ? LAUNCHES : 0);
}

static void isolated_launches_have_the_times_of_a_device_with_a_clock(void **state)
{
    (void)state;
    trace_a_chain(GB_TRACE_ISOLATE);
    assert_int_equal(count_kernels_on(GB_CLOCK_BATCH), 0);
    /* Timestamps that cannot be true give way to an estimate, so some may. */
    assert_int_equal(count_kernels_on(GB_CLOCK_DEVICE) != 0,
                     tested.kind != GB_DEVICE_CPU && (tested.capabilities & GB_CAP_TIMESTAMPS));
}

int run_trace_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_traced_launch_has_a_queue_and_then_a_kernel),
        TEST(isolated_launches_have_the_times_of_a_device_with_a_clock)};
    return cmocka_run_group_tests_name("traces", tests, NULL, NULL);
}
