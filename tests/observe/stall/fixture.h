/* A runtime whose stall time is a day, so that time passes only when a test says so. */
#ifndef TESTS_OBSERVE_STALL_FIXTURE_H
#define TESTS_OBSERVE_STALL_FIXTURE_H

#include "runtime/runtime.h"
#include "sim/machine.h"

#include <cJSON.h>
#include <stdatomic.h>

#define DAY_NS (UINT64_C(86400) * 1000000000)
#define HOSTILE "a\"\\\n\x1b[2J<b>\xff"
#define HOSTILE_AS_PROSE "a\"\\\\x0a\\x1b[2J<b>"

/* Policy keys and their values, in turn. */
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* sim:0, which the runtime has if it is started `with_gpu`. */
extern sim_device *gpu;

/* What the stall callback and the log have been told. The texts may be read once the counts say so.
 */
extern atomic_uint stall_count;
extern atomic_uint warning_count;
extern char stall_text[1 << 16];
extern char stall_json[1 << 17];
extern void (*inside_callback)(void);
extern atomic_bool log_waits_at_gate;

void start_watched(bool with_gpu, uint32_t flags, const char *const *keys);
void set_key(const char *key, const char *value);

/* One look, an eighth of the stall time after the last; and enough of them to find any stall. */
void look(void);
void pass_stall_time(void);

extern atomic_bool is_gate_open;
extern atomic_uint gate_entries;
void wait_at_gate(void);

/* It takes one buffer, and waits at the gate. */
gb_kernel *gated_kernel(const char *id);
gb_event *start_as(const char *tenant, gb_priority priority, const char *selector,
                   gb_kernel *kernel, gb_buffer *buffer);

void nap(uint64_t began_at_ns);
uint64_t now_ns(void);
#define AWAIT(condition)                                                                           \
    for (const uint64_t began_at_ns_ = now_ns(); !(condition);) {                                  \
        nap(began_at_ns_);                                                                         \
    }

/* The fixture keeps the latest report until the next, or the teardown. */
const gb_stall_report *ask_why(uint32_t flags);
const gb_wait *find_wait(const gb_stall_report *report, gb_wait_kind kind);
const gb_wait *await_wait(gb_wait_kind kind);

/* Likewise. It fails the test unless that is one line of JSON. */
const cJSON *parse_line(const char *json);
const char *string_at(const cJSON *object, const char *key);
double number_in(const cJSON *object, const char *key);

/* Time passes, and that gives one stall, whose first line is of that kind and has those words. */
void expect_stall(gb_wait_kind kind, const char *words);
void expect_no_stall(void);

int stall_teardown(void **state);
#define STALL_TEST(name) cmocka_unit_test_teardown(name, stall_teardown)

/* In a process of its own, which exits `from` "main" or the "callback" with its runtime alive. */
int run_exiting_child(const char *from, const char *samples, const char *path);

int run_cause_tests(void);
int run_delivery_tests(void);
int run_ring_tests(void);
int run_stack_tests(void);

#endif
