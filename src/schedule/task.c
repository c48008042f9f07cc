/* Makes and frees tasks, each one allocation with its uses, claims and arguments. */
#include "schedule/task.h"

#include "base/stacks/threads.h"
#include "memory/history.h"
#include "schedule/hold.h"
#include "schedule/script.h"
#include "schedule/tracing.h"
#include "schedule/transaction.h"
#include "schedule/venue.h"

#include <string.h>

/* Each local argument starts on a multiple of this, which suits the widest vector. */
#define LOCAL_ALIGNMENT 128

static inline gbi_task *allocate(gbi_scheduler *scheduler, gbi_task_kind kind, uint32_t use_count,
                                 size_t extra_bytes)
{
    const size_t size_bytes = (size_t)gbi_align_up(
        sizeof(gbi_task) + use_count * (sizeof(gbi_use) + sizeof(gbi_claim)) + extra_bytes,
        GBI_TASK_SIZE_STEP);
    gbi_task *task =
        gbi_recycler_take(&scheduler->spare_tasks[size_bytes / GBI_TASK_SIZE_STEP], size_bytes);
    if (task == NULL) {
        return NULL;
    }
    /* Field by field: clearing it all would be a good part of a small launch's cost. */
    task->tag = GBI_TAG_NONE;
    task->size_bytes = (uint32_t)size_bytes;
    task->scheduler = scheduler;
    task->owner = (gbi_owner){&scheduler->sharing->default_tenant, GB_PRIORITY_NORMAL};
    task->kind = kind;
    task->state = GBI_TASK_WAITING;
    task->references = 1;
    task->fd = -1;
    task->uses = (gbi_uses){(gbi_use *)(task + 1), 0};
    task->claims = (gbi_claim *)(task->uses.items + use_count);
    task->unfinished = task->unstreamed = 0;
    task->predecessor_devices = 0;
    task->barred = task->bars = 0;
    task->successors = task->first_successors;
    task->successor_count = 0;
    task->successor_capacity = GBI_COUNT(task->first_successors);
    task->group = NULL;
    task->transaction = NULL;
    task->attendant = NULL;
    task->waiters = task->callbacks = (gbi_list){0};
    task->walk_stamp = 0;
    task->device = NULL;
    task->failure = NULL;
    task->inherits_failure = task->has_begun = task->has_ever_begun = task->is_called_off = false;
    task->billed_priority = 0;
    task->failed_attempts = 0;
    task->line = NULL;
    task->backoff = task->deadline = NULL;
    task->trace = NULL;
    return task;
}

/* `range` is within the buffer. */
static inline gb_status add_use(gbi_task *task, gb_buffer *buffer, gbi_range range,
                                gb_access access, uint32_t arg_index)
{
    gbi_storage *storage = buffer->storage;
    if (storage->wrap != NULL) {
        GBI_TRY(gbi_wrap_check(storage->wrap, access));
    }
    if (range.begin != range.end) {
        const uint64_t base = buffer->offset_bytes + range.begin;
        gbi_task_add_use(task, (gbi_use){.storage = storage,
                                         .range = {base, buffer->offset_bytes + range.end},
                                         .base = base,
                                         .access = access,
                                         .arg_index = arg_index});
    }
    return GB_OK;
}

static gb_status copy_arguments(gbi_task *task, const gbi_invocation *invocation)
{
    gbi_launch *launch = &task->as.launch;
    const gbi_signature *signature = &invocation->kernel->signature;
    uint32_t local_bytes = 0;
    uint64_t touched_bytes = 0;
    for (uint32_t offset = 0; offset < signature->block_bytes; offset += sizeof(uint64_t)) {
        *(volatile uint64_t *)(void *)(launch->block + offset) =
            0; /* too short for memset to pay */
    }
    for (uint32_t i = 0; i < signature->count; i++) {
        const gb_backend_param *param = &signature->params[i];
        const gb_arg *arg = &invocation->args[i];
        char *slot = launch->block + param->block_offset;
        launch->values[i] = (gb_value){.size_bytes = arg->size_bytes};
        if (arg->kind == GB_ARG_BUFFER) {
            const gb_access access = arg->flags & GB_ARG_OVERWRITE ? GB_OVERWRITE : param->access;
            if (add_use(task, arg->as.buffer, (gbi_range){0, arg->size_bytes}, access, i) !=
                GB_OK) {
                return gbi_blame_argument(GB_ERROR_INVALID_ARGUMENT, invocation->kernel, i);
            }
            touched_bytes += arg->size_bytes;
        } else if (arg->kind == GB_ARG_VALUE) {
            launch->values[i].data =
                memcpy(slot, arg->type == GB_TYPE_BYTES ? arg->as.bytes : (const void *)&arg->as,
                       param->size_bytes);
        } else if (arg->kind == GB_ARG_LOCAL) {
            local_bytes = (uint32_t)gbi_align_up(local_bytes, LOCAL_ALIGNMENT);
            memcpy(slot, &local_bytes, sizeof local_bytes);
            local_bytes += (uint32_t)arg->size_bytes;
        } else {
            launch->command.as.launch.omitted_args |= (uint64_t)1 << i;
        }
    }
    if (invocation->is_shaped && !invocation->kernel->is_by_id) {
        launch->shaped_dimensions = invocation->range.dimensions;
    }
    launch->command.as.launch.local_memory_bytes = local_bytes;
    launch->work = launch->items + (double)(int64_t)touched_bytes;
    return GB_OK;
}

gb_status gbi_task_create_bare_launch(gbi_scheduler *scheduler, gb_kernel *kernel,
                                      const gb_range *range, gbi_task **task)
{
    const gbi_signature *signature = &kernel->signature;
    gbi_task *made = allocate(scheduler, GBI_TASK_LAUNCH, signature->buffer_count,
                              signature->count * sizeof(gb_value) + signature->block_alignment +
                                  signature->block_bytes);
    if (made == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gbi_launch *launch = &made->as.launch;
    launch->kernel = kernel;
    kernel->references++;
    launch->reserves = 0;
    launch->excuse = launch->fault = NULL;
    launch->entry = NULL;
    launch->has_run = launch->goes_alone = launch->shares_fault = launch->is_in_doubt = false;
    launch->has_lost_a_machine = false;
    launch->step = NULL;
    launch->crew = NULL;
    launch->is_executing = false;
    launch->suspicions = 0;
    launch->recorded_count = launch->shaped_dimensions = 0;
    launch->slices_sent = 0;
    launch->part = (gbi_part){0};
    launch->retry = (gbi_retry_rule){0};
    launch->booking = (gbi_booking){0};
    memcpy(launch->wanted_local, range->local, sizeof range->local);
    launch->items = (double)(int64_t)(range->global[0] * range->global[1] * range->global[2]);
    launch->values = (gb_value *)(made->claims + signature->buffer_count);
    launch->block = (char *)(uintptr_t)gbi_align_up((uintptr_t)(launch->values + signature->count),
                                                    signature->block_alignment);
    launch->command.kind = GB_COMMAND_LAUNCH;
    gb_launch_command *command = &launch->command.as.launch;
    command->args = launch->values;
    command->block = launch->block;
    command->omitted_args = command->overwritten_args = 0;
    command->grid = (gb_grid){.size = {range->global[0], range->global[1], range->global[2]},
                              .dimensions = range->dimensions};
    *task = made;
    return GB_OK;
}

gb_status gbi_task_create_launch(gbi_scheduler *scheduler, const gbi_invocation *invocation,
                                 gbi_task **task)
{
    gbi_task *made = NULL;
    GBI_TRY(gbi_task_create_bare_launch(scheduler, invocation->kernel, &invocation->range, &made));
    const gb_status status = copy_arguments(made, invocation);
    if (status != GB_OK) {
        gbi_task_drop_holdings(made);
        gbi_task_free(made);
        return status;
    }
    *task = made;
    return GB_OK;
}

gb_status gbi_task_create_host(gbi_scheduler *scheduler, gbi_task_kind kind, gb_buffer *buffer,
                               gbi_range range, gb_access access, gbi_task **task)
{
    gbi_task *made = allocate(scheduler, kind, 1, 0);
    if (made == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    const gb_status status = add_use(made, buffer, range, access, 0);
    if (status != GB_OK) {
        gbi_task_free(made);
        return status;
    }
    buffer->storage->visited_bytes += gbi_range_size(range);
    made->as.host =
        (gbi_host_access){.mapper = gbi_thread_serial(),
                          .mapper_id = kind == GBI_TASK_MAP ? gbi_thread_system_id() : 0};
    *task = made;
    return GB_OK;
}

gb_status gbi_task_create_hold(gbi_scheduler *scheduler, const gbi_hold_desc *desc, gbi_task **task)
{
    const uint32_t count = desc->buffer_count;
    gbi_task *made = allocate(scheduler, GBI_TASK_HOLD, count, count * sizeof(gb_value));
    if (made == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->device = desc->device;
    if (desc->owner.tenant != NULL) {
        gbi_task_set_owner(made, desc->owner);
    }
    made->as.hold = (gbi_hold){
        .values = (gb_value *)(made->claims + count), .notify = desc->notify, .user = desc->user};
    for (uint32_t i = 0; i < count; i++) {
        const gbi_held_buffer *held = &desc->buffers[i];
        const uint64_t size_bytes = held->buffer->size_bytes;
        made->as.hold.values[i] = (gb_value){.size_bytes = size_bytes};
        const gb_status status =
            add_use(made, held->buffer, (gbi_range){0, size_bytes}, held->access, i);
        if (status != GB_OK) {
            gbi_task_drop_holdings(made);
            gbi_task_free(made);
            return status;
        }
    }
    *task = made;
    return GB_OK;
}

gb_status gbi_task_create_group(gbi_scheduler *scheduler, gbi_task **task)
{
    *task = allocate(scheduler, GBI_TASK_GROUP, 0, 0);
    if (*task == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    (*task)->as.group = (gbi_group){0};
    (*task)->stopwatch.counters = NULL;
    return GB_OK;
}

gb_status gbi_task_alarm_set(gbi_task_alarm **slot, gbi_task *task, uint64_t at_ns,
                             void (*ring)(gbi_alarm *alarm))
{
    *slot = calloc(1, sizeof **slot);
    if (*slot == NULL) {
        return GBI_NO_MEMORY();
    }
    (*slot)->task = task;
    const gb_status status =
        gbi_alarm_set(&task->scheduler->context->alarms, &(*slot)->alarm, at_ns, ring);
    if (status != GB_OK) {
        gbi_task_alarm_free(slot);
    }
    return status;
}

void gbi_task_alarm_free(gbi_task_alarm **slot)
{
    gbi_alarm_clear(&(*slot)->task->scheduler->context->alarms, &(*slot)->alarm);
    free(*slot);
    *slot = NULL;
}

void gbi_task_bind(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    GBI_EACH_USE (use, task->uses) {
        const uint64_t address = gbi_use_bind(use, &launch->values[use->arg_index]);
        memcpy(launch->block + launch->kernel->signature.params[use->arg_index].block_offset,
               &address, sizeof address);
    }
}

void gbi_task_drop_holdings(gbi_task *task)
{
    GBI_EACH_USE (use, task->uses) {
        if (use->replica != NULL) {
            gbi_replica_unpin(use->replica);
        }
        gbi_storage_release(use->storage);
    }
    task->uses.count = 0;
    if (task->transaction != NULL) {
        gbi_transaction_leave(task);
    }
    if (task->kind == GBI_TASK_LAUNCH) {
        if (task->as.launch.booking.account != NULL && !task->as.launch.booking.is_outline) {
            gbi_account_close_step(task);
        }
        gbi_kernel_release(task->as.launch.kernel);
        if (task->as.launch.excuse != NULL) {
            gbi_failure_release(task->as.launch.excuse);
        }
    } else if (task->kind == GBI_TASK_WRITE && task->as.host.source != NULL) {
        gbi_version_release(task->scheduler->memory, task->as.host.source);
    } else if (task->kind == GBI_TASK_GROUP && task->as.group.script != NULL) {
        gbi_script_release(task->as.group.script);
    }
    gbi_tenant_release(task->owner.tenant);
    if (task->trace != NULL) {
        gbi_recycler_give(&task->scheduler->spare_traces, task->trace, sizeof *task->trace);
        task->trace = NULL;
    }
    if (task->deadline != NULL) {
        gbi_task_alarm_free(&task->deadline);
    }
    if (task->successors != task->first_successors) {
        free(task->successors);
    }
}

void gbi_task_free(gbi_task *task)
{
    if (task->failure != NULL) {
        gbi_failure_release(task->failure);
    }
    if (task->fd >= 0) {
        gbi_flag_fd_close(task->fd);
    }
    gbi_recycler_give(&task->scheduler->spare_tasks[task->size_bytes / GBI_TASK_SIZE_STEP], task,
                      task->size_bytes);
}

void gbi_task_release(gbi_task *task)
{
    if (--task->references == 0) {
        gbi_list_remove(&task->scheduler->finished, &task->link);
        gbi_task_free(task);
    }
}
