/* A registered kernel, and what it has become on each device. */
#ifndef GBI_CATALOG_KERNEL_H
#define GBI_CATALOG_KERNEL_H

#include "base/spans.h"
#include "compiler/compiler.h"
#include "device/devices.h"

#define GBI_SIZE_CLASSES 32

/* What is known of a program's launches in one class of sizes. */
typedef struct gbi_timing {
    float ns;             /* at the device's usual speed */
    float work;           /* the size that `ns` is for */
    float excess;         /* how many times `ns` the longest recent run took */
    float doubt;          /* 0, or the mildest of the latest surprises in a row, as a ratio */
    float doubted_ns;     /* how long those runs took */
    float passed_over_ns; /* what has gone to other devices since one came here */
    float wild_ns;        /* 0, or how long it has lately been seen to take with other values */
    uint32_t values;      /* a hash of the last run's value arguments */
    uint32_t batch;       /* the last that it learned from */
    uint8_t samples;      /* in this process */
    uint8_t steadiness;   /* how many runs in a row have taken about what was predicted */
    uint8_t trials;       /* since it last won a launch */
    uint8_t doubted_runs;
    uint8_t wildness; /* how many runs with new values must agree before `wild_ns` is forgotten */
    bool has_encore;  /* it is owed a second measured run */
    bool has_blamed_device;
} gbi_timing;

/* A program's placed launches in one class of sizes, so that all can be predicted anew at once. */
typedef struct gbi_tally {
    uint64_t count;
    uint64_t ns;
    double work;
    double items;
} gbi_tally;

/* One kernel on one device. A plan's has no code and is never loaded: it holds the plan's times. */
typedef struct gbi_program {
    gb_kernel *kernel;
    gb_device *device;
    /* Its variant is one of the kernel's, or else `generated` once there is one. */
    gb_backend_source source;
    size_t variant_index;
    gb_variant_desc *generated;
    gb_backend_kernel loaded; /* once the kernel's `loaded` has this device */
    gbi_failure *failure;     /* of the latest attempt to load it */
    bool was_cached;          /* likewise. It belongs to the thread that is loading */

    /* The scheduler's. */
    gbi_job load_job;
    bool is_loading;
    gbi_span_origin load_origin; /* the traced launch that this load is for, if any */
    uint64_t retry_at_ns;        /* no background load starts before then */
    gbi_list waiting_tasks;
    uint64_t runs;
    uint64_t slowed_at_run; /* `runs` when it was last found to have slowed, or 0 */
    uint32_t timed_classes; /* a bit for each of `timings` that is set */
    uint32_t tallied_classes;
    uint32_t indifference; /* rises while new value arguments make no difference to its time */
    gbi_timing timings[GBI_SIZE_CLASSES];
    gbi_tally tallies[GBI_SIZE_CLASSES];
} gbi_program;

struct gb_kernel {
    /* These never change, and may be read without the lock. */
    gbi_tag tag;
    struct gbi_catalog *catalog;
    gbi_context *context;
    gbi_signature signature;
    gb_shape_function shape;
    gb_plan_function plan;
    uint64_t capabilities; /* what a plan needs of a device */
    void *user;
    gb_variant_desc **variants; /* a portable one is last */
    size_t variant_count;
    gbi_unit *unit; /* these two: if it has a portable variant */
    gbi_portable portable;
    char *summary;
    bool is_trusted;
    bool is_private;
    bool is_by_id;      /* GB_KERNEL_BY_ID */
    bool is_offered;    /* by a backend, so it gives way to any other of its ID */
    bool has_own_range; /* as in gb_kernel_info */
    char id[GB_MAX_ID_LENGTH + 1];

    gbi_link link;
    uint64_t references; /* the catalog's entry, handles, and work in flight */
    uint64_t handles;
    gbi_id_counters *counters; /* NULL until it is launched */
    uint64_t journaled;        /* those of the references that the journal has */
    /* It was in flight at a device's fault or hang, so only a selector sends it to the CPU. */
    bool is_suspect;
    void (*release_user)(void *user); /* NULL once it has been called */

    uint64_t epoch; /* of the devices, when the next three were worked out */
    const gbi_kernel_rule
        *rule;                /* the policy's for this ID, or NULL. In a later epoch it is gone */
    gbi_device_set permitted; /* by its rule, or else by automatic placement */
    gbi_device_set runnable;  /* those with a program, which is one for which it has a variant */
    gbi_device_set loaded;
    gbi_device_set broken; /* where it can never load */
    gbi_program *programs[GBI_MAX_DEVICES];

    /* The scheduler's: how much longer than a first guess it has been seen to take. */
    double intensity;
    gbi_device_set recalled; /* their remembered times say that instead, until a run does */
};

/* Whether it only stands for a plan's steps. A device that runs kernels by ID takes a plan whole.
 */
static inline bool gbi_runs_in_steps(const gbi_program *program)
{
    return program->kernel->plan != NULL && !gbi_runs_by_id(program->device);
}

/* A plan has nothing to load, and its steps are taken to be ready where they have run before. */
static inline bool gbi_seems_ready(const gbi_program *program)
{
    return gbi_runs_in_steps(program) ? program->runs != 0 || gbi_is_cpu(program->device)
                                      : (program->kernel->loaded & program->device->bit) != 0;
}

/* Checks and copies a caller's descriptor. Neither function needs the lock. Destroying unloads the
 * programs and calls `release_user`. */
gb_status gbi_kernel_create(gbi_context *context, const gb_kernel_desc *desc, gb_kernel **kernel,
                            bool *is_private);
void gbi_kernel_destroy(gb_kernel *kernel);

/* The same for a whole descriptor with a good ID. Unless it is NULL, `unit` stands for the portable
 * variant's source, and is taken over even by a failure. */
gb_status gbi_kernel_create_from_unit(gbi_context *context, const gb_kernel_desc *desc,
                                      gbi_unit *unit, gb_kernel **kernel);

/* `owner` is for the message: "a kernel". */
gb_status gbi_check_id(const char *id, const char *owner);

/* Whether code of this variant is given a whole launch at once, rather than slices. */
static inline bool gbi_variant_runs_whole(const gb_variant_desc *variant)
{
    return variant == NULL || variant->kind == GB_VARIANT_C_FUNCTION ||
           variant->kind == GB_VARIANT_HOST_FUNCTION || variant->kind == GB_VARIANT_C_SOURCE;
}

/* A C function has groups only if it asks for them. */
static inline bool gbi_variant_has_groups(const gb_variant_desc *variant)
{
    return !gbi_variant_runs_whole(variant) ||
           (variant != NULL && variant->kind != GB_VARIANT_HOST_FUNCTION &&
            (variant->flags & GB_VARIANT_TAKES_GRID));
}

static inline bool gbi_variant_is_repeatable(const gb_variant_desc *variant)
{
    return variant == NULL || variant->kind != GB_VARIANT_HOST_FUNCTION ||
           (variant->flags & GB_VARIANT_REPEATABLE);
}

static inline bool gbi_variant_is_function(const gb_variant_desc *variant)
{
    return variant->kind == GB_VARIANT_C_FUNCTION || variant->kind == GB_VARIANT_HOST_FUNCTION;
}

#endif
