/* The bytes that one piece of work touches, from making them ready to recording the outcome. */
#include "memory/use.h"

#include "memory/coherence.h"
#include "memory/pinned.h"
#include "memory/quota.h"
#include "memory/room.h"
#include "memory/scrub.h"
#include "memory/snapshot.h"

#include <inttypes.h>

gb_status gbi_uses_check_fit(gbi_uses uses, const gbi_node *node)
{
    const uint64_t max_bytes = gbi_node_max_buffer_bytes(node);
    uint64_t total_bytes = 0;
    GBI_EACH_USE (use, uses) {
        if (gbi_storage_is_free_on(use->storage, node)) {
            continue;
        }
        const uint64_t size_bytes = use->storage->whole.size_bytes;
        if (size_bytes > max_bytes && size_bytes <= node->budget->limit_bytes) {
            return GBI_FAIL(GB_ERROR_OUT_OF_MEMORY,
                            "%s: a buffer of %" PRIu64 " bytes is over its limit of %" PRIu64
                            " for one allocation",
                            node->device->selector, size_bytes, max_bytes);
        }
        const gbi_use *first = uses.items;
        while (first->storage != use->storage) {
            first++;
        }
        total_bytes += first == use ? gbi_storage_footprint(use->storage) : 0;
    }
    if (total_bytes > node->budget->limit_bytes && !node->is_host) {
        return GBI_FAIL(GB_ERROR_OUT_OF_MEMORY,
                        "%s: the buffers come to %" PRIu64 " bytes, over its limit of %" PRIu64
                        " (`memory.pool_limit`)",
                        node->device->selector, total_bytes, node->budget->limit_bytes);
    }
    return GB_OK;
}

void gbi_uses_unpin(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        if (use->replica != NULL) {
            gbi_replica_unpin(use->replica);
            use->replica = NULL;
        }
    }
}

static inline bool is_ready(const gbi_use *use, const gbi_replica *replica)
{
    return (!(use->access & GB_READ) || gbi_range_set_covers(&replica->valid, use->range)) &&
           !(gbi_use_writes(use) && (gbi_replica_has_pinned(replica, use->range) ||
                                     gbi_replica_has_snapshot(replica, use->range))) &&
           (gbi_list_is_empty(&use->storage->transfers) ||
            !gbi_replica_is_in_transit(replica, use->range, use->access));
}

bool gbi_uses_try_acquire(gbi_uses uses, gbi_node *node)
{
    GBI_EACH_USE (use, uses) {
        gbi_replica *replica = gbi_replica_on(use->storage, node);
        /* Room that was just cleared for other work is not for the taking. */
        if (replica == NULL && use->access == GB_OVERWRITE && !node->budget->is_making_room) {
            replica = gbi_replica_obtain(use->storage, node);
        }
        if (replica == NULL || !is_ready(use, replica)) {
            gbi_uses_unpin(uses);
            return false;
        }
        gbi_replica_pin(replica);
        use->replica = replica;
    }
    return true;
}

bool gbi_uses_are_ready(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        if (!is_ready(use, use->replica)) {
            return false;
        }
    }
    return true;
}

bool gbi_uses_try_acquire_on(gbi_uses uses, gbi_node *node, gbi_terms terms)
{
    if (!(terms.payer != NULL ? gbi_quota_try_acquire(terms.payer, uses, node)
                              : gbi_uses_try_acquire(uses, node))) {
        return false;
    }
    GBI_EACH_USE (use, uses) {
        if (terms.scrubs && !gbi_use_is_scrubbed(use)) {
            gbi_uses_unpin(uses);
            return false;
        }
    }
    return true;
}

/* An eviction can start a transfer whenever the lock is let go, so it takes one clean pass. */
gb_status gbi_uses_freshen(gbi_uses uses, bool scrubs)
{
    for (uint32_t i = 0; i < uses.count;) {
        const gbi_use *use = &uses.items[i];
        bool was_ready = false;
        GBI_TRY(gbi_replica_freshen_step(use->replica, use->range, use->access, &was_ready));
        if (was_ready && scrubs && !gbi_use_is_scrubbed(use)) {
            GBI_TRY(gbi_use_scrub_step(use));
            was_ready = false;
        }
        i = was_ready ? i + 1 : 0;
    }
    return GB_OK;
}

gb_status gbi_uses_acquire(gbi_uses uses, gbi_node *node, gbi_terms terms)
{
    GBI_TRY(terms.payer != NULL ? gbi_quota_pin(terms.payer, uses, node)
                                : gbi_room_pin(uses, node));
    const gb_status status = gbi_uses_freshen(uses, terms.scrubs);
    if (status != GB_OK) {
        gbi_uses_unpin(uses);
    }
    return status;
}

bool gbi_uses_change_inputs(gbi_uses uses)
{
    GBI_EACH_USE (writer, uses) {
        GBI_EACH_USE (reader, uses) {
            if (gbi_use_writes(writer) && (reader->access & GB_READ) &&
                writer->storage == reader->storage &&
                gbi_ranges_overlap(writer->range, reader->range)) {
                return true;
            }
        }
    }
    return false;
}

gb_status gbi_uses_begin(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        if (gbi_use_writes(use)) {
            GBI_TRY(gbi_replica_mark_written(use->replica, use->range));
        }
    }
    return GB_OK;
}

gb_status gbi_uses_heal(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        if (use->storage->poisoned.count != 0 && gbi_use_writes(use)) {
            GBI_TRY(gbi_range_set_remove(&use->storage->lost, use->range));
            GBI_TRY(gbi_range_set_remove(&use->storage->poisoned, use->range));
        }
    }
    return GB_OK;
}

void gbi_uses_spoil(gbi_uses uses, gbi_failure *failure)
{
    GBI_EACH_USE (use, uses) {
        if (gbi_use_writes(use)) {
            gbi_storage_poison(use->storage, use->range, failure);
        }
    }
}
