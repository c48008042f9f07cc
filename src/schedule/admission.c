/* Counts each tenant's pending work, and decides whether more is let in. */
#include "schedule/admission.h"

#include "memory/quota.h"

/* Dependencies grow with the square of the tasks, so at their limit a reserve is no larger. */
#define MOST_RESERVED_AT_EDGE_LIMIT 16

gb_status gbi_admission_bill(gbi_list *tasks, gbi_owner owner, bool is_paced)
{
    GBI_LIST_EACH (link, tasks) {
        gbi_task *task = gbi_task_of_link(link);
        gbi_task_set_owner(task, owner);
        task->billed_priority = (uint8_t)owner.priority;
        task->is_paced = is_paced;
        if (task->kind == GBI_TASK_LAUNCH &&
            gbi_quota_check_fit(owner.tenant, task->uses) != GB_OK) {
            owner.tenant->refusals++;
            return GBI_FAIL(GB_ERROR_QUOTA, "'%s': %s", task->as.launch.kernel->id,
                            gb_last_error());
        }
    }
    return GB_OK;
}

gb_status gbi_admission_check(const gbi_task *task)
{
    return task->is_paced ? GB_OK : gbi_tenant_check_queue(task->owner.tenant);
}

static uint64_t *pending_of_party(const gbi_task *task)
{
    return &task->owner.tenant->pending[task->billed_priority - 1];
}

bool gbi_admission_has_reserve(const gbi_task *task)
{
    const gbi_scheduler *scheduler = task->scheduler;
    const uint64_t unbilled = scheduler->pending_count - scheduler->billed_count;
    const uint64_t own = task->billed_priority != 0 ? *pending_of_party(task) : unbilled;
    if (own == 0) {
        return true;
    }
    const uint64_t whole =
        gbi_min(scheduler->context->policy->placement.max_pending, scheduler->pending_count);
    const uint64_t part = whole / (scheduler->party_count + (unbilled != 0));
    return own < part &&
           (scheduler->edge_count < GBI_MAX_EDGES || own < MOST_RESERVED_AT_EDGE_LIMIT);
}

void gbi_admission_enter(const gbi_task *task)
{
    task->owner.tenant->queued += task->group == NULL;
    if (task->kind != GBI_TASK_GROUP) {
        task->scheduler->billed_count++;
        task->scheduler->party_count += (*pending_of_party(task))++ == 0;
    }
}

void gbi_admission_leave(const gbi_task *task)
{
    task->owner.tenant->queued -= task->group == NULL;
    task->owner.tenant->launches += task->group == NULL;
    task->owner.tenant->counters->failures += task->group == NULL && task->failure != NULL;
    if (task->kind != GBI_TASK_GROUP) {
        task->scheduler->billed_count--;
        task->scheduler->party_count -= --*pending_of_party(task) == 0;
    }
}
