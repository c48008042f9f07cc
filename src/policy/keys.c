/* Every key of a policy. A new one needs a row here, a field in policy.h and a line in the docs. */
#include "policy/keys.h"

#define MICROSECOND ((uint64_t)1000)
#define SECOND ((uint64_t)1000000000)
#define MAX_SIZE ((uint64_t)1 << 60)

enum { MAX_ENTRIES = 256, MAX_RULES = 1024, MAX_TENANTS = 4096 };

/* The sections of gb_policy have no types of their own, so they all stand at offset 0, and their
 * keys at offsets in the whole. */
#define KEY(key_name, key_kind, field, ...)                                                        \
    {                                                                                              \
        .name = (key_name), .kind = GBI_KEY_##key_kind, .offset = offsetof(gb_policy, field),      \
        __VA_ARGS__                                                                                \
    }
#define SECTION(key_name, ...)                                                                     \
    {                                                                                              \
        .name = (key_name), .kind = GBI_KEY_SECTION, .children = KEYS(__VA_ARGS__)                 \
    }
#define FIXED_SECTION(key_name, ...)                                                               \
    {                                                                                              \
        .name = (key_name), .kind = GBI_KEY_SECTION, .children = KEYS(__VA_ARGS__),                \
        .is_fixed = true                                                                           \
    }
#define KEYS(...) ((const gbi_key[]){__VA_ARGS__, {.name = NULL}})
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define OF(entry_kind, type)                                                                       \
    .children = KEYS({.kind = GBI_KEY_##entry_kind}), .entry_bytes = sizeof(type),                 \
    .max = MAX_ENTRIES
#define COMPONENT(key_name, component)                                                             \
    KEY(key_name, LEVEL, log.components[component], .initial = "auto", .takes_auto = true)

_Static_assert(GBI_COMPONENT_COUNT == 6, "log.components needs a key for each component");
_Static_assert(sizeof(gbi_vector_limit) == sizeof(unsigned) &&
                   sizeof(gbi_strategy) == sizeof(unsigned) &&
                   sizeof(gb_priority) == sizeof(unsigned) &&
                   sizeof(gbi_preempt) == sizeof(unsigned) &&
                   sizeof(gb_ring_mode) == sizeof(unsigned),
               "a word is stored as an unsigned");

const char *const gbi_standard_backends[] = {"cuda", "vulkan", "opencl", "cpu", NULL};

const char *const gbi_priority_words[] = {"auto", "background", "low", "normal",
                                          "high", "urgent",     NULL};

/* clang-format off */
static const gbi_key kernel_rule = {.kind = GBI_KEY_SECTION, .children = KEYS(
    {.name = "id", .kind = GBI_KEY_ID_GLOB, .offset = offsetof(gbi_kernel_rule, id),
     .required = true},
    {.name = "devices", .kind = GBI_KEY_LIST, .offset = offsetof(gbi_kernel_rule, devices),
     .required = true, OF(SELECTOR, gbi_selector)})};

#define TENANT_KEY(key_name, key_kind, field, ...)                                                 \
    {.name = (key_name), .kind = GBI_KEY_##key_kind, .offset = offsetof(gbi_tenant_entry, field),  \
     __VA_ARGS__}

static const gbi_key tenant_entry = {.kind = GBI_KEY_SECTION, .children = KEYS(
    TENANT_KEY("name", TENANT, name, .required = true),
    TENANT_KEY("weight", COUNT, weight, .initial = "1", .min = 1, .max = GB_MAX_TENANT_WEIGHT),
    TENANT_KEY("memory_quota", SIZE, memory_quota_bytes, .initial = "auto", .takes_auto = true,
        .min = 1, .max = MAX_SIZE),
    TENANT_KEY("max_queued", COUNT, max_queued, .initial = "auto", .takes_auto = true,
        .min = 1, .max = 1U << 30),
    TENANT_KEY("priority", WORD, priority, .initial = "auto", .words = gbi_priority_words))};

const gbi_key gbi_root_key = SECTION("",
    KEY("version", VERSION, version, .initial = "1"),
    KEY("prefer_gpu", FLAG, prefer_gpu, .initial = "true"),
    KEY("fallback_to_cpu", FLAG, fallback_to_cpu, .initial = "true"),
    KEY("backends", LIST, backends, OF(BACKEND, char *), .words = gbi_standard_backends,
        .is_fixed = true),
    FIXED_SECTION("plugins",
        KEY("path", LIST, plugins.path, OF(TEXT, char *))),
    SECTION("devices",
        KEY("max", COUNT, devices.max, .initial = "auto", .takes_auto = true, .max = 65536),
        KEY("allow_software", FLAG, devices.allow_software, .initial = "false"),
        KEY("min_memory", SIZE, devices.min_memory_bytes, .initial = "0", .max = MAX_SIZE),
        KEY("include", LIST, devices.include, OF(SELECTOR, gbi_selector)),
        KEY("exclude", LIST, devices.exclude, OF(SELECTOR, gbi_selector))),
    FIXED_SECTION("cpu",
        KEY("threads", COUNT, cpu.threads, .initial = "auto", .takes_auto = true,
            .min = 1, .max = 1024),
        KEY("vector", WORD, cpu.vector, .initial = "auto",
            WORDS("auto", "avx512", "avx2", "portable")),
        KEY("spin", TIME, cpu.spin_ns, .initial = "100us", .max = SECOND),
        KEY("compiler", TEXT, cpu.compiler, .initial = "cc")),
    KEY("blas", TEXT, blas, .initial = "auto", .is_fixed = true),
    SECTION("placement",
        KEY("max_concurrent", COUNT, placement.max_concurrent, .initial = "1024",
            .min = 1, .max = 1U << 20),
        KEY("max_pending", COUNT, placement.max_pending, .initial = "262144",
            .min = 1, .max = 1U << 30),
        KEY("window", TIME, placement.window_ns, .initial = "20ms",
            .min = MICROSECOND, .max = 3600 * SECOND),
        KEY("strategy", WORD, placement.strategy, .initial = "earliest-finish",
            WORDS("earliest-finish", "round-robin", "least-queued")),
        KEY("remember", FLAG, placement.remember, .initial = "true")),
    SECTION("retry",
        KEY("attempts", COUNT, retry.attempts, .initial = "3", .min = 1, .max = 1000),
        KEY("backoff", TIME, retry.backoff_ns, .initial = "1ms", .max = 3600 * SECOND),
        KEY("max_backoff", TIME, retry.max_backoff_ns, .initial = "1s", .max = 3600 * SECOND),
        KEY("other_devices", FLAG, retry.other_devices, .initial = "true")),
    SECTION("health",
        KEY("failure_threshold", COUNT, health.failure_threshold, .initial = "5",
            .min = 1, .max = 1U << 30),
        KEY("probe_interval", TIME, health.probe_interval_ns, .initial = "1s",
            .min = 1000 * MICROSECOND, .max = 86400 * SECOND),
        KEY("hang_time", TIME, health.hang_time_ns, .initial = "5min",
            .min = 1000 * MICROSECOND, .max = 86400 * SECOND * 365),
        KEY("skip_crashed_drivers", FLAG, health.skip_crashed_drivers, .initial = "true",
            .is_fixed = true)),
    SECTION("recovery",
        KEY("enabled", FLAG, recovery.enabled, .initial = "true"),
        KEY("journal_limit", SIZE, recovery.journal_limit_bytes, .initial = "auto",
            .takes_auto = true, .max = MAX_SIZE),
        KEY("checkpoint_interval", TIME, recovery.checkpoint_interval_ns, .initial = "auto",
            .takes_auto = true, .max = 86400 * SECOND)),
    SECTION("memory",
        KEY("initial_pool", SIZE, memory.initial_pool_bytes, .initial = "0", .max = MAX_SIZE,
            .is_fixed = true),
        KEY("pool_limit", SIZE, memory.pool_limit_bytes, .initial = "auto", .takes_auto = true,
            .max = MAX_SIZE),
        KEY("force_staging", FLAG, memory.force_staging, .initial = "false", .is_fixed = true)),
    FIXED_SECTION("cache",
        KEY("enabled", FLAG, cache.enabled, .initial = "true"),
        KEY("path", TEXT, cache.path, .initial = "auto"),
        KEY("max_size", SIZE, cache.max_size_bytes, .initial = "256MiB", .max = MAX_SIZE)),
    KEY("kernels", LIST, kernels, .children = &kernel_rule,
        .entry_bytes = sizeof(gbi_kernel_rule), .max = MAX_RULES),
    SECTION("rings",
        KEY("device", SELECTOR, rings.device, .initial = "auto"),
        KEY("mode", WORD, rings.mode, .initial = "auto", WORDS("auto", "resident", "batched")),
        KEY("queue_capacity", COUNT, rings.queue_capacity, .initial = "auto", .takes_auto = true,
            .is_power_of_two = true, .min = 2, .max = 1U << 24),
        KEY("grid_size", COUNT, rings.grid_size, .initial = "auto", .takes_auto = true,
            .min = 1, .max = GBI_MAX_GRID_SIZE),
        KEY("block_size", COUNT, rings.block_size, .initial = "auto", .takes_auto = true,
            .min = 1, .max = 256),
        KEY("max_actors", COUNT, rings.max_actors, .initial = "16777216",
            .min = 1, .max = 1U << 30),
        KEY("batch_size", COUNT, rings.batch_size, .initial = "1024", .min = 1, .max = 1U << 24),
        KEY("batch_delay", TIME, rings.batch_delay_ns, .initial = "100us", .max = 3600 * SECOND),
        KEY("idle_time", TIME, rings.idle_time_ns, .initial = "1ms", .max = 3600 * SECOND),
        KEY("lease", TIME, rings.lease_ns, .initial = "100ms",
            .min = MICROSECOND, .max = 3600 * SECOND),
        KEY("stall_time", TIME, rings.stall_time_ns, .initial = "10s",
            .min = 1000 * MICROSECOND, .max = 3600 * SECOND),
        KEY("spill_limit", SIZE, rings.spill_limit_bytes, .initial = "256MiB", .max = MAX_SIZE)),
    KEY("tenants", LIST, tenants, .children = &tenant_entry,
        .entry_bytes = sizeof(gbi_tenant_entry), .max = MAX_TENANTS),
    SECTION("sharing",
        KEY("tenant", TENANT, sharing.tenant, .initial = GB_DEFAULT_TENANT),
        KEY("priority", WORD, sharing.priority, .initial = "normal", .words = gbi_priority_words),
        KEY("preempt", WORD, sharing.preempt, .initial = "auto", WORDS("auto", "always", "never")),
        KEY("slice", TIME, sharing.slice_ns, .initial = "500us",
            .min = 10 * MICROSECOND, .max = 10 * SECOND),
        KEY("busy_threshold", PERCENT, sharing.busy_threshold, .initial = "auto",
            .takes_auto = true, .max = GBI_WHOLE),
        KEY("load_interval", TIME, sharing.load_interval_ns, .initial = "100ms",
            .min = 20000 * MICROSECOND, .max = 3600 * SECOND),
        KEY("max_rest", TIME, sharing.max_rest_ns, .initial = "100ms",
            .min = 1000 * MICROSECOND, .max = 3600 * SECOND),
        KEY("least_share", PERCENT, sharing.least_share, .initial = "5%", .max = GBI_WHOLE / 5),
        FIXED_SECTION("ledger",
            KEY("name", LEDGER, sharing.ledger.name, .initial = GBI_NO_LEDGER),
            KEY("group", TEXT, sharing.ledger.group, .initial = GBI_NO_LEDGER))),
    SECTION("keep_warm",
        KEY("devices", LIST, keep_warm.devices, OF(SELECTOR, gbi_selector)),
        KEY("memory", SIZE, keep_warm.memory_bytes, .initial = "0", .max = MAX_SIZE),
        KEY("interval", TIME, keep_warm.interval_ns, .initial = "1s",
            .min = 1000 * MICROSECOND, .max = 86400 * SECOND)),
    SECTION("trace",
        KEY("file", TEXT, trace.file, .initial = GBI_NO_TRACE),
        KEY("sample_rate", PERCENT, trace.sample_rate, .initial = "100%", .max = GBI_WHOLE),
        KEY("buffer", SIZE, trace.buffer_bytes, .initial = "16MiB",
            .min = 4 * GBI_KIB, .max = 4 * GBI_GIB),
        KEY("max_size", SIZE, trace.max_size_bytes, .initial = "1GiB",
            .min = 64 * GBI_KIB, .max = MAX_SIZE),
        KEY("isolate", FLAG, trace.isolate, .initial = "false")),
    FIXED_SECTION("monitor",
        KEY("enabled", FLAG, monitor.enabled, .initial = "false"),
        KEY("interval", TIME, monitor.interval_ns, .initial = "1s",
            .min = 10000 * MICROSECOND, .max = 3600 * SECOND),
        KEY("file", TEXT, monitor.file, .initial = "gpubridge-%h-%p.jsonl"),
        KEY("max_size", SIZE, monitor.max_size_bytes, .initial = "64MiB",
            .min = 64 * GBI_KIB, .max = MAX_SIZE)),
    SECTION("stalls",
        KEY("time", TIME, stalls.time_ns, .initial = "auto", .takes_auto = true,
            .max = 86400 * SECOND),
        KEY("stacks", FLAG, stalls.stacks, .initial = "false")),
    FIXED_SECTION("metrics",
        KEY("max_names", COUNT, metrics.max_names, .initial = "128", .max = 4096)),
    SECTION("log",
        KEY("level", LEVEL, log.level, .initial = "warn"),
        SECTION("components",
            COMPONENT("runtime", GBI_LOG_RUNTIME),
            COMPONENT("device", GBI_LOG_DEVICE),
            COMPONENT("backend", GBI_LOG_BACKEND),
            COMPONENT("memory", GBI_LOG_MEMORY),
            COMPONENT("catalog", GBI_LOG_CATALOG),
            COMPONENT("schedule", GBI_LOG_SCHEDULE))));
/* clang-format on */
