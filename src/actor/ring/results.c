/* Asynchronous asks, emitted records and diverted tells, from the engine to gb_ring_drain.
 *
 * An ask's slip has room for its reply, so nothing can keep it from its one result. */
#include "actor/ring/parts.h"

#include <inttypes.h>

/* Slips are taken this many at a time, and the spill limit allows at least so many. */
enum { SLIP_RUN = 1024 };

/* A slip is free once it is both answered and drained. A timeout gives it a result early. */
enum slip_flags { TAKEN = 1, POSTED = 2, HAS_RESULT = 4, ANSWERED = 8, DRAINED = 16 };

struct gbi_slip {
    gbi_slip *next;
    uint64_t id;
    uint64_t tag;
    union {
        uint64_t deadline_ns;    /* until it has a result */
        uint64_t records_before; /* and then its place among the records */
    };
    uint32_t token;
    int32_t code;
    uint16_t reply_bytes;
    uint8_t status;
    uint8_t flags;
    _Alignas(8) uint8_t reply[];
};

typedef struct record {
    uint64_t actor;
    uint64_t target; /* a tag, or an ID */
    uint16_t size_bytes;
    uint16_t kind;
    bool is_tell;
} record;

void gbi_results_init(gb_ring *ring)
{
    gbi_results *results = &ring->results;
    gbi_mutex_init(&results->lock);
    gbi_condition_init(&results->arrived);
    results->slips.stride_bytes =
        sizeof(gbi_slip) + gbi_align_up(ring->settings.type->max_reply_bytes, 8);
    results->fd = -1;
    results->next_timeout_ns = GB_WAIT_FOREVER;
}

void gbi_results_finish(gb_ring *ring)
{
    gbi_results *results = &ring->results;
    if (results->fd >= 0) {
        gbi_flag_fd_close(results->fd);
    }
    gbi_shelf_finish(&results->slips);
    gbi_queue_finish(&results->records);
    gbi_queue_finish(&results->read_records);
    gbi_condition_finish(&results->arrived);
    gbi_mutex_finish(&results->lock);
}

static bool has_result(const gbi_results *results)
{
    return results->first_reply != NULL || gbi_queue_bytes(&results->records) != 0 ||
           results->has_leftovers;
}

/* After any change to what there is. */
static void announce(gbi_results *results)
{
    const bool is_readable = has_result(results) || results->has_room_news;
    if (results->fd >= 0 && is_readable != results->is_raised) {
        (is_readable ? gbi_flag_fd_raise : gbi_flag_fd_clear)(results->fd);
        results->is_raised = is_readable;
    }
    if (results->has_sleeper) {
        results->has_sleeper = false;
        gbi_condition_wake_all(&results->arrived);
    }
}

static gbi_slip *slip_of(gbi_results *results, uint32_t token)
{
    return gbi_shelf_item(&results->slips, token & ((1U << GBI_TOKEN_CLASS_SHIFT) - 1));
}

static void free_slip(gbi_results *results, gbi_slip *slip)
{
    slip->flags = 0;
    slip->next = results->free_slips;
    results->free_slips = slip;
    results->slips_taken--;
}

static void give_result(gbi_results *results, gbi_slip *slip, gb_status status, int32_t code)
{
    slip->flags |= HAS_RESULT;
    slip->status = (uint8_t)status;
    slip->code = code;
    slip->records_before = results->records_kept;
    slip->next = NULL;
    *(results->first_reply != NULL ? &results->last_reply->next : &results->first_reply) = slip;
    results->last_reply = slip;
}

void gbi_slip_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                     const void *reply)
{
    gbi_results *results = &ring->results;
    gbi_lock(&results->lock);
    gbi_slip *slip = slip_of(results, token);
    slip->flags |= ANSWERED;
    if (slip->flags & DRAINED) {
        free_slip(results, slip);
        results->has_room_news |= results->owes_room_news;
        results->owes_room_news = false;
        announce(results);
    } else if (!(slip->flags & HAS_RESULT)) {
        if (reply != NULL) {
            gbi_copy_small(slip->reply, reply, slip->reply_bytes);
        }
        give_result(results, slip, status, code);
        announce(results);
    }
    gbi_unlock(&results->lock);
}

uint32_t gbi_slip_reply_bytes(gb_ring *ring, uint32_t token)
{
    return slip_of(&ring->results, token)->reply_bytes;
}

void gbi_results_take_record(gb_ring *ring, uint64_t sender, const gbi_send *send,
                             const void *bytes)
{
    gbi_results *results = &ring->results;
    const bool is_tell = send->route != GBI_ROUTE_EMIT;
    const record header = {sender, is_tell ? send->target : (uint32_t)send->target,
                           send->size_bytes, is_tell ? send->kind : 0, is_tell};
    gbi_lock(&results->lock);
    const bool fits = gbi_queue_bytes(&results->records) + results->held_record_bytes <
                      gbi_ring_holding_bytes(ring);
    const bool is_kept =
        fits && gbi_queue_push(&results->records, &header, sizeof header, bytes, send->size_bytes);
    if (is_kept) {
        results->records_kept++;
        results->emitted += !is_tell;
        announce(results);
    }
    results->records_lost += !is_kept;
    gbi_unlock(&results->lock);
    if (!is_kept) {
        gbi_ring_take_dead(ring, fits ? GBI_DEAD_NO_MEMORY : GBI_DEAD_SPILL_LIMIT, &sender, send,
                           bytes);
    }
}

void gbi_results_note_room(gb_ring *ring)
{
    gbi_lock(&ring->results.lock);
    ring->results.has_room_news = true;
    announce(&ring->results);
    gbi_unlock(&ring->results.lock);
}

/* NULL if there is no memory. */
static gbi_slip *take_slip(gbi_results *results)
{
    gbi_slip *slip = results->free_slips;
    if (slip != NULL) {
        results->free_slips = slip->next;
    } else if (results->slips_made < gbi_shelf_count(&results->slips) ||
               gbi_shelf_grow(&results->slips, NULL) == GB_OK) {
        slip = gbi_shelf_item(&results->slips, results->slips_made);
        slip->token = (uint32_t)GBI_TOKEN_SLIP << GBI_TOKEN_CLASS_SHIFT | results->slips_made++;
    }
    results->slips_taken += slip != NULL;
    return slip;
}

static uint64_t most_slips(const gb_ring *ring)
{
    return gbi_max(SLIP_RUN, ring->settings.spill_limit_bytes / ring->results.slips.stride_bytes);
}

/* Waits until some slips may be taken, and returns with the lock if they may. Only a drain frees
 * them, and the thread that should drain may be this one, so it does not wait for ever. */
static gb_status wait_for_slips(gb_ring *ring, gbi_wait *wait)
{
    gbi_results *results = &ring->results;
    gbi_lock(&results->lock);
    if (results->slips_taken < most_slips(ring)) {
        return GB_OK;
    }
    const uint64_t patience_ns = gbi_deadline_ns(ring->settings.stall_time_ns);
    gbi_wait_next_step(wait);
    while (results->slips_taken >= most_slips(ring)) {
        results->owes_room_news |= wait->timeout_ns == 0;
        results->has_slip_waiter = true;
        const bool is_drainer = results->drainer == gbi_thread_serial();
        gbi_unlock(&results->lock);
        gbi_ring_hurry(ring, 0);
        const bool may_wait = wait->timeout_ns != 0 && !is_drainer && gbi_own_ring != ring;
        const gb_status status = !may_wait                    ? GB_NOT_READY
                                 : gbi_now_ns() < patience_ns ? gbi_wait_turn(ring, wait)
                                                              : GB_NOT_READY;
        if (status == GB_NOT_READY) {
            return gb_fail(may_wait ? GB_ERROR_TIMEOUT : GB_ERROR_BUSY,
                           "%" PRIu64 " asynchronous asks of the '%s' ring have yet to be drained; "
                           "call gb_ring_drain, or raise rings.spill_limit",
                           most_slips(ring), ring->settings.type->id);
        }
        GBI_TRY(status);
        gbi_lock(&results->lock);
    }
    return GB_OK;
}

/* Only an ask that was sent can time out, or fail with its ring. */
static void settle_run(gb_ring *ring, const uint32_t *tokens, size_t sent, size_t count,
                       uint64_t serial, uint64_t deadline_ns)
{
    gbi_results *results = &ring->results;
    gbi_lock(&results->lock);
    for (size_t i = 0; i < count; i++) {
        gbi_slip *slip = slip_of(results, tokens[i]);
        if (i >= sent) {
            free_slip(results, slip);
        } else if (slip->flags == TAKEN && slip->deadline_ns == serial) {
            slip->flags |= POSTED;
            slip->deadline_ns = deadline_ns;
        }
    }
    const bool is_sooner = sent != 0 && deadline_ns < results->next_timeout_ns;
    if (is_sooner) {
        results->next_timeout_ns = deadline_ns;
    }
    gbi_unlock(&results->lock);
    if (is_sooner || gbi_ring_failure(ring) != NULL) {
        gbi_ring_nudge(ring);
    }
}

static gb_status ask_run(gb_ring *ring, const gbi_posting *whole, const uint64_t *tags,
                         uint64_t reply_timeout_ns, gbi_wait *wait, size_t *taken)
{
    gbi_results *results = &ring->results;
    const size_t start = *taken;
    uint32_t tokens[SLIP_RUN];
    gbi_posting run = {.each = whole->each, .ids = whole->ids + start, .tokens = tokens};
    if (run.each.size_bytes != 0) {
        run.each.payload = (const uint8_t *)run.each.payload + start * run.each.size_bytes;
    }
    GBI_TRY(wait_for_slips(ring, wait));
    /* A slip may be answered, drained and taken again before this run ends. */
    const uint64_t serial = ++results->runs;
    const size_t most =
        gbi_min(gbi_min(SLIP_RUN, whole->count - start), most_slips(ring) - results->slips_taken);
    for (gbi_slip *slip; run.count < most && (slip = take_slip(results)) != NULL; run.count++) {
        slip->id = run.ids[run.count];
        slip->tag = tags != NULL ? tags[start + run.count] : start + run.count;
        slip->deadline_ns = serial;
        slip->reply_bytes = (uint16_t)ring->settings.type->handlers[run.each.kind].reply_bytes;
        slip->flags = TAKEN;
        tokens[run.count] = slip->token;
    }
    gbi_unlock(&results->lock);
    if (run.count == 0) {
        return GBI_NO_MEMORY();
    }
    size_t sent = 0;
    const gb_status status = gbi_ring_post(ring, &run, wait, &sent);
    settle_run(ring, tokens, sent, run.count, serial,
               reply_timeout_ns != 0 ? gbi_deadline_ns(reply_timeout_ns) : GB_WAIT_FOREVER);
    *taken += sent;
    return status;
}

gb_status gbi_ring_ask_async(gb_ring *ring, const gbi_posting *posting, const uint64_t *tags,
                             uint64_t reply_timeout_ns, gbi_wait *wait, size_t *taken)
{
    while (*taken < posting->count) {
        GBI_TRY(ask_run(ring, posting, tags, reply_timeout_ns, wait, taken));
    }
    return GB_OK;
}

uint64_t gbi_results_tend(gb_ring *ring, uint64_t now_ns)
{
    gbi_results *results = &ring->results;
    gbi_lock(&results->lock);
    const gbi_failure *failure = gbi_ring_failure(ring);
    if (failure != NULL || results->next_timeout_ns <= now_ns) {
        uint64_t next_ns = GB_WAIT_FOREVER;
        for (uint32_t i = 0; i < results->slips_made; i++) {
            gbi_slip *slip = gbi_shelf_item(&results->slips, i);
            if (slip->flags != (TAKEN | POSTED)) {
                continue;
            }
            if (failure != NULL) {
                give_result(results, slip, failure->status, 0);
            } else if (slip->deadline_ns <= now_ns) {
                give_result(results, slip, GB_ERROR_TIMEOUT, 0);
                atomic_fetch_add_explicit(&ring->timeouts, 1, memory_order_relaxed);
            } else {
                next_ns = gbi_min(next_ns, slip->deadline_ns);
            }
        }
        /* So that searching takes a small part of the time, however many there are. */
        const uint64_t end_ns = gbi_now_ns();
        results->next_timeout_ns =
            gbi_max(next_ns, end_ns + gbi_max((end_ns - now_ns) * 8, GBI_MILLISECOND_NS / 4));
        /* An event loop hears of the failure from the drain that this leads to. */
        results->has_room_news |= failure != NULL && !results->has_failed;
        results->has_failed = failure != NULL;
        announce(results);
    }
    const uint64_t next_ns = results->next_timeout_ns;
    gbi_unlock(&results->lock);
    return next_ns;
}

/* With the lock, which it lets go meanwhile. Gives how many it visited. */
static size_t visit_some(gbi_results *results, gb_result_function visit, void *user, size_t most)
{
    /* Both at once, or a record could pass a reply that came before it. */
    if (!results->has_leftovers) {
        results->read_replies = results->first_reply;
        results->first_reply = NULL;
        gbi_queue_refill(&results->read_records, &results->records);
        results->held_record_bytes = gbi_queue_bytes(&results->read_records);
        results->has_leftovers = true;
    }
    gbi_unlock(&results->lock);

    gbi_slip *const first = results->read_replies;
    gbi_slip *slip = first;
    gbi_queue *records = &results->read_records;
    size_t visited = 0;
    for (; visited < most && (slip != NULL || gbi_queue_bytes(records) != 0); visited++) {
        if (slip != NULL && slip->records_before == results->records_read) {
            const bool is_ok = slip->status == GB_OK;
            visit(user, GB_DESC(gb_result, .kind = GB_RESULT_REPLY, .status = slip->status,
                                .code = slip->code, .actor = slip->id, .tag = slip->tag,
                                .bytes = is_ok ? slip->reply : NULL,
                                .size_bytes = is_ok ? slip->reply_bytes : 0));
            slip = slip->next;
        } else {
            const record *next = gbi_queue_front(records);
            visit(user,
                  GB_DESC(gb_result, .kind = next->is_tell ? GB_RESULT_TELL : GB_RESULT_RECORD,
                          .code = next->kind, .actor = next->actor, .tag = next->target,
                          .bytes = next + 1, .size_bytes = next->size_bytes));
            gbi_queue_pop(records, sizeof *next + next->size_bytes);
            results->records_read++;
        }
    }

    gbi_lock(&results->lock);
    for (gbi_slip *drained = first, *next; drained != slip; drained = next) {
        next = drained->next;
        drained->flags |= DRAINED;
        if (drained->flags & ANSWERED) {
            free_slip(results, drained);
        }
    }
    results->read_replies = slip;
    results->held_record_bytes = gbi_queue_bytes(records);
    results->has_leftovers = slip != NULL || results->held_record_bytes != 0;
    return visited;
}

/* With the lock. It ends when there is a result and no other thread is draining. */
static gb_status wait_for_result(gb_ring *ring, uint64_t timeout_ns)
{
    gbi_results *results = &ring->results;
    gbi_wait wait = {.timeout_ns = timeout_ns};
    for (bool is_first = true; results->drainer != 0 || !has_result(results); is_first = false) {
        if (results->drainer == gbi_thread_serial()) {
            return GBI_FAIL(GB_ERROR_BUSY, "a function that gb_ring_drain calls cannot drain");
        }
        if (results->has_failed) {
            GBI_TRY(gbi_failure_raise(gbi_ring_failure(ring)));
        }
        if (timeout_ns == 0) {
            return GBI_FAIL(GB_NOT_READY, "no result is ready");
        }
        GBI_TRY(gbi_ring_refuse_own_handler(ring));
        if (is_first) {
            gbi_unlock(&results->lock);
            gbi_ring_hurry(ring, 0);
            gbi_lock(&results->lock);
            continue;
        }
        results->has_sleeper = true;
        gbi_lobby_lend(&ring->lobby);
        if (!gbi_condition_wait(&results->arrived, &results->lock, gbi_wait_deadline_ns(&wait))) {
            timeout_ns = 0;
        }
        gbi_lobby_take_back(&ring->lobby);
    }
    return GB_OK;
}

gb_status gbi_ring_drain(gb_ring *ring, gb_result_function visit, void *user, size_t most,
                         uint64_t timeout_ns)
{
    gbi_results *results = &ring->results;
    gbi_lock(&results->lock);
    if (results->has_room_news) {
        results->has_room_news = false;
        announce(results);
    }
    const gb_status status = wait_for_result(ring, timeout_ns);
    bool stirs = false;
    if (status == GB_OK) {
        results->drainer = gbi_thread_serial();
        /* What an earlier call left, and then what was ready; not what keeps coming. */
        for (int rounds = 1 + results->has_leftovers; rounds != 0 && most != 0; rounds--) {
            most -= visit_some(results, visit, user, most);
        }
        results->drainer = 0;
        results->has_room_news |= results->owes_room_news;
        stirs = results->has_slip_waiter;
        results->owes_room_news = results->has_slip_waiter = false;
        announce(results);
    }
    gbi_unlock(&results->lock);
    if (stirs) {
        gbi_ring_stir(ring);
    }
    return status;
}

gb_status gbi_ring_fd(gb_ring *ring, int *fd)
{
    gbi_results *results = &ring->results;
    gbi_lock(&results->lock);
    const gb_status status = results->fd < 0 ? gbi_flag_fd_create(&results->fd) : GB_OK;
    announce(results);
    *fd = results->fd;
    gbi_unlock(&results->lock);
    return status;
}

void gbi_results_count(gb_ring *ring, gb_ring_stats *stats)
{
    gbi_results *results = &ring->results;
    const gbi_actor_type *type = ring->settings.type;
    const uint64_t most_bytes =
        type->max_sends * gbi_align_up(sizeof(record) + type->max_send_bytes, 8);
    stats->messages_per_drain =
        most_bytes != 0 ? gbi_ring_holding_bytes(ring) / most_bytes : UINT64_MAX;
    gbi_lock(&results->lock);
    stats->emitted = results->emitted;
    stats->results_lost = results->records_lost;
    stats->memory_bytes += gbi_shelf_count(&results->slips) * results->slips.stride_bytes +
                           results->records.capacity_bytes + results->held_record_bytes;
    gbi_unlock(&results->lock);
}

bool gbi_results_own_this_thread(gb_ring *ring)
{
    gbi_lock(&ring->results.lock);
    const bool is_drainer = ring->results.drainer == gbi_thread_serial();
    gbi_unlock(&ring->results.lock);
    return is_drainer;
}
