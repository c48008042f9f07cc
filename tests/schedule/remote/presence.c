/* A machine dies, drains or comes back. */
#include "schedule/remote/fixture.h"

#define SORT(keys, sorted)                                                                         \
    kernel_named("sort/u32"), gb_range_auto(), GB_ARGS(gb_arg_buffer(keys), gb_arg_buffer(sorted))

/* They sort to the numbers from 1. */
static gb_buffer *new_keys(void)
{
    uint32_t *keys = new_scratch(BYTES);
    for (uint32_t i = 0; i < WORDS; i++) {
        keys[i] = 1 + i * 7 % WORDS;
    }
    return new_buffer_of(keys, BYTES);
}

static gb_event *start_with(gb_launch_desc desc, gb_kernel *kernel, gb_range range,
                            const gb_arg *args, size_t arg_count)
{
    gb_event *event = NULL;
    desc.struct_size = sizeof desc;
    desc.range = range;
    assert_ok(gb_launch(kernel, &desc, args, arg_count, &event));
    return event;
}

static const gb_launch_desc with_fallback = {.device = "cluster", .flags = GB_LAUNCH_FALLBACK};

static void work_in_flight_moves_on_and_no_kernel_is_suspected(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    gb_buffer *buffer = new_buffer(BYTES);
    machine->is_held = true;
    gb_event *event = start_with(with_fallback, kernel_of(KERNEL_NUMBER), gb_range_1d(WORDS),
                                 GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(4)));
    await(machine->launches == 1);
    bury(machine);
    assert_string_equal(ran_on(event), "cpu:0");
    assert_numbered(buffer, 4);
    assert_string_equal(ran_on(start_number(NULL, buffer, 1)), "cpu:0");
}

/* Kills each machine that takes a launch, until that many have died. */
static void die_of_it(unsigned deaths)
{
    for (unsigned naps = 0; deaths > 0; naps++) {
        far_machine *machine = &site.machines[naps % site.machine_count];
        if (!machine->is_dead && machine->launches != 0) {
            bury(machine);
            deaths--;
        }
        nap(naps, "another machine took the launch");
    }
}

static gb_event *start_on_held_machines(unsigned machine_count, gb_buffer **buffer)
{
    far_machine *machines = start_cluster("log: {level: off}", machine_count);
    for (unsigned i = 0; i < machine_count; i++) {
        machines[i].is_held = true;
    }
    *buffer = new_buffer(BYTES);
    return start_with(with_fallback, kernel_of(KERNEL_NUMBER), gb_range_1d(WORDS),
                      GB_ARGS(gb_arg_buffer(*buffer), gb_arg_u32(4)));
}

static void a_launch_that_two_machines_died_with_is_kept_off_the_cpu(void **state)
{
    (void)state;
    gb_buffer *buffer = NULL;
    gb_event *event = start_on_held_machines(2, &buffer);
    die_of_it(2);
    assert_fails(finish(event), GB_ERROR_DEVICE_FAULT, "kept off the CPU");
    assert_string_equal(ran_on(start_number("cpu", buffer, 1)), "cpu:0");
}

static void a_launch_takes_three_machines_down_at_most(void **state)
{
    (void)state;
    gb_buffer *buffer = NULL;
    gb_event *event = start_on_held_machines(4, &buffer);
    die_of_it(3);
    assert_fails(finish(event), GB_ERROR_DEVICE_FAULT, "may be the cause");
    unsigned launches = 0;
    for (size_t i = 0; i < site.machine_count; i++) {
        launches += site.machines[i].launches;
    }
    assert_int_equal(launches, 3);
}

static void a_whole_plan_moves_to_another_machine_and_then_to_the_cpu(void **state)
{
    (void)state;
    static const char *const policies[] = {"", "tenants: [{name: other}]"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        far_machine *machines = start_cluster(policies[i], 2);
        announce(&machines[1], .backlog_ns = PATIENCE_NS);
        machines[0].is_held = machines[1].is_held = true;
        gb_buffer *keys = new_keys();
        gb_event *event = start_with(with_fallback, SORT(keys, keys));
        await(machines[0].launches == 1);
        bury(&machines[0]);
        await(machines[1].launches == 1);
        bury(&machines[1]);
        assert_string_equal(ran_on(event), "cpu:0");
        assert_numbered(keys, 1);
        cluster_teardown(NULL);
    }
}

static void work_moves_on_to_a_machine_that_joined_after_it_was_launched(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    gb_buffer *sorted = new_buffer(BYTES);
    machine->is_held = true;
    gb_event *open = start_on("cluster", SORT(new_keys(), sorted));
    gb_event *bound = start_number("name:w0", new_buffer(BYTES), 1);
    await(machine->launches != 0);
    assert_ok(far_add(&site, "heir", GB_DEVICE_CPU));
    bury(machine);
    assert_string_equal(ran_on(open), "cluster:1");
    assert_fails(finish(bound), GB_ERROR_DEVICE_LOST, "cluster:0");
    assert_numbered(sorted, 1);
}

static void what_an_idle_machine_held_is_made_again(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    gb_buffer *all = new_buffer(3 * (uint64_t)BYTES);
    gb_buffer *sorted = new_view(all, BYTES + 4, BYTES);
    gb_buffer *blended = new_buffer(BYTES);
    gb_buffer *total = new_buffer(8);
    gb_buffer *none = new_buffer(8);
    assert_ok(run_on("cluster", SORT(new_keys(), sorted)));
    start_blend("cluster", sorted, blended, 1);
    assert_ok(run_on("cluster", kernel_named("sum/u32"), gb_range_auto(),
                     GB_ARGS(gb_arg_buffer(blended), gb_arg_output(total))));
    assert_ok(run_on("cluster", kernel_named("min/u32"), gb_range_auto(),
                     GB_ARGS(gb_arg_buffer(new_buffer(0)), gb_arg_buffer(new_view(none, 0, 4)))));
    gb_device *device = device_of("cluster");
    bury(machine);
    assert_int_equal(info_of(device).health, GB_HEALTH_LOST);
    assert_int_equal(*(uint64_t *)contents_of(total), WORDS * (WORDS + 3) / 2);
    assert_int_equal(*(uint64_t *)contents_of(none), UINT32_MAX);
    assert_numbered(sorted, 1);
    assert_numbered(blended, 2);
    await(machine->closes == 1);
    assert_int_equal(machine->opens, 1);
}

static void a_range_from_a_shape_function_is_kept_for_the_cpu(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    gb_buffer *x = new_buffer_of((float[]){1, 2}, 8);
    gb_buffer *y = new_buffer(8);
    assert_ok(run_on("cluster", kernel_named("saxpy"), gb_range_auto(),
                     GB_ARGS(gb_arg_f32(3), gb_arg_buffer(x), gb_arg_buffer(y))));
    assert_int_equal(machine->latest.grid.dimensions, 0);
    bury(machine);
    assert_holds(y, ((float[]){3, 6}));
}

static void a_machine_that_is_back_is_used_with_no_wait_for_the_next_probe(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1); /* which probes once a day */
    gb_kernel *added = register_test_kernel(KERNEL_NUMBER, "added");
    assert_fails(gb_kernel_prepare(added, "cluster"), GB_ERROR_NOT_FOUND, "added");
    gb_buffer *buffer = new_buffer(BYTES);
    for (uint32_t round = 0; round < 3; round++) {
        assert_ok(finish(start_number("cluster", buffer, round)));
        bury(machine);
        revive(machine);
        assert_string_equal(machine->latest_id, "vector-add");
        assert_numbered(buffer, round);
    }
    bury(machine);
    teach("added", KERNEL_NUMBER);
    revive(machine);
    assert_ok(gb_kernel_prepare(added, "cluster"));
}

static void a_draining_machine_finishes_its_work_and_gives_its_bytes_back(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("recovery: {enabled: false}", 1);
    gb_device *device = device_of("cluster");
    gb_buffer *first = new_buffer(BYTES);
    gb_buffer *second = new_buffer(BYTES);
    machine->is_held = true;
    start_number("cluster", first, 1);
    gb_event *last = start_blend("cluster", first, second, 5);
    announce(machine, .presence = GB_PRESENCE_DRAINING);
    assert_fails(run_on("cluster", SORT(first, first)), GB_ERROR_NO_DEVICE, "draining");
    machine->is_held = false;
    assert_string_equal(ran_on(last), "cluster:0");
    await(machine->closes == 1);
    assert_int_equal(info_of(device).downloaded_bytes, 2 * BYTES);
    bury(machine);
    assert_numbered(first, 1);
    assert_numbered(second, 6);
    revive(machine);
    assert_ok(finish(start_number("cluster", first, 1)));
}

static void a_long_launch_is_no_hang_though_it_can_time_out(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("health: {hang_time: 100ms}", 1);
    gb_buffer *buffer = new_buffer(BYTES);
    machine->is_held = true;
    gb_event *patient = start_number("cluster", buffer, 1);
    gb_event *hasty = start_with((gb_launch_desc){.device = "cluster", .timeout_ns = 1000000},
                                 SORT(new_keys(), new_buffer(BYTES)));
    gb_event *unwanted = start_on("cluster", SORT(new_keys(), new_buffer(BYTES)));
    assert_ok(gb_event_cancel(unwanted));
    assert_fails(finish(unwanted), GB_ERROR_CANCELLED, "cancelled");
    assert_fails(finish(hasty), GB_ERROR_TIMEOUT, "timeout");
    await(machine->long_waits >= 10); /* each counts as 50 ms */
    machine->is_held = false;
    assert_ok(finish(patient));
    assert_int_equal(info_of(device_of("cluster")).health, GB_HEALTH_GOOD);
    assert_numbered(buffer, 1);
}

static void the_runtime_ends_without_a_launch_that_was_cancelled(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    machine->is_held = true;
    gb_event *event = start_number("cluster", new_buffer(BYTES), 1);
    await(machine->launches == 1);
    assert_ok(gb_event_cancel(event));
    stop_machine();
    assert_int_not_equal(machine->abandons, 0);
    assert_int_equal(machine->closes, 1);
}

int run_presence_tests(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(work_in_flight_moves_on_and_no_kernel_is_suspected),
        CLUSTER_TEST(a_launch_that_two_machines_died_with_is_kept_off_the_cpu),
        CLUSTER_TEST(a_launch_takes_three_machines_down_at_most),
        CLUSTER_TEST(a_whole_plan_moves_to_another_machine_and_then_to_the_cpu),
        CLUSTER_TEST(work_moves_on_to_a_machine_that_joined_after_it_was_launched),
        CLUSTER_TEST(what_an_idle_machine_held_is_made_again),
        CLUSTER_TEST(a_range_from_a_shape_function_is_kept_for_the_cpu),
        CLUSTER_TEST(a_machine_that_is_back_is_used_with_no_wait_for_the_next_probe),
        CLUSTER_TEST(a_draining_machine_finishes_its_work_and_gives_its_bytes_back),
        CLUSTER_TEST(a_long_launch_is_no_hang_though_it_can_time_out),
        CLUSTER_TEST(the_runtime_ends_without_a_launch_that_was_cancelled),
    };
    return cmocka_run_group_tests_name("presence", tests, NULL, NULL);
}
