/* Judges from a survey what is being wasted, and says so in words. docs/monitor.md has the rules.
 */
#ifndef GBI_TELEMETRY_RESOURCES_FINDINGS_H
#define GBI_TELEMETRY_RESOURCES_FINDINGS_H

#include "telemetry/resources/survey.h"

/* Findings are numbered: those of the process, then those of each card. */
enum {
    GBI_PROCESS_FINDINGS = 4,
    GBI_CARD_FINDINGS = 3,
    GBI_FINDINGS = GBI_PROCESS_FINDINGS + GBI_CARD_FINDINGS * GBI_MAX_DEVICES
};

typedef struct gbi_finding {
    const char *kind;
    const char *subject;
    const char *advice;
    bool is_provisional; /* it is about the run as a whole, and the start of one often looks so */
    char text[1024];
} gbi_finding;

/* Of the run so far, so one that holds now may not later. */
bool gbi_finding_holds(const gbi_survey *survey, size_t number);

/* For one that holds, or once did. */
void gbi_finding_describe(const gbi_survey *survey, size_t number, gbi_finding *finding);

#endif
