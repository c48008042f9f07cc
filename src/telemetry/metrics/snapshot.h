/* The series of one moment, as the application gets them. */
#ifndef GBI_TELEMETRY_METRICS_SNAPSHOT_H
#define GBI_TELEMETRY_METRICS_SNAPSHOT_H

#include "telemetry/metrics/census.h"

/* Series of one metric have the same pointer for their name. */
struct gb_metrics {
    gbi_tag tag;
    gb_metric *series;
    size_t count;
    gb_metric_label *labels; /* the series point into these three */
    gb_metric_bucket *buckets;
    char *strings;
    _Atomic(char *) text; /* NULL until it is asked for. Set once, with release */
};

/* Call it unlocked. */
gb_status gbi_metrics_collect(gbi_scheduler *scheduler, gbi_rings *rings, const gbi_tracer *tracer,
                              gb_metrics **metrics);
void gbi_metrics_destroy(gb_metrics *metrics);

gb_status gbi_metrics_sum(const gb_metrics *metrics, const char *name,
                          const gb_metric_label *labels, size_t label_count, double *sum);

/* prometheus.c. The caller frees the text. */
gb_status gbi_metrics_format(const gb_metrics *metrics, char **text);

#endif
