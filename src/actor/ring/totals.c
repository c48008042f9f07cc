/* Adds each ring's statistics to totals that outlive it. */
#include "actor/ring/parts.h"

static gbi_ring_totals *find_vacancy(gbi_rings *rings, const char *type, uint64_t most)
{
    uint32_t number = 0;
    GBI_EACH_RECORD (gbi_ring_totals, totals, &rings->totals) {
        if (strcmp(totals->record.name, type) != 0) {
            continue;
        }
        if (totals->living == 0) {
            return totals;
        }
        number++;
    }
    gbi_ring_totals *added = gbi_register_add(&rings->totals, type, sizeof *added, most);
    if (added == NULL) {
        return &rings->other_totals;
    }
    added->number = number;
    return added;
}

void gbi_ring_totals_join(gb_ring *ring)
{
    gbi_lock(&ring->rings->lock);
    ring->totals =
        find_vacancy(ring->rings, ring->settings.type->id, ring->context->counters.max_names);
    ring->totals->created++;
    ring->totals->living++;
    gbi_unlock(&ring->rings->lock);
}

/* A ring's own counts go back at a recovery, and dip while it changes engines. */
static void add_rise(uint64_t *total, uint64_t *highest, uint64_t now)
{
    if (now > *highest) {
        *total += now - *highest;
        *highest = now;
    }
}

static gb_ring_stats add_counts(gb_ring *ring)
{
    gb_ring_stats now;
    gbi_ring_get_stats(ring, &now);
#define ADD(field) add_rise(&ring->totals->stats.field, &ring->counted.field, now.field)
    ADD(handled);
    ADD(refused);
    ADD(actor_sends);
    ADD(spilled);
    ADD(carried);
    ADD(emitted);
    ADD(dead_letters);
    ADD(timeouts);
    ADD(expired);
    ADD(launches);
    ADD(moves);
    ADD(checkpoints);
    ADD(recoveries);
#undef ADD
    return now;
}

void gbi_ring_totals_leave(gb_ring *ring)
{
    if (ring->totals != NULL) {
        (void)add_counts(ring);
        ring->totals->living--;
    }
}

static void clear_levels(gbi_ring_totals *totals)
{
    gb_ring_stats *stats = &totals->stats;
    totals->awake = totals->stalled = totals->failed = 0;
    stats->actors = stats->queued = 0;
    stats->memory_bytes = stats->checkpoint_bytes = stats->journal_bytes = 0;
    totals->device = NULL;
}

static void update(gb_ring *ring)
{
    gbi_ring_totals *totals = ring->totals;
    const gb_ring_stats now = add_counts(ring);
    totals->awake += now.is_awake;
    totals->stalled += now.is_stalled;
    totals->failed += !ring->is_leaving && gbi_ring_failure(ring) != NULL;
    totals->device = now.device;
    totals->stats.actors += now.actors;
    totals->stats.queued += now.queued;
    totals->stats.memory_bytes += now.memory_bytes;
    totals->stats.checkpoint_bytes += now.checkpoint_bytes;
    totals->stats.journal_bytes += now.journal_bytes;
}

void gbi_ring_totals_update(gbi_rings *rings)
{
    clear_levels(&rings->other_totals);
    GBI_EACH_RECORD (gbi_ring_totals, totals, &rings->totals) {
        clear_levels(totals);
    }
    GBI_LIST_EACH (link, &rings->all) {
        gb_ring *ring = GBI_CONTAINER(link, gb_ring, link);
        if (ring->totals != NULL) {
            update(ring);
        }
    }
}
