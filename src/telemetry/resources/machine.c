/* Follows the cores, the memory and the CPU quota that this process has. */
#include "telemetry/resources/machine.h"

#include "base/facts.h"

#include <stdlib.h>
#include <string.h>

/* The columns of /proc/stat, and the most that a core's line takes there. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, COLUMN_COUNT, LINE_BYTES = 256 };

static bool make_room(gbi_machine *machine, size_t count)
{
    if (count <= machine->core_count) {
        return true;
    }
    gbi_core *cores = realloc(machine->cores, count * sizeof *cores);
    if (cores != NULL) {
        memset(cores + machine->core_count, 0, (count - machine->core_count) * sizeof *cores);
        machine->cores = cores;
        machine->core_count = count;
    }
    return cores != NULL;
}

static void read_core(gbi_core *core, const char *line, bool was_read, gbi_stretch stretch)
{
    uint64_t ticks[COLUMN_COUNT] = {0};
    for (int i = 0; i < COLUMN_COUNT && gbi_scan_number(&line, &ticks[i]); i++) {
    }
    const uint64_t busy_ticks =
        ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFT_IRQ];
    const uint64_t idle_ticks = ticks[IDLE] + ticks[IO_WAIT];
    const double busy = (double)gbi_gain(core->busy_ticks, busy_ticks);
    const double all = busy + (double)gbi_gain(core->idle_ticks, idle_ticks);
    gbi_figure_add_rate(&core->busy, was_read && all > 0 ? busy / all : -1, 1, stretch);
    core->busy_ticks = busy_ticks;
    core->idle_ticks = idle_ticks;
}

/* An affinity may name cores that are not online, and those have no line. */
static void read_cores(gbi_machine *machine, const char *root, const gbi_core_set *allowed,
                       gbi_stretch stretch)
{
    const gbi_core_set before = machine->allowed;
    machine->allowed = (gbi_core_set){0};
    for (size_t i = 0; i < machine->core_count; i++) {
        machine->cores[i].busy.is_current = false;
    }
    const size_t count = (size_t)allowed->word_count * 64;
    const size_t capacity = (count + 1) * LINE_BYTES;
    char *text = make_room(machine, count) ? malloc(capacity) : NULL;
    const char *line =
        text != NULL && gbi_fact_text(text, capacity, "%s/proc/stat", root) ? text : "";
    while ((line = strstr(line, "\ncpu")) != NULL) {
        line += strlen("\ncpu");
        uint64_t id = 0;
        if (gbi_scan_number(&line, &id) && gbi_core_set_has(allowed, id)) {
            read_core(&machine->cores[id], line, gbi_core_set_has(&before, id), stretch);
            gbi_core_set_add(&machine->allowed, id);
        }
    }
    free(text);
    if (machine->allowed.word_count == 0) {
        machine->allowed = *allowed;
    }
}

static void read_quota(gbi_machine *machine, const char *root, gbi_stretch stretch)
{
    const gbi_cgroup_cpu before = machine->quota;
    if (!gbi_cgroup_read_cpu(root, &machine->quota)) {
        machine->quota = (gbi_cgroup_cpu){0};
    }
    const uint64_t periods = gbi_gain(before.periods, machine->quota.periods);
    const uint64_t throttled = gbi_gain(before.throttled_periods, machine->quota.throttled_periods);
    const bool is_known = before.quota_cores > 0 && machine->quota.quota_cores > 0;
    gbi_figure_add_rate(&machine->throttled,
                        is_known ? (double)throttled / (double)gbi_max(periods, 1) : -1, 1,
                        stretch);
}

static void add_up_idleness(gbi_machine *machine, double own_cores, gbi_stretch stretch)
{
    double usable = 0;
    double idle = 0;
    for (size_t i = 0; i < machine->core_count; i++) {
        const gbi_figure *busy = &machine->cores[i].busy;
        usable += busy->is_current ? 1 : 0;
        idle += busy->is_current ? 1 - busy->latest : 0;
    }
    if (machine->quota.quota_cores > 0) {
        usable = fmin(usable, machine->quota.quota_cores);
        idle = fmin(idle, fmax(usable - own_cores, 0));
    }
    gbi_figure_add_level(&machine->usable_cores, usable > 0 ? usable : -1, stretch);
    gbi_figure_add_level(&machine->idle_cores, usable > 0 ? idle : -1, stretch);
}

/* Of a line in KiB, or -1. */
static double bytes_in(const char *text, const char *key)
{
    uint64_t kib = 0;
    return gbi_scan_field(text, key, &kib) && kib < GBI_GIB * GBI_GIB / GBI_KIB
               ? (double)(kib * GBI_KIB)
               : -1;
}

static void read_memory(gbi_machine *machine, const char *root, gbi_stretch stretch)
{
    char text[8192];
    /* /proc/self has no memory once the first thread has ended. */
    if (!gbi_fact_text(text, sizeof text, "%s/proc/thread-self/status", root)) {
        (void)gbi_fact_text(text, sizeof text, "%s/proc/self/status", root);
    }
    gbi_figure_add_level(&machine->resident_bytes, bytes_in(text, "VmRSS:"), stretch);

    (void)gbi_fact_text(text, sizeof text, "%s/proc/meminfo", root);
    const double total = bytes_in(text, "MemTotal:");
    const double available = bytes_in(text, "MemAvailable:");
    double used = -1;
    gbi_cgroup_memory group;
    /* A process that is out of descriptors reads neither, and keeps the limit that it had. */
    if (gbi_cgroup_read_memory(root, total > 0 ? (uint64_t)total : GBI_GIB * GBI_GIB, &group)) {
        used = (double)group.used_bytes;
        machine->limit_bytes = group.limit_bytes;
        machine->is_cgroup_limit = true;
    } else if (total > 0) {
        used = available >= 0 ? total - available : -1;
        machine->limit_bytes = (uint64_t)total;
        machine->is_cgroup_limit = false;
    }
    gbi_figure_add_level(&machine->used_bytes, used, stretch);
}

void gbi_machine_read(gbi_machine *machine, const char *root, const gbi_core_set *allowed,
                      double own_cores, gbi_stretch stretch)
{
    read_cores(machine, root, allowed, stretch);
    read_quota(machine, root, stretch);
    add_up_idleness(machine, own_cores, stretch);
    read_memory(machine, root, stretch);
}

void gbi_machine_finish(gbi_machine *machine)
{
    free(machine->cores);
}
