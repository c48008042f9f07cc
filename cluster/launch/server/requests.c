/* Takes a session's requests once each and in order, and sends their replies. */
#include "launch/server/client.h"

static uint64_t bit_of(size_t slot)
{
    return UINT64_C(1) << slot;
}

static void send_to(const gbc_client *client, const gbc_writer *message)
{
    const gbc_carrier *carrier = &client->server->carrier;
    carrier->send(carrier->user, client->inbox.text, message->bytes, message->size_bytes);
}

/* The rest of this file's own functions are called with the lock held. */

static void refuse(gbc_client *client, gb_status status)
{
    client->is_refused = true;
    gbc_client_end(client, GBC_END_REFUSED);
    gbc_server_warn(client->server, "has ended a session");
    gbc_server_send_refusal(client->server, client->inbox.text, status);
}

static void set_running(gbc_client *client, uint64_t running)
{
    if (!running != !client->running) {
        gbc_lock(&client->bell);
        client->has_work = running != 0;
        gbc_unlock(&client->bell);
        gbc_wake_all(&client->bell);
    }
    client->running = running;
}

static gb_status answer(gbc_client *client, gbc_job *job)
{
    GBC_TRY(gbc_job_conclude(&client->space, job));
    send_to(client, &job->reply);
    client->answered |= bit_of(job->slot);
    return GB_OK;
}

static gb_status take_request(gbc_client *client, gbc_request *request)
{
    gbc_job *job = &client->jobs[request->slot];
    const uint64_t bit = bit_of(request->slot);
    if (request->number != client->taken + 1) {
        if (request->number == job->number && (client->answered & bit) && job->reply.bytes) {
            send_to(client, &job->reply);
        }
        return GB_OK;
    }
    if (client->running & bit) {
        return gb_fail(GB_ERROR_LIMIT, "slot %u has a request that is yet to be answered",
                       request->slot);
    }
    client->answered &= ~bit;
    client->is_taking = true;
    const gb_status status = gbc_job_start(&client->space, job, request);
    client->is_taking = false;
    GBC_TRY(status);
    client->taken++;
    if (!gbc_job_poll(job)) {
        return answer(client, job);
    }
    set_running(client, client->running | bit);
    return GB_OK;
}

static gb_status take_heartbeat(gbc_client *client, const gbc_heartbeat *heartbeat)
{
    for (size_t slot = 0; slot < GBC_SLOTS; slot++) {
        if ((client->answered & ~heartbeat->awaited & bit_of(slot)) &&
            client->jobs[slot].number <= heartbeat->sent) {
            gbc_job_free(&client->jobs[slot]);
        }
    }
    gbc_writer writer = {0};
    gbc_pulse_write(
        &(gbc_pulse){.sent = heartbeat->sent, .taken = client->taken, .answered = client->answered},
        &writer);
    if (!writer.has_failed) {
        send_to(client, &writer);
    }
    gbc_writer_free(&writer);
    return GB_OK;
}

/* Whoever lacks the token gets an answer of their own, and does the session no harm. */
static bool is_from_owner(gbc_client *client, const gbc_letter *letter,
                          const gbc_session_token *token)
{
    if (gbc_client_has_token(client, token)) {
        client->has_spoken = true;
        return true;
    }
    gb_fail(GB_ERROR_DEVICE_LOST, "%s has no such session", client->server->name.text);
    gbc_server_warn(client->server, "has refused a message");
    gbc_server_send_refusal(client->server, letter->inbox, GB_ERROR_DEVICE_LOST);
    return false;
}

static gb_status take(gbc_client *client, const gbc_letter *letter)
{
    if (letter->size_bytes > client->terms.most_message_bytes) {
        return gb_fail(GB_ERROR_LIMIT, "the message has %zu bytes, and one may have %u",
                       letter->size_bytes, client->terms.most_message_bytes);
    }
    gbc_reader reader;
    uint8_t form = 0;
    GBC_TRY(gbc_reader_begin(&reader, letter->bytes, letter->size_bytes, &form));
    if (form == GBC_FORM_HEARTBEAT) {
        gbc_heartbeat heartbeat;
        GBC_TRY(gbc_heartbeat_read(letter->bytes, letter->size_bytes, &heartbeat));
        return is_from_owner(client, letter, &heartbeat.token) ? take_heartbeat(client, &heartbeat)
                                                               : GB_OK;
    }
    gbc_request request;
    GBC_TRY(gbc_request_read(letter->bytes, letter->size_bytes, &request));
    return is_from_owner(client, letter, &request.token) ? take_request(client, &request) : GB_OK;
}

void gbc_client_take(gbc_client *client, const gbc_letter *letter)
{
    gbc_lock(&client->monitor);
    const gb_status status = client->is_refused ? GB_OK : take(client, letter);
    if (status) {
        refuse(client, status);
    }
    gbc_unlock(&client->monitor);
}

gb_event *gbc_client_answer_ended(gbc_client *client)
{
    gb_event *oldest = NULL;
    uint64_t oldest_number = UINT64_MAX;
    gbc_lock(&client->monitor);
    for (uint64_t left = client->running; left && !client->is_refused; left &= left - 1) {
        gbc_job *job = &client->jobs[__builtin_ctzll(left)];
        gb_event *event = gbc_job_poll(job);
        if (!event) {
            set_running(client, client->running & ~bit_of(job->slot));
            const gb_status status = answer(client, job);
            if (status) {
                refuse(client, status);
            }
        } else if (job->number < oldest_number) {
            oldest = event;
            oldest_number = job->number;
        }
    }
    gbc_unlock(&client->monitor);
    return oldest;
}
