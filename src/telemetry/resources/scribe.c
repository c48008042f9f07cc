/* Decides what of a survey goes to the report file, the text beside it and the log, and when. */
#include "telemetry/resources/scribe.h"

#include "base/draft.h"
#include "telemetry/resources/records.h"
#include "telemetry/resources/summary.h"

#include <stdlib.h>
#include <string.h>

#define RECORDS_EXTENSION ".jsonl"

/* How stale the text may be after a crash. */
#define TEXT_PERIOD_SECONDS 60

typedef struct draft {
    FILE *out; /* NULL for want of memory */
    char *text;
    size_t size_bytes;
} draft;

static bool open_draft(draft *page)
{
    page->out = gbi_draft_open(&page->text, &page->size_bytes);
    return page->out != NULL;
}

/* The text for the caller to free, or NULL unless it is whole. */
static char *close_draft(draft *page)
{
    return fclose(page->out) == 0 ? page->text : NULL;
}

static bool send(gbi_scribe *scribe, draft *page, bool is_end)
{
    char *lines = close_draft(page);
    const bool is_sent =
        lines != NULL && gbi_report_write(scribe->report, lines, page->size_bytes, is_end);
    free(lines);
    return is_sent;
}

char *gbi_scribe_summarize(const gbi_scribe *scribe)
{
    draft page;
    if (!open_draft(&page)) {
        return NULL;
    }
    gbi_put_summary(page.out, scribe->survey, gbi_report_has_stalls(scribe->report));
    return close_draft(&page);
}

static bool write_text(gbi_scribe *scribe)
{
    scribe->text_seconds = gbi_survey_seconds(scribe->survey);
    char *text = scribe->text.path != NULL ? gbi_scribe_summarize(scribe) : NULL;
    if (text == NULL) {
        return false;
    }
    gbi_output_rewind(&scribe->text);
    const bool is_written = gbi_output_append(&scribe->text, text, strlen(text)) == GB_OK;
    if (!is_written) {
        gbi_report_warn(scribe->report);
    }
    free(text);
    return is_written;
}

static void log_text(const gbi_scribe *scribe)
{
    char *text = gbi_scribe_summarize(scribe);
    char *rest = NULL;
    for (char *line = text != NULL ? strtok_r(text, "\n", &rest) : NULL; line != NULL;
         line = strtok_r(NULL, "\n", &rest)) {
        gbi_log(scribe->report->logger, GBI_LOG_RUNTIME, GB_LOG_INFO, "%s", line);
    }
    free(text);
}

static void open_text(gbi_scribe *scribe, const char *records_path)
{
    const char *dot = strrchr(records_path, '.');
    const size_t stem = dot != NULL && strcmp(dot, RECORDS_EXTENSION) == 0
                            ? (size_t)(dot - records_path)
                            : strlen(records_path);
    char *path = malloc(stem + sizeof ".txt");
    if (path != NULL) {
        snprintf(path, stem + sizeof ".txt", "%.*s.txt", (int)stem, records_path);
        if (gbi_output_open_beside(&scribe->text, path) != GB_OK) {
            gbi_report_warn(scribe->report);
        }
    }
    free(path);
}

gb_status gbi_scribe_begin(gbi_scribe *scribe, const gbi_survey *survey, gbi_report *report,
                           uint64_t max_size_bytes)
{
    *scribe = (gbi_scribe){.survey = survey, .report = report, .max_size_bytes = max_size_bytes};
    draft page;
    if (!open_draft(&page)) {
        return GBI_NO_MEMORY();
    }
    gbi_put_header(page.out, survey,
                   gbi_calendar_us() - gbi_gain(survey->began_at_ns, gbi_now_ns()) / 1000);
    char *header = close_draft(&page);
    if (header == NULL) {
        return GBI_NO_MEMORY();
    }
    gbi_report_begin(report, header);
    if (report->output.is_regular) {
        open_text(scribe, report->output.path);
    }
    return GB_OK;
}

/* Each time that the room left halves, a quarter as many samples are written. So the time that the
 * file can cover doubles with each step, and a run of any length has samples from all along it. */
static void write_sample(gbi_scribe *scribe)
{
    const uint64_t room_bytes =
        scribe->report->output.is_regular
            ? gbi_gain(gbi_report_size_bytes(scribe->report), scribe->max_size_bytes)
            : scribe->max_size_bytes;
    uint64_t stride = 1;
    for (uint64_t bound = scribe->max_size_bytes / 2; bound > room_bytes && stride < UINT32_MAX;
         bound /= 2) {
        stride *= 4;
    }
    draft page;
    if (scribe->report->output.path == NULL || scribe->survey->samples % stride != 0 ||
        !open_draft(&page)) {
        return;
    }
    gbi_put_sample(page.out, scribe->survey);
    char *line = close_draft(&page);
    if (line != NULL && page.size_bytes <= room_bytes) {
        gbi_report_write(scribe->report, line, page.size_bytes, false);
    }
    free(line);
}

static bool write_finding(gbi_scribe *scribe, size_t number, bool holds)
{
    draft page;
    if (!open_draft(&page)) {
        return false;
    }
    gbi_finding finding;
    gbi_finding_describe(scribe->survey, number, &finding);
    gbi_put_finding(page.out, scribe->survey, &finding, !holds);
    return send(scribe, &page, false);
}

/* But for one about the present, a finding is raised once, however often it comes and goes, and
 * settled at the end. Gives whether any has been raised or withdrawn. */
static bool write_findings(gbi_scribe *scribe, bool is_end)
{
    bool has_news = false;
    for (size_t number = 0; number < GBI_FINDINGS; number++) {
        const gbi_finding_scope scope = gbi_finding_scope_of(number);
        const bool holds = gbi_finding_holds(scribe->survey, number);
        const bool is_news =
            holds != scribe->is_raised[number] && (holds || scope == GBI_OF_THE_PRESENT);
        if (is_news || scribe->is_unfiled[number] || (is_end && scribe->is_raised[number])) {
            scribe->is_unfiled[number] = !write_finding(scribe, number, holds);
        }
        scribe->is_raised[number] ^= is_news;
        /* A warning cannot be withdrawn. */
        scribe->is_unlogged[number] = holds && (scope == GBI_OF_A_SPELL ? is_news : is_end);
        has_news |= is_news;
    }
    return has_news;
}

/* After the files, since the process may be exiting from inside the log function. */
static void log_findings(const gbi_scribe *scribe)
{
    for (size_t number = 0; number < GBI_FINDINGS; number++) {
        if (scribe->is_unlogged[number]) {
            gbi_finding finding;
            gbi_finding_describe(scribe->survey, number, &finding);
            gbi_log(scribe->report->logger, GBI_LOG_RUNTIME, GB_LOG_WARN, "%s %s", finding.text,
                    finding.advice);
        }
    }
}

void gbi_scribe_note_sample(gbi_scribe *scribe)
{
    write_sample(scribe);
    if (write_findings(scribe, false) || scribe->survey->samples == 1 ||
        gbi_survey_seconds(scribe->survey) - scribe->text_seconds >= TEXT_PERIOD_SECONDS) {
        (void)write_text(scribe);
    }
    log_findings(scribe);
}

void gbi_scribe_end(gbi_scribe *scribe, const char *reason)
{
    if (!scribe->survey->was_brief || scribe->survey->samples == 1) {
        write_sample(scribe);
    }
    (void)write_findings(scribe, true);
    draft page;
    if (open_draft(&page)) {
        gbi_put_end(page.out, scribe->survey, reason, gbi_thread_cpu_ns());
        send(scribe, &page, true);
    }
    if (!write_text(scribe)) {
        log_text(scribe);
    }
    log_findings(scribe);
}

void gbi_scribe_finish(gbi_scribe *scribe)
{
    gbi_output_close(&scribe->text);
}
