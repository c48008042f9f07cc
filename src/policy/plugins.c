/* Finds the plugins that a policy names, and refuses a name that stands for no backend. */
#include "base/os.h"
#include "policy/keys.h"

#include <stdio.h>

enum { FILE_PATH_BYTES = 4096 };

typedef struct checker {
    const gb_policy *policy;
    const char *const *names; /* the application's own backends */
    size_t name_count;
    char path[GBI_PATH_BYTES];
} checker;

static bool find_in(const char *folder, const char *subfolder, const char *name, char *path,
                    size_t capacity)
{
    const int length = snprintf(path, capacity, "%s%s/gpubridge-%s.so", folder, subfolder, name);
    return length > 0 && (size_t)length < capacity && gbi_file_exists(path);
}

bool gbi_policy_find_plugin(const gb_policy *policy, const char *name, char *path, size_t capacity)
{
    for (size_t i = 0; i < policy->plugins.path.count; i++) {
        if (find_in(policy->plugins.path.items[i], "", name, path, capacity)) {
            return true;
        }
    }
    char folder[FILE_PATH_BYTES];
    return gbi_own_folder(folder, sizeof folder) &&
           find_in(folder, "/gpubridge", name, path, capacity);
}

static gb_status check_name(const checker *state, const char *name)
{
    for (const char *const *known = gbi_standard_backends; *known != NULL; known++) {
        if (strcmp(name, *known) == 0) {
            return GB_OK;
        }
    }
    if (strcmp(name, GBI_LATE_BACKEND) == 0) {
        return GB_OK;
    }
    for (size_t i = 0; i < state->name_count; i++) {
        if (strcmp(name, state->names[i]) == 0) {
            return GB_OK;
        }
    }
    char file[FILE_PATH_BYTES];
    if (gbi_policy_find_plugin(state->policy, name, file, sizeof file)) {
        return GB_OK;
    }
    return GBI_FAIL(GB_ERROR_POLICY,
                    "%s: %s: there is no backend named '%s'; write cuda, vulkan, opencl or cpu, or "
                    "put the folder of gpubridge-%s.so on `plugins.path`",
                    state->policy->origin != NULL ? state->policy->origin : "policy", state->path,
                    name, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the table */
static gb_status check_field(checker *state, const gbi_key *key, const void *field)
{
    if (key->kind == GBI_KEY_SECTION) {
        for (const gbi_key *child = key->children; child->name != NULL; child++) {
            const size_t length = gbi_path_add_key(state->path, child->name);
            GBI_TRY(check_field(state, child, (const char *)field + child->offset));
            state->path[length] = '\0';
        }
    } else if (key->kind == GBI_KEY_LIST) {
        const gbi_entries list = gbi_entries_of(field);
        for (size_t i = 0; i < list.count; i++) {
            const size_t length = gbi_path_add_index(state->path, i);
            GBI_TRY(check_field(state, key->children, list.items + i * key->entry_bytes));
            state->path[length] = '\0';
        }
    } else if (key->kind == GBI_KEY_BACKEND) {
        return check_name(state, *(char *const *)field);
    } else if (key->kind == GBI_KEY_SELECTOR) {
        const gbi_selector *selector = field;
        return *selector->backend != '\0' ? check_name(state, selector->backend) : GB_OK;
    }
    return GB_OK;
}

gb_status gbi_policy_check_backends(const gb_policy *policy, const char *const *names, size_t count)
{
    return check_field(&(checker){.policy = policy, .names = names, .name_count = count},
                       &gbi_root_key, policy);
}

gb_status gb_policy_check(const gb_policy *policy)
{
    GBI_REQUIRE(policy);
    return gbi_policy_check_backends(policy, NULL, 0);
}
