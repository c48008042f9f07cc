/* A server that takes a connection and then says nothing, as when its network has gone. */
#include "cluster/support/server.h"
#include "link/store.h"
#include "link/subscription.h"

#include <openssl/ssl.h>

#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SHORT_TIMEOUT_NS (200 * GBC_MILLISECOND)

static test_server server;

typedef struct pretender {
    int socket;
    char url[64];
    char both_urls[160];
} pretender;

/* It refuses connections until it is made to listen. */
static pretender reserve_port(void)
{
    pretender made = {.socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size_bytes = sizeof address;
    if (made.socket < 0 || bind(made.socket, (struct sockaddr *)&address, size_bytes) != 0 ||
        getsockname(made.socket, (struct sockaddr *)&address, &size_bytes) != 0) {
        fail_test("there is no free port");
    }
    snprintf(made.url, sizeof made.url, "nats://127.0.0.1:%d", ntohs(address.sin_port));
    snprintf(made.both_urls, sizeof made.both_urls, "%s,%s", server.url, made.url);
    return made;
}

static bool is_readable(int socket, uint64_t timeout_ns)
{
    struct pollfd watch = {.fd = socket, .events = POLLIN};
    return poll(&watch, 1, (int)(timeout_ns / GBC_MILLISECOND)) == 1;
}

static int take_caller(const pretender *self)
{
    const int caller = is_readable(self->socket, PATIENCE_NS)
                           ? accept4(self->socket, NULL, NULL, SOCK_CLOEXEC)
                           : -1;
    if (caller < 0) {
        fail_test("nobody has called");
    }
    return caller;
}

/* Greets one caller, and waits for it to give up. Says whether it had begun a handshake. */
static bool freeze_after_greeting(const pretender *self)
{
    static const char greeting[] = "INFO {\"tls_required\":true}\r\n";
    const int caller = take_caller(self);
    send(caller, greeting, strlen(greeting), MSG_NOSIGNAL);
    bool has_begun = false;
    for (ssize_t count = 1; count > 0; has_begun |= count > 0) {
        char bytes[4096];
        assert_true(is_readable(caller, PATIENCE_NS));
        count = recv(caller, bytes, sizeof bytes, 0);
    }
    close(caller);
    return has_begun;
}

static void *freeze_once(void *user)
{
    freeze_after_greeting(user);
    return NULL;
}

/* Here it is the server that asks for TLS. */
static void a_handshake_that_gets_no_answer_fails_the_connection(void **state)
{
    (void)state;
    pretender frozen = reserve_port();
    assert_int_equal(listen(frozen.socket, 1), 0);
    do {
        pthread_t thread;
        gb_cluster *cluster = NULL;
        assert_ok(gbc_thread_start("frozen", freeze_once, &frozen, &thread));
        assert_fails(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = frozen.url,
                                                .timeout_ns = SHORT_TIMEOUT_NS),
                                        &cluster),
                     GB_ERROR_TRANSIENT, "connect to NATS");
        pthread_join(thread, NULL);
    } while (!strstr(gb_last_error(), "TLS handshake")); /* or else the greeting was late */
    close(frozen.socket);

    SSL_CTX *hosts_own = SSL_CTX_new(TLS_client_method());
    assert_true(hosts_own && !SSL_CTX_get_info_callback(hosts_own));
    SSL_CTX_free(hosts_own);
}

static void a_reconnection_goes_on_from_a_handshake_that_gets_no_answer(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* libnats reads and writes a TLS session on two threads, with no lock between them */
#endif
    server_start_with_tls(&server);
    const pretender frozen = reserve_port();
    const gb_cluster_desc *desc =
        GB_DESC(gb_cluster_desc, .url = frozen.both_urls, .ca_file = server.certificate,
                .timeout_ns = SHORT_TIMEOUT_NS);
    gb_cluster *cluster = NULL;
    assert_eventually(gb_cluster_connect(desc, &cluster) == GB_OK);
    assert_int_equal(listen(frozen.socket, 1), 0);
    server_halt(&server, SIGKILL);
    assert_eventually(freeze_after_greeting(&frozen));
    assert_eventually(!gbc_is_connected(cluster));
    server_resume(&server);
    assert_eventually(gbc_is_connected(cluster));
    gb_cluster_release(cluster);
    close(frozen.socket);
    server_remove(&server);
}

static void count_message(void *user, natsMsg *message)
{
    ++*(atomic_uint *)user;
    natsMsg_Destroy(message);
}

/* libnats holds its lock for as long as it waits for the greeting. */
static void calls_do_not_wait_for_an_attempt_to_reconnect(void **state)
{
    (void)state;
    server_start(&server, "");
    const pretender mute = reserve_port();
    gb_cluster *cluster = NULL;
    assert_ok(gb_cluster_connect(
        GB_DESC(gb_cluster_desc, .url = mute.both_urls, .timeout_ns = PATIENCE_NS), &cluster));
    atomic_uint heard[2] = {0};
    gbc_subscription *ended = NULL;
    gbc_subscription *kept = NULL;
    assert_ok(gbc_subscribe(cluster, "a", KIB, count_message, &heard[0], &ended));
    assert_ok(gbc_subscribe(cluster, "a", KIB, count_message, &heard[1], &kept));
    assert_int_equal(listen(mute.socket, 1), 0);
    server_halt(&server, SIGKILL);
    const int caller = take_caller(&mute);
    assert_eventually(!gbc_is_connected(cluster));

    gbc_entry entry;
    assert_ok(gbc_publish(cluster, "a", NULL, "", 0));
    assert_fails(gbc_bucket_get(cluster, "bucket", "key", GBC_MILLISECOND, &entry),
                 GB_ERROR_TRANSIENT, "reconnecting");
    gbc_unsubscribe(ended);
    assert_false(is_readable(caller, 0)); /* the attempt is still under way */

    close(mute.socket);
    close(caller);
    server_resume(&server);
    assert_ok(gbc_await_connection(cluster, PATIENCE_NS));
    assert_eventually(gbc_publish(cluster, "a", NULL, "", 0) == GB_OK && heard[1] > 0 &&
                      !cluster->retired);
    gbc_unsubscribe(kept);
    gb_cluster_release(cluster);
    assert_int_equal(heard[0], 0);
    server_remove(&server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handshake_that_gets_no_answer_fails_the_connection),
        cmocka_unit_test(a_reconnection_goes_on_from_a_handshake_that_gets_no_answer),
        cmocka_unit_test(calls_do_not_wait_for_an_attempt_to_reconnect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
