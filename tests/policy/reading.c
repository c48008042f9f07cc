/* Good policies load, however they are spelt, and give the right values. */
#include "policy/policies.h"

#include "policy/keys.h"

#include <stdio.h>

static void defaults_are_the_documented_ones(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_create(&policy));
    const policy_text written = text_of(policy);
    assert_string_equal(
        written.text,
        "version: 1\nprefer_gpu: true\nfallback_to_cpu: true\n"
        "backends: [cuda, vulkan, opencl, cpu]\nplugins:\n  path: []\n"
        "devices:\n  max: auto\n  allow_software: false\n  min_memory: 0\n"
        "  include: []\n  exclude: []\n"
        "cpu:\n  threads: auto\n  vector: auto\n  spin: 100us\n  compiler: \"cc\"\n"
        "blas: \"auto\"\n"
        "placement:\n  max_concurrent: 1024\n  max_pending: 262144\n  window: 20ms\n"
        "  strategy: earliest-finish\n  remember: true\n"
        "retry:\n  attempts: 3\n  backoff: 1ms\n  max_backoff: 1s\n  other_devices: true\n"
        "health:\n  failure_threshold: 5\n  probe_interval: 1s\n  hang_time: 5min\n"
        "  skip_crashed_drivers: true\n"
        "recovery:\n  enabled: true\n  journal_limit: auto\n  checkpoint_interval: auto\n"
        "memory:\n  initial_pool: 0\n  pool_limit: auto\n  force_staging: false\n"
        "cache:\n  enabled: true\n  path: \"auto\"\n  max_size: 256MiB\n"
        "kernels: []\n"
        "rings:\n  device: \"auto\"\n  mode: auto\n  queue_capacity: auto\n  grid_size: auto\n"
        "  block_size: auto\n  max_actors: 16777216\n  batch_size: 1024\n  batch_delay: 100us\n"
        "  idle_time: 1ms\n  lease: 100ms\n  stall_time: 10s\n  spill_limit: 256MiB\n"
        "tenants: []\n"
        "sharing:\n  tenant: \"default\"\n  priority: normal\n  preempt: auto\n  slice: 500us\n  "
        "busy_threshold: auto\n  load_interval: 100ms\n  max_rest: 100ms\n  "
        "least_share: 5%\n"
        "  ledger:\n    name: \"none\"\n    group: \"none\"\n"
        "keep_warm:\n  devices: []\n  memory: 0\n  interval: 1s\n"
        "trace:\n  file: \"none\"\n  sample_rate: 100%\n  buffer: 16MiB\n  max_size: 1GiB\n"
        "  isolate: false\n"
        "monitor:\n  enabled: false\n  interval: 1s\n  file: \"gpubridge-%h-%p.jsonl\"\n"
        "  max_size: 64MiB\n"
        "stalls:\n  time: auto\n  stacks: false\n"
        "metrics:\n  max_names: 128\n"
        "log:\n  level: warn\n  components:\n    runtime: auto\n    device: auto\n"
        "    backend: auto\n    memory: auto\n    catalog: auto\n    schedule: auto\n");
    assert_true(policy->cpu.threads == GBI_AUTO && policy->memory.pool_limit_bytes == GBI_AUTO);
    gb_policy_destroy(policy);
}

static void expect_version_1_values(const gb_policy *policy)
{
    assert_false(policy->prefer_gpu);
    assert_false(policy->fallback_to_cpu);
    assert_int_equal(policy->backends.count, 2);
    assert_string_equal(policy->backends.items[0], "vulkan");
    assert_string_equal(policy->backends.items[1], "cpu");
    assert_int_equal(policy->plugins.path.count, 2);
    assert_string_equal(policy->plugins.path.items[1], "my plugins");
    assert_int_equal(policy->devices.max, 4);
    assert_true(policy->devices.allow_software);
    assert_int_equal(policy->devices.min_memory_bytes, 1610612736);
    assert_int_equal(policy->devices.include.count, 2);
    assert_int_equal(policy->devices.include.items[1].pci[1], 0x65);
    assert_int_equal(policy->devices.exclude.count, 2);
    assert_string_equal(policy->devices.exclude.items[0].text, "name:*Intel*");
    assert_int_equal(policy->devices.exclude.items[1].uuid[15], 0xff);
    assert_int_equal(policy->cpu.threads, 3);
    assert_int_equal(policy->cpu.vector, GBI_VECTOR_AVX2);
    assert_int_equal(policy->cpu.spin_ns, 2000000);
    assert_int_equal(policy->placement.max_concurrent, 100);
    assert_int_equal(policy->placement.max_pending, 5000);
    assert_int_equal(policy->placement.window_ns, 500000000);
    assert_int_equal(policy->memory.initial_pool_bytes, 64000000);
    assert_int_equal(policy->memory.pool_limit_bytes, 2147483648);
    assert_true(policy->memory.force_staging);
    assert_int_equal(policy->kernels.count, 2);
    assert_string_equal(policy->kernels.items[0].id, "image/*");
    assert_string_equal(policy->kernels.items[0].devices.items[0].backend, "cuda");
    assert_int_equal(policy->kernels.items[1].devices.count, 2);
    assert_int_equal(policy->kernels.items[1].devices.items[0].index, 1);
    gb_log_level levels[GBI_COMPONENT_COUNT];
    gbi_policy_log_levels(policy, levels);
    assert_int_equal(levels[GBI_LOG_RUNTIME], GB_LOG_OFF);
    assert_int_equal(levels[GBI_LOG_DEVICE], GB_LOG_ERROR);
    assert_int_equal(levels[GBI_LOG_BACKEND], GB_LOG_WARN);
    assert_int_equal(levels[GBI_LOG_MEMORY], GB_LOG_DEBUG);
    assert_int_equal(levels[GBI_LOG_CATALOG], GB_LOG_INFO);
    assert_int_equal(levels[GBI_LOG_SCHEDULE], GB_LOG_DEBUG);
}

static void version_1_fixture_loads_copies_and_loads_again(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    gb_policy *copy = NULL;
    assert_ok(gb_policy_load(FIXTURES "/version-1.yaml", &policy));
    expect_version_1_values(policy);
    assert_ok(gbi_policy_copy(policy, &copy));
    gb_policy_destroy(policy);
    expect_version_1_values(copy);
    assert_string_equal(copy->origin, FIXTURES "/version-1.yaml");
    const policy_text written = text_of(copy);
    gb_policy_destroy(copy);
    policy = parsed(written.text);
    expect_version_1_values(policy);
    gb_policy_destroy(policy);
}

static void compiling_fixture_loads(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_load(FIXTURES "/version-1-compiling.yaml", &policy));
    assert_string_equal(policy->cpu.compiler, "/opt/my tools/clang");
    assert_false(policy->cache.enabled);
    assert_string_equal(gbi_policy_cache_path(policy), "~/kernels");
    assert_int_equal(policy->cache.max_size_bytes, 32 * MIB);
    assert_ok(gb_policy_set(policy, "cache.path", "Auto"));
    assert_null(gbi_policy_cache_path(policy));
    gb_policy_destroy(policy);
}

static void rings_fixture_loads_and_loads_again(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_load(FIXTURES "/version-1-rings.yaml", &policy));
    const policy_text written = text_of(policy);
    gb_policy_destroy(policy);
    policy = parsed(written.text);
    assert_string_equal(policy->rings.device.backend, "cuda");
    assert_int_equal(policy->rings.device.index, 1);
    assert_int_equal(policy->rings.mode, GB_RING_MODE_BATCHED);
    assert_int_equal(policy->rings.queue_capacity, 2048);
    assert_int_equal(policy->rings.grid_size, 48);
    assert_int_equal(policy->rings.block_size, 96);
    assert_int_equal(policy->rings.max_actors, 1000000);
    assert_int_equal(policy->rings.batch_size, 500);
    assert_int_equal(policy->rings.batch_delay_ns, 250000);
    assert_int_equal(policy->rings.idle_time_ns, 2500000);
    assert_int_equal(policy->rings.lease_ns, 1000000000);
    assert_int_equal(policy->rings.stall_time_ns, 120000000000);
    assert_int_equal(policy->rings.spill_limit_bytes, 64 * MIB);
    assert_ok(gb_policy_set(policy, "rings.mode", "Resident"));
    assert_int_equal(policy->rings.mode, GB_RING_MODE_RESIDENT);
    gb_policy_destroy(policy);
}

static void sharing_fixture_loads_and_loads_again(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_load(FIXTURES "/version-1-sharing.yaml", &policy));
    const policy_text written = text_of(policy);
    gb_policy_destroy(policy);
    policy = parsed(written.text);
    const gbi_tenant_entry *tenants = policy->tenants.items;
    assert_int_equal(policy->tenants.count, 2);
    assert_string_equal(tenants[0].name, "search");
    assert_int_equal(tenants[0].weight, 4);
    assert_int_equal(tenants[0].memory_quota_bytes, 1536 * MIB);
    assert_int_equal(tenants[0].max_queued, 1000);
    assert_int_equal(tenants[0].priority, GB_PRIORITY_HIGH);
    assert_string_equal(tenants[1].name, "Zo\xc3\xab's <reports>");
    assert_int_equal(tenants[1].weight, 1);
    assert_int_equal(tenants[1].memory_quota_bytes, GBI_AUTO);
    assert_int_equal(tenants[1].max_queued, GBI_AUTO);
    assert_int_equal(tenants[1].priority, GB_PRIORITY_DEFAULT);
    assert_string_equal(policy->sharing.tenant, "search");
    assert_int_equal(policy->sharing.priority, GB_PRIORITY_LOW);
    assert_int_equal(policy->sharing.preempt, GBI_PREEMPT_ALWAYS);
    assert_int_equal(policy->sharing.slice_ns, 2000000);
    assert_int_equal(policy->sharing.busy_threshold, 6250);
    assert_int_equal(policy->sharing.load_interval_ns, 250000000);
    assert_int_equal(policy->sharing.max_rest_ns, 2000000000);
    assert_int_equal(policy->sharing.least_share, 1000);
    assert_string_equal(policy->sharing.ledger.name, "render-farm");
    assert_string_equal(policy->sharing.ledger.group, "video");
    assert_int_equal(policy->keep_warm.devices.count, 1);
    assert_int_equal(policy->keep_warm.devices.items[0].index, 1);
    assert_int_equal(policy->keep_warm.memory_bytes, 64 * MIB);
    assert_int_equal(policy->keep_warm.interval_ns, 5000000000);
    gb_policy_destroy(policy);
}

static void faults_fixture_loads_and_loads_again(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_load(FIXTURES "/version-1-faults.yaml", &policy));
    const policy_text written = text_of(policy);
    gb_policy_destroy(policy);
    policy = parsed(written.text);
    assert_int_equal(policy->placement.strategy, GBI_LEAST_QUEUED);
    assert_false(policy->placement.remember);
    assert_int_equal(policy->retry.attempts, 7);
    assert_int_equal(policy->retry.backoff_ns, 250000);
    assert_int_equal(policy->retry.max_backoff_ns, 2500000000);
    assert_false(policy->retry.other_devices);
    assert_int_equal(policy->health.failure_threshold, 12);
    assert_int_equal(policy->health.probe_interval_ns, 30000000000);
    assert_int_equal(policy->health.hang_time_ns, 7200000000000);
    assert_false(policy->health.skip_crashed_drivers);
    assert_false(policy->recovery.enabled);
    assert_int_equal(policy->recovery.journal_limit_bytes, 3 * GIB);
    assert_int_equal(policy->recovery.checkpoint_interval_ns, 750000000);
    assert_ok(gb_policy_set(policy, "placement.strategy", "Round-Robin"));
    assert_int_equal(policy->placement.strategy, GBI_ROUND_ROBIN);
    gb_policy_destroy(policy);
}

static void empty_files_and_sections_give_the_defaults(void **state)
{
    (void)state;
    static const char *const spellings[] = {"",
                                            "\n\n",
                                            "\xef\xbb\xbf",
                                            "# nothing\n",
                                            "---\n",
                                            "---\n...\n",
                                            "{}",
                                            "~",
                                            "null",
                                            "cpu:\nmemory: {}\nlog:\n  components:\n",
                                            "kernels:\n# - id: a\n",
                                            "devices:\n  exclude:\n  include: null\nplugins: ~\n"};
    for (size_t i = 0; i < GBI_COUNT(spellings); i++) {
        gb_policy *defaults = NULL;
        assert_ok(gb_policy_create(&defaults));
        expect_same_as(defaults, spellings[i]);
    }
}

static void ordinary_spellings_load_alike(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "\xef\xbb\xbfprefer_gpu: false\nbackends: [cuda, cpu]\ncpu:\n  threads: 2",
        "prefer_gpu: false\r\nbackends:\r\n  - cuda\r\n  - cpu\r\ncpu:\r\n  threads: 2\r\n",
        "prefer_gpu: No\rbackends:\r- cuda\r- cpu\rcpu:\r    threads: +2\r",
        "{\"prefer_gpu\": false, \"backends\": [\"cuda\",\"cpu\"], \"cpu\": {\"threads\":2}}",
        "'prefer_gpu': 'False'\nbackends: ['CUDA', \"cpu\",]\ncpu: {threads: \"2\"}\n",
        "%YAML 1.1\n--- # a\ncpu: # b\n threads: 2 \n\nprefer_gpu: no\nbackends: [cuda, cpu]\n",
        "prefer_gpu:\tOFF\ncpu: {threads: 2}\nbackends:\n  [cuda,\n   cpu]\n...\n",
        "version: 1\nprefer_gpu: !!bool false\nbackends: [cuda, cpu]\ncpu: {threads: 2}\n---\n"};
    for (size_t i = 0; i < GBI_COUNT(spellings); i++) {
        expect_same_as(parsed(spellings[i]),
                       "prefer_gpu: false\nbackends: [cuda, cpu]\ncpu:\n  threads: 2\n");
    }
    expect_same_as(parsed("log: {level: false}"), "log: {level: OFF}");
    expect_same_as(parsed("kernels: [{id: a, devices: &fast [cuda]}, {id: b, devices: *fast}]"),
                   "kernels: [{id: a, devices: [cuda]}, {id: b, devices: [cuda]}]");
}

static void utf16_file_loads(void **state)
{
    (void)state;
    static const char path[] = "utf16.yaml";
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs("\xff\xfe", file);
    for (const char *c = "cpu:\r\n  threads: 2\r\n"; *c != '\0'; c++) {
        fprintf(file, "%c%c", *c, 0);
    }
    assert_int_equal(fclose(file), 0);
    gb_policy *policy = NULL;
    assert_ok(gb_policy_load(path, &policy));
    remove(path);
    expect_same_as(policy, "cpu: {threads: 2}");
}

static void sizes_and_times_take_units(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t value;
    } sizes[] = {{"0", 0},
                 {"4097", 4097},
                 {"12B", 12},
                 {"1 GiB", 1073741824},
                 {"1.5GiB", 1610612736},
                 {".5 mib", 524288},
                 {"0.1KiB", 102},
                 {"2GB", 2000000000},
                 {"3kB", 3000},
                 {"512Mi", 536870912},
                 {"5TiB", 5497558138880},
                 {"0.999999999999999999999999TB", 999999999999},
                 {"Auto", GBI_AUTO}},
      times[] = {{"1500ns", 1500},     {"7 us", 7000},     {"7\xc2\xb5s", 7000},
                 {"0.25ms", 250000},   {"2s", 2000000000}, {"1.5min", 90000000000},
                 {"1h", 3600000000000}};
    gb_policy *policy = parsed("");
    for (size_t i = 0; i < GBI_COUNT(sizes); i++) {
        assert_ok(gb_policy_set(policy, "memory.pool_limit", sizes[i].text));
        assert_int_equal(policy->memory.pool_limit_bytes, sizes[i].value);
    }
    for (size_t i = 0; i < GBI_COUNT(times); i++) {
        assert_ok(gb_policy_set(policy, "placement.window", times[i].text));
        assert_int_equal(policy->placement.window_ns, times[i].value);
    }
    gb_policy_destroy(policy);
}

static void an_empty_list_of_backends_is_not_the_default(void **state)
{
    (void)state;
    gb_policy *policy = parsed("backends: []");
    assert_int_equal(policy->backends.count, 0);
    gb_policy_destroy(policy);
}

static void set_changes_only_its_own_key(void **state)
{
    (void)state;
    gb_policy *policy = parsed("devices: {exclude: [cuda], include: [gpu]}\ncpu: {spin: 0}");
    assert_ok(gb_policy_set(policy, "backends", "[cuda, cpu]"));
    assert_ok(gb_policy_set(policy, "devices.exclude", "[]"));
    assert_ok(gb_policy_set(policy, "devices", "{max: 1}"));
    assert_ok(gb_policy_set(policy, "cpu.vector", "'portable'"));
    assert_ok(gb_policy_set(policy, "log.components.memory", "debug"));
    assert_ok(gb_policy_set(policy, "kernels", "- id: sum\n  devices: [cpu]"));
    expect_same_as(policy, "backends: [cuda, cpu]\ndevices: {include: [gpu], max: 1}\n"
                           "cpu: {spin: 0, vector: portable}\nlog: {components: {memory: debug}}\n"
                           "kernels: [{id: sum, devices: [cpu]}]");
}

static void each_log_component_has_its_own_key(void **state)
{
    (void)state;
    for (size_t i = 0; i < GBI_COMPONENT_COUNT; i++) {
        char key[GBI_PATH_BYTES] = "log.components";
        gbi_path_add_key(key, gbi_component_names[i]);
        gb_policy *policy = parsed("");
        assert_ok(gb_policy_set(policy, key, "debug"));
        assert_ok(gb_policy_set(policy, "log.level", "error"));
        gb_log_level levels[GBI_COMPONENT_COUNT];
        gbi_policy_log_levels(policy, levels);
        for (size_t other = 0; other < GBI_COMPONENT_COUNT; other++) {
            assert_int_equal(levels[other], other == i ? GB_LOG_DEBUG : GB_LOG_ERROR);
        }
        gb_policy_destroy(policy);
    }
}

static void awkward_text_survives_being_written(void **state)
{
    (void)state;
    gb_policy *policy = parsed("plugins: {path: ['C:\\a \"b\", #c: [d]', 'null', '\xc3\xa9 ']}");
    const policy_text written = text_of(policy);
    gb_policy_destroy(policy);
    policy = parsed(written.text);
    assert_string_equal(policy->plugins.path.items[0], "C:\\a \"b\", #c: [d]");
    assert_string_equal(policy->plugins.path.items[1], "null");
    assert_string_equal(policy->plugins.path.items[2], "\xc3\xa9 ");
    gb_policy_destroy(policy);
}

static void format_cuts_like_snprintf(void **state)
{
    (void)state;
    gb_policy *policy = parsed("");
    const policy_text whole = text_of(policy);
    char text[] = "############";
    size_t length = 0;
    assert_ok(gb_policy_format(policy, text, 8, &length));
    assert_memory_equal(text, "version\0####", sizeof text);
    assert_int_equal(length, strlen(whole.text));
    gb_policy_destroy(policy);
}

static void first_matching_rule_wins(void **state)
{
    (void)state;
    gb_policy *policy = parsed("kernels: [{id: image/blur, devices: [cpu]},"
                               " {id: image/*, devices: [cuda]}, {id: image/x, devices: [gpu]}]");
    assert_ptr_equal(gbi_policy_rule_for(policy, "image/blur"), &policy->kernels.items[0]);
    assert_ptr_equal(gbi_policy_rule_for(policy, "image/x"), &policy->kernels.items[1]);
    assert_ptr_equal(gbi_policy_rule_for(policy, "image/a/b"), &policy->kernels.items[1]);
    assert_null(gbi_policy_rule_for(policy, "Image/blur"));
    gb_policy_destroy(policy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_documented_ones),
        cmocka_unit_test(version_1_fixture_loads_copies_and_loads_again),
        cmocka_unit_test(compiling_fixture_loads),
        cmocka_unit_test(rings_fixture_loads_and_loads_again),
        cmocka_unit_test(faults_fixture_loads_and_loads_again),
        cmocka_unit_test(sharing_fixture_loads_and_loads_again),
        cmocka_unit_test(empty_files_and_sections_give_the_defaults),
        cmocka_unit_test(ordinary_spellings_load_alike),
        cmocka_unit_test(utf16_file_loads),
        cmocka_unit_test(sizes_and_times_take_units),
        cmocka_unit_test(an_empty_list_of_backends_is_not_the_default),
        cmocka_unit_test(set_changes_only_its_own_key),
        cmocka_unit_test(each_log_component_has_its_own_key),
        cmocka_unit_test(awkward_text_survives_being_written),
        cmocka_unit_test(format_cuts_like_snprintf),
        cmocka_unit_test(first_matching_rule_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
