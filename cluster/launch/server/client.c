/* The life of a session: its start, its own thread, and its end. */
#include "launch/server/client.h"

#include <gpubridge/event.h>

#include <stdio.h>
#include <stdlib.h>

/* Silence is counted in looks, so that time for which the worker was stopped does not count. */
enum { LOOKS_PER_PATIENCE = 8 };

/* How late a reply can be for having overtaken an older request's. */
#define OVERTAKING_NS (2 * GBC_MILLISECOND)

bool gbc_client_has_token(const gbc_client *client, const gbc_session_token *token)
{
    return ((client->token.words[0] ^ token->words[0]) |
            (client->token.words[1] ^ token->words[1])) == 0;
}

bool gbc_client_note_life(gbc_client *client)
{
    client->has_spoken = true;
    gbc_lock(&client->bell);
    const bool is_open = client->end == GBC_END_NONE;
    gbc_unlock(&client->bell);
    return is_open;
}

void gbc_client_end(gbc_client *client, gbc_end end)
{
    gbc_lock(&client->bell);
    client->end = client->end ? client->end : end;
    gbc_wake_all(&client->bell);
    gbc_unlock(&client->bell);
}

typedef struct vigil {
    uint64_t next_look_ns;
    uint64_t connection;
    unsigned silent_looks;
} vigil;

/* A client cannot be heard while the worker is cut off, and may be slower to come back. */
static bool has_vanished(gbc_client *client, vigil *kept)
{
    if (gbc_now_ns() < kept->next_look_ns) {
        return false;
    }
    const gbc_carrier *carrier = &client->server->carrier;
    const uint64_t connection = carrier->connection(carrier->user);
    const bool is_silent = !atomic_exchange(&client->has_spoken, false) && connection != 0 &&
                           connection == kept->connection;
    *kept =
        (vigil){.next_look_ns = gbc_deadline_after(client->terms.patience_ns / LOOKS_PER_PATIENCE),
                .connection = connection,
                .silent_looks = is_silent ? kept->silent_looks + 1 : 0};
    return kept->silent_looks >= LOOKS_PER_PATIENCE;
}

static gbc_end attend(gbc_client *client)
{
    vigil kept = {0};
    for (;;) {
        gbc_lock(&client->bell);
        while (!client->end && !client->has_work &&
               gbc_wait_until(&client->bell, kept.next_look_ns)) {
        }
        const gbc_end end = client->end;
        const bool has_work = client->has_work;
        gbc_unlock(&client->bell);
        if (end) {
            return end;
        }
        gb_event *oldest = has_work ? gbc_client_answer_ended(client) : NULL;
        if (oldest) {
            gb_event_wait(oldest, OVERTAKING_NS);
        }
        if (has_vanished(client, &kept)) {
            gbc_client_end(client, GBC_END_SILENT);
        }
    }
}

static void give_everything_back(gbc_client *client)
{
    if (client->listener) {
        client->server->carrier.stop_listening(client->listener);
    }
    gbc_lock(&client->monitor);
    for (size_t slot = 0; slot < GBC_SLOTS; slot++) {
        gbc_job_cancel(&client->jobs[slot]);
    }
    for (size_t slot = 0; slot < GBC_SLOTS; slot++) {
        if (client->running >> slot & 1) {
            gbc_job_abandon(&client->space, &client->jobs[slot]);
        }
        gbc_job_free(&client->jobs[slot]);
    }
    free(client->space.claims.items);
    gbc_holdings_finish(&client->space.holdings);
    gb_tenant_remove(client->server->runtime, client->space.tenant);
    gbc_unlock(&client->monitor);
}

static void *run(void *user)
{
    gbc_client *client = user;
    gbc_server *server = client->server;
    const gbc_end end = attend(client);
    if (end == GBC_END_SILENT) {
        gb_fail(GB_ERROR_DEVICE_LOST, "nothing came from the client for %" PRIu64 " ms",
                client->terms.patience_ns / GBC_MILLISECOND);
        gbc_server_warn(server, "has ended a session, and freed its memory");
    } else if (end == GBC_END_STOPPED) {
        gb_fail(GB_ERROR_DEVICE_LOST, "%s has stopped", server->name.text);
    }
    if (end == GBC_END_SILENT || end == GBC_END_STOPPED) {
        gbc_server_send_refusal(server, client->inbox.text, GB_ERROR_DEVICE_LOST);
    }
    give_everything_back(client);
    gbc_lock(&server->monitor);
    client->has_left = true;
    gbc_wake_all(&server->monitor);
    gbc_unlock(&server->monitor);
    return NULL;
}

static gb_status start(gbc_client *client)
{
    gbc_server *server = client->server;
    /* As tenants, clients take turns on a device, so one's long kernel does not shut others out. */
    GBC_TRY(gb_tenant_define(server->runtime,
                             GB_DESC(gb_tenant_desc, .name = client->space.tenant, .weight = 1)));
    GBC_TRY(server->carrier.listen(server->carrier.user, client->terms.channel, client,
                                   &client->listener));
    return gbc_thread_start("gb-session", run, client, &client->thread);
}

static void free_client(gbc_client *client)
{
    gbc_monitor_finish(&client->monitor);
    gbc_monitor_finish(&client->bell);
    free(client);
}

gb_status gbc_client_create(gbc_server *server, uint32_t number, const gbc_session_token *token,
                            const char *inbox, const gbc_opened *terms, gbc_client **client)
{
    gbc_client *made = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->server = server;
    made->number = number;
    made->token = *token;
    made->terms = *terms;
    made->space.holdings.server = server;
    made->space.most_message_bytes = terms->most_message_bytes;
    snprintf(made->inbox.text, sizeof made->inbox.text, "%s", inbox);
    snprintf(made->space.tenant, sizeof made->space.tenant, "%s/%u", server->name.text, number);
    gbc_monitor_init(&made->bell);
    gbc_monitor_init(&made->monitor);
    const gb_status status = start(made);
    if (status) {
        give_everything_back(made);
        free_client(made);
        return status;
    }
    *client = made;
    return GB_OK;
}

void gbc_client_destroy(gbc_client *client)
{
    pthread_join(client->thread, NULL);
    free_client(client);
}
