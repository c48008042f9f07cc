/* The hooks of far.h's backend. Its memory is buffers of the other runtime. */
#include "schedule/remote/far.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COMMANDS = 512 };

typedef struct far_batch {
    bool has_launches;
    gb_status outcomes[MOST_COMMANDS];
    char sentence[512]; /* of the latest that failed */
} far_batch;

typedef struct far_queue {
    far_machine *machine;
    far_batch batches[GB_MAX_BATCHES_IN_FLIGHT];
} far_queue;

static far_site *site;

static gb_status check(const far_machine *machine)
{
    return machine->is_dead ? gb_fail(GB_ERROR_DEVICE_LOST, "the machine has died") : GB_OK;
}

static gb_status start(const gb_host *host, void **instance)
{
    *instance = site = host->user;
    if (site->refusal != NULL) {
        return gb_fail(GB_ERROR_TRANSIENT, "%s", site->refusal);
    }
    site->host = host;
    return GB_OK;
}

static void stop(void *instance)
{
    ((far_site *)instance)->host = NULL;
}

static gb_status open_machine(void *device)
{
    far_machine *machine = device;
    const gb_status status = check(machine);
    machine->opens += status == GB_OK;
    return status;
}

static void close_machine(void *device)
{
    ((far_machine *)device)->closes++;
}

static gb_status allocate(void *device, gb_memory *memory)
{
    gb_buffer *buffer = NULL;
    gb_status status = check(device);
    status =
        status == GB_OK ? gb_buffer_create(site->runtime, memory->size_bytes, &buffer) : status;
    memory->handle = buffer;
    return status;
}

static void deallocate(void *device, gb_memory *memory)
{
    (void)device;
    gb_buffer_release(memory->handle);
}

static gb_status load(void *device, const gb_backend_source *source, const void *binary,
                      size_t binary_bytes, gb_backend_kernel *loaded)
{
    (void)binary;
    (void)binary_bytes;
    ((far_machine *)device)->loads++;
    gb_kernel *kernel = NULL;
    gb_kernel_info info = {.struct_size = sizeof info};
    gb_status status = check(device);
    status = status == GB_OK ? gb_kernel_find(site->runtime, source->id, &kernel) : status;
    status = status == GB_OK ? gb_kernel_get_info(kernel, &info) : status;
    if (status == GB_OK && strcmp(info.signature, source->signature) != 0) {
        status = gb_fail(GB_ERROR_MISMATCH, "there it takes (%s)", info.signature);
        gb_kernel_release(kernel);
    }
    loaded->kernel = kernel;
    return status;
}

static void unload(void *device, void *kernel)
{
    (void)device;
    gb_kernel_release(kernel);
}

static gb_status queue_create(void *device, gb_queue_kind kind, uint32_t flags, void **queue)
{
    (void)kind;
    (void)flags;
    far_queue *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->machine = device;
    *queue = made;
    return GB_OK;
}

static gb_arg argument(const gb_param_info *param, const gb_value *value, bool is_overwritten)
{
    gb_buffer *view = NULL;
    if (param->kind != GB_ARG_BUFFER) {
        return param->kind == GB_ARG_LOCAL ? gb_arg_local(value->size_bytes)
                                           : gb_arg_bytes(value->data, value->size_bytes);
    }
    if (value->handle != NULL) {
        gb_buffer_view(value->handle, value->offset_bytes, value->size_bytes, &view);
    } else {
        gb_buffer_create(site->runtime, 0, &view);
    }
    return is_overwritten ? gb_arg_output(view) : gb_arg_buffer(view);
}

static gb_status launch(far_machine *machine, const gb_launch_command *command)
{
    gb_kernel_info info = {.struct_size = sizeof info};
    gb_kernel_get_info(command->kernel, &info);
    gb_arg args[GB_MAX_ARGS] = {{0}};
    for (uint32_t i = 0; i < info.param_count; i++) {
        gb_param_info param = {.struct_size = sizeof param};
        gb_kernel_get_param(command->kernel, i, &param);
        if (!(command->omitted_args >> i & 1)) {
            args[i] = argument(&param, &command->args[i], command->overwritten_args >> i & 1);
        }
    }
    gb_launch_desc desc = {.struct_size = sizeof desc, .flags = GB_LAUNCH_WAIT};
    desc.range.dimensions = command->grid.dimensions;
    memcpy(desc.range.global, command->grid.size, sizeof desc.range.global);
    memcpy(desc.range.local, command->local, sizeof desc.range.local);
    machine->latest = *command;
    snprintf(machine->latest_id, sizeof machine->latest_id, "%s", info.id);
    const gb_status status = gb_launch(command->kernel, &desc, args, info.param_count, NULL);
    for (uint32_t i = 0; i < info.param_count; i++) {
        if (args[i].kind == GB_ARG_BUFFER) {
            gb_buffer_release(args[i].as.buffer);
        }
    }
    machine->launches++;
    return status;
}

/* Every kind is a read from its source, if it has one, and a write to its destination. */
static gb_status copy(const gb_copy_command *command)
{
    void *bytes = command->host != NULL ? command->host : calloc(1, command->size_bytes);
    gb_status status = bytes != NULL ? GB_OK : GB_ERROR_OUT_OF_MEMORY;
    if (status == GB_OK && command->source != NULL) {
        status = gb_buffer_read(command->source->handle, command->source_offset, bytes,
                                command->size_bytes);
    }
    if (status == GB_OK && command->destination != NULL) {
        status = gb_buffer_write(command->destination->handle, command->destination_offset, bytes,
                                 command->size_bytes);
    }
    if (command->host == NULL) {
        free(bytes);
    }
    return status;
}

static gb_status submit(void *handle, const gb_batch *given, size_t *accepted)
{
    far_queue *queue = handle;
    far_batch *batch = &queue->batches[given->value % GB_MAX_BATCHES_IN_FLIGHT];
    gb_status status = check(queue->machine);
    batch->has_launches = given->commands[0]->kind == GB_COMMAND_LAUNCH;
    for (*accepted = 0; status == GB_OK && *accepted < given->command_count;
         *accepted += status == GB_OK) {
        const gb_command *command = given->commands[*accepted];
        if (command->kind != GB_COMMAND_LAUNCH) {
            status = copy(&command->as.copy);
            continue;
        }
        batch->outcomes[*accepted] = launch(queue->machine, &command->as.launch);
        if (batch->outcomes[*accepted] != GB_OK) {
            snprintf(batch->sentence, sizeof batch->sentence, "%s", gb_last_error());
        }
    }
    return status;
}

static gb_status has_ended(void *user)
{
    const far_machine *machine = user;
    return machine->is_held && !machine->is_dead ? GB_NOT_READY : check(machine);
}

static gb_status wait_for(void *handle, uint64_t value, uint64_t timeout_ns, gb_batch_times *times)
{
    (void)times;
    far_queue *queue = handle;
    const gb_status status =
        queue->batches[value % GB_MAX_BATCHES_IN_FLIGHT].has_launches
            ? site->host->poll_until(has_ended, queue->machine, timeout_ns / 50)
            : check(queue->machine);
    queue->machine->long_waits += status == GB_NOT_READY;
    return status;
}

static gb_status command_outcome(void *handle, uint64_t value, size_t index)
{
    const far_batch *batch = &((far_queue *)handle)->batches[value % GB_MAX_BATCHES_IN_FLIGHT];
    return batch->outcomes[index] == GB_OK ? GB_OK
                                           : gb_fail(batch->outcomes[index], "%s", batch->sentence);
}

static void abandon(void *handle)
{
    ((far_queue *)handle)->machine->abandons++;
}

const gb_backend far_backend = {.struct_size = sizeof far_backend,
                                .abi = GB_BACKEND_ABI,
                                .name = "cluster",
                                .start = start,
                                .stop = stop,
                                .open = open_machine,
                                .close = close_machine,
                                .allocate = allocate,
                                .free = deallocate,
                                .load = load,
                                .unload = unload,
                                .queue_create = queue_create,
                                .queue_destroy = free,
                                .submit = submit,
                                .wait = wait_for,
                                .command_outcome = command_outcome,
                                .abandon = abandon};

gb_backend_device_desc far_describe(const char *name, gb_device_kind kind)
{
    return (gb_backend_device_desc){.struct_size = sizeof(gb_backend_device_desc),
                                    .flags = GB_BACKEND_DEVICE_REMOTE |
                                             GB_BACKEND_DEVICE_RUNS_BY_ID |
                                             GB_BACKEND_DEVICE_DIRECT_COPIES,
                                    .kind = kind,
                                    .name = name,
                                    .memory_bytes = UINT64_C(1) << 30};
}

gb_status far_add(far_site *own, const char *name, gb_device_kind kind)
{
    gb_backend_device_desc desc = far_describe(name, kind);
    desc.device = &own->machines[own->machine_count];
    const gb_status status = own->host->add_device(own->host, &desc);
    own->machine_count += status == GB_OK;
    return status;
}
