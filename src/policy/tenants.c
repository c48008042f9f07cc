/* Checks the names of a policy's tenants. */
#include "policy/tenants.h"

#include "policy/read.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_NAMES_SHOWN = 12 };

gb_status gbi_tenant_name_check(const char *name, gb_status status)
{
    const size_t length = strlen(name);
    if (length == 0) {
        return gb_fail(status, "a tenant's name cannot be empty");
    }
    for (size_t i = 0; i < length; i++) {
        const unsigned char c = (unsigned char)name[i];
        if (c < ' ' || c == 0x7f) {
            return gb_fail(status,
                           "a tenant's name cannot hold a control character, and byte %zu "
                           "of this one is 0x%02x",
                           i, c);
        }
    }
    if (length > GB_MAX_TENANT_NAME) {
        return gb_fail(status, "'%s' is %zu bytes long, and a tenant's name has at most %d", name,
                       length, GB_MAX_TENANT_NAME);
    }
    return GB_OK;
}

typedef struct numbered_name {
    const char *name;
    size_t index;
} numbered_name;

static int by_name_then_index(const void *left, const void *right)
{
    const numbered_name *a = left;
    const numbered_name *b = right;
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

static gb_status check_repeats(const gbi_source *source, const gbi_tenant_entries *tenants)
{
    if (tenants->count < 2) {
        return GB_OK;
    }
    numbered_name *names = calloc(tenants->count, sizeof *names);
    if (names == NULL) {
        return GBI_NO_MEMORY();
    }
    for (size_t i = 0; i < tenants->count; i++) {
        names[i] = (numbered_name){tenants->items[i].name, i};
    }
    qsort(names, tenants->count, sizeof *names, by_name_then_index);
    gb_status status = GB_OK;
    for (size_t i = 1; i < tenants->count && status == GB_OK; i++) {
        if (strcmp(names[i - 1].name, names[i].name) == 0) {
            char path[GBI_PATH_BYTES];
            snprintf(path, sizeof path, "tenants[%zu].name", names[i].index);
            gb_fail(GB_ERROR_POLICY, "'%s' is listed twice; keep one", names[i].name);
            status = gbi_source_blame_key(source, path);
        }
    }
    free(names);
    return status;
}

static gb_status check_usual(const gbi_source *source, const gb_policy *policy)
{
    const char *usual = policy->sharing.tenant;
    char known[GBI_VALUE_BYTES] = "'" GB_DEFAULT_TENANT "'";
    bool is_known = strcmp(usual, GB_DEFAULT_TENANT) == 0;
    for (size_t i = 0; i < policy->tenants.count && !is_known; i++) {
        const char *name = policy->tenants.items[i].name;
        const size_t length = strlen(known);
        is_known = strcmp(name, usual) == 0;
        if (i < MOST_NAMES_SHOWN && strcmp(name, GB_DEFAULT_TENANT) != 0) {
            snprintf(known + length, sizeof known - length, ", '%s'", name);
        }
    }
    if (is_known) {
        return GB_OK;
    }
    gb_fail(GB_ERROR_POLICY, "there is no tenant '%s'; add it to `tenants`, or write one of %s%s",
            usual, known, policy->tenants.count > MOST_NAMES_SHOWN ? ", ..." : "");
    return gbi_source_blame_key(source, "sharing.tenant");
}

gb_status gbi_policy_check_tenants(const gbi_source *source, const gb_policy *policy)
{
    GBI_TRY(check_repeats(source, &policy->tenants));
    return check_usual(source, policy);
}
