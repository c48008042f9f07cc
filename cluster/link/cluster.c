/* What the users of a connection share: subjects, publishing, failures and the log. */
#include "link/cluster.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { HEADER_ROOM_BYTES = 1024, SENTENCE_BYTES = 1024, TIMEOUTS_TO_WAIT = 4 };
#define PAUSE_NS (50 * GBC_MILLISECOND)

gb_cluster *gbc_cluster_retain(gb_cluster *cluster)
{
    cluster->references++;
    return cluster;
}

bool gbc_is_connected(gb_cluster *cluster)
{
    return cluster->is_connected;
}

static gb_status fail_as_lost(void)
{
    return gb_fail(GB_ERROR_TRANSIENT, "the connection to NATS is lost; reconnecting");
}

gb_status gbc_await_connection(gb_cluster *cluster, uint64_t timeout_ns)
{
    const uint64_t deadline_ns = gbc_deadline_after(timeout_ns);
    gbc_lock(&cluster->monitor);
    while (cluster->is_reconnecting && gbc_wait_until(&cluster->monitor, deadline_ns)) {
    }
    gbc_unlock(&cluster->monitor);
    return cluster->is_reconnecting ? fail_as_lost() : GB_OK;
}

gb_status gb_cluster_check(gb_cluster *cluster)
{
    GBC_TRY(gbc_check_process());
    if (!cluster) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "there is no cluster to check");
    }
    gbc_lock(&cluster->monitor);
    const bool is_closed = cluster->is_closed;
    gbc_unlock(&cluster->monitor);
    if (is_closed) { /* and so the complaint is the last */
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "NATS has ended the connection for good: %s",
                       cluster->complaint);
    }
    return gbc_is_connected(cluster) ? GB_OK : fail_as_lost();
}

static _Thread_local bool is_shield_up;

static sigset_t only_sigpipe(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    return signals;
}

void gbc_shield_raise(void)
{
    const sigset_t signals = only_sigpipe();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    is_shield_up = !sigismember(&before, SIGPIPE);
}

natsStatus gbc_shield_lower(natsStatus status)
{
    if (is_shield_up) {
        const sigset_t signals = only_sigpipe();
        sigtimedwait(&signals, NULL, &(struct timespec){0, 0});
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
        is_shield_up = false;
    }
    return status;
}

gbc_retries gbc_retries_begin(gb_cluster *cluster)
{
    gbc_lock(&cluster->monitor);
    if (!cluster->is_closed) {
        cluster->complaint[0] = 0;
    }
    gbc_unlock(&cluster->monitor);
    const uint64_t most_ns = GB_WAIT_FOREVER / TIMEOUTS_TO_WAIT;
    const uint64_t each_ns = cluster->timeout_ns < most_ns ? cluster->timeout_ns : most_ns;
    return (gbc_retries){cluster, gbc_deadline_after(each_ns * TIMEOUTS_TO_WAIT)};
}

bool gbc_should_retry(const gbc_retries *retries, gb_status *status)
{
    if (*status != GB_ERROR_TRANSIENT) {
        return false;
    }
    gb_cluster *cluster = retries->cluster;
    gbc_lock(&cluster->monitor);
    gbc_wait_until(&cluster->monitor, gbc_deadline_after(PAUSE_NS));
    if (cluster->complaint[0]) {
        *status = gb_fail(GB_ERROR_INVALID_ARGUMENT, "NATS does not allow this user that: %s",
                          cluster->complaint);
    }
    gbc_unlock(&cluster->monitor);
    return *status == GB_ERROR_TRANSIENT && gbc_time_left(retries->deadline_ns) > 0;
}

void gbc_log(gb_cluster *cluster, gb_log_level level, const char *format, ...)
{
    if (!cluster->log || level > cluster->log_level) {
        return;
    }
    char message[SENTENCE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    gbc_lock(&cluster->monitor);
    cluster->log(cluster->log_user, level, "cluster", message);
    gbc_unlock(&cluster->monitor);
}

static gb_status class_of(natsStatus status)
{
    switch (status) {
    case NATS_NO_MEMORY:
        return GB_ERROR_OUT_OF_MEMORY;
    case NATS_NOT_FOUND:
        return GB_ERROR_NOT_FOUND;
    case NATS_MAX_PAYLOAD:
        return GB_ERROR_LIMIT;
    case NATS_CONNECTION_CLOSED:
    case NATS_CONNECTION_AUTH_FAILED:
    case NATS_NOT_PERMITTED:
    case NATS_SECURE_CONNECTION_WANTED:
    case NATS_SECURE_CONNECTION_REQUIRED:
    case NATS_SSL_ERROR:
    case NATS_INVALID_ARG:
    case NATS_INVALID_SUBJECT:
        return GB_ERROR_INVALID_ARGUMENT;
    default:
        return GB_ERROR_TRANSIENT;
    }
}

gb_status gbc_nats_fail(natsStatus status, const char *what)
{
    natsStatus last = NATS_OK;
    const char *detail = nats_GetLastError(&last);
    /* It starts with libnats's own file and line. */
    const char *words = last == status && detail ? strstr(detail, "): ") : NULL;
    return gb_fail(class_of(status), "cannot %s: %s", what,
                   words ? words + 3 : natsStatus_GetText(status));
}

gbc_subject gbc_subject_of(const gb_cluster *cluster, const char *format, ...)
{
    gbc_subject subject;
    const size_t used = (size_t)sprintf(subject.text, "gb.%s.", cluster->name.text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject.text + used, sizeof subject.text - used, format, arguments);
    va_end(arguments);
    return subject;
}

gbc_subject gbc_stream_name(const gb_cluster *cluster, const char *what)
{
    gbc_subject name;
    snprintf(name.text, sizeof name.text, "gb-%s-%s", cluster->name.text, what);
    return name;
}

gbc_subject gbc_new_inbox(const gb_cluster *cluster)
{
    return gbc_subject_of(cluster, "inbox.%s.%016" PRIx64 "%016" PRIx64, cluster->client.text,
                          gbc_random(), gbc_random());
}

bool gbc_is_inbox(const gb_cluster *cluster, const char *subject)
{
    const gbc_subject prefix = gbc_subject_of(cluster, "inbox.");
    const size_t length = strlen(prefix.text);
    if (!subject || strncmp(subject, prefix.text, length) != 0 ||
        strlen(subject) >= sizeof prefix.text) {
        return false;
    }
    for (const char *at = subject + length; *at; at++) {
        if (*at <= ' ' || *at > '~' || *at == '*' || *at == '>') {
            return false;
        }
    }
    return !strstr(subject, "..") && subject[strlen(subject) - 1] != '.';
}

size_t gbc_most_payload_bytes(gb_cluster *cluster)
{
    const size_t most = cluster->max_payload_bytes;
    return most > 2 * HEADER_ROOM_BYTES ? most - HEADER_ROOM_BYTES : most / 2;
}

gb_status gbc_publish(gb_cluster *cluster, const char *subject, const char *reply,
                      const void *bytes, size_t size_bytes)
{
    if (cluster->is_reconnecting) {
        return GB_OK;
    }
    const int length = size_bytes > INT32_MAX ? INT32_MAX : (int)size_bytes;
    const natsStatus status = GBC_SHIELDED(
        reply ? natsConnection_PublishRequest(cluster->connection, subject, reply, bytes, length)
              : natsConnection_Publish(cluster->connection, subject, bytes, length));
    return status ? gbc_nats_fail(status, "send to NATS") : GB_OK;
}

int64_t gbc_milliseconds(uint64_t timeout_ns)
{
    const uint64_t whole = timeout_ns / GBC_MILLISECOND + (timeout_ns % GBC_MILLISECOND != 0);
    return whole < 1 ? 1 : whole > INT32_MAX ? INT32_MAX : (int64_t)whole;
}
