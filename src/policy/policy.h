/* A checked policy, as the rest of the library reads it. */
#ifndef GBI_POLICY_POLICY_H
#define GBI_POLICY_POLICY_H

#include "base/log.h"
#include "policy/selector.h"

#include <gpubridge/policy.h>
#include <gpubridge/ring.h>
#include <gpubridge/tenant.h>

/* `auto` in a key that takes it. */
#define GBI_AUTO UINT64_MAX

/* 100% in a key that takes a percentage. */
#define GBI_WHOLE 10000

#define GBI_MAX_GRID_SIZE 1024

#define GBI_NO_LEDGER "none"
#define GBI_NO_TRACE "none"

typedef struct gbi_strings {
    char **items;
    size_t count;
} gbi_strings;

typedef struct gbi_selectors {
    gbi_selector *items;
    size_t count;
} gbi_selectors;

typedef struct gbi_kernel_rule {
    char *id; /* a glob */
    gbi_selectors devices;
} gbi_kernel_rule;

typedef struct gbi_kernel_rules {
    gbi_kernel_rule *items;
    size_t count;
} gbi_kernel_rules;

typedef struct gbi_tenant_entry {
    char *name;
    uint64_t weight;
    uint64_t memory_quota_bytes; /* these two, or GBI_AUTO: no limit */
    uint64_t max_queued;
    gb_priority priority;
} gbi_tenant_entry;

typedef struct gbi_tenant_entries {
    gbi_tenant_entry *items;
    size_t count;
} gbi_tenant_entries;

typedef enum gbi_vector_limit {
    GBI_VECTOR_AUTO,
    GBI_VECTOR_AVX512,
    GBI_VECTOR_AVX2,
    GBI_VECTOR_PORTABLE
} gbi_vector_limit;

typedef enum gbi_strategy { GBI_EARLIEST_FINISH, GBI_ROUND_ROBIN, GBI_LEAST_QUEUED } gbi_strategy;

typedef enum gbi_preempt { GBI_PREEMPT_AUTO, GBI_PREEMPT_ALWAYS, GBI_PREEMPT_NEVER } gbi_preempt;

struct gb_policy {
    char *origin; /* the file that it came from, for messages; NULL if none */
    char *file;   /* its whole path, if reading that again would give all of this policy */
    uint64_t version;
    bool prefer_gpu;
    bool fallback_to_cpu;
    gbi_strings backends;
    struct {
        gbi_strings path;
    } plugins;
    struct {
        uint64_t max; /* or GBI_AUTO: all */
        bool allow_software;
        uint64_t min_memory_bytes;
        gbi_selectors include; /* none: all */
        gbi_selectors exclude;
    } devices;
    struct {
        uint64_t threads; /* or GBI_AUTO */
        gbi_vector_limit vector;
        uint64_t spin_ns;
        char *compiler;
    } cpu;
    char *blas; /* "auto", "off" or a library */
    struct {
        uint64_t max_concurrent;
        uint64_t max_pending;
        uint64_t window_ns;
        gbi_strategy strategy;
        bool remember;
    } placement;
    struct {
        uint64_t attempts;
        uint64_t backoff_ns;
        uint64_t max_backoff_ns;
        bool other_devices;
    } retry;
    struct {
        uint64_t failure_threshold;
        uint64_t probe_interval_ns;
        uint64_t hang_time_ns;
        bool skip_crashed_drivers;
    } health;
    struct {
        bool enabled;
        uint64_t journal_limit_bytes;    /* or GBI_AUTO */
        uint64_t checkpoint_interval_ns; /* or GBI_AUTO */
    } recovery;
    struct {
        uint64_t initial_pool_bytes;
        uint64_t pool_limit_bytes; /* or GBI_AUTO */
        bool force_staging;
    } memory;
    struct {
        bool enabled;
        char *path; /* see gbi_policy_cache_path */
        uint64_t max_size_bytes;
    } cache;
    gbi_kernel_rules kernels;
    struct {
        gbi_selector device;
        gb_ring_mode mode;
        uint64_t queue_capacity; /* these three, or GBI_AUTO: what suits the device */
        uint64_t grid_size;
        uint64_t block_size;
        uint64_t max_actors;
        uint64_t batch_size;
        uint64_t batch_delay_ns;
        uint64_t idle_time_ns;
        uint64_t lease_ns;
        uint64_t stall_time_ns;
        uint64_t spill_limit_bytes;
    } rings;
    struct {
        gbi_preempt preempt;
        uint64_t slice_ns;
        uint64_t least_share;    /* of GBI_WHOLE */
        uint64_t busy_threshold; /* the same, or GBI_AUTO */
        uint64_t load_interval_ns;
        uint64_t max_rest_ns;
        char *tenant; /* GB_DEFAULT_TENANT, or one of `tenants` */
        gb_priority priority;
        struct {
            char *name; /* these two, or GBI_NO_LEDGER */
            char *group;
        } ledger;
    } sharing;
    gbi_tenant_entries tenants;
    struct {
        gbi_selectors devices;
        uint64_t memory_bytes;
        uint64_t interval_ns;
    } keep_warm;
    struct {
        uint64_t max_names;
    } metrics;
    struct {
        char *file;           /* a pattern, or GBI_NO_TRACE */
        uint64_t sample_rate; /* of GBI_WHOLE */
        uint64_t buffer_bytes;
        uint64_t max_size_bytes;
        bool isolate;
    } trace;
    struct {
        uint64_t time_ns; /* 0: never; or GBI_AUTO */
        bool stacks;
    } stalls;
    struct {
        bool enabled;
        uint64_t interval_ns;
        char *file; /* a pattern, or "none" */
        uint64_t max_size_bytes;
    } monitor;
    struct {
        uint64_t level;                           /* gb_log_level */
        uint64_t components[GBI_COMPONENT_COUNT]; /* the same, or GBI_AUTO: `level` */
    } log;
};

/* gb_policy_load, which takes an empty file for the defaults. */
gb_status gbi_policy_load(const char *path, bool may_be_empty, gb_policy **policy);

/* A deep copy, for the caller to destroy. */
gb_status gbi_policy_copy(const gb_policy *policy, gb_policy **copy);

/* Refuses `next` if it differs from `current` in a fixed key. It reads no other key of `current`.
 */
gb_status gbi_policy_check_change(const gb_policy *current, const gb_policy *next);

/* Exchanges all but the fixed keys, which it does not touch. It allocates nothing. */
void gbi_policy_exchange(gb_policy *current, gb_policy *next);

/* Each component's level: its own where the policy sets one, else `log.level`. */
void gbi_policy_log_levels(const gb_policy *policy, gb_log_level levels[GBI_COMPONENT_COUNT]);

/* Checks a number from the API as the key at `path` would be. The sentence gives only the cause. */
gb_status gbi_policy_check_number(const char *path, uint64_t value);

/* Refuses what cannot be a tenant's name, with `status`. */
gb_status gbi_tenant_name_check(const char *name, gb_status status);

/* NULL for `auto`. */
const char *gbi_policy_cache_path(const gb_policy *policy);

/* The first rule whose glob matches `id`, or NULL. */
const gbi_kernel_rule *gbi_policy_rule_for(const gb_policy *policy, const char *id);

/* gb_policy_check, with more backend names that count as known. */
gb_status gbi_policy_check_backends(const gb_policy *policy, const char *const *names,
                                    size_t count);

/* Finds gpubridge-NAME.so: on `plugins.path`, then in the gpubridge folder beside the library. */
bool gbi_policy_find_plugin(const gb_policy *policy, const char *name, char *path, size_t capacity);

#endif
