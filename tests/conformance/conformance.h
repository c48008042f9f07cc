/* What the groups of the conformance suite share: one runtime, and the device under test. */
#ifndef TESTS_CONFORMANCE_CONFORMANCE_H
#define TESTS_CONFORMANCE_CONFORMANCE_H

#include "support/runtime.h"

extern gb_device_info tested;
extern const char *here; /* its selector */

/* A prime, so no group size divides it. */
enum { PRIME = 10007 };

int clean_up(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, clean_up)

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
