/* A set of cores, and the kernel's way of writing one. */
#include "telemetry/resources/core_set.h"

#include "base/facts.h"

void gbi_core_set_add(gbi_core_set *set, uint64_t core)
{
    if (core < GBI_MOST_CORES) {
        set->words[core / 64] |= (uint64_t)1 << core % 64;
        set->word_count = (uint32_t)gbi_max(set->word_count, core / 64 + 1);
    }
}

void gbi_core_set_add_list(gbi_core_set *set, const char *list)
{
    for (uint64_t first = 0; gbi_scan_number(&list, &first); list += *list == ',') {
        uint64_t last = first;
        if (*list == '-') {
            list++;
            (void)gbi_scan_number(&list, &last);
        }
        for (uint64_t core = first; core <= gbi_min(last, GBI_MOST_CORES - 1); core++) {
            gbi_core_set_add(set, core);
        }
    }
}

void gbi_core_set_intersect(gbi_core_set *set, const gbi_core_set *other)
{
    for (uint32_t i = 0; i < set->word_count; i++) {
        set->words[i] &= other->words[i];
    }
}

bool gbi_core_set_is_within(const gbi_core_set *set, const gbi_core_set *other)
{
    for (uint32_t i = 0; i < set->word_count; i++) {
        if ((set->words[i] & ~other->words[i]) != 0) {
            return false;
        }
    }
    return true;
}

uint32_t gbi_core_set_count(const gbi_core_set *set)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->word_count; i++) {
        count += (uint32_t)__builtin_popcountll(set->words[i]);
    }
    return count;
}

void gbi_core_set_put(FILE *out, const gbi_core_set *set)
{
    const char *comma = "";
    for (uint32_t core = 0; core < set->word_count * 64; core++) {
        if (gbi_core_set_has(set, core)) {
            const uint32_t first = core;
            while (gbi_core_set_has(set, core + 1)) {
                core++;
            }
            fprintf(out, "%s%u", comma, first);
            if (core != first) {
                fprintf(out, "-%u", core);
            }
            comma = ",";
        }
    }
}
