/* Old bytes that a transaction may want back, kept copy-on-write.
 *
 * They stay in a replica that held them, where they no longer count as valid, until something would
 * change that replica there or take it away. Only then are they copied, into a storage of their own
 * with no handle. That is evicted like any, so a snapshot never keeps work from finding room.
 *
 * After a rollback, a copy is *owed* to its buffer: whoever next wants those bytes fetches them. */
#ifndef GBI_MEMORY_SNAPSHOT_H
#define GBI_MEMORY_SNAPSHOT_H

#include "memory/storage.h"

typedef struct gbi_snapshot {
    gbi_range_node node; /* among its storage's `snapshots` */
    gbi_storage *storage;
    uint64_t references; /* it also lives while anything is owed */
    /* At most one of these two is set. With neither, the bytes went with their device. */
    gbi_replica *replica;
    gbi_storage *copy;
    gbi_range_set owed;
    bool is_being_copied;
} gbi_snapshot;

/* Of bytes that the replica holds, with one reference. NULL if there is no memory. */
gbi_snapshot *gbi_snapshot_take(gbi_replica *replica, gbi_range range);

static inline gbi_snapshot *gbi_snapshot_retain(gbi_snapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

void gbi_snapshot_release(gbi_snapshot *snapshot);

/* The first snapshot that a change to `range` of the replica would spoil, or NULL. */
gbi_snapshot *gbi_snapshot_find_in(const gbi_replica *replica, gbi_range range);

static inline bool gbi_replica_has_snapshot(const gbi_replica *replica, gbi_range range)
{
    return replica->storage->snapshots.root != NULL && gbi_snapshot_find_in(replica, range) != NULL;
}

/* Does one wait or one copy toward there being none. The copy is made on the replica's own device
 * if it `may_stay` and that has room to spare, and otherwise on the host. It may unlock. */
gb_status gbi_snapshot_make_way(gbi_replica *replica, gbi_range range, bool may_stay);

/* Makes its bytes in `range`, which no replica holds, the storage's again. It copies nothing. */
gb_status gbi_snapshot_restore(gbi_snapshot *snapshot, gbi_range range);

/* Where that costs no copy, pays at once all that it owes: by giving the buffer its memory. */
void gbi_snapshot_hand_back(gbi_snapshot *snapshot);

/* The snapshot that owes the first byte of `range` and can still pay, or NULL. It also shortens
 * `range` to the bytes for which the answer is the same. */
gbi_snapshot *gbi_snapshot_owing(const gbi_storage *storage, gbi_range *range);

/* The replica of such a snapshot's copy from which `node` is best served. */
gbi_replica *gbi_snapshot_source(const gbi_snapshot *snapshot, const gbi_node *node);

/* Nothing in `range` is owed any more. For a whole storage it cannot fail. */
gb_status gbi_snapshots_write_off(gbi_storage *storage, gbi_range range);

/* For a replica that is being dropped. */
void gbi_snapshots_leave(const gbi_replica *replica);

#endif
