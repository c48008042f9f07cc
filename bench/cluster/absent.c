/* The cluster.* rows of a build without libnats. */
#include "cluster/rows.h"

void bench_cluster_launch(const bench_row *row)
{
    bench_skip("%s needs the cluster library, which was not built for want of libnats", row->name);
}

void bench_cluster_copy(const bench_row *row)
{
    bench_cluster_launch(row);
}

void bench_cluster_tell(const bench_row *row)
{
    bench_cluster_launch(row);
}

void bench_cluster_ask(const bench_row *row)
{
    bench_cluster_launch(row);
}

void bench_cluster_takeover(const bench_row *row)
{
    bench_cluster_launch(row);
}
