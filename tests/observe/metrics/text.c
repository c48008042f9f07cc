/* The snapshot's interface, and its text under hostile names. */
#include "observe/metrics/fixture.h"
#include "support/folder.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each tenant's name, and its label. A careless escape would make some of them one. */
static const char *const names[][2] = {
    {"a\"} 1 # {b=\"", "a\"} 1 # {b=\""},
    {"<b>&amp;\\", "<b>&amp;\\"},
    {"\\n", "\\n"},
    {"\xff", "\\xff"},
    {"\xfe", "\\xfe"},
    {"\\xff", "\\x5cxff"},
    {"\\\xff", "\\\\xff"},
    {"\xef\xbf\xbd", "\xef\xbf\xbd"},
    {"caf\xc3\xa9", "caf\xc3\xa9"},
    {"caf\xc3", "caf\\xc3"},
    {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
    {GB_METRICS_OTHER, "\\x28other)"},
    {"\\x28other)", "\\x5cx28other)"},
};

/* It has series of every table, and for the tenants one that is folded. */
static gb_metrics *snapshot_of_everything(void)
{
    char policy[64];
    snprintf(policy, sizeof policy, "metrics: {max_names: %zu}", COUNT_OF(names) + 1);
    start_with_gpu(&(sim_desc){.card.name = "Evil\n\x1b[2J\xc2\x9b\"GPU\""}, policy);
    gb_kernel *kernel = new_idle_kernel("odd/id-1.x");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(
            gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = names[i][0], .weight = 1,
                                              .memory_quota_bytes = i == 2 ? UINT64_MAX - 1 : GIB,
                                              .max_queued = 9)));
        for (size_t k = 0; k <= i; k++) {
            assert_ok(run_for(names[i][0], kernel));
        }
    }
    define_tenant("one too many");
    assert_ok(
        run_on("sim", new_plan("twice"), gb_range_1d(1), GB_ARGS(gb_arg_buffer(new_buffer(4)))));
    assert_ok(tell(new_ring("cell"), 0, 1));
    gb_device_load load = {.struct_size = sizeof load};
    assert_ok(gb_device_get_load(device_of("cpu"), PATIENCE_NS, &load));
    gb_metrics *metrics = NULL;
    assert_ok(gb_metrics_collect(runtime, &metrics));
    stop_machine();
    return metrics;
}

static gb_metrics *everything;
static const char *text;

static int take_snapshot(void **state)
{
    (void)state;
    everything = snapshot_of_everything();
    return gb_metrics_get_text(everything, &text, NULL) != GB_OK;
}

static int free_snapshot(void **state)
{
    (void)state;
    gb_metrics_destroy(everything);
    return 0;
}

static void hostile_names_stay_text_and_stay_apart(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        double launches = 0;
        assert_ok(gb_metrics_sum(everything, "gpubridge_tenant_launches_total",
                                 &(gb_metric_label){"tenant", names[i][1]}, 1, &launches));
        assert_int_equal((size_t)launches, i + 1);
    }
    assert_contains(text, "\ngpubridge_tenant_launches_total{tenant=\"a\\\"} 1 # {b=\\\"\"} 1\n");
    assert_contains(text, "\ngpubridge_tenant_launches_total{tenant=\"(other)\"} 0\n");
    assert_contains(text, "name=\"Evil\\\\x0a\\\\x1b[2J\\\\xc2\\\\x9b\\\"GPU\\\"\"");
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* promtool does not look for this, and Prometheus would drop the second. */
static void no_two_lines_are_of_one_series(void **state)
{
    (void)state;
    const size_t length = strlen(text);
    char *copy = memcpy(checked_calloc(length + 1), text, length);
    char **keys = checked_calloc(length * sizeof *keys);
    size_t count = 0;
    for (char *rest = copy; rest[0] != '\0'; count++) {
        keys[count] = strsep(&rest, "\n");
        *strrchr(keys[count], ' ') = '\0';
    }
    qsort(keys, count, sizeof *keys, compare_strings);
    assert_true(count > gb_metrics_count(everything));
    for (size_t i = 1; i < count; i++) {
        assert_string_not_equal(keys[i - 1], keys[i]);
    }
    free(keys);
    free(copy);
}

static void a_histogram_has_its_bounds_and_its_count(void **state)
{
    (void)state;
    assert_contains(text,
                    "# TYPE gpubridge_plan_latency_seconds histogram\n"
                    "gpubridge_plan_latency_seconds_bucket{kernel=\"twice\",le=\"0.000001\"} ");
    assert_contains(text, "{kernel=\"twice\",le=\"0.0000025\"} ");
    assert_contains(text, "{kernel=\"twice\",le=\"2.5\"} ");
    assert_contains(text, "{kernel=\"twice\",le=\"100\"} 1\n");
    assert_contains(text, "{kernel=\"twice\",le=\"+Inf\"} 1\ngpubridge_plan_latency_seconds_sum{");
    assert_contains(text, "\ngpubridge_plan_latency_seconds_count{kernel=\"twice\"} 1\n");
}

static void the_largest_limit_keeps_its_value(void **state)
{
    (void)state;
    assert_contains(text, "quota_bytes{tenant=\"\\\\n\"} 18446744073709551616\n");
}

/* What it says goes to the test's own output. A lint warning alone gives 3. */
static int exit_status_of_promtool(const char *input)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, write_test_file("metrics", input),
                                     O_RDONLY, 0);
    pid_t child = 0;
    int status = 0;
    const bool has_run =
        posix_spawnp(&child, "promtool", &actions, NULL,
                     (char *[]){"promtool", "check", "metrics", NULL}, environ) == 0 &&
        waitpid(child, &status, 0) == child;
    posix_spawn_file_actions_destroy(&actions);
    test_folder_remove();
    need(has_run, "promtool");
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void promtool_accepts_it_with_no_warning(void **state)
{
    (void)state;
    assert_int_equal(exit_status_of_promtool(text), 0);
    assert_int_equal(exit_status_of_promtool("canary_with_no_help 1\n"), 3);
}

static void the_manual_has_every_metric(void **state)
{
    (void)state;
    static char manual[64 * KIB];
    FILE *file = fopen(MANUAL, "r");
    assert_non_null(file);
    assert_in_range(fread(manual, 1, sizeof manual - 1, file), 1, sizeof manual - 2);
    fclose(file);
    for (size_t i = 0; i < gb_metrics_count(everything); i++) {
        char entry[128];
        snprintf(entry, sizeof entry, "`%s`", series_at(everything, i).name + strlen("gpubridge_"));
        assert_contains(manual, entry);
    }
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    gb_metrics *metrics = everything;
    gb_metric series = {.struct_size = sizeof series};
    const char *again = NULL;
    size_t length = 0;
    double sum = 0;
    assert_fails(gb_metrics_collect(NULL, &metrics), GB_ERROR_INVALID_ARGUMENT, "runtime");
    assert_null(metrics);
    assert_int_equal(gb_metrics_count(NULL), 0);
    assert_fails(gb_metrics_get(everything, gb_metrics_count(everything), &series),
                 GB_ERROR_NOT_FOUND, "none at index");
    assert_fails(gb_metrics_get(everything, 0, &(gb_metric){0}), GB_ERROR_INVALID_ARGUMENT,
                 "struct_size");
    assert_fails(gb_metrics_sum(everything, "gpubridge_typo", NULL, 0, &sum), GB_ERROR_NOT_FOUND,
                 "gpubridge_typo");
    assert_fails(gb_metrics_sum(everything, "gpubridge_pending_work", NULL, 1, &sum),
                 GB_ERROR_INVALID_ARGUMENT, "labels");
    assert_fails(gb_metrics_get_text(NULL, &again, NULL), GB_ERROR_INVALID_ARGUMENT, "metrics");
    assert_ok(gb_metrics_get_text(everything, &again, &length));
    assert_ptr_equal(again, text);
    assert_int_equal(length, strlen(text));
}

int run_text_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hostile_names_stay_text_and_stay_apart),
        cmocka_unit_test(no_two_lines_are_of_one_series),
        cmocka_unit_test(a_histogram_has_its_bounds_and_its_count),
        cmocka_unit_test(the_largest_limit_keeps_its_value),
        cmocka_unit_test(promtool_accepts_it_with_no_warning),
        cmocka_unit_test(the_manual_has_every_metric),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, take_snapshot, free_snapshot);
}
