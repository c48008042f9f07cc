/* Counts who still points into the host's pool. */
#include "memory/pages.h"

#include "base/os.h"
#include "base/status.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A block's own the memory. A chunk's have a reference to its block's. */
struct gb_pages {
    atomic_size_t references;
    gb_pages *whole;
    void *memory;
    size_t size_bytes;
};

gb_status gbi_chunk_keep_pages(gbi_chunk *chunk, gb_pages **pages)
{
    gbi_block *block = chunk->block;
    if (block->pages == NULL) {
        block->pages = malloc(sizeof *block->pages);
        if (block->pages == NULL) {
            return GBI_NO_MEMORY();
        }
        *block->pages = (gb_pages){1, NULL, block->memory.host, (size_t)block->memory.size_bytes};
    }
    if (chunk->pages == NULL) {
        chunk->pages = malloc(sizeof *chunk->pages);
        if (chunk->pages == NULL) {
            return GBI_NO_MEMORY();
        }
        *chunk->pages = (gb_pages){.references = 1, .whole = block->pages};
        block->pages->references++;
    }
    chunk->pages->references++;
    *pages = chunk->pages;
    return GB_OK;
}

bool gbi_chunk_is_kept(gbi_chunk *chunk)
{
    if (chunk->pages != NULL && chunk->pages->references == 1) {
        gb_pages_release(chunk->pages);
        chunk->pages = NULL;
    }
    return chunk->pages != NULL;
}

void gb_pages_release(gb_pages *pages)
{
    for (gb_pages *whole; pages != NULL && --pages->references == 0; pages = whole) {
        whole = pages->whole;
        if (whole == NULL) {
            gbi_pages_free(pages->memory, pages->size_bytes);
        }
        free(pages);
    }
}
