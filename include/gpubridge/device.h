/* Devices: what was found, how it ranks, and how much memory the runtime holds there.
 *
 * A gb_device is one way to reach a processor: a card through one backend. A card that several
 * backends reach is listed once, under the preferred one, and its other routes hang off that entry.
 * Device handles and the strings in their info last as long as the runtime, and need no release.
 *
 * A selector is "auto", "gpu", a backend ("cpu", "cuda", "opencl", "vulkan"), "backend:index",
 * "name:GLOB", "uuid:..." or "pci:...". */
#ifndef GPUBRIDGE_DEVICE_H
#define GPUBRIDGE_DEVICE_H

#include <gpubridge/status.h>

GB_BEGIN_C

typedef enum gb_device_kind {
    GB_DEVICE_CPU = 1,
    GB_DEVICE_DISCRETE_GPU = 2,
    GB_DEVICE_INTEGRATED_GPU = 3,
    GB_DEVICE_SOFTWARE = 4 /* a GPU interface that runs on the CPU: llvmpipe, PoCL */
} gb_device_kind;

enum gb_capability {
    GB_CAP_FLOAT64 = 1U << 0,
    GB_CAP_INT64_ATOMICS = 1U << 1,
    GB_CAP_UNIFIED_MEMORY = 1U << 2, /* the device's memory is the host's */
    GB_CAP_COPY_OVERLAP = 1U << 3,   /* copies can run beside kernels */
    GB_CAP_TIMESTAMPS = 1U << 4,
    GB_CAP_IMPORT_MEMORY = 1U << 5, /* kernels can reach whole pages of the application's memory */
    GB_CAP_LIVE_MEMORY = 1U << 6,   /* a running kernel and the host see each other's writes */
    GB_CAP_AVX2 = 1U << 7,          /* with FMA */
    GB_CAP_AVX512 = 1U << 8         /* F, BW, DQ and VL */
};

/* docs/health.md says what moves a device from one of these to another. */
typedef enum gb_health {
    GB_HEALTH_GOOD = 0,
    GB_HEALTH_FAILING = 1, /* it gets only work that has nowhere else to go, until it recovers */
    GB_HEALTH_LOST = 2,    /* its memory is gone, and it gets no work until it has been reset */
    GB_HEALTH_RETIRED = 3  /* lost for as long as the runtime lasts */
} gb_health;

/* Told each change in a device's health, in order, in the same way as event callbacks. `reason` is
 * a sentence that lasts for the call. */
typedef void (*gb_health_function)(void *user, gb_device *device, gb_health health,
                                   const char *reason);

/* A ranking for people and for first guesses: total is the product of the other parts. Its size
 * is frozen. */
typedef struct gb_score {
    double total;
    double speed;       /* estimated from the hardware; a CPU core is about 10 */
    double memory;      /* 0.5 when full, 1 when empty */
    double queue;       /* 1 when idle, falling toward 0 as launches wait */
    double reliability; /* 1 less the recent error rate; 0 when lost */
    double reserved[3]; /* room for more parts */
} gb_score;

typedef struct gb_device_info {
    uint32_t struct_size;
    gb_device_kind kind;
    const char *selector; /* names this device alone: "cpu:0", "cuda:1" */
    const char *backend;
    const char *name;
    const char *driver_version;
    const char *uuid; /* "" when unknown */
    const char *pci;  /* "0000:65:00.0"; "" when unknown */
    /* Why automatic placement passes this device over; NULL when it does not. */
    const char *unused_reason;
    bool usable; /* a selector that names it can run work there */
    uint32_t compute_units;
    uint32_t max_local_size; /* work items in a group */
    uint64_t capabilities;   /* gb_capability */
    uint64_t memory_bytes;
    uint64_t free_memory_bytes;
    uint64_t max_buffer_bytes;
    uint64_t queue_depth; /* launches placed on the card and not yet finished */
    uint64_t launches;    /* finished through this route, failures included */
    uint64_t errors;
    double error_rate; /* 0 to 1, weighted toward recent work */
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
    gb_score score;
    gb_health health;
    uint64_t faults; /* driver calls that failed by the device's fault, short of a loss */
} gb_device_info;

typedef struct gb_backend_info {
    uint32_t struct_size;
    uint32_t device_count;
    const char *name;
    const char *unavailable_reason; /* NULL when the backend started */
} gb_backend_info;

typedef struct gb_pool_stats {
    uint32_t struct_size;
    uint64_t limit_bytes; /* shared by all routes to the card */
    uint64_t held_bytes;  /* taken from the driver */
    uint64_t used_bytes;  /* given to buffers */
    uint64_t peak_held_bytes;
    uint64_t peak_used_bytes;
    uint64_t requests; /* replicas given out */
    uint64_t driver_allocations;
    uint64_t driver_frees;
    uint64_t evictions;
    uint64_t compacted_bytes; /* of replicas moved within the pool, to join its free space */
    uint64_t snapshot_bytes;  /* copied here, so that transactional launches could be undone */
} gb_pool_stats;

/* The devices in order of discovery, each card once. gb_device_get gives NULL past the last. */
GB_API size_t gb_device_count(gb_runtime *runtime);
GB_API gb_device *gb_device_get(gb_runtime *runtime, size_t index);

/* The same card through the next backend in order of preference, or NULL. */
GB_API gb_device *gb_device_next_route(gb_device *device);

/* The best-scoring usable device that `selector` matches; GB_ERROR_NO_DEVICE says why none does. */
GB_API gb_status gb_device_find(gb_runtime *runtime, const char *selector, gb_device **device);

/* A snapshot of the device's facts, load and score. */
GB_API gb_status gb_device_get_info(gb_device *device, gb_device_info *info);

/* A snapshot of the device's memory pool. */
GB_API gb_status gb_device_get_pool_stats(gb_device *device, gb_pool_stats *stats);

/* Gives the pool's unused blocks back to the driver, down to `memory.initial_pool`. Drivers may
 * make this wait for running kernels. */
GB_API gb_status gb_device_trim(gb_device *device);

/* Runs a built-in of each family on the device and compares its results with the CPU's. It blocks.
 * A difference gives GB_ERROR_KERNEL, and a sentence with the kernel and the element. */
GB_API gb_status gb_device_selftest(gb_device *device);

/* Says, in words for people, whose code runs a large `sgemm` on the device: a library, or our own
 * kernel and why. It loads the library as that launch would, and fails as it would if the policy
 * names one that cannot be used. The words last as long as the runtime. Any thread may call it. */
GB_API gb_status gb_device_get_blas(gb_device *device, const char **description);

/* A lower-case name for one gb_capability, such as "float64"; NULL for any other value. */
GB_API const char *gb_capability_name(uint64_t capability);

/* "good", "failing", "lost" or "retired"; NULL for any other value. */
GB_API const char *gb_health_name(gb_health health);

/* The backends that the runtime tried, in order of preference. */
GB_API size_t gb_backend_count(gb_runtime *runtime);
GB_API gb_status gb_backend_get_info(gb_runtime *runtime, size_t index, gb_backend_info *info);

GB_END_C

#endif
