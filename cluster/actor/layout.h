/* Layouts in a type's record. */
#ifndef CLUSTER_ACTOR_LAYOUT_H
#define CLUSTER_ACTOR_LAYOUT_H

#include "common/wire.h"

#include <gpubridge/cluster.h>

/* Where a record's parts are put. With no `bytes` it only counts them. */
typedef struct gbc_arena {
    uint8_t *bytes;
    size_t used_bytes;
} gbc_arena;

/* Copies `size_bytes` from `from`, unless that is NULL. It gives NULL while counting. */
void *gbc_arena_add(gbc_arena *arena, const void *from, size_t size_bytes);

/* NULL is written as unknown, and so is a runtime's layout that is too deep or too long. */
void gbc_put_runtime_layout(gbc_writer *writer, const gb_layout *layout);
void gbc_put_layout(gbc_writer *writer, const gb_cluster_layout *layout);

/* The layout of `size_bytes`, or NULL if it is unknown. Its names point into the message. */
const gb_cluster_layout *gbc_get_layout(gbc_reader *reader, gbc_arena *arena, uint32_t size_bytes);

/* Whether the same bytes mean the same under both, as far as both are known. A field may have been
 * renamed, but a name may not have moved. */
bool gbc_layouts_agree(const gb_cluster_layout *one, const gb_cluster_layout *other);

#endif
