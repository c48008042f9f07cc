/* Writes the monitor's records, each as one line of JSON. */
#include "telemetry/resources/records.h"

#include "base/text.h"

#include <inttypes.h>

enum { FORMAT_VERSION = 1, MOST_THREADS_IN_SAMPLE = 32 };

typedef enum extent { LATEST_SAMPLE, WHOLE_RUN } extent;

/* Each field starts with its comma, so an object's first is written by hand. */

static void put_string(FILE *out, const char *key, const char *value)
{
    fprintf(out, ",\"%s\":", key);
    gbi_put_name(out, value, GBI_AS_JSON);
}

static void put_number(FILE *out, const char *key, double value, int decimals)
{
    fprintf(out, ",\"%s\":", key);
    gbi_put_decimal(out, value, decimals);
}

static void put_count(FILE *out, const char *key, uint64_t count)
{
    fprintf(out, ",\"%s\":%" PRIu64, key, count);
}

static void put_flag(FILE *out, const char *key, bool flag)
{
    fprintf(out, ",\"%s\":%s", key, flag ? "true" : "false");
}

static bool has(const gbi_figure *figure, extent over)
{
    return over == WHOLE_RUN ? gbi_figure_is_known(figure) : figure->is_current;
}

static void put_figure(FILE *out, const char *key, const gbi_figure *figure, int decimals,
                       extent over)
{
    if (has(figure, over) && over == LATEST_SAMPLE) {
        put_number(out, key, figure->latest, decimals);
    } else if (has(figure, over)) {
        fprintf(out, ",\"%s\":{\"min\":", key);
        gbi_put_decimal(out, figure->min, decimals);
        put_number(out, "mean", gbi_figure_mean(figure), 3);
        put_number(out, "max", figure->max, decimals);
        fputc('}', out);
    }
}

static void begin_record(FILE *out, const char *type, const gbi_survey *survey)
{
    fprintf(out, "{\"type\":\"%s\"", type);
    put_number(out, "t", gbi_survey_seconds(survey), 3);
}

static void begin_gpu(FILE *out, const gbi_gpu *gpu, size_t *count)
{
    fputs((*count)++ != 0 ? ",{\"selector\":" : "{\"selector\":", out);
    gbi_put_name(out, gpu->latest.selector, GBI_AS_JSON);
}

static void put_place(FILE *out, const gbi_job_place *place)
{
    put_string(out, "host", place->host);
    put_count(out, "pid", place->process);
    if (place->launcher != NULL) {
        put_string(out, "launcher", place->launcher);
        put_count(out, "rank", place->rank);
    }
    if (place->ranks != 0) {
        put_count(out, "ranks", place->ranks);
    }
    if (place->job[0] != '\0') {
        put_string(out, "job", place->job);
    }
}

void gbi_put_header(FILE *out, const gbi_survey *survey, uint64_t start_us)
{
    const gbi_machine *machine = &survey->machine;
    fprintf(out, "{\"format\":\"gpubridge-report\",\"version\":%d,\"type\":\"header\"",
            FORMAT_VERSION);
    put_string(out, "library", gb_version());
    put_string(out, "program", gbi_process_name());
    put_place(out, &survey->place);
    put_number(out, "start", (double)start_us / 1e6, 3);
    put_number(out, "interval", (double)survey->interval_ns / 1e9, 3);
    fputs(",\"cores\":[", out);
    for (size_t id = 0, count = 0; id < GBI_MOST_CORES; id++) {
        if (gbi_core_set_has(&machine->allowed, id)) {
            fprintf(out, "%s%zu", count++ != 0 ? "," : "", id);
        }
    }
    fputc(']', out);
    if (machine->quota.quota_cores > 0) {
        put_number(out, "cpu_quota", machine->quota.quota_cores, 3);
    }
    if (machine->limit_bytes != 0) {
        put_count(out, "memory_limit", machine->limit_bytes);
    }
    fputs(",\"gpus\":[", out);
    for (size_t i = 0, count = 0; i < GBI_MAX_DEVICES; i++) {
        const gbi_gpu *gpu = &survey->gpus[i];
        if (gpu->latest.selector != NULL) {
            begin_gpu(out, gpu, &count);
            put_string(out, "name", gpu->latest.name);
            put_count(out, "memory_total", gpu->latest.memory_bytes);
            put_flag(out, "software", gpu->latest.is_software);
            fputc('}', out);
        }
    }
    fputs("]}\n", out);
}

static void put_gpus(FILE *out, const gbi_survey *survey, extent over)
{
    static const struct {
        const char *key;
        int decimals;
    } fields[GBI_GPU_FIGURES] = {[GBI_GPU_UTILIZATION] = {"utilization", 3},
                                 [GBI_GPU_MEMORY] = {"memory_used", 0},
                                 [GBI_GPU_TEMPERATURE] = {"temperature", 3},
                                 [GBI_GPU_POWER] = {"power", 3},
                                 [GBI_GPU_THROTTLED] = {"throttled", 0},
                                 [GBI_GPU_KERNELS] = {"kernels", 3},
                                 [GBI_GPU_COPIES] = {"copies", 3}};
    fputs(",\"gpus\":[", out);
    for (size_t i = 0, count = 0; i < GBI_MAX_DEVICES; i++) {
        const gbi_gpu *gpu = &survey->gpus[i];
        if (has(&gpu->figures[GBI_GPU_KERNELS], over)) {
            begin_gpu(out, gpu, &count);
            for (size_t k = 0; k < GBI_GPU_FIGURES; k++) {
                put_figure(out, fields[k].key, &gpu->figures[k], fields[k].decimals, over);
            }
            fputc('}', out);
        }
    }
    fputc(']', out);
}

static void put_figures(FILE *out, const gbi_survey *survey, extent over)
{
    const gbi_machine *machine = &survey->machine;
    put_figure(out, "cpu", &survey->cpu, 3, over);
    put_figure(out, "thread_count", &survey->thread_count, 0, over);
    put_figure(out, "throttled", &machine->throttled, 3, over);
    put_figure(out, "memory_resident", &machine->resident_bytes, 0, over);
    put_figure(out, "memory_used", &machine->used_bytes, 0, over);
    if (machine->limit_bytes != 0) {
        put_count(out, "memory_limit", machine->limit_bytes);
    }
    fputs(",\"cores\":[", out);
    for (size_t id = 0, count = 0; id < machine->core_count; id++) {
        if (has(&machine->cores[id].busy, over)) {
            fprintf(out, "%s{\"id\":%zu", count++ != 0 ? "," : "", id);
            put_figure(out, "busy", &machine->cores[id].busy, 3, over);
            fputc('}', out);
        }
    }
    fputc(']', out);
    put_gpus(out, survey, over);
}

static void put_thread(FILE *out, const gbi_followed *thread, extent over)
{
    static const char *const keys[] = {[GBI_VOLUNTARY_SWITCHES] = "voluntary_switches",
                                       [GBI_INVOLUNTARY_SWITCHES] = "involuntary_switches",
                                       [GBI_MINOR_FAULTS] = "minor_faults",
                                       [GBI_MAJOR_FAULTS] = "major_faults"};
    fprintf(out, "{\"tid\":%" PRIu32, thread->id);
    put_string(out, "name", thread->name);
    put_string(out, "state", (const char[]){thread->state, '\0'});
    put_figure(out, "cpu", &thread->cpu, 3, over);
    put_figure(out, "waiting", &thread->waiting, 3, over);
    put_count(out, "core", thread->core);
    if (thread->affinity != NULL) {
        put_string(out, "affinity", thread->affinity);
    }
    for (size_t i = 0; i < GBI_COUNT(keys); i++) {
        put_count(out, keys[i], over == WHOLE_RUN ? thread->totals[i] : thread->gains[i]);
    }
    if (over == WHOLE_RUN) {
        put_number(out, "cpu_seconds", (double)thread->totals[GBI_RUN_NS] / 1e9, 3);
        if (has(&thread->waiting, over)) {
            put_number(out, "waiting_seconds", (double)thread->totals[GBI_WAIT_NS] / 1e9, 3);
        }
        put_flag(out, "ended", thread->has_ended);
    }
    fputc('}', out);
}

static void put_threads(FILE *out, const gbi_followed **ranked, size_t count, extent over)
{
    fputs(",\"threads\":[", out);
    for (size_t i = 0; i < count; i++) {
        fputs(i != 0 ? "," : "", out);
        put_thread(out, ranked[i], over);
    }
    fputc(']', out);
}

void gbi_put_sample(FILE *out, const gbi_survey *survey)
{
    const gbi_followed *ranked[MOST_THREADS_IN_SAMPLE];
    begin_record(out, "sample", survey);
    put_figures(out, survey, LATEST_SAMPLE);
    put_threads(out, ranked, gbi_threads_rank_latest(&survey->threads, ranked, GBI_COUNT(ranked)),
                LATEST_SAMPLE);
    fputs("}\n", out);
}

void gbi_put_finding(FILE *out, const gbi_survey *survey, const gbi_finding *finding,
                     bool is_withdrawn)
{
    begin_record(out, "finding", survey);
    put_string(out, "kind", finding->kind);
    put_string(out, "subject", finding->subject);
    put_string(out, "text",
               is_withdrawn ? "The rest of the run did not bear this out." : finding->text);
    put_string(out, "advice", is_withdrawn ? "" : finding->advice);
    put_flag(out, "withdrawn", is_withdrawn);
    fputs("}\n", out);
}

void gbi_put_end(FILE *out, const gbi_survey *survey, const char *reason, uint64_t monitor_cpu_ns)
{
    const gbi_followed *ranked[GBI_MOST_RANKED];
    const size_t count = gbi_threads_rank_overall(&survey->threads, ranked, GBI_COUNT(ranked));
    uint64_t other_ns = survey->threads.run_ns;
    for (size_t i = 0; i < count; i++) {
        other_ns -= ranked[i]->totals[GBI_RUN_NS];
    }
    begin_record(out, "end", survey);
    put_string(out, "reason", reason);
    put_count(out, "samples", survey->samples);
    put_number(out, "monitor_cpu_seconds", (double)monitor_cpu_ns / 1e9, 6);
    put_figures(out, survey, WHOLE_RUN);
    put_threads(out, ranked, count, WHOLE_RUN);
    fprintf(out, ",\"other_threads\":{\"count\":%" PRIu64, survey->threads.seen_count - count);
    put_number(out, "cpu_seconds", (double)other_ns / 1e9, 3);
    fputs("}}\n", out);
}
