/* A running runtime takes a new policy whole, or keeps the old one. */
#include "sim/machine.h"

#include "support/folder.h"
#include "support/threads.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static gb_status try_change(const char *key, const char *value)
{
    gb_policy *policy = NULL;
    gb_status status = gb_runtime_get_policy(runtime, &policy);
    status = status == GB_OK ? gb_policy_set(policy, key, value) : status;
    status = status == GB_OK ? gb_runtime_set_policy(runtime, policy) : status;
    gb_policy_destroy(policy);
    return status;
}

#define change(key, value) assert_ok(try_change(key, value))

/* Destroys `policy`. */
static char *text_of(gb_policy *policy)
{
    char *text = new_scratch(4096);
    size_t length = 0;
    assert_ok(gb_policy_format(policy, text, 4096, &length));
    gb_policy_destroy(policy);
    return text;
}

static char *in_force(void)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    return text_of(policy);
}

static void start_from_file(const char *path)
{
    gb_policy *policy = NULL;
    assert_ok(gb_policy_load(path, &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime));
    gb_policy_destroy(policy);
}

static void every_key_that_is_not_fixed_is_taken(void **state)
{
    (void)state;
    static const char yaml[] =
        "backends: [cpu]\nprefer_gpu: no\nfallback_to_cpu: no\n"
        "devices: {max: 1, allow_software: yes, min_memory: 1, include: [gpu], exclude: [cuda]}\n"
        "placement: {max_concurrent: 2, max_pending: 3, window: 4s, strategy: round-robin,\n"
        "  remember: no}\n"
        "retry: {attempts: 5, backoff: 6s, max_backoff: 7s, other_devices: no}\n"
        "health: {failure_threshold: 8, probe_interval: 9s, hang_time: 10h}\n"
        "recovery: {enabled: no, journal_limit: 11MB, checkpoint_interval: 12s}\n"
        "memory: {pool_limit: 13MB}\nkernels: [{id: a, devices: [cpu]}]\n"
        "rings: {device: cpu, mode: batched, queue_capacity: 16, grid_size: 17, block_size: 18,\n"
        "  max_actors: 19, batch_size: 20, batch_delay: 21s, idle_time: 22s, lease: 23s,\n"
        "  stall_time: 24s, spill_limit: 25}\n"
        "tenants: [{name: a, weight: 26, memory_quota: 27, max_queued: 28, priority: low}]\n"
        "log: {level: info, components: {memory: debug}}\n";
    assert_ok(try_start("backends: [cpu]"));
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse(yaml, &policy));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    const char *wanted = text_of(policy);
    assert_string_equal(in_force(), wanted);
}

static void a_change_to_a_fixed_key_is_refused_by_name(void **state)
{
    (void)state;
    static const char *const changes[][2] = {{"backends", "[cpu, sim]"},
                                             {"backends", "[cpu]"},
                                             {"plugins.path", "[plugins]"},
                                             {"cpu.threads", "1000"},
                                             {"cpu.vector", "portable"},
                                             {"cpu.spin", "0"},
                                             {"cpu.compiler", "tcc"},
                                             {"health.skip_crashed_drivers", "no"},
                                             {"memory.initial_pool", "1MiB"},
                                             {"memory.force_staging", "yes"},
                                             {"cache.enabled", "no"},
                                             {"cache.path", "elsewhere"},
                                             {"metrics.max_names", "1"},
                                             {"cache.max_size", "1MiB"},
                                             {"blas", "off"},
                                             {"sharing.ledger.name", "other"},
                                             {"sharing.ledger.group", "staff"}};
    start_with_gpu(NULL, "");
    const char *before = in_force();
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        gb_policy *policy = NULL;
        assert_ok(gb_runtime_get_policy(runtime, &policy));
        assert_ok(gb_policy_set(policy, "prefer_gpu", "no"));
        assert_ok(gb_policy_set(policy, changes[i][0], changes[i][1]));
        assert_fails(gb_runtime_set_policy(runtime, policy), GB_ERROR_POLICY,
                     formatted(": %s: this key cannot change", changes[i][0]));
        gb_policy_destroy(policy);
    }
    assert_fails(try_change("devices.exclude", "[smi]"), GB_ERROR_POLICY, "no backend named 'smi'");
    assert_fails(gb_runtime_set_policy(runtime, NULL), GB_ERROR_INVALID_ARGUMENT, "NULL");
    assert_string_equal(in_force(), before);
}

static void the_file_is_read_again_and_a_bad_one_changes_nothing(void **state)
{
    (void)state;
    const int home = open(".", O_RDONLY | O_CLOEXEC);
    const char *path = write_test_file("p.yaml", "backends: [cpu]\nretry: {attempts: 7}");
    assert_int_equal(chdir(test_folder()), 0);
    start_from_file("p.yaml");
    assert_int_equal(fchdir(home), 0);
    close(home);

    write_test_file("p.yaml", "backends: [cpu]\nretry: {backoff: 9ms}");
    assert_ok(gb_runtime_reload_policy(runtime, NULL));
    const char *good = in_force();
    assert_contains(good, "attempts: 3\n  backoff: 9ms");

    write_test_file("p.yaml", "backends: [cpu]\nprefer_gpu: no\nretry: {atempts: 1}");
    assert_fails(gb_runtime_reload_policy(runtime, NULL), GB_ERROR_POLICY,
                 "p.yaml:3: retry.atempts");
    write_test_file("p.yaml", "prefer_gpu: no");
    assert_fails(gb_runtime_reload_policy(runtime, NULL), GB_ERROR_POLICY, "p.yaml: backends: ");
    write_test_file("p.yaml", "");
    assert_fails(gb_runtime_reload_policy(runtime, NULL), GB_ERROR_POLICY, "the file is empty");
    assert_int_equal(remove(path), 0);
    assert_fails(gb_runtime_reload_policy(runtime, NULL), GB_ERROR_NOT_FOUND, "p.yaml");
    assert_string_equal(in_force(), good);

    assert_ok(gb_runtime_reload_policy(runtime, write_test_file("q.yaml", "backends: [cpu]")));
    write_test_file("q.yaml", "backends: [cpu]\nretry: {attempts: 8}");
    assert_ok(gb_runtime_reload_policy(runtime, NULL));
    assert_contains(in_force(), "attempts: 8");
}

static void keys_set_in_code_are_not_lost_to_the_file_unasked(void **state)
{
    (void)state;
    start_from_file(write_test_file("p.yaml", "backends: [cpu]"));
    change("retry.attempts", "9");
    assert_fails(gb_runtime_reload_policy(runtime, NULL), GB_ERROR_NOT_FOUND, "gb_policy_set");
    assert_contains(in_force(), "attempts: 9");
}

static void an_excluded_device_gives_up_its_data_and_can_come_back(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(4 * KIB);
    assert_ok(finish(start_number("sim", buffer, 5)));
    change("devices.exclude", "[sim]");
    assert_int_equal(sim_count(gpu, SIM_HELD_BYTES), 0);
    assert_numbered(buffer, 5);
    assert_fails(run_on("sim", new_idle_kernel("idle"), gb_range_1d(1), NULL, 0),
                 GB_ERROR_NO_DEVICE, "`devices.exclude`");
    assert_string_equal(ran_on(start_number(NULL, buffer, 6)), "cpu:0");
    change("devices.exclude", "[]");
    assert_string_equal(ran_on(start_number("sim", buffer, 7)), "sim:0");
    assert_numbered(buffer, 7);
}

static void accepted_work_leaves_an_excluded_device_only_if_it_can(void **state)
{
    (void)state;
    add_gpu("sim", NULL);
    add_gpu("sim", NULL);
    start_ready("");
    gb_buffer *source = new_buffer(4 * KIB);
    gb_buffer *target = new_buffer(4 * KIB);
    void *mapped = NULL;
    assert_ok(gb_buffer_map(source, GB_READ_WRITE, &mapped));
    gb_event *pinned = start_number("sim:0", source, 1);
    gb_event *free_to_move = start_blend("sim", source, target, 0);
    change("devices.exclude", "['sim:0']");
    assert_ok(gb_buffer_unmap(source));
    assert_string_equal(ran_on(pinned), "sim:0");
    assert_string_equal(ran_on(free_to_move), "sim:1");
    assert_numbered(target, 1);
}

static void kernels_and_plans_follow_the_new_rules(void **state)
{
    (void)state;
    add_gpu("sim", NULL);
    add_gpu("sim", NULL);
    start_ready("kernels: [{id: '*', devices: ['sim:0']}]");
    gb_buffer *buffer = new_buffer(40);
    gb_buffer *total = new_buffer(4);
    assert_string_equal(ran_on(start_number(NULL, buffer, 0)), "sim:0");
    change("kernels", "[{id: sum, devices: ['sim:1']}, {id: '*', devices: [cpu]}]");
    assert_string_equal(ran_on(start_number(NULL, buffer, 0)), "cpu:0");
    assert_string_equal(ran_on(start_on(NULL, kernel_named("sum"), gb_range_auto(),
                                        GB_ARGS(gb_arg_buffer(buffer), gb_arg_buffer(total)))),
                        "sim:1");
    change("kernels", "[{id: 'n*', devices: [cuda]}]");
    change("fallback_to_cpu", "no");
    assert_fails(run_on(NULL, kernel_of(KERNEL_NUMBER), gb_range_1d(10),
                        GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(0))),
                 GB_ERROR_NO_DEVICE, "rule for 'n*'");
}

static void a_lower_pool_limit_gives_memory_back_and_loses_nothing(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const uint64_t automatic_bytes = pool_of("sim").limit_bytes;
    gb_buffer *buffers[4];
    for (uint32_t i = 0; i < COUNT_OF(buffers); i++) {
        buffers[i] = new_buffer(MIB);
        assert_ok(finish(start_number("sim", buffers[i], i)));
    }
    change("memory.pool_limit", "2MiB");
    assert_int_equal(pool_of("sim").limit_bytes, 2 * MIB);
    assert_in_range(sim_count(gpu, SIM_HELD_BYTES), 0, 2 * MIB);
    for (uint32_t i = 0; i < COUNT_OF(buffers); i++) {
        assert_numbered(buffers[i], i);
    }
    change("memory.pool_limit", "auto");
    assert_int_equal(pool_of("sim").limit_bytes, automatic_bytes);
    assert_string_equal(ran_on(start_number("sim", new_buffer(3 * MIB), 0)), "sim:0");
}

static void the_next_failure_follows_the_new_retry_keys(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "retry: {attempts: 1}");
    gb_buffer *buffer = new_buffer(4 * KIB);
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_TRANSIENT, 0, 2);
    assert_status(finish(start_number("sim", buffer, 1)), GB_ERROR_TRANSIENT);
    change("retry.attempts", "2");
    assert_ok(finish(start_number("sim", buffer, 2)));
    assert_int_equal(sim_count(gpu, SIM_FAULTS), 2);
}

static void work_done_while_recovery_was_off_is_lost_and_not_skipped(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *source = new_buffer_of(numbers_from(0, KIB), 4 * KIB);
    gb_buffer *target = new_buffer(4 * KIB);
    gb_buffer *later = new_buffer(4 * KIB);
    uint32_t *wanted = new_scratch(4 * KIB);
    for (uint32_t step = 0; step < 3; step++) {
        change("recovery.enabled", step == 1 ? "no" : "yes");
        assert_ok(finish(start_blend("sim", source, target, step)));
        blend_arrays(numbers_from(0, KIB), wanted, KIB, step);
    }
    assert_ok(finish(start_number(NULL, later, 9)));
    sim_lose(gpu);
    /* The runtime may have taken a checkpoint when recovery came back. */
    uint32_t *got = new_scratch(4 * KIB);
    const gb_status status = gb_buffer_read(target, 0, got, 4 * KIB);
    if (status == GB_OK) {
        assert_same_bytes(got, wanted, 4 * KIB);
    } else {
        assert_status(status, GB_ERROR_DATA_LOST);
    }
    assert_numbered(later, 9);
}

static gb_status launch_on_gpu(void *kernel, unsigned index)
{
    (void)index;
    return gb_launch(kernel, GB_DESC(gb_launch_desc, .range = gb_range_1d(1), .device = "sim"),
                     NULL, 0, NULL);
}

static void a_thread_that_is_pushed_back_notices_a_higher_limit(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "placement: {max_pending: 1}");
    gb_kernel *kernel = new_idle_kernel("idle");
    sim_hold(gpu, SIM_LAUNCH);
    assert_ok(launch_on_gpu(kernel, 0));
    test_thread *thread = thread_begin(launch_on_gpu, kernel);
    assert_status(gb_runtime_wait(runtime, 20000000), GB_NOT_READY);
    assert_false(thread_has_returned(thread));
    change("placement.max_pending", "2");
    assert_ok(thread_end(thread));
}

static void count_message(void *count, gb_log_level level, const char *component,
                          const char *message)
{
    (void)level;
    (void)component;
    atomic_fetch_add((atomic_int *)count, strstr(message, "a new policy is in force") != NULL);
}

static void log_levels_change_only_where_the_policy_does(void **state)
{
    (void)state;
    static atomic_int count;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse("backends: [cpu]", &policy));
    assert_ok(gb_runtime_create(
        GB_DESC(gb_runtime_desc, .policy = policy, .log = count_message, .log_user = &count),
        &runtime));
    gb_policy_destroy(policy);
    change("prefer_gpu", "no");
    assert_int_equal(count, 0);
    change("log.level", "info");
    assert_int_equal(count, 1);
    assert_ok(gb_log_set_level(runtime, "runtime", GB_LOG_OFF));
    change("log.components.memory", "debug");
    assert_int_equal(count, 1);
}

static void ignore(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    (void)self;
    (void)message;
    (void)reply;
}

static uint32_t capacity_of(gb_ring *ring)
{
    gb_ring_stats stats = {.struct_size = sizeof stats};
    assert_ok(gb_ring_get_stats(ring, &stats));
    return stats.queue_capacity;
}

static gb_status make_ring(gb_ring **ring)
{
    return gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "idle", .grid_size = 1), ring);
}

static void register_idle_type(void)
{
    assert_ok(gb_actor_type_register(
        runtime,
        GB_DESC(gb_actor_type_desc, .id = "idle", .state_bytes = 4,
                GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "ignore", .function = ignore)))));
}

static void ring_defaults_are_for_rings_made_afterwards(void **state)
{
    (void)state;
    assert_ok(try_start("rings: {queue_capacity: 64}"));
    register_idle_type();
    gb_ring *rings[2];
    assert_ok(make_ring(&rings[0]));
    change("rings.queue_capacity", "256");
    assert_ok(make_ring(&rings[1]));
    assert_int_equal(capacity_of(rings[0]), 64);
    assert_int_equal(capacity_of(rings[1]), 256);
}

enum { RACE_ROUNDS = 100, RACE_WORDS = 256 };

typedef struct race {
    gb_kernel *blend;
    gb_buffer *source;
    gb_buffer *target;
    gb_buffer *total;
} race;

/* The first two threads reload. No policy that they make leaves a launch without a device. */
static gb_status race_once(const race *work, unsigned index, unsigned round)
{
    static const char *const changes[][2] = {{"kernels", "[{id: '*', devices: ['sim:1']}]"},
                                             {"devices.exclude", "['sim:1']"},
                                             {"placement", "{max_pending: 2, max_concurrent: 1}"},
                                             {"recovery.enabled", "no"},
                                             {"kernels", "[{id: 's*', devices: [sim]}]"},
                                             {"devices.exclude", "['sim:0']"},
                                             {"placement", "{max_pending: 99, max_concurrent: 9}"},
                                             {"rings.queue_capacity", "16"},
                                             {"recovery.enabled", "yes"},
                                             {"kernels", "[]"}};
    if (index < 2) {
        const char *const *next = changes[(round + 3 * index) % COUNT_OF(changes)];
        return try_change(next[0], next[1]);
    }
    if (index == 2) {
        return gb_launch(
            work->blend, GB_DESC(gb_launch_desc, .range = gb_range_1d(RACE_WORDS)),
            GB_ARGS(gb_arg_buffer(work->source), gb_arg_buffer(work->target), gb_arg_u32(round)),
            NULL);
    }
    if (index == 3) {
        return gb_run(runtime, "sum", gb_range_auto(),
                      GB_ARGS(gb_arg_buffer(work->source), gb_arg_buffer(work->total)));
    }
    gb_ring *ring = NULL;
    const gb_status status = round % 10 == 0 ? make_ring(&ring) : GB_OK;
    return status == GB_OK ? gb_ring_destroy(ring) : status;
}

static gb_status run_race(void *work, unsigned index)
{
    gb_status status = GB_OK;
    for (unsigned round = 0; round < RACE_ROUNDS && status == GB_OK; round++) {
        status = race_once(work, index, round);
    }
    return status;
}

static void reloads_may_race_with_work_and_with_each_other(void **state)
{
    (void)state;
    add_gpu("sim", NULL);
    add_gpu("sim", NULL);
    start_ready("");
    register_idle_type();
    const uint32_t *numbers = numbers_from(1, RACE_WORDS);
    race work = {kernel_of(KERNEL_BLEND), new_buffer_of(numbers, RACE_WORDS * sizeof *numbers),
                 new_buffer(RACE_WORDS * sizeof *numbers), new_buffer(4)};
    assert_ok(threads_race(5, run_race, &work));
    uint32_t *wanted = new_scratch(RACE_WORDS * sizeof *wanted);
    for (unsigned round = 0; round < RACE_ROUNDS; round++) {
        blend_arrays(numbers, wanted, RACE_WORDS, round);
    }
    assert_holds(work.target, wanted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_key_that_is_not_fixed_is_taken),
        TEST(a_change_to_a_fixed_key_is_refused_by_name),
        TEST(the_file_is_read_again_and_a_bad_one_changes_nothing),
        TEST(keys_set_in_code_are_not_lost_to_the_file_unasked),
        TEST(an_excluded_device_gives_up_its_data_and_can_come_back),
        TEST(accepted_work_leaves_an_excluded_device_only_if_it_can),
        TEST(kernels_and_plans_follow_the_new_rules),
        TEST(a_lower_pool_limit_gives_memory_back_and_loses_nothing),
        TEST(the_next_failure_follows_the_new_retry_keys),
        TEST(work_done_while_recovery_was_off_is_lost_and_not_skipped),
        TEST(a_thread_that_is_pushed_back_notices_a_higher_limit),
        TEST(log_levels_change_only_where_the_policy_does),
        TEST(ring_defaults_are_for_rings_made_afterwards),
        TEST(reloads_may_race_with_work_and_with_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
