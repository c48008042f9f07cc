/* Tells of a stall and of its end. The log comes last, since a log function may be what is stuck.
 */
#include "telemetry/stall/detector.h"

#include "base/draft.h"
#include "base/facts.h"
#include "policy/keys.h"
#include "telemetry/resources/records.h"
#include "telemetry/resources/report.h"
#include "telemetry/stall/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A host that never polls must not lose its memory to these. */
enum { MAX_HELD_REPORTS = 64 };

typedef struct held_report {
    gbi_stalls *stalls;
    gb_stall_report *report;
} held_report;

static void deliver(void *user, gb_status status, const char *message)
{
    (void)status;
    (void)message;
    held_report *held = user;
    held->stalls->function(held->stalls->user, held->report);
    held->stalls->held_count--;
    gbi_stall_report_free(held->report);
    free(held);
}

/* Says whether it has taken the report over. */
static bool hold(gbi_stalls *stalls, gb_stall_report *report)
{
    gbi_callbacks *callbacks = &stalls->scheduler->callbacks;
    held_report *held = stalls->held_count < MAX_HELD_REPORTS ? malloc(sizeof *held) : NULL;
    gbi_list one = {0};
    if (held == NULL || gbi_callbacks_prepare(callbacks, deliver, held, &one) != GB_OK) {
        free(held);
        return false;
    }
    *held = (held_report){stalls, report};
    stalls->held_count++;
    gbi_callbacks_post(callbacks, &one, NULL);
    return true;
}

/* With the monitor off, a file that the policy names is made only once there is a stall for it. */
static void open_own_file(gbi_stalls *stalls)
{
    gbi_context *context = stalls->scheduler->context;
    const char *pattern = context->policy->monitor.file;
    size_t offset = 0;
    if (strcmp(pattern, "none") == 0 ||
        strcmp(pattern, gbi_key_find("monitor.file", &offset)->initial) == 0) {
        return;
    }
    gbi_survey *blank = calloc(1, sizeof *blank);
    char *header = NULL;
    size_t size_bytes = 0;
    FILE *out = blank != NULL ? gbi_draft_open(&header, &size_bytes) : NULL;
    if (out != NULL) {
        gbi_job_place_find(&blank->place);
        gbi_put_header(out, blank, gbi_calendar_us() - (gbi_now_ns() - stalls->began_at_ns) / 1000);
        stalls->file = fclose(out) == 0 ? malloc(sizeof *stalls->file) : NULL;
    }
    if (stalls->file != NULL) {
        stalls->owns_file = true;
        gbi_report_init(stalls->file, &context->logger, pattern);
        gbi_report_begin(stalls->file, header);
    } else {
        free(header);
    }
    free(blank);
}

static void record(gbi_stalls *stalls, const char *json)
{
    const size_t size_bytes = strlen(json) + 1;
    char *line = stalls->file != NULL ? malloc(size_bytes) : NULL;
    if (line != NULL) {
        memcpy(line, json, size_bytes);
        line[size_bytes - 1] = '\n';
        gbi_report_append(stalls->file, line, size_bytes);
        free(line);
    }
}

void gbi_announce_stall(gbi_stalls *stalls, gb_stall_report *report)
{
    if (stalls->file == NULL) {
        open_own_file(stalls);
    }
    record(stalls, report->json);
    char summary[GBI_SENTENCE_BYTES / 2];
    snprintf(summary, sizeof summary, "stall %" PRIu64 ": %s", report->stall,
             report->waits[0]->text);
    const bool is_held = stalls->function != NULL && stalls->scheduler->callbacks.is_held;
    if (stalls->function != NULL && !is_held) {
        stalls->function(stalls->user, report);
    }
    if (!is_held || !hold(stalls, report)) {
        gbi_stall_report_free(report);
    }
    gbi_log(&stalls->scheduler->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN, "%s", summary);
}

void gbi_announce_end(gbi_stalls *stalls, uint64_t stall, uint64_t still_ns)
{
    const uint64_t run_ms = (gbi_now_ns() - stalls->began_at_ns) / 1000000;
    const uint64_t still_ms = still_ns / 1000000;
    char json[160];
    snprintf(json, sizeof json,
             "{\"type\":\"stall_end\",\"t\":%" PRIu64 ".%03" PRIu64 ",\"stall\":%" PRIu64
             ",\"still\":%" PRIu64 ".%03" PRIu64 "}",
             run_ms / 1000, run_ms % 1000, stall, still_ms / 1000, still_ms % 1000);
    record(stalls, json);
    gbi_log(&stalls->scheduler->context->logger, GBI_LOG_SCHEDULE, GB_LOG_INFO,
            "stall %" PRIu64 " has ended, after %" PRIu64 " ms", stall, still_ms);
}

void gbi_announce_finish(gbi_stalls *stalls)
{
    if (!stalls->owns_file) {
        return;
    }
    const uint64_t run_ms = (gbi_now_ns() - stalls->began_at_ns) / 1000000;
    char json[128];
    snprintf(json, sizeof json,
             "{\"type\":\"end\",\"t\":%" PRIu64 ".%03" PRIu64 ",\"reason\":\"%s\",\"samples\":0}",
             run_ms / 1000, run_ms % 1000, stalls->is_exiting ? "exit" : "destroy");
    record(stalls, json);
    gbi_report_finish(stalls->file);
    free(stalls->file);
    stalls->file = NULL;
    stalls->owns_file = false;
}
