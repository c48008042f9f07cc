/* The journal: an entry for each launch off the CPU, with the versions of the bytes that it read.
 *
 * An entry lives for as long as some buffer's bytes come from it, directly or through later
 * entries. Bytes that reach the host need none. */
#ifndef GBI_MEMORY_JOURNAL_H
#define GBI_MEMORY_JOURNAL_H

#include "memory/history.h"
#include "memory/use.h"

typedef struct gbi_entry_use {
    gbi_history *history;
    gbi_range range;
    uint64_t base;
    gb_access access;
    uint32_t arg_index;
} gbi_entry_use;

/* What some bytes of a use were before the launch. */
typedef struct gbi_piece {
    gbi_range range;
    gbi_version *version; /* NULL once it is no longer needed */
    uint32_t use;
} gbi_piece;

typedef struct gbi_entry {
    gbi_version version;
    uint64_t sequence;
    /* The longest run of launches that ends with this one, and the most bytes that a checkpoint
     * before any of them would have had to copy. */
    uint64_t chain_ns;
    uint64_t chain_length;
    uint64_t chain_bytes;
    size_t size_bytes;
    uint32_t use_count;
    uint32_t piece_count;
    bool is_done;           /* its launch has finished */
    bool is_replayable;     /* as far as is known: pinned bytes may yet be given up */
    bool can_undo;          /* what it changes in place can be had again */
    bool keeps_overwritten; /* some pieces are only for undoing it */
    bool is_gathered;       /* the scheduler's */
    gbi_entry_use *uses;
    gbi_piece *pieces;
    void *recipe; /* the scheduler's: all else that it takes to run the launch again */
} gbi_entry;

static inline gbi_entry *gbi_entry_of(gbi_version *version)
{
    return GBI_CONTAINER(version, gbi_entry, version);
}

typedef struct gbi_entry_desc {
    gbi_uses uses;
    uint64_t predicted_ns;
    size_t recipe_bytes;
    bool is_repeatable;
    /* Launches ahead of it in its queue may be rolled back, and want what it overwrites. */
    bool keeps_overwritten;
} gbi_entry_desc;

/* `recovery.journal_limit`, in bytes. */
uint64_t gbi_journal_limit(const gbi_memory *memory);

static inline bool gbi_journal_is_on(const gbi_memory *memory)
{
    return memory->context->policy->recovery.enabled && !memory->journal.is_closed;
}

/* Whether that many more bytes would be within the limit. */
bool gbi_journal_has_room(const gbi_memory *memory, uint64_t size_bytes);

/* Some bytes can no longer be rebuilt, for lack of room. It warns the first time. */
void gbi_journal_report_full(gbi_memory *memory);

/* Just before gbi_uses_begin. The caller fills in the recipe, and must commit or undo the entry.
 * NULL if the launch goes unrecorded. */
gbi_entry *gbi_journal_record(gbi_memory *memory, const gbi_entry_desc *desc);

/* Just after gbi_uses_begin: makes the entry the origin of what it writes. */
void gbi_entry_publish(gbi_entry *entry, gbi_uses uses);

/* The launch has finished, or else the transaction that it was part of. It takes a reference. */
void gbi_entry_commit(gbi_memory *memory, gbi_entry *entry, bool has_failed);

/* Takes back gbi_uses_begin for a launch that is to run again, after doing so for all that followed
 * it. `entry` may be NULL. If it `has_run`, its replicas hold nothing of what it writes. */
void gbi_entry_undo(gbi_memory *memory, gbi_entry *entry, gbi_uses uses, bool has_run);

void gbi_entry_free(gbi_memory *memory, gbi_entry *entry);

/* No entry is left. */
void gbi_journal_finish(gbi_journal *journal);

#endif
