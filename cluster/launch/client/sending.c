/* Chooses what a session sends next, packs it into a request, and publishes that. */
#include "launch/client/session.h"

enum {
    CROWDED_CHUNK_BYTES = 256 << 10,
    SMALL_COPY_BYTES = 64 << 10, /* up to this, an errand's copies are no reason to make it wait */
    COPY_SLOTS = GBC_SLOTS / 2,  /* long copies leave the rest to launches */
    CHUNK_ALIGNMENT_BYTES = 256
};

/* What is left of the request that is being packed. */
typedef struct room {
    size_t steps;
    size_t request_bytes;
    size_t reply_bytes;
    size_t chunk_bytes;
} room;

static size_t least(uint64_t a, size_t b)
{
    return a < b ? (size_t)a : b;
}

static bool is_crowded(const gbc_session *session)
{
    return session->cluster->window_bytes >= GBC_SHARED_WINDOW_BYTES;
}

static room whole_room(const gbc_session *session)
{
    const size_t most_bytes = session->terms.most_message_bytes;
    const size_t for_sentences = least(most_bytes / 2, 2 * (size_t)GBC_MOST_SENTENCE_BYTES);
    return (room){GBC_MOST_STEPS, most_bytes - GBC_REQUEST_HEAD_BYTES,
                  most_bytes - GBC_REPLY_HEAD_BYTES - for_sentences,
                  least(session->window_limit_bytes / GBC_CHUNKS_PER_WINDOW,
                        is_crowded(session) ? CROWDED_CHUNK_BYTES : most_bytes)};
}

static bool is_long(const gbc_errand *errand)
{
    return errand->copied_bytes > SMALL_COPY_BYTES;
}

/* Adds the next chunk of a copy, and narrows `part` to that. */
static bool pack_chunk(gbc_slot *slot, const gbc_errand *errand, gbc_part *part, const room *left)
{
    const bool is_upload = part->kind == GBC_STEP_UPLOAD;
    if (left->request_bytes < GBC_UPLOAD_HEAD_BYTES) {
        return false;
    }
    const size_t most_bytes = least(is_upload ? left->request_bytes - GBC_UPLOAD_HEAD_BYTES
                                              : left->reply_bytes - GBC_OUTCOME_BYTES,
                                    left->chunk_bytes);
    part->host += errand->sent_bytes;
    part->span.offset_bytes += errand->sent_bytes;
    part->span.size_bytes -= errand->sent_bytes;
    if (part->span.size_bytes > most_bytes) {
        part->span.size_bytes = most_bytes - most_bytes % CHUNK_ALIGNMENT_BYTES;
    }
    if (part->span.size_bytes == 0) {
        return false;
    }
    gbc_step step;
    step.kind = part->kind;
    step.source = step.target = part->span;
    step.bytes = part->host;
    gbc_request_add(&slot->request, &step);
    return true;
}

static size_t reply_bytes_for(const gbc_part *part)
{
    return GBC_OUTCOME_BYTES + (part->kind == GBC_STEP_DOWNLOAD ? part->span.size_bytes : 0);
}

static bool pack_step(gbc_slot *slot, const gbc_errand *errand, const gbc_part *part,
                      const room *left)
{
    if (part->step_bytes > left->request_bytes || reply_bytes_for(part) > left->reply_bytes) {
        return false;
    }
    gbc_request_add_written(&slot->request, errand->steps.bytes + part->step_at, part->step_bytes);
    return true;
}

/* Packs as much of the errand as fits, up to the end of one chunk, and says whether that was all.
 */
static bool pack(gbc_session *session, gbc_slot *slot, gbc_errand *errand, room *left)
{
    for (const gbc_part *part; (part = gbc_errand_unsent(errand));) {
        gbc_receipt receipt = {errand == &session->riders ? NULL : errand, *part};
        const size_t before_bytes = slot->request.size_bytes;
        if (left->steps == 0 || left->reply_bytes < GBC_OUTCOME_BYTES ||
            !(part->host ? pack_chunk(slot, errand, &receipt.part, left)
                         : pack_step(slot, errand, part, left))) {
            return false;
        }
        left->steps--;
        left->request_bytes -= slot->request.size_bytes - before_bytes;
        left->reply_bytes -= reply_bytes_for(&receipt.part);
        gbc_put_bytes(&slot->receipts, &receipt, sizeof receipt);
        errand->awaited_steps++;
        session->figures.launches += part->kind == GBC_STEP_LAUNCH;
        if (part->host) {
            slot->window_bytes += receipt.part.span.size_bytes;
            errand->sent_bytes += receipt.part.span.size_bytes;
            if (errand->sent_bytes < part->span.size_bytes) {
                return false;
            }
        }
        errand->sent_bytes = 0;
        errand->sent_parts++;
    }
    return true;
}

/* A message that is lost here is no different from one that is lost on the way. */
static void publish(gbc_session *session, const gbc_slot *slot)
{
    session->has_sender = true;
    gbc_unlock(&session->monitor);
    const gb_status status = gbc_publish(session->cluster, session->subject.text, NULL,
                                         slot->request.bytes, slot->request.size_bytes);
    gbc_lock(&session->monitor);
    session->has_sender = false;
    session->published = session->numbered;
    if (status == GB_ERROR_LIMIT) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "is now behind a smaller max_payload");
    }
}

static void unlist(gbc_session *session, const gbc_errand *errand)
{
    gbc_errand **place = &session->unsent;
    while (*place != errand) {
        place = &(*place)->next;
    }
    *place = errand->next;
}

/* With no errand, it sends only riders. */
static void send_new(gbc_session *session, gbc_errand *errand)
{
    const unsigned index = (unsigned)__builtin_ctzll(~session->awaited_slots);
    gbc_slot *slot = &session->slots[index];
    const uint64_t now_ns = gbc_now_ns();
    room left = whole_room(session);
    gbc_request_begin(&slot->request);
    slot->receipts.size_bytes = 0;
    slot->window_bytes = 0;
    if (pack(session, slot, &session->riders, &left)) {
        gbc_errand_clear(&session->riders);
        session->are_riders_due = false;
        if (errand && errand->first_sent_at_ns == 0) {
            errand->first_sent_at_ns = now_ns;
        }
        if (errand && pack(session, slot, errand, &left)) {
            unlist(session, errand);
        }
    }
    if (slot->request.has_failed || slot->receipts.has_failed) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "is given up: the host is out of memory");
        return;
    }
    slot->number = ++session->numbered;
    slot->sent_at_ns = session->awaited_slots == 0 || slot->window_bytes != 0 ? now_ns : 0;
    session->awaited_slots |= (uint64_t)1 << index;
    session->window_bytes += slot->window_bytes;
    session->cluster->window_bytes += slot->window_bytes;
    gbc_request_seal(&slot->request, &session->token, slot->number, (uint8_t)index);
    if (session->is_dozing) {
        session->is_dozing = false;
        gbc_session_ring(session);
    }
    publish(session, slot);
}

static void send_again(gbc_session *session)
{
    size_t oldest = (size_t)__builtin_ctzll(session->missed_slots);
    for (size_t i = oldest + 1; i < GBC_SLOTS; i++) {
        if ((session->missed_slots >> i & 1U) &&
            session->slots[i].number < session->slots[oldest].number) {
            oldest = i;
        }
    }
    session->missed_slots &= ~((uint64_t)1 << oldest);
    session->slots[oldest].sent_at_ns = 0;
    publish(session, &session->slots[oldest]);
}

static bool is_next_in_line(const gbc_session *session, const gbc_errand *errand)
{
    for (const gbc_errand *earlier = session->unsent; earlier != errand; earlier = earlier->next) {
        if (errand->follows_all || earlier->queue == errand->queue) {
            return false;
        }
    }
    return true;
}

static bool has_window(const gbc_session *session)
{
    return session->window_bytes < session->window_limit_bytes &&
           __builtin_popcountll(session->awaited_slots) < COPY_SLOTS &&
           (session->window_bytes == 0 || !is_crowded(session));
}

/* An errand passes the long copies of other queues. */
static gbc_errand *choose(const gbc_session *session)
{
    gbc_errand *oldest_long = NULL;
    for (gbc_errand *errand = session->unsent; errand; errand = errand->next) {
        if (!is_next_in_line(session, errand)) {
            continue;
        }
        if (!is_long(errand)) {
            return errand;
        }
        oldest_long = oldest_long ? oldest_long : errand;
    }
    return oldest_long && has_window(session) ? oldest_long : NULL;
}

static bool can_send_new(const gbc_session *session)
{
    return !session->loss && !session->has_sender && session->missed_slots == 0 &&
           session->awaited_slots != UINT64_MAX;
}

static bool can_send_again(const gbc_session *session)
{
    return !session->loss && !session->has_sender && session->missed_slots != 0;
}

static bool has_new_to_send(const gbc_session *session)
{
    return can_send_new(session) && (session->are_riders_due || choose(session));
}

bool gbc_session_send_next(gbc_session *session)
{
    if (can_send_again(session)) {
        send_again(session);
    } else if (has_new_to_send(session)) {
        send_new(session, choose(session));
    } else {
        return false;
    }
    return true;
}

void gbc_session_hand_over(gbc_session *session)
{
    if (can_send_again(session) || has_new_to_send(session)) {
        gbc_session_ring(session);
    }
}

void gbc_session_start(gbc_session *session, gbc_errand *errand)
{
    if (session->loss || !gbc_errand_unsent(errand)) {
        return;
    }
    gbc_errand **end = &session->unsent;
    while (*end) {
        end = &(*end)->next;
    }
    *end = errand;
    while (!is_long(errand) && can_send_new(session) && choose(session) == errand) {
        send_new(session, errand);
    }
    gbc_session_hand_over(session);
}

bool gbc_session_can_carry(const gbc_session *session, const gbc_step *step)
{
    const size_t most_bytes = least(session->terms.most_message_bytes / 2, GBC_MOST_RIDER_BYTES);
    return session->riders.steps.size_bytes + gbc_step_bytes(step) <= most_bytes &&
           session->riders.parts.size_bytes < GBC_MOST_STEPS / 2 * sizeof(gbc_part);
}

void gbc_session_add_rider(gbc_session *session, const gbc_step *step, bool is_due)
{
    if (session->loss) {
        return;
    }
    gbc_errand_add_step(&session->riders, step, 0, 0);
    if (gbc_errand_check(&session->riders) != GB_OK) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "is given up: the host is out of memory");
    } else if (is_due) {
        session->are_riders_due = true;
        gbc_session_hand_over(session);
    }
}
