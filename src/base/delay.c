/* A thread's waits for a processor, from its own clock, for Linux. */
#include "base/delay.h"

#include "base/os.h"

#include <sys/resource.h>
#include <time.h>

enum { OLDEST_READING_NS = 500000, READING_INTERVAL_NS = 250000 };

typedef struct reading {
    uint64_t wall_ns;
    uint64_t processor_ns;
    long sleeps;
} reading;

static _Thread_local reading latest;

static reading take_reading(void)
{
    struct rusage usage = {0};
    struct timespec used = {0};
    getrusage(RUSAGE_THREAD, &usage);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (reading){gbi_now_ns(), (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec,
                     usage.ru_nvcsw};
}

void gbi_delay_begin(bool has_slept)
{
    if (has_slept || gbi_now_ns() - latest.wall_ns > OLDEST_READING_NS) {
        latest = take_reading();
    }
}

uint64_t gbi_delay_end(uint64_t elapsed_ns)
{
    if (gbi_now_ns() - latest.wall_ns < READING_INTERVAL_NS) {
        return 0;
    }
    const reading before = latest;
    latest = take_reading();
    const uint64_t wall_ns = latest.wall_ns - before.wall_ns;
    const uint64_t delay_ns = wall_ns - gbi_min(wall_ns, latest.processor_ns - before.processor_ns);
    return latest.sleeps == before.sleeps ? gbi_min(delay_ns, elapsed_ns) : 0;
}
