/* Keeps the spans that a runtime gives to a callback. */
#include "support/spans.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gb_span spans[MOST_SPANS];
size_t span_count;

void keep_span(void *user, const gb_span *span)
{
    (void)user;
    static char names[MOST_SPANS][GB_MAX_ID_LENGTH + 1];
    static char tenants[MOST_SPANS][GB_MAX_TENANT_NAME + 1];
    if (span_count < MOST_SPANS) {
        snprintf(names[span_count], sizeof names[0], "%s", span->name);
        snprintf(tenants[span_count], sizeof tenants[0], "%s", span->tenant);
        spans[span_count] = *span;
        spans[span_count].name = names[span_count];
        spans[span_count].tenant = tenants[span_count];
        span_count++;
    }
}

void keep_spans(gb_trace_desc desc)
{
    span_count = 0;
    desc.struct_size = sizeof desc;
    desc.on_span = keep_span;
    assert_ok(gb_trace_start(runtime, &desc));
}

void collect_spans(void)
{
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_ok(gb_trace_flush(runtime));
    assert_in_range(span_count, 0, MOST_SPANS - 1);
}

static bool matches(const gb_span *span, gb_span_kind kind, const char *name, uint64_t launch)
{
    return span->kind == kind && (name == NULL || strcmp(span->name, name) == 0) &&
           (launch == 0 || span->launch == launch);
}

size_t count_spans(gb_span_kind kind, const char *name, uint64_t launch)
{
    size_t count = 0;
    for (size_t i = 0; i < span_count; i++) {
        count += matches(&spans[i], kind, name, launch);
    }
    return count;
}

const gb_span *the_span(gb_span_kind kind, const char *name, uint64_t launch)
{
    const size_t count = count_spans(kind, name, launch);
    if (count != 1) {
        fail_test("%zu spans of kind %d are '%s' of launch %d", count, kind,
                  name != NULL ? name : "*", (int)launch);
    }
    const gb_span *found = spans;
    while (!matches(found, kind, name, launch)) {
        found++;
    }
    return found;
}

gb_trace_context *new_context(uint8_t seed)
{
    gb_trace_context *context = new_scratch(sizeof *context);
    memcpy(context->trace_id, new_random(16, seed), sizeof context->trace_id);
    memcpy(context->span_id, new_random(8, 256U + seed), sizeof context->span_id);
    context->flags = GB_TRACE_SAMPLED;
    return context;
}

void assert_child_of(const gb_span *span, const gb_trace_context *context)
{
    assert_same_bytes(span->trace_id, context->trace_id, sizeof span->trace_id);
    assert_same_bytes(span->parent_span_id, context->span_id, sizeof span->parent_span_id);
}

static int compare_ids(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

void assert_spans_are_sound(void)
{
    uint64_t *ids = new_scratch((span_count + 1) * sizeof *ids); /* the last stays 0 */
    for (size_t i = 0; i < span_count; i++) {
        const gb_span *span = &spans[i];
        const gb_span_waits *waits = &span->waits;
        memcpy(&ids[i], span->span_id, sizeof *ids);
        assert_in_range(span->end_unix_ns - span->start_unix_ns, 0, 10 * PATIENCE_NS);
        assert_int_equal(waits->earlier_work_ns + waits->compile_ns + waits->memory_ns +
                             waits->copy_ns + waits->turn_ns + waits->retry_ns,
                         span->kind == GB_SPAN_QUEUE ? span->end_unix_ns - span->start_unix_ns : 0);
    }
    qsort(ids, span_count + 1, sizeof *ids, compare_ids);
    for (size_t i = 0; i < span_count; i++) {
        assert_int_not_equal(ids[i], ids[i + 1]);
    }
}
