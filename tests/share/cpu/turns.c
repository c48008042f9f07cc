/* Who gets the CPU while a launch that does not end has it. */
#include "fixture.h"

#include "support/threads.h"

#include <pthread.h>

static const gb_launch_desc low = {.priority = GB_PRIORITY_LOW};
static const gb_launch_desc urgent = {.flags = GB_LAUNCH_NO_BLOCK, .priority = GB_PRIORITY_URGENT};

static void urgent_work_ends_before_a_long_launch_does(void **state)
{
    (void)state;
    static const uint32_t manners[] = {GB_LAUNCH_NO_BLOCK, 0, GB_LAUNCH_WAIT};
    for (unsigned threads = 1; threads <= 2; threads++) {
        start_cpu(threads, "");
        job *batch = new_job();
        gb_event *event = start_job(batch, low);
        for (size_t i = 0; i < COUNT_OF(manners); i++) {
            await_progress(batch, 4);
            run_short((gb_launch_desc){.flags = manners[i], .priority = GB_PRIORITY_URGENT});
        }
        release_job(batch, event);
        stop_machine();
    }
}

static void a_launch_from_before_the_first_priority_gives_way(void **state)
{
    (void)state;
    for (unsigned threads = 1; threads <= 2; threads++) {
        start_cpu(threads, "placement: {max_concurrent: 3}");
        job *batches[4];
        gb_event *events[4]; /* running, with the pool, and in the backlog */
        for (size_t i = 0; i < COUNT_OF(batches); i++) {
            batches[i] = new_job();
            events[i] = start_job(batches[i], (gb_launch_desc){0});
            await_progress(batches[0], i == 0 ? 4 : 0);
        }
        run_short(urgent);
        for (size_t i = COUNT_OF(batches); i-- > 0;) {
            assert_status(gb_event_poll(events[i]), GB_NOT_READY);
            batches[i]->is_released = true;
        }
        assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
        for (size_t i = 0; i < COUNT_OF(batches); i++) {
            assert_int_equal(batches[i]->items, ENDLESS_ITEMS);
        }
        stop_machine();
    }
}

static void low_priority_work_goes_on_beside_endless_urgent_work(void **state)
{
    (void)state;
    start_cpu(2, "sharing: {slice: 10us, least_share: 20%}");
    job *flood = new_job();
    gb_event *event = start_job(flood, urgent);
    await_progress(flood, 4);
    run_short(low);
    release_job(flood, event);
}

static void a_tenant_gets_past_the_backlog_of_another(void **state)
{
    (void)state;
    start_cpu(2, "placement: {max_concurrent: 1}");
    assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = "other", .weight = 1)));
    job *first = new_job();
    job *second = new_job();
    gb_event *first_event = start_job(first, (gb_launch_desc){0});
    gb_event *second_event = start_job(second, (gb_launch_desc){0});
    await_progress(first, 4);
    run_short((gb_launch_desc){.tenant = "other"});
    run_short(urgent);
    assert_int_equal(second->slow_items, 0);
    release_job(first, first_event);
    await_progress(second, 1);
    release_job(second, second_event);

    gb_tenant_info info = {.struct_size = sizeof info};
    assert_ok(gb_tenant_get_info(runtime, "other", &info));
    assert_true(info.device_ns >= 100000); /* five items that dawdled */
}

static void a_waiting_caller_takes_turns_with_an_earlier_launch_of_its_own(void **state)
{
    (void)state;
    start_cpu(2, "");
    job *batch = new_job();
    gb_event *event = start_job(batch, low);
    await_progress(batch, 4);
    run_short((gb_launch_desc){.flags = GB_LAUNCH_WAIT, .priority = GB_PRIORITY_LOW});
    release_job(batch, event);
}

static gb_status do_nothing(const gb_call *call)
{
    (void)call;
    return GB_OK;
}

static gb_event *touch(gb_buffer *buffer, gb_priority priority)
{
    gb_event *event = NULL;
    assert_ok(gb_launch(kernel_named("touch"),
                        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_NO_BLOCK,
                                .range = gb_range_1d(1000), .priority = priority),
                        GB_ARGS(gb_arg_buffer(buffer)), &event));
    return event;
}

static void what_urgent_work_waits_for_is_raised_with_it(void **state)
{
    (void)state;
    /* It waits for a seat, or in its flow's backlog. */
    static const char *const policies[] = {
        "sharing: {slice: 10us, least_share: 0%}",
        "sharing: {slice: 10us, least_share: 0%}\nplacement: {max_concurrent: 1}"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        start_cpu(2, policies[i]);
        assert_ok(gb_kernel_prepare(register_function("touch", "uint *w", do_nothing, NULL), NULL));
        gb_buffer *buffer = new_buffer_of("four", 4);
        job *flood = new_job();
        gb_event *flooding = start_job(flood, (gb_launch_desc){.priority = GB_PRIORITY_HIGH});
        job *batch = new_job();
        gb_event *batching = start_job(batch, low);
        touch(buffer, GB_PRIORITY_LOW);
        await_progress(flood, 4);
        assert_ok(finish(touch(buffer, GB_PRIORITY_URGENT)));
        assert_int_equal(batch->slow_items, 0);
        release_job(flood, flooding);
        release_job(batch, batching);
        stop_machine();
    }
}

static void without_preemption_a_launch_keeps_its_seat(void **state)
{
    (void)state;
    start_cpu(1, "sharing: {preempt: never, slice: 10us}");
    job *batch = new_job();
    gb_event *event = start_job(batch, low);
    await_progress(batch, 1);
    job *request = new_job();
    gb_event *requested = start_job(request, urgent);
    await_progress(batch, 200);
    assert_int_equal(request->slow_items, 0);
    release_job(batch, event);
    release_job(request, requested);
}

static gb_status check_thread(const gb_call *call)
{
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        dawdle();
    }
    return pthread_equal(pthread_self(), *(const pthread_t *)call->user)
               ? GB_OK
               : gb_fail(GB_ERROR_KERNEL, "it ran on another thread");
}

static void with_one_thread_a_waiting_caller_runs_all_of_its_slices(void **state)
{
    (void)state;
    start_cpu(1, "");
    job *batch = new_job();
    gb_event *event = start_job(batch, low);
    await_progress(batch, 1);
    pthread_t self = pthread_self();
    gb_kernel *kernel = register_function("own", "", check_thread, &self);
    assert_ok(gb_kernel_prepare(kernel, NULL));
    assert_ok(gb_launch(kernel,
                        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = gb_range_1d(40),
                                .priority = GB_PRIORITY_LOW),
                        NULL, 0, NULL));
    release_job(batch, event);
}

static gb_status launch_inside(const gb_call *call)
{
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        const gb_status status = gb_launch(
            call->user, GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = gb_range_1d(2)),
            NULL, 0, NULL);
        if (status != GB_OK) {
            return status;
        }
    }
    return GB_OK;
}

static void a_kernel_lends_its_seat_to_what_it_launches(void **state)
{
    (void)state;
    for (unsigned threads = 1; threads <= 2; threads++) {
        start_cpu(threads, "sharing: {preempt: always, slice: 10us}");
        job *inner = new_job();
        gb_kernel *outer = register_function("outer", "", launch_inside, inner->kernel);
        assert_ok(finish(start_on("cpu", outer, gb_range_1d(10), NULL, 0)));
        assert_int_equal(inner->slow_items, 20);
        stop_machine();
    }
}

static gb_status launch_and_wait_later(const gb_call *call)
{
    gb_event *events[3] = {0};
    gb_status status = GB_OK;
    for (size_t i = 0; i < COUNT_OF(events) && status == GB_OK; i++) {
        /* A timeout keeps it off this thread. */
        status = gb_launch(
            call->user, GB_DESC(gb_launch_desc, .range = gb_range_1d(2), .timeout_ns = PATIENCE_NS),
            NULL, 0, &events[i]);
    }
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        status = status == GB_OK ? gb_event_wait(events[i], PATIENCE_NS) : status;
        gb_event_release(events[i]);
    }
    return status;
}

static void a_kernel_that_sleeps_in_the_runtime_keeps_nobody_from_its_seat(void **state)
{
    (void)state;
    /* It sleeps on an event, or is pushed back. */
    static const char *const policies[] = {
        "sharing: {preempt: always}", "sharing: {preempt: always}\nplacement: {max_pending: 2}"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        start_cpu(1, policies[i]);
        job *inner = new_job();
        gb_kernel *outer = register_function("outer", "", launch_and_wait_later, inner->kernel);
        assert_ok(gb_kernel_prepare(outer, NULL));
        assert_ok(run_on("cpu", outer, gb_range_1d(1), NULL, 0));
        assert_int_equal(inner->slow_items, 6);
        stop_machine();
    }
}

typedef struct census {
    gb_kernel *kernel;
    atomic_uint inside;
    atomic_uint items;
    unsigned most;
} census;

static gb_status count_heads(const gb_call *call)
{
    census *heads = call->user;
    const unsigned inside = ++heads->inside;
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        dawdle();
        heads->items++;
    }
    heads->inside--;
    return inside <= heads->most ? GB_OK : gb_fail(GB_ERROR_KERNEL, "%u threads at once", inside);
}

static gb_status launch_some(void *user, unsigned index)
{
    const census *heads = user;
    gb_status status = GB_OK;
    for (unsigned i = 0; i < 10 && status == GB_OK; i++) {
        status = gb_launch(heads->kernel,
                           GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = gb_range_1d(4),
                                   .tenant = index % 2 ? "other" : NULL),
                           NULL, 0, NULL);
    }
    return status;
}

static void many_callers_use_no_more_threads_than_there_are_seats(void **state)
{
    (void)state;
    for (unsigned threads = 1; threads <= 2; threads++) {
        start_cpu(threads, "");
        assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = "other", .weight = 3)));
        census heads = {.most = cpu_threads()};
        heads.kernel = register_function("heads", "", count_heads, &heads);
        assert_ok(threads_race(5, launch_some, &heads));
        assert_int_equal(heads.items, 200);
        stop_machine();
    }
}

int run_turn_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(urgent_work_ends_before_a_long_launch_does),
        TEST(a_launch_from_before_the_first_priority_gives_way),
        TEST(low_priority_work_goes_on_beside_endless_urgent_work),
        TEST(a_tenant_gets_past_the_backlog_of_another),
        TEST(a_waiting_caller_takes_turns_with_an_earlier_launch_of_its_own),
        TEST(what_urgent_work_waits_for_is_raised_with_it),
        TEST(without_preemption_a_launch_keeps_its_seat),
        TEST(with_one_thread_a_waiting_caller_runs_all_of_its_slices),
        TEST(a_kernel_lends_its_seat_to_what_it_launches),
        TEST(a_kernel_that_sleeps_in_the_runtime_keeps_nobody_from_its_seat),
        TEST(many_callers_use_no_more_threads_than_there_are_seats),
    };
    return cmocka_run_group_tests_name("turns", tests, NULL, NULL);
}
