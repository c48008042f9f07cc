/* What one runtime knows of those who share its devices. */
#ifndef GBI_SHARE_SHARING_H
#define GBI_SHARE_SHARING_H

#include "share/backoff.h"
#include "share/tenancy.h"
#include "share/turns.h"

struct gbi_sharing {
    gbi_context *context;
    /* Whether work takes turns. Until something calls for that, it costs nothing. It never goes
     * off again, and work from before it came on may still be running without a seat. Only
     * a ring's threads read it without the lock, as a hint. */
    atomic_bool is_on;
    gbi_list tenants;
    gbi_tenancy tenancy;
    gbi_tenant default_tenant;
    struct gbi_ledger *ledger; /* NULL unless the policy names one; it never changes */
    uint64_t stirred_cards;    /* a bit for each card on which a deal may grant a seat */
    /* gbi_settle, for what lets turns go ahead from outside the scheduler, such as an alarm. */
    void (*settle)(gbi_sharing *sharing);
    gbi_hall halls[GBI_MAX_DEVICES];
    gbi_backoff backoffs[GBI_MAX_DEVICES];
    gbi_flow default_flows[GBI_MAX_DEVICES][GBI_PRIORITY_COUNT];
};

/* The calling thread is in a launch's function, under a seat. It lends that to a ring that it waits
 * for. */
extern _Thread_local bool gbi_thread_has_seat;

/* `sharing` is all zeros. */
void gbi_sharing_init(gbi_sharing *sharing, gbi_context *context,
                      void (*settle)(gbi_sharing *sharing));
void gbi_sharing_finish(gbi_sharing *sharing);

/* After a policy has been put in force. */
void gbi_sharing_follow_policy(gbi_sharing *sharing);

static inline void gbi_sharing_turn_on(gbi_sharing *sharing)
{
    atomic_store_explicit(&sharing->is_on, true, memory_order_relaxed);
}

/* Whether long work is cut into slices. Without that, a turn is a whole launch. */
static inline bool gbi_sharing_slices(const gbi_sharing *sharing)
{
    return sharing->is_on && sharing->context->policy->sharing.preempt != GBI_PREEMPT_NEVER;
}

#endif
