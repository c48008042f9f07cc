/* Old bytes that a transaction may want back, kept copy-on-write. */
#include "memory/snapshot.h"

#include "memory/coherence.h"
#include "memory/pinned.h"
#include "memory/quota.h"
#include "memory/room.h"

#include <inttypes.h>
#include <stdlib.h>

static gbi_snapshot *snapshot_of(gbi_range_node *node)
{
    return node != NULL ? GBI_CONTAINER(node, gbi_snapshot, node) : NULL;
}

static gbi_snapshot *first_in(const gbi_storage *storage, gbi_range range)
{
    return snapshot_of(gbi_range_tree_first(&storage->snapshots, range, 0));
}

static gbi_snapshot *next_in(gbi_snapshot *snapshot, gbi_range range)
{
    return snapshot_of(gbi_range_tree_next(&snapshot->node, range, 0));
}

gbi_snapshot *gbi_snapshot_take(gbi_replica *replica, gbi_range range)
{
    gbi_snapshot *snapshot = malloc(sizeof *snapshot);
    if (snapshot != NULL) {
        *snapshot = (gbi_snapshot){
            .node.range = range, .storage = replica->storage, .references = 1, .replica = replica};
        gbi_range_tree_insert(&replica->storage->snapshots, &snapshot->node);
    }
    return snapshot;
}

void gbi_snapshot_release(gbi_snapshot *snapshot)
{
    if (--snapshot->references != 0 || snapshot->owed.count != 0) {
        return;
    }
    gbi_range_tree_remove(&snapshot->storage->snapshots, &snapshot->node);
    gbi_range_set_clear(&snapshot->owed);
    if (snapshot->copy != NULL) {
        gbi_storage_release(snapshot->copy);
    }
    free(snapshot);
}

gbi_snapshot *gbi_snapshot_find_in(const gbi_replica *replica, gbi_range range)
{
    gbi_snapshot *snapshot = first_in(replica->storage, range);
    while (snapshot != NULL && snapshot->replica != replica) {
        snapshot = next_in(snapshot, range);
    }
    return snapshot;
}

/* Evicting another buffer for it would cost the link as much as a copy to the host does. */
static gb_status find_room(gbi_storage *copy, gbi_node *wanted, gbi_tenant *payer)
{
    if (!wanted->is_host && gbi_quota_try_place(payer, copy, wanted)) {
        return GB_OK;
    }
    const gb_status status = gbi_room_reserve(copy, copy->memory->host);
    return status == GB_OK
               ? GB_OK
               : gb_fail(status == GB_ERROR_BUSY ? GB_ERROR_OUT_OF_MEMORY : status,
                         "there is no room for a transaction's snapshot of %" PRIu64 " bytes: %s",
                         copy->whole.size_bytes, gb_last_error());
}

static gb_status fill(gbi_snapshot *snapshot, gbi_storage *copy)
{
    const gbi_range whole = gbi_buffer_range(&copy->whole);
    gbi_node *node = copy->replicas->node;
    snapshot->is_being_copied = true;
    const gb_status status =
        gbi_replica_copy(snapshot->replica, snapshot->node.range.begin, copy->replicas, whole);
    snapshot->is_being_copied = false;
    if (status == GB_OK) {
        gbi_range_set_assign(&copy->written, whole);
        copy->references++;
        snapshot->copy = copy;
        snapshot->replica = NULL;
        node->stats.snapshot_bytes += whole.end;
    }
    return status;
}

gb_status gbi_snapshot_make_way(gbi_replica *replica, gbi_range range, bool may_stay)
{
    gbi_memory *memory = replica->storage->memory;
    gbi_snapshot *snapshot = gbi_snapshot_find_in(replica, range);
    if (snapshot->is_being_copied) {
        gbi_condition_wait(&memory->changed, &memory->context->lock, GB_WAIT_FOREVER);
        return GB_OK;
    }
    gbi_storage *copy = NULL;
    GBI_TRY(gbi_storage_create(memory, gbi_range_size(snapshot->node.range), &copy));
    gbi_snapshot_retain(snapshot);
    /* Room comes first: the thread whose turn it is to make some may want this same copy. */
    gb_status status = find_room(copy, may_stay ? replica->node : memory->host, replica->payer);
    if (status == GB_OK && snapshot->replica != NULL && !snapshot->is_being_copied &&
        snapshot->references > 1) {
        status = fill(snapshot, copy);
    }
    gbi_snapshot_release(snapshot);
    gbi_storage_release(copy);
    gbi_condition_wake_all(&memory->changed);
    return status;
}

gb_status gbi_snapshot_restore(gbi_snapshot *snapshot, gbi_range range)
{
    return snapshot->replica != NULL ? gbi_range_set_add(&snapshot->replica->valid, range)
           : snapshot->copy != NULL  ? gbi_range_set_add(&snapshot->owed, range)
                                     : GB_OK;
}

static bool is_idle(const gbi_replica *replica)
{
    return replica != NULL && replica->chunk != NULL && replica->pins == 0 &&
           gbi_list_is_empty(&replica->storage->transfers);
}

void gbi_snapshot_hand_back(gbi_snapshot *snapshot)
{
    gbi_storage *storage = snapshot->storage;
    const gbi_range whole = gbi_buffer_range(&storage->whole);
    if (snapshot->references != 1 || !gbi_range_set_covers(&snapshot->owed, whole)) {
        return;
    }
    gbi_replica *old = gbi_snapshot_source(snapshot, storage->memory->host);
    gbi_replica *own = old != NULL ? gbi_replica_on(storage, old->node) : NULL;
    if (!is_idle(old) || !is_idle(own) || gbi_replica_has_pinned(own, whole) ||
        gbi_replica_has_snapshot(own, whole)) {
        return;
    }
    gbi_chunk *chunk = own->chunk;
    gbi_replica_settle_in(own, old->chunk);
    gbi_replica_settle_in(old, chunk);
    gbi_range_set_assign(&own->valid, whole);
    gbi_range_set_clear(&old->valid);
    gbi_range_set_clear(&snapshot->owed);
    if (own->node->is_host) {
        gbi_origin_forget(storage, whole);
    }
}

gbi_replica *gbi_snapshot_source(const gbi_snapshot *snapshot, const gbi_node *node)
{
    gbi_replica *found = NULL;
    for (gbi_replica *replica = snapshot->copy->replicas; replica != NULL;
         replica = replica->next) {
        if (replica->node->device->loss == NULL &&
            gbi_range_set_covers(&replica->valid, gbi_buffer_range(&snapshot->copy->whole)) &&
            (found == NULL || replica->node == node ||
             (replica->node->is_host && found->node != node))) {
            found = replica;
        }
    }
    return found;
}

gbi_snapshot *gbi_snapshot_owing(const gbi_storage *storage, gbi_range *range)
{
    for (gbi_snapshot *snapshot = first_in(storage, *range); snapshot != NULL;
         snapshot = next_in(snapshot, *range)) {
        if (snapshot->owed.count != 0 &&
            gbi_snapshot_source(snapshot, storage->memory->host) != NULL &&
            gbi_range_set_probe(&snapshot->owed, range)) {
            return snapshot;
        }
    }
    return NULL;
}

gb_status gbi_snapshots_write_off(gbi_storage *storage, gbi_range range)
{
    gb_status status = GB_OK;
    for (gbi_snapshot *snapshot = first_in(storage, range), *next;
         snapshot != NULL && status == GB_OK; snapshot = next) {
        next = next_in(snapshot, range);
        status = gbi_range_set_remove(&gbi_snapshot_retain(snapshot)->owed, range);
        gbi_snapshot_release(snapshot);
    }
    return status;
}

void gbi_snapshots_leave(const gbi_replica *replica)
{
    const gbi_range whole = gbi_buffer_range(&replica->storage->whole);
    for (gbi_snapshot *snapshot = first_in(replica->storage, whole); snapshot != NULL;
         snapshot = next_in(snapshot, whole)) {
        snapshot->replica = snapshot->replica != replica ? snapshot->replica : NULL;
    }
}
