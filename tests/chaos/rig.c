/* Draws a machine, a policy and faults from a seed, and runs a random graph there. */
#include "chaos/rig.h"

#include "support/check.h"
#include "support/random.h"
#include "support/threads.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_GPUS = 3, STEPS = 48 };

typedef struct rig {
    const rig_trial *trial;
    rig_tally *tally;
    uint64_t random;
    sim_backend *sim;
    sim_device *gpus[MOST_GPUS];
    size_t gpu_count;
    gb_policy *policy;
    bool is_trusted;
    bool is_patient; /* it retries more often than a step can fail */
    bool has_hangs;
    bool shares; /* it has tenants and priorities, and launches that are longer than a slice */
    gb_runtime *runtime;
    gb_status policy_status; /* cmocka cannot fail a test from a graph's thread */
    graph_options graphs[2]; /* which run at once, on buffers of their own */
    unsigned graph_count;
} rig;

static const char *const tenants[] = {"ant", "bee", "cow", NULL};

static uint32_t below(rig *self, uint64_t limit)
{
    return random_below(&self->random, limit);
}

static bool one_in(rig *self, uint64_t count)
{
    return below(self, count) == 0;
}

static void add_gpu(rig *self)
{
    sim_desc desc = {0};
    const uint32_t reach = below(self, 4);
    desc.staged = reach == 0;
    desc.addressable = reach == 1;
    desc.lacks = one_in(self, 4) ? GB_CAP_TIMESTAMPS | GB_CAP_COPY_OVERLAP : 0;
    /* A slow device has work in flight when a fault comes. */
    desc.paced = one_in(self, 2);
    desc.launch_latency_ns = UINT64_C(1000) << below(self, 7);
    desc.link_latency_ns = UINT64_C(1000) << below(self, 7);
    desc.card.max_local_size = 32;
    desc.card.max_groups[0] = one_in(self, 3) ? 3 : 0;
    desc.card.memory_bytes = one_in(self, 3) ? 2 * KIB << below(self, 3) : 64 * KIB;
    /* Garbage that a loss wrote under a copy by the host would be a data race. */
    desc.mess = desc.addressable || one_in(self, 2) ? SIM_RUNS_IN_PART : SIM_LEAVES_GARBAGE;
    desc.revives = !one_in(self, 4);
    if (self->shares) {
        /* A slice is then a group or a few. */
        desc.items_per_second = desc.paced ? 8000000 : 1000000;
        desc.card.compute_units = desc.card.lanes_per_unit = 1;
    }
    fprintf(self->trial->trace,
            "sim:%zu: staged %d, addressable %d, paced %d, sliced %d, %" PRIu64
            " bytes, mess %d, revives %d\n",
            self->gpu_count, desc.staged, desc.addressable, desc.paced, desc.card.max_groups[0] > 0,
            desc.card.memory_bytes, desc.mess, desc.revives);
    self->gpus[self->gpu_count++] = sim_add(self->sim, &desc);
}

static void set_one_of(rig *self, const char *key, const char *const *values, size_t count)
{
    const char *value = values[below(self, count)];
    const gb_status status = gb_policy_set(self->policy, key, value);
    self->policy_status = status != GB_OK ? status : self->policy_status;
    fprintf(self->trial->trace, "%s: %s\n", key, value);
}

#define SET(key, ...)                                                                              \
    set_one_of(self, key, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

/* The keys that may change while the runtime runs. */
static void draw_policy(rig *self)
{
    SET("placement.strategy", "earliest-finish", "round-robin", "least-queued");
    if (one_in(self, 3)) {
        /* No measured time cuts a sequence's launches apart, so they get recorded. */
        SET("placement.max_concurrent", "1024");
        SET("placement.window", "10s");
        SET("recovery.checkpoint_interval", "3600s");
    } else {
        SET("placement.max_concurrent", "1024", "1024", "4", "1");
        SET("placement.window", "20ms", "20ms", "50us");
        SET("recovery.checkpoint_interval", "auto", "auto", "1us", "20us", "300us");
    }
    SET("retry.backoff", "0s", "1us", "50us");
    SET("health.failure_threshold", "5", "2", "1000");
    SET("health.probe_interval", "1ms", "1ms", "3600s");
    if (self->is_patient) {
        SET("retry.attempts", "100");
    } else {
        SET("retry.attempts", "1", "2", "3");
    }
    if (self->has_hangs) {
        /* On a slow machine this also gives up on healthy devices, which is one more loss. */
        SET("health.hang_time", "20ms");
    }
    if (self->shares) {
        SET("sharing.preempt", "auto", "auto", "always", "always", "never");
        /* Below 100%, background work rests after each turn on a device that has no sensor. */
        const char *threshold = one_in(self, 12) ? "50%" : "100%";
        SET("sharing.busy_threshold", threshold);
        SET("sharing.max_rest", "1ms");
        SET("sharing.load_interval", "20ms");
        SET("sharing.slice", "10us", "10us", "100us");
        SET("sharing.least_share", "0%", "5%", "20%");
    }
    if (self->trial->mode == RIG_HOSTILE) {
        SET("recovery.enabled", "true", "true", "false");
        SET("recovery.journal_limit", "auto", "auto", "0", "1KiB", "8KiB");
        SET("retry.other_devices", "true", "true", "false");
        SET("fallback_to_cpu", "true", "true", "true", "false");
    }
}

/* Bytes can be read only from where they are, so a copy has no other device to go on to. */
static bool can_fail(const rig *self, sim_step step)
{
    const bool stops_copies = step == SIM_COPY || step == SIM_SUBMIT_COPY || step == SIM_WAIT ||
                              step == SIM_ALLOCATE_HOST || step == SIM_CREATE_QUEUE;
    return step != SIM_FREE &&
           (!stops_copies || self->is_patient || self->trial->mode == RIG_HOSTILE);
}

static void arm(rig *self, size_t gpu, sim_step step)
{
    const bool is_rare = step <= SIM_LOAD || step >= SIM_ALLOCATE_HOST;
    sim_odds odds = {.seed = random_next(&self->random)};
    odds.one_in = (is_rare ? 1U : 3U) << below(self, 4);
    odds.most = 1 + below(self, 4);
    /* These make a suspect of a kernel that is not trusted, and the CPU is then closed to it. */
    const bool may_blame = self->is_trusted || self->trial->mode == RIG_HOSTILE;
    size_t count = 0;
    if (can_fail(self, step) && !one_in(self, 8)) {
        const bool takes_memory = is_rare || step == SIM_SUBMIT;
        odds.statuses[count++] = GB_ERROR_TRANSIENT;
        odds.statuses[count++] = GB_ERROR_DRIVER;
        if (takes_memory || may_blame) {
            odds.statuses[count++] = takes_memory ? GB_ERROR_OUT_OF_MEMORY : GB_ERROR_TIMEOUT;
        }
    }
    if (count == 0 || one_in(self, 6)) {
        odds.statuses[count++] =
            may_blame && one_in(self, 2) ? GB_ERROR_DEVICE_FAULT : GB_ERROR_DEVICE_LOST;
    }
    if (self->has_hangs && (step == SIM_LAUNCH || step == SIM_COPY || step == SIM_WAIT)) {
        odds.statuses[count++] = SIM_HANG;
    }
    fprintf(self->trial->trace, "sim:%zu fails step %d once in %u, %" PRIu64 " times at most\n",
            gpu, step, odds.one_in, odds.most);
    sim_fail_randomly(self->gpus[gpu], step, &odds);
}

static void define_tenant(rig *self, const char *name)
{
    const bool has_limits = self->trial->mode == RIG_HOSTILE && one_in(self, 4);
    gb_tenant_desc desc = {.struct_size = sizeof desc, .name = name};
    desc.weight = 1U << below(self, 12);
    desc.priority = below(self, GB_PRIORITY_URGENT + 1);
    desc.memory_quota_bytes = has_limits ? 2 * KIB << below(self, 4) : 0;
    desc.max_queued = has_limits ? below(self, 12) : 0;
    fprintf(self->trial->trace, "%s: weight %u, priority %d, quota %" PRIu64 ", max_queued %u\n",
            name, desc.weight, desc.priority, desc.memory_quota_bytes, desc.max_queued);
    const gb_status status = gb_tenant_define(self->runtime, &desc);
    self->policy_status = status != GB_OK ? status : self->policy_status;
}

/* A tenant is removed only while no other graph could name it. Its launches go on. */
static void change_a_tenant(rig *self)
{
    const char *name = tenants[below(self, COUNT_OF(tenants) - 1)];
    if (self->graph_count == 1 && one_in(self, 2)) {
        fprintf(self->trial->trace, "%s is removed\n", name);
        const gb_status status = gb_tenant_remove(self->runtime, name);
        self->policy_status = status != GB_OK ? status : self->policy_status;
    }
    define_tenant(self, name);
}

static void strike(void *user, uint32_t step)
{
    rig *self = user;
    if (self->shares && one_in(self, 16)) {
        change_a_tenant(self);
    }
    const size_t gpu = one_in(self, 3) ? 0 : below(self, self->gpu_count);
    if (self->trial->mode == RIG_CALM) {
        return;
    }
    for (uint32_t count = step == 0 ? 3 : one_in(self, 4); count > 0; count--) {
        const sim_step where = below(self, SIM_STEP_COUNT);
        arm(self, gpu, where != SIM_FREE ? where : SIM_LAUNCH);
    }
    if (one_in(self, STEPS)) {
        fprintf(self->trial->trace, "sim:%zu is lost\n", gpu);
        sim_lose(self->gpus[gpu]);
    }
    if (self->has_hangs && one_in(self, STEPS)) {
        fprintf(self->trial->trace, "sim:%zu hangs\n", gpu);
        sim_hang(self->gpus[gpu], false);
    } else if (self->has_hangs && one_in(self, 4)) {
        fprintf(self->trial->trace, "sim:%zu goes on, if it hung\n", gpu);
        sim_resume(self->gpus[gpu]);
    }
    if (one_in(self, 2 * STEPS)) {
        draw_policy(self);
        const gb_status status = gb_runtime_set_policy(self->runtime, self->policy);
        self->policy_status = status != GB_OK ? status : self->policy_status;
    }
}

static void take_log(void *user, gb_log_level level, const char *component, const char *message)
{
    rig *self = user;
    fprintf(self->trial->trace, "    %s %s: %s\n", gb_log_level_name(level), component, message);
    self->tally->checkpoints += strstr(message, "took a checkpoint") != NULL;
    self->tally->replays += strstr(message, "replaying") != NULL;
}

static void count_faults(rig *self)
{
    for (size_t i = 0; i < self->gpu_count; i++) {
        for (sim_step step = 0; step < SIM_STEP_COUNT; step++) {
            self->tally->faults[step] += sim_faults_at(self->gpus[i], step);
        }
        self->tally->losses += sim_count(self->gpus[i], SIM_LOSSES);
        self->tally->hangs += sim_count(self->gpus[i], SIM_HANGS);
        self->tally->revivals += sim_count(self->gpus[i], SIM_REVIVALS);
    }
}

static void count_shared_launches(rig *self)
{
    gb_tenant_info info = {.struct_size = sizeof info};
    for (size_t i = 0; self->shares && tenants[i] != NULL; i++) {
        assert_ok(gb_tenant_get_info(self->runtime, tenants[i], &info));
        self->tally->shared_launches += info.launches;
    }
}

static void draw_graphs(rig *self)
{
    static const char *const selectors[][8] = {
        {"auto", "gpu", "gpu", "sim:0", "sim:0", "sim:1", "cpu"},
        {"sim:0", "sim:0", "sim:0", "sim:0", "sim:1"},
        {"gpu", "gpu", "auto"}};
    graph_options *first = &self->graphs[0];
    *first = (graph_options){.seed = self->trial->seed,
                             .steps = STEPS,
                             .skipped = self->trial->skipped,
                             .selectors = selectors[below(self, COUNT_OF(selectors))],
                             .is_trusted = self->is_trusted,
                             .has_functions = true,
                             .may_fail = self->trial->mode == RIG_HOSTILE,
                             .tenants = self->shares ? tenants : NULL,
                             .trace = self->trial->trace};
    first->splits = one_in(self, 2);
    first->cancels = first->may_fail && one_in(self, 2);
    self->graphs[1] = *first;
    self->graphs[1].seed = ~first->seed;
    first->between_steps = strike;
    first->user = self;
}

static gb_status run_graph(void *user, unsigned index)
{
    rig *self = user;
    return graph_run(self->runtime, &self->graphs[index]);
}

static void start(rig *self)
{
    assert_ok(gb_policy_parse("{backends: [sim, cpu], cache: {enabled: false}, cpu: {spin: 0s},"
                              " placement: {remember: false}, retry: {max_backoff: 200us},"
                              " log: {level: debug, components: {catalog: warn}}}",
                              &self->policy));
    SET("cpu.threads", "1", "2");
    char ledger[32];
    snprintf(ledger, sizeof ledger, "chaos-%d", (int)getpid());
    const bool has_ledger = self->shares && one_in(self, 4);
    if (has_ledger) {
        SET("sharing.ledger.name", ledger);
    }
    draw_policy(self);
    assert_ok(gb_runtime_create(
        GB_DESC(gb_runtime_desc, .policy = self->policy, .log = take_log, .log_user = self,
                .backends = (const gb_backend *[]){sim_table(self->sim)}, .backend_count = 1),
        &self->runtime));
    if (has_ledger) {
        char object[80];
        snprintf(object, sizeof object, "/gpubridge-u%u-%s", (unsigned)geteuid(), ledger);
        assert_int_equal(shm_unlink(object), 0);
    }
    for (size_t i = 0; self->shares && tenants[i] != NULL; i++) {
        define_tenant(self, tenants[i]);
    }
}

/* Whatever went wrong, each launch that failed is counted once by status and once by kernel. */
static void check_metrics(const rig *self)
{
    gb_metrics *metrics = NULL;
    double by_status = 0;
    double on_devices = 0;
    double elsewhere = 0;
    assert_ok(gb_metrics_collect(self->runtime, &metrics));
    assert_ok(gb_metrics_sum(metrics, "gpubridge_launch_failures_total", NULL, 0, &by_status));
    assert_ok(gb_metrics_sum(metrics, "gpubridge_kernel_failures_total", NULL, 0, &on_devices));
    assert_ok(gb_metrics_sum(metrics, "gpubridge_kernel_unstarted_total", NULL, 0, &elsewhere));
    gb_metrics_destroy(metrics);
    assert_true(by_status == on_devices + elsewhere);
}

gb_status rig_run(const rig_trial *trial, rig_tally *tally)
{
    rig self = {.trial = trial, .tally = tally, .sim = sim_create("sim")};
    self.random = random_state_for(trial->seed * 3 + trial->mode);
    self.shares = trial->seed % 3 == 2;
    self.has_hangs = one_in(&self, 12) && trial->mode != RIG_CALM;
    self.is_trusted = one_in(&self, 2) || (self.has_hangs && trial->mode == RIG_COVERED);
    self.is_patient = one_in(&self, 2);
    for (size_t count = 2 + below(&self, 2); count > 0; count--) {
        add_gpu(&self);
    }
    draw_graphs(&self);
    self.graphs[0].tally = &tally->graph;
    start(&self);

    self.graph_count = one_in(&self, 4) ? 2 : 1;
    const gb_status status = threads_race(self.graph_count, run_graph, &self);
    char sentence[1024];
    snprintf(sentence, sizeof sentence, "%s", gb_last_error());
    count_shared_launches(&self);
    check_metrics(&self);
    const gb_status ending = gb_runtime_destroy(self.runtime);
    count_faults(&self);
    sim_destroy(self.sim);
    gb_policy_destroy(self.policy);
    assert_ok(self.policy_status);
    return status == GB_OK ? ending : gb_fail(status, "%s", sentence);
}
