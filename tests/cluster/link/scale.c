/* Measures what idle workers cost the server and one listener: test-cluster-scale WORKERS. All are
 * in this process, with one runtime and the default lease, and each has its own connection. */
#include "cluster/support/server.h"
#include "roster/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { WATCH_S = 3 };

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    assert_int_equal(clock_gettime(clock, &now), 0);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void count_worker(void *user, const gb_worker_info *info)
{
    (void)info;
    ++*(size_t *)user;
}

static void watch(const test_server *server, gb_cluster *listener, size_t listeners)
{
    clockid_t server_clock;
    assert_int_equal(clock_getcpuclockid(server->process, &server_clock), 0);
    natsStatistics *counts = NULL;
    assert_int_equal(natsStatistics_Create(&counts), NATS_OK);
    uint64_t messages[2];
    uint64_t bytes[2];
    double server_s[2];
    double own_s[2];
    for (int end = 0; end < 2; end++) {
        sleep(end ? WATCH_S : 0);
        natsConnection_GetStats(listener->connection, counts);
        natsStatistics_GetCounts(counts, &messages[end], &bytes[end], NULL, NULL, NULL);
        server_s[end] = seconds_on(server_clock);
        own_s[end] = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    }
    natsStatistics_Destroy(counts);
    printf("%zu listening: each gets %.0f messages and %.0f kB a second; the server uses %.1f%% of "
           "a core, and all nodes %.1f%%\n",
           listeners, (double)(messages[1] - messages[0]) / WATCH_S,
           (double)(bytes[1] - bytes[0]) / WATCH_S / 1e3,
           100 * (server_s[1] - server_s[0]) / WATCH_S, 100 * (own_s[1] - own_s[0]) / WATCH_S);
}

int main(int argument_count, char **arguments)
{
    const size_t count = argument_count == 2 ? strtoul(arguments[1], NULL, 10) : 0;
    if (count == 0) {
        fputs("usage: test-cluster-scale WORKERS\n", stderr);
        return 2;
    }
    setlinebuf(stdout);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    test_server server;
    server_start(&server, "");
    gb_runtime *runtime = cpu_runtime();
    gb_cluster **clusters = checked_calloc(count * sizeof(gb_cluster *));
    for (size_t index = 0; index < count; index++) {
        char name[32];
        snprintf(name, sizeof name, "worker-%zu", index);
        gb_worker *worker = NULL;
        clusters[index] = connect_to(server.url, "default");
        assert_ok(gb_worker_start(
            clusters[index], runtime,
            GB_DESC(gb_worker_desc, .name = name, .flags = GB_WORKER_NO_ACTORS), &worker));
    }
    gb_cluster *listener = connect_to(server.url, "default");
    const double start_s = seconds_on(CLOCK_MONOTONIC);
    size_t listed = 0;
    assert_ok(gb_cluster_list_workers(listener, count_worker, &listed));
    printf("%zu workers are listed in %.0f ms\n", listed,
           1e3 * (seconds_on(CLOCK_MONOTONIC) - start_s));
    assert_ok(gbc_roster_listen(listener->roster));
    watch(&server, listener, 1);
    if (count <= 100) { /* all listen, as those that host actors do; more would swamp one machine */
        for (size_t index = 1; index < count; index++) {
            assert_ok(gbc_roster_listen(clusters[index]->roster));
        }
        watch(&server, listener, count);
    }
    server_remove(&server);
    _exit(0);
}
