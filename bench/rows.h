/* The functions that measure the rows. docs/benchmarks.md gives each one's method. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "harness.h"

void bench_launch(const bench_row *row);
void bench_stream(const bench_row *row);

void bench_pool_reuse(const bench_row *row);
void bench_pool_trace_held(const bench_row *row);
void bench_pool_trace_driver(const bench_row *row);

void bench_scan_cpu(const bench_row *row);
void bench_scan_cuda(const bench_row *row);

void bench_saxpy_cpu(const bench_row *row);
void bench_saxpy_gpu(const bench_row *row);
void bench_histogram(const bench_row *row);
void bench_histogram_gpu(const bench_row *row);
void bench_dot(const bench_row *row);
void bench_sum(const bench_row *row);

void bench_sort_cpu(const bench_row *row);
void bench_sort_cuda(const bench_row *row);

void bench_actor_ask_cpu(const bench_row *row);
void bench_actor_tell_cpu(const bench_row *row);
void bench_actor_memory(const bench_row *row);
void bench_actor_memory_grown(const bench_row *row);

void bench_balance_mixed(const bench_row *row);
void bench_balance_slowdown(const bench_row *row);
void bench_balance_auto(const bench_row *row);
void bench_balance_iterative(const bench_row *row);
void bench_balance_pipeline(const bench_row *row);
void bench_balance_split(const bench_row *row);
void bench_pending_independent(const bench_row *row);
void bench_pending_chained(const bench_row *row);

void bench_sgemm_cblas(const bench_row *row);
void bench_sgemm_own(const bench_row *row);
void bench_sgemm_source(const bench_row *row);

void bench_recovery_overhead(const bench_row *row);

void bench_observe_monitor(const bench_row *row);
void bench_observe_trace(const bench_row *row);
void bench_observe_trace_one_core(const bench_row *row);

void bench_python(const bench_row *row);

void bench_frontend_time(const bench_row *row);

void bench_startup_time(const bench_row *row);
void bench_startup_memory(const bench_row *row);
void bench_compile_cached(const bench_row *row);
void bench_frontend_memory(const bench_row *row);

/* Those four start this program again with one of these, and its main then calls the probe. */
#define BENCH_STARTUP_PROBE "--startup-probe"
#define BENCH_CACHE_PROBE "--cache-probe"
#define BENCH_FRONTEND_PROBE "--frontend-probe"
int bench_frontend_probe(const char *shape);
int bench_startup_probe(void);
int bench_cache_probe(const char *folder);

#endif
