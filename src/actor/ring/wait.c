/* How a thread waits for a ring, and for control of one. */
#include "actor/ring/parts.h"

/* A clock costs as much as a dozen turns, and a quick answer should not wait for one. */
enum { TURNS_BETWEEN_CLOCKS = 32 };

/* After the first, the thread that is waited for may need this processor. */
#define BUSY_NS UINT64_C(4000)
#define SPIN_NS UINT64_C(60000)
#define LONGEST_SLEEP_NS (100 * GBI_MILLISECOND_NS)

_Thread_local gb_ring *gbi_own_ring;

uint64_t gbi_wait_deadline_ns(gbi_wait *wait)
{
    if (wait->start_ns == 0) {
        wait->start_ns = gbi_now_ns();
    }
    return wait->timeout_ns > INT64_MAX / 2 ? GB_WAIT_FOREVER : wait->start_ns + wait->timeout_ns;
}

bool gbi_wait_spin(gbi_wait *wait)
{
    if (wait->timeout_ns == 0) {
        return false;
    }
    if (wait->turns < TURNS_BETWEEN_CLOCKS) {
        wait->turns++;
        gbi_relax();
        return true;
    }
    const uint64_t now_ns = gbi_now_ns();
    wait->start_ns = wait->start_ns != 0 ? wait->start_ns : now_ns;
    wait->step_start_ns = wait->step_start_ns != 0 ? wait->step_start_ns : now_ns;
    if (now_ns - wait->step_start_ns >= SPIN_NS || now_ns >= gbi_wait_deadline_ns(wait)) {
        return false;
    }
    if (now_ns - wait->step_start_ns < BUSY_NS || !gbi_thread_yield_if_cheap(now_ns)) {
        wait->turns = 0;
    }
    return true;
}

gb_status gbi_wait_check_pins(const gb_ring *ring, const gbi_wait *wait)
{
    return wait->has_pins && wait->departures != atomic_load(&ring->rings->departures)
               ? GBI_FAIL(GB_ERROR_TRANSIENT, "a ring that was being settled is being destroyed")
               : GB_OK;
}

static void wait_for_control(gb_ring *ring, bool outlasts_trouble)
{
    gbi_lock(&ring->lock);
    ring->control_waiters++;
    while (ring->controller != 0 ||
           (outlasts_trouble && gbi_ring_is_troubled(ring) && gbi_ring_failure(ring) == NULL)) {
        gbi_condition_wait(&ring->stirred, &ring->lock, GB_WAIT_FOREVER);
    }
    ring->control_waiters--;
    ring->controller = gbi_thread_serial();
    gbi_unlock(&ring->lock);
}

static gb_status say_troubled(const gb_ring *ring)
{
    return GBI_FAIL(GB_ERROR_TRANSIENT,
                    "a device of the '%s' ring failed during the call; try again",
                    ring->settings.type->id);
}

gb_status gbi_ring_outlast(gb_ring *ring, gb_status status)
{
    if (status == GB_OK || !gbi_ring_is_troubled(ring)) {
        return status;
    }
    gbi_ring_give_control(ring);
    wait_for_control(ring, true);
    GBI_TRY(gbi_failure_raise(gbi_ring_failure(ring)));
    return say_troubled(ring);
}

/* The steward of both may be waiting for that handler. */
static gb_status refuse_paused_handler(const gb_ring *ring)
{
    const gb_ring *own = gbi_own_ring;
    return own != NULL && own->history.is_paused && ring->history.is_paused
               ? GBI_FAIL(GB_ERROR_BUSY,
                          "a handler of '%s' cannot wait for the '%s' ring during a checkpoint or "
                          "a recovery of both; send through a port instead",
                          own->settings.type->id, ring->settings.type->id)
               : GB_OK;
}

gb_status gbi_wait_turn(gb_ring *ring, gbi_wait *wait)
{
    GBI_TRY(gbi_failure_raise(gbi_ring_failure(ring)));
    if (wait->has_control && gbi_ring_is_troubled(ring)) {
        return wait->has_pins ? say_troubled(ring) : gbi_ring_outlast(ring, GB_ERROR_TRANSIENT);
    }
    if (gbi_wait_spin(wait)) {
        return GB_OK;
    }
    if (wait->timeout_ns == 0) {
        return GB_NOT_READY;
    }
    const uint64_t deadline_ns = gbi_wait_deadline_ns(wait);
    const uint64_t now_ns = gbi_now_ns();
    if (now_ns >= deadline_ns) {
        return GB_NOT_READY;
    }
    GBI_TRY(gbi_ring_refuse_interrupter(ring));
    GBI_TRY(gbi_wait_check_interrupt(ring, wait));
    GBI_TRY(gbi_wait_check_pins(ring, wait));
    GBI_TRY(refuse_paused_handler(ring));
    GBI_TRY(wait->check != NULL ? wait->check(wait) : GB_OK);
    if (wait->heeds_stalls && wait->is_listening) {
        GBI_TRY(gbi_ring_check_stall(ring));
    }
    const uint64_t sleep_ns =
        gbi_min(gbi_max(now_ns - wait->step_start_ns, GBI_MILLISECOND_NS), LONGEST_SLEEP_NS);
    gbi_lobby_lend(&ring->lobby);
    gbi_lock(&ring->lock);
    if (wait->is_listening && wait->stirs == ring->stirs) {
        gbi_condition_wait(&ring->stirred, &ring->lock, gbi_min(deadline_ns, now_ns + sleep_ns));
    }
    wait->is_listening = true;
    wait->stirs = ring->stirs;
    gbi_unlock(&ring->lock);
    gbi_lobby_take_back(&ring->lobby);
    return GB_OK;
}

void gbi_ring_stir(gb_ring *ring)
{
    gbi_lock(&ring->lock);
    ring->stirs++;
    gbi_condition_wake_all(&ring->stirred);
    gbi_unlock(&ring->lock);
}

void gbi_ring_nudge(gb_ring *ring)
{
    gbi_lock(&ring->lock);
    if (!ring->is_nudged) {
        ring->is_nudged = true;
        gbi_condition_wake_one(&ring->nudged);
    }
    gbi_unlock(&ring->lock);
}

gb_status gbi_ring_refuse_own_handler(const gb_ring *ring)
{
    if (gbi_own_ring == ring) {
        return GBI_FAIL(GB_ERROR_BUSY,
                        "a handler of '%s' cannot wait for its own ring; send with gb_tell instead",
                        ring->settings.type->id);
    }
    return GB_OK;
}

/* Threads that are waiting go before one that has just come, or a loop of calls would starve them.
 */
static bool try_control(gb_ring *ring, bool is_waiting)
{
    gbi_lock(&ring->lock);
    const bool is_free = ring->controller == 0 && !gbi_ring_is_troubled(ring) &&
                         (is_waiting || ring->control_waiters == 0);
    if (is_free) {
        ring->controller = gbi_thread_serial();
    } else if (!is_waiting) {
        ring->control_waiters++;
    }
    gbi_unlock(&ring->lock);
    return is_free;
}

gb_status gbi_ring_control_within(gb_ring *ring, gbi_wait *wait)
{
    if (gbi_ring_is_replayed_by_this_thread(ring)) {
        return GB_OK;
    }
    GBI_TRY(gbi_ring_refuse_own_handler(ring));
    gb_status status = GB_OK;
    if (!try_control(ring, false)) {
        gbi_wait_next_step(wait);
        while (status == GB_OK && !try_control(ring, true)) {
            status = gbi_wait_turn(ring, wait);
        }
        gbi_lock(&ring->lock);
        ring->control_waiters--;
        gbi_unlock(&ring->lock);
    }
    if (status == GB_OK) {
        status = gbi_failure_raise(gbi_ring_failure(ring));
        if (status != GB_OK) {
            gbi_ring_give_control(ring);
        }
    }
    return status;
}

gb_status gbi_ring_take_control(gb_ring *ring)
{
    if (gbi_hint(&ring->is_stalled) && !gbi_ring_is_troubled(ring)) {
        GBI_TRY(gbi_ring_check_stall(ring));
    }
    return gbi_ring_control_within(
        ring,
        &(gbi_wait){.timeout_ns = GB_WAIT_FOREVER, .heeds_stalls = true, .is_interruptible = true});
}

void gbi_ring_seize_control(gb_ring *ring)
{
    wait_for_control(ring, false);
}

void gbi_ring_give_control(gb_ring *ring)
{
    if (gbi_ring_is_replayed_by_this_thread(ring)) {
        return;
    }
    gbi_lock(&ring->lock);
    ring->controller = 0;
    const bool is_wanted = ring->control_waiters != 0;
    gbi_unlock(&ring->lock);
    if (is_wanted) {
        gbi_ring_stir(ring);
    }
}
