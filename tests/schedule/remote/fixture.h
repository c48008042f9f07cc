/* A runtime with the CPU and far.h's machines, for each test. */
#ifndef TESTS_SCHEDULE_REMOTE_FIXTURE_H
#define TESTS_SCHEDULE_REMOTE_FIXTURE_H

#include "schedule/remote/far.h"
#include "sim/machine.h"

enum { WORDS = 1000, BYTES = WORDS * 4 };

extern far_site site;

/* Starts both runtimes, but not the backend. The machines have KERNEL_NUMBER and KERNEL_BLEND. */
void start_apart(const char *policy);

/* The same with machines "w0", "w1" and so on, which have a CPU alone. Gives the first. */
far_machine *start_cluster(const char *policy, unsigned machine_count);

/* Gives the machines a test kernel under any ID. */
void teach(const char *id, test_kernel_index index);

gb_status try_news(far_machine *machine, gb_device_news news);
#define announce(machine, ...) assert_ok(try_news(machine, (gb_device_news){__VA_ARGS__}))

/* It dies, and that is announced. */
void bury(far_machine *machine);

/* It is announced as serving, and this waits until it is in use. */
void revive(far_machine *machine);

/* Waits for what other threads are about to bring about. */
#define await(condition)                                                                           \
    for (unsigned naps = 0; !(condition); naps++) {                                                \
        nap(naps, #condition);                                                                     \
    }
void nap(unsigned naps, const char *condition);

int cluster_teardown(void **state);
#define CLUSTER_TEST(name) cmocka_unit_test_teardown(name, cluster_teardown)

int run_joining_tests(void);
int run_running_tests(void);
int run_presence_tests(void);
int run_random_tests(void);

#endif
