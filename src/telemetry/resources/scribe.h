/* Decides what of a survey goes to the report file, the text beside it and the log, and when.
 *
 * One thread at a time uses it, with no lock held, while the survey holds still. */
#ifndef GBI_TELEMETRY_RESOURCES_SCRIBE_H
#define GBI_TELEMETRY_RESOURCES_SCRIBE_H

#include "telemetry/resources/findings.h"
#include "telemetry/resources/report.h"

typedef struct gbi_scribe {
    const gbi_survey *survey;
    gbi_report *report;
    uint64_t max_size_bytes;
    gbi_output text;
    double text_seconds; /* how much of the run that covers */
    bool is_raised[GBI_FINDINGS];
    bool is_unfiled[GBI_FINDINGS]; /* the file is yet to take its latest record */
    bool is_unlogged[GBI_FINDINGS];
} gbi_scribe;

/* It fails only for want of memory. */
gb_status gbi_scribe_begin(gbi_scribe *scribe, const gbi_survey *survey, gbi_report *report,
                           uint64_t max_size_bytes);
void gbi_scribe_note_sample(gbi_scribe *scribe);

/* In place of the above, for the last sample. */
void gbi_scribe_end(gbi_scribe *scribe, const char *reason);
void gbi_scribe_finish(gbi_scribe *scribe);

/* The report in words, for the caller to free. NULL for want of memory. Any thread may call it. */
char *gbi_scribe_summarize(const gbi_scribe *scribe);

#endif
