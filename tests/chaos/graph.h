/* A seeded random program of launches, sequences and host accesses, checked against a model.
 *
 * It uses only the public API, so it runs on any devices, with any means of injecting faults. The
 * same seed and options make the same calls, whatever fails. */
#ifndef TESTS_CHAOS_GRAPH_H
#define TESTS_CHAOS_GRAPH_H

#include <gpubridge/gpubridge.h>

#include <stdio.h>

typedef struct graph_tally {
    uint64_t launches;
    uint64_t recorded_launches;
    uint64_t words_compared;
    uint64_t errors;
    uint64_t rollbacks;      /* those errors that ended a transaction */
    uint64_t losses_of_data; /* those errors that are GB_ERROR_DATA_LOST */
} graph_tally;

typedef struct graph_options {
    uint64_t seed;
    uint32_t steps;
    uint64_t skipped; /* a bit for each of the first 64 steps, to shrink a failure with */
    /* Up to a NULL, for launches to draw from. "auto" may be one. They may fall back to the CPU. */
    const char *const *selectors;

    /* Its kernels are KERNEL_NUMBER and KERNEL_BLEND, native to every backend, and a plan. */
    bool is_trusted;         /* they have GB_KERNEL_TRUSTED */
    bool lacks_cpu_variants; /* they have no C function */
    bool is_public;          /* they are in the catalog while it runs, so they can go by ID */
    bool has_functions;      /* it adds some that only the CPU and the backend "sim" run */
    bool splits;             /* some launches are split across devices */
    /* Any call may give a fitting error; none may give wrong bytes. It also uses strict selectors
     * and retry rules, and host functions that are not repeatable. */
    bool may_fail;
    bool cancels; /* with the above: it cancels work, and sets timeouts */

    /* NULL, or up to a NULL: each launch draws a priority, and one of these or no tenant. */
    const char *const *tenants;

    void (*between_steps)(void *user, uint32_t step); /* optional; before each */
    void *user;
    FILE *trace;        /* optional: gets a line for each operation */
    graph_tally *tally; /* optional: is added to */
} graph_options;

/* Gives those three to the runtime behind a device that runs kernels by ID, which has none of their
 * IDs. One such runtime at a time. */
void graph_teach(gb_runtime *runtime);

/* Runs the program, reads everything back and releases all that it made. The first thing that is
 * wrong gives GB_ERROR_MISMATCH, and a sentence with the seed and the step. */
gb_status graph_run(gb_runtime *runtime, const graph_options *options);

#endif
