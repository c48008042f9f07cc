/* Random programs, checked against a model, on workers that stop and start meanwhile. REMOTE_SEEDS
 * in the environment runs more of them. */
#include "cluster/remote/rig.h"

#include "chaos/graph.h"
#include "sim/sim.h"
#include "support/random.h"

#include <stdlib.h>

enum { WORKERS = 2, STEPS = 48, USUAL_SEEDS = 5 };

/* The workers are in this process, and share a runtime. */
typedef struct site {
    rig client;
    gb_runtime *runtime;
    gb_worker *workers[WORKERS];
    sim_device *card; /* or NULL */
    uint64_t random;
} site;

static void start_worker(site *self, size_t index)
{
    static const char *const names[WORKERS] = {"w0", "w1"};
    assert_ok(
        gb_worker_start(self->client.cluster, self->runtime,
                        GB_DESC(gb_worker_desc, .flags = GB_WORKER_NO_ACTORS, .name = names[index],
                                .lease_ns = LONG_LEASE_MS * GBC_MILLISECOND),
                        &self->workers[index]));
}

/* A worker gets no time to drain, so what it holds is lost. */
static void strike(void *user, uint32_t step)
{
    (void)step;
    site *self = user;
    if (random_below(&self->random, 16) == 0) {
        const size_t index = random_below(&self->random, WORKERS);
        gb_worker_stop(self->workers[index], 0);
        start_worker(self, index);
    } else if (self->card && random_below(&self->random, 24) == 0) {
        sim_lose(self->card);
    }
}

static gb_runtime *runtime_with(sim_backend *sim, const char *settings)
{
    gb_policy *policy = NULL;
    gb_runtime *runtime = NULL;
    const gb_backend *table = sim_table(sim);
    assert_ok(gb_policy_parse(settings, &policy));
    assert_ok(gb_policy_set(policy, "backends", "[cpu]"));
    assert_ok(gb_policy_set(policy, "log.level", "off"));
    assert_ok(gb_policy_set(policy, "health.probe_interval", "1ms"));
    assert_ok(gb_runtime_create(
        GB_DESC(gb_runtime_desc, .policy = policy, .backends = &table, .backend_count = 1),
        &runtime));
    gb_policy_destroy(policy);
    return runtime;
}

/* Gives how many launches the workers ran. */
static uint64_t play(uint64_t seed)
{
    static const char *const selectors[] = {"cluster", "cluster", "name:w0", "name:w1",
                                            "auto",    "cpu",     NULL};
    /* The workers'. With the first they have no card. */
    static const char *const policies[] = {
        "", "kernels: [{id: '*', devices: [gpu]}]", "devices: {exclude: [cpu]}",
        "{devices: {exclude: [cpu]}, recovery: {enabled: false}}", "cpu: {threads: 1}"};
    sim_backend *sim = sim_create("sim");
    site self = {.random = random_state_for(seed)};
    const char *settings = policies[seed % COUNT_OF(policies)];
    if (*settings) {
        self.card = sim_add(sim, &(sim_desc){.revives = true, .mess = SIM_LEAVES_GARBAGE});
    }
    self.runtime = runtime_with(sim, settings);
    graph_teach(self.runtime);
    rig_start(&self.client);
    for (size_t i = 0; i < WORKERS; i++) {
        start_worker(&self, i);
    }
    assert_ok(gb_cluster_add_devices(self.client.cluster, self.client.runtime));
    gb_device *devices[] = {await_device(&self.client, "w0"), await_device(&self.client, "w1")};
    assert_ok(graph_run(self.client.runtime, &(graph_options){.seed = seed,
                                                              .steps = STEPS,
                                                              .selectors = selectors,
                                                              .is_public = true,
                                                              .is_trusted = true,
                                                              .splits = true,
                                                              .may_fail = seed % 4 == 3,
                                                              .cancels = seed % 8 == 7,
                                                              .between_steps = strike,
                                                              .user = &self}));
    const uint64_t launches = info_of(devices[0]).launches + info_of(devices[1]).launches;
    for (size_t i = 0; i < WORKERS; i++) {
        gb_worker_stop(self.workers[i], 0);
    }
    rig_end(&self.client);
    assert_ok(gb_runtime_destroy(self.runtime));
    sim_destroy(sim);
    return launches;
}

static void results_are_those_of_a_run_with_no_fault(void **state)
{
    (void)state;
    const char *seeds = getenv("REMOTE_SEEDS");
    const uint64_t seed_count = seeds ? strtoull(seeds, NULL, 10) : USUAL_SEEDS;
    uint64_t launches = 0;
    for (uint64_t seed = 0; seed < seed_count; seed++) {
        launches += play(seed);
    }
    assert_true(launches > 0);
}

int run_random(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_are_those_of_a_run_with_no_fault)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
