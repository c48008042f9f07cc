/* A made-up /proc and /sys whose samples are taken by hand, and a reader of report files. */
#include "observe/monitor/fixture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

made_up_host host;
gbi_survey survey;
char logged[16384];
uint64_t filed_bytes_at_log;

static gbi_logger logger;
static gbi_report report;
static gbi_scribe scribe;
static cJSON *parsed; /* owns all that records_of has given */

void check_near(double got, double wanted, const char *what, const char *file, int line)
{
    if (!(fabs(got - wanted) < 2e-3)) {
        check_fail(file, line, "%s is %g, not %g", what, got, wanted);
    }
}

void keep_log(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)user;
    (void)component;
    filed_bytes_at_log = report.output.size_bytes;
    const size_t length = strlen(logged);
    snprintf(logged + length, sizeof logged - length, "%s: %s\n",
             level == GB_LOG_WARN ? "warn" : "info", message);
}

void put_file(const char *path, const char *text)
{
    char *whole = in_test_folder(path);
    /* A file system may flush a file that is emptied and written again. */
    const bool is_new = unlink(whole) != 0;
    for (char *slash = whole + strlen(test_folder());
         is_new && (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(whole, 0755);
        *slash = '/';
    }
    write_test_file(path, text);
}

void put_thread(const made_up_thread *thread)
{
    const char *folder = formatted("proc/self/task/%u", thread->id);
    const uint64_t slices = thread->slices;
    put_file(formatted("%s/stat", folder),
             formatted("%u (%s) %c 1 1 1 0 -1 4194368 %" PRIu64 " 0 %" PRIu64 " 0 %" PRIu64
                       " 0 0 0 20 0 9 0 %" PRIu64
                       " 1 1 18446744073709551615 1 1 0 0 0 0 0 0 0 0 0 0 -1 3 0 0\n",
                       thread->id, thread->name, thread->never_sleeps ? 'R' : 'S', 100 * slices,
                       slices, thread->run_ns / gbi_tick_ns(), thread->birth));
    put_file(
        formatted("%s/status", folder),
        formatted(
            "Name:\tx\nCpus_allowed:\tf\nCpus_allowed_list:\t%s\nvoluntary_ctxt_switches:\t%" PRIu64
            "\nnonvoluntary_ctxt_switches:\t%" PRIu64 "\n",
            thread->affinity, thread->never_sleeps ? 0 : 7 * slices, 3 * slices));
    if (!host.lacks_schedstat) {
        put_file(formatted("%s/schedstat", folder),
                 formatted("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", thread->run_ns, thread->wait_ns,
                           slices + 1));
    }
}

void remove_thread(uint32_t id)
{
    static const char *const names[] = {"stat", "status", "schedstat", ""};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        (void)remove(in_test_folder(formatted("proc/self/task/%u/%s", id, names[i])));
    }
}

static void advance(double seconds)
{
    host.instant.at_ns += (uint64_t)(seconds * 1e9);
    for (made_up_thread *thread = host.threads; thread < host.threads + COUNT_OF(host.threads);
         thread++) {
        if (thread->id != 0) {
            thread->run_ns += (uint64_t)(thread->cpu * seconds * 1e9);
            thread->wait_ns += (uint64_t)(thread->waiting * seconds * 1e9);
            thread->slices += thread->cpu * seconds > 0;
            host.instant.process_cpu_ns += (uint64_t)(thread->cpu * seconds * 1e9);
            put_thread(thread);
        }
    }
    const char *text = "cpu  1 1 1 1 1 1 1 0 0 0\n";
    for (size_t i = 0; i < COUNT_OF(host.busy); i++) {
        host.busy_ticks[i] += 100 * seconds * host.busy[i];
        host.idle_ticks[i] += 100 * seconds * (1 - host.busy[i]);
        text = formatted("%scpu%zu %.0f 0 0 %.0f 0 0 0 0 0 0\n", text, i, host.busy_ticks[i],
                         host.idle_ticks[i]);
    }
    put_file("proc/stat", formatted("%sintr 1 2 3\n", text));
    put_file("proc/self/status",
             formatted("Name:\tx\nVmRSS:\t %" PRIu64 " kB\n", host.resident_bytes / KIB));
    put_file("proc/meminfo", formatted("MemTotal:   16777216 kB\nMemAvailable:  %" PRIu64 " kB\n",
                                       host.available_bytes / KIB));
}

void begin_run(void)
{
    gbi_system system = {.root = test_folder(), .model.has_processors = true};
    for (size_t i = 0; i < COUNT_OF(host.busy); i++) {
        CPU_SET(i, system.model.processors);
    }
    gb_log_level levels[GBI_COMPONENT_COUNT] = {[GBI_LOG_RUNTIME] = GB_LOG_INFO};
    gbi_logger_init(&logger, keep_log, NULL, levels);
    advance(0);
    gbi_report_init(&report, &logger, in_test_folder("run.jsonl"));
    gbi_survey_begin(&survey, &system, 1000000000, &host.instant);
    assert_ok(gbi_scribe_begin(&scribe, &survey, &report, host.max_size_bytes));
}

void pass_seconds(double seconds)
{
    advance(seconds);
    gbi_survey_sample(&survey, &host.instant);
    gbi_scribe_note_sample(&scribe);
}

void pass_samples(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        pass_seconds(1);
    }
}

void end_run(void)
{
    advance(0.001);
    host.instant.is_last = true;
    gbi_survey_sample(&survey, &host.instant);
    gbi_scribe_end(&scribe, "destroy");
}

char *text_of(const char *path)
{
    char *contents = NULL;
    size_t size_bytes = 0;
    assert_ok(gbi_file_read(path, 16 * MIB, &contents, &size_bytes));
    char *kept = formatted("%s", contents);
    free(contents);
    return kept;
}

const cJSON *records_of(const char *path)
{
    cJSON *records = cJSON_CreateArray();
    cJSON_AddItemToArray(parsed, records);
    for (char *line = text_of(path), *end = NULL; *line != '\0'; line = end + 1) {
        end = strchr(line, '\n');
        if (end == NULL) {
            fail_test("the last line is cut short: %s", line);
        }
        *end = '\0';
        if (!cJSON_AddItemToArray(records, cJSON_ParseWithOpts(line, NULL, true))) {
            fail_test("this is not JSON: %s", line);
        }
    }
    return records;
}

const cJSON *item_at(const cJSON *record, const char *path)
{
    char *rest = formatted("%s", path);
    for (const char *key; record != NULL && (key = strsep(&rest, ".")) != NULL;) {
        record = cJSON_IsArray(record) ? cJSON_GetArrayItem(record, (int)strtol(key, NULL, 10))
                                       : cJSON_GetObjectItemCaseSensitive(record, key);
    }
    return record;
}

double number_in(const cJSON *record, const char *path)
{
    const cJSON *item = item_at(record, path);
    if (item == NULL || !cJSON_IsNumber(item)) {
        fail_test("there is no number at %s", path);
    }
    return item->valuedouble;
}

const char *string_in(const cJSON *record, const char *path)
{
    const cJSON *item = item_at(record, path);
    if (item == NULL || !cJSON_IsString(item)) {
        fail_test("there is no string at %s", path);
    }
    return item->valuestring;
}

const cJSON *last_of(const cJSON *records, const char *type)
{
    const cJSON *found = NULL;
    for (const cJSON *record = records->child; record != NULL; record = record->next) {
        found = strcmp(string_in(record, "type"), type) == 0 ? record : found;
    }
    return found;
}

size_t count_of(const cJSON *records, const char *type)
{
    size_t count = 0;
    for (const cJSON *record = records->child; record != NULL; record = record->next) {
        count += strcmp(string_in(record, "type"), type) == 0;
    }
    return count;
}

const char *findings_in(const cJSON *records)
{
    const char *kinds = "";
    for (const cJSON *record = records->child; record != NULL; record = record->next) {
        if (strcmp(string_in(record, "type"), "finding") == 0) {
            kinds =
                formatted("%s%s%s ", kinds, cJSON_IsTrue(item_at(record, "withdrawn")) ? "-" : "",
                          string_in(record, "kind"));
        }
    }
    return kinds;
}

int monitor_setup(void **state)
{
    (void)state;
    static const char *const launchers[] = {
        "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMI_RANK",     "PMI_SIZE",    "PMIX_RANK",
        "PMIX_NAMESPACE",       "SLURM_PROCID",         "SLURM_NTASKS", "SLURM_JOB_ID"};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        unsetenv(launchers[i]);
    }
    host = (made_up_host){.busy = {1, 1, 1, 1},
                          .resident_bytes = GIB,
                          .available_bytes = 12 * GIB,
                          .max_size_bytes = GIB};
    logged[0] = '\0';
    parsed = cJSON_CreateArray();
    return 0;
}

int monitor_teardown(void **state)
{
    if (survey.root != NULL) {
        gbi_scribe_finish(&scribe);
        gbi_survey_finish(&survey);
        gbi_report_finish(&report);
        gbi_logger_finish(&logger);
    }
    memset(&survey, 0, sizeof survey);
    cJSON_Delete(parsed);
    return machine_teardown(state);
}
