/* A ring's state, and what the files of this folder do for each other.
 *
 * Locks, in the order of taking: the runtime's list of rings; the courier's `delivering` and the
 * clock's lock; the rosters' lock; shards, by index; the tape's; the locks of results, lines and
 * dead letters; and last the ring's own. */
#ifndef GBI_ACTOR_RING_PARTS_H
#define GBI_ACTOR_RING_PARTS_H

#include "actor/outcome.h"
#include "actor/recovery/history.h"
#include "actor/ring/ring.h"
#include "actor/ring/shard.h"
#include "actor/unseen.h"
#include "base/failure.h"

#define GBI_MILLISECOND_NS UINT64_C(1000000)

/* A token's top two bits say what waits for its answer. */
enum gbi_token_class {
    GBI_TOKEN_DESK,   /* one ask, whose thread is waiting */
    GBI_TOKEN_DOCKET, /* one of many records that a thread waits for together */
    GBI_TOKEN_SLIP,   /* an asynchronous ask */
    GBI_TOKEN_TAPE    /* an entry of the tape, which has one of the others */
};
enum { GBI_TOKEN_CLASS_SHIFT = 30, GBI_DOCKET_CELL_BITS = 18, GBI_MAX_DOCKETS = 4096 };
#define GBI_MAX_DOCKET_CELLS ((size_t)1 << GBI_DOCKET_CELL_BITS)

typedef struct gbi_docket gbi_docket;
typedef struct gbi_dead_box gbi_dead_box;
typedef struct gbi_line gbi_line;
typedef struct gbi_slip gbi_slip;

/* Replies to asynchronous asks, and records: those that were emitted, and diverted tells. */
typedef struct gbi_results {
    gbi_mutex lock; /* guards all but the last part */
    gbi_condition arrived;
    gbi_shelf slips;
    gbi_slip *free_slips;
    uint32_t slips_made; /* the rest of the shelf has never been used */
    uint32_t slips_taken;
    gbi_slip *first_reply;
    gbi_slip *last_reply;
    gbi_queue records;
    size_t held_record_bytes; /* in `read_records` */
    uint64_t records_kept;
    uint64_t records_lost;
    uint64_t emitted; /* of those kept */
    uint64_t runs;    /* of asks */
    bool has_sleeper;
    bool has_slip_waiter;
    int fd; /* -1 until it is asked for */
    bool is_raised;
    bool has_room_news;
    bool owes_room_news;
    bool has_leftovers;
    bool has_failed;  /* the ring has, and each ask that was sent has its result */
    uint64_t drainer; /* a gbi_thread_serial, or 0 */
    uint64_t next_timeout_ns;

    /* The drainer's own. */
    gbi_slip *read_replies;
    gbi_queue read_records;
    uint64_t records_read;
} gbi_results;

typedef struct gbi_courier {
    gbi_mutex delivering; /* guards the list, and keeps each line's target alive */
    gbi_list lines;
    gbi_mutex lock; /* guards all below, and what the lines have yet to pick up */
    struct {
        gbi_line *line;
        uint16_t kind;
    } ports[GB_MAX_PORTS];
    size_t held_bytes;
    uint64_t taken;
    uint64_t finished; /* in their targets' inboxes, or dead */
    uint64_t carried;
    uint64_t carried_at_checkpoint;
} gbi_courier;

/* A record for each shard, once a period. */
typedef struct gbi_period {
    uint64_t period_ns; /* 0: never */
    uint64_t due_ns;    /* 0: it has yet to be set going */
    gbi_post post;
    gbi_docket *latest;
    bool is_waiting; /* for room in every inbox */
} gbi_period;

typedef struct gbi_clock {
    gbi_mutex lock; /* guards all below */
    uint32_t pauses;
    gbi_period tick;
    gbi_period ageing;
    uint64_t tick_message[GB_MAX_MESSAGE_BYTES / 8];
} gbi_clock;

typedef struct gbi_rosters {
    gbi_mutex lock; /* guards `sorted` */
    struct gbi_sorted *sorted[2];
    _Atomic uint64_t memory_bytes; /* relaxed */
    uint64_t due_ns;               /* the keeper's own */
} gbi_rosters;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off readers' lines */
struct gb_ring {
    /* Senders and engines read this part, and it seldom changes. Its atomics are relaxed hints,
     * unless they say otherwise. */
    gbi_tag tag;
    _Atomic uint32_t shard_count;
    gbi_context *context;
    /* NULL while its whole circle is on the CPU. It changes only with the engine stopped, the
     * courier held and every shard locked. */
    _Atomic(gbi_tape *) tape;
    atomic_bool is_roster_due; /* the engine needs a new one before the next message */
    atomic_bool engine_takes_rosters;
    atomic_bool has_rosters; /* some route has needed one */
    atomic_bool has_hurry;
    atomic_bool has_help;
    atomic_bool is_watched; /* the keeper looks for stalls. Sequentially consistent */
    atomic_bool is_stalled;
    atomic_bool has_fault;
    atomic_bool doubts_device;
    _Atomic uint32_t broadcasts_waiting;
    _Atomic uint64_t roster_epoch;  /* goes up with release, after the directories have changed */
    _Atomic(gbi_failure *) failure; /* set once, with release: the ring has failed or ended */
    gbi_ring_settings settings;
    gbi_shelf desks;
    gbi_rings *rings;
    gbi_fall_back_function fall_back;
    gbi_dead_box *dead_box;

    _Alignas(GBI_LINE_BYTES) _Atomic uint64_t actor_count;
    atomic_bool have_actors_changed; /* since the epoch did */

    _Alignas(GBI_LINE_BYTES) gbi_mutex lock; /* guards this part */
    gbi_condition stirred;
    uint64_t stirs;
    uint64_t controller; /* a gbi_thread_serial, or 0 */
    uint32_t control_waiters;
    gbi_failure *fault; /* the engine's, yet to be dealt with */
    bool are_actors_whole;
    gbi_list orphans;      /* dockets whose threads have given up */
    uint32_t late_replies; /* that are being read from buffers */
    uint64_t moves;
    gbi_engine_counts past; /* of earlier engines */
    gbi_condition nudged;
    bool is_nudged;
    bool keeper_must_leave;
    _Atomic uint64_t timeouts; /* relaxed */

    /* Control guards this part. */
    gbi_engine *engine;
    gbi_engine shape; /* of the latest engine, less its pointers. The first shard's lock too */
    char *pin;        /* its selector, or NULL if the policy places it */
    uint64_t starts;
    uint32_t most_shards; /* of any engine so far */
    bool is_open;
    bool is_recovering;
    bool has_loose_parcels; /* a call gave up before their answers came */

    gbi_link link; /* the list's lock guards this part */
    uint32_t pins;
    bool is_leaving;
    gbi_ring_totals *totals; /* NULL until the application has it */
    gb_ring_stats counted;   /* what has been added to those */

    void *block;   /* that it lies in */
    bool is_stuck; /* a handler never returned, so nothing is freed */
    bool has_keeper;
    gbi_thread keeper;
    gbi_workers reply_reader;

    gbi_lobby lobby;

    _Alignas(GBI_LINE_BYTES) gbi_results results;
    _Alignas(GBI_LINE_BYTES) gbi_courier courier;
    gbi_clock clock;
    gbi_rosters rosters;
    gbi_recovery history;
    _Atomic(gbi_docket *) dockets[GBI_MAX_DOCKETS]; /* set under the lock, with release */
    gbi_shard shards[GBI_MAX_SHARDS];
};

static inline gbi_failure *gbi_ring_failure(const gb_ring *ring)
{
    return atomic_load_explicit(&ring->failure, memory_order_acquire);
}

static inline uint32_t gbi_ring_shard_count(const gb_ring *ring)
{
    return atomic_load_explicit(&ring->shard_count, memory_order_relaxed);
}

/* For letters and for records. They always wait on the host, so even no spilling allows some. */
static inline uint64_t gbi_ring_holding_bytes(const gb_ring *ring)
{
    return gbi_max(ring->settings.spill_limit_bytes, 4 * GBI_KIB);
}

static inline bool gbi_hint(const atomic_bool *flag)
{
    return atomic_load_explicit(flag, memory_order_relaxed);
}

static inline gbi_tape *gbi_tape_of(const gb_ring *ring)
{
    return atomic_load_explicit(&ring->tape, memory_order_relaxed);
}

/* It is to be rolled back, or is being so. Only its steward gets control. */
static inline bool gbi_ring_is_troubled(const gb_ring *ring)
{
    return atomic_load(&ring->has_fault) || atomic_load(&ring->history.is_rolling_back);
}

static inline bool gbi_ring_is_replayed_by_this_thread(const gb_ring *ring)
{
    const uint64_t replayer = atomic_load_explicit(&ring->history.replayer, memory_order_relaxed);
    return replayer != 0 && replayer == gbi_thread_serial();
}

/* ---- wait.c ---- */

/* One call's waiting, over all its steps: `while (!done) GBI_TRY(gbi_wait_turn(...))`. It starts as
 * zeros and a timeout, and reads no clock until it has to wait for a while. */
typedef struct gbi_wait {
    uint64_t timeout_ns;
    bool heeds_stalls; /* it gives up once the ring is stalled */
    /* So after a fault it gives GB_ERROR_TRANSIENT: at once if it has pins, and otherwise when it
     * has lent control for the recovery. */
    bool has_control;
    bool is_listening; /* the next turn sleeps, unless the ring has been stirred since the last */
    bool has_pins;     /* so it gives GB_ERROR_TRANSIENT once the list's `departures` is another */
    bool is_interruptible; /* by the thread's gb_interrupt_function, with GB_ERROR_TIMEOUT */
    bool is_interrupted;
    uint32_t departures;
    uint32_t turns;
    uint64_t consulted_ns; /* when that function last returned */
    uint64_t start_ns;
    uint64_t step_start_ns;
    uint64_t stirs;
    gb_status (*check)(struct gbi_wait *wait); /* optional: before each sleep, and can end it */
} gbi_wait;

/* Spins for the first turns of a step, and then sleeps on every other one. GB_NOT_READY, with no
 * sentence, once the time has run out. A sleep also ends by itself, so a lost stir only delays. */
gb_status gbi_wait_turn(gb_ring *ring, gbi_wait *wait);
/* One of those first turns; false when they are over. */
bool gbi_wait_spin(gbi_wait *wait);
gb_status gbi_wait_check_pins(const gb_ring *ring, const gbi_wait *wait);
uint64_t gbi_wait_deadline_ns(gbi_wait *wait);

/* A wait on behalf of the application's own call. */
#define GBI_CALLERS_WAIT(limit_ns) ((gbi_wait){.timeout_ns = (limit_ns), .is_interruptible = true})

/* interrupt.c. Check with no lock held, once the wait has its deadline. */
#define GBI_INTERRUPT_PERIOD_NS (20 * GBI_MILLISECOND_NS)
gb_status gbi_wait_check_interrupt(gb_ring *ring, gbi_wait *wait);
bool gbi_thread_is_interruptible(void);
gb_status gbi_ring_refuse_interrupter(const gb_ring *ring);

static inline void gbi_wait_next_step(gbi_wait *wait)
{
    wait->turns = 0;
    wait->step_start_ns = 0;
    wait->is_listening = false;
}

void gbi_ring_stir(gb_ring *ring);  /* wakes the threads in gbi_wait_turn */
void gbi_ring_nudge(gb_ring *ring); /* wakes the keeper */

gb_status gbi_ring_refuse_own_handler(const gb_ring *ring);
gb_status gbi_ring_control_within(gb_ring *ring, gbi_wait *wait);
/* Whatever state the ring is in, and however long it takes. */
void gbi_ring_seize_control(gb_ring *ring);
/* With control, after a step has given `status`. If a fault is why, it lends control until the ring
 * has recovered, and gives GB_ERROR_TRANSIENT. Any engine and parcel are then new. */
gb_status gbi_ring_outlast(gb_ring *ring, gb_status status);

/* ---- shard.c ---- */

void gbi_shard_wake(gb_ring *ring, gbi_shard *shard); /* with its lock */
void gbi_ring_lock_shards(gb_ring *ring, uint32_t count);
void gbi_ring_unlock_shards(gb_ring *ring, uint32_t count);
void gbi_ring_hurry(gb_ring *ring, uint32_t shard);
void gbi_ring_help(gb_ring *ring, uint32_t shard);
void gbi_ring_end_help(gb_ring *ring, uint32_t shard);
void gbi_ring_count(gb_ring *ring, gbi_engine_counts *counts); /* the present engine's */
/* Makes a fault of a device that is lost or has hung. */
void gbi_ring_check_device(gb_ring *ring);
uint64_t gbi_ring_queued(gb_ring *ring);

/* ---- post.c ---- */

/* Records that differ in their IDs, payloads and tokens. `each` is the first, but for its ID. */
typedef struct gbi_posting {
    gbi_post each;
    size_t count;
    const uint64_t *ids;
    const uint32_t *tokens; /* NULL: they count up from the first, unless that is GBI_NO_TOKEN */
} gbi_posting;

/* Goes on from the record `*taken`, and stops at the first that it cannot post. A full queue is
 * GB_ERROR_BUSY or GB_ERROR_TIMEOUT. */
gb_status gbi_ring_post(gb_ring *ring, const gbi_posting *posting, gbi_wait *wait, size_t *taken);
gb_status gbi_ring_post_one(gb_ring *ring, const gbi_post *post, gbi_wait *wait);

/* To every shard or to none. If `docket` is not NULL, it gets one with a cell for each. */
gb_status gbi_ring_post_to_all(gb_ring *ring, const gbi_post *post, gbi_wait *wait,
                               gbi_docket **docket);

/* These two never wait, set no sentence, and give GB_ERROR_BUSY for a closed gate too. */
gb_status gbi_ring_offer(gb_ring *ring, const gbi_post *post);
gb_status gbi_ring_offer_to_all(gb_ring *ring, const gbi_post *post, gbi_docket **docket,
                                bool *is_waiting);

/* While a broadcast waits, others leave it a slot, or it might never find one in every inbox.
 * `is_waiting` is the broadcaster's own note of that, which it clears with this if it gives up. */
void gbi_ring_set_waiting(gb_ring *ring, bool *is_waiting, bool waits);

/* With control, past a closed gate and the tape. */
gb_status gbi_ring_post_again(gb_ring *ring, const gbi_post *post, gbi_wait *wait);

static inline void gbi_shard_write(gb_ring *ring, gbi_shard *shard, const gbi_post *post)
{
    GBI_UNSEEN_RELEASE(ring);
    if (gbi_berth_write(&shard->berth, post)) {
        gbi_shard_wake(ring, shard);
    }
}

/* A message's usual course. If it is false nothing has happened, and gbi_ring_post_one knows why.
 */
static inline bool gbi_ring_post_quickly(gb_ring *ring, const gbi_post *post)
{
    const uint64_t spread = gbi_spread(post->id);
    const uint32_t count = gbi_ring_shard_count(ring);
    gbi_shard *shard = &ring->shards[gbi_shard_of(spread, count)];
    gbi_shard_lock(shard);
    const bool is_plain = shard->gate == count && gbi_berth_knows_room(&shard->berth) &&
                          !gbi_hint(&ring->is_roster_due) && gbi_tape_of(ring) == NULL &&
                          (ring->settings.spawns_on_message ||
                           gbi_directory_may_have(&shard->berth.directory, spread));
    if (is_plain) {
        gbi_shard_write(ring, shard, post);
    }
    gbi_shard_unlock(shard);
    return is_plain;
}

/* ---- answers.c ---- */

/* Fails with the sentence for an answer's status. */
gb_status gbi_ring_explain(const gb_ring *ring, uint64_t id, gb_status status, int32_t code);
int32_t gbi_last_refusal(void);

/* Gives up on the replies that are still being read from buffers after the stall time. */
void gbi_ring_end_late_replies(gb_ring *ring);

/* ---- desks.c ---- */

void gbi_desks_init(gb_ring *ring);
void gbi_desks_finish(gb_ring *ring);
void gbi_desks_wake_all(gb_ring *ring);
void gbi_desk_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                     const void *reply);
uint32_t gbi_desk_reply_bytes(const gb_ring *ring, uint32_t token);
gb_status gbi_ring_ask(gb_ring *ring, gbi_post *post, void *reply, uint64_t timeout_ns);

/* ---- dockets.c ---- */

typedef struct gbi_cell {
    atomic_bool is_answered; /* stored with release, after the rest */
    uint8_t status;
    int32_t code;
    uint8_t reply[];
} gbi_cell;

struct gbi_docket {
    gbi_link link;
    uint32_t first_token;
    uint32_t reply_bytes;
    size_t stride_bytes;
    uint32_t sweep_cells; /* 0, unless it has a cell for each shard */
    /* Under the shards' locks: where its entries start, on the tape after that many checkpoints
     * less one. Earlier ones with its tokens were another docket's. */
    uint32_t taped_from;
    uint64_t tape_number;
    size_t unanswered;          /* all the cells from here on have been seen answered */
    _Atomic(gbi_cell *) wanted; /* relaxed: the one whose answer stirs the ring */
    _Alignas(8) uint8_t cells[];
};

static inline gbi_cell *gbi_docket_cell(gbi_docket *docket, size_t index)
{
    return (void *)(docket->cells + index * docket->stride_bytes);
}

gb_status gbi_docket_create(gb_ring *ring, size_t count, uint32_t reply_bytes, gbi_docket **docket);
bool gbi_docket_is_answered(gbi_docket *docket);
/* The cells are for `ids`, or else for the shards. */
gb_status gbi_docket_wait(gb_ring *ring, gbi_docket *docket, const uint64_t *ids, gbi_wait *wait);
/* Its tokens stay taken until each is answered. NULL is ignored. */
void gbi_docket_release(gb_ring *ring, gbi_docket *docket);
/* With every shard locked, before asks with its tokens go on the tape at that position. */
void gbi_docket_note_taping(gb_ring *ring, uint32_t token, uint32_t position);
/* Whether the ask that was taped there with that token has yet to be answered. */
bool gbi_docket_awaits(gb_ring *ring, uint32_t token, uint32_t position);
/* Answers for the shards of an engine that has gone. */
void gbi_dockets_cancel_sweeps(gb_ring *ring);
void gbi_dockets_finish(gb_ring *ring);
void gbi_docket_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                       const void *reply);
uint32_t gbi_docket_reply_bytes(const gb_ring *ring, uint32_t token);
gb_status gbi_ring_ask_batch(gb_ring *ring, const gbi_posting *posting, void *replies,
                             gb_status *statuses, uint64_t timeout_ns);

/* ---- results.c ---- */

void gbi_results_init(gb_ring *ring);
void gbi_results_finish(gb_ring *ring);
gb_status gbi_ring_ask_async(gb_ring *ring, const gbi_posting *posting, const uint64_t *tags,
                             uint64_t reply_timeout_ns, gbi_wait *wait, size_t *taken);
void gbi_slip_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                     const void *reply);
uint32_t gbi_slip_reply_bytes(gb_ring *ring, uint32_t token);
void gbi_results_take_record(gb_ring *ring, uint64_t sender, const gbi_send *send,
                             const void *bytes);
void gbi_results_note_room(gb_ring *ring);
/* Times out the asks that are due, or fails all once the ring has. Gives when to call it again. */
uint64_t gbi_results_tend(gb_ring *ring, uint64_t now_ns);
gb_status gbi_ring_drain(gb_ring *ring, gb_result_function visit, void *user, size_t most,
                         uint64_t timeout_ns);
gb_status gbi_ring_fd(gb_ring *ring, int *fd);
void gbi_results_count(gb_ring *ring, gb_ring_stats *stats);
bool gbi_results_own_this_thread(gb_ring *ring);

/* ---- actors.c ---- */

gb_status gbi_ring_spawn(gb_ring *ring, const uint64_t *ids, size_t count, const void *states);
/* A release, a read or a write. */
gb_status gbi_ring_reach(gb_ring *ring, enum gbi_request request, uint64_t id, void *state);
/* Releases or reads. `states` and `found` may be NULL. */
gb_status gbi_ring_reach_many(gb_ring *ring, enum gbi_request request, const uint64_t *ids,
                              size_t count, void *states, bool *found);
gb_status gbi_ring_list(gb_ring *ring, uint64_t *ids, size_t capacity, size_t *count);

/* ---- rosters.c ---- */

void gbi_rosters_finish(gb_ring *ring);
/* Every later pick sees the births and deaths so far, and so does every later message. */
void gbi_rosters_advance(gb_ring *ring);
/* These three want control. `picker` is empty, and holds the roster until it is finished. */
gb_status gbi_rosters_for_engine(gb_ring *ring, gbi_picker *picker, gbi_roster *roster);
void gbi_rosters_note_handed(gb_ring *ring, uint64_t epoch); /* from before it was made */
gb_status gbi_rosters_hand_over(gb_ring *ring);
gb_status gbi_rosters_hand_over_within(gb_ring *ring, gbi_wait *wait);
uint64_t gbi_rosters_tend(gb_ring *ring, uint64_t now_ns);
/* As gb_actor_list, by the directories as they are. */
gb_status gbi_rosters_list(gb_ring *ring, uint64_t *ids, size_t capacity, size_t *count);

/* ---- dead.c ---- */

gb_status gbi_dead_box_create(gb_ring *ring, const gb_ring_desc *desc);
/* Delivers and logs all that is left, on this thread if it must. */
void gbi_dead_box_flush(gb_ring *ring);
void gbi_dead_box_close(gb_ring *ring);
uint64_t gbi_dead_box_tend(gb_ring *ring, uint64_t now_ns);
/* For the callback to have had them all, unless that needs this thread. False at the deadline. */
bool gbi_dead_box_wait(gb_ring *ring, uint64_t deadline_ns);
bool gbi_dead_box_owns_this_thread(gb_ring *ring);
void gbi_dead_box_count(gb_ring *ring, gb_ring_stats *stats);

/* ---- courier.c ---- */

/* With the list's lock, so that neither ring can leave. */
gb_status gbi_courier_connect(gb_ring *ring, uint32_t port, gb_ring *target, gb_kind kind);
/* For a checkpoint: copies the letters that it holds, or forgets the last copy. False if there is
 * no memory. */
bool gbi_courier_keep(gb_ring *ring, bool is_wanted, bool *has_letters);
/* It holds that copy again, and nothing else. */
void gbi_courier_rewind(gb_ring *ring);
bool gbi_courier_serves(gb_ring *ring, const gb_ring *target);
/* Delivers what there is room for. */
enum gbi_delivery { GBI_ALL_DELIVERED, GBI_NONE_DELIVERED, GBI_SOME_DELIVERED };
enum gbi_delivery gbi_courier_deliver(gb_ring *ring);
/* Ends the line to `target`, or each if that is NULL. What they hold is dead letters. */
void gbi_courier_cut(gb_ring *ring, const gb_ring *target);
/* With `delivering`, for a link of the courier's lines. */
gb_ring *gbi_line_target(const gbi_link *link);
bool gbi_line_is_in_use(gb_ring *ring, const gbi_link *link);

/* ---- keeper.c ---- */

gb_status gbi_keeper_start(gb_ring *ring);
void gbi_keeper_stop(gb_ring *ring);
void gbi_keeper_watch(gb_ring *ring);
/* GB_ERROR_TIMEOUT if it is stalled now. */
gb_status gbi_ring_check_stall(gb_ring *ring);
void gbi_ring_set_tick(gb_ring *ring, uint64_t period_ns, const gbi_post *post);
void gbi_clock_pause(gb_ring *ring, bool is_paused);

/* ---- settle.c ---- */

/* With control: waits until each shard has done all that its inbox holds. `sum` may be NULL. */
gb_status gbi_ring_probe(gb_ring *ring, gbi_wait *wait, gbi_probe *sum);
gb_status gbi_ring_settle(gb_ring *ring, uint64_t timeout_ns);

/* ---- handover.c, with control ---- */

void gbi_ring_shut(gb_ring *ring); /* closes the gates, and no more */
gb_status gbi_ring_wait_until_empty(gb_ring *ring, gbi_wait *wait);
/* False if the inboxes do not empty. */
bool gbi_ring_close_for_good(gb_ring *ring);
/* Refuses all work from now on, with the thread's sentence, and fails whatever is waiting. */
void gbi_ring_give_up(gb_ring *ring, gb_status status);
/* Takes the engine, if there is one, from a ring that is closed. */
gbi_engine *gbi_ring_detach(gb_ring *ring);

/* ---- ring.c ---- */

/* With the list's lock: refuses a ring that has failed, or is being destroyed. */
gb_status gbi_ring_check_staying(const gb_ring *ring);
gb_status gbi_ring_find_kind(const gb_ring *ring, const char *name, gb_kind *kind);
void gbi_counts_add(gbi_engine_counts *sum, const gbi_engine_counts *more);
void gbi_ring_count_all(gb_ring *ring, gbi_engine_counts *counts); /* of every engine so far */
void gbi_ring_get_stats(gb_ring *ring, gb_ring_stats *stats);

#endif
