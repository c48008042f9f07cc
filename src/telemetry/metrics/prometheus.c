/* Writes a snapshot in version 0.0.4 of Prometheus's text format. */
#include "base/draft.h"
#include "base/text.h"
#include "telemetry/metrics/snapshot.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_DECIMALS = 9 };

static void put_number(FILE *out, double value)
{
    if (isinf(value)) {
        fputs("+Inf", out);
        return;
    }
    /* A limit may be the largest integer. With no point, the locale has no say. */
    if (value >= 0x1p53) {
        fprintf(out, "%.0f", value);
        return;
    }
    /* A bound is a label's value, and so has one spelling: that with no zeros at the end. */
    int decimals = MOST_DECIMALS;
    for (long long part = llround((value - floor(value)) * 1e9); decimals != 0 && part % 10 == 0;
         part /= 10) {
        decimals--;
    }
    gbi_put_decimal(out, value, decimals);
}

/* Up to the line's value. `bucket` may be NULL. */
static void put_key(FILE *out, const gb_metric *series, const char *suffix,
                    const gb_metric_bucket *bucket)
{
    char separator = '{';
    fputs(series->name, out);
    fputs(suffix, out);
    for (size_t i = 0; i < series->label_count; i++, separator = ',') {
        fprintf(out, "%c%s=", separator, series->labels[i].name);
        gbi_put_name(out, series->labels[i].value, GBI_AS_LABEL);
    }
    if (bucket != NULL) {
        fprintf(out, "%cle=\"", separator);
        put_number(out, bucket->upper_bound);
        fputc('"', out);
    }
    fputs(bucket != NULL || series->label_count != 0 ? "} " : " ", out);
}

static void put_series(FILE *out, const gb_metric *series)
{
    for (size_t i = 0; i < series->bucket_count; i++) {
        put_key(out, series, "_bucket", &series->buckets[i]);
        fprintf(out, "%" PRIu64 "\n", series->buckets[i].count);
    }
    put_key(out, series, series->bucket_count != 0 ? "_sum" : "", NULL);
    put_number(out, series->value);
    fputc('\n', out);
    if (series->bucket_count != 0) {
        put_key(out, series, "_count", NULL);
        fprintf(out, "%" PRIu64 "\n", series->buckets[series->bucket_count - 1].count);
    }
}

gb_status gbi_metrics_format(const gb_metrics *metrics, char **text)
{
    static const char *const types[] = {[GB_METRIC_COUNTER] = "counter",
                                        [GB_METRIC_GAUGE] = "gauge",
                                        [GB_METRIC_HISTOGRAM] = "histogram"};
    size_t size_bytes = 0;
    FILE *out = gbi_draft_open(text, &size_bytes);
    if (out == NULL) {
        return GBI_NO_MEMORY();
    }
    for (size_t i = 0; i < metrics->count; i++) {
        const gb_metric *series = &metrics->series[i];
        if (i == 0 || series->name != series[-1].name) {
            fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", series->name, series->help, series->name,
                    types[series->type]);
        }
        put_series(out, series);
    }
    return fclose(out) == 0 ? GB_OK : GBI_NO_MEMORY();
}
