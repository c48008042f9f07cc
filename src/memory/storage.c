/* Makes and frees buffers, wraps, views and replicas. */
#include "memory/storage.h"

#include "memory/pinned.h"
#include "memory/quota.h"
#include "memory/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

/* Far past any memory, and low enough that no sum of offsets and sizes overflows. */
#define MAX_BUFFER_BYTES ((uint64_t)1 << 56)

static void enlist(gbi_memory *memory, gb_buffer *buffer, gbi_storage *storage,
                   uint64_t offset_bytes, uint64_t size_bytes)
{
    buffer->tag = GBI_TAG_BUFFER;
    buffer->storage = storage;
    buffer->offset_bytes = offset_bytes;
    buffer->size_bytes = size_bytes;
    buffer->mapping = NULL;
    gbi_list_append(&memory->buffers, &buffer->link);
}

static gb_status check_size(uint64_t size_bytes)
{
    if (size_bytes > MAX_BUFFER_BYTES) {
        return GBI_FAIL(GB_ERROR_LIMIT,
                        "a buffer of %" PRIu64 " bytes is over the limit of 2^56; "
                        "did the size overflow?",
                        size_bytes);
    }
    return GB_OK;
}

static inline gb_status allocate(gbi_memory *memory, gbi_storage **made)
{
    gbi_storage *storage = gbi_recycler_take(&memory->storages, sizeof *storage);
    if (storage == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    /* Field by field: compilers clear a struct of this size with a slow string instruction. */
    storage->memory = memory;
    storage->references = 1;
    storage->wrap = NULL;
    storage->replicas = NULL;
    storage->written = storage->poisoned = storage->lost = (gbi_range_set){0};
    storage->poison = storage->data_loss = storage->device_loss = NULL;
    storage->visited_bytes = 0;
    storage->layout = NULL;
    storage->transfers = (gbi_list){0};
    storage->readers = storage->writers = (gbi_range_tree){0};
    storage->watchers = (gbi_list){0};
    storage->launches = storage->usual_launches = 0;
    storage->history = NULL;
    storage->undoable = storage->snapshots = (gbi_range_tree){0};
    storage->is_scratch = storage->is_a_pool = false;
    *made = storage;
    return GB_OK;
}

gb_status gbi_storage_create(gbi_memory *memory, uint64_t size_bytes, gbi_storage **made)
{
    GBI_TRY(allocate(memory, made));
    (*made)->whole = (gb_buffer){.storage = *made, .size_bytes = size_bytes};
    return GB_OK;
}

gb_status gbi_buffer_create(gbi_memory *memory, uint64_t size_bytes, gb_buffer **buffer)
{
    GBI_TRY(check_size(size_bytes));
    gbi_storage *storage = NULL;
    GBI_TRY(allocate(memory, &storage));
    enlist(memory, &storage->whole, storage, 0, size_bytes);
    *buffer = &storage->whole;
    return GB_OK;
}

static gbi_replica *attach(gbi_storage *storage, gbi_node *node, gbi_chunk *chunk)
{
    gbi_replica *replica = gbi_recycler_take(&storage->memory->replicas, sizeof *replica);
    if (replica == NULL) {
        return NULL;
    }
    replica->next = storage->replicas;
    replica->node = node;
    replica->storage = storage;
    replica->payer = NULL;
    replica->scrubbed = (gbi_range_set){0};
    if (chunk != NULL) {
        gbi_replica_settle_in(replica, chunk);
    } else {
        replica->chunk = NULL;
        replica->memory = &storage->wrap->memory;
        replica->offset_bytes = 0;
    }
    replica->valid = (gbi_range_set){0};
    replica->visits = 0;
    replica->pins = replica->loans = chunk == NULL && !node->is_host;
    if (chunk != NULL && !node->is_host) {
        gbi_list_append(&node->budget->idle, &replica->idle_link);
    }
    return storage->replicas = replica;
}

gbi_replica *gbi_replica_obtain(gbi_storage *storage, gbi_node *node)
{
    gbi_replica *replica = gbi_replica_on(storage, node);
    if (replica != NULL) {
        return replica;
    }
    gbi_chunk *chunk = gbi_node_take(node, gbi_storage_footprint(storage));
    if (chunk != NULL && (replica = attach(storage, node, chunk)) == NULL) {
        gbi_node_give(node, chunk);
    }
    return replica;
}

void gbi_replica_drop(gbi_replica *replica)
{
    gbi_node *node = replica->node;
    gbi_replica **slot = &replica->storage->replicas;
    while (*slot != replica) {
        slot = &(*slot)->next;
    }
    *slot = replica->next;
    if (replica->storage->snapshots.root != NULL) {
        gbi_snapshots_leave(replica);
    }
    if (node->device->loss != NULL && replica->valid.count != 0) {
        gbi_failure_replace(&replica->storage->device_loss, gbi_failure_retain(node->device->loss));
    }
    if (replica->chunk != NULL && !node->is_host) {
        gbi_list_remove(&node->budget->idle, &replica->idle_link);
    }
    if (replica->chunk != NULL) {
        gbi_node_give(node, replica->chunk);
    }
    if (replica->payer != NULL) {
        gbi_replica_discharge(replica);
    }
    if (replica->scrubbed.heap != NULL) {
        gbi_range_set_clear(&replica->scrubbed);
    }
    gbi_range_set_clear(&replica->valid);
    gbi_recycler_give(&node->memory->replicas, replica, sizeof *replica);
}

void gbi_replica_lend(gbi_replica *replica)
{
    if (++replica->loans == replica->pins) {
        replica->node->budget->pinned--;
        replica->node->budget->has_loosened = true; /* whoever waits for it is to give up */
    }
}

void gbi_replica_end_loan(gbi_replica *replica)
{
    replica->node->budget->pinned += replica->loans-- == replica->pins;
}

static gb_status check_overlap(const gbi_memory *memory, gbi_range addresses, bool is_read_only)
{
    for (gbi_range_node *node = gbi_range_tree_first(&memory->wraps, addresses, 0); node != NULL;
         node = gbi_range_tree_next(node, addresses, 0)) {
        if (!is_read_only || !GBI_CONTAINER(node, gbi_wrap, addresses)->is_read_only) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                            "that memory overlaps another wrap and one of the two is writable; "
                            "use views of one wrap");
        }
    }
    return GB_OK;
}

static gb_status take_over(gbi_storage *storage, gbi_node *home, const void *address,
                           gb_access access)
{
    const gbi_range whole = gbi_buffer_range(&storage->whole);
    const gbi_range addresses = {(uintptr_t)address, (uintptr_t)address + whole.end};
    gbi_wrap *wrap = storage->wrap = malloc(sizeof *wrap);
    if (wrap == NULL) {
        return GBI_NO_MEMORY();
    }
    *wrap = (gbi_wrap){.addresses.range = addresses,
                       .memory = {.size_bytes = whole.end,
                                  .host = home->is_host ? (void *)address : NULL,
                                  .address = addresses.begin},
                       .home = home,
                       .serial = UINT64_MAX - storage->memory->wraps_made++,
                       .is_read_only = access == GB_READ};
    if (whole.end == 0) {
        return GB_OK;
    }
    GBI_TRY(check_overlap(storage->memory, addresses, wrap->is_read_only));
    gbi_replica *replica = attach(storage, home, NULL);
    if (replica == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    if (access != GB_OVERWRITE) {
        gbi_range_set_assign(&storage->written, whole);
        gbi_range_set_assign(&replica->valid, whole);
    }
    gbi_range_tree_insert(&storage->memory->wraps, &wrap->addresses);
    home->device->borrowers += !home->is_host;
    return GB_OK;
}

gb_status gbi_buffer_wrap(gbi_node *home, const void *address, uint64_t size_bytes,
                          gb_access access, gb_buffer **buffer)
{
    GBI_TRY(check_size(size_bytes));
    if (size_bytes > UINTPTR_MAX - (uintptr_t)address) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "%" PRIu64 " bytes from %p run past the end of the address space",
                        size_bytes, address);
    }
    gb_buffer *made = NULL;
    GBI_TRY(gbi_buffer_create(home->memory, size_bytes, &made));
    const gb_status status = take_over(made->storage, home, address, access);
    if (status != GB_OK) {
        gbi_buffer_release(made);
        return status;
    }
    *buffer = made;
    return GB_OK;
}

gb_status gbi_wrap_check(const gbi_wrap *wrap, gb_access access)
{
    if (wrap->is_released) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "the buffer is a view of wrapped memory that has been released");
    }
    if (wrap->is_read_only && access != GB_READ) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "the buffer wraps read-only memory, and this would write to it");
    }
    return GB_OK;
}

gb_status gbi_buffer_view(gb_buffer *buffer, uint64_t offset_bytes, uint64_t size_bytes,
                          gb_buffer **view)
{
    gbi_storage *storage = buffer->storage;
    if (storage->wrap != NULL) {
        GBI_TRY(gbi_wrap_check(storage->wrap, GB_READ));
    }
    if (offset_bytes > buffer->size_bytes || size_bytes > buffer->size_bytes - offset_bytes) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "a view of %" PRIu64 " bytes at offset %" PRIu64
                        " is out of range for a buffer of %" PRIu64,
                        size_bytes, offset_bytes, buffer->size_bytes);
    }
    *view = gbi_recycler_take(&storage->memory->views, sizeof **view);
    if (*view == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    enlist(storage->memory, *view, storage, buffer->offset_bytes + offset_bytes, size_bytes);
    storage->references++;
    return GB_OK;
}

void gbi_buffer_release(gb_buffer *buffer)
{
    gbi_storage *storage = buffer->storage;
    buffer->tag = GBI_TAG_NONE;
    gbi_list_remove(&storage->memory->buffers, &buffer->link);
    if (buffer != &storage->whole) {
        gbi_recycler_give(&storage->memory->views, buffer, sizeof *buffer);
    }
    gbi_storage_release(storage);
}

static inline void forget_snapshots(gbi_storage *storage)
{
    if (storage->snapshots.root != NULL) {
        (void)gbi_snapshots_write_off(storage, gbi_buffer_range(&storage->whole));
    }
}

void gbi_storage_unwrap(gbi_storage *storage)
{
    forget_snapshots(storage);
    if (storage->whole.size_bytes != 0) {
        gbi_range_tree_remove(&storage->memory->wraps, &storage->wrap->addresses);
        storage->wrap->home->device->borrowers -= !storage->wrap->home->is_host;
    }
    /* A thread that is evicting a replica may still have it pinned, and must find nothing to save.
     */
    gbi_range_set_clear(&storage->written);
    for (gbi_replica *replica = storage->replicas, *next; replica != NULL; replica = next) {
        next = replica->next;
        if (replica->pins == replica->loans) {
            gbi_replica_drop(replica);
        }
    }
}

void gbi_storage_destroy(gbi_storage *storage)
{
    forget_snapshots(storage);
    if (storage->history != NULL && gbi_storage_retire(storage)) {
        return;
    }
    while (storage->replicas != NULL) {
        gbi_replica_drop(storage->replicas);
    }
    gbi_range_set_clear(&storage->written);
    if (storage->poison != NULL || storage->device_loss != NULL) {
        gbi_range_set_clear(&storage->poisoned);
        gbi_range_set_clear(&storage->lost);
        gbi_failure_release(storage->poison);
        gbi_failure_release(storage->data_loss);
        gbi_failure_release(storage->device_loss);
    }
    if (storage->wrap != NULL) {
        free(storage->wrap);
    }
    if (storage->layout != NULL) {
        free(storage->layout);
    }
    gbi_recycler_give(&storage->memory->storages, storage, sizeof *storage);
}
