/* A runtime's tenants. */
#include "share/sharing.h"

#include <stdlib.h>
#include <string.h>

void gbi_tenant_free(gbi_tenant *tenant)
{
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

static gbi_tenant *find(gbi_sharing *sharing, const char *name)
{
    GBI_LIST_EACH (link, &sharing->tenants) {
        gbi_tenant *tenant = GBI_CONTAINER(link, gbi_tenant, link);
        if (strcmp(tenant->name, name) == 0) {
            return tenant;
        }
    }
    return NULL;
}

gb_status gbi_owner_find(gbi_sharing *sharing, const char *name, gb_priority priority,
                         gbi_owner *owner)
{
    gbi_tenant *tenant = name != NULL ? find(sharing, name) : &sharing->default_tenant;
    if (tenant == NULL) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND, "there is no tenant '%s'", name);
    }
    priority = priority != GB_PRIORITY_DEFAULT ? priority : tenant->priority;
    priority = priority != GB_PRIORITY_DEFAULT ? priority : GB_PRIORITY_NORMAL;
    if (!tenant->is_default || priority != GB_PRIORITY_NORMAL) {
        gbi_sharing_turn_on(sharing);
    }
    *owner = (gbi_owner){tenant, priority};
    return GB_OK;
}
