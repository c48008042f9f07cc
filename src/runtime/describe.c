/* The public functions that describe actor types, and give the layouts of kernels' parameters. */
#include "actor/type/describe.h"
#include "compiler/layout.h"
#include "runtime/runtime.h"

gb_status gb_kernel_get_param_layout(const gb_kernel *kernel, size_t index,
                                     const gb_layout **layout)
{
    GBI_CLEAR_RESULT(layout);
    GBI_CHECK_KERNEL(kernel);
    GBI_TRY(gb_kernel_get_param(kernel, index, GB_DESC(gb_param_info, .name = NULL)));
    if (kernel->unit != NULL) {
        *layout = gbi_param_layout(gbi_unit_kernel(kernel->unit, kernel->portable.index), index);
    }
    return GB_OK;
}

gb_status gb_actor_type_list(gb_runtime *runtime,
                             void (*visit)(void *user, const gb_actor_type_info *info), void *user)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(visit);
    const gbi_actor_type *type = NULL;
    while ((type = gbi_actor_type_after(&runtime->actor_types, &runtime->scheduler, type))) {
        const gb_actor_type_info info = gbi_actor_type_info(type);
        visit(user, &info);
    }
    return GB_OK;
}

gb_status gb_actor_type_get_info(gb_runtime *runtime, const char *id, gb_actor_type_info *info)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(id);
    GBI_REQUIRE(info);
    const gbi_actor_type *type = NULL;
    GBI_TRY(gbi_actor_type_find(&runtime->actor_types, &runtime->scheduler, id, &type));
    const gb_actor_type_info ours = gbi_actor_type_info(type);
    return gbi_struct_write(info, &ours, sizeof ours, "gb_actor_type_info");
}

gb_status gb_actor_type_get_handler(gb_runtime *runtime, const char *id, gb_kind kind,
                                    gb_handler_info *info)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(id);
    GBI_REQUIRE(info);
    const gbi_actor_type *type = NULL;
    GBI_TRY(gbi_actor_type_find(&runtime->actor_types, &runtime->scheduler, id, &type));
    if (kind >= type->handler_count) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "handler %u is out of range: '%s' has %u", kind,
                        type->id, type->handler_count);
    }
    const gb_handler_info ours = gbi_handler_info(type, kind);
    return gbi_struct_write(info, &ours, sizeof ours, "gb_handler_info");
}
