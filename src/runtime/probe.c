/* Checks a device with a small upload, kernel and download that the scheduler never sees. */
#include "runtime/probe.h"

#include "catalog/geometry.h"
#include "catalog/program.h"
#include "device/errand.h"
#include "device/quiet.h"
#include "kernels/elementwise/variants.h"

#include <stdlib.h>
#include <string.h>

enum { ITEMS = 1024, ARRAYS = 3, ARRAY_BYTES = ITEMS * sizeof(float) };

/* All that a batch can point to, since it is kept for ever if that batch never ends. */
typedef struct gbi_pulse {
    const gbi_monitor *monitor;
    gb_device *device;
    gb_kernel *kernel;
    gbi_lane lane;
    gb_memory memory;
    void *queue;
    bool has_memory;
    bool has_queue;
    bool spares_health;
    uint64_t batch_value;
    gb_value values[ARRAYS];
    uint64_t block[ARRAYS];
    gb_command command;
    float sent[ARRAYS][ITEMS];
    float received[ARRAYS][ITEMS];
} probe;

/* Its own copy of a built-in, which the application may have removed or replaced. */
static gb_status create_kernel(probe *run)
{
    gb_variant_desc natives[GBI_ELEMENTWISE_NATIVES];
    gbi_elementwise_natives(GBI_VECTOR_ADD, GBI_PATH_PORTABLE, natives);
    const gb_variant_desc *variants[GBI_ELEMENTWISE_NATIVES];
    const bool runs_by_id = gbi_runs_by_id(run->device);
    gb_kernel_desc desc = {.struct_size = sizeof desc,
                           .id = runs_by_id ? "vector-add" : "health-probe",
                           .signature = "const float *a, const float *b, out float *out",
                           .flags = GB_KERNEL_TRUSTED,
                           .variants = variants};
    for (size_t i = 0; i < GBI_COUNT(variants); i++) {
        variants[desc.variant_count++] = &natives[i];
    }
    bool is_private = false;
    return gbi_kernel_create(run->device->context, &desc, &run->kernel, &is_private);
}

static gb_status open_device(probe *run)
{
    gbi_lock(&run->device->open_lock);
    const gb_status status = gbi_device_open(run->device);
    gbi_unlock(&run->device->open_lock);
    return status;
}

static gb_status upload(probe *run)
{
    run->memory.size_bytes = sizeof run->sent;
    GBI_TRY(gbi_device_allocate(run->device, &run->memory));
    run->has_memory = true;
    /* Other numbers each time, so that what an earlier probe left there cannot pass. */
    const uint64_t salt = gbi_now_ns() / 1000 % 65536;
    for (size_t i = 0; i < ITEMS; i++) {
        run->sent[0][i] = (float)(salt + i);
        run->sent[1][i] = (float)(3 * i + 1);
        run->sent[2][i] = -1;
    }
    return gbi_lane_upload(&run->lane, &run->memory, 0, run->sent, sizeof run->sent);
}

static gb_status shape_command(probe *run, const gbi_program *program)
{
    for (size_t i = 0; i < ARRAYS; i++) {
        const uint64_t offset_bytes = i * ARRAY_BYTES;
        run->block[i] = run->memory.address != 0 ? run->memory.address + offset_bytes : 0;
        run->values[i] = (gb_value){(void *)(uintptr_t)run->block[i], ARRAY_BYTES,
                                    run->memory.handle, offset_bytes};
    }
    run->command.as.launch = (gb_launch_command){.kernel = program->loaded.kernel,
                                                 .args = run->values,
                                                 .block = run->block,
                                                 .grid = {.size = {ITEMS, 1, 1}, .dimensions = 1}};
    return gbi_geometry_fit(program, (const uint32_t[3]){0}, &run->command.as.launch);
}

static gb_status check_remote(probe *run)
{
    gb_device *device = run->device;
    gbi_lock(&device->context->lock);
    const gb_status status = device->remote.is_given_up ? gbi_failure_raise(device->loss) : GB_OK;
    gbi_unlock(&device->context->lock);
    if (status != GB_OK) {
        gbi_hooks(device)->abandon(run->queue);
    }
    return status;
}

static gb_status launch(probe *run)
{
    gb_device *device = run->device;
    const gb_backend *hooks = gbi_hooks(device);
    if (gbi_is_cpu(device)) {
        return hooks->execute(device->desc.device, &run->command.as.launch);
    }
    if (!run->has_queue) {
        GBI_TRY(gbi_device_create_queue(device, GB_QUEUE_COMPUTE, 0, &run->queue));
        run->has_queue = true;
    }
    const gb_command *const commands[] = {&run->command};
    const gb_batch batch = {.struct_size = sizeof batch,
                            .value = ++run->batch_value,
                            .commands = commands,
                            .command_count = 1};
    size_t accepted = 0;
    const gb_status submitted = hooks->submit(run->queue, &batch, &accepted);
    if (submitted != GB_OK && accepted == 0) {
        return submitted;
    }
    const uint64_t since_ns = gbi_now_ns();
    gb_status status;
    while ((status = hooks->wait(run->queue, batch.value, GBI_ERRAND_SLICE_NS, NULL)) ==
           GB_NOT_READY) {
        /* A driver may finish compiling a kernel only at its first launch. */
        GBI_TRY(gbi_is_remote(device) ? check_remote(run)
                                      : gbi_errand_check(device, GBI_ERRAND_LOAD, since_ns));
    }
    GBI_TRY(status);
    if (gbi_is_remote(device) && hooks->command_outcome != NULL) {
        GBI_TRY(hooks->command_outcome(run->queue, batch.value, 0));
    }
    GBI_TRY(submitted);
    for (size_t i = 0; i < ITEMS; i++) {
        run->sent[2][i] = run->sent[0][i] + run->sent[1][i];
    }
    return GB_OK;
}

static gb_status download(probe *run)
{
    GBI_TRY(gbi_lane_download(&run->lane, &run->memory, 0, run->received, sizeof run->received));
    for (size_t array = 0; array < ARRAYS; array++) {
        for (size_t i = 0; i < ITEMS; i++) {
            if (run->received[array][i] != run->sent[array][i]) {
                return GBI_FAIL(GB_ERROR_DRIVER, "a probe's %s gave %g in place of %g",
                                array == ARRAYS - 1 ? "kernel" : "copy", run->received[array][i],
                                run->sent[array][i]);
            }
        }
    }
    return GB_OK;
}

static gb_status check_time(const probe *run)
{
    return gbi_monitor_is_hurried(run->monitor)
               ? GBI_FAIL(GB_ERROR_CANCELLED, "the runtime or the process is ending")
               : GB_OK;
}

/* Runs the step with the lock let go. */
static gb_status take_step(probe *run, gb_status (*step)(probe *run))
{
    GBI_TRY(check_time(run));
    gbi_unlock(&run->device->context->lock);
    gbi_forget_error();
    const gb_status status = step(run);
    gbi_lock(&run->device->context->lock);
    const bool is_loss = status == GB_ERROR_DEVICE_LOST || status == GB_ERROR_DEVICE_FAULT;
    return status == GB_OK || (run->spares_health && !is_loss)
               ? status
               : gbi_device_failed(run->device, status);
}

/* It is no failure if the device could never run this kernel, as for want of a compiler. */
static gb_status prepare(probe *run, bool *can_run)
{
    gb_device *device = run->device;
    *can_run = false;
    GBI_TRY(take_step(run, open_device));
    GBI_TRY(take_step(run, upload));
    GBI_TRY(take_step(run, create_kernel));
    GBI_TRY(gbi_kernel_add_program(run->kernel, device));
    gbi_program *program = run->kernel->programs[device->index];
    if (program == NULL) {
        gb_fail(GB_OK, "its backend has no variant of that");
        return GB_OK;
    }
    /* The CPU loads a C function as its program is added. */
    const gb_status status = run->kernel->loaded & device->bit ? GB_OK : gbi_program_load(program);
    if (status != GB_OK) {
        program->failure = gbi_failure_capture(status);
        return run->kernel->broken != 0 && status != GB_ERROR_COMPILE ? GB_OK : status;
    }
    *can_run = shape_command(run, program) == GB_OK &&
               gbi_geometry_slice_count(device, &run->command.as.launch) == 1;
    return GB_OK;
}

/* A device that cannot run the kernel is judged by its copies. */
static gb_status take_steps(probe *run)
{
    bool can_run = false;
    GBI_TRY(prepare(run, &can_run));
    GBI_TRY(can_run ? take_step(run, launch) : GB_OK);
    return take_step(run, download);
}

static void clean_up(probe *run)
{
    gb_device *device = run->device;
    if (run->has_queue) {
        gbi_device_destroy_queue(device, run->queue);
    }
    gbi_lane_finish(&run->lane);
    if (run->kernel != NULL) {
        gbi_kernel_destroy(run->kernel);
    }
    if (run->has_memory) {
        gbi_device_free(device, &run->memory);
    }
    (device->is_abandoned ? gbi_process_keep : free)(run);
}

static gb_status create(const gbi_monitor *monitor, gb_device *device, probe **run)
{
    *run = calloc(1, sizeof **run);
    if (*run == NULL) {
        return GBI_NO_MEMORY();
    }
    (*run)->monitor = monitor;
    (*run)->device = device;
    gbi_lane_init(&(*run)->lane, device);
    return GB_OK;
}

void gbi_pulse_end(gbi_pulse *pulse)
{
    if (pulse != NULL) {
        gbi_mutex *lock = &pulse->device->context->lock;
        gbi_unlock(lock);
        clean_up(pulse);
        gbi_lock(lock);
    }
}

gb_status gbi_device_probe(const gbi_monitor *monitor, gb_device *device)
{
    probe *run = NULL;
    GBI_TRY(create(monitor, device, &run));
    const gb_status status = take_steps(run);
    gbi_pulse_end(run);
    return status;
}

/* Its staging is far larger than all the rest. */
static gb_status empty_lane(probe *run)
{
    gbi_lane_finish(&run->lane);
    gbi_lane_init(&run->lane, run->device);
    return GB_OK;
}

gb_status gbi_pulse_begin(const gbi_monitor *monitor, gb_device *device, gbi_pulse **pulse)
{
    GBI_TRY(create(monitor, device, pulse));
    (*pulse)->spares_health = true;
    bool can_run = false;
    GBI_TRY(prepare(*pulse, &can_run));
    return can_run ? take_step(*pulse, empty_lane)
                   : GBI_FAIL(GB_ERROR_UNSUPPORTED, "it cannot run the built-in 'vector-add': %s",
                              gb_last_error());
}

gb_status gbi_pulse_launch(gbi_pulse *pulse)
{
    return take_step(pulse, launch);
}
