/* Takes blocks from a device's driver within its card's budget, and gives them back. */
#include "memory/node.h"

#include "device/quiet.h"
#include "memory/journal.h"
#include "memory/pages.h"

#include <inttypes.h>
#include <stdlib.h>

/* A block is half of what is already held, between these sizes: a small program holds little, a
 * large one seldom calls the driver, and the last block wastes a bounded amount. */
#define SMALLEST_BLOCK_BYTES (2 * GBI_MIB)
#define LARGEST_BLOCK_BYTES (64 * GBI_MIB)

/* A pool past this size holds no more than a quarter over its peak use, if it can help it. */
#define THRIFTY_FROM_BYTES (128 * GBI_MIB)

void gbi_memory_init(gbi_memory *memory, gbi_context *context)
{
    memory->context = context;
    gbi_condition_init(&memory->changed);
}

void gbi_memory_finish(gbi_memory *memory)
{
    gbi_recycler_finish(&memory->storages);
    gbi_recycler_finish(&memory->views);
    gbi_recycler_finish(&memory->replicas);
    gbi_journal_finish(&memory->journal);
    gbi_condition_finish(&memory->changed);
}

void gbi_node_set_limit(gbi_node *node)
{
    gbi_budget *budget = node->budget;
    const uint64_t stated = node->memory->context->policy->memory.pool_limit_bytes;
    budget->limit_bytes = stated != GBI_AUTO ? stated
                          : node->is_host    ? budget->available_bytes / 8
                                             : budget->available_bytes / 10 * 9;
}

gb_status gbi_node_create(gbi_memory *memory, gb_device *device)
{
    gbi_node *node = calloc(1, sizeof *node);
    if (node == NULL) {
        return GBI_NO_MEMORY();
    }
    node->device = device;
    node->memory = memory;
    node->budget = &memory->budgets[device->card->index];
    node->is_host = gbi_is_cpu(device);
    gbi_lane_init(&node->up, device);
    gbi_lane_init(&node->down, device);
    if (device->card->routes == NULL) {
        node->budget->available_bytes = device->desc.memory_bytes;
        gbi_node_set_limit(node);
    }
    if (node->is_host) {
        memory->host = node;
    }
    device->node = node;
    return GB_OK;
}

static void free_block(gbi_node *node, gbi_block *block)
{
    if (!block->is_abandoned && block->pages != NULL) {
        gb_pages_release(block->pages);
        node->device->holdings--;
    } else if (!block->is_abandoned) {
        gbi_device_free(node->device, &block->memory);
    }
    free(block);
}

static void count_free(gbi_node *node, uint64_t size_bytes)
{
    node->stats.held_bytes -= size_bytes;
    node->stats.driver_frees++;
    node->budget->held_bytes -= size_bytes;
    node->budget->has_loosened = true;
}

void gbi_node_destroy(gbi_node *node)
{
    gbi_lane_finish(&node->up);
    gbi_lane_finish(&node->down);
    while (node->pool.kept != NULL) {
        gbi_chunk *chunk = node->pool.kept;
        node->pool.kept = chunk->next_free;
        gb_pages_release(chunk->pages);
        gbi_pool_give(&node->pool, chunk);
    }
    while (!gbi_list_is_empty(&node->pool.blocks)) {
        gbi_block *block = GBI_CONTAINER(node->pool.blocks.first, gbi_block, link);
        gbi_pool_remove_block(&node->pool, block);
        free_block(node, block);
    }
    gbi_pool_finish(&node->pool);
    free(node);
}

static uint64_t whole_grains(uint64_t size_bytes)
{
    return size_bytes - size_bytes % GBI_POOL_GRAIN;
}

uint64_t gbi_node_max_buffer_bytes(const gbi_node *node)
{
    const uint64_t allowed = node->is_host ? UINT64_MAX : node->budget->limit_bytes;
    return whole_grains(gbi_min(node->device->desc.max_allocation_bytes, allowed));
}

/* The largest block that may be asked for now. */
static uint64_t headroom(const gbi_node *node)
{
    const gbi_budget *budget = node->budget;
    const uint64_t left = budget->limit_bytes - gbi_min(budget->held_bytes, budget->limit_bytes);
    return whole_grains(
        gbi_min(gbi_node_max_buffer_bytes(node), node->is_host ? UINT64_MAX : left));
}

static gb_status add_block(gbi_node *node, uint64_t size_bytes, bool is_initial)
{
    gb_device *device = node->device;
    GBI_TRY(gbi_failure_raise(device->loss));
    gbi_block *block = calloc(1, sizeof *block);
    if (block == NULL) {
        return GBI_NO_MEMORY();
    }
    block->memory.size_bytes = size_bytes;
    block->is_initial = is_initial;

    node->budget->held_bytes += size_bytes; /* now, so that no other route spends it meanwhile */
    gbi_unlock(&device->context->lock);
    const gb_status status = gbi_device_allocate(device, &block->memory);
    gbi_lock(&device->context->lock);
    if (status != GB_OK) {
        node->budget->held_bytes -= size_bytes;
        free(block);
        return gbi_device_failed(device, status);
    }
    block->serial = ++node->stats.driver_allocations;
    node->stats.held_bytes += size_bytes;
    node->stats.peak_held_bytes = gbi_max(node->stats.peak_held_bytes, node->stats.held_bytes);
    if (gbi_pool_add_block(&node->pool, block) != GB_OK) {
        gbi_unlock(&device->context->lock);
        free_block(node, block);
        gbi_lock(&device->context->lock);
        count_free(node, size_bytes);
        return GBI_NO_MEMORY();
    }
    gbi_log(&device->context->logger, GBI_LOG_MEMORY, GB_LOG_DEBUG,
            "%s: took a block of %" PRIu64 " bytes", device->selector, size_bytes);
    return GB_OK;
}

uint64_t gbi_node_thrifty_growth(const gbi_node *node, uint64_t size_bytes)
{
    const gb_pool_stats *stats = &node->stats;
    const uint64_t peak_bytes = gbi_max(stats->peak_used_bytes, stats->used_bytes + size_bytes);
    const uint64_t most_bytes = gbi_max(peak_bytes + peak_bytes / 4, THRIFTY_FROM_BYTES);
    return most_bytes - gbi_min(most_bytes, stats->held_bytes);
}

gb_status gbi_node_grow(gbi_node *node, uint64_t size_bytes, bool is_exact)
{
    if (size_bytes > headroom(node)) {
        return GBI_FAIL(GB_ERROR_OUT_OF_MEMORY,
                        "%s: %" PRIu64 " more bytes do not fit within its limit of %" PRIu64
                        " (`memory.pool_limit`)",
                        node->device->selector, size_bytes, node->budget->limit_bytes);
    }
    const uint64_t usual = gbi_min(gbi_min(node->stats.held_bytes / 2, LARGEST_BLOCK_BYTES),
                                   gbi_node_thrifty_growth(node, size_bytes));
    const uint64_t roomy =
        gbi_min(gbi_align_up(gbi_max(size_bytes, usual), SMALLEST_BLOCK_BYTES), headroom(node));
    if (!is_exact && roomy > size_bytes) {
        const gb_status status = add_block(node, roomy, false);
        if (status != GB_ERROR_OUT_OF_MEMORY) {
            return status;
        }
    }
    return add_block(node, size_bytes, false);
}

static void take_initial_pool(gbi_node *node)
{
    gbi_context *context = node->memory->context;
    const uint64_t wanted =
        gbi_align_up(context->policy->memory.initial_pool_bytes, GBI_POOL_GRAIN);
    while (node->budget->held_bytes < wanted && headroom(node) != 0) {
        const uint64_t size_bytes = gbi_min(wanted - node->budget->held_bytes, headroom(node));
        if (add_block(node, size_bytes, true) != GB_OK) {
            gbi_log(&context->logger, GBI_LOG_MEMORY, GB_LOG_WARN,
                    "going on without all of `memory.initial_pool`: %s", gb_last_error());
            return;
        }
    }
}

gb_status gbi_node_open(gbi_node *node)
{
    gb_device *device = node->device;
    if (node->is_open || device->loss != NULL) {
        return gbi_failure_raise(device->loss);
    }
    gbi_unlock(&device->context->lock);
    gbi_lock(&device->open_lock);
    gb_status status = gbi_device_open(device);
    uint64_t free_bytes = 0;
    const bool knows_free = !node->is_host && gbi_device_free_memory(device, &free_bytes);
    gbi_lock(&device->context->lock);
    if (status != GB_OK) {
        status = gbi_device_failed(device, status);
    } else if (!node->is_open) {
        if (knows_free && !node->budget->is_settled) {
            node->budget->available_bytes = free_bytes + node->budget->held_bytes;
            gbi_node_set_limit(node);
            node->budget->is_settled = true;
        }
        take_initial_pool(node);
        node->is_open = true;
    }
    gbi_unlock(&device->open_lock);
    return status;
}

static gbi_block *find_empty_block(const gbi_node *node, bool even_initial)
{
    GBI_LIST_EACH (link, &node->pool.blocks) {
        gbi_block *block = GBI_CONTAINER(link, gbi_block, link);
        if (gbi_block_is_empty(block) && (even_initial || !block->is_initial)) {
            return block;
        }
    }
    return NULL;
}

/* Takes back the chunks whose pages the application has released since. */
static bool reclaim(gbi_node *node)
{
    bool found = false;
    for (gbi_chunk **place = &node->pool.kept, *chunk; (chunk = *place) != NULL;) {
        if (gbi_chunk_is_kept(chunk)) {
            place = &chunk->next_free;
        } else {
            *place = chunk->next_free;
            node->stats.used_bytes -= chunk->size_bytes;
            gbi_pool_give(&node->pool, chunk);
            found = true;
        }
    }
    return found;
}

bool gbi_node_trim(gbi_node *node, bool even_initial)
{
    reclaim(node);
    gbi_context *context = node->memory->context;
    bool found = false;
    for (gbi_block *block; (block = find_empty_block(node, even_initial)) != NULL; found = true) {
        const uint64_t size_bytes = block->memory.size_bytes;
        gbi_pool_remove_block(&node->pool, block);
        gbi_unlock(&context->lock);
        free_block(node, block);
        gbi_lock(&context->lock);
        count_free(node, size_bytes);
    }
    return found;
}

gbi_chunk *gbi_node_take(gbi_node *node, uint64_t size_bytes)
{
    gbi_chunk *chunk = gbi_pool_take(&node->pool, size_bytes);
    if (chunk == NULL && reclaim(node)) {
        chunk = gbi_pool_take(&node->pool, size_bytes);
    }
    if (chunk != NULL) {
        node->stats.requests++;
        node->stats.used_bytes += size_bytes;
        node->stats.peak_used_bytes = gbi_max(node->stats.peak_used_bytes, node->stats.used_bytes);
    }
    return chunk;
}

void gbi_node_give_spare(gbi_node *node, gbi_chunk *chunk)
{
    if (chunk->pages != NULL && gbi_chunk_is_kept(chunk)) {
        node->stats.used_bytes += chunk->size_bytes;
        chunk->owner = NULL;
        chunk->next_free = node->pool.kept;
        node->pool.kept = chunk;
    } else {
        gbi_pool_give(&node->pool, chunk);
    }
}

void gbi_node_give(gbi_node *node, gbi_chunk *chunk)
{
    gbi_block *block = chunk->block;
    node->stats.used_bytes -= chunk->size_bytes;
    gbi_node_give_spare(node, chunk);
    /* Unmapping waits for no kernel, so it need not be put off as a driver's free would. */
    if (node->is_host &&
        node->stats.held_bytes - node->stats.used_bytes > node->budget->limit_bytes &&
        gbi_block_is_empty(block) && !block->is_initial) {
        gbi_pool_remove_block(&node->pool, block);
        count_free(node, block->memory.size_bytes);
        free_block(node, block);
    }
}

gb_pool_stats gbi_node_stats(const gbi_node *node)
{
    gb_pool_stats stats = node->stats;
    stats.limit_bytes = node->budget->limit_bytes;
    return stats;
}
