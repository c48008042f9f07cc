/* The public functions on the catalog and its kernels. */
#include "runtime/launch.h"

#include "catalog/program.h"
#include "schedule/loader.h"
#include "schedule/placement.h"

static gb_status check_kernel(const gb_kernel *kernel)
{
    GBI_CHECK_KERNEL(kernel);
    return GB_OK;
}

static gb_status admit(gb_runtime *runtime, gb_kernel *kernel, bool is_private, bool has_handle)
{
    if (is_private && !has_handle) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "only its handle reaches a private kernel, so `kernel` cannot be NULL");
    }
    GBI_TRY(gbi_kernel_check_runnable(kernel, &runtime->devices));
    return gbi_catalog_add(&runtime->catalog, kernel, is_private);
}

gb_status gb_kernel_register(gb_runtime *runtime, const gb_kernel_desc *desc, gb_kernel **kernel)
{
    if (kernel != NULL) {
        *kernel = NULL;
    }
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(desc);
    gb_kernel *made = NULL;
    bool is_private = false;
    GBI_TRY(gbi_kernel_create(&runtime->context, desc, &made, &is_private));
    gbi_enter(runtime);
    const gb_status status = admit(runtime, made, is_private, kernel != NULL);
    if (status != GB_OK) {
        gbi_leave(runtime, GB_OK);
        made->release_user = NULL;
        gbi_kernel_destroy(made);
        return status;
    }
    if (kernel != NULL) {
        made->handles++;
        *kernel = made;
    } else {
        gbi_kernel_release(made);
    }
    return gbi_leave(runtime, GB_OK);
}

gb_status gb_kernel_register_source(gb_runtime *runtime, const char *id, const char *source)
{
    GBI_REQUIRE(source);
    return gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = id,
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_PORTABLE, .code = source))),
        NULL);
}

gb_status gb_kernel_find(gb_runtime *runtime, const char *id, gb_kernel **kernel)
{
    GBI_CLEAR_RESULT(kernel);
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(id);
    gbi_enter(runtime);
    const gb_status status = gbi_catalog_find(&runtime->catalog, id, kernel);
    if (status == GB_OK) {
        (*kernel)->references++;
        (*kernel)->handles++;
    }
    return gbi_leave(runtime, status);
}

gb_status gb_kernel_list(gb_runtime *runtime, void (*visit)(void *user, gb_kernel *kernel),
                         void *user)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(visit);
    gbi_enter(runtime);
    for (gb_kernel *kernel = gbi_catalog_after(&runtime->catalog, ""), *next; kernel != NULL;
         kernel = next) {
        kernel->references++;
        gbi_leave(runtime, GB_OK);
        visit(user, kernel);
        gbi_enter(runtime);
        next = gbi_catalog_after(&runtime->catalog, kernel->id);
        gbi_kernel_release(kernel);
    }
    gbi_catalog_sweep(&runtime->catalog);
    return gbi_leave(runtime, GB_OK);
}

gb_status gb_kernel_remove(gb_runtime *runtime, const char *id)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(id);
    gbi_enter(runtime);
    const gb_status status = gbi_catalog_remove(&runtime->catalog, id);
    if (status == GB_OK) {
        gbi_catalog_sweep(&runtime->catalog);
    }
    return gbi_leave(runtime, status);
}

static gb_status prepare(gb_runtime *runtime, gb_kernel *kernel, const char *selector)
{
    const gbi_target target = {.selector = selector};
    gbi_device_set allowed = 0;
    bool may_fall_back = false;
    GBI_TRY(gbi_allowed_devices(&runtime->scheduler, kernel, &target, &allowed, &may_fall_back));
    allowed |= may_fall_back ? GBI_CPU_BIT : 0;
    if ((allowed & kernel->runnable) == 0) {
        return gbi_explain_unrunnable(&runtime->scheduler, kernel, &target, allowed);
    }
    /* Launches take only the preferred route to a card, and another would cost a second context. */
    gbi_device_set routes = 0;
    for (uint32_t i = 0; i < runtime->devices.card_count; i++) {
        const gb_device *route =
            gbi_card_route(&runtime->devices.cards[i], allowed & kernel->runnable);
        routes |= route != NULL ? route->bit : 0;
    }
    const gbi_device_set by_id = routes & runtime->devices.by_id;
    const gbi_device_set own = routes & ~by_id;
    GBI_TRY(kernel->plan != NULL ? gbi_prepare_plan(kernel, selector, own)
                                 : gbi_load_and_wait(&runtime->scheduler, kernel, own));
    /* A device that does not know the ID is like one that it has no variant for. */
    const gb_status status = gbi_load_and_wait(&runtime->scheduler, kernel, by_id);
    return own != 0 || (kernel->loaded & by_id) != 0 ? GB_OK : status;
}

gb_status gb_kernel_prepare(gb_kernel *kernel, const char *selector)
{
    GBI_CHECK_KERNEL(kernel);
    gb_runtime *runtime = gbi_runtime_of(kernel->context);
    gbi_enter(runtime);
    return gbi_leave(runtime, prepare(runtime, kernel, selector));
}

gb_status gb_kernel_get_info(const gb_kernel *kernel, gb_kernel_info *info)
{
    GBI_CHECK_KERNEL(kernel);
    GBI_REQUIRE(info);
    gb_kernel_info ours = {.param_count = kernel->signature.count,
                           .id = kernel->id,
                           .signature = kernel->signature.text,
                           .summary = kernel->summary,
                           .has_own_range = kernel->has_own_range};
    for (size_t i = 0; i < kernel->variant_count; i++) {
        ours.variant_kinds |= 1U << kernel->variants[i]->kind;
    }
    return gbi_struct_write(info, &ours, sizeof ours, "gb_kernel_info");
}

bool gb_kernel_is_by_id(const gb_kernel *kernel)
{
    return check_kernel(kernel) == GB_OK && kernel->is_by_id;
}

gb_status gb_kernel_get_param(const gb_kernel *kernel, size_t index, gb_param_info *info)
{
    GBI_CHECK_KERNEL(kernel);
    GBI_REQUIRE(info);
    if (index >= kernel->signature.count) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "parameter %zu is out of range: '%s' has %u",
                        index, kernel->id, kernel->signature.count);
    }
    const gb_backend_param *param = &kernel->signature.params[index];
    const gb_param_info ours = {.kind = param->kind,
                                .name = param->name,
                                .type = param->type,
                                .lanes = param->lanes,
                                .size_bytes = param->size_bytes,
                                .access = param->access,
                                .is_optional = index >= kernel->signature.required_count};
    return gbi_struct_write(info, &ours, sizeof ours, "gb_param_info");
}

void gb_kernel_release(gb_kernel *kernel)
{
    if (kernel == NULL || check_kernel(kernel) != GB_OK) {
        return;
    }
    gb_runtime *runtime = gbi_runtime_of(kernel->context);
    gbi_enter(runtime);
    /* A handle released twice must not take the catalog's own reference with it. */
    if (kernel->handles != 0) {
        kernel->handles--;
        gbi_kernel_release(kernel);
        gbi_catalog_sweep(&runtime->catalog);
    }
    gbi_leave(runtime, GB_OK);
}
