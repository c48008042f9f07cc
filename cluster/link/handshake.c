/* A deadline for TLS handshakes. libnats shows neither its socket nor its TLS context, but OpenSSL
 * tells of each context as it is made, and of each handshake in it. */
#include "link/handshake.h"

#include "link/cluster.h"

#include <openssl/ssl.h>

#include <sys/socket.h>
#include <sys/time.h>

static int timeout_index;
static _Thread_local uint64_t *timeout_ns_here;

/* Afterwards libnats has the socket not block, so these timeouts end with the handshake. */
static void on_progress(const SSL *session, int where, int result)
{
    (void)result;
    const uint64_t *timeout_ns = SSL_CTX_get_ex_data(SSL_get_SSL_CTX(session), timeout_index);
    if (timeout_ns && where & SSL_CB_HANDSHAKE_START) {
        const int64_t whole_ms = gbc_milliseconds(*timeout_ns);
        const struct timeval limit = {whole_ms / 1000, whole_ms % 1000 * 1000};
        setsockopt(SSL_get_fd(session), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        setsockopt(SSL_get_fd(session), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    }
}

/* The host's contexts come here too, on threads of its own, and are left as they are. */
static void on_new_context(void *context, void *value, CRYPTO_EX_DATA *data, int index, long number,
                           void *user)
{
    (void)value;
    (void)number;
    (void)user;
    if (timeout_ns_here && CRYPTO_set_ex_data(data, index, timeout_ns_here)) {
        SSL_CTX_set_info_callback(context, on_progress);
    }
}

static void watch_contexts(void)
{
    timeout_index = SSL_CTX_get_ex_new_index(0, NULL, on_new_context, NULL, NULL);
}

void gbc_limit_handshakes(uint64_t *timeout_ns)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_contexts);
    timeout_ns_here = timeout_ns;
}
