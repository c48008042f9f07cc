/* Runs a plan on the CPU in place of the device that was to take it whole.
 *
 * The launch is one task, which has its place in the order and its bytes on the host. Its steps
 * cannot be tasks too, since they would wait behind it. So they are recorded over copies of its
 * buffers, and run in turn on the task's own thread. */
#include "runtime/launch.h"

#include "schedule/loader.h"

#include <string.h>

/* A copy starts on a multiple of this within its original, so that views keep their alignment. */
#define WIDEST_ALIGNMENT 256

typedef struct stand_in {
    const gbi_task *whole;
    gbi_invocation invocation;
    gb_buffer *copies[GB_MAX_ARGS]; /* by use; NULL where an earlier use has the same storage */
    gb_buffer *views[GB_MAX_ARGS];  /* by argument */
} stand_in;

/* All of the launch's bytes in the use's storage. `first` gets the earliest use that has any. */
static gbi_range span_of(gbi_uses uses, const gbi_use *own, size_t *first)
{
    gbi_range span = own->range;
    for (size_t i = uses.count; i-- > 0;) {
        if (uses.items[i].storage == own->storage) {
            span.begin = gbi_min(span.begin, uses.items[i].range.begin);
            span.end = gbi_max(span.end, uses.items[i].range.end);
            *first = i;
        }
    }
    span.begin -= span.begin % WIDEST_ALIGNMENT;
    return span;
}

/* Arguments that overlap do so in the copies too. */
static gb_status make_buffers(stand_in *self)
{
    const gbi_uses uses = self->whole->uses;
    gbi_memory *memory = self->whole->scheduler->memory;
    GBI_EACH_USE (use, uses) {
        size_t first = 0;
        const gbi_range span = span_of(uses, use, &first);
        if (self->copies[first] == NULL) {
            GBI_TRY(gbi_buffer_create(memory, gbi_range_size(span), &self->copies[first]));
        }
        GBI_TRY(gbi_buffer_view(self->copies[first], use->range.begin - span.begin,
                                gbi_range_size(use->range), &self->views[use->arg_index]));
    }
    const gbi_signature *signature = &self->whole->as.launch.kernel->signature;
    for (uint32_t i = 0; i < signature->count; i++) {
        if (signature->params[i].kind == GB_ARG_BUFFER && self->views[i] == NULL) {
            GBI_TRY(gbi_buffer_create(memory, 0, &self->views[i]));
        }
    }
    return GB_OK;
}

/* As the plan function had them when the launch was made. */
static void restore_arguments(stand_in *self)
{
    const gbi_launch *launch = &self->whole->as.launch;
    const gb_launch_command *command = &launch->command.as.launch;
    gbi_invocation *invocation = &self->invocation;
    invocation->kernel = launch->kernel;
    invocation->range.dimensions = command->grid.dimensions;
    memcpy(invocation->range.global, command->grid.size, sizeof command->grid.size);
    memcpy(invocation->range.local, launch->wanted_local, sizeof launch->wanted_local);
    for (uint32_t i = 0; i < launch->kernel->signature.count; i++) {
        const gb_backend_param *param = &launch->kernel->signature.params[i];
        const gb_value *value = &launch->values[i];
        gb_arg *arg = &invocation->args[i];
        if (command->omitted_args >> i & 1) {
            continue;
        }
        *arg = (gb_arg){.kind = (uint16_t)param->kind, .size_bytes = value->size_bytes};
        if (param->kind == GB_ARG_BUFFER) {
            arg->flags = GB_ARG_PREFIX;
            arg->as.buffer = self->views[i];
        } else if (param->kind == GB_ARG_VALUE &&
                   (param->type == GB_TYPE_BYTES || param->lanes != 1)) {
            arg->as.bytes = value->data;
        } else if (param->kind == GB_ARG_VALUE) {
            arg->type = (uint16_t)param->type;
            memcpy(&arg->as, value->data, param->size_bytes);
        }
    }
}

/* Makes the uses ready on the host, as for work that is about to run there. */
static gb_status begin_on_host(gbi_memory *memory, gbi_uses uses)
{
    GBI_TRY(gbi_failure_raise(gbi_uses_poison(uses)));
    GBI_TRY(gbi_uses_acquire(uses, memory->host, (gbi_terms){0}));
    const gb_status status = gbi_uses_begin(uses);
    if (status != GB_OK) {
        gbi_uses_unpin(uses);
    }
    return status;
}

/* Takes what the launch reads to the copies, or what it writes back from them. */
static gb_status carry(const stand_in *self, bool is_inward)
{
    gbi_memory *memory = self->whole->scheduler->memory;
    GBI_EACH_USE (use, self->whole->uses) {
        if (is_inward ? !(use->access & GB_READ) : !gbi_use_writes(use)) {
            continue;
        }
        const gb_buffer *view = self->views[use->arg_index];
        gbi_use copy = {.storage = view->storage,
                        .range = gbi_buffer_range(view),
                        .access = is_inward ? GB_OVERWRITE : GB_READ};
        GBI_TRY(begin_on_host(memory, (gbi_uses){&copy, 1}));
        char *ours = gbi_replica_address(copy.replica, view->offset_bytes);
        char *theirs = self->whole->as.launch.values[use->arg_index].data;
        gbi_unlock(&memory->context->lock);
        gbi_host_copy(memory->context, is_inward ? ours : theirs, is_inward ? theirs : ours,
                      view->size_bytes);
        gbi_lock(&memory->context->lock);
        gbi_uses_unpin((gbi_uses){&copy, 1});
    }
    return GB_OK;
}

static gb_status run_step(gbi_task *step)
{
    gbi_scheduler *scheduler = step->scheduler;
    gbi_launch *launch = &step->as.launch;
    if (launch->kernel->is_suspect) {
        return GBI_FAIL(GB_ERROR_NO_DEVICE, "its step '%s' is suspect, and is kept off the CPU",
                        launch->kernel->id);
    }
    GBI_TRY(gbi_load_and_wait(scheduler, launch->kernel, GBI_CPU_BIT));
    launch->program = launch->kernel->programs[0];
    launch->command.as.launch.kernel = launch->program->loaded.kernel;
    GBI_TRY(gbi_check_fit(step, launch->program));
    GBI_TRY(begin_on_host(scheduler->memory, step->uses));
    gbi_task_bind(step);
    gbi_unlock(&scheduler->context->lock);
    const gb_status status = gbi_execute_on_cpu(step);
    gbi_lock(&scheduler->context->lock);
    gbi_uses_unpin(step->uses);
    return status;
}

static gb_status run_steps(const stand_in *self, gbi_list *steps)
{
    GBI_LIST_EACH (link, steps) {
        gbi_task *step = gbi_task_of_link(link);
        GBI_TRY(gbi_failure_raise(self->whole->failure)); /* it has been called off */
        GBI_TRY(step->kind == GBI_TASK_LAUNCH ? run_step(step) : GB_OK);
    }
    return GB_OK;
}

static gb_status run(stand_in *self)
{
    GBI_TRY(make_buffers(self));
    GBI_TRY(carry(self, true));
    restore_arguments(self);
    gbi_list steps = {0};
    gbi_unlock(&self->whole->scheduler->context->lock);
    gb_status status = gbi_gather_launch(
        &self->invocation, &(gbi_target){.selector = "cpu", .home = GBI_CPU_BIT}, &steps);
    status = status == GB_OK ? run_steps(self, &steps) : status;
    gbi_discard(&steps);
    return status == GB_OK ? carry(self, false) : status;
}

gb_status gbi_run_plan_on_cpu(const gbi_task *task)
{
    gb_runtime *runtime = gbi_runtime_of(task->scheduler->context);
    stand_in self = {.whole = task};
    gbi_enter(runtime);
    const gb_status status = run(&self);
    for (size_t i = 0; i < GB_MAX_ARGS; i++) {
        if (self.views[i] != NULL) {
            gbi_buffer_release(self.views[i]);
        }
        if (self.copies[i] != NULL) {
            gbi_buffer_release(self.copies[i]);
        }
    }
    return gbi_leave(runtime, status);
}
