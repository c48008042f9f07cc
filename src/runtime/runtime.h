/* The runtime's parts, and the checks that every public function starts with. */
#ifndef GBI_RUNTIME_RUNTIME_H
#define GBI_RUNTIME_RUNTIME_H

#include "actor/ring/ring.h"
#include "device/load/meter.h"
#include "runtime/monitor.h"
#include "runtime/warmth/warmth.h"
#include "schedule/remembered.h"
#include "schedule/submit.h"
#include "telemetry/trace/tracer.h"

#include <gpubridge/gpubridge.h>

struct gb_runtime {
    gbi_tag tag;
    gbi_context context;
    gbi_devices devices;
    gbi_meter meter;
    gbi_sharing sharing;
    gbi_catalog catalog;
    gbi_memory memory;
    gbi_scheduler scheduler;
    gbi_actor_types actor_types;
    gbi_rings rings;
    gbi_monitor monitor;
    gbi_warmth warmth;
    gbi_remembered remembered;
    gbi_tracer tracer;
    struct gbi_resources *resources; /* these two are NULL unless `monitor.enabled` */
    struct gbi_report *report;
    struct gbi_library *builtins;
    gbi_list pipelines;
    gbi_list sequences;
    gb_kernel *clear_kernel; /* NULL until a sequence has scratch buffers to zero */
    struct gb_runtime *next_abandoned;
};

static inline gb_runtime *gbi_runtime_of(gbi_context *context)
{
    return GBI_CONTAINER(context, gb_runtime, context);
}

/* Refuses a handle that is NULL or has lost its tag, and one from before a fork. */
#define GBI_CHECK_HANDLE(handle, wanted_tag, context_pointer)                                      \
    do {                                                                                           \
        GBI_REQUIRE(handle);                                                                       \
        if ((handle)->tag != (wanted_tag)) {                                                       \
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,                                             \
                            "%s: `%s` has been released, or is no such handle", __func__,          \
                            #handle);                                                              \
        }                                                                                          \
        GBI_TRY(gbi_process_check(&(context_pointer)->resident));                                  \
    } while (0)

#define GBI_CHECK_RUNTIME(runtime) GBI_CHECK_HANDLE(runtime, GBI_TAG_RUNTIME, &(runtime)->context)
#define GBI_CHECK_DEVICE(device) GBI_CHECK_HANDLE(device, GBI_TAG_DEVICE, (device)->context)
#define GBI_CHECK_KERNEL(kernel) GBI_CHECK_HANDLE(kernel, GBI_TAG_KERNEL, (kernel)->context)
#define GBI_CHECK_EVENT(event) GBI_CHECK_HANDLE(event, GBI_TAG_EVENT, (event)->scheduler->context)
#define GBI_CHECK_BUFFER(buffer)                                                                   \
    GBI_CHECK_HANDLE(buffer, GBI_TAG_BUFFER, (buffer)->storage->memory->context)

/* Clears a function's result, so that it is NULL after any failure, or refuses a NULL for it. */
#define GBI_CLEAR_RESULT(result)                                                                   \
    do {                                                                                           \
        GBI_REQUIRE(result);                                                                       \
        *(result) = NULL;                                                                          \
    } while (0)

static inline void gbi_enter(gb_runtime *runtime)
{
    gbi_lock(&runtime->context.lock);
}

/* Unlocks, and passes on the result of what was done under the lock. */
static inline gb_status gbi_leave(gb_runtime *runtime, gb_status status)
{
    gbi_unlock(&runtime->context.lock);
    return status;
}

/* Submits with the lock held, and turns the task into the application's event if it wants one. */
static inline gb_status gbi_submit_for_event(gb_runtime *runtime, gbi_list *tasks,
                                             gbi_manner manner, uint64_t timeout_ns,
                                             gb_event **event)
{
    GBI_TRY(gbi_submit_within(&runtime->scheduler, tasks, manner, timeout_ns, event));
    if (event != NULL) {
        (*event)->tag = GBI_TAG_EVENT;
    }
    return GB_OK;
}

/* backend.c: the gb_host services of the same names. */
gb_status gbi_update_device(const gb_host *host, void *device, const gb_device_news *news);
gb_status gbi_offer_kernel(const gb_host *host, const gb_kernel_offer *offer);

/* stand_in.c: the scheduler's `run_plan`. */
gb_status gbi_run_plan_on_cpu(const gbi_task *task);

/* interop.c, with the lock held: the backend's hook, where it has one. It may unlock. */
gb_status gbi_order_stream(gb_device *device, void *stream, gb_stream_order direction);

/* buffer.c. All but the first want the lock held, and may unlock. */
gb_status gbi_check_access(gb_access access);
/* Waits until `buffer->mapping` has the bytes on `device`. */
gb_status gbi_begin_mapping(gb_runtime *runtime, gb_buffer *buffer, gb_device *device,
                            gb_access access);
/* The two halves of a granted mapping's end. The first makes later work follow `stream`. */
gb_status gbi_follow_mapper(gb_buffer *buffer, void *stream);
void gbi_finish_mapping(gb_buffer *buffer);
/* Both, for all streams, if it has such a mapping that is not yet ending. Says whether it had. */
bool gbi_end_mapping(gb_buffer *buffer);
gb_status gbi_release_buffer(gb_runtime *runtime, gb_buffer *buffer);

/* pipeline/pipeline.c */

/* GB_ERROR_BUSY inside a pipeline's call. Call it unlocked. */
gb_status gbi_pipelines_check_thread(gb_runtime *runtime);
/* With the lock held. Their kernels and views are left to the runtime. */
void gbi_pipelines_free(gb_runtime *runtime);

/* sequence/sequence.c, with the lock held. No replay is left. */
void gbi_sequences_free(gb_runtime *runtime);

/* The same file, with the lock held. The rule that a plan's steps follow is part of a script. */
void gbi_sequences_drop_scripts(gb_runtime *runtime);

#endif
