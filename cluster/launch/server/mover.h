/* Copies and zeroes bytes with launches, so that they can stay on a card. */
#ifndef CLUSTER_LAUNCH_SERVER_MOVER_H
#define CLUSTER_LAUNCH_SERVER_MOVER_H

#include <gpubridge/buffer.h>
#include <gpubridge/kernel.h>

/* Its kernels are private, so no client can name them. In each pair, the first takes a byte for
 * each work item and the second 16. */
typedef struct gbc_mover {
    gb_kernel *copy[2];
    gb_kernel *zero[2];
} gbc_mover;

/* A mover that is all zeros, or that could not be made, can be finished. */
gb_status gbc_mover_init(gbc_mover *mover, gb_runtime *runtime);
void gbc_mover_finish(gbc_mover *mover);

/* Part of a buffer. */
typedef struct gbc_extent {
    gb_buffer *buffer;
    uint64_t offset_bytes;
    uint64_t size_bytes;
} gbc_extent;

/* Overwrites `to` with as many bytes of `from`, or with zeros if that is NULL. */
gb_status gbc_move(const gbc_mover *mover, const char *tenant, const gbc_extent *from,
                   const gbc_extent *to, gb_event **event);

#endif
