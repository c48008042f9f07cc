/* What the tests of metrics share. */
#include "observe/metrics/fixture.h"

#include <stdio.h>
#include <string.h>

typedef struct query {
    char name[128];
    char words[256];
    gb_metric_label labels[4];
    size_t label_count;
    gb_metrics *metrics;
} query;

static void begin(query *asked, const char *name, const char *labels)
{
    *asked = (query){0};
    snprintf(asked->name, sizeof asked->name, "gpubridge_%s", name);
    snprintf(asked->words, sizeof asked->words, "%s", labels);
    char *rest = asked->words;
    while (rest != NULL && rest[0] != '\0') {
        gb_metric_label *label = &asked->labels[asked->label_count++];
        label->name = strsep(&rest, "=");
        label->value = strsep(&rest, ",");
    }
    assert_ok(gb_metrics_collect(runtime, &asked->metrics));
}

double figure(const char *name, const char *labels)
{
    query asked;
    double sum = -1;
    begin(&asked, name, labels);
    assert_ok(gb_metrics_sum(asked.metrics, asked.name, asked.labels, asked.label_count, &sum));
    gb_metrics_destroy(asked.metrics);
    return sum;
}

gb_metric series_at(const gb_metrics *metrics, size_t index)
{
    gb_metric series = {.struct_size = sizeof series};
    assert_ok(gb_metrics_get(metrics, index, &series));
    return series;
}

static bool matches(const query *asked, const gb_metric *series)
{
    size_t found = 0;
    for (size_t i = 0; i < asked->label_count; i++) {
        for (size_t k = 0; k < series->label_count; k++) {
            found += strcmp(asked->labels[i].name, series->labels[k].name) == 0 &&
                     strcmp(asked->labels[i].value, series->labels[k].value) == 0;
        }
    }
    return found == asked->label_count && strcmp(series->name, asked->name) == 0;
}

size_t series_count(const char *name)
{
    query asked;
    size_t count = 0;
    begin(&asked, name, "");
    for (size_t i = 0; i < gb_metrics_count(asked.metrics); i++) {
        const gb_metric series = series_at(asked.metrics, i);
        count += matches(&asked, &series);
    }
    gb_metrics_destroy(asked.metrics);
    return count;
}

uint64_t counted_above(const char *name, const char *labels, double least)
{
    query asked;
    uint64_t count = 0;
    begin(&asked, name, labels);
    for (size_t i = 0; i < gb_metrics_count(asked.metrics); i++) {
        const gb_metric series = series_at(asked.metrics, i);
        for (size_t k = 0; k < series.bucket_count && matches(&asked, &series); k++) {
            const gb_metric_bucket *bucket = &series.buckets[k];
            count +=
                bucket->upper_bound > least ? bucket->count - (k != 0 ? bucket[-1].count : 0) : 0;
        }
    }
    gb_metrics_destroy(asked.metrics);
    return count;
}

gb_status run_for(const char *tenant, gb_kernel *kernel)
{
    return gb_launch(
        kernel,
        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = gb_range_1d(1), .tenant = tenant),
        NULL, 0, NULL);
}

void define_tenant(const char *name)
{
    assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = name, .weight = 1)));
}

static gb_status number_twice(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    gb_status status = GB_OK;
    for (uint32_t i = 0; i < 2 && status == GB_OK; i++) {
        status = gb_plan_launch(plan, user, *range, GB_ARGS(args[0], gb_arg_u32(i)));
    }
    return status;
}

gb_kernel *new_plan(const char *id)
{
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(runtime,
                                 GB_DESC(gb_kernel_desc, .id = id, .signature = "out uint *target",
                                         .plan = number_twice, .user = kernel_of(KERNEL_NUMBER)),
                                 &kernel));
    return kernel;
}

static void do_nothing(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    (void)self;
    (void)message;
    (void)reply;
}

gb_ring *new_ring(const char *type)
{
    const gb_status status = gb_actor_type_register(
        runtime,
        GB_DESC(gb_actor_type_desc, .id = type, .state_bytes = 8,
                GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "only", .function = do_nothing))));
    assert_true(status == GB_OK || status == GB_ERROR_ALREADY_EXISTS);
    gb_ring *ring = NULL;
    assert_ok(gb_ring_create(
        runtime, GB_DESC(gb_ring_desc, .type = type, .device = "cpu", .grid_size = 1), &ring));
    assert_ok(gb_actor_spawn(ring, 0, NULL, 0));
    return ring;
}

gb_status tell(gb_ring *ring, uint64_t id, unsigned count)
{
    gb_status status = GB_OK;
    for (unsigned i = 0; i < count && status == GB_OK; i++) {
        status = gb_actor_tell(ring, id, 0, NULL, 0, PATIENCE_NS);
    }
    return status == GB_OK ? gb_ring_settle(ring, PATIENCE_NS) : status;
}
