/* A two-level segregated fit: bitmaps lead to the smallest bin whose chunks are large enough. */
#include "memory/pool.h"

enum {
    STEPS = 1 << GBI_POOL_STEP_BITS,
    GRAIN_BITS = 8,
    /* A request's own bin also holds chunks that are a little too small, so the search is bounded.
     */
    MAX_TRIES_IN_BIN = 8
};
_Static_assert(GBI_POOL_GRAIN == 1 << GRAIN_BITS, "levels start at the grain");

static uint32_t bin_of(uint64_t size_bytes)
{
    const uint32_t top_bit = 63 - (uint32_t)__builtin_clzll(size_bytes);
    const uint32_t step = (uint32_t)(size_bytes >> (top_bit - GBI_POOL_STEP_BITS)) % STEPS;
    return (top_bit - GRAIN_BITS) * STEPS + step;
}

static inline void enter_bin(gbi_pool *pool, gbi_chunk *chunk)
{
    const uint32_t bin = bin_of(chunk->size_bytes);
    gbi_chunk *next = pool->bins[bin];
    chunk->bin = bin;
    chunk->is_free = true;
    chunk->previous_free = NULL;
    chunk->next_free = next;
    if (next != NULL) {
        next->previous_free = chunk;
    }
    pool->bins[bin] = chunk;
    pool->filled_steps[bin / STEPS] |= (uint16_t)(1U << bin % STEPS);
    pool->filled_levels |= (uint64_t)1 << bin / STEPS;
}

static inline void leave_bin(gbi_pool *pool, gbi_chunk *chunk)
{
    const uint32_t bin = chunk->bin;
    chunk->is_free = false;
    if (chunk->next_free != NULL) {
        chunk->next_free->previous_free = chunk->previous_free;
    }
    if (chunk->previous_free != NULL) {
        chunk->previous_free->next_free = chunk->next_free;
        return;
    }
    pool->bins[bin] = chunk->next_free;
    if (chunk->next_free == NULL) {
        pool->filled_steps[bin / STEPS] &= (uint16_t) ~(1U << bin % STEPS);
        if (pool->filled_steps[bin / STEPS] == 0) {
            pool->filled_levels &= ~((uint64_t)1 << bin / STEPS);
        }
    }
}

static gbi_chunk *find_free(const gbi_pool *pool, uint64_t size_bytes)
{
    const uint32_t bin = bin_of(size_bytes);
    gbi_chunk *chunk = pool->bins[bin];
    for (int tries = 0; chunk != NULL && tries < MAX_TRIES_IN_BIN; tries++) {
        if (chunk->size_bytes >= size_bytes) {
            return chunk;
        }
        chunk = chunk->next_free;
    }
    uint32_t level = bin / STEPS;
    uint32_t steps = pool->filled_steps[level] & (~1U << bin % STEPS);
    if (steps == 0) {
        const uint64_t levels = pool->filled_levels & (~(uint64_t)1 << level);
        if (levels == 0) {
            return NULL;
        }
        level = (uint32_t)__builtin_ctzll(levels);
        steps = pool->filled_steps[level];
    }
    return pool->bins[level * STEPS + (uint32_t)__builtin_ctz(steps)];
}

gbi_chunk *gbi_pool_take(gbi_pool *pool, uint64_t size_bytes)
{
    gbi_chunk *chunk = find_free(pool, size_bytes);
    if (chunk == NULL) {
        return NULL;
    }
    gbi_chunk *rest = NULL;
    if (chunk->size_bytes != size_bytes) {
        rest = gbi_recycler_take(&pool->chunks, sizeof *rest);
        if (rest == NULL) {
            return NULL;
        }
    }
    leave_bin(pool, chunk);
    if (rest != NULL) {
        rest->block = chunk->block;
        rest->pages = NULL;
        rest->offset_bytes = chunk->offset_bytes + size_bytes;
        rest->size_bytes = chunk->size_bytes - size_bytes;
        rest->before = chunk;
        rest->after = chunk->after;
        if (rest->after != NULL) {
            rest->after->before = rest;
        }
        chunk->after = rest;
        chunk->size_bytes = size_bytes;
        enter_bin(pool, rest);
    }
    chunk->owner = NULL;
    return chunk;
}

void gbi_pool_take_chunk(gbi_pool *pool, gbi_chunk *chunk)
{
    leave_bin(pool, chunk);
    chunk->owner = NULL;
}

static inline void absorb_next(gbi_pool *pool, gbi_chunk *chunk)
{
    gbi_chunk *next = chunk->after;
    chunk->size_bytes += next->size_bytes;
    chunk->after = next->after;
    if (chunk->after != NULL) {
        chunk->after->before = chunk;
    }
    gbi_recycler_give(&pool->chunks, next, sizeof *next);
}

void gbi_pool_give(gbi_pool *pool, gbi_chunk *chunk)
{
    if (chunk->after != NULL && chunk->after->is_free) {
        leave_bin(pool, chunk->after);
        absorb_next(pool, chunk);
    }
    if (chunk->before != NULL && chunk->before->is_free) {
        chunk = chunk->before;
        leave_bin(pool, chunk);
        absorb_next(pool, chunk);
    }
    enter_bin(pool, chunk);
}

gb_status gbi_pool_add_block(gbi_pool *pool, gbi_block *block)
{
    gbi_chunk *chunk = gbi_recycler_take(&pool->chunks, sizeof *chunk);
    if (chunk == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    *chunk = (gbi_chunk){.block = block, .size_bytes = block->memory.size_bytes};
    block->first = chunk;
    gbi_list_append(&pool->blocks, &block->link);
    enter_bin(pool, chunk);
    return GB_OK;
}

void gbi_pool_remove_block(gbi_pool *pool, gbi_block *block)
{
    leave_bin(pool, block->first);
    gbi_recycler_give(&pool->chunks, block->first, sizeof *block->first);
    gbi_list_remove(&pool->blocks, &block->link);
}

void gbi_pool_finish(gbi_pool *pool)
{
    gbi_recycler_finish(&pool->chunks);
}
