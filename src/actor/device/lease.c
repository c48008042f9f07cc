/* Serves a resident kernel while it runs: reads its outboxes, and decides when it is to leave. */
#include "actor/device/engine_parts.h"

/* After news the thread spins for this long, if it may. Then each nap is a share of the time since.
 */
#define SPIN_NS UINT64_C(50000)
#define SHORTEST_NAP_NS UINT64_C(10000)
#define LONGEST_NAP_NS UINT64_C(500000)

/* How often it renews the kernel, and asks the driver whether that still lives. */
#define CHECK_EVERY_NS UINT64_C(5000000)

/* So that a stream of writers to a bound buffer leaves the ring time to work. */
#define SHORTEST_LEASE_NS UINT64_C(200000)

/* The kernel tells records from before its lease by position, and positions come round again. */
#define LONGEST_BOUND_LEASE_NS UINT64_C(4000000000)

/* Groups that have not begun by then are waiting for others to leave. */
#define ENTRY_NS UINT64_C(2000000)

typedef struct lease {
    gbi_device_engine *engine;
    uint64_t now_ns;
    uint64_t began_ns;
    uint64_t news_ns;     /* when this thread last had something to do */
    uint64_t busy_ns;     /* when the kernel last had */
    uint64_t progress_ns; /* when it last got something done */
    uint64_t checked_ns;
    uint64_t stopped_ns; /* 0 until the stop flag is set */
    uint64_t waiting_since_ns;
    uint64_t looked_ns; /* when it last looked at the shards */
    bool is_working;    /* some shard then had work in hand */
    bool has_entered;
    bool was_ever_helped;
    bool has_alarms;
} lease;

static uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns == 0 || (b_ns != 0 && b_ns < a_ns) ? b_ns : a_ns;
}

/* Shard by shard, since the others' progress says nothing of one that is stuck. */
static void watch_shards(lease *self)
{
    gbi_device_engine *engine = self->engine;
    self->waiting_since_ns = 0;
    /* Each look stands for the time until the next. A sender's wake-up would bias the last. */
    engine->seat.idle_ns += self->is_working ? 0 : self->now_ns - self->looked_ns;
    self->looked_ns = self->now_ns;
    self->is_working = false;
    for (uint32_t shard = 0; shard < engine->base.shard_count; shard++) {
        gbi_shard_watch *watch = &engine->watches[shard];
        const uint32_t progress = gbi_grid_shard_progress(engine->grid, shard);
        if (progress != watch->progress) {
            *watch = (gbi_shard_watch){progress, 0};
            self->busy_ns = self->progress_ns = self->now_ns;
            self->is_working |= gbi_grid_is_in_round(engine->grid, shard);
        } else if (gbi_grid_is_in_round(engine->grid, shard) ||
                   gbi_grid_shard_has_records(engine->grid, shard)) {
            watch->waiting_since_ns = earlier(watch->waiting_since_ns, self->now_ns);
            self->waiting_since_ns = earlier(self->waiting_since_ns, watch->waiting_since_ns);
            self->busy_ns = self->now_ns;
            self->is_working = true;
        } else {
            watch->waiting_since_ns = 0;
        }
    }
    if (self->stopped_ns != 0) {
        self->waiting_since_ns =
            earlier(self->waiting_since_ns, gbi_max(self->stopped_ns, self->progress_ns));
    }
    gbi_engine_stuck_since(engine, self->waiting_since_ns);
}

/* Other rings are asked to make way. Its own groups that have begun may be in the way too. */
static bool must_make_way(lease *self)
{
    gbi_device_engine *engine = self->engine;
    self->has_entered = self->has_entered || gbi_grid_has_entered(engine->grid);
    if (self->has_entered || self->now_ns - self->began_ns < ENTRY_NS) {
        return false;
    }
    gbi_evict_others(engine->base.device, &engine->occupant);
    return engine->base.shard_count > 1;
}

/* It renews its turn after each slice, or sooner if the seat is wanted and it is only polling. */
static bool has_lost_its_turn(const lease *self)
{
    gbi_seat *seat = &self->engine->seat;
    if (!gbi_seat_is_needed(seat) || self->stopped_ns != 0) {
        return false;
    }
    const bool is_in_the_way = gbi_seat_is_recalled(seat) && !self->is_working &&
                               2 * seat->idle_ns > self->now_ns - seat->began_ns;
    return (self->now_ns >= seat->ends_ns || is_in_the_way) &&
           !gbi_seat_renew(seat, self->busy_ns >= seat->began_ns);
}

static bool should_stop(const lease *self)
{
    const gbi_device_engine *engine = self->engine;
    const gbi_ring_settings *settings = engine->settings;
    const uint64_t held_ns = self->now_ns - self->began_ns;
    const uint64_t idle_ns = self->now_ns - self->busy_ns;
    const uint64_t idle_time_ns = engine->order == GBI_ORDER_DRAIN ? 0 : settings->idle_time_ns;
    return !gbi_engine_may_run(engine) || engine->is_evicted ||
           (gbi_hold_is_wanted(engine->hold) && held_ns >= SHORTEST_LEASE_NS) ||
           (settings->buffer_count != 0 && held_ns >= LONGEST_BOUND_LEASE_NS) ||
           (self->has_entered && (held_ns >= settings->lease_ns || idle_ns > idle_time_ns)) ||
           gbi_grid_needs_tending(engine->grid);
}

/* So that the answer to an asynchronous ask does not wait for a nap to end. A ring with askers that
 * help is spared that, since the wake-up would cost them more than the ask. */
static void set_alarms(lease *self)
{
    gb_ring *ring = self->engine->ring;
    if (!self->has_alarms && !self->was_ever_helped && self->busy_ns != self->now_ns) {
        self->has_alarms = true;
        for (uint32_t shard = 0; shard < self->engine->base.shard_count; shard++) {
            gbi_shard_wake_at(ring, shard, gbi_shard_tail(ring, shard) + 1);
        }
    }
}

/* Askers that help need the cores and the outboxes' cache lines to themselves. */
static void pass_time(lease *self)
{
    gbi_device_engine *engine = self->engine;
    const bool is_helped = atomic_load_explicit(&engine->is_helped, memory_order_relaxed);
    if (is_helped) {
        atomic_store_explicit(&engine->is_helped, false, memory_order_relaxed);
        self->was_ever_helped = true;
    }
    const bool stands_back = is_helped && self->stopped_ns == 0;
    const uint64_t since_news_ns = self->now_ns - self->news_ns;
    if (engine->may_spin && !stands_back && since_news_ns < SPIN_NS) {
        gbi_relax();
        return;
    }
    const uint64_t nap_ns =
        stands_back ? LONGEST_NAP_NS : gbi_min(SHORTEST_NAP_NS + since_news_ns / 4, LONGEST_NAP_NS);
    if (self->stopped_ns == 0) {
        set_alarms(self);
    }
    /* A stalled kernel is worth no processor time. */
    const bool is_slow =
        self->now_ns - self->progress_ns > 16 * GBI_LONGEST_WAIT_NS && self->waiting_since_ns != 0;
    const uint64_t renewal_ns =
        engine->seat.is_engaged && self->stopped_ns == 0 ? engine->seat.ends_ns : GB_WAIT_FOREVER;
    if (gbi_pilot_sleep(engine, is_slow ? self->now_ns + GBI_LONGEST_WAIT_NS
                                        : gbi_min(self->now_ns + nap_ns, renewal_ns))) {
        self->news_ns = gbi_now_ns();
        self->has_alarms = false;
    }
}

static gb_status check_kernel(lease *self)
{
    if (self->stopped_ns == 0 && self->now_ns - self->checked_ns < CHECK_EVERY_NS) {
        return GB_NOT_READY;
    }
    self->checked_ns = self->now_ns;
    gbi_grid_renew(self->engine->grid);
    gbi_engine_stuck_since(self->engine, earlier(self->waiting_since_ns, self->now_ns));
    const gb_status status = gbi_launcher_wait(self->engine, 0, self->waiting_since_ns);
    gbi_engine_stuck_since(self->engine, self->waiting_since_ns);
    return status;
}

gb_status gbi_lease_serve(gbi_device_engine *engine)
{
    const uint64_t began_ns = gbi_now_ns();
    lease self = {.engine = engine,
                  .began_ns = began_ns,
                  .news_ns = began_ns,
                  .busy_ns = began_ns,
                  .progress_ns = began_ns,
                  .checked_ns = began_ns,
                  .looked_ns = began_ns,
                  .is_working = true};
    for (uint32_t shard = 0; shard < engine->base.shard_count; shard++) {
        engine->watches[shard].waiting_since_ns = 0;
    }
    for (;;) {
        const bool had_news = gbi_grid_drain(engine->grid, false);
        self.now_ns = gbi_now_ns();
        self.news_ns = had_news ? self.now_ns : self.news_ns;
        watch_shards(&self);
        if ((must_make_way(&self) || should_stop(&self) || has_lost_its_turn(&self)) &&
            self.stopped_ns == 0) {
            gbi_grid_stop(engine->grid);
            self.stopped_ns = self.news_ns = self.now_ns;
        }
        const gb_status status = check_kernel(&self);
        if (status != GB_NOT_READY) {
            return status;
        }
        pass_time(&self);
    }
}
