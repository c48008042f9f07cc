/* What is made of a made-up machine's samples, and what is not. */
#include "observe/monitor/fixture.h"

static const char *findings(void)
{
    return findings_in(records_of(in_test_folder("run.jsonl")));
}

static const char *said(const char *field)
{
    return string_in(last_of(records_of(in_test_folder("run.jsonl")), "finding"), field);
}

static void add_busy_threads(size_t count, const char *affinity, double cpu)
{
    for (uint32_t i = 0; count > 0; i++) {
        if (host.threads[i].id == 0) {
            host.threads[i] = (made_up_thread){100 + i, formatted("w%u", i), affinity, cpu,
                                               1 - cpu, .never_sleeps = true};
            count--;
        }
    }
}

static gbi_gpu_reading *add_card(double utilization)
{
    gbi_gpu_reading *gpu = &host.instant.gpus[1];
    *gpu = (gbi_gpu_reading){.selector = "cuda:0", .name = "Card", .sensor = GBI_UNKNOWN_READING};
    gpu->sensor.total = utilization;
    return gpu;
}

static void work_for(unsigned seconds, double kernels, double copies)
{
    for (gbi_gpu_reading *gpu = &host.instant.gpus[1]; seconds > 0; seconds--) {
        gpu->launches += 10;
        gpu->kernel_ns += (uint64_t)(kernels * 1e9);
        gpu->copy_ns += (uint64_t)(copies * 1e9);
        gpu->copied_bytes += GIB;
        pass_samples(1);
    }
}

static void threads_pinned_to_one_core_are_named_as_it_happens(void **state)
{
    (void)state;
    add_busy_threads(3, "2", 0.33);
    add_busy_threads(1, "0-3", 1);
    begin_run();
    pass_samples(1);
    assert_string_equal(findings(), "");
    pass_samples(3);
    assert_string_equal(findings(), "crowded_threads ");
    assert_contains(text_of(in_test_folder("run.txt")), "crowded on core 2");
    end_run();
    assert_string_equal(findings(), "crowded_threads crowded_threads ");
    assert_string_equal(said("text"), "3 busy threads (w0, w1, w2) were crowded on core 2 for 4.00 "
                                      "s, 100% of the run, though the process may use 4 cores.");
    assert_contains(logged, "warn: 3 busy threads");
    assert_null(strstr(logged + 1, "warn: "));
}

static void a_rank_bound_to_one_core_is_told_to_ask_for_more_even_with_no_waits_booked(void **state)
{
    (void)state;
    host.lacks_schedstat = true;
    add_busy_threads(2, "1", 0.1);
    begin_run();
    pass_samples(2);
    assert_contains(said("advice"), "--cpus-per-task");
}

static void affinities_that_overlap_make_one_crowd(void **state)
{
    (void)state;
    add_busy_threads(1, "0", 0.6);
    add_busy_threads(1, "1", 0.6);
    add_busy_threads(1, "0-1", 0.8);
    add_busy_threads(1, "2-3", 1);
    begin_run();
    pass_samples(2);
    assert_contains(said("text"), "3 busy threads (w0, w2, w1) were crowded on cores 0-1");
}

static void far_more_threads_than_cores_are_a_crowd_only_if_they_fill_them(void **state)
{
    (void)state;
    add_busy_threads(6, "0-1", 0.1);
    begin_run();
    pass_samples(2);
    assert_string_equal(findings(), "");
    for (size_t i = 0; i < 6; i++) {
        host.threads[i].cpu = 0.33;
    }
    pass_samples(2);
    assert_contains(said("text"),
                    "6 busy threads (w0, w1, w2, w3 and more) were crowded on cores 0-1");
}

static void waiting_behind_other_programs_raises_nothing(void **state)
{
    (void)state;
    add_busy_threads(1, "0", 0.1);
    add_busy_threads(1, "1", 0.1);
    add_busy_threads(3, "0-3", 0.1);
    host.threads[5] = (made_up_thread){9, "helper", "0", .cpu = 0.02, .waiting = 0.4};
    host.threads[6] = (made_up_thread){10, GBI_MONITOR_THREAD, "0", .waiting = 1};
    host.available_bytes = GIB / 2;
    begin_run();
    pass_samples(5);
    end_run();
    assert_string_equal(findings(), "");
    assert_string_equal(logged, "");
    assert_contains(text_of(in_test_folder("run.txt")), "No waste was found.");
}

static void idle_cores_and_an_idle_gpu_are_named_but_not_in_a_short_run(void **state)
{
    (void)state;
    add_busy_threads(1, "0-3", 1);
    host.busy[1] = host.busy[2] = host.busy[3] = 0;
    add_card(0.02);
    begin_run();
    pass_samples(2);
    assert_string_equal(findings(), "");
    pass_samples(1);
    assert_string_equal(findings(), "idle_cores idle_gpu ");
    assert_string_equal(said("subject"), "cuda:0");
    end_run();
    assert_contains(logged, "warn: Cores were idle: 3.00 of the 4 that the process may use");
    assert_contains(logged,
                    "warn: cuda:0 (Card) was idle: its utilization was 2% on average. No launch");
}

static void a_slow_start_is_withdrawn_and_cores_may_wait_for_a_busy_gpu(void **state)
{
    (void)state;
    memset(host.busy, 0, sizeof host.busy);
    gbi_gpu_reading *gpu = add_card(0);
    begin_run();
    pass_samples(3);
    gpu->sensor.total = 1;
    work_for(4, 0.95, 0.1);
    end_run();
    assert_string_equal(findings(), "idle_cores idle_gpu -idle_cores -idle_gpu ");
    assert_string_equal(logged, "");
    assert_contains(text_of(in_test_folder("run.txt")), "No waste was found.");
}

static void a_card_with_no_sensor_is_judged_by_the_work_that_it_holds(void **state)
{
    (void)state;
    add_card(GB_LOAD_UNKNOWN)->has_work = true;
    host.instant.gpus[2] = (gbi_gpu_reading){"cuda:1", "Other", .sensor = GBI_UNKNOWN_READING};
    host.instant.gpus[3] = (gbi_gpu_reading){"vulkan:0", "llvmpipe", .is_software = true};
    begin_run();
    pass_samples(3);
    assert_string_equal(findings(), "idle_gpu ");
    assert_contains(said("text"), "cuda:1 (Other) was idle, as far as can be told with no sensor");
}

static void copies_are_named_once_they_cost_more_than_kernels_and_matter(void **state)
{
    (void)state;
    add_card(0.5);
    begin_run();
    work_for(1, 0.01, 0.1);
    work_for(1, 0.9, 0.7);
    assert_string_equal(findings(), "");
    work_for(1, 0.09, 0.7);
    assert_string_equal(said("text"), "Copies cost more than their kernels on cuda:0 (Card): "
                                      "moving 3.0 GiB took 1.50 s, and the kernels 1.00 s.");
}

static void lowered_clocks_are_named_only_under_this_runtimes_work(void **state)
{
    (void)state;
    add_card(1)->sensor.slowed_by = GBI_SLOWED_BY_HEAT;
    begin_run();
    pass_samples(2);
    assert_string_equal(findings(), "");
    work_for(2, 1, 0);
    assert_string_equal(said("text"),
                        "cuda:0 (Card) was throttled by heat for 2.00 s, 50% of the run.");
}

static void a_rank_that_falls_silent_is_named_for_as_long_as_it_is(void **state)
{
    (void)state;
    add_busy_threads(1, "0-3", 1);
    gbi_gpu_reading *cpu = &host.instant.gpus[0];
    begin_run();
    survey.place.ranks = 2;
    cpu->has_work = true;
    pass_seconds(100);
    cpu->has_work = false;
    host.instant.has_rings = true;
    pass_seconds(100);
    host.instant.has_rings = false;
    pass_seconds(29);
    assert_string_equal(findings(), "");
    pass_seconds(1);
    assert_string_equal(said("text"), "This rank has given the runtime no work for 30.0 s, but has "
                                      "used 1.00 cores: it is spinning, or computing on the host.");
    assert_contains(text_of(in_test_folder("run.txt")), "no work for 30.0 s");
    cpu->launches++;
    pass_seconds(1);
    host.threads[0].cpu = 0;
    pass_seconds(100);
    assert_string_equal(findings(), "silent_rank -silent_rank ");
    pass_seconds(20);
    assert_contains(said("text"), "no work for 120.0 s, and has been idle.");
    end_run();
    assert_string_equal(findings(), "silent_rank -silent_rank silent_rank -silent_rank ");
    assert_string_equal(logged, "");
}

static void a_process_that_is_no_rank_may_be_silent(void **state)
{
    (void)state;
    begin_run();
    pass_seconds(1000);
    assert_string_equal(findings(), "");
}

static void throttle_for(const char *stat, unsigned first, unsigned last)
{
    for (unsigned i = first; i <= last; i++) {
        put_file(stat, formatted("usage_usec 5\nnr_periods %u\nnr_throttled %u\n", 10 * i, 8 * i));
        pass_samples(1);
    }
}

static void judge_throttling(const char *stat)
{
    add_busy_threads(2, "0-3", 0.1);
    begin_run();
    throttle_for(stat, 1, 2); /* by others in the group */
    assert_string_equal(findings(), "");
    host.threads[0].cpu = host.threads[1].cpu = 0.75;
    memset(host.busy, 0, sizeof host.busy); /* what the quota keeps idle is no second finding */
    throttle_for(stat, 3, 12);
    assert_string_equal(findings(), "cpu_throttled ");
    assert_contains(said("text"), "CPU quota of 1.50 cores");
    assert_near(number_in(last_of(records_of(in_test_folder("run.jsonl")), "sample"), "throttled"),
                0.8);
}

static void a_version_2_quota_that_throttles_is_named(void **state)
{
    (void)state;
    put_file("proc/self/cgroup", "0::/pod/app\n");
    put_file("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
    put_file("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
    judge_throttling("sys/fs/cgroup/pod/cpu.stat");
}

static void a_version_1_quota_that_throttles_is_named(void **state)
{
    (void)state;
    put_file("proc/self/cgroup", "3:cpu,cpuacct:/job\n");
    put_file("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "150000\n");
    put_file("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
    judge_throttling("sys/fs/cgroup/cpu/job/cpu.stat");
}

static void judge_memory(const char *stat, const char *prefix)
{
    put_file(stat,
             formatted("%sinactive_file 1073741824\n%sactive_file 1073741824\n", prefix, prefix));
    begin_run();
    pass_samples(1);
    assert_string_equal(findings(), ""); /* half of it is the file cache */
    put_file(stat, formatted("%sinactive_file 0\n%sactive_file 107374182\n", prefix, prefix));
    pass_samples(1);
    assert_string_equal(findings(), "memory_near_limit ");
    assert_contains(said("text"), "3.8 GiB was in use, 95% of the cgroup's 4.0 GiB");
}

static void memory_near_a_version_2_limit_is_named(void **state)
{
    (void)state;
    put_file("proc/self/cgroup", "0::/job/step\n");
    put_file("sys/fs/cgroup/job/step/memory.max", "max\n");
    put_file("sys/fs/cgroup/job/memory.max", "4294967296\n");
    put_file("sys/fs/cgroup/job/memory.current", "4187593113\n");
    judge_memory("sys/fs/cgroup/job/memory.stat", "");
}

static void memory_near_a_version_1_limit_is_named(void **state)
{
    (void)state;
    put_file("proc/self/cgroup", "4:memory:/job\n0::/\n");
    put_file("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4294967296\n");
    put_file("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "4187593113\n");
    judge_memory("sys/fs/cgroup/memory/job/memory.stat", "total_");
}

static void with_no_limit_a_process_that_fills_the_machine_is_named(void **state)
{
    (void)state;
    put_file("proc/self/cgroup", "4:memory:/\n");
    put_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put_file("sys/fs/cgroup/memory/memory.usage_in_bytes", "1\n");
    host.available_bytes = GIB;
    host.resident_bytes = 12 * GIB;
    begin_run();
    pass_samples(1);
    assert_contains(said("text"),
                    "94% of the machine's 16.0 GiB. This process held up to 12.0 GiB.");
}

int run_finding_tests(void)
{
    const struct CMUnitTest tests[] = {
        MONITOR_TEST(threads_pinned_to_one_core_are_named_as_it_happens),
        MONITOR_TEST(a_rank_bound_to_one_core_is_told_to_ask_for_more_even_with_no_waits_booked),
        MONITOR_TEST(affinities_that_overlap_make_one_crowd),
        MONITOR_TEST(far_more_threads_than_cores_are_a_crowd_only_if_they_fill_them),
        MONITOR_TEST(waiting_behind_other_programs_raises_nothing),
        MONITOR_TEST(idle_cores_and_an_idle_gpu_are_named_but_not_in_a_short_run),
        MONITOR_TEST(a_slow_start_is_withdrawn_and_cores_may_wait_for_a_busy_gpu),
        MONITOR_TEST(a_card_with_no_sensor_is_judged_by_the_work_that_it_holds),
        MONITOR_TEST(copies_are_named_once_they_cost_more_than_kernels_and_matter),
        MONITOR_TEST(lowered_clocks_are_named_only_under_this_runtimes_work),
        MONITOR_TEST(a_rank_that_falls_silent_is_named_for_as_long_as_it_is),
        MONITOR_TEST(a_process_that_is_no_rank_may_be_silent),
        MONITOR_TEST(a_version_2_quota_that_throttles_is_named),
        MONITOR_TEST(a_version_1_quota_that_throttles_is_named),
        MONITOR_TEST(memory_near_a_version_2_limit_is_named),
        MONITOR_TEST(memory_near_a_version_1_limit_is_named),
        MONITOR_TEST(with_no_limit_a_process_that_fills_the_machine_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
