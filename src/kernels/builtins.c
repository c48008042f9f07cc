/* Registers each family's built-ins, through the public API, and starts their plans. */
#include "kernels/builtins.h"

#include "catalog/kernel.h"
#include "kernels/library.h"
#include "share/sharing.h"

#include <stdlib.h>
#include <string.h>

const gbi_element gbi_elements[GBI_ELEMENT_COUNT] = {
    {"", "float", "float", "uint", GBI_F32, 4, 4, true, true},
    {"/f64", "double", "double", "ulong", GBI_F64, 8, 8, true, true},
    {"/i32", "int", "long", "uint", GBI_I32, 4, 8, false, true},
    {"/u32", "uint", "ulong", "uint", GBI_U32, 4, 8, false, false},
    {"/i64", "long", "long", "ulong", GBI_I64, 8, 8, false, true},
    {"/u64", "ulong", "ulong", "ulong", GBI_U64, 8, 8, false, false},
};

const char *gbi_spell_signature(const char *pattern, const gbi_element *element,
                                char text[GBI_SIGNATURE_BYTES])
{
    if (pattern == NULL || element == NULL) {
        return pattern;
    }
    char *end = text;
    for (; *pattern != '\0' && end < text + GBI_SIGNATURE_BYTES - sizeof "double"; pattern++) {
        if (pattern[0] != '$' || pattern[1] == '\0') {
            *end++ = *pattern;
            continue;
        }
        pattern++;
        end = stpcpy(end, *pattern == 'W'   ? element->wide_name
                          : *pattern == 'U' ? element->bits_name
                                            : element->name);
    }
    *end = '\0';
    return text;
}

void *gbi_family_state(const gbi_library *library, const gbi_family *family)
{
    size_t index = 0;
    while (gbi_families[index] != NULL && gbi_families[index] != family) {
        index++;
    }
    return library->states[index];
}

static gb_status check_shape(void *user, gb_arg *args, gb_range *range)
{
    const gbi_builtin *builtin = user;
    return builtin->desc->shape(&(gbi_operands){builtin, args, range});
}

/* The device's fixed facts are read in place: gb_device_get_info would ask its driver for more. */
static gb_status start_plan(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    const gbi_builtin *builtin = user;
    gb_device *device = NULL;
    GBI_TRY(gb_plan_device(plan, &device));
    const gbi_planner planner = {
        .plan = plan,
        .builtin = builtin,
        .element = builtin->element,
        .cpu_path = builtin->cpu_path,
        .device = device,
        .wants_functions = (gbi_hooks(device)->variant_kinds & 1U << GB_VARIANT_C_FUNCTION) != 0,
        .kind = device->desc.kind,
        .backend = device->backend->name,
        .capabilities = device->desc.capabilities,
        .compute_units = device->desc.compute_units,
        .max_local_size = device->desc.max_local_size,
        .local_memory_bytes = device->desc.local_memory_bytes,
        .nothing = builtin->library->nothing,
    };
    return builtin->desc->plan(&planner, args, range);
}

bool gbi_plan_wants_short_pieces(const gbi_planner *planner)
{
    gbi_context *context = planner->device->context;
    gbi_lock(&context->lock);
    const bool slices = gbi_sharing_slices(context->sharing);
    gbi_unlock(&context->lock);
    return slices && gbi_is_cpu(planner->device);
}

size_t gbi_builtin_example(const gb_kernel *kernel, uint64_t count, gb_arg *args, gb_range *range)
{
    if (kernel->shape != check_shape) {
        return 0;
    }
    const gbi_builtin *builtin = kernel->user;
    for (uint32_t i = 0; i < kernel->signature.required_count; i++) {
        const gb_backend_param *param = &kernel->signature.params[i];
        const bool is_buffer = param->kind == GB_ARG_BUFFER;
        args[i] = (gb_arg){.kind = (uint16_t)param->kind,
                           .type = (uint16_t)(is_buffer ? GB_TYPE_BYTES : param->type),
                           .size_bytes = param->size_bytes * (is_buffer ? count : 1)};
    }
    *range = gb_range_auto();
    if (builtin->desc->example != NULL) {
        builtin->desc->example(builtin, count, args, range);
    }
    return kernel->signature.required_count;
}

static gb_status register_builtin(gbi_builtin *builtin)
{
    const gbi_builtin_desc *desc = builtin->desc;
    char id[GB_MAX_ID_LENGTH + 1];
    char signature[GBI_SIGNATURE_BYTES];
    stpcpy(stpcpy(id, desc->name), builtin->element->suffix);
    gb_kernel_desc kernel = {.struct_size = sizeof kernel,
                             .flags = GB_KERNEL_TRUSTED,
                             .id = id,
                             .signature =
                                 gbi_spell_signature(desc->signature, builtin->element, signature),
                             .summary = desc->summary,
                             .shape = check_shape,
                             .user = builtin};
    gb_variant_desc variants[GBI_MAX_VARIANTS];
    const gb_variant_desc *addresses[GBI_MAX_VARIANTS];
    if (desc->plan != NULL) {
        kernel.plan = start_plan;
        kernel.capabilities = builtin->element->index == GBI_F64 ? GB_CAP_FLOAT64 : 0;
    } else {
        kernel.variants = addresses;
        kernel.variant_count = desc->variants(builtin, variants);
        for (size_t i = 0; i < kernel.variant_count; i++) {
            variants[i].struct_size = sizeof variants[i];
            addresses[i] = &variants[i];
        }
    }
    GBI_TRY(gb_kernel_register(builtin->library->runtime, &kernel, &builtin->kernel));
    gb_kernel_info info = {.struct_size = sizeof info};
    GBI_TRY(gb_kernel_get_info(builtin->kernel, &info));
    builtin->id = info.id;
    return GB_OK;
}

static gb_status register_family(gbi_library *library, size_t index, gbi_cpu_path cpu_path)
{
    const gbi_family *family = gbi_families[index];
    if (family->state_bytes != 0) {
        library->states[index] = calloc(1, family->state_bytes);
        if (library->states[index] == NULL) {
            return GBI_NO_MEMORY();
        }
    }
    for (size_t i = 0; i < family->builtin_count; i++) {
        for (uint32_t rest = family->builtins[i].elements; rest != 0; rest &= rest - 1) {
            gbi_builtin *builtin = &library->builtins[library->builtin_count++];
            *builtin = (gbi_builtin){.desc = &family->builtins[i],
                                     .element = &gbi_elements[__builtin_ctz(rest)],
                                     .cpu_path = cpu_path,
                                     .state = library->states[index],
                                     .library = library};
            GBI_TRY(register_builtin(builtin));
        }
    }
    return GB_OK;
}

static size_t count_builtins(void)
{
    size_t count = 0;
    for (const gbi_family *const *family = gbi_families; *family != NULL; family++) {
        for (size_t i = 0; i < (*family)->builtin_count; i++) {
            count += (size_t)__builtin_popcount((*family)->builtins[i].elements);
        }
    }
    return count;
}

gb_status gbi_builtins_register(gb_runtime *runtime, uint64_t cpu_capabilities,
                                gbi_library **library)
{
    gbi_library *made = calloc(1, sizeof *made + count_builtins() * sizeof made->builtins[0]);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    *library = made;
    made->runtime = runtime;
    GBI_TRY(gb_buffer_create(runtime, 0, &made->nothing));
    const gbi_cpu_path cpu_path = cpu_capabilities & GB_CAP_AVX512 ? GBI_PATH_AVX512
                                  : cpu_capabilities & GB_CAP_AVX2 ? GBI_PATH_AVX2
                                                                   : GBI_PATH_PORTABLE;
    for (size_t i = 0; gbi_families[i] != NULL; i++) {
        GBI_TRY(register_family(made, i, cpu_path));
    }
    return GB_OK;
}

void gbi_builtins_free(gbi_library *library)
{
    if (library == NULL) {
        return;
    }
    for (size_t i = 0; gbi_families[i] != NULL; i++) {
        if (library->states[i] != NULL && gbi_families[i]->finish != NULL) {
            gbi_families[i]->finish(library->states[i]);
        }
        free(library->states[i]);
    }
    gbi_steps_free(library);
    free(library);
}
