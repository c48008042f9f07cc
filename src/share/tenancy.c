/* Keeps a runtime's tenants by name, and settles between the application's word and the policy's.
 */
#include "share/sharing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES_SHOWN = 12 };

static const gbi_tenant_settings plain_settings = {.weight = 1};

/* Where `name` is, or where it belongs. */
static size_t place_of(const gbi_tenancy *tenancy, const char *name)
{
    size_t low = 0;
    for (size_t high = tenancy->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(tenancy->tenants[middle]->name, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static gbi_tenant *look_up(const gbi_tenancy *tenancy, const char *name)
{
    const size_t place = place_of(tenancy, name);
    return place < tenancy->count && strcmp(tenancy->tenants[place]->name, name) == 0
               ? tenancy->tenants[place]
               : NULL;
}

/* Of many tenants, it names those that sort nearest. */
static gb_status refuse_name(const gbi_tenancy *tenancy, const char *name)
{
    GBI_TRY(gbi_tenant_name_check(name, GB_ERROR_NOT_FOUND));
    char known[MOST_NAMES_SHOWN * (GB_MAX_TENANT_NAME + sizeof ", ''")] = "";
    const size_t shown = gbi_min(tenancy->count, MOST_NAMES_SHOWN);
    const size_t place = place_of(tenancy, name);
    const size_t first = gbi_min(place - gbi_min(place, shown / 2), tenancy->count - shown);
    for (size_t i = first; i < first + shown; i++) {
        const size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, "%s'%s'", i != first ? ", " : "",
                 tenancy->tenants[i]->name);
    }
    return GBI_FAIL(GB_ERROR_NOT_FOUND,
                    "there is no tenant '%s'; define it with gb_tenant_define or in the policy's "
                    "`tenants`, or name one of %s%s",
                    name, known, shown < tenancy->count ? ", ..." : "");
}

gb_status gbi_tenancy_find(const gbi_sharing *sharing, const char *name, gbi_tenant **tenant)
{
    *tenant = look_up(&sharing->tenancy, name);
    if (*tenant == NULL) {
        (void)refuse_name(&sharing->tenancy, name);
        return GB_ERROR_NOT_FOUND;
    }
    return GB_OK;
}

static gb_status make_room(gbi_tenancy *tenancy)
{
    if (tenancy->count == tenancy->capacity) {
        const size_t capacity = gbi_max(2 * tenancy->capacity, 8);
        gbi_tenant **tenants = realloc(tenancy->tenants, capacity * sizeof *tenants);
        if (tenants == NULL) {
            return GBI_NO_MEMORY();
        }
        tenancy->tenants = tenants;
        tenancy->capacity = capacity;
    }
    return GB_OK;
}

/* A new tenant is neither listed nor defined until the caller says which. */
static gb_status find_or_add(gbi_sharing *sharing, const char *name, gbi_tenant **found)
{
    gbi_tenancy *tenancy = &sharing->tenancy;
    *found = look_up(tenancy, name);
    if (*found != NULL) {
        return GB_OK;
    }
    GBI_TRY(make_room(tenancy));
    gbi_tenant *tenant = &sharing->default_tenant;
    if (strcmp(name, tenant->name) != 0) {
        tenant = calloc(1, sizeof *tenant);
        if (tenant == NULL) {
            return GBI_NO_MEMORY();
        }
        snprintf(tenant->name, sizeof tenant->name, "%s", name);
        tenant->sharing = sharing;
        tenant->references = 1;
        gbi_list_append(&sharing->tenants, &tenant->link);
    }
    tenant->counters = gbi_counters_of_tenant(&sharing->context->counters, name);
    const size_t place = place_of(tenancy, name);
    memmove(&tenancy->tenants[place + 1], &tenancy->tenants[place],
            (tenancy->count++ - place) * sizeof *tenancy->tenants);
    tenancy->tenants[place] = tenant;
    *found = tenant;
    return GB_OK;
}

static void configure(gbi_tenant *tenant, gbi_tenant_settings settings)
{
    tenant->weight = settings.weight;
    tenant->priority = settings.priority;
    tenant->memory_quota_bytes = settings.memory_quota_bytes;
    tenant->max_queued = settings.max_queued;
    tenant->loosened_cards = UINT64_MAX;
    gbi_sharing_turn_on(tenant->sharing);
}

/* Removes each tenant that neither the policy nor the application wants. */
static void sweep(gbi_tenancy *tenancy)
{
    size_t kept = 0;
    for (size_t i = 0; i < tenancy->count; i++) {
        gbi_tenant *tenant = tenancy->tenants[i];
        if (tenant->is_default || tenant->is_listed || tenant->is_defined) {
            tenancy->tenants[kept++] = tenant;
        } else {
            tenant->is_removed = true;
            gbi_tenant_release(tenant);
        }
    }
    tenancy->count = kept;
}

gb_status gbi_tenancy_define(gbi_sharing *sharing, const char *name, gbi_tenant_settings settings)
{
    gbi_tenant *tenant = NULL;
    GBI_TRY(find_or_add(sharing, name, &tenant));
    tenant->is_defined = true;
    configure(tenant, settings);
    sharing->tenancy.scrubs |= !tenant->is_default && tenant != sharing->tenancy.usual;
    return GB_OK;
}

gb_status gbi_tenancy_remove(gbi_sharing *sharing, const char *name)
{
    gbi_tenant *tenant = NULL;
    GBI_TRY(gbi_tenancy_find(sharing, name, &tenant));
    if (tenant->is_default) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "the tenant '%s' cannot be removed; gb_tenant_define changes it", name);
    }
    if (tenant->is_listed) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "the policy lists the tenant '%s'; take it out of `tenants` instead", name);
    }
    tenant->is_defined = false;
    sweep(&sharing->tenancy);
    return GB_OK;
}

static gbi_tenant_settings settings_of(const gbi_tenant_entry *entry)
{
    return (gbi_tenant_settings){
        .weight = (uint32_t)entry->weight,
        .priority = entry->priority,
        .memory_quota_bytes = entry->memory_quota_bytes != GBI_AUTO ? entry->memory_quota_bytes : 0,
        .max_queued = entry->max_queued != GBI_AUTO ? (uint32_t)entry->max_queued : 0};
}

static bool are_same(gbi_tenant_settings a, gbi_tenant_settings b)
{
    return a.weight == b.weight && a.priority == b.priority &&
           a.memory_quota_bytes == b.memory_quota_bytes && a.max_queued == b.max_queued;
}

/* Every tenant that `entries` names is in the tenancy. */
static void take_entries(gbi_sharing *sharing, const gbi_tenant_entries *entries)
{
    gbi_tenancy *tenancy = &sharing->tenancy;
    const bool had_default = sharing->default_tenant.is_listed;
    for (size_t i = 0; i < tenancy->count; i++) {
        gbi_tenant *tenant = tenancy->tenants[i];
        /* No entry has a weight of zero, so a new one always differs. */
        tenant->listed.weight = tenant->is_listed ? tenant->listed.weight : 0;
        tenant->is_listed = false;
    }
    for (size_t i = 0; i < entries->count; i++) {
        gbi_tenant *tenant = look_up(tenancy, entries->items[i].name);
        const gbi_tenant_settings settings = settings_of(&entries->items[i]);
        tenant->is_listed = true;
        if (!are_same(tenant->listed, settings)) {
            tenant->listed = settings;
            configure(tenant, settings);
        }
    }
    if (had_default && !sharing->default_tenant.is_listed && !sharing->default_tenant.is_defined) {
        configure(&sharing->default_tenant, plain_settings);
    }
}

gb_status gbi_tenancy_follow(gbi_sharing *sharing, const gb_policy *policy)
{
    gbi_tenancy *tenancy = &sharing->tenancy;
    const bool is_first = tenancy->count == 0;
    gbi_tenant *tenant = NULL;
    gb_status status = find_or_add(sharing, GB_DEFAULT_TENANT, &tenant);
    for (size_t i = 0; i < policy->tenants.count && status == GB_OK; i++) {
        status = find_or_add(sharing, policy->tenants.items[i].name, &tenant);
    }
    if (status == GB_OK) {
        take_entries(sharing, &policy->tenants);
        gbi_tenant *usual = look_up(tenancy, policy->sharing.tenant);
        tenancy->scrubs |= (!is_first && usual != tenancy->usual) ||
                           tenancy->count > (usual->is_default ? 1U : 2U);
        tenancy->usual = usual;
        if (policy->sharing.priority != GB_PRIORITY_DEFAULT &&
            policy->sharing.priority != GB_PRIORITY_NORMAL) {
            gbi_sharing_turn_on(sharing);
        }
    }
    sweep(&sharing->tenancy);
    return status;
}

void gbi_tenancy_finish(gbi_sharing *sharing)
{
    for (size_t i = 0; i < sharing->tenancy.count; i++) {
        gbi_tenant_release(sharing->tenancy.tenants[i]);
    }
    free(sharing->tenancy.tenants);
}
