/* A device engine's thread: it sleeps while there is no work, and launches the loop while there is.
 */
#include "actor/device/engine_parts.h"

/* What a rehearsal gets beyond `health.hang_time`. */
#define COMPILING_NS UINT64_C(30000000000)

/* A batched launch is not cut below these rounds, since the inbox and the mail each need some, nor
 * below this many times the quickest, which stands for what any launch costs. */
#define FEWEST_ROUNDS 4
#define LEAST_DISPATCHES 4

void gbi_pilot_stir(gbi_device_engine *engine)
{
    gbi_lock(&engine->lock);
    engine->is_stirred = true;
    gbi_condition_wake_one(&engine->stirred);
    gbi_unlock(&engine->lock);
}

bool gbi_pilot_sleep(gbi_device_engine *engine, uint64_t deadline_ns)
{
    gbi_lock(&engine->lock);
    while (!engine->is_stirred &&
           gbi_condition_wait(&engine->stirred, &engine->lock, deadline_ns)) {
    }
    const bool was_stirred = atomic_exchange(&engine->is_stirred, false);
    gbi_unlock(&engine->lock);
    return was_stirred;
}

/* ---- One launch. Each step gives GB_NOT_READY if new orders cut it short ---- */

static gb_status take_seat(gbi_device_engine *engine)
{
    const gbi_engine_order order = engine->order;
    for (uint64_t retry_ns = 0;
         gbi_seat_is_needed(&engine->seat) && !gbi_seat_claim(&engine->seat, &retry_ns);) {
        if (!gbi_engine_may_run(engine) || engine->order != order) {
            return GB_NOT_READY;
        }
        gbi_pilot_sleep(engine, retry_ns);
    }
    return GB_OK;
}

static gb_status take_hold(gbi_device_engine *engine, uint32_t bound_count)
{
    const gbi_engine_order order = engine->order;
    GBI_TRY(gbi_areas_request(engine, bound_count));
    const bool had_stretch = engine->seat.is_engaged;
    gb_status status;
    while ((status = gbi_hold_wait(engine->hold, 0)) == GB_NOT_READY &&
           gbi_engine_may_run(engine) && engine->order == order) {
        gbi_seat_leave(&engine->seat); /* the writer that it waits for may need that */
        engine->unheld_since_ns =
            engine->unheld_since_ns != 0 ? engine->unheld_since_ns : gbi_now_ns();
        gbi_pilot_sleep(engine, GB_WAIT_FOREVER);
    }
    engine->unheld_since_ns = 0;
    if (had_stretch && !engine->seat.is_engaged) {
        gbi_seat_stand(&engine->seat);
    }
    return status;
}

/* A batched launch cannot be told to leave, so it is given no more than fits its turn. */
static void cut_dispatch(gbi_device_engine *engine)
{
    gbi_loop_args *args = &engine->launcher.args;
    const uint32_t whole = args->most_rounds;
    while (engine->round_halvings != 0 && whole >> engine->round_halvings < FEWEST_ROUNDS) {
        engine->round_halvings--;
    }
    if (!engine->is_resident && engine->seat.is_cut) {
        args->most_rounds = whole >> engine->round_halvings;
        args->most_plain = (uint32_t)gbi_max(args->most_plain >> engine->round_halvings, 1);
    }
}

static void learn_from_dispatch(gbi_device_engine *engine, uint64_t took_ns)
{
    if (engine->quickest_dispatch_ns == 0 || took_ns < engine->quickest_dispatch_ns) {
        engine->quickest_dispatch_ns = took_ns;
    }
    const gbi_seat *seat = &engine->seat;
    const uint64_t turn_ns = seat->is_engaged ? seat->ends_ns - seat->began_ns : 0;
    if (turn_ns == 0) {
        return;
    }
    const uint64_t fitting_ns = gbi_max(turn_ns, LEAST_DISPATCHES * engine->quickest_dispatch_ns);
    if (took_ns > 2 * fitting_ns) {
        engine->round_halvings++;
    } else if (took_ns < fitting_ns / 2 && engine->round_halvings != 0 &&
               gbi_grid_has_work(engine->grid)) {
        engine->round_halvings--;
    }
}

static gb_status wait_for_dispatch(gbi_device_engine *engine, bool is_rehearsal)
{
    const uint64_t since_ns = gbi_deadline_ns(is_rehearsal ? COMPILING_NS : 0);
    gb_status status;
    while ((status = gbi_launcher_wait(engine, GBI_LONGEST_WAIT_NS, since_ns)) == GB_NOT_READY) {
        /* Resident kernels may have taken all of the device. */
        gbi_evict_others(engine->base.device, &engine->occupant);
    }
    return status;
}

static gb_status run_kernel(gbi_device_engine *engine, bool is_rehearsal)
{
    const uint64_t began_ns = gbi_now_ns();
    gbi_engine_stuck_since(engine, is_rehearsal ? 0 : began_ns);
    /* First, since an answer can come before the call returns. */
    atomic_fetch_add_explicit(&engine->launches, !is_rehearsal, memory_order_relaxed);
    GBI_TRY(gbi_launcher_submit(engine, is_rehearsal ? 0 : engine->settings->buffer_count));
    const gb_status status = engine->is_resident && !is_rehearsal
                                 ? gbi_lease_serve(engine)
                                 : wait_for_dispatch(engine, is_rehearsal);
    if (status == GB_OK) {
        engine->is_in_flight = false;
        gbi_grid_end_launch(engine->grid);
        if (!engine->is_resident && !is_rehearsal) {
            learn_from_dispatch(engine, gbi_now_ns() - began_ns);
        }
    } else {
        engine->actors_are_whole = false;
        gbi_grid_abort(engine->grid);
    }
    return status;
}

/* With the runtime's lock. */
static void trace_launch(const gbi_device_engine *engine, uint64_t start_ns, gb_status status)
{
    const gbi_ring_settings *settings = engine->settings;
    gbi_spans *spans = engine->scheduler->context->spans;
    if (spans == NULL || !gbi_spans_sample(spans)) {
        return;
    }
    gbi_span_record *span = gbi_spans_add(spans, GB_SPAN_RING, settings->type->id,
                                          settings->owner.tenant->name, start_ns, gbi_now_ns());
    if (span != NULL) {
        span->clock = GB_CLOCK_ESTIMATE;
        span->device = engine->base.device;
        span->priority = (uint8_t)settings->owner.priority;
        span->status = status;
    }
}

static gb_status occupy_and_run(gbi_device_engine *engine, bool is_rehearsal)
{
    engine->is_evicted = false;
    while (!gbi_occupy(engine->base.device, &engine->occupant, GBI_LONGEST_WAIT_NS)) {
        if (!gbi_engine_may_run(engine)) {
            return GB_NOT_READY;
        }
    }
    const uint64_t start_ns = gbi_now_ns();
    const gb_status status = run_kernel(engine, is_rehearsal);
    gbi_engine_stuck_since(engine, 0);
    gbi_vacate(engine->base.device, &engine->occupant);
    if (!is_rehearsal) {
        gbi_lock(&engine->scheduler->context->lock);
        gbi_device_count_launch(engine->base.device, status != GB_OK && status != GB_ERROR_KERNEL);
        trace_launch(engine, start_ns, status);
        gbi_unlock(&engine->scheduler->context->lock);
    }
    return status;
}

static gb_status launch(gbi_device_engine *engine, bool is_rehearsal)
{
    gb_status status = take_hold(engine, is_rehearsal ? 0 : engine->settings->buffer_count);
    if (status == GB_OK) {
        gbi_enter_driver(engine->scheduler);
        status = occupy_and_run(engine, is_rehearsal);
        gbi_leave_driver(engine->scheduler);
    }
    gbi_areas_let_go(engine);
    return status;
}

/* ---- Between launches ---- */

static void fail(gbi_device_engine *engine, gb_status status)
{
    if (status != GB_ERROR_DEVICE_LOST && gbi_engine_check_device(engine, 0, false) != GB_OK) {
        status = GB_ERROR_DEVICE_LOST;
    }
    engine->actors_are_whole = engine->actors_are_whole && status != GB_ERROR_DEVICE_LOST;
    gbi_failure_replace(&engine->failure, gbi_failure_capture(status));
    gbi_lock(&engine->lock);
    const gbi_engine_order order = engine->order;
    engine->order = order == GBI_ORDER_END ? order : GBI_ORDER_REST;
    gbi_unlock(&engine->lock);
    /* Whoever waits for a drain gets the failure, and the ring need not hear of one that lost
     * nothing. */
    if (!engine->actors_are_whole || !engine->is_diverting) {
        gbi_ring_fail(engine->ring, status, engine->actors_are_whole);
    }
}

static void take_turn(gbi_device_engine *engine)
{
    atomic_store_explicit(&engine->is_awake, true, memory_order_relaxed);
    gb_status status = gbi_grid_tend(engine->grid);
    status = status == GB_OK ? take_seat(engine) : status;
    if (status == GB_OK) {
        /* Before the hold, so that the records that it counts were sent before any later writer. */
        engine->is_hurried = false;
        gbi_grid_begin_launch(engine->grid, &engine->launcher.args);
        cut_dispatch(engine);
        status = launch(engine, false);
        gbi_grid_drain(engine->grid, true);
    }
    /* With more to do, its next claim ends this stretch, and it keeps its place. */
    if (status != GB_OK || engine->order != GBI_ORDER_RUN || !gbi_grid_has_work(engine->grid)) {
        gbi_seat_leave(&engine->seat);
    }
    if (status != GB_OK && status != GB_NOT_READY) {
        fail(engine, status);
    }
}

/* Has a sender stir the thread once an inbox holds `count` records. False if one already does. */
static bool set_alarms(gbi_device_engine *engine, uint32_t count)
{
    for (uint32_t shard = 0; shard < engine->base.shard_count; shard++) {
        const uint32_t head =
            atomic_load_explicit(engine->base.inboxes[shard].head, memory_order_relaxed);
        if (!gbi_shard_wake_at(engine->ring, shard, head + count)) {
            return false;
        }
    }
    return true;
}

/* It takes no lock. A thread that sends a large batch holds them all, with hardly a gap. */
static uint64_t count_waiting(const gbi_device_engine *engine)
{
    uint64_t count = 0;
    for (uint32_t shard = 0; shard < engine->base.shard_count; shard++) {
        const uint32_t head =
            atomic_load_explicit(engine->base.inboxes[shard].head, memory_order_relaxed);
        count += gbi_shard_tail(engine->ring, shard) - head;
    }
    return count;
}

static void gather_batch(gbi_device_engine *engine)
{
    const gbi_ring_settings *settings = engine->settings;
    const uint32_t count = (uint32_t)gbi_min(settings->batch_size, engine->base.inbox_capacity);
    const uint64_t deadline_ns = gbi_deadline_ns(settings->batch_delay_ns);
    while (!engine->is_hurried && engine->order == GBI_ORDER_RUN &&
           count_waiting(engine) < settings->batch_size && set_alarms(engine, count) &&
           gbi_pilot_sleep(engine, deadline_ns)) {
    }
}

/* Growing again means spilling, so the queues outlast the pauses of ordinary traffic. */
static uint64_t time_to_shrink(const gbi_device_engine *engine)
{
    enum { IDLE_TIMES = 1000, LEAST_IDLE_NS = 100000 };
    const uint64_t idle_ns = gbi_max(engine->settings->idle_time_ns, LEAST_IDLE_NS);
    return gbi_grid_can_shrink(engine->grid) && idle_ns < GB_WAIT_FOREVER / IDLE_TIMES
               ? gbi_deadline_ns(idle_ns * IDLE_TIMES)
               : GB_WAIT_FOREVER;
}

static void wait_for_work(gbi_device_engine *engine)
{
    atomic_store_explicit(&engine->is_awake, false, memory_order_relaxed);
    uint64_t shrink_at_ns = time_to_shrink(engine);
    while (engine->order == GBI_ORDER_RUN && set_alarms(engine, 1)) {
        const bool was_stirred = gbi_pilot_sleep(engine, shrink_at_ns);
        if (count_waiting(engine) != 0) {
            break;
        }
        if (!was_stirred) {
            shrink_at_ns = GB_WAIT_FOREVER;
            const gb_status status = gbi_grid_shrink(engine->grid);
            if (status != GB_OK) {
                fail(engine, status);
            }
        }
    }
    if (!engine->is_resident) {
        gather_batch(engine);
    }
}

/* Gives the next order to act on. The grid is the hooks' meanwhile. */
static gbi_engine_order rest(gbi_device_engine *engine, bool has_drained)
{
    gbi_lock(&engine->lock);
    if (engine->order != GBI_ORDER_RUN && engine->seat.is_engaged) {
        gbi_unlock(&engine->lock);
        gbi_seat_leave(&engine->seat);
        gbi_lock(&engine->lock);
    }
    if (has_drained && engine->order == GBI_ORDER_DRAIN) {
        engine->order = GBI_ORDER_REST;
    }
    while (!gbi_engine_may_run(engine)) {
        atomic_store_explicit(&engine->is_awake, false, memory_order_relaxed);
        engine->is_resting = true;
        gbi_condition_wake_all(&engine->changed);
        if (engine->order == GBI_ORDER_END) {
            break;
        }
        gbi_condition_wait(&engine->stirred, &engine->lock, GB_WAIT_FOREVER);
    }
    const gbi_engine_order order = engine->order;
    gbi_unlock(&engine->lock);
    return order;
}

/* `stop` has given up. Mail that is already diverted can only be handed over by another. */
static void end_diversion(gbi_device_engine *engine)
{
    engine->is_diverting = false;
    gbi_grid_divert(engine->grid, NULL);
    if (engine->diverted.mail_bytes != 0) {
        fail(engine, GBI_FAIL(GB_ERROR_TIMEOUT, "it was held up while it was stopping"));
    }
}

static void run(void *user)
{
    gbi_device_engine *engine = user;
    gbi_own_ring = engine->ring;
    bool has_drained = false;
    for (gbi_engine_order order; (order = rest(engine, has_drained)) != GBI_ORDER_END;) {
        has_drained = false;
        if (order == GBI_ORDER_RUN && engine->is_diverting) {
            end_diversion(engine);
        } else if (gbi_grid_has_work(engine->grid)) {
            take_turn(engine);
        } else if (order == GBI_ORDER_RUN) {
            wait_for_work(engine);
        } else {
            has_drained = true;
        }
    }
}

static gb_status rehearse(gbi_device_engine *engine)
{
    const gbi_image empty = {.state_bytes = engine->settings->type->state_bytes};
    GBI_TRY(gbi_grid_start(engine->grid, &empty, NULL));
    gbi_grid_begin_rehearsal(engine->grid, &engine->launcher.args);
    return launch(engine, true);
}

gb_status gbi_pilot_start(gbi_device_engine *engine)
{
    engine->order = GBI_ORDER_RUN;
    const gb_status status = rehearse(engine);
    engine->order = GBI_ORDER_REST;
    GBI_TRY(status);
    GBI_TRY(gbi_thread_start("gb-ring", &engine->scheduler->context->thread_model, run, engine,
                             &engine->thread));
    engine->has_thread = true;
    return GB_OK;
}
