/* A fresh runtime for each test, on the CPU and whatever simulated GPUs the test adds. */
#ifndef TESTS_SIM_MACHINE_H
#define TESTS_SIM_MACHINE_H

#include "sim/sim.h"
#include "support/runtime.h"

/* Makes the backend on first use. That must be before the runtime starts. */
sim_backend *backend_named(const char *name);

/* `desc` may be NULL. */
sim_device *add_gpu(const char *backend, const sim_desc *desc);

/* Starts support/runtime.h's runtime. Unless `policy` has a `backends` key, they are the simulated
 * ones in the order of their making, then the CPU. Unless it names their keys, no measurement is
 * remembered, no device is probed or busy, and no checkpoint is taken for the time that has passed.
 */
gb_status try_start(const char *policy);

/* Starts it with one GPU, sim:0, that has KERNEL_NUMBER and KERNEL_BLEND ready and no counts. */
sim_device *start_with_gpu(const sim_desc *desc, const char *policy);

/* The same for the GPUs that were added. */
void start_ready(const char *policy);

/* A kernel with no parameters that does nothing, in no time, over any range. It is ready on every
 * device that automatic placement uses. */
gb_kernel *new_idle_kernel(const char *id);

/* Lets go of every hold and hang, and destroys the runtime and the backends. The test may then
 * start anew.
 */
void stop_machine(void);

int machine_teardown(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, machine_teardown)

#endif
