/* Keeps the lines of tasks that wait for a card's room, or for their tenant's quota. */
#include "schedule/lines.h"

#include "memory/quota.h"
#include "schedule/backlog.h"
#include "schedule/hold.h"
#include "schedule/tracing.h"

/* However short a launch is thought to be, passing a line counts for this much. */
#define LEAST_PASS_NS 10000

enum { DUE_RANK = GB_PRIORITY_URGENT + 1 };

static int rank_in(const gbi_memory_line *line, const gbi_task *task)
{
    return line->due_order != 0 && task->order == line->due_order ? DUE_RANK
                                                                  : (int)task->owner.priority;
}

static int rank_at(const gbi_memory_line *line, gbi_link *link)
{
    return rank_in(line, gbi_task_of_job(link));
}

/* The highest of those that wait or try, or 0. */
static int top_rank(const gbi_memory_line *line)
{
    const int trying = line->trying != NULL ? rank_in(line, line->trying) : 0;
    const int first = line->tasks.first != NULL ? rank_at(line, line->tasks.first) : 0;
    return trying > first ? trying : first;
}

static gbi_memory_line *room_line_of(const gbi_task *task)
{
    return &task->scheduler->wanting_room[task->device->card->index];
}

static gbi_memory_line *quota_line_of(const gbi_task *task)
{
    return &task->owner.tenant->allowances[task->device->card->index].line;
}

/* One that was first and has tried in vain goes back ahead of its equals. */
static void join(gbi_task *task, gbi_memory_line *line, bool was_first)
{
    const int own = rank_in(line, task);
    gbi_link *next = NULL;
    if (was_first || (line->tasks.last != NULL && rank_at(line, line->tasks.last) < own)) {
        next = line->tasks.first;
        while (next != NULL &&
               (was_first ? rank_at(line, next) > own : rank_at(line, next) >= own)) {
            next = next->next;
        }
    }
    gbi_trace_wait(task, GBI_WAIT_MEMORY);
    task->state = GBI_TASK_PARKED;
    task->line = &line->tasks;
    gbi_list_insert_before(&line->tasks, next, &task->job.link);
}

static void wait_for_room(gbi_task *task, bool was_first)
{
    gbi_card *card = task->device->card;
    join(task, room_line_of(task), was_first);
    task->scheduler->crowded_cards |= gbi_card_bit(card);
    gbi_holds_want(task->scheduler, card);
}

static bool has_payer_waiting(const gbi_task *hold)
{
    GBI_EACH_USE (use, hold->uses) {
        const gbi_tenant *payer = use->replica->payer;
        if (payer != NULL && (payer->crowded_cards & gbi_card_bit(hold->device->card))) {
            return true;
        }
    }
    return false;
}

bool gbi_lines_want(const gbi_task *hold)
{
    return !gbi_list_is_empty(&room_line_of(hold)->tasks) ||
           (!gbi_is_cpu(hold->device) && has_payer_waiting(hold));
}

static void wait_for_quota(gbi_task *task, bool was_first)
{
    gbi_scheduler *scheduler = task->scheduler;
    gbi_tenant *tenant = task->owner.tenant;
    const gbi_card *card = task->device->card;
    join(task, quota_line_of(task), was_first);
    if (tenant->crowded_cards == 0) {
        gbi_list_append(&scheduler->crowded_tenants, &gbi_tenant_retain(tenant)->crowded_link);
    }
    tenant->crowded_cards |= gbi_card_bit(card);
    GBI_LIST_EACH (link, &scheduler->held) {
        gbi_task *hold = gbi_task_of_link(link);
        if (hold->device->card == card && gbi_lines_want(hold)) {
            gbi_hold_want(hold);
        }
    }
}

static bool is_ahead_of(const gbi_memory_line *line, const gbi_task *task)
{
    return top_rank(line) >= (int)task->owner.priority;
}

bool gbi_lines_detain(gbi_task *task)
{
    if (gbi_payer_of(task) != NULL && is_ahead_of(quota_line_of(task), task)) {
        wait_for_quota(task, false);
    } else if (is_ahead_of(room_line_of(task), task)) {
        wait_for_room(task, false);
    } else {
        return false;
    }
    return true;
}

/* Those behind a task that leaves, or the one that now leads, may fit as things are. */
static void loosen(const gbi_memory_line *line, const gbi_task *task)
{
    if (line == room_line_of(task)) {
        task->device->node->budget->has_loosened = true;
    } else {
        gbi_tenant_loosen(task->owner.tenant, task->device->card);
    }
}

bool gbi_lines_withdraw(gbi_task *task)
{
    if (task->state != GBI_TASK_PARKED || task->device == NULL) {
        return false;
    }
    gbi_memory_line *line =
        task->line == &room_line_of(task)->tasks ? room_line_of(task) : quota_line_of(task);
    if (task->line != &line->tasks) {
        return false;
    }
    if (line->tasks.first == &task->job.link) {
        loosen(line, task);
    }
    gbi_list_remove(&line->tasks, &task->job.link);
    task->line = NULL;
    task->state = GBI_TASK_WAITING;
    return true;
}

/* A hold gives its memory up on request, so it counts as one slice. */
static uint64_t length_ns(const gbi_task *task)
{
    return task->kind == GBI_TASK_LAUNCH ? gbi_max(task->as.launch.predicted_ns, LEAST_PASS_NS)
                                         : task->scheduler->context->policy->sharing.slice_ns;
}

static bool has_any_below(const gbi_memory_line *line, gb_priority priority)
{
    return (line->trying != NULL && line->trying->owner.priority < priority) ||
           (line->tasks.last != NULL && rank_at(line, line->tasks.last) < (int)priority);
}

/* There is one. */
static gbi_task *oldest_below(const gbi_memory_line *line, gb_priority priority)
{
    gbi_task *oldest =
        line->trying != NULL && line->trying->owner.priority < priority ? line->trying : NULL;
    for (gbi_link *link = line->tasks.last; link != NULL && rank_at(line, link) < (int)priority;
         link = link->previous) {
        gbi_task *task = gbi_task_of_job(link);
        oldest = oldest == NULL || task->order < oldest->order ? task : oldest;
    }
    return oldest;
}

/* Whether work of no higher priority may hold what it wants. Stopping the higher would then only
 * make that wait for the lower. */
static bool waits_for_its_like(const gbi_memory_line *line, const gbi_task *task)
{
    GBI_LIST_EACH (link, &gbi_workload_of(task->device)->inside) {
        const gbi_task *other = GBI_CONTAINER(link, gbi_task, as.launch.booking.link);
        if (other->has_begun && other->owner.priority <= task->owner.priority &&
            (line == room_line_of(task) || other->owner.tenant == task->owner.tenant)) {
            return true;
        }
    }
    return false;
}

static void owe(gbi_memory_line *line, const gbi_task *passer)
{
    const gb_policy *policy = passer->scheduler->context->policy;
    if (policy->sharing.least_share == 0 || top_rank(line) == DUE_RANK ||
        !has_any_below(line, passer->owner.priority)) {
        return;
    }
    line->owed_ns +=
        gbi_whole_ns((double)length_ns(passer) * (double)policy->sharing.least_share / GBI_WHOLE);
    if (line->owed_ns < line->price_ns) {
        return;
    }
    gbi_task *oldest = oldest_below(line, passer->owner.priority);
    line->price_ns = gbi_max(length_ns(oldest), policy->sharing.slice_ns);
    if (line->owed_ns < line->price_ns) {
        return;
    }
    line->owed_ns = line->price_ns = 0;
    if (waits_for_its_like(line, oldest)) {
        return;
    }
    line->due_order = oldest->order;
    if (oldest != line->trying) {
        gbi_list_remove(&line->tasks, &oldest->job.link);
        gbi_list_prepend(&line->tasks, &oldest->job.link);
        loosen(line, oldest);
    }
}

void gbi_lines_note_start(const gbi_task *task)
{
    owe(room_line_of(task), task);
    if (gbi_payer_of(task) != NULL) {
        owe(quota_line_of(task), task);
    }
}

static bool end_try(gbi_memory_line *line, const gbi_task *task)
{
    const bool was_first = line->trying == task;
    line->trying = was_first ? NULL : line->trying;
    return was_first;
}

bool gbi_lines_report(gbi_task *task, gbi_node *node, gb_status status)
{
    gbi_card *card = node->device->card;
    gbi_tenant *payer = gbi_payer_of(task);
    const bool led_card = end_try(&task->scheduler->wanting_room[card->index], task);
    const bool led_tenant = end_try(&task->owner.tenant->allowances[card->index].line, task);
    const bool wants_room =
        status == GB_ERROR_BUSY && node->budget->pinned != 0 && task->failure == NULL;
    const bool wants_quota = status == GB_ERROR_QUOTA && payer != NULL && task->failure == NULL &&
                             gbi_quota_is_worth_waiting(payer, task->uses, node);
    /* Its own pins do not count. If it does not wait, what is left is for the next in line to try.
     */
    node->budget->has_loosened = !wants_room;
    gbi_tenant_loosen(task->owner.tenant, card);
    if (wants_room) {
        wait_for_room(task, led_card);
    } else if (wants_quota) {
        payer->loosened_cards &= ~gbi_card_bit(card);
        wait_for_quota(task, led_tenant);
    }
    return wants_room || wants_quota;
}

/* Says whether the line is now empty, with nobody trying. */
static bool offer(gbi_memory_line *line, bool has_loosened,
                  void (*dispatch)(gbi_task *task, gbi_task_state step))
{
    while (line->trying == NULL && has_loosened && !gbi_list_is_empty(&line->tasks)) {
        gbi_task *task = gbi_task_of_job(gbi_list_pop(&line->tasks));
        dispatch(task, GBI_TASK_PREPARING);
        line->trying = task->state == GBI_TASK_PREPARING ? task : NULL;
    }
    if (top_rank(line) != 0) {
        return false;
    }
    *line = (gbi_memory_line){0}; /* nothing is saved up */
    return true;
}

void gbi_lines_offer(gbi_scheduler *scheduler,
                     void (*dispatch)(gbi_task *task, gbi_task_state step))
{
    for (uint64_t rest = scheduler->crowded_cards; rest != 0; rest &= rest - 1) {
        const uint32_t card = gbi_first_index(rest);
        if (offer(&scheduler->wanting_room[card], scheduler->memory->budgets[card].has_loosened,
                  dispatch)) {
            scheduler->crowded_cards &= ~((uint64_t)1 << card);
        }
    }
    for (gbi_link *link = scheduler->crowded_tenants.first, *next; link != NULL; link = next) {
        gbi_tenant *tenant = GBI_CONTAINER(link, gbi_tenant, crowded_link);
        next = link->next;
        for (uint64_t rest = tenant->crowded_cards; rest != 0; rest &= rest - 1) {
            const uint32_t card = gbi_first_index(rest);
            if (offer(&tenant->allowances[card].line, tenant->loosened_cards >> card & 1,
                      dispatch)) {
                tenant->crowded_cards &= ~((uint64_t)1 << card);
            }
        }
        if (tenant->crowded_cards == 0) {
            gbi_list_remove(&scheduler->crowded_tenants, link);
            gbi_tenant_release(tenant);
        }
    }
}
