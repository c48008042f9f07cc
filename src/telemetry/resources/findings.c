/* Judges from a survey what is being wasted, and says so in words. */
#include "telemetry/resources/findings.h"

#include "base/text.h"
#include "telemetry/resources/words.h"

/* A spell is no accident of one sample once it is this long, and matters as this share of a run, or
 * in any run from a minute on. */
#define SHORTEST_SPELL_SECONDS 0.5
#define LEAST_SHARE_OF_RUN 0.1
#define LONG_SPELL_SECONDS 60

/* A shorter run is mostly its start. */
#define SHORTEST_IDLE_SECONDS 3

#define IDLE_SHARE_OF_CORES 0.6
#define FEWEST_IDLE_CORES 0.75
#define IDLE_GPU 0.1
#define BUSY_GPU 0.5

#define SHORTEST_COPYING_SECONDS 0.25
#define LEAST_COPYING_SHARE 0.2

#define NEARLY_FULL 0.9

/* A silence must be long, and far longer than those that the job has come out of. */
#define SHORTEST_SILENCE_SECONDS 30
#define TIMES_EARLIER_SILENCE 4
#define SPINNING_CORES 0.1

/* `gpu` is NULL for the process's own. `tell` writes the sentence and gives the advice. */
typedef struct rule {
    const char *kind;
    bool (*holds)(const gbi_survey *survey, const gbi_gpu *gpu);
    const char *(*tell)(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu);
    gbi_finding_scope scope;
} rule;

static bool matters(const gbi_spell *spell, const gbi_survey *survey)
{
    return spell->samples >= 2 && spell->seconds >= SHORTEST_SPELL_SECONDS &&
           spell->seconds >=
               fmin(LEAST_SHARE_OF_RUN * gbi_survey_seconds(survey), LONG_SPELL_SECONDS);
}

static void put_spell(FILE *out, const gbi_spell *spell, const gbi_survey *survey)
{
    fprintf(out, " for %s, %s of the run", gbi_as_seconds(spell->seconds).text,
            gbi_as_percent(spell->seconds / gbi_survey_seconds(survey)).text);
}

static void put_gpu(FILE *out, const gbi_gpu *gpu)
{
    fprintf(out, "%s (", gpu->latest.selector);
    gbi_put_name(out, gpu->latest.name, GBI_AS_PROSE);
    fputc(')', out);
}

static bool is_crowded(const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    return matters(&survey->crowded, survey);
}

static const char *tell_crowded(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    const gbi_crowd *crowd = &survey->worst_crowd;
    const uint32_t room = gbi_core_set_count(&crowd->cores);
    fprintf(out, "%u busy threads (", crowd->thread_count);
    for (size_t i = 0; i < gbi_min(crowd->thread_count, GBI_NAMED_IN_CROWD); i++) {
        fputs(i != 0 ? ", " : "", out);
        gbi_put_name(out, crowd->names[i], GBI_AS_PROSE);
    }
    fprintf(out, "%s) were crowded on core%s ",
            crowd->thread_count > GBI_NAMED_IN_CROWD ? " and more" : "", room > 1 ? "s" : "");
    gbi_core_set_put(out, &crowd->cores);
    put_spell(out, &survey->crowded, survey);
    if (room < crowd->allowed_count) {
        fprintf(out, ", though the process may use %u cores.", crowd->allowed_count);
        return "Give each busy thread a core of its own: look at OMP_PROC_BIND and OMP_PLACES, and "
               "at the affinity that threads inherit from the one that starts them.";
    }
    fputs(". The process may use no others.", out);
    return "Start fewer threads (OMP_NUM_THREADS, cpu.threads), or give the process more cores "
           "(taskset, mpirun --bind-to, srun --cpus-per-task).";
}

static bool is_throttled(const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    return matters(&survey->throttled, survey);
}

static const char *tell_throttled(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    fprintf(out, "The process was throttled by its cgroup's CPU quota of %s cores",
            gbi_as_cores(survey->throttling_quota_cores).text);
    put_spell(out, &survey->throttled, survey);
    fputc('.', out);
    return "Raise the quota (docker --cpus, a pod's CPU limit), or run no more busy threads than "
           "it has cores.";
}

static bool is_full(const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    const gbi_cgroup_memory *fullest = &survey->fullest;
    return fullest->limit_bytes != 0 &&
           (double)fullest->used_bytes >= NEARLY_FULL * (double)fullest->limit_bytes;
}

static const char *tell_full(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    const double used = (double)survey->fullest.used_bytes;
    const double limit = (double)survey->fullest.limit_bytes;
    fprintf(
        out,
        "Memory came near its limit: %s was in use, %s of the %s's %s. This process held up to %s.",
        gbi_as_size(used).text, gbi_as_percent(used / limit).text,
        survey->is_fullest_in_cgroup ? "cgroup" : "machine", gbi_as_size(limit).text,
        gbi_as_size(survey->machine.resident_bytes.max).text);
    return "At the limit the kernel swaps or kills. Ask for more (docker --memory, srun --mem), "
           "release buffers sooner, or lower recovery.journal_limit.";
}

/* By its sensor where it has one, since other code and other ranks may use the card too. */
static const gbi_figure *use_of(const gbi_gpu *gpu)
{
    const gbi_figure *sensed = &gpu->figures[GBI_GPU_UTILIZATION];
    return sensed->seconds >= gpu->in_use.seconds / 2 ? sensed : &gpu->in_use;
}

/* Cores that wait for a busy GPU are doing what they should. */
static bool has_idle_cores(const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        const gbi_gpu *each = &survey->gpus[i];
        if (!each->latest.is_software &&
            fmax(gbi_figure_mean(use_of(each)), gbi_figure_mean(&each->in_use)) >= BUSY_GPU) {
            return false;
        }
    }
    const gbi_machine *machine = &survey->machine;
    return machine->idle_cores.seconds >= SHORTEST_IDLE_SECONDS &&
           gbi_figure_mean(&machine->idle_cores) >=
               fmax(IDLE_SHARE_OF_CORES * gbi_figure_mean(&machine->usable_cores),
                    FEWEST_IDLE_CORES);
}

static const char *tell_idle_cores(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    const double usable = gbi_figure_mean(&survey->machine.usable_cores);
    fprintf(out, "Cores were idle: %s of the %s that the process may use, on average. It used %s.",
            gbi_as_cores(gbi_figure_mean(&survey->machine.idle_cores)).text,
            gbi_in_unit(usable, fabs(usable - round(usable)) < 0.005 ? 0 : 2, "").text,
            gbi_as_cores(gbi_figure_mean(&survey->cpu)).text);
    return "Give it more to do at once, with larger launches or more threads, or ask for fewer "
           "cores.";
}

/* A rank that comes to its end was not stuck. */
static bool is_silent(const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    const gbi_silence *silence = &survey->silence;
    return survey->place.ranks > 1 && !survey->has_ended &&
           silence->seconds >= fmax(SHORTEST_SILENCE_SECONDS,
                                    TIMES_EARLIER_SILENCE * silence->longest_before_seconds);
}

/* From outside, a thread that spins looks like one that computes. */
static const char *tell_silent(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)gpu;
    const gbi_silence *silence = &survey->silence;
    const double cores = silence->seconds > 0 ? silence->cpu_seconds / silence->seconds : 0;
    fprintf(out, "This rank has given the runtime no work for %s, ",
            gbi_as_seconds(silence->seconds).text);
    if (cores >= SPINNING_CORES) {
        fprintf(out, "but has used %s cores: it is spinning, or computing on the host.",
                gbi_as_cores(cores).text);
    } else {
        fputs("and has been idle.", out);
    }
    return "A rank that waits in MPI for another looks like this. With gb_activity_begin around "
           "each exchange, and stalls.stacks, a stall report says where it waits.";
}

static bool is_idle(const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)survey;
    const gbi_figure *use = use_of(gpu);
    return !gpu->latest.is_software && use->seconds >= SHORTEST_IDLE_SECONDS &&
           gbi_figure_mean(use) < IDLE_GPU;
}

static const char *tell_idle(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)survey;
    const gbi_figure *use = use_of(gpu);
    put_gpu(out, gpu);
    fprintf(out,
            use == &gpu->in_use ? " was idle, as far as can be told with no sensor: this runtime "
                                  "used it for %s of the time."
                                : " was idle: its utilization was %s on average.",
            gbi_as_percent(gbi_figure_mean(use)).text);
    return gpu->latest.launches == 0 ? "No launch ran there. gb_launch_explain says why one goes "
                                       "elsewhere. If it is not needed, ask for one GPU fewer."
                                     : "Feed it more: larger launches, and more of them in flight "
                                       "before each wait. Or share it between jobs.";
}

static bool is_slowed(const gbi_survey *survey, const gbi_gpu *gpu)
{
    return matters(&gpu->slowed, survey);
}

static const char *tell_slowed(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    const bool is_hot = (gpu->slowed_by & GBI_SLOWED_BY_HEAT) != 0;
    put_gpu(out, gpu);
    fprintf(out, " was throttled by %s",
            gpu->slowed_by == GBI_SLOWED_BY_HEAT ? "heat"
            : is_hot                             ? "heat or its power limit"
                                                 : "its power limit");
    put_spell(out, &gpu->slowed, survey);
    fputc('.', out);
    return is_hot ? "Check its cooling. nvidia-smi -q -d PERFORMANCE has the driver's reasons."
                  : "Its clocks were lowered to stay within that limit. nvidia-smi -q -d POWER "
                    "shows whether it can be raised.";
}

static bool is_copy_bound(const gbi_survey *survey, const gbi_gpu *gpu)
{
    const double copying = gpu->figures[GBI_GPU_COPIES].sum;
    return gpu->latest.launches != 0 && copying > gpu->figures[GBI_GPU_KERNELS].sum &&
           copying >=
               fmax(SHORTEST_COPYING_SECONDS, LEAST_COPYING_SHARE * gbi_survey_seconds(survey));
}

static const char *tell_copy_bound(FILE *out, const gbi_survey *survey, const gbi_gpu *gpu)
{
    (void)survey;
    fputs("Copies cost more than their kernels on ", out);
    put_gpu(out, gpu);
    fprintf(out, ": moving %s took %s, and the kernels %s.",
            gbi_as_size((double)gpu->latest.copied_bytes).text,
            gbi_as_seconds(gpu->figures[GBI_GPU_COPIES].sum).text,
            gbi_as_seconds(gpu->figures[GBI_GPU_KERNELS].sum).text);
    return "Keep data in buffers from one launch to the next, and read back only what is needed. "
           "Work this light may be faster on the CPU.";
}

static const rule process_rules[GBI_PROCESS_FINDINGS] = {
    {"memory_near_limit", is_full, tell_full, GBI_OF_A_SPELL},
    {"crowded_threads", is_crowded, tell_crowded, GBI_OF_A_SPELL},
    {"cpu_throttled", is_throttled, tell_throttled, GBI_OF_A_SPELL},
    {"idle_cores", has_idle_cores, tell_idle_cores, GBI_OF_THE_RUN},
    {"silent_rank", is_silent, tell_silent, GBI_OF_THE_PRESENT}};

static const rule card_rules[GBI_CARD_FINDINGS] = {
    {"copy_bound", is_copy_bound, tell_copy_bound, GBI_OF_THE_RUN},
    {"gpu_throttled", is_slowed, tell_slowed, GBI_OF_A_SPELL},
    {"idle_gpu", is_idle, tell_idle, GBI_OF_THE_RUN}};

static const rule *rule_of(size_t number)
{
    return number < GBI_PROCESS_FINDINGS
               ? &process_rules[number]
               : &card_rules[(number - GBI_PROCESS_FINDINGS) % GBI_CARD_FINDINGS];
}

static const gbi_gpu *gpu_of(const gbi_survey *survey, size_t number)
{
    return number < GBI_PROCESS_FINDINGS
               ? NULL
               : &survey->gpus[(number - GBI_PROCESS_FINDINGS) / GBI_CARD_FINDINGS];
}

bool gbi_finding_holds(const gbi_survey *survey, size_t number)
{
    const gbi_gpu *gpu = gpu_of(survey, number);
    const rule *own = rule_of(number);
    return (gpu == NULL || gpu->latest.selector != NULL) && own->holds(survey, gpu);
}

gbi_finding_scope gbi_finding_scope_of(size_t number)
{
    return rule_of(number)->scope;
}

void gbi_finding_describe(const gbi_survey *survey, size_t number, gbi_finding *finding)
{
    const gbi_gpu *gpu = gpu_of(survey, number);
    const rule *own = rule_of(number);
    *finding = (gbi_finding){
        .kind = own->kind, .subject = gpu != NULL ? gpu->latest.selector : "", .advice = ""};
    snprintf(finding->text, sizeof finding->text, "%s", own->kind);
    FILE *out = fmemopen(finding->text, sizeof finding->text - 1, "w");
    if (out != NULL) {
        finding->advice = own->tell(out, survey, gpu);
        fclose(out);
    }
}
