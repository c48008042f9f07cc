/* Bytes on the host that the journal relies on, kept copy-on-write. */
#include "memory/pinned.h"

#include "memory/checkpoint.h"
#include "memory/journal.h"
#include "memory/quota.h"
#include "memory/room.h"
#include "memory/snapshot.h"

static gbi_pinned *pinned_of_node(gbi_range_node *node)
{
    return GBI_CONTAINER(node, gbi_pinned, node);
}

static gbi_replica *host_replica(const gbi_storage *storage)
{
    return gbi_replica_on(storage, storage->memory->host);
}

gbi_version *gbi_pin_bytes(gbi_storage *storage, gbi_range range)
{
    gbi_journal *journal = &storage->memory->journal;
    gbi_history *history = gbi_history_of(storage);
    if (history == NULL) {
        return NULL;
    }
    for (gbi_range_node *node = gbi_range_tree_first(&history->pinned, range, 0);
         node != NULL && node->range.begin <= range.begin;
         node = gbi_range_tree_next(node, range, 0)) {
        if (gbi_range_covers(node->range, range)) {
            return gbi_version_retain(&pinned_of_node(node)->version);
        }
    }
    gbi_pinned *pinned = gbi_recycler_take(&journal->pinned, sizeof *pinned);
    if (pinned == NULL) {
        return NULL;
    }
    *pinned = (gbi_pinned){.version = {.kind = GBI_VERSION_PINNED, .references = 1},
                           .holder = storage,
                           .node.range = range};
    gbi_range_tree_insert(&history->pinned, &pinned->node);
    journal->log_bytes += sizeof *pinned;
    return &pinned->version;
}

static void leave_holder(gbi_pinned *pinned)
{
    gbi_storage *holder = pinned->holder;
    gbi_history *history = holder->history;
    gbi_range_tree_remove(&history->pinned, &pinned->node);
    pinned->holder = NULL;
    if (history->is_vault && history->pinned.root == NULL) {
        history->is_vault = false;
        holder->memory->journal.log_bytes -= gbi_storage_footprint(holder);
        gbi_storage_destroy(holder);
    }
}

static void move_to(gbi_pinned *pinned, gbi_storage *vault, uint64_t shift_bytes)
{
    leave_holder(pinned);
    pinned->holder = vault;
    pinned->shift_bytes = shift_bytes;
    pinned->node.range.begin -= shift_bytes;
    pinned->node.range.end -= shift_bytes;
    gbi_range_tree_insert(&vault->history->pinned, &pinned->node);
}

void gbi_pinned_free(gbi_memory *memory, gbi_pinned *pinned)
{
    if (pinned->holder != NULL) {
        leave_holder(pinned);
    }
    memory->journal.log_bytes -= sizeof *pinned;
    gbi_recycler_give(&memory->journal.pinned, pinned, sizeof *pinned);
}

bool gbi_storage_retire(gbi_storage *storage)
{
    gbi_memory *memory = storage->memory;
    gbi_history *history = storage->history;
    gbi_origin_forget(storage, gbi_buffer_range(&storage->whole));
    memory->journal.checkpoint_bytes -= history->checkpoint_bytes;
    history->checkpoint_bytes = 0;
    if (history->pinned.root == NULL) {
        history->storage = NULL;
        gbi_history_release(memory, history);
        return false;
    }
    for (gbi_replica *replica = storage->replicas, *next; replica != NULL; replica = next) {
        next = replica->next;
        if (!replica->node->is_host) {
            gbi_replica_drop(replica);
        } else if (replica->payer != NULL) {
            gbi_replica_discharge(replica);
        }
    }
    history->is_vault = true;
    memory->journal.log_bytes += gbi_storage_footprint(storage);
    memory->journal.wants_sweep = memory->journal.wants_sweep || gbi_journal_is_heavy(memory);
    return true;
}

void gbi_pinned_read(gbi_pinned *pinned, gbi_range range, void *destination)
{
    gbi_memory *memory = pinned->holder->memory;
    gbi_history *history = pinned->holder->history;
    const char *source =
        gbi_replica_address(host_replica(pinned->holder), range.begin - pinned->shift_bytes);
    history->pinned_readers++;
    gbi_unlock(&memory->context->lock);
    gbi_host_copy(memory->context, destination, source, gbi_range_size(range));
    gbi_lock(&memory->context->lock);
    history->pinned_readers--;
    gbi_condition_wake_all(&memory->changed);
}

static void wait_for_readers(gbi_storage *storage)
{
    gbi_memory *memory = storage->memory;
    while (storage->history->pinned_readers != 0) {
        gbi_condition_wait(&memory->changed, &memory->context->lock, GB_WAIT_FOREVER);
    }
}

/* A storage on the host with one reference and no handle, or NULL. It may unlock. */
static gbi_storage *make_vault(gbi_memory *memory, uint64_t size_bytes)
{
    gbi_storage *vault = NULL;
    if (!gbi_journal_has_room(memory, gbi_align_up(size_bytes, GBI_POOL_GRAIN)) ||
        gbi_storage_create(memory, size_bytes, &vault) != GB_OK) {
        return NULL;
    }
    if (gbi_history_of(vault) == NULL || gbi_room_reserve(vault, memory->host) != GB_OK) {
        gbi_storage_release(vault);
        return NULL;
    }
    return vault;
}

/* Whether the vault can have the replica's memory itself, which saves a copy. */
static bool can_trade(const gbi_replica *host, const gbi_change *change)
{
    return host->chunk != NULL && host->pins == change->own_pins &&
           gbi_list_is_empty(&host->storage->transfers) &&
           !gbi_replica_has_snapshot(host, gbi_buffer_range(&host->storage->whole)) &&
           (host->valid.count == 0 ||
            (change->replaces_all && host->valid.count == 1 &&
             gbi_range_covers(change->range, gbi_range_set_hull(&host->valid))));
}

static bool trade(gbi_replica *host, gbi_storage *vault)
{
    gbi_storage *storage = host->storage;
    if (host->valid.count != 0) {
        /* Until the change is certain, the bytes must still be there to be had. */
        gbi_range held = gbi_range_set_hull(&host->valid);
        gbi_version *version = gbi_pin_bytes(storage, held);
        if (version == NULL) {
            return false;
        }
        gbi_origin_set(storage, held, version);
        const bool has_origin = gbi_origin_probe(storage, &held) == version;
        gbi_version_release(storage->memory, version);
        if (!has_origin) {
            return false;
        }
        gbi_range_set_clear(&host->valid);
    }
    gbi_replica *other = host_replica(vault);
    gbi_chunk *chunk = host->chunk;
    gbi_replica_settle_in(host, other->chunk);
    gbi_replica_settle_in(other, chunk);
    while (storage->history->pinned.root != NULL) {
        move_to(pinned_of_node(storage->history->pinned.root), vault, 0);
    }
    return true;
}

static void copy_out(gbi_pinned *pinned, gbi_storage *vault)
{
    gbi_storage *storage = pinned->holder;
    const gbi_range range = pinned->node.range;
    gbi_pinned_read(pinned, range, gbi_replica_address(host_replica(vault), 0));
    wait_for_readers(storage);
    if (pinned->holder == storage) {
        move_to(pinned, vault, range.begin);
    }
}

uint64_t gbi_pinned_first_bytes(const gbi_storage *storage, gbi_range range)
{
    return gbi_range_size(gbi_range_tree_first(&storage->history->pinned, range, 0)->range);
}

void gbi_pinned_make_way(gbi_replica *host, const gbi_change *change)
{
    gbi_storage *storage = host->storage;
    gbi_memory *memory = storage->memory;
    gbi_pinned *pinned =
        pinned_of_node(gbi_range_tree_first(&storage->history->pinned, change->range, 0));
    const uint64_t size_bytes = gbi_range_size(pinned->node.range);
    const bool means_to_trade =
        size_bytes >= storage->whole.size_bytes / 2 && can_trade(host, change);
    gbi_version_retain(&pinned->version);
    gbi_storage *vault =
        make_vault(memory, means_to_trade ? storage->whole.size_bytes : size_bytes);
    wait_for_readers(storage);
    if (pinned->holder == storage && vault == NULL) {
        gbi_journal_report_full(memory);
        leave_holder(pinned);
    } else if (pinned->holder == storage &&
               !(means_to_trade && can_trade(host, change) && trade(host, vault))) {
        copy_out(pinned, vault);
    }
    gbi_version_release(memory, &pinned->version);
    if (vault != NULL) {
        gbi_storage_release(vault);
    }
}
