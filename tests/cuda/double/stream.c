/* The double's streams and events. Each stream is a thread. It starts a copy only once the host
 * asks after that or later work, or after a delay, so a missing wait finds the old bytes. */
#include "state.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NS_PER_SECOND UINT64_C(1000000000)
#define COPY_DELAY_NS UINT64_C(20000000)

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

struct CUstream_st {
    object object;
    int priority;
    CUstream alias;  /* for a default stream: the constant that names it */
    pthread_t owner; /* of a per-thread one */
    bool is_capturing;
    pthread_t thread;
    pthread_cond_t wake;
    bool stopping;
    operation *first; /* it stays in the list while it runs */
    operation *last;
};

struct CUevent_st {
    object object;
    bool timed;
    marker *marker; /* NULL until it is recorded */
};

static pthread_cond_t progress = PTHREAD_COND_INITIALIZER; /* an operation has finished */
static int blocked_threads;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static marker *marker_share(marker *shared)
{
    shared->references++;
    return shared;
}

static void marker_release(marker *shared)
{
    if (shared != NULL && --shared->references == 0) {
        free(shared);
    }
}

operation *operation_create(operation_kind kind, size_t param_bytes)
{
    operation *work = zeroed(sizeof *work + param_bytes);
    work->kind = kind;
    return work;
}

void operation_use(operation *work, object *used)
{
    REQUIRE(work->used_count <= MAX_PARAMS, "a kernel has more pointers than the double can track");
    work->used[work->used_count++] = used;
    used->uses++;
}

void operation_destroy(operation *work)
{
    for (size_t i = 0; i < work->used_count; i++) {
        work->used[i]->uses--;
    }
    marker_release(work->marker);
    free(work);
}

static void wake_streams(CUcontext context)
{
    for (object *each = context->objects; each != NULL; each = each->next) {
        if (each->kind == OBJECT_STREAM && ((CUstream)each)->first != NULL) {
            pthread_cond_signal(&((CUstream)each)->wake);
        }
    }
}

static void demand(CUcontext context)
{
    if (context->demanded != context->operations) {
        context->demanded = context->operations;
        wake_streams(context);
    }
}

static void dawdle(CUstream stream, const operation *work)
{
    const uint64_t end_ns = now_ns() + COPY_DELAY_NS;
    const struct timespec end = {(time_t)(end_ns / NS_PER_SECOND), (long)(end_ns % NS_PER_SECOND)};
    while (stream->object.context->demanded < work->number &&
           pthread_cond_timedwait(&stream->wake, &state_lock, &end) != ETIMEDOUT) {
    }
}

/* Called without the lock. */
static CUresult perform(const operation *work, block_runner *runner)
{
    if (work->kind == OPERATION_KERNEL) {
        return blocks_run(runner, &work->grid);
    }
    if (work->kind == OPERATION_HOST_FUNCTION) {
        work->function(work->to);
    } else if (work->kind == OPERATION_COPY) {
        memcpy(work->to, work->from, work->size_bytes);
    } else {
        memset(work->to, work->value, work->size_bytes);
    }
    return CUDA_SUCCESS;
}

static void run_operation(CUstream stream, operation *work, block_runner *runner)
{
    CUcontext context = stream->object.context;
    if (work->kind == OPERATION_RECORD) {
        work->marker->reached = true;
        work->marker->time_ns = now_ns();
        wake_streams(context);
    } else if (work->kind == OPERATION_WAIT) {
        while (!work->marker->reached) {
            pthread_cond_wait(&stream->wake, &state_lock);
        }
    } else if (context->sticky_error == CUDA_SUCCESS) {
        if (work->kind != OPERATION_KERNEL) {
            dawdle(stream, work);
        }
        pthread_mutex_unlock(&state_lock);
        const CUresult fault = perform(work, runner);
        pthread_mutex_lock(&state_lock);
        if (context->sticky_error == CUDA_SUCCESS) {
            context->sticky_error = fault;
        }
    }
}

static void *run_stream(void *argument)
{
    CUstream stream = argument;
    pthread_setname_np(pthread_self(), "cuda-double");
    block_runner *runner = blocks_create_runner();
    pthread_mutex_lock(&state_lock);
    while (!stream->stopping) {
        operation *work = stream->first;
        if (work == NULL) {
            pthread_cond_wait(&stream->wake, &state_lock);
            continue;
        }
        run_operation(stream, work, runner);
        stream->first = work->next;
        operation_destroy(work);
        pthread_cond_broadcast(&progress);
    }
    pthread_mutex_unlock(&state_lock);
    blocks_destroy_runner(runner);
    return NULL;
}

static CUstream start_stream(int priority)
{
    CUstream stream = object_create(OBJECT_STREAM, sizeof *stream);
    stream->priority = priority;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&stream->wake, &attributes);
    pthread_condattr_destroy(&attributes);

    /* Signals that a test sends to its process are not for this thread. */
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    REQUIRE(pthread_create(&stream->thread, NULL, run_stream, stream) == 0, "out of threads");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return stream;
}

static void stop_stream(CUstream stream)
{
    stream->stopping = true;
    pthread_cond_signal(&stream->wake);
    pthread_mutex_unlock(&state_lock);
    pthread_join(stream->thread, NULL);
    pthread_mutex_lock(&state_lock);
    pthread_cond_destroy(&stream->wake);
    object_destroy(&stream->object);
}

/* A default stream must be named by its constant: what NULL means depends on compiler flags. */
static CUstream resolve(CUstream named)
{
    if (named != CU_STREAM_LEGACY && named != CU_STREAM_PER_THREAD) {
        return object_check(named, OBJECT_STREAM);
    }
    for (object *each = current_context()->objects; each != NULL; each = each->next) {
        CUstream stream = (CUstream)each;
        if (each->kind == OBJECT_STREAM && stream->alias == named &&
            (named == CU_STREAM_LEGACY || pthread_equal(stream->owner, pthread_self()))) {
            return stream;
        }
    }
    CUstream stream = start_stream(LEAST_PRIORITY);
    stream->alias = named;
    stream->owner = pthread_self();
    return stream;
}

void default_streams_destroy(CUcontext context)
{
    for (object *each = context->objects; each != NULL;) {
        CUstream stream = (CUstream)each;
        if (each->kind != OBJECT_STREAM || stream->alias == NULL) {
            each = each->next;
            continue;
        }
        if (stream->first != NULL) {
            pthread_cond_wait(&progress, &state_lock);
        } else {
            stop_stream(stream);
        }
        each = context->objects;
    }
}

void stream_append(CUstream stream, operation *work)
{
    stream = resolve(stream);
    REQUIRE(!stream->is_capturing, "work went into a graph that the application is capturing");
    work->number = ++stream->object.context->operations;
    *(stream->first == NULL ? &stream->first : &stream->last->next) = work;
    stream->last = work;
    pthread_cond_signal(&stream->wake);
}

/* Whether `only`, or any stream if that is NULL, has yet to finish an operation up to `number`. */
static bool is_behind(CUcontext context, CUstream only, uint64_t number)
{
    for (object *each = context->objects; each != NULL; each = each->next) {
        CUstream stream = (CUstream)each;
        if (each->kind == OBJECT_STREAM && (only == NULL || stream == only) &&
            stream->first != NULL && stream->first->number <= number) {
            return true;
        }
    }
    return false;
}

void stream_drain(CUstream stream)
{
    CUcontext context = current_context();
    const uint64_t number = context->operations;
    stream = stream != NULL ? resolve(stream) : NULL;
    demand(context);
    blocked_threads++;
    while (is_behind(context, stream, number)) {
        pthread_cond_wait(&progress, &state_lock);
    }
    blocked_threads--;
}

void context_drain(void)
{
    stream_drain(NULL);
}

int cuda_double_blocked_threads(void)
{
    pthread_mutex_lock(&state_lock);
    const int count = blocked_threads;
    pthread_mutex_unlock(&state_lock);
    return count;
}

/* A fault stops a whole GPU at once, so it is reported only when every stream has stopped. */
static CUresult answer_query(bool done)
{
    CUcontext context = current_context();
    if (context->sticky_error != CUDA_SUCCESS) {
        context_drain();
        return context->sticky_error;
    }
    if (done) {
        return CUDA_SUCCESS;
    }
    /* The caller is probably spinning, on a core that the stream's thread could use. */
    demand(context);
    pthread_mutex_unlock(&state_lock);
    sched_yield();
    pthread_mutex_lock(&state_lock);
    return CUDA_ERROR_NOT_READY;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    *least = LEAST_PRIORITY;
    *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *created, unsigned flags, int priority)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, "a stream would wait for the default stream");
    *created = start_stream(priority);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    DRIVER_CALL(NEEDS_CONTEXT)
    *priority = ((CUstream)object_check(stream, OBJECT_STREAM))->priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS)
    stream_drain(object_check(stream, OBJECT_STREAM));
    stop_stream(stream);
    return current_context()->sticky_error;
}

CUresult cuStreamQuery(CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS | SPOILS_CAPTURE)
    return answer_query(resolve(stream)->first == NULL);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS | SPOILS_CAPTURE)
    stream_drain(resolve(stream));
    return answer_query(true);
}

CUresult cuCtxSynchronize(void)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS | SPOILS_CAPTURE)
    context_drain();
    return answer_query(true);
}

/* These two take a stream of any context. */
static CUstream resolve_anywhere(CUstream named)
{
    for (size_t i = 0; i < CUDA_DOUBLE_MAX_DEVICES; i++) {
        for (object *each = contexts[i].objects; each != NULL; each = each->next) {
            if (each->kind == OBJECT_STREAM && (CUstream)each == named) {
                return named;
            }
        }
    }
    return resolve(named);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    DRIVER_CALL(NEEDS_CONTEXT)
    stream = resolve_anywhere(stream);
    *context = stream->object.context;
    return stream->is_capturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    DRIVER_CALL(NEEDS_CONTEXT)
    *status = resolve_anywhere(stream)->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                     : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

/* A capture stays empty, so its graph is an empty one. */
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    DRIVER_CALL(NEEDS_CONTEXT)
    (void)mode;
    resolve(stream)->is_capturing = true;
    return CUDA_SUCCESS;
}

static CUresult stop_capturing(CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT)
    REQUIRE(resolve(stream)->is_capturing, "a capture was ended that had not begun");
    resolve(stream)->is_capturing = false;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    const CUresult result = stop_capturing(stream);
    return result == CUDA_SUCCESS ? cuGraphCreate(graph, 0) : result;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *user)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    operation *work = operation_create(OPERATION_HOST_FUNCTION, 0);
    work->function = function;
    work->to = user;
    stream_append(stream, work);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    object_check(event, OBJECT_EVENT);
    REQUIRE(flags == CU_EVENT_WAIT_DEFAULT, "cuStreamWaitEvent was given flags");
    REQUIRE(event->marker != NULL, "a stream waits for an event that was never recorded");
    operation *work = operation_create(OPERATION_WAIT, 0);
    work->marker = marker_share(event->marker);
    stream_append(stream, work);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *created, unsigned flags)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    CUevent event = object_create(OBJECT_EVENT, sizeof *event);
    event->timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    *created = event;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS)
    marker_release(((CUevent)object_check(event, OBJECT_EVENT))->marker);
    object_destroy(&event->object);
    return current_context()->sticky_error;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    marker_release(((CUevent)object_check(event, OBJECT_EVENT))->marker);
    event->marker = marker_share(zeroed(sizeof(marker)));
    operation *work = operation_create(OPERATION_RECORD, 0);
    work->marker = marker_share(event->marker);
    stream_append(stream, work);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS | SPOILS_CAPTURE)
    object_check(event, OBJECT_EVENT);
    REQUIRE(event->marker != NULL, "an event was queried that was never recorded");
    return answer_query(event->marker->reached);
}

/* The first version, which every driver has. */
#undef cuEventElapsedTime
__attribute__((visibility("default"))) CUresult cuEventElapsedTime(float *ms, CUevent start,
                                                                   CUevent end);

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end)
{
    DRIVER_CALL(NEEDS_CONTEXT | SPOILS_CAPTURE)
    object_check(start, OBJECT_EVENT);
    object_check(end, OBJECT_EVENT);
    REQUIRE(start->timed && end->timed, "an event without timing was timed");
    REQUIRE(start->marker != NULL && start->marker->reached && end->marker != NULL &&
                end->marker->reached,
            "an event was timed before it happened");
    *ms = (float)((double)(int64_t)(end->marker->time_ns - start->marker->time_ns) / 1e6);
    return CUDA_SUCCESS;
}
