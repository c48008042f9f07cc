/* The bytes behind a buffer and its views, and their replicas on devices. */
#ifndef GBI_MEMORY_STORAGE_H
#define GBI_MEMORY_STORAGE_H

#include "memory/node.h"
#include "share/tenant.h"

/* Its storage, offset and size never change, and may be read without the lock. */
struct gb_buffer {
    gbi_tag tag;
    struct gbi_storage *storage;
    uint64_t offset_bytes;
    uint64_t size_bytes;
    gbi_link link;
    gb_event *mapping; /* the scheduler's */
};

/* Room for all of a storage on one node. */
typedef struct gbi_replica {
    struct gbi_replica *next;
    gbi_node *node;
    struct gbi_storage *storage;
    gbi_chunk *chunk; /* NULL for the caller's own memory */
    const gb_memory *memory;
    uint64_t offset_bytes;
    /* Counts a write from the moment that it is issued, since later work on the same queue may
     * rely on it. Anyone else is ordered after that write's end by the scheduler. */
    gbi_range_set valid;
    uint64_t pins;
    /* Off the host, those of its pins whose end is up to the application, so that no work waits for
     * its room. The application's own memory has one for good. */
    uint64_t loans;
    gbi_link idle_link;
    gbi_tenant *payer; /* with a reference, or NULL */
    gbi_link charge_link;
    uint64_t visits;        /* those of a host replica's pins that are mappings' and holds' */
    gbi_range_set scrubbed; /* bytes of its chunk that have been zeroed since it came there */
} gbi_replica;

typedef struct gbi_wrap {
    gbi_range_node addresses;
    gb_memory memory;
    gbi_node *home;  /* whose memory it is. That device is not reset until the wrap is released */
    uint64_t serial; /* like a block's, and never the same as one */
    bool is_read_only;
    bool was_handed_back; /* after an acquisition on its device */
    bool is_released;
} gbi_wrap;

/* It hears, with the lock held, whenever work that writes any of its bytes is submitted. */
typedef struct gbi_watcher {
    gbi_link link;
    gbi_range range;
    void (*notice)(struct gbi_watcher *watcher);
} gbi_watcher;

typedef struct gbi_storage {
    gb_buffer whole; /* the handle that made it */
    gbi_memory *memory;
    uint64_t references; /* handles, and work in flight */
    gbi_wrap *wrap;
    gbi_replica *replicas;
    gbi_range_set written; /* all other bytes are zeros, which are made in place and never copied */
    gbi_range_set poisoned; /* bytes with no result, as of the work that has finished */
    gbi_failure *poison;    /* what reading them gives: the latest cause */
    gbi_range_set lost;     /* those among them that give `data_loss` instead */
    gbi_failure *data_loss;
    gbi_failure *device_loss;    /* of the latest device to be reset with a replica of it */
    gbi_list transfers;          /* under way, with the lock let go */
    struct gbi_history *history; /* NULL until the journal has to do with it */

    /* For transactions: see undo.h and snapshot.h. */
    gbi_range_tree undoable;
    gbi_range_tree snapshots;
    bool is_scratch; /* a plan's, whose bytes nobody sees afterwards */

    /* Another machine carves buffers out of it, so a replica's stale bytes may be those of another
     * of that machine's tenants. */
    bool is_a_pool;

    /* The scheduler's: unfinished work on these bytes, and how often they are launched on between
     * one visit by the host and the next. */
    gbi_range_tree readers;
    gbi_range_tree writers;
    gbi_list watchers;
    uint32_t launches;
    uint32_t usual_launches;
    uint64_t visited_bytes;    /* all that the host has asked to read, write or map */
    struct gbi_layout *layout; /* among devices, once it has been in a split launch */
} gbi_storage;

static inline gbi_range gbi_buffer_range(const gb_buffer *buffer)
{
    return (gbi_range){buffer->offset_bytes, buffer->offset_bytes + buffer->size_bytes};
}

/* With one reference, and no handle that the application could hold. */
gb_status gbi_storage_create(gbi_memory *memory, uint64_t size_bytes, gbi_storage **made);

gb_status gbi_buffer_create(gbi_memory *memory, uint64_t size_bytes, gb_buffer **buffer);
/* `address` is one in the memory of `home`. */
gb_status gbi_buffer_wrap(gbi_node *home, const void *address, uint64_t size_bytes,
                          gb_access access, gb_buffer **buffer);
gb_status gbi_buffer_view(gb_buffer *buffer, uint64_t offset_bytes, uint64_t size_bytes,
                          gb_buffer **view);

/* A wrap's own handle must have been through gbi_storage_unwrap. */
void gbi_buffer_release(gb_buffer *buffer);

/* Forgets the caller's memory, and drops the replicas. No work on the storage is left, and it has
 * been through gbi_storage_part_with_host. */
void gbi_storage_unwrap(gbi_storage *storage);

/* Refuses a released wrap, and a write to a read-only one. */
gb_status gbi_wrap_check(const gbi_wrap *wrap, gb_access access);

void gbi_storage_destroy(gbi_storage *storage);

static inline void gbi_storage_release(gbi_storage *storage)
{
    if (--storage->references == 0) {
        gbi_storage_destroy(storage);
    }
}

/* What reading `range` would give instead of bytes, or NULL. */
static inline gbi_failure *gbi_storage_poison_in(const gbi_storage *storage, gbi_range range)
{
    if (!gbi_range_set_overlaps(&storage->poisoned, range)) {
        return NULL;
    }
    return gbi_range_set_overlaps(&storage->lost, range) ? storage->data_loss : storage->poison;
}

/* What a replica takes from a pool. */
static inline uint64_t gbi_storage_footprint(const gbi_storage *storage)
{
    return gbi_align_up(storage->whole.size_bytes, GBI_POOL_GRAIN);
}

static inline bool gbi_storage_is_at_home(const gbi_storage *storage, const gbi_node *node)
{
    return storage->wrap != NULL && storage->wrap->home == node;
}

/* Whether it is the application's own memory on a device, which no limit or quota counts. */
static inline bool gbi_storage_is_free_on(const gbi_storage *storage, const gbi_node *node)
{
    return gbi_storage_is_at_home(storage, node) && !node->is_host;
}

static inline gbi_replica *gbi_replica_on(const gbi_storage *storage, const gbi_node *node)
{
    gbi_replica *replica = storage->replicas;
    while (replica != NULL && replica->node != node) {
        replica = replica->next;
    }
    return replica;
}

/* The replica on `node`, carved from the pool if there is none yet. NULL if the pool is short. */
gbi_replica *gbi_replica_obtain(gbi_storage *storage, gbi_node *node);

static inline void gbi_replica_settle_in(gbi_replica *replica, gbi_chunk *chunk)
{
    if (replica->scrubbed.count != 0) {
        gbi_range_set_clear(&replica->scrubbed);
    }
    chunk->owner = replica;
    replica->chunk = chunk;
    replica->memory = &chunk->block->memory;
    replica->offset_bytes = chunk->offset_bytes;
}

/* It is not pinned. */
void gbi_replica_drop(gbi_replica *replica);

/* A pinned replica is neither evicted nor moved. */
static inline void gbi_replica_pin(gbi_replica *replica)
{
    if (replica->pins++ == replica->loans && !replica->node->is_host) {
        if (replica->loans == 0) {
            gbi_list_remove(&replica->node->budget->idle, &replica->idle_link);
        }
        replica->node->budget->pinned++;
    }
}

static inline void gbi_replica_unpin(gbi_replica *replica)
{
    if (replica->payer != NULL) {
        gbi_tenant_loosen(replica->payer, replica->node->device->card);
    }
    if (--replica->pins == replica->loans && !replica->node->is_host) {
        gbi_budget *budget = replica->node->budget;
        if (replica->loans == 0) {
            gbi_list_append(&budget->idle, &replica->idle_link);
        }
        budget->pinned--;
        budget->has_loosened = true;
    }
}

/* Makes one of its pins a loan, and a plain pin again. It is off the host. */
void gbi_replica_lend(gbi_replica *replica);
void gbi_replica_end_loan(gbi_replica *replica);

/* For a replica on the host. */
static inline char *gbi_replica_address(const gbi_replica *replica, uint64_t offset_bytes)
{
    return (char *)replica->memory->host + replica->offset_bytes + offset_bytes;
}

#endif
