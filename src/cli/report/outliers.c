/* Finds the few ranks that are unlike the rest. */
#include "problems.h"

/* Fewer samples than this say little about a mean. */
enum { LEAST_RANKS = 3, LEAST_SAMPLES = 3 };

static double cpu_used(const rank *process)
{
    return process->sample_count >= LEAST_SAMPLES ? tally_mean(rank_tally(process, FIGURE_CPU))
                                                  : NAN;
}

static double gpu_used(const rank *process)
{
    return process->sample_count >= LEAST_SAMPLES ? rank_gpu_use(process) : NAN;
}

static double peak_memory(const rank *process)
{
    return tally_max(rank_tally(process, FIGURE_RESIDENT));
}

static double run_time(const rank *process)
{
    return process->has_end ? process->duration : NAN;
}

static const struct yardstick {
    double (*value_of)(const rank *process);
    measure kind;
    double least_gap; /* a smaller difference matters to no one */
    const char *name;
    const char *verdicts[2];
} yardsticks[] = {
    {cpu_used,
     IN_CORES,
     0.25,
     "mean CPU use",
     {"used far less CPU time", "used far more CPU time"}},
    {gpu_used, IN_SHARE, 0.2, "mean GPU use", {"used the GPU far less", "used the GPU far more"}},
    {peak_memory,
     IN_BYTES,
     256 << 20,
     "peak memory",
     {"held far less memory", "held far more memory"}},
    {run_time, IN_SECONDS, 5, "run time", {"ended far sooner", "ran far longer"}}};

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

static double median_of(double *values, size_t count)
{
    SORT(values, count, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* `side` is -1 for those below the median, and 1 for those above. */
static void add_side(const job *all, const struct yardstick *by, double median, double gap,
                     int side, problem_list *found)
{
    number_set ranks = {0};
    const rank *furthest = NULL;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        const double value = by->value_of(process);
        if (side * (value - median) > gap) {
            set_add(&ranks, process->number, process->number);
            furthest = furthest == NULL || side * (value - by->value_of(furthest)) > 0 ? process
                                                                                       : furthest;
        }
    }
    if (furthest != NULL) {
        problem *added = problems_add(
            found, IS_UNEVEN,
            words("%s %s than the rest", job_name_set(all, &ranks), by->verdicts[side > 0]));
        added->text = words("The %s of %s was %s, against a median of %s.", by->name,
                            job_name_one(all, furthest), amount(by->value_of(furthest), by->kind),
                            amount(median, by->kind));
        added->example = furthest;
    }
    free(ranks.ranges);
}

/* An outlier is a third of the median away from it, and five times as far as is usual. */
void problems_find_outliers(const job *all, problem_list *found)
{
    if (!is_same(all->noun, "rank") || all->present.count < LEAST_RANKS) {
        return;
    }
    double *values = reallocate(NULL, all->rank_count * sizeof *values);
    for (const struct yardstick *by = yardsticks; by < yardsticks + COUNT(yardsticks); by++) {
        size_t count = 0;
        for (size_t i = 0; i < all->rank_count; i++) {
            values[count] = by->value_of(&all->ranks[i]);
            count += isnan(values[count]) ? 0 : 1;
        }
        if (count < LEAST_RANKS) {
            continue;
        }
        const double median = median_of(values, count);
        for (size_t i = 0; i < count; i++) {
            values[i] = fabs(values[i] - median);
        }
        const double gap = fmax(fmax(by->least_gap, median / 3), 5 * median_of(values, count));
        add_side(all, by, median, gap, -1, found);
        add_side(all, by, median, gap, 1, found);
    }
    free(values);
}
