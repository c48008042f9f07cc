/* Actor types: a state of fixed size, and a handler for each kind of message. docs/handlers.md is
 * the guide, and has the same functions for handlers in portable source. */
#ifndef GPUBRIDGE_HANDLER_H
#define GPUBRIDGE_HANDLER_H

#include <gpubridge/kernel.h>

GB_BEGIN_C

#define GB_MAX_HANDLERS 256
#define GB_MAX_STATE_BYTES 65536
#define GB_MAX_MESSAGE_BYTES 1024 /* also of a reply, and of an emitted record */
#define GB_MAX_SENDS 64
#define GB_MAX_BOUND_BUFFERS 8
#define GB_MAX_PORTS 16

/* Stands for the two parameters `bytes, size_bytes`. */
#define GB_BYTES(object) &(object), sizeof(object)
#define GB_NO_BYTES NULL, 0

/* A kind of message: its handler's position in the type, from 0. */
typedef uint32_t gb_kind;

/* A handler's way to its ring. It lasts for the handler's call. */
typedef struct gb_context gb_context;

/* `self` is aligned as by malloc, and the others to 8 bytes. `reply` starts as zeros. A handler
 * must not wait: not for its own ring, which refuses with GB_ERROR_BUSY, nor for anything else,
 * since other actors share its thread. */
typedef void (*gb_handler_function)(gb_context *cx, void *self, const void *message, void *reply);

typedef struct gb_handler_desc {
    uint32_t struct_size;
    uint32_t message_bytes;
    uint32_t reply_bytes;
    const char *name;
    gb_handler_function function;
} gb_handler_desc;

enum gb_actor_type_flags {
    /* Its handlers stay within their memory and end, whatever the message. So they are never
     * suspected of a device's fault or hang, and its rings may be rebuilt on the CPU after one. */
    GB_ACTOR_TYPE_TRUSTED = 1U << 0
};

/* A type has portable source, in `source` or `file`, or else C functions, in `handlers`. */
typedef struct gb_actor_type_desc {
    uint32_t struct_size;
    uint32_t flags; /* gb_actor_type_flags */
    const char *id; /* spelled as a kernel's is; types have their own catalog */
    /* The most that a handler sends and emits for one message, up to GB_MAX_SENDS. Room is reserved
     * for them. 0: for source, the most that a handler can be seen to make, and for C functions 1.
     */
    uint32_t max_sends;

    /* As a portable variant's `code`, `file` and `options`. The source gives the sizes and kinds.
     */
    const char *source;
    const char *file;
    const char *options;

    /* These run on the CPU alone. */
    uint32_t state_bytes;
    const gb_handler_desc *const *handlers;
    size_t handler_count;
    void *user; /* for gb_user */

    /* What `gpubridge compile` made of the source, which spares a compiler where it suits. */
    const gb_variant_desc *const *variants;
    size_t variant_count;
} gb_actor_type_desc;

#ifndef __cplusplus
/* Fills `handlers` and `handler_count`, as GB_VARIANTS does for a kernel (C only). */
#define GB_HANDLERS(...)                                                                           \
    .handlers = (const gb_handler_desc *const[]){__VA_ARGS__},                                     \
    .handler_count = sizeof((const void *const[]){__VA_ARGS__}) / sizeof(void *)
#endif

/* Adds a type, which lasts as long as the runtime. All but `user` is copied. Source is checked now,
 * and compiled when a ring first needs it. */
GB_API gb_status gb_actor_type_register(gb_runtime *runtime, const gb_actor_type_desc *desc);

/* Shorthand for a type with only `source`. */
GB_API gb_status gb_actor_type_register_source(gb_runtime *runtime, const char *id,
                                               const char *source);

/* ---- For handlers in C, on their own thread and during their own call ----
 *
 * Nothing here waits or fails. A message or record that cannot be delivered, has the wrong size, or
 * is past `max_sends` becomes a dead letter. */

/* The ID of the actor whose handler is running, and the `user` of its type. */
GB_API uint64_t gb_self(const gb_context *cx);
GB_API void *gb_user(const gb_context *cx);

/* To one actor of this ring; to each of the others; to the one with the next higher ID, or else the
 * lowest; and to the one that a consistent hash of `key` picks. */
GB_API void gb_tell(gb_context *cx, uint64_t id, gb_kind kind, const void *message,
                    size_t size_bytes);
GB_API void gb_tell_all(gb_context *cx, gb_kind kind, const void *message, size_t size_bytes);
GB_API void gb_tell_next(gb_context *cx, gb_kind kind, const void *message, size_t size_bytes);
GB_API void gb_tell_key(gb_context *cx, uint64_t key, gb_kind kind, const void *message,
                        size_t size_bytes);

/* The same to the ring, and with the kind, that gb_ring_connect gave the port. */
GB_API void gb_port_tell(gb_context *cx, uint32_t port, uint64_t id, const void *message,
                         size_t size_bytes);
GB_API void gb_port_tell_all(gb_context *cx, uint32_t port, const void *message, size_t size_bytes);
GB_API void gb_port_tell_next(gb_context *cx, uint32_t port, const void *message,
                              size_t size_bytes);
GB_API void gb_port_tell_key(gb_context *cx, uint32_t port, uint64_t key, const void *message,
                             size_t size_bytes);

/* Gives the host a record, which gb_ring_drain shows with that tag. */
GB_API void gb_emit(gb_context *cx, uint32_t tag, const void *record, size_t size_bytes);

/* The asker gets GB_ERROR_HANDLER and `code`, and no reply. The handler's other effects stand. For
 * a message that was not an ask, it is only counted. */
GB_API void gb_refuse(gb_context *cx, int32_t code);

/* Releases this actor when the handler returns. */
GB_API void gb_release_self(gb_context *cx);

/* The bytes of a buffer that is bound to the ring; NULL and 0 if there is none at that index. */
GB_API const void *gb_bound(const gb_context *cx, uint32_t index);
GB_API uint64_t gb_bound_bytes(const gb_context *cx, uint32_t index);

/* The reply is the first bytes of `buffer`, once the launches that write them have finished, and
 * the ask fails if one of those does. So a handler can launch kernels, with GB_LAUNCH_NO_BLOCK, and
 * return. It may release the buffer at once. The actor goes on to its next message meanwhile.
 * The ask is then answered, and a later gb_refuse or gb_reply_from does not change that. */
GB_API void gb_reply_from(gb_context *cx, gb_buffer *buffer);

GB_END_C

#endif
