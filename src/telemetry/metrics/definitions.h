/* What each metric is called, and where in a census its figures are. */
#ifndef GBI_TELEMETRY_METRICS_DEFINITIONS_H
#define GBI_TELEMETRY_METRICS_DEFINITIONS_H

#include "telemetry/metrics/census.h"

typedef enum gbi_figure {
    GBI_FIGURE_WHOLE, /* a uint64_t */
    GBI_FIGURE_NS,    /* the same, given in seconds */
    GBI_FIGURE_REAL,  /* a double. If it is negative there is no series */
    GBI_FIGURE_TIMES  /* a gbi_histogram */
} gbi_figure;

/* One series for each row of a table. */
typedef struct gbi_definition {
    /* These three are unset in one that adds series to the metric before it. */
    const char *name;
    const char *help;
    gb_metric_type type;

    gbi_table_name table;
    gbi_figure figure;
    size_t offset;
    gb_metric_label label; /* optional: one more than the row's */
} gbi_definition;

extern const gbi_definition gbi_definitions[];
extern const size_t gbi_definition_count;

#endif
