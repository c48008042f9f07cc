/* The public functions that launch kernels, and the recording of a plan's steps. */
#include "runtime/launch.h"

#include "catalog/program.h"
#include "schedule/admission.h"
#include "schedule/stopwatch.h"
#include "schedule/tracing.h"
#include "schedule/transaction.h"
#include "schedule/venue.h"

/* What holds while one plan function runs. A plan that it launches starts from a copy. */
typedef struct scope {
    gbi_target target;
    const gbi_invocation *caller;
    gbi_venue *venue;          /* that of an outer plan if it is shared, or else the caller's own */
    const gbi_link *mark;      /* the last task from before the caller, or NULL */
    uint32_t overwritten_args; /* a bit for each that came to the caller with GB_ARG_OVERWRITE */
    uint32_t depth;
    bool is_tentative; /* the steps may yet be recorded again, for another device */
} scope;

/* The tasks that one call to gb_launch comes to. */
struct gb_plan {
    gbi_tag tag;
    gb_runtime *runtime;
    scope in;
    gbi_list tasks;
    gbi_failure *failure; /* of the first step that could not be added */
    gb_buffer **scratch;
    size_t scratch_count;
    gbi_inspector *inspector; /* NULL unless this is a rehearsal */
};

gb_status gbi_add_launch(gb_runtime *runtime, const gbi_invocation *invocation,
                         const gbi_target *target, gbi_list *tasks)
{
    gbi_task *task = NULL;
    GBI_TRY(gbi_task_create_launch(&runtime->scheduler, invocation, &task));
    gbi_list_append(tasks, &task->link);
    task->as.launch.retry = target->retry;
    task->as.launch.part.home = target->home;
    task->as.launch.part.is_step = target->is_step;
    return gbi_set_candidates(task, target);
}

/* With the lock held. */
static gb_status add_task(gb_plan *plan, const gbi_invocation *invocation)
{
    const gbi_link *last = plan->tasks.last;
    const gb_status status =
        gbi_add_launch(plan->runtime, invocation, &plan->in.target, &plan->tasks);
    return plan->inspector != NULL && !plan->in.is_tentative && plan->tasks.last != last
               ? plan->inspector->inspect(plan->inspector, gbi_task_of_link(plan->tasks.last),
                                          &invocation->range, &plan->in.target, status)
               : status;
}

/* With the lock held. */
static gb_status open_venue(gb_plan *plan)
{
    gbi_venue *venue = plan->in.venue;
    /* Built-ins plan for slices once sharing is on, which this launch may be the first to ask for.
     */
    gbi_owner owner = {0};
    GBI_TRY(gbi_owner_find(&plan->runtime->sharing, plan->in.target.tenant,
                           plan->in.target.priority, &owner));
    const gb_status status =
        gbi_venue_open(venue, &plan->runtime->scheduler, plan->in.caller, &plan->in.target);
    if (status != GB_OK) {
        /* There will be no step to show an inspector, so the plan itself stands for one. */
        if (plan->inspector != NULL) {
            (void)add_task(plan, plan->in.caller);
        }
        return status;
    }
    plan->in.target.is_step |= plan->in.target.home != venue->device->bit;
    plan->in.target.home = venue->device->bit;
    plan->in.target.venue = venue->whole != NULL ? venue : NULL;
    /* Steps from before the choice would be shown to an inspector twice. */
    venue->is_final = venue->whole == NULL || venue->is_final || plan->tasks.last != plan->in.mark;
    plan->in.is_tentative = plan->in.is_tentative || !venue->is_final;
    return GB_OK;
}

/* Steps cannot be named on a device that runs kernels by ID, so the plan is its own only one. */
static gb_status add_whole(gb_plan *plan)
{
    gbi_invocation whole = *plan->in.caller;
    for (uint32_t i = 0; i < whole.kernel->signature.count; i++) {
        whole.args[i].flags |= plan->in.overwritten_args >> i & 1 ? GB_ARG_OVERWRITE : 0;
    }
    gbi_enter(plan->runtime);
    return gbi_leave(plan->runtime, add_task(plan, &whole));
}

static gb_status call_function(gb_plan *plan)
{
    const gbi_invocation *invocation = plan->in.caller;
    const gb_kernel *kernel = invocation->kernel;
    if (plan->in.venue->device != NULL && gbi_runs_by_id(plan->in.venue->device)) {
        return add_whole(plan);
    }
    gbi_forget_error();
    const gb_status status = kernel->plan(kernel->user, plan, invocation->args, &invocation->range);
    GBI_TRY(gbi_failure_raise(plan->failure));
    return status == GB_OK || gb_last_error()[0] != '\0'
               ? status
               : gb_fail(status, "the plan function of '%s' refused the launch", kernel->id);
}

static gbi_link *first_own_task(const gb_plan *plan)
{
    return plan->in.mark != NULL ? plan->in.mark->next : plan->tasks.first;
}

/* With the lock held. */
static void take_back_steps(gb_plan *plan)
{
    gbi_list steps = {0};
    for (gbi_link *link; (link = first_own_task(plan)) != NULL;) {
        gbi_list_remove(&plan->tasks, link);
        gbi_list_append(&steps, link);
    }
    gbi_discard(&steps);
    gbi_failure_replace(&plan->failure, NULL);
}

/* For a plan that has compared devices, and has been recorded once with `status`. It is recorded
 * again until a device will do, and in a rehearsal once more, for the inspector to see. */
static gb_status review(gb_plan *plan, gbi_venue *venue, gb_status status, bool was_tentative)
{
    const bool is_rehearsal = plan->inspector != NULL;
    for (;;) {
        gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
        gbi_enter(plan->runtime);
        const bool stands = gbi_venue_stands(venue, first_own_task(plan), status, is_rehearsal);
        const bool is_done = stands && (!is_rehearsal || plan->in.is_tentative == was_tentative);
        if (!is_done) {
            take_back_steps(plan);
        } else {
            if (status == GB_OK && !is_rehearsal) {
                gbi_venue_commit(venue, first_own_task(plan));
            }
            gbi_venue_close(venue);
            status = gbi_failure_raise(failure);
        }
        gbi_leave(plan->runtime, GB_OK);
        gbi_failure_release(failure);
        if (is_done) {
            return status;
        }
        if (stands) {
            venue->is_final = true;
            plan->in.is_tentative = was_tentative;
        }
        plan->in.target.home = venue->device->bit;
        status = call_function(plan);
    }
}

/* With the lock held. Whether its device has to be known before its function is called. */
static bool may_go_whole(const gb_plan *plan)
{
    gb_kernel *kernel = plan->in.caller->kernel;
    const gbi_device_set knowing = kernel->runnable & plan->runtime->devices.by_id;
    gbi_device_set allowed = 0;
    bool may_fall_back = false;
    return knowing != 0 &&
           gbi_allowed_devices(&plan->runtime->scheduler, kernel, &plan->in.target, &allowed,
                               &may_fall_back) == GB_OK &&
           (allowed & knowing) != 0;
}

/* With the lock held. A plan inside another shares that one's device, if it can run there. */
static gb_status begin_plan(gb_plan *plan, gbi_venue *own)
{
    gb_kernel *kernel = plan->in.caller->kernel;
    GBI_TRY(gbi_kernel_refresh(kernel, &plan->runtime->devices));
    /* The outermost plan that has a rule lays it on all of its steps. */
    if (plan->in.target.ruled == NULL && kernel->rule != NULL) {
        plan->in.target.ruled = kernel;
    }
    const gb_device *shared = plan->in.venue != NULL ? plan->in.venue->device : NULL;
    if (shared != NULL && (kernel->runnable & shared->bit) && !kernel->is_suspect) {
        return GB_OK;
    }
    plan->in.venue = own;
    plan->in.target.venue = NULL;
    /* Where the CPU is all there is, choosing now saves taking the lock again. */
    return kernel->capabilities != 0 || kernel->is_suspect || may_go_whole(plan) ||
                   (plan->runtime->devices.usable == GBI_CPU_BIT && plan->inspector == NULL &&
                    plan->in.target.selector == NULL && plan->in.target.ruled == NULL)
               ? open_venue(plan)
               : GB_OK;
}

static gb_status record_plan(gb_plan *plan, gbi_invocation *invocation)
{
    const gb_kernel *kernel = invocation->kernel;
    if (plan->in.depth == GB_MAX_PLAN_DEPTH) {
        return GBI_FAIL(GB_ERROR_LIMIT, "'%s': plans are nested over the limit of %d deep",
                        kernel->id, GB_MAX_PLAN_DEPTH);
    }
    /* That the whole plan overwrites a buffer does not mean that each of its steps does. */
    const scope outer = plan->in;
    plan->in.overwritten_args = 0;
    for (uint32_t i = 0; i < kernel->signature.count; i++) {
        plan->in.overwritten_args |= (uint32_t)((invocation->args[i].flags & GB_ARG_OVERWRITE) != 0)
                                     << i;
        invocation->args[i].flags &= ~(uint32_t)GB_ARG_OVERWRITE;
    }
    gbi_venue venue;
    venue.device = NULL;
    venue.whole = NULL;
    venue.is_final = false;
    plan->in.caller = invocation;
    plan->in.mark = plan->tasks.last;
    plan->in.depth++;
    gbi_enter(plan->runtime);
    gb_status status = gbi_leave(plan->runtime, begin_plan(plan, &venue));
    status = status == GB_OK ? call_function(plan) : status;
    if (venue.whole != NULL) {
        status = review(plan, &venue, status, outer.is_tentative);
    }
    plan->in = outer;
    return status;
}

/* A plan function calls back into this through gb_plan_launch. */
static gb_status record(gb_plan *plan, gbi_invocation *invocation)
{
    if (invocation->kernel->plan != NULL) {
        return record_plan(plan, invocation);
    }
    if (gbi_range_is_empty(&invocation->range)) {
        return GB_OK;
    }
    gbi_enter(plan->runtime);
    return gbi_leave(plan->runtime, add_task(plan, invocation));
}

static gb_status note_failure(gb_plan *plan, gb_status status)
{
    if (status != GB_OK && plan->failure == NULL) {
        plan->failure = gbi_failure_capture(status);
    }
    return status;
}

static gb_status add_step(gb_plan *plan, gb_kernel *kernel, const gb_range *range,
                          const gb_arg *args, size_t arg_count)
{
    GBI_CHECK_KERNEL(kernel);
    if (kernel->context != &plan->runtime->context) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "'%s' belongs to another runtime", kernel->id);
    }
    gbi_invocation invocation;
    GBI_TRY(gbi_invocation_init(&invocation, kernel, range, args, arg_count));
    GBI_TRY(gbi_check_step_writes(&invocation, plan->in.caller));
    return record(plan, &invocation);
}

gb_status gb_plan_launch(gb_plan *plan, gb_kernel *kernel, gb_range range, const gb_arg *args,
                         size_t arg_count)
{
    GBI_CHECK_HANDLE(plan, GBI_TAG_PLAN, &plan->runtime->context);
    return note_failure(plan, add_step(plan, kernel, &range, args, arg_count));
}

gb_status gb_plan_device(gb_plan *plan, gb_device **device)
{
    GBI_CLEAR_RESULT(device);
    GBI_CHECK_HANDLE(plan, GBI_TAG_PLAN, &plan->runtime->context);
    if (plan->in.venue->device == NULL) {
        gbi_enter(plan->runtime);
        GBI_TRY(note_failure(plan, gbi_leave(plan->runtime, open_venue(plan))));
    }
    *device = plan->in.venue->device;
    return GB_OK;
}

static gb_status add_scratch(gb_plan *plan, uint64_t size_bytes, gb_buffer **buffer)
{
    gb_buffer **scratch = realloc(plan->scratch, (plan->scratch_count + 1) * sizeof *scratch);
    if (scratch == NULL) {
        return GBI_NO_MEMORY();
    }
    plan->scratch = scratch;
    GBI_TRY(gb_buffer_create(plan->runtime, size_bytes, buffer));
    (*buffer)->storage->is_scratch = true;
    scratch[plan->scratch_count++] = *buffer;
    return GB_OK;
}

gb_status gb_plan_scratch(gb_plan *plan, uint64_t size_bytes, gb_buffer **buffer)
{
    GBI_CLEAR_RESULT(buffer);
    GBI_CHECK_HANDLE(plan, GBI_TAG_PLAN, &plan->runtime->context);
    return note_failure(plan, add_scratch(plan, size_bytes, buffer));
}

/* With the lock held. Even a launch with nothing to do is refused a device that is not there. */
static gb_status add_group(gb_plan *plan, gb_kernel *kernel)
{
    gbi_scheduler *scheduler = &plan->runtime->scheduler;
    if (gbi_list_is_empty(&plan->tasks)) {
        gbi_device_set allowed = 0;
        bool may_fall_back = false;
        GBI_TRY(gbi_allowed_devices(scheduler, kernel, &plan->in.target, &allowed, &may_fall_back));
        if (allowed == 0 && !may_fall_back) {
            return gbi_explain_unrunnable(scheduler, kernel, &plan->in.target, allowed);
        }
    }
    gbi_task *group = NULL;
    GBI_TRY(gbi_task_create_group(scheduler, &group));
    if (kernel->plan != NULL && plan->inspector == NULL) {
        group->stopwatch.counters = gbi_id_counters_of(kernel);
    }
    gbi_list_append(&plan->tasks, &group->link);
    return GB_OK;
}

static gb_status set_owners(gb_runtime *runtime, gbi_list *tasks, const gbi_launch_request *request)
{
    gbi_owner owner = {0};
    GBI_TRY(gbi_owner_find(&runtime->sharing, request->target.tenant, request->target.priority,
                           &owner));
    return gbi_admission_bill(tasks, owner, request->is_paced);
}

gb_status gbi_conclude_launch(gb_runtime *runtime, gb_status status, gbi_list *tasks,
                              const gbi_launch_request *request, gb_event **event)
{
    if (status == GB_OK && request->is_transactional) {
        status = gbi_transaction_open(&runtime->scheduler, tasks);
    }
    if (status == GB_OK && gbi_target_is_shared(&runtime->scheduler, &request->target)) {
        status = set_owners(runtime, tasks, request);
    }
    if (status == GB_OK) {
        gbi_trace_call(&runtime->scheduler, tasks, gbi_trace_context_of(request));
        return gbi_leave(runtime, gbi_submit_for_event(runtime, tasks, request->manner,
                                                       request->timeout_ns, event));
    }
    gbi_discard(tasks);
    return gbi_leave(runtime, status);
}

/* Records all of the launch, and returns with the lock held. */
static gb_status gather(gb_plan *plan, gbi_invocation *invocation)
{
    const gb_status status = record(plan, invocation);
    plan->tag = GBI_TAG_NONE;
    gbi_failure_release(plan->failure);
    gbi_enter(plan->runtime);
    for (size_t i = 0; i < plan->scratch_count; i++) {
        gbi_release_buffer(plan->runtime, plan->scratch[i]); /* the steps keep the bytes */
    }
    free(plan->scratch);
    return status == GB_OK ? add_group(plan, invocation->kernel) : status;
}

static gb_status launch_group(gb_runtime *runtime, gbi_invocation *invocation,
                              const gbi_launch_request *request, gb_event **event)
{
    gb_plan plan = {.tag = GBI_TAG_PLAN, .runtime = runtime, .in.target = request->target};
    return gbi_conclude_launch(runtime, gather(&plan, invocation), &plan.tasks, request, event);
}

gb_status gbi_rehearse_launch(gbi_invocation *invocation, const gbi_launch_request *request,
                              gbi_inspector *inspector)
{
    gb_plan plan = {.tag = GBI_TAG_PLAN,
                    .runtime = gbi_runtime_of(invocation->kernel->context),
                    .in.target = request->target,
                    .inspector = inspector};
    const gb_status status = gather(&plan, invocation);
    gbi_discard(&plan.tasks);
    return gbi_leave(plan.runtime, status);
}

gb_status gbi_gather_launch(gbi_invocation *invocation, const gbi_target *target, gbi_list *tasks)
{
    gb_plan plan = {.tag = GBI_TAG_PLAN,
                    .runtime = gbi_runtime_of(invocation->kernel->context),
                    .in.target = *target};
    const gb_status status = gather(&plan, invocation);
    *tasks = plan.tasks;
    return status;
}

gb_status gbi_launch_as_requested(gb_kernel *kernel, const gbi_launch_request *request,
                                  const gb_arg *args, size_t arg_count, gb_event **event)
{
    gb_runtime *runtime = gbi_runtime_of(kernel->context);
    gbi_invocation invocation;
    GBI_TRY(gbi_invocation_init(&invocation, kernel, &request->range, args, arg_count));
    if (kernel->plan != NULL || gbi_range_is_empty(&invocation.range)) {
        return launch_group(runtime, &invocation, request, event);
    }
    gbi_list tasks = {0};
    gbi_enter(runtime);
    const gb_status status = gbi_add_launch(runtime, &invocation, &request->target, &tasks);
    return gbi_conclude_launch(runtime, status, &tasks, request, event);
}

static gb_status launch(gb_kernel *kernel, const gb_launch_desc *desc, const gb_arg *args,
                        size_t arg_count, gb_event **event)
{
    gbi_launch_request request;
    GBI_TRY(gbi_launch_request_read(&request, desc));
    return gbi_launch_as_requested(kernel, &request, args, arg_count, event);
}

gb_status gb_launch(gb_kernel *kernel, const gb_launch_desc *desc, const gb_arg *args,
                    size_t arg_count, gb_event **event)
{
    if (event != NULL) {
        *event = NULL;
    }
    GBI_CHECK_KERNEL(kernel);
    return launch(kernel, desc, args, arg_count, event);
}

gb_status gb_launch_for_client(gb_kernel *kernel, const gb_launch_desc *desc, const gb_arg *args,
                               size_t arg_count, gb_event **event)
{
    if (event != NULL) {
        *event = NULL;
    }
    GBI_CHECK_KERNEL(kernel);
    gbi_launch_request request;
    GBI_TRY(gbi_launch_request_read(&request, desc));
    request.target.is_for_client = true;
    return gbi_launch_as_requested(kernel, &request, args, arg_count, event);
}

gb_status gb_run(gb_runtime *runtime, const char *id, gb_range range, const gb_arg *args,
                 size_t arg_count)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(id);
    gb_kernel *kernel = NULL;
    GBI_TRY(gb_kernel_find(runtime, id, &kernel));
    const gb_launch_desc desc = {
        .struct_size = sizeof desc, .flags = GB_LAUNCH_WAIT, .range = range};
    const gb_status status = launch(kernel, &desc, args, arg_count, NULL);
    gb_kernel_release(kernel);
    return status;
}
