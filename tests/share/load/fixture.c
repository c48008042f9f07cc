/* A made-up /proc and /sys, a stand-in for NVML, and a runtime whose readings are taken by hand. */
#include "share/load/fixture.h"

#include "support/folder.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

mock_nvml *nvml;
gbi_system made_up;
sim_device *gpus[2];

static char *make_way(const char *path)
{
    char *whole = in_test_folder(path);
    for (char *slash = whole + strlen(test_folder()); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(whole, 0755);
        *slash = '/';
    }
    unlink(whole);
    return whole;
}

void put_file(const char *path, const char *text)
{
    make_way(path);
    write_test_file(path, text);
}

void put_link(const char *path, const char *target)
{
    assert_int_equal(symlink(target, make_way(path)), 0);
}

void put_client(const char *process, int descriptor, int id, const char *engines)
{
    put_link(formatted("proc/%s/fd/%d", process, descriptor), "/dev/dri/renderD128");
    put_file(
        formatted("proc/%s/fdinfo/%d", process, descriptor),
        formatted("pos:\t0\nflags:\t02100002\ndrm-client-id:\t%d\ndrm-pdev:\t0000:0%d:00.0\n%s", id,
                  id < 100 ? 3 : 4, engines));
}

const char *engine(const char *name, uint64_t busy_ms)
{
    return formatted("drm-engine-%s:\t%" PRIu64 "000000 ns\n", name, busy_ms);
}

void enter_container(void)
{
    put_link("proc/self/ns/pid", "pid:[4026532201]");
}

int load_setup(void **state)
{
    (void)state;
    void *library = NULL;
    assert_ok(gbi_library_open(MOCK_NVML, &library));
    nvml = dlsym(library, "mock_nvml_state");
    *nvml = (mock_nvml){
        .cards = {{.uuid = "GPU-ab000000-0000-0000-0000-000000000000", .address = "0000:01:00.0"},
                  {.address = "0000:02:00.0"}}};
    made_up = (gbi_system){
        .root = test_folder(), .nvml_library = MOCK_NVML, .model.has_processors = true};
    CPU_SET(0, made_up.model.processors);
    CPU_SET(2, made_up.model.processors);
    umask(022);
    put_link("proc/self/ns/pid", "pid:[4026531836]");
    return 0;
}

int load_teardown(void **state)
{
    nvml->is_hung = false;
    stop_machine();
    assert_int_equal(nvml->users, 0);
    return machine_teardown(state);
}

void set_sharing(const char *key, const char *value)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, formatted("sharing.%s", key), value));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
}

void start_metered(const char *sharing)
{
    gpus[0] = add_gpu("sim", &(sim_desc){.card.uuid = {0xab}});
    gpus[1] = add_gpu("sim", &(sim_desc){.card = {.has_pci = true, .pci = {0, 2, 0, 0}}});
    start_ready(formatted("sharing: {load_interval: 1h, %s}", sharing));
    gbi_enter(runtime);
    runtime->meter.system.root = made_up.root;
    runtime->meter.system.nvml_library = made_up.nvml_library;
    gbi_leave(runtime, GB_OK);
    set_sharing("busy_threshold", "auto");
}

void set_use(unsigned gpu, unsigned own_percent, unsigned outside_percent)
{
    mock_card *card = &nvml->cards[gpu];
    card->percent = own_percent + outside_percent;
    card->processes[0] = (mock_process){.pid = gbi_process_id(), .percent = own_percent};
    card->processes[1] = (mock_process){.pid = gbi_process_id() + 1, .percent = outside_percent};
}

gb_device_load load_of(const char *selector)
{
    gb_device_load load = {.struct_size = sizeof load};
    assert_ok(gb_device_get_load(device_of(selector), PATIENCE_NS, &load));
    return load;
}

gb_device_load read_again(const char *selector)
{
    load_of(selector);
    gbi_gauge *gauge = &runtime->meter.gauges[device_of(selector)->card->index];
    gbi_enter(runtime);
    const uint64_t rounds = gauge->rounds;
    assert_ok(gbi_leave(
        runtime, gbi_alarm_set(&runtime->context.alarms, &gauge->alarm, 0, gauge->alarm.ring)));
    await_locked(gauge->rounds > rounds);
    return load_of(selector);
}
