/* Single asks, whose threads wait at a desk.
 *
 * A desk's first cache line is its asker's. Only the answerer writes the rest, unless the asker
 * goes to sleep, so a reply costs one line's journey. For that the token carries the kind, and the
 * value that the answer's flag is to take: it flips with each ask, and is never cleared. */
#include "actor/ring/parts.h"

#include <inttypes.h>

enum { INDEX_BITS = 21, KIND_SHIFT = INDEX_BITS, PHASE_SHIFT = KIND_SHIFT + 8 };
enum { FIRST_LOOKS = 32 };
enum desk_state { PHASE = 1, ASLEEP = 2, ABANDONED = 4 };

typedef struct desk {
    atomic_bool is_taken; /* taken with acquire, and given back with release */
    uint32_t phase;       /* of its latest answer */
    gbi_condition woken;  /* with the ring's lock */

    /* Two lines on, since processors fetch them in pairs. */
    _Alignas(GBI_SHELF_ALIGNMENT_BYTES) _Atomic uint32_t
        state; /* exchanged with release, after the rest */
    gb_status status;
    int32_t code;
    _Alignas(8) uint8_t reply[];
} desk;

static void init_desk(void *item)
{
    gbi_condition_init(&((desk *)item)->woken);
}

void gbi_desks_init(gb_ring *ring)
{
    ring->desks.stride_bytes =
        gbi_align_up(offsetof(desk, reply) + ring->settings.type->max_reply_bytes, _Alignof(desk));
}

void gbi_desks_finish(gb_ring *ring)
{
    for (uint32_t i = 0; i < gbi_shelf_count(&ring->desks); i++) {
        gbi_condition_finish(&((desk *)gbi_shelf_item(&ring->desks, i))->woken);
    }
    gbi_shelf_finish(&ring->desks);
}

void gbi_desks_wake_all(gb_ring *ring)
{
    gbi_lock(&ring->lock);
    for (uint32_t i = 0; i < gbi_shelf_count(&ring->desks); i++) {
        gbi_condition_wake_one(&((desk *)gbi_shelf_item(&ring->desks, i))->woken);
    }
    gbi_unlock(&ring->lock);
}

static gb_status add_desks(gb_ring *ring, uint32_t count)
{
    if (count * 2 + (1U << GBI_SHELF_FIRST_BITS) > 1U << INDEX_BITS) {
        return GBI_FAIL(GB_ERROR_BUSY, "%u asks of the '%s' ring have yet to be answered", count,
                        ring->settings.type->id);
    }
    gbi_lock(&ring->lock);
    const gb_status status =
        gbi_shelf_count(&ring->desks) == count ? gbi_shelf_grow(&ring->desks, init_desk) : GB_OK;
    gbi_unlock(&ring->lock);
    return status;
}

static gb_status take_desk(gb_ring *ring, uint32_t *index)
{
    /* One variable, since each costs a call. It stays 0 on the threads that run handlers. */
    static _Thread_local uint32_t usual_plus_one;
    const uint32_t usual = usual_plus_one - 1;
    if (usual == UINT32_MAX) {
        GBI_TRY(gbi_ring_refuse_own_handler(ring));
    }
    for (;;) {
        const uint32_t count = gbi_shelf_count(&ring->desks);
        for (uint32_t tries = 0, next = usual; tries < count; tries++, next++) {
            next = next < count ? next : 0;
            desk *tried = gbi_shelf_item(&ring->desks, next);
            if (!atomic_exchange_explicit(&tried->is_taken, true, memory_order_acquire)) {
                *index = next;
                if (next != usual && gbi_own_ring == NULL) {
                    usual_plus_one = next + 1;
                }
                return GB_OK;
            }
        }
        GBI_TRY(add_desks(ring, count));
    }
}

static void give_back(desk *taken)
{
    atomic_store_explicit(&taken->is_taken, false, memory_order_release);
}

uint32_t gbi_desk_reply_bytes(const gb_ring *ring, uint32_t token)
{
    return ring->settings.type->handlers[token >> KIND_SHIFT & 0xff].reply_bytes;
}

void gbi_ring_expect_answer(gb_ring *ring, uint32_t token)
{
    if (token >> GBI_TOKEN_CLASS_SHIFT == GBI_TOKEN_DESK) {
        desk *asked = gbi_shelf_item(&ring->desks, token & ((1U << INDEX_BITS) - 1));
        gbi_prefetch_for_writing(&asked->state);
    }
}

void gbi_desk_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                     const void *reply)
{
    desk *asked = gbi_shelf_item(&ring->desks, token & ((1U << INDEX_BITS) - 1));
    if (reply != NULL) {
        gbi_copy_small(asked->reply, reply, gbi_desk_reply_bytes(ring, token));
    }
    asked->status = status;
    asked->code = code;
    const uint32_t before =
        atomic_exchange_explicit(&asked->state, token >> PHASE_SHIFT, memory_order_acq_rel);
    if (before & ABANDONED) {
        give_back(asked);
    } else if (before & ASLEEP) {
        gbi_lock(&ring->lock);
        gbi_condition_wake_one(&asked->woken);
        gbi_unlock(&ring->lock);
    }
}

static bool is_answered(desk *asked, uint32_t phase)
{
    return (atomic_load_explicit(&asked->state, memory_order_acquire) & PHASE) == phase;
}

/* False if the answer has come first. */
static bool mark(desk *asked, uint32_t phase, enum desk_state flag)
{
    uint32_t state = atomic_load_explicit(&asked->state, memory_order_acquire);
    while ((state & PHASE) != phase) {
        if (atomic_compare_exchange_weak(&asked->state, &state, state | flag)) {
            return true;
        }
    }
    return false;
}

/* A rollback waits for the handlers of the engine that it discards, before it answers any ask. */
static bool is_asker_rolled_back(void)
{
    return gbi_own_ring != NULL && gbi_hint(&gbi_own_ring->history.is_muted);
}

/* With the ring's lock. False if the wait is over. Nothing wakes a handler for a rollback. */
static bool sleep_at(gb_ring *ring, desk *asked, uint64_t deadline_ns)
{
    const uint64_t until_ns = gbi_own_ring != NULL
                                  ? gbi_min(deadline_ns, gbi_deadline_ns(20 * GBI_MILLISECOND_NS))
                                  : deadline_ns;
    return !is_asker_rolled_back() &&
           (gbi_condition_wait(&asked->woken, &ring->lock, until_ns) || until_ns != deadline_ns);
}

/* Whether the time ran out with the answer still to come. */
static bool sleep_until(gb_ring *ring, desk *asked, uint64_t deadline_ns)
{
    gbi_lobby_lend(&ring->lobby);
    gbi_lock(&ring->lock);
    while (gbi_ring_failure(ring) == NULL && mark(asked, asked->phase, ASLEEP) &&
           sleep_at(ring, asked, deadline_ns)) {
    }
    gbi_unlock(&ring->lock);
    gbi_lobby_take_back(&ring->lobby);
    return !is_answered(asked, asked->phase) && gbi_ring_failure(ring) == NULL &&
           !is_asker_rolled_back();
}

/* False if the desk has been left to its answerer. */
static bool wait_at(gb_ring *ring, desk *asked, uint32_t shard, gbi_wait *wait)
{
    const uint32_t phase = asked->phase;
    gbi_ring_hurry(ring, shard);
    gbi_wait_next_step(wait);
    const bool helps = gbi_hint(&ring->has_help);
    /* A call to gbi_wait_spin between the pause and the look delays a quick answer. */
    for (int i = 0; i < FIRST_LOOKS && !helps && wait->timeout_ns != 0; i++) {
        gbi_relax();
        if (is_answered(asked, phase)) {
            return true;
        }
    }
    do {
        if (helps) {
            gbi_ring_help(ring, shard);
        }
        if (is_answered(asked, phase)) {
            return true;
        }
    } while (gbi_wait_spin(wait));
    if (helps) {
        gbi_ring_end_help(ring, shard);
    }

    const uint64_t deadline_ns = gbi_wait_deadline_ns(wait);
    for (bool goes_on = wait->timeout_ns != 0;
         goes_on && gbi_wait_check_interrupt(ring, wait) == GB_OK;) {
        const uint64_t until_ns =
            gbi_thread_is_interruptible()
                ? gbi_min(deadline_ns, gbi_deadline_ns(GBI_INTERRUPT_PERIOD_NS))
                : deadline_ns;
        goes_on = sleep_until(ring, asked, until_ns) && until_ns != deadline_ns;
    }
    return !mark(asked, phase, ABANDONED);
}

gb_status gbi_ring_ask(gb_ring *ring, gbi_post *post, void *reply, uint64_t timeout_ns)
{
    uint32_t index = 0;
    GBI_TRY(take_desk(ring, &index));
    desk *asked = gbi_shelf_item(&ring->desks, index);
    post->token =
        (asked->phase ^ PHASE) << PHASE_SHIFT | (uint32_t)post->kind << KIND_SHIFT | index;
    gbi_wait wait = GBI_CALLERS_WAIT(timeout_ns);
    gb_status status =
        gbi_ring_post_quickly(ring, post) ? GB_OK : gbi_ring_post_one(ring, post, &wait);
    if (status != GB_OK) {
        give_back(asked);
        return status;
    }
    asked->phase ^= PHASE;
    const uint32_t reply_bytes = gbi_desk_reply_bytes(ring, post->token);
    if (!wait_at(ring, asked, gbi_shard_of(gbi_spread(post->id), gbi_ring_shard_count(ring)),
                 &wait)) {
        GBI_TRY(gbi_failure_raise(gbi_ring_failure(ring)));
        if (is_asker_rolled_back()) {
            return GBI_FAIL(GB_ERROR_BUSY,
                            "the ring of the handler that asks is being rolled back; "
                            "send through a port instead");
        }
        atomic_fetch_add_explicit(&ring->timeouts, 1, memory_order_relaxed);
        if (wait.is_interrupted) {
            return gbi_wait_check_interrupt(ring, &wait);
        }
        return GBI_FAIL(GB_ERROR_TIMEOUT,
                        "actor %" PRIu64 " of '%s' did not reply within %" PRIu64
                        " ns; the message may still be handled",
                        post->id, ring->settings.type->id, timeout_ns);
    }
    status = asked->status;
    const int32_t code = asked->code;
    if (status == GB_OK && reply != NULL) {
        gbi_copy_small(reply, asked->reply, reply_bytes);
    }
    give_back(asked);
    return status == GB_OK ? GB_OK : gbi_ring_explain(ring, post->id, status, code);
}
