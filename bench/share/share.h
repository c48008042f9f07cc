/* The rows for sharing a device. docs/benchmarks.md gives each one's method. */
#ifndef BENCH_SHARE_SHARE_H
#define BENCH_SHARE_SHARE_H

#include "share/churn.h"

/* Requests that arrive at random, beside background launches that are made one at a time. */
typedef struct request_trial {
    churn_series *background;
    churn_series *requests;
    uint64_t background_launches;
    uint64_t mean_gap_ns;
} request_trial;

enum { MOST_REQUESTS = 4096 };

/* Gives the number of requests, at least one, and their latencies in microseconds. */
size_t request_trial_run(const request_trial *trial, double latencies_us[MOST_REQUESTS]);

void bench_share_preempt(const bench_row *row);
void bench_share_preempt_waited(const bench_row *row);
void bench_share_slicing(const bench_row *row);
void bench_share_fairness(const bench_row *row);
void bench_share_fairness_processes(const bench_row *row);
void bench_share_throughput(const bench_row *row);

#endif
