/* Turns a census into series, with no lock held, and looks figures up in them. */
#include "telemetry/metrics/snapshot.h"

#include "base/text.h"
#include "telemetry/metrics/definitions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NS_PER_SECOND 1e9

/* Where the next series' labels and buckets go. */
typedef struct cursor {
    gb_metric_label *label;
    gb_metric_bucket *bucket;
} cursor;

static size_t label_count_of(const gbi_row *row)
{
    size_t count = 0;
    while (count < GBI_MAX_LABELS && row->labels[count].name != NULL) {
        count++;
    }
    return count;
}

/* Points each label at a copy that is safe to show. With no `strings`, it only says how many bytes
 * those could take. */
static size_t escape_labels(const gbi_table *table, char *strings)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < table->count; i++) {
        gbi_row *row = gbi_table_row(table, i);
        for (size_t k = 0; k < label_count_of(row); k++) {
            const char *value = row->labels[k].value;
            if (value == NULL) {
                row->labels[k].value = strings != NULL ? GB_METRICS_OTHER : NULL;
            } else if (strings == NULL) {
                size_bytes += strlen(value) * GBI_ESCAPE_BYTES + 1;
            } else {
                char *copy = strings + size_bytes;
                const bool is_reserved = strcmp(value, GB_METRICS_OTHER) == 0;
                size_bytes += (size_t)(gbi_escape_name(copy, value, is_reserved) - copy);
                row->labels[k].value = copy;
            }
        }
    }
    return size_bytes;
}

static gb_status allocate(gb_metrics *metrics, const gbi_census *census)
{
    size_t series_count = 0;
    size_t label_count = 0;
    size_t bucket_count = 1;
    size_t string_bytes = 1;
    for (size_t i = 0; i < gbi_definition_count; i++) {
        const gbi_table *table = &census->tables[gbi_definitions[i].table];
        series_count += table->count;
        if (table->count != 0) {
            label_count += table->count * (label_count_of(gbi_table_row(table, 0)) + 1);
        }
        if (gbi_definitions[i].figure == GBI_FIGURE_TIMES) {
            bucket_count += table->count * GBI_BUCKET_COUNT;
        }
    }
    for (size_t i = 0; i < GBI_TABLE_COUNT; i++) {
        string_bytes += escape_labels(&census->tables[i], NULL);
    }
    metrics->series = malloc((series_count + 1) * sizeof *metrics->series);
    metrics->labels = malloc((label_count + 1) * sizeof *metrics->labels);
    metrics->buckets = malloc(bucket_count * sizeof *metrics->buckets);
    metrics->strings = malloc(string_bytes);
    return metrics->series != NULL && metrics->labels != NULL && metrics->buckets != NULL &&
                   metrics->strings != NULL
               ? GB_OK
               : GBI_NO_MEMORY();
}

static double value_of(gbi_figure kind, const void *figure)
{
    switch (kind) {
    case GBI_FIGURE_WHOLE:
        return (double)*(const uint64_t *)figure;
    case GBI_FIGURE_NS:
        return (double)*(const uint64_t *)figure / NS_PER_SECOND;
    case GBI_FIGURE_REAL:
        return *(const double *)figure;
    default:
        return ((const gbi_histogram *)figure)->sum_ns / NS_PER_SECOND;
    }
}

static void fill_buckets(gb_metric_bucket *buckets, const gbi_histogram *histogram)
{
    uint64_t count = 0;
    for (size_t i = 0; i < GBI_BUCKET_COUNT; i++) {
        count += histogram->counts[i];
        buckets[i] = (gb_metric_bucket){(double)gbi_bucket_bounds_ns[i] / NS_PER_SECOND, count};
    }
    buckets[GBI_BUCKET_COUNT - 1].upper_bound = INFINITY;
}

/* `head` is the first definition of its metric. */
static void add_series(gb_metrics *metrics, cursor *next, const gbi_definition *head,
                       const gbi_definition *definition, const gbi_row *row)
{
    const void *figure = (const char *)row + definition->offset;
    gb_metric series = {.type = head->type,
                        .name = head->name,
                        .help = head->help,
                        .labels = next->label,
                        .label_count = label_count_of(row),
                        .value = value_of(definition->figure, figure)};
    if (series.value < 0) {
        return;
    }
    memcpy(next->label, row->labels, series.label_count * sizeof *row->labels);
    if (definition->label.name != NULL) {
        next->label[series.label_count++] = definition->label;
    }
    next->label += series.label_count;
    if (definition->figure == GBI_FIGURE_TIMES) {
        fill_buckets(next->bucket, figure);
        series.buckets = next->bucket;
        series.bucket_count = GBI_BUCKET_COUNT;
        next->bucket += GBI_BUCKET_COUNT;
    }
    metrics->series[metrics->count++] = series;
}

static gb_status fill(gb_metrics *metrics, const gbi_census *census)
{
    GBI_TRY(allocate(metrics, census));
    char *strings = metrics->strings;
    for (size_t i = 0; i < GBI_TABLE_COUNT; i++) {
        strings += escape_labels(&census->tables[i], strings);
    }
    cursor next = {metrics->labels, metrics->buckets};
    const gbi_definition *head = gbi_definitions;
    for (size_t i = 0; i < gbi_definition_count; i++) {
        const gbi_definition *definition = &gbi_definitions[i];
        const gbi_table *table = &census->tables[definition->table];
        head = definition->name != NULL ? definition : head;
        for (size_t k = 0; k < table->count; k++) {
            add_series(metrics, &next, head, definition, gbi_table_row(table, k));
        }
    }
    return GB_OK;
}

gb_status gbi_metrics_collect(gbi_scheduler *scheduler, gbi_rings *rings, const gbi_tracer *tracer,
                              gb_metrics **metrics)
{
    gb_metrics *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    gbi_census census = {0};
    gb_status status = gbi_census_take(&census, scheduler, rings, tracer);
    status = status == GB_OK ? fill(made, &census) : status;
    gbi_census_finish(&census);
    if (status != GB_OK) {
        gbi_metrics_destroy(made);
        return status;
    }
    made->tag = GBI_TAG_METRICS;
    *metrics = made;
    return GB_OK;
}

void gbi_metrics_destroy(gb_metrics *metrics)
{
    metrics->tag = GBI_TAG_NONE;
    free(metrics->text);
    free(metrics->strings);
    free(metrics->buckets);
    free(metrics->labels);
    free(metrics->series);
    free(metrics);
}

static bool has_label(const gb_metric *series, gb_metric_label wanted)
{
    for (size_t i = 0; i < series->label_count; i++) {
        if (strcmp(series->labels[i].name, wanted.name) == 0) {
            return strcmp(series->labels[i].value, wanted.value) == 0;
        }
    }
    return false;
}

/* The library's own pointer to that name, or NULL. */
static const char *find_name(const char *name)
{
    for (size_t i = 0; i < gbi_definition_count; i++) {
        if (gbi_definitions[i].name != NULL && strcmp(gbi_definitions[i].name, name) == 0) {
            return gbi_definitions[i].name;
        }
    }
    return NULL;
}

gb_status gbi_metrics_sum(const gb_metrics *metrics, const char *name,
                          const gb_metric_label *labels, size_t label_count, double *sum)
{
    const char *own = find_name(name);
    if (own == NULL) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND,
                        "there is no metric '%.200s'; docs/metrics.md lists them all", name);
    }
    *sum = 0;
    for (const gb_metric *series = metrics->series; series != metrics->series + metrics->count;
         series++) {
        bool is_wanted = series->name == own;
        for (size_t i = 0; i < label_count && is_wanted; i++) {
            is_wanted = has_label(series, labels[i]);
        }
        *sum += is_wanted ? series->value : 0;
    }
    return GB_OK;
}
