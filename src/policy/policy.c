/* Makes, changes, copies and destroys policies, and answers the runtime's questions about one. */
#include "policy/policy.h"

#include "base/file.h"
#include "base/os.h"
#include "policy/ascii.h"
#include "policy/field.h"
#include "policy/read.h"
#include "policy/tenants.h"

#include <stdlib.h>

void gb_policy_destroy(gb_policy *policy)
{
    if (policy != NULL) {
        gbi_field_clear(&gbi_root_key, policy);
        free(policy->origin);
        free(policy->file);
        free(policy);
    }
}

/* Gives the caller a policy that was made well, and destroys any other. */
static gb_status hand_over(gb_status status, gb_policy *made, gb_policy **policy)
{
    if (status != GB_OK) {
        gb_policy_destroy(made);
    }
    *policy = status == GB_OK ? made : NULL;
    return status;
}

/* Makes a copy of `model`, or the defaults if that is NULL. */
static gb_status make(const gb_policy *model, const char *origin, gb_policy **policy)
{
    gb_policy *made = calloc(1, sizeof *made);
    if (made == NULL || (origin != NULL && (made->origin = strdup(origin)) == NULL)) {
        return hand_over(GBI_NO_MEMORY(), made, policy);
    }
    return hand_over(model != NULL ? gbi_field_copy(&gbi_root_key, model, made)
                                   : gbi_field_set_default(&gbi_root_key, made),
                     made, policy);
}

gb_status gb_policy_create(gb_policy **policy)
{
    GBI_REQUIRE(policy);
    return make(NULL, NULL, policy);
}

gb_status gbi_policy_copy(const gb_policy *policy, gb_policy **copy)
{
    GBI_TRY(make(policy, policy->origin, copy));
    const bool has_failed = policy->file != NULL && ((*copy)->file = strdup(policy->file)) == NULL;
    return hand_over(has_failed ? GBI_NO_MEMORY() : GB_OK, *copy, copy);
}

static gb_status refuse_size(const gbi_source *source, const char *when)
{
    gb_fail(GB_ERROR_LIMIT, "the policy is larger than the limit of %d bytes%s",
            GB_MAX_POLICY_BYTES, when);
    gbi_source_blame(source, 0, source->path);
    return GB_ERROR_LIMIT;
}

/* Reads the source into the field at `offset`, and checks what no one key can. */
static gb_status read_into(const gbi_source *source, gb_policy *policy, size_t offset)
{
    if (source->size_bytes > GB_MAX_POLICY_BYTES) {
        return refuse_size(source, "");
    }
    GBI_TRY(gbi_source_read(source, (char *)policy + offset));
    if (policy->memory.initial_pool_bytes > policy->memory.pool_limit_bytes) {
        gb_fail(GB_ERROR_POLICY, "it is more than `memory.pool_limit`; lower it or raise that");
        return gbi_source_blame_key(source, "memory.initial_pool");
    }
    GBI_TRY(gbi_policy_check_tenants(source, policy));
    size_t length = 0;
    GBI_TRY(gb_policy_format(policy, NULL, 0, &length));
    return length <= GB_MAX_POLICY_BYTES ? GB_OK : refuse_size(source, " when written in full");
}

static gb_status read_policy(const char *path, const char *text, size_t size_bytes,
                             gb_policy **policy)
{
    const gbi_source source = {path != NULL ? path : "policy", text, size_bytes, &gbi_root_key, ""};
    gb_policy *made = NULL;
    GBI_TRY(make(NULL, path, &made));
    gb_status status = read_into(&source, made, 0);
    if (status == GB_OK && path != NULL) {
        status = gbi_file_anchor(path, &made->file);
    }
    return hand_over(status, made, policy);
}

gb_status gbi_policy_load(const char *path, bool may_be_empty, gb_policy **policy)
{
    char *text = NULL;
    size_t size_bytes = 0;
    GBI_TRY(gbi_file_read(path, GB_MAX_POLICY_BYTES, &text, &size_bytes));
    const gb_status status =
        size_bytes != 0 || may_be_empty
            ? read_policy(path, text, size_bytes, policy)
            : GBI_FAIL(GB_ERROR_POLICY,
                       "%s: the file is empty, as it is while being written; to return "
                       "to the defaults, write {} in it",
                       path);
    free(text);
    return status;
}

gb_status gb_policy_load(const char *path, gb_policy **policy)
{
    GBI_REQUIRE(policy);
    *policy = NULL;
    GBI_REQUIRE(path);
    return gbi_policy_load(path, true, policy);
}

gb_status gb_policy_parse(const char *yaml, gb_policy **policy)
{
    GBI_REQUIRE(policy);
    *policy = NULL;
    GBI_REQUIRE(yaml);
    return read_policy(NULL, yaml, strlen(yaml), policy);
}

gb_status gb_policy_set(gb_policy *policy, const char *key, const char *value)
{
    GBI_REQUIRE(policy);
    GBI_REQUIRE(key);
    GBI_REQUIRE(value);
    size_t offset = 0;
    const gbi_source source = {NULL, value, strlen(value), gbi_key_find(key, &offset), key};
    if (source.key == NULL) {
        char nearest[GBI_PATH_BYTES];
        gbi_key_nearest(key, nearest);
        gb_fail(GB_ERROR_POLICY, "there is no such key to set; the nearest is `%s`%s", nearest,
                gbi_key_find(nearest, &offset) == NULL ? ", which is set with its whole list" : "");
        return gbi_source_blame(&source, 0, key);
    }
    gb_policy *changed = NULL;
    GBI_TRY(make(policy, policy->origin, &changed)); /* with no `file`, which lacks this change */
    const gb_status status = read_into(&source, changed, offset);
    if (status == GB_OK) {
        const gb_policy before = *policy;
        *policy = *changed;
        *changed = before;
    }
    gb_policy_destroy(changed);
    return status;
}

void gbi_policy_log_levels(const gb_policy *policy, gb_log_level levels[GBI_COMPONENT_COUNT])
{
    for (size_t i = 0; i < GBI_COMPONENT_COUNT; i++) {
        const uint64_t own = policy->log.components[i];
        levels[i] = (gb_log_level)(own != GBI_AUTO ? own : policy->log.level);
    }
}

const char *gbi_policy_cache_path(const gb_policy *policy)
{
    return gbi_same_word(policy->cache.path, "auto") ? NULL : policy->cache.path;
}

const gbi_kernel_rule *gbi_policy_rule_for(const gb_policy *policy, const char *id)
{
    for (size_t i = 0; i < policy->kernels.count; i++) {
        if (gbi_glob_matches(policy->kernels.items[i].id, id)) {
            return &policy->kernels.items[i];
        }
    }
    return NULL;
}
