/* What the journal keeps of a launch besides its buffers, and a new task from that. */
#include "schedule/recipe.h"

#include "schedule/placement.h"

#include <string.h>

typedef struct recipe {
    gb_kernel *kernel; /* NULL if the launch cannot be replayed */
    gbi_device_set ran_on;
    gbi_device_set candidates;
    uint64_t size[3];
    uint32_t dimensions;
    uint32_t shaped_dimensions;
    uint32_t wanted_local[3];
    uint32_t local_memory_bytes;
    uint64_t omitted_args;
    bool is_for_client;
    gbi_part part;
    double items;
    double work;
    uint64_t arg_bytes[]; /* and then the block */
} recipe;

static bool has_aliases(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        for (const gbi_use *earlier = uses.items; earlier != use; earlier++) {
            if (earlier->storage == use->storage) {
                return true;
            }
        }
    }
    return false;
}

void gbi_launch_record(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    const gbi_signature *signature = &launch->kernel->signature;
    const gbi_entry_desc desc = {
        .uses = task->uses,
        .predicted_ns = launch->predicted_ns,
        .recipe_bytes =
            sizeof(recipe) + signature->count * sizeof(uint64_t) + signature->block_bytes,
        .is_repeatable = gbi_variant_is_repeatable(launch->program->source.variant),
        .keeps_overwritten = task->unfinished != 0 || has_aliases(task->uses)};
    launch->entry = gbi_journal_record(task->scheduler->memory, &desc);
    if (launch->entry == NULL) {
        return;
    }
    recipe *kept = launch->entry->recipe;
    kept->kernel = launch->entry->is_replayable ? launch->kernel : NULL;
    if (kept->kernel == NULL) {
        return;
    }
    const gb_launch_command *command = &launch->command.as.launch;
    launch->kernel->references++;
    launch->kernel->journaled++;
    kept->ran_on = task->device->bit;
    kept->candidates = launch->candidates | launch->reserves;
    memcpy(kept->size, command->grid.size, sizeof kept->size);
    kept->dimensions = command->grid.dimensions;
    memcpy(kept->wanted_local, launch->wanted_local, sizeof kept->wanted_local);
    kept->local_memory_bytes = command->local_memory_bytes;
    kept->shaped_dimensions = launch->shaped_dimensions;
    kept->omitted_args = command->omitted_args;
    kept->is_for_client = launch->booking.is_for_client;
    kept->part = launch->part;
    kept->items = launch->items;
    kept->work = launch->work;
    for (uint32_t i = 0; i < signature->count; i++) {
        kept->arg_bytes[i] = launch->values[i].size_bytes;
    }
    memcpy(kept->arg_bytes + signature->count, launch->block, signature->block_bytes);
}

void gbi_recipe_release(void *kept)
{
    gb_kernel *kernel = ((recipe *)kept)->kernel;
    if (kernel != NULL) {
        kernel->journaled--;
        gbi_kernel_drop_reference(kernel);
    }
}

static gbi_device_set repeatable_on(const gb_kernel *kernel, gbi_device_set set)
{
    set &= kernel->runnable & ~kernel->broken;
    for (gbi_device_set rest = set; rest != 0; rest &= rest - 1) {
        const gbi_program *program = kernel->programs[gbi_first_index(rest)];
        set &= gbi_variant_is_repeatable(program->source.variant) ? set : ~program->device->bit;
    }
    return set;
}

/* Where it ran, since floats can differ between devices; then wherever it or its kernel may run. */
static void choose_devices(gbi_task *task, const recipe *kept)
{
    gbi_launch *launch = &task->as.launch;
    const gbi_devices *devices = task->scheduler->devices;
    if (gbi_set_candidates(task, &(gbi_target){.is_for_client = kept->is_for_client}) != GB_OK) {
        launch->candidates = 0;
        launch->may_fall_back = false;
    }
    launch->booking.named_hosts = kept->ran_on; /* where this very launch did no harm */
    const gbi_device_set all =
        repeatable_on(launch->kernel, (launch->candidates | kept->candidates) & devices->usable);
    launch->candidates = (all & kept->ran_on & ~devices->tripped) != 0 ? kept->ran_on : all;
    launch->reserves = all & ~launch->candidates;
    if (all == 0 && !launch->may_fall_back) {
        gbi_task_fail(task, GBI_FAIL(GB_ERROR_NO_DEVICE, "no device is left that may run '%s'",
                                     launch->kernel->id));
    }
}

gb_status gbi_task_create_replay(gbi_scheduler *scheduler, const gbi_entry *entry, gbi_task **task)
{
    const recipe *kept = entry->recipe;
    const gbi_signature *signature = &kept->kernel->signature;
    gb_range range = {.dimensions = kept->dimensions};
    memcpy(range.global, kept->size, sizeof range.global);
    memcpy(range.local, kept->wanted_local, sizeof range.local);
    GBI_TRY(gbi_task_create_bare_launch(scheduler, kept->kernel, &range, task));

    gbi_launch *launch = &(*task)->as.launch;
    launch->command.as.launch.local_memory_bytes = kept->local_memory_bytes;
    launch->command.as.launch.omitted_args = kept->omitted_args;
    launch->shaped_dimensions = kept->shaped_dimensions;
    launch->part = kept->part;
    launch->part.home = 0;
    launch->items = kept->items;
    launch->work = kept->work;
    memcpy(launch->block, kept->arg_bytes + signature->count, signature->block_bytes);
    for (uint32_t i = 0; i < signature->count; i++) {
        const gb_backend_param *param = &signature->params[i];
        launch->values[i] =
            (gb_value){.data = param->kind == GB_ARG_VALUE && kept->arg_bytes[i] != 0
                                   ? launch->block + param->block_offset
                                   : NULL,
                       .size_bytes = kept->arg_bytes[i]};
    }
    for (const gbi_entry_use *use = entry->uses; use != entry->uses + entry->use_count; use++) {
        gbi_task_add_use(*task, (gbi_use){.storage = use->history->shadow,
                                          .range = use->range,
                                          .base = use->base,
                                          .access = use->access,
                                          .arg_index = use->arg_index});
    }
    choose_devices(*task, kept);
    return GB_OK;
}
