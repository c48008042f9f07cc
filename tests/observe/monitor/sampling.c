/* The figures that samples of a made-up machine give. */
#include "observe/monitor/fixture.h"

#include <stdlib.h>
#include <unistd.h>

static const cJSON *latest(const char *type)
{
    return last_of(records_of(in_test_folder("run.jsonl")), type);
}

static void a_sample_has_what_each_thread_and_core_did_since_the_last(void **state)
{
    (void)state;
    host.threads[0] =
        (made_up_thread){7, "light", "0-3", .cpu = 0.25, .run_ns = 9000000000, .slices = 50};
    host.threads[1] = (made_up_thread){8, "heavy", "1,3", .cpu = 0.5, .waiting = 0.125};
    host.threads[2] = (made_up_thread){9, "asleep", "0-3", .cpu = 0};
    host.busy[2] = 0.3;
    begin_run();
    pass_seconds(2);
    const cJSON *sample = latest("sample");
    assert_near(number_in(sample, "t"), 2);
    assert_near(number_in(sample, "cpu"), 0.75);
    assert_near(number_in(sample, "thread_count"), 3);
    assert_near(number_in(sample, "cores.2.id"), 2);
    assert_near(number_in(sample, "cores.2.busy"), 0.3);
    assert_near(number_in(sample, "memory_resident"), GIB);
    assert_near(number_in(sample, "memory_used"), 4 * GIB);
    assert_near(number_in(sample, "memory_limit"), 16 * GIB);
    assert_null(item_at(sample, "throttled"));
    assert_string_equal(string_in(sample, "threads.0.name"), "heavy");
    assert_string_equal(string_in(sample, "threads.0.affinity"), "1,3");
    assert_near(number_in(sample, "threads.0.waiting"), 0.125);
    const cJSON *light = item_at(sample, "threads.1");
    assert_near(number_in(light, "tid"), 7);
    assert_string_equal(string_in(light, "state"), "S");
    assert_near(number_in(light, "cpu"), 0.25);
    assert_near(number_in(light, "core"), 3);
    assert_near(number_in(light, "voluntary_switches"), 7);
    assert_near(number_in(light, "involuntary_switches"), 3);
    assert_near(number_in(light, "minor_faults"), 100);
    assert_near(number_in(light, "major_faults"), 1);
    assert_null(item_at(sample, "threads.2"));
}

static void the_mean_is_over_time_and_a_brief_sample_sets_no_extreme(void **state)
{
    (void)state;
    host.threads[0] = (made_up_thread){7, "main", "0-3", .cpu = 0.2};
    begin_run();
    pass_seconds(1);
    host.threads[0].cpu = 0.6;
    pass_seconds(3);
    host.threads[0].cpu = 1;
    host.resident_bytes = 2 * GIB;
    end_run();
    const cJSON *end = latest("end");
    assert_near(number_in(end, "cpu.min"), 0.2);
    assert_near(number_in(end, "cpu.mean"), 0.5);
    assert_near(number_in(end, "cpu.max"), 0.6);
    assert_near(number_in(end, "threads.0.cpu_seconds"), 2.001);
    assert_near(number_in(end, "memory_resident.max"), 2 * GIB);
    assert_contains(text_of(in_test_folder("run.txt")),
                    "CPU, in cores                             0.20        0.50        0.60\n");
}

static void a_name_stays_text_whatever_it_holds(void **state)
{
    (void)state;
    static const char name[] = ") (R 9\n\"\\\x1b[2J";
    host.threads[0] = (made_up_thread){7, name, "0", .cpu = 0.5, .never_sleeps = true};
    host.threads[1] = (made_up_thread){8, "cut \xe2\x82", "0", .cpu = 0.4, .never_sleeps = true};
    begin_run();
    pass_samples(2);
    assert_string_equal(string_in(latest("sample"), "threads.0.name"), name);
    assert_near(number_in(latest("sample"), "threads.0.minor_faults"), 100);
    assert_string_equal(string_in(latest("sample"), "threads.1.name"),
                        "cut \xef\xbf\xbd\xef\xbf\xbd");
    const char *text = text_of(in_test_folder("run.txt"));
    assert_contains(text, "threads () (R 9\\x0a\"\\\\x1b[2J, cut");
    assert_null(strchr(text, 0x1b));
    assert_null(strchr(logged, 0x1b));
}

static void threads_that_come_and_go_take_bounded_room_and_all_count(void **state)
{
    (void)state;
    enum { COUNT = GBI_MOST_RANKED + 10 };
    host.lacks_schedstat = true;
    begin_run();
    for (uint32_t i = 1; i <= COUNT; i++) {
        put_thread(&(made_up_thread){i, "brief", "0-3", .run_ns = i * gbi_tick_ns()});
    }
    pass_seconds(10);
    assert_near(number_in(latest("sample"), "thread_count"), COUNT);
    assert_int_equal(cJSON_GetArraySize(item_at(latest("sample"), "threads")), 32);
    for (uint32_t i = 1; i <= COUNT; i++) {
        remove_thread(i);
    }
    end_run();
    assert_int_equal(survey.threads.live_count + survey.threads.ended_count, GBI_MOST_RANKED);
    const cJSON *end = latest("end");
    assert_near(number_in(end, "threads.0.tid"), COUNT);
    assert_true(cJSON_IsTrue(item_at(end, "threads.0.ended")));
    assert_null(item_at(end, "threads.0.waiting"));
    assert_near(number_in(end, "other_threads.count"), 10);
    assert_near(number_in(end, "other_threads.cpu_seconds"), 55e-9 * (double)gbi_tick_ns());
}

static void a_thread_that_takes_over_an_id_is_another_thread(void **state)
{
    (void)state;
    host.threads[0] = (made_up_thread){7, "first", "0-3", .cpu = 1};
    begin_run();
    pass_samples(2);
    host.threads[0] = (made_up_thread){7, "second", "0-3", .cpu = 0.5, .birth = 200};
    pass_samples(1);
    end_run();
    assert_string_equal(string_in(latest("end"), "threads.0.name"), "first");
    assert_near(number_in(latest("end"), "threads.0.cpu_seconds"), 2);
    assert_near(number_in(latest("end"), "threads.1.cpu_seconds"), 0.5);
}

static void only_cores_that_are_allowed_and_online_are_sampled(void **state)
{
    (void)state;
    host.threads[0] = (made_up_thread){7, "main", "1,3-239", .cpu = 1};
    begin_run();
    pass_samples(1);
    assert_int_equal(cJSON_GetArraySize(item_at(latest("header"), "cores")), 2);
    assert_near(number_in(latest("sample"), "cores.0.id"), 1);
    assert_near(number_in(latest("sample"), "cores.1.id"), 3);
    assert_null(item_at(latest("sample"), "cores.2"));
}

static void what_is_missing_or_garbled_is_left_out(void **state)
{
    (void)state;
    put_file("proc/self/task/5/stat", "5 (no end");
    put_file("proc/self/task/6/stat", "6 (short) R");
    put_file("proc/self/task/6/status", "Cpus_allowed_list:\t9999999999999999999999-,,\n");
    put_file("proc/self/cgroup", "0::/gone\nnonsense");
    begin_run();
    put_file("proc/stat", "cpu \ncpu99999999 1\ncpu1");
    put_file("proc/meminfo", "MemTotal: many\n");
    unlink(in_test_folder("proc/self/status"));
    host.instant.at_ns += 5000000000;
    gbi_survey_sample(&survey, &host.instant);
    assert_false(survey.machine.used_bytes.is_current || survey.machine.resident_bytes.is_current ||
                 survey.machine.idle_cores.is_current);
    end_run();
    assert_string_equal(string_in(latest("end"), "threads.0.name"), "short");
    assert_null(item_at(latest("end"), "threads.1"));
    assert_string_equal(logged, "");
}

/* `ours` has each field that the stored record has, with the same type. */
static void assert_covers(const cJSON *ours, const cJSON *stored) /* NOLINT(misc-no-recursion) */
{
    if (ours == NULL || cJSON_IsBool(ours) != cJSON_IsBool(stored) ||
        (!cJSON_IsBool(ours) && ours->type != stored->type)) {
        fail_test("`%s` is missing, or has changed its type", stored->string);
    }
    for (const cJSON *field = stored->child; field != NULL; field = field->next) {
        assert_covers(cJSON_IsArray(ours) ? ours->child : item_at(ours, field->string), field);
    }
}

static void the_file_keeps_each_field_of_version_1(void **state)
{
    (void)state;
    setenv("OMPI_COMM_WORLD_RANK", "0", 1);
    setenv("OMPI_COMM_WORLD_SIZE", "2", 1);
    setenv("SLURM_JOB_ID", "5", 1);
    host.threads[0] = (made_up_thread){7, "main", "0-3", .cpu = 1};
    host.instant.gpus[1] = (gbi_gpu_reading){.selector = "cuda:0", .name = "a card"};
    begin_run();
    pass_samples(3);
    end_run();
    const cJSON *ours = records_of(in_test_folder("run.rank0.jsonl"));
    assert_near(number_in(ours, "0.version"), 1);
    for (const cJSON *stored = records_of(VERSION_1)->child; stored != NULL;
         stored = stored->next) {
        assert_covers(last_of(ours, string_in(stored, "type")), stored);
    }
}

int run_sampling_tests(void)
{
    const struct CMUnitTest tests[] = {
        MONITOR_TEST(a_sample_has_what_each_thread_and_core_did_since_the_last),
        MONITOR_TEST(the_mean_is_over_time_and_a_brief_sample_sets_no_extreme),
        MONITOR_TEST(a_name_stays_text_whatever_it_holds),
        MONITOR_TEST(threads_that_come_and_go_take_bounded_room_and_all_count),
        MONITOR_TEST(a_thread_that_takes_over_an_id_is_another_thread),
        MONITOR_TEST(only_cores_that_are_allowed_and_online_are_sampled),
        MONITOR_TEST(what_is_missing_or_garbled_is_left_out),
        MONITOR_TEST(the_file_keeps_each_field_of_version_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
