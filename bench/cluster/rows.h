/* The cluster.* rows. docs/benchmarks.md gives each one's method. */
#ifndef BENCH_CLUSTER_ROWS_H
#define BENCH_CLUSTER_ROWS_H

#include "harness.h"

void bench_cluster_launch(const bench_row *row);
void bench_cluster_copy(const bench_row *row);
void bench_cluster_tell(const bench_row *row);
void bench_cluster_ask(const bench_row *row);
void bench_cluster_takeover(const bench_row *row);

#endif
