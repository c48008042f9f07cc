/* Picks a kernel's variant for each device, and compiles and loads it there. */
#include "catalog/program.h"

#include "catalog/cache.h"
#include "catalog/catalog.h"
#include "device/quiet.h"

#include <stdlib.h>
#include <string.h>

bool gbi_device_takes(const gb_device *device, const gb_variant_desc *variant)
{
    const gbi_backend *backend = device->backend;
    const bool knows_kind = variant->kind == GB_VARIANT_PORTABLE
                                ? gbi_portable_kind_for(backend->hooks.variant_kinds) != 0
                                : (backend->hooks.variant_kinds & 1U << variant->kind) != 0;
    return knows_kind && (variant->capabilities & ~device->desc.capabilities) == 0 &&
           (variant->backend == NULL || strcmp(variant->backend, backend->name) == 0);
}

/* Moves `index` on to the first variant from there that the device takes; false if there is none.
 */
static bool find_variant(const gb_kernel *kernel, const gb_device *device, size_t *index)
{
    while (*index < kernel->variant_count && !gbi_device_takes(device, kernel->variants[*index])) {
        ++*index;
    }
    return *index < kernel->variant_count;
}

/* Whether loading it on the CPU takes no time, and so can be done under the lock. */
static bool needs_no_compiler(const gb_variant_desc *variant)
{
    return variant == NULL || gbi_variant_is_function(variant);
}

static gb_status compile_and_load(gbi_program *program)
{
    const gb_backend *hooks = gbi_hooks(program->device);
    program->loaded = (gb_backend_kernel){0};
    program->was_cached = false;
    if (needs_no_compiler(program->source.variant)) {
        return gbi_device_load(program->device, &program->source, NULL, 0, &program->loaded);
    }
    if (hooks->compile == NULL) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED, "the backend has no compiler");
    }
    return gbi_cached_load(program);
}

gb_status gbi_kernel_add_program(gb_kernel *kernel, gb_device *device)
{
    const bool runs_by_id = gbi_runs_by_id(device);
    size_t index = 0;
    const bool is_plan = kernel->plan != NULL;
    if (runs_by_id ? kernel->is_private
        : is_plan  ? (kernel->capabilities & ~device->desc.capabilities) != 0
                   : !find_variant(kernel, device, &index)) {
        return GB_OK;
    }
    const gb_variant_desc *variant = is_plan || runs_by_id ? NULL : kernel->variants[index];
    gbi_program *program = calloc(1, sizeof *program);
    if (program == NULL) {
        return GBI_NO_MEMORY();
    }
    program->kernel = kernel;
    program->device = device;
    program->variant_index = index;
    program->source = (gb_backend_source){.struct_size = sizeof program->source,
                                          .param_count = kernel->signature.count,
                                          .params = kernel->signature.params,
                                          .block_bytes = kernel->signature.block_bytes,
                                          .id = kernel->id,
                                          .variant = variant,
                                          .user = kernel->user,
                                          .signature = kernel->signature.text};
    if (!is_plan && gbi_is_cpu(device) && needs_no_compiler(variant)) {
        const gb_status status = compile_and_load(program);
        if (status != GB_OK) {
            free(program);
            return status;
        }
        kernel->loaded |= device->bit;
    }
    kernel->programs[device->index] = program;
    kernel->runnable |= device->bit;
    gbi_catalog_announce(program, GBI_PROGRAM_ADDED);
    return GB_OK;
}

gb_status gbi_kernel_survey(gb_kernel *kernel, const gbi_devices *devices)
{
    kernel->rule =
        kernel->is_private ? NULL : gbi_policy_rule_for(devices->context->policy, kernel->id);
    for (gbi_device_set rest = devices->usable & ~kernel->runnable; rest != 0; rest &= rest - 1) {
        GBI_TRY(gbi_kernel_add_program(kernel, devices->all[gbi_first_index(rest)]));
    }
    kernel->permitted = kernel->rule != NULL ? 0 : devices->automatic;
    for (size_t i = 0; kernel->rule != NULL && i < kernel->rule->devices.count; i++) {
        kernel->permitted |= gbi_devices_matching(devices, &kernel->rule->devices.items[i]);
    }
    /* Only the CPU makes the checks that debug mode asks for. */
    if (kernel->portable.is_debug && (kernel->permitted & kernel->runnable & GBI_CPU_BIT)) {
        kernel->permitted = GBI_CPU_BIT;
    }
    kernel->epoch = devices->epoch;
    return GB_OK;
}

gb_status gbi_kernel_check_runnable(const gb_kernel *kernel, const gbi_devices *devices)
{
    gb_device *cpu = devices->all[0];
    size_t index = 0;
    char compiler[GBI_SENTENCE_BYTES];
    if (!(devices->usable & GBI_CPU_BIT) || !find_variant(kernel, cpu, &index) ||
        needs_no_compiler(kernel->variants[index]) ||
        gbi_hooks(cpu)->describe_compiler(cpu->desc.device, GB_VARIANT_C_SOURCE, compiler,
                                          sizeof compiler) != GB_ERROR_UNSUPPORTED) {
        return GB_OK;
    }
    for (index++; find_variant(kernel, cpu, &index); index++) {
        if (needs_no_compiler(kernel->variants[index])) {
            return GB_OK;
        }
    }
    for (gbi_device_set rest = devices->usable & ~GBI_CPU_BIT; rest != 0; rest &= rest - 1) {
        const gb_device *device = devices->all[gbi_first_index(rest)];
        index = 0;
        if ((gbi_runs_by_id(device) && !kernel->is_private) ||
            (find_variant(kernel, device, &index) &&
             (kernel->variants[index]->kind != GB_VARIANT_PORTABLE ||
              (kernel->portable.capabilities & ~device->desc.capabilities) == 0))) {
            gbi_log(&kernel->context->logger, GBI_LOG_CATALOG, GB_LOG_WARN,
                    "'%s' cannot run on the CPU, though it can on %s: %s", kernel->id,
                    device->selector, gb_last_error());
            return GB_OK;
        }
    }
    return GBI_FAIL(GB_ERROR_NO_DEVICE, "no device can run '%s': %s", kernel->id, gb_last_error());
}

/* Other threads read the program's variant, so it changes only under the lock. */
static gb_status try_variant(gbi_program *program, size_t index)
{
    gb_kernel *kernel = program->kernel;
    const gb_device *device = program->device;
    gbi_mutex *lock = &kernel->context->lock;
    const gb_variant_desc *variant =
        program->source.variant != NULL ? kernel->variants[index] : NULL;
    gb_status status = GB_OK;
    gbi_forget_error();
    if (variant != NULL && variant->kind == GB_VARIANT_PORTABLE) {
        if (program->generated == NULL) {
            gbi_unlock(lock);
            status = gbi_portable_emit(&kernel->portable,
                                       gbi_portable_kind_for(gbi_hooks(device)->variant_kinds),
                                       device->desc.capabilities, &program->generated);
            gbi_lock(lock);
            GBI_TRY(status);
        }
        variant = program->generated;
    }
    program->source.variant = variant;
    program->variant_index = index;
    gbi_unlock(lock);
    status = compile_and_load(program);
    gbi_lock(lock);
    return status;
}

static void count_load(const gbi_program *program, gb_status status, uint64_t elapsed_ns)
{
    gbi_device_counters *counters = &program->device->counters;
    counters->load_ns += elapsed_ns;
    if (status != GB_OK) {
        counters->failed_loads++;
    } else if (program->was_cached) {
        counters->cache_hits++;
    } else if (!needs_no_compiler(program->source.variant)) {
        counters->compiles++;
    }
}

gb_status gbi_program_load(gbi_program *program)
{
    gb_kernel *kernel = program->kernel;
    gb_device *device = program->device;
    if (gbi_runs_in_steps(program)) {
        kernel->loaded |= device->bit; /* its steps are loaded as it comes to them */
        return GB_OK;
    }
    const uint64_t start_ns = gbi_now_ns();
    size_t index = program->variant_index;
    gb_status status = try_variant(program, index++);
    /* A backend may lack what one kind needs, as CUDA does a compiler, and take the next. */
    while (status == GB_ERROR_UNSUPPORTED && program->source.variant != NULL &&
           find_variant(kernel, device, &index)) {
        status = try_variant(program, index++);
    }
    count_load(program, status, gbi_now_ns() - start_ns);
    if (status == GB_OK) {
        kernel->loaded |= device->bit;
        gbi_catalog_announce(program, GBI_PROGRAM_LOADED);
        gbi_log(&kernel->context->logger, GBI_LOG_CATALOG, GB_LOG_INFO,
                "loaded '%s' on %s in %u ms", kernel->id, device->selector,
                (unsigned)((gbi_now_ns() - start_ns) / 1000000));
        return GB_OK;
    }
    status = gbi_device_failed(device, status);
    if (status == GB_ERROR_COMPILE || status == GB_ERROR_INVALID_ARGUMENT ||
        status == GB_ERROR_UNSUPPORTED || status == GB_ERROR_NOT_FOUND ||
        status == GB_ERROR_LIMIT || status == GB_ERROR_MISMATCH) {
        kernel->broken |= device->bit;
    }
    return status;
}

bool gbi_program_destroy(gbi_program *program)
{
    gb_device *device = program->device;
    const bool is_loaded = (program->kernel->loaded & device->bit) && !gbi_runs_in_steps(program);
    if (is_loaded) {
        gbi_device_unload(device, program->loaded.kernel);
    }
    if (device->has_leftovers && (is_loaded || program->failure != NULL)) {
        return false;
    }
    gbi_failure_release(program->failure);
    free(program->generated);
    free(program);
    return true;
}
