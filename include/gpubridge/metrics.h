/* Metrics, to walk or as Prometheus text. docs/metrics.md lists them all. */
#ifndef GPUBRIDGE_METRICS_H
#define GPUBRIDGE_METRICS_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* A snapshot. It owes nothing to its runtime, and may outlive it. */
typedef struct gb_metrics gb_metrics;

/* For the HTTP response that carries gb_metrics_get_text. */
#define GB_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* The label's value in the one series that stands for all names past `metrics.max_names`. */
#define GB_METRICS_OTHER "(other)"

/* Pass over a series whose type you do not know: there may be more in time. */
typedef enum gb_metric_type {
    GB_METRIC_COUNTER = 1, /* it never goes down while the runtime lasts */
    GB_METRIC_GAUGE = 2,
    GB_METRIC_HISTOGRAM = 3,
    GB_METRIC_MAX_ENUM = 0x7fffffff
} gb_metric_type;

/* The size of this struct, and of the next, is frozen. */
typedef struct gb_metric_label {
    const char *name;
    const char *value; /* UTF-8, with no control character */
} gb_metric_label;

typedef struct gb_metric_bucket {
    double upper_bound; /* inclusive. The last bucket's is infinity */
    uint64_t count;     /* in this bucket and all before it */
} gb_metric_bucket;

/* One series. What it points to lasts as long as the snapshot. */
typedef struct gb_metric {
    uint32_t struct_size;
    gb_metric_type type;
    const char *name;
    const char *help;
    const gb_metric_label *labels;
    size_t label_count;
    double value;                    /* a histogram's is the sum of all that it has counted */
    const gb_metric_bucket *buckets; /* a histogram's, in rising order */
    size_t bucket_count;
} gb_metric;

/* Takes a snapshot. It calls no driver and waits for no work. Any thread may call it, a callback, a
 * kernel's function and a handler included; but not a log function whose messages are not held. */
GB_API gb_status gb_metrics_collect(gb_runtime *runtime, gb_metrics **metrics);

/* Frees the snapshot and all that it gave. NULL is ignored. */
GB_API void gb_metrics_destroy(gb_metrics *metrics);

/* Series of one name are next to each other, and no two have the same labels. Indexes mean nothing
 * in another snapshot. Past the last is GB_ERROR_NOT_FOUND. */
GB_API size_t gb_metrics_count(const gb_metrics *metrics);
GB_API gb_status gb_metrics_get(const gb_metrics *metrics, size_t index, gb_metric *metric);

/* Adds up the values of the series of that name that have all of `labels`, which may be NULL if
 * `label_count` is 0. With no such series the sum is 0. A name that no runtime could give is
 * GB_ERROR_NOT_FOUND. */
GB_API gb_status gb_metrics_sum(const gb_metrics *metrics, const char *name,
                                const gb_metric_label *labels, size_t label_count, double *sum);

/* The snapshot in Prometheus's text format, with a terminator that `length` leaves out. The text
 * lasts as long as the snapshot. `length` may be NULL. */
GB_API gb_status gb_metrics_get_text(gb_metrics *metrics, const char **text, size_t *length);

GB_END_C

#endif
