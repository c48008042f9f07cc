/* Judges from a survey what is being wasted, and says so in words. docs/monitor.md has the rules.
 */
#ifndef GBI_TELEMETRY_RESOURCES_FINDINGS_H
#define GBI_TELEMETRY_RESOURCES_FINDINGS_H

#include "telemetry/resources/survey.h"

/* Findings are numbered: those of the process, then those of each card. */
enum {
    GBI_PROCESS_FINDINGS = 5,
    GBI_CARD_FINDINGS = 3,
    GBI_FINDINGS = GBI_PROCESS_FINDINGS + GBI_CARD_FINDINGS * GBI_MAX_DEVICES
};

typedef enum gbi_finding_scope {
    GBI_OF_A_SPELL,
    GBI_OF_THE_RUN, /* as a whole, and the start of one often looks so */
    GBI_OF_THE_PRESENT
} gbi_finding_scope;

typedef struct gbi_finding {
    const char *kind;
    const char *subject;
    const char *advice;
    char text[1024];
} gbi_finding;

/* Of the run so far, so one that holds now may not later. */
bool gbi_finding_holds(const gbi_survey *survey, size_t number);

gbi_finding_scope gbi_finding_scope_of(size_t number);

/* For one that holds, or once did. With no memory for a sentence, the text is its kind. */
void gbi_finding_describe(const gbi_survey *survey, size_t number, gbi_finding *finding);

#endif
