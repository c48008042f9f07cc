/* test-cluster-conformance [PATTERN]: runs the conformance suite on a worker, which is this program
 * in another process. The worker's policy comes from WORKER_POLICY, and the client's from
 * GPUBRIDGE_POLICY. */
#include "conformance/conformance.h"
#include "cluster/support/server.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define SERVE_OPTION "--serve"
#define URL_VARIABLE "CONFORMANCE_NATS_URL" /* for the processes that this one starts */

static gb_cluster *join(void)
{
    return connect_to(getenv(URL_VARIABLE), "conformance");
}

static int serve(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    gb_policy *policy = NULL;
    assert_ok(gb_policy_load(getenv("WORKER_POLICY"), &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime));
    gb_policy_destroy(policy);
    register_all_kernels();
    gb_cluster *cluster = join();
    gb_worker *worker = NULL;
    const gb_worker_desc *desc =
        GB_DESC(gb_worker_desc, .flags = GB_WORKER_NO_ACTORS, .lease_ns = PATIENCE_NS);
    assert_eventually(gb_worker_start(cluster, runtime, desc, &worker) == GB_OK);
    int signal_number = 0;
    sigwait(&ending, &signal_number);
    /* The client that exits with work in flight says no goodbye, so there is no waiting for it. */
    const gb_status status = gb_worker_stop(worker, 0);
    assert_true(status == GB_OK || status == GB_ERROR_TIMEOUT);
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    for (size_t i = 0; i < gb_device_count(runtime); i++) {
        assert_int_equal(pool_of(info_of(gb_device_get(runtime, i)).selector).used_bytes, 0);
    }
    assert_ok(gb_runtime_destroy(runtime));
    scratch_free_all();
    return 0;
}

static gb_status create_client(const gb_runtime_desc *desc, gb_runtime **made)
{
    gb_cluster *cluster = join();
    gb_device *device = NULL;
    assert_ok(gb_runtime_create(desc, made));
    /* The tests would otherwise find the worker's, which have no code for this side's CPU. */
    gb_runtime *usual = runtime;
    runtime = *made;
    register_common_kernels();
    runtime = usual ? usual : *made;
    assert_ok(gb_cluster_add_devices(cluster, *made));
    gb_cluster_release(cluster);
    assert_eventually(gb_device_find(*made, "cluster", &device) == GB_OK);
    return GB_OK;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], SERVE_OPTION) == 0) {
        return serve();
    }
    if (argc == 3) {
        return run_suite(create_client, argv[1], argv[2]);
    }
    test_server server;
    server_start(&server, "");
    assert_int_equal(setenv(URL_VARIABLE, server.url, 1), 0);
    const pid_t worker = process_start((const char *[]){"/proc/self/exe", SERVE_OPTION, NULL});
    const int failed = run_suite(create_client, "cluster", argv[1]);
    const int worker_status = process_end(worker, SIGTERM);
    server_remove(&server);
    return failed || worker_status != 0;
}
