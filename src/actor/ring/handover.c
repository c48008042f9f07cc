/* Closes a ring's gates, puts another engine behind them, and copes with one that has failed. */
#include "actor/ring/parts.h"

#include <stdlib.h>

#define LONGEST_SLICE_NS (100 * GBI_MILLISECOND_NS)

gbi_engine *gbi_ring_engine(const gb_ring *ring)
{
    return ring->engine;
}

static void set_gates(gb_ring *ring, bool is_open)
{
    const uint32_t count = gbi_ring_shard_count(ring);
    gbi_ring_lock_shards(ring, count);
    for (uint32_t i = 0; i < count; i++) {
        ring->shards[i].gate = is_open ? count : 0;
    }
    gbi_ring_unlock_shards(ring, count);
    ring->is_open = is_open;
    gbi_lobby_set_closed(&ring->lobby, !is_open);
}

void gbi_ring_shut(gb_ring *ring)
{
    set_gates(ring, false);
}

void gbi_ring_open(gb_ring *ring)
{
    if (gbi_ring_failure(ring) == NULL) {
        set_gates(ring, true);
        /* A sender may have left its wish with a shard of the last engine's. */
        for (uint32_t i = 0; i < ring->most_shards; i++) {
            gbi_ring_note_room(ring, i);
        }
        gbi_ring_nudge(ring);
    }
}

static uint32_t head_of(const gbi_berth *berth)
{
    return atomic_load_explicit(berth->head, memory_order_acquire);
}

static gb_status raise_fault(gb_ring *ring)
{
    gbi_lock(&ring->lock);
    const gb_status status = gbi_failure_raise(ring->fault);
    gbi_unlock(&ring->lock);
    return status;
}

gb_status gbi_ring_wait_until_empty(gb_ring *ring, gbi_wait *wait)
{
    gbi_ring_hurry(ring, 0);
    for (uint32_t i = 0; i < gbi_ring_shard_count(ring); i++) {
        gbi_shard *shard = &ring->shards[i];
        for (;;) {
            atomic_fetch_or(&shard->room_wishes, wait->is_listening ? GBI_ROOM_FOR_WAITER : 0);
            if (head_of(&shard->berth) == gbi_berth_tail(&shard->berth)) {
                break;
            }
            GBI_TRY(raise_fault(ring));
            GBI_TRY(gbi_wait_turn(ring, wait));
        }
    }
    return GB_OK;
}

/* Sound shards get to finish beside one that has stalled. Waiting for a bound buffer is no stall,
 * but it must not keep a ring from ending either. */
bool gbi_ring_close_for_good(gb_ring *ring)
{
    const uint64_t stall_time_ns = ring->settings.stall_time_ns;
    const uint64_t slice_ns = gbi_min(stall_time_ns, LONGEST_SLICE_NS);
    set_gates(ring, false);
    gbi_engine_counts counts;
    gbi_ring_count(ring, &counts);
    for (uint64_t idle_ns = 0; idle_ns < stall_time_ns;) {
        const gb_status status =
            gbi_ring_wait_until_empty(ring, &(gbi_wait){.timeout_ns = slice_ns});
        if (status != GB_NOT_READY) {
            return status == GB_OK;
        }
        const uint64_t handled = counts.handled;
        gbi_ring_check_device(ring);
        gbi_ring_count(ring, &counts);
        idle_ns = counts.handled != handled ? 0 : gbi_max(idle_ns + slice_ns, counts.stuck_ns);
    }
    return false;
}

gb_status gbi_ring_close(gb_ring *ring)
{
    const bool was_open = ring->is_open;
    set_gates(ring, false);
    const gb_status status =
        ring->is_recovering
            ? GB_OK
            : gbi_ring_wait_until_empty(ring, &(gbi_wait){.timeout_ns = GB_WAIT_FOREVER,
                                                          .heeds_stalls = true,
                                                          .is_interruptible = true});
    if (status != GB_OK && was_open) {
        gbi_ring_open(ring);
    }
    return status;
}

/* Empties an inbox that its engine never will. With `ring_goes_on`, the ring has a new engine,
 * which gets the messages to single actors. A broadcast cannot follow, since it was for one shard
 * and may have begun there. */
static void clear_out(gb_ring *ring, const gbi_berth *berth, bool ring_goes_on)
{
    if (berth->head == NULL) {
        return;
    }
    const uint32_t tail = gbi_berth_tail(berth);
    const uint32_t left = (uint32_t)gbi_min(tail - head_of(berth), tail - berth->probed);
    for (uint32_t position = tail - left; position != tail; position++) {
        const gbi_record *record = gbi_berth_slot(berth, position);
        const bool is_message = record->request <= GBI_DO_BROADCAST;
        const gbi_post post = {
            .request = record->request,
            .kind = record->kind,
            .token = record->token,
            .id = record->id,
            .payload = (const uint8_t *)record + GBI_RECORD_HEADER_BYTES,
            .size_bytes =
                is_message ? ring->settings.type->handlers[record->kind].message_bytes : 0};
        if (ring_goes_on && post.request == GBI_DO_MESSAGE &&
            gbi_ring_post_again(ring, &post,
                                &(gbi_wait){.timeout_ns = GB_WAIT_FOREVER, .heeds_stalls = true}) ==
                GB_OK) {
            continue;
        }
        if (ring_goes_on && post.token != GBI_NO_TOKEN) {
            gbi_ring_answer(ring, post.token, GB_ERROR_TRANSIENT, 0, NULL);
        } else if (is_message && post.token == GBI_NO_TOKEN) {
            const gbi_send send = {.target = post.id,
                                   .kind = post.kind,
                                   .size_bytes = (uint16_t)post.size_bytes,
                                   .route = post.request == GBI_DO_BROADCAST ? GBI_ROUTE_ALL
                                                                             : GBI_ROUTE_DIRECT};
            gbi_ring_take_dead(ring, GBI_DEAD_RING_FAILED, NULL, &send, post.payload);
        }
    }
}

/* All that the shards know of one engine. */
typedef struct mooring {
    gbi_engine *engine;
    gbi_berth *berths;
    uint32_t berth_count; /* enough for this engine, and for the one that it changes places with */
    uint64_t actor_count;
} mooring;

static void finish_mooring(mooring *moored)
{
    for (uint32_t i = 0; i < moored->berth_count; i++) {
        gbi_directory_finish(&moored->berths[i].directory);
    }
    free(moored->berths);
}

static gb_status fill_berths(mooring *moored, const gbi_image *image)
{
    const gbi_engine *engine = moored->engine;
    uint32_t counts[GBI_MAX_SHARDS] = {0};
    for (size_t i = 0; i < image->actor_count; i++) {
        counts[gbi_shard_of(gbi_spread(image->ids[i]), engine->shard_count)]++;
    }
    for (uint32_t i = 0; i < engine->shard_count; i++) {
        moored->berths[i] = (gbi_berth){.slots = engine->inboxes[i].slots,
                                        .mask = engine->inbox_capacity - 1,
                                        .stride_bytes = engine->inbox_stride_bytes,
                                        .tail = GBI_FIRST_POSITION,
                                        .limit = GBI_FIRST_POSITION,
                                        .head = engine->inboxes[i].head,
                                        .probed = GBI_FIRST_POSITION};
        if (!gbi_directory_reserve(&moored->berths[i].directory, counts[i])) {
            return GBI_NO_MEMORY();
        }
    }
    for (size_t i = 0; i < image->actor_count; i++) {
        const uint64_t spread = gbi_spread(image->ids[i]);
        gbi_directory_add(&moored->berths[gbi_shard_of(spread, engine->shard_count)].directory,
                          spread);
    }
    return GB_OK;
}

static void wait_for_visitors(gb_ring *ring, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        while (atomic_load(&ring->shards[i].visitors) != 0) {
            gbi_thread_yield();
        }
    }
}

/* A visitor to the old engine may be reading the tail, so an assignment of the whole would race. */
static void replace_berth(gbi_berth *berth, const gbi_berth *fresh)
{
    const size_t rest = offsetof(gbi_berth, tail) + sizeof berth->tail;
    memcpy(berth, fresh, offsetof(gbi_berth, tail));
    atomic_store_explicit(&berth->tail, gbi_berth_tail(fresh), memory_order_release);
    memcpy((uint8_t *)berth + rest, (const uint8_t *)fresh + rest, sizeof *berth - rest);
}

/* The ring and `moored` change engines. Nobody is visiting the one that `moored` is left with. */
static void swap(gb_ring *ring, mooring *moored)
{
    gbi_engine *engine = moored->engine;
    const uint32_t count = engine != NULL ? engine->shard_count : 0;
    const uint32_t picking_habits = GBI_HABIT_TELLS_NEXT | GBI_HABIT_TELLS_KEY;
    gbi_ring_lock_shards(ring, moored->berth_count);
    for (uint32_t i = 0; i < moored->berth_count; i++) {
        const gbi_berth berth = ring->shards[i].berth;
        replace_berth(&ring->shards[i].berth, &moored->berths[i]);
        moored->berths[i] = berth;
        ring->shards[i].engine = i < count ? engine : NULL;
    }
    /* Senders would take a closed gate for an open one if the count were 0. */
    if (engine != NULL) {
        ring->shard_count = count;
        ring->shape = (gbi_engine){.device = engine->device,
                                   .mode = engine->mode,
                                   .shard_count = count,
                                   .block_size = engine->block_size,
                                   .inbox_capacity = engine->inbox_capacity};
    }
    ring->has_hurry = engine != NULL && engine->hooks->hurry != NULL;
    ring->has_help = engine != NULL && engine->hooks->help != NULL;
    ring->engine_takes_rosters = engine != NULL && engine->hooks->set_roster != NULL &&
                                 (ring->settings.type->habits & picking_habits) != 0;
    ring->is_roster_due = false;
    moored->actor_count = atomic_exchange(&ring->actor_count, moored->actor_count);
    gbi_ring_unlock_shards(ring, moored->berth_count);
    wait_for_visitors(ring, moored->berth_count);
    moored->engine = ring->engine;
    ring->engine = engine;
    ring->most_shards = (uint32_t)gbi_max(ring->most_shards, count);
    gbi_rosters_advance(ring);
}

static gb_status start_engine(gb_ring *ring, const gbi_image *image)
{
    gbi_picker picker = {0};
    gbi_roster roster;
    const uint64_t epoch = atomic_load(&ring->roster_epoch);
    const bool takes_rosters = ring->engine_takes_rosters;
    gb_status status = takes_rosters ? gbi_rosters_for_engine(ring, &picker, &roster) : GB_OK;
    if (status == GB_OK) {
        status = ring->engine->hooks->start(ring->engine, image, takes_rosters ? &roster : NULL);
    }
    gbi_picker_finish(&picker);
    if (status == GB_OK) {
        gbi_rosters_note_handed(ring, epoch);
        ring->starts++;
        gbi_keeper_watch(ring);
    }
    return status;
}

/* Gives the fault that was there, which the caller now owns. */
static gbi_failure *exchange_fault(gb_ring *ring, gbi_failure *fault)
{
    gbi_lock(&ring->lock);
    gbi_failure *before = ring->fault;
    ring->fault = fault;
    ring->has_fault = fault != NULL;
    gbi_unlock(&ring->lock);
    return before;
}

static void keep_counts(gb_ring *ring, gbi_engine *old)
{
    gbi_engine_counts counts = {0};
    old->hooks->count(old, &counts);
    gbi_lock(&ring->lock);
    gbi_counts_add(&ring->past, &counts);
    ring->moves += ring->engine != NULL && ring->engine->device != old->device;
    gbi_unlock(&ring->lock);
}

gb_status gbi_ring_start(gb_ring *ring, gbi_engine *engine, const gbi_image *image)
{
    const uint32_t berth_count = (uint32_t)gbi_max(engine->shard_count, gbi_ring_shard_count(ring));
    mooring moored = {engine, calloc(berth_count, sizeof(gbi_berth)), berth_count,
                      image->actor_count};
    if (moored.berths == NULL) {
        return GBI_NO_MEMORY();
    }
    gb_status status = fill_berths(&moored, image);
    if (status == GB_OK) {
        swap(ring, &moored);
        gbi_failure *fault = exchange_fault(ring, NULL);
        status = start_engine(ring, image);
        if (status != GB_OK) {
            swap(ring, &moored);
            fault = exchange_fault(ring, fault);
        }
        gbi_failure_release(fault);
    }
    if (status == GB_OK && moored.engine != NULL) {
        keep_counts(ring, moored.engine);
        for (uint32_t i = 0; i < berth_count; i++) {
            clear_out(ring, &moored.berths[i], true);
        }
    }
    finish_mooring(&moored);
    return status;
}

gb_status gbi_ring_resume(gb_ring *ring, const gbi_image *image)
{
    gbi_rosters_advance(ring);
    const gb_status status = start_engine(ring, &(gbi_image){.state_bytes = image->state_bytes,
                                                             .mail = image->mail,
                                                             .mail_bytes = image->mail_bytes});
    if (status == GB_OK) {
        return GB_OK;
    }
    if (gbi_tape_of(ring) != NULL || gbi_hint(&ring->has_fault)) {
        gbi_ring_fail(ring, status, false);
        return status;
    }
    gbi_ring_give_up(ring, gb_fail(status, "the '%s' ring has failed: it could not start again: %s",
                                   ring->settings.type->id, gb_last_error()));
    gbi_ring_bury_mail(ring, image, GBI_DEAD_RING_FAILED);
    return gbi_failure_raise(gbi_ring_failure(ring));
}

gbi_engine *gbi_ring_detach(gb_ring *ring)
{
    gbi_engine *engine = ring->engine;
    const uint32_t count = gbi_ring_shard_count(ring);
    gbi_ring_lock_shards(ring, count);
    for (uint32_t i = 0; i < count; i++) {
        ring->shards[i].engine = NULL;
        ring->shards[i].berth.head = NULL;
    }
    gbi_ring_unlock_shards(ring, count);
    wait_for_visitors(ring, count);
    ring->engine = NULL;
    if (engine != NULL) {
        keep_counts(ring, engine);
    }
    return engine;
}

void gbi_ring_give_up(gb_ring *ring, gb_status status)
{
    if (gbi_ring_failure(ring) != NULL) {
        return;
    }
    gbi_failure *failure = gbi_failure_capture(status);
    set_gates(ring, false);
    atomic_store_explicit(&ring->failure, failure, memory_order_release);
    if (status != GB_ERROR_CANCELLED) {
        gbi_log(&ring->context->logger, GBI_LOG_RUNTIME, GB_LOG_ERROR, "%s", failure->sentence);
    }
    for (uint32_t i = 0; i < gbi_ring_shard_count(ring); i++) {
        clear_out(ring, &ring->shards[i].berth, false);
    }
    gbi_desks_wake_all(ring);
    gbi_results_tend(ring, gbi_now_ns());
    gbi_ring_stir(ring);
}

void gbi_ring_fail(gb_ring *ring, gb_status status, bool actors_are_whole)
{
    gbi_failure *fault = gbi_failure_capture(status);
    gbi_lock(&ring->lock);
    ring->are_actors_whole = actors_are_whole && (ring->fault == NULL || ring->are_actors_whole);
    gbi_failure_replace(&ring->fault, fault);
    ring->has_fault = true;
    gbi_unlock(&ring->lock);
    gbi_ring_stir(ring);
    gbi_ring_nudge(ring);
}
