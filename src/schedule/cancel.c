/* Ends a task's event before the task itself has ended. The task keeps its place in the order, and
 * is passed over when its turn comes, unless a device has it already. */
#include "schedule/cancel.h"

#include "schedule/lines.h"
#include "schedule/retry.h"
#include "schedule/stream.h"
#include "schedule/window.h"

static void leave_any_line(gbi_task *task)
{
    gbi_end_backoff(task);
    if (!gbi_lines_withdraw(task) && task->line != NULL) {
        gbi_list_remove(task->line, &task->job.link);
        task->state = GBI_TASK_WAITING;
    }
    if (task->kind == GBI_TASK_LAUNCH && task->device != NULL) {
        gbi_window_leave(task);
    }
    if (task->state == GBI_TASK_WAITING) {
        gbi_make_ready(task);
    }
}

static void call_off(gbi_task *task, gbi_failure *failure)
{
    gbi_failure_replace(&task->failure, gbi_failure_retain(failure));
    task->inherits_failure = false;
    task->is_called_off = true;
    if (task->state == GBI_TASK_PARKED) {
        leave_any_line(task);
    } else if (task->state == GBI_TASK_RUNNING && task->kind == GBI_TASK_LAUNCH) {
        gbi_crew_stop(task);
    } else if (task->state == GBI_TASK_STREAMED) {
        gbi_stream_withdraw(task);
    }
}

void gbi_call_off_steps(gbi_task *group, const gbi_task *spared, gbi_failure *failure)
{
    /* A group's unfinished steps come just before it. */
    for (gbi_link *link = group->link.previous;
         link != NULL && gbi_task_of_link(link)->group == group; link = link->previous) {
        if (gbi_task_of_link(link) != spared) {
            call_off(gbi_task_of_link(link), failure);
        }
    }
}

/* With the calling thread's sentence. */
static void end_early(gbi_task *task, gb_status status)
{
    gbi_failure *failure = gbi_failure_capture(status);
    call_off(task, failure);
    gbi_call_off_steps(task, NULL, failure);
    gbi_failure_release(failure);
    gbi_task_announce(task);
}

gb_status gbi_task_cancel(gbi_task *task)
{
    if (gbi_task_has_ended(task)) {
        return GBI_FAIL(GB_ERROR_BUSY, "it is too late to cancel: the event has ended");
    }
    if (task->kind != GBI_TASK_LAUNCH && task->state == GBI_TASK_RUNNING) {
        return GBI_FAIL(GB_ERROR_BUSY, "it is too late to cancel: the copy has started");
    }
    end_early(task, GBI_FAIL(GB_ERROR_CANCELLED, "it was cancelled"));
    return GB_OK;
}

static void time_out(gbi_alarm *alarm)
{
    gbi_task *task = GBI_CONTAINER(alarm, gbi_task_alarm, alarm)->task;
    if (gbi_task_has_ended(task)) {
        return;
    }
    gb_fail(GB_ERROR_TIMEOUT, "the launch did not finish within its timeout");
    if (task->kind == GBI_TASK_LAUNCH) {
        gb_fail(GB_ERROR_TIMEOUT, "%s; it was %s%s", gb_last_error(),
                task->has_begun         ? "queued or running on "
                : task->unfinished != 0 ? "waiting for earlier work"
                                        : "waiting to start",
                task->has_begun ? task->device->selector : "");
    }
    end_early(task, GB_ERROR_TIMEOUT);
    gbi_settle(task->scheduler, NULL);
}

gb_status gbi_task_set_deadline(gbi_task *task, uint64_t deadline_ns)
{
    return gbi_task_alarm_set(&task->deadline, task, deadline_ns, time_out);
}
