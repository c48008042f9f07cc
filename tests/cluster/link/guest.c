/* The connection as a guest in a process: URLs, signals, forks, exit, and its own end. */
#include "cluster/support/server.h"
#include "link/servers.h"
#include "link/subscription.h"
#include "support/child.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static test_server server;

static gb_worker *start_worker(gb_cluster *cluster, gb_runtime *runtime)
{
    gb_worker *worker = NULL;
    assert_ok(gb_worker_start(cluster, runtime,
                              GB_DESC(gb_worker_desc, .lease_ns = 60 * GBC_SECOND), &worker));
    return worker;
}

static void count_worker(void *user, const gb_worker_info *info)
{
    (void)info;
    ++*(unsigned *)user;
}

static bool has_one_worker(gb_cluster *cluster)
{
    unsigned count = 0;
    return gb_cluster_list_workers(cluster, count_worker, &count) == GB_OK && count == 1;
}

static void urls_are_read_into_addresses_and_a_login(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"host", "host:4222"},
        {" nats://a:1/ ,b:2,\n", "a:1 b:2"},
        {"nats://[::1]:5 TLS://b", "tls [::1]:5 b:4222"},
        {"nats://t,ok@a", "<t,ok> a:4222"},
        {"tls://u:p:@ ,/%41%4%00@a:1,b", "tls <u> <p:@ ,/A%4%00> a:1 b:4222"},
        {"nats://u:p@a,nats://b,nats://u:%70@c", "<u> <p> a:4222 b:4222 c:4222"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        gbc_servers servers;
        assert_ok(gbc_servers_read(cases[index][0], &servers));
        char text[256] = "";
        FILE *out = fmemopen(text, sizeof text, "w");
        fputs(servers.wants_tls ? " tls" : "", out);
        if (servers.login) {
            fprintf(out, " <%s>", servers.login);
        }
        if (servers.password) {
            fprintf(out, " <%s>", servers.password);
        }
        for (int at = 0; at < servers.count; at++) {
            fprintf(out, " %s", servers.addresses[at]);
        }
        fclose(out);
        assert_string_equal(text + 1, cases[index][1]);
        free(servers.text);
    }
}

static void a_url_that_cannot_be_read_is_never_quoted(void **state)
{
    (void)state;
    static const char *const urls[] = {
        NULL,
        " , ",
        "nats://",
        "nats://u:SECRET",
        "nats://u:SECRET@",
        "nats://u:SECRET@:1",
        "nats://u:SECRET@a:0",
        "nats://u:SECRET@a:65536",
        "nats://u:SECRET@a:",
        "nats://u:SECRET@a:99999999999999999999",
        "nats://u:SECRET@[::1",
        "nats://u:SECRET@a/SECRET",
        "nats://:SECRET@a",
        "ws://SECRET@a",
        "SECRET://a",
        "nats://SECRET@a,nats://SECRET2@b",
        "nats://a?token=SECRET",
        "a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a"};
    for (size_t index = 0; index < COUNT_OF(urls); index++) {
        gbc_servers servers;
        assert_fails(gbc_servers_read(urls[index], &servers), GB_ERROR_INVALID_ARGUMENT, "server");
        assert_null(strstr(gb_last_error(), "SECRET"));
        free(servers.text);
    }
}

/* Every string of up to five such pieces, for the sanitizers as much as for the assertions. */
static void any_url_gives_plain_addresses_or_a_refusal(void **state)
{
    (void)state;
    static const char *const pieces[] = {"", "nats://", "@", ":", ",", "%", "[", "]", "/", "4"};
    for (unsigned number = 0; number < 100000; number++) {
        char url[64] = "";
        char *end = url;
        for (unsigned rest = number; rest > 0; rest /= COUNT_OF(pieces)) {
            end = stpcpy(end, pieces[rest % COUNT_OF(pieces)]);
        }
        gbc_servers servers;
        const gb_status status = gbc_servers_read(url, &servers);
        assert_true(status == GB_OK ? servers.count > 0 : status == GB_ERROR_INVALID_ARGUMENT);
        for (int at = 0; at < servers.count; at++) {
            assert_true(servers.addresses[at][0] != ':' && !strpbrk(servers.addresses[at], "@,%/"));
        }
        free(servers.text);
    }
}

static void no_name_or_reply_subject_brings_a_wildcard(void **state)
{
    (void)state;
    static const char *const names[] = {
        "",    "*",        ">",        "a.b",
        "a b", "a\r\nPUB", "\xc3\xa9", "0123456789012345678901234567890123456789012345678"};
    gb_cluster *cluster = connect_to(server.url, "c");
    gb_runtime *runtime = cpu_runtime();
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        gb_cluster *other = NULL;
        gb_worker *worker = NULL;
        const char *name = names[index];
        assert_fails(
            gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = server.url, .name = name), &other),
            GB_ERROR_INVALID_ARGUMENT, "a cluster's name");
        assert_fails(
            gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = server.url, .client = name), &other),
            GB_ERROR_INVALID_ARGUMENT, "a client's name");
        assert_fails(
            gb_worker_start(cluster, runtime, GB_DESC(gb_worker_desc, .name = name), &worker),
            GB_ERROR_INVALID_ARGUMENT, "a worker's name");
    }
    gbc_token token;
    assert_ok(gbc_token_from("a.*>= /", &token));
    assert_string_equal(token.text, "a=2e=2a=3e=3d=20=2f");
    static const char *const subjects[] = {NULL,
                                           "gb.c.inbox.",
                                           "gb.c.inbox.>",
                                           "gb.c.inbox.a.*",
                                           "gb.c.inbox..a",
                                           "gb.c.inbox.a b",
                                           "gb.c.state.a",
                                           "gb.cc.inbox.a",
                                           "$JS.API.STREAM.DELETE.a"};
    for (size_t index = 0; index < COUNT_OF(subjects); index++) {
        assert_false(gbc_is_inbox(cluster, subjects[index]));
    }
    assert_true(gbc_is_inbox(cluster, gbc_new_inbox(cluster).text));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

/* All but the first. */
static unsigned count_threads(bool that_take_sigterm)
{
    unsigned count = 0;
    DIR *threads = opendir("/proc/self/task");
    if (!threads) {
        fail_test("there is no /proc");
    }
    for (const struct dirent *thread; (thread = readdir(threads));) {
        char text[4096];
        snprintf(text, sizeof text, "/proc/self/task/%s/status", thread->d_name);
        FILE *file = thread->d_name[0] != '.' ? fopen(text, "re") : NULL;
        if (!file) {
            continue;
        }
        text[fread(text, 1, sizeof text - 1, file)] = 0;
        fclose(file);
        const char *mask = strstr(text, "SigBlk:");
        count += mask && strtol(thread->d_name, NULL, 10) != getpid() &&
                 !(that_take_sigterm &&
                   strtoull(mask + strlen("SigBlk:"), NULL, 16) >> (SIGTERM - 1) & 1);
    }
    closedir(threads);
    return count;
}

static void signals_are_left_to_the_host(void **state)
{
    (void)state;
    gb_cluster *cluster = connect_to(server.url, "signals");
    gb_runtime *runtime = cpu_runtime();
    gb_worker *worker = start_worker(cluster, runtime);
    assert_true(count_threads(false) >= 4);
    assert_int_equal(count_threads(true), 0);
    struct sigaction action;
    sigaction(SIGPIPE, NULL, &action);
    assert_true(action.sa_handler == SIG_DFL);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert_false(sigismember(&mask, SIGPIPE) || sigismember(&mask, SIGTERM));
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void *kill_server(void *user)
{
    kill(((test_server *)user)->process, SIGKILL);
    return NULL;
}

/* The server reads nothing once it is stopped, so its death finds a write under way. */
static void a_server_that_dies_under_tls_raises_no_sigpipe(void **state)
{
    (void)state;
    test_server secure;
    server_start_with_tls(&secure);
    gb_cluster *cluster = NULL;
    assert_ok(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = secure.url,
                                         .ca_file = secure.certificate, .timeout_ns = PATIENCE_NS),
                                 &cluster));
    static const char bytes[512 * KIB];
    kill(secure.process, SIGSTOP);
    assert_ok(gbc_publish(cluster, "nobody", NULL, bytes, KIB));
    pthread_t killer;
    assert_ok(gbc_thread_start("killer", kill_server, &secure, &killer));
    while (gbc_is_connected(cluster)) {
        gbc_publish(cluster, "nobody", NULL, bytes, sizeof bytes);
    }
    pthread_join(killer, NULL);
    assert_fails(gb_cluster_check(cluster), GB_ERROR_TRANSIENT, "reconnecting");
    gb_cluster_release(cluster);
    server_remove(&secure);
}

static void a_child_is_refused_and_leaves_its_parents_connection_alone(void **state)
{
    (void)state;
    skip_if_threads_make_a_fork_unsafe();
    gb_cluster *cluster = connect_to(server.url, "forked");
    gb_runtime *runtime = cpu_runtime();
    gb_worker *worker = start_worker(cluster, runtime);
    const pid_t child = fork();
    if (child == 0) {
        gb_cluster *other = NULL;
        const bool is_refused = gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = server.url),
                                                   &other) == GB_ERROR_FORKED &&
                                gb_cluster_check(cluster) == GB_ERROR_FORKED &&
                                !has_one_worker(cluster) &&
                                gb_worker_stop(worker, 0) == GB_ERROR_FORKED;
        gb_cluster_release(cluster);
        execlp(is_refused ? "true" : "false", "child", (char *)NULL);
        _exit(127);
    }
    assert_int_equal(process_end(child, 0), 0);
    assert_true(has_one_worker(cluster));
    assert_int_equal(cluster->reconnections, 0);
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void a_program_may_exit_with_a_worker_running(void **state)
{
    (void)state;
    const pid_t process =
        process_start((const char *[]){"/proc/self/exe", server.url, "exit", NULL});
    assert_int_equal(process_end(process, 0), 0);
}

static void drop(void *user, natsMsg *message)
{
    (void)user;
    natsMsg_Destroy(message);
}

/* libnats closes a connection at any complaint of the server's that it does not know. */
static void a_connection_that_is_closed_for_good_fails_calls_and_can_be_released(void **state)
{
    (void)state;
    gb_cluster *cluster = connect_to(server.url, "closed");
    gb_runtime *runtime = cpu_runtime();
    gb_worker *worker = start_worker(cluster, runtime);
    gbc_subscription *subscription = NULL;
    assert_ok(gb_cluster_check(cluster));
    assert_ok(gbc_subscribe(cluster, "a", KIB, drop, NULL, &subscription));
    char subject[8 * KIB] = "";
    memset(subject, 'a', sizeof subject - 1);
    assert_ok(gbc_publish(cluster, subject, NULL, "", 0));
    assert_eventually(gb_cluster_check(cluster) == GB_ERROR_INVALID_ARGUMENT);
    assert_contains(gb_last_error(), "for good: maximum control line exceeded");
    gbc_unsubscribe(subscription);
    assert_fails(gbc_publish(cluster, "a", NULL, "", 0), GB_ERROR_INVALID_ARGUMENT, "Closed");
    gb_worker *other = NULL;
    assert_fails(gb_worker_start(cluster, runtime, NULL, &other), GB_ERROR_INVALID_ARGUMENT,
                 "Closed");
    gb_worker_stop(worker, 0);
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

/* The server only drops such a request, and says why apart from it. */
static void a_refusal_by_permissions_is_not_taken_for_a_timeout(void **state)
{
    (void)state;
    test_server strict;
    server_start(&strict, "authorization { users: [{user: app, password: word, permissions: "
                          "{publish: [\"$JS.API.STREAM.INFO.*\"]}}] }");
    gb_cluster *cluster = NULL;
    gb_worker *worker = NULL;
    gb_runtime *runtime = cpu_runtime();
    const gb_cluster_desc *desc = GB_DESC(gb_cluster_desc, .url = strict.url, .user = "app",
                                          .password = "word", .timeout_ns = 200 * GBC_MILLISECOND);
    assert_eventually(gb_cluster_connect(desc, &cluster) == GB_OK);
    assert_eventually(gb_worker_start(cluster, runtime, NULL, &worker) ==
                      GB_ERROR_INVALID_ARGUMENT);
    assert_contains(gb_last_error(),
                    "Permissions Violation for Publish to \"$JS.API.STREAM.CREATE");
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
    server_remove(&strict);
}

int main(int count, char **arguments)
{
    if (count == 3) {
        static gb_worker *volatile worker; /* so that it is not taken for a leak */
        worker = start_worker(connect_to(arguments[1], arguments[2]), cpu_runtime());
        return worker ? 0 : 1;
    }
    signal(SIGPIPE, SIG_DFL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_read_into_addresses_and_a_login),
        cmocka_unit_test(a_url_that_cannot_be_read_is_never_quoted),
        cmocka_unit_test(any_url_gives_plain_addresses_or_a_refusal),
        cmocka_unit_test(no_name_or_reply_subject_brings_a_wildcard),
        cmocka_unit_test(signals_are_left_to_the_host),
        cmocka_unit_test(a_server_that_dies_under_tls_raises_no_sigpipe),
        cmocka_unit_test(a_child_is_refused_and_leaves_its_parents_connection_alone),
        cmocka_unit_test(a_program_may_exit_with_a_worker_running),
        cmocka_unit_test(a_connection_that_is_closed_for_good_fails_calls_and_can_be_released),
        cmocka_unit_test(a_refusal_by_permissions_is_not_taken_for_a_timeout),
    };
    server_start(&server, "");
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    server_remove(&server);
    return failures;
}
