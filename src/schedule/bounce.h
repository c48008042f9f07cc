/* Wrapped memory may start anywhere, and a C function is promised aligned arguments. So a launch on
 * the CPU works on aligned copies of those that are not. None of this needs the runtime's lock. */
#ifndef GBI_SCHEDULE_BOUNCE_H
#define GBI_SCHEDULE_BOUNCE_H

#include "schedule/task.h"

/* A `count` of 0 is empty. */
typedef struct gbi_bounce {
    size_t count;
    char *copies[GB_MAX_ARGS];
} gbi_bounce;

static inline bool gbi_use_is_misaligned(const gbi_task *task, const gbi_use *use)
{
    const gbi_launch *launch = &task->as.launch;
    const gbi_signature *signature = &launch->kernel->signature;
    const uint64_t alignment = gbi_max(gbi_param_alignment(&signature->params[use->arg_index]),
                                       signature->stated_alignments[use->arg_index]);
    return use->storage->wrap != NULL &&
           ((uintptr_t)launch->values[use->arg_index].data & (alignment - 1)) != 0;
}

/* Of a launch that has been bound: the first use that needs a copy, or NULL. */
static inline const gbi_use *gbi_find_misaligned(const gbi_task *task)
{
    GBI_EACH_USE (use, task->uses) {
        if (gbi_use_is_misaligned(task, use)) {
            return use;
        }
    }
    return NULL;
}

/* Points the launch's arguments at copies. Even after a failure, `bounce` is to be freed. */
gb_status gbi_bounce_in(gbi_bounce *bounce, gbi_task *task);

/* Takes what the launch wrote there back to the wrapped memory. */
void gbi_bounce_out(const gbi_task *task);

void gbi_bounce_free(gbi_bounce *bounce);

#endif
