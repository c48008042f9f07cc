/* The public functions that define, remove and describe tenants. */
#include "runtime/runtime.h"

#include "memory/quota.h"
#include "policy/keys.h"

static gb_status check_desc(const gb_tenant_desc *desc)
{
    if (desc->name == NULL) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_tenant_desc.name is NULL");
    }
    if (gbi_tenant_name_check(desc->name, GB_ERROR_INVALID_ARGUMENT) != GB_OK) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_tenant_desc.name: %s", gb_last_error());
    }
    if (desc->weight == 0 || desc->weight > GB_MAX_TENANT_WEIGHT) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "tenant '%s': gb_tenant_desc.weight is %u; give a weight from 1 to %d",
                        desc->name, desc->weight, GB_MAX_TENANT_WEIGHT);
    }
    return gbi_priority_check(desc->priority, "gb_tenant_desc.priority");
}

static gb_status define(gb_runtime *runtime, const char *name, gbi_tenant_settings settings)
{
    gbi_tenant *tenant = NULL;
    GBI_TRY(gbi_tenancy_define(&runtime->sharing, name, settings));
    GBI_TRY(gbi_tenancy_find(&runtime->sharing, name, &tenant));
    gbi_quota_enforce(tenant);
    gbi_settle(&runtime->scheduler, NULL);
    return GB_OK;
}

gb_status gb_tenant_define(gb_runtime *runtime, const gb_tenant_desc *desc)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(desc);
    gb_tenant_desc given;
    GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_tenant_desc"));
    GBI_TRY(check_desc(&given));
    const gbi_tenant_settings settings = {.weight = given.weight,
                                          .priority = given.priority,
                                          .memory_quota_bytes = given.memory_quota_bytes,
                                          .max_queued = given.max_queued};
    gbi_enter(runtime);
    return gbi_leave(runtime, define(runtime, given.name, settings));
}

gb_status gb_tenant_remove(gb_runtime *runtime, const char *name)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(name);
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_tenancy_remove(&runtime->sharing, name));
}

static gb_status describe(const gbi_tenant *tenant, gb_tenant_info *info)
{
    gb_tenant_info ours = {.weight = tenant->weight,
                           .memory_quota_bytes = tenant->memory_quota_bytes,
                           .max_queued = tenant->max_queued,
                           .priority = tenant->priority,
                           .device_ns = tenant->device_ns,
                           .launches = tenant->launches,
                           .queued = tenant->queued,
                           .refusals = tenant->refusals};
    memcpy(ours.name, tenant->name, sizeof ours.name);
    for (size_t card = 0; card < GBI_MAX_DEVICES; card++) {
        ours.memory_bytes += tenant->held_bytes[card];
    }
    return gbi_struct_write(info, &ours, sizeof ours, "gb_tenant_info");
}

gb_status gb_tenant_get_info(gb_runtime *runtime, const char *name, gb_tenant_info *info)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(name);
    GBI_REQUIRE(info);
    gbi_tenant *tenant = NULL;
    gbi_enter(runtime);
    const gb_status status = gbi_tenancy_find(&runtime->sharing, name, &tenant);
    return gbi_leave(runtime, status == GB_OK ? describe(tenant, info) : status);
}

static gb_status count_tenants(gb_runtime *runtime, size_t *count)
{
    GBI_CHECK_RUNTIME(runtime);
    gbi_enter(runtime);
    *count = runtime->sharing.tenancy.count;
    return gbi_leave(runtime, GB_OK);
}

size_t gb_tenant_count(gb_runtime *runtime)
{
    size_t count = 0;
    return count_tenants(runtime, &count) == GB_OK ? count : 0;
}

gb_status gb_tenant_get_info_at(gb_runtime *runtime, size_t index, gb_tenant_info *info)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(info);
    const gbi_tenancy *tenancy = &runtime->sharing.tenancy;
    gbi_enter(runtime);
    return gbi_leave(runtime, index < tenancy->count
                                  ? describe(tenancy->tenants[index], info)
                                  : GBI_FAIL(GB_ERROR_NOT_FOUND,
                                             "there is no tenant %zu; the runtime has %zu", index,
                                             tenancy->count));
}

gb_status gb_tenant_get_memory(gb_device *device, const char *name, uint64_t *size_bytes)
{
    GBI_REQUIRE(size_bytes);
    *size_bytes = 0;
    GBI_CHECK_DEVICE(device);
    GBI_REQUIRE(name);
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_tenant *tenant = NULL;
    gbi_enter(runtime);
    const gb_status status = gbi_tenancy_find(&runtime->sharing, name, &tenant);
    if (status == GB_OK) {
        *size_bytes = tenant->held_bytes[device->card->index];
    }
    return gbi_leave(runtime, status);
}

const char *gb_priority_name(gb_priority priority)
{
    return priority >= GB_PRIORITY_BACKGROUND && priority <= GB_PRIORITY_URGENT
               ? gbi_priority_words[priority]
               : NULL;
}
