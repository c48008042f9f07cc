/* The lines of launches and holds that wait for memory: one for each card's room, and one for each
 * tenant's quota on each card, so that a tenant at its quota holds up nobody else.
 *
 * A line is in order of priority, and then of arrival. One task at a time leaves it to try, so that
 * a long line does not stampede at each launch's end. Whatever becomes of that one, short of
 * joining the line again, loosens it for the next.
 *
 * Work that starts while lower priorities wait earns them `sharing.least_share` of its predicted
 * time. Once that covers the oldest of them, it is due: it outranks all until it has its memory. */
#ifndef GBI_SCHEDULE_LINES_H
#define GBI_SCHEDULE_LINES_H

#include "schedule/scheduler.h"

/* The tenant that is charged for the task's replicas, or NULL. Holds on the host are visits, like
 * mappings, and a rebuild must not lose bytes to a quota. */
static inline gbi_tenant *gbi_payer_of(const gbi_task *task)
{
    const bool pays = task->kind == GBI_TASK_HOLD
                          ? task->scheduler->sharing->is_on && !gbi_is_cpu(task->device)
                          : task->billed_priority != 0;
    return pays ? task->owner.tenant : NULL;
}

/* Parks the task if others of its priority or higher are waiting for what it would take. Otherwise
 * a run of small launches would starve a large one. */
bool gbi_lines_detain(gbi_task *task);

/* For a launch or a hold that has got its memory while some line is not empty. */
void gbi_lines_note_start(const gbi_task *task);

/* If the task is parked in one of these lines, leaves it waiting in none, and says so. */
bool gbi_lines_withdraw(gbi_task *task);

/* Is told what came of every attempt to make buffers ready on `node`. It parks the task, and says
 * so, if `status` is for want of memory that unfinished work holds. */
bool gbi_lines_report(gbi_task *task, gbi_node *node, gb_status status);

/* Has `dispatch` prepare the first of each line that has loosened. */
void gbi_lines_offer(gbi_scheduler *scheduler,
                     void (*dispatch)(gbi_task *task, gbi_task_state step));

/* Whether a task waits for memory that this granted hold has. */
bool gbi_lines_want(const gbi_task *hold);

static inline bool gbi_lines_are_empty(const gbi_scheduler *scheduler)
{
    return scheduler->crowded_cards == 0 && gbi_list_is_empty(&scheduler->crowded_tenants);
}

#endif
