/* Carries what handlers send through ports. The keeper delivers it, and never waits for a target.
 *
 * All the ports that lead to one ring share a line, so a sender's letters to an actor keep their
 * order, and a ring that is full holds up no other's. */
#include "actor/ring/parts.h"

#include <stdlib.h>

struct gbi_line {
    gbi_link link;
    gb_ring *target;
    gbi_queue waiting; /* letters, with the target's kinds. The courier's `lock` guards it */
    gbi_queue reading; /* `delivering` guards the rest */
    gbi_queue kept;    /* the letters of both, at the checkpoint */
    gbi_picker picker;
    bool is_waiting; /* for room in every inbox */
};

static gbi_line *line_of(const gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_line, link);
}

gb_ring *gbi_line_target(const gbi_link *link)
{
    return line_of(link)->target;
}

/* With the courier's lock. False, with the cause, if the letter is dead. */
static bool queue_letter(gb_ring *ring, gbi_letter *letter, const void *bytes, bool *is_first,
                         enum gbi_dead_cause *cause)
{
    gbi_courier *courier = &ring->courier;
    gbi_send *send = &letter->send;
    gbi_line *line = send->port < GB_MAX_PORTS ? courier->ports[send->port].line : NULL;
    if (line == NULL) {
        *cause = GBI_DEAD_NO_PORT;
        return false;
    }
    send->kind = courier->ports[send->port].kind;
    *is_first = gbi_queue_bytes(&line->waiting) == 0;
    if (send->size_bytes != line->target->settings.type->handlers[send->kind].message_bytes) {
        *cause = GBI_DEAD_WRONG_SIZE;
        return false;
    }
    const bool fits = courier->held_bytes < gbi_ring_holding_bytes(ring);
    if (!fits || !gbi_queue_push(&line->waiting, letter, sizeof *letter, bytes, send->size_bytes)) {
        *cause = fits ? GBI_DEAD_NO_MEMORY : GBI_DEAD_SPILL_LIMIT;
        return false;
    }
    courier->held_bytes += gbi_letter_bytes(letter);
    courier->taken++;
    return true;
}

void gbi_ring_take_send(gb_ring *ring, uint64_t sender, const gbi_send *send, const void *bytes)
{
    const bool is_tell = send->route != GBI_ROUTE_EMIT && send->port == GBI_NO_PORT;
    if (is_tell && send->route != GBI_ROUTE_DIRECT) {
        gbi_ring_take_dead(ring, GBI_DEAD_NO_ROUTE, &sender, send, bytes);
        return;
    }
    const bool is_record = is_tell || send->route == GBI_ROUTE_EMIT;
    if (gbi_tape_of(ring) != NULL &&
        !gbi_recovery_lets_out(ring,
                               &(gbi_output){is_record ? GBI_OUTPUT_RECORD : GBI_OUTPUT_LETTER,
                                             &sender, send, bytes})) {
        return;
    }
    if (is_record) {
        gbi_results_take_record(ring, sender, send, bytes);
        return;
    }
    gbi_letter letter = {sender, *send};
    enum gbi_dead_cause cause = GBI_DEAD_NO_PORT;
    bool is_first = false;
    gbi_lock(&ring->courier.lock);
    const bool is_queued = queue_letter(ring, &letter, bytes, &is_first, &cause);
    gbi_unlock(&ring->courier.lock);
    if (!is_queued) {
        gbi_ring_take_dead(ring, cause, &sender, &letter.send, bytes);
    } else if (is_first) {
        gbi_ring_nudge(ring);
    }
}

enum fate { CARRIED, DEAD, HELD_UP };

static enum fate carry(const gb_ring *ring, gbi_line *line, const gbi_letter *letter,
                       enum gbi_dead_cause *cause)
{
    gb_ring *target = line->target;
    const gbi_send *send = &letter->send;
    gbi_post post = {.request = send->route == GBI_ROUTE_ALL ? GBI_DO_BROADCAST : GBI_DO_MESSAGE,
                     .kind = send->kind,
                     .token = GBI_NO_TOKEN,
                     .id = send->target,
                     .payload = letter + 1,
                     .size_bytes = send->size_bytes,
                     .is_derived = gbi_tape_of(ring) == gbi_tape_of(target)};
    if (gbi_ring_failure(target) != NULL) {
        *cause = GBI_DEAD_RING_FAILED;
        return DEAD;
    }
    if (gbi_hint(&target->is_roster_due) &&
        gbi_rosters_hand_over_within(target, &(gbi_wait){0}) != GB_OK) {
        return HELD_UP;
    }
    if ((send->route == GBI_ROUTE_NEXT || send->route == GBI_ROUTE_KEY) &&
        !gbi_ring_pick(target, &line->picker, letter->sender, send, &post.id, cause)) {
        return DEAD;
    }
    const gb_status status = send->route == GBI_ROUTE_ALL
                                 ? gbi_ring_offer_to_all(target, &post, NULL, &line->is_waiting)
                                 : gbi_ring_offer(target, &post);
    *cause = GBI_DEAD_NO_ACTOR;
    return status == GB_OK ? CARRIED : status == GB_ERROR_BUSY ? HELD_UP : DEAD;
}

/* Deals with one lot of letters, and says how it ended. */
static enum gbi_delivery serve(gb_ring *ring, gbi_line *line, bool is_cut)
{
    gbi_courier *courier = &ring->courier;
    gbi_lock(&courier->lock);
    gbi_queue_refill(&line->reading, &line->waiting);
    gbi_unlock(&courier->lock);

    const size_t before_bytes = gbi_queue_bytes(&line->reading);
    uint64_t counts[HELD_UP] = {0};
    while (gbi_queue_bytes(&line->reading) != 0) {
        const gbi_letter *letter = gbi_queue_front(&line->reading);
        enum gbi_dead_cause cause = GBI_DEAD_RING_ENDED;
        const enum fate fate = is_cut ? DEAD : carry(ring, line, letter, &cause);
        if (fate == HELD_UP) {
            gbi_ring_hurry(line->target, 0);
            break;
        }
        if (fate == DEAD) {
            gbi_ring_take_dead(ring, cause, &letter->sender, &letter->send, letter + 1);
        }
        counts[fate]++;
        gbi_queue_pop(&line->reading, gbi_letter_bytes(letter));
    }

    const size_t left_bytes = gbi_queue_bytes(&line->reading);
    gbi_lock(&courier->lock);
    courier->held_bytes -= before_bytes - left_bytes;
    courier->carried += counts[CARRIED];
    courier->finished += counts[CARRIED] + counts[DEAD];
    const bool is_empty = left_bytes == 0 && gbi_queue_bytes(&line->waiting) == 0;
    gbi_unlock(&courier->lock);
    return is_empty                                        ? GBI_ALL_DELIVERED
           : left_bytes == 0 || left_bytes != before_bytes ? GBI_SOME_DELIVERED
                                                           : GBI_NONE_DELIVERED;
}

enum gbi_delivery gbi_courier_deliver(gb_ring *ring)
{
    enum gbi_delivery delivery = GBI_ALL_DELIVERED;
    gbi_lock(&ring->courier.delivering);
    const bool is_held = ring->history.is_paused && !gbi_ring_is_replayed_by_this_thread(ring);
    GBI_LIST_EACH (link, &ring->courier.lines) {
        const enum gbi_delivery served =
            is_held ? GBI_ALL_DELIVERED : serve(ring, line_of(link), false);
        delivery = served > delivery ? served : delivery;
    }
    gbi_unlock(&ring->courier.delivering);
    return delivery;
}

static void cut(gb_ring *ring, gbi_line *line)
{
    gbi_courier *courier = &ring->courier;
    gbi_lock(&courier->lock);
    for (uint32_t port = 0; port < GB_MAX_PORTS; port++) {
        if (courier->ports[port].line == line) {
            courier->ports[port].line = NULL;
        }
    }
    gbi_unlock(&courier->lock);
    while (serve(ring, line, true) != GBI_ALL_DELIVERED) {
    }
    gbi_ring_set_waiting(line->target, &line->is_waiting, false);
    gbi_list_remove(&courier->lines, &line->link);
    gbi_queue_finish(&line->waiting);
    gbi_queue_finish(&line->reading);
    gbi_queue_finish(&line->kept);
    gbi_picker_finish(&line->picker);
    free(line);
}

void gbi_courier_cut(gb_ring *ring, const gb_ring *target)
{
    gbi_lock(&ring->courier.delivering);
    for (gbi_link *link = ring->courier.lines.first, *next; link != NULL; link = next) {
        next = link->next;
        if (target == NULL || line_of(link)->target == target) {
            cut(ring, line_of(link));
        }
    }
    gbi_unlock(&ring->courier.delivering);
}

bool gbi_line_is_in_use(gb_ring *ring, const gbi_link *link)
{
    const gbi_line *line = line_of(link);
    gbi_lock(&ring->courier.lock);
    bool is_in_use = gbi_queue_bytes(&line->waiting) + gbi_queue_bytes(&line->reading) != 0;
    for (uint32_t port = 0; port < GB_MAX_PORTS; port++) {
        is_in_use |= ring->courier.ports[port].line == line;
    }
    gbi_unlock(&ring->courier.lock);
    return is_in_use;
}

bool gbi_courier_serves(gb_ring *ring, const gb_ring *target)
{
    bool serves = false;
    gbi_lock(&ring->courier.delivering);
    GBI_LIST_EACH (link, &ring->courier.lines) {
        serves |= line_of(link)->target == target && gbi_line_is_in_use(ring, link);
    }
    gbi_unlock(&ring->courier.delivering);
    return serves;
}

static bool append_all(gbi_queue *to, const gbi_queue *from)
{
    const size_t size_bytes = gbi_queue_bytes(from);
    return size_bytes == 0 || gbi_queue_push(to, gbi_queue_front(from), size_bytes, NULL, 0);
}

bool gbi_courier_keep(gb_ring *ring, bool is_wanted, bool *has_letters)
{
    gbi_courier *courier = &ring->courier;
    bool is_whole = true;
    gbi_lock(&courier->delivering);
    gbi_lock(&courier->lock);
    GBI_LIST_EACH (link, &courier->lines) {
        gbi_line *line = line_of(link);
        gbi_queue_finish(&line->kept);
        is_whole &= !is_wanted || (append_all(&line->kept, &line->reading) &&
                                   append_all(&line->kept, &line->waiting));
    }
    *has_letters = courier->taken != courier->finished;
    courier->carried_at_checkpoint = courier->carried;
    gbi_unlock(&courier->lock);
    gbi_unlock(&courier->delivering);
    return is_whole;
}

static uint64_t count_letters(gbi_queue letters)
{
    uint64_t count = 0;
    for (; gbi_queue_bytes(&letters) != 0; count++) {
        gbi_queue_pop(&letters, gbi_letter_bytes(gbi_queue_front(&letters)));
    }
    return count;
}

void gbi_courier_rewind(gb_ring *ring)
{
    gbi_courier *courier = &ring->courier;
    gbi_lock(&courier->delivering);
    gbi_lock(&courier->lock);
    courier->finished = courier->taken;
    courier->held_bytes = 0;
    courier->carried = courier->carried_at_checkpoint;
    GBI_LIST_EACH (link, &courier->lines) {
        gbi_line *line = line_of(link);
        gbi_queue_finish(&line->reading);
        gbi_queue_finish(&line->waiting);
        gbi_ring_set_waiting(line->target, &line->is_waiting, false);
        if (!append_all(&line->waiting, &line->kept)) {
            ring->history.gap = "there is no memory for the letters of its checkpoint";
        }
        courier->taken += count_letters(line->waiting);
        courier->held_bytes += gbi_queue_bytes(&line->waiting);
    }
    gbi_unlock(&courier->lock);
    gbi_unlock(&courier->delivering);
}

/* A line outlasts its ports, so that it still delivers what it holds. */
static gb_status find_line(gb_ring *ring, gb_ring *target, gbi_line **line)
{
    GBI_LIST_EACH (link, &ring->courier.lines) {
        if (line_of(link)->target == target) {
            *line = line_of(link);
            return GB_OK;
        }
    }
    *line = calloc(1, sizeof **line);
    if (*line == NULL) {
        return GBI_NO_MEMORY();
    }
    (*line)->target = target;
    gbi_list_append(&ring->courier.lines, &(*line)->link);
    return GB_OK;
}

gb_status gbi_courier_connect(gb_ring *ring, uint32_t port, gb_ring *target, gb_kind kind)
{
    gbi_courier *courier = &ring->courier;
    GBI_TRY(gbi_ring_check_staying(ring));
    GBI_TRY(target != NULL ? gbi_ring_check_staying(target) : GB_OK);
    gbi_line *line = NULL;
    gbi_lock(&courier->delivering);
    const gb_status status = target != NULL ? find_line(ring, target, &line) : GB_OK;
    if (status == GB_OK) {
        gbi_lock(&courier->lock);
        courier->ports[port].line = line;
        courier->ports[port].kind = (uint16_t)kind;
        gbi_unlock(&courier->lock);
    }
    gbi_unlock(&courier->delivering);
    return status;
}
