/* What the groups of the conformance suite share: one runtime, and the device under test. */
#ifndef TESTS_CONFORMANCE_CONFORMANCE_H
#define TESTS_CONFORMANCE_CONFORMANCE_H

#include "support/runtime.h"

extern gb_device_info tested;
extern const char *here; /* its selector */

/* It is another machine. docs/cluster-launches.md lists how that differs from other devices. */
extern bool is_remote;

/* Makes a runtime that has the device, as gb_runtime_create does. */
typedef gb_status (*runtime_maker)(const gb_runtime_desc *desc, gb_runtime **made);
extern runtime_maker make_runtime;

/* Gives the program's exit status. `choice` is a pattern of the tests to run, EXIT_OPTION or NULL.
 */
int run_suite(runtime_maker maker, const char *selector, const char *choice);

/* Gives `runtime` every kernel that a test launches, for a machine that runs them by ID. */
void register_all_kernels(void);
void register_common_kernels(void); /* those of kernel_of and failing_kernel */
void register_plans(void);
void register_portable_kernels(void);
void register_tallies(void);

/* A prime, so no group size divides it. */
enum { PRIME = 10007 };

int clean_up(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, clean_up)

/* What only a remote device can refuse is a launch that has failed, and `buffer`, which it was to
 * write, then holds no result. This checks that, and writes `bytes` there again. */
void mend_after_refusal(gb_buffer *buffer, const void *bytes);

/* For work that a device may turn down: true for GB_OK, false for a refusal with its sentence. */
bool done_or_refused(gb_status status);

/* Each returns how many of its tests failed. */
int run_launch_tests(void);
int run_buffer_tests(void);
int run_event_tests(void);
int run_failure_tests(void);
int run_plan_tests(void);
int run_sequence_tests(void);
int run_refusal_tests(void);
int run_portable_tests(void);
int run_process_tests(void);
int run_trace_tests(void);
int run_tenant_tests(void);

/* Makes the program start work and exit, as the child of a test. */
#define EXIT_OPTION "--exit-with-work-in-flight"
_Noreturn void exit_with_work_in_flight(void);

#endif
