/* Chooses the device on which a launch should finish first. */
#include "schedule/placement.h"

#include "catalog/program.h"
#include "schedule/choice.h"
#include "schedule/loader.h"
#include "schedule/tracing.h"
#include "schedule/window.h"

/* Handing less work than this to another thread would cost more than doing it. */
#define TINY_NS 10000

static const gbi_selector automatic = {.kind = GBI_SELECT_AUTO};

/* `booking` gets the fields that come from the target. */
static inline gb_status resolve(gbi_scheduler *scheduler, gb_kernel *kernel,
                                const gbi_target *target, gbi_device_set *set, bool *may_fall_back,
                                gbi_booking *booking)
{
    gbi_devices *devices = scheduler->devices;
    gb_kernel *ruled = target->ruled != NULL ? target->ruled : kernel;
    GBI_TRY(gbi_kernel_refresh(kernel, devices));
    GBI_TRY(gbi_kernel_refresh(ruled, devices));
    bool is_auto = true;
    if (target->selector != NULL) {
        const gbi_selection *found = NULL;
        GBI_TRY(gbi_devices_look_up(devices, target->selector, &found));
        *set = found->set;
        booking->named_hosts = found->names_host ? found->set : 0;
        booking->reach = found->lasting;
        is_auto = found->is_auto;
    }
    if (is_auto) {
        *set = ruled->permitted;
        booking->reach = ruled == kernel ? &automatic : NULL;
    }
    if (target->is_for_client) {
        *set &= ~devices->by_id;
        booking->reach = NULL;
        booking->is_for_client = true;
    }
    *may_fall_back = (is_auto || target->may_fall_back) &&
                     scheduler->context->policy->fallback_to_cpu && (devices->usable & GBI_CPU_BIT);
    return GB_OK;
}

gb_status gbi_allowed_devices(gbi_scheduler *scheduler, gb_kernel *kernel, const gbi_target *target,
                              gbi_device_set *set, bool *may_fall_back)
{
    gbi_booking unused;
    return resolve(scheduler, kernel, target, set, may_fall_back, &unused);
}

gb_status gbi_explain_unrunnable(const gbi_scheduler *scheduler, const gb_kernel *kernel,
                                 const gbi_target *target, gbi_device_set allowed)
{
    const gbi_devices *devices = scheduler->devices;
    if (allowed & kernel->broken) {
        return gbi_failure_raise(
            kernel->programs[gbi_first_index(allowed & kernel->broken)]->failure);
    }
    if (kernel->is_by_id && allowed != 0 && (kernel->runnable & devices->usable) == 0) {
        return GBI_FAIL(GB_ERROR_NO_DEVICE,
                        "'%s' has no code here, and no device that runs kernels by ID is usable",
                        kernel->id);
    }
    if (allowed != 0) {
        gb_fail(GB_ERROR_NO_DEVICE, "'%s' has no variant that runs on", kernel->id);
        for (gbi_device_set rest = allowed; rest != 0; rest &= rest - 1) {
            gb_fail(GB_ERROR_NO_DEVICE, "%s%s %s", gb_last_error(), rest != allowed ? " or" : "",
                    devices->all[gbi_first_index(rest)]->selector);
        }
        const gbi_device_set elsewhere = kernel->runnable & devices->usable;
        return elsewhere == 0
                   ? GB_ERROR_NO_DEVICE
                   : gb_fail(GB_ERROR_NO_DEVICE, "%s; a selector could send it to %s",
                             gb_last_error(), devices->all[gbi_first_index(elsewhere)]->selector);
    }
    const gbi_kernel_rule *rule = (target->ruled != NULL ? target->ruled : kernel)->rule;
    if (rule == NULL || target->selector != NULL) {
        return gbi_devices_explain_none(devices, target->selector);
    }
    gbi_devices_explain_none(devices, rule->devices.items[0].text);
    return GBI_FAIL(GB_ERROR_NO_DEVICE, "the policy's rule for '%s' leaves no device: %s", rule->id,
                    gb_last_error());
}

static uint64_t overwritten_args(const gbi_task *task)
{
    const gb_backend_param *params = task->as.launch.kernel->signature.params;
    uint64_t args = 0;
    GBI_EACH_USE (use, task->uses) {
        args |= (uint64_t)(use->access != params[use->arg_index].access) << use->arg_index;
    }
    return args;
}

gb_status gbi_check_fit(gbi_task *task, const gbi_program *program)
{
    gbi_launch *launch = &task->as.launch;
    if (!gbi_is_cpu(program->device)) {
        GBI_TRY(gbi_uses_check_fit(task->uses, program->device->node));
    }
    const bool runs_by_id = gbi_runs_by_id(program->device);
    if (runs_by_id) {
        launch->command.as.launch.overwritten_args = overwritten_args(task);
    }
    if (launch->shaped_dimensions != 0) {
        launch->command.as.launch.grid.dimensions = runs_by_id ? 0 : launch->shaped_dimensions;
    }
    return gbi_runs_in_steps(program) ? GB_OK
                                      : gbi_part_fit(&launch->part, program, launch->wanted_local,
                                                     &launch->command.as.launch);
}

static gb_status refuse_cpu(const gbi_launch *launch)
{
    const gbi_failure *excuse = launch->excuse;
    return GBI_FAIL(excuse != NULL ? excuse->status : GB_ERROR_NO_DEVICE,
                    "%s%s'%s' is suspect, having been in flight when a device faulted or hung, so "
                    "it runs on the CPU or a software device only if a selector names that",
                    excuse != NULL ? excuse->sentence : "", excuse != NULL ? "; " : "",
                    launch->kernel->id);
}

gb_status gbi_set_candidates(gbi_task *task, const gbi_target *target)
{
    gbi_launch *launch = &task->as.launch;
    gb_kernel *kernel = launch->kernel;
    if (gbi_target_is_shared(task->scheduler, target)) {
        gbi_owner owner = {0};
        GBI_TRY(gbi_owner_find(task->scheduler->sharing, target->tenant, target->priority, &owner));
        gbi_task_set_owner(task, owner);
    }
    gbi_device_set allowed = 0;
    GBI_TRY(resolve(task->scheduler, kernel, target, &allowed, &launch->may_fall_back,
                    &launch->booking));
    if (target->is_for_client) {
        GBI_EACH_USE (use, task->uses) {
            use->storage->is_a_pool = true;
        }
    }
    if (target->is_step && launch->may_fall_back) {
        launch->booking.has_fallen_back = (target->home & ~allowed & GBI_CPU_BIT) != 0;
        allowed |= target->home & GBI_CPU_BIT; /* the whole plan has fallen back */
    }
    if (kernel->plan != NULL && !launch->booking.is_outline) {
        /* A whole plan is for devices that know it by ID. The CPU can stand in for them. */
        launch->may_fall_back = launch->may_fall_back || (allowed & GBI_CPU_BIT);
        allowed &= task->scheduler->devices->by_id;
    }
    launch->candidates = allowed & kernel->runnable & ~kernel->broken;
    const gbi_device_set fallback =
        launch->may_fall_back ? kernel->runnable & ~allowed & GBI_CPU_BIT : 0;
    launch->may_fall_back = (fallback & ~kernel->broken) != 0;
    const gbi_device_set all = launch->candidates | (fallback & ~kernel->broken);
    if (all == 0) {
        return gbi_explain_unrunnable(task->scheduler, kernel, target, allowed | fallback);
    }
    if ((all & ~gbi_refused_devices(task)) == 0) {
        return refuse_cpu(launch);
    }
    /* Any range fits a plain C function. */
    if ((all & GBI_CPU_BIT) && !gbi_variant_has_groups(kernel->programs[0]->source.variant)) {
        return GB_OK;
    }
    gb_status status = GB_OK;
    for (gbi_device_set rest = all; rest != 0; rest &= rest - 1) {
        status = gbi_check_fit(task, kernel->programs[gbi_first_index(rest)]);
        if (status == GB_OK) {
            break;
        }
    }
    return status;
}

void gbi_widen_candidates(gbi_scheduler *scheduler, gbi_device_set newcomers)
{
    const gbi_devices *devices = scheduler->devices;
    const gbi_selector *latest = NULL;
    gbi_device_set matching = 0;
    GBI_LIST_EACH (link, &scheduler->pending) {
        gbi_task *task = gbi_task_of_link(link);
        gbi_launch *launch = &task->as.launch;
        if (task->kind != GBI_TASK_LAUNCH || launch->booking.reach == NULL ||
            launch->part.end != 0 || gbi_kernel_refresh(launch->kernel, devices) != GB_OK) {
            continue;
        }
        if (launch->booking.reach != latest) {
            latest = launch->booking.reach;
            matching = gbi_devices_matching(devices, latest);
        }
        const gbi_device_set allowed = latest == &automatic ? launch->kernel->permitted : matching;
        launch->candidates |= newcomers & allowed & launch->kernel->runnable;
    }
}

void gbi_unplace(gbi_task *task)
{
    if (task->device != NULL) {
        gbi_window_leave(task);
        gbi_unload_card(task);
        task->device = NULL;
    }
}

void gbi_rule_out(gbi_task *task, gb_device *device, gbi_failure *excuse)
{
    gbi_launch *launch = &task->as.launch;
    gbi_unplace(task);
    launch->candidates &= ~device->bit;
    launch->may_fall_back = launch->may_fall_back && !gbi_is_cpu(device);
    gbi_failure_replace(&launch->excuse, excuse);
    gbi_log(&device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_INFO, "'%s' cannot run on %s: %s",
            launch->kernel->id, device->selector, excuse->sentence);
}

/* Why a candidate has become impossible since the launch was submitted, or NULL. */
static gbi_failure *obstacle_on(const gb_kernel *kernel, const gb_device *device)
{
    if (device->loss != NULL) {
        return device->loss;
    }
    return kernel->broken & device->bit ? kernel->programs[device->index]->failure : NULL;
}

gbi_device_set gbi_able_devices(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    const gbi_devices *devices = task->scheduler->devices;
    const gbi_device_set refused = gbi_refused_devices(task);
    gbi_device_set possible = launch->candidates & ~refused & ~launch->kernel->broken;
    const gbi_device_set sound = possible & gbi_sound_devices(devices);
    if (sound != 0) {
        return sound;
    }
    for (gbi_device_set rest = possible; rest != 0; rest &= rest - 1) {
        const gb_device *device = devices->all[gbi_first_index(rest)];
        possible &= device->loss != NULL ? ~device->bit : possible;
    }
    if (launch->may_fall_back && !(refused & GBI_CPU_BIT) &&
        (possible == 0 || (devices->usable & GBI_CPU_BIT))) {
        return GBI_CPU_BIT;
    }
    return possible & devices->usable ? possible & devices->usable : possible;
}

/* It is left with no device. One that is lost stays a candidate until now, since it may be back. */
static void give_up(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    for (gbi_device_set rest = launch->candidates; rest != 0; rest &= rest - 1) {
        gb_device *device = task->scheduler->devices->all[gbi_first_index(rest)];
        gbi_failure *obstacle = obstacle_on(launch->kernel, device);
        if (obstacle != NULL) {
            gbi_rule_out(task, device, gbi_failure_retain(obstacle));
        }
    }
    if (gbi_refused_devices(task) &
        (launch->candidates | (launch->may_fall_back ? GBI_CPU_BIT : 0))) {
        task->failure = gbi_failure_capture(refuse_cpu(launch));
    } else if (launch->excuse != NULL) {
        task->failure = gbi_failure_retain(launch->excuse);
    } else {
        gbi_task_fail(task, GBI_FAIL(GB_ERROR_NO_DEVICE, "no device is left that can run '%s'",
                                     launch->kernel->id));
    }
    gbi_make_ready(task);
}

static void assign(gbi_task *task, gbi_program *program, const char *why)
{
    gbi_launch *launch = &task->as.launch;
    gb_device *device = program->device;
    gbi_basis basis = GBI_GUESSED;
    const double usual_ns = gbi_usual_ns(program, launch->work, launch->items, &basis);
    task->device = device;
    launch->program = program;
    launch->command.as.launch.kernel = program->loaded.kernel;
    launch->predicted_ns = gbi_whole_ns(usual_ns * gbi_slowdown(device));
    /* One whose last run was long is timed, and kept off the caller's thread, until that is
     * settled. */
    launch->is_tiny = basis == GBI_MEASURED && launch->predicted_ns < TINY_NS &&
                      program->timings[gbi_size_class(launch->work)].doubt * usual_ns < TINY_NS;
    if (launch->is_tiny && gbi_is_cpu(device) && task->scheduler->devices->count > 1) {
        launch->is_tiny = gbi_copy_cost_ns(task, device) == 0;
    }
    gbi_load_card(task, gbi_whole_ns(usual_ns));
    if (gbi_log_wanted(&device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_DEBUG)) {
        gbi_log(&device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_DEBUG,
                "placed '%s' on %s, expecting %llu ns: %s", launch->kernel->id, device->selector,
                (unsigned long long)launch->predicted_ns, why);
    }
}

static void accept_choice(gbi_task *task, const gbi_choice *choice, gbi_device_set set)
{
    gbi_launch *launch = &task->as.launch;
    assign(task, choice->program, choice->why);
    if (launch->excuse != NULL || !(launch->candidates & task->device->bit)) {
        launch->booking.has_fallen_back = true;
    }
    if (launch->candidates == 0) {
        launch->may_fall_back = false;
        launch->candidates = GBI_CPU_BIT;
    }
    if ((set & (set - 1)) != 0) {
        gbi_record_choice(task, choice);
    }
    /* After a trial its buffers must be free to go back, and it must not be moved itself. */
    launch->booking.is_trial = choice->is_trial;
    if (!choice->is_trial && task->scheduler->devices->count > 1) {
        gbi_record_moves(task);
    }
    gbi_record_use(task);
}

bool gbi_move(gbi_task *task, gbi_program *program)
{
    gb_launch_command *command = &task->as.launch.command.as.launch;
    const gb_launch_command before = *command;
    if (gbi_check_fit(task, program) != GB_OK) {
        *command = before;
        return false;
    }
    gbi_unplace(task);
    assign(task, program, "it should now finish first");
    gbi_record_moves(task);
    return true;
}

bool gbi_place(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    for (gbi_device_set set; (set = gbi_eligible_devices(task)) != 0;) {
        const gbi_device_set loaded = set & launch->kernel->loaded;
        gbi_choice choice = gbi_choose(task, set);
        gbi_program *program = choice.program;
        gb_status status = gbi_check_fit(task, program);
        if (status == GB_OK && !(program->device->bit & loaded)) {
            if (loaded != 0 && !(set & launch->part.home)) {
                /* Later launches get the better device, and this one does not wait for it. */
                gbi_load_when_worthwhile(task->scheduler, program);
                gbi_trace_adopt_compiles(task);
                choice = gbi_choose(task, loaded);
                status = gbi_check_fit(task, choice.program);
            } else if ((status = gbi_load(task->scheduler, program)) == GB_OK) {
                gbi_trace_adopt_compiles(task);
                gbi_trace_wait(task, GBI_WAIT_COMPILE);
                gbi_park(task, &program->waiting_tasks);
                return false;
            }
        }
        if (status == GB_OK) {
            accept_choice(task, &choice, set);
            return true;
        }
        gbi_rule_out(task, choice.program->device, gbi_failure_capture(status));
        if (launch->candidates == 0) {
            launch->candidates = launch->reserves;
            launch->reserves = 0;
        }
    }
    give_up(task);
    return false;
}
