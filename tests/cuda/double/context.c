/* The double's contexts and what they own, and the checks that every call goes through. */
#include "state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_STACK_DEPTH = 8 };

pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
cuda_double_setup machine = {.driver_version = CUDA_VERSION, .architectures = {90}};
struct CUctx_st contexts[2 * CUDA_DOUBLE_MAX_DEVICES];

static pid_t initialized_in;
static const char *calling; /* the function that last took the lock */

static struct {
    const char *name;
    int count;
    CUresult result;
} planned_failure = {.count = -1};

static char trace[4096];
static size_t trace_length;
static const char *last_traced;

static _Thread_local CUcontext stack[MAX_STACK_DEPTH];
static _Thread_local size_t stack_depth;
static _Thread_local CUstreamCaptureMode capture_mode;

void cuda_double_reset(cuda_double_setup setup)
{
    pthread_mutex_lock(&state_lock);
    for (size_t i = 0; i < CUDA_DOUBLE_MAX_DEVICES; i++) {
        REQUIRE(contexts[i].retains == 0, "device %zu's primary context was never released", i);
        contexts[i].sticky_error = CUDA_SUCCESS;
    }
    machine = setup;
    machine.driver_version = setup.driver_version != 0 ? setup.driver_version : CUDA_VERSION;
    machine.architectures[0] = setup.architectures[0] != 0 ? setup.architectures[0] : 90;
    initialized_in = 0;
    planned_failure.count = -1;
    pthread_mutex_unlock(&state_lock);
}

bool cuda_double_fail_after(const char *name, int count, CUresult result)
{
    pthread_mutex_lock(&state_lock);
    const bool was_to_come = planned_failure.count >= 0;
    planned_failure.name = name;
    planned_failure.count = count;
    planned_failure.result = result;
    pthread_mutex_unlock(&state_lock);
    return was_to_come;
}

void cuda_double_poison(int device, CUresult result)
{
    pthread_mutex_lock(&state_lock);
    contexts[device].sticky_error = result;
    pthread_mutex_unlock(&state_lock);
}

const char *cuda_double_take_trace(void)
{
    static char taken[sizeof trace];
    pthread_mutex_lock(&state_lock);
    memcpy(taken, trace, trace_length);
    taken[trace_length > 0 ? trace_length - 1 : 0] = '\0';
    trace_length = 0;
    last_traced = NULL;
    pthread_mutex_unlock(&state_lock);
    return taken;
}

static void add_to_trace(const char *name)
{
    const bool repeats = name == last_traced && strstr(name, "Query") != NULL;
    if (!repeats && trace_length + strlen(name) + 2 < sizeof trace) {
        trace_length += (size_t)sprintf(trace + trace_length, "%s ", name);
    }
    last_traced = name;
}

CUcontext current_context(void)
{
    REQUIRE(stack_depth > 0, "%s was called with no current context", calling);
    REQUIRE(stack[stack_depth - 1]->retains > 0, "%s was called in a released context", calling);
    return stack[stack_depth - 1];
}

CUresult call_begin(const char *name, unsigned flags)
{
    pthread_mutex_lock(&state_lock);
    calling = name;
    add_to_trace(name);
    REQUIRE(initialized_in != 0 || (flags & BEFORE_INIT), "%s was called before cuInit", name);
    REQUIRE(!machine.capturing || !(flags & SPOILS_CAPTURE) ||
                capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
            "%s spoilt the graph that another thread is capturing", name);
    const CUresult sticky_error =
        (flags & NEEDS_CONTEXT) ? current_context()->sticky_error : CUDA_SUCCESS;
    const bool may_fail = planned_failure.name != NULL ? strcmp(planned_failure.name, name) == 0
                                                       : (flags & ACQUIRES) != 0;
    if (may_fail && planned_failure.count >= 0 && planned_failure.count-- == 0) {
        return planned_failure.result;
    }
    return (flags & OUTLASTS_FAULTS) ? CUDA_SUCCESS : sticky_error;
}

void call_end(const CUresult *result)
{
    (void)result;
    pthread_mutex_unlock(&state_lock);
}

static const char *const kind_names[] = {
    [OBJECT_DEVICE_MEMORY] = "device memory",
    [OBJECT_PINNED_MEMORY] = "pinned memory",
    [OBJECT_REGISTERED_MEMORY] = "registered memory",
    [OBJECT_MODULE] = "a module",
    [OBJECT_FUNCTION] = "a function",
    [OBJECT_STREAM] = "a stream",
    [OBJECT_EVENT] = "an event",
    [OBJECT_GRAPH] = "a graph",
    [OBJECT_EXECUTABLE_GRAPH] = "an executable graph",
};

void *object_create(object_kind kind, size_t size_bytes)
{
    CUcontext context = current_context();
    object *created = zeroed(size_bytes);
    *created = (object){.next = context->objects, .kind = kind, .context = context};
    context->objects = created;
    return created;
}

void *object_check(void *handle, object_kind kind)
{
    for (object *each = current_context()->objects; each != NULL; each = each->next) {
        if (each == handle && each->kind == kind) {
            return each;
        }
    }
    misuse("%s was given %p, which is not %s of the current context", calling, handle,
           kind_names[kind]);
}

void object_destroy(object *doomed)
{
    REQUIRE(doomed->uses == 0, "%s was given up while in use", kind_names[doomed->kind]);
    object **link = &doomed->context->objects;
    while (*link != doomed) {
        link = &(*link)->next;
    }
    *link = doomed->next;
    free(doomed);
}

CUresult cuInit(unsigned flags)
{
    DRIVER_CALL(BEFORE_INIT | ACQUIRES)
    REQUIRE(flags == 0, "cuInit takes no flags");
    if (initialized_in != 0 && initialized_in != getpid()) {
        return CUDA_ERROR_NOT_INITIALIZED; /* the driver does not survive a fork */
    }
    if (machine.init_result == CUDA_SUCCESS) {
        initialized_in = getpid();
    }
    return machine.init_result;
}

static CUcontext primary_context(CUdevice device)
{
    REQUIRE(device >= 0 && device < CUDA_DOUBLE_MAX_DEVICES && machine.architectures[device] != 0,
            "%s was given device %d, which does not exist", calling, device);
    return &contexts[device];
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    DRIVER_CALL(ACQUIRES)
    CUcontext primary = primary_context(device);
    if (primary->sticky_error != CUDA_SUCCESS) {
        return primary->sticky_error;
    }
    primary->architecture = machine.architectures[device];
    primary->retains++;
    *context = primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    DRIVER_CALL(0)
    CUcontext primary = primary_context(device);
    REQUIRE(primary->retains > 0, "a context was released more often than it was retained");
    if (primary->retains == 1) {
        default_streams_destroy(primary);
    }
    if (--primary->retains == 0) {
        /* Had the application held the context too, this would have leaked. */
        REQUIRE(primary->objects == NULL, "%s was left in a context",
                kind_names[primary->objects->kind]);
        REQUIRE(stack_depth == 0 || stack[stack_depth - 1] != primary,
                "a context was left current");
    }
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *params, unsigned flags, CUdevice device)
{
    (void)params;
#else
CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device)
{
#endif
    DRIVER_CALL(ACQUIRES)
    CUcontext own = primary_context(device) + CUDA_DOUBLE_MAX_DEVICES;
    REQUIRE(flags == 0 && own->retains == 0 && stack_depth < MAX_STACK_DEPTH,
            "the double makes one plain context on a device");
    *own = (struct CUctx_st){.architecture = machine.architectures[device], .retains = 1};
    *context = stack[stack_depth++] = own;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context)
{
    DRIVER_CALL(0)
    REQUIRE(context == current_context() && context >= contexts + CUDA_DOUBLE_MAX_DEVICES &&
                context->objects == NULL,
            "the double destroys only a context that is current, empty and not primary");
    context->retains = 0;
    stack_depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    DRIVER_CALL(0)
    REQUIRE(context != NULL && context->retains > 0, "a context was pushed that is not retained");
    REQUIRE(stack_depth < MAX_STACK_DEPTH, "contexts are being pushed and not popped");
    stack[stack_depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    DRIVER_CALL(0)
    *context = current_context();
    stack_depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    DRIVER_CALL(0)
    if (stack_depth > 0) {
        stack_depth--;
    }
    if (context != NULL) {
        stack[stack_depth++] = context;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    DRIVER_CALL(0)
    *context = stack_depth > 0 ? stack[stack_depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    DRIVER_CALL(0)
    const CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
