/* Who is told of a stall, whatever is stuck; and when the watcher runs at all. */
#include "observe/stall/fixture.h"

#include "support/child.h"
#include "support/folder.h"
#include "support/threads.h"
#include "telemetry/stall/detector.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void callback_at_gate(void *user, gb_status status, const char *message)
{
    (void)user;
    (void)status;
    (void)message;
    wait_at_gate();
}

static void post_callback(void)
{
    gb_event *event = start_on("cpu", new_idle_kernel("idle"), gb_range_1d(1), NULL, 0);
    assert_ok(gb_event_wait(event, PATIENCE_NS));
    assert_ok(gb_event_on_finish(event, callback_at_gate, NULL));
}

static gb_status destroy_status;

static void try_to_destroy(void)
{
    if (stall_count == 0) {
        destroy_status = gb_runtime_destroy(runtime);
    }
}

static void a_stuck_callback_does_not_hold_the_report_back(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    inside_callback = try_to_destroy;
    post_callback();
    AWAIT(gate_entries == 1)
    set_key("stalls.time", "8ms");
    AWAIT(stall_count != 0)
    assert_contains(stall_text, "- a callback has not returned; no progress for ");
    assert_int_equal(destroy_status, GB_ERROR_BUSY);
}

static void a_held_report_waits_for_the_poll_and_is_no_stall_itself(void **state)
{
    (void)state;
    start_watched(false, GB_RUNTIME_HOLD_CALLBACKS, NULL);
    is_gate_open = true;
    post_callback();
    expect_no_stall();
    assert_ok(gb_runtime_poll(runtime));
    assert_true(stall_count == 1 && warning_count == 1);
    assert_contains(stall_text, "- 1 callback is held, and gb_runtime_poll has not been called");

    assert_ok(gb_activity_begin(runtime, "work", &(gb_activity *){NULL}));
    expect_no_stall();
    expect_no_stall();
    stop_machine();
    assert_int_equal(stall_count, 2);
}

static gb_status log_under_the_lock(void *user, unsigned index)
{
    (void)index;
    return gb_runtime_set_policy(runtime, user);
}

static void a_log_function_that_keeps_the_lock_is_reported(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("log.level", "info"));
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, "stalls.time", "1ms"));
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    gbi_bell_ring(&runtime->context.work_bell);
    log_waits_at_gate = true;
    test_thread *thread = thread_begin(log_under_the_lock, policy);
    AWAIT(stall_count != 0)
    is_gate_open = true;
    assert_ok(thread_end(thread));
    gb_policy_destroy(policy);
    assert_contains(stall_text, "- some thread keeps the runtime locked");
}

static void open_gate(void)
{
    is_gate_open = true;
}

static void the_watcher_sleeps_until_there_is_work_and_outlasts_a_stuck_destroy(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("stalls.time", "8ms"));
    assert_true(runtime->context.work_bell.is_armed);
    inside_callback = open_gate;
    start_as(NULL, GB_PRIORITY_DEFAULT, "cpu", gated_kernel("stuck"), new_buffer(64));
    stop_machine();
    assert_true(stall_count != 0);
}

static void without_a_callback_or_a_time_no_thread_starts_and_reports_still_come(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    start_as(NULL, GB_PRIORITY_DEFAULT, "cpu", gated_kernel("stuck"), new_buffer(64));
    AWAIT(gate_entries == 1)
    assert_string_equal(ask_why(0)->text, "Pending work:\n- kernel 'stuck' is running on cpu:0\n");
    assert_false(runtime->context.stalls->has_thread);
    set_key("stalls.time", "1h");
    assert_true(runtime->context.stalls->has_thread);
}

static void a_callback_is_enough_to_be_watched_unless_the_time_is_zero(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("stalls.time", "auto"));
    assert_int_equal(runtime->context.stalls->time_ns, 30000000000);
    stop_machine();
    start_watched(false, 0, KEYS("stalls.time", "0"));
    assert_false(runtime->context.stalls->has_thread);
}

/* The `type` of each line that is not a sample or a finding. */
static const char *types_in(const char *path)
{
    char *contents = NULL;
    size_t size_bytes = 0;
    assert_ok(gbi_file_read(path, MIB, &contents, &size_bytes));
    char *lines = formatted("%s", contents);
    free(contents);
    const char *types = "";
    for (char *line; (line = strsep(&lines, "\n")) != NULL && *line != '\0';) {
        const char *type = string_at(parse_line(line), "type");
        if (strcmp(type, "sample") != 0 && strcmp(type, "finding") != 0) {
            types = formatted("%s%s ", types, type);
        }
    }
    return types;
}

static void stall_and_recover(void)
{
    gb_activity *activity = NULL;
    assert_ok(gb_activity_begin(runtime, HOSTILE, &activity));
    expect_stall(GB_WAIT_ACTIVITY, "has not ended");
    gb_activity_end(activity);
}

static void a_stall_and_its_end_are_in_the_file_with_or_without_sampling(void **state)
{
    (void)state;
    for (int samples = 0; samples < 2; samples++) {
        const char *path = in_test_folder(samples ? "on.jsonl" : "off.jsonl");
        start_watched(false, 0,
                      KEYS("monitor.enabled", samples ? "true" : "false", "monitor.file", path));
        stall_count = 0;
        assert_int_equal(gbi_file_exists(path), samples);
        stall_and_recover();
        assert_string_equal(types_in(path), "header stall ");
        stop_machine();
        assert_string_equal(types_in(path), "header stall stall_end end ");
    }
    assert_string_equal(types_in(SAMPLE), "stall stall_end ");
}

static void exit_at_once(void)
{
    exit(0);
}

/* An exit handler that outlasts the stall time, and may destroy the runtime. */
static void tear_host_down(void)
{
    const unsigned before = stall_count;
    pass_stall_time();
    if (stall_count != before || gb_runtime_destroy(runtime) != GB_OK) {
        _exit(1);
    }
}

int run_exiting_child(const char *from, const char *samples, const char *path)
{
    start_watched(false, 0, KEYS("monitor.enabled", samples, "monitor.file", path));
    if (strcmp(from, "callback") == 0) {
        inside_callback = exit_at_once;
        assert_ok(gb_activity_begin(runtime, "stuck", &(gb_activity *){NULL}));
        set_key("stalls.time", "8ms");
        AWAIT(false)
    }
    stall_and_recover();
    assert_ok(gb_activity_begin(runtime, "heartbeat", &(gb_activity *){NULL}));
    return atexit(tear_host_down);
}

static void exit_ends_the_watching_and_the_file(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        char *path = in_test_folder(formatted("%d.jsonl", i));
        char *from = i < 2 ? "main" : "callback";
        assert_child_succeeds(
            start_own_program((char *[]){"exiting", from, i % 2 ? "true" : "false", path, NULL}));
        assert_string_equal(types_in(path),
                            i < 2 ? "header stall stall_end end " : "header stall end ");
    }
}

static void a_full_disk_costs_only_the_record(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("monitor.file", "/dev/full"));
    stall_and_recover();
    assert_int_equal(warning_count, 1);
}

static void bad_calls_are_refused(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gb_stall_report *report = NULL;
    gb_activity *activity = NULL;
    assert_fails(gb_stall_report_create(NULL, 0, &report), GB_ERROR_INVALID_ARGUMENT, "runtime");
    assert_fails(gb_stall_report_create(runtime, 0, NULL), GB_ERROR_INVALID_ARGUMENT, "report");
    assert_fails(gb_stall_report_create(runtime, 2, &report), GB_ERROR_INVALID_ARGUMENT, "bit");
    assert_fails(gb_activity_begin(runtime, NULL, &activity), GB_ERROR_INVALID_ARGUMENT, "name");
    gb_stall_report_free(report);
    gb_activity_beat(activity);
    gb_activity_end(activity);
    assert_string_equal(gb_wait_kind_name((gb_wait_kind)0), "unknown");
}

static void a_forked_child_gets_no_report(void **state)
{
    (void)state;
    skip_if_threads_make_a_fork_unsafe();
    start_watched(false, 0, NULL);
    gb_stall_report *report = NULL;
    gb_activity *activity = NULL;
    assert_ok(gb_activity_begin(runtime, "work", &activity));
    const pid_t child = fork();
    if (child == 0) {
        gb_activity_end(activity);
        _exit(gb_stall_report_create(runtime, 0, &report) != GB_ERROR_FORKED);
    }
    assert_child_succeeds(child);
}

int run_delivery_tests(void)
{
    const struct CMUnitTest tests[] = {
        STALL_TEST(a_stuck_callback_does_not_hold_the_report_back),
        STALL_TEST(a_held_report_waits_for_the_poll_and_is_no_stall_itself),
        STALL_TEST(a_log_function_that_keeps_the_lock_is_reported),
        STALL_TEST(the_watcher_sleeps_until_there_is_work_and_outlasts_a_stuck_destroy),
        STALL_TEST(without_a_callback_or_a_time_no_thread_starts_and_reports_still_come),
        STALL_TEST(a_callback_is_enough_to_be_watched_unless_the_time_is_zero),
        STALL_TEST(a_stall_and_its_end_are_in_the_file_with_or_without_sampling),
        STALL_TEST(exit_ends_the_watching_and_the_file),
        STALL_TEST(a_full_disk_costs_only_the_record),
        STALL_TEST(bad_calls_are_refused),
        STALL_TEST(a_forked_child_gets_no_report),
    };
    return cmocka_run_group_tests_name("delivery", tests, NULL, NULL);
}
