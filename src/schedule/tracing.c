/* Follows a traced launch from its call to its end, and records its spans. */
#include "schedule/tracing.h"

#include <string.h>

void gbi_trace_adopt_compiles(const gbi_task *task)
{
    if (task->trace == NULL) {
        return;
    }
    const gb_kernel *kernel = task->as.launch.kernel;
    for (gbi_device_set rest = kernel->runnable & ~kernel->loaded; rest != 0; rest &= rest - 1) {
        gbi_program *program = kernel->programs[gbi_first_index(rest)];
        if (program->is_loading && program->load_origin.launch == 0) {
            program->load_origin = task->trace->origin;
        }
    }
}

void gbi_trace_tasks(gbi_spans *spans, const gbi_list *tasks, const gb_trace_context *context)
{
    if (context != NULL ? !(context->flags & GB_TRACE_SAMPLED) : !gbi_spans_sample(spans)) {
        return;
    }
    static const gbi_task_trace fresh = {.attempt = 1, .wait = GBI_WAIT_TURN};
    const uint64_t launch = ++spans->last_launch;
    const uint64_t now_ns = gbi_now_ns();
    GBI_LIST_EACH (link, tasks) {
        gbi_task *task = gbi_task_of_link(link);
        if (task->kind == GBI_TASK_GROUP) {
            continue;
        }
        task->trace = gbi_recycler_take(&task->scheduler->spare_traces, sizeof *task->trace);
        if (task->trace == NULL) {
            spans->dropped += gbi_span_count(GB_SPAN_KERNEL);
            continue;
        }
        gbi_task_trace *trace = memcpy(task->trace, &fresh, sizeof fresh);
        trace->origin.launch = launch;
        trace->since_ns = now_ns;
        if (context != NULL) {
            memcpy(trace->origin.trace_id, context->trace_id, sizeof context->trace_id);
            memcpy(trace->origin.parent_id, context->span_id, sizeof context->span_id);
        }
        if (task->kind == GBI_TASK_LAUNCH) {
            gbi_trace_adopt_compiles(task); /* a plan or a split may have started some */
        }
    }
}

void gbi_trace_change_wait(gbi_task_trace *trace, gbi_wait_reason wait)
{
    if (trace->start_ns == 0) {
        const uint64_t now_ns = gbi_now_ns();
        trace->waits_ns[trace->wait] += now_ns - trace->since_ns;
        trace->since_ns = now_ns;
        trace->wait = (uint8_t)wait;
    }
}

/* The host hears late that a predecessor has ended, so a device may have started the launch before
 * its present wait began. The waits before then give that time back. */
static void end_waits(const gbi_task_trace *trace, uint64_t end_ns, uint64_t *waits_ns)
{
    memcpy(waits_ns, trace->waits_ns, sizeof trace->waits_ns);
    waits_ns[trace->wait] += end_ns - gbi_min(trace->since_ns, end_ns);
    uint64_t excess_ns = trace->since_ns - gbi_min(trace->since_ns, end_ns);
    for (int i = 0; i < GBI_WAIT_COUNT && excess_ns != 0; i++) {
        const uint64_t part_ns = gbi_min(excess_ns, waits_ns[i]);
        waits_ns[i] -= part_ns;
        excess_ns -= part_ns;
    }
}

/* NULL if the trace has ended, or its buffer is full. */
static gbi_span_record *record(const gbi_task *task, gb_span_kind kind, uint64_t start_ns,
                               uint64_t end_ns, gb_span_clock clock)
{
    gbi_spans *spans = task->scheduler->context->spans;
    gbi_span_record *span = spans != NULL
                                ? gbi_spans_add(spans, kind, task->as.launch.kernel->id,
                                                task->owner.tenant->name, start_ns, end_ns)
                                : NULL;
    if (span == NULL) {
        return NULL;
    }
    span->clock = (uint8_t)clock;
    span->origin = task->trace->origin;
    span->attempt = task->trace->attempt;
    span->device = task->device;
    span->priority = (uint8_t)task->owner.priority;
    span->items = (uint64_t)task->as.launch.items;
    GBI_EACH_USE (use, task->uses) {
        span->size_bytes += gbi_range_size(use->range);
    }
    return span;
}

void gbi_trace_run(const gbi_task *task, uint64_t start_ns, uint64_t end_ns, gb_span_clock clock,
                   bool is_last)
{
    gbi_task_trace *trace = task->trace;
    trace->start_ns = trace->start_ns != 0 ? gbi_min(trace->start_ns, start_ns) : start_ns;
    trace->end_ns = gbi_max(trace->end_ns, end_ns);
    trace->clock = (uint8_t)gbi_max(trace->clock, clock);
    trace->is_sliced = trace->is_sliced || !is_last;
    if (trace->is_sliced) {
        record(task, GB_SPAN_SLICE, start_ns, end_ns, clock);
    }
}

static void record_attempt(const gbi_task *task, const gbi_task_trace *trace, gb_status status)
{
    const bool has_run = trace->start_ns != 0;
    const uint64_t start_ns = has_run ? trace->start_ns : gbi_now_ns();
    gbi_span_record *span =
        has_run ? record(task, GB_SPAN_KERNEL, start_ns, trace->end_ns, (gb_span_clock)trace->clock)
                : record(task, GB_SPAN_QUEUE, start_ns, start_ns, GB_CLOCK_HOST);
    if (span != NULL) {
        span->status = status;
        end_waits(trace, start_ns, span->waits_ns);
    }
}

void gbi_trace_start_over(const gbi_task *task)
{
    gbi_task_trace *trace = task->trace;
    const gbi_failure *fault = task->failure != NULL ? task->failure : task->as.launch.fault;
    if (trace->start_ns == 0) {
        return;
    }
    /* One with no fault of its own ran behind a launch that had. */
    record_attempt(task, trace, fault != NULL ? fault->status : GB_ERROR_DEPENDENCY);
    *trace = (gbi_task_trace){.origin = trace->origin,
                              .since_ns = trace->end_ns,
                              .attempt = (uint16_t)gbi_min(trace->attempt + 1U, UINT16_MAX),
                              .wait = GBI_WAIT_RETRY};
}

void gbi_trace_finish(const gbi_task *task)
{
    if (task->kind == GBI_TASK_LAUNCH) {
        record_attempt(task, task->trace, task->failure != NULL ? task->failure->status : GB_OK);
    }
}

void gbi_trace_unfinished(gbi_scheduler *scheduler)
{
    GBI_LIST_EACH (link, &scheduler->pending) {
        const gbi_task *task = gbi_task_of_link(link);
        const gbi_task_trace *trace = task->trace;
        if (trace == NULL || task->kind != GBI_TASK_LAUNCH) {
            continue;
        }
        gbi_task_trace so_far = {
            .since_ns = trace->since_ns,
            .start_ns = trace->start_ns != 0
                            ? trace->start_ns
                            : atomic_load_explicit(&trace->began_ns, memory_order_relaxed),
            .wait = trace->wait,
            .clock = GB_CLOCK_ESTIMATE};
        so_far.end_ns = gbi_now_ns();
        memcpy(so_far.waits_ns, trace->waits_ns, sizeof so_far.waits_ns);
        record_attempt(task, &so_far, task->failure != NULL ? task->failure->status : GB_NOT_READY);
    }
}

void gbi_trace_compile(gbi_program *program, uint64_t start_ns, gb_status status)
{
    gbi_spans *spans = program->kernel->context->spans;
    /* Compiles are few, and each matters, so any rate but 0 keeps them all. */
    gbi_span_record *span =
        spans != NULL && (program->load_origin.launch != 0 || spans->sample_rate != 0)
            ? gbi_spans_add(spans, GB_SPAN_COMPILE, program->kernel->id, "", start_ns, gbi_now_ns())
            : NULL;
    if (span != NULL) {
        span->origin = program->load_origin;
        span->device = program->device;
        span->status = status;
    }
    program->load_origin = (gbi_span_origin){0};
}
