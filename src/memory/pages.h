/* Lets the memory of a block of the host's pool outlive that block. */
#ifndef GBI_MEMORY_PAGES_H
#define GBI_MEMORY_PAGES_H

#include "memory/pool.h"

#include <gpubridge/mapping.h>

/* With the lock held. From now on the block has a reference too, in place of its memory. */
gb_status gbi_block_keep_pages(gbi_block *block, gb_pages **pages);

#endif
