/* Simulated devices, a policy and faults, all drawn from a seed, with a random graph run on them.
 */
#ifndef TESTS_CHAOS_RIG_H
#define TESTS_CHAOS_RIG_H

#include "chaos/graph.h"
#include "sim/sim.h"

typedef enum rig_mode {
    RIG_CALM,    /* no fault */
    RIG_COVERED, /* only faults that the policy promises to hide */
    RIG_HOSTILE  /* any fault under any policy */
} rig_mode;

/* What has happened over many runs. */
typedef struct rig_tally {
    graph_tally graph;
    uint64_t faults[SIM_STEP_COUNT];
    uint64_t losses;
    uint64_t hangs;
    uint64_t revivals;
    uint64_t replays;
    uint64_t checkpoints;
    uint64_t shared_launches; /* that tenants finished */
} rig_tally;

typedef struct rig_trial {
    rig_mode mode;
    uint64_t seed;
    uint64_t skipped; /* as in graph_options */
    FILE *trace;      /* gets the machine, the policy, the operations and the runtime's log */
} rig_trial;

/* As graph_run. */
gb_status rig_run(const rig_trial *trial, rig_tally *tally);

#endif
