/* A stream of small, urgent requests beside a batch job: first with no priorities, then with them.
 *
 * usage: urgent [SELECTOR] */
#include "stopwatch.h"

#include <gpubridge/gpubridge.h>

#include <stdio.h>

enum { BATCH_WALKS = 1 << 24, REQUEST_WALKS = 1 << 14, MOST_REQUESTS = 10000 };

/* Each work item takes a random walk from its own seed, and says where it ended. */
static const char source[] = "kernel void walk(global int *ends, uint seed, uint steps) {\n"
                             "    uint state = seed + get_global_id(0);\n"
                             "    int position = 0;\n"
                             "    for (uint step = 0; step < steps; step++) {\n"
                             "        state = state * 1664525 + 1013904223;\n"
                             "        position += (int)(state >> 31) * 2 - 1;\n"
                             "    }\n"
                             "    ends[get_global_id(0)] = position;\n"
                             "}\n";

static gb_runtime *runtime;
static gb_kernel *walk;
static const char *device;
static uint32_t steps = 64;

static void check(gb_status status)
{
    if (status != GB_OK) {
        fprintf(stderr, "urgent: %s\n", gb_last_error());
        exit(1);
    }
}

typedef struct job {
    uint32_t seed;
    uint32_t walks;
    gb_buffer *ends;
    gb_event *event;
} job;

static job submit(uint32_t seed, uint32_t walks, gb_priority priority)
{
    job made = {.seed = seed, .walks = walks};
    check(gb_buffer_create(runtime, walks * sizeof(int32_t), &made.ends));
    check(gb_launch(walk,
                    GB_DESC(gb_launch_desc, .range = gb_range_1d(walks), .device = device,
                            .priority = priority),
                    GB_ARGS(gb_arg_output(made.ends), gb_arg_u32(seed), gb_arg_u32(steps)),
                    &made.event));
    return made;
}

/* Takes the first and the last walk again on the host, and some between them. */
static void verify_and_release(job done, uint32_t samples)
{
    for (uint32_t sample = 0; sample < samples; sample++) {
        const uint64_t index = (uint64_t)(done.walks - 1) * sample / (samples - 1);
        int32_t end = 0;
        check(gb_buffer_read(done.ends, index * sizeof end, &end, sizeof end));
        uint32_t state = done.seed + (uint32_t)index;
        int32_t position = 0;
        for (uint32_t step = 0; step < steps; step++) {
            state = state * 1664525 + 1013904223;
            position += (int32_t)(state >> 31) * 2 - 1;
        }
        check(end == position ? GB_OK : gb_fail(GB_ERROR_MISMATCH, "a walk ended wrongly"));
    }
    gb_event_release(done.event);
    check(gb_buffer_release(done.ends));
}

/* Devices differ a thousandfold, so the walks grow until the batch job takes a while on this one.
 */
static void choose_steps(void)
{
    for (;; steps *= 2) {
        const double start = now_seconds();
        const job batch = submit(0, BATCH_WALKS, GB_PRIORITY_DEFAULT);
        check(gb_event_wait(batch.event, GB_WAIT_FOREVER));
        const double seconds = now_seconds() - start;
        verify_and_release(batch, 2);
        if (seconds > 0.15) {
            return;
        }
    }
}

/* Serves one request after another, 2 ms apart, for as long as the batch job runs. */
static void serve(const char *title, gb_priority of_batch, gb_priority of_requests)
{
    static double latencies[MOST_REQUESTS];
    const double start = now_seconds();
    const job batch = submit(0, BATCH_WALKS, of_batch);
    uint32_t count = 0;
    do {
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
        const double arrival = now_seconds();
        const job request = submit(count * REQUEST_WALKS, REQUEST_WALKS, of_requests);
        check(gb_event_wait(request.event, GB_WAIT_FOREVER));
        latencies[count++] = now_seconds() - arrival;
        verify_and_release(request, 2);
    } while (count < MOST_REQUESTS && gb_event_poll(batch.event) == GB_NOT_READY);
    check(gb_event_wait(batch.event, GB_WAIT_FOREVER));
    const double batch_seconds = now_seconds() - start;
    verify_and_release(batch, 1000);

    qsort(latencies, count, sizeof *latencies, compare_doubles);
    printf("%-16s %8u %9.2f ms %9.2f ms %9.0f ms\n", title, count, latencies[count / 2] * 1e3,
           latencies[count - 1] * 1e3, batch_seconds * 1e3);
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        fputs("usage: urgent [SELECTOR]\n", stderr);
        return 2;
    }
    check(gb_runtime_create(NULL, &runtime));
    check(gb_kernel_register_source(runtime, "walk", source));
    check(gb_kernel_find(runtime, "walk", &walk));

    /* Everything runs on one device, or the requests would simply go to another. */
    gb_device *found = NULL;
    gb_device_info info = {.struct_size = sizeof info};
    check(gb_device_find(runtime, argc > 1 ? argv[1] : "auto", &found));
    check(gb_device_get_info(found, &info));
    device = info.selector;
    check(gb_kernel_prepare(walk, device));
    choose_steps();

    printf("%-16s %8s %12s %12s %12s\n", device, "requests", "median", "slowest", "batch job");
    serve("no priorities", GB_PRIORITY_DEFAULT, GB_PRIORITY_DEFAULT);
    /* GB_PRIORITY_BACKGROUND would also have the batch job give way to other programs. */
    serve("with priorities", GB_PRIORITY_LOW, GB_PRIORITY_URGENT);
    puts("the results are right");

    gb_kernel_release(walk);
    check(gb_runtime_destroy(runtime));
    return 0;
}
