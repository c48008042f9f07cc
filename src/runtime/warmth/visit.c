/* One look at a card that is kept warm: whether it may be, and then its memory and its kernel. */
#include "runtime/warmth/warmth.h"

#include "device/load/meter.h"
#include "memory/room.h"

#include <inttypes.h>
#include <stdio.h>

/* The unit in which memory is taken. A buffer keeps no more than this from being given back, and
 * work that needs room waits for no more. */
#define BLOCK_BYTES (32 * GBI_MIB)

/* After failures it is tried at up to 64 intervals. */
enum { MOST_DOUBLINGS = 6 };

static gbi_context *context_of(const gbi_warmer *warmer)
{
    return warmer->warmth->scheduler->context;
}

gb_keep_warm_desc gbi_warmer_settings(const gbi_warmer *warmer)
{
    const gb_policy *policy = context_of(warmer)->policy;
    gb_keep_warm_desc settings = warmer->desc;
    if (settings.memory_bytes == 0) {
        settings.memory_bytes = policy->keep_warm.memory_bytes;
    }
    if (settings.interval_ns == 0) {
        settings.interval_ns = policy->keep_warm.interval_ns;
    }
    return settings;
}

const char *gbi_warmer_obstacle(const gb_device *device)
{
    if (device->loss != NULL) {
        return device->loss->sentence;
    }
    if (!(device->backend->devices->usable & device->bit)) {
        return device->unused_reason != NULL ? device->unused_reason : "the policy excludes it";
    }
    return device->health != GB_HEALTH_GOOD ? "it is failing, and has yet to pass a probe" : NULL;
}

/* What the user did not choose, and would not otherwise hear of, is a warning. */
static void report(gbi_warmer *warmer, gb_device *device, gb_keep_warm_state state,
                   const char *reason)
{
    if (warmer->wanted != device && warmer->wanted != NULL) {
        return; /* it is starting on another route */
    }
    const bool has_reason = reason[0] != '\0';
    const bool is_news = state != warmer->state || has_reason != (warmer->reason[0] != '\0');
    warmer->state = state;
    snprintf(warmer->reason, sizeof warmer->reason, "%s", reason);
    const bool warns =
        has_reason && state != GB_KEEP_WARM_BUSY && state != GB_KEEP_WARM_UNAVAILABLE;
    if (is_news) {
        gbi_log(&device->context->logger, GBI_LOG_DEVICE, warns ? GB_LOG_WARN : GB_LOG_INFO,
                "keep-warm on %s: %s%s%s", device->selector, gb_keep_warm_state_name(state),
                has_reason ? ": " : "", reason);
    }
}

static void give_memory_back(gbi_warmer *warmer)
{
    if (warmer->stocked_bytes != 0) {
        warmer->stocked_bytes = 0;
        gbi_room_trim(warmer->device->node);
    }
}

static void end_pulse(gbi_warmer *warmer)
{
    gbi_pulse_end(warmer->pulse);
    warmer->pulse = NULL;
}

void gbi_warmer_leave(gbi_warmer *warmer)
{
    if (warmer->device == NULL) {
        return;
    }
    give_memory_back(warmer);
    end_pulse(warmer);
    warmer->device->borrowers--;
    warmer->device = NULL;
    warmer->beat_ns = 0;
    warmer->doublings = 0;
}

static uint64_t count_launches(const gbi_card *card)
{
    uint64_t launches = 0;
    for (const gb_device *route = card->routes; route != NULL; route = route->next_route) {
        launches += route->launches;
    }
    return launches;
}

/* Since the last beat. */
static bool has_worked(const gbi_warmer *warmer)
{
    const gbi_card *card = warmer->device->card;
    gbi_devices *devices = warmer->warmth->scheduler->devices;
    gbi_lock(&devices->quiet_lock);
    const bool has_rings = !gbi_list_is_empty(&card->occupants);
    gbi_unlock(&devices->quiet_lock);
    return has_rings || card->queue_depth != 0 ||
           (warmer->beat_ns != 0 && count_launches(card) != warmer->launches);
}

static bool is_called_off(const gbi_warmer *warmer)
{
    return warmer->wanted != warmer->device || gbi_monitor_is_hurried(warmer->warmth->monitor) ||
           gbi_meter_is_busy(context_of(warmer)->meter, warmer->device->card);
}

/* The blocks lie empty in the pool, so work takes them, or trims them, like any others. */
static gb_status stock(gbi_warmer *warmer, uint64_t memory_bytes)
{
    gbi_node *node = warmer->device->node;
    const gbi_budget *budget = node->budget;
    GBI_TRY(gbi_node_open(node));
    warmer->stocked_bytes = memory_bytes;
    for (uint64_t held_bytes = UINT64_MAX; budget->held_bytes < memory_bytes;) {
        if (is_called_off(warmer)) {
            return GBI_FAIL(GB_ERROR_CANCELLED, "it has been called off");
        }
        /* Work that trims the blocks as they come needs the room more. */
        if (held_bytes != UINT64_MAX && budget->held_bytes <= held_bytes) {
            return GB_OK;
        }
        held_bytes = budget->held_bytes;
        const uint64_t left_bytes = budget->limit_bytes - gbi_min(held_bytes, budget->limit_bytes);
        const uint64_t size_bytes = gbi_min(
            gbi_min(gbi_align_up(memory_bytes - held_bytes, GBI_POOL_GRAIN), BLOCK_BYTES),
            gbi_min(left_bytes - left_bytes % GBI_POOL_GRAIN, gbi_node_max_buffer_bytes(node)));
        if (size_bytes == 0) {
            return GBI_FAIL(GB_ERROR_OUT_OF_MEMORY,
                            "its pool may hold %" PRIu64 " bytes (`memory.pool_limit`)",
                            budget->limit_bytes);
        }
        GBI_TRY(gbi_room_stock(node, size_bytes));
    }
    return GB_OK;
}

static gb_status run_kernel(gbi_warmer *warmer)
{
    if (has_worked(warmer)) {
        warmer->skipped++;
        return GB_OK;
    }
    if (warmer->pulse == NULL) {
        const gb_status status =
            gbi_pulse_begin(warmer->warmth->monitor, warmer->device, &warmer->pulse);
        if (status != GB_OK) {
            end_pulse(warmer);
            return status;
        }
    }
    GBI_TRY(gbi_pulse_launch(warmer->pulse));
    warmer->kernels++;
    return GB_OK;
}

static void beat(gbi_warmer *warmer, uint64_t memory_bytes)
{
    gb_device *device = warmer->device;
    char reason[sizeof warmer->reason] = "";
    gb_status status = stock(warmer, memory_bytes);
    if (status == GB_ERROR_OUT_OF_MEMORY) {
        snprintf(reason, sizeof reason, "not all of the memory is held: %s", gb_last_error());
        status = GB_OK;
    }
    status = status == GB_OK ? run_kernel(warmer) : status;
    if (status == GB_ERROR_CANCELLED || device->loss != NULL) {
        warmer->has_news = true;
        return;
    }
    warmer->beat_ns = gbi_now_ns();
    warmer->launches = count_launches(device->card);
    if (status == GB_OK) {
        warmer->doublings = 0;
        report(warmer, device, GB_KEEP_WARM_ON, reason);
        return;
    }
    snprintf(reason, sizeof reason, "%s", gb_last_error());
    warmer->doublings += warmer->doublings < MOST_DOUBLINGS;
    give_memory_back(warmer);
    end_pulse(warmer);
    report(warmer, device, GB_KEEP_WARM_FAILED, reason);
}

/* Says whether outside load allows a beat, and stands back if it forbids one. */
static bool heed_load(gbi_warmer *warmer)
{
    gb_device *device = warmer->device;
    gbi_meter *meter = device->context->meter;
    if (!gbi_meter_await(meter, device->card, 0)) {
        return false;
    }
    const gbi_gauge *gauge = &meter->gauges[device->card->index];
    const bool is_busy = gauge->judgement.state == GB_LOAD_STATE_BUSY;
    /* The sensor works, but cannot tell our own work from others'. Trimming would only slow that.
     */
    const bool is_masked = !is_busy && gauge->reading.total >= 0;
    if (gauge->judgement.state == GB_LOAD_STATE_FREE) {
        return true;
    }
    if (is_masked && warmer->state == GB_KEEP_WARM_ON) {
        return false;
    }
    char reason[sizeof warmer->reason];
    if (is_busy) {
        snprintf(reason, sizeof reason,
                 "other programs use %.0f%% of it, and `sharing.busy_threshold` is %g%%",
                 100 * gauge->judgement.outside, 100 * gbi_meter_threshold(meter));
    } else {
        snprintf(reason, sizeof reason,
                 "%s, so it counts as busy; a `sharing.busy_threshold` of 100%% keeps it warm "
                 "whatever its load",
                 gauge->kind == NULL ? "it has no load sensor"
                 : is_masked         ? "its sensor cannot tell this program's work from others'"
                                     : "its sensor gives no reading");
    }
    give_memory_back(warmer);
    warmer->beat_ns = 0;
    report(warmer, device, is_busy ? GB_KEEP_WARM_BUSY : GB_KEEP_WARM_LOAD_UNKNOWN, reason);
    return false;
}

static uint64_t next_beat_ns(const gbi_warmer *warmer)
{
    const uint64_t period_ns = gbi_warmer_settings(warmer).interval_ns << warmer->doublings;
    return warmer->beat_ns != 0 ? warmer->beat_ns + period_ns : 0;
}

static uint64_t tend(gbi_warmer *warmer)
{
    const gbi_context *context = context_of(warmer);
    const bool heeds_load = gbi_meter_threshold(context->meter) < 1;
    const uint64_t look_ns = gbi_deadline_ns(context->policy->sharing.load_interval_ns);
    if (heeds_load && !heed_load(warmer)) {
        return look_ns;
    }
    const uint64_t memory_bytes = gbi_warmer_settings(warmer).memory_bytes;
    const bool is_resized =
        warmer->state == GB_KEEP_WARM_ON && memory_bytes != warmer->stocked_bytes;
    if (memory_bytes < warmer->stocked_bytes) {
        give_memory_back(warmer);
    }
    if (is_resized || warmer->state == GB_KEEP_WARM_STARTING ||
        gbi_now_ns() >= next_beat_ns(warmer)) {
        beat(warmer, memory_bytes);
    }
    return gbi_min(next_beat_ns(warmer), heeds_load ? look_ns : GB_WAIT_FOREVER);
}

uint64_t gbi_warmer_visit(gbi_warmer *warmer)
{
    gb_device *last = warmer->device;
    if (last != NULL && (last != warmer->wanted || gbi_warmer_obstacle(last) != NULL)) {
        gbi_warmer_leave(warmer);
    }
    gb_device *device = warmer->wanted;
    if (device == NULL && last != NULL) {
        report(warmer, last, GB_KEEP_WARM_OFF, "");
    } else if (device == NULL) {
        warmer->state = GB_KEEP_WARM_OFF;
        warmer->reason[0] = '\0';
    } else if (gbi_warmer_obstacle(device) != NULL) {
        report(warmer, device, GB_KEEP_WARM_UNAVAILABLE, gbi_warmer_obstacle(device));
    } else {
        device->borrowers += warmer->device == NULL;
        warmer->device = device;
        return tend(warmer);
    }
    return GB_WAIT_FOREVER;
}
