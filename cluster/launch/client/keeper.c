/* A session's own thread: it sends what no caller does, and heartbeats, which keep the session
 * alive and find out what has been lost. */
#include "launch/client/session.h"

/* While a reply is awaited, this much silence brings a heartbeat, and then longer ones do. */
#define TICK_NS (25 * GBC_MILLISECOND)
#define LONGEST_DOUBT_NS (400 * GBC_MILLISECOND)
#define LONGEST_REST_NS GBC_SECOND
enum { HEARTBEATS_PER_PATIENCE = 4, KEPT_REQUEST_BYTES = 16 << 10 };

typedef struct keeper {
    gbc_session *session;
    uint64_t rest_ns; /* the longest between heartbeats */
    uint64_t doubt_ns;
    uint64_t ticked_at_ns;
    uint64_t beat_at_ns;
    uint64_t silence_ns; /* while this process ran and was connected */
    uint64_t heard;      /* these two: the session's, at the last tick */
    uint64_t numbered;
    gbc_writer message;
} keeper;

void gbc_session_ring(gbc_session *session)
{
    gbc_lock(&session->bell);
    session->has_rung = true;
    gbc_unlock(&session->bell);
    gbc_wake_all(&session->bell);
}

static void sleep_until(gbc_session *session, uint64_t deadline_ns)
{
    gbc_unlock(&session->monitor);
    gbc_lock(&session->bell);
    while (!session->has_rung && gbc_wait_until(&session->bell, deadline_ns)) {
    }
    session->has_rung = false;
    gbc_unlock(&session->bell);
    gbc_lock(&session->monitor);
}

static void beat(keeper *self)
{
    gbc_session *session = self->session;
    const gbc_heartbeat heartbeat = {session->token, session->published, session->awaited_slots};
    gbc_heartbeat_write(&heartbeat, &self->message);
    gbc_unlock(&session->monitor);
    const gbc_subject *subjects[] = {&session->control, &session->subject};
    for (size_t i = 0; i < 2 && !self->message.has_failed; i++) {
        gbc_publish(session->cluster, subjects[i]->text, session->inbox.text, self->message.bytes,
                    self->message.size_bytes);
    }
    gbc_lock(&session->monitor);
}

/* Gives back the memory of a long copy that is over. */
static void tidy(gbc_session *session)
{
    for (size_t i = 0; i < GBC_SLOTS && !session->has_sender; i++) {
        if (session->slots[i].request.capacity_bytes > KEPT_REQUEST_BYTES) {
            gbc_writer_free(&session->slots[i].request);
        }
    }
}

static void tick(keeper *self, uint64_t now_ns)
{
    gbc_session *session = self->session;
    /* This takes libnats's lock, which a long write holds. */
    gbc_unlock(&session->monitor);
    const bool is_connected = gbc_is_connected(session->cluster);
    gbc_lock(&session->monitor);

    const uint64_t passed_ns = now_ns - self->ticked_at_ns;
    const bool is_silent = session->heard == self->heard;
    const bool is_awaited = session->awaited_slots != 0 || session->is_challenged;
    const bool is_idle = !is_awaited && session->numbered == self->numbered;
    self->ticked_at_ns = now_ns;
    self->heard = session->heard;
    self->numbered = session->numbered;
    if (!is_silent) {
        self->silence_ns = 0;
    } else if (is_connected) {
        self->silence_ns += passed_ns < self->rest_ns ? passed_ns : self->rest_ns;
    }
    if (self->silence_ns > session->most_silence_ns &&
        self->silence_ns > session->terms.patience_ns) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST,
                         "has not answered for %.3g s (`health.hang_time`)",
                         (double)self->silence_ns / GBC_SECOND);
        return;
    }
    if (!is_awaited || !is_connected) {
        self->doubt_ns = TICK_NS;
    }
    const uint64_t since_beat_ns = now_ns - self->beat_at_ns;
    const bool is_in_doubt = is_silent && is_awaited && since_beat_ns >= self->doubt_ns;
    session->is_dozing = is_idle;
    if (since_beat_ns >= self->rest_ns && is_idle) {
        tidy(session);
    }
    if (since_beat_ns >= self->rest_ns || is_in_doubt) {
        self->beat_at_ns = now_ns;
        self->doubt_ns *= is_in_doubt && self->doubt_ns < LONGEST_DOUBT_NS ? 2 : 1;
        if (is_connected) {
            beat(self);
        }
    }
}

static uint64_t next_tick_ns(const keeper *self)
{
    const uint64_t due_ns = self->beat_at_ns + self->rest_ns;
    const uint64_t soon_ns = self->ticked_at_ns + TICK_NS;
    return self->session->is_dozing || due_ns < soon_ns ? due_ns : soon_ns;
}

void *gbc_session_keep(void *user)
{
    gbc_session *session = user;
    const uint64_t share_ns = session->terms.patience_ns / HEARTBEATS_PER_PATIENCE;
    keeper self = {.session = session,
                   .rest_ns = share_ns < LONGEST_REST_NS ? share_ns : LONGEST_REST_NS,
                   .doubt_ns = TICK_NS,
                   .ticked_at_ns = gbc_now_ns(),
                   .beat_at_ns = gbc_now_ns()};
    gbc_lock(&session->monitor);
    while (!session->loss) {
        const bool has_sent = gbc_session_send_next(session);
        const uint64_t now_ns = gbc_now_ns();
        if (now_ns >= next_tick_ns(&self)) {
            tick(&self, now_ns);
        } else if (!has_sent) {
            sleep_until(session, next_tick_ns(&self));
        }
    }
    gbc_unlock(&session->monitor);
    gbc_writer_free(&self.message);
    return NULL;
}
