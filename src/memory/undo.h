/* An undo log: what bytes were before a transaction first wrote them.
 *
 * Undoing changes only the records of who holds what, so it never unlocks, waits or fails. The
 * log's owner keeps the storages alive, and keeps all other work off the bytes in it. */
#ifndef GBI_MEMORY_UNDO_H
#define GBI_MEMORY_UNDO_H

#include "memory/use.h"

/* All zeros is an empty log. */
typedef struct gbi_undo_log {
    gbi_list records;
} gbi_undo_log;

/* Records the bytes that pinned `uses` write, but for scratch and those that the log has already.
 * It copies nothing: a use is not ready while a snapshot is in its way. `uses.items` stands for the
 * work in the next two functions. */
gb_status gbi_undo_log_add(gbi_undo_log *log, gbi_uses uses);

/* Whether that work was the first to write all that it changes in place. */
bool gbi_undo_covers(gbi_uses uses);

/* Undoes the bytes that it was the first to write. They stay in the log. */
void gbi_undo_uses(gbi_uses uses);

/* Empties the log, after undoing all of it if it `rolls_back`. */
void gbi_undo_log_close(gbi_undo_log *log, bool rolls_back);

#endif
