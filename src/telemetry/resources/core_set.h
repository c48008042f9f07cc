/* A set of cores, and the kernel's way of writing one: "0-3,8". */
#ifndef GBI_TELEMETRY_RESOURCES_CORE_SET_H
#define GBI_TELEMETRY_RESOURCES_CORE_SET_H

#include "base/status.h"

#include <stdio.h>

enum { GBI_MOST_CORES = 8192 };

/* All zeros is empty. */
typedef struct gbi_core_set {
    uint32_t word_count; /* those past it are 0 */
    uint64_t words[GBI_MOST_CORES / 64];
} gbi_core_set;

static inline bool gbi_core_set_has(const gbi_core_set *set, uint64_t core)
{
    return core < GBI_MOST_CORES && (set->words[core / 64] >> core % 64 & 1) != 0;
}

/* These ignore a core past the last, and whatever follows a mistake in the list. */
void gbi_core_set_add(gbi_core_set *set, uint64_t core);
void gbi_core_set_add_list(gbi_core_set *set, const char *list);

void gbi_core_set_intersect(gbi_core_set *set, const gbi_core_set *other);
bool gbi_core_set_is_within(const gbi_core_set *set, const gbi_core_set *other);
uint32_t gbi_core_set_count(const gbi_core_set *set);
void gbi_core_set_put(FILE *out, const gbi_core_set *set);

#endif
