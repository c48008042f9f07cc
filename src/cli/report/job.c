/* Puts the processes in order, numbers them, and finds which ranks are missing. */
#include "job.h"

static int by_run(const rank *a, const rank *b)
{
    const int order = strcmp(a->job, b->job);
    return order != 0 ? order : ORDER(a->job_size, b->job_size);
}

static int by_identity(const rank *a, const rank *b)
{
    const int orders[] = {by_run(a, b), ORDER(a->given_rank, b->given_rank),
                          ORDER(a->start, b->start), strcmp(a->host, b->host),
                          ORDER(a->pid, b->pid)};
    size_t i = 0;
    while (i + 1 < COUNT(orders) && orders[i] == 0) {
        i++;
    }
    return orders[i];
}

/* Of copies of one report, the fullest comes first. */
static int by_place(const void *left, const void *right)
{
    const rank *a = left;
    const rank *b = right;
    const int order = by_identity(a, b);
    return order != 0                   ? order
           : a->duration != b->duration ? ORDER(b->duration, a->duration)
                                        : ORDER(b->has_end, a->has_end);
}

static void drop_copies(job *all)
{
    size_t last = 0;
    for (size_t i = 1; i < all->rank_count; i++) {
        if (by_identity(&all->ranks[last], &all->ranks[i]) == 0) {
            rank_finish(&all->ranks[i]);
        } else {
            all->ranks[++last] = all->ranks[i];
        }
    }
    all->rank_count = last + 1;
}

static void number_ranks(job *all)
{
    const bool are_ranks = all->run_count == 1 && all->ranks[0].given_rank >= 0;
    all->noun = are_ranks ? "rank" : "process";
    long expected = 0;
    for (size_t i = 0; i < all->rank_count; i++) {
        rank *process = &all->ranks[i];
        process->number = are_ranks ? process->given_rank : (long)i + 1;
        set_add(&all->present, process->number, process->number);
        if (are_ranks) {
            set_add(&all->missing, expected, process->number - 1);
            expected = process->number + 1;
        }
    }
    if (are_ranks) {
        set_add(&all->missing, expected, all->ranks[0].job_size - 1);
    }
}

static void align_clocks(job *all)
{
    double latest_start = 0;
    double longest = 0;
    all->start = INFINITY;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        all->start = fmin(all->start, process->start);
        latest_start = fmax(latest_start, process->start);
        longest = fmax(longest, process->duration);
    }
    all->is_staggered = latest_start - all->start > longest;
    for (rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        process->shift = all->is_staggered ? 0 : process->start - all->start;
        all->duration = fmax(all->duration, process->shift + process->duration);
    }
}

void job_arrange(job *all)
{
    SORT(all->ranks, all->rank_count, by_place);
    drop_copies(all);
    for (size_t i = 0; i < all->rank_count; i++) {
        rank_settle(&all->ranks[i]);
        all->run_count += i == 0 || by_run(&all->ranks[i - 1], &all->ranks[i]) != 0;
    }
    number_ranks(all);
    align_clocks(all);
}

void job_finish(job *all)
{
    for (size_t i = 0; i < all->rank_count; i++) {
        rank_finish(&all->ranks[i]);
    }
    free(all->ranks);
    free(all->blank_paths);
    free(all->present.ranges);
    free(all->missing.ranges);
}

const char *job_name_one(const job *all, const rank *process)
{
    const bool has_twin =
        (process > all->ranks && process[-1].number == process->number) ||
        (process + 1 < all->ranks + all->rank_count && process[1].number == process->number);
    return has_twin ? words("%s %ld (pid %.0f)", all->noun, process->number, process->pid)
                    : words("%s %ld", all->noun, process->number);
}

const char *job_name_set(const job *all, const number_set *set)
{
    return words("%s %s", strchr(counted(set->count, all->noun), ' ') + 1, set_text(set));
}
