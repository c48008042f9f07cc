/* Carves large blocks into chunks, in constant time, without touching the blocks' own bytes. */
#ifndef GBI_MEMORY_POOL_H
#define GBI_MEMORY_POOL_H

#include "base/list.h"
#include "base/recycler.h"

#include <gpubridge/backend.h>

/* Every block and chunk is a multiple of this, and starts on one. */
#define GBI_POOL_GRAIN 256

/* Free chunks are binned by size, each power of two in 16 steps. */
#define GBI_POOL_STEP_BITS 4
#define GBI_POOL_LEVELS 56

typedef struct gbi_block {
    gbi_link link;
    gb_memory memory;
    struct gbi_chunk *first;
    struct gb_pages *pages; /* NULL unless the application has kept them (pages.h) */
    uint64_t serial;        /* no other block of its device has had the same */
    bool is_initial;        /* part of `memory.initial_pool` */
    bool is_abandoned;      /* a handler that never returned may still read it */
} gbi_block;

typedef struct gbi_chunk {
    gbi_block *block;
    uint64_t offset_bytes;
    uint64_t size_bytes;
    struct gbi_chunk *before; /* its neighbors in the block; two free chunks never touch */
    struct gbi_chunk *after;
    struct gbi_chunk *next_free; /* in its bin, or among the pool's `kept` */
    struct gbi_chunk *previous_free;
    struct gbi_replica *owner; /* NULL while it is taken for some other purpose */
    struct gb_pages *pages;    /* NULL unless the application has kept them (pages.h) */
    uint32_t bin;
    bool is_free;
} gbi_chunk;

/* All zeros is an empty pool. */
typedef struct gbi_pool {
    gbi_list blocks;
    gbi_recycler chunks;
    gbi_chunk *kept; /* that no buffer has any more, and the application still points into */
    uint64_t filled_levels;
    uint16_t filled_steps[GBI_POOL_LEVELS];
    gbi_chunk *bins[GBI_POOL_LEVELS << GBI_POOL_STEP_BITS];
} gbi_pool;

/* The caller owns the block, and removes it only while it is empty. */
gb_status gbi_pool_add_block(gbi_pool *pool, gbi_block *block);
void gbi_pool_remove_block(gbi_pool *pool, gbi_block *block);

static inline bool gbi_block_is_empty(const gbi_block *block)
{
    return block->first->is_free && block->first->after == NULL;
}

/* NULL if no free chunk is large enough. `size_bytes` is a multiple of the grain, and not 0. */
gbi_chunk *gbi_pool_take(gbi_pool *pool, uint64_t size_bytes);
void gbi_pool_give(gbi_pool *pool, gbi_chunk *chunk);

/* Takes one particular free chunk, whole. */
void gbi_pool_take_chunk(gbi_pool *pool, gbi_chunk *chunk);

/* After the last block has been removed. */
void gbi_pool_finish(gbi_pool *pool);

#endif
