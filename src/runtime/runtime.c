/* Creates a runtime from its parts, and takes it apart again. */
#include "runtime/runtime.h"

#include "cpu/cpu.h"
#include "kernels/builtins.h"
#include "schedule/placement.h"
#include "schedule/recipe.h"
#include "schedule/saving.h"
#include "schedule/stream.h"
#include "share/ledger/ledger.h"
#include "telemetry/resources/resources.h"
#include "telemetry/stall/detector.h"

#include <gpubridge/posix.h>

/* Enough that one slow compile holds up no other device's. */
enum { LOADER_THREADS = 4 };

static gb_status take_policy(const gb_policy *given, gb_policy **policy)
{
    if (given != NULL) {
        return gbi_policy_copy(given, policy);
    }
    const char *path = gbi_environment("GPUBRIDGE_POLICY");
    if (path == NULL) {
        return gb_policy_create(policy);
    }
    const gb_status status = gb_policy_load(path, policy);
    return status == GB_OK ? GB_OK : gb_fail(status, "GPUBRIDGE_POLICY: %s", gb_last_error());
}

static uint64_t allowed_vectors(gbi_vector_limit limit)
{
    const uint64_t allowed = limit == GBI_VECTOR_PORTABLE ? 0
                             : limit == GBI_VECTOR_AVX2   ? GB_CAP_AVX2
                                                          : GB_CAP_AVX2 | GB_CAP_AVX512;
    return gbi_cpu_capabilities() & allowed;
}

static gb_status equip_device(gb_device *device)
{
    gb_runtime *runtime = gbi_runtime_of(device->context);
    GBI_TRY(gbi_node_create(&runtime->memory, device));
    const gb_status status = gbi_stream_create(&runtime->scheduler, device);
    if (status != GB_OK) {
        gbi_node_destroy(device->node);
    }
    gbi_warmth_note_devices(&runtime->warmth);
    return status;
}

static void welcome(gbi_devices *devices, gbi_device_set newcomers)
{
    gbi_widen_candidates(&gbi_runtime_of(devices->context)->scheduler, newcomers);
}

static void settle(gbi_sharing *sharing)
{
    gbi_settle(&gbi_runtime_of(sharing->context)->scheduler, NULL);
}

/* None of this can fail, so taking a runtime apart never meets a part that is half made. */
static void assemble(gb_runtime *runtime, gb_policy *policy, const gb_runtime_desc *desc)
{
    gbi_context *context = &runtime->context;
    gbi_scheduler *scheduler = &runtime->scheduler;
    const bool is_held = desc->flags & GB_RUNTIME_HOLD_CALLBACKS;
    const bool holds_log = is_held && desc->log != NULL;
    gb_log_level levels[GBI_COMPONENT_COUNT];
    gbi_policy_log_levels(policy, levels);

    runtime->tag = GBI_TAG_RUNTIME;
    gbi_mutex_init(&context->lock);
    context->policy = policy;
    gbi_counters_init(&context->counters, policy->metrics.max_names);
    gbi_thread_model_capture(&context->thread_model);
    gbi_logger_init(&context->logger, holds_log ? gbi_callbacks_hold_message : desc->log,
                    holds_log ? &scheduler->callbacks : desc->log_user, levels);
    gbi_workers_init(&context->cpu_workers, "gb-cpu", &context->thread_model,
                     (uint32_t)gbi_min(policy->cpu.threads, gbi_cpu_count()), policy->cpu.spin_ns);
    gbi_alarms_init(&context->alarms, &context->lock, &context->thread_model);
    context->cpu_capabilities = allowed_vectors(policy->cpu.vector);

    runtime->devices.context = context;
    runtime->devices.on_added = equip_device;
    runtime->devices.on_usable = welcome;
    runtime->devices.update_device = gbi_update_device;
    runtime->devices.offer_kernel = gbi_offer_kernel;
    gbi_meter_init(&runtime->meter, &runtime->devices);
    gbi_sharing_init(&runtime->sharing, context, settle);
    gbi_backoff_attach(&runtime->sharing);
    runtime->catalog.context = context;
    gbi_memory_init(&runtime->memory, context);
    runtime->memory.journal.release_recipe = gbi_recipe_release;

    scheduler->context = context;
    scheduler->devices = &runtime->devices;
    scheduler->memory = &runtime->memory;
    scheduler->catalog = &runtime->catalog;
    scheduler->sharing = &runtime->sharing;
    scheduler->run_plan = gbi_run_plan_on_cpu;
    gbi_condition_init(&scheduler->changed);
    gbi_workers_init(&scheduler->loaders, "gb-compile", &context->thread_model, LOADER_THREADS, 0);
    gbi_callbacks_init(&scheduler->callbacks, &context->thread_model, is_held, desc->log,
                       desc->log_user);
    gbi_tracer_init(&runtime->tracer, scheduler);
    scheduler->callbacks.bell = &context->work_bell;
    gbi_rings_init(&runtime->rings);
    gbi_remembered_init(&runtime->remembered, &runtime->catalog, &runtime->devices);
    gbi_monitor_init(&runtime->monitor, scheduler, desc);
    gbi_warmth_init(&runtime->warmth, scheduler, &runtime->monitor);
}

/* No work is left, and the application has nothing more to hear. */
static void dismantle(gb_runtime *runtime)
{
    gbi_context *context = &runtime->context;
    gbi_scheduler *scheduler = &runtime->scheduler;
    gbi_devices *devices = &runtime->devices;
    gbi_enter(runtime);
    devices->closing = true;
    gbi_leave(runtime, GB_OK);

    gbi_resources_destroy(runtime->resources);
    gbi_monitor_finish(&runtime->monitor);
    gbi_ledger_stop(&runtime->sharing);
    gbi_alarms_finish(&context->alarms);
    gbi_meter_finish(&runtime->meter);
    gbi_workers_finish(&scheduler->loaders);
    gbi_workers_finish(&context->cpu_workers);
    for (uint32_t i = 0; i < devices->count; i++) {
        gbi_stream_destroy(devices->all[i]->stream);
    }
    for (gbi_link *link; (link = gbi_list_pop(&scheduler->finished)) != NULL;) {
        gbi_task_free(gbi_task_of_link(link));
    }
    for (size_t i = 0; i < GBI_COUNT(scheduler->spare_tasks); i++) {
        gbi_recycler_finish(&scheduler->spare_tasks[i]);
    }
    gbi_recycler_finish(&scheduler->spare_traces);
    gbi_crews_finish(&scheduler->crews);
    gbi_rings_finish(&runtime->rings);
    gbi_actor_types_finish(&runtime->actor_types);
    gbi_builtins_free(runtime->builtins);
    gbi_catalog_finish(&runtime->catalog);
    for (uint32_t i = 0; i < devices->count; i++) {
        gbi_node_destroy(devices->all[i]->node);
    }
    gbi_memory_finish(&runtime->memory);
    gbi_sharing_finish(&runtime->sharing);
    gbi_counters_finish(&context->counters);
    gbi_devices_stop(devices);

    gbi_stalls_destroy(context->stalls);
    gbi_callbacks_finish(&scheduler->callbacks);
    gbi_condition_finish(&scheduler->changed);
    gbi_logger_finish(&context->logger);
    gb_policy_destroy(context->policy);
    gbi_mutex_finish(&context->lock);
    runtime->tag = GBI_TAG_NONE;
    free(runtime);
}

/* A callback may be waiting behind anyone else's mapping, and may still be using one of its own. */
static void end_mappings(gb_runtime *runtime)
{
    const bool spares_callbacks = !gbi_callbacks_are_idle(&runtime->scheduler.callbacks);
    for (gbi_link *link = runtime->memory.buffers.first; link != NULL;) {
        gb_buffer *buffer = GBI_CONTAINER(link, gb_buffer, link);
        const gbi_task *mapping = buffer->mapping;
        const bool may_unlock = mapping != NULL && mapping->device != NULL;
        const bool has_ended = mapping != NULL &&
                               !(spares_callbacks && mapping->as.host.is_by_callback) &&
                               gbi_end_mapping(buffer);
        link = has_ended && may_unlock ? runtime->memory.buffers.first : link->next;
    }
}

/* Callbacks can submit more work, so this goes on until neither is left. */
static void come_to_rest(gb_runtime *runtime)
{
    gbi_scheduler *scheduler = &runtime->scheduler;
    gbi_end_pause(scheduler);
    for (;;) {
        gbi_settle(scheduler, NULL);
        if (!gbi_list_is_empty(&scheduler->mapped)) {
            end_mappings(runtime);
        }
        if (!gbi_callbacks_are_idle(&scheduler->callbacks)) {
            gbi_leave(runtime, GB_OK);
            gbi_callbacks_drain(&scheduler->callbacks);
            gbi_enter(runtime);
        } else if (!gbi_list_is_empty(&scheduler->pending)) {
            gbi_wait_for_all(scheduler, GB_WAIT_FOREVER);
        } else if (scheduler->loader_jobs != 0) {
            gbi_condition_wait(&scheduler->changed, &runtime->context.lock, GB_WAIT_FOREVER);
        } else {
            return;
        }
    }
}

static void end_rings_in_turn(void *user, gb_status status, const char *message)
{
    (void)status;
    (void)message;
    gbi_rings_end(user);
}

/* A busy ring would never let the runtime come to rest. Rings end in a callback's turn, so those
 * that are due find them whole, and none is making or destroying one meanwhile. */
static gb_status end_rings(gb_runtime *runtime)
{
    gbi_callbacks *callbacks = &runtime->scheduler.callbacks;
    gbi_rings *rings = &runtime->rings;
    gbi_list turn = {0};
    if (!gbi_rings_have_ended(rings) &&
        gbi_callbacks_prepare(callbacks, end_rings_in_turn, rings, &turn) != GB_OK) {
        gbi_rings_end(rings);
    }
    gbi_enter(runtime);
    runtime->scheduler.is_closing = true;
    gbi_meter_stop(&runtime->meter); /* so that background work rests no more */
    gbi_end_pause(&runtime->scheduler);
    end_mappings(runtime);
    gbi_callbacks_post(callbacks, &turn, NULL);
    come_to_rest(runtime);
    gbi_leave(runtime, GB_OK);
    gbi_rings_end(rings);
    return gbi_rings_free(rings);
}

/* A handler that never returned may still run its code and read its buffers, so they stay, where a
 * leak checker can find them. */
static void abandon(gb_runtime *runtime)
{
    static _Atomic(gb_runtime *) abandoned;
    runtime->tag = GBI_TAG_NONE;
    runtime->next_abandoned = atomic_exchange(&abandoned, runtime);
}

/* The latest first, so that views go before what they are views of. */
static void release_buffers(gb_runtime *runtime, bool only_wraps, gbi_failure **failure)
{
    for (gbi_link *link = runtime->memory.buffers.last; link != NULL;) {
        gb_buffer *buffer = GBI_CONTAINER(link, gb_buffer, link);
        if (only_wraps && (buffer->storage->wrap == NULL || buffer != &buffer->storage->whole)) {
            link = link->previous;
            continue;
        }
        const gb_status status = gbi_release_buffer(runtime, buffer);
        if (status != GB_OK && *failure == NULL) {
            *failure = gbi_failure_capture(status);
        }
        link = runtime->memory.buffers.last;
    }
}

static gb_status wind_down(gb_runtime *runtime)
{
    const gb_status ended = end_rings(runtime);
    gbi_failure *failure = ended != GB_OK ? gbi_failure_capture(ended) : NULL;
    const bool has_stuck_ring = !gbi_list_is_empty(&runtime->rings.stuck);
    gbi_stalls_stop(runtime->context.stalls); /* only now, since that wait may be what stalls */
    gbi_enter(runtime);
    gbi_monitor_stop(&runtime->monitor);
    come_to_rest(runtime);
    gbi_leave(runtime, GB_OK);
    gbi_tracer_end_deliveries(&runtime->tracer);
    gbi_enter(runtime);
    come_to_rest(runtime);
    gbi_close_journal(&runtime->scheduler); /* while the kernels that it may replay are whole */
    come_to_rest(runtime);
    gbi_catalog_release_users(&runtime->catalog);
    come_to_rest(runtime);
    gbi_pipelines_free(runtime);
    gbi_sequences_free(runtime);
    release_buffers(runtime, has_stuck_ring, &failure);
    come_to_rest(runtime);
    gbi_leave(runtime, GB_OK);
    gbi_resources_stop(runtime->resources);
    gbi_enter(runtime);
    come_to_rest(runtime); /* its last messages may be held */
    gbi_leave(runtime, GB_OK);
    gbi_warmth_finish(&runtime->warmth);
    gbi_process_leave(&runtime->context.resident);
    gbi_tracer_finish(&runtime->tracer);
    gbi_remembered_finish(&runtime->remembered);
    (has_stuck_ring ? abandon : dismantle)(runtime);
    const gb_status status = gbi_failure_raise(failure);
    gbi_failure_release(failure);
    return status;
}

static void at_exit(gbi_resident *resident)
{
    gb_runtime *runtime = gbi_runtime_of(GBI_CONTAINER(resident, gbi_context, resident));
    gbi_stalls_stop_at_exit(runtime->context.stalls);
    gbi_rings_pause_for_exit(&runtime->rings);
    gbi_pause_for_exit(&runtime->scheduler);
    if (!runtime->scheduler.exit_gave_up) {
        gbi_enter(runtime);
        gbi_meter_stop(&runtime->meter);
        gbi_leave(runtime, GB_OK);
    }
    gbi_tracer_flush_at_exit(&runtime->tracer);
    gbi_remembered_save_at_exit(&runtime->remembered);
    gbi_resources_stop_at_exit(runtime->resources);
}

static gb_status start(gb_runtime *runtime, const gb_runtime_desc *desc)
{
    gbi_enter(runtime);
    GBI_TRY(gbi_leave(runtime, gbi_tenancy_follow(&runtime->sharing, runtime->context.policy)));
    GBI_TRY(gbi_ledger_join(&runtime->sharing));
    GBI_TRY(gbi_devices_start(&runtime->devices, &gbi_cpu_backend, desc));
    if (runtime->context.policy->monitor.enabled) {
        GBI_TRY(gbi_resources_start(&runtime->devices, &runtime->rings, &runtime->meter.system,
                                    &runtime->resources));
        runtime->report = gbi_resources_report(runtime->resources);
    }
    GBI_TRY(gbi_stalls_create(&runtime->scheduler, &runtime->rings, runtime->report, desc,
                              &runtime->context.stalls));
    gbi_enter(runtime);
    gbi_stalls_follow_policy(runtime->context.stalls);
    gbi_meter_follow_policy(&runtime->meter);
    GBI_TRY(gbi_leave(runtime, gbi_node_open(runtime->memory.host)));
    gbi_remembered_read(&runtime->remembered);
    gbi_tracer_follow_policy(&runtime->tracer);
    GBI_TRY(gbi_builtins_register(runtime, runtime->context.cpu_capabilities, &runtime->builtins));
    gbi_log(&runtime->context.logger, GBI_LOG_RUNTIME, GB_LOG_INFO, "libgpubridge %s has started",
            gb_version());
    gbi_enter(runtime);
    gbi_warmth_follow_policy(&runtime->warmth);
    return gbi_leave(runtime, GB_OK);
}

gb_status gb_runtime_create(const gb_runtime_desc *desc, gb_runtime **runtime)
{
    GBI_CLEAR_RESULT(runtime);
    gb_runtime_desc given = {0};
    if (desc != NULL) {
        GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_runtime_desc"));
    }
    if (given.flags & ~(uint32_t)GB_RUNTIME_HOLD_CALLBACKS) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_runtime_desc.flags has an unknown bit");
    }
    gb_policy *policy = NULL;
    GBI_TRY(take_policy(given.policy, &policy));
    gb_runtime *made = calloc(1, sizeof *made);
    if (made == NULL) {
        gb_policy_destroy(policy);
        return GBI_NO_MEMORY();
    }
    assemble(made, policy, &given);
    gb_status status = gbi_process_join(&made->context.resident, at_exit);
    if (status != GB_OK) {
        gbi_warmth_finish(&made->warmth);
        gbi_tracer_finish(&made->tracer);
        gbi_remembered_finish(&made->remembered);
        dismantle(made);
        return status;
    }
    status = start(made, &given);
    if (status != GB_OK) {
        gbi_failure *failure = gbi_failure_capture(status);
        wind_down(made);
        status = gbi_failure_raise(failure);
        gbi_failure_release(failure);
        return status;
    }
    *runtime = made;
    return GB_OK;
}

gb_status gb_runtime_destroy(gb_runtime *runtime)
{
    if (runtime == NULL) {
        return GB_OK;
    }
    GBI_CHECK_RUNTIME(runtime);
    if (gbi_callbacks_own_this_thread(&runtime->scheduler.callbacks) ||
        gbi_stalls_own_this_thread(runtime->context.stalls)) {
        return GBI_FAIL(GB_ERROR_BUSY, "a callback cannot destroy its own runtime");
    }
    GBI_TRY(gbi_rings_check_thread(&runtime->rings));
    GBI_TRY(gbi_pipelines_check_thread(runtime));
    return wind_down(runtime);
}

gb_status gb_runtime_wait(gb_runtime *runtime, uint64_t timeout_ns)
{
    GBI_CHECK_RUNTIME(runtime);
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_wait_for_all(&runtime->scheduler, timeout_ns));
}

gb_status gb_runtime_poll(gb_runtime *runtime)
{
    GBI_CHECK_RUNTIME(runtime);
    gbi_callbacks_run(&runtime->scheduler.callbacks);
    return GB_OK;
}

gb_status gb_runtime_fd(gb_runtime *runtime, int *fd)
{
    GBI_REQUIRE(fd);
    *fd = -1;
    GBI_CHECK_RUNTIME(runtime);
    if (!runtime->scheduler.callbacks.is_held) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "only a runtime created with GB_RUNTIME_HOLD_CALLBACKS has a descriptor");
    }
    return gbi_callbacks_fd(&runtime->scheduler.callbacks, fd);
}

gb_status gb_log_set_level(gb_runtime *runtime, const char *component, gb_log_level level)
{
    GBI_CHECK_RUNTIME(runtime);
    return gbi_logger_set_level(&runtime->context.logger, component, level);
}
