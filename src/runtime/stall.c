/* The public functions for stall reports, and for the application's own pending work. */
#include "runtime/runtime.h"

#include "base/stacks/threads.h"
#include "telemetry/stall/detector.h"
#include "telemetry/stall/report.h"

#include <stdlib.h>

gb_status gb_stall_report_create(gb_runtime *runtime, uint32_t flags, gb_stall_report **report)
{
    GBI_CLEAR_RESULT(report);
    GBI_CHECK_RUNTIME(runtime);
    if (flags & ~(uint32_t)GB_STALL_STACKS) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "%s: `flags` has an unknown bit", __func__);
    }
    return gbi_stalls_report(runtime->context.stalls, flags & GB_STALL_STACKS, report);
}

void gb_stall_report_free(gb_stall_report *report)
{
    gbi_stall_report_free(report);
}

gb_status gb_activity_begin(gb_runtime *runtime, const char *name, gb_activity **activity)
{
    GBI_CLEAR_RESULT(activity);
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(name);
    gbi_stalls *stalls = runtime->context.stalls;
    gb_activity *made = malloc(sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    *made = (gb_activity){.stalls = stalls, .thread_id = gbi_thread_system_id()};
    gbi_set_name(made->name, name);
    gbi_lock(&stalls->lock);
    made->serial = ++stalls->activity_count;
    gbi_list_append(&stalls->activities, &made->link);
    gbi_unlock(&stalls->lock);
    gbi_bell_ring(&runtime->context.work_bell);
    *activity = made;
    return GB_OK;
}

void gb_activity_beat(gb_activity *activity)
{
    if (activity != NULL) {
        atomic_fetch_add_explicit(&activity->beats, 1, memory_order_relaxed);
    }
}

void gb_activity_end(gb_activity *activity)
{
    gbi_stalls *stalls = activity != NULL ? activity->stalls : NULL;
    if (stalls == NULL || gbi_process_check(&stalls->scheduler->context->resident) != GB_OK) {
        return;
    }
    gbi_lock(&stalls->lock);
    gbi_list_remove(&stalls->activities, &activity->link);
    gbi_unlock(&stalls->lock);
    free(activity);
}
