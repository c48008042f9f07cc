/* Where the application's threads meet the scheduler: submitting tasks, and waiting for them. */
#include "schedule/submit.h"

#include "schedule/admission.h"
#include "schedule/cancel.h"
#include "schedule/dependencies.h"
#include "schedule/hold.h"
#include "schedule/script.h"
#include "schedule/stopwatch.h"
#include "schedule/stream.h"
#include "schedule/tracing.h"

#include <inttypes.h>

#define STUCK()                                                                                    \
    GBI_FAIL(GB_ERROR_BUSY, "this would wait for ever on work that waits for a buffer that this "  \
                            "thread has mapped; unmap it first")

static bool may_be_stuck(gbi_scheduler *scheduler)
{
    return !gbi_list_is_empty(&scheduler->mapped) && gbi_mark_stuck(scheduler, NULL) != 0;
}

/* A kernel that is about to sleep lends its seat. True if it has done so only now, and then the
 * caller settles and looks again. */
static bool begins_loan(gbi_scheduler *scheduler, bool *has_lent)
{
    if (!gbi_thread_has_seat || *has_lent) {
        return false;
    }
    gbi_turns_lend_seat(scheduler->sharing);
    return *has_lent = true;
}

static inline void end_loan(gbi_scheduler *scheduler, bool has_lent)
{
    if (has_lent) {
        gbi_turns_take_seat_back(scheduler->sharing);
    }
}

/* False once the deadline has passed. */
static bool sleep_on(gbi_task *task, gbi_waiter *self, uint64_t deadline_ns)
{
    gbi_condition condition;
    gbi_condition_init(&condition);
    gbi_end_pause(task->scheduler);
    self->sleep = &condition;
    self->has_seat = gbi_thread_has_seat;
    gbi_list_append(&task->waiters, &self->link);
    const bool has_time =
        gbi_condition_wait(&condition, &task->scheduler->context->lock, deadline_ns);
    gbi_list_remove(&task->waiters, &self->link);
    self->sleep = NULL;
    gbi_condition_finish(&condition);
    return has_time;
}

/* A caller that drives its own launch through the device's queue saves two changes of thread. */
static bool drive_stream(gbi_waiter *self, bool may_wait)
{
    gbi_stream *stream = self->stream;
    if (stream == NULL) {
        return false;
    }
    if (gbi_stream_drive(stream, self->ticket, may_wait)) {
        return true;
    }
    gbi_stream_hand_over(stream);
    return false;
}

/* What a waiter waits for. */
typedef enum milestone {
    EVENT_ENDED, /* or the bytes have been granted */
    WORK_DONE,   /* likewise, though the event may have ended long before */
    FINISHED
} milestone;

static inline bool has_reached(const gbi_task *task, milestone goal)
{
    return task->state >= (goal == FINISHED ? GBI_TASK_FINISHED : GBI_TASK_MAPPED) ||
           (goal == EVENT_ENDED && task->is_called_off);
}

/* Works toward the task's reaching `goal`, for as long as the waiter is willing to. */
static inline void serve(gbi_task *task, gbi_waiter *self, milestone goal, uint64_t deadline_ns)
{
    for (bool has_time = true, has_lent = false;;) {
        gbi_settle(task->scheduler, self);
        const bool has_steps = !gbi_list_is_empty(&self->steps);
        const bool should_wait = self->blocks && has_time && !has_reached(task, goal) && !has_steps;
        if (should_wait && deadline_ns == GB_WAIT_FOREVER && task->state == GBI_TASK_STREAMED &&
            task->deadline == NULL) {
            if (self->stream != NULL && self->stream != task->device->stream) {
                gbi_stream_hand_over(self->stream);
            }
            self->stream = task->device->stream;
            self->ticket = task->as.launch.ticket;
        }
        if (drive_stream(self, should_wait)) {
            continue;
        }
        if (has_steps) {
            gbi_run_step(gbi_task_of_job(gbi_list_pop(&self->steps)), self);
        } else if (!should_wait) {
            end_loan(task->scheduler, has_lent);
            return;
        } else if (!begins_loan(task->scheduler, &has_lent)) {
            has_time = sleep_on(task, self, deadline_ns);
        }
    }
}

/* False once the deadline has passed. */
static bool sleep_while_full(gbi_scheduler *scheduler, uint64_t deadline_ns)
{
    const uint64_t pending_count = scheduler->pending_count;
    bool has_lent = false;
    if (begins_loan(scheduler, &has_lent)) {
        gbi_settle(scheduler, NULL);
    }
    gbi_end_pause(scheduler);
    scheduler->pushed_back++;
    const bool has_time =
        scheduler->pending_count < pending_count ||
        gbi_condition_wait(&scheduler->changed, &scheduler->context->lock, deadline_ns);
    scheduler->pushed_back--;
    end_loan(scheduler, has_lent);
    return has_time;
}

static gb_status wait_for_room(const gbi_task *task, gbi_manner manner, uint64_t deadline_ns)
{
    gbi_scheduler *scheduler = task->scheduler;
    for (bool has_time = true; gbi_is_full(scheduler) && !gbi_admission_has_reserve(task);) {
        GBI_TRY(task->billed_priority != 0 ? gbi_admission_check(task) : GB_OK);
        const uint64_t max_pending = scheduler->context->policy->placement.max_pending;
        if (!has_time) {
            return GBI_FAIL(GB_ERROR_TIMEOUT, "the launch's time ran out while it waited for less "
                                              "work to be pending (`placement.max_pending`)");
        }
        if (manner == GBI_HANDS_OFF && scheduler->pending_count < max_pending) {
            return GBI_FAIL(GB_ERROR_BUSY,
                            "pending work has reached the limit of %d dependencies; try again when "
                            "some has finished",
                            GBI_MAX_EDGES);
        }
        if (manner == GBI_HANDS_OFF) {
            return GBI_FAIL(
                GB_ERROR_BUSY,
                "%" PRIu64 " launches and transfers are pending, which is `placement.max_pending`; "
                "try again when some have finished",
                scheduler->pending_count);
        }
        if (gbi_mark_stuck(scheduler, NULL) >= gbi_min(max_pending, scheduler->pending_count)) {
            return STUCK();
        }
        has_time = sleep_while_full(scheduler, deadline_ns);
    }
    return GB_OK;
}

void gbi_discard(gbi_list *tasks)
{
    for (gbi_link *link; (link = gbi_list_pop(tasks)) != NULL;) {
        gbi_task *task = gbi_task_of_link(link);
        gbi_task_drop_holdings(task);
        gbi_task_free(task);
    }
}

/* A wrap may have been released while a plan was recorded, or while the caller was pushed back. */
static gb_status check_wraps(const gbi_task *task)
{
    GBI_EACH_USE (use, task->uses) {
        if (use->storage->wrap != NULL) {
            GBI_TRY(gbi_wrap_check(use->storage->wrap, use->access));
        }
    }
    return GB_OK;
}

gb_status gbi_enter_graph(gbi_scheduler *scheduler, gbi_list *tasks, gbi_manner manner)
{
    gbi_task *first = gbi_task_of_link(tasks->first);
    gbi_task *last = gbi_task_of_link(tasks->last);
    gbi_claim *covered = NULL;
    gb_status status = GB_OK;
    for (gbi_link *link; status == GB_OK && (link = gbi_list_pop(tasks)) != NULL;) {
        gbi_task *task = gbi_task_of_link(link);
        gbi_list_append(&scheduler->pending, link);
        task->order = ++scheduler->last_order;
        if (task != last) {
            task->group = last;
            last->unfinished = ++last->unstreamed;
        }
        status = check_wraps(task);
        status = status == GB_OK ? gbi_stake_claims(task, &covered) : status;
    }
    if (status == GB_OK && manner == GBI_WAIT && may_be_stuck(scheduler) && gbi_is_stuck(last)) {
        status = STUCK();
    }
    if (status != GB_OK) {
        gbi_undo_claims(first, covered);
    }
    double work = 0;
    for (gbi_link *link = &first->link, *next; link != NULL; link = next) {
        gbi_task *task = gbi_task_of_link(link);
        next = link->next;
        if (status != GB_OK) {
            gbi_list_remove(&scheduler->pending, link);
            gbi_list_append(tasks, link);
            continue;
        }
        scheduler->pending_count += task->kind != GBI_TASK_GROUP;
        if (task->kind == GBI_TASK_LAUNCH) {
            task->stopwatch.counters = gbi_id_counters_of(task->as.launch.kernel);
            gbi_stopwatch_start(task, task->as.launch.work);
            work += task->as.launch.work;
        } else if (gbi_task_is_plan(task)) {
            gbi_stopwatch_start(task, work + 1);
        }
        if (task->billed_priority != 0) {
            gbi_admission_enter(task);
        }
        if (task->unstreamed == 0) {
            gbi_make_ready(task);
        }
        if (task->trace != NULL && task->unfinished != 0) {
            task->trace->wait = GBI_WAIT_EARLIER_WORK;
        }
    }
    gbi_bell_ring(&scheduler->context->work_bell);
    return status;
}

gb_status gbi_submit_within(gbi_scheduler *scheduler, gbi_list *tasks, gbi_manner manner,
                            uint64_t timeout_ns, gbi_task **held)
{
    gbi_task *task = gbi_task_of_link(tasks->last);
    const uint64_t deadline_ns = timeout_ns != 0 ? gbi_deadline_ns(timeout_ns) : GB_WAIT_FOREVER;
    const bool is_exempt = manner == GBI_WAIT || task->kind == GBI_TASK_HOLD;
    gb_status status = !is_exempt ? wait_for_room(task, manner, deadline_ns) : GB_OK;
    status = status == GB_OK && task->billed_priority != 0 ? gbi_admission_check(task) : status;
    status = status == GB_OK && timeout_ns != 0 ? gbi_task_set_deadline(task, deadline_ns) : status;
    status = status == GB_OK ? gbi_enter_graph(scheduler, tasks, manner) : status;
    if (status != GB_OK) {
        gbi_discard(tasks);
        return status;
    }
    if (task->kind == GBI_TASK_GROUP && task->as.group.script != NULL) {
        gbi_script_begin_replay(task);
    }
    gbi_waiter self = {.blocks = manner == GBI_WAIT};
    task->references++;
    /* A caller that did the work could not be called back from it when the time is up. */
    task->attendant = manner != GBI_HANDS_OFF && timeout_ns == 0 ? &self : NULL;
    serve(task, &self, EVENT_ENDED, GB_WAIT_FOREVER);
    task->attendant = NULL;

    status = manner == GBI_WAIT ? gbi_failure_raise(task->failure) : GB_OK;
    if (status == GB_OK && held != NULL) {
        *held = task;
    } else {
        gbi_task_release(task);
    }
    return status;
}

/* Whether the task reached `goal` in time. */
static bool await(gbi_task *task, milestone goal, uint64_t deadline_ns)
{
    gbi_waiter self = {.blocks = true};
    task->references++;
    serve(task, &self, goal, deadline_ns);
    const bool is_in_time = has_reached(task, goal);
    gbi_task_release(task);
    return is_in_time;
}

static gb_status not_ready(void)
{
    return GBI_FAIL(GB_NOT_READY, "the work has not finished yet");
}

gb_status gbi_check_not_stuck(gbi_scheduler *scheduler, const gbi_task *task)
{
    const bool has_ended = task != NULL && has_reached(task, EVENT_ENDED);
    return !has_ended && may_be_stuck(scheduler) && (task == NULL || gbi_is_stuck(task)) ? STUCK()
                                                                                         : GB_OK;
}

gb_status gbi_check_not_behind(gbi_task *mapping, const gbi_task *task)
{
    return mapping != NULL && mapping->state == GBI_TASK_MAPPED &&
                   !has_reached(task, EVENT_ENDED) && gbi_mark_stuck_behind(mapping) != 0 &&
                   gbi_is_stuck(task)
               ? GBI_FAIL(GB_ERROR_BUSY, "the work waits for this buffer; unmap it first")
               : GB_OK;
}

gb_status gbi_wait_for_task(gbi_task *task, uint64_t timeout_ns)
{
    if (!has_reached(task, EVENT_ENDED)) {
        const uint64_t deadline_ns = timeout_ns != 0 ? gbi_deadline_ns(timeout_ns) : 0;
        GBI_TRY(deadline_ns == GB_WAIT_FOREVER ? gbi_check_not_stuck(task->scheduler, task)
                                               : GB_OK);
        if (timeout_ns == 0 || !await(task, EVENT_ENDED, deadline_ns)) {
            return not_ready();
        }
    }
    return gbi_failure_raise(task->failure);
}

gb_status gbi_wait_for_all(gbi_scheduler *scheduler, uint64_t timeout_ns)
{
    const uint64_t deadline_ns = gbi_deadline_ns(timeout_ns);
    const uint64_t last_order = scheduler->last_order;
    GBI_TRY(deadline_ns == GB_WAIT_FOREVER ? gbi_check_not_stuck(scheduler, NULL) : GB_OK);
    /* The latest first: once it is done, the others mostly are too. */
    for (gbi_link *link = scheduler->pending.last;
         link != NULL && gbi_task_of_link(link)->order <= last_order;
         link = scheduler->pending.first) {
        if (timeout_ns == 0 || !await(gbi_task_of_link(link), WORK_DONE, deadline_ns)) {
            return not_ready();
        }
    }
    return GB_OK;
}

gb_status gbi_check_wrap_can_close(gbi_scheduler *scheduler, const gbi_storage *storage)
{
    if (gbi_list_is_empty(&scheduler->mapped)) {
        return GB_OK;
    }
    gbi_mark_stuck(scheduler, storage->whole.mapping);
    return gbi_is_storage_stuck(storage) ? STUCK() : GB_OK;
}

void gbi_close_wrap(gbi_storage *storage)
{
    storage->wrap->is_released = true;
    for (gbi_task *task; (task = gbi_any_claimant(storage)) != NULL;) {
        gbi_hold_want(task);
        await(task, FINISHED, GB_WAIT_FOREVER);
    }
}
