/* Follows the threads of this process through /proc, as they come and go. */
#include "telemetry/resources/threads.h"

#include "base/facts.h"

#include <stdlib.h>
#include <string.h>

#define TASK "%s/proc/self/task/%u/"

/* Another thread can change the name or affinity of one that sleeps, so it is read this often. */
enum { ROUNDS_PER_REFRESH = 64 };

/* In `stat`, numbered as in proc(5). */
enum { STATE = 3, MINOR_FAULTS = 10, MAJOR_FAULTS = 12, USER = 14, SYSTEM, BIRTH = 22, CORE = 39 };

typedef struct listing {
    uint32_t *ids;
    size_t count;
    uint64_t listed_count;
} listing;

static void note_id(void *user, const char *name)
{
    listing *list = user;
    uint64_t id = 0;
    if (gbi_scan_number(&name, &id) && id <= UINT32_MAX &&
        list->listed_count++ < GBI_MOST_FOLLOWED) {
        list->ids[list->count++] = (uint32_t)id;
    }
}

static int by_id(const void *a, const void *b)
{
    const uint32_t first = *(const uint32_t *)a;
    const uint32_t second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* A kernel that keeps no such books has no file, or zeros in it. */
static void read_schedule(gbi_followed *thread, const char *root)
{
    char text[96];
    uint64_t slices = 0;
    const char *rest = text;
    thread->knows_wait = gbi_fact_text(text, sizeof text, TASK "schedstat", root, thread->id) &&
                         gbi_scan_number(&rest, &thread->counters[GBI_RUN_NS]) &&
                         gbi_scan_number(&rest, &thread->counters[GBI_WAIT_NS]) &&
                         gbi_scan_number(&rest, &slices) && slices != 0;
}

static bool read_stat(gbi_followed *thread, const char *root)
{
    char text[1536];
    /* The name is not escaped, so only the last bracket is sure to end it. */
    const char *name =
        gbi_fact_text(text, sizeof text, TASK "stat", root, thread->id) ? strchr(text, '(') : NULL;
    const char *at = name != NULL ? strrchr(++name, ')') : NULL;
    if (at == NULL || at[1] != ' ' || at[2] < 'A' || at[2] > 'z') {
        return false;
    }
    snprintf(thread->name, sizeof thread->name, "%.*s", (int)(at - name), name);
    thread->state = at[2];
    uint64_t fields[CORE + 1] = {0};
    at += 2;
    for (int i = STATE + 1; i <= CORE && (at = strchr(at + 1, ' ')) != NULL; i++) {
        const char *digits = at;
        (void)gbi_scan_number(&digits, &fields[i]);
    }
    thread->counters[GBI_MINOR_FAULTS] = fields[MINOR_FAULTS];
    thread->counters[GBI_MAJOR_FAULTS] = fields[MAJOR_FAULTS];
    if (!thread->knows_wait) {
        thread->counters[GBI_RUN_NS] = (fields[USER] + fields[SYSTEM]) * gbi_tick_ns();
    }
    thread->birth = fields[BIRTH];
    thread->core = (uint32_t)fields[CORE];
    return true;
}

/* The name, on the first line, is escaped here. */
static void read_status(gbi_followed *thread, const char *root)
{
    char text[16384];
    (void)gbi_fact_text(text, sizeof text, TASK "status", root, thread->id);
    (void)gbi_scan_field(text,
                         "voluntary_ctxt_switches:", &thread->counters[GBI_VOLUNTARY_SWITCHES]);
    (void)gbi_scan_field(
        text, "nonvoluntary_ctxt_switches:", &thread->counters[GBI_INVOLUNTARY_SWITCHES]);
    const char *list = gbi_scan_to_field(text, "Cpus_allowed_list:\t");
    const size_t length = list != NULL ? strspn(list, "0123456789,-") : 0;
    if (length != 0) {
        free(thread->affinity);
        thread->affinity = strndup(list, length);
    }
}

static void account(gbi_followed *thread, const gbi_followed *before, gbi_stretch stretch)
{
    for (size_t i = 0; i < GBI_THREAD_COUNTERS; i++) {
        thread->gains[i] = gbi_gain(before->counters[i], thread->counters[i]);
        thread->totals[i] += thread->gains[i];
    }
    const double cpu = (double)thread->gains[GBI_RUN_NS] / 1e9 / stretch.seconds;
    const double waiting = (double)thread->gains[GBI_WAIT_NS] / 1e9 / stretch.seconds;
    gbi_figure_add_rate(&thread->cpu, cpu, 1, stretch);
    gbi_figure_add_rate(&thread->waiting, thread->knows_wait ? waiting : -1, 1, stretch);
    /* A wait is only booked once it is over, but a thread that never slept wanted a core all along.
     */
    const bool never_slept = before->state == 'R' && thread->gains[GBI_VOLUNTARY_SWITCHES] == 0;
    thread->demand = thread->state == 'R' && never_slept ? 1 : fmin(cpu + waiting, 1);
}

/* Most of many threads sleep, and this spares their files. A made-up /proc has no clocks. */
static bool is_still_asleep(const gbi_followed *thread, const char *root)
{
    return thread->state == 'S' && thread->knows_wait && root[0] == '\0' &&
           thread->counters[GBI_RUN_NS] != 0 &&
           gbi_task_cpu_ns(thread->id) == thread->counters[GBI_RUN_NS];
}

/* False if it has ended. */
static bool update(gbi_threads *threads, gbi_followed *thread, const char *root,
                   gbi_stretch stretch)
{
    const gbi_followed before = *thread;
    if ((threads->rounds + thread->id) % ROUNDS_PER_REFRESH == 0 ||
        !is_still_asleep(thread, root)) {
        read_schedule(thread, root);
        if (!read_stat(thread, root) || (before.state != '\0' && thread->birth != before.birth)) {
            *thread = before;
            return false;
        }
        read_status(thread, root);
    }
    if (stretch.seconds > 0) {
        account(thread, &before, stretch);
        threads->run_ns += thread->gains[GBI_RUN_NS];
    }
    return true;
}

static void free_thread(gbi_followed *thread)
{
    if (thread != NULL) {
        free(thread->affinity);
        free(thread);
    }
}

static void retire(gbi_threads *threads, gbi_followed *thread)
{
    thread->has_ended = true;
    if (threads->ended_count < GBI_MOST_RANKED) {
        threads->ended[threads->ended_count++] = thread;
        return;
    }
    gbi_followed **least = &thread;
    for (size_t i = 0; i < GBI_MOST_RANKED; i++) {
        if (threads->ended[i]->totals[GBI_RUN_NS] < (*least)->totals[GBI_RUN_NS]) {
            least = &threads->ended[i];
        }
    }
    gbi_followed *dropped = *least;
    *least = thread;
    free_thread(dropped);
}

/* All that a new thread has done counts for this sample, in which it was born. */
static gbi_followed *meet(gbi_threads *threads, uint32_t id, const char *root, gbi_stretch stretch)
{
    gbi_followed *thread = calloc(1, sizeof *thread);
    if (thread != NULL) {
        thread->id = id;
    }
    if (thread == NULL || !update(threads, thread, root, stretch)) {
        free_thread(thread);
        return NULL;
    }
    threads->seen_count++;
    return thread;
}

/* Gives how many it has put in `next`. */
static size_t merge(gbi_threads *threads, const listing *list, gbi_followed **next,
                    const char *root, gbi_stretch stretch)
{
    size_t count = 0;
    size_t old = 0;
    for (size_t i = 0; i < list->count; i++) {
        gbi_followed *thread = NULL;
        while (old < threads->live_count && threads->live[old]->id <= list->ids[i]) {
            gbi_followed *known = threads->live[old++];
            if (known->id == list->ids[i] && update(threads, known, root, stretch)) {
                thread = known;
            } else {
                retire(threads, known);
            }
        }
        next[count] = thread != NULL ? thread : meet(threads, list->ids[i], root, stretch);
        count += next[count] != NULL;
    }
    while (old < threads->live_count) {
        retire(threads, threads->live[old++]);
    }
    return count;
}

static void gather_allowed(gbi_threads *threads)
{
    threads->allowed = (gbi_core_set){0};
    const char *last = "";
    for (size_t i = 0; i < threads->live_count; i++) {
        const char *affinity = threads->live[i]->affinity;
        if (affinity != NULL && strcmp(affinity, last) != 0) {
            gbi_core_set_add_list(&threads->allowed, affinity);
            last = affinity;
        }
    }
}

/* The kernel's listing can skip a thread when another ends meanwhile, so those that are known are
 * looked for whether it has them or not. */
static void add_known(const gbi_threads *threads, listing *list)
{
    qsort(list->ids, list->count, sizeof *list->ids, by_id);
    const size_t listed = list->count;
    for (size_t i = 0; i < threads->live_count && list->count < GBI_MOST_FOLLOWED; i++) {
        if (bsearch(&threads->live[i]->id, list->ids, listed, sizeof *list->ids, by_id) == NULL) {
            list->ids[list->count++] = threads->live[i]->id;
        }
    }
    qsort(list->ids, list->count, sizeof *list->ids, by_id);
}

void gbi_threads_read(gbi_threads *threads, const char *root, gbi_stretch stretch)
{
    listing list = {.ids = malloc(GBI_MOST_FOLLOWED * sizeof *list.ids)};
    gbi_followed **next = NULL;
    if (list.ids != NULL &&
        gbi_fact_list(note_id, &list, "%s/proc/self/task", root) == GBI_LISTED) {
        add_known(threads, &list);
        next = calloc(list.count + 1, sizeof *next);
    }
    threads->listed_count = next != NULL ? list.listed_count : 0;
    if (next != NULL) {
        threads->rounds++;
        threads->live_count = merge(threads, &list, next, root, stretch);
        free(threads->live);
        threads->live = next;
        gather_allowed(threads);
    }
    for (size_t i = 0; next == NULL && i < threads->live_count; i++) {
        threads->live[i]->demand = 0;
    }
    free(list.ids);
}

void gbi_threads_finish(gbi_threads *threads)
{
    for (size_t i = 0; i < threads->live_count; i++) {
        free_thread(threads->live[i]);
    }
    for (size_t i = 0; i < threads->ended_count; i++) {
        free_thread(threads->ended[i]);
    }
    free(threads->live);
}

static double demand_of(const gbi_followed *thread)
{
    return thread->demand;
}

static double time_of(const gbi_followed *thread)
{
    return (double)thread->totals[GBI_RUN_NS];
}

/* Gives the new count. */
static size_t insert(const gbi_followed **ranked, size_t count, size_t most,
                     const gbi_followed *thread, double (*score)(const gbi_followed *))
{
    size_t place = count;
    for (; place > 0 && score(ranked[place - 1]) < score(thread); place--) {
        if (place < most) {
            ranked[place] = ranked[place - 1];
        }
    }
    if (place < most) {
        ranked[place] = thread;
    }
    return gbi_min(count + 1, most);
}

size_t gbi_threads_rank_latest(const gbi_threads *threads, const gbi_followed **ranked, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < threads->live_count; i++) {
        if (threads->live[i]->demand > 0) {
            count = insert(ranked, count, most, threads->live[i], demand_of);
        }
    }
    return count;
}

size_t gbi_threads_rank_overall(const gbi_threads *threads, const gbi_followed **ranked,
                                size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < threads->live_count; i++) {
        count = insert(ranked, count, most, threads->live[i], time_of);
    }
    for (size_t i = 0; i < threads->ended_count; i++) {
        count = insert(ranked, count, most, threads->ended[i], time_of);
    }
    return count;
}
