/* Raises the work that a launch waits for to that launch's priority. A task knows only its
 * successors, so predecessors are found by going back through what is pending. */
#include "schedule/inherit.h"

#include "schedule/backlog.h"
#include "schedule/lines.h"
#include "schedule/stream.h"
#include "schedule/window.h"

void gbi_note_inversion(gbi_task *task, const gbi_task *earlier)
{
    gbi_scheduler *scheduler = task->scheduler;
    if (task->kind != GBI_TASK_LAUNCH && task->kind != GBI_TASK_HOLD) {
        /* Reading a result does not hurry it. A launch that follows this will still raise both. */
        task->owner.priority = earlier->owner.priority;
    } else if (earlier->state != GBI_TASK_MAPPED &&
               (scheduler->inverted_order == 0 || earlier->order < scheduler->inverted_order)) {
        scheduler->inverted_order = earlier->order;
    }
}

static void change_flow(gbi_task *task)
{
    gbi_window_change_flow(task, gbi_flow_of(task->owner, task->device->card));
    if (task->state == GBI_TASK_STREAMED) {
        gbi_stream_promote(task);
    } else if (task->state == GBI_TASK_RUNNING) {
        gbi_crew_promote(task);
    }
}

void gbi_resolve_inversions(gbi_scheduler *scheduler)
{
    const uint64_t stamp = ++scheduler->walk_stamp;
    const uint64_t first_order = scheduler->inverted_order;
    scheduler->inverted_order = 0;
    uint64_t unfound = 0; /* edges into raised tasks, from tasks that have not been reached */
    gbi_link *earliest = NULL;
    for (gbi_link *link = scheduler->pending.last;
         link != NULL && (unfound != 0 || gbi_task_of_link(link)->order >= first_order);
         link = link->previous) {
        gbi_task *task = gbi_task_of_link(link);
        for (uint32_t i = 0; i < task->successor_count; i++) {
            const gbi_task *successor = task->successors[i];
            unfound -= successor->walk_stamp == stamp;
            if (successor->owner.priority > task->owner.priority) {
                task->owner.priority = successor->owner.priority;
                task->walk_stamp = stamp;
            }
        }
        /* A transaction's group can be a predecessor, and waits for steps that it has no edge from.
         */
        if (task->group != NULL && task->group->walk_stamp == stamp) {
            unfound--;
            if (task->group->owner.priority > task->owner.priority) {
                task->owner.priority = task->group->owner.priority;
                task->walk_stamp = stamp;
            }
        }
        if (task->walk_stamp == stamp) {
            unfound += task->unfinished;
            earliest = link;
        }
    }
    /* In their order, so that none reaches its new flow ahead of one that it follows. */
    for (gbi_link *link = earliest; link != NULL; link = link->next) {
        gbi_task *task = gbi_task_of_link(link);
        if (task->walk_stamp != stamp) {
            continue;
        }
        if (task->kind == GBI_TASK_LAUNCH && task->device != NULL) {
            change_flow(task);
        }
        if (gbi_lines_withdraw(task)) {
            gbi_make_ready(task);
        }
    }
}
