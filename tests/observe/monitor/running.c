/* The monitor on its own thread, in a real process. */
#include "observe/monitor/fixture.h"
#include "share/load/mock_nvml.h"
#include "support/child.h"
#include "support/threads.h"
#include "telemetry/resources/resources.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool is_over;

static const char *policy_for(const char *interval)
{
    return formatted("monitor: {enabled: true, interval: %s, file: %s}", interval,
                     in_test_folder("run.jsonl"));
}

/* It uses no assertion, so that a child can. */
static gb_runtime *create_monitored(const char *pattern, uint32_t flags)
{
    gb_policy *policy = NULL;
    gb_runtime *made = NULL;
    if (gb_policy_parse(
            "{backends: [cpu], monitor: {enabled: true, interval: 10ms}, log: {level: info}}",
            &policy) == GB_OK &&
        gb_policy_set(policy, "monitor.file", pattern) == GB_OK) {
        (void)gb_runtime_create(
            GB_DESC(gb_runtime_desc, .policy = policy, .log = keep_log, .flags = flags), &made);
    }
    gb_policy_destroy(policy);
    return made;
}

static bool report_has(gb_runtime *monitored, const char *words)
{
    char text[16384];
    size_t length = 0;
    return gb_monitor_format(monitored, text, sizeof text, &length) == GB_OK &&
           strstr(text, words) != NULL;
}

static bool await_words(gb_runtime *monitored, const char *words)
{
    const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
    while (!report_has(monitored, words) && gbi_now_ns() < deadline_ns) {
        gbi_sleep_ns(5000000);
    }
    return report_has(monitored, words);
}

static void the_monitor_is_off_unless_the_policy_says_otherwise(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    const char *path = "";
    size_t length = 0;
    assert_ok(gb_monitor_get_file(runtime, &path));
    assert_null(path);
    assert_fails(gb_monitor_format(runtime, NULL, 0, &length), GB_ERROR_UNSUPPORTED,
                 "monitor.enabled");
}

static void a_short_healthy_run_raises_nothing_and_has_its_report(void **state)
{
    (void)state;
    start_with_gpu(NULL, policy_for("1h"));
    gb_buffer *buffer = new_buffer(4096);
    assert_ok(finish(start_number("sim", buffer, 1)));
    assert_numbered(buffer, 1);
    const char *path = NULL;
    assert_ok(gb_monitor_get_file(runtime, &path));
    assert_string_equal(path, in_test_folder("run.jsonl"));
    char start[10];
    size_t length = 0;
    assert_ok(gb_monitor_format(runtime, start, sizeof start, &length));
    assert_string_equal(start, "Resources");
    assert_true(length > sizeof start);
    assert_fails(gb_monitor_format(runtime, NULL, 1, &length), GB_ERROR_INVALID_ARGUMENT, "text");
    stop_machine();

    const cJSON *records = records_of(in_test_folder("run.jsonl"));
    const cJSON *end = last_of(records, "end");
    assert_string_equal(string_in(records, "0.gpus.0.selector"), "sim:0");
    assert_near(number_in(records, "0.pid"), getpid());
    assert_string_equal(string_in(end, "reason"), "destroy");
    assert_true(number_in(end, "memory_resident.max") > 0 &&
                number_in(end, "thread_count.max") >= 2);
    assert_null(item_at(end, "gpus.0.utilization"));
    /* A loaded machine can truly hold a copy up, and other tests can truly fill the cgroup. */
    const bool is_excused =
        number_in(end, "t") >= 0.24 ||
        number_in(end, "memory_used.max") >= 0.89 * number_in(end, "memory_limit");
    assert_string_equal(is_excused ? "" : findings_in(records), "");
    assert_contains(text_of(in_test_folder("run.txt")), GBI_MONITOR_THREAD);
}

static gb_status spin_on(void *core, unsigned index)
{
    (void)index;
    pthread_setname_np(pthread_self(), "a) (\n\x1b[1m");
    sched_setaffinity(0, sizeof(cpu_set_t), core);
    while (!is_over) {
        gbi_relax();
    }
    return GB_OK;
}

static void real_threads_on_one_core_are_named(void **state)
{
    (void)state;
    assert_ok(try_start(policy_for("100ms")));
    const int core = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)core, &one);
    is_over = false;
    test_thread *threads[] = {thread_begin(spin_on, &one), thread_begin(spin_on, &one)};
    const bool is_named = await_words(runtime, "were crowded");
    is_over = true;
    assert_ok(thread_end(threads[0]));
    assert_ok(thread_end(threads[1]));
    assert_true(is_named);
    stop_machine();
    assert_contains(findings_in(records_of(in_test_folder("run.jsonl"))), "crowded_threads ");
    const char *text = text_of(in_test_folder("run.jsonl"));
    assert_contains(text, "a) (\\\\x0a\\\\x1b[1m");
    assert_contains(text, formatted("were crowded on core %d for", core));
}

static gb_status work_when_told(void *ends, unsigned index)
{
    (void)index;
    pthread_setname_np(pthread_self(), "sleeper");
    char told = 0;
    const bool is_told = read(*(int *)ends, &told, 1) == 1;
    for (const uint64_t start_ns = gbi_thread_cpu_ns(); gbi_thread_cpu_ns() - start_ns < 2000000;) {
    }
    pthread_setname_np(pthread_self(), "worked");
    return is_told && read(*(int *)ends, &told, 1) == 1 ? GB_OK : GB_ERROR_SYSTEM;
}

/* Its files are read one after another, so only a second sight has all that it did before sleeping.
 */
static const gbi_followed *await_sleeper(gbi_threads *threads, const char *name)
{
    unsigned sights = 0;
    for (const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS); gbi_now_ns() < deadline_ns;
         gbi_sleep_ns(1000000)) {
        gbi_threads_read(threads, "", (gbi_stretch){.seconds = 1});
        for (size_t i = 0; i < threads->live_count; i++) {
            const gbi_followed *thread = threads->live[i];
            if (strcmp(thread->name, name) == 0 && thread->state == 'S' &&
                thread->gains[GBI_RUN_NS] == 0 && ++sights == 2) {
                return thread;
            }
        }
    }
    fail_test("no thread called %s has gone to sleep", name);
}

static void a_real_thread_is_followed_through_sleep_work_and_its_end(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    test_thread *worker = thread_begin(work_when_told, ends);
    gbi_threads threads = {0};
    const gbi_followed *followed = await_sleeper(&threads, "sleeper");
    assert_true(gbi_task_cpu_ns(followed->id) > 0);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_ptr_equal(await_sleeper(&threads, "worked"), followed);
    assert_true(followed->totals[GBI_VOLUNTARY_SWITCHES] >= 1);
    assert_true(!followed->knows_wait || followed->totals[GBI_RUN_NS] >= 2000000);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_ok(thread_end(worker));
    for (const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS); !followed->has_ended;) {
        assert_true(gbi_now_ns() < deadline_ns);
        gbi_threads_read(&threads, "", (gbi_stretch){.seconds = 1});
    }
    gbi_threads_finish(&threads);
    close(ends[0]);
    close(ends[1]);
}

static void a_job_that_waits_on_a_slow_link_is_named(void **state)
{
    (void)state;
    start_with_gpu(&(sim_desc){.paced = true, .link_latency_ns = 50000000}, policy_for("50ms"));
    gb_buffer *source = new_buffer(4096);
    gb_buffer *target = new_buffer(4096);
    const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
    while (!report_has(runtime, "Copies cost more than their kernels on sim:0")) {
        assert_true(gbi_now_ns() < deadline_ns);
        assert_ok(gb_buffer_write(source, 0, new_random(4096, 1), 4096));
        assert_ok(finish(start_blend("sim", source, target, 1)));
        (void)contents_of(target);
    }
    stop_machine();
    assert_contains(findings_in(records_of(in_test_folder("run.jsonl"))), "copy_bound ");
}

static void a_sensor_is_read_and_one_that_hangs_holds_no_sample_up(void **state)
{
    (void)state;
    void *library = NULL;
    assert_ok(gbi_library_open(MOCK_NVML, &library));
    mock_nvml *nvml = dlsym(library, "mock_nvml_state");
    *nvml = (mock_nvml){.cards = {{.address = "0000:02:00.0", .percent = 40, .reasons = 0x45}}};
    start_with_gpu(&(sim_desc){.card = {.has_pci = true, .pci = {0, 2, 0, 0}}}, "");
    const gbi_system system = {.root = test_folder(), .nvml_library = MOCK_NVML};
    gbi_gpu_reader reader;
    gbi_gpu_reader_init(&reader, &runtime->devices, &system);
    gbi_gpu_reading *gpus = host.instant.gpus;
    gbi_gpu_reader_consult_books(&reader, gpus, PATIENCE_NS);
    begin_run();
    nvml->is_hung = true;
    gbi_gpu_reader_add_sensors(&reader, gpus, 1000);
    gbi_gpu_reader_add_sensors(&reader, gpus, PATIENCE_NS);
    const double while_hung = gpus[1].sensor.total;
    nvml->is_hung = false;
    assert_true(gbi_gpu_reader_await(&reader, PATIENCE_NS));
    gbi_gpu_reader_add_sensors(&reader, gpus, PATIENCE_NS);
    gbi_gpu_reader_finish(&reader);
    assert_near(while_hung, GB_LOAD_UNKNOWN);
    assert_int_equal(nvml->users, 0);
    assert_int_equal(gpus[1].sensor.slowed_by, GBI_SLOWED_BY_HEAT | GBI_SLOWED_BY_POWER);
    pass_samples(1);
    const cJSON *gpu =
        item_at(last_of(records_of(in_test_folder("run.jsonl")), "sample"), "gpus.0");
    assert_near(number_in(gpu, "utilization"), 0.4);
    assert_near(number_in(gpu, "memory_used"), 3 * GIB);
    assert_near(number_in(gpu, "temperature"), 61);
    assert_near(number_in(gpu, "power"), 250.5);
    assert_near(number_in(gpu, "throttled"), 1);
}

static void a_kernel_has_its_time_while_it_runs(void **state)
{
    (void)state;
    sim_device *device = start_with_gpu(NULL, "");
    gbi_gpu_reader reader;
    gbi_gpu_reader_init(&reader, &runtime->devices, &runtime->meter.system);
    gbi_gpu_reading *gpus = host.instant.gpus;
    const uint64_t began_at_ns = gbi_now_ns();
    sim_hold(device, SIM_LAUNCH);
    gb_event *event = start_number("sim", new_buffer(4096), 1);
    while (gpus[1].kernel_ns < 2000000 && gbi_now_ns() - began_at_ns < PATIENCE_NS) {
        gbi_sleep_ns(1000000);
        gbi_gpu_reader_consult_books(&reader, gpus, PATIENCE_NS);
    }
    const uint64_t while_running_ns = gpus[1].kernel_ns;
    sim_release(device, SIM_LAUNCH);
    assert_ok(finish(event));
    assert_ok(finish(start_number("cpu", new_buffer(4096), 1)));
    gbi_gpu_reader_consult_books(&reader, gpus, PATIENCE_NS);
    gbi_gpu_reader_finish(&reader);
    assert_true(while_running_ns >= 2000000);
    assert_in_range(gpus[1].kernel_ns, while_running_ns, gbi_now_ns() - began_at_ns);
    assert_int_equal(gpus[0].launches, 1);
    assert_null(gpus[0].selector);
}

static void a_runtime_whose_lock_is_kept_is_sampled_and_has_its_end_at_exit(void **state)
{
    (void)state;
    start_with_gpu(NULL, policy_for("10ms"));
    gbi_enter(runtime);
    const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
    unsigned growths = 0;
    for (uint64_t size_bytes = 0; growths < 4 && gbi_now_ns() < deadline_ns;) {
        gbi_sleep_ns(1000000);
        const uint64_t before_bytes = size_bytes;
        size_bytes = gbi_report_size_bytes(runtime->report);
        growths += size_bytes != before_bytes;
    }
    gbi_resources_stop_at_exit(runtime->resources);
    gbi_leave(runtime, GB_OK);
    stop_machine();
    assert_int_equal(growths, 4);
    const cJSON *end = last_of(records_of(in_test_folder("run.jsonl")), "end");
    assert_string_equal(string_in(end, "reason"), "exit");
    assert_string_equal(string_in(end, "gpus.0.selector"), "sim:0");
}

static void with_no_file_or_no_room_the_report_goes_to_the_log(void **state)
{
    (void)state;
    const char *const patterns[] = {"none", "/dev/full", in_test_folder("no/such/folder.jsonl")};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        logged[0] = '\0';
        runtime = create_monitored(patterns[i], i == 0 ? GB_RUNTIME_HOLD_CALLBACKS : 0);
        assert_non_null(runtime);
        assert_true(await_words(runtime, "CPU, in cores"));
        stop_machine();
        assert_contains(logged, "info: CPU, in cores");
        const char *warning = strstr(logged, "warn: the monitor cannot");
        assert_true(i == 0 ? warning == NULL
                           : warning != NULL && strstr(warning + 1, "warn: the monitor") == NULL);
    }
    assert_int_equal(test_folder_files().count, 0);
}

/* The child exits with its parent's runtime, and one of its own, still alive. */
static bool fork_another(const char *pattern)
{
    const pid_t child = fork();
    if (child == 0) {
        exit(create_monitored(pattern, 0) == NULL);
    }
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0;
}

int run_monitored_child(const char *fate, const char *pattern)
{
    runtime = create_monitored(pattern, 0);
    if (runtime == NULL || !await_words(runtime, "CPU, in cores")) {
        return 1;
    }
    while (strcmp(fate, "die") == 0) {
        if (gbi_report_size_bytes(runtime->report) > 2 * KIB) {
            gbi_lock(&runtime->report->lock);
            raise(SIGKILL);
        }
        gbi_sleep_ns(1000000);
    }
    return strcmp(fate, "fork") == 0 && !fork_another(pattern);
}

static pid_t start_child(char *fate)
{
    return start_own_program((char *[]){"monitored", fate, in_test_folder("run.jsonl"), NULL});
}

static void each_rank_ends_its_own_file_at_exit(void **state)
{
    (void)state;
    setenv("SLURM_NTASKS", "2", 1);
    pid_t children[2];
    for (int rank = 0; rank < 2; rank++) {
        setenv("SLURM_PROCID", formatted("%d", rank), 1);
        children[rank] = start_child("exit");
    }
    for (int rank = 0; rank < 2; rank++) {
        assert_child_succeeds(children[rank]);
        const cJSON *records = records_of(in_test_folder(formatted("run.rank%d.jsonl", rank)));
        assert_near(number_in(records, "0.rank"), rank);
        assert_int_equal(count_of(records, "end"), 1);
        assert_string_equal(string_in(last_of(records, "end"), "reason"), "exit");
        assert_contains(text_of(in_test_folder(formatted("run.rank%d.txt", rank))),
                        formatted("rank %d of 2", rank));
    }
}

static void a_killed_process_leaves_its_samples(void **state)
{
    (void)state;
    int status = 0;
    assert_true(waitpid(start_child("die"), &status, 0) > 0 && WIFSIGNALED(status));
    const cJSON *records = records_of(in_test_folder("run.jsonl"));
    assert_true(count_of(records, "sample") > 0);
    assert_null(last_of(records, "end"));
}

static void a_forked_child_leaves_its_parents_file_alone(void **state)
{
    (void)state;
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    skip(); /* neither can follow a fork with threads */
#endif
    const pid_t parent = start_child("fork");
    assert_child_succeeds(parent);
    const cJSON *first = records_of(in_test_folder("run.jsonl"));
    const cJSON *second = records_of(in_test_folder("run.2.jsonl"));
    assert_near(number_in(first, "0.pid"), parent);
    assert_true(number_in(second, "0.pid") != parent);
    assert_true(count_of(first, "end") == 1 && count_of(second, "end") == 1);
}

static void two_runtimes_have_a_file_each(void **state)
{
    (void)state;
    assert_ok(try_start(policy_for("10ms")));
    gb_runtime *other = create_monitored(in_test_folder("run.jsonl"), 0);
    assert_non_null(other);
    static const char stall[] = "{\"type\":\"stall\",\"t\":0}\n";
    gbi_report_append(other->report, stall, strlen(stall));
    assert_ok(gb_runtime_destroy(other));
    stop_machine();
    assert_int_equal(count_of(records_of(in_test_folder("run.jsonl")), "stall"), 0);
    assert_int_equal(count_of(records_of(in_test_folder("run.2.jsonl")), "stall"), 1);
    assert_contains(text_of(in_test_folder("run.2.txt")), "Work stalled");
}

int run_running_tests(void)
{
    const struct CMUnitTest tests[] = {
        MONITOR_TEST(the_monitor_is_off_unless_the_policy_says_otherwise),
        MONITOR_TEST(a_short_healthy_run_raises_nothing_and_has_its_report),
        MONITOR_TEST(real_threads_on_one_core_are_named),
        MONITOR_TEST(a_real_thread_is_followed_through_sleep_work_and_its_end),
        MONITOR_TEST(a_job_that_waits_on_a_slow_link_is_named),
        MONITOR_TEST(a_sensor_is_read_and_one_that_hangs_holds_no_sample_up),
        MONITOR_TEST(a_kernel_has_its_time_while_it_runs),
        MONITOR_TEST(a_runtime_whose_lock_is_kept_is_sampled_and_has_its_end_at_exit),
        MONITOR_TEST(with_no_file_or_no_room_the_report_goes_to_the_log),
        MONITOR_TEST(each_rank_ends_its_own_file_at_exit),
        MONITOR_TEST(a_killed_process_leaves_its_samples),
        MONITOR_TEST(a_forked_child_leaves_its_parents_file_alone),
        MONITOR_TEST(two_runtimes_have_a_file_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
