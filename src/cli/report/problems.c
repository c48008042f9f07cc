/* Gathers what is wrong: files that are lacking, the monitor's findings, and crowded ranks. */
#include "problems.h"

#include <ctype.h>

enum { MOST_PATHS = 3, MOST_KINDS = 64 };

/* Of threads that wait for a core, on average. */
#define LEAST_WAITING 0.25

/* A shorter one is mostly its start. */
#define SHORTEST_RUN_SECONDS 3

const char *sentence(const char *text)
{
    return text[0] != '\0' ? words("%c%s", toupper((unsigned char)text[0]), text + 1) : "";
}

problem *problems_add(problem_list *found, gravity level, const char *title)
{
    problem *added = APPEND(found->items, found->count);
    *added = (problem){level, sentence(title), "", "", "", .sequence = found->count};
    return added;
}

static void find_missing(const job *all, problem_list *found)
{
    if (all->missing.count > 0) {
        problem *added = problems_add(found, IS_INCOMPLETE,
                                      words("%s %s missing", job_name_set(all, &all->missing),
                                            all->missing.count == 1 ? "is" : "are"));
        added->text =
            words("The job had %s, and there is a report for %zu.",
                  counted(all->missing.count + all->present.count, "rank"), all->present.count);
        added->advice =
            "Give every rank's file. A rank that has none never created its runtime, wrote "
            "to a disk of its own host, or had the monitor off and no stall.";
    }
    if (all->blank_count > 0) {
        problem *added = problems_add(found, IS_INCOMPLETE,
                                      words("%s %s no record", counted(all->blank_count, "file"),
                                            all->blank_count == 1 ? "has" : "have"));
        for (size_t i = 0; i < all->blank_count && i < MOST_PATHS; i++) {
            added->text = words("%s%s'%s'", added->text, i > 0 ? ", " : "", all->blank_paths[i]);
        }
        added->text = words("%s%s: the process died as it started, or its disk was full.",
                            added->text, all->blank_count > MOST_PATHS ? " and others" : "");
    }
}

static void find_mixed_runs(const job *all, problem_list *found)
{
    if (all->run_count > 1) {
        problem *added = problems_add(
            found, IS_INCOMPLETE, words("The files come from %zu different runs", all->run_count));
        added->text = words("'%s' and '%s' differ in their job or its size, so processes are "
                            "numbered from 1 here, and not by rank.",
                            all->ranks[0].path, all->ranks[all->rank_count - 1].path);
        added->advice =
            "Give the files of one run. With %j in monitor.file, each job has names of its own.";
    }
}

static void find_cut_short(const job *all, problem_list *found)
{
    problem cut = {.example = NULL};
    double latest = 0;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        const double end = process->shift + process->duration;
        if (!process->has_end) {
            set_add(&cut.ranks, process->number, process->number);
            latest = fmax(latest, end);
            cut.example = cut.example == NULL || end < cut.example->shift + cut.example->duration
                              ? process
                              : cut.example;
        }
    }
    if (cut.example == NULL) {
        return;
    }
    const double earliest = cut.example->shift + cut.example->duration;
    const bool is_one_early = latest - earliest > 2 * zero_if_unknown(cut.example->interval);
    const char *first_end = amount(earliest, IN_SECONDS);
    problem *added =
        problems_add(found, IS_INCOMPLETE,
                     cut.ranks.count == 1 ? "The report was cut short"
                                          : words("%zu reports were cut short", cut.ranks.count));
    added->ranks = cut.ranks;
    added->example = cut.example;
    added->text =
        cut.ranks.count == 1 ? words("It stops at %s.", first_end)
        : !is_one_early
            ? words("They all stop at about %s.", amount(latest, IN_SECONDS))
            : words("The first to stop is that of %s, at %s, and the last stops at %s.",
                    job_name_one(all, cut.example), first_end, amount(latest, IN_SECONDS));
    added->advice = "Such a process crashed, was killed, is still running, or ran out of disk. Its "
                    "figures come from its samples up to that point.";
}

static void find_damage(const job *all, problem_list *found)
{
    problem *added = NULL;
    size_t count = 0;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        if (process->damaged_count > 0) {
            added = added != NULL ? added : problems_add(found, IS_INCOMPLETE, "A file is damaged");
            added->example = added->example != NULL ? added->example : process;
            set_add(&added->ranks, process->number, process->number);
            count += process->damaged_count;
        }
    }
    if (added != NULL) {
        added->text = words("Left out, as unreadable or out of order: %s, the first in '%s'.",
                            counted(count, "line"), added->example->path);
    }
}

static bool has_same_cores(const rank *a, const rank *b)
{
    bool is_alike = a->core_count == b->core_count && is_same(a->host, b->host);
    for (size_t i = 0; is_alike && i < a->core_count; i++) {
        is_alike = a->cores[i].id == b->cores[i].id;
    }
    return is_alike;
}

static bool waits_for_cores(const rank *process)
{
    return process->core_count > 0 && process->duration >= SHORTEST_RUN_SECONDS &&
           tally_mean(rank_tally(process, FIGURE_WAITING)) >= LEAST_WAITING;
}

/* No rank's own monitor can see this, since each may have just one busy thread. */
static void find_crowded_ranks(const job *all, problem_list *found)
{
    const rank *const end = all->ranks + all->rank_count;
    problem *added = NULL;
    for (const rank *process = all->ranks; process < end && !all->is_staggered; process++) {
        size_t count = 0;
        for (const rank *other = all->ranks; other < end && waits_for_cores(process); other++) {
            count += has_same_cores(process, other) && waits_for_cores(other);
        }
        if (count > process->core_count && added == NULL) {
            added = problems_add(found, IS_WASTEFUL,
                                 words("Too many %s share the same cores",
                                       is_same(all->noun, "rank") ? "ranks" : "processes"));
            added->text =
                words("On %s, %s took turns on %s. In %s, threads spent %s waiting for one.",
                      process->host, counted(count, all->noun),
                      counted(process->core_count, "core"), job_name_one(all, process),
                      amount(rank_tally(process, FIGURE_WAITING).sum, IN_SECONDS));
            added->advice = "Start fewer on each host, or bind each to cores of its own (mpirun "
                            "--bind-to, srun --cpu-bind).";
            added->example = process;
        }
        if (count > process->core_count) {
            set_add(&added->ranks, process->number, process->number);
        }
    }
}

static const char *finding_title(const char *kind)
{
    static const char *const titles[][2] = {
        {"crowded_threads", "Threads are crowded"},
        {"cpu_throttled", "The CPU quota throttled the process"},
        {"memory_near_limit", "Memory came near its limit"},
        {"gpu_throttled", "A GPU was throttled"},
        {"idle_cores", "Cores are idle"},
        {"silent_rank", "A rank has stopped giving work"},
        {"idle_gpu", "A GPU is idle"},
        {"copy_bound", "Copies cost more than their kernels"}};
    for (size_t i = 0; i < COUNT(titles); i++) {
        if (is_same(kind, titles[i][0])) {
            return titles[i][1];
        }
    }
    char *title = (char *)words("%s", kind[0] != '\0' ? kind : "finding");
    for (char *at = strchr(title, '_'); at != NULL; at = strchr(at, '_')) {
        *at = ' ';
    }
    return title;
}

/* The first rank that has a kind speaks for the rest, with a sentence for each of its GPUs. */
static void group_findings(const job *all, problem_list *found)
{
    const char *kinds[MOST_KINDS] = {NULL};
    const size_t first = found->count;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        for (size_t i = 0; i < process->finding_count; i++) {
            const finding *each = &process->findings[i];
            size_t kind = 0;
            while (kind < MOST_KINDS && kinds[kind] != NULL && !is_same(kinds[kind], each->kind)) {
                kind++;
            }
            if (each->is_withdrawn || kind == MOST_KINDS) {
                continue;
            }
            if (kinds[kind] == NULL) {
                kinds[kind] = each->kind;
                problem *added = problems_add(found, IS_WASTEFUL, finding_title(each->kind));
                added->example = process;
                added->advice = each->advice;
            }
            problem *group = &found->items[first + kind];
            set_add(&group->ranks, process->number, process->number);
            if (group->example == process) {
                group->text =
                    words("%s%s%s", group->text, group->text[0] != '\0' ? " " : "", each->text);
            }
        }
    }
    for (size_t i = first; i < found->count; i++) {
        problem *group = &found->items[i];
        if (group->ranks.count > 1) {
            group->text =
                words("In %s, for one: %s", job_name_one(all, group->example), group->text);
        }
    }
}

static int by_gravity(const void *left, const void *right)
{
    const problem *a = left;
    const problem *b = right;
    return a->level != b->level ? ORDER(a->level, b->level) : ORDER(a->sequence, b->sequence);
}

void problems_find(const job *all, problem_list *found)
{
    problems_find_stalls(all, found);
    find_mixed_runs(all, found);
    find_missing(all, found);
    find_cut_short(all, found);
    find_damage(all, found);
    find_crowded_ranks(all, found);
    group_findings(all, found);
    problems_find_outliers(all, found);
    SORT(found->items, found->count, by_gravity);
}

void problems_finish(problem_list *found)
{
    for (size_t i = 0; i < found->count; i++) {
        free(found->items[i].ranks.ranges);
    }
    free(found->items);
}
