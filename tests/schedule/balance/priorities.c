/* What priorities do to windows, to forecasts, and to the work that a launch waits for. */
#include "lessons.h"

enum { LAUNCHES = 20, BYTES = 1024 };

static gb_event *start_at(gb_priority priority, const char *selector, gb_kernel *kernel,
                          uint64_t items, const gb_arg *args, size_t arg_count)
{
    gb_event *event = NULL;
    assert_ok(gb_launch(kernel,
                        GB_DESC(gb_launch_desc, .range = gb_range_1d(items), .device = selector,
                                .priority = priority),
                        args, arg_count, &event));
    return event;
}

static gb_event *blend_at(gb_priority priority, gb_buffer *source, gb_buffer *target)
{
    return start_at(priority, "sim:0", kernel_of(KERNEL_BLEND), BYTES / 4,
                    GB_ARGS(gb_arg_buffer(source), gb_arg_buffer(target), gb_arg_u32(1)));
}

static uint64_t priority_of(const gb_event *event)
{
    return LOCKED(event->owner.priority);
}

/* sim:0 is far faster than sim:1, and has a backlog that is longer still. */
static lesson start_with_backlog(gb_priority priority, gb_event **last)
{
    sim_hold(add_gpu("sim", NULL), SIM_LAUNCH);
    add_gpu("sim", NULL);
    start_ready("");
    const lesson work = {.kernel = new_idle_kernel("work"), .items = 1000};
    teach(work, "sim:0", HOUR, 3);
    teach(work, "sim:1", 10 * HOUR, 3);
    for (int i = 0; i < LAUNCHES; i++) {
        *last = start_at(priority, "sim:0", work.kernel, work.items, NULL, 0);
    }
    return work;
}

static gb_device *explained_device(lesson work, gb_priority priority)
{
    gb_explanation *explanation = NULL;
    gb_step_info step = {.struct_size = sizeof step};
    assert_ok(gb_launch_explain(work.kernel,
                                GB_DESC(gb_launch_desc, .range = gb_range_1d(work.items),
                                        .device = "sim", .priority = priority),
                                NULL, 0, &explanation));
    assert_ok(gb_explanation_get_step(explanation, 0, &step));
    gb_explanation_destroy(explanation);
    return step.device;
}

static void a_lower_backlog_neither_fills_the_window_nor_drives_work_away(void **state)
{
    (void)state;
    gb_event *last = NULL;
    const lesson work = start_with_backlog(GB_PRIORITY_LOW, &last);
    const gb_device *fast = device_of("sim:0");
    gb_event *event = start_at(GB_PRIORITY_NORMAL, "sim", work.kernel, work.items, NULL, 0);
    assert_int_equal(LOCKED(last->as.launch.booking.stage), GBI_IN_LINE);
    assert_int_equal(LOCKED(event->as.launch.booking.stage), GBI_INSIDE);
    assert_true(LOCKED(event->device == fast));
}

static void an_explanation_counts_only_the_backlog_that_would_go_first(void **state)
{
    (void)state;
    gb_event *last = NULL;
    const lesson work = start_with_backlog(GB_PRIORITY_NORMAL, &last);
    assert_ptr_equal(explained_device(work, GB_PRIORITY_HIGH), device_of("sim:0"));
    assert_ptr_equal(explained_device(work, GB_PRIORITY_NORMAL), device_of("sim:1"));
    assert_ptr_equal(explained_device(work, GB_PRIORITY_LOW), device_of("sim:1"));
}

static void a_launch_raises_all_that_it_waits_for_and_nothing_else(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    sim_hold(gpu, SIM_LAUNCH);
    gb_buffer *first = new_buffer(BYTES);
    gb_buffer *second = new_buffer(BYTES);
    gb_buffer *apart = new_buffer(BYTES);
    gb_event *chain[LAUNCHES];
    gb_event *bystander = NULL;
    for (int i = 0; i < LAUNCHES; i++) {
        chain[i] = blend_at(GB_PRIORITY_LOW, first, first);
        bystander = blend_at(GB_PRIORITY_LOW, apart, apart);
    }
    gb_event *link = blend_at(GB_PRIORITY_LOW, first, second);
    gb_event *urgent = blend_at(GB_PRIORITY_URGENT, second, second);
    assert_int_equal(priority_of(link), GB_PRIORITY_URGENT);
    for (int i = 0; i < LAUNCHES; i++) {
        assert_int_equal(priority_of(chain[i]), GB_PRIORITY_URGENT);
    }
    assert_int_equal(priority_of(bystander), GB_PRIORITY_LOW);
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(finish(urgent));
    assert_ok(finish(bystander));
    const gb_device *device = device_of("sim:0");
    assert_true(LOCKED(gbi_list_is_empty(&gbi_workload_of(device)->booked)));
}

static void a_transfer_raises_nothing_but_passes_a_priority_on(void **state)
{
    (void)state;
    sim_hold(start_with_gpu(NULL, ""), SIM_LAUNCH);
    gb_buffer *data = new_buffer(BYTES);
    gb_event *low = blend_at(GB_PRIORITY_LOW, data, data);
    gb_event *write = NULL;
    assert_ok(gb_buffer_write_region(data, GB_DESC(gb_region, .row_bytes = BYTES, .rows = 1),
                                     new_scratch(BYTES), &write));
    assert_int_equal(priority_of(low), GB_PRIORITY_LOW);
    blend_at(GB_PRIORITY_NORMAL, data, data);
    assert_int_equal(priority_of(low), GB_PRIORITY_NORMAL);
}

int run_priority_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_lower_backlog_neither_fills_the_window_nor_drives_work_away),
        TEST(an_explanation_counts_only_the_backlog_that_would_go_first),
        TEST(a_launch_raises_all_that_it_waits_for_and_nothing_else),
        TEST(a_transfer_raises_nothing_but_passes_a_priority_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
