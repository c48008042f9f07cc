/* A made-up /proc and /sys whose samples are taken by hand, and a reader of report files. */
#ifndef TESTS_OBSERVE_MONITOR_FIXTURE_H
#define TESTS_OBSERVE_MONITOR_FIXTURE_H

#include "runtime/runtime.h"
#include "sim/machine.h"
#include "support/folder.h"
#include "telemetry/resources/scribe.h"

#include <cJSON.h>
#include <string.h>

#define assert_near(got, wanted) check_near((got), (double)(wanted), #got, __FILE__, __LINE__)
void check_near(double got, double wanted, const char *what, const char *file, int line);

/* Shares are of each second that passes. */
typedef struct made_up_thread {
    uint32_t id; /* 0 for an empty place */
    const char *name;
    const char *affinity;
    double cpu;
    double waiting;
    uint64_t birth;
    bool never_sleeps;
    uint64_t run_ns;
    uint64_t wait_ns;
    uint64_t slices;
} made_up_thread;

/* Four cores and 16 GiB, of which the process has 1. A test changes it between samples. */
typedef struct made_up_host {
    made_up_thread threads[8];
    double busy[4];
    double busy_ticks[4];
    double idle_ticks[4];
    uint64_t resident_bytes;
    uint64_t available_bytes;
    bool lacks_schedstat;
    uint64_t max_size_bytes;
    gbi_instant instant;
} made_up_host;

extern made_up_host host;
extern gbi_survey survey;
extern char logged[16384];          /* a line for each message, with "warn: " or "info: " */
extern uint64_t filed_bytes_at_log; /* the size of a made-up run's file at its latest message */

void keep_log(void *user, gb_log_level level, const char *component, const char *message);

/* Below the test's folder. It makes the folders on the way. */
void put_file(const char *path, const char *text);
void put_thread(const made_up_thread *thread);
void remove_thread(uint32_t id);

/* These write run.jsonl and run.txt in the test's folder. */
void begin_run(void);
void pass_seconds(double seconds);
void pass_samples(unsigned count); /* of a second each */
void end_run(void);

/* In scratch memory. */
char *text_of(const char *path);

/* A list of the file's records, each of which must parse. It lasts until the teardown. */
const cJSON *records_of(const char *path);
const cJSON *last_of(const cJSON *records, const char *type);
size_t count_of(const cJSON *records, const char *type);

/* By a path such as "gpus.0.power.max". NULL if it is not there, which fails the other two. */
const cJSON *item_at(const cJSON *record, const char *path);
double number_in(const cJSON *record, const char *path);
const char *string_in(const cJSON *record, const char *path);

/* Each finding's kind, with "-" before one that is withdrawn and a space after. */
const char *findings_in(const cJSON *records);

int monitor_setup(void **state);
int monitor_teardown(void **state);
#define MONITOR_TEST(name) cmocka_unit_test_setup_teardown(name, monitor_setup, monitor_teardown)

int run_sampling_tests(void);
int run_finding_tests(void);
int run_file_tests(void);
int run_running_tests(void);

/* The main function of a process that a test has started. */
int run_monitored_child(const char *fate, const char *pattern);

#endif
