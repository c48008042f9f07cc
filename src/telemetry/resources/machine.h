/* Follows the cores, the memory and the CPU quota that this process has. */
#ifndef GBI_TELEMETRY_RESOURCES_MACHINE_H
#define GBI_TELEMETRY_RESOURCES_MACHINE_H

#include "base/cgroup.h"
#include "telemetry/resources/core_set.h"
#include "telemetry/resources/figure.h"

typedef struct gbi_core {
    uint64_t busy_ticks;
    uint64_t idle_ticks;
    gbi_figure busy;
} gbi_core;

/* All zeros is ready for use. */
typedef struct gbi_machine {
    gbi_core_set allowed; /* and online, in the latest sample */
    gbi_core *cores;      /* by ID */
    size_t core_count;
    gbi_figure idle_cores; /* that the process could have used, within its quota */
    gbi_figure usable_cores;

    gbi_cgroup_cpu quota; /* zeros if there is none */
    gbi_figure throttled;

    gbi_figure resident_bytes;
    gbi_figure used_bytes;
    uint64_t limit_bytes; /* 0 if it is not known */
    bool is_cgroup_limit;
} gbi_machine;

/* A stretch of no seconds only sets the counters to start from. `own_cores` is the process's use.
 */
void gbi_machine_read(gbi_machine *machine, const char *root, const gbi_core_set *allowed,
                      double own_cores, gbi_stretch stretch);
void gbi_machine_finish(gbi_machine *machine);

#endif
