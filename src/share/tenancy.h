/* A runtime's tenants by name, as the application and the policy define them. Under its lock. */
#ifndef GBI_SHARE_TENANCY_H
#define GBI_SHARE_TENANCY_H

#include "share/tenant.h"

typedef struct gbi_tenancy {
    /* In the byte order of their names, each with a reference. The default tenant is among them
     * once a policy has been followed. */
    gbi_tenant **tenants;
    size_t count;
    size_t capacity;
    gbi_tenant *usual; /* of work that names none */
    /* Whether memory is zeroed before it is reused. That is for good, from when a second tenant
     * comes about: a mapping names no tenant, so it cannot wait for that one's first launch. */
    bool scrubs;
} gbi_tenancy;

/* GB_ERROR_NOT_FOUND names the tenants that there are. It takes no reference. */
gb_status gbi_tenancy_find(const gbi_sharing *sharing, const char *name, gbi_tenant **tenant);

/* The name and the settings have been checked. */
gb_status gbi_tenancy_define(gbi_sharing *sharing, const char *name, gbi_tenant_settings settings);
gb_status gbi_tenancy_remove(gbi_sharing *sharing, const char *name);

/* Takes on the tenants of a policy that is about to be put in force. A failure changes nothing. */
gb_status gbi_tenancy_follow(gbi_sharing *sharing, const gb_policy *policy);

void gbi_tenancy_finish(gbi_sharing *sharing);

#endif
