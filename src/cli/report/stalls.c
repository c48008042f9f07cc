/* Groups the ranks' stalls by cause, and finds ranks that wait on each other. */
#include "problems.h"

enum { MOST_CAUSES = 12 };

typedef struct edge {
    double time;
    const rank *process;
    int step; /* 1 as a wait begins, and -1 as it ends */
} edge;

static int by_time(const void *left, const void *right)
{
    const edge *a = left;
    const edge *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->step, b->step);
}

/* With the monitor off, a process writes nothing more for as long as it stays stalled. */
static double exchange_end(const rank *process, const stall *wait)
{
    const bool is_silent = process->sample_count == 0 && !process->has_end;
    return is_silent && isnan(wait->ended) ? INFINITY : stall_end(process, wait);
}

/* The latest moment at which the most processes were stalled in an exchange. */
static double find_peak(const job *all)
{
    edge *edges = NULL;
    size_t count = 0;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        for (size_t i = 0; i < process->stall_count; i++) {
            const stall *wait = &process->stalls[i];
            if (wait->is_exchange && exchange_end(process, wait) > wait->began) {
                *APPEND(edges, count) = (edge){process->shift + wait->began, process, 1};
                *APPEND(edges, count) =
                    (edge){process->shift + exchange_end(process, wait), process, -1};
            }
        }
    }
    SORT(edges, count, by_time);
    int *depths = reallocate(NULL, all->rank_count * sizeof *depths);
    memset(depths, 0, all->rank_count * sizeof *depths);
    double peak = NAN;
    int most = 0;
    int waiting = 0;
    for (size_t i = 0; i < count; i++) {
        int *depth = &depths[edges[i].process - all->ranks];
        waiting += (*depth + edges[i].step > 0) - (*depth > 0);
        *depth += edges[i].step;
        if (edges[i].step > 0 && waiting >= most) {
            most = waiting;
            peak = edges[i].time;
        }
    }
    free(depths);
    free(edges);
    return peak;
}

static const stall *exchange_at(const rank *process, double time)
{
    for (size_t i = 0; i < process->stall_count; i++) {
        const stall *wait = &process->stalls[i];
        if (wait->is_exchange && process->shift + wait->began <= time &&
            time < process->shift + exchange_end(process, wait)) {
            return wait;
        }
    }
    return NULL;
}

/* With all of them waiting, none is left to end the wait. With most, the rest are the suspects. */
static void find_mutual_wait(const job *all, problem_list *found)
{
    const double peak = find_peak(all);
    number_set waiting = {0};
    number_set others = {0};
    const rank *suspect = NULL;
    double ended = NAN;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        const stall *wait = exchange_at(process, peak);
        if (wait != NULL) {
            set_add(&waiting, process->number, process->number);
            ended = fmin(ended, process->shift + wait->ended);
        }
    }
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        if (!set_has(&waiting, process->number)) {
            set_add(&others, process->number, process->number);
            suspect = suspect != NULL ? suspect : process;
        }
    }
    const char *names = job_name_set(all, &waiting);
    const char *verb =
        waiting.count == 1 ? (isnan(ended) ? "is" : "was") : (isnan(ended) ? "are" : "were");
    const char *when =
        isnan(ended) ? words("from %s on", amount(peak, IN_SECONDS))
                     : words("from %s to %s", amount(peak, IN_SECONDS), amount(ended, IN_SECONDS));
    if (waiting.count > 1 && others.count + all->missing.count == 0) {
        problem *added =
            problems_add(found, IS_STUCK, words("%s %s waiting on each other", names, verb));
        added->text = words(
            "Every rank was stalled in a wait at once, %s, so none was left to end another's.",
            when);
        added->advice =
            "Look for a receive with no send to match it, collectives in different orders, or "
            "something outside the job that all of them need.";
    } else if (waiting.count > 0 && waiting.count >= others.count &&
               others.count + all->missing.count > 0) {
        const char *rest = job_name_set(all, others.count > 0 ? &others : &all->missing);
        problem *added = problems_add(found, IS_STUCK,
                                      words("%s %s waiting, perhaps for %s", names, verb, rest));
        added->text = words("%s stalled in a wait %s, while %s %s.",
                            waiting.count == 1 ? "It was" : "They were all", when, rest,
                            others.count > 0 ? "reported no such wait" : "gave no report");
        added->advice = words("Look first at %s.", rest);
        added->example = suspect;
    }
    free(waiting.ranges);
    free(others.ranges);
}

typedef struct cause {
    const rank *process; /* that has the worst */
    const stall *worst;
    number_set ranks;
    size_t count;
} cause;

static double length_of(const rank *process, const stall *wait)
{
    return stall_end(process, wait) - wait->began;
}

/* One that never ended is worse than any that did, and then the longer is. */
static int by_harm(const void *left, const void *right)
{
    const cause *a = left;
    const cause *b = right;
    const int order = ORDER(!isnan(a->worst->ended), !isnan(b->worst->ended));
    return order != 0 ? order
                      : ORDER(length_of(b->process, b->worst), length_of(a->process, a->worst));
}

static void add_to_cause(cause **causes, size_t *count, const rank *process, const stall *wait)
{
    size_t i = 0;
    while (i < *count && !(is_same((*causes)[i].worst->kind, wait->kind) &&
                           is_same((*causes)[i].worst->name, wait->name))) {
        i++;
    }
    const cause alone = {process, wait, {0}, 0};
    if (i == *count) {
        *APPEND(*causes, *count) = alone;
    }
    cause *group = &(*causes)[i];
    if (by_harm(&alone, group) < 0) {
        group->process = process;
        group->worst = wait;
    }
    set_add(&group->ranks, process->number, process->number);
    group->count++;
}

static void describe(const job *all, const cause *group, problem *added)
{
    const stall *worst = group->worst;
    const char *which =
        group->count == 1 ? "It" : words("There were %zu of these. The worst", group->count);
    const char *where =
        group->ranks.count > 1 ? words(", in %s,", job_name_one(all, group->process)) : "";
    added->text =
        words("%s%s began at %s, and %s %s.", which, where,
              amount(group->process->shift + worst->began, IN_SECONDS),
              isnan(worst->ended) ? "had not ended when the report stops, after" : "ended after",
              amount(length_of(group->process, worst), IN_SECONDS));
    added->lines = worst->lines;
    added->ranks = group->ranks;
    added->example = group->process;
    added->advice = group->process->stacks == NULL
                        ? "Set the policy's stalls.stacks to see where each thread is."
                        : "";
}

static void group_by_cause(const job *all, problem_list *found)
{
    cause *causes = NULL;
    size_t count = 0;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        for (size_t i = 0; i < process->stall_count; i++) {
            add_to_cause(&causes, &count, process, &process->stalls[i]);
        }
    }
    SORT(causes, count, by_harm);
    for (size_t i = 0; i < count && i < MOST_CAUSES; i++) {
        const stall *worst = causes[i].worst;
        const char *name = worst->name[0] != '\0' ? words(" '%s'", worst->name) : "";
        const char *title =
            worst->kind[0] != '\0' ? words("Stalled on %s%s", worst->kind, name) : "Stalled";
        describe(all, &causes[i], problems_add(found, IS_STUCK, title));
    }
    if (count > MOST_CAUSES) {
        problems_add(found, IS_STUCK,
                     words("Lesser stalls had %s", counted(count - MOST_CAUSES, "other cause")));
    }
    for (size_t i = MOST_CAUSES; i < count; i++) {
        free(causes[i].ranks.ranges);
    }
    free(causes);
}

void problems_find_stalls(const job *all, problem_list *found)
{
    if (is_same(all->noun, "rank") && !all->is_staggered) {
        find_mutual_wait(all, found);
    }
    group_by_cause(all, found);
}
