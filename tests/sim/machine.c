/* A fresh runtime for each test, on the CPU and whatever simulated GPUs the test adds. */
#include "sim/machine.h"

#include "support/folder.h"

#include <stdio.h>
#include <string.h>

static sim_backend *backends[4];
static size_t backend_count;
static sim_device *gpus[16];
static size_t gpu_count;

sim_backend *backend_named(const char *name)
{
    for (size_t i = 0; i < backend_count; i++) {
        if (strcmp(sim_table(backends[i])->name, name) == 0) {
            return backends[i];
        }
    }
    assert_null(runtime);
    sim_backend *made = sim_create(name);
    return backends[backend_count++] = made;
}

sim_device *add_gpu(const char *backend, const sim_desc *desc)
{
    assert_true(gpu_count < COUNT_OF(gpus));
    return gpus[gpu_count++] = sim_add(backend_named(backend), desc ? desc : &(sim_desc){0});
}

gb_status try_start(const char *policy)
{
    const gb_backend *tables[COUNT_OF(backends)];
    char names[256] = "[";
    size_t length = 1;
    for (size_t i = 0; i < backend_count; i++) {
        tables[i] = sim_table(backends[i]);
        length += (size_t)snprintf(names + length, sizeof names - length, "%s, ", tables[i]->name);
    }
    snprintf(names + length, sizeof names - length, "cpu]");
    gb_policy *parsed = NULL;
    assert_ok(gb_policy_parse(policy, &parsed));
    if (strstr(policy, "backends:") == NULL) {
        assert_ok(gb_policy_set(parsed, "backends", names));
    }
    /* Each of these would act on the time that a test happens to take, or on an earlier test. */
    static const char *const calm[][2] = {{"placement.remember", "false"},
                                          {"health.probe_interval", "86400s"},
                                          {"sharing.busy_threshold", "100%"},
                                          {"recovery.checkpoint_interval", "86400s"}};
    for (size_t i = 0; i < COUNT_OF(calm); i++) {
        if (strstr(policy, strchr(calm[i][0], '.') + 1) == NULL) {
            assert_ok(gb_policy_set(parsed, calm[i][0], calm[i][1]));
        }
    }
    const gb_status status =
        gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = parsed, .backends = tables,
                                  .backend_count = backend_count),
                          &runtime);
    gb_policy_destroy(parsed);
    return status;
}

void start_ready(const char *policy)
{
    assert_ok(try_start(policy));
    assert_ok(gb_kernel_prepare(kernel_of(KERNEL_NUMBER), NULL));
    assert_ok(gb_kernel_prepare(kernel_of(KERNEL_BLEND), NULL));
    for (size_t i = 0; i < gpu_count; i++) {
        sim_reset_counters(gpus[i]);
    }
}

sim_device *start_with_gpu(const sim_desc *desc, const char *policy)
{
    sim_device *gpu = add_gpu("sim", desc);
    start_ready(policy);
    return gpu;
}

static gb_status do_nothing(const gb_call *call)
{
    (void)call;
    return GB_OK;
}

gb_kernel *new_idle_kernel(const char *id)
{
    gb_kernel *kernel = register_function(id, NULL, do_nothing, NULL);
    assert_ok(gb_kernel_prepare(kernel, NULL));
    return kernel;
}

void stop_machine(void)
{
    for (; gpu_count > 0; gpu_count--) {
        for (sim_step step = 0; step < SIM_STEP_COUNT; step++) {
            sim_release(gpus[gpu_count - 1], step);
        }
        sim_resume(gpus[gpu_count - 1]);
    }
    buffers_release_all();
    const gb_status status = gb_runtime_destroy(runtime);
    runtime = NULL;
    while (backend_count > 0) {
        sim_destroy(backends[--backend_count]);
    }
    assert_ok(status);
}

int machine_teardown(void **state)
{
    (void)state;
    stop_machine();
    test_folder_remove();
    scratch_free_all();
    return 0;
}
