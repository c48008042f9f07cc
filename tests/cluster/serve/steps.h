/* Short ways to write a request's steps. */
#ifndef TESTS_CLUSTER_SERVE_STEPS_H
#define TESTS_CLUSTER_SERVE_STEPS_H

#include "launch/protocol.h"

#define STEP(step_kind, ...) (&(const gbc_step){.kind = GBC_STEP_##step_kind, __VA_ARGS__})

#define ALLOCATE(handle, size) STEP(ALLOCATE, .target = {handle, 0, size})
#define FREE(handle) STEP(FREE, .target = {handle, 0, 0})
#define LOAD(handle, name, params)                                                                 \
    STEP(LOAD, .kernel = (handle), .id = (name), .signature = (params))
#define UNLOAD(handle) STEP(UNLOAD, .kernel = (handle))
#define UPLOAD(handle, offset, size, from)                                                         \
    STEP(UPLOAD, .target = {handle, offset, size}, .bytes = (from))
#define DOWNLOAD(handle, offset, size) STEP(DOWNLOAD, .source = {handle, offset, size})
#define ZERO(handle, offset, size) STEP(ZERO, .target = {handle, offset, size})
#define COPY(from, from_offset, to, to_offset, size)                                               \
    STEP(COPY, .source = {from, from_offset, size}, .target = {to, to_offset, size})

/* Over that many work items, or with 0 over the kernel's own range. */
#define LAUNCH(handle, items, ...)                                                                 \
    STEP(LAUNCH, .kernel = (handle), .range = {{items, 1, 1}, {0}, (items) != 0},                  \
         .args = {__VA_ARGS__}, .arg_count = sizeof((gbc_arg[]){__VA_ARGS__}) / sizeof(gbc_arg))
#define BUFFER(handle, offset, size)                                                               \
    {                                                                                              \
        .kind = GB_ARG_BUFFER, .span = { handle, offset, size }                                    \
    }
#define VALUE(type, value)                                                                         \
    {                                                                                              \
        .kind = GB_ARG_VALUE, .span = {0, 0, sizeof(type)}, .bytes = &(type)                       \
        {                                                                                          \
            value                                                                                  \
        }                                                                                          \
    }

/* A list that ends with a NULL. */
#define STEPS(...) ((const gbc_step *const[]){__VA_ARGS__, NULL})

static inline void write_request(const gbc_session_token *token, uint64_t number, uint8_t slot,
                                 const gbc_step *const *steps, gbc_writer *writer)
{
    gbc_request_begin(writer);
    while (*steps) {
        gbc_request_add(writer, *steps++);
    }
    gbc_request_seal(writer, token, number, slot);
}

#endif
