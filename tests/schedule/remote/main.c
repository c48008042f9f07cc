/* Devices on other machines: the fixture, and each group of tests. */
#include "schedule/remote/fixture.h"

#include "chaos/graph.h"

#include <stdio.h>
#include <time.h>

far_site site;

void teach(const char *id, test_kernel_index index)
{
    const gb_variant_desc variant = test_variant(index, GB_VARIANT_C_FUNCTION);
    assert_ok(gb_kernel_register(site.runtime,
                                 GB_DESC(gb_kernel_desc, .id = id,
                                         .signature = test_kernels[index].signature,
                                         GB_VARIANTS(&variant)),
                                 NULL));
}

void start_apart(const char *policy)
{
    gb_policy *alone = NULL;
    assert_ok(gb_policy_parse("{backends: [cpu], log: {level: error}}", &alone));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = alone), &site.runtime));
    gb_policy_destroy(alone);
    graph_teach(site.runtime);
    assert_ok(try_start(policy));
}

far_machine *start_cluster(const char *policy, unsigned machine_count)
{
    start_apart(policy);
    assert_ok(gb_runtime_add_backend(runtime, &far_backend, &site));
    for (unsigned i = 0; i < machine_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "w%u", i);
        assert_ok(far_add(&site, name, GB_DEVICE_CPU));
    }
    return site.machines;
}

gb_status try_news(far_machine *machine, gb_device_news news)
{
    news.struct_size = sizeof news;
    return site.host->update_device(site.host, machine, &news);
}

void bury(far_machine *machine)
{
    machine->is_dead = true;
    announce(machine, .presence = GB_PRESENCE_GONE, .reason = "its lease has ended");
}

void revive(far_machine *machine)
{
    gb_device *device = gb_device_get(runtime, (size_t)(machine - site.machines) + 1);
    machine->is_dead = machine->is_held = false;
    announce(machine, .presence = GB_PRESENCE_SERVING);
    await(info_of(device).usable);
}

void nap(unsigned naps, const char *condition)
{
    enum { NAP_NS = 200000 };
    if (naps > PATIENCE_NS / NAP_NS) {
        fail_test("it never came about that %s", condition);
    }
    nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

int cluster_teardown(void **state)
{
    for (size_t i = 0; i < site.machine_count; i++) {
        site.machines[i].is_held = false;
    }
    machine_teardown(state);
    assert_null(site.host);
    for (size_t i = 0; i < site.machine_count; i++) {
        assert_int_equal(site.machines[i].opens, site.machines[i].closes);
    }
    assert_ok(gb_runtime_destroy(site.runtime));
    site = (far_site){0};
    return 0;
}

int main(void)
{
    test_without_huge_pages();
    return run_joining_tests() + run_running_tests() + run_presence_tests() + run_random_tests() !=
           0;
}
