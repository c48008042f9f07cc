/* Holds: buffers kept ready on one device for work that the scheduler does not run itself.
 *
 * A hold is ordered like a launch, and lasts like a mapping, until its owner releases it. The owner
 * is told when other work waits for its bytes or its room, and should then let go soon. Call these
 * without the runtime's lock, from one thread at a time for each hold. */
#ifndef GBI_SCHEDULE_HOLD_H
#define GBI_SCHEDULE_HOLD_H

#include "schedule/scheduler.h"

typedef struct gbi_held_buffer {
    gb_buffer *buffer;
    gb_access access;
} gbi_held_buffer;

typedef struct gbi_hold_desc {
    gb_device *device; /* the CPU, or another */
    const gbi_held_buffer *buffers;
    uint32_t buffer_count; /* GB_MAX_ARGS at most */
    /* Optional: the hold has been granted, has failed, or is wanted. Any thread may call it, with
     * the runtime's lock, from within gbi_hold_request until gbi_hold_release returns. */
    void (*notify)(void *user);
    void *user;
    gbi_owner owner; /* charged for a hold off the CPU. All zeros: the default tenant */
    const gb_trace_context *trace; /* optional: for the copies that it causes */
} gbi_hold_desc;

/* It never blocks. After GB_OK the hold must be released, whatever becomes of it. */
gb_status gbi_hold_request(gbi_scheduler *scheduler, const gbi_hold_desc *desc, gbi_task **hold);

/* GB_OK once it has been granted, GB_NOT_READY if the time runs out, or else why it never will be.
 */
gb_status gbi_hold_wait(gbi_task *hold, uint64_t timeout_ns);

/* Gives up a hold in any state. One that fails or is given up spoils no bytes. Ignores NULL. */
void gbi_hold_release(gbi_task *hold);

/* The same for one whose bytes may be read for ever. The runtime's memory behind them is reused,
 * but never freed. */
void gbi_hold_abandon(gbi_task *hold);

/* One for each buffer of a granted hold, as a kernel gets them. On the CPU, `data` is the address,
 * which for wrapped memory may have any alignment. */
static inline const gb_value *gbi_hold_values(const gbi_task *hold)
{
    return hold->as.hold.values;
}

/* Relaxed, since `notify` carries the news. It may be true from the start. */
static inline bool gbi_hold_is_wanted(const gbi_task *hold)
{
    return atomic_load_explicit(&hold->as.hold.is_wanted, memory_order_relaxed);
}

/* ---- For the scheduler, with the lock ---- */

static inline void gbi_hold_notify(const gbi_task *hold)
{
    if (hold->as.hold.notify != NULL) {
        hold->as.hold.notify(hold->as.hold.user);
    }
}

/* Ignores a task that is not a hold. */
static inline void gbi_hold_want(gbi_task *task)
{
    if (task->kind == GBI_TASK_HOLD && !atomic_exchange(&task->as.hold.is_wanted, true)) {
        gbi_hold_notify(task);
    }
}

/* Wants the holds that have been granted on a card, or with NULL on all but the CPU. */
void gbi_holds_want(gbi_scheduler *scheduler, const gbi_card *card);

/* Its buffers are pinned and ready. */
void gbi_hold_grant(gbi_task *hold);

#endif
