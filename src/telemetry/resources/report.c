/* A process's report file: whole lines from any thread. */
#include "telemetry/resources/report.h"

#include <stdlib.h>
#include <string.h>

void gbi_report_init(gbi_report *report, gbi_logger *logger, const char *pattern)
{
    *report = (gbi_report){.logger = logger, .began_at_ns = gbi_now_ns()};
    gbi_mutex_init(&report->lock);
    if (pattern != NULL && gbi_output_open(&report->output, pattern) != GB_OK) {
        gbi_report_warn(report);
    }
}

void gbi_report_finish(gbi_report *report)
{
    gbi_output_close(&report->output);
    free(report->header);
    gbi_mutex_finish(&report->lock);
}

void gbi_report_warn(gbi_report *report)
{
    gbi_lock(&report->lock);
    const bool is_first = !report->has_warned;
    report->has_warned = true;
    gbi_unlock(&report->lock);
    if (is_first) {
        gbi_log(report->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
                "the monitor %s; it goes on, and what cannot be written is left out",
                gb_last_error());
    }
}

/* A file that does not start with its header is no report. */
static gb_status add(gbi_report *report, const char *lines, size_t size_bytes)
{
    if (report->header != NULL) {
        GBI_TRY(gbi_output_append(&report->output, report->header, strlen(report->header)));
        free(report->header);
        report->header = NULL;
    }
    return gbi_output_append(&report->output, lines, size_bytes);
}

bool gbi_report_write(gbi_report *report, const char *lines, size_t size_bytes, bool is_end)
{
    gbi_lock(&report->lock);
    const bool has_failed = report->output.path != NULL && !report->has_ended &&
                            add(report, lines, size_bytes) != GB_OK;
    report->has_ended |= is_end;
    gbi_unlock(&report->lock);
    if (has_failed) {
        gbi_report_warn(report);
    }
    return !has_failed;
}

void gbi_report_begin(gbi_report *report, char *header)
{
    report->header = header;
    gbi_report_write(report, "", 0, false);
}

void gbi_report_append(gbi_report *report, const char *lines, size_t size_bytes)
{
    if (report == NULL) {
        return;
    }
    gbi_lock(&report->lock);
    report->has_stalls = true;
    gbi_unlock(&report->lock);
    gbi_report_write(report, lines, size_bytes, false);
}

uint64_t gbi_report_size_bytes(gbi_report *report)
{
    gbi_lock(&report->lock);
    const uint64_t size_bytes = report->output.size_bytes;
    gbi_unlock(&report->lock);
    return size_bytes;
}

bool gbi_report_has_stalls(gbi_report *report)
{
    gbi_lock(&report->lock);
    const bool has_stalls = report->has_stalls;
    gbi_unlock(&report->lock);
    return has_stalls;
}
