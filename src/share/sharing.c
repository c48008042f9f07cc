/* The beginning and end of a runtime's sharing, and its policy. */
#include "share/sharing.h"

#include "share/ledger/ledger.h"

_Thread_local bool gbi_thread_has_seat;

void gbi_sharing_init(gbi_sharing *sharing, gbi_context *context,
                      void (*settle)(gbi_sharing *sharing))
{
    sharing->context = context;
    sharing->settle = settle;
    context->sharing = sharing;
    sharing->default_tenant = (gbi_tenant){
        .sharing = sharing, .name = GB_DEFAULT_TENANT, .is_default = true, .weight = 1};
    gbi_list_append(&sharing->tenants, &sharing->default_tenant.link);
    sharing->tenancy.usual = &sharing->default_tenant;
    gbi_sharing_follow_policy(sharing);
}

void gbi_sharing_finish(gbi_sharing *sharing)
{
    gbi_ledger_leave(sharing);
    gbi_tenancy_finish(sharing);
}

void gbi_sharing_follow_policy(gbi_sharing *sharing)
{
    if (sharing->context->policy->sharing.preempt == GBI_PREEMPT_ALWAYS) {
        gbi_sharing_turn_on(sharing);
    }
}
