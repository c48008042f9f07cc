/* A worker's queues, as backend.h has them. Each batch is one errand of the session. */
#ifndef CLUSTER_LAUNCH_CLIENT_QUEUE_H
#define CLUSTER_LAUNCH_CLIENT_QUEUE_H

#include "launch/client/session.h"

#include <gpubridge/backend.h>

/* gb_backend_kernel.kernel */
typedef struct gbc_remote_kernel {
    uint32_t handle;
    const gb_backend_source *source;
} gbc_remote_kernel;

/* gb_memory.handle is the worker's handle, as a number. */
static inline uint32_t gbc_handle_of(const void *handle)
{
    return (uint32_t)(uintptr_t)handle;
}

gb_status gbc_queue_create(gbc_session *session, gb_queue_kind kind, void **queue);
void gbc_queue_destroy(void *queue);
gb_status gbc_queue_submit(void *queue, const gb_batch *batch, size_t *accepted);
gb_status gbc_queue_wait(void *queue, uint64_t value, uint64_t timeout_ns, gb_batch_times *times);
gb_status gbc_queue_outcome(void *queue, uint64_t value, size_t index);
void gbc_queue_abandon(void *queue);

#endif
