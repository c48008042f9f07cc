/* Turns an inquiry into the report that people and programs read. None of it needs a lock. */
#ifndef GBI_TELEMETRY_STALL_REPORT_H
#define GBI_TELEMETRY_STALL_REPORT_H

#include "telemetry/stall/inquiry.h"

#include <stdio.h>

typedef struct gbi_report_order {
    const gbi_inquiry *inquiry;
    const gbi_following *following; /* for each cause */
    uint64_t stall;                 /* or 0 */
    uint64_t run_ns;                /* since the run began */
    bool wants_stacks;
} gbi_report_order;

/* report.c. Stacks that cannot be had are no failure: the report says why. */
gb_status gbi_stall_report_make(const gbi_report_order *order, gb_stall_report **report);
void gbi_stall_report_free(gb_stall_report *report);

/* wording.c: each writes one sentence, with no full stop. */
void gbi_word_cause(FILE *out, const gbi_cause *cause);
void gbi_word_followers(FILE *out, const gbi_followers *followers);
void gbi_word_duration(FILE *out, uint64_t duration_ns);

/* stacks.c: lines for `text`, and members for the object that is open in `json`. */
void gbi_write_stacks(FILE *text, FILE *json);

#endif
