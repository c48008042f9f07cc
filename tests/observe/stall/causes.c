/* Each cause of a stall is planted, and the report names it. Progress and rest raise nothing. */
#include "observe/stall/fixture.h"

#include <string.h>
#include <unistd.h>

static gb_status do_nothing(const gb_call *call)
{
    (void)call;
    return GB_OK;
}

static gb_kernel *quick_kernel(const char *id)
{
    gb_kernel *kernel = register_function(id, "global uint *data", do_nothing, NULL);
    assert_ok(gb_kernel_prepare(kernel, NULL));
    return kernel;
}

static gb_event *start(const char *selector, gb_kernel *kernel, gb_buffer *buffer)
{
    return start_as(NULL, GB_PRIORITY_DEFAULT, selector, kernel, buffer);
}

/* With no buffer, it waits for no other thread to make one ready. */
static gb_event *start_bare(gb_kernel *kernel)
{
    gb_event *event = NULL;
    assert_ok(gb_launch(
        kernel, GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_NO_BLOCK, .range = gb_range_1d(1)), NULL,
        0, &event));
    return event;
}

static void a_stuck_kernel_is_named_once_with_what_waits_for_it(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gb_buffer *data = new_buffer(64);
    gb_kernel *next = quick_kernel("next");
    start("cpu", gated_kernel("stuck"), data);
    gb_event *last = NULL;
    for (int i = 0; i < 3; i++) {
        last = start("cpu", next, data);
    }
    AWAIT(gate_entries == 1)
    for (int i = 0; i < 8; i++) {
        look();
    }
    assert_int_equal(stall_count, 0);
    expect_stall(GB_WAIT_KERNEL, "kernel 'stuck' is running on cpu:0");
    assert_string_equal(stall_text,
                        "Stall 1: pending work has made no progress for 86400.0 s.\n"
                        "- kernel 'stuck' is running on cpu:0; no progress for 86400.0 s\n"
                        "  - 3 launches of 'next' wait for it\n");
    expect_no_stall();
    assert_int_equal(warning_count, 1);

    const gb_stall_report *asked = ask_why(0);
    assert_true(asked->stall == 0 && asked->wait_count == 2);
    assert_true(asked->waits[0]->stall == 1 && asked->waits[0]->still_ns > DAY_NS);
    assert_string_equal(asked->waits[0]->device, "cpu:0");
    assert_true(asked->waits[1]->depth == 1 && asked->waits[1]->count == 3);
    assert_string_equal(asked->waits[1]->name, "next");

    is_gate_open = true;
    assert_ok(finish(last));
    expect_no_stall();
    assert_string_equal(ask_why(0)->text, "Nothing is waiting.\n");
    is_gate_open = false;
    start("cpu", gated_kernel("again"), data);
    AWAIT(gate_entries == 2)
    expect_stall(GB_WAIT_KERNEL, "'again'");
}

static void a_stuck_device_is_noticed_while_other_work_flows(void **state)
{
    (void)state;
    start_watched(true, 0, NULL);
    gb_kernel *quick = quick_kernel("quick");
    gb_buffer *data = new_buffer(64);
    gb_buffer *other = new_buffer(64);
    start("sim", gated_kernel("stuck"), data);
    AWAIT(gate_entries == 1 && strstr(ask_why(0)->text, "is running") != NULL)
    start("sim", quick, data);
    void *bytes = new_scratch(64);
    assert_ok(gb_buffer_read_region(data, GB_DESC(gb_region, .row_bytes = 64, .rows = 1), bytes,
                                    &(gb_event *){NULL}));
    await_wait(GB_WAIT_QUEUE);
    for (int i = 0; i < 17; i++) {
        assert_ok(finish(start("cpu", quick, other)));
        look();
    }
    assert_int_equal(stall_count, 1);
    assert_contains(stall_text, "- kernel 'stuck' is running on sim:0; no progress for 86400.0 s\n"
                                "  - 1 launch of 'quick' is queued on sim:0\n"
                                "    - 1 read waits for it\n");
}

static void a_forgotten_mapping_names_its_thread_once_work_needs_it(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gb_buffer *data = new_buffer(4096);
    void *address = NULL;
    assert_ok(gb_buffer_map(data, GB_READ_WRITE, &address));
    expect_no_stall();
    gb_event *event = start("cpu", quick_kernel("next"), data);
    expect_stall(GB_WAIT_MAPPING,
                 formatted("a buffer was mapped by thread %d (test-observe-st) and "
                           "has not been unmapped (4096 bytes)",
                           gettid()));
    assert_contains(stall_text, "  - 1 launch of 'next' waits for it\n");
    assert_int_equal(await_wait(GB_WAIT_MAPPING)->thread, gettid());

    /* One stall hides no other. */
    start("cpu", gated_kernel("stuck"), new_buffer(64));
    AWAIT(gate_entries == 1)
    expect_stall(GB_WAIT_KERNEL, "'stuck'");
    assert_contains(stall_text, "Other pending work:\n- a buffer was mapped");
    is_gate_open = true;
    assert_ok(gb_buffer_unmap(data));
    assert_ok(finish(event));
}

static void a_compile_that_never_ends_is_named(void **state)
{
    (void)state;
    start_watched(true, 0, NULL);
    sim_hold(gpu, SIM_COMPILE);
    start_number("sim", new_buffer(64), 0);
    expect_stall(GB_WAIT_COMPILE, "is being compiled or loaded for sim:0, and 1 launch waits");
}

static void a_copy_that_never_ends_is_named(void **state)
{
    (void)state;
    start_watched(true, 0, NULL);
    gb_kernel *quick = quick_kernel("quick");
    sim_hold(gpu, SIM_COPY);
    start("sim", quick, new_buffer_of("0123", 4));
    expect_stall(GB_WAIT_COPY, "'quick' waits for memory to be allocated or copied on sim:0");
}

static void a_submission_that_never_returns_is_named(void **state)
{
    (void)state;
    start_watched(true, 0, NULL);
    gb_kernel *quick = quick_kernel("quick");
    sim_hold(gpu, SIM_SUBMIT);
    start("sim", quick, new_buffer(64));
    await_wait(GB_WAIT_KERNEL);
    expect_stall(GB_WAIT_KERNEL, "1 launch of 'quick' is being handed to sim:0");
}

static void plant_lack_of_memory(const char *tenant, gb_wait_kind kind, const char *line)
{
    gb_kernel *quick = quick_kernel("quick");
    start_as(tenant, GB_PRIORITY_DEFAULT, "sim", gated_kernel("stuck"), new_buffer(3 * MIB));
    AWAIT(gate_entries == 1 && strstr(ask_why(0)->text, "is running") != NULL)
    start_as(tenant, GB_PRIORITY_DEFAULT, "sim", quick, new_buffer(3 * MIB));
    await_wait(kind);
    expect_stall(GB_WAIT_KERNEL, "'stuck'");
    assert_contains(stall_text, line);
}

static void a_wait_for_memory_is_behind_the_kernel_that_has_it(void **state)
{
    (void)state;
    start_watched(true, 0, KEYS("memory.pool_limit", "4MiB"));
    plant_lack_of_memory(NULL, GB_WAIT_MEMORY, "  - 1 launch of 'quick' waits for memory on sim:0");
}

static void a_wait_for_quota_names_the_tenant(void **state)
{
    (void)state;
    start_watched(true, 0, KEYS("tenants", "[{name: '<a>\"', memory_quota: 4MiB}]"));
    plant_lack_of_memory("<a>\"", GB_WAIT_QUOTA,
                         "  - tenant '<a>\"' is at its memory quota on sim:0");
}

static void ignore_grant(gbi_turn *turn)
{
    (void)turn;
}

/* Takes all of the CPU's seats, or gives them back, as urgent work would. */
static void hold_seats(gb_runtime *owner, bool holds)
{
    static gbi_turn *turns;
    turns = holds ? new_scratch(gbi_cpu_count() * sizeof *turns) : turns;
    gbi_enter(owner);
    gbi_sharing_turn_on(&owner->sharing);
    const gbi_owner urgent = {&owner->sharing.default_tenant, GB_PRIORITY_URGENT};
    for (uint32_t i = 0; i < gbi_turns_seat_count(&owner->sharing, 0); i++) {
        if (holds) {
            turns[i] = (gbi_turn){.grant = ignore_grant};
            gbi_turn_request(&turns[i], gbi_flow_of(urgent, owner->devices.all[0]->card), i, 1, 1);
        } else {
            gbi_turn_end(&turns[i], 0);
        }
    }
    gbi_settle(&owner->scheduler, NULL);
    gbi_leave(owner, GB_OK);
}

static void a_turn_that_a_higher_priority_keeps_is_named(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gb_kernel *idle = new_idle_kernel("idle");
    hold_seats(runtime, true);
    gb_event *event = start_bare(idle);
    pass_stall_time();
    hold_seats(runtime, false);
    assert_ok(finish(event));
    assert_int_equal(stall_count, 1);
    assert_contains(stall_text, "\n- 1 launch of tenant 'default' waits for a turn on cpu:0, which "
                                "a higher priority has");
}

/* A member that a loaded machine does not run loses its seats, so this may take several tries. */
static bool is_blamed_on(gb_runtime *other, gb_kernel *kernel)
{
    hold_seats(other, true);
    gb_event *event = start_bare(kernel);
    const bool is_blamed = strstr(ask_why(0)->text, "cpu:0, which another process") != NULL;
    hold_seats(other, false);
    assert_ok(finish(event));
    return is_blamed;
}

static void a_turn_that_another_member_of_the_ledger_keeps_is_named(void **state)
{
    (void)state;
    const char *name = formatted("test-stall-%d", getpid());
    start_watched(false, 0, KEYS("sharing.ledger.name", name));
    gb_policy *policy = NULL;
    gb_runtime *other = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &other));
    gb_policy_destroy(policy);
    unlink(formatted("/dev/shm/gpubridge-u%u-%s", geteuid(), name));
    gb_kernel *idle = new_idle_kernel("idle");
    AWAIT(is_blamed_on(other, idle))
    assert_ok(gb_runtime_destroy(other));
}

static void background_work_that_rests_is_no_stall(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gbi_backoff *backoff = &runtime->sharing.backoffs[0];
    gbi_enter(runtime);
    backoff->phase = GBI_BACKOFF_RESTING;
    gbi_leave(runtime, GB_OK);
    gb_event *event =
        start_as(NULL, GB_PRIORITY_BACKGROUND, "cpu", quick_kernel("quick"), new_buffer(64));
    const bool is_worded = strstr(await_wait(GB_WAIT_REST)->text, "rests while other") != NULL;
    pass_stall_time();
    gbi_enter(runtime);
    backoff->phase = GBI_BACKOFF_FREE;
    gbi_turns_stir(&runtime->sharing, runtime->devices.all[0]->card);
    gbi_settle(&runtime->scheduler, NULL);
    gbi_leave(runtime, GB_OK);
    assert_ok(finish(event));
    assert_true(is_worded);
    assert_int_equal(stall_count, 0);
}

static void a_backoff_before_a_retry_is_no_stall(void **state)
{
    (void)state;
    start_watched(true, 0, KEYS("retry.backoff", "1h", "retry.max_backoff", "1h"));
    gb_kernel *quick = quick_kernel("quick");
    sim_fail(gpu, SIM_SUBMIT, GB_ERROR_TRANSIENT, 0, 1);
    gb_event *event = start("sim", quick, new_buffer(64));
    await_wait(GB_WAIT_REST);
    pass_stall_time();
    assert_ok(gb_event_cancel(event));
    assert_int_equal(stall_count, 0);
}

static atomic_uint steps_allowed;

static gb_status take_step(const gb_call *call)
{
    (void)call;
    const unsigned step = gate_entries++;
    while (!is_gate_open && step >= steps_allowed) {
        gbi_sleep_ns(100000);
    }
    return GB_OK;
}

/* Each call of the kernel's function lasts from one look to the next. */
static void step_through_stall_times(void)
{
    for (unsigned i = 1; i <= 12; i++) {
        AWAIT(gate_entries >= i)
        look();
        steps_allowed = i;
    }
    is_gate_open = true;
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    steps_allowed = 0;
    expect_no_stall();
    assert_string_equal(stall_count + warning_count != 0 ? stall_text : "", "");
}

static void a_long_launch_whose_slices_end_is_no_stall(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("cpu.threads", "1", "sharing.slice", "10us"));
    gb_kernel *slow = register_function("slow", NULL, take_step, NULL);
    assert_ok(gb_launch(slow,
                        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_NO_BLOCK,
                                .range = gb_range_1d(1 << 30), .priority = GB_PRIORITY_LOW),
                        NULL, 0, NULL));
    step_through_stall_times();
}

static void a_long_queue_that_moves_is_no_stall(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("placement.max_concurrent", "1"));
    gb_kernel *slow = register_function("slow", NULL, take_step, NULL);
    for (int i = 0; i < 20; i++) {
        start_bare(slow);
    }
    step_through_stall_times();
}

static void a_flood_behind_a_stall_gives_a_short_report(void **state)
{
    (void)state;
    enum { KERNELS = 10, LAUNCHES = 20000 };
    start_watched(false, 0, NULL);
    gb_kernel *kernels[KERNELS];
    for (int i = 0; i < KERNELS; i++) {
        kernels[i] = quick_kernel(formatted("k%d", i));
    }
    gb_buffer *data = new_buffer(64);
    void *address = NULL;
    assert_ok(gb_buffer_map(data, GB_READ_WRITE, &address));
    for (int i = 0; i < LAUNCHES; i++) {
        assert_ok(gb_launch(kernels[i % KERNELS], GB_DESC(gb_launch_desc, .range = gb_range_1d(1)),
                            GB_ARGS(gb_arg_buffer(data)), NULL));
    }
    expect_stall(GB_WAIT_MAPPING, "mapped");
    assert_contains(stall_text, "  - 2000 launches of 'k3' wait for it\n"
                                "  - 12000 more launches and transfers wait for it\n");
    assert_true(strlen(stall_text) < 512);

    /* The newest work is watched too. */
    start("cpu", gated_kernel("stuck"), new_buffer(64));
    AWAIT(gate_entries == 1)
    expect_stall(GB_WAIT_KERNEL, "'stuck'");
    expect_no_stall();
}

static void an_activity_stalls_unless_it_beats_and_its_name_stays_text(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gb_activity *activity = NULL;
    assert_ok(gb_activity_begin(runtime, HOSTILE, &activity));
    for (int i = 0; i < 17; i++) {
        gb_activity_beat(activity);
        look();
    }
    assert_int_equal(stall_count, 0);
    char own_name[16];
    pthread_getname_np(pthread_self(), own_name, sizeof own_name);
    pthread_setname_np(pthread_self(), "\x1b]0;x\a\n");
    pass_stall_time();
    pthread_setname_np(pthread_self(), own_name);
    assert_int_equal(stall_count, 1);
    assert_contains(stall_text, "the application's '" HOSTILE_AS_PROSE);
    assert_contains(stall_text, "(\\x1b]0;x\\x07\\x0a), has not ended");
    const cJSON *waits = cJSON_GetObjectItem(parse_line(stall_json), "waits");
    assert_contains(string_at(cJSON_GetArrayItem(waits, 0), "name"), "a\"\\\n\x1b[2J<b>");
    assert_string_equal(await_wait(GB_WAIT_ACTIVITY)->name, HOSTILE);
    gb_activity_end(activity);
    assert_int_equal(ask_why(0)->wait_count, 0);
}

static void causes_past_the_limit_are_counted(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    char *long_name = memset(new_scratch(1000), 'n', 999);
    for (int i = 0; i < 1000; i++) {
        assert_ok(gb_activity_begin(runtime, long_name, &(gb_activity *){NULL}));
    }
    const gb_stall_report *report = ask_why(0);
    assert_int_equal(report->wait_count, 128);
    assert_int_equal(strlen(report->waits[0]->name), 127);
    assert_contains(report->text, "Not listed: 872 more.\n");
    pass_stall_time();
    assert_int_equal(stall_count, 1);
}

int run_cause_tests(void)
{
    const struct CMUnitTest tests[] = {
        STALL_TEST(a_stuck_kernel_is_named_once_with_what_waits_for_it),
        STALL_TEST(a_stuck_device_is_noticed_while_other_work_flows),
        STALL_TEST(a_forgotten_mapping_names_its_thread_once_work_needs_it),
        STALL_TEST(a_compile_that_never_ends_is_named),
        STALL_TEST(a_copy_that_never_ends_is_named),
        STALL_TEST(a_submission_that_never_returns_is_named),
        STALL_TEST(a_wait_for_memory_is_behind_the_kernel_that_has_it),
        STALL_TEST(a_wait_for_quota_names_the_tenant),
        STALL_TEST(a_turn_that_a_higher_priority_keeps_is_named),
        STALL_TEST(a_turn_that_another_member_of_the_ledger_keeps_is_named),
        STALL_TEST(background_work_that_rests_is_no_stall),
        STALL_TEST(a_backoff_before_a_retry_is_no_stall),
        STALL_TEST(a_long_launch_whose_slices_end_is_no_stall),
        STALL_TEST(a_long_queue_that_moves_is_no_stall),
        STALL_TEST(a_flood_behind_a_stall_gives_a_short_report),
        STALL_TEST(an_activity_stalls_unless_it_beats_and_its_name_stays_text),
        STALL_TEST(causes_past_the_limit_are_counted),
    };
    return cmocka_run_group_tests_name("causes", tests, NULL, NULL);
}
