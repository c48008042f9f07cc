/* The CPU engine's parts: a shard, with its thread, inbox, mail and table. */
#ifndef GBI_ACTOR_CPU_SHARD_H
#define GBI_ACTOR_CPU_SHARD_H

#include "actor/cpu/table.h"
#include "actor/outcome.h"
#include "actor/type/call.h"
#include "schedule/hold.h"

/* Processors fetch cache lines in pairs. */
#define GBI_APART_BYTES 128

typedef struct gbi_cpu_engine gbi_cpu_engine;
typedef struct gbi_cpu_shard gbi_cpu_shard;

/* gbi_letters, end to end. */
typedef struct gbi_letters {
    uint8_t *bytes;
    size_t size_bytes;
    size_t capacity_bytes;
} gbi_letters;

/* A handler that outlives its ring can still reach all of this, so it points into no ring or type.
 */
struct gb_context {
    gbi_frame frame;
    uint32_t token; /* GBI_NO_TOKEN once it has been answered */
    gbi_surroundings around;
    void *user;
    gbi_cpu_shard *shard;
};

/* In a C handler's gbi_send, `unused` is this if the bytes could not all be kept. */
#define GBI_SEND_IS_CUT 1

/* Of the slots that one record has yet to visit. With an `end` of 0, there is no such record. */
typedef struct gbi_sweep {
    uint32_t next;
    uint32_t end;
} gbi_sweep;

/* Only the shard's thread writes these. They are relaxed, as a probe's answer publishes them. */
typedef struct gbi_shard_counts {
    _Atomic uint64_t handled;
    _Atomic uint64_t refused;
    _Atomic uint64_t sends;
    _Atomic uint64_t spilled;
    _Atomic uint64_t expired;
    _Atomic uint64_t launches;
    _Atomic uint64_t turns; /* with `handled`, its sign of progress */
    _Atomic uint64_t table_bytes;
} gbi_shard_counts;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads' lines apart */
struct gbi_cpu_shard {
    _Alignas(GBI_APART_BYTES) gbi_cpu_engine *engine;
    uint32_t index;
    uint8_t *slots;

    /* Its thread's own while it is active, and otherwise the engine's hooks'. */
    _Alignas(GBI_APART_BYTES) gb_context cx;
    gbi_actor_table table;
    uint64_t paid_bytes; /* of the table, out of its tenant's quota */
    uint32_t position;   /* of the next record of the inbox */
    uint32_t turn_size;  /* the most work in a turn, from each of the inbox and the mail */
    bool is_diverting;   /* the engine's, as of this turn */
    bool is_cut_off;     /* it has found that it was abandoned */
    bool is_told;        /* nobody waits for the latest record */
    gbi_sweep inbox_sweep;
    gbi_sweep mail_sweep;
    gbi_probe probe;
    gbi_letters in_hand;
    size_t in_hand_offset;
    gbi_letters *outgoing; /* for each shard */
    uint16_t *addressees;  /* the shards for which there is some */
    uint32_t addressee_count;
    gbi_letters diverted; /* its actors' sends, held back by a stop or brought by a start */
    gbi_picker picker;
    gbi_task *hold;
    gbi_shard_counts counts;
    atomic_bool awaits_hold; /* cleared after a sign of progress, and read before looking for one */
    atomic_bool is_in_handler; /* release, to `destroy`: see gbi_shard_leave_handler */
    _Alignas(max_align_t) uint8_t reply[GB_MAX_MESSAGE_BYTES];

    _Alignas(GBI_APART_BYTES) gbi_seat seat;

    _Alignas(GBI_APART_BYTES) _Atomic uint32_t head;

    _Alignas(GBI_APART_BYTES) atomic_bool has_mail; /* relaxed: a hint to take the lock */
    _Atomic uint64_t expected_actors;               /* relaxed: a hint from `reserve` */

    /* The ring's senders take it under their lock, so nothing calls the ring while holding it. */
    _Alignas(GBI_APART_BYTES) gbi_mutex lock; /* guards all below */
    gbi_condition changed;
    gbi_letters arrived;
    _Atomic uint64_t mail_bytes; /* arrived or in hand. Relaxed; its thread subtracts unlocked */
    gbi_thread thread;
    bool has_thread;
    bool has_left;
    bool is_abandoned;
    bool is_active; /* it has been woken, and has not yet gone back to sleep */
    bool is_signalled;
    bool is_dozing;
    bool has_seat_news;
    bool is_hurried; /* for the records before `hurried_until` */
    uint32_t hurried_until;
    int waker_processor;
    uint64_t seen_progress; /* by whoever last asked whether it is stuck */
    uint64_t seen_at_ns;    /* 0: nobody has, since it woke */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads' lines apart */
struct gbi_cpu_engine {
    gbi_engine base;
    gbi_engine_hooks hooks;
    gb_ring *ring;
    gbi_ring_settings settings;
    gbi_handle_function handle; /* NULL for C functions */
    gbi_cpu_shard *shards;
    uint8_t *shared; /* the inboxes and parcels */
    size_t shared_bytes;
    uint64_t queue_bytes; /* a shard's mail beyond this is spilled */
    bool has_spare_core;

    /* Each is set before the shards are signalled, and their locks order it. */
    atomic_bool is_diverting;
    atomic_bool is_ending;

    /* All relaxed. */
    _Alignas(GBI_APART_BYTES) _Atomic uint64_t actor_count;
    _Atomic uint64_t letters_bytes;                          /* allocated */
    _Alignas(GBI_APART_BYTES) _Atomic int64_t spilled_bytes; /* it may dip below 0 for a moment */

    _Alignas(GBI_APART_BYTES) gbi_mutex lock; /* guards all below. Taken after a shard's */
    gbi_condition fell_asleep;
    uint32_t active_count;
    uint32_t owner_count; /* the ring, and each abandoned thread */
};

static inline void gbi_count_up(_Atomic uint64_t *count, uint64_t amount)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline bool gbi_is_set(const atomic_bool *flag)
{
    return atomic_load_explicit(flag, memory_order_relaxed);
}

static inline gbi_cpu_shard *gbi_shard_for(const gbi_cpu_engine *engine, uint64_t id)
{
    return &engine->shards[gbi_shard_of(gbi_spread(id), engine->base.shard_count)];
}

static inline gbi_record *gbi_shard_slot(const gbi_cpu_shard *shard, uint32_t position)
{
    const gbi_engine *base = &shard->engine->base;
    return (gbi_record *)(shard->slots + (size_t)(position & (base->inbox_capacity - 1)) *
                                             base->inbox_stride_bytes);
}

/* A sender stores the first tag last, with release. */
static inline bool gbi_record_is_ready(const gbi_record *record, uint32_t position)
{
    return __atomic_load_n(&record->tag, __ATOMIC_ACQUIRE) == position;
}

static inline bool gbi_shard_has_record(const gbi_cpu_shard *shard)
{
    return gbi_record_is_ready(gbi_shard_slot(shard, shard->position), shard->position);
}

static inline bool gbi_shard_has_mail(const gbi_cpu_shard *shard)
{
    return shard->in_hand_offset != shard->in_hand.size_bytes || gbi_is_set(&shard->has_mail);
}

/* ---- engine.c ---- */

/* The last owner frees it. */
void gbi_cpu_engine_disown(gbi_cpu_engine *engine);

/* ---- quota.c: from whoever owns the table, without the runtime's lock ---- */

/* Before an actor is added. It takes that lock only now and then, and only while sharing is on. */
gb_status gbi_shard_pay_for_actor(gbi_cpu_shard *shard);

/* Its table has been cleared, or is about to be. */
void gbi_shard_refund(gbi_cpu_shard *shard);

/* ---- thread.c ---- */

/* Has the shard look for work, and starts its thread if it has none. Call it with the lock. */
void gbi_shard_signal(gbi_cpu_shard *shard);

/* How long callers of this have seen it make no progress with its work. Call it with the lock. */
uint64_t gbi_shard_stuck_ns(gbi_cpu_shard *shard, uint64_t now_ns);

void gbi_shard_notice_seat(gbi_seat *seat);

bool gbi_shard_find_if_abandoned(gbi_cpu_shard *shard);

static inline void gbi_shard_enter_handler(gbi_cpu_shard *shard)
{
    atomic_store_explicit(&shard->is_in_handler, true, memory_order_release);
}

/* False if the ring has gone meanwhile. No fence parts the store from the load: `destroy` sets its
 * flag milliseconds before it trusts ours, and no processor holds back a store for that long. */
static inline bool gbi_shard_leave_handler(gbi_cpu_shard *shard)
{
    atomic_store_explicit(&shard->is_in_handler, false, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return !gbi_is_set(&shard->engine->is_ending) || !gbi_shard_find_if_abandoned(shard);
}

/* Waits for a new hold on the bound buffers. GB_ERROR_CANCELLED if the engine ends first. */
gb_status gbi_shard_renew_hold(gbi_cpu_shard *shard);
void gbi_shard_release_hold(gbi_cpu_shard *shard);

/* ---- turn.c: each does up to `most` pieces of work, and gives how many it did ---- */

uint32_t gbi_shard_run_inbox(gbi_cpu_shard *shard, uint32_t most);
uint32_t gbi_shard_run_mail(gbi_cpu_shard *shard, uint32_t most);

/* ---- mail.c ---- */

/* `bytes` is readable to a multiple of 8. False if memory has run out. */
bool gbi_letters_add(gbi_cpu_engine *engine, gbi_letters *letters, uint64_t sender,
                     const gbi_send *send, const void *bytes);
void gbi_letters_free(gbi_cpu_engine *engine, gbi_letters *letters);

#define GBI_EACH_LETTER(letter, first, size_bytes)                                                 \
    for (size_t at_ = 0; at_ < (size_bytes) && ((letter) = (const gbi_letter *)((first) + at_));   \
         at_ += gbi_letter_bytes(letter))

/* Sends on their way those of the handler that has just returned. */
void gbi_shard_route_sends(gbi_cpu_shard *shard);

/* Hands the outgoing letters to their shards. */
void gbi_shard_post(gbi_cpu_shard *shard);

/* Posts the diverted letters, whatever the spill limit. */
void gbi_shard_post_diverted(gbi_cpu_shard *shard);

/* Once all in hand is done, takes what has arrived. */
void gbi_shard_take_mail(gbi_cpu_shard *shard);

/* It has finished with this much of its mail. */
void gbi_shard_credit_mail(gbi_cpu_shard *shard, size_t size_bytes);

/* Before it sleeps: frees the room that a burst left. */
void gbi_shard_trim_mail(gbi_cpu_shard *shard);

/* Makes dead letters of all that it has, once no thread can add to them. */
void gbi_shard_abandon_mail(gbi_cpu_shard *shard);
void gbi_shard_free_mail(gbi_cpu_shard *shard);

#endif
