/* Gives a launch on the CPU aligned copies of wrapped memory. */
#include "schedule/bounce.h"

#include "memory/pinned.h"

#include <stdlib.h>

/* What the widest vector needs. */
#define BOUNCE_ALIGNMENT 128

/* Points every argument in that storage at one aligned copy, so that they alias as before. The
 * caller frees it. */
static char *copy_storage(gbi_task *task, const gbi_storage *storage)
{
    gbi_range hull = {UINT64_MAX, 0};
    GBI_EACH_USE (use, task->uses) {
        if (use->storage == storage) {
            const uint64_t end = use->base + task->as.launch.values[use->arg_index].size_bytes;
            hull = (gbi_range){gbi_min(hull.begin, use->base), gbi_max(hull.end, end)};
        }
    }
    hull.begin -= hull.begin % BOUNCE_ALIGNMENT;
    char *copy =
        aligned_alloc(BOUNCE_ALIGNMENT, gbi_align_up(gbi_range_size(hull), BOUNCE_ALIGNMENT));
    GBI_EACH_USE (use, task->uses) {
        if (use->storage == storage && copy != NULL) {
            gb_value *value = &task->as.launch.values[use->arg_index];
            gbi_host_copy(task->device->context, copy + (use->range.begin - hull.begin),
                          gbi_replica_address(use->replica, use->range.begin),
                          gbi_range_size(use->range));
            value->data = copy + (use->base - hull.begin);
        }
    }
    return copy;
}

gb_status gbi_bounce_in(gbi_bounce *bounce, gbi_task *task)
{
    for (const gbi_use *use; (use = gbi_find_misaligned(task)) != NULL;) {
        char *copy = copy_storage(task, use->storage);
        if (copy == NULL) {
            return GBI_NO_MEMORY();
        }
        bounce->copies[bounce->count++] = copy;
    }
    return GB_OK;
}

void gbi_bounce_out(const gbi_task *task)
{
    GBI_EACH_USE (use, task->uses) {
        const gb_value *value = &task->as.launch.values[use->arg_index];
        char *home = gbi_replica_address(use->replica, use->range.begin);
        const char *ours = (const char *)value->data + (use->range.begin - use->base);
        if (gbi_use_writes(use) && ours != home) {
            gbi_host_copy(task->device->context, home, ours, gbi_range_size(use->range));
        }
    }
}

void gbi_bounce_free(gbi_bounce *bounce)
{
    while (bounce->count != 0) {
        free(bounce->copies[--bounce->count]);
    }
}
