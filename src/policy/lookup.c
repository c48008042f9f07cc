/* Finds keys in the table by their paths, whether or not those are spelt right. */
#include "policy/ascii.h"
#include "policy/keys.h"

#include <stdio.h>

size_t gbi_path_add_key(char path[GBI_PATH_BYTES], const char *name)
{
    const size_t length = strlen(path);
    snprintf(path + length, GBI_PATH_BYTES - length, "%s%.64s", length > 0 ? "." : "", name);
    return length;
}

size_t gbi_path_add_index(char path[GBI_PATH_BYTES], size_t index)
{
    const size_t length = strlen(path);
    snprintf(path + length, GBI_PATH_BYTES - length, "[%zu]", index);
    return length;
}

const gbi_key *gbi_key_child(const gbi_key *section, const char *name, size_t length)
{
    if (section->kind != GBI_KEY_SECTION) {
        return NULL;
    }
    for (const gbi_key *child = section->children; child->name != NULL; child++) {
        if (strlen(child->name) == length && memcmp(child->name, name, length) == 0) {
            return child;
        }
    }
    return NULL;
}

const gbi_key *gbi_key_find(const char *path, size_t *offset)
{
    const gbi_key *key = &gbi_root_key;
    *offset = 0;
    do {
        const size_t length = strcspn(path, ".");
        key = gbi_key_child(key, path, length);
        if (key == NULL) {
            return NULL;
        }
        *offset += key->offset;
        path += length;
    } while (*path++ == '.');
    return key;
}

/* Levenshtein's, with case ignored. `known` is shorter than GBI_PATH_BYTES. */
static uint64_t edit_distance(const char *written, const char *known)
{
    const size_t length = strlen(known);
    uint64_t row[GBI_PATH_BYTES] = {0};
    for (size_t i = 0; i <= length; i++) {
        row[i] = i;
    }
    for (; *written != '\0'; written++) {
        uint64_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            const uint64_t replaced = diagonal + (gbi_lower(*written) != known[i - 1]);
            diagonal = row[i];
            row[i] = gbi_min(replaced, gbi_min(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

typedef struct search {
    char written[GBI_PATH_BYTES]; /* without its indices */
    const char *written_name;     /* its last part */
    char path[GBI_PATH_BYTES];
    char *nearest;
    uint64_t distance;
} search;

/* Whether what was written is the key at `path` with words of its name left out. */
static bool is_short_for(const search *state, const char *name)
{
    const size_t section_bytes = (size_t)(state->written_name - state->written);
    return strlen(state->written_name) >= 4 && strstr(name, state->written_name) != NULL &&
           strlen(state->path) == section_bytes + strlen(name) &&
           strncmp(state->written, state->path, section_bytes) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the table */
static void search_under(search *state, const gbi_key *key)
{
    if (key->kind == GBI_KEY_LIST) {
        key = key->children;
    }
    if (key->kind != GBI_KEY_SECTION) {
        return;
    }
    for (const gbi_key *child = key->children; child->name != NULL; child++) {
        const size_t length = gbi_path_add_key(state->path, child->name);
        /* The right name in the wrong section counts as a little over one wrong letter. */
        uint64_t distance = gbi_min(2 * edit_distance(state->written, state->path),
                                    4 * edit_distance(state->written_name, child->name) + 3);
        distance = is_short_for(state, child->name) ? gbi_min(distance, 4) : distance;
        if (distance < state->distance) {
            state->distance = distance;
            memcpy(state->nearest, state->path, GBI_PATH_BYTES);
        }
        search_under(state, child);
        state->path[length] = '\0';
    }
}

void gbi_key_nearest(const char *path, char nearest[GBI_PATH_BYTES])
{
    search state = {.nearest = nearest, .distance = UINT64_MAX};
    bool in_index = false;
    for (size_t length = 0; *path != '\0' && length < GBI_PATH_BYTES - 1; path++) {
        in_index = *path == '[' || (in_index && *path != '.');
        if (!in_index) {
            state.written[length++] = *path;
        }
    }
    const char *dot = strrchr(state.written, '.');
    state.written_name = dot != NULL ? dot + 1 : state.written;
    search_under(&state, &gbi_root_key);
}
