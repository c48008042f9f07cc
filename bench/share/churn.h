/* Launches of a chosen length that fill a device, and whose results can be checked at once. */
#ifndef BENCH_SHARE_CHURN_H
#define BENCH_SHARE_CHURN_H

#include "harness.h"

#define BENCH_US ((uint64_t)1000)
#define BENCH_MS (1000 * BENCH_US)
#define BENCH_SECOND (1000 * BENCH_MS)

typedef struct churn {
    bench_target target;
    gb_kernel *kernel;
    uint32_t rounds; /* of each work item */
    double group_ns; /* what one more group adds to a launch that has the device to itself */
} churn;

/* Its `group_ns` is for the caller to set, from churn_measure. */
churn churn_create(bench_target target);
double churn_measure(const churn *work);
/* It destroys the runtime too. */
void churn_destroy(churn *work);

/* Launches of one length, and the buffers that they write in turn. So as many as there are buffers
 * can be pending without depending on each other. */
typedef struct churn_series {
    const churn *work;
    gb_launch_desc desc; /* the caller may set its flags, priority and tenant */
    uint64_t groups;
    uint64_t launched;
    bool is_primed; /* each buffer has had one group run on it beforehand */
    size_t buffer_count;
    gb_buffer **buffers;
} churn_series;

/* It primes the buffers, so that each is on the device. */
churn_series churn_series_create(const churn *work, uint64_t length_ns, size_t buffer_count);
/* The caller releases the event. */
gb_event *churn_series_launch(churn_series *series);
/* Launches one at a time. */
void churn_series_run(void *series, uint64_t repeats);
/* Fails the row unless each group of each launch ran once. */
void churn_series_finish(churn_series *series);

/* Waits for the event, and releases it. */
void churn_await(gb_event *event);
void churn_sleep(uint64_t duration_ns);

#endif
