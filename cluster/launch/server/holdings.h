/* What one client has on the worker: buffers and kernels, by its own handles. */
#ifndef CLUSTER_LAUNCH_SERVER_HOLDINGS_H
#define CLUSTER_LAUNCH_SERVER_HOLDINGS_H

#include "launch/server/server.h"

typedef struct gbc_handles {
    void **items;
    uint32_t capacity;
} gbc_handles;

/* With `server` set and the rest zero, it is empty. One thread at a time. */
typedef struct gbc_holdings {
    gbc_server *server;
    gbc_handles blocks;
    gbc_handles kernels;
    uint64_t used_bytes;
} gbc_holdings;

/* A client's buffer. It counts toward the limits until neither a handle nor work refers to it. */
typedef struct gbc_block {
    gbc_holdings *owner;
    gb_buffer *buffer;
    uint64_t size_bytes;
    uint64_t written_end; /* nothing has written the bytes from here on, so they read as zeros */
    size_t references;
} gbc_block;

/* Bytes that are known to be within their block. */
typedef struct gbc_place {
    gbc_block *block;
    uint64_t begin;
    uint64_t end;
} gbc_place;

typedef struct gbc_loaded_kernel {
    gb_kernel *kernel;
    uint32_t written_args; /* a bit for each pointer that is not const */
} gbc_loaded_kernel;

/* Gives up every handle. */
void gbc_holdings_finish(gbc_holdings *holdings);

gb_status gbc_holdings_allocate(gbc_holdings *holdings, uint32_t handle, uint64_t size_bytes);
gb_status gbc_holdings_free(gbc_holdings *holdings, uint32_t handle);
gb_status gbc_holdings_find_place(const gbc_holdings *holdings, const gbc_span *span,
                                  gbc_place *place);

gb_status gbc_holdings_load(gbc_holdings *holdings, uint32_t handle, const char *id,
                            const char *signature);
gb_status gbc_holdings_unload(gbc_holdings *holdings, uint32_t handle);
gb_status gbc_holdings_find_kernel(const gbc_holdings *holdings, uint32_t handle,
                                   gbc_loaded_kernel **loaded);

void gbc_block_release(gbc_block *block);

static inline bool gbc_places_overlap(gbc_place first, gbc_place second)
{
    return first.block == second.block && first.begin < second.end && second.begin < first.end;
}

static inline gbc_extent gbc_extent_of(gbc_place place)
{
    return (gbc_extent){place.block->buffer, place.begin, place.end - place.begin};
}

#endif
