/* Gives the command a machine to watch: a card that the stand-in for NVML knows, one with no
 * sensor, and a ledger whose members use them at steady rates. It is linked with the command's own
 * objects.
 */
#include "share/load/mock_nvml.h"
#include "sim/sim.h"

#include <gpubridge/gpubridge.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static sim_backend *sim;
static sim_device *cards[2];

gb_status __real_gb_runtime_create(const gb_runtime_desc *desc, gb_runtime **runtime);
gb_status __wrap_gb_runtime_create(const gb_runtime_desc *desc, gb_runtime **runtime);
gb_status __real_gb_runtime_destroy(gb_runtime *runtime);
gb_status __wrap_gb_runtime_destroy(gb_runtime *runtime);
gb_status __wrap_gb_ledger_peek(gb_runtime *runtime, const gb_policy *policy,
                                void (*visit)(void *user, const gb_ledger_entry *entry),
                                void *user);

gb_status __wrap_gb_runtime_create(const gb_runtime_desc *desc, gb_runtime **runtime)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    mock_nvml *nvml = library != NULL ? dlsym(library, "mock_nvml_state") : NULL;
    if (nvml == NULL) {
        return gb_fail(GB_ERROR_SYSTEM, "the stand-in for NVML is not on the library path");
    }
    nvml->cards[0] = (mock_card){.uuid = "GPU-ab000000-0000-0000-0000-000000000000",
                                 .percent = 70,
                                 .processes = {{.pid = 5000001, .percent = 65}},
                                 .compute_users = {{5000001, 3 << 29}, {5000002, 1 << 20}}};
    sim = sim_create("sim");
    cards[0] = sim_add(sim, &(sim_desc){.card = {.name = "Sensed", .uuid = {0xab}}});
    cards[1] = sim_add(sim, &(sim_desc){.card.name = "Un\033[2Jsensed"});
    const gb_backend *table = sim_table(sim);
    gb_runtime_desc extended = *desc;
    extended.backends = &table;
    extended.backend_count = 1;
    return __real_gb_runtime_create(&extended, runtime);
}

gb_status __wrap_gb_runtime_destroy(gb_runtime *runtime)
{
    const gb_status status = __real_gb_runtime_destroy(runtime);
    const uint64_t opens = sim_count(cards[0], SIM_OPENS) + sim_count(cards[1], SIM_OPENS);
    sim_destroy(sim);
    return opens == 0 ? status : gb_fail(GB_ERROR_SYSTEM, "a card was opened");
}

/* The nth uses n tenths of a card, or of a core. The last is on a card that is out of reach. */
gb_status __wrap_gb_ledger_peek(gb_runtime *runtime, const gb_policy *policy,
                                void (*visit)(void *user, const gb_ledger_entry *entry), void *user)
{
    static const struct {
        const char *tenant;
        const char *device;
    } members[] = {
        {"\xe6\x8f\x8f\xe7\x94\xbb\xe6\x8f\x8f\xe7\x94\xbb\xe6\x8f\x8f\xe7\x94\xbb", "sim:0"},
        {"a\nb\033[31m\"\\", "sim:0"},
        {"\xff\xc2\x9b\xed\xa0\x80\xc0\xaf|\xe6\x8f", "sim:1"},
        {"e\xcc\x81\xe2\x80\x8f\xf0\x9f\x9a\x80", "cpu"},
        {"%s%n", "none"}};
    (void)policy;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t tenth_ns = (uint64_t)now.tv_sec * 100000000 + (uint64_t)now.tv_nsec / 10;
    for (uint32_t i = 0; i < sizeof members / sizeof members[0]; i++) {
        gb_ledger_entry entry = {.struct_size = sizeof entry,
                                 .member = i,
                                 .process_id = 101 + i,
                                 .program = "member",
                                 .device_ns = (i + 1) * tenth_ns,
                                 .memory_bytes = 5 << 20,
                                 .weight = 7,
                                 .priority = i == 0 ? GB_PRIORITY_LOW : GB_PRIORITY_DEFAULT,
                                 .is_waiting = i == 0};
        snprintf(entry.tenant, sizeof entry.tenant, "%s", members[i].tenant);
        (void)gb_device_find(runtime, members[i].device, &entry.device);
        visit(user, &entry);
    }
    return GB_OK;
}
