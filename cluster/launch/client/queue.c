/* Turns batches into errands, and what came of those into the runtime's classes of failure. */
#include "launch/client/queue.h"

#include <stdlib.h>

enum { MOST_MIRRORED_OUTPUTS = 4 };

typedef struct remote_queue {
    gbc_session *session;
    gb_priority priority;
    gbc_errand errands[GB_MAX_BATCHES_IN_FLIGHT];
} remote_queue;

gb_status gbc_queue_create(gbc_session *session, gb_queue_kind kind, void **queue)
{
    remote_queue *made = *queue = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->session = session;
    made->priority = kind == GB_QUEUE_URGENT ? GB_PRIORITY_HIGH : GB_PRIORITY_DEFAULT;
    return GB_OK;
}

void gbc_queue_destroy(void *queue)
{
    remote_queue *self = queue;
    for (size_t i = 0; i < GB_MAX_BATCHES_IN_FLIGHT; i++) {
        gbc_errand_free(&self->errands[i]);
    }
    free(self);
}

static gbc_span source_of(const gb_copy_command *copy)
{
    return (gbc_span){gbc_handle_of(copy->source->handle), copy->source_offset, copy->size_bytes};
}

static gbc_span target_of(const gb_copy_command *copy)
{
    return (gbc_span){gbc_handle_of(copy->destination->handle), copy->destination_offset,
                      copy->size_bytes};
}

static gbc_arg arg_of(const gb_launch_command *launch, const gb_backend_param *param,
                      uint32_t index)
{
    const gb_value *value = &launch->args[index];
    if (launch->omitted_args >> index & 1U) {
        return (gbc_arg){0};
    }
    gbc_arg arg = {.kind = (uint8_t)param->kind, .span.size_bytes = value->size_bytes};
    if (param->kind == GB_ARG_VALUE) {
        arg.bytes = value->data;
    } else if (param->kind == GB_ARG_BUFFER && value->size_bytes != 0) {
        arg.is_overwritten = launch->overwritten_args >> index & 1U;
        arg.span.handle = gbc_handle_of(value->handle);
        arg.span.offset_bytes = value->offset_bytes;
    }
    return arg;
}

static bool is_output(const gbc_arg *arg, const gb_backend_param *param)
{
    return arg->span.handle != 0 && param->access != GB_READ;
}

static void mirror_outputs(gbc_session *session, gbc_errand *errand, const gbc_step *launch,
                           const gb_backend_param *params, uint32_t command)
{
    size_t room_bytes = session->terms.most_message_bytes / 4;
    size_t count = 0;
    for (uint32_t i = 0; i < launch->arg_count && count < MOST_MIRRORED_OUTPUTS; i++) {
        const gbc_span span = launch->args[i].span;
        if (is_output(&launch->args[i], &params[i]) && span.size_bytes <= GBC_MIRROR_PLACE_BYTES &&
            span.size_bytes <= room_bytes) {
            gbc_step step;
            step.kind = GBC_STEP_DOWNLOAD;
            step.source = span;
            gbc_errand_add_step(errand, &step, command, gbc_mirror_expect(&session->mirror, span));
            room_bytes -= span.size_bytes;
            count++;
        }
    }
}

static void add_launch(remote_queue *self, gbc_errand *errand, const gb_batch *batch,
                       uint32_t index)
{
    const gb_launch_command *launch = &batch->commands[index]->as.launch;
    const gbc_remote_kernel *kernel = launch->kernel;
    const gb_backend_param *params = kernel->source->params;
    gbc_step step;
    step.kind = GBC_STEP_LAUNCH;
    step.kernel = kernel->handle;
    step.priority = self->priority;
    step.range = gb_range_auto();
    step.range.dimensions = launch->grid.dimensions;
    for (size_t d = 0; d < 3 && step.range.dimensions != 0; d++) {
        step.range.global[d] = launch->grid.size[d];
        step.range.local[d] = launch->local[d];
    }
    step.arg_count = kernel->source->param_count;
    for (uint32_t i = 0; i < step.arg_count; i++) {
        step.args[i] = arg_of(launch, &params[i], i);
        if (is_output(&step.args[i], &params[i])) {
            gbc_mirror_forget(&self->session->mirror, step.args[i].span);
        }
    }
    gbc_errand_add_step(errand, &step, index, 0);
    if (index + 1 == batch->command_count) {
        mirror_outputs(self->session, errand, &step, params, index);
    }
}

/* For an upload, a zeroing or a copy on the worker. */
static void describe_write(const gb_command *command, gbc_step *step)
{
    const gb_copy_command *copy = &command->as.copy;
    step->target = target_of(copy);
    step->bytes = copy->host;
    step->kind = command->kind == GB_COMMAND_UPLOAD ? GBC_STEP_UPLOAD
                 : command->kind == GB_COMMAND_ZERO ? GBC_STEP_ZERO
                                                    : GBC_STEP_COPY;
    if (command->kind == GB_COMMAND_COPY) {
        step->source = source_of(copy);
    }
}

static void add_command(remote_queue *self, gbc_errand *errand, const gb_batch *batch,
                        uint32_t index)
{
    const gb_command *command = batch->commands[index];
    if (command->kind == GB_COMMAND_LAUNCH) {
        add_launch(self, errand, batch, index);
        return;
    }
    const gb_copy_command *copy = &command->as.copy;
    if (command->kind == GB_COMMAND_DOWNLOAD) {
        gbc_errand_add_copy(errand, GBC_STEP_DOWNLOAD, source_of(copy), copy->host, index);
        return;
    }
    gbc_step step;
    describe_write(command, &step);
    gbc_mirror_forget(&self->session->mirror, step.target);
    if (step.kind == GBC_STEP_UPLOAD) {
        gbc_errand_add_copy(errand, step.kind, step.target, copy->host, index);
    } else {
        gbc_errand_add_step(errand, &step, index, 0);
    }
}

static bool is_idle(const remote_queue *self)
{
    bool is = true;
    for (size_t i = 0; i < GB_MAX_BATCHES_IN_FLIGHT; i++) {
        is &= gbc_errand_has_ended(&self->errands[i]);
    }
    return is;
}

/* A small copy with nothing ahead of it may need no round trip of its own. */
static bool finish_here(remote_queue *self, const gb_batch *batch)
{
    gbc_session *session = self->session;
    const gb_command *command = batch->commands[0];
    if (batch->command_count != 1 || batch->wait_count != 0 || command->kind == GB_COMMAND_LAUNCH ||
        !is_idle(self)) {
        return false;
    }
    if (command->kind == GB_COMMAND_DOWNLOAD) {
        return gbc_mirror_read(&session->mirror, source_of(&command->as.copy),
                               command->as.copy.host);
    }
    gbc_step step;
    describe_write(command, &step);
    if (step.target.size_bytes > GBC_MOST_RIDER_BYTES || !gbc_session_can_carry(session, &step)) {
        return false;
    }
    gbc_mirror_forget(&session->mirror, step.target);
    gbc_session_add_rider(session, &step, false);
    return true;
}

static gb_status submit(remote_queue *self, const gb_batch *batch)
{
    GBC_TRY(gbc_session_check_alive(self->session));
    gbc_errand *errand = &self->errands[batch->value % GB_MAX_BATCHES_IN_FLIGHT];
    gbc_errand_clear(errand);
    if (finish_here(self, batch)) {
        return GB_OK;
    }
    errand->queue = self;
    /* The worker orders steps by the bytes that they share, so it is enough to send them later. */
    errand->follows_all = batch->wait_count != 0;
    for (uint32_t i = 0; i < batch->command_count; i++) {
        add_command(self, errand, batch, i);
    }
    if (gbc_errand_check(errand) != GB_OK) {
        gbc_errand_clear(errand);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gbc_session_start(self->session, errand);
    return GB_OK;
}

gb_status gbc_queue_submit(void *queue, const gb_batch *batch, size_t *accepted)
{
    remote_queue *self = queue;
    gbc_lock(&self->session->monitor);
    const gb_status status = submit(self, batch);
    gbc_unlock(&self->session->monitor);
    *accepted = status == GB_OK ? batch->command_count : 0;
    return status;
}

static gb_status class_of(const gbc_failure *failure)
{
    if (failure->kind != GBC_STEP_LAUNCH) {
        return failure->status == GB_ERROR_OUT_OF_MEMORY ? failure->status : GB_ERROR_DRIVER;
    }
    return failure->status == GB_ERROR_QUOTA ? GB_ERROR_LIMIT : failure->status;
}

static gb_status report(const remote_queue *self, const gbc_failure *failure)
{
    return gb_fail(class_of(failure), "on the worker %s: %s", self->session->worker.text,
                   failure->sentence);
}

gb_status gbc_queue_wait(void *queue, uint64_t value, uint64_t timeout_ns, gb_batch_times *times)
{
    (void)times;
    const remote_queue *self = queue;
    const gbc_errand *errand = &self->errands[value % GB_MAX_BATCHES_IN_FLIGHT];
    GBC_TRY(gbc_session_wait(self->session, errand, timeout_ns));
    for (const gbc_failure *failure = errand->failures; failure; failure = failure->next) {
        if (failure->kind != GBC_STEP_LAUNCH) {
            return report(self, failure);
        }
    }
    return GB_OK;
}

gb_status gbc_queue_outcome(void *queue, uint64_t value, size_t index)
{
    const remote_queue *self = queue;
    const gbc_errand *errand = &self->errands[value % GB_MAX_BATCHES_IN_FLIGHT];
    for (const gbc_failure *failure = errand->failures; failure; failure = failure->next) {
        if (failure->command == index) {
            return report(self, failure);
        }
    }
    return GB_OK;
}

void gbc_queue_abandon(void *queue)
{
    const remote_queue *self = queue;
    gbc_lock(&self->session->monitor);
    gbc_session_lose(self->session, GB_ERROR_DEVICE_LOST, "is no longer waited for");
    gbc_unlock(&self->session->monitor);
}
