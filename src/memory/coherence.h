/* Keeps replicas in step: what each holds, and the copies that bring one up to date. */
#ifndef GBI_MEMORY_COHERENCE_H
#define GBI_MEMORY_COHERENCE_H

#include "memory/storage.h"

typedef struct gbi_copy_tally {
    uint64_t elapsed_ns;
    uint64_t size_bytes;
} gbi_copy_tally;

/* All the uploads and downloads that the calling thread has done. */
extern _Thread_local gbi_copy_tally gbi_thread_copies;

/* Whether work on `range` of the replica must wait for a transfer that is under way. */
bool gbi_replica_is_in_transit(const gbi_replica *replica, gbi_range range, gb_access access);

/* Does one wait or one copy toward having `range` ready for `access` in the pinned replica, or sets
 * `is_ready` without unlocking. Poisoned bytes are left as they are. GB_NOT_READY if the bytes must
 * be rebuilt first. A host replica may move, if the caller's one pin is all that it has. */
gb_status gbi_replica_freshen_step(gbi_replica *replica, gbi_range range, gb_access access,
                                   bool *is_ready);

/* Zeroes bytes of the pinned replica that it does not hold, and counts them as scrubbed; or else
 * only waits for a transfer that is in the way. It unlocks. */
gb_status gbi_replica_wipe(gbi_replica *replica, gbi_range range);

/* Fills `range` of one replica from `source_begin` on in another storage's. The two are on one
 * node, or the destination is on the host. It may unlock. */
gb_status gbi_replica_copy(gbi_replica *source, uint64_t source_begin, gbi_replica *destination,
                           gbi_range range);

/* Copies to the host its snapshots and whatever no other replica holds. It stops early if other
 * work pins the replica, which the caller has pinned once. It may unlock. */
gb_status gbi_replica_save(gbi_replica *replica);

/* Moves the replica, which the caller has pinned once, into a chunk of its size. It gives up if the
 * copy fails, or if other work wants the storage before or during it. It may unlock. */
bool gbi_replica_relocate(gbi_replica *replica, gbi_chunk *chunk);

/* Makes the replica the only one that holds `range`. */
gb_status gbi_replica_mark_written(gbi_replica *replica, gbi_range range);

/* Makes `range` bytes that nothing holds, owes or can rebuild. Copies of them that are under way
 * come to nothing. */
gb_status gbi_storage_disown(gbi_storage *storage, gbi_range range);

/* Makes reading `range` give `failure`, which is retained. */
void gbi_storage_poison(gbi_storage *storage, gbi_range range, gbi_failure *failure);

/* Makes reading `range` give GB_ERROR_DATA_LOST. `cause` may be NULL for the loss of a device. */
void gbi_storage_declare_lost(gbi_storage *storage, gbi_range range, const char *cause);

/* Whether a device that is not lost, or the host, holds the start of `range`, be it in a snapshot.
 * It shortens `range` to the bytes for which the answer is the same. */
bool gbi_storage_is_held(const gbi_storage *storage, gbi_range *range);

/* These two are for a wrap on which no work is left, and may unlock. */

/* Brings its own memory up to date. GB_NOT_READY if some bytes must be rebuilt first. */
gb_status gbi_storage_write_back(gbi_storage *storage);
/* Sees that neither a copy nor the journal has any more use for that memory. */
void gbi_storage_part_with_host(gbi_storage *storage);

/* The bytes of `range` that would have to be copied to `node`. */
uint64_t gbi_storage_missing_bytes(const gbi_storage *storage, const gbi_node *node,
                                   gbi_range range);

#endif
