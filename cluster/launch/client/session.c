/* Opens, loses and closes a session, and waits for its errands. */
#include "launch/client/session.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define OPEN_AGAIN_NS (100 * GBC_MILLISECOND)
/* A reply past this is dropped and asked for again. */
#define MOST_WAITING_BYTES (16 * GBC_WINDOW_BYTES)

gb_status gbc_session_create(gb_cluster *cluster, const gbc_name *worker, uint64_t run,
                             uint64_t most_silence_ns, gbc_session **session)
{
    gbc_session *made = *session = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->cluster = cluster;
    made->worker = *worker;
    made->run = run;
    made->window_limit_bytes = GBC_FIRST_WINDOW_BYTES;
    made->most_silence_ns = most_silence_ns;
    made->token.words[0] = gbc_random();
    made->token.words[1] = gbc_random();
    made->inbox = gbc_new_inbox(cluster);
    made->control = gbc_subject_of(cluster, GBC_LAUNCH_SUBJECT, worker->text);
    gbc_monitor_init(&made->monitor);
    gbc_monitor_init(&made->bell);
    return GB_OK;
}

static gb_status ask_until_open(gbc_session *session, const gbc_writer *message)
{
    const uint64_t deadline_ns = gbc_deadline_after(session->cluster->timeout_ns);
    gbc_lock(&session->monitor);
    while (!session->is_open && !session->loss) {
        if (gbc_time_left(deadline_ns) == 0) {
            gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "does not answer");
            break;
        }
        gbc_unlock(&session->monitor);
        gbc_publish(session->cluster, session->control.text, session->inbox.text, message->bytes,
                    message->size_bytes);
        gbc_lock(&session->monitor);
        const uint64_t again_ns = gbc_deadline_after(OPEN_AGAIN_NS);
        while (!session->is_open && !session->loss && gbc_wait_until(&session->monitor, again_ns)) {
        }
    }
    const gb_status status = gbc_session_check(session);
    gbc_unlock(&session->monitor);
    return status;
}

gb_status gbc_session_open(gbc_session *session)
{
    const size_t most_bytes = gbc_most_payload_bytes(session->cluster);
    if (most_bytes < GBC_LEAST_MESSAGE_BYTES) {
        return gb_fail(GB_ERROR_DEVICE_LOST,
                       "the server's max_payload is too small for launches; make it 4KB or more");
    }
    session->terms.most_message_bytes =
        (uint32_t)(most_bytes < GBC_WINDOW_BYTES ? most_bytes : GBC_WINDOW_BYTES);
    gbc_expect_large_messages();
    const gbc_open open = {session->token, session->run, session->terms.most_message_bytes};
    GBC_TRY(gbc_subscribe(session->cluster, session->inbox.text, MOST_WAITING_BYTES,
                          gbc_session_hear, session, &session->replies));
    gbc_writer message = {0};
    gbc_open_write(&open, &message);
    gb_status status = gbc_writer_check(&message);
    if (status == GB_OK) {
        status = ask_until_open(session, &message);
    }
    gbc_writer_free(&message);
    GBC_TRY(status);
    GBC_TRY(gbc_thread_start("gb-session", gbc_session_keep, session, &session->keeper));
    session->has_keeper = true;
    return GB_OK;
}

/* Even a session that is lost to us may be alive to the worker. If this does not reach it, silence
 * will do the same. */
static void say_goodbye(gbc_session *session)
{
    gbc_writer message = {0};
    gbc_close_write(&session->token, &message);
    if (!message.has_failed) {
        gbc_publish(session->cluster, session->control.text, NULL, message.bytes,
                    message.size_bytes);
    }
    gbc_writer_free(&message);
}

void gbc_session_destroy(gbc_session *session)
{
    gbc_lock(&session->monitor);
    gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "is no longer in use");
    gbc_unlock(&session->monitor);
    if (session->has_keeper) {
        pthread_join(session->keeper, NULL);
    }
    if (session->replies) {
        say_goodbye(session);
        gbc_unsubscribe(session->replies);
    }
    for (size_t i = 0; i < GBC_SLOTS; i++) {
        gbc_writer_free(&session->slots[i].request);
        gbc_writer_free(&session->slots[i].receipts);
    }
    gbc_errand_free(&session->riders);
    gbc_monitor_finish(&session->bell);
    gbc_monitor_finish(&session->monitor);
    free(session);
}

void gbc_session_lose(gbc_session *session, gb_status status, const char *format, ...)
{
    if (session->loss) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->loss_sentence, sizeof session->loss_sentence, format, arguments);
    va_end(arguments);
    session->loss = status;
    session->cluster->window_bytes -= session->window_bytes;
    session->cluster->interrupted_sessions += session->figures.launches != 0;
    session->figures.is_lost = true;
    gbc_wake_all(&session->monitor);
    gbc_session_ring(session);
}

gb_status gbc_session_check(const gbc_session *session)
{
    return session->loss ? gb_fail(session->loss, "the worker %s %s", session->worker.text,
                                   session->loss_sentence)
                         : GB_OK;
}

gb_status gbc_session_check_alive(gbc_session *session)
{
    while (!session->loss && session->outlived != session->cluster->interrupted_sessions) {
        session->is_challenged = true;
        session->is_dozing = false;
        gbc_session_ring(session);
        gbc_wait_until(&session->monitor, GB_WAIT_FOREVER);
    }
    return gbc_session_check(session);
}

gb_status gbc_session_wait(gbc_session *session, const gbc_errand *errand, uint64_t timeout_ns)
{
    const uint64_t deadline_ns = gbc_deadline_after(timeout_ns);
    gbc_lock(&session->monitor);
    while (!session->loss && !gbc_errand_has_ended(errand) &&
           gbc_wait_until(&session->monitor, deadline_ns)) {
    }
    const gb_status status =
        session->loss || gbc_errand_has_ended(errand) ? gbc_session_check(session) : GB_NOT_READY;
    gbc_unlock(&session->monitor);
    return status;
}

static gb_status run(gbc_session *session, gbc_errand *errand)
{
    GBC_TRY(gbc_errand_check(errand));
    if (errand->steps.size_bytes > session->terms.most_message_bytes - GBC_REQUEST_HEAD_BYTES) {
        return gb_fail(GB_ERROR_LIMIT, "it does not fit in the NATS server's max_payload");
    }
    gbc_lock(&session->monitor);
    gbc_session_start(session, errand);
    gbc_unlock(&session->monitor);
    GBC_TRY(gbc_session_wait(session, errand, GB_WAIT_FOREVER));
    return errand->failures ? gb_fail(errand->failures->status, "on the worker %s: %s",
                                      session->worker.text, errand->failures->sentence)
                            : GB_OK;
}

gb_status gbc_session_call(gbc_session *session, const gbc_step *step)
{
    gbc_errand errand = {0};
    errand.queue = &errand;
    gbc_errand_add_step(&errand, step, 0, 0);
    const gb_status status = run(session, &errand);
    gbc_errand_free(&errand);
    return status;
}
