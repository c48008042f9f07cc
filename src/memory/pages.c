/* Lets the memory of a block of the host's pool outlive that block. */
#include "memory/pages.h"

#include "base/os.h"
#include "base/status.h"

#include <stdatomic.h>
#include <stdlib.h>

struct gb_pages {
    atomic_size_t references;
    void *memory;
    size_t size_bytes;
};

gb_status gbi_block_keep_pages(gbi_block *block, gb_pages **pages)
{
    if (block->pages == NULL) {
        block->pages = malloc(sizeof *block->pages);
        if (block->pages == NULL) {
            return GBI_NO_MEMORY();
        }
        *block->pages = (gb_pages){1, block->memory.host, (size_t)block->memory.size_bytes};
    }
    block->pages->references++;
    *pages = block->pages;
    return GB_OK;
}

void gb_pages_release(gb_pages *pages)
{
    if (pages != NULL && --pages->references == 0) {
        gbi_pages_free(pages->memory, pages->size_bytes);
        free(pages);
    }
}
