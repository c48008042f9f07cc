/* Finds the processes that have used the CPU from one reading to the next, in /proc/PID/stat. */
#include "device/load/runners.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As proc(5) numbers them. The second is the name. */
enum { NAME = 2, USER_TIME = 14, SYSTEM_TIME = 15, START_TIME = 22, RESIDENT_PAGES = 24 };

typedef struct gbi_runner {
    uint64_t process_id;
    uint64_t started; /* tells apart processes that have had one ID */
    uint64_t ticks;
} gbi_runner;

typedef struct survey {
    const char *root;
    const gbi_runners *last;
    gbi_runners now;
    double all_ticks;
    gbi_roll *roll;
} survey;

static int compare(const void *left, const void *right)
{
    const uint64_t a = ((const gbi_runner *)left)->process_id;
    const uint64_t b = ((const gbi_runner *)right)->process_id;
    return (a > b) - (a < b);
}

/* `name_end` is the bracket after the name. */
static bool read_field(const char *name_end, int field, uint64_t *number)
{
    const char *next = name_end;
    for (int i = NAME; i < field && next != NULL; i++) {
        next = strchr(next + 1, ' ');
    }
    return next != NULL && gbi_scan_number(&next, number);
}

static void keep(gbi_runners *runners, gbi_runner tally)
{
    if (runners->count == runners->capacity) {
        const size_t capacity = 2 * runners->capacity + 256;
        gbi_runner *items = realloc(runners->items, capacity * sizeof *items);
        if (items == NULL) {
            runners->is_whole = false;
            return;
        }
        runners->items = items;
        runners->capacity = capacity;
    }
    runners->items[runners->count++] = tally;
}

static uint64_t ticks_since(const gbi_runners *last, const gbi_runner *now)
{
    const gbi_runner *before =
        last->count != 0 ? bsearch(now, last->items, last->count, sizeof *now, compare) : NULL;
    return before != NULL && before->started == now->started
               ? now->ticks - gbi_min(now->ticks, before->ticks)
               : now->ticks;
}

static void count_if_process(void *user, const char *entry)
{
    survey *work = user;
    gbi_runner tally = {0};
    char text[1024];
    const char *rest = entry;
    if (!gbi_scan_number(&rest, &tally.process_id) || *rest != '\0' ||
        !gbi_fact_text(text, sizeof text, "%s/proc/%s/stat", work->root, entry)) {
        return;
    }
    /* The name may itself hold spaces and brackets. */
    const char *name = strchr(text, '(');
    const char *name_end = name != NULL ? strrchr(name, ')') : NULL;
    uint64_t system_ticks = 0;
    if (!read_field(name_end, USER_TIME, &tally.ticks) ||
        !read_field(name_end, SYSTEM_TIME, &system_ticks) ||
        !read_field(name_end, START_TIME, &tally.started)) {
        return;
    }
    tally.ticks += system_ticks;
    keep(&work->now, tally);

    const uint64_t ticks = work->roll->is_known ? ticks_since(work->last, &tally) : 0;
    gb_device_process *process = ticks != 0 ? gbi_roll_add(work->roll, tally.process_id) : NULL;
    if (process == NULL) {
        return;
    }
    snprintf(process->program, sizeof process->program, "%.*s", (int)(name_end - name - 1),
             name + 1);
    process->is_own = tally.process_id == gbi_process_id();
    process->share = fmin((double)ticks / work->all_ticks, 1);
    uint64_t pages = 0;
    if (read_field(name_end, RESIDENT_PAGES, &pages) && pages <= INT64_MAX / gbi_page_bytes()) {
        process->memory_bytes = (int64_t)(pages * gbi_page_bytes());
    }
}

void gbi_runners_list(gbi_runners *runners, const char *root, double all_ticks, gbi_roll *roll)
{
    survey work = {root, runners, {.is_whole = true}, all_ticks, roll};
    roll->is_known = runners->is_whole && all_ticks > 0;
    if (gbi_fact_list(count_if_process, &work, "%s/proc", root) != GBI_LISTED) {
        work.now.is_whole = false;
        roll->is_known = false;
    }
    if (work.now.count > 1) {
        qsort(work.now.items, work.now.count, sizeof *work.now.items, compare);
    }
    free(runners->items);
    *runners = work.now;
}

void gbi_runners_finish(gbi_runners *runners)
{
    free(runners->items);
    *runners = (gbi_runners){0};
}
