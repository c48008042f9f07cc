/* Checks a launch's arguments and range against the kernel's signature and shape function. */
#ifndef GBI_CATALOG_ARGUMENTS_H
#define GBI_CATALOG_ARGUMENTS_H

#include "base/range_set.h"
#include "catalog/kernel.h"

/* One call of a kernel, checked. Each buffer has GB_ARG_PREFIX and its size. The range has all
 * three sizes, and no dimensions only if a plan, or a device that runs it by ID, needs none. */
typedef struct gbi_invocation {
    gb_kernel *kernel;
    gb_range range;
    bool is_shaped; /* the range is the shape function's, and none was given */
    gb_arg args[GB_MAX_ARGS];
} gbi_invocation;

/* Call it unlocked: it runs the shape function. */
gb_status gbi_invocation_init(gbi_invocation *invocation, gb_kernel *kernel, const gb_range *range,
                              const gb_arg *args, size_t arg_count);

/* Says how many arguments the kernel takes. */
gb_status gbi_refuse_arg_count(const gb_kernel *kernel, size_t arg_count);

static inline bool gbi_range_is_empty(const gb_range *range)
{
    return range->dimensions != 0 &&
           (range->global[0] == 0 || range->global[1] == 0 || range->global[2] == 0);
}

/* Where a checked buffer argument lies in its storage. */
gbi_range gbi_arg_bytes(const gb_arg *arg);

/* Puts the argument's place and name before the calling thread's sentence. */
gb_status gbi_blame_argument(gb_status status, const gb_kernel *kernel, uint32_t index);

/* Refuses a plan's step that writes what the plan's own signature says is only read. */
gb_status gbi_check_step_writes(const gbi_invocation *step, const gbi_invocation *plan);

#endif
