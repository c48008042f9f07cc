/* Joins a pool's scattered free space by moving idle replicas within the device.
 *
 * No choice of fit keeps a long run of mixed sizes from leaving half as much again in holes. But
 * only the runtime knows where a replica is, so it can clear the stretch with the least in it. */
#include "memory/compaction.h"

#include "memory/coherence.h"
#include "memory/pages.h"

/* Each occupant costs a copy of its own, so a stretch with more is not worth clearing. */
enum { MAX_STRETCH_CHUNKS = 64 };

/* Chunks that follow each other in one block. */
typedef struct stretch {
    gbi_chunk *first;
    size_t count;
    uint64_t size_bytes;
    uint64_t occupied_bytes;
} stretch;

static bool can_vacate(gbi_chunk *chunk, uint64_t wanted_bytes)
{
    /* One as large as the request would need just the room that is lacking. */
    return chunk->is_free || (chunk->owner != NULL && chunk->owner->pins == 0 &&
                              chunk->size_bytes < wanted_bytes && !gbi_chunk_is_kept(chunk));
}

static void drop_first(stretch *run)
{
    run->size_bytes -= run->first->size_bytes;
    run->occupied_bytes -= run->first->is_free ? 0 : run->first->size_bytes;
    run->first = run->first->after;
    run->count--;
}

static void search_block(const gbi_block *block, uint64_t wanted_bytes, stretch *best)
{
    stretch run = {.first = block->first};
    for (gbi_chunk *chunk = block->first; chunk != NULL; chunk = chunk->after) {
        if (!can_vacate(chunk, wanted_bytes)) {
            run = (stretch){.first = chunk->after};
            continue;
        }
        run.count++;
        run.size_bytes += chunk->size_bytes;
        run.occupied_bytes += chunk->is_free ? 0 : chunk->size_bytes;
        while (run.count > MAX_STRETCH_CHUNKS ||
               (run.count > 1 && run.size_bytes - run.first->size_bytes >= wanted_bytes)) {
            drop_first(&run);
        }
        if (run.size_bytes >= wanted_bytes &&
            (best->count == 0 || run.occupied_bytes < best->occupied_bytes)) {
            *best = run;
        }
    }
}

/* A chunk of the stretch. `spare` goes back to the pool at the end: the chunk itself once it is
 * empty, or else the new one that its occupant did not move to. */
typedef struct place {
    gbi_replica *occupant;
    gbi_chunk *spare;
} place;

static void clear(gbi_node *node, const stretch *run)
{
    place places[MAX_STRETCH_CHUNKS];
    gbi_chunk *chunk = run->first;
    for (size_t i = 0; i < run->count; i++, chunk = chunk->after) {
        if (chunk->is_free) {
            gbi_pool_take_chunk(&node->pool, chunk); /* so that nothing moves into the stretch */
            places[i] = (place){.spare = chunk};
        } else {
            places[i] = (place){.occupant = chunk->owner};
            chunk->owner->storage->references++;
            gbi_replica_pin(chunk->owner);
        }
    }
    bool is_on_course = true;
    for (place *at = places; at != places + run->count && is_on_course; at++) {
        if (at->occupant != NULL) {
            at->spare = gbi_pool_take(&node->pool, at->occupant->chunk->size_bytes);
            is_on_course = at->spare != NULL;
        }
    }
    for (place *at = places; at != places + run->count && is_on_course; at++) {
        gbi_chunk *old = at->occupant != NULL ? at->occupant->chunk : NULL;
        if (old != NULL && (is_on_course = gbi_replica_relocate(at->occupant, at->spare))) {
            node->stats.compacted_bytes += old->size_bytes;
            at->spare = old;
        }
    }
    for (const place *at = places; at != places + run->count; at++) {
        if (at->spare != NULL) {
            gbi_node_give_spare(node, at->spare);
        }
        if (at->occupant != NULL) {
            gbi_replica_unpin(at->occupant);
            gbi_storage_release(at->occupant->storage);
        }
    }
}

void gbi_compact(gbi_node *node, uint64_t size_bytes)
{
    if (node->stats.held_bytes - node->stats.used_bytes < size_bytes) {
        return;
    }
    stretch best = {0};
    GBI_LIST_EACH (link, &node->pool.blocks) {
        search_block(GBI_CONTAINER(link, gbi_block, link), size_bytes, &best);
    }
    clear(node, &best);
}
