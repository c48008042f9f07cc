/* Takes launches out of a device's queue: to their end, or back to where they were before it. */
#include "schedule/unwind.h"

#include "memory/journal.h"
#include "schedule/retry.h"
#include "schedule/tracing.h"
#include "schedule/transaction.h"
#include "schedule/window.h"

/* Whether running it again would start from the same inputs. */
static bool can_start_over(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    return !launch->has_run || (gbi_variant_is_repeatable(launch->program->source.variant) &&
                                (gbi_transaction_can_undo(task) ||
                                 (launch->entry != NULL ? launch->entry->can_undo
                                                        : !gbi_uses_change_inputs(task->uses))));
}

void gbi_stream_conclude(gbi_stream *stream, gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    stream->finished_ticket = launch->ticket;
    if (task->bars != 0) {
        gbi_set_bars(task, 0);
    }
    if (task->unfinished == 0) {
        gbi_task_check_inputs(task);
    }
    if (task->unfinished != 0 ||
        (launch->fault != NULL && task->failure == NULL && can_start_over(task) &&
         (launch->is_in_doubt || gbi_may_retry(task)))) {
        gbi_list_append(&stream->set_aside, &task->job.link);
        return;
    }
    if (launch->fault != NULL) {
        gbi_make_fault_final(task);
    }
    if (task->failure != NULL) {
        stream->careful_ticket = stream->last_ticket;
    }
    gbi_task_finish(task);
}

static void hold_back(gbi_task *successor)
{
    if (++successor->unstreamed == successor->unfinished) {
        successor->predecessor_devices = 0;
    }
    /* It must not keep a place in the window that its predecessor now needs. */
    if (successor->state == GBI_TASK_WAITING) {
        gbi_task_stand_down(successor);
    }
}

static void roll_back(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    const gb_device *device = task->device;
    if (task->trace != NULL) {
        gbi_trace_start_over(task);
    }
    if (task->failure == NULL && !can_start_over(task)) {
        gb_fail(GB_ERROR_DEPENDENCY, "'%s' ran behind a launch that then failed on %s, and %s",
                launch->kernel->id, device->selector,
                gbi_variant_is_repeatable(launch->program->source.variant)
                    ? "what it changed in place cannot be restored"
                    : "its host function lacks GB_VARIANT_REPEATABLE");
        task->failure = launch->fault != NULL ? gbi_failure_retain(launch->fault)
                                              : gbi_failure_capture(GB_ERROR_DEPENDENCY);
    }
    /* Running each by itself shows which it was, and costs the others no attempt. */
    if (launch->is_in_doubt) {
        gbi_failure_replace(&launch->fault, NULL);
        launch->is_in_doubt = false;
        launch->goes_alone = true;
    }
    if (launch->fault != NULL) {
        gbi_count_attempt(task, launch->fault);
    }
    /* It ran on bytes with no meaning, so a verdict of its own says nothing. */
    if (launch->fault != NULL && task->unfinished != 0 && device->loss == NULL &&
        !gbi_may_pass(launch->fault->status)) {
        gbi_failure_replace(&launch->fault, NULL);
    }
    gbi_entry_undo(task->scheduler->memory, launch->entry, task->uses, launch->has_run);
    gbi_transaction_undo(task);
    gbi_uses_unpin(task->uses);
    launch->entry = NULL;
    launch->slices_sent = launch->recorded_count = 0;
    launch->has_run = task->has_begun = false;
    for (uint32_t i = 0; i < task->successor_count; i++) {
        hold_back(task->successors[i]);
    }
}

static void start_over(gbi_task *task)
{
    task->state = GBI_TASK_WAITING;
    if (task->as.launch.fault != NULL && task->failure == NULL) {
        gbi_retry_running(task);
        return;
    }
    gbi_make_fault_final(task);
    gbi_task_stand_down(task);
    gbi_make_ready(task);
}

static void mark_successors(const gbi_task *task, uint64_t stamp)
{
    for (uint32_t i = 0; i < task->successor_count; i++) {
        task->successors[i]->walk_stamp = stamp;
    }
}

/* Another flow's launch may be half done, and have no way to start over. */
static void set_successors_aside(gbi_stream *stream)
{
    const uint64_t stamp = ++stream->scheduler->walk_stamp;
    GBI_LIST_EACH (link, &stream->set_aside) {
        mark_successors(gbi_task_of_job(link), stamp);
    }
    for (gbi_link *link = stream->backlog.first, *next; link != NULL; link = next) {
        next = link->next;
        if (gbi_task_of_job(link)->walk_stamp == stamp) {
            mark_successors(gbi_task_of_job(link), stamp);
            gbi_list_remove(&stream->backlog, link);
            gbi_list_append(&stream->set_aside, link);
        }
    }
}

static void set_backlog_aside(gbi_stream *stream)
{
    gbi_failure *loss = stream->device->loss;
    for (gbi_link *link; (link = gbi_list_pop(&stream->backlog)) != NULL;) {
        gbi_task *task = gbi_task_of_job(link);
        gbi_launch *launch = &task->as.launch;
        if (launch->has_run && loss != NULL && !stream->is_shared) {
            gbi_launch_fault(task, loss);
        } else if (launch->has_run && loss != NULL && launch->fault == NULL) {
            launch->fault = gbi_failure_retain(loss); /* it was between turns, so is no suspect */
        }
        gbi_list_append(&stream->set_aside, link);
    }
}

void gbi_stream_unwind(gbi_stream *stream)
{
    gbi_list *tasks = &stream->set_aside;
    gbi_tracks_give_backlog(stream);
    if (stream->is_shared && stream->device->loss == NULL) {
        set_successors_aside(stream);
        gbi_tracks_take_backlog(stream);
    } else {
        set_backlog_aside(stream);
    }
    stream->finished_ticket = stream->last_ticket;
    for (gbi_link *link = tasks->last; link != NULL; link = link->previous) {
        roll_back(gbi_task_of_job(link));
    }
    for (gbi_link *link; (link = gbi_list_pop(tasks)) != NULL;) {
        start_over(gbi_task_of_job(link));
    }
}
