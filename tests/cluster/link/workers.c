/* Workers' names and leases, and the roster that follows them. */
#include "cluster/support/server.h"
#include "link/store.h"
#include "worker/lease.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHORT_LEASE_NS (400 * GBC_MILLISECOND)

static test_server server;

typedef struct census {
    char names[256];
    uint64_t term; /* of the last one */
} census;

static void note_info(void *user, const gb_worker_info *info)
{
    census *seen = user;
    const size_t used = strlen(seen->names);
    snprintf(seen->names + used, sizeof seen->names - used, "%s:%s ", info->name,
             info->device_count == 1 ? info->devices[0]->selector : "?");
}

static bool lists(gb_cluster *cluster, const char *names)
{
    census seen = {0};
    return gb_cluster_list_workers(cluster, note_info, &seen) == GB_OK &&
           strcmp(seen.names, names) == 0;
}

static void note_term(void *user, const char *name, const gbc_announcement *announcement)
{
    (void)name;
    ((census *)user)->term = announcement->term;
}

/* Of the one live worker, or 0. */
static uint64_t term_seen_by(gb_cluster *cluster)
{
    census seen = {0};
    gbc_roster_each(cluster->roster, note_term, &seen);
    return seen.term;
}

static gb_worker *start_worker(gb_cluster *cluster, gb_runtime *runtime, const char *name,
                               uint64_t lease_ns)
{
    gb_worker *worker = NULL;
    assert_ok(gb_worker_start(
        cluster, runtime, GB_DESC(gb_worker_desc, .name = name, .lease_ns = lease_ns), &worker));
    return worker;
}

static gb_cluster *listen_to(const char *name)
{
    gb_cluster *cluster = connect_to(server.url, name);
    assert_ok(gbc_roster_listen(cluster->roster));
    return cluster;
}

static pid_t start_worker_process(const char *cluster)
{
    return process_start((const char *[]){"/proc/self/exe", server.url, cluster, NULL});
}

static void workers_are_listed_by_name_until_they_stop(void **state)
{
    (void)state;
    gb_cluster *cluster = connect_to(server.url, "listed");
    gb_cluster *other = connect_to(server.url, "other");
    gb_runtime *runtime = cpu_runtime();
    assert_true(lists(cluster, ""));
    gb_worker *second = start_worker(cluster, runtime, "b", GBC_LONGEST_LEASE_NS);
    gb_worker *first = start_worker(cluster, runtime, "a", GBC_LONGEST_LEASE_NS);
    assert_true(lists(cluster, "a:cpu:0 b:cpu:0 "));
    assert_true(lists(other, ""));
    assert_ok(gb_worker_stop(first, PATIENCE_NS));
    assert_true(lists(cluster, "b:cpu:0 "));
    gb_cluster_release(cluster); /* the worker keeps it */
    assert_ok(gb_worker_stop(second, PATIENCE_NS));
    gb_cluster_release(other);
    assert_ok(gb_runtime_destroy(runtime));
}

static void workers_with_no_name_get_different_ones(void **state)
{
    (void)state;
    gb_cluster *cluster = connect_to(server.url, "unnamed");
    gb_runtime *runtime = cpu_runtime();
    gb_worker *first = start_worker(cluster, runtime, NULL, GBC_LONGEST_LEASE_NS);
    gb_worker *second = start_worker(cluster, runtime, NULL, GBC_LONGEST_LEASE_NS);
    char wanted[64];
    snprintf(wanted, sizeof wanted, "%s-2", gb_worker_name(first));
    assert_string_equal(gb_worker_name(second), wanted);
    assert_ok(gb_worker_stop(first, PATIENCE_NS));
    assert_ok(gb_worker_stop(second, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void a_lease_that_holds_cannot_be_fenced(void **state)
{
    (void)state;
    gb_cluster *cluster = connect_to(server.url, "holds");
    gb_runtime *runtime = cpu_runtime();
    gb_worker *worker = start_worker(cluster, runtime, "w", GBC_LONGEST_LEASE_NS);
    const uint64_t term = gbc_worker_term(worker);
    assert_status(gbc_roster_fence(cluster->roster, "w", term), GB_NOT_READY);
    assert_ok(gbc_roster_fence(cluster->roster, "w", term + 1));
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    assert_ok(gbc_roster_fence(cluster->roster, "w", term));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void a_killed_workers_name_can_be_taken_again(void **state)
{
    (void)state;
    gb_cluster *cluster = listen_to("killed");
    gb_runtime *runtime = cpu_runtime();
    const pid_t process = start_worker_process("killed");
    assert_eventually(lists(cluster, "w:cpu:0 "));
    process_end(process, SIGKILL);
    gb_worker *worker = start_worker(cluster, runtime, "w", GBC_LONGEST_LEASE_NS);
    assert_eventually(term_seen_by(cluster) == gbc_worker_term(worker));
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void a_worker_that_was_fenced_while_stopped_comes_back_in_another_term(void **state)
{
    (void)state;
    gb_cluster *cluster = listen_to("stopped");
    const pid_t process = start_worker_process("stopped");
    uint64_t term = 0;
    assert_eventually((term = term_seen_by(cluster)) != 0);
    kill(process, SIGSTOP);
    assert_eventually(gbc_roster_fence(cluster->roster, "w", term) == GB_OK);
    assert_true(lists(cluster, ""));
    kill(process, SIGCONT);
    uint64_t next = 0;
    assert_eventually((next = term_seen_by(cluster)) != 0);
    assert_int_not_equal(next, term);
    process_end(process, SIGKILL);
    gb_cluster_release(cluster);
}

static void a_worker_keeps_its_term_over_a_restart_of_the_server(void **state)
{
    (void)state;
    gb_cluster *cluster = listen_to("restart");
    gb_runtime *runtime = cpu_runtime();
    gb_worker *worker = start_worker(cluster, runtime, "w", SHORT_LEASE_NS);
    uint64_t term = 0;
    assert_eventually((term = gbc_worker_term(worker)) != 0);
    server_halt(&server, SIGINT);
    assert_eventually(gbc_worker_term(worker) == 0 && term_seen_by(cluster) == 0);
    server_resume(&server);
    assert_eventually(gbc_worker_term(worker) == term && term_seen_by(cluster) == term);
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void a_worker_comes_back_to_a_server_that_has_lost_its_store(void **state)
{
    (void)state;
    gb_cluster *cluster = listen_to("wiped");
    gb_runtime *runtime = cpu_runtime();
    gb_worker *worker = start_worker(cluster, runtime, "w", SHORT_LEASE_NS);
    uint64_t term = 0;
    assert_eventually((term = term_seen_by(cluster)) != 0);
    /* So many that the new bucket's revisions will not soon pass the old. */
    for (unsigned count = 0; count < 1000; count++) {
        assert_ok(gbc_publish(cluster, "$KV.gb-wiped-workers.no.name", NULL, "", 0));
    }
    assert_eventually(gbc_lease_announce_and_wait(worker, GB_WAIT_FOREVER) == GB_OK);
    assert_ok(gbc_roster_refresh(cluster->roster));
    assert_int_equal(js_DeleteStream(cluster->streams, "KV_gb-wiped-workers", NULL, NULL), NATS_OK);
    uint64_t next = 0;
    assert_eventually((next = gbc_worker_term(worker)) != 0 && next != term &&
                      term_seen_by(cluster) == next);
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void a_worker_whose_name_was_taken_while_it_was_stopped_waits_for_it(void **state)
{
    (void)state;
    gb_cluster *cluster = listen_to("taken");
    gb_runtime *runtime = cpu_runtime();
    const pid_t process = start_worker_process("taken");
    assert_eventually(term_seen_by(cluster) != 0);
    kill(process, SIGSTOP);
    gb_worker *worker = NULL; /* a last renewal may still be on its way */
    assert_eventually(
        gb_worker_start(cluster, runtime,
                        GB_DESC(gb_worker_desc, .name = "w", .lease_ns = GBC_LONGEST_LEASE_NS),
                        &worker) == GB_OK);
    const uint64_t term = gbc_worker_term(worker);
    kill(process, SIGCONT);
    assert_eventually(gbc_lease_announce_and_wait(worker, GB_WAIT_FOREVER) == GB_OK);
    assert_int_equal(gbc_worker_term(worker), term);
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    uint64_t next = 0;
    assert_eventually((next = term_seen_by(cluster)) != 0 && next != term);
    process_end(process, SIGKILL);
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void put_lease(gb_cluster *cluster, const char *name, const char *bytes, size_t size_bytes)
{
    const gbc_writer value = {.bytes = (uint8_t *)bytes, .size_bytes = size_bytes};
    uint64_t revision = 0;
    assert_ok(gbc_bucket_swap(cluster, GBC_WORKERS_BUCKET, name, &value, PATIENCE_NS, &revision));
}

/* A stored format, which every later release must read. */
static const char golden[] = "\1GB\1"
                             "\1"
                             "\2\0\0\0"
                             "\3\0\0\0\0\0\0\0"
                             "\4\0\0\0\0\0\0\0"
                             "\0\x58\x47\xf8\x0d\0\0\0"
                             "\1\0\0\0v\0"
                             "\5\0\0\0\0\0\0\0"
                             "\6\0\0\0\0\0\0\0"
                             "\7\0\0\0"
                             "\10\0\0\0"
                             "\1\0\0\0"
                             "\1\0\0\0"
                             "\1\0\0\0"
                             "\5\0\0\0cpu:0\0"
                             "\1\0\0\0n\0"
                             "\11\0\0\0\0\0\0\0"
                             "\12\0\0\0\0\0\0\0"
                             "\13\0\0\0\0\0\0\0"
                             "\0\0\0\0\0\0\xf0\x3f"
                             "\1\0\0\0t\0"
                             "\14\0\0\0";

static void an_announcement_keeps_its_bytes(void **state)
{
    (void)state;
    gb_worker_device device = {0, GB_DEVICE_CPU, "cpu:0", "n", 9, 10, 11, 1.0};
    gb_worker_type type = {0, 12, "t"};
    const gbc_announcement announcement = {GBC_SERVING, 2, 3, 4, 60 * GBC_SECOND, "v",  5, 6,
                                           7,           8, 1, 1, &device,         &type};
    gbc_writer writer = {0};
    gbc_announcement_write(&announcement, &writer);
    assert_int_equal(writer.size_bytes, sizeof golden - 1);
    assert_same_bytes(writer.bytes, golden, sizeof golden - 1);
    gbc_announcement *read = NULL;
    assert_ok(gbc_announcement_read(golden, sizeof golden - 1, &read));
    gbc_announcement_write(read, &writer);
    assert_same_bytes(writer.bytes, golden, sizeof golden - 1);
    free(read);
    gbc_writer_free(&writer);
}

static void records_that_cannot_be_read_hide_no_other_worker(void **state)
{
    (void)state;
    gb_cluster *cluster = connect_to(server.url, "unreadable");
    gb_runtime *runtime = cpu_runtime();
    assert_status(gbc_roster_fence(cluster->roster, "absent", 1), GB_ERROR_TRANSIENT);
    assert_ok(gbc_bucket_ensure(cluster, GBC_WORKERS_BUCKET, 0));
    assert_ok(gbc_roster_fence(cluster->roster, "absent", 1));
    put_lease(cluster, "cut", golden, sizeof golden - 2);
    put_lease(cluster, "later", "\2GB\1", 4);
    put_lease(cluster, "deleted", "", 0);
    put_lease(cluster, "whole", golden, sizeof golden - 1);
    assert_true(lists(cluster, "whole:cpu:0 "));
    assert_ok(gbc_roster_fence(cluster->roster, "deleted", 1));
    assert_status(gbc_roster_fence(cluster->roster, "later", 1), GB_ERROR_MISMATCH);
    assert_ok(gb_worker_stop(start_worker(cluster, runtime, "deleted", 0), PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
}

static void put_lease_for(gb_cluster *cluster, uint64_t lease_ns, uint64_t revision)
{
    const gbc_announcement lease = {.standing = GBC_SERVING, .lease_ns = lease_ns, .version = ""};
    gbc_writer value = {0};
    gbc_announcement_write(&lease, &value);
    assert_ok(gbc_bucket_swap(cluster, GBC_WORKERS_BUCKET, "w", &value, PATIENCE_NS, &revision));
    gbc_writer_free(&value);
}

static void renew_when_awaited(void *cluster, gb_log_level level, const char *component,
                               const char *message)
{
    (void)level;
    (void)component;
    if (strstr(message, "waiting for workers")) {
        put_lease_for(cluster, GBC_LONGEST_LEASE_NS, 1);
    }
}

static void a_new_client_waits_for_a_renewal_that_an_election_may_have_held_up(void **state)
{
    (void)state;
    gb_cluster *worker = connect_to(server.url, "elected");
    gb_cluster *client = NULL;
    assert_ok(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = server.url, .name = "elected",
                                         .timeout_ns = PATIENCE_NS, .log = renew_when_awaited,
                                         .log_user = worker, .log_level = GB_LOG_INFO),
                                 &client));
    client->has_elections = true;
    assert_ok(gbc_bucket_ensure(worker, GBC_WORKERS_BUCKET, 0));
    put_lease_for(worker, GBC_SHORTEST_LEASE_NS, 0);
    nats_Sleep(gbc_milliseconds(GBC_SHORTEST_LEASE_NS) + 10);
    assert_true(lists(worker, "")); /* one server has no elections */
    assert_true(lists(client, "w:? "));
    gb_cluster_release(client);
    gb_cluster_release(worker);
}

int main(int count, char **arguments)
{
    if (count == 3) {
        start_worker(connect_to(arguments[1], arguments[2]), cpu_runtime(), "w", SHORT_LEASE_NS);
        pause();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_are_listed_by_name_until_they_stop),
        cmocka_unit_test(workers_with_no_name_get_different_ones),
        cmocka_unit_test(a_lease_that_holds_cannot_be_fenced),
        cmocka_unit_test(a_killed_workers_name_can_be_taken_again),
        cmocka_unit_test(a_worker_that_was_fenced_while_stopped_comes_back_in_another_term),
        cmocka_unit_test(a_worker_keeps_its_term_over_a_restart_of_the_server),
        cmocka_unit_test(a_worker_comes_back_to_a_server_that_has_lost_its_store),
        cmocka_unit_test(a_worker_whose_name_was_taken_while_it_was_stopped_waits_for_it),
        cmocka_unit_test(an_announcement_keeps_its_bytes),
        cmocka_unit_test(records_that_cannot_be_read_hide_no_other_worker),
        cmocka_unit_test(a_new_client_waits_for_a_renewal_that_an_election_may_have_held_up),
    };
    server_start(&server, "");
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    server_remove(&server);
    return failures;
}
