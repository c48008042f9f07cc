/* A tenant's end, and whom a piece of work is for. */
#include "share/sharing.h"

#include <stdlib.h>

void gbi_tenant_free(gbi_tenant *tenant)
{
    gbi_list_remove(&tenant->sharing->tenants, &tenant->link);
    gbi_flows_free(tenant);
    free(tenant);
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
