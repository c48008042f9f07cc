/* Opens and closes the connection, with its credentials and TLS. */
#include "link/cluster.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SERVERS = 32, RECONNECT_WAIT_MS = 100, PING_INTERVAL_MS = 5000 };

static void on_disconnected(natsConnection *connection, void *user)
{
    if (!natsConnection_IsClosed(connection)) {
        gbc_log(user, GB_LOG_WARN, "the connection to NATS is lost; reconnecting");
    }
}

static void on_reconnected(natsConnection *connection, void *user)
{
    (void)connection;
    gb_cluster *cluster = user;
    cluster->connected_at_ns = gbc_now_ns();
    cluster->reconnections++;
    gbc_log(cluster, GB_LOG_WARN, "the connection to NATS is back");
}

static void on_closed(natsConnection *connection, void *user)
{
    (void)connection;
    gb_cluster *cluster = user;
    gbc_lock(&cluster->monitor);
    cluster->is_closed = true;
    gbc_wake_all(&cluster->monitor);
    gbc_unlock(&cluster->monitor);
}

/* Without a handler, libnats prints. */
static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *user)
{
    (void)subscription;
    const char *detail = NULL;
    natsConnection_GetLastError(connection, &detail);
    gbc_log(user, GB_LOG_WARN, "NATS says: %s",
            detail && *detail ? detail : natsStatus_GetText(status));
}

/* libnats has the process ignore SIGPIPE, which it needs unless the host has a handler. */
static void start_libnats(void)
{
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    nats_Open(-1);
    if (before.sa_handler != SIG_DFL) {
        sigaction(SIGPIPE, &before, NULL);
    }
}

/* libnats's sentences about a URL quote it, password and all, so none is passed on. */
static gb_status set_servers(natsOptions *options, const char *urls)
{
    char *copy = strdup(urls);
    if (!copy) {
        return gbc_out_of_memory();
    }
    const char *servers[MOST_SERVERS + 1];
    int count = 0;
    char *rest = NULL;
    for (char *url = strtok_r(copy, ", \t\r\n", &rest); url && count <= MOST_SERVERS;
         url = strtok_r(NULL, ", \t\r\n", &rest)) {
        servers[count++] = url;
    }
    const bool is_set = count > 0 && count <= MOST_SERVERS &&
                        natsOptions_SetServers(options, servers, count) == NATS_OK;
    free(copy);
    return is_set ? GB_OK
                  : gb_fail(GB_ERROR_INVALID_ARGUMENT,
                            "give 1 to %d servers, such as nats://localhost:4222", MOST_SERVERS);
}

static gb_status set_login(natsOptions *options, const gb_cluster_desc *desc)
{
    if ((desc->user != NULL) + (desc->token != NULL) + (desc->credentials_file != NULL) > 1) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "give just one of a user, a token and a credentials file");
    }
    if (desc->password && !desc->user) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a password needs a user");
    }
    natsStatus status = NATS_OK;
    if (desc->user) {
        status = natsOptions_SetUserInfo(options, desc->user, desc->password);
    } else if (desc->token) {
        status = natsOptions_SetToken(options, desc->token);
    } else if (desc->credentials_file) {
        status = natsOptions_SetUserCredentialsFromFiles(options, desc->credentials_file, NULL);
    }
    return status ? gbc_nats_fail(status, "use the credentials") : GB_OK;
}

static gb_status set_tls(natsOptions *options, const gb_cluster_desc *desc)
{
    if (!desc->certificate_file != !desc->key_file) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a certificate and its key go together");
    }
    natsStatus status = NATS_OK;
    if (desc->ca_file || desc->certificate_file || strcasestr(desc->url, "tls://")) {
        status = natsOptions_SetSecure(options, true);
    }
    if (!status && desc->ca_file) {
        status = natsOptions_LoadCATrustedCertificates(options, desc->ca_file);
    }
    if (!status && desc->certificate_file) {
        status = natsOptions_LoadCertificatesChain(options, desc->certificate_file, desc->key_file);
    }
    return status ? gbc_nats_fail(status, "set up TLS") : GB_OK;
}

static gb_status set_behaviour(natsOptions *options, gb_cluster *cluster)
{
    const gbc_subject inbox = gbc_subject_of(cluster, "inbox.%s", cluster->client.text);
    const bool has_failed =
        natsOptions_SetName(options, "gpubridge") ||
        natsOptions_SetTimeout(options, gbc_milliseconds(cluster->timeout_ns)) ||
        natsOptions_SetWriteDeadline(options, gbc_milliseconds(cluster->timeout_ns)) ||
        natsOptions_SetCustomInboxPrefix(options, inbox.text) ||
        natsOptions_SetSendAsap(options, true) || natsOptions_SetMaxReconnect(options, -1) ||
        natsOptions_SetReconnectWait(options, RECONNECT_WAIT_MS) ||
        natsOptions_SetPingInterval(options, PING_INTERVAL_MS) ||
        natsOptions_SetFailRequestsOnDisconnect(options, true) ||
        natsOptions_SetDisconnectedCB(options, on_disconnected, cluster) ||
        natsOptions_SetReconnectedCB(options, on_reconnected, cluster) ||
        natsOptions_SetClosedCB(options, on_closed, cluster) ||
        natsOptions_SetErrorHandler(options, on_error, cluster);
    return has_failed ? gbc_out_of_memory() : GB_OK;
}

static gb_status connect_with(gb_cluster *cluster, natsOptions *options,
                              const gb_cluster_desc *desc)
{
    GBC_TRY(set_servers(options, desc->url));
    GBC_TRY(set_login(options, desc));
    GBC_TRY(set_tls(options, desc));
    GBC_TRY(set_behaviour(options, cluster));
    natsStatus status = natsConnection_Connect(&cluster->connection, options);
    if (status == NATS_INVALID_ARG || status == NATS_ADDRESS_MISSING) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a server's URL is like nats://localhost:4222");
    }
    if (status) {
        return gbc_nats_fail(status, "connect to NATS");
    }
    cluster->connected_at_ns = gbc_now_ns();
    jsOptions stream_options;
    jsOptions_Init(&stream_options);
    stream_options.Wait = gbc_milliseconds(cluster->timeout_ns);
    status = natsConnection_JetStream(&cluster->streams, cluster->connection, &stream_options);
    return status ? gbc_nats_fail(status, "use JetStream") : GB_OK;
}

gb_status gbc_connection_open(gb_cluster *cluster, const gb_cluster_desc *desc)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const sigset_t before = gbc_block_signals();
    pthread_once(&once, start_libnats);
    natsOptions *options = NULL;
    const natsStatus made = natsOptions_Create(&options);
    const gb_status status =
        made ? gbc_nats_fail(made, "start libnats") : connect_with(cluster, options, desc);
    natsOptions_Destroy(options);
    gbc_restore_signals(&before);
    return status;
}

void gbc_connection_close(gb_cluster *cluster)
{
    if (!cluster->connection) {
        return;
    }
    jsCtx_Destroy(cluster->streams);
    natsConnection_Close(cluster->connection);
    gbc_lock(&cluster->monitor);
    while (!cluster->is_closed) {
        gbc_wait_until(&cluster->monitor, GB_WAIT_FOREVER);
    }
    gbc_unlock(&cluster->monitor);
    natsConnection_Destroy(cluster->connection);
}
