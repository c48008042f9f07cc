/* Writes the report of a run for people to read. */
#include "telemetry/resources/summary.h"

#include "base/text.h"
#include "telemetry/resources/findings.h"
#include "telemetry/resources/words.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_THREADS_SHOWN = 32, LINE_COLUMNS = 96 };

typedef gbi_words (*wording)(double value);

static gbi_words as_celsius(double degrees)
{
    return gbi_in_unit(degrees, 0, " C");
}

static gbi_words as_watts(double watts)
{
    return gbi_in_unit(watts, 0, " W");
}

static void put_title(FILE *out, const gbi_survey *survey)
{
    const gbi_job_place *place = &survey->place;
    fputs("Resources of ", out);
    gbi_put_name(out, gbi_process_name(), GBI_AS_PROSE);
    fprintf(out, ", process %" PRIu32 " on ", place->process);
    gbi_put_name(out, place->host, GBI_AS_PROSE);
    if (place->launcher != NULL) {
        fprintf(out, ", rank %" PRIu64, place->rank);
    }
    if (place->ranks != 0) {
        fprintf(out, " of %" PRIu64, place->ranks);
    }
    fprintf(out, ": %s, %" PRIu64 " sample%s\n\n", gbi_as_seconds(gbi_survey_seconds(survey)).text,
            survey->samples, survey->samples != 1 ? "s" : "");
}

static void put_paragraph(FILE *out, const char *lead, const char *text)
{
    for (; *text != '\0'; lead = "  ") {
        size_t length = strlen(text);
        for (size_t i = LINE_COLUMNS; length > LINE_COLUMNS && i > 0; i--) {
            length = text[i] == ' ' ? i : length;
        }
        fprintf(out, "%s%.*s\n", lead, (int)length, text);
        text += length + (text[length] == ' ');
    }
}

static void put_findings(FILE *out, const gbi_survey *survey)
{
    size_t count = 0;
    for (size_t number = 0; number < GBI_FINDINGS; number++) {
        if (gbi_finding_holds(survey, number)) {
            gbi_finding finding;
            gbi_finding_describe(survey, number, &finding);
            fputs(count++ == 0 ? "What is wasted\n" : "", out);
            put_paragraph(out, "* ", finding.text);
            put_paragraph(out, "  ", finding.advice);
        }
    }
    fputs(count == 0 ? "No waste was found.\n" : "", out);
}

static void put_row(FILE *out, const char *label, const gbi_figure *figure, wording say)
{
    if (gbi_figure_is_known(figure)) {
        fprintf(out, "%-34s%12s%12s%12s\n", label, say(figure->min).text,
                say(gbi_figure_mean(figure)).text, say(figure->max).text);
    }
}

static void put_host(FILE *out, const gbi_survey *survey)
{
    const gbi_machine *machine = &survey->machine;
    char label[96];
    fprintf(out, "\n%-34s%12s%12s%12s\n", "", "min", "mean", "max");
    put_row(out, "CPU, in cores", &survey->cpu, gbi_as_cores);
    snprintf(label, sizeof label, "Throttled at %s cores",
             gbi_as_cores(machine->quota.quota_cores).text);
    put_row(out, label, &machine->throttled, gbi_as_percent);
    put_row(out, "Threads", &survey->thread_count, gbi_as_count);
    put_row(out, "Memory of the process", &machine->resident_bytes, gbi_as_size);
    snprintf(label, sizeof label, "Memory of the %s's %s",
             machine->is_cgroup_limit ? "cgroup" : "machine",
             gbi_as_size((double)machine->limit_bytes).text);
    put_row(out, label, &machine->used_bytes, gbi_as_size);
    for (size_t id = 0; id < machine->core_count; id++) {
        snprintf(label, sizeof label, "Core %zu", id);
        put_row(out, label, &machine->cores[id].busy, gbi_as_percent);
    }
}

static void put_gpu(FILE *out, const gbi_gpu *gpu)
{
    static const struct {
        const char *label;
        wording say;
    } rows[GBI_GPU_FIGURES] = {[GBI_GPU_UTILIZATION] = {"  Utilization", gbi_as_percent},
                               [GBI_GPU_MEMORY] = {"  Memory", gbi_as_size},
                               [GBI_GPU_TEMPERATURE] = {"  Temperature", as_celsius},
                               [GBI_GPU_POWER] = {"  Power", as_watts},
                               [GBI_GPU_THROTTLED] = {"  Throttled", gbi_as_percent},
                               [GBI_GPU_KERNELS] = {"  This runtime's kernels", gbi_as_percent},
                               [GBI_GPU_COPIES] = {"  This runtime's copies", gbi_as_percent}};
    fprintf(out, "%s, ", gpu->latest.selector);
    gbi_put_name(out, gpu->latest.name, GBI_AS_PROSE);
    fprintf(out, ", %s%s\n", gbi_as_size((double)gpu->latest.memory_bytes).text,
            gbi_figure_is_known(&gpu->figures[GBI_GPU_UTILIZATION])
                ? ""
                : " (no sensor gives its utilization)");
    for (size_t i = 0; i < GBI_GPU_FIGURES; i++) {
        put_row(out, rows[i].label, &gpu->figures[i], rows[i].say);
    }
}

static void put_thread(FILE *out, const gbi_followed *thread)
{
    const uint64_t *totals = thread->totals;
    fprintf(
        out,
        "%8" PRIu32 "%10s%6s%6s%6s%10s%10" PRIu64 "%10" PRIu64 "%9" PRIu64 "%6" PRIu64
        "%6c%5" PRIu32 "  %-9s ",
        thread->id, gbi_as_seconds((double)totals[GBI_RUN_NS] / 1e9).text,
        gbi_as_percent(thread->cpu.min).text, gbi_as_percent(gbi_figure_mean(&thread->cpu)).text,
        gbi_as_percent(thread->cpu.max).text,
        (gbi_figure_is_known(&thread->waiting) ? gbi_as_seconds((double)totals[GBI_WAIT_NS] / 1e9)
                                               : (gbi_words){"-"})
            .text,
        totals[GBI_VOLUNTARY_SWITCHES], totals[GBI_INVOLUNTARY_SWITCHES], totals[GBI_MINOR_FAULTS],
        totals[GBI_MAJOR_FAULTS], thread->has_ended ? '-' : thread->state, thread->core,
        thread->affinity != NULL ? thread->affinity : "-");
    gbi_put_name(out, thread->name, GBI_AS_PROSE);
    fputc('\n', out);
}

static void put_threads(FILE *out, const gbi_threads *threads)
{
    const gbi_followed *ranked[MOST_THREADS_SHOWN];
    const size_t count = gbi_threads_rank_overall(threads, ranked, GBI_COUNT(ranked));
    if (count != 0) {
        fprintf(out, "\n%18s%18s%10s%20s%15s\n", "CPU", "Share of a core", "Waited",
                "Context switches", "Page faults");
        fprintf(out, "%8s%10s%6s%6s%6s%10s%10s%10s%9s%6s%6s%5s  %-9s %s\n", "Thread", "time", "min",
                "mean", "max", "for one", "voluntary", "forced", "minor", "major", "State", "Core",
                "Affinity", "Name");
    }
    uint64_t other_ns = threads->run_ns;
    for (size_t i = 0; i < count; i++) {
        put_thread(out, ranked[i]);
        other_ns -= ranked[i]->totals[GBI_RUN_NS];
    }
    if (threads->seen_count > count) {
        fprintf(out, "%" PRIu64 " more threads used %s.\n", threads->seen_count - count,
                gbi_as_seconds((double)other_ns / 1e9).text);
    }
}

void gbi_put_summary(FILE *out, const gbi_survey *survey, bool has_stalls)
{
    put_title(out, survey);
    fputs(has_stalls ? "Work stalled during the run. Each stall has a report of its own.\n" : "",
          out);
    if (survey->samples == 0) {
        fputs("No sample has been taken yet.\n", out);
        return;
    }
    put_findings(out, survey);
    put_host(out, survey);
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        if (survey->gpus[i].latest.selector != NULL) {
            put_gpu(out, &survey->gpus[i]);
        }
    }
    put_threads(out, &survey->threads);
}
