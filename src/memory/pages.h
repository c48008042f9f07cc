/* Keeps a chunk of the host's pool from other buffers, and its memory from the operating system,
 * while the application may still point into it. All with the lock held. */
#ifndef GBI_MEMORY_PAGES_H
#define GBI_MEMORY_PAGES_H

#include "memory/pool.h"

#include <gpubridge/mapping.h>

/* From now on the chunk has a reference too, and its block has one in place of its memory. */
gb_status gbi_chunk_keep_pages(gbi_chunk *chunk, gb_pages **pages);

/* Whether the application still keeps its pages. If not, the chunk forgets them. */
bool gbi_chunk_is_kept(gbi_chunk *chunk);

#endif
