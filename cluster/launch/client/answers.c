/* Takes in what a worker sends to a session. Whatever is malformed, or does not match what was
 * asked, loses the session, so that the work is done again and no wrong byte is taken for a result.
 */
#include "launch/client/session.h"

#include <gpubridge/backend.h>

#include <string.h>

enum {
    LEAST_TIMED_COPY_BYTES = 1 << 20,
    SMOOTHING = 4 /* a new measure counts for one part in this many */
};

static void smooth(uint64_t *figure, uint64_t measure)
{
    *figure = *figure == 0 ? measure : *figure - *figure / SMOOTHING + measure / SMOOTHING;
}

static gb_status take_opened(gbc_session *session, const void *bytes, size_t size_bytes)
{
    gbc_opened opened;
    GBC_TRY(gbc_opened_read(bytes, size_bytes, &opened));
    if (opened.most_message_bytes > session->terms.most_message_bytes) {
        return gb_fail(GB_ERROR_DAMAGED, "it wants larger messages than it was offered");
    }
    if (!session->is_open) {
        session->terms = opened;
        session->subject = gbc_subject_of(session->cluster, GBC_SESSION_SUBJECT,
                                          session->worker.text, opened.channel);
        session->is_open = true;
    }
    return GB_OK;
}

static gb_status take_refusal(gbc_session *session, const void *bytes, size_t size_bytes)
{
    gbc_refusal refusal;
    GBC_TRY(gbc_refusal_read(bytes, size_bytes, &refusal));
    /* With nothing in flight, the blame would fall on the next launch to be sent. */
    const bool may_be_ours =
        refusal.status == GB_ERROR_DEVICE_FAULT && session->figures.launches != 0;
    gbc_session_lose(session, may_be_ours ? GB_ERROR_DEVICE_FAULT : GB_ERROR_DEVICE_LOST, "%s: %s",
                     session->is_open ? "has ended the session" : "refuses a session",
                     refusal.sentence);
    return GB_OK;
}

static gb_status take_pulse(gbc_session *session, const void *bytes, size_t size_bytes)
{
    gbc_pulse pulse;
    GBC_TRY(gbc_pulse_read(bytes, size_bytes, &pulse));
    if (pulse.sent > session->numbered || pulse.taken > session->numbered) {
        return gb_fail(GB_ERROR_DAMAGED, "its pulse counts requests that were never sent");
    }
    const bool has_gap = pulse.taken < pulse.sent;
    for (size_t i = 0; i < GBC_SLOTS; i++) {
        const uint64_t bit = (uint64_t)1 << i;
        const bool is_missed =
            session->slots[i].number > pulse.taken ? has_gap : (pulse.answered & bit) != 0;
        session->missed_slots |= is_missed ? bit & session->awaited_slots : 0;
    }
    return GB_OK;
}

static void take_failure(gbc_session *session, const gbc_receipt *receipt,
                         const gbc_outcome *outcome)
{
    const bool lacks_bytes = outcome->status == GB_ERROR_DATA_LOST ||
                             (outcome->status == GB_ERROR_DEPENDENCY && receipt->part.host);
    if (gb_status_is_loss(outcome->status)) {
        /* The worker's runtime had nowhere else to go. The status says whom it blames. */
        gbc_session_lose(session, outcome->status, "has lost a device: %s", outcome->sentence);
    } else if (lacks_bytes || !receipt->errand) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "no longer has its buffers' bytes: %s",
                         outcome->sentence);
    } else if (gbc_errand_add_failure(receipt->errand, &receipt->part, outcome->status,
                                      outcome->sentence)) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "is given up: the host is out of memory");
    }
}

static void take_outcome(gbc_session *session, const gbc_receipt *receipt,
                         const gbc_outcome *outcome)
{
    const gbc_part *part = &receipt->part;
    if (outcome->status != GB_OK) {
        /* Nobody has asked for the mirror's bytes yet. */
        if (part->ticket == 0) {
            take_failure(session, receipt, outcome);
        }
    } else if (part->ticket != 0) {
        gbc_mirror_fill(&session->mirror, part->ticket, outcome->bytes);
    } else if (part->kind == GBC_STEP_DOWNLOAD) {
        memcpy(part->host, outcome->bytes, outcome->size_bytes);
    }
    session->figures.launches -= part->kind == GBC_STEP_LAUNCH;
}

/* Says whether that was the errand's last step. */
static bool count_step(gbc_session *session, gbc_errand *errand)
{
    errand->awaited_steps--;
    if (gbc_errand_has_ended(errand) && !errand->failures &&
        errand->copied_bytes >= LEAST_TIMED_COPY_BYTES) {
        const double seconds = (double)(gbc_now_ns() - errand->first_sent_at_ns + 1) / GBC_SECOND;
        smooth(&session->figures.bytes_per_second,
               (uint64_t)((double)errand->copied_bytes / seconds));
    }
    return gbc_errand_has_ended(errand);
}

static bool matches(gbc_reply reply, const gbc_receipt *receipts, size_t count)
{
    bool does = reply.outcome_count == count;
    gbc_outcome outcome;
    for (const gbc_receipt *each = receipts; does && gbc_reply_next(&reply, &outcome); each++) {
        const bool has_bytes = outcome.status == GB_OK && each->part.kind == GBC_STEP_DOWNLOAD;
        does = outcome.size_bytes == (has_bytes ? each->part.span.size_bytes : 0);
    }
    return does;
}

static void free_slot(gbc_session *session, const gbc_reply *reply)
{
    const gbc_slot *slot = &session->slots[reply->slot];
    const uint64_t round_trip_ns = gbc_now_ns() - slot->sent_at_ns;
    if (slot->sent_at_ns != 0 && round_trip_ns > reply->elapsed_ns) {
        const uint64_t travel_ns = round_trip_ns - reply->elapsed_ns;
        const uint64_t latency_ns = session->figures.latency_ns;
        if (slot->window_bytes == 0) {
            smooth(&session->figures.latency_ns, travel_ns);
        } else {
            session->window_limit_bytes = gbc_window_after(
                session->window_limit_bytes, session->window_bytes, slot->window_bytes,
                travel_ns > latency_ns ? travel_ns - latency_ns : 0);
        }
    }
    session->awaited_slots &= ~((uint64_t)1 << reply->slot);
    session->missed_slots &= session->awaited_slots;
    session->window_bytes -= slot->window_bytes;
    session->cluster->window_bytes -= slot->window_bytes;
}

static gb_status take_reply(gbc_session *session, const void *bytes, size_t size_bytes,
                            bool *has_news)
{
    gbc_reply reply;
    GBC_TRY(gbc_reply_read(bytes, size_bytes, &reply));
    const gbc_slot *slot = &session->slots[reply.slot];
    if (reply.number > slot->number) {
        return gb_fail(GB_ERROR_DAMAGED, "it answers a request that was never sent");
    }
    if (reply.number < slot->number || !(session->awaited_slots >> reply.slot & 1U)) {
        return GB_OK; /* it has come twice */
    }
    const gbc_receipt *receipt = (const void *)slot->receipts.bytes;
    if (!matches(reply, receipt, slot->receipts.size_bytes / sizeof *receipt)) {
        return gb_fail(GB_ERROR_DAMAGED, "its reply does not match the request");
    }
    for (gbc_outcome outcome; !session->loss && gbc_reply_next(&reply, &outcome); receipt++) {
        take_outcome(session, receipt, &outcome);
        *has_news |= receipt->errand && count_step(session, receipt->errand);
    }
    if (!session->loss) {
        free_slot(session, &reply);
    }
    return GB_OK;
}

static gb_status take(gbc_session *session, const void *bytes, size_t size_bytes, bool *has_news)
{
    gbc_reader reader;
    uint8_t form = 0;
    GBC_TRY(gbc_reader_begin(&reader, bytes, size_bytes, &form));
    switch (form) {
    case GBC_FORM_OPENED:
        *has_news = true;
        return take_opened(session, bytes, size_bytes);
    case GBC_FORM_REFUSAL:
        return take_refusal(session, bytes, size_bytes);
    case GBC_FORM_PULSE:
        return take_pulse(session, bytes, size_bytes);
    case GBC_FORM_REPLY:
        return take_reply(session, bytes, size_bytes, has_news);
    default:
        return gb_fail(GB_ERROR_DAMAGED, "a message of form %u has no place in a session", form);
    }
}

void gbc_session_hear(void *user, natsMsg *message)
{
    gbc_session *session = user;
    bool has_news = false;
    gbc_lock(&session->monitor);
    /* The server says that nobody listens also while the worker is only reconnecting. */
    if (!session->loss && !natsMsg_IsNoResponders(message)) {
        session->heard++;
        session->outlived = session->cluster->interrupted_sessions;
        has_news = session->is_challenged;
        session->is_challenged = false;
        if (take(session, natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message),
                 &has_news) != GB_OK) {
            gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "is not understood: %s",
                             gb_last_error());
        }
        gbc_session_hand_over(session);
    }
    gbc_unlock(&session->monitor);
    /* After the unlock, or the waiter would wake only to wait for that. */
    if (has_news) {
        gbc_wake_all(&session->monitor);
    }
    natsMsg_Destroy(message);
}
