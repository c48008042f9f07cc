/* Kernels by ID, and how long each lives. */
#ifndef GBI_CATALOG_CATALOG_H
#define GBI_CATALOG_CATALOG_H

#include "catalog/kernel.h"

typedef enum gbi_program_stage {
    GBI_PROGRAM_ADDED,
    GBI_PROGRAM_LOADED,
    GBI_PROGRAM_ENDING
} gbi_program_stage;

/* How a layer above hears of programs. `notice` is quick, and never unlocks. */
typedef struct gbi_catalog_watcher {
    void (*notice)(struct gbi_catalog_watcher *watcher, gbi_program *program,
                   gbi_program_stage stage);
} gbi_catalog_watcher;

typedef struct gbi_catalog {
    gbi_context *context;
    gb_kernel **entries; /* in order of ID */
    size_t count;
    size_t capacity;
    gbi_list living; /* with or without an entry */
    gbi_list dead;   /* unreferenced, and waiting for a thread that may unlock */
    /* Only the journal keeps some kernel from having its `release_user` called. */
    bool has_relics;
    gbi_catalog_watcher *watcher; /* or NULL */
} gbi_catalog;

static inline void gbi_catalog_announce(gbi_program *program, gbi_program_stage stage)
{
    const gbi_catalog *catalog = program->kernel->catalog;
    if (catalog != NULL && catalog->watcher != NULL) {
        catalog->watcher->notice(catalog->watcher, program, stage);
    }
}

/* The catalog takes the kernel over, unless this fails. It then has one reference, the caller's. */
gb_status gbi_catalog_add(gbi_catalog *catalog, gb_kernel *kernel, bool is_private);

/* It takes no reference. */
gb_status gbi_catalog_find(const gbi_catalog *catalog, const char *id, gb_kernel **kernel);

/* The entry whose ID comes next after `id`, or NULL. */
gb_kernel *gbi_catalog_after(const gbi_catalog *catalog, const char *id);

gb_status gbi_catalog_remove(gbi_catalog *catalog, const char *id);

static inline void gbi_kernel_drop_reference(gb_kernel *kernel)
{
    if (--kernel->references == 0) {
        kernel->tag = GBI_TAG_NONE;
        gbi_list_remove(&kernel->catalog->living, &kernel->link);
        gbi_list_append(&kernel->catalog->dead, &kernel->link);
    }
}

/* For any reference but the journal's. */
static inline void gbi_kernel_release(gb_kernel *kernel)
{
    gbi_kernel_drop_reference(kernel);
    if (kernel->references == kernel->journaled && kernel->references != 0 &&
        kernel->release_user != NULL) {
        kernel->catalog->has_relics = true;
    }
}

/* The device, which runs kernels by ID, may now have those that it lacked. */
void gbi_catalog_reconsider(gbi_catalog *catalog, const gb_device *device, bool forgets_times);

/* Destroys the dead. It may unlock. */
void gbi_catalog_sweep(gbi_catalog *catalog);

/* Calls every `release_user` while all kernels are still whole, since one may hold handles to
 * others. No work is left. It may unlock. */
void gbi_catalog_release_users(gbi_catalog *catalog);

/* Destroys every kernel. It needs no lock. */
void gbi_catalog_finish(gbi_catalog *catalog);

#endif
