/* What a ring and a cluster's actors have in common: both are objects that take messages. */
#ifndef GPUBRIDGE_PYTHON_SENDER_H
#define GPUBRIDGE_PYTHON_SENDER_H

#include "binding.h"

/* The kind of such an object. Each function is like its namesake in the library, and needs no GIL.
 */
typedef struct gbpy_sender_kind {
    gbpy_kind object;
    void (*set_interrupt)(gb_interrupt_function function, void *user);
    int32_t (*last_refusal)(void);
    gb_status (*tell)(void *handle, uint64_t id, gb_kind kind, const void *message,
                      size_t size_bytes, uint64_t timeout_ns);
    gb_status (*tell_batch)(void *handle, const gb_messages *batch, uint64_t timeout_ns,
                            size_t *taken);
    gb_status (*ask)(void *handle, uint64_t id, gb_kind kind, const void *message,
                     size_t size_bytes, void *reply, size_t reply_bytes, uint64_t timeout_ns);
    gb_status (*ask_batch)(void *handle, const gb_messages *batch, void *replies,
                           size_t reply_bytes, gb_status *statuses, uint64_t timeout_ns);
    /* These two are the asynchronous asks, whose replies are drained. The first never waits. */
    gb_status (*post_ask)(void *handle, uint64_t id, gb_kind kind, const void *message,
                          size_t size_bytes, uint64_t tag);
    gb_status (*post_asks)(void *handle, const gb_messages *batch, uint64_t timeout_ns,
                           size_t *taken);
    gb_status (*drain)(void *handle, gb_result_function visit, void *user, size_t most);
    gb_status (*descriptor)(void *handle, int *fd);
} gbpy_sender_kind;

extern PyTypeObject *gbpy_sender_type;

/* Call it once the object has been entered. */
static inline const gbpy_sender_kind *gbpy_calls_of(const gbpy_object *sender)
{
    return (const gbpy_sender_kind *)sender->kind;
}

/* Counts an array of IDs, and checks that `values` has as many of that size. */
int gbpy_count_batch(const Py_buffer *ids, const Py_buffer *values, uint32_t value_bytes,
                     size_t *count);

/* A call that may wait for actors. It runs without the GIL, but runs signals' handlers now and
 * then, and it ends if one of those raises or the object is being closed. */
typedef struct gbpy_ring_call {
    gbpy_object *ring;
    PyThreadState *saved;
    bool has_raised;
} gbpy_ring_call;

/* After 0 the object is entered, and the GIL is released until the end. */
int gbpy_ring_call_begin(gbpy_ring_call *call, gbpy_object *ring);
int gbpy_ring_call_end(gbpy_ring_call *call, gb_status status);

/* Sets an attribute of the exception that is being raised. */
void gbpy_annotate(const char *name, long long value);

#endif
