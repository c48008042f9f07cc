/* What a benchmark row is made with: a runtime, a baseline, a stopwatch and a way to give up.
 *
 * Each row runs in a process of its own, so giving up ends that process and frees nothing. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "direct.h"

#define BENCH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define BENCH_MIB ((uint64_t)1 << 20)

typedef struct bench_row bench_row;
struct bench_row {
    const char *name;
    void (*run)(const bench_row *row);
    const char *backend;  /* NULL: the best device of any backend */
    const char *module;   /* the NAME of direct-NAME.so, if the baseline is one */
    const char *baseline; /* its name in the report */
    const char *unit;     /* always one in which less is better */
};

typedef enum bench_outcome { BENCH_FAILED, BENCH_SKIPPED, BENCH_MEASURED } bench_outcome;

typedef struct bench_result {
    bench_outcome outcome;
    char device[256];
    char baseline[128];
    char reason[1024]; /* unless it was measured */
    double value;
    double baseline_value;
    bool has_percentiles;
    double p50; /* of gpubridge's side, in the row's unit */
    double p99;
} bench_result;

/* Runs `row` in a child process, so that no row inherits another's threads, drivers or crash. */
bench_result bench_run_row(const bench_row *row);

/* ---- Ending a row ---- */

void bench_report(double value, double baseline_value);
/* Adds the p50 and p99 of gpubridge's `samples`, which are in the row's unit. It sorts them. */
void bench_report_percentiles(double *samples, size_t count);
/* For a row that does not use bench_open_target. */
void bench_name_device(const char *name);
_Noreturn void bench_skip(const char *format, ...) GB_PRINTF(1);
_Noreturn void bench_fail(const char *format, ...) GB_PRINTF(1);

/* Skips the row if the machine lacks the memory for a call, and fails it on any other error. */
void bench_check(gb_status status);
void *bench_allocate(size_t size_bytes);

/* ---- The two sides ---- */

typedef struct bench_target {
    gb_runtime *runtime;
    gb_device *device;
    gb_device_info info;
} bench_target;

/* The policy that GPUBRIDGE_POLICY names, or the defaults. A `backend` replaces its list. */
gb_status bench_load_policy(const char *backend, gb_policy **policy);

/* Starts a runtime, chooses the row's device and names it in the result. */
bench_target bench_open_target(const bench_row *row);
/* The same, with one key of the policy set, unless `value` is NULL. */
bench_target bench_open_target_with(const bench_row *row, const char *key, const char *value);

/* Fills `path`, of PATH_MAX bytes, with where `name` is beside this program's folder. */
void bench_path_beside(char *path, const char *name);

typedef struct bench_baseline {
    const direct_api *api;
    void *state;
} bench_baseline;

bench_baseline bench_open_baseline(const bench_row *row, const bench_target *target);
/* Fails the row if a call to the baseline returned a sentence. */
void bench_check_baseline(const char *error);
void bench_close_baseline(bench_baseline baseline);

/* ---- Timing (timing.c) ---- */

typedef struct bench_side {
    void (*run)(void *user, uint64_t repeats);
    void *user;
    uint64_t total_repeats; /* set by bench_compare, for checking the result */
    double median_ns;       /* set by bench_compare: of one repeat */
} bench_side;

/* Times the two sides in turn. `rest_ns` before each turn lets the other's threads stop spinning.
 */
void bench_compare(bench_side *ours, bench_side *theirs, uint64_t rest_ns);
/* The same, taking no more than the fewest turns once `budget_ns` has passed. */
void bench_compare_within(bench_side *ours, bench_side *theirs, uint64_t rest_ns,
                          uint64_t budget_ns);

uint64_t bench_now_ns(void);
/* These sort `values`. */
double bench_median(double *values, size_t count);
double bench_p99(double *values, size_t count);

/* The same 32 bits on every machine, from a `state` that may start as anything. */
static inline uint32_t bench_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

#endif
