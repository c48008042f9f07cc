/* Says of each device whether a launch could go there, and when it would finish or why not. */
#include "schedule/verdict.h"

#include "schedule/venue.h"

#include <math.h>

/* What the caller and the policy allow. */
typedef struct permission {
    gbi_selector selector;
    const gb_kernel *ruled;
    gbi_device_set allowed;
    bool may_fall_back;
} permission;

static void give(gbi_verdict *verdict, gb_verdict kind, const char *reason)
{
    verdict->info.verdict = kind;
    verdict->info.reason = reason;
}

/* The reason is the sentence that goes with `status`. */
static void give_sentence(gbi_verdict *verdict, gb_verdict kind, gb_status status)
{
    verdict->sentence = gbi_failure_capture(status);
    give(verdict, kind, verdict->sentence->sentence);
}

#define GIVE(verdict, kind, ...)                                                                   \
    give_sentence(verdict, kind, gb_fail(GB_ERROR_NO_DEVICE, __VA_ARGS__))

static bool is_in_rule(const gbi_kernel_rule *rule, const gb_device *device)
{
    for (size_t i = 0; i < rule->devices.count; i++) {
        if (gbi_selector_matches(&rule->devices.items[i], &device->identity)) {
            return true;
        }
    }
    return false;
}

/* For a usable device that the launch is not allowed. */
static void say_who_forbids(const permission *given, const gb_device *device, gbi_verdict *verdict)
{
    const gbi_kernel_rule *rule =
        given->selector.kind == GBI_SELECT_AUTO ? given->ruled->rule : NULL;
    if (!gbi_selector_matches(&given->selector, &device->identity)) {
        GIVE(verdict, GB_VERDICT_SELECTOR, "the selector '%s' does not match it",
             given->selector.text);
    } else if (rule != NULL && !is_in_rule(rule, device)) {
        GIVE(verdict, GB_VERDICT_POLICY, "the policy's rule for '%s' in `kernels` leaves it out",
             rule->id);
    } else if (device->unused_reason == NULL && given->ruled->portable.is_debug) {
        give(verdict, GB_VERDICT_NO_VARIANT, "the kernel has -g, whose checks only the CPU makes");
    } else {
        GIVE(verdict, GB_VERDICT_POLICY, "%s",
             device->unused_reason != NULL ? device->unused_reason : "the policy leaves it out");
    }
}

/* Gives a verdict only if the launch could not run there whatever became of the other devices. */
static void find_obstacle(gbi_task *task, const permission *given, const gb_device *device,
                          gbi_verdict *verdict)
{
    const gbi_launch *launch = &task->as.launch;
    const gb_kernel *kernel = launch->kernel;
    const gbi_program *program = kernel->programs[device->index];
    const bool is_fallback = gbi_is_cpu(device) && given->may_fall_back;
    if (device->loss != NULL) {
        give_sentence(verdict, GB_VERDICT_LOST, gbi_failure_raise(device->loss));
    } else if (!(task->scheduler->devices->usable & device->bit)) {
        GIVE(verdict, GB_VERDICT_POLICY, "%s", device->unused_reason);
    } else if (!(given->allowed & device->bit) && !is_fallback) {
        say_who_forbids(given, device, verdict);
    } else if (program == NULL) {
        GIVE(verdict, GB_VERDICT_NO_VARIANT, "'%s' has no variant that runs on it", kernel->id);
    } else if (kernel->broken & device->bit) {
        give_sentence(verdict, GB_VERDICT_DOES_NOT_COMPILE, gbi_failure_raise(program->failure));
    } else if (gbi_refused_devices(task) & device->bit) {
        give(verdict, GB_VERDICT_SUSPECT,
             "the kernel was in flight when a device faulted or hung, so it runs here only if "
             "a selector names this device");
    } else {
        const gb_status status = gbi_check_fit(task, program);
        if (status != GB_OK) {
            give_sentence(verdict,
                          status == GB_ERROR_OUT_OF_MEMORY ? GB_VERDICT_MEMORY : GB_VERDICT_LIMIT,
                          status);
        }
    }
}

static void predict(const gbi_task *task, gb_verdict_info *info)
{
    static const gb_basis bases[] = {[GBI_GUESSED] = GB_BASIS_GUESSED,
                                     [GBI_SCALED] = GB_BASIS_SCALED,
                                     [GBI_REMEMBERED] = GB_BASIS_REMEMBERED,
                                     [GBI_MEASURED] = GB_BASIS_MEASURED};
    const gb_kernel *kernel = task->as.launch.kernel;
    const gbi_forecast forecast = gbi_forecast_on(task, kernel->programs[info->device->index]);
    info->basis = bases[forecast.basis];
    info->queue_ns = forecast.queue_ns;
    info->copy_ns = forecast.copy_ns;
    info->run_ns = forecast.run_ns;
    info->finish_ns = forecast.finish_ns;
}

/* For a device with no obstacle. `route` is the one that the launch would take to its card. */
static void weigh(const gbi_task *task, const gb_device *route, gbi_verdict *verdict)
{
    const gb_device *device = verdict->info.device;
    if (route == device) {
        give(verdict, GB_VERDICT_POSSIBLE, "");
        predict(task, &verdict->info);
    } else if (task->scheduler->devices->tripped & device->bit) {
        give(verdict, GB_VERDICT_FAILING,
             "it has been failing, and gets only work that has nowhere else to go");
    } else if (route != NULL) {
        GIVE(verdict, GB_VERDICT_OTHER_ROUTE, "it is the same card as %s, which is preferred",
             route->selector);
    } else if (gbi_able_devices(task) & device->bit) {
        const gbi_gauge *gauge = &device->context->meter->gauges[device->card->index];
        GIVE(verdict, GB_VERDICT_BUSY,
             "other programs are using %d%% of it, which is busy by `sharing.busy_threshold`",
             (int)lround(100 * gauge->judgement.outside));
    } else {
        give(verdict, GB_VERDICT_FALLBACK, "it is used only if no other device is left");
        predict(task, &verdict->info);
    }
}

/* As gbi_place does, it takes a device that is ready over a better one that is not. */
static gb_device *choose(const gbi_task *task, gbi_device_set set, gbi_verdict *verdicts)
{
    const gbi_device_set ready = set & task->as.launch.kernel->loaded;
    const char *why = NULL;
    gb_device *best = gbi_would_choose(task, set, &why)->device;
    const bool waits = ready == 0 || ((ready | task->as.launch.part.home) & best->bit);
    gb_device *chosen = !waits ? gbi_would_choose(task, ready, &why)->device : best;
    gbi_verdict *verdict = &verdicts[chosen->index];
    gbi_failure_replace(&verdict->sentence, NULL);
    predict(task, &verdict->info);
    if (chosen != best) {
        give(&verdicts[best->index], GB_VERDICT_POSSIBLE,
             "the launch would start compiling the kernel for it, for later launches");
        GIVE(verdict, GB_VERDICT_CHOSEN, "%s, which would be chosen, has yet to compile the kernel",
             best->selector);
    } else {
        give(verdict, GB_VERDICT_CHOSEN, why);
    }
    return chosen;
}

static void give_excuse(const gbi_venue *venue, gbi_verdict *verdict)
{
    const gb_status status = venue->excuse->status;
    const gb_verdict kind = status == GB_ERROR_COMPILE         ? GB_VERDICT_DOES_NOT_COMPILE
                            : status == GB_ERROR_OUT_OF_MEMORY ? GB_VERDICT_MEMORY
                            : status == GB_ERROR_LIMIT         ? GB_VERDICT_LIMIT
                                                               : GB_VERDICT_NO_VARIANT;
    give_sentence(verdict, kind, gbi_failure_raise(venue->excuse));
}

/* Gives every verdict but the choice, and the devices that it is to be made among. */
static gbi_device_set judge_each(gbi_task *task, const gbi_target *target, gbi_verdict *verdicts)
{
    gbi_launch *launch = &task->as.launch;
    const gbi_devices *devices = task->scheduler->devices;
    permission given = {.ruled = target->ruled != NULL ? target->ruled : launch->kernel};
    (void)gbi_selector_parse(target->selector != NULL ? target->selector : "auto", &given.selector);
    (void)gbi_allowed_devices(task->scheduler, launch->kernel, target, &given.allowed,
                              &given.may_fall_back);
    const gbi_device_set unfit =
        launch->kernel->plan != NULL && target->venue != NULL ? target->venue->unfit : 0;
    gbi_device_set clear = 0;
    for (uint32_t i = 0; i < devices->count; i++) {
        gb_device *device = devices->all[i];
        verdicts[i] = (gbi_verdict){
            .info = {.device = device, .is_ready = (launch->kernel->loaded & device->bit) != 0}};
        find_obstacle(task, &given, device, &verdicts[i]);
        if (verdicts[i].info.reason == NULL && (unfit & device->bit)) {
            give_excuse(target->venue, &verdicts[i]);
        }
        clear |= verdicts[i].info.reason == NULL ? device->bit : 0;
    }
    launch->candidates = clear & given.allowed;
    launch->may_fall_back = (clear & ~given.allowed & GBI_CPU_BIT) != 0;
    const gbi_device_set eligible = gbi_eligible_devices(task);
    for (gbi_device_set rest = clear; rest != 0; rest &= rest - 1) {
        gbi_verdict *verdict = &verdicts[gbi_first_index(rest)];
        weigh(task, gbi_card_route(verdict->info.device->card, eligible), verdict);
    }
    return eligible;
}

/* The step goes where its plan does, so it is given the verdicts and times of the whole plan. */
static gb_device *judge_plan(const gbi_task *step, const gbi_target *target, gbi_verdict *verdicts)
{
    const gbi_venue *venue = target->venue;
    gb_device *chosen = venue->device;
    const gb_kernel *plan = venue->whole->as.launch.kernel;
    (void)judge_each(venue->whole, target, verdicts);
    GBI_EACH_DEVICE (i, plan->runnable & ~venue->unready) {
        verdicts[i].info.is_ready = gbi_seems_ready(plan->programs[i]);
    }
    gbi_verdict *verdict = &verdicts[chosen->index];
    gbi_failure_replace(&verdict->sentence, NULL);
    predict(venue->whole, &verdict->info);
    verdict->info.is_ready = (step->as.launch.kernel->loaded & chosen->bit) != 0;
    if (venue->awaited != NULL && venue->awaited != chosen) {
        give(&verdicts[venue->awaited->index], GB_VERDICT_POSSIBLE,
             "the launch would start compiling the plan's steps for it, for later launches");
        GIVE(verdict, GB_VERDICT_CHOSEN,
             "%s, which would be chosen, has yet to compile the plan's steps",
             venue->awaited->selector);
    } else {
        GIVE(verdict, GB_VERDICT_CHOSEN, "for the plan as a whole %s", venue->choice.why);
    }
    return chosen;
}

gb_device *gbi_judge(gbi_task *task, const gbi_target *target, gbi_verdict *verdicts)
{
    const gbi_venue *venue = target->venue;
    if (venue != NULL && venue->choice.why != NULL && !(venue->unfit & target->home) &&
        (task->as.launch.candidates & target->home) &&
        gbi_check_fit(task, task->as.launch.kernel->programs[venue->device->index]) == GB_OK) {
        return judge_plan(task, target, verdicts);
    }
    const gbi_device_set eligible = judge_each(task, target, verdicts);
    return eligible != 0 ? choose(task, eligible, verdicts) : NULL;
}
