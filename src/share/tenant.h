/* A party that shares a runtime's devices with others. */
#ifndef GBI_SHARE_TENANT_H
#define GBI_SHARE_TENANT_H

#include "device/device.h"

#include <gpubridge/tenant.h>

typedef struct gbi_sharing gbi_sharing;

typedef struct gbi_tenant_settings {
    uint32_t weight;
    gb_priority priority;
    uint64_t memory_quota_bytes;
    uint32_t max_queued;
} gbi_tenant_settings;

/* Tasks that wait for memory, and the one that has left them to try: see schedule/lines.h. */
typedef struct gbi_memory_line {
    gbi_list tasks;
    gb_event *trying;
    uint64_t owed_ns;   /* the least share of the work that has passed lower priorities in it */
    uint64_t price_ns;  /* what that must come to for one of them to go first, as last worked out */
    uint64_t due_order; /* the order of the task that does, or 0 */
} gbi_memory_line;

/* A tenant's memory on one card: see memory/quota.h. */
typedef struct gbi_allowance {
    gbi_list replicas; /* charged to it, least recently used first */
    uint32_t claims;   /* its tasks for which room is being made */
    gbi_memory_line line;
} gbi_allowance;

typedef struct gbi_tenant {
    gbi_link link; /* among all that live, removed or not */
    gbi_sharing *sharing;
    char name[GB_MAX_TENANT_NAME + 1];
    bool is_default; /* it lasts as long as the runtime, and counts no references */
    uint64_t references;
    uint32_t weight;
    gb_priority priority;        /* may be GB_PRIORITY_DEFAULT */
    uint64_t memory_quota_bytes; /* on each card; 0 for none */
    uint32_t max_queued;         /* 0 for none */
    bool is_defined;             /* the application has given it settings */
    bool is_listed;              /* the policy has an entry for it, which is `listed` */
    bool is_removed;
    gbi_tenant_settings listed;

    uint64_t device_ns; /* all that its turns have used */
    uint64_t launches;
    uint64_t queued;
    uint64_t refusals;
    gbi_tenant_counters *counters;
    uint64_t held_bytes[GBI_MAX_DEVICES]; /* on each card */
    uint64_t pending[GB_PRIORITY_URGENT]; /* tasks, by the priority that they came with */
    gbi_allowance allowances[GBI_MAX_DEVICES];
    uint64_t crowded_cards;  /* a bit for each card on which it has a line */
    uint64_t loosened_cards; /* and for each on which some of its quota may have come free */
    gbi_link crowded_link;
    /* For each card, one flow for each priority, or NULL until it has work there. */
    struct gbi_flow *flows[GBI_MAX_DEVICES];
} gbi_tenant;

/* Whom some work is for. The priority is never GB_PRIORITY_DEFAULT. */
typedef struct gbi_owner {
    gbi_tenant *tenant;
    gb_priority priority;
} gbi_owner;

void gbi_tenant_free(gbi_tenant *tenant);

static inline gbi_tenant *gbi_tenant_retain(gbi_tenant *tenant)
{
    if (!tenant->is_default) {
        tenant->references++;
    }
    return tenant;
}

/* A flow that has turns or launches in it is kept alive by their owners' references. */
static inline void gbi_tenant_release(gbi_tenant *tenant)
{
    if (!tenant->is_default && --tenant->references == 0) {
        gbi_tenant_free(tenant);
    }
}

static inline uint64_t gbi_card_bit(const gbi_card *card)
{
    return (uint64_t)1 << card->index;
}

static inline void gbi_tenant_loosen(gbi_tenant *tenant, const gbi_card *card)
{
    tenant->loosened_cards |= gbi_card_bit(card);
}

/* Only these two change `held_bytes`. GB_ERROR_QUOTA changes nothing. Neither unlocks. */
gb_status gbi_tenant_charge(gbi_tenant *tenant, gbi_card *card, uint64_t size_bytes);
void gbi_tenant_refund(gbi_tenant *tenant, gbi_card *card, uint64_t size_bytes);

/* GB_ERROR_QUOTA, counted as a refusal, if it has all that it may have queued. */
gb_status gbi_tenant_check_queue(gbi_tenant *tenant);

/* Refuses a value that is no gb_priority. `what` names the field. It needs no lock. */
gb_status gbi_priority_check(gb_priority priority, const char *what);

/* Works out whom work is for, from what its descriptor says, and turns sharing on if that calls for
 * it. `name` may be NULL. It takes no reference. */
gb_status gbi_owner_find(gbi_sharing *sharing, const char *name, gb_priority priority,
                         gbi_owner *owner);

#endif
