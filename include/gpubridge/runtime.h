/* The runtime: the owner of every device, kernel, buffer and event. */
#ifndef GPUBRIDGE_RUNTIME_H
#define GPUBRIDGE_RUNTIME_H

#include <gpubridge/device.h>
#include <gpubridge/log.h>
#include <gpubridge/stall.h>

GB_BEGIN_C

struct gb_backend;

enum gb_runtime_flags {
    /* Callbacks and log messages wait for gb_runtime_poll, and run on its thread. */
    GB_RUNTIME_HOLD_CALLBACKS = 1U << 0
};

typedef struct gb_runtime_desc {
    uint32_t struct_size;
    uint32_t flags;          /* gb_runtime_flags */
    const gb_policy *policy; /* copied. NULL: the file named by GPUBRIDGE_POLICY, else defaults */
    gb_log_function log;
    void *log_user;
    /* The application's own backends (backend.h), which must outlive the runtime. They are used
     * whether or not the policy lists them, and replace a plugin of the same name. */
    const struct gb_backend *const *backends;
    size_t backend_count;
    gb_health_function on_health; /* optional */
    void *health_user;
    gb_stall_function on_stall; /* optional */
    void *stall_user;
} gb_runtime_desc;

/* Finds the devices and registers the built-in kernels. `desc` may be NULL. A backend that cannot
 * start is no failure: gb_backend_get_info gives its reason. Runtimes are independent of each
 * other, and a handle from one is refused by another. */
GB_API gb_status gb_runtime_create(const gb_runtime_desc *desc, gb_runtime **runtime);

/* Ends every mapping, finishes all work, writes wrapped memory back, runs the callbacks that are
 * due, and frees the runtime with every handle that it gave out. No callback fires afterwards.
 * No other thread may be using the runtime, and a callback cannot destroy its own (GB_ERROR_BUSY).
 * Rings end first, as by gb_ring_destroy. Any other failure is that of a ring or a write-back, and
 * the runtime is gone all the same. Once a handler has never returned, the runtime's memory and
 * threads are left, since that handler may still reach them. NULL is ignored. */
GB_API gb_status gb_runtime_destroy(gb_runtime *runtime);

/* Waits for all work submitted before the call; GB_NOT_READY if the time runs out. A launch's
 * failure is reported by its event and its outputs, not here. */
GB_API gb_status gb_runtime_wait(gb_runtime *runtime, uint64_t timeout_ns);

/* Runs the callbacks and log messages that GB_RUNTIME_HOLD_CALLBACKS has held so far. It never
 * waits for work. posix.h has a descriptor that says when to call it. */
GB_API gb_status gb_runtime_poll(gb_runtime *runtime);

GB_END_C

#endif
