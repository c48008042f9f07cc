/* Does what a CPU shard's records and letters ask, a turn's worth at a time. */
#include "actor/cpu/shard.h"

/* A record of the inbox, or a letter. */
typedef struct errand {
    uint32_t request;
    uint32_t kind;
    uint32_t token;
    uint64_t id;
    const uint64_t *sender; /* NULL for the host */
    const void *payload;
} errand;

/* ---- Births and deaths ---- */

static bool count_in(gbi_cpu_engine *engine)
{
    uint64_t count = atomic_load_explicit(&engine->actor_count, memory_order_relaxed);
    while (count < engine->settings.max_actors) {
        if (atomic_compare_exchange_weak_explicit(&engine->actor_count, &count, count + 1,
                                                  memory_order_relaxed, memory_order_relaxed)) {
            return true;
        }
    }
    return false;
}

static gb_status spawn(gbi_cpu_shard *shard, uint64_t id, const void *state, gbi_place *place)
{
    gbi_cpu_engine *engine = shard->engine;
    GBI_TRY(gbi_shard_pay_for_actor(shard));
    if (!count_in(engine)) {
        return GB_ERROR_LIMIT;
    }
    if (atomic_load_explicit(&shard->expected_actors, memory_order_relaxed) != 0) {
        gbi_table_expect(&shard->table, atomic_exchange_explicit(&shard->expected_actors, 0,
                                                                 memory_order_relaxed));
    }
    *place = gbi_table_add(&shard->table, id);
    if (place->entry == NULL) {
        atomic_fetch_sub_explicit(&engine->actor_count, 1, memory_order_relaxed);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    memcpy(place->state, state, engine->settings.type->state_bytes);
    atomic_store_explicit(&shard->counts.table_bytes, gbi_table_bytes(&shard->table),
                          memory_order_relaxed);
    gbi_ring_note_birth(engine->ring, shard->index, id);
    return GB_OK;
}

static void release(gbi_cpu_shard *shard, uint64_t id)
{
    gbi_table_remove(&shard->table, id);
    atomic_fetch_sub_explicit(&shard->engine->actor_count, 1, memory_order_relaxed);
    gbi_ring_note_death(shard->engine->ring, shard->index, id);
}

/* ---- Calling handlers ---- */

static inline bool has_buffers(const gbi_cpu_shard *shard)
{
    return shard->engine->settings.buffer_count == 0 ||
           (shard->hold != NULL && !gbi_hold_is_wanted(shard->hold));
}

/* Call it after seeing the work, so that the handlers see what was written before that was sent. */
static inline gb_status hold_buffers(gbi_cpu_shard *shard)
{
    return has_buffers(shard) ? GB_OK : gbi_shard_renew_hold(shard);
}

static void follow_up(gbi_cpu_shard *shard)
{
    const gbi_frame *frame = &shard->cx.frame;
    gbi_shard_route_sends(shard);
    if (frame->flags & GBI_FRAME_REFUSED) {
        gbi_count_up(&shard->counts.refused, 1);
    }
    if (frame->flags & GBI_FRAME_RELEASES) {
        release(shard, frame->self);
    }
}

/* Afterwards the shard may be cut off, and must then touch nothing of the ring's. */
static inline __attribute__((always_inline)) void call(gbi_cpu_shard *shard, uint64_t id,
                                                       void *state, uint32_t kind,
                                                       const void *message, uint32_t token)
{
    const gbi_cpu_engine *engine = shard->engine;
    const gbi_handler *handler = &engine->settings.type->handlers[kind];
    const gb_handler_function function = handler->function;
    gb_context *cx = &shard->cx;
    cx->frame = (gbi_frame){.self = id};
    cx->token = token;
    memset(shard->reply, 0, 16);
    if (handler->reply_bytes > 16) {
        memset(shard->reply, 0, handler->reply_bytes);
    }
    gbi_shard_enter_handler(shard);
    if (function != NULL) {
        function(cx, state, message, shard->reply);
    } else {
        engine->handle(&cx->frame, kind, state, message, shard->reply, &cx->around);
    }
    if (!gbi_shard_leave_handler(shard)) {
        return;
    }
    gbi_count_up(&shard->counts.handled, 1);
    if ((cx->frame.flags | cx->frame.send_count) != 0) {
        follow_up(shard);
    }
    if (cx->token != GBI_NO_TOKEN) {
        const bool is_refused = cx->frame.flags & GBI_FRAME_REFUSED;
        gbi_ring_answer(engine->ring, token, is_refused ? GB_ERROR_HANDLER : GB_OK, cx->frame.code,
                        is_refused ? NULL : shard->reply);
    }
}

static void answer(const gbi_cpu_shard *shard, uint32_t token, gb_status status, const void *reply)
{
    if (token != GBI_NO_TOKEN) {
        gbi_ring_answer(shard->engine->ring, token, status, 0, reply);
    }
}

static void report_dead(const gbi_cpu_shard *shard, const errand *e, enum gbi_dead_cause cause)
{
    const gbi_cpu_engine *engine = shard->engine;
    const gbi_send send = {.target = e->id,
                           .kind = (uint16_t)e->kind,
                           .size_bytes =
                               (uint16_t)engine->settings.type->handlers[e->kind].message_bytes,
                           .route = e->request == GBI_DO_MESSAGE ? GBI_ROUTE_DIRECT : GBI_ROUTE_ALL,
                           .port = GBI_NO_PORT};
    gbi_ring_take_dead(engine->ring, cause, e->sender, &send, e->payload);
}

static enum gbi_dead_cause cause_without_buffers(const gbi_cpu_shard *shard)
{
    return gbi_is_set(&shard->engine->is_ending) ? GBI_DEAD_RING_ENDED : GBI_DEAD_NO_BUFFERS;
}

/* For a message whose actor, or whose buffers, were not there at the first look. */
static void run_message_slowly(gbi_cpu_shard *shard, errand e, gb_status status)
{
    const gbi_ring_settings *settings = &shard->engine->settings;
    enum gbi_dead_cause cause = cause_without_buffers(shard);
    gbi_place place = {0};
    if (status == GB_OK) {
        status = settings->spawns_on_message ? spawn(shard, e.id, settings->default_state, &place)
                                             : GB_ERROR_NOT_FOUND;
        cause = status == GB_ERROR_NOT_FOUND ? GBI_DEAD_NO_ACTOR
                : status == GB_ERROR_LIMIT   ? GBI_DEAD_TOO_MANY_ACTORS
                : status == GB_ERROR_QUOTA   ? GBI_DEAD_NO_QUOTA
                                             : GBI_DEAD_NO_MEMORY;
    }
    if (status == GB_OK) {
        call(shard, e.id, place.state, e.kind, e.payload, e.token);
    } else if (e.token != GBI_NO_TOKEN) {
        answer(shard, e.token, status, NULL);
    } else {
        report_dead(shard, &e, cause);
    }
}

static inline __attribute__((always_inline)) void run_message(gbi_cpu_shard *shard, errand e,
                                                              uint32_t guess)
{
    const gb_status status = hold_buffers(shard);
    const gbi_place place = gbi_table_find_guessed(&shard->table, e.id, guess);
    if (__builtin_expect(status != GB_OK || place.entry == NULL, 0)) {
        /* A copy, so that the usual course keeps its own in registers. */
        run_message_slowly(shard, (errand){e.request, e.kind, e.token, e.id, e.sender, e.payload},
                           status);
        return;
    }
    if (gbi_entry_age(place.entry) != 0) {
        gbi_entry_set_age(place.entry, 0);
    }
    call(shard, e.id, place.state, e.kind, e.payload, e.token);
}

/* ---- Sweeps ---- */

static void visit(gbi_cpu_shard *shard, const errand *e, gbi_place place)
{
    const uint32_t age = gbi_entry_age(place.entry);
    const uint64_t id = gbi_entry_id(place.entry);
    if (age == GBI_VACANT_AGE || (e->sender != NULL && *e->sender == id)) {
        return;
    }
    const bool expires = e->request == GBI_DO_AGE && age >= GBI_EXPIRY_AGE;
    if (e->request == GBI_DO_AGE && !expires) {
        gbi_entry_set_age(place.entry, age + 1);
        return;
    }
    if (e->request == GBI_DO_BROADCAST && age != 0) {
        gbi_entry_set_age(place.entry, 0);
    }
    if (e->kind != GBI_NO_KIND) {
        call(shard, id, place.state, e->kind, e->payload, GBI_NO_TOKEN);
    }
    if (expires && !shard->is_cut_off) {
        gbi_count_up(&shard->counts.expired, 1);
        if (gbi_entry_age(place.entry) != GBI_VACANT_AGE) {
            release(shard, id);
        }
    }
}

static bool is_ending(const gbi_cpu_shard *shard)
{
    return gbi_is_set(&shard->engine->is_ending);
}

/* Starts or goes on with a sweep, and gives the work done, which is 1 at least. Actors that are
 * born meanwhile may be passed over, so that it ends. */
static uint32_t run_sweep(gbi_cpu_shard *shard, const errand *e, gbi_sweep *sweep, uint32_t most)
{
    if (sweep->end == 0) {
        *sweep = (gbi_sweep){0, shard->table.slots_used};
    }
    const gb_status status =
        e->kind != GBI_NO_KIND && sweep->end != 0 ? hold_buffers(shard) : GB_OK;
    if (status != GB_OK) {
        sweep->next = sweep->end;
        report_dead(shard, e, cause_without_buffers(shard));
    }
    uint32_t done = 0;
    for (; done < most && sweep->next < sweep->end && !is_ending(shard); done++) {
        visit(shard, e, gbi_table_at(&shard->table, sweep->next++));
    }
    if (!shard->is_cut_off && sweep->next == sweep->end) {
        sweep->end = 0;
        answer(shard, e->token, GB_OK, NULL);
    }
    return done != 0 ? done : 1;
}

/* ---- The inbox ---- */

static gb_status run_order(gbi_cpu_shard *shard, const errand *e)
{
    const gbi_cpu_engine *engine = shard->engine;
    gbi_place place = gbi_table_find(&shard->table, e->id);
    if ((place.entry != NULL) == (e->request == GBI_DO_SPAWN)) {
        return place.entry != NULL ? GB_ERROR_ALREADY_EXISTS : GB_ERROR_NOT_FOUND;
    }
    if (e->request == GBI_DO_RELEASE) {
        release(shard, e->id);
        return GB_OK;
    }
    uint32_t index;
    memcpy(&index, e->payload, sizeof index);
    if (index == GBI_NO_PARCEL && e->request == GBI_DO_SPAWN) {
        return spawn(shard, e->id, engine->settings.default_state, &place);
    }
    uint8_t *parcel = engine->base.parcels + (size_t)index * engine->base.parcel_stride_bytes;
    if (place.entry == NULL) {
        return spawn(shard, e->id, parcel, &place);
    }
    const bool reads = e->request == GBI_DO_READ;
    memcpy(reads ? parcel : place.state, reads ? place.state : parcel,
           engine->settings.type->state_bytes);
    return GB_OK;
}

static errand errand_of(const gbi_record *record)
{
    return (errand){
        record->request, record->kind, record->token,
        record->id,      NULL,         (const uint8_t *)record + GBI_RECORD_HEADER_BYTES};
}

static void give_room(gbi_cpu_shard *shard, uint32_t position)
{
    shard->position = position;
    atomic_store_explicit(&shard->head, position, memory_order_release);
    gbi_ring_note_room(shard->engine->ring, shard->index);
}

/* Anything but a message. It gives the work done, and may leave a sweep unfinished. */
static uint32_t run_request(gbi_cpu_shard *shard, const gbi_record *record, uint32_t position,
                            uint32_t most)
{
    const errand e = errand_of(record);
    if (e.request == GBI_DO_BROADCAST || e.request == GBI_DO_TICK || e.request == GBI_DO_AGE) {
        return run_sweep(shard, &e, &shard->inbox_sweep, most);
    }
    if (e.request == GBI_DO_PROBE) {
        gbi_shard_post(shard);
        give_room(shard, position + 1); /* so that a ring that has settled has empty inboxes */
        answer(shard, e.token, GB_OK, &shard->probe);
    } else {
        answer(shard, e.token, run_order(shard, &e), NULL);
    }
    return 1;
}

/* For the records from `position`, as far as they are ready. */
static void guess_for_inbox(const gbi_cpu_shard *shard, uint32_t position, gbi_guesses *guesses)
{
    uint64_t ids[GBI_MOST_GUESSES];
    uint32_t count = 0;
    for (; count < GBI_MOST_GUESSES; count++) {
        const gbi_record *record = gbi_shard_slot(shard, position + count);
        if (!gbi_record_is_ready(record, position + count)) {
            break;
        }
        ids[count] = record->id;
    }
    /* A sender that is this far ahead has probably left the next ones in its cache too. */
    for (uint32_t i = 0; count == GBI_MOST_GUESSES && i < GBI_MOST_GUESSES; i += 2) {
        __builtin_prefetch(gbi_shard_slot(shard, position + count + i));
    }
    gbi_table_guess(&shard->table, ids, count, guesses);
}

/* An asker that has its reply often asks again at once. Ending the turn and starting another would
 * take longer than that, so the turn waits a moment if nothing else needs the shard. */
static inline bool comes_soon(const gbi_cpu_shard *shard, const gbi_record *record,
                              uint32_t position)
{
    enum { POLLS = 32 };
    if (shard->is_told || shard->addressee_count != 0 || gbi_shard_has_mail(shard) ||
        shard->engine->base.mode != GB_RING_MODE_RESIDENT) {
        return false;
    }
    for (int i = 0; i < POLLS; i++) {
        gbi_relax();
        if (gbi_record_is_ready(record, position)) {
            return true;
        }
    }
    return false;
}

uint32_t gbi_shard_run_inbox(gbi_cpu_shard *shard, uint32_t most)
{
    const gbi_engine *base = &shard->engine->base;
    const uint8_t *slots = shard->slots;
    const uint32_t mask = base->inbox_capacity - 1;
    const size_t stride_bytes = base->inbox_stride_bytes;
    gbi_guesses guesses;
    guesses.next = guesses.count = 0;
    uint32_t position = shard->position;
    uint32_t done = 0;
    while (done < most && !is_ending(shard)) {
        const gbi_record *record = (const gbi_record *)(slots + (position & mask) * stride_bytes);
        if (!gbi_record_is_ready(record, position)) {
            if (done == 0 || !comes_soon(shard, record, position)) {
                break;
            }
            gbi_ring_expect_answer(shard->engine->ring, record->token);
        } else if (done == 0) {
            gbi_ring_expect_answer(shard->engine->ring, record->token);
        } else if (guesses.next == guesses.count) {
            /* Only with a backlog, so that a lone ask waits for no look at what is behind it. */
            guess_for_inbox(shard, position, &guesses);
        }
        const uint32_t guess = gbi_next_guess(&guesses);
        if (!has_buffers(shard) && record->request <= GBI_DO_AGE && position != shard->position) {
            give_room(shard, position); /* since the wait for them may be long */
        }
        shard->is_told = record->token == GBI_NO_TOKEN;
        if (record->request == GBI_DO_MESSAGE) {
            run_message(shard, errand_of(record), guess);
            done++;
            position++;
        } else {
            done += run_request(shard, record, position, most - done);
            position += shard->inbox_sweep.end == 0;
        }
    }
    if (position != shard->position && !shard->is_cut_off) {
        give_room(shard, position);
    }
    return done;
}

/* ---- The mail ---- */

static void guess_for_mail(const gbi_cpu_shard *shard, gbi_guesses *guesses)
{
    uint64_t ids[GBI_MOST_GUESSES];
    uint32_t count = 0;
    for (size_t at = shard->in_hand_offset;
         count < GBI_MOST_GUESSES && at < shard->in_hand.size_bytes;) {
        const gbi_letter *letter = (const gbi_letter *)(shard->in_hand.bytes + at);
        ids[count++] = letter->send.target;
        at += gbi_letter_bytes(letter);
    }
    gbi_table_guess(&shard->table, ids, count, guesses);
}

uint32_t gbi_shard_run_mail(gbi_cpu_shard *shard, uint32_t most)
{
    if (shard->in_hand_offset == shard->in_hand.size_bytes) {
        gbi_shard_take_mail(shard);
    }
    gbi_guesses guesses;
    guesses.next = guesses.count = 0;
    const size_t first_offset = shard->in_hand_offset;
    uint32_t done = 0;
    while (done < most && shard->in_hand_offset < shard->in_hand.size_bytes && !is_ending(shard)) {
        if (guesses.next == guesses.count && done != 0) {
            guess_for_mail(shard, &guesses);
        }
        const uint32_t guess = gbi_next_guess(&guesses);
        const gbi_letter *letter =
            (const gbi_letter *)(shard->in_hand.bytes + shard->in_hand_offset);
        const errand e = {GBI_DO_MESSAGE,      letter->send.kind, GBI_NO_TOKEN,
                          letter->send.target, &letter->sender,   letter + 1};
        if (letter->send.route == GBI_ROUTE_DIRECT) {
            /* First, so that a letter whose handler never returns is not also a dead one. */
            shard->in_hand_offset += gbi_letter_bytes(letter);
            run_message(shard, e, guess);
            shard->probe.finished++;
            done++;
            continue;
        }
        errand broadcast = e;
        broadcast.request = GBI_DO_BROADCAST;
        done += run_sweep(shard, &broadcast, &shard->mail_sweep, most - done);
        if (shard->mail_sweep.end == 0) {
            shard->in_hand_offset += gbi_letter_bytes(letter);
            shard->probe.finished++;
        }
    }
    if (!shard->is_cut_off) {
        gbi_shard_credit_mail(shard, shard->in_hand_offset - first_offset);
    }
    return done;
}
