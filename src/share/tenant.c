/* What a tenant is charged for, and whom a piece of work is for. */
#include "share/ledger/ledger.h"
#include "share/sharing.h"

#include <inttypes.h>
#include <stdlib.h>

void gbi_tenant_free(gbi_tenant *tenant)
{
    gbi_list_remove(&tenant->sharing->tenants, &tenant->link);
    tenant->counters->device_ns += tenant->device_ns;
    tenant->counters->launches += tenant->launches;
    tenant->counters->refusals += tenant->refusals;
    gbi_flows_free(tenant);
    free(tenant);
}

gb_status gbi_tenant_charge(gbi_tenant *tenant, gbi_card *card, uint64_t size_bytes)
{
    uint64_t *held_bytes = &tenant->held_bytes[card->index];
    if (tenant->memory_quota_bytes != 0 && *held_bytes + size_bytes > tenant->memory_quota_bytes) {
        return GBI_FAIL(GB_ERROR_QUOTA,
                        "tenant '%s' holds %" PRIu64 " bytes on %s, and %" PRIu64
                        " more would pass its quota of %" PRIu64 " (`memory_quota`)",
                        tenant->name, *held_bytes, card->routes->selector, size_bytes,
                        tenant->memory_quota_bytes);
    }
    GBI_TRY(gbi_ledger_reserve(tenant, card, size_bytes,
                               tenant->memory_quota_bytes != 0 ? tenant->memory_quota_bytes
                                                               : UINT64_MAX));
    *held_bytes += size_bytes;
    return GB_OK;
}

void gbi_tenant_refund(gbi_tenant *tenant, gbi_card *card, uint64_t size_bytes)
{
    tenant->held_bytes[card->index] -= size_bytes;
    gbi_ledger_release(tenant, card, size_bytes);
    gbi_tenant_loosen(tenant, card);
}

gb_status gbi_tenant_check_queue(gbi_tenant *tenant)
{
    if (tenant->max_queued == 0 || tenant->queued < tenant->max_queued) {
        return GB_OK;
    }
    tenant->refusals++;
    return GBI_FAIL(GB_ERROR_QUOTA,
                    "tenant '%s' has %" PRIu64 " launches unfinished, and its limit is %" PRIu32
                    " (`max_queued`); try again when some have finished",
                    tenant->name, tenant->queued, tenant->max_queued);
}

gb_status gbi_priority_check(gb_priority priority, const char *what)
{
    if ((uint32_t)priority > GB_PRIORITY_URGENT) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "%s is %d, which is no gb_priority", what,
                        (int)priority);
    }
    return GB_OK;
}

gb_status gbi_owner_find(gbi_sharing *sharing, const char *name, gb_priority priority,
                         gbi_owner *owner)
{
    gbi_tenant *tenant = sharing->tenancy.usual;
    if (name != NULL) {
        GBI_TRY(gbi_tenancy_find(sharing, name, &tenant));
        sharing->tenancy.scrubs |= tenant != sharing->tenancy.usual;
    }
    priority = priority != GB_PRIORITY_DEFAULT ? priority : tenant->priority;
    priority =
        priority != GB_PRIORITY_DEFAULT ? priority : sharing->context->policy->sharing.priority;
    priority = priority != GB_PRIORITY_DEFAULT ? priority : GB_PRIORITY_NORMAL;
    if (!tenant->is_default || priority != GB_PRIORITY_NORMAL) {
        gbi_sharing_turn_on(sharing);
    }
    *owner = (gbi_owner){tenant, priority};
    return GB_OK;
}
