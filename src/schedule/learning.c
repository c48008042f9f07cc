/* Learns from what launches did cost: about their kernels, and about their devices.
 *
 * A run that is far from its prediction has one of three causes. Noise does not repeat, so a
 * surprise counts when later runs confirm it. Other value arguments may mean other work, so then
 * the kernel's time becomes a mean. And if a kernel that was steady now takes longer over the same
 * arguments, it is the device that has slowed, for every kernel. */
#include "schedule/learning.h"

#include "schedule/backlog.h"

/* A run within this factor of its prediction is no surprise. */
#define SURPRISE 1.5

/* A busy host can delay a few runs in a row by milliseconds each. So a slowdown is believed after
 * two runs only if they were long, and otherwise after several. */
#define CONVINCING_RUNS 8
#define CONVINCING_NS 16e6

/* Shorter runs say more about the host and the driver than about the device. */
#define WITNESS_NS 200e3

#define LONGEST_MEAN 16

/* A program's `indifference` goes up by one for each run with new values that is no surprise. */
enum { INDIFFERENT = 6, MOST_INDIFFERENT = 12, INDIFFERENCE_LOST = 3 };

/* New values that change a run's time by this factor are remembered, until so many runs with new
 * values have been no surprise. */
#define WILD_RATIO 8
#define TAMING_RUNS 16

/* FNV-1a. */
static uint32_t hash_values(const gbi_launch *launch)
{
    const gbi_signature *signature = &launch->kernel->signature;
    uint32_t hash = 2166136261U;
    for (uint32_t i = 0; i < signature->count; i++) {
        const gb_backend_param *param = &signature->params[i];
        for (uint32_t k = 0; param->kind == GB_ARG_VALUE && k < param->size_bytes; k++) {
            hash = (hash ^ (uint8_t)launch->block[param->block_offset + k]) * 16777619U;
        }
    }
    return hash;
}

static gbi_timing *timing_of(const gbi_launch *launch)
{
    return &launch->program->timings[gbi_size_class(launch->work)];
}

bool gbi_is_like_past_runs(const gbi_launch *launch)
{
    return launch->program->indifference >= INDIFFERENT ||
           timing_of(launch)->values == hash_values(launch);
}

/* Puts as much of `ratio` down to the device as it can bear, and gives the rest. */
static double blame_device(const gb_device *device, double ratio)
{
    const double before = gbi_slowdown(device);
    const double after = before * ratio > 1 ? before * ratio : 1;
    gbi_workload_of(device)->lag = after - 1;
    if (after > before * 2 || before > after * 2) {
        gbi_log(&device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_INFO,
                "%s now runs at %d%% of its usual speed", device->selector, (int)(100 / after));
    }
    return ratio * before / after;
}

/* These two give the factor by which the kernel's own time is to change. */

static double weigh_agreement(gbi_timing *timing, const gb_device *device, double ratio,
                              bool is_telling)
{
    const double step = 1 + (ratio - 1) / 4;
    const bool is_slowed = gbi_slowdown(device) > 1;
    timing->doubt = 0;
    timing->steadiness = (uint8_t)gbi_min(timing->steadiness + 1U, GBI_STEADY_RUNS);
    timing->has_blamed_device = timing->has_blamed_device && gbi_slowdown(device) > SURPRISE;
    return is_slowed && is_telling ? blame_device(device, step) : step;
}

/* Adds a surprise to those before it, and says whether they are now to be believed. */
static bool is_confirmed(gbi_timing *timing, double ratio, double elapsed_ns)
{
    if (timing->doubt == 0) {
        timing->doubted_runs = 0;
        timing->doubted_ns = 0;
    }
    if (timing->doubt == 0 || (ratio < timing->doubt) == (ratio > 1)) {
        timing->doubt = (float)ratio;
    }
    timing->doubted_runs++;
    timing->doubted_ns += (float)elapsed_ns;
    return timing->doubted_runs >= 2 && (ratio < 1 || timing->doubted_runs >= CONVINCING_RUNS ||
                                         timing->doubted_ns >= CONVINCING_NS);
}

static double weigh_surprise(gbi_timing *timing, const gb_device *device, double ratio,
                             double elapsed_ns, bool is_telling)
{
    const bool is_steady = timing->steadiness >= GBI_STEADY_RUNS;
    const bool has_recovered = ratio < 1 && is_telling && gbi_slowdown(device) > SURPRISE;
    if (timing->doubt != 0 && (timing->doubt > 1) != (ratio > 1)) {
        timing->doubt = 0; /* a fence that was seen late, which made the next batch look short */
        return 1;
    }
    if (ratio > 1 || (is_steady && !has_recovered)) {
        if (!is_confirmed(timing, ratio, elapsed_ns)) {
            return 1;
        }
        ratio = timing->doubt;
    }
    timing->doubt = 0;
    if (has_recovered) {
        timing->has_blamed_device = false;
        return blame_device(device, ratio);
    }
    /* If it blames the device twice over, other kernels have shown that it was wrong. */
    if (ratio > 1 && is_steady && is_telling && !timing->has_blamed_device) {
        timing->has_blamed_device = true;
        return blame_device(device, ratio);
    }
    timing->steadiness = 0;
    return ratio;
}

/* For a run with new values. A mean would soon forget the rare long run among many short ones. */
static void weigh_wildness(gbi_timing *timing, double ratio, double elapsed_ns, bool agrees)
{
    if (ratio > WILD_RATIO || ratio * WILD_RATIO < 1) {
        const float longer_ns = (float)(ratio > 1 ? elapsed_ns : elapsed_ns / ratio);
        timing->wild_ns = longer_ns > timing->wild_ns ? longer_ns : timing->wild_ns;
        timing->wildness = TAMING_RUNS;
    } else if (agrees && timing->wildness != 0 && --timing->wildness == 0) {
        timing->wild_ns = 0;
    }
}

/* The kernel's usual time, which was `usual_ns` before this run. */
static double revise(const gbi_launch *launch, uint32_t values, double usual_ns, double elapsed_ns)
{
    gbi_program *program = launch->program;
    const double ratio = elapsed_ns / (usual_ns * gbi_slowdown(program->device));
    gbi_timing *timing = timing_of(launch);
    const bool agrees = ratio < SURPRISE && ratio > 1 / SURPRISE;
    const bool is_comparable = values == timing->values || program->indifference >= INDIFFERENT;
    const bool is_telling = usual_ns > WITNESS_NS;
    if (values != timing->values) {
        weigh_wildness(timing, ratio, elapsed_ns, agrees);
    }
    if (values != timing->values && agrees) {
        program->indifference += program->indifference < MOST_INDIFFERENT;
    } else if (values != timing->values) {
        program->indifference -= (uint32_t)gbi_min(program->indifference, INDIFFERENCE_LOST);
    }
    /* Every run has the same weight here, or the mean would lean toward those that are near it. The
     * first is left out if it was the longer, since it met cold caches. */
    if (!is_comparable && (timing->samples > 1 || ratio > 1)) {
        timing->steadiness = agrees ? timing->steadiness : 0;
        timing->doubt = 0;
        return usual_ns * (1 + (ratio - 1) / (double)gbi_min(timing->samples + 1U, LONGEST_MEAN));
    }
    /* A trial is the only news for a long while, and noise only ever adds time. */
    if (launch->booking.is_trial && ratio < 1) {
        timing->doubt = 0;
        timing->has_blamed_device = false;
        return usual_ns * (is_telling ? blame_device(program->device, ratio) : ratio);
    }
    return usual_ns *
           (agrees ? weigh_agreement(timing, program->device, ratio, is_telling)
                   : weigh_surprise(timing, program->device, ratio, elapsed_ns, is_telling));
}

/* What one device shows of a kernel is the best guess for those that have yet to run it. */
static void revise_guesses(const gbi_program *program, const gbi_timing *timing, double items)
{
    const gbi_speeds *speeds = &program->device->speeds;
    if (gbi_shows_intensity(timing, speeds)) {
        const double intensity = timing->ns / gbi_first_guess_ns(timing->work, items, speeds);
        program->kernel->intensity = intensity > 1 ? intensity : 1;
        program->kernel->recalled = 0;
    }
}

static void learn(const gbi_launch *launch, double elapsed_ns)
{
    gbi_program *program = launch->program;
    gbi_timing *timing = timing_of(launch);
    const uint32_t values = hash_values(launch);
    gbi_basis basis = GBI_GUESSED;
    const double usual_ns = gbi_usual_ns(program, launch->work, launch->items, &basis);
    const double slowdown = gbi_slowdown(program->device);
    const double ns = basis == GBI_MEASURED ? revise(launch, values, usual_ns, elapsed_ns)
                                            : elapsed_ns / slowdown;
    if (basis == GBI_MEASURED &&
        ns * gbi_slowdown(program->device) > usual_ns * slowdown * SURPRISE) {
        program->slowed_at_run = program->runs;
    }
    timing->ns = ns > 1 ? (float)ns : 1;
    timing->work = (float)launch->work;
    const float excess = (float)(elapsed_ns / gbi_slowdown(program->device)) / timing->ns;
    timing->excess = excess > timing->excess / 2 ? excess : timing->excess / 2;
    timing->values = values;
    timing->samples = (uint8_t)gbi_min(timing->samples + 1U, UINT8_MAX);
    program->timed_classes |= 1U << gbi_size_class(launch->work);

    revise_guesses(program, timing, launch->items);
    gbi_reprice(program->kernel);
    if (basis != GBI_MEASURED || ns > usual_ns * SURPRISE || usual_ns > ns * SURPRISE) {
        gbi_workload_of(program->device)->is_mispriced = true;
    }
}

void gbi_record_run(const gbi_launch *launch, uint64_t elapsed_ns)
{
    launch->program->runs++;
    learn(launch, (double)elapsed_ns);
}

void gbi_record_plan(gbi_program *program, double work, double items, double usual_ns,
                     uint8_t steadiness)
{
    gbi_timing *timing = &program->timings[gbi_size_class(work)];
    timing->ns = usual_ns > 1 ? (float)usual_ns : 1;
    timing->work = work > 1 ? (float)work : 1;
    timing->steadiness = steadiness;
    timing->samples = (uint8_t)gbi_min(timing->samples + 1U, UINT8_MAX);
    program->timed_classes |= 1U << gbi_size_class(work);
    if (work >= 1) {
        revise_guesses(program, timing, items);
    }
}

/* A batch has one fence, so its time is shared out in proportion to what was predicted. Where only
 * some of that was measured, the error is taken to be in the rest, which alone is learned from. */
void gbi_record_batch(const gbi_list *tasks, uint64_t elapsed_ns)
{
    double measured_ns = 0;
    double guessed_ns = 0;
    bool has_first_run = false;
    GBI_LIST_EACH (link, tasks) {
        gbi_launch *launch = &gbi_task_of_job(link)->as.launch;
        bool is_measured = false;
        launch->predicted_ns = gbi_run_cost_ns(launch, launch->program, &is_measured) + 1;
        *(is_measured ? &measured_ns : &guessed_ns) += (double)launch->predicted_ns;
        has_first_run |= launch->program->runs++ == 0;
    }
    /* Drivers finish compiling during a kernel's first launch. */
    if (has_first_run || tasks->first == NULL) {
        return;
    }
    const double spare_ns = (double)elapsed_ns - measured_ns;
    const double ratio = guessed_ns != 0 && spare_ns > guessed_ns
                             ? spare_ns / guessed_ns
                             : (double)elapsed_ns / (measured_ns + guessed_ns);
    const uint32_t batch = ++gbi_task_of_job(tasks->first)->scheduler->balancer.batch_count;
    GBI_LIST_EACH (link, tasks) {
        const gbi_launch *launch = &gbi_task_of_job(link)->as.launch;
        gbi_timing *timing = timing_of(launch);
        if (timing->batch != batch && (guessed_ns == 0 || timing->samples == 0)) {
            timing->batch = batch;
            learn(launch, ratio * (double)launch->predicted_ns);
        }
    }
}

size_t gbi_timings_export(const gbi_program *program, gbi_timing_record records[GBI_SIZE_CLASSES])
{
    size_t count = 0;
    for (size_t i = 0; i < GBI_SIZE_CLASSES; i++) {
        const gbi_timing *timing = &program->timings[i];
        if (timing->samples != 0) {
            records[count++] = (gbi_timing_record){timing->work, timing->ns};
        }
    }
    return count;
}

void gbi_timings_recall(gbi_program *program, const gbi_timing_record *records, size_t count)
{
    for (const gbi_timing_record *record = records; record != records + count; record++) {
        /* Written so that a NaN fails. */
        if (!(record->work >= 1 && record->work <= 0x1p100 && record->ns >= 1 &&
              record->ns <= 0x1p100)) {
            continue;
        }
        const int class = gbi_size_class(record->work);
        if (!(program->timed_classes >> class & 1)) {
            program->timings[class].work = record->work;
            program->timings[class].ns = record->ns;
            program->timed_classes |= 1U << class;
            program->kernel->recalled |= program->device->bit;
        }
    }
    gbi_reprice(program->kernel);
}
