/* Opens and closes sessions, and answers what is sent to the worker as a whole. */
#include "launch/server/client.h"

#include <gpubridge/device.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_MAX_CLIENTS = 256 };
#define LEAST_PATIENCE_NS (5 * GBC_SECOND)
#define WARNING_INTERVAL_NS (60 * GBC_SECOND)

/* The CPU's pool has no limit on what is in use, so it gets the share that a card's has by default.
 */
static uint64_t room_on(gb_device *device)
{
    gb_device_info info = {.struct_size = sizeof info};
    gb_pool_stats pool = {.struct_size = sizeof pool};
    if (gb_device_get_info(device, &info) || gb_device_get_pool_stats(device, &pool) ||
        strcmp(info.backend, "cluster") == 0) {
        return 0;
    }
    return strcmp(info.backend, "cpu") == 0 ? info.free_memory_bytes / 10 * 9 : pool.limit_bytes;
}

static uint64_t most_room_bytes(gb_runtime *runtime)
{
    uint64_t most_bytes = 0;
    gb_device *device = NULL;
    for (size_t index = 0; (device = gb_device_get(runtime, index)) != NULL; index++) {
        const uint64_t room_bytes = room_on(device);
        most_bytes = room_bytes > most_bytes ? room_bytes : most_bytes;
    }
    return most_bytes;
}

static gb_status set_up(gbc_server *server, const gb_worker_desc *desc)
{
    gbc_expect_large_messages();
    server->memory_bytes =
        desc->memory_bytes ? desc->memory_bytes : most_room_bytes(server->runtime);
    server->client_memory_bytes =
        desc->client_memory_bytes && desc->client_memory_bytes < server->memory_bytes
            ? desc->client_memory_bytes
            : server->memory_bytes;
    server->max_clients = desc->max_clients ? desc->max_clients : DEFAULT_MAX_CLIENTS;
    server->patience_ns =
        2 * desc->lease_ns > LEAST_PATIENCE_NS ? 2 * desc->lease_ns : LEAST_PATIENCE_NS;
    GBC_TRY(gbc_name_from(desc->name, "worker", &server->name));
    GBC_TRY(gbc_offer_init(&server->offer, server->runtime, desc->kernels, desc->kernel_count));
    GBC_TRY(gbc_mover_init(&server->mover, server->runtime));
    return gb_buffer_create(server->runtime, 0, &server->empty);
}

gb_status gbc_server_create(gb_runtime *runtime, const gb_worker_desc *desc, uint64_t run,
                            const gbc_carrier *carrier, gbc_server **server)
{
    *server = gbc_allocate(sizeof **server);
    if (!*server) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    (*server)->runtime = runtime;
    (*server)->carrier = *carrier;
    (*server)->run = run;
    gbc_monitor_init(&(*server)->monitor);
    const gb_status status = set_up(*server, desc);
    if (status) {
        gbc_server_destroy(*server);
        *server = NULL;
    }
    return status;
}

/* With the lock held. Frees the clients that have left, and counts the rest. */
static uint32_t sweep(gbc_server *server)
{
    uint32_t count = 0;
    for (gbc_client **link = &server->clients, *client; (client = *link) != NULL;) {
        if (client->has_left) {
            *link = client->next;
            gbc_client_destroy(client);
        } else {
            link = &client->next;
            count++;
        }
    }
    return count;
}

uint32_t gbc_server_count_clients(gbc_server *server)
{
    gbc_lock(&server->monitor);
    const uint32_t count = sweep(server);
    gbc_unlock(&server->monitor);
    return count;
}

void gbc_server_begin_drain(gbc_server *server)
{
    gbc_lock(&server->monitor);
    server->is_draining = true;
    gbc_unlock(&server->monitor);
}

gb_status gbc_server_finish_drain(gbc_server *server, uint64_t deadline_ns)
{
    gbc_lock(&server->monitor);
    uint32_t count = sweep(server);
    while (count > 0 && gbc_wait_until(&server->monitor, deadline_ns)) {
        count = sweep(server);
    }
    gbc_unlock(&server->monitor);
    return count == 0 ? GB_OK
                      : gb_fail(GB_ERROR_TIMEOUT,
                                "%s ran out of time to drain; clients still using it: %u",
                                server->name.text, count);
}

void gbc_server_destroy(gbc_server *server)
{
    gbc_lock(&server->monitor);
    for (gbc_client *client = server->clients; client; client = client->next) {
        gbc_client_end(client, GBC_END_STOPPED);
    }
    gbc_unlock(&server->monitor);
    gbc_server_finish_drain(server, GB_WAIT_FOREVER);
    gb_buffer_release(server->empty);
    gbc_mover_finish(&server->mover);
    gbc_offer_finish(&server->offer);
    gbc_monitor_finish(&server->monitor);
    free(server);
}

static void send_and_free(gbc_server *server, const char *inbox, gbc_writer *writer)
{
    if (inbox && !writer->has_failed) {
        server->carrier.send(server->carrier.user, inbox, writer->bytes, writer->size_bytes);
    }
    gbc_writer_free(writer);
}

void gbc_server_send_refusal(gbc_server *server, const char *inbox, gb_status status)
{
    gbc_writer writer = {0};
    gbc_refusal_write(&(gbc_refusal){.status = status, .sentence = gb_last_error()}, &writer);
    send_and_free(server, inbox, &writer);
}

void gbc_server_report_crash(gbc_server *server, const char *signal_name)
{
    gb_fail(GB_ERROR_DEVICE_FAULT, "its process has crashed with %s", signal_name);
    gbc_lock(&server->monitor);
    server->is_draining = true;
    for (const gbc_client *client = server->clients; client; client = client->next) {
        gbc_server_send_refusal(server, client->inbox.text, GB_ERROR_DEVICE_FAULT);
    }
    gbc_unlock(&server->monitor);
}

void gbc_server_warn(gbc_server *server, const char *what)
{
    gbc_lock(&server->monitor);
    const uint64_t withheld = server->withheld_warnings;
    const bool is_due = gbc_now_ns() >= server->next_warning_ns;
    server->withheld_warnings = is_due ? 0 : withheld + 1;
    if (is_due) {
        server->next_warning_ns = gbc_deadline_after(WARNING_INTERVAL_NS);
    }
    gbc_unlock(&server->monitor);
    if (!is_due) {
        return;
    }
    char earlier[80] = "";
    if (withheld > 0) {
        snprintf(earlier, sizeof earlier, " (%" PRIu64 " warnings about clients were left out)",
                 withheld);
    }
    char message[512];
    snprintf(message, sizeof message, "%s %s: %s%s", server->name.text, what, gb_last_error(),
             earlier);
    server->carrier.log(server->carrier.user, GB_LOG_WARN, message);
}

static uint32_t most_message_bytes(const gbc_server *server)
{
    const size_t carried = server->carrier.most_message_bytes(server->carrier.user);
    return carried < GBC_LARGEST_MESSAGE_BYTES ? (uint32_t)carried : GBC_LARGEST_MESSAGE_BYTES;
}

static gb_status take_list(gbc_server *server, const gbc_letter *letter)
{
    const char *after = NULL;
    GBC_TRY(gbc_list_read(letter->bytes, letter->size_bytes, &after));
    gbc_writer writer = {0};
    gbc_offer_write_page(&server->offer, server->run, after, most_message_bytes(server), &writer);
    send_and_free(server, letter->inbox, &writer);
    return GB_OK;
}

/* With the lock held. */
static gbc_client *find_client(const gbc_server *server, const gbc_session_token *token)
{
    gbc_client *client = server->clients;
    while (client && (client->has_left || !gbc_client_has_token(client, token))) {
        client = client->next;
    }
    return client;
}

/* With the lock held. Numbers name tenants, and so metrics, which is why they are used again. */
static uint32_t least_free_number(const gbc_server *server)
{
    uint32_t number = 1;
    for (const gbc_client *client = server->clients; client && client->number == number;
         client = client->next) {
        number++;
    }
    return number;
}

/* With the lock held. */
static gb_status add_client(gbc_server *server, const gbc_open *open, const char *inbox,
                            gbc_client **client)
{
    if (server->is_draining) {
        return gb_fail(GB_ERROR_DEVICE_LOST, "%s is draining", server->name.text);
    }
    if (sweep(server) >= server->max_clients) {
        return gb_fail(GB_ERROR_LIMIT, "%s has as many clients as it takes, which is %u",
                       server->name.text, server->max_clients);
    }
    const uint32_t ours = most_message_bytes(server);
    if (ours < GBC_LEAST_MESSAGE_BYTES) {
        return gb_fail(GB_ERROR_LIMIT, "the NATS server's max_payload is too small for launches");
    }
    const gbc_opened terms = {
        .channel = gbc_random(),
        .patience_ns = server->patience_ns,
        .memory_bytes = server->client_memory_bytes < server->memory_bytes
                            ? server->client_memory_bytes
                            : server->memory_bytes,
        .most_message_bytes = open->most_message_bytes < ours ? open->most_message_bytes : ours};
    const uint32_t number = least_free_number(server);
    GBC_TRY(gbc_client_create(server, number, &open->token, inbox, &terms, client));
    gbc_client **link = &server->clients;
    while (*link && (*link)->number < number) {
        link = &(*link)->next;
    }
    (*client)->next = *link;
    *link = *client;
    return GB_OK;
}

static gb_status refuse_unknown_session(const gbc_server *server)
{
    return gb_fail(GB_ERROR_DEVICE_LOST, "%s has no such session", server->name.text);
}

/* With the lock held. */
static gb_status open_session(gbc_server *server, const gbc_open *open, const char *inbox,
                              gbc_opened *terms)
{
    gbc_client *client = find_client(server, &open->token);
    if (!client) {
        GBC_TRY(add_client(server, open, inbox, &client));
    } else if (strcmp(client->inbox.text, inbox) != 0) {
        return gb_fail(GB_ERROR_ALREADY_EXISTS, "a session's replies cannot be moved");
    }
    *terms = client->terms;
    return gbc_client_note_life(client) ? GB_OK : refuse_unknown_session(server);
}

static void send_terms(gbc_server *server, const char *inbox, const gbc_opened *terms)
{
    gbc_writer writer = {0};
    gbc_opened_write(terms, &writer);
    send_and_free(server, inbox, &writer);
}

static gb_status take_open(gbc_server *server, const gbc_letter *letter)
{
    gbc_open open;
    GBC_TRY(gbc_open_read(letter->bytes, letter->size_bytes, &open));
    if (!letter->inbox) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a session needs an inbox for its replies");
    }
    if (open.run != server->run) {
        return gb_fail(GB_ERROR_DEVICE_LOST, "%s has started again", server->name.text);
    }
    gbc_opened terms;
    gbc_lock(&server->monitor);
    const gb_status status = open_session(server, &open, letter->inbox, &terms);
    gbc_unlock(&server->monitor);
    GBC_TRY(status);
    send_terms(server, letter->inbox, &terms);
    return GB_OK;
}

static gb_status take_heartbeat(gbc_server *server, const gbc_letter *letter)
{
    gbc_heartbeat heartbeat;
    GBC_TRY(gbc_heartbeat_read(letter->bytes, letter->size_bytes, &heartbeat));
    gbc_lock(&server->monitor);
    gbc_client *client = find_client(server, &heartbeat.token);
    const bool is_open = client && gbc_client_note_life(client);
    const bool is_busy = is_open && client->is_taking;
    const gbc_opened terms = is_busy ? client->terms : (gbc_opened){0};
    gbc_unlock(&server->monitor);
    /* A kernel that was thought tiny, or a plan's function, can keep the session's thread for long.
     */
    if (is_busy) {
        send_terms(server, letter->inbox, &terms);
    }
    return is_open ? GB_OK : refuse_unknown_session(server);
}

static gb_status take_close(gbc_server *server, const gbc_letter *letter)
{
    gbc_session_token token;
    GBC_TRY(gbc_close_read(letter->bytes, letter->size_bytes, &token));
    gbc_lock(&server->monitor);
    gbc_client *client = find_client(server, &token);
    if (client) {
        gbc_client_end(client, GBC_END_CLOSED);
    }
    gbc_unlock(&server->monitor);
    return GB_OK;
}

static gb_status take(gbc_server *server, const gbc_letter *letter)
{
    gbc_reader reader;
    uint8_t form = 0;
    GBC_TRY(gbc_reader_begin(&reader, letter->bytes, letter->size_bytes, &form));
    switch (form) {
    case GBC_FORM_LIST:
        return take_list(server, letter);
    case GBC_FORM_OPEN:
        return take_open(server, letter);
    case GBC_FORM_HEARTBEAT:
        return take_heartbeat(server, letter);
    case GBC_FORM_CLOSE:
        return take_close(server, letter);
    default:
        return gb_fail(GB_ERROR_DAMAGED, "a worker takes no message of form %u here", form);
    }
}

void gbc_server_take(gbc_server *server, const gbc_letter *letter)
{
    const gb_status status = take(server, letter);
    /* That a client has yet to hear of a loss is nothing for the operator to see to. */
    if (status && status != GB_ERROR_DEVICE_LOST) {
        gbc_server_warn(server, "has refused a message");
    }
    if (status) {
        gbc_server_send_refusal(server, letter->inbox, status);
    }
}
