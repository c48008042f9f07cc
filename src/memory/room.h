/* Finds room for replicas: by trimming, growing and compacting the pool, and last by eviction.
 *
 * Each function may unlock. A status is GB_ERROR_BUSY if the room is held by unfinished work. */
#ifndef GBI_MEMORY_ROOM_H
#define GBI_MEMORY_ROOM_H

#include "memory/use.h"

/* Pins a replica on `node` for every use, or for none. Their contents may be stale. */
gb_status gbi_room_pin(gbi_uses uses, gbi_node *node);

/* Sees that the storage, which is not empty, has a replica on `node`. */
gb_status gbi_room_reserve(gbi_storage *storage, gbi_node *node);

/* The same for an open node, only if nothing has to be evicted for it. */
bool gbi_room_try_reserve(gbi_storage *storage, gbi_node *node);

/* Saves what only an idle replica on a device holds, and drops it unless work has pinned it since.
 */
gb_status gbi_room_evict(gbi_replica *replica);

/* Adds an empty block of that size, and writes to it, since a driver may put off allocating. */
gb_status gbi_room_stock(gbi_node *node, uint64_t size_bytes);

/* Gives unused blocks back to the driver, down to the initial pool. */
void gbi_room_trim(gbi_node *node);

/* Evicts and trims until the card holds no more than `max_bytes`, or only what work is using. */
void gbi_room_shrink(gbi_node *node, uint64_t max_bytes);

#endif
