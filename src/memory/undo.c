/* Records what bytes were before a transaction wrote them, and makes them so again. */
#include "memory/undo.h"

#include "memory/coherence.h"
#include "memory/journal.h"
#include "memory/snapshot.h"

#include <stdlib.h>

/* A run of bytes that were all alike. */
typedef struct record {
    gbi_range_node node; /* among its storage's `undoable` */
    gbi_link link;
    gbi_storage *storage;
    const gbi_use *author;
    bool was_written;
    /* Each of these may be NULL, and otherwise has a reference. */
    gbi_failure *poison;
    gbi_snapshot *snapshot;
    gbi_version *origin; /* for when the snapshot goes with its device */
} record;

static record *record_of(gbi_range_node *node)
{
    return node != NULL ? GBI_CONTAINER(node, record, node) : NULL;
}

/* The record of the first byte of `run`, or NULL. It shortens `run` to the bytes with the same. */
static record *probe_records(const gbi_storage *storage, gbi_range *run)
{
    record *first = record_of(gbi_range_tree_first(&storage->undoable, *run, 0));
    if (first == NULL) {
        return NULL;
    }
    const bool is_at_start = first->node.range.begin <= run->begin;
    run->end = gbi_min(run->end, is_at_start ? first->node.range.end : first->node.range.begin);
    return is_at_start ? first : NULL;
}

/* The replica that is about to be written comes last, since it costs a copy. But the journal takes
 * the host's bytes to be safe from any loss, so while it is on no device stands in for the host. */
static int merit(const gbi_replica *replica, const gbi_replica *written)
{
    if (replica->node->is_host &&
        (replica != written || gbi_journal_is_on(replica->node->memory))) {
        return 2;
    }
    return replica != written;
}

static gbi_replica *choose_keeper(const gbi_replica *written, gbi_range *run)
{
    gbi_replica *best = NULL;
    for (gbi_replica *replica = written->storage->replicas; replica != NULL;
         replica = replica->next) {
        if (replica->node->device->loss == NULL && gbi_range_set_probe(&replica->valid, run) &&
            (best == NULL || merit(replica, written) > merit(best, written))) {
            best = replica;
        }
    }
    return best;
}

/* For good bytes that have been written. It shortens `run`. */
static gb_status keep_bytes(record *made, const gbi_replica *written, gbi_range *run)
{
    gbi_version *origin = gbi_origin_probe(made->storage, run);
    gbi_replica *keeper = choose_keeper(written, run);
    if (keeper != NULL && (made->snapshot = gbi_snapshot_take(keeper, *run)) == NULL) {
        return GBI_NO_MEMORY();
    }
    gbi_snapshot *owing = keeper == NULL ? gbi_snapshot_owing(made->storage, run) : NULL;
    if (owing != NULL) {
        made->snapshot = gbi_snapshot_retain(owing);
    }
    made->origin = origin != NULL ? gbi_version_retain(origin) : NULL;
    return GB_OK;
}

/* It shortens `run` to the bytes that it has recorded. */
static gb_status add_record(gbi_undo_log *log, gbi_uses uses, const gbi_use *use, gbi_range *run)
{
    gbi_storage *storage = use->storage;
    record *made = malloc(sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    *made = (record){.storage = storage,
                     .author = uses.items,
                     .was_written = gbi_range_set_probe(&storage->written, run)};
    if (gbi_range_set_probe(&storage->poisoned, run)) {
        made->poison = gbi_failure_retain(
            gbi_range_set_probe(&storage->lost, run) ? storage->data_loss : storage->poison);
    } else if (made->was_written && keep_bytes(made, use->replica, run) != GB_OK) {
        free(made);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->node.range = *run;
    gbi_range_tree_insert(&storage->undoable, &made->node);
    gbi_list_append(&log->records, &made->link);
    return GB_OK;
}

gb_status gbi_undo_log_add(gbi_undo_log *log, gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        if (!gbi_use_writes(use) || use->storage->is_scratch) {
            continue;
        }
        for (gbi_range run = use->range; run.begin < use->range.end;
             run = (gbi_range){run.end, use->range.end}) {
            if (probe_records(use->storage, &run) == NULL) {
                GBI_TRY(add_record(log, uses, use, &run));
            }
        }
    }
    return GB_OK;
}

static bool is_author(gbi_uses uses, const gbi_storage *storage, gbi_range range)
{
    for (gbi_range run = range; run.begin < range.end; run = (gbi_range){run.end, range.end}) {
        const record *found = probe_records(storage, &run);
        if (found == NULL || found->author != uses.items) {
            return false;
        }
    }
    return true;
}

bool gbi_undo_covers(gbi_uses uses)
{
    GBI_EACH_USE (writer, uses) {
        GBI_EACH_USE (reader, uses) {
            const gbi_range both = {gbi_max(writer->range.begin, reader->range.begin),
                                    gbi_min(writer->range.end, reader->range.end)};
            if (gbi_use_writes(writer) && (reader->access & GB_READ) &&
                writer->storage == reader->storage && !is_author(uses, writer->storage, both)) {
                return false;
            }
        }
    }
    return true;
}

static gb_status put_back(const record *old)
{
    gbi_storage *storage = old->storage;
    const gbi_range range = old->node.range;
    GBI_TRY(gbi_storage_disown(storage, range));
    if (!old->was_written) {
        GBI_TRY(gbi_range_set_remove(&storage->written, range));
    }
    if (old->poison != NULL) {
        gbi_storage_poison(storage, range, old->poison);
        return GB_OK;
    }
    GBI_TRY(gbi_range_set_remove(&storage->lost, range));
    GBI_TRY(gbi_range_set_remove(&storage->poisoned, range));
    if (old->origin != NULL) {
        gbi_origin_set(storage, range, old->origin);
    }
    return old->snapshot != NULL ? gbi_snapshot_restore(old->snapshot, range) : GB_OK;
}

/* With no memory to split a range, an error is better than one wrong byte. */
static void undo(const record *old)
{
    if (put_back(old) != GB_OK) {
        gbi_storage_declare_lost(old->storage, old->node.range,
                                 "the host had no memory left to roll a transaction back");
    }
}

void gbi_undo_uses(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        for (gbi_range run = use->range; gbi_use_writes(use) && run.begin < use->range.end;
             run = (gbi_range){run.end, use->range.end}) {
            const record *found = probe_records(use->storage, &run);
            if (found != NULL && found->author == uses.items) {
                undo(found);
            }
        }
    }
}

void gbi_undo_log_close(gbi_undo_log *log, bool rolls_back)
{
    for (gbi_link *link; (link = gbi_list_pop(&log->records)) != NULL;) {
        record *old = GBI_CONTAINER(link, record, link);
        if (rolls_back) {
            undo(old);
        }
        if (old->snapshot != NULL) {
            gbi_snapshot_hand_back(old->snapshot);
            gbi_snapshot_release(old->snapshot);
        }
        if (old->origin != NULL) {
            gbi_version_release(old->storage->memory, old->origin);
        }
        gbi_failure_release(old->poison);
        gbi_range_tree_remove(&old->storage->undoable, &old->node);
        free(old);
    }
}
