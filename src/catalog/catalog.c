/* Kernels by ID, and how long each lives. */
#include "catalog/catalog.h"

#include <stdlib.h>
#include <string.h>

/* Whether there is an entry for `id`. `index` is where it is or would go. */
static bool locate(const gbi_catalog *catalog, const char *id, size_t *index)
{
    size_t low = 0;
    for (size_t high = catalog->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = strcmp(catalog->entries[middle]->id, id);
        if (order == 0) {
            *index = middle;
            return true;
        }
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *index = low;
    return false;
}

static gb_status add_entry(gbi_catalog *catalog, gb_kernel *kernel)
{
    size_t index = 0;
    const bool is_taken = locate(catalog, kernel->id, &index);
    if (is_taken && catalog->entries[index]->is_offered) {
        gbi_kernel_release(catalog->entries[index]);
        catalog->entries[index] = kernel;
        kernel->references++;
        return GB_OK;
    }
    if (is_taken) {
        return GBI_FAIL(GB_ERROR_ALREADY_EXISTS,
                        "a kernel with the ID '%s' is already registered; remove it first",
                        kernel->id);
    }
    if (catalog->count == catalog->capacity) {
        const size_t capacity = catalog->capacity * 2 + 16;
        gb_kernel **entries = realloc(catalog->entries, capacity * sizeof *entries);
        if (entries == NULL) {
            return GBI_NO_MEMORY();
        }
        catalog->entries = entries;
        catalog->capacity = capacity;
    }
    gb_kernel **slot = catalog->entries + index;
    memmove(slot + 1, slot, (catalog->count++ - index) * sizeof *slot);
    *slot = kernel;
    kernel->references++;
    return GB_OK;
}

gb_status gbi_catalog_add(gbi_catalog *catalog, gb_kernel *kernel, bool is_private)
{
    if (!is_private) {
        GBI_TRY(add_entry(catalog, kernel));
    }
    kernel->catalog = catalog;
    kernel->references++;
    gbi_list_append(&catalog->living, &kernel->link);
    gbi_log(&catalog->context->logger, GBI_LOG_CATALOG, GB_LOG_DEBUG, "registered %s(%s)",
            kernel->id, kernel->signature.text);
    return GB_OK;
}

static gb_status require_entry(const gbi_catalog *catalog, const char *id, size_t *index)
{
    if (!locate(catalog, id, index)) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND, "no kernel is registered with the ID '%.200s'", id);
    }
    return GB_OK;
}

gb_status gbi_catalog_find(const gbi_catalog *catalog, const char *id, gb_kernel **kernel)
{
    size_t index = 0;
    GBI_TRY(require_entry(catalog, id, &index));
    *kernel = catalog->entries[index];
    return GB_OK;
}

gb_kernel *gbi_catalog_after(const gbi_catalog *catalog, const char *id)
{
    size_t index = 0;
    const bool is_there = locate(catalog, id, &index);
    return index + is_there < catalog->count ? catalog->entries[index + is_there] : NULL;
}

gb_status gbi_catalog_remove(gbi_catalog *catalog, const char *id)
{
    size_t index = 0;
    GBI_TRY(require_entry(catalog, id, &index));
    gb_kernel **slot = catalog->entries + index;
    gbi_kernel_release(*slot);
    memmove(slot, slot + 1, (--catalog->count - index) * sizeof *slot);
    return GB_OK;
}

void gbi_catalog_reconsider(gbi_catalog *catalog, const gb_device *device, bool forgets_times)
{
    GBI_LIST_EACH (link, &catalog->living) {
        gb_kernel *kernel = GBI_CONTAINER(link, gb_kernel, link);
        gbi_program *program = kernel->programs[device->index];
        if (program == NULL) {
            continue;
        }
        kernel->broken &= ~device->bit;
        program->retry_at_ns = 0;
        if (forgets_times) {
            program->timed_classes = 0;
            memset(program->timings, 0, sizeof program->timings);
        }
    }
}

void gbi_catalog_sweep(gbi_catalog *catalog)
{
    for (gbi_link *link; (link = gbi_list_pop(&catalog->dead)) != NULL;) {
        gb_kernel *kernel = GBI_CONTAINER(link, gb_kernel, link);
        for (gbi_device_set rest = kernel->runnable; rest != 0; rest &= rest - 1) {
            gbi_catalog_announce(kernel->programs[gbi_first_index(rest)], GBI_PROGRAM_ENDING);
        }
        gbi_unlock(&catalog->context->lock);
        gbi_kernel_destroy(kernel);
        gbi_lock(&catalog->context->lock);
    }
}

void gbi_catalog_release_users(gbi_catalog *catalog)
{
    gbi_catalog_sweep(catalog);
    GBI_LIST_EACH (link, &catalog->living) {
        gb_kernel *kernel = GBI_CONTAINER(link, gb_kernel, link);
        void (*release_user)(void *) = kernel->release_user;
        kernel->references++; /* for good, so that it stays in the list */
        kernel->release_user = NULL;
        if (release_user != NULL) {
            gbi_unlock(&catalog->context->lock);
            release_user(kernel->user);
            gbi_lock(&catalog->context->lock);
        }
    }
}

void gbi_catalog_finish(gbi_catalog *catalog)
{
    for (gbi_link *link; (link = gbi_list_pop(&catalog->living)) != NULL;) {
        gbi_kernel_destroy(GBI_CONTAINER(link, gb_kernel, link));
    }
    free(catalog->entries);
}
