/* Decides which causes are roots, and which of those make a stall. */
#include "telemetry/stall/inquiry.h"

gb_wait_kind gbi_kind_of(gbi_plight plight)
{
    static const gb_wait_kind kinds[] = {
        [GBI_RUNS] = GB_WAIT_KERNEL,          [GBI_SUBMITS] = GB_WAIT_KERNEL,
        [GBI_IS_MAPPED] = GB_WAIT_MAPPING,    [GBI_COMPILES] = GB_WAIT_COMPILE,
        [GBI_COPIES] = GB_WAIT_COPY,          [GBI_LACKS_ROOM] = GB_WAIT_MEMORY,
        [GBI_LACKS_QUOTA] = GB_WAIT_QUOTA,    [GBI_LACKS_TURN] = GB_WAIT_TURN,
        [GBI_IS_OUTRANKED] = GB_WAIT_TURN,    [GBI_YIELDS_TO_PROCESS] = GB_WAIT_TURN,
        [GBI_IS_QUEUED] = GB_WAIT_QUEUE,      [GBI_IS_HELD] = GB_WAIT_HOLD,
        [GBI_IN_HANDLER] = GB_WAIT_RING,      [GBI_HAS_MAIL] = GB_WAIT_RING,
        [GBI_IN_CALLBACK] = GB_WAIT_CALLBACK, [GBI_IS_UNPOLLED] = GB_WAIT_CALLBACK,
        [GBI_IS_ACTIVE] = GB_WAIT_ACTIVITY,   [GBI_REBUILDS] = GB_WAIT_RECOVERY,
        [GBI_RESTS] = GB_WAIT_REST,           [GBI_BACKS_OFF] = GB_WAIT_REST,
        [GBI_IS_LOCKED] = GB_WAIT_LOCK};
    return kinds[plight];
}

/* Causes that stop together may be first seen a look or two apart, and are still one stall. */
static bool is_nearly_stalled(const gbi_cause *cause, uint64_t stall_time_ns)
{
    return stall_time_ns != 0 &&
           cause->still_ns >= cause->grace_ns + stall_time_ns - stall_time_ns / 4;
}

static bool is_busy(const gbi_cause *cause)
{
    return cause->kind == GB_WAIT_KERNEL || cause->plight == GBI_IN_HANDLER;
}

/* Each answer is nearer to a busy cause than the question was, so there are no cycles. */
static bool may_hold_up(const gbi_cause *ahead, const gbi_cause *cause, uint64_t stall_time_ns)
{
    const bool shares_card = ahead->device != NULL && cause->device != NULL &&
                             ahead->device->card == cause->device->card;
    switch (cause->plight) {
    case GBI_IS_HELD:
        return ahead->plight == GBI_IN_HANDLER && ahead->engine == cause->engine;
    case GBI_COPIES: /* a driver's allocations can wait for its kernels */
    case GBI_COMPILES:
        return shares_card && !gbi_is_cpu(cause->device) && is_busy(ahead) &&
               is_nearly_stalled(ahead, stall_time_ns);
    case GBI_HAS_MAIL:
    case GBI_LACKS_TURN:
    case GBI_IS_OUTRANKED:
        return shares_card && is_busy(ahead);
    case GBI_IS_QUEUED:
    case GBI_LACKS_ROOM:
    case GBI_LACKS_QUOTA:
        return shares_card &&
               (is_busy(ahead) || ahead->kind == GB_WAIT_HOLD || ahead->kind == GB_WAIT_COPY);
    case GBI_REBUILDS:
        return is_busy(ahead) || ahead->kind == GB_WAIT_COPY || ahead->kind == GB_WAIT_COMPILE;
    default:
        return false;
    }
}

static gbi_cause *stillest_ahead(gbi_inquiry *inquiry, const gbi_cause *cause,
                                 uint64_t stall_time_ns)
{
    gbi_cause *best = NULL;
    for (uint32_t i = 0; i < inquiry->count; i++) {
        gbi_cause *other = &inquiry->causes[i];
        if ((best == NULL || other->still_ns > best->still_ns) &&
            may_hold_up(other, cause, stall_time_ns)) {
            best = other;
        }
    }
    return best;
}

void gbi_inquiry_relate(gbi_inquiry *inquiry, uint64_t stall_time_ns)
{
    for (uint32_t i = 0; i < inquiry->count; i++) {
        gbi_cause *cause = &inquiry->causes[i];
        const bool is_still = is_nearly_stalled(cause, stall_time_ns);
        cause->stall = is_still ? cause->stall : 0;
        gbi_cause *ahead = cause->stall == 0 && !cause->has_moved
                               ? stillest_ahead(inquiry, cause, stall_time_ns)
                               : NULL;
        /* Work that stands still while what is ahead of it moves is being starved. */
        const bool is_starved = ahead != NULL && is_still && ahead->still_ns < stall_time_ns / 2;
        cause->ahead = is_starved ? NULL : ahead;
    }
}

static bool is_free_root(const gbi_cause *cause)
{
    return cause->ahead == NULL && cause->stall == 0;
}

bool gbi_inquiry_has_new_stall(const gbi_inquiry *inquiry, uint64_t stall_time_ns)
{
    for (uint32_t i = 0; stall_time_ns != 0 && i < inquiry->count; i++) {
        const gbi_cause *cause = &inquiry->causes[i];
        if (is_free_root(cause) && cause->still_ns >= cause->grace_ns + stall_time_ns) {
            return true;
        }
    }
    return false;
}

void gbi_inquiry_number_stall(gbi_inquiry *inquiry, uint64_t stall_time_ns, uint64_t stall)
{
    for (uint32_t i = 0; i < inquiry->count; i++) {
        gbi_cause *cause = &inquiry->causes[i];
        if (is_free_root(cause) && is_nearly_stalled(cause, stall_time_ns)) {
            cause->stall = stall;
        }
    }
}

void gbi_inquiry_strike_stall(gbi_inquiry *inquiry, uint64_t stall)
{
    for (uint32_t i = 0; i < inquiry->count; i++) {
        if (inquiry->causes[i].stall == stall) {
            inquiry->causes[i].stall = 0;
        }
    }
}

uint64_t gbi_stall_still_ns(const gbi_inquiry *inquiry, uint64_t stall)
{
    uint64_t still_ns = 0;
    for (uint32_t i = 0; i < inquiry->count; i++) {
        if (inquiry->causes[i].stall == stall) {
            still_ns = gbi_max(still_ns, inquiry->causes[i].still_ns);
        }
    }
    return still_ns;
}
