/* Takes each task from ready, through placement and preparation, to where it runs. */
#include "schedule/scheduler.h"

#include "memory/checkpoint.h"
#include "memory/coherence.h"
#include "memory/history.h"
#include "schedule/hold.h"
#include "schedule/inherit.h"
#include "schedule/lines.h"
#include "schedule/loader.h"
#include "schedule/placement.h"
#include "schedule/rebuild.h"
#include "schedule/recipe.h"
#include "schedule/retry.h"
#include "schedule/saving.h"
#include "schedule/stopwatch.h"
#include "schedule/tracing.h"
#include "schedule/transaction.h"
#include "schedule/unwind.h"
#include "schedule/window.h"

static bool has_device(const gbi_task *task)
{
    return task->kind == GBI_TASK_LAUNCH || task->kind == GBI_TASK_HOLD ||
           (task->kind == GBI_TASK_MAP && task->device != NULL);
}

static gbi_node *node_of(const gbi_task *task)
{
    return has_device(task) ? task->device->node : task->scheduler->memory->host;
}

static void run_in_background(gbi_job *job)
{
    gbi_task *task = GBI_CONTAINER(job, gbi_task, job);
    gbi_scheduler *scheduler = task->scheduler;
    gbi_lock(&scheduler->context->lock);
    gbi_sit_out_pause(scheduler);
    const bool may_call_driver = task->state == GBI_TASK_PREPARING;
    gbi_stream *stream = task->kind == GBI_TASK_LAUNCH ? task->device->stream : NULL;
    scheduler->driver_activity += may_call_driver;
    gbi_run_step(task, NULL);
    scheduler->driver_activity -= may_call_driver;
    gbi_settle(scheduler, NULL);
    /* A watcher that is in the driver would send this launch only once the device had fallen idle.
     */
    if (stream != NULL && stream->channels[GBI_MAIN].has_waiter && scheduler->resume_at_ns == 0 &&
        gbi_stream_send(stream)) {
        gbi_settle(scheduler, NULL);
        gbi_stream_hand_over(stream);
    }
    gbi_unlock(&scheduler->context->lock);
}

/* Whether a thread that did not ask to block should do the step all the same. One that launches for
 * another machine has that machine's messages to take. */
static bool suits_caller(const gbi_task *task)
{
    return task->kind == GBI_TASK_LAUNCH && gbi_is_cpu(task->device) &&
           (task->as.launch.is_tiny || (task->scheduler->context->cpu_workers.max_threads == 1 &&
                                        !task->as.launch.booking.is_for_client));
}

/* One thread would do the parts of a split launch one after another. */
static bool is_part(const gbi_task *task)
{
    return task->kind == GBI_TASK_LAUNCH && task->as.launch.part.end != 0;
}

static bool goes_to_caller(const gbi_task *task)
{
    const gbi_waiter *attendant = gbi_attendant_of(task);
    return attendant != NULL && ((attendant->blocks && !is_part(task)) || suits_caller(task));
}

static void dispatch(gbi_task *task, gbi_task_state step)
{
    task->state = step;
    gbi_trace_wait(task, step == GBI_TASK_PREPARING ? GBI_WAIT_COPY : GBI_WAIT_TURN);
    task->line = NULL;
    if (goes_to_caller(task)) {
        gbi_waiter *attendant = gbi_attendant_of(task);
        gbi_list_append(&attendant->steps, &task->job.link);
        gbi_waiter_wake(attendant);
        return;
    }
    gbi_workers *workers = step == GBI_TASK_RUNNING && task->kind == GBI_TASK_LAUNCH
                               ? &task->scheduler->context->cpu_workers
                               : &node_of(task)->device->stream->movers;
    task->job.run = run_in_background;
    const gb_status status = gbi_workers_post_ranked(
        workers, &task->job, (int)task->owner.priority - GB_PRIORITY_NORMAL);
    if (status != GB_OK) {
        gbi_task_fail(task, status);
        if (step == GBI_TASK_RUNNING && task->kind == GBI_TASK_LAUNCH) {
            task->device->stream->launches_in_flight--;
        }
        gbi_make_ready(task);
    }
}

/* The thread that ended one step of a plan can go straight on to the next. */
static bool is_better_left_asleep(const gbi_task *task)
{
    const gbi_waiter *attendant = gbi_attendant_of(task);
    return attendant->sleep != NULL && !attendant->has_seat &&
           task->scheduler->context->cpu_workers.max_threads > 1;
}

/* It has no range for a crew to cut. */
static bool is_whole_plan(const gbi_task *task)
{
    return task->as.launch.kernel->plan != NULL;
}

/* The CPU's launches need no order among themselves, so its backlog is only for `max_concurrent`.
 * Once work takes turns, each flow has a backlog of its own in its place. */
static void start_cpu_launches(gbi_stream *stream)
{
    const uint64_t max_concurrent = stream->device->context->policy->placement.max_concurrent;
    const bool takes_turns = stream->scheduler->sharing->is_on;
    while (!gbi_list_is_empty(&stream->backlog) &&
           (takes_turns || stream->launches_in_flight < max_concurrent)) {
        gbi_task *task = gbi_task_of_job(gbi_list_pop(&stream->backlog));
        if (takes_turns && !is_whole_plan(task) &&
            (!goes_to_caller(task) || is_better_left_asleep(task))) {
            gbi_crew_enlist(task);
        } else {
            stream->launches_in_flight++;
            dispatch(task, GBI_TASK_RUNNING);
        }
    }
}

static void join_stream(gbi_task *task, gbi_waiter *self)
{
    gbi_stream *stream = task->device->stream;
    task->state = GBI_TASK_STREAMED;
    const bool will_drive = self != NULL && self == gbi_attendant_of(task);
    gbi_stream_join(stream, task, will_drive);
    for (uint32_t i = 0; i < task->successor_count; i++) {
        gbi_task *successor = task->successors[i];
        successor->predecessor_devices |= task->device->bit;
        if (--successor->unstreamed == 0 && successor->state == GBI_TASK_WAITING) {
            gbi_make_ready(successor);
        }
    }
    if (!will_drive) {
        gbi_stream_hand_over(stream);
        return;
    }
    if (self->stream != NULL && self->stream != stream) {
        gbi_stream_hand_over(self->stream);
    }
    self->stream = stream;
    self->ticket = task->as.launch.ticket;
}

/* Its buffers are pinned and ready. */
static void begin(gbi_task *task, gbi_waiter *self)
{
    task->has_begun = task->has_ever_begun = true;
    gbi_trace_wait_in_line(task);
    if (!gbi_lines_are_empty(task->scheduler) && has_device(task)) {
        gbi_lines_note_start(task);
    }
    const bool is_journaled = task->kind == GBI_TASK_LAUNCH && !gbi_is_cpu(task->device);
    if (is_journaled) {
        gbi_launch_record(task);
    }
    const gb_status status = gbi_uses_begin(task->uses);
    if (is_journaled && task->as.launch.entry != NULL) {
        gbi_entry_publish(task->as.launch.entry, task->uses);
    }
    if (status != GB_OK) {
        gbi_task_fail(task, status);
        gbi_make_ready(task);
    } else if (task->kind == GBI_TASK_MAP) {
        gbi_task_grant_mapping(task);
    } else if (task->kind == GBI_TASK_HOLD) {
        gbi_hold_grant(task);
    } else if (task->kind != GBI_TASK_LAUNCH) {
        dispatch(task, GBI_TASK_RUNNING);
    } else if (gbi_is_cpu(task->device)) {
        gbi_task_bind(task);
        task->state = GBI_TASK_RUNNING;
        task->line = NULL;
        gbi_list_append(&task->device->stream->backlog, &task->job.link);
        start_cpu_launches(task->device->stream);
    } else {
        gbi_task_bind(task);
        join_stream(task, self);
    }
}

/* A device's queue keeps order, so work there need not wait for what is ahead of it. */
static bool has_its_turn(const gbi_task *task)
{
    return task->unfinished == 0 || (task->kind == GBI_TASK_LAUNCH && task->unstreamed == 0 &&
                                     task->predecessor_devices == task->device->bit &&
                                     !gbi_stream_must_unwind(task->device->stream));
}

void gbi_task_stand_down(gbi_task *task)
{
    if (task->kind != GBI_TASK_LAUNCH || task->device == NULL) {
        return;
    }
    (task->failed_attempts != 0 ? gbi_window_leave : gbi_unplace)(task);
}

/* Whether the task has a device on which it may now start, and is neither parked nor failed. */
static bool is_clear_to_start(gbi_task *task)
{
    if (task->kind != GBI_TASK_LAUNCH) {
        return task->unfinished == 0;
    }
    gbi_launch *launch = &task->as.launch;
    if (task->device != NULL && task->device->loss != NULL) {
        task->failed_attempts = 0;
        gbi_count_failover(task, task->device);
        gbi_rule_out(task, task->device, gbi_failure_retain(task->device->loss));
    }
    if (launch->reserves != 0 && task->device == NULL &&
        (launch->candidates & task->scheduler->devices->usable & ~launch->kernel->broken) == 0) {
        launch->candidates = launch->reserves;
        launch->reserves = 0;
    }
    if (task->device == NULL && !gbi_place(task)) {
        return false;
    }
    if (!has_its_turn(task)) {
        gbi_window_leave(task);
        return false;
    }
    return gbi_window_enter(task);
}

static bool wants_checkpoint(const gbi_task *task)
{
    return task->kind == GBI_TASK_LAUNCH && !gbi_is_cpu(task->device) && task->uses.count != 0 &&
           gbi_checkpoint_is_due(task->uses, task->device);
}

/* A copy from the host leaves none of its bytes unwritten, and shows no padding. */
static gbi_terms terms_of(const gbi_task *task)
{
    return (gbi_terms){gbi_payer_of(task), task->scheduler->sharing->tenancy.scrubs &&
                                               (has_device(task) || task->kind == GBI_TASK_MAP)};
}

static bool try_acquire(const gbi_task *task)
{
    return task->scheduler->sharing->is_on
               ? gbi_uses_try_acquire_on(task->uses, node_of(task), terms_of(task))
               : gbi_uses_try_acquire(task->uses, node_of(task));
}

static void start(gbi_task *task, gbi_waiter *self)
{
    const bool is_saved_first = wants_checkpoint(task);
    if (is_saved_first && task->unfinished != 0) {
        return; /* what it reads is not there yet */
    }
    if (!gbi_lines_are_empty(task->scheduler) && has_device(task) && gbi_lines_detain(task)) {
        return;
    }
    if (!is_saved_first && try_acquire(task) &&
        (task->transaction == NULL || gbi_transaction_try_prepare(task))) {
        begin(task, self);
    } else {
        dispatch(task, GBI_TASK_PREPARING);
    }
}

static void advance(gbi_task *task, gbi_waiter *self)
{
    task->state = GBI_TASK_WAITING;
    gbi_trace_wait_in_line(task);
    if (task->unstreamed != 0) {
        gbi_task_stand_down(task); /* a predecessor has been rolled back */
        return;
    }
    const bool is_hold = task->kind == GBI_TASK_HOLD;
    if (task->kind != GBI_TASK_LAUNCH && has_device(task) && task->failure == NULL) {
        task->failure = gbi_failure_retain(task->device->loss);
    }
    /* Poison is exact only once its predecessors are done, since one may yet overwrite it. */
    if (task->kind == GBI_TASK_GROUP || task->failure != NULL ||
        (is_hold && task->as.hold.is_released) || gbi_uses_poison(task->uses) != NULL) {
        if (task->unfinished == 0) {
            gbi_task_finish(task);
        }
    } else if (is_clear_to_start(task)) {
        start(task, self);
    }
}

/* While it makes ready to follow launches in a queue, those must not be rolled back and run
 * elsewhere: it would fetch what they had yet to write. */
static gb_status acquire(gbi_task *task, gbi_node *node)
{
    gbi_stream *followed = task->unfinished != 0 ? task->device->stream : NULL;
    const gbi_copy_tally before = gbi_thread_copies;
    const gbi_span_cause cause = gbi_trace_cause_of(task);
    gbi_thread_cause = task->kind == GBI_TASK_LAUNCH || task->trace != NULL ? &cause : NULL;
    if (followed != NULL) {
        followed->followers++;
    } else if (wants_checkpoint(task)) {
        gbi_checkpoint_inputs(task->uses, task->device);
    }
    gb_status status = gbi_uses_acquire(task->uses, node, terms_of(task));
    if (status == GB_OK && task->transaction != NULL) {
        status = gbi_transaction_prepare(task);
    }
    if (task->kind == GBI_TASK_LAUNCH) {
        gbi_kernel_counters *counters = gbi_counters_on(task, node->device);
        counters->copy_ns += gbi_thread_copies.elapsed_ns - before.elapsed_ns;
        counters->copied_bytes += gbi_thread_copies.size_bytes - before.size_bytes;
    }
    gbi_thread_cause = NULL;
    if (followed != NULL) {
        followed->followers--;
        gbi_stream_hand_over(followed);
    }
    return status;
}

static bool is_being_rebuilt(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        if (use->storage->history != NULL && use->storage->history->is_rebuilding) {
            return true;
        }
    }
    return false;
}

/* Starting a rebuild looks at every buffer, so each of many waiting tasks must not. */
static void await_rebuild(gbi_task *task)
{
    const gb_status status = is_being_rebuilt(task->uses)
                                 ? GB_OK
                                 : gbi_rebuild_lost(task->scheduler, task->owner.priority);
    if (status != GB_OK) {
        gbi_task_fail(task, status);
        gbi_make_ready(task);
        return;
    }
    gbi_task_stand_down(task);
    gbi_trace_wait(task, GBI_WAIT_RETRY);
    gbi_park(task, &task->scheduler->awaiting_rebuild);
}

static void prepare(gbi_task *task, gbi_waiter *self)
{
    gbi_node *node = node_of(task);
    const bool is_wanted = task->failure == NULL && has_its_turn(task);
    const gb_status status = is_wanted ? acquire(task, node) : GB_OK;
    if (gbi_lines_report(task, node, status)) {
        return;
    }
    task->state = GBI_TASK_WAITING;
    if (status == GB_OK && is_wanted && task->failure == NULL && node->device->loss == NULL &&
        gbi_uses_poison(task->uses) == NULL) {
        begin(task, self);
    } else if (status == GB_OK || status == GB_ERROR_BUSY || task->failure != NULL) {
        gbi_uses_unpin(task->uses);
        gbi_make_ready(task);
    } else if (status == GB_NOT_READY) {
        await_rebuild(task);
    } else {
        gbi_retry_preparing(task, node->device, gbi_failure_capture(status));
    }
}

void gbi_run_step(gbi_task *task, gbi_waiter *self)
{
    if (task->state == GBI_TASK_PREPARING) {
        prepare(task, self);
        return;
    }
    gbi_stream *cpu = task->kind == GBI_TASK_LAUNCH ? task->device->stream : NULL;
    const bool is_plain = cpu == NULL || is_whole_plan(task) ||
                          (task->as.launch.is_tiny && !task->scheduler->sharing->is_on);
    if (is_plain || !gbi_crew_take_step(task, self)) {
        gbi_run_on_host(task);
    }
    if (cpu != NULL) {
        cpu->launches_in_flight--;
        start_cpu_launches(cpu);
    }
}

void gbi_settle(gbi_scheduler *scheduler, gbi_waiter *self)
{
    if (scheduler->inverted_order != 0) {
        gbi_resolve_inversions(scheduler);
    }
    do {
        for (gbi_link *link; (link = gbi_list_pop(&scheduler->ready)) != NULL;) {
            advance(gbi_task_of_job(link), self);
        }
        if (gbi_journal_needs_tending(scheduler)) {
            gbi_tend_journal(scheduler);
        }
        gbi_windows_refill(scheduler);
        if (!gbi_lines_are_empty(scheduler)) {
            gbi_lines_offer(scheduler, dispatch);
        }
        if (scheduler->sharing->stirred_cards != 0) {
            gbi_turns_deal(scheduler->sharing);
        }
    } while (!gbi_list_is_empty(&scheduler->ready));
    if (!gbi_list_is_empty(&scheduler->catalog->dead)) {
        gbi_sweep_in_background(scheduler);
    }
}
