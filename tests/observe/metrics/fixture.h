/* What the tests of metrics share. */
#ifndef TESTS_OBSERVE_METRICS_FIXTURE_H
#define TESTS_OBSERVE_METRICS_FIXTURE_H

#include "sim/machine.h"

/* These three take a new snapshot. `name` lacks "gpubridge_". `labels` is "" or as in
 * "kernel=blend,device=sim:0". */
double figure(const char *name, const char *labels);
size_t series_count(const char *name);
/* How many a histogram has counted, of those above `least`, which is 0 or a bucket's bound. */
uint64_t counted_above(const char *name, const char *labels, double least);

#define assert_figure(name, labels, wanted) assert_int_equal((uint64_t)figure(name, labels), wanted)

gb_metric series_at(const gb_metrics *metrics, size_t index);

gb_status run_for(const char *tenant, gb_kernel *kernel);
void define_tenant(const char *name);

/* Its launches run KERNEL_NUMBER over their one buffer, twice. */
gb_kernel *new_plan(const char *id);

/* A ring on the CPU with actor 0, whose type is registered on first use. */
gb_ring *new_ring(const char *type);
/* Sends that many messages to the actor, and lets the ring settle. */
gb_status tell(gb_ring *ring, uint64_t id, unsigned count);

int run_launch_tests(void);
int run_party_tests(void);
int run_text_tests(void);

#endif
