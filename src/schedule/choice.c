/* Compares the devices that could run a launch, by the policy's strategy. */
#include "schedule/choice.h"

#include "device/score.h"

/* What `prefer_gpu` takes for a near-tie once the CPU's time is no guess. */
#define MEASURED_NEAR_TIE 1.04

/* A device is tried when others have had this many times what the trial should cost. The figure
 * doubles with each trial that it loses. It starts low where the device may have had bad luck, and
 * stays low for one that has slowed down, which may recover at any time. */
enum {
    UNMEASURED_PATIENCE = 16,
    UNSTEADY_PATIENCE = 4,
    SLOWED_PATIENCE = 32,
    STEADY_PATIENCE = 64,
    MOST_PATIENCE = 256
};
#define MOST_TRIALS 8

/* A trial should take no more than this many times the best time, unless it is brief. */
#define LONGEST_TRIAL_RATIO 8
#define BRIEF_TRIAL_NS 1e6

/* A lone measurement shorter than this may be all delay on a busy host. */
#define LONGEST_HICCUP_NS 16000000

/* What a trial is charged for compiling, and perhaps opening a device, in the background. */
#define LOAD_NS 2e6

gbi_forecast gbi_forecast_after(const gbi_task *task, const gbi_program *program, uint64_t queue_ns)
{
    const gbi_launch *launch = &task->as.launch;
    const gb_device *device = program->device;
    for (gbi_device_set rest = task->unfinished != 0 ? task->predecessor_devices & ~device->bit : 0;
         rest != 0; rest &= rest - 1) {
        const gb_device *other = task->scheduler->devices->all[gbi_first_index(rest)];
        queue_ns = gbi_max(queue_ns, gbi_committed_ns(other) + other->speeds.launch_ns);
    }
    gbi_forecast forecast = {.queue_ns = queue_ns, .copy_ns = gbi_copy_cost_ns(task, device)};
    forecast.run_ns = gbi_whole_ns(
        gbi_usual_ns(program, launch->work, launch->items, &forecast.basis) * gbi_slowdown(device));
    const uint64_t own_ns = forecast.copy_ns + forecast.run_ns;
    forecast.finish_ns = queue_ns + own_ns;

    const double near_tie = forecast.basis == GBI_MEASURED ? MEASURED_NEAR_TIE : GBI_NEAR_TIE;
    const double bias = !gbi_is_gpu(device) && device->context->policy->prefer_gpu ? near_tie : 1;
    /* The more often a device fails, the more it takes to get one good result from it. */
    const double tries = 1.05 / (1.05 - device->error_rate);
    const double rank = (double)(int64_t)queue_ns + (double)(int64_t)own_ns * bias * tries;
    /* A time measured in large batches is less than a lone launch can take. */
    const double least = (double)(int64_t)device->speeds.launch_ns;
    forecast.rank = rank > least ? rank : least;
    return forecast;
}

/* The program for the first device of `rest`, unless `set` has a better route to its card. */
static gbi_program *route_of(const gbi_task *task, gbi_device_set rest, gbi_device_set set)
{
    gbi_program *program = task->as.launch.kernel->programs[gbi_first_index(rest)];
    return gbi_card_route(program->device->card, set) == program->device ? program : NULL;
}

gbi_program *gbi_earliest_of(const gbi_task *task, gbi_device_set set, gbi_forecast *forecast)
{
    gbi_balancer *balancer = &task->scheduler->balancer;
    balancer->is_comparing = true;
    balancer->instant_ns = 0;
    gbi_program *best = NULL;
    for (gbi_device_set rest = set; rest != 0; rest &= rest - 1) {
        gbi_program *program = route_of(task, rest, set);
        if (program == NULL ||
            (best != NULL && forecast->rank <= (double)program->device->speeds.launch_ns)) {
            continue;
        }
        const gbi_forecast own = gbi_forecast_on(task, program);
        if (best == NULL || own.rank < forecast->rank) {
            best = program;
            *forecast = own;
        }
    }
    balancer->is_comparing = false;
    return best;
}

static gbi_timing *timing_for(const gbi_task *task, gbi_program *program)
{
    return &program->timings[gbi_size_class(task->as.launch.work)];
}

/* A remembered time may be stale, and a scaled one may be mostly overhead. Neither must keep a
 * device from a trial that it would get if nothing were known. */
static gbi_forecast hopeful_forecast(const gbi_task *task, const gbi_program *program)
{
    const gbi_launch *launch = &task->as.launch;
    gbi_forecast forecast = gbi_forecast_on(task, program);
    if (forecast.basis != GBI_MEASURED) {
        const double guess_ns = gbi_guess_ns(program, launch->work, launch->items);
        forecast.run_ns =
            gbi_min(forecast.run_ns, gbi_whole_ns(guess_ns * gbi_slowdown(program->device)));
    }
    return forecast;
}

/* Whether the device could beat `best_ns` if its prediction were wrong, and finding out is cheap.
 */
static bool is_worth_trying(const gbi_timing *timing, const gb_device *device,
                            const gbi_forecast *forecast, uint64_t best_ns)
{
    const bool may_be_bad_luck = forecast->basis == GBI_MEASURED && timing->trials < 2;
    const double usual_ns = (double)forecast->run_ns / gbi_slowdown(device);
    return device->speeds.launch_ns + forecast->copy_ns < best_ns &&
           (may_be_bad_luck || usual_ns < BRIEF_TRIAL_NS ||
            usual_ns < LONGEST_TRIAL_RATIO * (double)best_ns);
}

static uint64_t patience_with(const gbi_timing *timing, const gb_device *device)
{
    if (timing->samples == 0) {
        return UNMEASURED_PATIENCE;
    }
    if (gbi_slowdown(device) > 1.5) {
        return gbi_min((uint64_t)UNSTEADY_PATIENCE << timing->trials, SLOWED_PATIENCE);
    }
    const uint64_t first =
        timing->steadiness < GBI_STEADY_RUNS ? UNSTEADY_PATIENCE : STEADY_PATIENCE;
    return gbi_min(first << timing->trials, MOST_PATIENCE);
}

static bool is_trial_due(const gbi_task *task, gbi_program *program, const gbi_forecast *forecast,
                         uint64_t best_ns)
{
    const gb_device *device = program->device;
    const gbi_timing *timing = timing_for(task, program);
    if (timing->has_encore && timing->samples == 1 && forecast->run_ns < LONGEST_HICCUP_NS &&
        gbi_round_trip_ns(task, device) == 0) {
        return true;
    }
    const double allowance_ns = timing->passed_over_ns / (double)patience_with(timing, device);
    const double cost_ns =
        (double)gbi_max(forecast->run_ns, best_ns) + (gbi_seems_ready(program) ? 0 : LOAD_NS);
    return allowance_ns >= cost_ns &&
           allowance_ns >= cost_ns + (double)gbi_round_trip_ns(task, device);
}

static gbi_choice choose_earliest(const gbi_task *task, gbi_device_set set)
{
    gbi_forecast best = {0};
    gbi_choice choice = {.program = gbi_earliest_of(task, set, &best),
                         .why = "it should finish first"};
    choice.own_ns = best.copy_ns + best.run_ns;
    const gbi_device_set others =
        best.basis == GBI_MEASURED ? set & ~choice.program->device->bit : 0;
    for (gbi_device_set rest = others; rest != 0; rest &= rest - 1) {
        gbi_program *program = route_of(task, rest, set);
        if (program == NULL || gbi_queue_depth(program->device) != 0 ||
            program->device->speeds.launch_ns >= choice.own_ns) {
            continue;
        }
        const gbi_forecast forecast = hopeful_forecast(task, program);
        if (!is_worth_trying(timing_for(task, program), program->device, &forecast,
                             choice.own_ns)) {
            continue;
        }
        if (is_trial_due(task, program, &forecast, choice.own_ns)) {
            return (gbi_choice){.program = program,
                                .is_trial = true,
                                .own_ns = forecast.run_ns,
                                .why = forecast.basis == GBI_MEASURED
                                           ? "it is due to be measured again"
                                           : "it has yet to be measured at this size"};
        }
        choice.passed_over |= program->device->bit;
    }
    return choice;
}

/* Round-robin takes the card whose turn is longest ago. So does least-queued, among equals. */
static gbi_program *next_in_turn(const gbi_task *task, gbi_device_set set, bool by_depth)
{
    gbi_program *best = NULL;
    uint64_t least_depth = 0;
    uint64_t oldest_turn = 0;
    for (gbi_device_set rest = set; rest != 0; rest &= rest - 1) {
        gbi_program *program = route_of(task, rest, set);
        if (program == NULL) {
            continue;
        }
        const uint64_t depth = by_depth ? gbi_queue_depth(program->device) : 0;
        const uint64_t turn = gbi_workload_of(program->device)->turn;
        if (best == NULL || depth < least_depth || (depth == least_depth && turn < oldest_turn)) {
            best = program;
            least_depth = depth;
            oldest_turn = turn;
        }
    }
    return best;
}

gbi_choice gbi_choose(const gbi_task *task, gbi_device_set set)
{
    const gbi_launch *launch = &task->as.launch;
    const bool is_alone = (set & (set - 1)) == 0;
    if ((set & launch->part.home) &&
        !(launch->part.is_step && is_alone && !launch->booking.is_trial)) {
        return (gbi_choice){.program = launch->kernel->programs[gbi_first_index(launch->part.home)],
                            .is_trial = launch->part.is_step && launch->booking.is_trial,
                            .why = launch->part.is_step ? "the rest of its plan runs there"
                                                        : "its share of the buffers is kept there"};
    }
    if (is_alone) {
        return (gbi_choice){.program = launch->kernel->programs[gbi_first_index(set)],
                            .why = "it is the only candidate"};
    }
    switch (task->scheduler->context->policy->placement.strategy) {
    case GBI_ROUND_ROBIN:
        return (gbi_choice){.program = next_in_turn(task, set, false), .why = "it is next in turn"};
    case GBI_LEAST_QUEUED:
        return (gbi_choice){.program = next_in_turn(task, set, true),
                            .why = "it has the fewest launches queued"};
    default:
        return choose_earliest(task, set);
    }
}

void gbi_record_choice(const gbi_task *task, const gbi_choice *choice)
{
    gbi_program *chosen = choice->program;
    gbi_workload_of(chosen->device)->turn = ++task->scheduler->balancer.turn;
    /* Bytes that have been copied to a device may as well have two measured runs there. Nor is a
     * trial used up by a first run on a device, which is not measured. */
    gbi_timing *timing = timing_for(task, chosen);
    const bool is_cpu = gbi_is_cpu(chosen->device);
    timing->has_encore =
        choice->is_trial
            ? !timing->has_encore && gbi_round_trip_ns(task, chosen->device) > choice->own_ns
            : timing->samples == 0 && !is_cpu && task->uses.count != 0;
    if (!(choice->is_trial && timing->has_encore) && (chosen->runs != 0 || is_cpu)) {
        timing->passed_over_ns = 0;
        timing->trials = choice->is_trial ? (uint8_t)gbi_min(timing->trials + 1U, MOST_TRIALS) : 0;
    }
    for (gbi_device_set rest = choice->passed_over; rest != 0; rest &= rest - 1) {
        timing_for(task, chosen->kernel->programs[gbi_first_index(rest)])->passed_over_ns +=
            (float)choice->own_ns;
    }
}
