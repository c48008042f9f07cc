/* Makes a ring, counts what it has done, and takes it apart. */
#include "actor/ring/parts.h"
#include "actor/store/store.h"

#include <stdlib.h>

void gbi_rings_init(gbi_rings *rings)
{
    gbi_mutex_init(&rings->lock);
    gbi_condition_init(&rings->unpinned);
    rings->other_totals.record.name = "";
}

void gbi_rings_finish(gbi_rings *rings)
{
    gbi_register_finish(&rings->totals);
    gbi_condition_finish(&rings->unpinned);
    gbi_mutex_finish(&rings->lock);
}

const gbi_ring_settings *gbi_ring_settings_of(const gb_ring *ring)
{
    return &ring->settings;
}

gb_status gbi_ring_find_kind(const gb_ring *ring, const char *name, gb_kind *kind)
{
    const gbi_actor_type *type = ring->settings.type;
    for (uint32_t i = 0; i < type->handler_count; i++) {
        if (type->handlers[i].name != NULL && strcmp(type->handlers[i].name, name) == 0) {
            *kind = i;
            return GB_OK;
        }
    }
    return GBI_FAIL(GB_ERROR_NOT_FOUND, "'%s' has no handler named '%s'", type->id, name);
}

static gb_status set_expiry(gb_ring *ring, const gb_ring_desc *desc)
{
    gb_kind kind = GBI_NO_KIND;
    if (desc->on_expire != NULL) {
        GBI_TRY(gbi_ring_find_kind(ring, desc->on_expire, &kind));
        if (ring->settings.type->handlers[kind].message_bytes != 0) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                            "`on_expire` must name a handler with no message, and '%s' takes %u "
                            "bytes",
                            desc->on_expire, ring->settings.type->handlers[kind].message_bytes);
        }
        if (desc->expire_after_ns == 0) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                            "`on_expire` would never run, since `expire_after_ns` is 0");
        }
    }
    /* An actor goes after GBI_EXPIRY_AGE whole periods, and part of another. They are a tenth
     * longer than that needs, since the first may be handled late. */
    const uint64_t period_ns = gbi_divide_up(desc->expire_after_ns, GBI_EXPIRY_AGE);
    ring->clock.ageing =
        (gbi_period){.period_ns = gbi_min(period_ns + period_ns / 10, INT64_MAX / 2),
                     .post = {.request = GBI_DO_AGE, .kind = (uint16_t)kind}};
    return GB_OK;
}

/* None of this can fail, so taking a ring apart never meets a part that is half made. */
static void assemble(gb_ring *ring, gbi_rings *rings, const gbi_ring_settings *settings)
{
    ring->tag = GBI_TAG_RING;
    ring->context = settings->scheduler->context;
    ring->rings = rings;
    ring->settings = *settings;
    ring->settings.lobby = &ring->lobby;
    gbi_lobby_init(&ring->lobby);
    gbi_mutex_init(&ring->lock);
    gbi_condition_init(&ring->stirred);
    gbi_condition_init(&ring->nudged);
    gbi_mutex_init(&ring->courier.delivering);
    gbi_mutex_init(&ring->courier.lock);
    gbi_mutex_init(&ring->clock.lock);
    gbi_mutex_init(&ring->rosters.lock);
    gbi_workers_init(&ring->reply_reader, "gb-replies", &ring->context->thread_model, 1, 0);
    gbi_desks_init(ring);
    gbi_results_init(ring);
    gbi_recovery_init(ring);
    gbi_lock(&rings->lock);
    ring->history.circle = ++rings->circles_made;
    gbi_list_append(&rings->all, &ring->link);
    gbi_unlock(&rings->lock);
}

gb_status gbi_ring_create(gbi_rings *rings, const gbi_ring_settings *settings,
                          const gb_ring_desc *desc, gbi_fall_back_function fall_back,
                          gb_ring **ring)
{
    /* Not aligned_alloc, which would have to be cleared: most of the shards are never touched. */
    uint8_t *block = calloc(1, sizeof(gb_ring) + _Alignof(gb_ring));
    gb_ring *made = block != NULL ? (void *)(block + -(uintptr_t)block % _Alignof(gb_ring)) : NULL;
    if (made == NULL || gbi_dead_box_create(made, desc) != GB_OK) {
        gbi_ring_settings unused = *settings;
        gbi_ring_settings_finish(&unused);
        free(block);
        return GBI_NO_MEMORY();
    }
    made->block = block;
    made->fall_back = fall_back;
    assemble(made, rings, settings);
    gb_status status = set_expiry(made, desc);
    if (status == GB_OK) {
        status = gbi_keeper_start(made);
    }
    if (status != GB_OK) {
        gbi_ring_destroy(made);
        return status;
    }
    *ring = made;
    return GB_OK;
}

void gbi_counts_add(gbi_engine_counts *sum, const gbi_engine_counts *more)
{
    sum->handled += more->handled;
    sum->refused += more->refused;
    sum->actor_sends += more->actor_sends;
    sum->spilled += more->spilled;
    sum->expired += more->expired;
    sum->launches += more->launches;
}

static void describe_shards(gb_ring *ring, gb_ring_stats *stats)
{
    for (uint32_t i = 0; i < gbi_ring_shard_count(ring); i++) {
        gbi_shard *shard = &ring->shards[i];
        gbi_shard_lock(shard);
        if (i == 0) {
            stats->mode = ring->shape.mode;
            stats->device = ring->shape.device;
            stats->grid_size = ring->shape.shard_count;
            stats->block_size = ring->shape.block_size;
            stats->queue_capacity = ring->shape.inbox_capacity;
        }
        stats->memory_bytes += sizeof *shard + shard->berth.directory.capacity * sizeof(uint64_t);
        gbi_shard_unlock(shard);
    }
}

void gbi_ring_count_all(gb_ring *ring, gbi_engine_counts *counts)
{
    gbi_lock(&ring->lock);
    const gbi_engine_counts past = ring->past;
    gbi_unlock(&ring->lock);
    gbi_ring_count(ring, counts);
    gbi_counts_add(counts, &past);
}

void gbi_ring_get_stats(gb_ring *ring, gb_ring_stats *stats)
{
    gbi_lock(&ring->lock);
    const uint64_t moves = ring->moves;
    gbi_unlock(&ring->lock);
    gbi_engine_counts counts;
    gbi_ring_count_all(ring, &counts);
    *stats = (gb_ring_stats){
        .state_bytes = ring->settings.type->state_bytes,
        .is_awake = counts.is_awake,
        .is_stalled = counts.stuck_ns >= ring->settings.stall_time_ns,
        .actors = gbi_ring_actor_count(ring),
        .queued = gbi_ring_queued(ring),
        .handled = counts.handled,
        .refused = counts.refused,
        .actor_sends = counts.actor_sends,
        .spilled = counts.spilled,
        .timeouts = atomic_load_explicit(&ring->timeouts, memory_order_relaxed),
        .expired = counts.expired,
        .launches = counts.launches,
        .moves = moves,
        .max_actors = ring->settings.max_actors,
        .memory_bytes = counts.memory_bytes + offsetof(gb_ring, shards) +
                        gbi_shelf_count(&ring->desks) * ring->desks.stride_bytes +
                        atomic_load_explicit(&ring->rosters.memory_bytes, memory_order_relaxed)};
    describe_shards(ring, stats);
    gbi_results_count(ring, stats);
    gbi_dead_box_count(ring, stats);
    gbi_recovery_count(ring, stats);
    gbi_lock(&ring->courier.lock);
    stats->carried = ring->courier.carried;
    stats->memory_bytes += ring->courier.held_bytes;
    gbi_unlock(&ring->courier.lock);
}

static gb_status say_ending(const gb_ring *ring)
{
    return GBI_FAIL(GB_ERROR_CANCELLED, "the '%s' ring is being destroyed",
                    ring->settings.type->id);
}

gb_status gbi_ring_check_staying(const gb_ring *ring)
{
    return ring->is_leaving ? say_ending(ring) : gbi_failure_raise(gbi_ring_failure(ring));
}

/* No other ring sends to it from now on, or settles with it. */
static void withdraw(gb_ring *ring)
{
    gbi_rings *rings = ring->rings;
    gbi_lock(&rings->lock);
    ring->is_leaving = true;
    if (ring->pins != 0) {
        atomic_fetch_add(&rings->departures, 1);
    }
    while (ring->pins != 0) {
        gbi_condition_wait(&rings->unpinned, &rings->lock, GB_WAIT_FOREVER);
    }
    gbi_unlock(&rings->lock);
    gbi_circle_leave(ring);
}

/* With control. Handles what the host has sent, unless the ring has failed or stalled. */
static void finish_work(gb_ring *ring)
{
    if (ring->engine == NULL || gbi_ring_failure(ring) != NULL || gbi_hint(&ring->has_fault) ||
        !gbi_ring_close_for_good(ring)) {
        return;
    }
    gbi_image image = {.state_bytes = ring->settings.type->state_bytes};
    /* What it cannot hand back, it reports when it is destroyed. */
    (void)ring->engine->hooks->stop(ring->engine, &image);
    gbi_ring_bury_mail(ring, &image, GBI_DEAD_RING_ENDED);
    gbi_image_finish(&image);
    gbi_ring_end_late_replies(ring);
}

/* It returns with control. The keeper has gone, so a fault is this thread's to deal with. */
static void finish_despite_faults(gb_ring *ring)
{
    enum { MOST_FAULTS = 8 };
    for (int faults = 0;; faults++) {
        gbi_ring_recover(ring, true);
        gbi_ring_seize_control(ring);
        finish_work(ring);
        if (!gbi_hint(&ring->has_fault) || gbi_ring_failure(ring) != NULL ||
            faults == MOST_FAULTS) {
            return;
        }
        gbi_ring_give_control(ring);
    }
}

/* Its callback for dead letters may use the ring throughout. */
static void end(gb_ring *ring)
{
    ring->history.is_ending = true;
    gbi_lobby_set_closed(&ring->lobby, true); /* others may be waiting for it, with pins */
    gbi_clock_pause(ring, true);
    withdraw(ring);
    gbi_keeper_stop(ring);
    finish_despite_faults(ring);
    while (gbi_courier_deliver(ring) == GBI_SOME_DELIVERED) {
    }
    gbi_courier_cut(ring, NULL);
    gbi_ring_give_up(ring, say_ending(ring));
    gbi_engine *engine = gbi_ring_detach(ring);
    gbi_ring_give_control(ring);
    ring->is_stuck |= engine != NULL && engine->hooks->destroy(engine) == GB_ERROR_TIMEOUT;
    gbi_workers_finish(&ring->reply_reader);
    gbi_dead_box_flush(ring);
}

static void dismantle(gb_ring *ring)
{
    gbi_recovery_finish(ring);
    free(ring->pin);
    gbi_ring_settings_finish(&ring->settings);
    for (uint32_t i = 0; i < gbi_ring_shard_count(ring); i++) {
        gbi_directory_finish(&ring->shards[i].berth.directory);
    }
    gbi_dead_box_close(ring);
    gbi_results_finish(ring);
    gbi_desks_finish(ring);
    gbi_dockets_finish(ring);
    gbi_rosters_finish(ring);
    gbi_failure_release(ring->fault);
    gbi_failure_release(gbi_ring_failure(ring));
    gbi_mutex_finish(&ring->rosters.lock);
    gbi_mutex_finish(&ring->clock.lock);
    gbi_mutex_finish(&ring->courier.lock);
    gbi_mutex_finish(&ring->courier.delivering);
    gbi_condition_finish(&ring->nudged);
    gbi_condition_finish(&ring->stirred);
    gbi_mutex_finish(&ring->lock);
    gbi_lobby_finish(&ring->lobby);
    free(ring->block);
}

static gb_status free_ring(gb_ring *ring)
{
    gbi_lock(&ring->rings->lock);
    gbi_ring_totals_leave(ring);
    gbi_list_remove(&ring->rings->all, &ring->link);
    if (ring->is_stuck) {
        gbi_list_append(&ring->rings->stuck, &ring->link);
    }
    gbi_unlock(&ring->rings->lock);
    ring->tag = GBI_TAG_NONE;
    if (ring->is_stuck) {
        return GBI_FAIL(GB_ERROR_TIMEOUT,
                        "a handler of '%s' has not returned after rings.stall_time; the ring is "
                        "gone, but what that handler can reach is never freed",
                        ring->settings.type->id);
    }
    dismantle(ring);
    return GB_OK;
}

static gb_status check_thread(gb_ring *ring)
{
    if (gbi_own_ring == ring || gbi_dead_box_owns_this_thread(ring) ||
        gbi_results_own_this_thread(ring) ||
        (ring->has_keeper && gbi_thread_is_self(ring->keeper))) {
        return GBI_FAIL(GB_ERROR_BUSY, "a ring cannot be destroyed by its own handler or callback");
    }
    return GB_OK;
}

gb_status gbi_rings_check_thread(gbi_rings *rings)
{
    gb_status status = GB_OK;
    gbi_lock(&rings->lock);
    for (gbi_link *link = rings->all.first; link != NULL && status == GB_OK; link = link->next) {
        status = check_thread(GBI_CONTAINER(link, gb_ring, link));
    }
    gbi_unlock(&rings->lock);
    return status;
}

gb_status gbi_ring_destroy(gb_ring *ring)
{
    GBI_TRY(check_thread(ring));
    char sentence[GBI_SENTENCE_BYTES];
    memcpy(sentence, gb_last_error(), strlen(gb_last_error()) + 1);
    if (!ring->is_leaving) {
        end(ring);
    }
    GBI_TRY(free_ring(ring));
    return gb_fail(GB_OK, "%s", sentence);
}

/* The oldest that has or has not ended, or NULL. */
static gb_ring *find_ring(gbi_rings *rings, bool has_ended)
{
    gb_ring *found = NULL;
    gbi_lock(&rings->lock);
    for (gbi_link *link = rings->all.first; link != NULL && found == NULL; link = link->next) {
        gb_ring *ring = GBI_CONTAINER(link, gb_ring, link);
        found = ring->is_leaving == has_ended ? ring : NULL;
    }
    gbi_unlock(&rings->lock);
    return found;
}

bool gbi_rings_have_ended(gbi_rings *rings)
{
    return find_ring(rings, false) == NULL;
}

void gbi_rings_end(gbi_rings *rings)
{
    for (gb_ring *ring; (ring = find_ring(rings, false)) != NULL;) {
        end(ring);
    }
}

gb_status gbi_rings_free(gbi_rings *rings)
{
    gb_status status = GB_OK;
    for (gb_ring *ring; (ring = find_ring(rings, true)) != NULL;) {
        const gb_status freed = free_ring(ring);
        status = freed != GB_OK ? freed : status;
    }
    return status;
}
