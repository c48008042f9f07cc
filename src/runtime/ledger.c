/* The public view of a ledger. */
#include "runtime/runtime.h"

#include "share/ledger/ledger.h"

gb_status gb_ledger_list(gb_runtime *runtime,
                         void (*visit)(void *user, const gb_ledger_entry *entry), void *user)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(visit);
    if (runtime->sharing.ledger == NULL) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND,
                        "this runtime has no ledger; name one in `sharing.ledger.name`");
    }
    gbi_ledger_list(runtime->sharing.ledger, &runtime->devices, visit, user);
    return GB_OK;
}

gb_status gb_ledger_peek(gb_runtime *runtime, const gb_policy *policy,
                         void (*visit)(void *user, const gb_ledger_entry *entry), void *user)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(policy);
    GBI_REQUIRE(visit);
    return gbi_ledger_peek(policy, runtime->sharing.ledger, &runtime->devices, visit, user);
}
