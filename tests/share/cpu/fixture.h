/* Launches on the CPU that last for as long as a test wants. */
#ifndef TESTS_SHARE_CPU_FIXTURE_H
#define TESTS_SHARE_CPU_FIXTURE_H

#include "sim/machine.h"

#include <stdatomic.h>

/* The CPU alone, with those `cpu.threads`, and the shortest slices unless `policy` has a `sharing`
 * key. Sharing is off until the test calls for it. */
void start_cpu(unsigned threads, const char *policy);

/* How many it got. */
unsigned cpu_threads(void);

/* Returns no sooner than this, which is longer than the shortest slice. */
void dawdle(void);

/* A kernel with no parameters whose work items each dawdle, until it is released. */
typedef struct job {
    gb_kernel *kernel;
    atomic_uint_fast64_t slow_items; /* that have dawdled */
    atomic_uint_fast64_t items;      /* all that have been run */
    atomic_uint inside;              /* calls that have not returned */
    atomic_bool is_released;
} job;

/* More than anybody could wait for. */
#define ENDLESS_ITEMS (UINT64_C(1) << 32)

/* It lasts until the test's end, which releases it. */
job *new_job(void);

/* The launch never runs on this thread. It is endless unless `desc` has a range. */
gb_event *start_job(job *work, gb_launch_desc desc);

/* Waits until it has done that many more slow items than it has now. */
void await_progress(job *work, uint64_t items);

/* Releases it, and checks that the endless launch then runs each of its items once. */
void release_job(job *work, gb_event *event);

/* Runs a few items of a job of its own to their end. */
void run_short(gb_launch_desc desc);

int cpu_teardown(void **state);
#undef TEST
#define TEST(name) cmocka_unit_test_teardown(name, cpu_teardown)

int run_box_tests(void);
int run_turn_tests(void);
int run_stopping_tests(void);

#endif
