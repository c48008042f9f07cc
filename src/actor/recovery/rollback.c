/* Deals with an engine's fault: its circle goes back to the checkpoint, on engines that work. */
#include "actor/recovery/recovery.h"
#include "actor/store/store.h"

/* A type that has been in flight at this many devices' faults is given no more devices. */
enum { MOST_SUSPICIONS = 2 };

typedef enum verdict {
    REBUILD, /* from the checkpoint */
    RESCUE,  /* from the engine, if its actors are whole. The sentence says why it is not rebuilt */
    CONDEMN  /* the fault would come again anywhere */
} verdict;

static gb_status check_history(gb_ring *first)
{
    const gbi_tape *tape = gbi_tape_of(first);
    GBI_EACH_MEMBER (member, first) {
        const char *gap = member->history.gap;
        if (gap != NULL) {
            return GBI_FAIL(GB_ERROR_DATA_LOST, "%s", gap);
        }
        if (tape == NULL || gbi_tape_of(member) != tape || gbi_ring_failure(member) != NULL) {
            return GBI_FAIL(GB_ERROR_DATA_LOST, "it has no checkpoint (`recovery.enabled`)");
        }
    }
    return tape != NULL && !tape->is_broken
               ? GB_OK
               : GBI_FAIL(GB_ERROR_DATA_LOST, "its journal ran out of room before it could take a "
                                              "checkpoint (`recovery.journal_limit`)");
}

static gbi_wishes wishes_of(const gb_ring *member)
{
    const gbi_stewardship *work = &member->history.work;
    return (gbi_wishes){member->pin, work->device, work->avoided};
}

static gb_status accept_any(gb_ring *ring, gb_device *device, gbi_engine **engine)
{
    (void)ring, (void)device;
    *engine = NULL;
    return GB_OK;
}

/* With the runtime's lock. A timeout from the driver is its watchdog's. */
static gb_status weigh_guilt(const gb_ring *member, gb_status cause, bool was_in_flight)
{
    const gbi_actor_type *type = member->settings.type;
    const gb_device *device = member->history.work.device;
    const bool may_be_guilty = device->loss != NULL ? device->loss_cause != GB_ERROR_DEVICE_LOST
                                                    : cause == GB_ERROR_TIMEOUT;
    if (was_in_flight && may_be_guilty && gbi_actor_type_suspect(type, device) >= MOST_SUSPICIONS) {
        return GBI_FAIL(GB_ERROR_DATA_LOST,
                        "the handlers of '%s' have been running at the faults or hangs of %d "
                        "devices, and are given no other",
                        type->id, MOST_SUSPICIONS);
    }
    return GB_OK;
}

/* Takes the member's fault, and settles where it may go. It waits before another try in place. */
static verdict judge(gb_ring *first, gb_ring *member)
{
    gbi_stewardship *work = &member->history.work;
    gb_device *device = work->device;
    gbi_lock(&member->lock);
    gbi_failure_replace(&work->fault, gbi_failure_retain(member->fault));
    const bool is_whole = member->are_actors_whole;
    gbi_unlock(&member->lock);
    gbi_engine_counts counts;
    gbi_ring_count(member, &counts);

    const gb_status cause = work->fault->status;
    gbi_lock(&member->context->lock);
    const bool is_lost = device->loss != NULL || cause == GB_ERROR_DEVICE_LOST;
    const gb_status status = weigh_guilt(member, cause, counts.is_in_flight);
    const bool may_leave = member->context->policy->retry.other_devices;
    gbi_unlock(&member->context->lock);

    if (!is_lost && !gbi_is_worth_a_retry(cause) && !gbi_is_lack_of_room(cause)) {
        gb_fail(cause, "the same would happen again");
        return is_whole ? RESCUE : CONDEMN;
    }
    if (status != GB_OK || check_history(first) != GB_OK) {
        return RESCUE;
    }
    /* An engine whose actors are whole has already made its attempts. */
    if (is_lost || is_whole || !gbi_ring_may_retry(member->context, cause, ++work->failures)) {
        work->avoided |= device->bit;
        if (!may_leave) {
            gb_fail(cause, "`retry.other_devices` keeps it from another device");
            return RESCUE;
        }
    }
    gbi_engine *none = NULL;
    const gbi_wishes wishes = wishes_of(member);
    return gbi_ring_place(member, &wishes, accept_any, &none) == GB_OK ? REBUILD : RESCUE;
}

/* It is stuck only if a handler on the CPU has not returned, which can still reach the ring. */
static void discard_engine(gb_ring *member)
{
    gbi_engine *engine = gbi_ring_detach(member);
    if (engine != NULL) {
        const bool is_on_cpu = gbi_is_cpu(engine->device);
        member->is_stuck |= engine->hooks->destroy(engine) == GB_ERROR_TIMEOUT && is_on_cpu;
    }
}

/* The sentence is the thread's. The engine goes too, since its device may be waiting for that. */
static void give_up(gb_ring *member, gb_status status)
{
    gbi_ring_give_up(member, status);
    if (member->engine != NULL && member->engine->hooks->check_device != NULL) {
        discard_engine(member);
    }
}

/* The others go on as they are. */
static void end_alone(gb_ring *first, gb_ring *member, verdict outcome)
{
    const gbi_failure *fault = member->history.work.fault;
    const char *type = member->settings.type->id;
    const char *device = member->history.work.device->selector;
    gbi_failure *reason = gbi_failure_capture(GB_ERROR_DATA_LOST);
    gbi_lock(&member->lock);
    const bool is_whole = member->are_actors_whole && member->fall_back != NULL;
    gbi_unlock(&member->lock);
    member->is_recovering = true;
    const bool is_rescued = is_whole && member->fall_back(member) == GB_OK;
    member->is_recovering = false;
    if (is_rescued) {
        gbi_log(&member->context->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
                "the '%s' ring has fallen back to the CPU from %s: %s", type, device,
                fault->sentence);
    } else if (is_whole || outcome == CONDEMN) {
        give_up(member,
                gb_fail(fault->status, "the '%s' ring has failed on %s: %s%s%s", type, device,
                        fault->sentence, is_whole ? "; and it cannot go to the CPU: " : "",
                        is_whole ? gb_last_error() : ""));
    } else {
        give_up(member, gb_fail(GB_ERROR_DATA_LOST,
                                "the '%s' ring has lost its actors on %s: %s; and they cannot be "
                                "rebuilt: %s",
                                type, device, fault->sentence, reason->sentence));
    }
    gbi_failure_release(reason);
    GBI_EACH_MEMBER (each, first) {
        if (gbi_tape_of(each) != NULL) {
            gbi_recovery_open_gap(each, "it or a ring that it is joined to has failed since the "
                                        "last checkpoint");
        }
    }
}

/* ---- Rebuilding ---- */

static void rewind_member(gb_ring *member)
{
    gbi_recovery *history = &member->history;
    gbi_dockets_cancel_sweeps(member);
    gbi_courier_rewind(member);
    gbi_lock(&member->lock);
    const uint64_t launches = member->past.launches;
    history->work.lost_calls =
        gbi_max(history->work.lost_calls, member->past.handled - history->counts.handled);
    member->past = history->counts;
    member->past.launches = launches;
    gbi_failure_replace(&member->fault, NULL);
    member->has_fault = false;
    gbi_unlock(&member->lock);
    member->is_stalled = false;
    history->work.parcels_used = 0;
    history->replayer = gbi_thread_serial();
    history->is_muted = false;
}

static gb_status start_on(gb_ring *member, gb_device *device, gbi_engine **engine)
{
    GBI_TRY(gbi_engine_create(member, device, engine));
    const gb_status status = gbi_ring_start(member, *engine, &member->history.image);
    if (status != GB_OK) {
        gbi_engine_discard(*engine);
    }
    return status;
}

static gb_status restart(gb_ring *member)
{
    gbi_stewardship *work = &member->history.work;
    const gbi_wishes wishes = wishes_of(member);
    gbi_engine *engine = NULL;
    GBI_TRY(gbi_ring_place(member, &wishes, start_on, &engine));
    if (member->engine->device != work->device) {
        work->device = member->engine->device;
        work->failures = 0;
        gbi_lock(&member->lock);
        member->moves++;
        gbi_unlock(&member->lock);
    }
    return GB_OK;
}

static gb_status rebuild(gb_ring *first)
{
    gbi_tape *tape = gbi_tape_of(first);
    GBI_EACH_MEMBER (member, first) {
        member->history.is_muted = true;
    }
    GBI_EACH_MEMBER (member, first) {
        discard_engine(member);
    }
    GBI_EACH_MEMBER (member, first) {
        rewind_member(member);
    }
    tape->has_diverged = false;
    gbi_tape_consult_dockets(tape);
    GBI_TRY(check_history(first));
    GBI_TRY(gbi_repeats_expect(tape));
    GBI_EACH_MEMBER (member, first) {
        GBI_TRY(restart(member));
    }
    return gbi_replay(first);
}

static void announce(gb_ring *first, const gb_ring *origin, const gb_device *from)
{
    bool is_at_risk = false;
    GBI_EACH_MEMBER (member, first) {
        gb_device *device = member->engine->device;
        is_at_risk |= !gbi_is_cpu(device);
        member->history.recoveries++;
        gbi_log(
            &member->context->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
            "the '%s' ring has been rebuilt on %s from its checkpoint, since %s failed on %s: %s",
            member->settings.type->id, device->selector,
            member == origin ? "it" : "a ring that it is joined to", from->selector,
            origin->history.work.fault->sentence);
    }
    /* Rings on the CPU alone have no more use for a tape. */
    gbi_recovery_want(first, is_at_risk ? GBI_NEED_NONE : GBI_NEED_SOON);
}

/* They have been rolled back, so none of them has a state to go on from. */
static void end_together(gb_ring *first, const gb_ring *origin, const gb_device *from)
{
    gbi_failure *reason = gbi_failure_capture(GB_ERROR_DATA_LOST);
    GBI_EACH_MEMBER (member, first) {
        member->history.is_muted = true;
    }
    GBI_EACH_MEMBER (member, first) {
        discard_engine(member);
        gbi_courier_cut(member, NULL);
        gbi_ring_give_up(
            member, gb_fail(GB_ERROR_DATA_LOST,
                            "the '%s' ring has lost its actors, since %s failed on %s: "
                            "%s; and they cannot be rebuilt: %s",
                            member->settings.type->id,
                            member == origin ? "it" : "a ring that it is joined to", from->selector,
                            origin->history.work.fault->sentence, reason->sentence));
    }
    gbi_failure_release(reason);
}

static bool has_fault(const gb_ring *member)
{
    return gbi_hint(&member->has_fault) && gbi_ring_failure(member) == NULL;
}

/* Gives the first member with a fault, unless all of those are to be rebuilt. */
static gb_ring *judge_all(gb_ring *first, verdict *outcome, gb_ring **origin)
{
    (void)gbi_circle_tend(first); /* another member may have been running on the same device */
    GBI_EACH_MEMBER (member, first) {
        if (has_fault(member)) {
            *origin = *origin != NULL ? *origin : member;
            *outcome = judge(first, member);
            if (*outcome != REBUILD) {
                return member;
            }
        }
    }
    return NULL;
}

/* The steward has control. Each round rules a device out or uses up an attempt, so they end. */
static void roll_back(gb_ring *first)
{
    gb_ring *origin = NULL;
    verdict outcome = REBUILD;
    gb_ring *beyond_help = judge_all(first, &outcome, &origin);
    if (beyond_help != NULL) {
        end_alone(first, beyond_help, outcome);
    }
    if (beyond_help != NULL || origin == NULL) {
        return;
    }
    const gb_device *from = origin->history.work.device;
    gb_status status;
    while ((status = rebuild(first)) != GB_OK) {
        gb_ring *next = NULL;
        if (judge_all(first, &outcome, &next) != NULL || next == NULL) {
            break;
        }
    }
    if (status == GB_OK) {
        announce(first, origin, from);
    } else {
        end_together(first, origin, from);
    }
    gbi_repeats_forget(gbi_tape_of(first));
}

bool gbi_ring_recover(gb_ring *ring, bool may_wait)
{
    gb_ring *first = NULL;
    if (!has_fault(ring)) {
        return true;
    }
    if (!gbi_circle_claim(ring, NULL, may_wait, &first)) {
        return false;
    }
    if (has_fault(ring)) {
        GBI_EACH_MEMBER (member, first) {
            member->history.rollbacks++;
            member->history.is_rolling_back = true;
            gbi_ring_stir(member);
        }
        GBI_EACH_MEMBER (member, first) {
            gbi_ring_seize_control(member);
            member->history.work.has_control = true;
            member->history.work.device = member->shape.device;
            gbi_circle_pause(member);
        }
        roll_back(first);
    }
    gbi_circle_release(first);
    return !has_fault(ring);
}
