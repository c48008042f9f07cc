/* A ring's own thread, for all that happens by the clock or with no caller to do it. It has no
 * timer while the ring is idle. */
#include "actor/ring/parts.h"

#include <inttypes.h>

#define LONGEST_WATCH_NS (250 * GBI_MILLISECOND_NS)
#define EXIT_PAUSE_NS (10000 * GBI_MILLISECOND_NS)
#define SOONEST_RETRY_NS UINT64_C(20000)
#define LATEST_RETRY_NS (10 * GBI_MILLISECOND_NS)

void gbi_rings_pause_for_exit(gbi_rings *rings)
{
    atomic_store(&rings->quiet_until_ns, gbi_deadline_ns(EXIT_PAUSE_NS));
}

void gbi_keeper_watch(gb_ring *ring)
{
    if (!atomic_load(&ring->is_watched) && !atomic_exchange(&ring->is_watched, true)) {
        gbi_ring_nudge(ring);
    }
}

void gbi_ring_doubt_device(gb_ring *ring)
{
    ring->doubts_device = true;
    gbi_ring_nudge(ring);
}

/* An engine that has a fault is about to be replaced, so nobody need give up on it. */
static gb_status judge(gb_ring *ring, const gbi_engine_counts *counts)
{
    if (counts->stuck_ns != 0) {
        gbi_ring_check_device(ring);
    }
    const bool is_stalled =
        counts->stuck_ns >= ring->settings.stall_time_ns && !gbi_hint(&ring->has_fault);
    if (is_stalled != gbi_hint(&ring->is_stalled)) {
        atomic_store(&ring->is_stalled, is_stalled);
    }
    return is_stalled
               ? GBI_FAIL(GB_ERROR_TIMEOUT,
                          "the '%s' ring has stalled: a handler has not returned after %" PRIu64
                          " ms, which is past rings.stall_time",
                          ring->settings.type->id, counts->stuck_ns / GBI_MILLISECOND_NS)
               : GB_OK;
}

gb_status gbi_ring_check_stall(gb_ring *ring)
{
    gbi_engine_counts counts;
    gbi_ring_count(ring, &counts);
    return judge(ring, &counts);
}

/* What the thread remembers from one round to the next. */
typedef struct keeper {
    gb_ring *ring;
    uint64_t watch_ns;
    bool has_reported_stall;
    uint64_t retry_ns; /* how long the courier last waited for a full ring */
} keeper;

static uint64_t watch(keeper *self, uint64_t now_ns)
{
    gb_ring *ring = self->ring;
    const uint64_t period_ns =
        gbi_max(gbi_min(ring->settings.stall_time_ns / 4, LONGEST_WATCH_NS), GBI_MILLISECOND_NS);
    if (!atomic_load(&ring->is_watched) || gbi_ring_failure(ring) != NULL) {
        return GB_WAIT_FOREVER;
    }
    gbi_bell_ring(&ring->context->work_bell);
    if (self->watch_ns == 0) {
        self->watch_ns = now_ns + period_ns;
    }
    if (now_ns < self->watch_ns) {
        return self->watch_ns;
    }
    /* First, so that a wake from now on is either seen here or sets it again. */
    atomic_store(&ring->is_watched, false);
    const bool has_queued = gbi_ring_queued(ring) != 0;
    gbi_engine_counts counts;
    gbi_ring_count(ring, &counts);
    const bool is_stalled = judge(ring, &counts) != GB_OK;
    if (is_stalled && !self->has_reported_stall) {
        gbi_log(&ring->context->logger, GBI_LOG_RUNTIME, GB_LOG_ERROR, "%s", gb_last_error());
    }
    self->has_reported_stall = is_stalled;
    if (!has_queued && !counts.is_awake && counts.stuck_ns == 0) {
        self->watch_ns = 0;
        return GB_WAIT_FOREVER;
    }
    ring->history.busy_ns += period_ns;
    atomic_store(&ring->is_watched, true);
    self->watch_ns = now_ns + period_ns;
    return self->watch_ns;
}

/* With the clock's lock. */
static uint64_t strike(gb_ring *ring, gbi_period *period, bool is_running, uint64_t now_ns)
{
    if (!is_running || period->period_ns == 0) {
        /* A pause keeps the phase, or a host that settles often would never see a tick. */
        period->due_ns = ring->clock.pauses != 0 ? period->due_ns : 0;
        gbi_ring_set_waiting(ring, &period->is_waiting, false);
        return GB_WAIT_FOREVER;
    }
    if (period->due_ns == 0) {
        period->due_ns = now_ns + period->period_ns;
    }
    if (now_ns < period->due_ns) {
        return period->due_ns;
    }
    if (period->latest == NULL || gbi_docket_is_answered(period->latest)) {
        gbi_docket_release(ring, period->latest);
        period->latest = NULL;
        if (gbi_hint(&ring->is_roster_due)) {
            (void)gbi_rosters_hand_over_within(ring, &(gbi_wait){0});
        }
        if (gbi_ring_offer_to_all(ring, &period->post, &period->latest, &period->is_waiting) !=
            GB_OK) {
            return now_ns + GBI_MILLISECOND_NS;
        }
    }
    /* Ticks keep to their beat. Ageing must never come early, or so would expiry. */
    const uint64_t beat_ns = period->due_ns + period->period_ns;
    period->due_ns =
        period == &ring->clock.tick && beat_ns > now_ns ? beat_ns : now_ns + period->period_ns;
    return period->due_ns;
}

static uint64_t tend_clock(gb_ring *ring)
{
    gbi_clock *clock = &ring->clock;
    const uint64_t now_ns = gbi_now_ns();
    const uint64_t quiet_until_ns = atomic_load(&ring->rings->quiet_until_ns);
    if (now_ns < quiet_until_ns) {
        return quiet_until_ns;
    }
    gbi_lock(&clock->lock);
    const bool is_running =
        clock->pauses == 0 && gbi_ring_actor_count(ring) != 0 && gbi_ring_failure(ring) == NULL;
    const uint64_t tick_ns = strike(ring, &clock->tick, is_running, now_ns);
    const uint64_t ageing_ns = strike(ring, &clock->ageing, is_running, now_ns);
    gbi_unlock(&clock->lock);
    return gbi_max(gbi_min(tick_ns, ageing_ns), now_ns + SOONEST_RETRY_NS);
}

void gbi_ring_set_tick(gb_ring *ring, uint64_t period_ns, const gbi_post *post)
{
    gbi_clock *clock = &ring->clock;
    gbi_lock(&clock->lock);
    gbi_copy_small(clock->tick_message, post->payload, post->size_bytes);
    clock->tick.post = *post;
    clock->tick.post.payload = clock->tick_message;
    clock->tick.period_ns = gbi_min(period_ns, INT64_MAX / 2);
    clock->tick.due_ns = 0;
    gbi_unlock(&clock->lock);
    gbi_ring_nudge(ring);
}

void gbi_clock_pause(gb_ring *ring, bool is_paused)
{
    gbi_clock *clock = &ring->clock;
    gbi_lock(&clock->lock);
    clock->pauses += is_paused ? 1 : UINT32_MAX;
    const bool resumes =
        clock->pauses == 0 && (clock->tick.period_ns | clock->ageing.period_ns) != 0;
    gbi_unlock(&clock->lock);
    if (resumes) {
        gbi_ring_nudge(ring);
    }
}

static uint64_t carry_letters(keeper *self, uint64_t now_ns)
{
    const enum gbi_delivery delivery = gbi_courier_deliver(self->ring);
    self->retry_ns = delivery == GBI_NONE_DELIVERED
                         ? gbi_min(gbi_max(self->retry_ns * 2, SOONEST_RETRY_NS), LATEST_RETRY_NS)
                         : 0;
    return delivery == GBI_ALL_DELIVERED ? GB_WAIT_FOREVER : now_ns + self->retry_ns;
}

static uint64_t tend_fault(gb_ring *ring, uint64_t now_ns)
{
    if (atomic_exchange(&ring->doubts_device, false)) {
        gbi_ring_check_device(ring);
    }
    return gbi_ring_recover(ring, false) ? GB_WAIT_FOREVER : now_ns + GBI_MILLISECOND_NS;
}

/* Gives when the next round is due. */
static uint64_t make_round(keeper *self)
{
    gb_ring *ring = self->ring;
    const uint64_t now_ns = gbi_now_ns();
    uint64_t next_ns = tend_fault(ring, now_ns);
    next_ns = gbi_min(next_ns, gbi_results_tend(ring, gbi_now_ns()));
    next_ns = gbi_min(next_ns, gbi_rosters_tend(ring, now_ns));
    next_ns = gbi_min(next_ns, carry_letters(self, now_ns));
    next_ns = gbi_min(next_ns, tend_clock(ring));
    next_ns = gbi_min(next_ns, gbi_dead_box_tend(ring, now_ns));
    next_ns = gbi_min(next_ns, watch(self, now_ns));
    return gbi_min(next_ns, gbi_recovery_tend(ring, gbi_now_ns()));
}

static void keep(void *user)
{
    keeper self = {.ring = user};
    gb_ring *ring = user;
    uint64_t next_ns = GB_WAIT_FOREVER;
    gbi_lock(&ring->lock);
    for (;;) {
        while (!ring->is_nudged && !ring->keeper_must_leave && next_ns > gbi_now_ns() &&
               gbi_condition_wait(&ring->nudged, &ring->lock, next_ns)) {
        }
        if (ring->keeper_must_leave) {
            break;
        }
        ring->is_nudged = false;
        gbi_unlock(&ring->lock);
        next_ns = make_round(&self);
        gbi_lock(&ring->lock);
    }
    gbi_unlock(&ring->lock);
}

gb_status gbi_keeper_start(gb_ring *ring)
{
    GBI_TRY(gbi_thread_start("gb-keeper", &ring->context->thread_model, keep, ring, &ring->keeper));
    ring->has_keeper = true;
    return GB_OK;
}

void gbi_keeper_stop(gb_ring *ring)
{
    if (ring->has_keeper) {
        gbi_lock(&ring->lock);
        ring->keeper_must_leave = true;
        gbi_condition_wake_one(&ring->nudged);
        gbi_unlock(&ring->lock);
        gbi_thread_join(ring->keeper);
        ring->has_keeper = false;
    }
}
