/* Keeps the lines of tasks that wait for a card's room, or for their tenant's quota. */
#include "schedule/lines.h"

#include "memory/quota.h"
#include "schedule/hold.h"

static gb_priority priority_at(gbi_link *link)
{
    return gbi_task_of_job(link)->owner.priority;
}

/* One that was first and has tried in vain goes back ahead of its equals. */
static void join(gbi_task *task, gbi_memory_line *line, bool was_first)
{
    const gb_priority own = task->owner.priority;
    gbi_link *next = NULL;
    if (was_first || (line->tasks.last != NULL && priority_at(line->tasks.last) < own)) {
        next = line->tasks.first;
        while (next != NULL && (was_first ? priority_at(next) > own : priority_at(next) >= own)) {
            next = next->next;
        }
    }
    task->state = GBI_TASK_PARKED;
    task->line = &line->tasks;
    gbi_list_insert_before(&line->tasks, next, &task->job.link);
}

static void wait_for_room(gbi_task *task, bool was_first)
{
    gbi_card *card = task->device->card;
    join(task, &task->scheduler->wanting_room[card->index], was_first);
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
    return !gbi_list_is_empty(&hold->scheduler->wanting_room[hold->device->card->index].tasks) ||
           (!gbi_is_cpu(hold->device) && has_payer_waiting(hold));
}

static void wait_for_quota(gbi_task *task, bool was_first)
{
    gbi_scheduler *scheduler = task->scheduler;
    gbi_tenant *tenant = task->owner.tenant;
    const gbi_card *card = task->device->card;
    join(task, &tenant->allowances[card->index].line, was_first);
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
    return (line->trying != NULL && line->trying->owner.priority >= task->owner.priority) ||
           (line->tasks.first != NULL && priority_at(line->tasks.first) >= task->owner.priority);
}

bool gbi_lines_detain(gbi_task *task)
{
    const uint32_t card = task->device->card->index;
    const gbi_tenant *payer = gbi_payer_of(task);
    if (payer != NULL && is_ahead_of(&payer->allowances[card].line, task)) {
        wait_for_quota(task, false);
    } else if (is_ahead_of(&task->scheduler->wanting_room[card], task)) {
        wait_for_room(task, false);
    } else {
        return false;
    }
    return true;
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
    return line->trying == NULL && gbi_list_is_empty(&line->tasks);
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
