/* Counts durations in fixed buckets. All zeros is an empty histogram. */
#ifndef GBI_BASE_HISTOGRAM_H
#define GBI_BASE_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

#define GBI_BUCKET_COUNT 26

/* The longest duration in each bucket. The last has no bound. */
extern const uint64_t gbi_bucket_bounds_ns[GBI_BUCKET_COUNT];

typedef struct gbi_histogram {
    uint64_t counts[GBI_BUCKET_COUNT];
    double sum_ns; /* a long queue's waits add up to more than 64 bits hold */
} gbi_histogram;

/* As if `weight` things had each taken that long. */
void gbi_histogram_add(gbi_histogram *histogram, uint64_t duration_ns, uint32_t weight);

#endif
