/* Finds a moment when no message is on its way, in a ring and in those that it sends to. */
#include "actor/ring/parts.h"

#include <inttypes.h>
#include <stdlib.h>

/* Proof takes a round trip, so a ring with empty inboxes gets this long whatever the timeout. */
#define LEAST_PATIENCE_NS (20 * GBI_MILLISECOND_NS)

/* Between waves that find work, so that probes take little from it. */
#define LONGEST_REST_NS GBI_MILLISECOND_NS

gb_status gbi_ring_probe(gb_ring *ring, gbi_wait *wait, gbi_probe *sum)
{
    gbi_docket *docket = NULL;
    GBI_TRY(gbi_ring_post_to_all(ring, &(gbi_post){.request = GBI_DO_PROBE}, wait, &docket));
    const uint32_t count = docket->sweep_cells;
    const gb_status status = gbi_docket_wait(ring, docket, NULL, wait);
    for (uint32_t i = 0; i < count && status == GB_OK; i++) {
        gbi_shard_lock(&ring->shards[i]);
        ring->shards[i].berth.probed = ring->shards[i].berth.probing;
        gbi_shard_unlock(&ring->shards[i]);
        if (sum != NULL) {
            gbi_probe probe;
            memcpy(&probe, gbi_docket_cell(docket, i)->reply, sizeof probe);
            sum->sent += probe.sent;
            sum->finished += probe.finished;
        }
    }
    gbi_docket_release(ring, docket);
    return status;
}

typedef struct member {
    gb_ring *ring;
    bool has_wave;
    uint64_t starts; /* a new start begins the counts again */
    uint32_t mail_finished;
    uint64_t letters_finished;
} member;

typedef struct circle {
    member *members;
    size_t count;
    gbi_wait wait;
} circle;

static void join(circle *all, gb_ring *ring)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->members[i].ring == ring) {
            return;
        }
    }
    if (!ring->is_leaving && gbi_ring_failure(ring) == NULL) {
        ring->pins++;
        all->members[all->count++] = (member){.ring = ring};
    }
}

/* With the list's lock. Pins the ring, and all that its ports lead to. */
static gb_status gather(circle *all, gb_ring *ring)
{
    GBI_TRY(gbi_ring_check_staying(ring));
    all->wait.departures = atomic_load(&ring->rings->departures);
    size_t most = 1;
    GBI_LIST_EACH (link, &ring->rings->all) {
        most++;
    }
    all->members = malloc(most * sizeof *all->members);
    if (all->members == NULL) {
        return GBI_NO_MEMORY();
    }
    ring->pins++;
    all->members[all->count++] = (member){.ring = ring};
    for (size_t i = 0; i < all->count; i++) {
        gb_ring *source = all->members[i].ring;
        gbi_lock(&source->courier.delivering);
        GBI_LIST_EACH (link, &source->courier.lines) {
            if (gbi_line_is_in_use(source, link)) {
                join(all, gbi_line_target(link));
            }
        }
        gbi_unlock(&source->courier.delivering);
    }
    return GB_OK;
}

static uint64_t read_count(gb_ring *ring, const uint64_t *count)
{
    gbi_lock(&ring->courier.lock);
    const uint64_t value = *count;
    gbi_unlock(&ring->courier.lock);
    return value;
}

/* Clears `*is_still` unless the ring's own mail is at rest. */
static gb_status probe_member(member *one, gbi_wait *wait, bool *is_still)
{
    gb_ring *ring = one->ring;
    GBI_TRY(gbi_ring_control_within(ring, wait));
    gbi_probe sum = {0};
    wait->has_control = true;
    gb_status status = gbi_ring_probe(ring, wait, &sum);
    wait->has_control = false;
    const bool is_follow_up = one->has_wave && one->starts == ring->starts;
    /* A type that never sends can still have the mail that came with a snapshot. */
    const bool is_at_rest = gbi_ring_has_mail(&ring->settings)
                                ? is_follow_up && one->mail_finished == sum.sent
                                : sum.finished == sum.sent;
    *is_still &= status == GB_OK && is_at_rest;
    one->has_wave = status == GB_OK;
    one->starts = ring->starts;
    one->mail_finished = sum.finished;
    if (status == GB_OK && atomic_load(&ring->have_actors_changed)) {
        gbi_rosters_advance(ring);
    }
    if (status == GB_OK) {
        status = gbi_rosters_hand_over(ring);
        status = status != GB_OK && gbi_ring_is_troubled(ring) ? GB_ERROR_TRANSIENT : status;
    }
    gbi_ring_give_control(ring);
    return status;
}

/* A letter that its courier had finished with before the wave was handled before its target's
 * probe, and so the mail that it sent is in that probe's count. */
static gb_status make_wave(circle *all, bool *is_still)
{
    gb_ring *first = all->members[0].ring;
    const uint64_t rollbacks = first->history.rollbacks;
    const gbi_wave_mark mark = gbi_tape_begin_wave(first);
    *is_still = true;
    for (size_t i = 0; i < all->count; i++) {
        gb_ring *ring = all->members[i].ring;
        all->members[i].letters_finished = read_count(ring, &ring->courier.finished);
    }
    for (size_t i = 0; i < all->count; i++) {
        GBI_TRY(probe_member(&all->members[i], &all->wait, is_still));
    }
    for (size_t i = 0; i < all->count; i++) {
        gb_ring *ring = all->members[i].ring;
        *is_still &= all->members[i].letters_finished == read_count(ring, &ring->courier.taken);
    }
    /* In this order, so that any rollback either spoils the wave or knows of its result. */
    if (*is_still && rollbacks == first->history.rollbacks) {
        gbi_tape_note_rest(first, mark);
    }
    *is_still &= rollbacks == first->history.rollbacks;
    return GB_OK;
}

static bool has_late_replies(gb_ring *ring)
{
    gbi_lock(&ring->lock);
    const bool has_some = ring->late_replies != 0;
    gbi_unlock(&ring->lock);
    return has_some;
}

static gb_status come_to_rest(circle *all)
{
    const uint64_t deadline_ns = gbi_wait_deadline_ns(&all->wait);
    bool is_still = false;
    for (unsigned waves = 0; !is_still; waves++) {
        const uint64_t now_ns = gbi_now_ns();
        if (now_ns >= deadline_ns) {
            return GB_NOT_READY;
        }
        if (waves > 3) {
            gbi_sleep_ns(gbi_min(gbi_min((now_ns - all->wait.start_ns) / 16, LONGEST_REST_NS),
                                 deadline_ns - now_ns));
        }
        GBI_TRY(gbi_wait_check_interrupt(all->members[0].ring, &all->wait));
        GBI_TRY(gbi_wait_check_pins(all->members[0].ring, &all->wait));
        GBI_TRY(make_wave(all, &is_still));
    }
    for (size_t i = 0; i < all->count; i++) {
        gb_ring *ring = all->members[i].ring;
        gbi_wait_next_step(&all->wait);
        while (has_late_replies(ring)) {
            GBI_TRY(gbi_wait_turn(ring, &all->wait));
        }
        gbi_dead_box_tend(ring, gbi_now_ns());
        if (!gbi_dead_box_wait(ring, deadline_ns)) {
            return GB_NOT_READY;
        }
    }
    return GB_OK;
}

/* GB_ERROR_TRANSIENT if the circle has changed, and it has to begin again. */
static gb_status try_to_settle(gb_ring *ring, circle *all)
{
    gbi_rings *rings = ring->rings;
    gbi_lock(&rings->lock);
    gb_status status = gather(all, ring);
    gbi_unlock(&rings->lock);
    for (size_t i = 0; i < all->count; i++) {
        gbi_clock_pause(all->members[i].ring, true);
    }
    if (status == GB_OK) {
        status = come_to_rest(all);
    }
    for (size_t i = 0; i < all->count; i++) {
        gbi_clock_pause(all->members[i].ring, false);
    }
    gbi_lock(&rings->lock);
    for (size_t i = 0; i < all->count; i++) {
        all->members[i].ring->pins--;
    }
    gbi_condition_wake_all(&rings->unpinned);
    gbi_unlock(&rings->lock);
    free(all->members);
    *all = (circle){.wait = all->wait};
    return status;
}

gb_status gbi_ring_settle(gb_ring *ring, uint64_t timeout_ns)
{
    GBI_TRY(gbi_ring_refuse_own_handler(ring));
    const bool has_queued = timeout_ns < LEAST_PATIENCE_NS && gbi_ring_queued(ring) != 0;
    circle all = {
        .wait = {.timeout_ns = has_queued ? timeout_ns : gbi_max(timeout_ns, LEAST_PATIENCE_NS),
                 .heeds_stalls = timeout_ns == GB_WAIT_FOREVER,
                 .has_pins = true,
                 .is_interruptible = true}};
    gbi_ring_hurry(ring, 0);
    gb_status status = GB_ERROR_TRANSIENT;
    while (status == GB_ERROR_TRANSIENT) {
        GBI_TRY(gbi_failure_raise(gbi_ring_failure(ring)));
        status = try_to_settle(ring, &all);
    }
    if (all.wait.is_interrupted) {
        return GBI_FAIL(GB_NOT_READY, "the wait for the '%s' ring to settle was interrupted",
                        ring->settings.type->id);
    }
    if (status == GB_NOT_READY || (status == GB_ERROR_TIMEOUT && !all.wait.heeds_stalls)) {
        return GBI_FAIL(GB_NOT_READY, "the '%s' ring has not settled after %" PRIu64 " ns",
                        ring->settings.type->id, timeout_ns);
    }
    return status;
}
