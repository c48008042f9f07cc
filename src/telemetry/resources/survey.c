/* Takes a sample, and adds it to what is known of the run. */
#include "telemetry/resources/survey.h"

/* A sample counts as throttled from this share of periods. Others may share the cgroup, so the
 * process must also have used most of the quota itself. */
#define THROTTLED_SHARE 0.25
#define OWN_PART_OF_QUOTA 0.75

/* An idle card lowers its clocks too. */
#define WORKING_UTILIZATION 0.5

static void sample_gpu(gbi_gpu *gpu, const gbi_gpu_reading *now, gbi_stretch stretch)
{
    const gbi_reading *sensor = &now->sensor;
    gbi_figure *figures = gpu->figures;
    const double kernels =
        (double)gbi_gain(gpu->latest.kernel_ns, now->kernel_ns) / 1e9 / stretch.seconds;
    const double copies =
        (double)gbi_gain(gpu->latest.copy_ns, now->copy_ns) / 1e9 / stretch.seconds;
    gbi_figure_add_rate(&figures[GBI_GPU_UTILIZATION], sensor->total, 1, stretch);
    gbi_figure_add_level(&figures[GBI_GPU_MEMORY], (double)sensor->used_memory_bytes, stretch);
    gbi_figure_add_level(&figures[GBI_GPU_TEMPERATURE], sensor->temperature_celsius, stretch);
    gbi_figure_add_level(&figures[GBI_GPU_POWER], sensor->power_watts, stretch);
    gbi_figure_add_level(&figures[GBI_GPU_THROTTLED], fmin(sensor->slowed_by, 1), stretch);
    gbi_figure_add_rate(&figures[GBI_GPU_KERNELS], kernels, 1, stretch);
    gbi_figure_add_rate(&figures[GBI_GPU_COPIES], copies, 1, stretch);
    gbi_figure_add_level(&gpu->in_use, now->has_work ? 1 : fmin(kernels + copies, 1), stretch);

    const bool is_ours = now->has_work || now->launches != gpu->latest.launches;
    if (sensor->slowed_by > 0 && is_ours &&
        (sensor->total >= 0 ? sensor->total : gpu->in_use.latest) >= WORKING_UTILIZATION) {
        gbi_spell_extend(&gpu->slowed, stretch);
        gpu->slowed_by |= sensor->slowed_by;
    }
}

static void note_crowding(gbi_survey *survey, gbi_stretch stretch)
{
    gbi_crowd crowd;
    if (gbi_crowd_find(&survey->threads, &survey->machine.allowed, &crowd)) {
        gbi_spell_extend(&survey->crowded, stretch);
        if (crowd.excess > survey->worst_crowd.excess) {
            survey->worst_crowd = crowd;
        }
    }
}

static void note_throttling(gbi_survey *survey, gbi_stretch stretch)
{
    const gbi_machine *machine = &survey->machine;
    if (machine->throttled.is_current && machine->throttled.latest >= THROTTLED_SHARE &&
        survey->cpu.latest >= OWN_PART_OF_QUOTA * machine->quota.quota_cores) {
        gbi_spell_extend(&survey->throttled, stretch);
        survey->throttling_quota_cores = machine->quota.quota_cores;
    }
}

/* A full machine is the process's concern only if it holds half of the memory itself. */
static void note_fullness(gbi_survey *survey)
{
    const gbi_machine *machine = &survey->machine;
    const double limit = (double)machine->limit_bytes;
    const gbi_cgroup_memory *fullest = &survey->fullest;
    if (machine->used_bytes.is_current &&
        (machine->is_cgroup_limit || machine->resident_bytes.latest >= limit / 2) &&
        machine->used_bytes.latest * (double)fullest->limit_bytes >=
            (double)fullest->used_bytes * limit) {
        survey->fullest =
            (gbi_cgroup_memory){machine->limit_bytes, (uint64_t)machine->used_bytes.latest};
        survey->is_fullest_in_cgroup = machine->is_cgroup_limit;
    }
}

static void note_silence(gbi_survey *survey, const gbi_instant *instant, gbi_stretch stretch)
{
    gbi_silence *silence = &survey->silence;
    uint64_t launches = 0;
    bool has_work = instant->has_rings;
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        launches += instant->gpus[i].launches;
        has_work |= instant->gpus[i].has_work;
    }
    if (has_work || launches != silence->launches) {
        *silence = (gbi_silence){.longest_before_seconds =
                                     fmax(silence->longest_before_seconds, silence->seconds),
                                 .launches = launches};
    } else {
        silence->seconds += stretch.seconds;
        silence->cpu_seconds += survey->cpu.latest * stretch.seconds;
    }
}

static void read_host(gbi_survey *survey, gbi_stretch stretch)
{
    gbi_threads_read(&survey->threads, survey->root, stretch);
    const gbi_core_set *allowed =
        survey->threads.allowed.word_count != 0 ? &survey->threads.allowed : &survey->first_cores;
    gbi_machine_read(&survey->machine, survey->root, allowed, survey->cpu.latest, stretch);
}

void gbi_survey_begin(gbi_survey *survey, const gbi_system *system, uint64_t interval_ns,
                      const gbi_instant *instant)
{
    survey->root = system->root;
    survey->interval_ns = interval_ns;
    survey->began_at_ns = survey->sampled_at_ns = instant->at_ns;
    survey->process_cpu_ns = instant->process_cpu_ns;
    gbi_job_place_find(&survey->place);
    for (uint64_t core = 0; core < GBI_MOST_CORES; core++) {
        if (gbi_thread_model_allows(&system->model, core)) {
            gbi_core_set_add(&survey->first_cores, core);
        }
    }
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        survey->gpus[i].latest = instant->gpus[i];
    }
    read_host(survey, (gbi_stretch){0});
}

void gbi_survey_sample(gbi_survey *survey, const gbi_instant *instant)
{
    const uint64_t elapsed_ns = gbi_max(gbi_gain(survey->sampled_at_ns, instant->at_ns), 1);
    const gbi_stretch stretch = {(double)elapsed_ns / 1e9, elapsed_ns < survey->interval_ns / 4};
    gbi_figure_add_rate(&survey->cpu,
                        (double)gbi_gain(survey->process_cpu_ns, instant->process_cpu_ns) /
                            (double)elapsed_ns,
                        gbi_core_set_count(&survey->machine.allowed), stretch);
    survey->sampled_at_ns += elapsed_ns;
    survey->process_cpu_ns = instant->process_cpu_ns;
    survey->samples++;
    survey->was_brief = stretch.is_brief;
    survey->has_ended = instant->is_last;
    read_host(survey, stretch);
    const uint64_t listed = survey->threads.listed_count;
    gbi_figure_add_level(&survey->thread_count, listed != 0 ? (double)listed : -1, stretch);
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        gbi_gpu *gpu = &survey->gpus[i];
        if (instant->gpus[i].selector != NULL) {
            sample_gpu(gpu, &instant->gpus[i], stretch);
            gpu->latest = instant->gpus[i];
        }
        for (size_t k = 0; instant->gpus[i].selector == NULL && k < GBI_GPU_FIGURES; k++) {
            gpu->figures[k].is_current = false;
        }
    }
    note_crowding(survey, stretch);
    note_throttling(survey, stretch);
    note_fullness(survey);
    note_silence(survey, instant, stretch);
}

void gbi_survey_finish(gbi_survey *survey)
{
    gbi_threads_finish(&survey->threads);
    gbi_machine_finish(&survey->machine);
}
