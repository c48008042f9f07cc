/* The library as a guest in its host's process: its threads, its idleness, and exit and fork. */
#include "sim/machine.h"

#include "support/child.h"
#include "support/threads.h"

#include <dirent.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIM_POLICY "{backends: [sim, cpu], plugins: {path: ['" TEST_PLUGINS "']}}"

/* Of the threads whose names start with "gb-". */
typedef struct census {
    unsigned threads;
    unsigned asleep;
    unsigned deaf; /* with SIGINT, SIGTERM and SIGCHLD blocked */
    unsigned long long switches;
} census;

static void count_thread(FILE *status, census *total)
{
    const unsigned long long signals =
        1ULL << (SIGINT - 1) | 1ULL << (SIGTERM - 1) | 1ULL << (SIGCHLD - 1);
    char line[256];
    if (fgets(line, sizeof line, status) == NULL || strstr(line, "Name:\tgb-") != line) {
        return;
    }
    total->threads++;
    while (fgets(line, sizeof line, status) != NULL) {
        const char *value = strchr(line, '\t');
        total->asleep += strstr(line, "State:\tS") == line;
        if (strstr(line, "SigBlk:") == line) {
            total->deaf += (strtoull(value, NULL, 16) & signals) == signals;
        } else if (strstr(line, "voluntary_ctxt_switches:") != NULL) {
            total->switches += strtoull(value, NULL, 10);
        }
    }
}

static census take_census(void)
{
    census total = {0};
    DIR *threads = opendir("/proc/self/task");
    if (threads == NULL) {
        fail_test("cannot list the threads");
    }
    for (const struct dirent *entry; (entry = readdir(threads)) != NULL;) {
        char path[300];
        snprintf(path, sizeof path, "/proc/self/task/%s/status", entry->d_name);
        FILE *status = fopen(path, "r");
        if (status != NULL) {
            count_thread(status, &total);
            fclose(status);
        }
    }
    closedir(threads);
    return total;
}

static void ignore_result(void *user, gb_status status, const char *message)
{
    (void)user;
    (void)status;
    (void)message;
}

static void keep_every_kind_of_thread_busy(void)
{
    start_with_gpu(NULL, "");
    gb_buffer *source = new_buffer_of(new_random(4 * MIB, 1), 4 * MIB);
    gb_buffer *target = new_buffer(4 * MIB);
    start_blend("sim", source, target, 1);
    assert_ok(gb_event_on_finish(start_blend("cpu", source, target, 2), ignore_result, NULL));
    assert_ok(gb_runtime_wait(runtime, GB_WAIT_FOREVER));
}

/* A thread that spins is never asleep, and one that polls keeps switching. */
static void an_idle_runtime_has_every_thread_asleep_for_good(void **state)
{
    (void)state;
    keep_every_kind_of_thread_busy();
    census before = take_census();
    for (int tries = 0; tries < 100; tries++) {
        usleep(300000);
        const census after = take_census();
        if (after.asleep == after.threads && after.switches == before.switches) {
            assert_in_range(after.threads, 5, 5000);
            assert_int_equal(after.deaf, after.threads);
            return;
        }
        before = after;
    }
    fail_test("%u of %u threads are asleep, and some keep waking", before.asleep, before.threads);
}

static void destroying_a_runtime_leaves_no_thread(void **state)
{
    (void)state;
    keep_every_kind_of_thread_busy();
    stop_machine();
    /* A joined thread can stay listed for a moment. */
    for (int tries = 0; tries < 1000 && take_census().threads != 0; tries++) {
        usleep(10000);
    }
    assert_int_equal(take_census().threads, 0);
}

static void one_cpu_thread_means_the_callers_alone(void **state)
{
    (void)state;
    assert_ok(try_start("{backends: [cpu], cpu: {threads: 1}}"));
    gb_buffer *target = new_buffer(16 * MIB);
    assert_ok(gb_event_poll(start_number("cpu", target, 5)));
    assert_numbered(target, 5);
    assert_int_equal(take_census().threads, 0);
}

static gb_status create_with_plugin(gb_runtime **made)
{
    gb_policy *policy = NULL;
    gb_policy_parse(SIM_POLICY, &policy);
    const gb_status status = gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), made);
    gb_policy_destroy(policy);
    return status;
}

static void a_forked_child_goes_without_the_backends_that_its_parent_started(void **state)
{
    (void)state;
    skip_if_threads_make_a_fork_unsafe();
    assert_ok(create_with_plugin(&runtime));
    assert_int_equal(gb_device_count(runtime), 4);
    const pid_t child = fork();
    if (child == 0) {
        gb_runtime *own = NULL;
        gb_backend_info sim = {.struct_size = sizeof sim};
        _exit(create_with_plugin(&own) != GB_OK || gb_device_count(own) != 1 ||
              gb_backend_get_info(own, 0, &sim) != GB_OK || sim.unavailable_reason == NULL ||
              strstr(sim.unavailable_reason, "fork") == NULL);
    }
    assert_child_succeeds(child);
}

static float results[1000];

static void collect_results(void)
{
    _exit(gb_runtime_destroy(runtime) != GB_OK || results[999] != 200);
}

static void exit_with_results_to_collect(bool takes_turns)
{
    static float ones[COUNT_OF(results)];
    for (size_t i = 0; i < COUNT_OF(ones); i++) {
        ones[i] = 1;
    }
    alarm(120);
    atexit(collect_results);
    assert_ok(create_with_plugin(&runtime));
    gb_buffer *x = new_wrap(ones, sizeof ones, GB_READ);
    gb_buffer *y = new_wrap(results, sizeof results, GB_READ_WRITE);
    for (int i = 0; i < 200; i++) {
        const gb_priority priority = i % 3 != 0 ? GB_PRIORITY_LOW : GB_PRIORITY_HIGH;
        assert_ok(gb_launch(kernel_named("saxpy"),
                            GB_DESC(gb_launch_desc, .device = i % 2 != 0 ? "sim:1" : "cpu",
                                    .flags = takes_turns ? GB_LAUNCH_NO_BLOCK : 0,
                                    .priority = takes_turns ? priority : GB_PRIORITY_DEFAULT),
                            GB_ARGS(gb_arg_f32(1), gb_arg_buffer(x), gb_arg_buffer(y)), NULL));
    }
    exit(1);
}

static void the_hosts_exit_handler_still_gets_the_results_of_work_in_flight(void **state)
{
    (void)state;
    for (int takes_turns = 0; takes_turns < 2; takes_turns++) {
        char *const arguments[] = {"test-runtime-guest", "exit", takes_turns ? "turns" : NULL,
                                   NULL};
        pid_t child = 0;
        assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
        assert_child_succeeds(child);
    }
}

typedef struct habits {
    int processors;
    int rounding;
    int policy;
} habits;

static gb_status note_habits(const gb_call *call)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    *(habits *)call->user = (habits){CPU_COUNT(&allowed), fegetround(), sched_getscheduler(0)};
    return GB_OK;
}

static gb_status launch_from_an_odd_thread(void *user, unsigned index)
{
    (void)index;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    fesetround(FE_UPWARD);
    return gb_launch(user,
                     GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_NO_BLOCK, .range = gb_range_1d(1)),
                     NULL, 0, NULL);
}

static void threads_do_not_take_after_the_one_that_first_needed_them(void **state)
{
    (void)state;
    habits wanted;
    habits got;
    note_habits(&(gb_call){.user = &wanted});
    assert_ok(try_start("backends: [cpu]"));
    gb_kernel *kernel = register_function("habits", NULL, note_habits, &got);
    assert_ok(thread_end(thread_begin(launch_from_an_odd_thread, kernel)));
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_same_bytes(&got, &wanted, sizeof got);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "exit") == 0) {
        exit_with_results_to_collect(argc > 2);
    }
    const struct CMUnitTest tests[] = {
        TEST(one_cpu_thread_means_the_callers_alone),
        TEST(a_forked_child_goes_without_the_backends_that_its_parent_started),
        TEST(an_idle_runtime_has_every_thread_asleep_for_good),
        TEST(destroying_a_runtime_leaves_no_thread),
        TEST(the_hosts_exit_handler_still_gets_the_results_of_work_in_flight),
        TEST(threads_do_not_take_after_the_one_that_first_needed_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
