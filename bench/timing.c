/* Times two ways of doing one thing, in turns, so that both meet the same state of the machine. */
#include "harness.h"

#include <stdlib.h>
#include <time.h>

enum {
    NS_PER_SECOND = 1000000000,
    MIN_TURN_NS = 20000000, /* long enough that the clock and one slow start do not show */
    SURE_TURN_NS = 200000000,
    MIN_ROUNDS = 5,
    MAX_ROUNDS = 61,
    BUDGET_SECONDS = 4,
};

uint64_t bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double bench_p99(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(count * 99 + 99) / 100 - 1];
}

static uint64_t take_turn(bench_side *side, uint64_t repeats)
{
    const uint64_t start_ns = bench_now_ns();
    side->run(side->user, repeats);
    side->total_repeats += repeats;
    return bench_now_ns() - start_ns;
}

/* One lost time slice would otherwise leave a quick side with turns of a few repeats, which time
 * little but its start. */
static bool is_long_enough(bench_side *side, uint64_t repeats)
{
    const uint64_t turn_ns = take_turn(side, repeats);
    return turn_ns >= SURE_TURN_NS ||
           (turn_ns >= MIN_TURN_NS && take_turn(side, repeats) >= MIN_TURN_NS);
}

/* Warms the side up, and returns how many repeats make a turn. */
static uint64_t calibrate(bench_side *side)
{
    take_turn(side, 1); /* this one compiles, allocates and copies */
    uint64_t repeats = 1;
    while (!is_long_enough(side, repeats)) {
        repeats *= 2;
    }
    return repeats;
}

void bench_compare(bench_side *ours, bench_side *theirs, uint64_t rest_ns)
{
    bench_compare_within(ours, theirs, rest_ns, (uint64_t)BUDGET_SECONDS * NS_PER_SECOND);
}

void bench_compare_within(bench_side *ours, bench_side *theirs, uint64_t rest_ns,
                          uint64_t budget_ns)
{
    bench_side *const sides[] = {ours, theirs};
    const uint64_t our_repeats = calibrate(ours);
    const uint64_t repeats[] = {our_repeats, calibrate(theirs)};
    const uint64_t deadline_ns = bench_now_ns() + budget_ns;
    double samples_ns[2][MAX_ROUNDS];
    size_t rounds = 0;
    for (; rounds < MAX_ROUNDS && (rounds < MIN_ROUNDS || bench_now_ns() < deadline_ns); rounds++) {
        for (size_t s = 0; s < 2; s++) {
            nanosleep(&(struct timespec){.tv_nsec = (long)rest_ns}, NULL);
            samples_ns[s][rounds] = (double)take_turn(sides[s], repeats[s]) / (double)repeats[s];
        }
    }
    for (size_t s = 0; s < 2; s++) {
        sides[s]->median_ns = bench_median(samples_ns[s], rounds);
    }
}
