/* What slices gain for an urgent launch, and what they cost a long one. */
#include "share/share.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    URGENT_NS = 100 * BENCH_US,
    BACKGROUND_NS = BENCH_SECOND,
    MEAN_GAP_NS = 1500 * BENCH_US,
    REQUEST_BUFFERS = 1024, /* more than arrive during one background launch */
    SLICED_NS = 100 * BENCH_MS,
};

typedef struct batch_job {
    const request_trial *trial;
    gb_event *first;
    atomic_bool is_done;
} batch_job;

static void *run_batch_job(void *user)
{
    batch_job *job = user;
    churn_await(job->first);
    churn_series_run(job->trial->background, job->trial->background_launches - 1);
    atomic_store(&job->is_done, true);
    return NULL;
}

/* The gaps of a Poisson process, which nothing periodic can fall into step with. */
static uint64_t draw_gap_ns(uint64_t *random, uint64_t mean_ns)
{
    return (uint64_t)(-log((bench_random(random) + 1.0) / 0x1p32) * (double)mean_ns);
}

static bool ends_within(gb_event *event, uint64_t timeout_ns)
{
    const gb_status status = gb_event_wait(event, timeout_ns);
    bench_check(status == GB_NOT_READY ? GB_OK : status);
    return status == GB_OK;
}

size_t request_trial_run(const request_trial *trial, double latencies_us[MOST_REQUESTS])
{
    static gb_event *events[MOST_REQUESTS];
    static uint64_t submitted_ns[MOST_REQUESTS];
    batch_job job = {.trial = trial, .first = churn_series_launch(trial->background)};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_batch_job, &job) != 0) {
        bench_skip("cannot start a thread");
    }
    uint64_t random = 1;
    uint64_t due_ns = bench_now_ns() + trial->mean_gap_ns;
    size_t submitted = 0;
    size_t finished = 0;
    /* A request is submitted when it is due, however many are unanswered. Otherwise a long stall
     * would count as one slow request. */
    for (bool is_open = true; is_open || finished < submitted;) {
        const uint64_t now_ns = bench_now_ns();
        const uint64_t left_ns = due_ns > now_ns ? due_ns - now_ns : 0;
        if (finished < submitted &&
            ends_within(events[finished], is_open ? left_ns : GB_WAIT_FOREVER)) {
            latencies_us[finished] = (double)(bench_now_ns() - submitted_ns[finished]) / BENCH_US;
            gb_event_release(events[finished++]);
        } else if (finished == submitted && left_ns != 0) {
            churn_sleep(left_ns);
        } else if (submitted == MOST_REQUESTS || (submitted != 0 && atomic_load(&job.is_done))) {
            is_open = false;
        } else {
            submitted_ns[submitted] = bench_now_ns();
            due_ns += draw_gap_ns(&random, trial->mean_gap_ns);
            events[submitted++] = churn_series_launch(trial->requests);
        }
    }
    pthread_join(thread, NULL);
    return finished;
}

/* Background work that gave way to other programs would leave the device free for requests. */
static churn open_with(const bench_row *row, const char *key, const char *value)
{
    const bench_target target = bench_open_target_with(row, key, value);
    gb_policy *policy = NULL;
    bench_check(gb_runtime_get_policy(target.runtime, &policy));
    bench_check(gb_policy_set(policy, "sharing.busy_threshold", "100%"));
    bench_check(gb_runtime_set_policy(target.runtime, policy));
    gb_policy_destroy(policy);
    return churn_create(target);
}

static void measure_latency(const bench_row *row, uint32_t flags, uint64_t background_launches)
{
    static double latencies_us[MOST_REQUESTS];
    churn work = open_with(row, NULL, NULL);
    work.group_ns = churn_measure(&work);
    churn_series background = churn_series_create(&work, BACKGROUND_NS, 1);
    churn_series requests = churn_series_create(&work, URGENT_NS, REQUEST_BUFFERS);
    requests.desc.flags = flags;
    const request_trial trial = {&background, &requests, background_launches, MEAN_GAP_NS};

    /* The baseline comes first, since a runtime that has seen a priority goes on cutting slices. */
    const double baseline_us = bench_p99(latencies_us, request_trial_run(&trial, latencies_us));
    background.desc.priority = GB_PRIORITY_BACKGROUND;
    requests.desc.priority = GB_PRIORITY_URGENT;
    const size_t count = request_trial_run(&trial, latencies_us);

    churn_series_finish(&background);
    churn_series_finish(&requests);
    churn_destroy(&work);
    bench_report_percentiles(latencies_us, count);
    bench_report(bench_p99(latencies_us, count), baseline_us);
}

void bench_share_preempt(const bench_row *row)
{
    measure_latency(row, 0, 2);
}

void bench_share_preempt_waited(const bench_row *row)
{
    measure_latency(row, GB_LAUNCH_WAIT, 1);
}

void bench_share_slicing(const bench_row *row)
{
    churn works[] = {open_with(row, NULL, NULL), open_with(row, "sharing.preempt", "never")};
    works[0].group_ns = works[1].group_ns = churn_measure(&works[1]);
    churn_series series[2];
    bench_side sides[2];
    for (size_t s = 0; s < 2; s++) {
        series[s] = churn_series_create(&works[s], SLICED_NS, 1);
        sides[s] = (bench_side){.run = churn_series_run, .user = &series[s]};
    }
    series[0].desc.priority = GB_PRIORITY_BACKGROUND;
    bench_compare_within(&sides[0], &sides[1], 0, 3 * BENCH_SECOND / 2);
    for (size_t s = 0; s < 2; s++) {
        churn_series_finish(&series[s]);
        churn_destroy(&works[s]);
    }
    bench_report(sides[0].median_ns / BENCH_MS, sides[1].median_ns / BENCH_MS);
}
