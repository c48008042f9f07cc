/* A process's report file, as docs/monitor.md describes it: whole lines from any thread. */
#ifndef GBI_TELEMETRY_RESOURCES_REPORT_H
#define GBI_TELEMETRY_RESOURCES_REPORT_H

#include "base/log.h"
#include "base/output.h"

typedef struct gbi_report {
    gbi_logger *logger;
    uint64_t began_at_ns; /* on gbi_now_ns's clock: a record's "t" counts from here */
    gbi_mutex lock;       /* guards all below; nothing else is taken under it */
    gbi_output output;    /* but for its path and kind, which never change */
    char *header;         /* NULL once it has been written */
    bool has_warned;
    bool has_ended;
    bool has_stalls;
} gbi_report;

/* `pattern` may be NULL for no file. One that cannot be made costs a warning. */
void gbi_report_init(gbi_report *report, gbi_logger *logger, const char *pattern);
void gbi_report_finish(gbi_report *report);

/* Takes over the first line, from malloc. Nothing is written until that has been. */
void gbi_report_begin(gbi_report *report, char *header);

/* Adds the stall detector's records: whole lines, each with its newline. `report` may be NULL. A
 * failure gives one warning in all, and after the `end` record nothing is added. It writes to a
 * file, so call it without the runtime's lock. */
void gbi_report_append(gbi_report *report, const char *lines, size_t size_bytes);

/* The same for the monitor's own records. False if the file would not take them. */
bool gbi_report_write(gbi_report *report, const char *lines, size_t size_bytes, bool is_end);

/* Logs the calling thread's sentence, unless some failure has been logged before. */
void gbi_report_warn(gbi_report *report);

uint64_t gbi_report_size_bytes(gbi_report *report);
bool gbi_report_has_stalls(gbi_report *report);

#endif
