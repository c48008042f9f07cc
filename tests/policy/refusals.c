/* Bad policies are refused with the file, the key and the cause. */
#include "policy/policies.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct refusal {
    const char *yaml;
    const char *words;
} refusal;

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void expect_refused(const char *yaml, gb_status status, const char *words)
{
    gb_policy *policy = (gb_policy *)&policy;
    write_file("bad.yaml", yaml);
    assert_fails(gb_policy_load("bad.yaml", &policy), status, words);
    assert_contains(gb_last_error(), "bad.yaml");
    assert_null(policy);
    remove("bad.yaml");
}

#define EXPECT_REFUSALS(...)                                                                       \
    do {                                                                                           \
        static const refusal cases[] = {__VA_ARGS__};                                              \
        for (size_t i = 0; i < GBI_COUNT(cases); i++) {                                            \
            expect_refused(cases[i].yaml, GB_ERROR_POLICY, cases[i].words);                        \
        }                                                                                          \
    } while (0)

static void values_that_libcyaml_would_misread_are_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS({"\nprefer_gpu: flase", "bad.yaml:2: prefer_gpu: 'flase' is not true or false"},
                    {"prefer_gpu: n", "prefer_gpu: 'n'"},
                    {"cpu:\n  spin: 0\n  threads: 2GiB", ":3: cpu.threads: '2GiB' is not a whole"},
                    {"cpu: {threads: -1}", "cpu.threads: '-1'"},
                    {"memory: {pool_limit: -1}", "memory.pool_limit: '-1'"},
                    {"cpu: {threads: 010}", "cpu.threads: '010'"},
                    {"cpu: {threads: 1_000}", "cpu.threads: '1_000'"},
                    {"memory:\n  pool_limit: 0,5GiB", "memory.pool_limit: '0,5GiB'"},
                    {"cpu:\n  threads: 0,5", "cpu.threads: '0,5'"},
                    {"log: {level: \"warn\\0x\"}", "log.level: the text has a line break or a"});
}

static void bad_values_are_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"cpu: {threads: 0}", "cpu.threads: '0' is out of range; write 1 to 1024, or auto"},
        {"cpu: {threads: 1025}", "out of range"}, {"cpu: {threads: 1.000}", "not a whole number"},
        {"cpu: {threads: 18446744073709551617}", "out of range"},
        {"memory: {pool_limit: 18446744073709551615}", "out of range"},
        {"memory: {pool_limit: 16777216TiB}", "out of range"},
        {"memory: {pool_limit: 1G}", "'1G' is not a size"},
        {"memory: {pool_limit: GiB}", "not a size"}, {"memory: {pool_limit: 80%}", "not a size"},
        {"memory: {pool_limit: 1e9}", "not a size"}, {"memory: {initial_pool: auto}", "not a size"},
        {"cpu: {spin: 100}", "cpu.spin: '100' is not a time"}, {"cpu: {spin: 2s}", "0 to 1s"},
        {"cpu: {vector: sse}", "auto, avx512, avx2, portable"},
        {"log: {level: loud}", "log.level: 'loud' is not one of off,"},
        {"log: {level: auto}", "log.level: 'auto'"},
        {"cpu:\n  threads:\n", ":2: cpu.threads: the value is missing"},
        {"backends:\n", "backends: the value is missing"},
        {"backends: [gpu]", "backends[0]: 'gpu' is not a backend's name"},
        {"backends: [../cuda]", "not a backend's name"},
        {"backends:\n- cpu\n- CPU", ":3: backends[1]: 'cpu' is listed twice"},
        {"plugins: {path: ['']}", "plugins.path[0]: the value is empty"},
        {"devices:\n  exclude:\n  - cpu\n  - cuda:x", ":4: devices.exclude[1]: 'cuda:x' is not a"},
        {"kernels:\n- {id: a, devices: [cpu]}\n- {id: b}", ":3: kernels[1]: `devices` is missing"},
        {"kernels: [{id: a, devices: []}]", "`devices` is missing or empty"},
        {"kernels:\n-\n", "kernels[0]: `id` is missing"},
        {"kernels: [{id: 'a, b', devices: [cpu]}]", "kernels[0].id: 'a, b' can match no kernel"},
        {"memory:\n  pool_limit: 1MiB\n  initial_pool: 2MiB", ":3: memory.initial_pool: it is"});
}

static void bad_ring_settings_are_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"rings:\n  queue_capacity: 1000",
         ":2: rings.queue_capacity: '1000' is not a power of two; the nearest are 512 and 1024"},
        {"rings: {queue_capacity: 0}", "write a power of two from 2 to 16777216, or auto"},
        {"rings: {queue_capacity: 4KiB}", "not a whole number"},
        {"rings: {grid_size: 1025}", "rings.grid_size: '1025' is out of range"},
        {"rings: {block_size: 512}", "write 1 to 256, or auto"},
        {"rings: {mode: persistent}", "not one of auto, resident, batched"},
        {"rings: {device: 'cuda:x'}", "rings.device: 'cuda:x' is not a"},
        {"rings: {max_actors: 0}", "out of range"}, {"rings: {lease: 0}", "write 1us to 1h"},
        {"rings: {idle_time: 10}", "rings.idle_time: '10' is not a time"});
    gb_policy *policy = parsed("rings: {device: cdua}");
    assert_fails(gb_policy_check(policy), GB_ERROR_POLICY, "rings.device: there is no backend");
    gb_policy_destroy(policy);
}

static void bad_balancing_and_fault_settings_are_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"placement: {strategy: round_robin}",
         "not one of earliest-finish, round-robin, least-queued"},
        {"placement: {remember: 1}", "placement.remember: '1' is not true or false"},
        {"retry:\n  attempts: 0", ":2: retry.attempts: '0' is out of range; write 1 to 1000"},
        {"retry: {backoff: 10}", "retry.backoff: '10' is not a time"},
        {"retry: {max_backoff: 2h}", "retry.max_backoff: '2h' is out of range"},
        {"retry: {attempt: 2}", "`retry.attempts`"}, {"retry: 3", "expected keys with values"},
        {"health: {failure_threshold: 0}", "out of range"},
        {"health: {probe_interval: 0}", "write 1ms to 24h"},
        {"health: {hang_time: 0}", "health.hang_time: '0' is out of range"},
        {"recovery: {journal_limit: 1G}", "recovery.journal_limit: '1G' is not a size"},
        {"recovery: {checkpoint_interval: never}", "'never' is not a time"},
        {"recovery: false", "recovery: expected keys with values, such as `enabled: ...`"});
}

static void misspelt_keys_are_refused_with_the_nearest(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"prefer_gpus: true", "bad.yaml:1: prefer_gpus: there is no such key; the nearest is "
                              "`prefer_gpu`"},
        {"tenants: [{name: a, quota: 1GiB}]", "the nearest is `tenants.memory_quota`"},
        {"sharing: {threshold: 80%}", "the nearest is `sharing.busy_threshold`"},
        {"memory:\n  pool-limit: 1", ":2: memory.pool-limit: there is no such key; the nearest is "
                                     "`memory.pool_limit`"},
        {"CPU: {threads: 1}", "`cpu`"}, {"cpu:\nthreads: 1", "`cpu.threads`"},
        {"device: {max: 1}", "`devices`"}, {"backend: [cpu]", "`backends`"},
        {"cpu: {max_concurrent: 1}", "`placement.max_concurrent`"},
        {"kernels: [{id: a, device: [cpu]}]", "kernels[0].device: there is no such key; the "
                                              "nearest is `kernels.devices`"},
        {"log: {components: {scheduler: info}}", "`log.components.schedule`"},
        {"cpu.threads: 1", "cpu.threads: a file has no dotted keys"},
        {"\"cpu\\0\": {}", "control character"});
}

static void bad_structure_is_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"cpu: {threads: 1}\ncpu: {spin: 0}", ":2: cpu: the key appears twice"},
        {"kernels: [{id: a, id: b, devices: [cpu]}]", "kernels[0].id: the key appears twice"},
        {"cpu: {threads: 1}\n---\nprefer_gpu: false", ":3: this is a second YAML document"},
        {"- cpu", "expected keys with values"}, {"hello", "expected keys with values"},
        {"cpu: 4", "cpu: expected keys with values, such as `threads: ...`"},
        {"backends: cuda, cpu", "backends: expected a list; write [cuda, cpu]"},
        {"prefer_gpu: [true]", "prefer_gpu: expected a single value"},
        {"devices: {exclude: [name: Intel]}", "devices.exclude[0]: expected a single value"},
        {"? [a]\n: b", "a key must be a plain name"},
        {"devices: {exclude: [!cuda ]}", "reads '!cuda' as a tag"},
        {"cpu:\n\tthreads: 1", ":2: cpu: not valid YAML at column 1"},
        {"prefer_gpu:\xc2\xa0true", "no-break space"},
        {"cpu:\n\xc2\xa0threads: 1", "no-break space"},
        {"memory: {pool_limit: 1\xc2\xa0GiB}", "memory.pool_limit: the text has a no-break space"},
        {"backends: [cuda\n", "not valid YAML"},
        {"kernels:\n- id: *\n", "quote a value that starts with *"},
        {"kernels:\n- id: *blur\n", "quote it if it is a glob"},
        {"backends: &b [cpu]\nprefer_gpu: *b", "prefer_gpu"}, {"backends: &b [*b]", "alias"},
        {"# caf\xe9 au lait\n", "save the policy as UTF-8"});
}

static void a_later_version_is_the_cause_given(void **state)
{
    (void)state;
    EXPECT_REFUSALS({"version: 2", "version: this policy has version 2"},
                    {"satellites: [{a: 1}]\nversion: 2", ":2: version: this policy has version 2"},
                    {"cpu: {vector: sve}\nversion: 2", "use a newer library"},
                    {"version: 1\nsatellites: []", "satellites: there is no such key"},
                    {"version: 0", "not a version"}, {"version: one", "not a version"});
}

/* The caller frees it. */
static char *repeated(const char *start, const char *piece, size_t count, const char *end)
{
    char *text = checked_calloc(strlen(start) + strlen(piece) * count + strlen(end) + 1);
    char *next = stpcpy(text, start);
    for (size_t i = 0; i < count; i++) {
        next = stpcpy(next, piece);
    }
    stpcpy(next, end);
    return text;
}

static void limits_admit_their_own_value_and_no_more(void **state)
{
    (void)state;
    static const struct {
        const char *start, *piece, *end;
        size_t count;
        gb_status status;
        const char *words;
    } limits[] = {
        {"", "#", "", (size_t)GB_MAX_POLICY_BYTES, GB_ERROR_LIMIT, "limit of 1048576 bytes"},
        {"devices: {exclude: [", "gpu,", "]}", 256, GB_ERROR_POLICY, "limit of 256 entries"},
        {"kernels:\n", "- {id: a, devices: [cpu]}\n", "", 1024, GB_ERROR_POLICY, "limit of 1024"},
        {"plugins: {path: [", "a", "]}", 1023, GB_ERROR_POLICY, "limit of 1023 bytes"},
        {"devices: {include: ['name:", "a", "']}", 250, GB_ERROR_POLICY, "limit of 255 bytes"}};
    for (size_t i = 0; i < GBI_COUNT(limits); i++) {
        char *yaml = repeated(limits[i].start, limits[i].piece, limits[i].count, limits[i].end);
        gb_policy_destroy(parsed(yaml));
        free(yaml);
        yaml = repeated(limits[i].start, limits[i].piece, limits[i].count + 1, limits[i].end);
        gb_policy *policy = NULL;
        assert_fails(gb_policy_parse(yaml, &policy), limits[i].status, limits[i].words);
        expect_refused(yaml, limits[i].status, limits[i].words);
        free(yaml);
    }
}

static void deep_nesting_and_swelling_aliases_are_refused(void **state)
{
    (void)state;
    char *yaml = repeated("backends: ", "[", 1000000, "");
    expect_refused(yaml, GB_ERROR_POLICY, "expected a single value");
    free(yaml);
    char *selector = repeated("kernels:\n- {id: a, devices: &all [&one 'name:", "a", 250, "'");
    char *rule = repeated(selector, ", *one", 255, "]}\n");
    yaml = repeated(rule, "- {id: a, devices: *all}\n", 16, "");
    expect_refused(yaml, GB_ERROR_LIMIT, "when written in full");
    free(yaml);
    free(rule);
    free(selector);
}

static void failed_set_leaves_the_policy_as_it_was(void **state)
{
    (void)state;
    static const char yaml[] = "backends: [cpu]\nmemory: {pool_limit: 1MiB}";
    static const char *const cases[][3] = {
        {"backends", "[cuda, '?']", "gb_policy_set: backends[1]: '?'"},
        {"cpu", "{threads: 2, spin: soon}", "cpu.spin: 'soon'"},
        {"cpu.threads", "", "cpu.threads: the value is missing"},
        {"cpu.threads", "2\n---\n3", "second YAML document"},
        {"cpu.thread", "2", "the nearest is `cpu.threads`"},
        {"prefer_gpu.x", "true", "no such key"},
        {"", "true", "no such key"},
        {"kernels.id", "a", "set with its whole list"},
        {"memory.initial_pool", "2MiB", "more than `memory.pool_limit`"}};
    for (size_t i = 0; i < GBI_COUNT(cases); i++) {
        gb_policy *policy = parsed(yaml);
        assert_fails(gb_policy_set(policy, cases[i][0], cases[i][1]), GB_ERROR_POLICY, cases[i][2]);
        expect_same_as(policy, yaml);
    }
}

static void null_and_unreadable_files_are_refused(void **state)
{
    (void)state;
    const gb_status invalid = GB_ERROR_INVALID_ARGUMENT;
    gb_policy *policy = NULL;
    size_t length = 0;
    assert_fails(gb_policy_create(NULL), invalid, "`policy`");
    assert_fails(gb_policy_load(NULL, &policy), invalid, "`path`");
    assert_fails(gb_policy_parse(NULL, &policy), invalid, "`yaml`");
    assert_fails(gb_policy_parse("", NULL), invalid, "`policy`");
    assert_fails(gb_policy_check(NULL), invalid, "`policy`");
    assert_fails(gb_policy_load("absent.yaml", &policy), GB_ERROR_NOT_FOUND, "absent.yaml");
    assert_fails(gb_policy_load(FIXTURES, &policy), GB_ERROR_SYSTEM, FIXTURES);
    policy = parsed("");
    assert_fails(gb_policy_set(policy, NULL, "1"), invalid, "`key`");
    assert_fails(gb_policy_set(policy, "version", NULL), invalid, "`value`");
    assert_fails(gb_policy_format(policy, NULL, 1, &length), invalid, "`text`");
    gb_policy_destroy(policy);
}

static void check_refuses_a_backend_that_exists_nowhere(void **state)
{
    (void)state;
    static const refusal cases[] = {
        {"backends: [cpu, mine]", "backends[1]: there is no backend named 'mine'"},
        {"devices: {exclude: ['mine:0']}", "devices.exclude[0]: there is no backend named"},
        {"kernels: [{id: a, devices: [gpu, mine]}]", "kernels[0].devices[1]: there is no"}};
    mkdir("plugins", 0777);
    write_file("plugins/gpubridge-mine.so", "");
    for (size_t i = 0; i < GBI_COUNT(cases); i++) {
        gb_policy *policy = parsed(cases[i].yaml);
        assert_fails(gb_policy_check(policy), GB_ERROR_POLICY, cases[i].words);
        assert_ok(gbi_policy_check_backends(policy, (const char *[]){"other", "mine"}, 2));
        assert_ok(gb_policy_set(policy, "plugins.path", "[absent, plugins]"));
        assert_ok(gb_policy_check(policy));
        char path[64];
        assert_true(gbi_policy_find_plugin(policy, "mine", path, sizeof path));
        assert_string_equal(path, "plugins/gpubridge-mine.so");
        gb_policy_destroy(policy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_that_libcyaml_would_misread_are_refused),
        cmocka_unit_test(bad_values_are_refused),
        cmocka_unit_test(bad_ring_settings_are_refused),
        cmocka_unit_test(bad_balancing_and_fault_settings_are_refused),
        cmocka_unit_test(misspelt_keys_are_refused_with_the_nearest),
        cmocka_unit_test(bad_structure_is_refused),
        cmocka_unit_test(a_later_version_is_the_cause_given),
        cmocka_unit_test(limits_admit_their_own_value_and_no_more),
        cmocka_unit_test(deep_nesting_and_swelling_aliases_are_refused),
        cmocka_unit_test(failed_set_leaves_the_policy_as_it_was),
        cmocka_unit_test(null_and_unreadable_files_are_refused),
        cmocka_unit_test(check_refuses_a_backend_that_exists_nowhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
