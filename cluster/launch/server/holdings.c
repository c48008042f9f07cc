/* What one client has on the worker: buffers and kernels, by its own handles. */
#include "launch/server/holdings.h"

#include <stdlib.h>
#include <string.h>

/* A buffer takes no less than this, however small it is. */
enum { LEAST_CHARGE_BYTES = 4096 };

static void *item_of(const gbc_handles *handles, uint32_t handle)
{
    return handle < handles->capacity ? handles->items[handle] : NULL;
}

static gb_status refuse_handle(const char *what, uint32_t handle)
{
    return gb_fail(GB_ERROR_INVALID_ARGUMENT, "the session has no %s %u", what, handle);
}

/* `handle` is under GBC_MOST_HANDLES. */
static gb_status make_room(gbc_handles *handles, const char *what, uint32_t handle)
{
    if (item_of(handles, handle)) {
        return gb_fail(GB_ERROR_ALREADY_EXISTS, "the session has a %s %u already", what, handle);
    }
    if (handle < handles->capacity) {
        return GB_OK;
    }
    const uint32_t capacity = handle + handle / 2 + 16;
    void **items = (void **)realloc((void *)handles->items, capacity * sizeof *items);
    if (!items) {
        return gbc_out_of_memory();
    }
    memset((void *)(items + handles->capacity), 0, (capacity - handles->capacity) * sizeof *items);
    *handles = (gbc_handles){items, capacity};
    return GB_OK;
}

static uint64_t charge_for(uint64_t size_bytes)
{
    return size_bytes > LEAST_CHARGE_BYTES ? size_bytes : LEAST_CHARGE_BYTES;
}

static gb_status charge(gbc_holdings *holdings, uint64_t size_bytes)
{
    gbc_server *server = holdings->server;
    if (size_bytes > server->client_memory_bytes - holdings->used_bytes) {
        return gb_fail(GB_ERROR_OUT_OF_MEMORY,
                       "%s lets a client have %" PRIu64 " bytes, and this one has %" PRIu64
                       " and wants %" PRIu64 " more",
                       server->name.text, server->client_memory_bytes, holdings->used_bytes,
                       size_bytes);
    }
    uint64_t used_bytes = server->used_bytes;
    do {
        if (size_bytes > server->memory_bytes - used_bytes) {
            return gb_fail(GB_ERROR_OUT_OF_MEMORY,
                           "%s has %" PRIu64 " bytes left for its clients, and %" PRIu64
                           " are wanted",
                           server->name.text, server->memory_bytes - used_bytes, size_bytes);
        }
    } while (
        !atomic_compare_exchange_weak(&server->used_bytes, &used_bytes, used_bytes + size_bytes));
    holdings->used_bytes += size_bytes;
    return GB_OK;
}

void gbc_block_release(gbc_block *block)
{
    if (--block->references > 0) {
        return;
    }
    gb_buffer_release(block->buffer);
    block->owner->used_bytes -= charge_for(block->size_bytes);
    block->owner->server->used_bytes -= charge_for(block->size_bytes);
    free(block);
}

gb_status gbc_holdings_allocate(gbc_holdings *holdings, uint32_t handle, uint64_t size_bytes)
{
    GBC_TRY(make_room(&holdings->blocks, "buffer", handle));
    gbc_block *block = gbc_allocate(sizeof *block);
    if (!block) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gb_status status = charge(holdings, charge_for(size_bytes));
    if (status) {
        free(block);
        return status;
    }
    *block = (gbc_block){.owner = holdings, .size_bytes = size_bytes, .references = 1};
    status = gb_buffer_create(holdings->server->runtime, size_bytes, &block->buffer);
    if (status) {
        gbc_block_release(block);
        return status;
    }
    holdings->blocks.items[handle] = block;
    return GB_OK;
}

gb_status gbc_holdings_free(gbc_holdings *holdings, uint32_t handle)
{
    gbc_block *block = item_of(&holdings->blocks, handle);
    if (!block) {
        return refuse_handle("buffer", handle);
    }
    holdings->blocks.items[handle] = NULL;
    gbc_block_release(block);
    return GB_OK;
}

gb_status gbc_holdings_find_place(const gbc_holdings *holdings, const gbc_span *span,
                                  gbc_place *place)
{
    gbc_block *block = item_of(&holdings->blocks, span->handle);
    if (!block) {
        return refuse_handle("buffer", span->handle);
    }
    if (span->offset_bytes > block->size_bytes ||
        span->size_bytes > block->size_bytes - span->offset_bytes) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "%" PRIu64 " bytes at offset %" PRIu64
                       " are out of range for a buffer of %" PRIu64,
                       span->size_bytes, span->offset_bytes, block->size_bytes);
    }
    *place = (gbc_place){block, span->offset_bytes, span->offset_bytes + span->size_bytes};
    return GB_OK;
}

static uint32_t written_args_of(const gb_kernel *kernel)
{
    gb_kernel_info info = {.struct_size = sizeof info};
    gb_kernel_get_info(kernel, &info);
    uint32_t written = 0;
    for (uint32_t index = 0; index < info.param_count; index++) {
        gb_param_info param = {.struct_size = sizeof param};
        gb_kernel_get_param(kernel, index, &param);
        written |= (uint32_t)(param.kind == GB_ARG_BUFFER && param.access != GB_READ) << index;
    }
    return written;
}

gb_status gbc_holdings_load(gbc_holdings *holdings, uint32_t handle, const char *id,
                            const char *signature)
{
    GBC_TRY(make_room(&holdings->kernels, "kernel", handle));
    gb_kernel *kernel = NULL;
    GBC_TRY(gbc_offer_find(&holdings->server->offer, id, signature, &kernel));
    gbc_loaded_kernel *loaded = gbc_allocate(sizeof *loaded);
    if (!loaded) {
        gb_kernel_release(kernel);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    *loaded = (gbc_loaded_kernel){kernel, written_args_of(kernel)};
    holdings->kernels.items[handle] = loaded;
    return GB_OK;
}

gb_status gbc_holdings_find_kernel(const gbc_holdings *holdings, uint32_t handle,
                                   gbc_loaded_kernel **loaded)
{
    *loaded = item_of(&holdings->kernels, handle);
    return *loaded ? GB_OK : refuse_handle("kernel", handle);
}

gb_status gbc_holdings_unload(gbc_holdings *holdings, uint32_t handle)
{
    gbc_loaded_kernel *loaded = item_of(&holdings->kernels, handle);
    if (!loaded) {
        return refuse_handle("kernel", handle);
    }
    holdings->kernels.items[handle] = NULL;
    gb_kernel_release(loaded->kernel);
    free(loaded);
    return GB_OK;
}

void gbc_holdings_finish(gbc_holdings *holdings)
{
    for (uint32_t handle = 0; handle < holdings->blocks.capacity; handle++) {
        if (holdings->blocks.items[handle]) {
            gbc_holdings_free(holdings, handle);
        }
    }
    for (uint32_t handle = 0; handle < holdings->kernels.capacity; handle++) {
        if (holdings->kernels.items[handle]) {
            gbc_holdings_unload(holdings, handle);
        }
    }
    free((void *)holdings->blocks.items);
    free((void *)holdings->kernels.items);
}
