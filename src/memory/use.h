/* The bytes that one piece of work touches, from making them ready to recording the outcome. */
#ifndef GBI_MEMORY_USE_H
#define GBI_MEMORY_USE_H

#include "memory/storage.h"

typedef struct gbi_use {
    gbi_storage *storage;
    gbi_range range; /* never empty */
    uint64_t base;   /* where its argument starts: before `range`, for part of a split launch */
    gb_access access;
    uint32_t arg_index;
    gbi_replica *replica; /* pinned, or NULL */
} gbi_use;

typedef struct gbi_uses {
    gbi_use *items;
    uint32_t count;
} gbi_uses;

/* What sharing asks of work that acquires replicas. All zeros asks nothing. */
typedef struct gbi_terms {
    gbi_tenant *payer; /* see quota.h */
    bool scrubs;       /* see scrub.h */
} gbi_terms;

#define GBI_EACH_USE(use, uses)                                                                    \
    for (gbi_use * (use) = (uses).items; (use) != (uses).items + (uses).count; (use)++)

static inline bool gbi_use_writes(const gbi_use *use)
{
    return use->access != GB_READ;
}

/* GB_ERROR_OUT_OF_MEMORY if the node could not hold them all even with nothing else there. */
gb_status gbi_uses_check_fit(gbi_uses uses, const gbi_node *node);

/* Pins a replica for each use, if all are ready with no call to a driver and no wait. */
bool gbi_uses_try_acquire(gbi_uses uses, gbi_node *node);

/* Pins a replica for each use, making room and copying as needed. It may unlock, but all are ready
 * when it returns. GB_ERROR_BUSY if the room is held by work that has yet to finish, and
 * GB_NOT_READY if some bytes must be rebuilt first. After a failure nothing is pinned. */
gb_status gbi_uses_acquire(gbi_uses uses, gbi_node *node, gbi_terms terms);

/* gbi_uses_try_acquire on those terms. */
bool gbi_uses_try_acquire_on(gbi_uses uses, gbi_node *node, gbi_terms terms);

/* For uses that are pinned, and stay so: the look and the copies of the two above. */
bool gbi_uses_are_ready(gbi_uses uses);
gb_status gbi_uses_freshen(gbi_uses uses, bool scrubs);

void gbi_uses_unpin(gbi_uses uses);

/* What reading them would give instead of bytes, or NULL. */
static inline gbi_failure *gbi_uses_poison(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        gbi_failure *poison =
            use->access & GB_READ ? gbi_storage_poison_in(use->storage, use->range) : NULL;
        if (poison != NULL) {
            return poison;
        }
    }
    return NULL;
}

/* Whether the work writes bytes that it also reads. */
bool gbi_uses_change_inputs(gbi_uses uses);

/* The work is certain to run: its replicas become the only ones with what it writes. */
gb_status gbi_uses_begin(gbi_uses uses);

/* The work has finished, and what it wrote is good. */
gb_status gbi_uses_heal(gbi_uses uses);

/* The work has failed: reading what it should have written gives `failure`. */
void gbi_uses_spoil(gbi_uses uses, gbi_failure *failure);

#endif
