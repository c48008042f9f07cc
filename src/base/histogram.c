/* Counts durations in fixed buckets. */
#include "base/histogram.h"

#define DECADE(ns) UINT64_C(ns), UINT64_C(ns) * 5 / 2, UINT64_C(ns) * 5

const uint64_t gbi_bucket_bounds_ns[GBI_BUCKET_COUNT] = {
    DECADE(1000),           DECADE(10000),     DECADE(100000),     DECADE(1000000),
    DECADE(10000000),       DECADE(100000000), DECADE(1000000000), DECADE(10000000000),
    UINT64_C(100000000000), UINT64_MAX};

void gbi_histogram_add(gbi_histogram *histogram, uint64_t duration_ns, uint32_t weight)
{
    size_t bucket = 0;
    while (duration_ns > gbi_bucket_bounds_ns[bucket]) {
        bucket++;
    }
    histogram->counts[bucket] += weight;
    histogram->sum_ns += (double)duration_ns * weight;
}
