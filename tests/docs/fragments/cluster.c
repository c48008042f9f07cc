/* The fragments of the pages on a cluster, with a server of their own. */
#include "cluster/support/server.h"
#include "docs/fixture.h"
#include "sim/machine.h"

static test_server server;

static void saxpy_runs_on_a_worker(void **state)
{
    (void)state;
    const char *url = server.url;
    gb_cluster *serving = connect_to(url, NULL);
    gb_runtime *elsewhere = cpu_runtime();
    gb_worker *worker = NULL;
    assert_ok(gb_worker_start(serving, elsewhere, GB_DESC(gb_worker_desc, .lease_ns = PATIENCE_NS),
                              &worker));
    assert_ok(try_start(""));
    gb_buffer *x = BUFFER_OF(float, 1, 2);
    gb_buffer *y = BUFFER_OF(float, 10, 20);
    float result[2];
#include "cluster-launches/launch.inc"
    assert_true(result[0] == 12 && result[1] == 24);
    gb_device_info info = {.struct_size = sizeof info};
    assert_ok(gb_device_get_info(gb_device_get(elsewhere, 0), &info));
    assert_true(info.launches > 0);
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(serving);
    assert_ok(gb_runtime_destroy(elsewhere));
}

static void counters_are_told_and_asked(void **state)
{
    (void)state;
    gb_cluster *cluster = connect_to(server.url, "counters");
    gb_runtime *elsewhere = cpu_runtime();
    gb_worker *worker = NULL;
    assert_ok(
        gb_actor_type_register_source(elsewhere, "counter", block_text("cluster/counter.cl")));
    assert_ok(gb_worker_start(cluster, elsewhere,
                              GB_DESC(gb_worker_desc, .lease_ns = PATIENCE_NS, .shards = 4),
                              &worker));
    int64_t total = 0;
#include "cluster-actors/counters.inc"
    assert_int_equal(total, 10);
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(elsewhere));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE(saxpy_runs_on_a_worker),
        EXAMPLE(counters_are_told_and_asked),
    };
    server_start(&server, "");
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    server_remove(&server);
    return failures;
}
