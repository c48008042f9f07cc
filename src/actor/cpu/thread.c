/* A CPU shard's thread: when it works, spins and sleeps. */
#include "actor/cpu/shard.h"

#include <stdio.h>

/* A turn's length bounds how long the inbox waits for the mail, the mail for the inbox, and other
 * shards for what this one has sent. */
#define MOST_TURN_SIZE 256
#define TURN_NS UINT64_C(200000)

#define SHORTEST_LINGER_NS 250
#define LONGEST_LINGER_NS 4000
#define POLLS_BETWEEN_CHECKS 64
#define YIELD_AFTER_NS 5000
#define CROWDED_SPIN_NS 60000 /* long enough for a sender that was asleep to wake and send */
#define PUSHBACK_NS 50000
#define HOLD_CHECK_NS 2000000

/* An asker's next message comes within this. A longer gap is not charged, and keeps no seat that
 * is wanted. */
#define BRIEF_GAP_NS 20000

/* ---- Bound buffers ---- */

void gbi_shard_release_hold(gbi_cpu_shard *shard)
{
    gbi_hold_release(shard->hold);
    shard->hold = NULL;
}

gb_status gbi_shard_renew_hold(gbi_cpu_shard *shard)
{
    const gbi_cpu_engine *engine = shard->engine;
    const gbi_ring_settings *settings = &engine->settings;
    gbi_held_buffer buffers[GB_MAX_BOUND_BUFFERS];
    for (uint32_t i = 0; i < settings->buffer_count; i++) {
        buffers[i] = (gbi_held_buffer){settings->buffers[i], GB_READ};
    }
    const gbi_hold_desc desc = {.device = engine->base.device,
                                .buffers = buffers,
                                .buffer_count = settings->buffer_count,
                                .user = shard->engine};
    gbi_shard_release_hold(shard);
    GBI_TRY(gbi_hold_request(settings->scheduler, &desc, &shard->hold));
    gbi_shard_post(shard);
    atomic_store(&shard->awaits_hold, true);
    /* The writer that it waits for may need its seat. */
    const bool stands = shard->seat.is_engaged && gbi_hold_wait(shard->hold, 0) == GB_NOT_READY;
    if (stands) {
        gbi_seat_leave(&shard->seat);
    }
    gb_status status = GB_NOT_READY;
    while (status == GB_NOT_READY) {
        status = gbi_is_set(&engine->is_ending) ? GB_ERROR_CANCELLED
                                                : gbi_hold_wait(shard->hold, HOLD_CHECK_NS);
    }
    if (stands) {
        gbi_seat_stand(&shard->seat);
    }
    gbi_count_up(&shard->counts.turns, 1);
    atomic_store(&shard->awaits_hold, false);
    if (status != GB_OK) {
        gbi_shard_release_hold(shard);
        return status;
    }
    for (uint32_t i = 0; i < settings->buffer_count; i++) {
        const gb_value *value = &gbi_hold_values(shard->hold)[i];
        shard->cx.around.bound[i] =
            (gbi_bound_buffer){value->size_bytes != 0 ? value->data : NULL, value->size_bytes};
    }
    return GB_OK;
}

static void yield_hold(gbi_cpu_shard *shard)
{
    if (shard->hold != NULL && gbi_hold_is_wanted(shard->hold)) {
        gbi_shard_release_hold(shard);
    }
}

/* ---- Sharing the CPU ---- */

void gbi_shard_notice_seat(gbi_seat *seat)
{
    gbi_cpu_shard *shard = GBI_CONTAINER(seat, gbi_cpu_shard, seat);
    gbi_lock(&shard->lock);
    shard->has_seat_news = true;
    gbi_condition_wake_all(&shard->changed);
    gbi_unlock(&shard->lock);
}

static void await_seat_news(gbi_cpu_shard *shard, uint64_t deadline_ns)
{
    gbi_lock(&shard->lock);
    shard->is_dozing = true;
    while (!shard->has_seat_news && !gbi_is_set(&shard->engine->is_ending) &&
           gbi_condition_wait(&shard->changed, &shard->lock, deadline_ns)) {
    }
    shard->has_seat_news = false;
    shard->is_dozing = false;
    gbi_unlock(&shard->lock);
}

static bool has_work(const gbi_cpu_shard *shard)
{
    return gbi_shard_has_record(shard) || gbi_shard_has_mail(shard) ||
           (shard->diverted.size_bytes != 0 && !gbi_is_set(&shard->engine->is_diverting));
}

/* Sees that it is within a stretch, unless it has nothing to do or is ending. `*timed_from_ns` is
 * moved past any wait. */
static bool keep_seat(gbi_cpu_shard *shard, uint64_t *timed_from_ns)
{
    if (!has_work(shard)) {
        *timed_from_ns = 0;
        yield_hold(shard);
        return false;
    }
    if (gbi_now_ns() < shard->seat.ends_ns) {
        return true;
    }
    for (uint64_t retry_ns = 0; !gbi_seat_claim(&shard->seat, &retry_ns);) {
        gbi_shard_release_hold(shard); /* or a writer would wait at this ring's priority */
        await_seat_news(shard, retry_ns);
        if (gbi_is_set(&shard->engine->is_ending)) {
            return false;
        }
    }
    *timed_from_ns = shard->seat.began_ns;
    return true;
}

/* It has had nothing to do from `since_ns`, of which the part to `*counted_ns` is accounted for.
 * False if others want its core. */
static bool idle_in_seat(gbi_seat *seat, uint64_t since_ns, uint64_t now_ns, uint64_t *counted_ns)
{
    if (!seat->is_engaged || now_ns - since_ns < BRIEF_GAP_NS) {
        return true;
    }
    seat->idle_ns += now_ns - gbi_max(since_ns, *counted_ns);
    *counted_ns = now_ns;
    const bool is_wanted = gbi_seat_is_recalled(seat);
    if (is_wanted || now_ns >= seat->ends_ns) {
        gbi_seat_leave(seat);
    }
    return !is_wanted;
}

/* ---- Working ---- */

/* Mail that piles up is the only sign that the host sends too fast, so the inbox then gets a
 * smaller share. It fills, and pushes the senders back, before handlers' letters are lost. */
static uint32_t inbox_share(const gbi_cpu_shard *shard, bool *is_cut)
{
    const gbi_cpu_engine *engine = shard->engine;
    const int64_t spilled = atomic_load_explicit(&engine->spilled_bytes, memory_order_relaxed);
    const uint64_t quarter_bytes = engine->settings.spill_limit_bytes / 4;
    *is_cut = spilled > 0 && (uint64_t)spilled > 2 * quarter_bytes;
    const uint32_t share = !*is_cut                                ? shard->turn_size
                           : (uint64_t)spilled > 3 * quarter_bytes ? 1
                                                                   : shard->turn_size / 8;
    return (uint32_t)gbi_max(1, gbi_min(share, engine->base.inbox_capacity / 4));
}

/* Fits the size of turns to the handlers. A run of full turns is timed from one end to the next. */
static void pace(gbi_cpu_shard *shard, bool was_full, uint32_t done, uint64_t *last_end_ns)
{
    const uint64_t now_ns = was_full ? gbi_now_ns() : 0;
    if (was_full && *last_end_ns != 0) {
        const uint64_t fitting = done * TURN_NS / (now_ns - *last_end_ns + 1);
        shard->turn_size = (uint32_t)gbi_max(1, gbi_min(fitting, MOST_TURN_SIZE));
    }
    *last_end_ns = now_ns;
}

/* Gives a stream of tells time to get ahead. Looking at once would take each cache line from the
 * sender while it is still writing there. */
static void linger(const gbi_cpu_shard *shard, uint64_t duration_ns)
{
    const uint64_t end_ns = gbi_now_ns() + duration_ns;
    while (!gbi_shard_has_mail(shard) && gbi_now_ns() < end_ns) {
        gbi_relax();
    }
}

typedef struct rhythm {
    uint64_t last_end_ns;
    uint64_t linger_ns;
} rhythm;

/* False if there was nothing to do. */
static bool take_turn(gbi_cpu_shard *shard, rhythm *beat)
{
    const gbi_cpu_engine *engine = shard->engine;
    if (gbi_seat_is_needed(&shard->seat) && !keep_seat(shard, &beat->last_end_ns)) {
        return false;
    }
    shard->is_diverting = gbi_is_set(&engine->is_diverting);
    if (shard->diverted.size_bytes != 0 && !shard->is_diverting) {
        gbi_shard_post_diverted(shard);
    }
    bool is_cut = false;
    const uint32_t share = inbox_share(shard, &is_cut);
    const uint32_t records = gbi_shard_run_inbox(shard, share);
    const uint32_t letters = !shard->is_cut_off && gbi_shard_has_mail(shard)
                                 ? gbi_shard_run_mail(shard, shard->turn_size)
                                 : 0;
    if (shard->is_cut_off) {
        return true;
    }
    if (shard->addressee_count != 0) {
        gbi_shard_post(shard);
    }
    yield_hold(shard);
    gbi_count_up(&shard->counts.turns, 1);
    pace(shard, (records >= share && !is_cut) || letters >= shard->turn_size,
         (uint32_t)gbi_max(records, letters), &beat->last_end_ns);
    if (is_cut && records != 0 && letters == 0) {
        gbi_sleep_ns(PUSHBACK_NS);
    } else if (records == 0 || !shard->is_told || engine->base.mode != GB_RING_MODE_RESIDENT) {
        beat->linger_ns = 0;
    } else if (records < share) {
        beat->linger_ns = gbi_min(2 * beat->linger_ns + SHORTEST_LINGER_NS, LONGEST_LINGER_NS);
        linger(shard, beat->linger_ns);
    }
    return records + letters != 0;
}

/* ---- Waiting ---- */

static bool is_called_off(const gbi_cpu_engine *engine)
{
    return gbi_is_set(&engine->is_diverting) || gbi_is_set(&engine->is_ending);
}

/* The caller has the lock. */
static bool must_go_on(gbi_cpu_shard *shard, uint32_t last_position)
{
    shard->is_hurried = shard->is_hurried && (int32_t)(shard->hurried_until - shard->position) > 0;
    return shard->is_hurried || gbi_shard_has_mail(shard) || shard->diverted.size_bytes != 0 ||
           is_called_off(shard->engine) ||
           gbi_record_is_ready(gbi_shard_slot(shard, last_position), last_position);
}

/* Waits, still active, until the inbox has `count` records or there is other reason to go on. */
static void doze(gbi_cpu_shard *shard, uint32_t count, uint64_t timeout_ns)
{
    if (!gbi_shard_wake_at(shard->engine->ring, shard->index, shard->position + count)) {
        return;
    }
    const uint64_t deadline_ns = gbi_deadline_ns(timeout_ns);
    gbi_lock(&shard->lock);
    shard->is_dozing = true;
    while (!must_go_on(shard, shard->position + count - 1) &&
           gbi_condition_wait(&shard->changed, &shard->lock, deadline_ns)) {
    }
    shard->is_dozing = false;
    shard->seen_at_ns = 0;
    gbi_unlock(&shard->lock);
}

/* Linux often wakes a thread on its waker's core, where each would spin in the other's way. */
static void leave_wakers_core(gbi_cpu_shard *shard)
{
    gbi_lock(&shard->lock);
    const int processor = shard->waker_processor;
    shard->waker_processor = -1;
    gbi_unlock(&shard->lock);
    if (shard->engine->has_spare_core) {
        gbi_thread_avoid(processor);
    }
}

/* True if work came within the idle time. */
static bool spin(gbi_cpu_shard *shard)
{
    const uint64_t idle_time_ns = shard->engine->settings.idle_time_ns;
    const uint32_t position = shard->position;
    const gbi_record *record = gbi_shard_slot(shard, position);
    uint64_t counted_ns = 0;
    for (uint64_t start_ns = 0; idle_time_ns != 0 && !is_called_off(shard->engine);) {
        for (int i = 0; i < POLLS_BETWEEN_CHECKS; i++) {
            if (gbi_record_is_ready(record, position) || gbi_is_set(&shard->has_mail)) {
                return true;
            }
            gbi_relax();
        }
        const uint64_t now_ns = gbi_now_ns();
        start_ns = start_ns != 0 ? start_ns : now_ns;
        if (!idle_in_seat(&shard->seat, start_ns, now_ns, &counted_ns) ||
            now_ns - start_ns >= idle_time_ns) {
            break;
        }
        yield_hold(shard);
        gbi_count_up(&shard->counts.turns, 1);
        /* Whoever is to send may be waiting for this core. */
        if (now_ns - start_ns >= YIELD_AFTER_NS && !gbi_thread_yield_if_cheap(now_ns) &&
            now_ns - start_ns >= CROWDED_SPIN_NS) {
            gbi_shard_release_hold(shard);
            gbi_seat_leave(&shard->seat);
            doze(shard, 1, idle_time_ns - (now_ns - start_ns));
            leave_wakers_core(shard);
            return gbi_shard_has_record(shard) || gbi_shard_has_mail(shard);
        }
    }
    return false;
}

static void set_active(gbi_cpu_shard *shard, bool is_active)
{
    gbi_cpu_engine *engine = shard->engine;
    shard->is_active = is_active;
    shard->seen_at_ns = 0;
    gbi_lock(&engine->lock);
    engine->active_count = is_active ? engine->active_count + 1 : engine->active_count - 1;
    if (engine->active_count == 0) {
        gbi_condition_wake_all(&engine->fell_asleep);
    }
    gbi_unlock(&engine->lock);
}

static void put_away(gbi_cpu_shard *shard)
{
    gbi_shard_release_hold(shard);
    gbi_seat_leave(&shard->seat);
    gbi_picker_finish(&shard->picker);
    gbi_shard_trim_mail(shard);
    if (shard->table.count == 0 && shard->table.slab_count > 1) {
        gbi_table_clear(&shard->table);
        gbi_shard_refund(shard);
        atomic_store_explicit(&shard->counts.table_bytes, 0, memory_order_relaxed);
    }
}

static void sleep_until_signalled(gbi_cpu_shard *shard)
{
    put_away(shard);
    if (!gbi_shard_wake_at(shard->engine->ring, shard->index, shard->position + 1)) {
        return;
    }
    gbi_lock(&shard->lock);
    if (!shard->is_signalled) {
        set_active(shard, false);
    }
    while (!shard->is_signalled) {
        gbi_condition_wait(&shard->changed, &shard->lock, GB_WAIT_FOREVER);
    }
    shard->is_signalled = false;
    gbi_unlock(&shard->lock);
}

/* ---- The thread ---- */

/* From one sleep to the next: a lease, or a dispatch. */
static void work(gbi_cpu_shard *shard)
{
    const gbi_cpu_engine *engine = shard->engine;
    const gbi_ring_settings *settings = &engine->settings;
    const bool is_resident = engine->base.mode == GB_RING_MODE_RESIDENT;
    const bool has_record = gbi_shard_has_record(shard);
    if (!has_record && !gbi_shard_has_mail(shard) && shard->diverted.size_bytes == 0) {
        return;
    }
    if (is_resident) {
        leave_wakers_core(shard);
    } else if (has_record && settings->batch_size > 1) {
        doze(shard, (uint32_t)gbi_min(settings->batch_size, engine->base.inbox_capacity),
             settings->batch_delay_ns);
    }
    gbi_count_up(&shard->counts.launches, 1);
    rhythm beat = {0};
    while (!gbi_is_set(&engine->is_ending) &&
           (take_turn(shard, &beat) || gbi_shard_has_mail(shard) || (is_resident && spin(shard)))) {
    }
}

static void run_thread(void *user)
{
    gbi_cpu_shard *shard = user;
    gbi_cpu_engine *engine = shard->engine;
    gbi_own_ring = engine->ring;
    for (work(shard); !gbi_is_set(&engine->is_ending); work(shard)) {
        sleep_until_signalled(shard);
    }
    gbi_own_ring = NULL;
    if (shard->is_cut_off) {
        gbi_cpu_engine_disown(engine);
        return;
    }
    gbi_lock(&shard->lock);
    shard->has_left = true;
    gbi_condition_wake_all(&shard->changed);
    gbi_unlock(&shard->lock);
}

/* If the system refuses, the shard is stuck, and each look at that tries again. */
static void start_thread(gbi_cpu_shard *shard)
{
    const gbi_cpu_engine *engine = shard->engine;
    if (!shard->has_thread && !gbi_is_set(&engine->is_ending)) {
        char name[24];
        snprintf(name, sizeof name, "gb-shard-%u", shard->index);
        shard->has_thread =
            gbi_thread_start(name, &engine->settings.scheduler->context->thread_model, run_thread,
                             shard, &shard->thread) == GB_OK;
    }
}

void gbi_shard_signal(gbi_cpu_shard *shard)
{
    shard->is_signalled = true;
    if (!shard->is_active) {
        set_active(shard, true);
    } else if (!shard->is_dozing) {
        return;
    }
    shard->waker_processor = gbi_thread_processor();
    start_thread(shard);
    gbi_condition_wake_all(&shard->changed);
}

uint64_t gbi_shard_stuck_ns(gbi_cpu_shard *shard, uint64_t now_ns)
{
    if (!shard->is_active || shard->is_dozing || shard->has_left) {
        return 0;
    }
    start_thread(shard);
    /* A thread that is only waiting for a processor has not stalled. */
    if (shard->has_thread && !shard->is_in_handler && !shard->awaits_hold) {
        shard->seen_at_ns = 0;
        return 0;
    }
    const uint64_t progress = atomic_load_explicit(&shard->counts.handled, memory_order_relaxed) +
                              atomic_load_explicit(&shard->counts.turns, memory_order_relaxed);
    if (shard->seen_at_ns == 0 || progress != shard->seen_progress) {
        shard->seen_progress = progress;
        shard->seen_at_ns = now_ns;
    }
    return now_ns - gbi_min(now_ns, shard->seen_at_ns);
}

bool gbi_shard_find_if_abandoned(gbi_cpu_shard *shard)
{
    gbi_lock(&shard->lock);
    shard->is_cut_off = shard->is_abandoned;
    gbi_unlock(&shard->lock);
    return shard->is_cut_off;
}
