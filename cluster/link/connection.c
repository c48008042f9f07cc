/* Opens and closes the connection, and follows what becomes of it. */
#include "link/handshake.h"
#include "link/login.h"
#include "link/subscription.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECONNECT_WAIT_MS = 100, RECONNECT_JITTER_MS = 100, LEAST_PING_INTERVAL_MS = 2000 };

/* ---- libnats's callbacks. One thread makes them for all connections, so none may wait ---- */

static void on_disconnected(natsConnection *connection, void *user)
{
    (void)connection;
    gb_cluster *cluster = user;
    cluster->is_reconnecting = true;
    cluster->is_connected = false;
    if (!cluster->is_closing) {
        gbc_log(cluster, GB_LOG_WARN, "the connection to NATS is lost");
    }
}

static void note_connection(gb_cluster *cluster, natsConnection *connection)
{
    const int64_t most_bytes = natsConnection_GetMaxPayload(connection);
    if (most_bytes > 0) {
        cluster->max_payload_bytes = (size_t)most_bytes;
    }
    cluster->connected_at_ns = gbc_now_ns();
}

static void on_reconnected(natsConnection *connection, void *user)
{
    gb_cluster *cluster = user;
    note_connection(cluster, connection);
    cluster->is_reconnecting = false;
    cluster->is_connected = true;
    cluster->reconnections++;
    gbc_lock(&cluster->monitor);
    gbc_wake_all(&cluster->monitor);
    gbc_unlock(&cluster->monitor);
    gbc_log(cluster, GB_LOG_WARN, "the connection to NATS is back");
}

static void on_closed(natsConnection *connection, void *user)
{
    gb_cluster *cluster = user;
    cluster->is_connected = false;
    const char *detail = NULL;
    const natsStatus status = natsConnection_GetLastError(connection, &detail);
    detail = detail && *detail ? detail : natsStatus_GetText(status);
    if (!cluster->is_closing) {
        gbc_log(cluster, GB_LOG_ERROR, "NATS has ended the connection for good: %s", detail);
    }
    gbc_lock(&cluster->monitor);
    snprintf(cluster->complaint, sizeof cluster->complaint, "%s", detail);
    cluster->is_reconnecting = false;
    cluster->is_closed = true;
    gbc_wake_all(&cluster->monitor);
    gbc_unlock(&cluster->monitor);
}

/* Without a handler, libnats prints. */
static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *user)
{
    (void)subscription;
    gb_cluster *cluster = user;
    const char *detail = NULL;
    if (natsConnection_GetLastError(connection, &detail) != status || !detail || !*detail ||
        status == NATS_SLOW_CONSUMER) {
        detail = natsStatus_GetText(status);
    }
    /* libnats may be writing its next error there, and leaves the last byte 0. */
    char words[sizeof cluster->complaint];
    snprintf(words, sizeof words, "%.*s", (int)sizeof words - 1, detail);
    if (status == NATS_NOT_PERMITTED) {
        gbc_lock(&cluster->monitor);
        memcpy(cluster->complaint, words, sizeof words);
        gbc_unlock(&cluster->monitor);
    }
    gbc_log(cluster, GB_LOG_WARN, "NATS says: %s", words);
}

/* ---- Connecting ---- */

/* libnats has the whole process ignore SIGPIPE. GBC_SHIELDED takes the place of that. */
static void start_libnats(void)
{
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    nats_Open(-1);
    sigaction(SIGPIPE, &before, NULL);
}

static gb_status set_behaviour(natsOptions *options, gb_cluster *cluster,
                               const gbc_servers *servers)
{
    const char *addresses[GBC_MOST_SERVERS];
    for (int index = 0; index < servers->count; index++) {
        addresses[index] = servers->addresses[index];
    }
    const gbc_subject inbox = gbc_subject_of(cluster, "inbox.%s", cluster->client.text);
    const int64_t timeout_ms = gbc_milliseconds(cluster->timeout_ns);
    /* A server is given up at the third ping that finds the others unanswered. */
    const int64_t ping_ms =
        timeout_ms / 2 > LEAST_PING_INTERVAL_MS ? timeout_ms / 2 : LEAST_PING_INTERVAL_MS;
    const bool has_failed =
        natsOptions_SetServers(options, addresses, servers->count) ||
        natsOptions_SetName(options, "gpubridge") || natsOptions_SetTimeout(options, timeout_ms) ||
        natsOptions_SetWriteDeadline(options, timeout_ms) ||
        natsOptions_SetCustomInboxPrefix(options, inbox.text) ||
        natsOptions_SetSendAsap(options, true) || natsOptions_SetMaxReconnect(options, -1) ||
        natsOptions_SetReconnectWait(options, RECONNECT_WAIT_MS) ||
        natsOptions_SetReconnectJitter(options, RECONNECT_JITTER_MS, RECONNECT_JITTER_MS) ||
        natsOptions_SetPingInterval(options, ping_ms) ||
        natsOptions_SetFailRequestsOnDisconnect(options, true) ||
        natsOptions_SetDisconnectedCB(options, on_disconnected, cluster) ||
        natsOptions_SetReconnectedCB(options, on_reconnected, cluster) ||
        natsOptions_SetClosedCB(options, on_closed, cluster) ||
        natsOptions_SetErrorHandler(options, on_error, cluster);
    return has_failed ? gbc_out_of_memory() : GB_OK;
}

static gb_status explain_failure(natsStatus status, const gb_cluster_desc *desc,
                                 const gbc_servers *servers)
{
    char what[sizeof servers->addresses[0] + 64];
    snprintf(what, sizeof what, "connect to NATS at %s%s", servers->addresses[0],
             servers->count > 1 ? " or the others" : "");
    const gb_status usual = gbc_nats_fail(status, what);
    switch (status) {
    case NATS_CONNECTION_AUTH_FAILED:
        return gb_fail(usual, "%s; %s", gb_last_error(),
                       desc->user || desc->token || desc->credentials_file
                           ? "the server refuses these credentials"
                           : "the server wants credentials");
    case NATS_SECURE_CONNECTION_WANTED:
        return gb_fail(usual, "cannot %s: TLS is asked for, and the server has none", what);
    case NATS_SSL_ERROR:
        if (strstr(gb_last_error(), "(null)") || strstr(gb_last_error(), "unexpected eof")) {
            /* OpenSSL has found no fault: the socket was closed, or has timed out. */
            return gb_fail(GB_ERROR_TRANSIENT,
                           "cannot %s: the server hung up in the TLS handshake, or went silent",
                           what);
        }
        return gb_fail(usual, "%s; check the TLS authority, the server's name and any certificate",
                       gb_last_error());
    case NATS_CONNECTION_CLOSED:
    case NATS_IO_ERROR:
    case NATS_PROTOCOL_ERROR:
        /* In TLS 1.3 the handshake is over before the server looks at the client's certificate. */
        return servers->wants_tls || desc->ca_file || desc->certificate_file
                   ? gb_fail(GB_ERROR_INVALID_ARGUMENT, "cannot %s: the server hung up; it may %s",
                             what,
                             desc->certificate_file ? "not trust this certificate"
                                                    : "want a certificate")
                   : gb_fail(GB_ERROR_TRANSIENT, "cannot %s: the server hung up, or is not NATS",
                             what);
    default:
        return usual;
    }
}

enum { MOST_CHALLENGES = 8 };

static gb_status connect_with(gb_cluster *cluster, natsOptions *options,
                              const gb_cluster_desc *desc, const gbc_servers *servers)
{
    GBC_TRY(gbc_login_set(options, desc, &cluster->credentials_path));
    GBC_TRY(gbc_tls_set(options, desc, servers->wants_tls));
    GBC_TRY(set_behaviour(options, cluster, servers));
    cluster->is_connected = true; /* before a callback can say otherwise */
    natsStatus status = natsConnection_Connect(&cluster->connection, options);
    for (int tries = 1; status && gbc_login_wants_another_try() && tries < MOST_CHALLENGES;
         tries++) {
        status = natsConnection_Connect(&cluster->connection, options);
    }
    if (status) {
        return explain_failure(status, desc, servers);
    }
    note_connection(cluster, cluster->connection);
    if (cluster->max_payload_bytes < GBC_LEAST_MAX_PAYLOAD_BYTES) {
        return gb_fail(GB_ERROR_UNSUPPORTED,
                       "the server's max_payload is %zu bytes, and a cluster needs %d or more",
                       (size_t)cluster->max_payload_bytes, GBC_LEAST_MAX_PAYLOAD_BYTES);
    }
    jsOptions stream_options;
    jsOptions_Init(&stream_options);
    stream_options.Wait = gbc_milliseconds(cluster->timeout_ns);
    status = natsConnection_JetStream(&cluster->streams, cluster->connection, &stream_options);
    return status ? gbc_nats_fail(status, "use JetStream") : GB_OK;
}

static gb_status open_to(gb_cluster *cluster, gb_cluster_desc desc, gbc_servers *servers)
{
    GBC_TRY(gbc_servers_read(desc.url, servers));
    GBC_TRY(gbc_login_choose(servers, &desc));
    const char *usual_client = desc.user && gbc_is_name(desc.user) ? desc.user : "any";
    GBC_TRY(gbc_name_from(desc.client ? desc.client : usual_client, "client", &cluster->client));
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libnats);
    natsOptions *options = NULL;
    gbc_limit_handshakes(&cluster->timeout_ns);
    const natsStatus made = natsOptions_Create(&options);
    const gb_status status = made ? gbc_nats_fail(made, "start libnats")
                                  : connect_with(cluster, options, &desc, servers);
    gbc_limit_handshakes(NULL);
    natsOptions_Destroy(options);
    return status;
}

gb_status gbc_connection_open(gb_cluster *cluster, const gb_cluster_desc *desc)
{
    gbc_servers servers;
    const gb_status status = open_to(cluster, *desc, &servers);
    free(servers.text);
    return status;
}

void gbc_connection_close(gb_cluster *cluster)
{
    if (!cluster->connection) {
        return;
    }
    cluster->is_closing = true;
    jsCtx_Destroy(cluster->streams);
    gbc_shield_raise();
    natsConnection_Close(cluster->connection);
    gbc_shield_lower(NATS_OK);
    gbc_lock(&cluster->monitor);
    while (!cluster->is_closed) {
        gbc_wait_until(&cluster->monitor, GB_WAIT_FOREVER);
    }
    gbc_unlock(&cluster->monitor);
    gbc_free_retired(cluster);
    natsConnection_Destroy(cluster->connection);
}
