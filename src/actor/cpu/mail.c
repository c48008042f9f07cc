/* Carries handlers' sends between the CPU's shards.
 *
 * A shard collects letters for each other shard, and appends them to that one's arrivals once a
 * turn. The receiver swaps those for the ones that it has finished. So a lock is taken for a batch,
 * each sender's letters keep their order, and nobody waits for room. */
#include "actor/cpu/shard.h"

#include <stdlib.h>

#define BATCH_BYTES (16 * GBI_KIB) /* this much is posted without waiting for the turn's end */
#define FIRST_CAPACITY_BYTES 256

static bool grow(gbi_cpu_engine *engine, gbi_letters *letters, size_t more_bytes)
{
    const size_t capacity_bytes =
        gbi_max(FIRST_CAPACITY_BYTES, (letters->size_bytes + more_bytes) * 3 / 2);
    uint8_t *bytes = realloc(letters->bytes, capacity_bytes);
    if (bytes == NULL) {
        return false;
    }
    atomic_fetch_add_explicit(&engine->letters_bytes, capacity_bytes - letters->capacity_bytes,
                              memory_order_relaxed);
    letters->bytes = bytes;
    letters->capacity_bytes = capacity_bytes;
    return true;
}

/* Where that many more bytes go, or NULL. */
static inline uint8_t *extend(gbi_cpu_engine *engine, gbi_letters *letters, size_t more_bytes)
{
    if (letters->capacity_bytes - letters->size_bytes < more_bytes &&
        !grow(engine, letters, more_bytes)) {
        return NULL;
    }
    letters->size_bytes += more_bytes;
    return letters->bytes + letters->size_bytes - more_bytes;
}

bool gbi_letters_add(gbi_cpu_engine *engine, gbi_letters *letters, uint64_t sender,
                     const gbi_send *send, const void *bytes)
{
    const size_t padded_bytes = gbi_align_up(send->size_bytes, 8);
    gbi_letter *letter = (gbi_letter *)extend(engine, letters, sizeof *letter + padded_bytes);
    if (letter == NULL) {
        return false;
    }
    letter->sender = sender;
    letter->send = *send;
    if (padded_bytes == 8) {
        memcpy(letter + 1, bytes, 8);
    } else if (padded_bytes != 0) {
        memcpy(letter + 1, bytes, padded_bytes);
    }
    return true;
}

void gbi_letters_free(gbi_cpu_engine *engine, gbi_letters *letters)
{
    atomic_fetch_sub_explicit(&engine->letters_bytes, letters->capacity_bytes,
                              memory_order_relaxed);
    free(letters->bytes);
    *letters = (gbi_letters){0};
}

static void report_dead(gb_ring *ring, enum gbi_dead_cause cause, const gbi_letters *letters,
                        size_t offset_bytes)
{
    const gbi_letter *letter = NULL;
    GBI_EACH_LETTER (letter, letters->bytes + offset_bytes, letters->size_bytes - offset_bytes) {
        gbi_ring_take_dead(ring, cause, &letter->sender, &letter->send, letter + 1);
    }
}

/* ---- The spill limit ---- */

static uint64_t spilled_part(const gbi_cpu_engine *engine, uint64_t mail_bytes)
{
    return mail_bytes - gbi_min(mail_bytes, engine->queue_bytes);
}

static void change_mail_bytes(gbi_cpu_shard *shard, int64_t change)
{
    gbi_cpu_engine *engine = shard->engine;
    const uint64_t before =
        atomic_fetch_add_explicit(&shard->mail_bytes, (uint64_t)change, memory_order_relaxed);
    const int64_t spilled = (int64_t)spilled_part(engine, before + (uint64_t)change) -
                            (int64_t)spilled_part(engine, before);
    if (spilled != 0) {
        atomic_fetch_add_explicit(&engine->spilled_bytes, spilled, memory_order_relaxed);
    }
}

void gbi_shard_credit_mail(gbi_cpu_shard *shard, size_t size_bytes)
{
    change_mail_bytes(shard, -(int64_t)size_bytes);
}

typedef struct admission {
    size_t size_bytes;
    uint32_t spilled; /* letters among those */
    uint32_t refused; /* letters after those */
} admission;

/* How much of a batch the shard can take. The caller has its lock. */
static admission admit(const gbi_cpu_shard *to, const gbi_letters *batch, bool is_exempt)
{
    const gbi_cpu_engine *engine = to->engine;
    const uint64_t held_bytes = atomic_load_explicit(&to->mail_bytes, memory_order_relaxed);
    const uint64_t room_bytes = engine->queue_bytes - gbi_min(held_bytes, engine->queue_bytes);
    if (batch->size_bytes <= room_bytes) {
        return (admission){.size_bytes = batch->size_bytes};
    }
    const int64_t spilled = atomic_load_explicit(&engine->spilled_bytes, memory_order_relaxed);
    const uint64_t limit_bytes = engine->settings.spill_limit_bytes;
    const uint64_t spare_bytes =
        limit_bytes - gbi_min(limit_bytes, spilled > 0 ? (uint64_t)spilled : 0);
    admission admitted = {0};
    const gbi_letter *letter = NULL;
    GBI_EACH_LETTER (letter, batch->bytes, batch->size_bytes) {
        const size_t end_bytes = admitted.size_bytes + gbi_letter_bytes(letter);
        const uint64_t over_bytes = end_bytes - gbi_min(end_bytes, room_bytes);
        if (admitted.refused != 0 || (over_bytes > spare_bytes && !is_exempt)) {
            admitted.refused++;
        } else {
            admitted.size_bytes = end_bytes;
            admitted.spilled += over_bytes != 0;
        }
    }
    return admitted;
}

/* ---- Posting ---- */

static void post_batch(gbi_cpu_shard *shard, gbi_cpu_shard *to, bool is_exempt)
{
    gbi_cpu_engine *engine = shard->engine;
    gbi_letters *batch = &shard->outgoing[to->index];
    gbi_lock(&to->lock);
    const admission admitted = admit(to, batch, is_exempt);
    uint8_t *place =
        admitted.size_bytes != 0 ? extend(engine, &to->arrived, admitted.size_bytes) : NULL;
    if (place != NULL) {
        memcpy(place, batch->bytes, admitted.size_bytes);
        change_mail_bytes(to, (int64_t)admitted.size_bytes);
        atomic_store_explicit(&to->has_mail, true, memory_order_relaxed);
        gbi_shard_signal(to);
    }
    gbi_unlock(&to->lock);

    const size_t posted_bytes = place != NULL ? admitted.size_bytes : 0;
    if (place != NULL && !is_exempt) {
        gbi_count_up(&shard->counts.spilled, admitted.spilled);
    }
    const gbi_letter *letter = NULL;
    GBI_EACH_LETTER (letter, batch->bytes + posted_bytes, batch->size_bytes - posted_bytes) {
        gbi_ring_take_dead(engine->ring,
                           posted_bytes == admitted.size_bytes ? GBI_DEAD_SPILL_LIMIT
                                                               : GBI_DEAD_NO_MEMORY,
                           &letter->sender, &letter->send, letter + 1);
        shard->probe.sent--;
    }
    batch->size_bytes = 0;
}

static void post_all(gbi_cpu_shard *shard, bool is_exempt)
{
    for (uint32_t i = 0; i < shard->addressee_count; i++) {
        post_batch(shard, &shard->engine->shards[shard->addressees[i]], is_exempt);
    }
    shard->addressee_count = 0;
}

void gbi_shard_post(gbi_cpu_shard *shard)
{
    post_all(shard, false);
}

/* ---- Routing ---- */

static inline void address(gbi_cpu_shard *shard, uint32_t to, uint64_t sender, const gbi_send *send,
                           const void *bytes, bool is_exempt)
{
    gbi_letters *batch = &shard->outgoing[to];
    const bool is_first = batch->size_bytes == 0;
    if (!gbi_letters_add(shard->engine, batch, sender, send, bytes)) {
        gbi_ring_take_dead(shard->engine->ring, GBI_DEAD_NO_MEMORY, &sender, send, bytes);
        return;
    }
    shard->probe.sent++;
    if (is_first) {
        shard->addressees[shard->addressee_count++] = (uint16_t)to;
    }
    if (batch->size_bytes >= BATCH_BYTES) {
        post_all(shard, is_exempt);
    }
}

static inline void route(gbi_cpu_shard *shard, uint64_t sender, const gbi_send *send,
                         const void *bytes, bool is_exempt)
{
    const gbi_cpu_engine *engine = shard->engine;
    const uint32_t shard_count = engine->base.shard_count;
    if (send->route == GBI_ROUTE_ALL) {
        for (uint32_t to = 0; to < shard_count; to++) {
            address(shard, to, sender, send, bytes, is_exempt);
        }
        return;
    }
    gbi_send direct;
    if (send->route != GBI_ROUTE_DIRECT) {
        enum gbi_dead_cause cause = GBI_DEAD_NO_ACTOR;
        direct = *send;
        direct.route = GBI_ROUTE_DIRECT;
        if (!gbi_ring_pick(engine->ring, &shard->picker, sender, send, &direct.target, &cause)) {
            gbi_ring_take_dead(engine->ring, cause, &sender, send, bytes);
            return;
        }
        send = &direct;
    }
    address(shard, gbi_shard_of(gbi_spread(send->target), shard_count), sender, send, bytes,
            is_exempt);
}

/* Reports a send within the ring that its type has no handler for. */
static inline bool fits_type(const gbi_cpu_engine *engine, uint64_t sender, const gbi_send *send,
                             const void *bytes)
{
    const gbi_actor_type *type = engine->settings.type;
    const bool has_kind = send->kind < type->handler_count;
    if (has_kind && send->size_bytes == type->handlers[send->kind].message_bytes) {
        return true;
    }
    gbi_ring_take_dead(engine->ring, has_kind ? GBI_DEAD_WRONG_SIZE : GBI_DEAD_NO_KIND, &sender,
                       send, bytes);
    return false;
}

static void route_send(gbi_cpu_shard *shard, uint64_t sender, const gbi_send *send)
{
    gbi_cpu_engine *engine = shard->engine;
    const void *bytes = send + 1;
    if (send->unused == GBI_SEND_IS_CUT) {
        gbi_ring_take_dead(engine->ring, GBI_DEAD_WRONG_SIZE, &sender, send, bytes);
    } else if (send->route == GBI_ROUTE_EMIT || send->port != GBI_NO_PORT) {
        gbi_ring_take_send(engine->ring, sender, send, bytes);
    } else if (fits_type(engine, sender, send, bytes)) {
        gbi_count_up(&shard->counts.sends, 1);
        if (engine->settings.diverts_tells) {
            gbi_ring_take_send(engine->ring, sender, send, bytes);
        } else if (!shard->is_diverting) {
            route(shard, sender, send, bytes, false);
        } else if (!gbi_letters_add(engine, &shard->diverted, sender, send, bytes)) {
            gbi_ring_take_dead(engine->ring, GBI_DEAD_NO_MEMORY, &sender, send, bytes);
        }
    }
}

void gbi_shard_route_sends(gbi_cpu_shard *shard)
{
    const gb_context *cx = &shard->cx;
    const uint8_t *room = cx->around.sends;
    for (uint32_t i = 0; i < cx->frame.send_count; i++) {
        if (i < cx->around.max_sends) {
            route_send(shard, cx->frame.self,
                       (const gbi_send *)(room + (size_t)i * cx->around.send_stride_bytes));
        } else {
            static const gbi_send nothing = {0};
            gbi_ring_take_dead(shard->engine->ring, GBI_DEAD_TOO_MANY_SENDS, &cx->frame.self,
                               &nothing, NULL);
        }
    }
}

void gbi_shard_post_diverted(gbi_cpu_shard *shard)
{
    const gbi_letter *letter = NULL;
    GBI_EACH_LETTER (letter, shard->diverted.bytes, shard->diverted.size_bytes) {
        if (fits_type(shard->engine, letter->sender, &letter->send, letter + 1)) {
            route(shard, letter->sender, &letter->send, letter + 1, true);
        }
    }
    post_all(shard, true);
    gbi_letters_free(shard->engine, &shard->diverted);
}

/* ---- Receiving ---- */

void gbi_shard_take_mail(gbi_cpu_shard *shard)
{
    gbi_letters finished = shard->in_hand;
    finished.size_bytes = 0;
    gbi_lock(&shard->lock);
    shard->in_hand = shard->arrived;
    shard->arrived = finished;
    atomic_store_explicit(&shard->has_mail, false, memory_order_relaxed);
    gbi_unlock(&shard->lock);
    shard->in_hand_offset = 0;
}

static void trim(gbi_cpu_engine *engine, gbi_letters *letters)
{
    if (letters->size_bytes == 0 && letters->capacity_bytes > 4 * FIRST_CAPACITY_BYTES) {
        gbi_letters_free(engine, letters);
    }
}

void gbi_shard_trim_mail(gbi_cpu_shard *shard)
{
    gbi_cpu_engine *engine = shard->engine;
    if (shard->in_hand_offset == shard->in_hand.size_bytes) {
        shard->in_hand_offset = shard->in_hand.size_bytes = 0;
        trim(engine, &shard->in_hand);
    }
    for (uint32_t i = 0; i < engine->base.shard_count; i++) {
        trim(engine, &shard->outgoing[i]);
    }
    gbi_lock(&shard->lock);
    trim(engine, &shard->arrived);
    gbi_unlock(&shard->lock);
}

void gbi_shard_abandon_mail(gbi_cpu_shard *shard)
{
    const gbi_cpu_engine *engine = shard->engine;
    report_dead(engine->ring, GBI_DEAD_RING_ENDED, &shard->in_hand, shard->in_hand_offset);
    report_dead(engine->ring, GBI_DEAD_RING_ENDED, &shard->arrived, 0);
    for (uint32_t i = 0; i < shard->addressee_count; i++) {
        report_dead(engine->ring, GBI_DEAD_RING_ENDED, &shard->outgoing[shard->addressees[i]], 0);
    }
    report_dead(engine->ring, GBI_DEAD_RING_ENDED, &shard->diverted, 0);
}

void gbi_shard_free_mail(gbi_cpu_shard *shard)
{
    gbi_cpu_engine *engine = shard->engine;
    gbi_letters_free(engine, &shard->in_hand);
    gbi_letters_free(engine, &shard->arrived);
    gbi_letters_free(engine, &shard->diverted);
    for (uint32_t i = 0; shard->outgoing != NULL && i < engine->base.shard_count; i++) {
        gbi_letters_free(engine, &shard->outgoing[i]);
    }
    free(shard->outgoing);
    free(shard->addressees);
}
