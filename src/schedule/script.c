/* Keeps a sequence's launches for one device, and makes each replay's tasks from them. */
#include "schedule/script.h"

#include "device/score.h"
#include "schedule/choice.h"
#include "schedule/dependencies.h"
#include "schedule/loader.h"
#include "schedule/recording.h"

#include <math.h>
#include <string.h>

gb_status gbi_script_create(gbi_scheduler *scheduler, gb_device *device, gbi_script **script)
{
    *script = malloc(sizeof **script);
    if (*script == NULL) {
        return GBI_NO_MEMORY();
    }
    **script = (gbi_script){.scheduler = scheduler, .device = device, .references = 1};
    return GB_OK;
}

void gbi_script_release(gbi_script *script)
{
    if (--script->references != 0) {
        return;
    }
    for (size_t i = 0; i < script->count; i++) {
        gbi_script_step *step = &script->steps[i];
        gbi_recording_forget(step);
        gbi_task_drop_holdings(step->pattern);
        gbi_task_free(step->pattern);
        if (step->target.ruled != NULL) {
            gbi_kernel_release(step->target.ruled);
        }
    }
    free(script->steps);
    free(script->selector);
    free(script);
}

/* Its arguments, uses and candidates. `original` has never been bound to a device's memory. */
static gb_status copy_launch(const gbi_task *original, gbi_task **task)
{
    const gbi_launch *from = &original->as.launch;
    const gbi_signature *signature = &from->kernel->signature;
    const gb_grid *grid = &from->command.as.launch.grid;
    const gb_range range = {{grid->size[0], grid->size[1], grid->size[2]},
                            {from->wanted_local[0], from->wanted_local[1], from->wanted_local[2]},
                            grid->dimensions};
    GBI_TRY(gbi_task_create_bare_launch(original->scheduler, from->kernel, &range, task));
    gbi_launch *launch = &(*task)->as.launch;
    launch->command.as.launch.local_memory_bytes = from->command.as.launch.local_memory_bytes;
    launch->command.as.launch.omitted_args = from->command.as.launch.omitted_args;
    launch->shaped_dimensions = from->shaped_dimensions;
    launch->work = from->work;
    launch->part = from->part;
    launch->candidates = from->candidates;
    launch->may_fall_back = from->may_fall_back;
    launch->booking.has_fallen_back = from->booking.has_fallen_back;
    launch->booking.reach = from->booking.reach;
    launch->booking.named_hosts = from->booking.named_hosts;
    memcpy(launch->block, from->block, signature->block_bytes);
    for (uint32_t i = 0; i < signature->count; i++) {
        launch->values[i] = from->values[i];
        if (signature->params[i].kind == GB_ARG_VALUE && from->values[i].data != NULL) {
            launch->values[i].data = launch->block + signature->params[i].block_offset;
        }
    }
    GBI_EACH_USE (use, original->uses) {
        gbi_task_add_use(*task, *use);
    }
    return GB_OK;
}

gb_status gbi_script_insert(gbi_script *script, size_t index, const gbi_task *launch,
                            const gbi_target *target)
{
    gbi_script_step step = {.script = script, .target = *target};
    step.target.selector = NULL;
    if (script->count == script->capacity) {
        const size_t capacity = 2 * script->capacity + 8;
        gbi_script_step *steps = realloc(script->steps, capacity * sizeof *steps);
        if (steps == NULL) {
            return GBI_NO_MEMORY();
        }
        script->steps = steps;
        script->capacity = capacity;
    }
    GBI_TRY(copy_launch(launch, &step.pattern));
    if (step.target.ruled != NULL) {
        step.target.ruled->references++;
    }
    gbi_script_step *slot = script->steps + index;
    memmove(slot + 1, slot, (script->count++ - index) * sizeof *slot);
    *slot = step;
    return GB_OK;
}

static bool is_same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static gb_status aim_step(const gbi_script_step *step, const gbi_target *target)
{
    gbi_target own = step->target;
    own.selector = target->selector;
    own.tenant = target->tenant;
    own.priority = target->priority;
    own.may_fall_back = target->may_fall_back || step->is_internal;
    return gbi_set_candidates(step->pattern, &own);
}

gb_status gbi_script_aim(gbi_script *script, const gbi_target *target)
{
    const uint64_t epoch = script->scheduler->devices->epoch;
    const bool has_same_selector = is_same_text(script->selector, target->selector);
    const bool is_same = script->is_aimed && script->epoch == epoch && has_same_selector &&
                         script->may_fall_back == target->may_fall_back;
    script->is_aimed = false;
    for (size_t i = 0; i < script->count; i++) {
        gbi_script_step *step = &script->steps[i];
        /* These two can come about within an epoch. */
        const gb_kernel *kernel = step->pattern->as.launch.kernel;
        if (!is_same || kernel->is_suspect || kernel->broken != 0) {
            GBI_TRY(aim_step(step, target));
        }
    }
    if (!has_same_selector) {
        free(script->selector);
        script->selector = NULL;
    }
    if (!has_same_selector && target->selector != NULL) {
        const size_t size_bytes = strlen(target->selector) + 1;
        if ((script->selector = malloc(size_bytes)) == NULL) {
            return GBI_NO_MEMORY();
        }
        memcpy(script->selector, target->selector, size_bytes);
    }
    script->epoch = epoch;
    script->may_fall_back = target->may_fall_back;
    script->is_aimed = true;
    return GB_OK;
}

double gbi_script_rank(const gbi_script *script, gbi_owner owner)
{
    const gb_device *device = script->device;
    double own_ns = 0;
    double elsewhere_ns = 0;
    bool runs_here = false;
    for (size_t i = 0; i < script->count; i++) {
        gbi_script_step *step = &script->steps[i];
        const gbi_task *pattern = step->pattern;
        const gbi_device_set eligible = gbi_eligible_devices(pattern);
        gbi_forecast forecast = {0};
        if (eligible & device->bit) {
            forecast =
                gbi_forecast_after(pattern, pattern->as.launch.kernel->programs[device->index], 0);
            own_ns += (double)forecast.finish_ns;
            runs_here = runs_here || !step->is_internal;
        } else if (gbi_earliest_of(pattern, eligible, &forecast) != NULL) {
            elsewhere_ns += forecast.rank;
        }
    }
    elsewhere_ns += (double)gbi_others_ns(device, own_ns);
    own_ns *= !gbi_is_gpu(device) && device->context->policy->prefer_gpu ? GBI_NEAR_TIE : 1;
    return runs_here ? (double)gbi_backlog_ahead_ns(owner, device, own_ns) + own_ns + elsewhere_ns
                     : INFINITY;
}

/* NULL if there is none. */
static gbi_program *program_to_load(const gbi_script_step *step)
{
    const gbi_launch *launch = &step->pattern->as.launch;
    const gb_device *device = step->script->device;
    return (device->bit & ~launch->kernel->loaded) &&
                   (device->bit & gbi_eligible_devices(step->pattern))
               ? launch->kernel->programs[device->index]
               : NULL;
}

bool gbi_script_is_loaded(const gbi_script *script)
{
    for (size_t i = 0; i < script->count; i++) {
        gbi_script_step *step = &script->steps[i];
        if (program_to_load(step) != NULL) {
            return false;
        }
    }
    return true;
}

void gbi_script_load(const gbi_script *script)
{
    for (size_t i = 0; i < script->count; i++) {
        gbi_script_step *step = &script->steps[i];
        gbi_program *program = program_to_load(step);
        if (program != NULL) {
            gbi_load_when_worthwhile(script->scheduler, program);
        }
    }
}

gb_status gbi_script_add_replay(gbi_script *script, gbi_retry_rule retry, gbi_list *tasks)
{
    gbi_task *task = NULL;
    for (size_t i = 0; i < script->count; i++) {
        gbi_script_step *step = &script->steps[i];
        GBI_TRY(copy_launch(step->pattern, &task));
        task->as.launch.retry = retry;
        task->as.launch.step = step;
        gbi_list_append(tasks, &task->link);
    }
    GBI_TRY(gbi_task_create_group(script->scheduler, &task));
    gbi_list_append(tasks, &task->link);
    task->as.group.script = script;
    script->references++;
    return GB_OK;
}

void gbi_script_begin_replay(gbi_task *group)
{
    gbi_script *script = group->as.group.script;
    if (script->stats != NULL) {
        script->stats->launches += script->count;
    }
    /* A device's queue runs them in turn anyway, and a recording needs the same order each time. */
    if (!gbi_is_cpu(script->device) && script->count > 1) {
        gbi_put_in_series(group);
    }
}
