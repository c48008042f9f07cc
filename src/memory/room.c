/* Finds room for replicas: by trimming, growing and compacting the pool, and last by eviction. */
#include "memory/room.h"

#include "memory/coherence.h"
#include "memory/compaction.h"

#include <inttypes.h>

gb_status gbi_room_evict(gbi_replica *replica)
{
    gbi_storage *storage = replica->storage;
    gbi_node *node = replica->node;
    storage->references++;
    gbi_replica_pin(replica);
    const gb_status status = gbi_replica_save(replica);
    gbi_replica_unpin(replica);
    if (status == GB_OK && replica->pins == 0) {
        gbi_replica_drop(replica);
        node->stats.evictions++;
        gbi_log(&node->memory->context->logger, GBI_LOG_MEMORY, GB_LOG_DEBUG,
                "%s: evicted a buffer of %" PRIu64 " bytes", node->device->selector,
                storage->whole.size_bytes);
    }
    gbi_storage_release(storage);
    return status;
}

static gb_status evict_oldest(gbi_budget *budget)
{
    return gbi_room_evict(GBI_CONTAINER(budget->idle.first, gbi_replica, idle_link));
}

static bool trim_card(const gbi_card *card, bool even_initial)
{
    bool found = false;
    for (gb_device *route = card->routes; route != NULL; route = route->next_route) {
        found = gbi_node_trim(route->node, even_initial) || found;
    }
    return found;
}

static bool pin_from_pool(gbi_use *use, gbi_node *node)
{
    if (use->replica == NULL && (use->replica = gbi_replica_obtain(use->storage, node)) != NULL) {
        gbi_replica_pin(use->replica);
    }
    return use->replica != NULL;
}

static gb_status pin_one(gbi_use *use, gbi_node *node, bool is_tight)
{
    const uint64_t size_bytes = gbi_storage_footprint(use->storage);
    gbi_failure *refusal = NULL; /* the last attempt to grow, while nothing has been freed since */
    bool has_compacted = false;
    gb_status status = GB_OK;
    while (status == GB_OK && !pin_from_pool(use, node)) {
        /* An empty block that is still here is too small, and would only add to what is held. */
        if (trim_card(node->device->card, is_tight)) {
            gbi_failure_replace(&refusal, NULL);
        } else if (!has_compacted &&
                   (refusal != NULL || gbi_node_thrifty_growth(node, size_bytes) < size_bytes)) {
            has_compacted = true;
            gbi_compact(node, size_bytes);
        } else if (refusal == NULL) {
            status = gbi_node_grow(node, size_bytes, is_tight);
            if (status == GB_OK && !pin_from_pool(use, node)) {
                status = GBI_NO_MEMORY();
            } else if (status == GB_ERROR_OUT_OF_MEMORY) {
                refusal = gbi_failure_capture(status);
                status = GB_OK;
            }
        } else if (!gbi_list_is_empty(&node->budget->idle)) {
            status = evict_oldest(node->budget);
        } else {
            status = gbi_failure_raise(refusal);
        }
    }
    gbi_failure_release(refusal);
    return status;
}

static gb_status pin_all(gbi_uses uses, gbi_node *node, bool is_tight)
{
    GBI_EACH_USE (use, uses) {
        if (gbi_replica_on(use->storage, node) != NULL) {
            pin_from_pool(use, node); /* first, so that making room does not evict it */
        }
    }
    GBI_EACH_USE (use, uses) {
        const gb_status status = pin_one(use, node, is_tight);
        if (status != GB_OK) {
            gbi_uses_unpin(uses);
            return status;
        }
    }
    return GB_OK;
}

static gb_status make_room(gbi_uses uses, gbi_node *node)
{
    gbi_budget *budget = node->budget;
    gb_status status = pin_all(uses, node, false);
    if (status == GB_ERROR_OUT_OF_MEMORY && budget->pinned == 0) {
        /* The work's own replicas, or the initial pool, may be what splits the space. Start from
         * nothing, with a block of the exact size for each. */
        while (!gbi_list_is_empty(&budget->idle)) {
            GBI_TRY(evict_oldest(budget));
        }
        trim_card(node->device->card, true);
        status = pin_all(uses, node, true);
    }
    if (status == GB_ERROR_OUT_OF_MEMORY && budget->pinned != 0) {
        return GBI_FAIL(GB_ERROR_BUSY, "%s: its memory is held by work that has yet to finish",
                        node->device->selector);
    }
    return status;
}

/* One thread at a time. Two that each held half of what they need would take it for memory that
 * running work will soon give up, and a block that is on its way back still counts as held. */
static void take_turn(gbi_node *node)
{
    gbi_memory *memory = node->memory;
    while (node->budget->is_making_room) {
        gbi_condition_wait(&memory->changed, &memory->context->lock, GB_WAIT_FOREVER);
    }
    node->budget->is_making_room = true;
}

static void end_turn(gbi_node *node)
{
    node->budget->is_making_room = false;
    gbi_condition_wake_all(&node->memory->changed);
}

gb_status gbi_room_pin(gbi_uses uses, gbi_node *node)
{
    GBI_TRY(gbi_node_open(node));
    GBI_TRY(gbi_uses_check_fit(uses, node));
    take_turn(node);
    const gb_status status = make_room(uses, node);
    end_turn(node);
    return status;
}

static gb_status touch(gbi_node *node, gbi_block *block)
{
    gbi_chunk *whole = block->first;
    gbi_pool_take_chunk(&node->pool, whole);
    gbi_unlock(&node->memory->context->lock);
    const gb_status status = gbi_lane_zero(&node->up, &block->memory, 0, block->memory.size_bytes);
    gbi_lock(&node->memory->context->lock);
    gbi_pool_give(&node->pool, whole);
    return status == GB_OK ? GB_OK : gbi_device_failed(node->device, status);
}

gb_status gbi_room_stock(gbi_node *node, uint64_t size_bytes)
{
    take_turn(node);
    gb_status status = gbi_node_grow(node, size_bytes, true);
    if (status == GB_OK) {
        status = touch(node, GBI_CONTAINER(node->pool.blocks.last, gbi_block, link));
    }
    end_turn(node);
    return status;
}

void gbi_room_trim(gbi_node *node)
{
    take_turn(node);
    gbi_node_trim(node, false);
    end_turn(node);
}

void gbi_room_shrink(gbi_node *node, uint64_t max_bytes)
{
    gbi_budget *budget = node->budget;
    take_turn(node);
    /* A replica that cannot be saved stays, and so do those after it. */
    while (budget->held_bytes > max_bytes &&
           (trim_card(node->device->card, true) ||
            (!gbi_list_is_empty(&budget->idle) && evict_oldest(budget) == GB_OK))) {
    }
    end_turn(node);
}

gb_status gbi_room_reserve(gbi_storage *storage, gbi_node *node)
{
    if (gbi_replica_obtain(storage, node) != NULL) {
        return GB_OK;
    }
    gbi_use use = {.storage = storage};
    const gbi_uses uses = {&use, 1};
    GBI_TRY(gbi_room_pin(uses, node));
    gbi_uses_unpin(uses);
    return GB_OK;
}

bool gbi_room_try_reserve(gbi_storage *storage, gbi_node *node)
{
    take_turn(node);
    bool has_room = gbi_replica_obtain(storage, node) != NULL;
    if (!has_room) {
        trim_card(node->device->card, false);
        has_room = gbi_node_grow(node, gbi_storage_footprint(storage), false) == GB_OK &&
                   gbi_replica_obtain(storage, node) != NULL;
    }
    end_turn(node);
    return has_room;
}
