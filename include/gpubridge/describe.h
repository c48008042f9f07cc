/* What is registered, for bindings and tools: a runtime's actor types, and how portable source lays
 * out the values that the host exchanges with it. docs/describing.md is the guide. */
#ifndef GPUBRIDGE_DESCRIBE_H
#define GPUBRIDGE_DESCRIBE_H

#include <gpubridge/handler.h>

GB_BEGIN_C

/* A type of portable source. Its bytes are the same on every device. It never changes, and lasts,
 * with its strings and its parts, as long as the actor type or the kernel's handle that gave it. */
typedef struct gb_layout gb_layout;

typedef enum gb_layout_kind {
    /* What the host cannot build: a pointer, `void`, or a struct that is not defined. Treat a kind
     * that a later release adds as this one. */
    GB_LAYOUT_OPAQUE = 0,
    GB_LAYOUT_NUMBER = 1, /* a scalar, a vector or an enumeration */
    GB_LAYOUT_BOOL = 2,   /* one byte, which is 0 or 1 */
    GB_LAYOUT_HALF = 3,
    GB_LAYOUT_ARRAY = 4,
    GB_LAYOUT_STRUCT = 5,
    GB_LAYOUT_UNION = 6
} gb_layout_kind;

typedef struct gb_layout_info {
    uint32_t struct_size;
    gb_layout_kind kind;
    uint32_t size_bytes; /* padding included; three lanes take the room of four. 0: it has none */
    uint32_t alignment_bytes;
    gb_type type;   /* of a number's lanes; otherwise GB_TYPE_BYTES */
    uint32_t count; /* a number's lanes, an array's elements, or a struct's or union's fields */
    const gb_layout *element; /* an array's; otherwise NULL */
    const char *name;         /* a struct's or union's tag or first typedef; otherwise "" */
} gb_layout_info;

typedef struct gb_field_info {
    uint32_t struct_size;
    uint32_t offset_bytes; /* from the start of the struct or union that declares it */
    const char *name;      /* "" for an anonymous struct or union */
    const gb_layout *layout;
} gb_field_info;

/* Says what kind of type a layout stands for, and its size. */
GB_API gb_status gb_layout_get_info(const gb_layout *layout, gb_layout_info *info);

/* Fields are numbered from 0, in the order of their declarations. */
GB_API gb_status gb_layout_get_field(const gb_layout *layout, size_t index, gb_field_info *info);

/* The layout of a parameter's value, or of one element that it points to. NULL, with GB_OK, for a
 * kernel that has no portable source. */
GB_API gb_status gb_kernel_get_param_layout(const gb_kernel *kernel, size_t index,
                                            const gb_layout **layout);

/* The strings and layouts in both infos last as long as the runtime. */
typedef struct gb_actor_type_info {
    uint32_t struct_size;
    uint32_t flags; /* gb_actor_type_flags */
    const char *id;
    const gb_layout *state; /* NULL if its handlers are C functions */
    uint32_t state_bytes;
    uint32_t handler_count;
} gb_actor_type_info;

typedef struct gb_handler_info {
    uint32_t struct_size;
    gb_kind kind;
    const char *name;
    uint32_t message_bytes; /* 0 if it takes none */
    uint32_t reply_bytes;
    const gb_layout *message; /* these two: NULL if there is none, or for a C function */
    const gb_layout *reply;
} gb_handler_info;

/* Calls `visit` for each of the runtime's actor types, in the order of their registration. `info`
 * is lent for that call, which may call into the runtime. */
GB_API gb_status gb_actor_type_list(gb_runtime *runtime,
                                    void (*visit)(void *user, const gb_actor_type_info *info),
                                    void *user);

/* Describe the actor type that has this ID, and its handler for one kind of message. */
GB_API gb_status gb_actor_type_get_info(gb_runtime *runtime, const char *id,
                                        gb_actor_type_info *info);
GB_API gb_status gb_actor_type_get_handler(gb_runtime *runtime, const char *id, gb_kind kind,
                                           gb_handler_info *info);

GB_END_C

#endif
