/* A client of a cluster whose workers serve account.cl. Until its input ends, it moves money
 * between their actors and adds to an array on their devices. Then it audits both. Nothing here
 * knows of failures: scripts/cluster-demo kills a worker meanwhile. */
#include "account.h"
#include "stopwatch.h"

#include <gpubridge/cluster.h>
#include <gpubridge/gpubridge.h>

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

enum { ACCOUNTS = 2000, WAGE_CENTS = 10, SAMPLES = 4096, AUDIT_SECONDS = 20 };

#define PATIENCE_NS UINT64_C(60000000000)
#define REPORT_SECONDS 0.25

static gb_cluster_actors *accounts;
static gb_kind deposit, pay, balance;
static uint64_t ids[ACCOUNTS];
static uint32_t wages[ACCOUNTS];
static transfer orders[ACCOUNTS];
static int64_t gains[ACCOUNTS]; /* what a round does to each balance */
static int64_t balances[ACCOUNTS];

static gb_kernel *saxpy;
static gb_buffer *steps, *sums;
static float step_values[SAMPLES], sum_values[SAMPLES];

static bool open_accounts(gb_cluster *cluster)
{
    for (uint32_t id = 0; id < ACCOUNTS; id++) {
        ids[id] = id;
        wages[id] = WAGE_CENTS;
        orders[id] = (transfer){.to = (id * id + 1) % ACCOUNTS, .cents = 1 + id % WAGE_CENTS};
        gains[id] += WAGE_CENTS - orders[id].cents;
        gains[orders[id].to] += orders[id].cents;
    }
    return !(gb_cluster_actors_open(cluster, "account", PATIENCE_NS, &accounts) ||
             gb_cluster_find_kind(accounts, "deposit", &deposit) ||
             gb_cluster_find_kind(accounts, "pay", &pay) ||
             gb_cluster_find_kind(accounts, "balance", &balance));
}

static bool open_devices(gb_cluster *cluster, gb_runtime *runtime)
{
    for (size_t i = 0; i < SAMPLES; i++) {
        step_values[i] = (float)(i % 4);
    }
    return !(gb_cluster_add_devices(cluster, runtime) || gb_kernel_find(runtime, "saxpy", &saxpy) ||
             gb_buffer_wrap(runtime, step_values, sizeof step_values, GB_READ, &steps) ||
             gb_buffer_wrap(runtime, sum_values, sizeof sum_values, GB_READ_WRITE, &sums));
}

static bool tell_all(gb_kind kind, const void *messages, size_t message_bytes)
{
    return gb_cluster_tell_batch(accounts,
                                 GB_DESC(gb_messages, .kind = kind, .count = ACCOUNTS, .ids = ids,
                                         .messages = messages, .message_bytes = message_bytes),
                                 PATIENCE_NS, NULL) == GB_OK;
}

static bool read_balances(void)
{
    return gb_cluster_ask_batch(
               accounts, GB_DESC(gb_messages, .kind = balance, .count = ACCOUNTS, .ids = ids),
               balances, sizeof *balances, NULL, NULL, PATIENCE_NS) == GB_OK;
}

/* Each account gets its wage and pays another, which may be on another worker. The sums stay on
 * whichever worker has them, so a lost one's launches have to be replayed. */
static bool run_round(gb_device_info *device)
{
    gb_event *done = NULL;
    const bool is_done =
        tell_all(deposit, wages, sizeof *wages) && tell_all(pay, orders, sizeof *orders) &&
        gb_launch(saxpy, GB_DESC(gb_launch_desc, .device = "cluster"),
                  GB_ARGS(gb_arg_f32(1), gb_arg_buffer(steps), gb_arg_buffer(sums)),
                  &done) == GB_OK &&
        gb_event_wait(done, PATIENCE_NS) == GB_OK &&
        gb_device_get_info(gb_event_device(done), device) == GB_OK && read_balances();
    gb_event_release(done);
    return is_done;
}

static bool has_input_ended(void)
{
    return poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) == 1;
}

static bool run_rounds(int64_t *rounds)
{
    double reported = now_seconds();
    double slowest = 0;
    do {
        gb_device_info device = {.struct_size = sizeof device};
        const double start = now_seconds();
        if (!run_round(&device)) {
            return false;
        }
        const double end = now_seconds();
        slowest = end - start > slowest ? end - start : slowest;
        ++*rounds;
        if (end - reported >= REPORT_SECONDS) {
            printf("round %5" PRId64 ": the slowest took %4.0f ms; launches run on %s\n", *rounds,
                   slowest * 1e3, device.name);
            fflush(stdout);
            reported = end;
            slowest = 0;
        }
    } while (!has_input_ended());
    return true;
}

/* A balance may be short for a moment, while a payment is on its way. It may never be over. */
static bool audit_accounts(int64_t rounds)
{
    const double deadline = now_seconds() + AUDIT_SECONDS;
    for (size_t id = 0; id < ACCOUNTS; id++) {
        while (balances[id] < rounds * gains[id] && now_seconds() < deadline) {
            if (!read_balances()) {
                return false;
            }
        }
    }
    int64_t total = 0;
    for (size_t id = 0; id < ACCOUNTS; id++) {
        if (balances[id] != rounds * gains[id]) {
            gb_fail(GB_ERROR_MISMATCH, "account %zu has %" PRId64 " cents, not %" PRId64, id,
                    balances[id], rounds * gains[id]);
            return false;
        }
        total += balances[id];
    }
    printf("All %d balances are right: %" PRId64 " cents, after %" PRId64
           " deposits and payments.\n",
           ACCOUNTS, total, 2 * rounds * ACCOUNTS);
    return true;
}

static bool audit_sums(int64_t rounds)
{
    if (gb_buffer_release(sums) != GB_OK) { /* which brings sum_values up to date */
        return false;
    }
    for (size_t i = 0; i < SAMPLES; i++) {
        if (sum_values[i] != (float)rounds * step_values[i]) {
            gb_fail(GB_ERROR_MISMATCH, "sum %zu is %g after %" PRId64 " launches", i, sum_values[i],
                    rounds);
            return false;
        }
    }
    printf("All %d sums are right, after %" PRId64 " remote launches.\n", SAMPLES, rounds);
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: branch URL\nIts accounts must be new. It runs until you press Enter.\n",
              stderr);
        return 2;
    }
    gb_cluster *cluster = NULL;
    gb_runtime *runtime = NULL;
    int64_t rounds = 0;
    const bool is_right =
        gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = argv[1]), &cluster) == GB_OK &&
        gb_runtime_create(NULL, &runtime) == GB_OK && open_devices(cluster, runtime) &&
        open_accounts(cluster) && run_rounds(&rounds) && audit_accounts(rounds) &&
        audit_sums(rounds);
    if (!is_right) {
        fprintf(stderr, "branch: %s\n", gb_last_error());
    }
    gb_cluster_actors_close(accounts, 0);
    gb_runtime_destroy(runtime);
    gb_cluster_release(cluster);
    return is_right ? 0 : 1;
}
