/* The end of a task: its outcome, its outputs, and everyone who waits for it. */
#include "memory/journal.h"
#include "schedule/admission.h"
#include "schedule/dependencies.h"
#include "schedule/hold.h"
#include "schedule/placement.h"
#include "schedule/rebuild.h"
#include "schedule/stopwatch.h"
#include "schedule/tracing.h"
#include "schedule/transaction.h"
#include "schedule/window.h"

void gbi_task_fail(gbi_task *task, gb_status status)
{
    if (task->failure == NULL) {
        task->failure = gbi_failure_capture(status);
    }
}

void gbi_task_check_inputs(gbi_task *task)
{
    gbi_failure *poison = task->failure == NULL ? gbi_uses_poison(task->uses) : NULL;
    if (poison != NULL) {
        task->failure = gbi_failure_retain(poison);
        task->inherits_failure = true;
    }
}

/* A blocking call that failed before it touched anything has been refused: its caller knows, and no
 * other work counted on it. */
static bool is_refusal(const gbi_task *task)
{
    return task->attendant != NULL && task->attendant->blocks && !task->has_ever_begun &&
           task->successor_count == 0 && !(task->kind == GBI_TASK_LAUNCH && task->inherits_failure);
}

static void spoil_outputs(gbi_task *task)
{
    if (task->inherits_failure) {
        gbi_uses_spoil(task->uses, task->failure);
        return;
    }
    const char *what = task->kind == GBI_TASK_LAUNCH ? task->as.launch.kernel->id : "a write";
    const bool is_expected =
        task->failure->status == GB_ERROR_CANCELLED ||
        (task->kind == GBI_TASK_LAUNCH && task->as.launch.booking.is_for_client);
    gbi_log(&task->scheduler->context->logger, GBI_LOG_SCHEDULE,
            is_expected ? GB_LOG_INFO : GB_LOG_WARN, "%s failed: %s",
            task->kind == GBI_TASK_READ ? "a read" : what, task->failure->sentence);
    gb_fail(GB_ERROR_DEPENDENCY, "these bytes hold no result, because %s failed: %s", what,
            task->failure->sentence);
    gbi_failure *poison = gbi_failure_capture(GB_ERROR_DEPENDENCY);
    gbi_uses_spoil(task->uses, poison);
    gbi_failure_release(poison);
}

static void record_outcome(gbi_task *task)
{
    /* A launch that was queued behind one that then failed has run on bytes with no meaning. */
    if (task->state == GBI_TASK_STREAMED || (!task->has_begun && task->kind != GBI_TASK_GROUP)) {
        gbi_task_check_inputs(task);
    }
    if (task->transaction != NULL) {
        gbi_transaction_record_outcome(task);
        return;
    }
    if (task->failure == NULL) {
        const gb_status status = gbi_uses_heal(task->uses);
        if (status == GB_OK) {
            return;
        }
        gbi_task_fail(task, status);
    }
    if (task->kind != GBI_TASK_GROUP && task->kind != GBI_TASK_HOLD && !is_refusal(task)) {
        spoil_outputs(task);
    }
}

static void release_successor(gbi_task *successor, bool was_streamed)
{
    successor->unfinished--;
    successor->unstreamed -= !was_streamed;
    if (successor->unstreamed == 0 && successor->state == GBI_TASK_WAITING) {
        gbi_make_ready(successor);
    } else if (successor->trace != NULL && successor->trace->wait == GBI_WAIT_EARLIER_WORK) {
        gbi_trace_wait_in_line(successor);
    }
}

static void report_to_group(gbi_task *step)
{
    gbi_task *group = step->group;
    /* A step that only inherited its failure says less than the one that caused it. */
    if (step->failure != NULL &&
        (group->failure == NULL || (group->inherits_failure && !step->inherits_failure))) {
        gbi_failure_replace(&group->failure, gbi_failure_retain(step->failure));
        group->inherits_failure = step->inherits_failure;
    }
    /* The step with the most work stands for the plan. */
    if (step->device != NULL && step->as.launch.work > group->as.group.largest_step_work) {
        group->as.group.largest_step_work = step->as.launch.work;
        group->device = step->device;
    }
    release_successor(group, false);
}

static void leave_pending(gbi_task *task)
{
    gbi_scheduler *scheduler = task->scheduler;
    gbi_list_remove(&scheduler->pending, &task->link);
    scheduler->pending_count -= task->kind != GBI_TASK_GROUP;
}

/* With a mapping about, a thread that is still pushed back may now be so for ever, and must look.
 */
static void wake_submitters(gbi_scheduler *scheduler, bool has_reserve)
{
    if (scheduler->pushed_back != 0 &&
        (has_reserve || !gbi_is_full(scheduler) || !gbi_list_is_empty(&scheduler->mapped))) {
        gbi_condition_wake_all(&scheduler->changed);
    }
}

static void wake_waiters(gbi_task *task)
{
    GBI_LIST_EACH (link, &task->waiters) {
        gbi_waiter_wake(GBI_CONTAINER(link, gbi_waiter, link));
    }
}

static gbi_list *granted_list(const gbi_task *task)
{
    return task->kind == GBI_TASK_HOLD ? &task->scheduler->held : &task->scheduler->mapped;
}

/* No launch waits for quota behind a visit, whose end may be up to the thread that waits. */
static void count_visits(const gbi_task *task, bool has_begun)
{
    GBI_EACH_USE (use, task->uses) {
        gbi_replica *replica = use->replica;
        if (replica->node->is_host) {
            replica->visits = has_begun ? replica->visits + 1 : replica->visits - 1;
        } else if (task->kind == GBI_TASK_MAP) {
            (has_begun ? gbi_replica_lend : gbi_replica_end_loan)(replica);
        }
        if (replica->payer != NULL) {
            gbi_tenant_loosen(replica->payer, replica->node->device->card);
        }
    }
}

void gbi_task_grant_mapping(gbi_task *task)
{
    count_visits(task, true);
    leave_pending(task);
    gbi_list_append(granted_list(task), &task->link);
    task->state = GBI_TASK_MAPPED;
    wake_submitters(task->scheduler, false);
    wake_waiters(task);
}

void gbi_task_announce(gbi_task *task)
{
    wake_waiters(task);
    if (task->fd >= 0) {
        gbi_flag_fd_raise(task->fd);
    }
    if (!gbi_list_is_empty(&task->callbacks)) {
        gbi_callbacks_post(&task->scheduler->callbacks, &task->callbacks, task->failure);
    }
}

void gbi_count_attempt(const gbi_task *task, const gbi_failure *failure)
{
    /* A kernel that goes past a stated limit says nothing of the device's health. */
    const bool is_fault = failure != NULL && !task->inherits_failure && !task->is_called_off &&
                          !task->as.launch.shares_fault && failure->status != GB_ERROR_LIMIT;
    if (failure == NULL || is_fault) {
        gbi_device_count_launch(task->device, is_fault);
    } else {
        task->device->launches++;
    }
}

static void end_launch(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    if (launch->entry != NULL) {
        gbi_entry_commit(task->scheduler->memory, launch->entry, task->failure != NULL);
    }
    gbi_window_leave(task);
    gbi_unload_card(task);
    if (task->has_begun) {
        gbi_count_attempt(task, task->failure);
    } else {
        task->device = NULL;
    }
}

void gbi_task_finish(gbi_task *task)
{
    gbi_scheduler *scheduler = task->scheduler;
    record_outcome(task);
    if (task->trace != NULL) {
        gbi_trace_finish(task);
    }
    if (task->kind == GBI_TASK_LAUNCH && task->device != NULL) {
        end_launch(task);
    } else if (task->kind == GBI_TASK_GROUP && task->as.group.rebuild != NULL) {
        gbi_rebuild_end(task);
    }
    if (task->kind == GBI_TASK_LAUNCH || gbi_task_is_plan(task)) {
        gbi_stopwatch_stop(task);
    }
    gbi_withdraw_claims(task);
    scheduler->edge_count -= task->successor_count;
    for (uint32_t i = 0; i < task->successor_count; i++) {
        release_successor(task->successors[i], task->state == GBI_TASK_STREAMED);
    }
    if (task->group != NULL) {
        report_to_group(task);
    }
    if (task->billed_priority != 0) {
        gbi_admission_leave(task);
    } else if (task->state == GBI_TASK_MAPPED) {
        count_visits(task, false);
    }
    gbi_task_drop_holdings(task);

    if (task->state == GBI_TASK_MAPPED) {
        gbi_list_remove(granted_list(task), &task->link);
    } else {
        leave_pending(task);
    }
    task->state = GBI_TASK_FINISHED;
    wake_submitters(scheduler, scheduler->billed_count != 0);
    gbi_task_announce(task);
    if (task->kind == GBI_TASK_HOLD) {
        gbi_hold_notify(task);
    }
    if (--task->references == 0) {
        gbi_task_free(task);
    } else {
        gbi_list_append(&scheduler->finished, &task->link);
    }
}
