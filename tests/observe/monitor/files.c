/* What report files are called, and what becomes of them when writing fails. */
#include "observe/monitor/fixture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *name_for(const char *pattern, uint64_t turn)
{
    gbi_job_place place;
    gbi_job_place_find(&place);
    place.process = 77;
    snprintf(place.host, sizeof place.host, "node1");
    char name[40];
    return gbi_job_file_name(&place, pattern, turn, name, sizeof name) ? formatted("%s", name)
                                                                       : "too long";
}

static void a_pattern_expands(void **state)
{
    (void)state;
    assert_string_equal(name_for("a/%h-%p-%r-%j-%%-%x%.jsonl", 1), "a/node1-77-0-0-%-%x%.jsonl");
    assert_string_equal(name_for("run.jsonl", 2), "run.2.jsonl");
    assert_string_equal(name_for("run.%p", 2), "run.77.2");
    assert_string_equal(name_for("%h%h%h%h%h%h%h%h%h", 1), "too long");
    setenv("SLURM_JOB_ID", "../up", 1);
    assert_string_equal(name_for("%j", 1), "_._up");
}

static void the_innermost_launcher_gives_each_rank_its_own_name(void **state)
{
    (void)state;
    static const char *const variables[] = {"SLURM_PROCID", "PMIX_RANK", "PMI_RANK",
                                            "OMPI_COMM_WORLD_RANK"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        setenv(variables[i], formatted("%zu", i), 1);
        assert_string_equal(name_for("run.jsonl", 1), formatted("run.rank%zu.jsonl", i));
    }
    assert_string_equal(name_for("a.b/run", 1), "a.b/run.rank3");
    assert_string_equal(name_for("%r/run.jsonl", 1), "3/run.jsonl");
    assert_string_equal(name_for("%%r.jsonl", 2), "%r.rank3.2.jsonl");
    setenv("OMPI_COMM_WORLD_RANK", "3/../x", 1);
    setenv("PMI_SIZE", "8", 1);
    gbi_job_place place;
    gbi_job_place_find(&place);
    assert_string_equal(place.launcher, "pmi");
    assert_int_equal(place.ranks, 8);
}

static void an_old_file_is_replaced_but_not_one_of_this_run_or_in_use(void **state)
{
    (void)state;
    const char *pattern = write_test_file("run.jsonl", "from yesterday\n");
    const int other = open(write_test_file("run.2.jsonl", "another's\n"), O_RDONLY);
    assert_int_equal(flock(other, LOCK_EX), 0);
    gbi_output output;
    assert_ok(gbi_output_open(&output, pattern));
    assert_ok(gbi_output_append(&output, "first\n", 6));
    gbi_output_close(&output);
    assert_ok(gbi_output_open(&output, pattern));
    assert_string_equal(output.path, in_test_folder("run.3.jsonl"));
    gbi_output_close(&output);
    close(other);
    assert_string_equal(text_of(pattern), "first\n");
    assert_string_equal(text_of(in_test_folder("run.2.jsonl")), "another's\n");
}

static void a_write_that_fails_leaves_whole_lines_and_one_warning(void **state)
{
    (void)state;
    begin_run();
    pass_samples(8);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    const char *path = in_test_folder("run.jsonl");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(text_of(path)) + 50, before.rlim_max});
    pass_samples(3);
    setrlimit(RLIMIT_FSIZE, &before);
    end_run();
    assert_int_equal(count_of(records_of(path), "sample"), 8);
    assert_non_null(last_of(records_of(path), "end"));
    assert_contains(logged, formatted("warn: the monitor cannot write %s", path));
    assert_null(strstr(logged + 1, "warn: "));
}

static void a_disk_that_was_full_at_the_start_gets_the_header_and_findings_later(void **state)
{
    (void)state;
    host.available_bytes = GIB;
    host.resident_bytes = 12 * GIB;
    const char *path = in_test_folder("run.jsonl");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    /* There is room for the made-up machine's files, and for no record. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){170, before.rlim_max});
    begin_run();
    pass_samples(1);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_string_equal(text_of(path), "");
    pass_samples(2);
    assert_string_equal(string_in(records_of(path), "0.type"), "header");
    assert_int_equal(count_of(records_of(path), "header"), 1);
    assert_string_equal(findings_in(records_of(path)), "memory_near_limit ");
}

static void the_file_has_its_end_before_the_log_is_told(void **state)
{
    (void)state;
    memset(host.busy, 0, sizeof host.busy);
    begin_run();
    pass_seconds(4);
    end_run();
    assert_contains(logged, "warn: Cores were idle");
    assert_int_equal(filed_bytes_at_log, strlen(text_of(in_test_folder("run.jsonl"))));
}

static void a_file_that_is_the_standard_error_keeps_what_the_host_writes(void **state)
{
    (void)state;
    setenv("SLURM_PROCID", "1", 1);
    const int log = open(write_test_file("job.log", ""), O_WRONLY);
    const int before = dup(STDERR_FILENO);
    dup2(log, STDERR_FILENO);
    dprintf(STDERR_FILENO, "before\n");
    gbi_output output;
    gb_status status = gbi_output_open(&output, "/proc/self/fd/2");
    status = status == GB_OK ? gbi_output_append(&output, "record\n", 7) : status;
    dprintf(STDERR_FILENO, "after\n");
    gbi_output_rewind(&output);
    gbi_output_close(&output);
    dup2(before, STDERR_FILENO);
    close(before);
    close(log);
    assert_ok(status);
    assert_string_equal(text_of(in_test_folder("job.log")), "before\nrecord\nafter\n");
}

static void a_pipe_that_loses_its_reader_raises_no_signal(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    gbi_output output;
    assert_ok(gbi_output_open(&output, formatted("/proc/self/fd/%d", ends[1])));
    close(ends[0]);
    close(ends[1]);
    assert_fails(gbi_output_append(&output, "x", 1), GB_ERROR_SYSTEM, "cannot write");
    gbi_output_close(&output);
}

static void a_long_run_has_ever_fewer_samples_in_a_file_of_bounded_size(void **state)
{
    (void)state;
    host.max_size_bytes = 8 * KIB;
    begin_run();
    pass_samples(130);
    const char *path = in_test_folder("run.jsonl");
    assert_true(strlen(text_of(path)) <= host.max_size_bytes);
    assert_true(number_in(last_of(records_of(path), "sample"), "t") > 100);
    end_run();
    assert_near(number_in(last_of(records_of(path), "end"), "samples"), 131);
}

int run_file_tests(void)
{
    const struct CMUnitTest tests[] = {
        MONITOR_TEST(a_pattern_expands),
        MONITOR_TEST(the_innermost_launcher_gives_each_rank_its_own_name),
        MONITOR_TEST(an_old_file_is_replaced_but_not_one_of_this_run_or_in_use),
        MONITOR_TEST(a_write_that_fails_leaves_whole_lines_and_one_warning),
        MONITOR_TEST(a_disk_that_was_full_at_the_start_gets_the_header_and_findings_later),
        MONITOR_TEST(the_file_has_its_end_before_the_log_is_told),
        MONITOR_TEST(a_file_that_is_the_standard_error_keeps_what_the_host_writes),
        MONITOR_TEST(a_pipe_that_loses_its_reader_raises_no_signal),
        MONITOR_TEST(a_long_run_has_ever_fewer_samples_in_a_file_of_bounded_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
