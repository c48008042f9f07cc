/* The memory that the runtime holds on one device, and the budget that its card sets. */
#ifndef GBI_MEMORY_NODE_H
#define GBI_MEMORY_NODE_H

#include "base/range_tree.h"
#include "device/devices.h"
#include "memory/lane.h"
#include "memory/pool.h"
#include "memory/version.h"

/* One card's, shared by its routes. The host is where evicted bytes go and where work falls back
 * to, so its replicas are never evicted, and its limit bounds only what it keeps unused. */
typedef struct gbi_budget {
    uint64_t limit_bytes;
    uint64_t available_bytes; /* what an automatic limit is a share of */
    bool is_settled; /* an automatic limit is a guess until a driver has said what is free */
    uint64_t held_bytes;
    gbi_list idle;   /* replicas that nothing has pinned, least recently used first */
    uint64_t pinned; /* how many others there are */
    bool is_making_room;
    bool has_loosened; /* room may have come free; the scheduler clears this */
} gbi_budget;

/* One runtime's. */
typedef struct gbi_memory {
    gbi_context *context;
    struct gbi_node *host;
    gbi_list buffers;     /* every handle not yet released */
    gbi_range_tree wraps; /* by address, which CUDA keeps apart from the host's */
    uint64_t wraps_made;
    gbi_condition changed; /* a transfer has ended, or a thread has finished making room */
    gbi_recycler storages;
    gbi_recycler views;
    gbi_recycler replicas;
    gbi_journal journal;
    gbi_budget budgets[GBI_MAX_DEVICES];
} gbi_memory;

typedef struct gbi_node {
    gb_device *device;
    gbi_memory *memory;
    gbi_budget *budget;
    bool is_host;
    bool is_open; /* changed under both the device's `open_lock` and the runtime's */
    bool is_link_timed;
    gb_pool_stats stats;
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
    gbi_lane up; /* also zeroes */
    gbi_lane down;
    gbi_pool pool;
} gbi_node;

void gbi_memory_init(gbi_memory *memory, gbi_context *context);
void gbi_memory_finish(gbi_memory *memory);

/* Gives the device its node. */
gb_status gbi_node_create(gbi_memory *memory, gb_device *device);
/* After its replicas have gone. It needs no lock. */
void gbi_node_destroy(gbi_node *node);

/* Opens the device, settles its budget and takes its initial pool, once. It may unlock. */
gb_status gbi_node_open(gbi_node *node);

/* Works out its budget's limit from the policy. */
void gbi_node_set_limit(gbi_node *node);

/* The largest buffer that could ever be there. */
uint64_t gbi_node_max_buffer_bytes(const gbi_node *node);

/* How far the pool can grow, for a request of that size, and still hold little more than is used.
 */
uint64_t gbi_node_thrifty_growth(const gbi_node *node, uint64_t size_bytes);

/* Adds a block with room for `size_bytes`, and for later requests too unless `is_exact`.
 * GB_ERROR_OUT_OF_MEMORY if the budget or the driver refuses. It may unlock. */
gb_status gbi_node_grow(gbi_node *node, uint64_t size_bytes, bool is_exact);

/* Gives empty blocks back to the driver, and says whether there were any. It may unlock. */
bool gbi_node_trim(gbi_node *node, bool even_initial);

gbi_chunk *gbi_node_take(gbi_node *node, uint64_t size_bytes);
/* A chunk whose pages the application keeps counts as used until it has released them. */
void gbi_node_give(gbi_node *node, gbi_chunk *chunk);
/* The same for one that is not counted as used. */
void gbi_node_give_spare(gbi_node *node, gbi_chunk *chunk);

gb_pool_stats gbi_node_stats(const gbi_node *node);

#endif
