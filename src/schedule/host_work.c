/* The work that host threads do themselves: launches on the CPU, and reads and writes of buffers.
 */
#include "memory/pinned.h"
#include "schedule/bounce.h"
#include "schedule/cost.h"
#include "schedule/retry.h"
#include "schedule/stopwatch.h"
#include "schedule/tracing.h"
#include "schedule/transaction.h"

#include <string.h>

static gb_status execute(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    const gb_device *device = launch->program->device;
    gbi_forget_error();
    return launch->kernel->plan != NULL
               ? task->scheduler->run_plan(task)
               : gbi_hooks(device)->execute(device->desc.device, &launch->command.as.launch);
}

static gb_status execute_bounced(gbi_task *task)
{
    gbi_bounce bounce = {0};
    gb_status status = gbi_bounce_in(&bounce, task);
    status = status == GB_OK ? execute(task) : status;
    if (status == GB_OK) {
        gbi_bounce_out(task);
    }
    gbi_bounce_free(&bounce);
    return status;
}

gb_status gbi_execute_on_cpu(gbi_task *task)
{
    return gbi_find_misaligned(task) == NULL ? execute(task) : execute_bounced(task);
}

static void run_launch(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    gbi_mutex *lock = &task->scheduler->context->lock;
    const bool is_lesson = gbi_run_is_timed(launch);
    const bool is_timed = is_lesson || gbi_stopwatch_wants_run(task);
    const bool is_clocked = is_timed || task->trace != NULL;
    launch->is_executing = true;
    gbi_unlock(lock);
    const uint64_t start_ns = is_clocked ? gbi_now_ns() : 0;
    gbi_trace_begin(task, start_ns);
    const gb_status status = gbi_execute_on_cpu(task);
    const uint64_t elapsed_ns = is_clocked ? gbi_now_ns() - start_ns : 0;
    gbi_lock(lock);
    launch->is_executing = false;
    if (is_timed) {
        gbi_stopwatch_add_run(task, elapsed_ns);
    }
    if (task->trace != NULL) {
        gbi_trace_run(task, start_ns, start_ns + elapsed_ns, GB_CLOCK_HOST, true);
    }
    if (status != GB_OK) {
        launch->fault = gbi_failure_capture(gbi_device_failed(task->device, status));
    } else if (is_lesson) {
        gbi_record_run(launch, elapsed_ns);
    } else {
        launch->program->runs++;
    }
}

static void copy_rows(const gbi_task *task)
{
    gbi_context *context = task->scheduler->context;
    const gb_region *region = &task->as.host.region;
    const gbi_use *use = task->uses.items;
    char *ours = gbi_replica_address(use->replica, use->range.begin);
    char *theirs = task->as.host.memory;
    const uint64_t start_ns = context->spans != NULL ? gbi_now_ns() : 0;
    gbi_unlock(&context->lock);
    for (uint64_t row = 0; row < region->rows; row++) {
        char *in_buffer = ours + row * region->buffer_pitch_bytes;
        char *in_host = theirs + row * region->host_pitch_bytes;
        if (task->kind == GBI_TASK_READ) {
            gbi_host_copy(context, in_host, in_buffer, region->row_bytes);
        } else {
            gbi_host_copy(context, in_buffer, in_host, region->row_bytes);
        }
    }
    gbi_lock(&context->lock);
    if (context->spans != NULL && start_ns != 0) {
        gbi_spans_add_copy(context->spans, task->kind == GBI_TASK_READ ? "read" : "write",
                           use->replica->node->device, start_ns, gbi_now_ns(), GB_CLOCK_HOST,
                           region->rows * region->row_bytes, GB_OK);
    }
}

static void copy_pinned(gbi_task *task)
{
    gbi_pinned *pinned = gbi_pinned_of(task->as.host.source);
    const gbi_use *use = task->uses.items;
    if (pinned->holder != NULL) {
        gbi_pinned_read(pinned, use->range, gbi_replica_address(use->replica, use->range.begin));
    } else {
        gbi_task_fail(task,
                      GBI_FAIL(GB_ERROR_DATA_LOST, "the journal had no room for an input that "
                                                   "has changed: see `recovery.journal_limit`"));
    }
}

/* The journal leaves the CPU out, so only a transaction can restore what changed in place there. */
static bool starts_over(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    if (task->failure != NULL ||
        (gbi_uses_change_inputs(task->uses) && !gbi_transaction_can_undo(task)) ||
        !gbi_variant_is_repeatable(launch->program->source.variant) || !gbi_may_retry(task)) {
        gbi_make_fault_final(task);
        return false;
    }
    gbi_count_attempt(task, launch->fault);
    if (task->trace != NULL) {
        gbi_trace_start_over(task);
    }
    gbi_transaction_undo(task);
    gbi_uses_unpin(task->uses);
    task->has_begun = false;
    task->state = GBI_TASK_WAITING;
    gbi_retry_running(task);
    return true;
}

void gbi_end_run_on_cpu(gbi_task *task)
{
    if (task->as.launch.fault == NULL || !starts_over(task)) {
        gbi_task_finish(task);
    }
}

void gbi_run_on_host(gbi_task *task)
{
    if (task->kind == GBI_TASK_LAUNCH) {
        if (!task->is_called_off) {
            run_launch(task);
        }
        gbi_end_run_on_cpu(task);
        return;
    }
    if (task->as.host.source != NULL) {
        copy_pinned(task);
    } else if (task->uses.count != 0) {
        copy_rows(task);
    }
    gbi_task_finish(task);
}
