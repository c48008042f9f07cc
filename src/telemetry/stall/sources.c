/* Finds the pending work that the scheduler does not see: rings' mail, and callbacks. */
#include "telemetry/stall/inquiry.h"

#include "actor/ring/parts.h"

static bool waits_for_hold(const gbi_inquiry *inquiry, const void *engine)
{
    for (uint32_t i = 0; i < inquiry->engine_count; i++) {
        if (inquiry->waiting_engines[i] == engine) {
            return true;
        }
    }
    return false;
}

/* A hold is named after its ring. */
static void name_holds(gbi_inquiry *inquiry, const gb_ring *ring, const void *engine)
{
    for (uint32_t i = 0; i < inquiry->count; i++) {
        gbi_cause *cause = &inquiry->causes[i];
        if (cause->kind == GB_WAIT_HOLD && cause->engine == engine) {
            gbi_set_name(cause->name, ring->settings.type->id);
        }
    }
}

static void inquire_ring(gbi_inquiry *inquiry, gb_ring *ring)
{
    const void *engine = atomic_load(&ring->shards->engine);
    if (engine == NULL || gbi_ring_failure(ring) != NULL) {
        return;
    }
    name_holds(inquiry, ring, engine);
    inquiry->has_work |= atomic_load(&ring->is_watched);
    gbi_shard_lock(ring->shards);
    const gb_device *device = ring->shape.device;
    const bool is_batched = ring->shape.mode == GB_RING_MODE_BATCHED;
    gbi_shard_unlock(ring->shards);
    const uint64_t queued = gbi_ring_queued(ring);
    gbi_engine_counts counts;
    gbi_ring_count(ring, &counts);

    const bool is_in_handler = counts.stuck_ns != 0;
    if (!is_in_handler && (queued == 0 || waits_for_hold(inquiry, engine))) {
        return;
    }
    const bool rests = ring->settings.owner.priority == GB_PRIORITY_BACKGROUND &&
                       (inquiry->resting_cards & gbi_card_bit(device->card));
    const gbi_plight plight = is_in_handler ? GBI_IN_HANDLER : rests ? GBI_RESTS : GBI_HAS_MAIL;
    gbi_cause *cause = gbi_inquiry_add(inquiry, plight, (uintptr_t)ring, queued);
    if (cause == NULL) {
        return;
    }
    cause->device = device;
    cause->engine = engine;
    gbi_set_name(cause->name, ring->settings.type->id);
    if (is_in_handler) {
        /* One shard can be stuck while the others work, so the engine's own time decides. */
        cause->most_still_ns = counts.stuck_ns;
    } else {
        cause->mark = 1 + counts.handled + counts.refused + counts.launches;
        cause->grace_ns = is_batched ? ring->settings.batch_delay_ns : 0;
    }
}

void gbi_inquire_rings(gbi_inquiry *inquiry, gbi_rings *rings)
{
    gbi_inquiry_next_source(inquiry);
    gbi_lock(&rings->lock);
    GBI_LIST_EACH (link, &rings->all) {
        inquire_ring(inquiry, GBI_CONTAINER(link, gb_ring, link));
    }
    gbi_unlock(&rings->lock);
}

void gbi_inquire_callbacks(gbi_inquiry *inquiry, gbi_callbacks *callbacks, uint64_t own_count)
{
    gbi_lock(&callbacks->lock);
    const uint64_t ended_count = atomic_load(&callbacks->ended_count);
    const uint64_t count = callbacks->posted_count - ended_count;
    const bool is_unpolled = callbacks->is_held && !callbacks->is_running;
    gbi_unlock(&callbacks->lock);
    gbi_inquiry_next_source(inquiry);
    gbi_cause *cause =
        count > own_count
            ? gbi_inquiry_add(inquiry, is_unpolled ? GBI_IS_UNPOLLED : GBI_IN_CALLBACK, 0,
                              count - own_count)
            : NULL;
    if (cause != NULL) {
        cause->mark = ended_count;
    }
}
