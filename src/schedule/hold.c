/* Holds: buffers kept ready on one device for work that the scheduler does not run itself. */
#include "schedule/hold.h"

#include "schedule/lines.h"
#include "schedule/submit.h"
#include "schedule/tracing.h"

static gb_status request(gbi_scheduler *scheduler, const gbi_hold_desc *desc, gbi_task **hold)
{
    gbi_task *task = NULL;
    GBI_TRY(gbi_task_create_hold(scheduler, desc, &task));
    gbi_list tasks = {0};
    gbi_list_append(&tasks, &task->link);
    if (desc->trace != NULL) {
        gbi_trace_call(scheduler, &tasks, desc->trace);
    }
    return gbi_submit(scheduler, &tasks, GBI_HANDS_OFF, hold);
}

gb_status gbi_hold_request(gbi_scheduler *scheduler, const gbi_hold_desc *desc, gbi_task **hold)
{
    *hold = NULL;
    gbi_lock(&scheduler->context->lock);
    const gb_status status = request(scheduler, desc, hold);
    gbi_unlock(&scheduler->context->lock);
    return status;
}

gb_status gbi_hold_wait(gbi_task *hold, uint64_t timeout_ns)
{
    gbi_mutex *lock = &hold->scheduler->context->lock;
    gbi_lock(lock);
    const gb_status status = gbi_wait_for_task(hold, timeout_ns);
    gbi_unlock(lock);
    return status;
}

void gbi_hold_release(gbi_task *hold)
{
    if (hold == NULL) {
        return;
    }
    gbi_scheduler *scheduler = hold->scheduler;
    gbi_lock(&scheduler->context->lock);
    hold->as.hold.notify = NULL;
    hold->as.hold.is_released = true;
    if (hold->state == GBI_TASK_MAPPED) {
        gbi_task_finish(hold);
    }
    gbi_task_release(hold);
    gbi_settle(scheduler, NULL);
    gbi_unlock(&scheduler->context->lock);
}

void gbi_hold_abandon(gbi_task *hold)
{
    if (hold == NULL) {
        return;
    }
    gbi_lock(&hold->scheduler->context->lock);
    GBI_EACH_USE (use, hold->uses) {
        if (hold->state == GBI_TASK_MAPPED && use->replica->chunk != NULL) {
            use->replica->chunk->block->is_abandoned = true;
        }
    }
    gbi_unlock(&hold->scheduler->context->lock);
    gbi_hold_release(hold);
}

void gbi_holds_want(gbi_scheduler *scheduler, const gbi_card *card)
{
    GBI_LIST_EACH (link, &scheduler->held) {
        gbi_task *hold = gbi_task_of_link(link);
        if (card != NULL ? hold->device->card == card : !gbi_is_cpu(hold->device)) {
            gbi_hold_want(hold);
        }
    }
}

void gbi_hold_grant(gbi_task *hold)
{
    if (hold->as.hold.is_released) {
        gbi_task_finish(hold);
        return;
    }
    GBI_EACH_USE (use, hold->uses) {
        gbi_use_bind(use, &hold->as.hold.values[use->arg_index]);
    }
    if (gbi_lines_want(hold)) {
        hold->as.hold.is_wanted = true;
    }
    gbi_task_grant_mapping(hold);
    gbi_hold_notify(hold);
}
