/* The public functions that start, flush and stop a trace. */
#include "runtime/runtime.h"

#define REFUSE(...) GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

static gb_status check_desc(const gb_trace_desc *desc)
{
    if (desc->flags & ~(uint32_t)(GB_TRACE_ISOLATE | GB_TRACE_CONTEXTS_ONLY)) {
        return REFUSE("gb_trace_desc.flags has an unknown bit");
    }
    if (desc->file == NULL && desc->on_span == NULL) {
        return REFUSE("gb_trace_desc needs `file`, `on_span` or both");
    }
    if (desc->file != NULL && desc->file[0] == '\0') {
        return REFUSE("gb_trace_desc.file is empty");
    }
    if (!(desc->sample_rate >= 0 && desc->sample_rate <= 1)) {
        return REFUSE("gb_trace_desc.sample_rate is not from 0 to 1");
    }
    if (desc->buffer_bytes != 0 &&
        gbi_policy_check_number("trace.buffer", desc->buffer_bytes) != GB_OK) {
        return REFUSE("gb_trace_desc.buffer_bytes: %s", gb_last_error());
    }
    return GB_OK;
}

gb_status gb_trace_start(gb_runtime *runtime, const gb_trace_desc *desc)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(desc);
    gb_trace_desc given;
    GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_trace_desc"));
    GBI_TRY(check_desc(&given));
    gbi_enter(runtime);
    GBI_TRY(gbi_leave(runtime, runtime->scheduler.is_closing
                                   ? GBI_FAIL(GB_ERROR_BUSY, "the runtime is being destroyed")
                                   : GB_OK));
    return gbi_tracer_start(&runtime->tracer, &given);
}

gb_status gb_trace_flush(gb_runtime *runtime)
{
    GBI_CHECK_RUNTIME(runtime);
    return gbi_tracer_flush(&runtime->tracer);
}

gb_status gb_trace_stop(gb_runtime *runtime)
{
    GBI_CHECK_RUNTIME(runtime);
    return gbi_tracer_stop(&runtime->tracer);
}

gb_status gb_trace_get_stats(gb_runtime *runtime, gb_trace_stats *stats)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(stats);
    const gbi_tracer *tracer = &runtime->tracer;
    gbi_enter(runtime);
    const gb_trace_stats ours = {.struct_size = sizeof ours,
                                 .is_on = runtime->context.spans != NULL,
                                 .recorded = tracer->spans.recorded,
                                 .dropped = tracer->spans.dropped,
                                 .unwritten = tracer->unwritten,
                                 .undelivered = tracer->undelivered};
    gbi_leave(runtime, GB_OK);
    return gbi_struct_write(stats, &ours, sizeof ours, "gb_trace_stats");
}
