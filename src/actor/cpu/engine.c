/* The CPU's engine: its shape, and the hooks through which a ring runs it. */
#include "actor/cpu/shard.h"

#include <stdlib.h>

/* Each small enough to stay in a core's second-level cache. */
#define INBOX_BYTES (256 * GBI_KIB)
#define PARCELS_BYTES (128 * GBI_KIB)

#define FIRST_TURN_SIZE 16
#define WATCH_NS UINT64_C(2000000)

static gbi_cpu_engine *engine_of(gbi_engine *base)
{
    return (gbi_cpu_engine *)base;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `shard` */
#define EACH_SHARD(shard, engine)                                                                  \
    for (gbi_cpu_shard *shard = (engine)->shards;                                                  \
         (shard) < (engine)->shards + (engine)->base.shard_count; (shard)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- The quick hooks ---- */

static void wake(gbi_engine *base, uint32_t index)
{
    gbi_cpu_shard *shard = &engine_of(base)->shards[index];
    gbi_lock(&shard->lock);
    gbi_shard_signal(shard);
    gbi_unlock(&shard->lock);
}

static void hurry(gbi_engine *base)
{
    const gbi_cpu_engine *engine = engine_of(base);
    EACH_SHARD (shard, engine) {
        const uint32_t head = atomic_load_explicit(&shard->head, memory_order_acquire);
        const uint32_t tail = gbi_shard_tail(engine->ring, shard->index);
        if ((int32_t)(tail - head) <= 0) {
            continue;
        }
        gbi_lock(&shard->lock);
        /* Another thread may have asked for more meanwhile. */
        if (!shard->is_hurried || shard->hurried_until - tail > base->inbox_capacity) {
            shard->hurried_until = tail;
        }
        shard->is_hurried = true;
        if (shard->is_dozing) {
            gbi_shard_signal(shard);
        }
        gbi_unlock(&shard->lock);
    }
}

/* A wait for other work on a bound buffer is no stall, but a stop cannot outwait it for ever. */
static uint64_t stuck_ns(const gbi_cpu_engine *engine, bool counts_holds)
{
    const uint64_t now_ns = gbi_now_ns();
    uint64_t longest_ns = 0;
    EACH_SHARD (shard, engine) {
        if (!counts_holds && atomic_load(&shard->awaits_hold)) {
            continue;
        }
        gbi_lock(&shard->lock);
        longest_ns = gbi_max(longest_ns, gbi_shard_stuck_ns(shard, now_ns));
        gbi_unlock(&shard->lock);
    }
    return longest_ns;
}

static uint64_t peek(const _Atomic uint64_t *count)
{
    return atomic_load_explicit(count, memory_order_relaxed);
}

static void count(gbi_engine *base, gbi_engine_counts *counts)
{
    gbi_cpu_engine *engine = engine_of(base);
    *counts = (gbi_engine_counts){.stuck_ns = stuck_ns(engine, false),
                                  .memory_bytes = sizeof *engine + engine->shared_bytes +
                                                  peek(&engine->letters_bytes)};
    EACH_SHARD (shard, engine) {
        counts->handled += peek(&shard->counts.handled);
        counts->refused += peek(&shard->counts.refused);
        counts->actor_sends += peek(&shard->counts.sends);
        counts->spilled += peek(&shard->counts.spilled);
        counts->expired += peek(&shard->counts.expired);
        counts->launches += peek(&shard->counts.launches);
        counts->memory_bytes += sizeof *shard + base->shard_count * sizeof *shard->outgoing +
                                peek(&shard->counts.table_bytes);
    }
    gbi_lock(&engine->lock);
    counts->is_awake = engine->active_count != 0;
    gbi_unlock(&engine->lock);
}

/* ---- Starting and stopping ---- */

static void remove_actors(gbi_cpu_engine *engine, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        gbi_table_remove(&gbi_shard_for(engine, ids[i])->table, ids[i]);
    }
}

static gb_status add_actor(gbi_cpu_engine *engine, const gbi_image *image, size_t index)
{
    const uint64_t id = image->ids[index];
    gbi_actor_table *table = &gbi_shard_for(engine, id)->table;
    if (gbi_table_find(table, id).entry != NULL) {
        return GBI_FAIL(GB_ERROR_ALREADY_EXISTS, "two actors have the ID %llu",
                        (unsigned long long)id);
    }
    GBI_TRY(gbi_shard_pay_for_actor(gbi_shard_for(engine, id)));
    const gbi_place place = gbi_table_add(table, id);
    if (place.entry == NULL) {
        return GBI_NO_MEMORY();
    }
    gbi_entry_set_age(place.entry, (uint32_t)gbi_min(image->ages[index], GBI_EXPIRY_AGE));
    memcpy(place.state, image->states + index * image->state_bytes, image->state_bytes);
    return GB_OK;
}

/* Each letter goes back to its sender's shard, which posts it before it handles anything. */
static gb_status add_mail(gbi_cpu_engine *engine, const gbi_image *image)
{
    const gbi_letter *letter = NULL;
    GBI_EACH_LETTER (letter, image->mail, image->mail_bytes) {
        if (!gbi_letters_add(engine, &gbi_shard_for(engine, letter->sender)->diverted,
                             letter->sender, &letter->send, letter + 1)) {
            EACH_SHARD (shard, engine) {
                gbi_letters_free(engine, &shard->diverted);
            }
            return GBI_NO_MEMORY();
        }
    }
    return GB_OK;
}

static gb_status load(gbi_cpu_engine *engine, const gbi_image *image)
{
    const uint64_t total = peek(&engine->actor_count) + image->actor_count;
    if (total > engine->settings.max_actors) {
        return GBI_FAIL(GB_ERROR_LIMIT, "%llu actors are more than the ring's `max_actors`, %llu",
                        (unsigned long long)total, (unsigned long long)engine->settings.max_actors);
    }
    EACH_SHARD (shard, engine) {
        gbi_table_expect(&shard->table, total / engine->base.shard_count);
    }
    gb_status status = GB_OK;
    size_t added = 0;
    while (added < image->actor_count && (status = add_actor(engine, image, added)) == GB_OK) {
        added++;
    }
    if (status == GB_OK) {
        status = add_mail(engine, image);
    }
    if (status != GB_OK) {
        remove_actors(engine, image->ids, added);
        return status;
    }
    atomic_store_explicit(&engine->actor_count, total, memory_order_relaxed);
    return GB_OK;
}

static gb_status start(gbi_engine *base, const gbi_image *image, const gbi_roster *roster)
{
    (void)roster;
    gbi_cpu_engine *engine = engine_of(base);
    GBI_TRY(load(engine, image));
    /* One shard can wake any other, so look at them all before the first is let go. */
    bool has_work[GBI_MAX_SHARDS] = {0};
    EACH_SHARD (shard, engine) {
        atomic_store_explicit(&shard->counts.table_bytes, gbi_table_bytes(&shard->table),
                              memory_order_relaxed);
        has_work[shard->index] = shard->diverted.size_bytes != 0;
    }
    atomic_store(&engine->is_diverting, false);
    EACH_SHARD (shard, engine) {
        const uint32_t head = atomic_load_explicit(&shard->head, memory_order_acquire);
        if (has_work[shard->index] || !gbi_shard_wake_at(engine->ring, shard->index, head + 1)) {
            wake(base, shard->index);
        }
    }
    return GB_OK;
}

/* Signals the shards that are active, or all that have threads. */
static void rouse(const gbi_cpu_engine *engine, bool even_if_asleep)
{
    EACH_SHARD (shard, engine) {
        gbi_lock(&shard->lock);
        if (shard->is_active || (even_if_asleep && shard->has_thread)) {
            gbi_shard_signal(shard);
        }
        gbi_unlock(&shard->lock);
    }
}

static gb_status fail_as_stuck(const gbi_cpu_engine *engine)
{
    return GBI_FAIL(GB_ERROR_TIMEOUT,
                    "a handler of '%s' has run, or waited for a bound buffer, for longer than "
                    "`rings.stall_time`",
                    engine->settings.type->id);
}

/* Only an active shard can make another active, so once none is, none will be. */
static gb_status await_sleep(gbi_cpu_engine *engine)
{
    for (;;) {
        gbi_lock(&engine->lock);
        if (engine->active_count != 0) {
            gbi_condition_wait(&engine->fell_asleep, &engine->lock, gbi_deadline_ns(WATCH_NS));
        }
        const bool is_asleep = engine->active_count == 0;
        gbi_unlock(&engine->lock);
        if (is_asleep) {
            return GB_OK;
        }
        if (stuck_ns(engine, true) > engine->settings.stall_time_ns) {
            return fail_as_stuck(engine);
        }
    }
}

static gb_status copy_diverted(const gbi_cpu_engine *engine, gbi_image *image)
{
    EACH_SHARD (shard, engine) {
        const gbi_letter *letter = NULL;
        GBI_EACH_LETTER (letter, shard->diverted.bytes, shard->diverted.size_bytes) {
            GBI_TRY(gbi_image_add_letter(image, letter->sender, &letter->send, letter + 1));
        }
    }
    return GB_OK;
}

static gb_status stop(gbi_engine *base, gbi_image *image)
{
    gbi_cpu_engine *engine = engine_of(base);
    const size_t earlier_bytes = image->mail_bytes;
    atomic_store(&engine->is_diverting, true);
    rouse(engine, false);
    gb_status status = await_sleep(engine);
    if (status == GB_OK) {
        status = copy_diverted(engine, image);
    }
    if (status != GB_OK) {
        image->mail_bytes = earlier_bytes;
        atomic_store(&engine->is_diverting, false);
        rouse(engine, true);
        return status;
    }
    EACH_SHARD (shard, engine) {
        gbi_letters_free(engine, &shard->diverted);
    }
    return GB_OK;
}

static gb_status copy_actors(gbi_engine *base, gbi_image *image)
{
    const gbi_cpu_engine *engine = engine_of(base);
    GBI_TRY(gbi_image_reserve(image, image->actor_count + peek(&engine->actor_count)));
    EACH_SHARD (shard, engine) {
        for (uint32_t slot = 0; slot < shard->table.slots_used; slot++) {
            const gbi_place place = gbi_table_at(&shard->table, slot);
            const uint32_t age = gbi_entry_age(place.entry);
            if (age != GBI_VACANT_AGE) {
                GBI_TRY(gbi_image_add_actor(image, gbi_entry_id(place.entry), (uint8_t)age,
                                            place.state));
            }
        }
    }
    return GB_OK;
}

/* Slabs come one at a time in any case, so this only spares the buckets their doublings. */
static gb_status reserve(gbi_engine *base, uint64_t actor_count)
{
    EACH_SHARD (shard, engine_of(base)) {
        atomic_store_explicit(&shard->expected_actors, actor_count / base->shard_count,
                              memory_order_relaxed);
    }
    return GB_OK;
}

/* ---- Ending ---- */

void gbi_cpu_engine_disown(gbi_cpu_engine *engine)
{
    gbi_lock(&engine->lock);
    const bool is_last = --engine->owner_count == 0;
    gbi_unlock(&engine->lock);
    if (!is_last) {
        return;
    }
    for (uint32_t i = 0; engine->shards != NULL && i < engine->base.shard_count; i++) {
        gbi_cpu_shard *shard = &engine->shards[i];
        gbi_shard_free_mail(shard);
        gbi_table_clear(&shard->table);
        free(shard->cx.around.sends);
        gbi_condition_finish(&shard->changed);
        gbi_mutex_finish(&shard->lock);
    }
    gbi_pages_free(engine->shared, engine->shared_bytes);
    free(engine->shards);
    free((gbi_inbox *)engine->base.inboxes);
    gbi_condition_finish(&engine->fell_asleep);
    gbi_mutex_finish(&engine->lock);
    free(engine);
}

/* Joins the shard's thread, or else abandons it in its handler, and gives false. */
static bool end_thread(gbi_cpu_shard *shard)
{
    gbi_cpu_engine *engine = shard->engine;
    /* The least wait is what gbi_shard_leave_handler relies on. */
    const uint64_t earliest_ns = gbi_deadline_ns(WATCH_NS);
    gbi_lock(&shard->lock);
    while (shard->has_thread && !shard->has_left && !shard->is_abandoned) {
        gbi_condition_wait(&shard->changed, &shard->lock, gbi_deadline_ns(WATCH_NS));
        const uint64_t now_ns = gbi_now_ns();
        shard->is_abandoned = now_ns >= earliest_ns &&
                              gbi_shard_stuck_ns(shard, now_ns) > engine->settings.stall_time_ns &&
                              atomic_load_explicit(&shard->is_in_handler, memory_order_acquire);
    }
    const bool has_left = shard->has_left;
    const bool is_abandoned = shard->is_abandoned;
    if (is_abandoned) {
        gbi_lock(&engine->lock);
        engine->owner_count++;
        gbi_unlock(&engine->lock);
        gbi_thread_detach(shard->thread);
    }
    gbi_unlock(&shard->lock);
    if (has_left) {
        gbi_thread_join(shard->thread);
    }
    return !is_abandoned;
}

static gb_status destroy(gbi_engine *base)
{
    gbi_cpu_engine *engine = engine_of(base);
    atomic_store(&engine->is_ending, true);
    rouse(engine, true);
    stuck_ns(engine, false); /* so that all stuck shards use up the stall time together */
    bool has_ended = true;
    EACH_SHARD (shard, engine) {
        has_ended &= end_thread(shard);
    }
    EACH_SHARD (shard, engine) {
        gbi_shard_abandon_mail(shard);
        if (shard->is_abandoned) {
            gbi_hold_abandon(shard->hold);
        } else {
            gbi_shard_release_hold(shard);
        }
        gbi_picker_finish(&shard->picker);
        gbi_shard_refund(shard);
        gbi_seat_finish(&shard->seat);
    }
    const gb_status status = has_ended ? GB_OK : fail_as_stuck(engine);
    gbi_cpu_engine_disown(engine);
    return status;
}

/* ---- Making one ---- */

static uint32_t floor_power_of_two(uint64_t value)
{
    return 1U << (63 - __builtin_clzll(value));
}

static void choose_shape(gbi_cpu_engine *engine)
{
    const gbi_ring_settings *settings = &engine->settings;
    const gbi_actor_type *type = settings->type;
    gbi_engine *base = &engine->base;
    /* Senders need a core too, unless the policy has already left one. */
    const uint32_t cores = gbi_cpu_count();
    const uint64_t threads =
        gbi_min(settings->scheduler->context->cpu_workers.max_threads, gbi_max(cores - 1, 1));
    base->shard_count =
        settings->grid_size != 0 ? settings->grid_size : (uint32_t)gbi_min(threads, GBI_MAX_SHARDS);
    engine->has_spare_core = base->shard_count < cores;
    base->block_size = 1;
    base->inbox_stride_bytes = (uint32_t)gbi_align_up(
        GBI_RECORD_HEADER_BYTES + gbi_max(type->max_message_bytes, 1), sizeof(gbi_record));
    base->inbox_capacity =
        settings->queue_capacity != 0
            ? settings->queue_capacity
            : floor_power_of_two(gbi_max(INBOX_BYTES / base->inbox_stride_bytes, 512));
    base->parcel_stride_bytes = (uint32_t)gbi_align_up(type->state_bytes, 64);
    base->parcel_count = (uint32_t)gbi_max(PARCELS_BYTES / base->parcel_stride_bytes, 8);
    engine->queue_bytes =
        base->inbox_capacity * (sizeof(gbi_letter) + gbi_align_up(type->max_message_bytes, 8));
}

static void *allocate_apart(size_t size_bytes)
{
    const size_t padded_bytes = gbi_align_up(size_bytes + 1, GBI_APART_BYTES);
    void *memory = aligned_alloc(GBI_APART_BYTES, padded_bytes);
    return memory != NULL ? memset(memory, 0, padded_bytes) : NULL;
}

/* False if memory ran out, which still leaves it fit to be freed. */
static bool init_shard(gbi_cpu_engine *engine, uint32_t index, uint8_t *slots)
{
    const gbi_actor_type *type = engine->settings.type;
    gbi_cpu_shard *shard = &engine->shards[index];
    shard->engine = engine;
    shard->index = index;
    shard->slots = slots;
    shard->position = GBI_FIRST_POSITION;
    atomic_init(&shard->head, GBI_FIRST_POSITION);
    /* In fresh pages only this position would look ready. The others stay untouched until used. */
    gbi_shard_slot(shard, 0)->tag = GBI_FIRST_POSITION - engine->base.inbox_capacity;
    shard->turn_size = FIRST_TURN_SIZE;
    gbi_mutex_init(&shard->lock);
    gbi_condition_init(&shard->changed);
    gbi_table_init(&shard->table, type->state_bytes, type->alignment_bytes);
    shard->cx = (gb_context){
        .around = {.sends = allocate_apart((size_t)type->max_sends * gbi_send_stride(type)),
                   .max_sends = type->max_sends,
                   .send_stride_bytes = gbi_send_stride(type)},
        .user = type->user,
        .shard = shard};
    shard->outgoing = allocate_apart(engine->base.shard_count * sizeof *shard->outgoing);
    shard->addressees = allocate_apart(engine->base.shard_count * sizeof *shard->addressees);
    return shard->cx.around.sends != NULL && shard->outgoing != NULL && shard->addressees != NULL;
}

static gb_status build(gbi_cpu_engine *engine)
{
    gbi_engine *base = &engine->base;
    if (engine->settings.type->is_portable) {
        const gbi_cpu_handlers *handlers = NULL;
        GBI_TRY(gbi_actor_type_load_handlers(engine->settings.type, &handlers));
        engine->handle = handlers->handle;
    }
    choose_shape(engine);
    const size_t inbox_bytes =
        gbi_align_up((size_t)base->inbox_capacity * base->inbox_stride_bytes, GBI_APART_BYTES);
    engine->shared_bytes =
        base->shard_count * inbox_bytes + (size_t)base->parcel_count * base->parcel_stride_bytes;
    engine->shared = gbi_pages_allocate(engine->shared_bytes);
    gbi_inbox *inboxes = allocate_apart(base->shard_count * sizeof *inboxes);
    base->inboxes = inboxes;
    if (engine->shared == NULL || inboxes == NULL) {
        return GBI_NO_MEMORY();
    }
    base->parcels = engine->shared + base->shard_count * inbox_bytes;
    engine->shards = allocate_apart(base->shard_count * sizeof *engine->shards);
    if (engine->shards == NULL) {
        return GBI_NO_MEMORY();
    }
    bool is_whole = true;
    for (uint32_t i = 0; i < base->shard_count; i++) {
        is_whole &= init_shard(engine, i, engine->shared + i * inbox_bytes);
        inboxes[i] = (gbi_inbox){engine->shards[i].slots, &engine->shards[i].head};
    }
    return is_whole ? GB_OK : GBI_NO_MEMORY();
}

gb_status gbi_cpu_engine_create(gb_ring *ring, const gbi_ring_settings *settings,
                                gbi_engine **engine)
{
    gbi_cpu_engine *made = allocate_apart(sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    const bool is_batched = settings->mode == GB_RING_MODE_BATCHED;
    made->hooks = (gbi_engine_hooks){.wake = wake,
                                     .hurry = is_batched ? hurry : NULL,
                                     .count = count,
                                     .start = start,
                                     .stop = stop,
                                     .copy_actors = copy_actors,
                                     .reserve = reserve,
                                     .destroy = destroy};
    gbi_lock(&settings->scheduler->context->lock);
    made->base = (gbi_engine){.hooks = &made->hooks,
                              .device = settings->scheduler->devices->all[0],
                              .mode = is_batched ? GB_RING_MODE_BATCHED : GB_RING_MODE_RESIDENT};
    gbi_unlock(&settings->scheduler->context->lock);
    made->ring = ring;
    made->settings = *settings;
    made->owner_count = 1;
    gbi_mutex_init(&made->lock);
    gbi_condition_init(&made->fell_asleep);
    const gb_status status = build(made);
    if (status != GB_OK) {
        gbi_cpu_engine_disown(made);
        return status;
    }
    EACH_SHARD (shard, made) {
        gbi_seat_init(&shard->seat, settings->lobby, settings->owner, made->base.device->card,
                      gbi_shard_notice_seat);
    }
    *engine = &made->base;
    return GB_OK;
}
