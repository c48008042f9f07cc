/* Text that is printed to memory, and is either whole or absent. */
#ifndef GBI_BASE_DRAFT_H
#define GBI_BASE_DRAFT_H

#include <stdio.h>

/* In place of open_memstream, which in glibc drops what it has no memory for and reports nothing.
 * fclose sets `text`, for the caller to free, and its size less the terminator. If any of it was
 * lost, fclose fails and `text` is NULL. Gives NULL for want of memory. */
FILE *gbi_draft_open(char **text, size_t *size_bytes);

#endif
