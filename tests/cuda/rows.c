/* Both sides of the CUDA benchmark rows give the right answer on the double. Nothing is timed. */
#include "actor/portable.h"
#include "actor/workloads.h"
#include "portable/by_hand.h"
#include "replay/replay.h"
#include "share/share.h"
#include "support/check.h"

#include <string.h>

static void run_both_sides_once(const bench_row *row)
{
    const by_hand_kernel *kernel = bench_cuda_kernels;
    while (strcmp(kernel->name, row->name) != 0) {
        kernel++;
    }
    bench_target target = {.info.selector = "cuda"};
    bench_check(gb_runtime_create(NULL, &target.runtime));
    workload work = workload_create(kernel->name, 1);
    for (int is_by_hand = 0; is_by_hand < 2; is_by_hand++) {
        workload_launch launch = workload_prepare(
            &work, &target, is_by_hand ? &kernel->variant : NULL, kernel->signature);
        workload_run(&launch, 1);
        workload_finish(&launch, is_by_hand ? "the hand-written" : "the portable", 1);
    }
    workload_destroy(&work);
    bench_check(gb_runtime_destroy(target.runtime));
    bench_report(1, 1);
}

static void run_the_actor_workloads(const bench_row *row)
{
    (void)row;
    bench_target target = {.info.selector = "cuda"};
    bench_check(gb_runtime_create(NULL, &target.runtime));
    counters asked = counters_create(&target, GB_RING_MODE_RESIDENT, 3, 8);
    counters_ask(&asked, 10);
    counters_ask_batch(&asked, 2);
    counters_destroy(&asked);
    relay relays[] = {relay_create(target.runtime, "cuda", 6),
                      relay_create(target.runtime, "cpu", 6)};
    for (size_t i = 0; i < BENCH_COUNT(relays); i++) {
        relay_run(&relays[i], 2);
        relay_finish(&relays[i]);
    }
    bench_check(gb_runtime_destroy(target.runtime));
    bench_report(1, 1);
}

static void run_the_replayed_chain(const bench_row *row)
{
    (void)row;
    enum { REPLAYS = 20 };
    bench_target target = {.info.selector = "cuda"};
    /* However slow the machine is, a replay then goes to the device whole, and is recorded. */
    gb_policy *policy = NULL;
    bench_check(bench_load_policy("cuda", &policy));
    bench_check(gb_policy_set(policy, "placement.window", "1h"));
    bench_check(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &target.runtime));
    gb_policy_destroy(policy);
    replay_chain chain = replay_chain_create(&target, NULL);
    replay_chain_launch(&chain, 1);
    replay_chain_replay(&chain, REPLAYS);
    replay_chain_finish(&chain, REPLAYS, 1);
    bench_check(gb_runtime_destroy(target.runtime));
    bench_report(1, 1);
}

static void run_requests_beside_a_batch_job(const bench_row *row)
{
    (void)row;
    static double latencies_us[MOST_REQUESTS];
    /* A processor's short groups, as the double runs them on one. */
    bench_target target = {.info = {.selector = "cuda", .kind = GB_DEVICE_SOFTWARE}};
    bench_check(gb_runtime_create(NULL, &target.runtime));
    churn work = churn_create(target);
    work.group_ns = 10 * BENCH_US;
    churn_series background = churn_series_create(&work, 2 * BENCH_MS, 1);
    churn_series requests = churn_series_create(&work, 20 * BENCH_US, 3);
    const request_trial trial = {&background, &requests, 2, BENCH_MS};
    size_t count = request_trial_run(&trial, latencies_us);
    background.desc.priority = GB_PRIORITY_LOW;
    requests.desc.priority = GB_PRIORITY_URGENT;
    count += request_trial_run(&trial, latencies_us);
    if (count != requests.launched || background.launched != 4) {
        bench_fail("a launch is unaccounted for");
    }
    churn_series_finish(&background);
    churn_series_finish(&requests);
    churn_destroy(&work);
    bench_report(1, 1);
}

static void the_actor_replay_and_share_rows_are_right(void **state)
{
    (void)state;
    void (*const runs[])(const bench_row *) = {run_the_actor_workloads, run_the_replayed_chain,
                                               run_requests_beside_a_batch_job};
    for (size_t i = 0; i < BENCH_COUNT(runs); i++) {
        const bench_result result = bench_run_row(&(bench_row){.run = runs[i], .baseline = ""});
        assert_string_equal(result.reason, "");
        assert_int_equal(result.outcome, BENCH_MEASURED);
    }
}

static void both_sides_of_each_row_are_right(void **state)
{
    (void)state;
    for (size_t i = 0; i < BY_HAND_COUNT; i++) {
        const bench_result result = bench_run_row(&(bench_row){
            .name = bench_cuda_kernels[i].name, .run = run_both_sides_once, .baseline = ""});
        assert_string_equal(result.reason, "");
        assert_int_equal(result.outcome, BENCH_MEASURED);
    }
}

static void the_double_gives_no_figure(void **state)
{
    (void)state;
    void (*const runs[])(const bench_row *) = {bench_portable_cuda, bench_actor_ask_resident,
                                               bench_actor_relay,   bench_replay,
                                               bench_share_preempt, bench_share_slicing};
    for (size_t i = 0; i < BENCH_COUNT(runs); i++) {
        const bench_result result = bench_run_row(&(bench_row){
            .name = "portable.cuda", .run = runs[i], .backend = "cuda", .baseline = ""});
        assert_int_equal(result.outcome, BENCH_SKIPPED);
        assert_contains(result.reason, "test double");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_sides_of_each_row_are_right),
                                       cmocka_unit_test(the_actor_replay_and_share_rows_are_right),
                                       cmocka_unit_test(the_double_gives_no_figure)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
