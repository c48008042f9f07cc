/* Launches of a chosen length that fill a device, and whose results can be checked at once. */
#include "share/churn.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum {
    GROUP_SIZE = 256,
    FACTOR = 1664525,
    /* These give a group some microseconds on a processor, and some tens on a full GPU. */
    PROCESSOR_ROUNDS = 32,
    GPU_ROUNDS = 4096,
    MEASURED_NS = 15 * BENCH_MS,
    MEASUREMENTS = 7,
};

extern const char bench_churn_source[];

churn churn_create(bench_target target)
{
    const gb_device_kind kind = target.info.kind;
    const bool is_processor = kind == GB_DEVICE_CPU || kind == GB_DEVICE_SOFTWARE;
    churn made = {.target = target, .rounds = is_processor ? PROCESSOR_ROUNDS : GPU_ROUNDS};
    bench_check(gb_kernel_register_source(target.runtime, "churn", bench_churn_source));
    bench_check(gb_kernel_find(target.runtime, "churn", &made.kernel));
    if (gb_kernel_prepare(made.kernel, target.info.selector) != GB_OK) {
        (kind == GB_DEVICE_CPU ? bench_skip : bench_fail)("%s", gb_last_error());
    }
    return made;
}

void churn_destroy(churn *work)
{
    gb_kernel_release(work->kernel);
    bench_check(gb_runtime_destroy(work->target.runtime));
}

void churn_await(gb_event *event)
{
    bench_check(gb_event_wait(event, GB_WAIT_FOREVER));
    gb_event_release(event);
}

void churn_sleep(uint64_t duration_ns)
{
    nanosleep(&(struct timespec){(time_t)(duration_ns / BENCH_SECOND),
                                 (long)(duration_ns % BENCH_SECOND)},
              NULL);
}

static gb_event *launch(const churn *work, gb_launch_desc desc, gb_buffer *totals, uint64_t groups)
{
    desc.range = gb_range_1d(groups * GROUP_SIZE);
    desc.range.local[0] = GROUP_SIZE;
    gb_event *event = NULL;
    bench_check(gb_launch(
        work->kernel, &desc,
        GB_ARGS(gb_arg_buffer(totals), gb_arg_u32(FACTOR), gb_arg_u32(work->rounds)), &event));
    return event;
}

static churn_series series_of(const churn *work, uint64_t groups, size_t buffer_count)
{
    churn_series made = {
        .work = work,
        .desc = {.struct_size = sizeof made.desc, .device = work->target.info.selector},
        .groups = groups,
        .buffer_count = buffer_count,
        .buffers = bench_allocate(buffer_count * sizeof(gb_buffer *))};
    for (size_t i = 0; i < buffer_count; i++) {
        bench_check(
            gb_buffer_create(work->target.runtime, groups * sizeof(uint32_t), &made.buffers[i]));
    }
    return made;
}

churn_series churn_series_create(const churn *work, uint64_t length_ns, size_t buffer_count)
{
    const double groups = fmax(1, round((double)length_ns / work->group_ns));
    churn_series made = series_of(work, (uint64_t)groups, buffer_count);
    for (size_t i = 0; i < buffer_count; i++) {
        churn_await(launch(work, made.desc, made.buffers[i], 1));
    }
    made.is_primed = true;
    return made;
}

gb_event *churn_series_launch(churn_series *series)
{
    gb_buffer *totals = series->buffers[series->launched++ % series->buffer_count];
    return launch(series->work, series->desc, totals, series->groups);
}

void churn_series_run(void *series, uint64_t repeats)
{
    for (uint64_t repeat = 0; repeat < repeats; repeat++) {
        churn_await(churn_series_launch(series));
    }
}

/* The kernel's rounds come to one multiplication and one addition. So what a launch adds to a
 * group's total is `first + step * group`. */
typedef struct answer {
    uint32_t first;
    uint32_t step;
} answer;

static answer answer_for(uint32_t rounds)
{
    uint32_t slope = 1;
    uint32_t value = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        slope *= FACTOR;
        value = value * FACTOR + 1;
    }
    while (value % GROUP_SIZE != 0) {
        value += slope;
    }
    return (answer){value + 1, slope * GROUP_SIZE};
}

void churn_series_finish(churn_series *series)
{
    const answer right = answer_for(series->work->rounds);
    const uint64_t size_bytes = series->groups * sizeof(uint32_t);
    uint32_t *totals = bench_allocate(size_bytes);
    for (size_t i = 0; i < series->buffer_count; i++) {
        const uint64_t launches =
            (series->launched + series->buffer_count - 1 - i) / series->buffer_count;
        bench_check(gb_buffer_read(series->buffers[i], 0, totals, size_bytes));
        for (uint64_t group = 0; group < series->groups; group++) {
            const uint64_t runs = launches + (group == 0 && series->is_primed);
            if (totals[group] != (uint32_t)(runs * (right.first + right.step * group))) {
                bench_fail("group %" PRIu64 " of %" PRIu64 " has a wrong total after %" PRIu64
                           " launches",
                           group, series->groups, runs);
            }
        }
        bench_check(gb_buffer_release(series->buffers[i]));
    }
    free(totals);
    free(series->buffers);
}

/* The quickest of several, since whatever disturbs a launch makes it longer. */
static uint64_t time_groups(const churn *work, uint64_t groups, int launches)
{
    churn_series series = series_of(work, groups, 1);
    uint64_t least_ns = UINT64_MAX;
    for (int i = 0; i < launches; i++) {
        const uint64_t start_ns = bench_now_ns();
        churn_series_run(&series, 1);
        const uint64_t taken_ns = bench_now_ns() - start_ns;
        least_ns = taken_ns < least_ns ? taken_ns : least_ns;
    }
    churn_series_finish(&series);
    return least_ns;
}

double churn_measure(const churn *work)
{
    uint64_t groups = 64;
    uint64_t taken_ns = 0;
    while ((taken_ns = time_groups(work, groups, 2)) < MEASURED_NS / 4) {
        groups *= 4;
    }
    groups = groups * MEASURED_NS / taken_ns + 1;
    return (double)time_groups(work, groups, MEASUREMENTS) / (double)groups;
}
