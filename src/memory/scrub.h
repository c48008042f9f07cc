/* Keeps what a pool's memory last held from those who get it next.
 *
 * Work that reads is given only the buffer's own bytes. That leaves bytes that work is trusted to
 * overwrite and may not, and the padding after a buffer's end. Each is zeroed once in a replica. */
#ifndef GBI_MEMORY_SCRUB_H
#define GBI_MEMORY_SCRUB_H

#include "memory/use.h"

/* Whether the use's replica has nothing left to zero. */
bool gbi_use_is_scrubbed(const gbi_use *use);

/* Zeroes one run of bytes in a replica that is otherwise ready for the use. It unlocks. */
gb_status gbi_use_scrub_step(const gbi_use *use);

#endif
