/* The limits that control groups, version 1 or 2, put on this process. */
#ifndef GBI_BASE_CGROUP_H
#define GBI_BASE_CGROUP_H

#include <stdbool.h>
#include <stdint.h>

/* Each gives the tightest limit from the process's own group up to the top, or UINT64_MAX for none.
 * `root` stands before /proc and /sys: "" for the real ones. A share of a processor rounds up. */
uint64_t gbi_cgroup_cpu_limit(const char *root);
uint64_t gbi_cgroup_memory_limit(const char *root);

typedef struct gbi_cgroup_cpu {
    double quota_cores;
    uint64_t periods; /* these two count up */
    uint64_t throttled_periods;
} gbi_cgroup_cpu;

typedef struct gbi_cgroup_memory {
    uint64_t limit_bytes;
    uint64_t used_bytes; /* without the file cache, which the kernel takes back before it kills */
} gbi_cgroup_memory;

/* Each is of the group with the tightest limit. False if none has one, below `machine_bytes` for
 * memory. */
bool gbi_cgroup_read_cpu(const char *root, gbi_cgroup_cpu *cpu);
bool gbi_cgroup_read_memory(const char *root, uint64_t machine_bytes, gbi_cgroup_memory *memory);

#endif
