/* Queues: a stream each, and the events that tell its batches apart.
 *
 * While a batch is the last on its stream, the stream itself says when it is done. Its fence is
 * recorded only when something is about to follow it, or another queue wants to wait for it. So one
 * launch and a wait put on the device exactly what a direct launch and a synchronize do. */
#include "plugin.h"

#include <stdatomic.h>

/* A thread that sleeps wakes tens of microseconds late, so a wait first spins, as the driver's own
 * do, for long enough to make that about 2% of it. */
#define SPIN_NS UINT64_C(2000000)
#define BRIEF_SPIN_NS UINT64_C(100000) /* for long-running queues */
/* With another batch behind it, a batch's end is not urgent, and each query takes locks in the
 * driver that the submitting thread needs. */
#define BUSY_QUERY_INTERVAL_NS UINT64_C(10000)

typedef struct batch_slot {
    CUevent fence;
    CUevent start;
    CUevent end;
    bool has_times;
} batch_slot;

typedef struct cuda_queue {
    gbi_cuda_device *device;
    CUstream stream;
    bool spins;
    uint64_t handovers; /* of the application's, that it waits for. For `submit` alone */
    batch_slot slots[GB_MAX_BATCHES_IN_FLIGHT];

    /* Guards recording a fence, which this queue's `submit` and other queues' both do. Every batch
     * passes through it before its first command, so no fence lands behind a later batch. */
    gb_host_lock *fence_lock;
    /* The last batch with a fence. Released once that is recorded; `query` acquires it. */
    _Atomic uint64_t fenced;
    /* The last batch known to be done. Released by `wait`; `record_fence` acquires it. */
    _Atomic uint64_t finished;

    /* For `wait` alone: a batch gets one spin, however many calls wait for it. */
    uint64_t awaited_value;
    uint64_t awaited_since_ns;
} cuda_queue;

static batch_slot *slot_of(cuda_queue *queue, uint64_t value)
{
    return &queue->slots[value % GB_MAX_BATCHES_IN_FLIGHT];
}

static CUresult create_stream(cuda_queue *queue, gb_queue_kind kind)
{
    const gbi_cuda_driver *cuda = queue->device->cuda;
    int least = 0;
    int greatest = 0;
    CUresult result = cuda->CtxGetStreamPriorityRange(&least, &greatest);
    if (result == CUDA_SUCCESS) {
        /* Non-blocking: the application's work on the default stream neither waits for ours nor
         * holds it up. */
        result = cuda->StreamCreateWithPriority(&queue->stream, CU_STREAM_NON_BLOCKING,
                                                kind == GB_QUEUE_URGENT ? greatest : least);
    }
    for (size_t i = 0; result == CUDA_SUCCESS && i < GB_MAX_BATCHES_IN_FLIGHT; i++) {
        batch_slot *slot = &queue->slots[i];
        result = cuda->EventCreate(&slot->fence, CU_EVENT_DISABLE_TIMING);
        if (result == CUDA_SUCCESS) {
            result = cuda->EventCreate(&slot->start, CU_EVENT_DEFAULT);
        }
        if (result == CUDA_SUCCESS) {
            result = cuda->EventCreate(&slot->end, CU_EVENT_DEFAULT);
        }
    }
    return result;
}

static void destroy_stream(cuda_queue *queue)
{
    const gbi_cuda_driver *cuda = queue->device->cuda;
    for (size_t i = 0; i < GB_MAX_BATCHES_IN_FLIGHT; i++) {
        const batch_slot *slot = &queue->slots[i];
        const CUevent events[] = {slot->fence, slot->start, slot->end};
        for (size_t k = 0; k < sizeof events / sizeof events[0]; k++) {
            if (events[k] != NULL) {
                cuda->EventDestroy(events[k]);
            }
        }
    }
    if (queue->stream != NULL) {
        cuda->StreamDestroy(queue->stream);
    }
}

void gbi_cuda_queue_destroy(void *opaque)
{
    cuda_queue *queue = opaque;
    const gbi_cuda_device *device = queue->device;
    CUstreamCaptureMode mode;
    if (gbi_cuda_enter(device, &mode) == GB_OK) {
        destroy_stream(queue);
        gbi_cuda_leave(device, mode);
    }
    device->host->lock_destroy(queue->fence_lock);
    device->host->free(queue);
}

static gb_status init_queue(cuda_queue *queue, gb_queue_kind kind)
{
    const gbi_cuda_device *device = queue->device;
    GBI_CUDA_TRY(device->host->lock_create(&queue->fence_lock));
    CUstreamCaptureMode mode;
    GBI_CUDA_TRY(gbi_cuda_enter(device, &mode));
    const CUresult result = create_stream(queue, kind);
    gbi_cuda_leave(device, mode);
    return gbi_cuda_confirm(device, gbi_cuda_check(device->cuda, result, "create a queue"));
}

gb_status gbi_cuda_queue_create(void *opaque, gb_queue_kind kind, uint32_t flags, void **created)
{
    (void)flags; /* any queue can be timed */
    gbi_cuda_device *device = opaque;
    GBI_CUDA_TRY(gbi_cuda_admit(device));
    cuda_queue *queue = device->host->allocate(sizeof *queue);
    if (queue == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    queue->device = device;
    queue->spins = kind != GB_QUEUE_LONG_RUNNING;
    const gb_status status = init_queue(queue, kind);
    if (status != GB_OK) {
        gbi_cuda_queue_destroy(queue);
        return status;
    }
    *created = queue;
    return GB_OK;
}

/* Gives a submitted batch's fence, recorded now if need be, or NULL if the batch is done. */
static CUresult record_fence(cuda_queue *queue, uint64_t value, CUevent *fence)
{
    const gbi_cuda_device *device = queue->device;
    CUresult result = CUDA_SUCCESS;
    *fence = NULL;
    device->host->lock(queue->fence_lock);
    if (atomic_load_explicit(&queue->finished, memory_order_acquire) < value) {
        *fence = slot_of(queue, value)->fence;
        if (atomic_load_explicit(&queue->fenced, memory_order_relaxed) < value) {
            result = device->cuda->EventRecord(*fence, queue->stream);
            if (result == CUDA_SUCCESS) {
                atomic_store_explicit(&queue->fenced, value, memory_order_release);
            }
        }
    }
    device->host->unlock(queue->fence_lock);
    return result;
}

static CUresult begin_batch(cuda_queue *queue, const gb_batch *batch)
{
    const gbi_cuda_driver *cuda = queue->device->cuda;
    CUevent fence = NULL;
    CUresult result = record_fence(queue, batch->value - 1, &fence);
    if (result == CUDA_SUCCESS) {
        result = gbi_cuda_pass_gate(queue->device, queue->stream, &queue->handovers);
    }
    for (size_t i = 0; result == CUDA_SUCCESS && i < batch->wait_count; i++) {
        result = record_fence(batch->waits[i].queue, batch->waits[i].value, &fence);
        if (result == CUDA_SUCCESS && fence != NULL) {
            result = cuda->StreamWaitEvent(queue->stream, fence, CU_EVENT_WAIT_DEFAULT);
        }
    }
    if (result == CUDA_SUCCESS && (batch->flags & GB_BATCH_TIMED) != 0) {
        result = cuda->EventRecord(slot_of(queue, batch->value)->start, queue->stream);
    }
    return result;
}

static gb_status enqueue_batch(cuda_queue *queue, const gb_batch *batch, size_t *accepted)
{
    const gbi_cuda_driver *cuda = queue->device->cuda;
    gb_status status = gbi_cuda_check(cuda, begin_batch(queue, batch), "start a batch");
    while (status == GB_OK && *accepted < batch->command_count) {
        status = gbi_cuda_enqueue(queue->device, queue->stream, batch->commands[*accepted]);
        *accepted += status == GB_OK ? 1 : 0;
    }
    /* The commands run whether or not this works, and a lost device shows in the wait. */
    batch_slot *slot = slot_of(queue, batch->value);
    slot->has_times = *accepted > 0 && (batch->flags & GB_BATCH_TIMED) != 0 &&
                      cuda->EventRecord(slot->end, queue->stream) == CUDA_SUCCESS;
    return status;
}

gb_status gbi_cuda_submit(void *opaque, const gb_batch *batch, size_t *accepted)
{
    cuda_queue *queue = opaque;
    const gbi_cuda_driver *cuda = queue->device->cuda;
    *accepted = 0;
    GBI_CUDA_TRY(gbi_cuda_admit(queue->device));
    /* Short of gbi_cuda_enter, since work on our own stream is no danger to a capture. */
    CUcontext context = queue->device->context;
    GBI_CUDA_TRY(gbi_cuda_check(cuda, cuda->CtxPushCurrent(context), "enter its context"));
    const gb_status status = enqueue_batch(queue, batch, accepted);
    cuda->CtxPopCurrent(&context);
    return status == GB_OK ? GB_OK : gbi_cuda_confirm(queue->device, status);
}

gb_status gbi_cuda_record(void *opaque, const gb_recording_desc *desc, void **recording)
{
    return gbi_cuda_build_graph(((const cuda_queue *)opaque)->device, desc, recording);
}

/* Only a loss ends a batch that may not be done: after any other error its commands may go on. */
static gb_status loss_or_not_ready(const gbi_cuda_device *device, gb_status failure)
{
    const gb_status status = gbi_cuda_confirm(device, failure);
    return gb_status_is_loss(status) ? status : GB_NOT_READY;
}

typedef struct waiter {
    cuda_queue *queue;
    uint64_t value;
    uint64_t next_query_ns;
} waiter;

static gb_status query(void *user)
{
    waiter *wait = user;
    cuda_queue *queue = wait->queue;
    const gbi_cuda_driver *cuda = queue->device->cuda;
    CUresult result = CUDA_SUCCESS;
    if (atomic_load_explicit(&queue->fenced, memory_order_acquire) < wait->value) {
        /* If a later batch slips in ahead of this, the next query goes by the fence. */
        result = cuda->StreamQuery(queue->stream);
    } else {
        const uint64_t now_ns = cuda->host->now_ns();
        if (now_ns < wait->next_query_ns) {
            return GB_NOT_READY;
        }
        wait->next_query_ns = now_ns + BUSY_QUERY_INTERVAL_NS;
        result = cuda->EventQuery(slot_of(queue, wait->value)->fence);
    }
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY) {
        return result == CUDA_SUCCESS ? GB_OK : GB_NOT_READY;
    }
    return loss_or_not_ready(queue->device, gbi_cuda_check(cuda, result, "finish its work"));
}

static gb_status await(cuda_queue *queue, uint64_t value, uint64_t timeout_ns)
{
    const gb_host *host = queue->device->host;
    waiter wait = {.queue = queue, .value = value};
    gb_status status = query(&wait);
    if (status != GB_NOT_READY || timeout_ns == 0) {
        return status;
    }
    const uint64_t start_ns = host->now_ns();
    if (queue->awaited_value != value) {
        queue->awaited_value = value;
        queue->awaited_since_ns = start_ns;
    }
    const uint64_t spin_end_ns = queue->awaited_since_ns + (queue->spins ? SPIN_NS : BRIEF_SPIN_NS);
    uint64_t waited_ns = 0;
    while (waited_ns < timeout_ns && start_ns + waited_ns < spin_end_ns &&
           (status = query(&wait)) == GB_NOT_READY) {
        waited_ns = host->now_ns() - start_ns;
    }
    if (status != GB_NOT_READY || waited_ns >= timeout_ns) {
        return status;
    }
    return host->sleep_until(query, &wait, NULL, queue->awaited_since_ns, timeout_ns - waited_ns);
}

/* Negative when `to` came first, as it can on another queue. */
static int64_t elapsed_ns(const gbi_cuda_driver *cuda, CUevent from, CUevent to)
{
    float ms = 0;
    return cuda->EventElapsedTime(&ms, from, to) == CUDA_SUCCESS ? (int64_t)(ms * 1e6) : 0;
}

static gb_batch_times read_times(gbi_cuda_device *device, batch_slot *slot)
{
    const gbi_cuda_driver *cuda = device->cuda;
    const int64_t duration_ns = elapsed_ns(cuda, slot->start, slot->end);
    device->host->lock(device->clock_lock);
    device->clock_ns =
        device->clock_ns == 0
            ? device->host->now_ns()
            : device->clock_ns + (uint64_t)elapsed_ns(cuda, device->clock_event, slot->start);
    const gb_batch_times times = {device->clock_ns, device->clock_ns + (uint64_t)duration_ns};
    CUevent spare = device->clock_event;
    device->clock_event = slot->start;
    slot->start = spare;
    device->host->unlock(device->clock_lock);
    return times;
}

gb_status gbi_cuda_wait(void *opaque, uint64_t value, uint64_t timeout_ns, gb_batch_times *times)
{
    cuda_queue *queue = opaque;
    gbi_cuda_device *device = queue->device;
    CUstreamCaptureMode mode;
    const gb_status entered = gbi_cuda_enter(device, &mode);
    if (entered != GB_OK) {
        /* Nothing can be learned of the batch any more, nor why. */
        return gb_status_is_loss(entered) ? entered : GB_ERROR_DEVICE_FAULT;
    }
    const gb_status status = await(queue, value, timeout_ns);
    if (status == GB_OK) {
        batch_slot *slot = slot_of(queue, value);
        if (times != NULL) {
            *times = slot->has_times ? read_times(device, slot) : (gb_batch_times){0};
        }
        atomic_store_explicit(&queue->finished, value, memory_order_release);
    }
    gbi_cuda_leave(device, mode);
    return status;
}
