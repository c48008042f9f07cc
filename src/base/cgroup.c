/* Reads control groups' limits and use from their standard place, /sys/fs/cgroup. */
#include "base/cgroup.h"

#include "base/facts.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t (*limit_reader)(const char *folder);

/* The tightest limit so far, and the group that sets it. */
typedef struct binding {
    uint64_t limit;
    char folder[PATH_MAX];
} binding;

/* The file's first or second number; 0 for "max", -1 or a missing file, which all mean no limit. */
static uint64_t read_number(const char *folder, const char *name, bool second)
{
    char text[PATH_MAX + 32];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (file == NULL) {
        return 0;
    }
    const char *start = fgets(text, sizeof text, file);
    fclose(file);
    if (start != NULL && second) {
        start = strchr(start, ' ');
    }
    const long long number = start != NULL ? strtoll(start, NULL, 10) : 0;
    return number > 0 ? (uint64_t)number : 0;
}

/* In thousandths of a processor. */
static uint64_t cpu_limit(const char *folder)
{
    uint64_t quota = read_number(folder, "cpu.max", false);
    const bool is_version_2 = quota != 0;
    if (!is_version_2) {
        quota = read_number(folder, "cpu.cfs_quota_us", false);
    }
    const uint64_t period =
        quota == 0
            ? 0
            : read_number(folder, is_version_2 ? "cpu.max" : "cpu.cfs_period_us", is_version_2);
    return period != 0 ? gbi_divide_up(gbi_min(quota, UINT64_MAX / 2000) * 1000, period)
                       : UINT64_MAX;
}

static uint64_t memory_limit(const char *folder)
{
    uint64_t limit = read_number(folder, "memory.max", false);
    if (limit == 0) {
        limit = read_number(folder, "memory.limit_in_bytes", false);
    }
    return limit != 0 ? limit : UINT64_MAX;
}

/* Walking upward also covers a container, which sees its own group mounted as the top. */
static void tighten(binding *bound, const char *root, const char *mount, char *group,
                    limit_reader read)
{
    for (;;) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, group);
        const uint64_t limit = read(folder);
        if (limit < bound->limit) {
            bound->limit = limit;
            memcpy(bound->folder, folder, strlen(folder) + 1);
        }
        char *slash = strrchr(group, '/');
        if (slash == NULL || slash[1] == '\0') {
            return;
        }
        *slash = '\0';
    }
}

static bool lists(char *controllers, const char *wanted)
{
    char *rest = NULL;
    for (char *name = strtok_r(controllers, ",", &rest); name != NULL;
         name = strtok_r(NULL, ",", &rest)) {
        if (strcmp(name, wanted) == 0) {
            return true;
        }
    }
    return false;
}

static void find_tightest(binding *bound, const char *root, const char *controller,
                          limit_reader read)
{
    bound->limit = UINT64_MAX;
    char line[PATH_MAX / 2];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (file == NULL) {
        return;
    }
    while (fgets(line, sizeof line, file) != NULL) {
        /* ID:CONTROLLERS:GROUP, with no controllers for version 2. */
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers != NULL ? strchr(++controllers, ':') : NULL;
        if (group == NULL) {
            continue;
        }
        *group++ = '\0';
        if (controllers[0] == '\0') {
            tighten(bound, root, "", group, read);
        } else if (lists(controllers, controller)) {
            tighten(bound, root, controller, group, read);
        }
    }
    fclose(file);
}

uint64_t gbi_cgroup_cpu_limit(const char *root)
{
    binding bound;
    find_tightest(&bound, root, "cpu", cpu_limit);
    return bound.limit != UINT64_MAX ? gbi_divide_up(bound.limit, 1000) : UINT64_MAX;
}

uint64_t gbi_cgroup_memory_limit(const char *root)
{
    binding bound;
    find_tightest(&bound, root, "memory", memory_limit);
    return bound.limit;
}

bool gbi_cgroup_read_cpu(const char *root, gbi_cgroup_cpu *cpu)
{
    binding bound;
    find_tightest(&bound, root, "cpu", cpu_limit);
    if (bound.limit == UINT64_MAX) {
        return false;
    }
    char text[1024];
    (void)gbi_fact_text(text, sizeof text, "%s/cpu.stat", bound.folder);
    *cpu = (gbi_cgroup_cpu){.quota_cores = (double)bound.limit / 1000};
    (void)gbi_scan_field(text, "nr_periods ", &cpu->periods);
    (void)gbi_scan_field(text, "nr_throttled ", &cpu->throttled_periods);
    return true;
}

bool gbi_cgroup_read_memory(const char *root, uint64_t machine_bytes, gbi_cgroup_memory *memory)
{
    binding bound;
    find_tightest(&bound, root, "memory", memory_limit);
    /* Version 1 spells "no limit" as a huge one. */
    if (bound.limit >= machine_bytes) {
        return false;
    }
    uint64_t held_bytes = 0;
    const bool is_version_2 = gbi_fact_number(&held_bytes, "%s/memory.current", bound.folder);
    if (!is_version_2 && !gbi_fact_number(&held_bytes, "%s/memory.usage_in_bytes", bound.folder)) {
        return false;
    }
    char text[4096];
    uint64_t active = 0;
    uint64_t inactive = 0;
    (void)gbi_fact_text(text, sizeof text, "%s/memory.stat", bound.folder);
    (void)gbi_scan_field(text, is_version_2 ? "active_file " : "total_active_file ", &active);
    (void)gbi_scan_field(text, is_version_2 ? "inactive_file " : "total_inactive_file ", &inactive);
    *memory =
        (gbi_cgroup_memory){.limit_bytes = bound.limit,
                            .used_bytes = held_bytes - gbi_min(held_bytes, active + inactive)};
    return true;
}
