/* What the files of the driver double share. One lock guards all of it. */
#ifndef TESTS_CUDA_DOUBLE_STATE_H
#define TESTS_CUDA_DOUBLE_STATE_H

#include "blocks.h"
#include "common.h"
#include "double.h"

#include <pthread.h>

#define DEVICE_MEMORY_BYTES ((size_t)2 << 30)

enum { MAX_PARAMS = 40 };

typedef enum object_kind {
    OBJECT_DEVICE_MEMORY,
    OBJECT_PINNED_MEMORY,
    OBJECT_REGISTERED_MEMORY,
    OBJECT_MODULE,
    OBJECT_FUNCTION,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_GRAPH,
    OBJECT_EXECUTABLE_GRAPH
} object_kind;

/* The first member of everything that a context owns. */
typedef struct object {
    struct object *next;
    object_kind kind;
    CUcontext context;
    unsigned uses; /* by operations that have not finished */
} object;

struct CUctx_st {
    int architecture;
    unsigned retains;
    CUresult sticky_error;
    size_t used_bytes;
    object *objects;
    uint64_t operations; /* numbers them, across its streams */
    uint64_t demanded;   /* someone has asked after every operation up to this one */
};

typedef struct allocation {
    object object;
    uintptr_t address; /* as the driver gave it out */
    size_t size_bytes;
    char *bytes; /* where they really are */
    void *mapping;
    size_t mapping_bytes;
    bool is_stream_ordered; /* the driver names no context for it */
} allocation;

/* When a stream reached some point. Events and operations share it. */
typedef struct marker {
    unsigned references;
    bool reached;
    uint64_t time_ns;
} marker;

typedef enum operation_kind {
    OPERATION_COPY,
    OPERATION_SET,
    OPERATION_KERNEL,
    OPERATION_HOST_FUNCTION,
    OPERATION_RECORD,
    OPERATION_WAIT
} operation_kind;

typedef struct operation {
    struct operation *next;
    operation_kind kind;
    uint64_t number;
    object *used[MAX_PARAMS + 1];
    size_t used_count;

    void *to;
    const void *from;
    unsigned char value;
    size_t size_bytes;
    marker *marker;
    CUhostFn function; /* which is given `to` */

    grid_work grid;
    void *params[MAX_PARAMS];
    _Alignas(16) unsigned char param_bytes[];
} operation;

extern pthread_mutex_t state_lock;
extern cuda_double_setup machine;
/* Each device's primary context, and then the one that cuCtxCreate can make on each. */
extern struct CUctx_st contexts[2 * CUDA_DOUBLE_MAX_DEVICES];

/* ---- context.c ---- */

enum call_flags {
    NEEDS_CONTEXT = 1U << 0,
    ACQUIRES = 1U << 1,        /* a test that fails each call in turn fails this one */
    OUTLASTS_FAULTS = 1U << 2, /* it goes ahead after a sticky error, and then returns that */
    SPOILS_CAPTURE = 1U << 3,  /* "potentially unsafe", in the words of cuda.h */
    BEFORE_INIT = 1U << 4
};

CUresult call_begin(const char *name, unsigned flags);
void call_end(const CUresult *result);

/* Opens a driver function: holds the lock until it returns, and returns early if it must fail. */
#define DRIVER_CALL(flags)                                                                         \
    __attribute__((cleanup(call_end))) const CUresult call_result = call_begin(__func__, flags);   \
    if (call_result != CUDA_SUCCESS) {                                                             \
        return call_result;                                                                        \
    }

CUcontext current_context(void);

/* Zeroed, and owned by the current context. */
void *object_create(object_kind kind, size_t size_bytes);
/* Returns `handle`, which must be a live object of that kind in the current context. */
void *object_check(void *handle, object_kind kind);
/* No operation may be using it. */
void object_destroy(object *doomed);

/* ---- memory.c ---- */

/* What the current context can reach at `address`, or NULL. A pointer to its end counts. */
allocation *allocation_at(uintptr_t address);

operation *copy_operation(const CUDA_MEMCPY3D *copy);
operation *set_operation(CUdeviceptr to, unsigned char value, size_t size_bytes);

/* ---- module.c ---- */

/* Whether the function takes blocks of that size, with that much shared memory. */
bool kernel_fits(const CUDA_KERNEL_NODE_PARAMS *call);
operation *kernel_operation(const CUDA_KERNEL_NODE_PARAMS *call);
/* The pointers and their values, in one allocation. */
void **kernel_copy_params(const CUDA_KERNEL_NODE_PARAMS *call);

/* ---- stream.c ---- */

operation *operation_create(operation_kind kind, size_t param_bytes);
void operation_use(operation *work, object *used);
void operation_destroy(operation *work);
void stream_append(CUstream stream, operation *work);

/* Wait, with the lock released, for the work so far on one stream, or on all of the context's. */
void stream_drain(CUstream stream);
void context_drain(void);

/* Those of the context that were made on first use. */
void default_streams_destroy(CUcontext context);

#endif
