/* The public functions on metrics. */
#include "runtime/runtime.h"
#include "telemetry/metrics/snapshot.h"

#include <string.h>

#define CHECK_METRICS(metrics)                                                                     \
    do {                                                                                           \
        GBI_REQUIRE(metrics);                                                                      \
        if ((metrics)->tag != GBI_TAG_METRICS) {                                                   \
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,                                             \
                            "%s: `metrics` has been destroyed, or is no such handle", __func__);   \
        }                                                                                          \
    } while (0)

gb_status gb_metrics_collect(gb_runtime *runtime, gb_metrics **metrics)
{
    GBI_CLEAR_RESULT(metrics);
    GBI_CHECK_RUNTIME(runtime);
    return gbi_metrics_collect(&runtime->scheduler, &runtime->rings, &runtime->tracer, metrics);
}

void gb_metrics_destroy(gb_metrics *metrics)
{
    if (metrics != NULL && metrics->tag == GBI_TAG_METRICS) {
        gbi_metrics_destroy(metrics);
    }
}

size_t gb_metrics_count(const gb_metrics *metrics)
{
    return metrics != NULL && metrics->tag == GBI_TAG_METRICS ? metrics->count : 0;
}

gb_status gb_metrics_get(const gb_metrics *metrics, size_t index, gb_metric *metric)
{
    CHECK_METRICS(metrics);
    GBI_REQUIRE(metric);
    if (index >= metrics->count) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND, "the snapshot has %zu series, and none at index %zu",
                        metrics->count, index);
    }
    return gbi_struct_write(metric, &metrics->series[index], sizeof *metric, "gb_metric");
}

gb_status gb_metrics_sum(const gb_metrics *metrics, const char *name, const gb_metric_label *labels,
                         size_t label_count, double *sum)
{
    CHECK_METRICS(metrics);
    GBI_REQUIRE(name);
    GBI_REQUIRE(sum);
    for (size_t i = 0; i < label_count; i++) {
        GBI_REQUIRE(labels);
        GBI_REQUIRE(labels[i].name);
        GBI_REQUIRE(labels[i].value);
    }
    return gbi_metrics_sum(metrics, name, labels, label_count, sum);
}

gb_status gb_metrics_get_text(gb_metrics *metrics, const char **text, size_t *length)
{
    GBI_CLEAR_RESULT(text);
    CHECK_METRICS(metrics);
    char *kept = atomic_load(&metrics->text);
    if (kept == NULL) {
        char *made = NULL;
        GBI_TRY(gbi_metrics_format(metrics, &made));
        if (atomic_compare_exchange_strong(&metrics->text, &kept, made)) {
            kept = made;
        } else {
            free(made); /* another thread came first */
        }
    }
    *text = kept;
    if (length != NULL) {
        *length = strlen(kept);
    }
    return GB_OK;
}
