/* All that the samples of one run add up to. It touches no runtime, and has no lock. */
#ifndef GBI_TELEMETRY_RESOURCES_SURVEY_H
#define GBI_TELEMETRY_RESOURCES_SURVEY_H

#include "base/job.h"
#include "telemetry/resources/crowding.h"
#include "telemetry/resources/gpus.h"
#include "telemetry/resources/machine.h"

typedef enum gbi_gpu_figure {
    GBI_GPU_UTILIZATION,
    GBI_GPU_MEMORY,
    GBI_GPU_TEMPERATURE,
    GBI_GPU_POWER,
    GBI_GPU_THROTTLED,
    GBI_GPU_KERNELS,
    GBI_GPU_COPIES,
    GBI_GPU_FIGURES
} gbi_gpu_figure;

typedef struct gbi_gpu {
    gbi_gpu_reading latest; /* its selector is NULL if it has never been given to work */
    gbi_figure figures[GBI_GPU_FIGURES];
    gbi_figure in_use; /* by this runtime, with rings and launches that have not ended */
    gbi_spell slowed;  /* while it worked for this runtime */
    int slowed_by;
} gbi_gpu;

/* The time, up to the latest sample, for which no device has had work from this runtime. */
typedef struct gbi_silence {
    double seconds;
    double cpu_seconds; /* that the process has used meanwhile */
    double longest_before_seconds;
    uint64_t launches; /* on all devices, when it began */
} gbi_silence;

/* What a sample takes from elsewhere than /proc and /sys. */
typedef struct gbi_instant {
    uint64_t at_ns;
    uint64_t process_cpu_ns;
    bool has_rings;
    bool is_last;
    gbi_gpu_reading gpus[GBI_MAX_DEVICES];
} gbi_instant;

typedef struct gbi_survey {
    const char *root;
    uint64_t interval_ns;
    gbi_job_place place;
    gbi_core_set first_cores;
    uint64_t began_at_ns;
    uint64_t sampled_at_ns;
    uint64_t process_cpu_ns;
    uint64_t samples;
    bool was_brief; /* the latest */
    bool has_ended;

    gbi_figure cpu;
    gbi_figure thread_count;
    gbi_threads threads;
    gbi_machine machine;
    gbi_gpu gpus[GBI_MAX_DEVICES];

    gbi_silence silence;
    gbi_spell crowded;
    gbi_crowd worst_crowd;
    gbi_spell throttled; /* by the process's own doing */
    double throttling_quota_cores;
    gbi_cgroup_memory fullest; /* memory at its nearest to a limit that concerns the process */
    bool is_fullest_in_cgroup;
} gbi_survey;

/* The survey is all zeros. `system->root` outlives it. */
void gbi_survey_begin(gbi_survey *survey, const gbi_system *system, uint64_t interval_ns,
                      const gbi_instant *instant);
void gbi_survey_sample(gbi_survey *survey, const gbi_instant *instant);
void gbi_survey_finish(gbi_survey *survey);

static inline double gbi_survey_seconds(const gbi_survey *survey)
{
    return (double)(survey->sampled_at_ns - survey->began_at_ns) / 1e9;
}

#endif
