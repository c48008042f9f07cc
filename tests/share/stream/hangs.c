/* When a batch on one of a shared stream's two queues counts as a hang. */
#include "fixture.h"

#include "schedule/stream.h"

#define HOUR_NS UINT64_C(3600000000000)

typedef struct pair {
    sim_device *gpu;
    gb_event *low;
    gb_event *urgent;
    tracked batch;
    tracked request;
} pair;

/* A launch that stays on each queue. */
static pair start_pair(void)
{
    sim_device *gpu = start_slow_gpu(NULL, "sharing: {preempt: never}\nhealth: {hang_time: 3h}");
    const tracked in = new_tracked(GROUP);
    pair made = {.gpu = gpu, .batch = new_tracked(GROUP), .request = new_tracked(GROUP)};
    sim_reset_counters(gpu);
    allow_slices(0);
    hold_urgent_queue(true);
    made.low = blend(FOR(.priority = GB_PRIORITY_LOW), in, made.batch, 1);
    await_slices(1);
    made.urgent = blend(FOR(.priority = GB_PRIORITY_URGENT), in, made.request, 2);
    await_slices(2);
    assert_int_equal(slice_at(1).queue, GB_QUEUE_URGENT);
    return made;
}

/* Adds to the time for which the channel's batch has been waited for, and gives the sum. */
static uint64_t age(int index, uint64_t more_ns)
{
    gb_device *device = device_of("sim:0");
    gbi_channel *channel = &device->stream->channels[index];
    gbi_lock(&device->context->lock);
    gbi_batch *batch = &channel->batches[(channel->waited + 1) % GBI_BATCHES_IN_FLIGHT];
    const uint64_t sum_ns = batch->unanswered_ns += more_ns;
    gbi_unlock(&device->context->lock);
    return sum_ns;
}

static void time_behind_the_other_queue_is_no_hang(void **state)
{
    (void)state;
    const pair both = start_pair();
    age(GBI_MAIN, 2 * HOUR_NS);
    age(GBI_EXPRESS, 2 * HOUR_NS);
    allow_slices(ANY_NUMBER);
    assert_ok(gb_event_wait(both.low, PATIENCE_NS));
    for (const uint64_t aged_ns = age(GBI_EXPRESS, 2 * HOUR_NS); age(GBI_EXPRESS, 0) == aged_ns;) {
        assert_status(gb_event_wait(both.urgent, 1000000), GB_NOT_READY);
    }
    hold_urgent_queue(false);
    assert_string_equal(ran_on(both.urgent), "sim:0");
    assert_string_equal(ran_on(both.low), "sim:0");
    assert_right(both.request);
}

static void a_hang_on_the_urgent_queue_ends_the_launches_of_both(void **state)
{
    (void)state;
    const pair both = start_pair();
    gb_device *device = device_of("sim:0");
    age(GBI_EXPRESS, 3 * HOUR_NS);
    assert_fails(finish(both.urgent), GB_ERROR_TIMEOUT, "`health.hang_time`");
    assert_fails(finish(both.low), GB_ERROR_TIMEOUT, "`health.hang_time`");
    assert_int_equal(info_of(device).health, GB_HEALTH_RETIRED);
    /* The abandoned kernels end before the runtime does. */
    allow_slices(ANY_NUMBER);
    hold_urgent_queue(false);
    assert_true(sim_await(both.gpu, SIM_LAUNCHES_RUN, 2));
}

int run_hang_tests(void)
{
    const struct CMUnitTest tests[] = {
        STREAM_TEST(time_behind_the_other_queue_is_no_hang),
        STREAM_TEST(a_hang_on_the_urgent_queue_ends_the_launches_of_both),
    };
    return cmocka_run_group_tests_name("hangs", tests, NULL, NULL);
}
