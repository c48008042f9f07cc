/* The engine for every device but the CPU: its life, and its hooks. */
#include "actor/device/engine_parts.h"

#include <stdlib.h>
#include <string.h>

/* For a kernel to heed an abort, even on a busy machine. */
#define ABORT_NS UINT64_C(1000000000)

static gbi_device_engine *engine_of(gbi_engine *base)
{
    return GBI_CONTAINER(base, gbi_device_engine, base);
}

static uint64_t time_since(const _Atomic uint64_t *stamp_ns)
{
    const uint64_t since_ns = atomic_load_explicit(stamp_ns, memory_order_acquire);
    return since_ns != 0 ? gbi_now_ns() - since_ns : 0;
}

static bool is_stalled(gbi_occupant *occupant)
{
    const gbi_device_engine *engine = GBI_CONTAINER(occupant, gbi_device_engine, occupant);
    return time_since(&engine->stuck_since_ns) >= engine->settings->stall_time_ns;
}

/* It sets the flag itself, since the thread may be behind the evicting call in the driver. */
static void evict(gbi_occupant *occupant)
{
    gbi_device_engine *engine = GBI_CONTAINER(occupant, gbi_device_engine, occupant);
    if (!atomic_exchange(&engine->is_evicted, true)) {
        gbi_grid_stop(engine->grid);
        gbi_pilot_stir(engine);
    }
}

static void notice_seat(gbi_seat *seat)
{
    gbi_pilot_stir(GBI_CONTAINER(seat, gbi_device_engine, seat));
}

static void notice_loss(gbi_loss_listener *listener)
{
    gbi_ring_doubt_device(GBI_CONTAINER(listener, gbi_device_engine, listener)->ring);
}

gb_status gbi_engine_check_device(gbi_device_engine *engine, uint64_t since_ns, bool is_patient)
{
    gb_device *device = engine->base.device;
    gbi_lock(&device->context->lock);
    const uint64_t now_ns = gbi_now_ns();
    const uint64_t waited_ns = since_ns != 0 && now_ns > since_ns ? now_ns - since_ns : 0;
    if (!device->is_abandoned && waited_ns >= device->context->policy->health.hang_time_ns) {
        gbi_device_hung(device, waited_ns);
    }
    const gb_status status =
        device->is_abandoned || !is_patient ? gbi_failure_raise(device->loss) : GB_OK;
    gbi_unlock(&device->context->lock);
    return status;
}

/* ---- The quick hooks ---- */

static gb_status check_device(gbi_engine *base)
{
    gbi_device_engine *engine = engine_of(base);
    return gbi_engine_check_device(engine, engine->stuck_since_ns, false);
}

static void wake(gbi_engine *base, uint32_t shard)
{
    (void)shard;
    gbi_pilot_stir(engine_of(base));
}

static void hurry(gbi_engine *base)
{
    gbi_device_engine *engine = engine_of(base);
    if (!atomic_exchange(&engine->is_hurried, true)) {
        gbi_pilot_stir(engine);
    }
}

static void help(gbi_engine *base, uint32_t shard)
{
    static _Thread_local uint32_t last_position;
    gbi_device_engine *engine = engine_of(base);
    const uint32_t position = gbi_grid_drain_shard(engine->grid, shard);
    if (position != last_position) {
        last_position = position;
        if (!atomic_load_explicit(&engine->is_helped, memory_order_relaxed)) {
            atomic_store_explicit(&engine->is_helped, true, memory_order_relaxed);
        }
    }
}

/* The engine's thread must not be in a long nap when the answer comes. */
static void end_help(gbi_engine *base)
{
    gbi_device_engine *engine = engine_of(base);
    atomic_store_explicit(&engine->is_helped, false, memory_order_relaxed);
    gbi_pilot_stir(engine);
}

static void count(gbi_engine *base, gbi_engine_counts *counts)
{
    const gbi_device_engine *engine = engine_of(base);
    gbi_grid_count(engine->grid, counts);
    counts->is_awake = atomic_load_explicit(&engine->is_awake, memory_order_relaxed);
    counts->is_in_flight = engine->is_in_flight;
    counts->stuck_ns = time_since(&engine->stuck_since_ns);
    counts->launches = atomic_load_explicit(&engine->launches, memory_order_relaxed);
    counts->memory_bytes += sizeof *engine + engine->launcher.twin.size_bytes;
}

/* ---- Orders to the thread ---- */

/* With the engine's lock. */
static void give_order(gbi_device_engine *engine, gbi_engine_order order)
{
    engine->order = order;
    engine->is_resting = engine->is_resting && !gbi_engine_may_run(engine);
    engine->is_stirred = true;
    gbi_condition_wake_one(&engine->stirred);
}

/* Only a drain needs the hold, which the caller's own mapping may be keeping from it. */
static gb_status check_patience(gbi_device_engine *engine, gbi_engine_order order)
{
    const gbi_ring_settings *settings = engine->settings;
    if (engine->base.device->is_abandoned && engine->is_in_driver) {
        return GBI_FAIL(GB_ERROR_TIMEOUT, "%s has hung", engine->base.device->selector);
    }
    if (is_stalled(&engine->occupant)) {
        return GBI_FAIL(GB_ERROR_TIMEOUT,
                        "a handler of '%s' on %s has not returned after `rings.stall_time`",
                        settings->type->id, engine->base.device->selector);
    }
    if (order == GBI_ORDER_DRAIN &&
        time_since(&engine->unheld_since_ns) >= settings->stall_time_ns) {
        return GBI_FAIL(GB_ERROR_TIMEOUT,
                        "a ring of '%s' has waited `rings.stall_time` for its buffers; unmap those "
                        "that are bound to it",
                        settings->type->id);
    }
    return GB_OK;
}

/* Gives an order that ends in a rest, and waits for that. After a timeout the thread goes back to
 * its standing order. */
static gb_status bring_to_rest(gbi_device_engine *engine, gbi_engine_order order)
{
    gbi_lock(&engine->scheduler->context->lock);
    gbi_end_pause(engine->scheduler);
    gbi_unlock(&engine->scheduler->context->lock);
    gbi_lock(&engine->lock);
    give_order(engine, order);
    gb_status status = GB_OK;
    while (!engine->is_resting && (status = check_patience(engine, order)) == GB_OK) {
        gbi_condition_wait(&engine->changed, &engine->lock, gbi_deadline_ns(GBI_LONGEST_WAIT_NS));
    }
    if (status != GB_OK) {
        give_order(engine, engine->standing_order);
    }
    gbi_unlock(&engine->lock);
    return status;
}

/* Gives the grid to the calling thread, if its actors are whole. */
static gb_status interrupt(gbi_device_engine *engine)
{
    GBI_TRY(bring_to_rest(engine, GBI_ORDER_REST));
    return engine->actors_are_whole ? GB_OK : gbi_failure_raise(engine->failure);
}

/* Gives it back, and passes `status` on. */
static gb_status resume(gbi_device_engine *engine, gb_status status)
{
    if (status != GB_OK && check_device(&engine->base) != GB_OK) {
        status = GB_ERROR_DEVICE_LOST;
        engine->actors_are_whole = false;
        gbi_failure_replace(&engine->failure, gbi_failure_capture(status));
        gbi_ring_fail(engine->ring, status, false);
    }
    gbi_lock(&engine->lock);
    give_order(engine, engine->failure == NULL ? engine->standing_order : GBI_ORDER_REST);
    gbi_unlock(&engine->lock);
    return status;
}

/* ---- The hooks that may block ---- */

static gb_status start(gbi_engine *base, const gbi_image *image, const gbi_roster *roster)
{
    gbi_device_engine *engine = engine_of(base);
    GBI_TRY(interrupt(engine));
    GBI_TRY(gbi_grid_start(engine->grid, image, roster));
    gbi_failure_replace(&engine->failure, NULL);
    engine->standing_order = GBI_ORDER_RUN;
    return resume(engine, GB_OK);
}

static gb_status hand_over_mail(gbi_image *from, gbi_image *to)
{
    const size_t size_bytes = to->mail_bytes + from->mail_bytes;
    if (size_bytes > to->mail_capacity_bytes) {
        uint8_t *grown = realloc(to->mail, size_bytes);
        if (grown == NULL) {
            return GBI_NO_MEMORY();
        }
        to->mail = grown;
        to->mail_capacity_bytes = size_bytes;
    }
    if (from->mail_bytes != 0) {
        memcpy(to->mail + to->mail_bytes, from->mail, from->mail_bytes);
    }
    to->mail_bytes = size_bytes;
    gbi_image_finish(from);
    *from = (gbi_image){0};
    return GB_OK;
}

/* Mail is diverted to an image of the engine's own, since a stalled kernel can outlast the call. An
 * engine that has failed gets another try, because nothing else can empty its queues. */
static gb_status stop(gbi_engine *base, gbi_image *image)
{
    gbi_device_engine *engine = engine_of(base);
    GBI_TRY(interrupt(engine));
    gb_status status = GB_OK;
    if (gbi_grid_has_own_work(engine->grid)) {
        gbi_failure_replace(&engine->failure, NULL);
        engine->is_diverting = true;
        gbi_grid_divert(engine->grid, &engine->diverted);
        GBI_TRY(bring_to_rest(engine, GBI_ORDER_DRAIN));
        gbi_grid_divert(engine->grid, NULL);
        engine->is_diverting = false;
        status = gbi_failure_raise(engine->failure);
    }
    status = status == GB_OK ? hand_over_mail(&engine->diverted, image) : status;
    if (status != GB_OK && engine->actors_are_whole) {
        gbi_failure_replace(&engine->failure, gbi_failure_capture(status));
        gbi_ring_fail(engine->ring, status, true);
        gbi_failure_raise(engine->failure);
    }
    engine->standing_order = GBI_ORDER_REST;
    return status;
}

static gb_status copy_actors(gbi_engine *base, gbi_image *image)
{
    gbi_device_engine *engine = engine_of(base);
    GBI_TRY(interrupt(engine));
    return resume(engine, gbi_grid_copy_actors(engine->grid, image));
}

static gb_status reserve(gbi_engine *base, uint64_t actor_count)
{
    gbi_device_engine *engine = engine_of(base);
    if (!gbi_grid_lacks_room(engine->grid, actor_count)) {
        return GB_OK;
    }
    GBI_TRY(interrupt(engine));
    return resume(engine, gbi_grid_reserve(engine->grid, actor_count));
}

static gb_status set_roster(gbi_engine *base, const gbi_roster *roster)
{
    gbi_device_engine *engine = engine_of(base);
    GBI_TRY(interrupt(engine));
    return resume(engine, gbi_grid_set_roster(engine->grid, roster));
}

static void set_listening(gbi_device_engine *engine, bool is_listening)
{
    gb_device *device = engine->base.device;
    gbi_lock(&device->context->lock);
    (is_listening ? gbi_list_append : gbi_list_remove)(&device->loss_listeners,
                                                       &engine->listener.link);
    gbi_unlock(&device->context->lock);
}

static void dismantle(gbi_device_engine *engine)
{
    set_listening(engine, false);
    if (engine->has_thread) {
        gbi_thread_join(engine->thread);
    }
    gbi_seat_finish(&engine->seat);
    gbi_areas_finish(engine);
    gbi_launcher_finish(engine);
    gbi_grid_destroy(engine->grid);
    gbi_image_finish(&engine->diverted);
    gbi_failure_release(engine->failure);
    gbi_condition_finish(&engine->changed);
    gbi_condition_finish(&engine->stirred);
    gbi_mutex_finish(&engine->lock);
    gbi_device_return(engine->base.device);
    free(engine->watches);
    free(engine);
}

/* Says whether the thread has ended. Otherwise it is caught in its call to the driver for good. */
static bool abort_kernel(gbi_device_engine *engine)
{
    gbi_grid_abort(engine->grid);
    const uint64_t deadline_ns = gbi_deadline_ns(ABORT_NS);
    gbi_lock(&engine->lock);
    while (!engine->is_resting &&
           gbi_condition_wait(&engine->changed, &engine->lock, deadline_ns)) {
    }
    engine->is_abandoned = !engine->is_resting;
    while (!engine->is_resting && !engine->is_in_driver) {
        gbi_condition_wait(&engine->changed, &engine->lock, GB_WAIT_FOREVER);
    }
    const bool has_ended = engine->is_resting;
    gbi_unlock(&engine->lock);
    return has_ended;
}

/* Does what the thread would have done after the launch, and leaves all that the kernel can reach.
 */
static void abandon(gbi_device_engine *engine)
{
    set_listening(engine, false);
    gb_fail(GB_ERROR_DEVICE_LOST, "a handler of '%s' never returned", engine->settings->type->id);
    gbi_device_abandon(engine->base.device);
    gbi_vacate(engine->base.device, &engine->occupant);
    gbi_leave_driver(engine->scheduler);
    gbi_seat_finish(&engine->seat);
    gbi_areas_finish(engine);
}

static gb_status destroy(gbi_engine *base)
{
    gbi_device_engine *engine = engine_of(base);
    engine->standing_order = GBI_ORDER_END;
    const gb_status status = bring_to_rest(engine, GBI_ORDER_END);
    gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
    if (status == GB_OK || abort_kernel(engine)) {
        dismantle(engine);
    } else {
        abandon(engine);
    }
    gbi_failure_raise(failure);
    gbi_failure_release(failure);
    return status;
}

/* ---- Making one ---- */

static const gbi_engine_hooks resident_hooks = {wake,    NULL,       help,    end_help,
                                                count,   start,      stop,    copy_actors,
                                                reserve, set_roster, destroy, check_device};
static const gbi_engine_hooks batched_hooks = {wake,    hurry,      NULL,    NULL,
                                               count,   start,      stop,    copy_actors,
                                               reserve, set_roster, destroy, check_device};

static gb_status equip(gbi_device_engine *engine)
{
    gb_device_info info = {.struct_size = sizeof info};
    GBI_TRY(gb_device_get_info(engine->base.device, &info));
    const gbi_area_access access = gbi_areas_access(engine);
    GBI_TRY(gbi_grid_create(engine->ring, engine->settings, &info, engine->is_resident, &access,
                            &engine->grid));
    const uint32_t shard_count = gbi_grid_shape_of(engine->grid)->shard_count;
    engine->may_spin = gbi_cpu_count() >= 2 + (info.kind == GB_DEVICE_SOFTWARE ? shard_count : 0);
    engine->watches = calloc(shard_count, sizeof *engine->watches);
    if (engine->watches == NULL) {
        return GBI_NO_MEMORY();
    }
    GBI_TRY(gbi_launcher_init(engine));
    return gbi_pilot_start(engine);
}

gb_status gbi_device_engine_create(gb_ring *ring, const gbi_ring_settings *settings,
                                   gb_device *device, gbi_engine **engine)
{
    const bool can_reside = (device->desc.capabilities & GB_CAP_LIVE_MEMORY) != 0;
    if (settings->mode == GB_RING_MODE_RESIDENT && !can_reside) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED,
                        "a running kernel on %s cannot see the host's writes, so a ring there "
                        "cannot be resident; use the batched mode",
                        device->selector);
    }
    GBI_TRY(gbi_device_borrow(device));
    gbi_device_engine *made = malloc(sizeof *made);
    if (made == NULL) {
        gbi_device_return(device);
        return GBI_NO_MEMORY();
    }
    const bool is_resident = can_reside && settings->mode != GB_RING_MODE_BATCHED;
    *made = (gbi_device_engine){
        .base = {.hooks = is_resident ? &resident_hooks : &batched_hooks, .device = device},
        .ring = ring,
        .settings = settings,
        .scheduler = settings->scheduler,
        .is_resident = is_resident,
        .occupant = {.evict = is_resident ? evict : NULL, .is_stalled = is_stalled},
        .listener.notice_loss = notice_loss,
        .actors_are_whole = true};
    set_listening(made, true);
    gbi_mutex_init(&made->lock);
    gbi_condition_init(&made->stirred);
    gbi_condition_init(&made->changed);
    gbi_seat_init(&made->seat, settings->lobby, settings->owner, device->card, notice_seat);
    const gb_status status = equip(made);
    if (status != GB_OK) {
        gbi_failure *failure = gbi_failure_capture(status);
        dismantle(made);
        gbi_failure_raise(failure);
        gbi_failure_release(failure);
        return status;
    }
    *engine = &made->base;
    return GB_OK;
}
