/* What a policy says of tenants that no one key can check. */
#ifndef GBI_POLICY_TENANTS_H
#define GBI_POLICY_TENANTS_H

#include "policy/outline.h"

/* Refuses a name that is listed twice, and a `sharing.tenant` that is not listed. */
gb_status gbi_policy_check_tenants(const gbi_source *source, const gb_policy *policy);

#endif
