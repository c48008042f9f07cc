/* Dead letters, on their way to the application's callback or to the log. */
#include "actor/ring/parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LOG_PERIOD_NS (1000 * GBI_MILLISECOND_NS)
#define RETRY_NS (10 * GBI_MILLISECOND_NS)

/* However low the spill limit is, since passing that is a cause of dead letters. */
#define LEAST_ROOM_BYTES (16 * GBI_MIB)

static const struct {
    gb_status reason;
    const char *explanation;
} causes[] = {
    [GBI_DEAD_NO_ACTOR] = {GB_ERROR_NOT_FOUND, "there is no such actor"},
    [GBI_DEAD_NO_KIND] = {GB_ERROR_NOT_FOUND, "the type has no such kind of message"},
    [GBI_DEAD_NO_PORT] = {GB_ERROR_NOT_FOUND, "the port is not connected"},
    [GBI_DEAD_NO_ROUTE] = {GB_ERROR_UNSUPPORTED,
                           "the ring has only some of its type's actors, so it cannot send to all, "
                           "to the next or by key; use gb_tell"},
    [GBI_DEAD_WRONG_SIZE] = {GB_ERROR_INVALID_ARGUMENT, "it has the wrong size"},
    [GBI_DEAD_TOO_MANY_ACTORS] = {GB_ERROR_LIMIT, "its actor would be past rings.max_actors"},
    [GBI_DEAD_TOO_MANY_SENDS] = {GB_ERROR_LIMIT, "the handler sent more than its type's max_sends"},
    [GBI_DEAD_SPILL_LIMIT] = {GB_ERROR_LIMIT, "more than rings.spill_limit is already waiting"},
    [GBI_DEAD_NO_MEMORY] = {GB_ERROR_OUT_OF_MEMORY, "there was no memory for it"},
    [GBI_DEAD_NO_QUOTA] = {GB_ERROR_QUOTA, "its actor would be past the tenant's memory quota"},
    [GBI_DEAD_NO_BUFFERS] = {GB_ERROR_DEPENDENCY,
                             "a buffer that is bound to the ring holds no result"},
    [GBI_DEAD_RING_ENDED] = {GB_ERROR_CANCELLED, "a ring was destroyed while it was on its way"},
    [GBI_DEAD_RING_FAILED] = {GB_ERROR_CANCELLED,
                              "its ring failed or stalled before it was known to be handled"},
};

/* Its bytes follow it. */
typedef struct dead_letter {
    gbi_letter letter;
    enum gbi_dead_cause cause;
    bool has_sender;
} dead_letter;

/* Apart from the ring, since a callback that the runtime holds may outlive that. */
struct gbi_dead_box {
    gb_dead_letter_function function;
    void *user;

    gbi_mutex lock; /* guards all but `reading` */
    gbi_condition fell_idle;
    gbi_queue letters;
    uint64_t count;
    uint64_t unlogged; /* that no callback will get */
    dead_letter first_unlogged;
    uint64_t next_log_ns;
    uint32_t posts;     /* callbacks that have yet to end */
    bool is_expected;   /* one of them has yet to pick up `letters` */
    bool is_closed;     /* the last of them frees the box */
    uint64_t deliverer; /* a gbi_thread_serial, or 0 */

    gbi_queue reading; /* the deliverer's own */
};

gb_status gbi_dead_box_create(gb_ring *ring, const gb_ring_desc *desc)
{
    gbi_dead_box *box = calloc(1, sizeof *box);
    if (box == NULL) {
        return GBI_NO_MEMORY();
    }
    box->function = desc->dead_letter;
    box->user = desc->dead_letter_user;
    gbi_mutex_init(&box->lock);
    gbi_condition_init(&box->fell_idle);
    ring->dead_box = box;
    return GB_OK;
}

/* With the lock. */
static void leave(gbi_dead_box *box)
{
    const bool is_last = box->is_closed && box->posts == 0;
    gbi_unlock(&box->lock);
    if (is_last) {
        gbi_queue_finish(&box->letters);
        gbi_queue_finish(&box->reading);
        gbi_condition_finish(&box->fell_idle);
        gbi_mutex_finish(&box->lock);
        free(box);
    }
}

/* With the lock, which it lets go meanwhile. Nobody else is delivering. */
static void deliver(gbi_dead_box *box)
{
    box->deliverer = gbi_thread_serial();
    gbi_queue_refill(&box->reading, &box->letters);
    gbi_unlock(&box->lock);
    while (gbi_queue_bytes(&box->reading) != 0) {
        const dead_letter *dead = gbi_queue_front(&box->reading);
        const gbi_send *send = &dead->letter.send;
        box->function(box->user, GB_DESC(gb_dead_letter, .reason = causes[dead->cause].reason,
                                         .explanation = causes[dead->cause].explanation,
                                         .has_sender = dead->has_sender,
                                         .is_record = send->route == GBI_ROUTE_EMIT,
                                         .port = send->port == GBI_NO_PORT ? -1 : send->port,
                                         .kind = send->kind, .sender = dead->letter.sender,
                                         .target = send->target, .bytes = dead + 1,
                                         .size_bytes = send->size_bytes));
        gbi_queue_pop(&box->reading, sizeof *dead + send->size_bytes);
    }
    gbi_lock(&box->lock);
    box->deliverer = 0;
}

static void run_callback(void *user, gb_status status, const char *message)
{
    (void)status;
    (void)message;
    gbi_dead_box *box = user;
    gbi_lock(&box->lock);
    box->is_expected = false;
    if (box->deliverer == 0) {
        deliver(box);
    }
    box->posts--;
    gbi_condition_wake_all(&box->fell_idle);
    leave(box);
}

static gbi_callbacks *callbacks_of(const gb_ring *ring)
{
    return &ring->settings.scheduler->callbacks;
}

/* With the lock. False if letters are left with no callback to come for them. */
static bool post(gb_ring *ring)
{
    gbi_dead_box *box = ring->dead_box;
    if (box->is_expected || gbi_queue_bytes(&box->letters) == 0) {
        return true;
    }
    gbi_list list = {0};
    if (gbi_callbacks_prepare(callbacks_of(ring), run_callback, box, &list) != GB_OK) {
        return false;
    }
    box->is_expected = true;
    box->posts++;
    gbi_callbacks_post(callbacks_of(ring), &list, NULL);
    return true;
}

void gbi_ring_take_dead(gb_ring *ring, enum gbi_dead_cause cause, const uint64_t *sender,
                        const gbi_send *send, const void *bytes)
{
    if (gbi_tape_of(ring) != NULL &&
        !gbi_recovery_lets_out(ring, &(gbi_output){cause, sender, send, bytes})) {
        return;
    }
    gbi_dead_box *box = ring->dead_box;
    dead_letter dead = {{sender != NULL ? *sender : 0, *send}, cause, sender != NULL};
    if (cause == GBI_DEAD_TOO_MANY_SENDS || sender == NULL || send->route == GBI_ROUTE_EMIT) {
        dead.letter.send.port = GBI_NO_PORT;
    }
    if (bytes == NULL) {
        dead.letter.send.size_bytes = 0;
    }
    gbi_lock(&box->lock);
    box->count++;
    bool needs_keeper = false;
    if (box->function != NULL &&
        gbi_queue_bytes(&box->letters) <
            gbi_max(ring->settings.spill_limit_bytes, LEAST_ROOM_BYTES) &&
        gbi_queue_push(&box->letters, &dead, sizeof dead, bytes, dead.letter.send.size_bytes)) {
        needs_keeper = !post(ring);
    } else if (box->unlogged++ == 0) {
        box->first_unlogged = dead;
        needs_keeper = true;
    }
    gbi_unlock(&box->lock);
    if (needs_keeper) {
        gbi_ring_nudge(ring);
    }
}

void gbi_ring_bury_mail(gb_ring *ring, const gbi_image *image, enum gbi_dead_cause cause)
{
    for (size_t offset = 0; offset < image->mail_bytes;) {
        const gbi_letter *letter = (const void *)(image->mail + offset);
        const uint64_t sender = letter->sender;
        gbi_ring_take_dead(ring, cause, &sender, &letter->send, letter + 1);
        offset += gbi_letter_bytes(letter);
    }
}

static void log_letters(gb_ring *ring, const dead_letter *first, uint64_t count)
{
    const gbi_send *send = &first->letter.send;
    char from[48] = "the host";
    if (first->has_sender) {
        snprintf(from, sizeof from, "actor %" PRIu64, first->letter.sender);
    }
    char to[64] = "";
    if (send->route == GBI_ROUTE_EMIT) {
        snprintf(to, sizeof to, " with the tag %" PRIu64, send->target);
    } else if (send->port != GBI_NO_PORT) {
        snprintf(to, sizeof to, " to port %u", send->port);
    } else if (send->route == GBI_ROUTE_DIRECT && first->cause != GBI_DEAD_TOO_MANY_SENDS) {
        snprintf(to, sizeof to, " to actor %" PRIu64, send->target);
    }
    gbi_log(&ring->context->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
            "the '%s' ring has %" PRIu64 " more dead letter%s%s; the first was from %s%s: %s",
            ring->settings.type->id, count, count == 1 ? "" : "s",
            ring->dead_box->function != NULL ? ", with no room to keep for the callback" : "", from,
            to, causes[first->cause].explanation);
}

uint64_t gbi_dead_box_tend(gb_ring *ring, uint64_t now_ns)
{
    gbi_dead_box *box = ring->dead_box;
    gbi_lock(&box->lock);
    uint64_t next_ns = post(ring) ? GB_WAIT_FOREVER : now_ns + RETRY_NS;
    const dead_letter first = box->first_unlogged;
    const uint64_t count = now_ns >= box->next_log_ns ? box->unlogged : 0;
    if (count != 0) {
        box->unlogged = 0;
        box->next_log_ns = now_ns + LOG_PERIOD_NS;
    } else if (box->unlogged != 0) {
        next_ns = gbi_min(next_ns, box->next_log_ns);
    }
    gbi_unlock(&box->lock);
    if (count != 0) {
        log_letters(ring, &first, count);
    }
    return next_ns;
}

/* Whether the runtime's callbacks go on while this thread waits. */
static bool callbacks_run_elsewhere(const gb_ring *ring)
{
    return !callbacks_of(ring)->is_held && !gbi_callbacks_own_this_thread(callbacks_of(ring));
}

bool gbi_dead_box_wait(gb_ring *ring, uint64_t deadline_ns)
{
    gbi_dead_box *box = ring->dead_box;
    const bool may_wait = callbacks_run_elsewhere(ring);
    bool has_time = true;
    gbi_lock(&box->lock);
    while (may_wait && box->posts != 0 && has_time) {
        has_time = gbi_condition_wait(&box->fell_idle, &box->lock, deadline_ns);
    }
    gbi_unlock(&box->lock);
    return has_time;
}

bool gbi_dead_box_owns_this_thread(gb_ring *ring)
{
    gbi_lock(&ring->dead_box->lock);
    const bool is_deliverer = ring->dead_box->deliverer == gbi_thread_serial();
    gbi_unlock(&ring->dead_box->lock);
    return is_deliverer;
}

void gbi_dead_box_count(gb_ring *ring, gb_ring_stats *stats)
{
    gbi_lock(&ring->dead_box->lock);
    stats->dead_letters = ring->dead_box->count;
    stats->memory_bytes += ring->dead_box->letters.capacity_bytes;
    gbi_unlock(&ring->dead_box->lock);
}

void gbi_dead_box_flush(gb_ring *ring)
{
    gbi_dead_box *box = ring->dead_box;
    gbi_dead_box_wait(ring, GB_WAIT_FOREVER);
    gbi_lock(&box->lock);
    while (box->deliverer != 0) {
        gbi_condition_wait(&box->fell_idle, &box->lock, GB_WAIT_FOREVER);
    }
    deliver(box);
    box->next_log_ns = 0;
    gbi_unlock(&box->lock);
    gbi_dead_box_tend(ring, gbi_now_ns());
}

void gbi_dead_box_close(gb_ring *ring)
{
    gbi_lock(&ring->dead_box->lock);
    ring->dead_box->is_closed = true;
    leave(ring->dead_box);
}
