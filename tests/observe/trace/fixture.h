/* What the tests of traces share. */
#ifndef TESTS_OBSERVE_TRACE_FIXTURE_H
#define TESTS_OBSERVE_TRACE_FIXTURE_H

#include "sim/machine.h"
#include "support/folder.h"
#include "support/spans.h"

#include <cJSON.h>

enum { WORDS = 1024, BYTES = 4 * WORDS };

/* KERNEL_BLEND over the whole of `target`. */
gb_event *blend_as(gb_launch_desc desc, gb_buffer *source, gb_buffer *target);

/* Runs a kernel that does nothing, "idle", on the CPU that many times. `context` may be NULL. */
void run_idle(size_t count, const gb_trace_context *context);

gb_trace_stats trace_stats(void);
void set_policy_key(const char *key, const char *value);

/* All of a file, in scratch memory. */
char *text_of(const char *path);

/* The events of a trace that is whole JSON, until the next call. It checks that every row has a
 * name, and that no two spans overlap in one. */
const cJSON *parse_trace(const char *text);

/* `key` is the event's own, or else an argument's. NULL or NaN if it has none. */
const char *text_in(const cJSON *event, const char *key);
double number_in(const cJSON *event, const char *key);

/* Those whose `key` has that text, but for the second event of a pair. */
size_t count_events(const cJSON *events, const char *key, const char *text);
const cJSON *first_event(const cJSON *events, const char *key, const char *text);

/* Each returns how many of its tests failed. */
int run_launch_tests(void);
int run_file_tests(void);
int run_control_tests(void);

/* Makes the program trace three launches to a file and end by "exit" or "crash", as a test's child.
 */
#define CHILD_OPTION "--end-without-destroying"
_Noreturn void end_without_destroying(const char *how, const char *path);

#endif
