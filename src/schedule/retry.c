/* Decides what a failure comes to: another attempt, another device, or the end of the task. */
#include "schedule/retry.h"

#include "schedule/placement.h"
#include "schedule/stopwatch.h"
#include "schedule/tracing.h"
#include "schedule/window.h"

/* A suspect's second try runs alone, so a second fault is its own. */
#define FAULTS_TO_CONVICT 2

#define SUSPICION "%s; '%s' was in flight and may be the cause, so it is kept off the CPU"

static const gb_policy *policy_of(const gbi_task *task)
{
    return task->scheduler->context->policy;
}

static gbi_retry_rule rule_of(const gbi_task *task)
{
    const gb_policy *policy = policy_of(task);
    gbi_retry_rule rule =
        task->kind == GBI_TASK_LAUNCH ? task->as.launch.retry : (gbi_retry_rule){0};
    if (rule.flags == 0) {
        rule.flags = policy->retry.other_devices ? GB_RETRY_OTHER_DEVICES : GB_RETRY_SAME_DEVICE;
    }
    rule.attempts = rule.attempts != 0 ? rule.attempts : (uint32_t)policy->retry.attempts;
    rule.backoff_ns = rule.backoff_ns != 0 ? rule.backoff_ns : policy->retry.backoff_ns;
    return rule;
}

static uint64_t doubled(uint64_t first_ns, uint64_t failed_attempts, uint64_t most_ns)
{
    uint64_t ns = first_ns;
    for (uint64_t i = 1; i < failed_attempts && ns < most_ns; i++) {
        ns *= 2;
    }
    return gbi_min(ns, most_ns);
}

bool gbi_sit_out_backoff(gbi_scheduler *scheduler, uint64_t failed_attempts)
{
    gbi_context *context = scheduler->context;
    const gb_policy *policy = context->policy;
    if (failed_attempts >= policy->retry.attempts) {
        return false;
    }
    const uint64_t wait_ns =
        doubled(policy->retry.backoff_ns, failed_attempts, policy->retry.max_backoff_ns);
    gbi_unlock(&context->lock);
    gbi_sleep_ns(wait_ns);
    gbi_lock(&context->lock);
    return true;
}

void gbi_end_backoff(gbi_task *task)
{
    if (task->backoff != NULL) {
        gbi_task_alarm_free(&task->backoff);
        task->state = GBI_TASK_WAITING;
    }
}

static void try_again(gbi_alarm *alarm)
{
    gbi_task *task = GBI_CONTAINER(alarm, gbi_task_alarm, alarm)->task;
    gbi_end_backoff(task);
    gbi_make_ready(task);
    gbi_settle(task->scheduler, NULL);
}

static const char *name_of(const gbi_task *task)
{
    return task->kind == GBI_TASK_LAUNCH ? task->as.launch.kernel->id : "a copy";
}

static bool has_attempts_left(const gbi_task *task)
{
    return task->failed_attempts + 1 < rule_of(task).attempts;
}

static void back_off(gbi_task *task, gb_device *device, gbi_failure *failure)
{
    if (task->kind == GBI_TASK_LAUNCH) {
        gbi_counters_on(task, device)->retries++;
    } else {
        device->context->counters.transfer_retries++;
    }
    const gbi_retry_rule rule = rule_of(task);
    const uint64_t own_ns = task->kind == GBI_TASK_LAUNCH ? task->as.launch.retry.backoff_ns : 0;
    const uint64_t wait_ns = doubled(rule.backoff_ns, ++task->failed_attempts,
                                     gbi_max(policy_of(task)->retry.max_backoff_ns, own_ns));
    gbi_log(&task->scheduler->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
            "retrying %s after attempt %u of %u: %s", name_of(task), task->failed_attempts,
            rule.attempts, failure->sentence);
    gbi_failure_release(failure);
    if (task->kind == GBI_TASK_LAUNCH && task->device != NULL) {
        gbi_window_leave(task);
    }
    /* With no timer to be had, trying at once is better than not trying. */
    if (wait_ns != 0 &&
        gbi_task_alarm_set(&task->backoff, task, gbi_deadline_ns(wait_ns), try_again) == GB_OK) {
        gbi_trace_wait(task, GBI_WAIT_RETRY);
        task->state = GBI_TASK_PARKED;
    } else {
        gbi_make_ready(task);
    }
}

static void give_up(gbi_task *task, gbi_failure *failure)
{
    gbi_failure_replace(&task->failure, failure);
    gbi_make_ready(task);
}

static gbi_device_set other_candidates(const gbi_task *task, const gb_device *device)
{
    const gbi_launch *launch = &task->as.launch;
    const gbi_device_set all =
        launch->candidates | launch->reserves | (launch->may_fall_back ? GBI_CPU_BIT : 0);
    return all & task->scheduler->devices->usable & ~launch->kernel->broken & ~device->bit;
}

void gbi_count_failover(const gbi_task *task, gb_device *device)
{
    gbi_counters_on(task, device)->failovers += other_candidates(task, device) != 0;
}

static void move_on(gbi_task *task, gb_device *device, gbi_failure *failure)
{
    gbi_count_failover(task, device);
    task->failed_attempts = 0;
    task->as.launch.reserves &= ~device->bit;
    gbi_rule_out(task, device, failure);
    gbi_make_ready(task);
}

/* Once a launch has failed somewhere, the CPU comes after every other device. */
static void fail_over(gbi_task *task, gb_device *device, gbi_failure *failure)
{
    gbi_launch *launch = &task->as.launch;
    const gbi_device_set others = other_candidates(task, device);
    if ((launch->candidates & others & GBI_CPU_BIT) && (others & ~GBI_CPU_BIT)) {
        launch->candidates &= ~GBI_CPU_BIT;
        launch->may_fall_back = true;
    }
    if (others != 0) {
        gbi_log(&device->context->logger, GBI_LOG_SCHEDULE,
                device->loss != NULL ? GB_LOG_INFO : GB_LOG_WARN, "moving %s off %s: %s",
                name_of(task), device->selector, failure->sentence);
    }
    move_on(task, device, failure);
}

static bool may_move(const gbi_task *task, const gb_device *device)
{
    return (rule_of(task).flags & GB_RETRY_OTHER_DEVICES) && other_candidates(task, device) != 0;
}

void gbi_retry_preparing(gbi_task *task, gb_device *device, gbi_failure *failure)
{
    const bool is_launch = task->kind == GBI_TASK_LAUNCH;
    const bool may_pass = gbi_may_pass(failure->status);
    /* Another program may free some memory, but another device is the quicker way. */
    const bool may_find_room = failure->status == GB_ERROR_OUT_OF_MEMORY &&
                               (!is_launch || other_candidates(task, device) == 0);
    if (task->failure != NULL) {
        gbi_failure_release(failure);
        gbi_make_ready(task);
    } else if (failure->status == GB_ERROR_QUOTA) {
        task->owner.tenant->refusals++;
        give_up(task, failure);
    } else if ((may_pass || may_find_room) && has_attempts_left(task)) {
        back_off(task, device, failure);
    } else if (!is_launch || (may_pass && !may_move(task, device))) {
        give_up(task, failure);
    } else {
        (may_pass ? fail_over : move_on)(task, device, failure);
    }
}

static bool is_worth_repeating(const gbi_task *task)
{
    const gb_status status = task->as.launch.fault->status;
    return (gbi_may_pass(status) || status == GB_ERROR_OUT_OF_MEMORY) && task->device->loss == NULL;
}

/* From the application's own function, a limit is a verdict on the launch and not on the device. */
static bool is_about_the_device(const gbi_task *task)
{
    const gb_status status = task->as.launch.fault->status;
    const gb_variant_desc *variant = task->as.launch.program->source.variant;
    const bool is_function = variant != NULL && gbi_variant_is_function(variant);
    const bool lacks_kernel = status == GB_ERROR_NOT_FOUND || status == GB_ERROR_MISMATCH ||
                              status == GB_ERROR_NO_DEVICE || status == GB_ERROR_COMPILE;
    return is_worth_repeating(task) || task->device->loss != NULL ||
           (lacks_kernel && gbi_runs_by_id(task->device)) ||
           ((status == GB_ERROR_LIMIT || status == GB_ERROR_UNSUPPORTED) && !is_function &&
            !gbi_is_cpu(task->device));
}

bool gbi_may_retry(const gbi_task *task)
{
    return task->as.launch.suspicions < FAULTS_TO_CONVICT &&
           ((is_worth_repeating(task) && has_attempts_left(task)) ||
            (is_about_the_device(task) && may_move(task, task->device)));
}

void gbi_retry_running(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    const bool may_retry = gbi_may_retry(task);
    const bool stays = is_worth_repeating(task) && has_attempts_left(task);
    gbi_failure *failure = launch->fault;
    launch->fault = NULL;
    launch->shares_fault = false;
    /* A batch has one fence, so only a launch that goes alone can be told from its neighbours. */
    launch->goes_alone =
        launch->suspicions != 0 || launch->has_lost_a_machine || task->device->loss == NULL;
    if (!may_retry) {
        give_up(task, failure);
    } else if (stays) {
        back_off(task, task->device, failure);
    } else {
        fail_over(task, task->device, failure);
    }
}

void gbi_suspect(const gbi_task *task, const gbi_failure *failure)
{
    gb_kernel *kernel = task->as.launch.kernel;
    if (!kernel->is_trusted && !kernel->is_suspect) {
        kernel->is_suspect = true;
        gbi_log(&task->scheduler->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN, SUSPICION,
                failure->sentence, kernel->id);
    }
}

/* Machines die of many things, and none says of what. So a launch is forgiven one. */
static gb_status note_cause(gbi_task *task, const gbi_failure *failure)
{
    gbi_launch *launch = &task->as.launch;
    const gb_device *device = task->device;
    if (failure->status != GB_ERROR_DEVICE_LOST || device->loss == NULL) {
        return failure->status;
    }
    if (!gbi_is_remote(device) || !launch->has_run || launch->kernel->is_trusted) {
        return device->loss_cause;
    }
    const bool is_again = launch->has_lost_a_machine;
    launch->has_lost_a_machine = true;
    return is_again ? GB_ERROR_DEVICE_FAULT : device->loss_cause;
}

void gbi_launch_fault(gbi_task *task, gbi_failure *failure)
{
    gbi_launch *launch = &task->as.launch;
    const gb_device *device = task->device;
    if (launch->fault != NULL) {
        return;
    }
    const gb_status cause = note_cause(task, failure);
    if (!gbi_casts_suspicion(cause) || !launch->has_run || gbi_is_cpu(device)) {
        launch->fault = gbi_failure_retain(failure);
        return;
    }
    gb_fail(cause, "%s", failure->sentence);
    if (!launch->kernel->is_trusted) {
        gbi_suspect(task, failure);
        gb_fail(cause, SUSPICION, failure->sentence, launch->kernel->id);
        launch->suspicions = (uint8_t)(launch->suspicions + (device->loss != NULL));
    }
    launch->fault = gbi_failure_capture(cause);
}

void gbi_make_fault_final(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    if (task->failure == NULL) {
        task->failure = gbi_failure_retain(launch->fault);
    }
    gbi_failure_replace(&launch->fault, NULL);
}
