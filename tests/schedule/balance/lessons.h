/* Feeds the cost model made-up times, so that no test depends on a real one. */
#ifndef TESTS_SCHEDULE_BALANCE_LESSONS_H
#define TESTS_SCHEDULE_BALANCE_LESSONS_H

#include "sim/machine.h"

#include "schedule/choice.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define HOUR (3600 * SECOND)

gbi_scheduler *lock_runtime(void);
void unlock_runtime(void);

/* Evaluates an integer expression under the runtime's lock. */
#define LOCKED(expression) unlock_with((lock_runtime(), (uint64_t)(expression)))
uint64_t unlock_with(uint64_t value);

/* A launch that is never submitted. */
typedef struct lesson {
    gb_kernel *kernel;
    uint64_t items;
    gb_arg arg; /* if the kernel has a parameter */
} lesson;

/* A kernel that does nothing, and is ready everywhere. It has at most one parameter. */
gb_kernel *new_kernel_taking(const char *id, const char *signature);

/* As if it had run there `runs` times, and taken `ns` each time. */
void teach(lesson launch, const char *selector, uint64_t ns, int runs);

gbi_forecast forecast_of(lesson launch, const char *selector);

/* Chooses among the GPUs as placement would, and learns that it took `ns_by_gpu[chosen]`. Gives
 * `chosen`, which is 0 for sim:0. */
size_t rehearse(lesson launch, const uint64_t *ns_by_gpu);

int run_model_tests(void);
int run_window_tests(void);
int run_priority_tests(void);

#endif
