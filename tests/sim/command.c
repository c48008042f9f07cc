/* Checks and carries out one command of a simulated device. */
#include "sim/internal.h"

#include <string.h>

static uint64_t items_in_group(const sim_kernel *kernel, const gb_launch_command *launch, size_t d)
{
    const uint32_t per_thread = kernel->source->variant->items_per_thread;
    return (uint64_t)launch->local[d] * (d == 0 && per_thread > 0 ? per_thread : 1);
}

static void check_shape(const sim_device *device, const sim_kernel *kernel,
                        const gb_launch_command *launch)
{
    const gb_backend_device_desc *card = &device->desc.card;
    const gb_variant_desc *variant = kernel->source->variant;
    uint64_t local_size = 1;
    for (size_t d = 0; d < 3; d++) {
        SIM_RULE(launch->groups[d] > 0 && launch->local[d] > 0, "no count in a launch is 0");
        SIM_RULE(launch->groups[d] <= card->max_groups[d] && launch->local[d] <= card->max_local[d],
                 "a launch is cut to the device's limits");
        SIM_RULE(variant->local[d] == 0 || variant->local[d] == launch->local[d],
                 "a launch has the local size that its variant requires");
        SIM_RULE((variant->flags & GB_VARIANT_TAKES_GRID) ||
                     (launch->grid.first_group[d] == 0 &&
                      (uint64_t)launch->groups[d] * launch->local[d] == launch->grid.size[d]),
                 "code that takes no grid is launched whole, in full groups");
        local_size *= launch->local[d];
    }
    SIM_RULE(local_size <= card->max_local_size, "a group fits the device");
    SIM_RULE(launch->local_memory_bytes <= card->local_memory_bytes,
             "local memory fits the device");
    SIM_RULE(launch->grid.dimensions >= 1 && launch->grid.dimensions <= 3, "a grid has dimensions");
}

static void check_block(const gb_backend_source *source, const gb_launch_command *launch)
{
    uint64_t local_end = 0;
    for (uint32_t i = 0; i < source->param_count; i++) {
        const gb_value *arg = &launch->args[i];
        const uint8_t *in_block = (const uint8_t *)launch->block + source->params[i].block_offset;
        if (source->params[i].kind == GB_ARG_VALUE) {
            SIM_RULE(memcmp(in_block, arg->data, arg->size_bytes) == 0, "the block has each value");
        } else if (source->params[i].kind == GB_ARG_BUFFER) {
            SIM_RULE(memcmp(in_block, &arg->data, 8) == 0, "the block has each buffer's address");
        } else {
            uint32_t offset = 0;
            memcpy(&offset, in_block, sizeof offset);
            SIM_RULE(offset % 128 == 0 && offset >= local_end,
                     "local arguments are apart, each on a multiple of 128");
            local_end = offset + arg->size_bytes;
        }
    }
    SIM_RULE(local_end <= launch->local_memory_bytes, "local memory has room for its arguments");
}

static void take_arguments(sim_device *device, const gb_backend_source *source, sim_command *taken)
{
    for (uint32_t i = 0; i < source->param_count; i++) {
        const gb_backend_param *param = &source->params[i];
        const gb_value *arg = &taken->command.as.launch.args[i];
        SIM_RULE(param->type == GB_TYPE_BYTES || (uintptr_t)arg->data % param->size_bytes == 0,
                 "an argument is aligned for its type");
        if (param->kind == GB_ARG_VALUE) {
            SIM_RULE(arg->data != NULL && arg->size_bytes == param->size_bytes,
                     "a value has its parameter's size");
        } else if (param->kind == GB_ARG_LOCAL) {
            SIM_RULE(arg->data == NULL, "local memory has no address");
        } else if (arg->size_bytes == 0) {
            SIM_RULE(arg->data == NULL && arg->handle == NULL,
                     "a buffer of no bytes has no address and no handle");
        } else {
            const sim_span span = sim_span_in(device, arg->handle, arg->offset_bytes,
                                              arg->size_bytes, param->access != GB_READ);
            SIM_RULE((uintptr_t)arg->data == span.allocation->memory.address + arg->offset_bytes,
                     "a buffer's address agrees with its handle and offset");
            SIM_RULE(span.allocation->memory.kind != GB_MEMORY_HOST_VISIBLE ||
                         (device->desc.card.capabilities & GB_CAP_LIVE_MEMORY),
                     "kernels reach host-visible memory only with GB_CAP_LIVE_MEMORY");
            taken->spans[taken->span_count++] = span;
        }
    }
}

static gb_call call_for(const gb_launch_command *launch)
{
    const sim_kernel *kernel = launch->kernel;
    gb_call call = {.struct_size = sizeof call,
                    .arg_count = kernel->source->param_count,
                    .args = launch->args,
                    .user = kernel->source->user};
    for (size_t d = 0; d < 3; d++) {
        call.end[d] = call.size[d] = launch->grid.size[d];
        if (kernel->compiled) {
            const uint64_t group = items_in_group(kernel, launch, d);
            const uint64_t end =
                ((uint64_t)launch->grid.first_group[d] + launch->groups[d]) * group;
            call.end[d] = end < call.size[d] ? end : call.size[d];
            call.begin[d] = launch->grid.first_group[d] * group;
        }
    }
    if (!kernel->compiled && launch->part_end != 0) {
        call.begin[launch->part_dimension] = launch->part_begin;
        call.end[launch->part_dimension] = launch->part_end;
    }
    return call;
}

/* To the alignment of the widest vector. */
static size_t padded(uint64_t size_bytes)
{
    return (size_bytes + 127) / 128 * 128;
}

/* The runtime may give up on a batch that hangs, and free its arguments without a wait. */
static gb_status keep_call(sim_device *device, const gb_backend_source *source, sim_command *taken)
{
    const gb_launch_command *launch = &taken->command.as.launch;
    const size_t table_bytes = padded(source->param_count * sizeof(gb_value) + 1);
    size_t size_bytes = table_bytes + padded(1);
    for (uint32_t i = 0; i < source->param_count; i++) {
        size_bytes +=
            source->params[i].kind == GB_ARG_VALUE ? padded(launch->args[i].size_bytes) : 0;
    }
    if ((taken->args = device->sim->host->allocate(size_bytes)) == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    uint8_t *value = (uint8_t *)taken->args + table_bytes;
    value += padded((uintptr_t)value) - (uintptr_t)value;
    const sim_span *span = taken->spans;
    for (uint32_t i = 0; i < source->param_count; i++) {
        gb_value *arg = &taken->args[i];
        *arg = launch->args[i];
        if (source->params[i].kind == GB_ARG_VALUE) {
            arg->data = memcpy(value, arg->data, arg->size_bytes);
            value += padded(arg->size_bytes);
        } else if (source->params[i].kind == GB_ARG_BUFFER && arg->size_bytes > 0) {
            arg->data = span++->begin;
        }
    }
    taken->call = call_for(launch);
    taken->call.args = taken->args;
    return GB_OK;
}

static gb_status accept_launch(sim_queue *queue, sim_command *taken)
{
    sim_device *device = queue->device;
    const gb_launch_command *launch = &taken->command.as.launch;
    sim_kernel *kernel = *sim_kernel_link(device, launch->kernel);
    const gb_variant_desc *variant = kernel->source->variant;
    SIM_RULE(queue->kind != GB_QUEUE_COPY, "a copy queue takes no launches");
    SIM_RULE(launch->grid.size[0] > 0 && launch->grid.size[1] > 0 && launch->grid.size[2] > 0,
             "no count in a launch is 0");
    kernel->uses++;
    take_arguments(device, kernel->source, taken);
    if (kernel->compiled) {
        check_shape(device, kernel, launch);
        check_block(kernel->source, launch);
    }
    taken->function = kernel->function;
    gb_status status = keep_call(device, kernel->source, taken);
    status = status == GB_OK ? sim_pass(device, SIM_SUBMIT) : status;
    if (status == GB_OK && variant != NULL && variant->kind == GB_VARIANT_HOST_FUNCTION) {
        sim_stream stream = {NULL};
        gb_call call = call_for(launch);
        call.stream = &stream;
        call.context = device;
        pthread_mutex_unlock(&device->lock);
        status = kernel->function(&call);
        pthread_mutex_lock(&device->lock);
        taken->function = stream.work;
    }
    return status;
}

static bool on_device(sim_span span)
{
    return span.allocation != NULL && span.allocation->memory.kind == GB_MEMORY_DEVICE;
}

static void accept_copy(sim_device *device, sim_command *taken)
{
    const gb_command_kind kind = taken->command.kind;
    const gb_copy_command *copy = &taken->command.as.copy;
    SIM_RULE(kind <= GB_COMMAND_DOWNLOAD, "a command is of a known kind");
    SIM_RULE(copy->size_bytes > 0, "a copy's size is not 0");
    SIM_RULE(kind < GB_COMMAND_UPLOAD || (!device->desc.staged && copy->host != NULL),
             "uploads and downloads need a host address and GB_BACKEND_DEVICE_DIRECT_COPIES");
    sim_span *to = &taken->spans[taken->span_count++];
    *to = kind == GB_COMMAND_DOWNLOAD
              ? (sim_span){NULL, copy->host, copy->size_bytes, true}
              : sim_span_in(device, copy->destination->handle, copy->destination_offset,
                            copy->size_bytes, true);
    if (kind == GB_COMMAND_ZERO) {
        SIM_RULE(on_device(*to), "only device memory is zeroed");
        return;
    }
    sim_span *from = &taken->spans[taken->span_count++];
    *from = kind == GB_COMMAND_UPLOAD ? (sim_span){NULL, copy->host, copy->size_bytes, false}
                                      : sim_span_in(device, copy->source->handle,
                                                    copy->source_offset, copy->size_bytes, false);
    SIM_RULE(on_device(*to) || on_device(*from), "one side of a copy is device memory");
    SIM_RULE(to->begin >= from->begin + from->size_bytes ||
                 from->begin >= to->begin + to->size_bytes,
             "the two sides of a copy are apart");
}

size_t sim_command_most_spans(sim_device *device, const gb_command *command)
{
    return command->kind == GB_COMMAND_LAUNCH
               ? (*sim_kernel_link(device, command->as.launch.kernel))->source->param_count
               : 2;
}

gb_status sim_command_accept(sim_queue *queue, const gb_command *command, sim_command *taken)
{
    taken->command = *command;
    gb_status status = GB_OK;
    if (command->kind == GB_COMMAND_LAUNCH) {
        status = accept_launch(queue, taken);
    } else {
        accept_copy(queue->device, taken);
        status = sim_pass(queue->device, SIM_SUBMIT_COPY);
        queue->device->counters[SIM_COPIES_SUBMITTED] +=
            status == GB_OK && command->kind != GB_COMMAND_ZERO;
    }
    if (status != GB_OK) {
        sim_command_retire(queue->device, taken);
    }
    return status;
}

void sim_command_retire(sim_device *device, const sim_command *taken)
{
    device->sim->host->free(taken->args);
    if (taken->recording != NULL) {
        taken->recording->uses--;
    }
    if (taken->command.kind == GB_COMMAND_LAUNCH) {
        ((sim_kernel *)taken->command.as.launch.kernel)->uses--;
    }
    for (size_t i = 0; i < taken->span_count; i++) {
        if (taken->spans[i].allocation != NULL) {
            taken->spans[i].allocation->uses--;
        }
    }
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Moves the queue's clock past the work. `per_second` may change while a paced device sleeps. */
static void spend(sim_queue *queue, uint64_t fixed_ns, uint64_t amount, const uint64_t *per_second)
{
    sim_device *device = queue->device;
    uint64_t rate = *per_second;
    const uint64_t start_ns = later(queue->now_ns, device->desc.paced ? device->let_go_at_ns : 0);
    queue->now_ns = start_ns + fixed_ns + (uint64_t)((double)amount * 1e9 / (double)rate);
    while (device->desc.paced && device->loss == GB_OK && sim_deadline_ns(0) < queue->now_ns) {
        sim_sleep(device, queue->now_ns);
        const uint64_t changed_ns = later(device->speed_set_at_ns, start_ns);
        if (rate != *per_second && changed_ns < queue->now_ns) {
            queue->now_ns = changed_ns + (uint64_t)((double)(queue->now_ns - changed_ns) *
                                                    (double)rate / (double)*per_second);
            rate = *per_second;
        }
    }
    device->now_ns = later(device->now_ns, queue->now_ns);
}

static gb_status call_unlocked(sim_device *device, gb_kernel_function function, const gb_call *call)
{
    pthread_mutex_unlock(&device->lock);
    const gb_status status = function != NULL ? function(call) : GB_OK;
    pthread_mutex_lock(&device->lock);
    return status;
}

static gb_status run_launch(sim_queue *queue, const sim_command *taken)
{
    sim_device *device = queue->device;
    const gb_call *call = &taken->call;
    uint64_t items = 1;
    for (size_t d = 0; d < 3; d++) {
        items *= call->end[d] > call->begin[d] ? call->end[d] - call->begin[d] : 0;
    }
    if (device->desc.observe != NULL) {
        pthread_mutex_unlock(&device->lock);
        device->desc.observe(call, queue->kind);
        pthread_mutex_lock(&device->lock);
    }
    const gb_status status = call_unlocked(device, taken->function, call);
    spend(queue, device->desc.launch_latency_ns, items, &device->desc.items_per_second);
    device->counters[SIM_LAUNCHES_RUN]++;
    return status;
}

static void run_copy(sim_queue *queue, sim_span to, sim_span from)
{
    sim_device *device = queue->device;
    const gb_backend_device_desc *card = &device->desc.card;
    queue->is_copying = true;
    pthread_mutex_unlock(&device->lock);
    memcpy(to.begin, from.begin, to.size_bytes);
    pthread_mutex_lock(&device->lock);
    queue->is_copying = false;
    if (queue->is_abandoned) {
        pthread_cond_broadcast(&device->changed);
    }
    if (on_device(to) && on_device(from)) {
        spend(queue, 1000, to.size_bytes, &card->memory_bytes_per_second);
        device->counters[SIM_BYTES_WITHIN] += to.size_bytes;
    } else {
        spend(queue, device->desc.link_latency_ns, to.size_bytes, &card->link_bytes_per_second);
        device->counters[on_device(to) ? SIM_BYTES_IN : SIM_BYTES_OUT] += to.size_bytes;
        device->counters[SIM_BYTES_STAGED] += to.allocation && from.allocation ? to.size_bytes : 0;
    }
}

static void run_zero(sim_queue *queue, sim_span to)
{
    sim_device *device = queue->device;
    pthread_mutex_unlock(&device->lock);
    memset(to.begin, 0, to.size_bytes);
    pthread_mutex_lock(&device->lock);
    spend(queue, 1000, to.size_bytes, &device->desc.card.memory_bytes_per_second);
    device->counters[SIM_BYTES_ZEROED] += to.size_bytes;
}

void sim_command_spoil(sim_device *device, const sim_command *taken)
{
    const bool is_launch = taken->command.kind == GB_COMMAND_LAUNCH;
    if (is_launch && (device->desc.mess == SIM_RUNS_IN_PART ||
                      (device->desc.mess != SIM_TIDY && sim_command_is_part(taken)))) {
        gb_call half = taken->call;
        half.end[0] -= half.end[0] > half.begin[0] ? (half.end[0] - half.begin[0]) / 2 : 0;
        (void)call_unlocked(device, taken->function, &half);
        return;
    }
    for (size_t i = 0; i < taken->span_count && device->desc.mess != SIM_TIDY; i++) {
        const sim_span span = taken->spans[i];
        if (span.writes && (!is_launch || on_device(span))) {
            sim_scribble(span.begin, (span.size_bytes + 1) / 2);
        }
    }
}

gb_status sim_command_run(sim_queue *queue, const sim_command *taken)
{
    sim_device *device = queue->device;
    const gb_command_kind kind = taken->command.kind;
    if (device->hung) {
        sim_wait_out_hang(device);
    }
    const gb_status status =
        kind == GB_COMMAND_ZERO
            ? sim_health(device)
            : sim_pass(device, kind == GB_COMMAND_LAUNCH ? SIM_LAUNCH : SIM_COPY);
    if (queue->is_abandoned && kind >= GB_COMMAND_UPLOAD) {
        return device->sim->host->fail(GB_ERROR_DEVICE_LOST, "its queue has been abandoned");
    }
    if (status != GB_OK) {
        sim_command_spoil(device, taken);
        return status;
    }
    if (kind == GB_COMMAND_LAUNCH) {
        return run_launch(queue, taken);
    }
    if (kind == GB_COMMAND_ZERO) {
        run_zero(queue, taken->spans[0]);
    } else {
        run_copy(queue, taken->spans[0], taken->spans[1]);
    }
    return GB_OK;
}
