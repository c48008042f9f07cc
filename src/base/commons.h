/* Memory that the processes of one user or group share under a name, and which of them are alive.
 *
 * The name is a small file that never changes. The memory is a segment that nobody can shrink, so
 * no access to it can fault, and it goes when its last process does. Each process has a numbered
 * place, which the kernel takes back when it dies or runs another program. A forked child inherits
 * neither the place nor the memory. */
#ifndef GBI_BASE_COMMONS_H
#define GBI_BASE_COMMONS_H

#include "base/os.h"

#define GBI_COMMONS_MAGIC_BYTES 8
#define GBI_COMMONS_PATH_BYTES 160

/* The memory begins with this. */
typedef struct gbi_commons_label {
    _Atomic uint64_t words[3]; /* relaxed: the magic, the version, and the file's inode */
} gbi_commons_label;

typedef struct gbi_commons_desc {
    const char *noun; /* for messages */
    const char *name;
    const char *group; /* a name or a number; NULL keeps it to this user */
    const char *magic;
    uint32_t version;
    uint32_t place_count;
    size_t size_bytes;
    /* Clears what the place's last holder left. The place counts as taken only afterwards. */
    void (*prepare)(void *memory, uint32_t place);
} gbi_commons_desc;

typedef struct gbi_commons {
    void *memory;
    uint32_t place;
    char path[GBI_COMMONS_PATH_BYTES];
    int file;
    void *anchor; /* the mapping that keeps our locks */
    uint64_t label[3];
} gbi_commons;

/* It waits for no other process. GB_ERROR_MISMATCH for another version, GB_ERROR_DAMAGED for a file
 * or segment of another kind, GB_ERROR_LIMIT when all places are taken, GB_ERROR_NOT_FOUND for an
 * unknown group, and GB_ERROR_SYSTEM for one that others could reach. */
gb_status gbi_commons_join(const gbi_commons_desc *desc, gbi_commons *commons);

/* Reaches the memory only to read it, takes no place and creates nothing. `memory` is NULL if
 * nobody has joined. It fails as joining does, or with GB_NOT_READY if the memory cannot be found.
 */
gb_status gbi_commons_peek(const gbi_commons_desc *desc, gbi_commons *commons);

/* After either. */
void gbi_commons_leave(gbi_commons *commons);

/* One system call. A stopped process still has its place. */
bool gbi_commons_is_taken(const gbi_commons *commons, uint32_t place);

/* Puts back a label that was written over. */
void gbi_commons_mend(const gbi_commons *commons);

/* As gbi_word_sleep and gbi_word_wake_all, for a word in the shared memory. */
void gbi_commons_sleep(atomic_uint *word, unsigned expected, uint64_t duration_ns);
void gbi_commons_wake(atomic_uint *word);

#endif
