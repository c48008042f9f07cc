/* Writes the monitor's records, each as one line of JSON: docs/monitor.md. */
#ifndef GBI_TELEMETRY_RESOURCES_RECORDS_H
#define GBI_TELEMETRY_RESOURCES_RECORDS_H

#include "telemetry/resources/findings.h"

void gbi_put_header(FILE *out, const gbi_survey *survey, uint64_t start_us);
void gbi_put_sample(FILE *out, const gbi_survey *survey);
void gbi_put_finding(FILE *out, const gbi_survey *survey, const gbi_finding *finding,
                     bool is_withdrawn);
void gbi_put_end(FILE *out, const gbi_survey *survey, const char *reason, uint64_t monitor_cpu_ns);

#endif
