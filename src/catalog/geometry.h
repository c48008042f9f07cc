/* Fits a launch's range to one device: the local size, the groups, and the slices. */
#ifndef GBI_CATALOG_GEOMETRY_H
#define GBI_CATALOG_GEOMETRY_H

#include "catalog/kernel.h"

/* Sets the command's `local` and `groups` for the whole launch, from its `grid.size` and
 * `local_memory_bytes`, or says why the device cannot run it. `wanted_local` is all 0 for any. The
 * answer may change when the program is loaded. */
gb_status gbi_geometry_fit(const gbi_program *program, const uint32_t wanted_local[3],
                           gb_launch_command *command);

/* Narrows a command that has been fitted to the work items from `begin` up to `end` in one
 * dimension, or says why the device cannot run just those. */
gb_status gbi_geometry_narrow(const gbi_program *program, const uint32_t wanted_local[3],
                              uint32_t dimension, uint64_t begin, uint64_t end,
                              gb_launch_command *command);

/* A cut in a fitted command must fall on a multiple of `least`, and leaves its groups as they are
 * on a multiple of `usual`. */
typedef struct gbi_grain {
    uint64_t least;
    uint64_t usual;
} gbi_grain;

gbi_grain gbi_geometry_grain(const gbi_program *program, const uint32_t wanted_local[3],
                             uint32_t dimension, const gb_launch_command *command);

/* False while loading it may yet show that native code works with only one local size. */
bool gbi_geometry_is_known(const gbi_program *program, const uint32_t wanted_local[3]);

static inline bool gbi_variant_can_be_cut(const gb_variant_desc *variant)
{
    return variant != NULL && variant->kind != GB_VARIANT_HOST_FUNCTION &&
           (gbi_variant_runs_whole(variant) || (variant->flags & GB_VARIANT_TAKES_GRID));
}

static inline uint64_t gbi_common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        const uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

/* How many commands it takes to stay within the device's limit on groups. */
uint64_t gbi_geometry_slice_count(const gb_device *device, const gb_launch_command *whole);

void gbi_geometry_slice(const gb_device *device, const gb_launch_command *whole, uint64_t index,
                        gb_launch_command *slice);

/* The functions below number a command's groups from 0, with the first dimension the fastest. */

static inline uint64_t gbi_geometry_group_count(const gb_launch_command *command)
{
    return (uint64_t)command->groups[0] * command->groups[1] * command->groups[2];
}

/* Where to end a slice of about `wanted` groups from `begin`, so that it is one box and leaves no
 * sliver. It has at least one group. */
uint64_t gbi_geometry_cut_after(const gb_launch_command *whole, uint64_t begin, uint64_t wanted);

/* The largest box of groups from `begin` on, and before `end`, that the device takes at once. */
void gbi_geometry_box(const gb_device *device, const gb_launch_command *whole, uint64_t begin,
                      uint64_t end, gb_launch_command *slice);

#endif
