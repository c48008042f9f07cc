/* Traces: starting and stopping them, and passing their spans to the Runtime's _deliver_span. */
#include "service.h"

#define SPAN(member) GBPY_FIELD(gb_span, member)
static const gbpy_field span_fields[] = {SPAN(kind),
                                         SPAN(name),
                                         SPAN(start_unix_ns),
                                         SPAN(end_unix_ns),
                                         SPAN(clock),
                                         SPAN(device),
                                         SPAN(tenant),
                                         SPAN(priority),
                                         SPAN(attempt),
                                         SPAN(launch),
                                         SPAN(items),
                                         SPAN(size_bytes),
                                         SPAN(waits.earlier_work_ns),
                                         SPAN(waits.compile_ns),
                                         SPAN(waits.memory_ns),
                                         SPAN(waits.copy_ns),
                                         SPAN(waits.turn_ns),
                                         SPAN(waits.retry_ns),
                                         {0}};

#define STATS(member) GBPY_FIELD(gb_trace_stats, member)
static const gbpy_field stats_fields[] = {
    STATS(recorded), STATS(dropped), STATS(unwritten), STATS(undelivered), {0}};

/* `owner` is not freed before its runtime is destroyed, which ends all callbacks. */
static void deliver(void *owner, const gb_span *span)
{
    PyGILState_STATE gil;
    if (!gbpy_callback_begin(&gil)) {
        return;
    }
    PyObject *result = PyObject_CallMethod(
        owner, "_deliver_span", "Ny#y#y#z", gbpy_record(span, span_fields), span->trace_id,
        (Py_ssize_t)sizeof span->trace_id, span->parent_span_id,
        (Py_ssize_t)sizeof span->parent_span_id, span->span_id, (Py_ssize_t)sizeof span->span_id,
        span->status == GB_OK ? NULL : gb_status_name(span->status));
    if (result == NULL) {
        PyErr_WriteUnraisable(owner);
    }
    Py_XDECREF(result);
    gbpy_callback_end(gil);
}

static gb_status run_start(const gbpy_target *target, void *desc)
{
    return gb_trace_start(target->runtime, desc);
}

static PyObject *start(const gbpy_target *target, PyObject *args)
{
    gb_trace_desc desc = {.struct_size = sizeof desc, .user = target->owner};
    int wants_spans = 0;
    int isolates = 0;
    int needs_contexts = 0;
    if (!PyArg_ParseTuple(args, "pppdO&|y", &wants_spans, &isolates, &needs_contexts,
                          &desc.sample_rate, gbpy_to_u64, &desc.buffer_bytes, &desc.file)) {
        return NULL;
    }
    desc.on_span = wants_spans ? deliver : NULL;
    desc.flags =
        (isolates ? GB_TRACE_ISOLATE : 0U) | (needs_contexts ? GB_TRACE_CONTEXTS_ONLY : 0U);
    return gbpy_none(gbpy_call_blocking(target, run_start, &desc, sizeof desc, args));
}

static gb_status run_flush(const gbpy_target *target, void *stops)
{
    return *(int *)stops ? gb_trace_stop(target->runtime) : gb_trace_flush(target->runtime);
}

static PyObject *flush(const gbpy_target *target, PyObject *args)
{
    int stops = 0;
    return PyArg_ParseTuple(args, "p", &stops)
               ? gbpy_none(gbpy_call_blocking(target, run_flush, &stops, sizeof stops, NULL))
               : NULL;
}

static PyObject *get_stats(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    gb_trace_stats stats = {.struct_size = sizeof stats};
    return gbpy_record_after(gb_trace_get_stats(target->runtime, &stats), &stats, stats_fields);
}

int gbpy_add_trace(PyObject *module)
{
    static gbpy_service services[] = {{"trace_start", .call = start},
                                      {"trace_flush", .call = flush},
                                      {"trace_stats", .call = get_stats},
                                      {0}};
    return gbpy_add_services(module, services);
}
