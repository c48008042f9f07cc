/* Writes the report of a run for people to read. */
#ifndef GBI_TELEMETRY_RESOURCES_SUMMARY_H
#define GBI_TELEMETRY_RESOURCES_SUMMARY_H

#include "telemetry/resources/survey.h"

void gbi_put_summary(FILE *out, const gbi_survey *survey, bool has_stalls);

#endif
