/* Goes through the tunables that a call names, and tells the application how each fares. */
#include "kernels/tuning/parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct sizes_text {
    char text[256];
} sizes_text;

static sizes_text describe(const gbi_tunable *tunable, uint32_t candidate)
{
    sizes_text made = {""};
    for (size_t i = 0; i < GBI_MAX_SIZES && tunable->names[i] != NULL; i++) {
        const size_t length = strlen(made.text);
        snprintf(made.text + length, sizeof made.text - length, "%s%s=%" PRIu32, i > 0 ? " " : "",
                 tunable->names[i], tunable->candidates[candidate].of[i]);
    }
    return made;
}

gb_status gbi_tuner_report(gbi_tuner *tuner, const gbi_tunable *tunable, gb_tune_news news,
                           uint32_t candidate)
{
    if (tuner->desc.on_report == NULL) {
        return GB_OK;
    }
    /* A copy, since the application's own calls may replace the sentence. */
    char reason[GBI_SENTENCE_BYTES];
    const bool has_reason = news != GB_TUNE_TRYING && news != GB_TUNE_SETTLED;
    snprintf(reason, sizeof reason, "%s", has_reason ? gb_last_error() : "");
    const sizes_text sizes = describe(tunable, candidate);
    gb_tune_report report = tuner->report;
    report.news = news;
    report.id = tunable->id;
    report.sizes = sizes.text;
    report.reason = reason;
    report.is_default = candidate == gbi_default_candidate(tuner->device, tunable);
    return tuner->desc.on_report(tuner->desc.user, &report)
               ? GB_OK
               : GBI_FAIL(GB_ERROR_CANCELLED, "the tuning of %s was stopped at '%s'",
                          tuner->device->selector, tunable->id);
}

gb_status gbi_tuner_fatal(const gbi_tuner *tuner, gb_status status)
{
    gb_device *device = tuner->device;
    if (status == GB_ERROR_CANCELLED || status == GB_ERROR_DEVICE_LOST ||
        status == GB_ERROR_DEVICE_FAULT) {
        return status;
    }
    gbi_lock(&device->context->lock);
    const gb_status loss = gbi_failure_raise(device->loss);
    gbi_unlock(&device->context->lock);
    return loss;
}

/* The types of a built-in share their sizes, so "sort" names a tunable whose trial is "sort/u32".
 */
static bool is_named(const gbi_tuner *tuner, const gbi_tunable *tunable)
{
    const char *glob = tuner->desc.ids;
    char untyped[GB_MAX_ID_LENGTH + 1];
    snprintf(untyped, sizeof untyped, "%.*s", (int)strcspn(tunable->id, "/"), tunable->id);
    return glob == NULL || gbi_glob_matches(glob, tunable->id) || gbi_glob_matches(glob, untyped);
}

static bool is_chosen(const gbi_tuner *tuner, const gbi_tunable *tunable)
{
    return is_named(tuner, tunable) && (tunable->applies_to_cpu || !gbi_is_cpu(tuner->device));
}

static uint32_t steps_of(const gbi_tuner *tuner, const gbi_tunable *tunable)
{
    return tuner->desc.action == GB_TUNE_MEASURE ? tunable->candidate_count : 1;
}

static gb_status tune_one(gbi_tuner *tuner, const gbi_tunable *tunable)
{
    gb_tune_report *report = &tuner->report;
    const gb_tune_action action = tuner->desc.action;
    const uint32_t last_step = report->steps_done + steps_of(tuner, tunable);
    uint32_t candidate = action == GB_TUNE_RESET ? gbi_default_candidate(tuner->device, tunable)
                                                 : gbi_current_candidate(tuner->device, tunable);
    report->time_ns = report->default_time_ns = report->elements = 0;
    const gb_status status =
        action == GB_TUNE_MEASURE ? gbi_hold_contest(tuner, tunable, &candidate) : GB_OK;
    report->steps_done = last_step;
    if (status != GB_OK) {
        GBI_TRY(gbi_tuner_fatal(tuner, status));
        return gbi_tuner_report(tuner, tunable, GB_TUNE_SKIPPED, candidate);
    }
    if (action != GB_TUNE_SHOW) {
        GBI_TRY(gbi_adopt_candidate(tuner->device, tunable, candidate));
    }
    return gbi_tuner_report(tuner, tunable, GB_TUNE_SETTLED, candidate);
}

static gb_status tune_each(gbi_tuner *tuner)
{
    if (tuner->desc.action == GB_TUNE_MEASURE && tuner->report.step_count != 0) {
        if (tuner->report.is_cached) {
            GBI_TRY(gbi_sizes_file_check(tuner->device));
        }
        GBI_TRY(gbi_register_restore(tuner));
    }
    gb_status status = GB_OK;
    for (size_t i = 0; i < tuner->tunable_count && status == GB_OK; i++) {
        const gbi_tunable *tunable = tuner->tunables[i];
        if (is_chosen(tuner, tunable)) {
            const sizes_text previous =
                describe(tunable, gbi_current_candidate(tuner->device, tunable));
            tuner->report.previous_sizes = previous.text;
            status = tune_one(tuner, tunable);
            tuner->report.previous_sizes = NULL;
        }
    }
    gb_kernel_release(tuner->restore);
    return status;
}

static gb_status check_desc(const gbi_tuner *tuner)
{
    const gb_tune_desc *desc = &tuner->desc;
    if ((uint32_t)desc->action > GB_TUNE_SHOW) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_tune_desc: %d is not a gb_tune_action",
                        (int)desc->action);
    }
    if (desc->elements != 0 &&
        (desc->elements < GB_TUNE_MIN_ELEMENTS || desc->elements > GB_TUNE_MAX_ELEMENTS)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "a trial has from %" PRIu64 " to %" PRIu64 " elements, not %" PRIu64,
                        GB_TUNE_MIN_ELEMENTS, GB_TUNE_MAX_ELEMENTS, desc->elements);
    }
    char known[1024] = "";
    for (size_t i = 0; i < tuner->tunable_count; i++) {
        if (is_named(tuner, tuner->tunables[i])) {
            return GB_OK;
        }
        const size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, "%s%s", i > 0 ? ", " : "",
                 tuner->tunables[i]->id);
    }
    return desc->ids == NULL
               ? GB_OK
               : GBI_FAIL(GB_ERROR_NOT_FOUND,
                          "'%s' matches no built-in that is tuned; those are %s", desc->ids, known);
}

gb_status gbi_tune(gbi_tuner *tuner)
{
    gb_device *device = tuner->device;
    GBI_TRY(check_desc(tuner));
    if (gbi_runs_by_id(device)) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED,
                        "%s has built-ins of its own; tune them on its machine", device->selector);
    }
    tuner->report = (gb_tune_report){.struct_size = sizeof tuner->report,
                                     .is_cached = device->context->policy->cache.enabled};
    for (size_t i = 0; i < tuner->tunable_count; i++) {
        const gbi_tunable *tunable = tuner->tunables[i];
        tuner->report.step_count += is_chosen(tuner, tunable) ? steps_of(tuner, tunable) : 0;
    }
    if (tuner->desc.action == GB_TUNE_SHOW) {
        return tune_each(tuner);
    }
    if (atomic_exchange(&device->is_being_tuned, true)) {
        return GBI_FAIL(GB_ERROR_BUSY, "%s is being tuned already", device->selector);
    }
    const gb_status status = tune_each(tuner);
    atomic_store(&device->is_being_tuned, false);
    return status;
}
