/* Random programs, checked against a model, on machines that die, drain and come back meanwhile.
 * REMOTE_SEEDS in the environment runs more of them. */
#include "schedule/remote/fixture.h"

#include "chaos/graph.h"
#include "support/random.h"

#include <stdlib.h>

enum { MACHINES = 3, STEPS = 48, USUAL_SEEDS = 24 };

static void strike(void *random, uint32_t step)
{
    (void)step;
    far_machine *machine = &site.machines[random_below(random, MACHINES)];
    switch (random_below(random, 16)) {
    case 0:
        bury(machine);
        break;
    case 1:
        machine->is_dead = true; /* a hook finds that out */
        break;
    case 2:
        announce(machine, .presence = GB_PRESENCE_DRAINING);
        break;
    case 3:
    case 4:
    case 5:
        if (machine->is_dead) {
            bury(machine);
            machine->is_dead = false;
        }
        announce(machine, .presence = GB_PRESENCE_SERVING);
        break;
    default:
        announce(machine, .backlog = random_below(random, 3),
                 .speed = 1 << random_below(random, 12),
                 .latency_ns = UINT64_C(100) << random_below(random, 12));
    }
}

static void results_are_those_of_a_run_with_no_fault(void **state)
{
    (void)state;
    static const char *const selectors[] = {"cluster", "cluster", "name:w0", "name:w1",
                                            "auto",    "cpu",     NULL};
    static const char *const tenants[] = {"ant", "bee", NULL};
    const char *seeds = getenv("REMOTE_SEEDS");
    const uint64_t seed_count = seeds != NULL ? strtoull(seeds, NULL, 10) : USUAL_SEEDS;
    uint64_t launches = 0;
    for (uint64_t seed = 0; seed < seed_count; seed++) {
        const bool shares = seed % 3 == 2;
        far_machine *machines =
            start_cluster(shares ? "{log: {level: off}, tenants: [{name: ant}, {name: bee}]}"
                                 : "log: {level: off}",
                          MACHINES);
        uint64_t random = random_state_for(seed);
        assert_ok(graph_run(runtime, &(graph_options){.seed = seed,
                                                      .steps = STEPS,
                                                      .selectors = selectors,
                                                      .is_public = true,
                                                      .is_trusted = true,
                                                      .has_functions = true,
                                                      .splits = true,
                                                      .may_fail = seed % 4 == 3,
                                                      .cancels = seed % 8 == 7,
                                                      .tenants = shares ? tenants : NULL,
                                                      .between_steps = strike,
                                                      .user = &random}));
        launches += machines[0].launches;
        cluster_teardown(NULL);
    }
    assert_true(launches > seed_count);
}

int run_random_tests(void)
{
    const struct CMUnitTest tests[] = {CLUSTER_TEST(results_are_those_of_a_run_with_no_fault)};
    return cmocka_run_group_tests_name("random", tests, NULL, NULL);
}
