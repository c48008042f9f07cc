/* Fits a launch's range to one device: the local size, the groups, and the slices. */
#include "catalog/geometry.h"

#include <inttypes.h>
#include <string.h>

/* A group of this many work items keeps any GPU busy. */
#define USUAL_GROUP_ITEMS 256

#define UNFIT(program, status, format, ...)                                                        \
    GBI_FAIL(status, "'%s' on %s: " format, (program)->kernel->id, (program)->device->selector,    \
             __VA_ARGS__)

static bool is_loaded(const gbi_program *program)
{
    return program->kernel->loaded & program->device->bit;
}

static uint32_t max_group_items(const gbi_program *program)
{
    const uint32_t own = is_loaded(program) ? program->loaded.max_local_size : 0;
    const uint32_t device = program->device->desc.max_local_size;
    return own != 0 && own < device ? own : device;
}

/* One core runs a whole group, so a small launch is given small groups where its code allows. */
static uint64_t usual_group_items(const gbi_program *program, const gb_launch_command *command)
{
    enum { GROUPS_PER_CORE = 4 };
    const gb_variant_desc *variant = program->source.variant;
    if (!gbi_variant_runs_whole(variant) || (variant->flags & GB_VARIANT_NEEDS_WHOLE_GROUPS)) {
        return USUAL_GROUP_ITEMS;
    }
    uint64_t items = 1;
    for (size_t d = 0; d < 3; d++) {
        items = gbi_min(items * gbi_min(command->grid.size[d], UINT32_MAX), UINT32_MAX);
    }
    const uint64_t groups = GROUPS_PER_CORE * gbi_max(program->device->desc.compute_units, 1);
    return gbi_max(gbi_min(USUAL_GROUP_ITEMS, items / groups), 1);
}

/* Powers of two, dealt out to the dimensions in turn for as long as the range is larger. Few
 * distinct sizes mean few pipelines on drivers that specialize for each. */
static void choose_full_groups(const gbi_program *program, gb_launch_command *command)
{
    const uint32_t *max_local = program->device->desc.max_local;
    uint32_t *local = command->local;
    uint64_t room = gbi_min(usual_group_items(program, command), max_group_items(program));
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t d = 0; d < 3 && room >= 2; d++) {
            if (local[d] < command->grid.size[d] && local[d] <= max_local[d] / 2) {
                local[d] *= 2;
                room /= 2;
                has_grown = true;
            }
        }
    }
}

static void choose_divisors(const gbi_program *program, gb_launch_command *command)
{
    const gb_backend_device_desc *desc = &program->device->desc;
    const uint64_t *size = command->grid.size;
    /* Larger groups than usual, where that is what keeps their number within the limit. */
    const bool is_long = size[0] / USUAL_GROUP_ITEMS > desc->max_groups[0];
    uint64_t room =
        gbi_min(is_long ? 1024 : usual_group_items(program, command), max_group_items(program));
    for (size_t d = 0; d < 3; d++) {
        uint64_t divisor = gbi_min(gbi_min(room, desc->max_local[d]), size[d]);
        while (divisor != 1 && size[d] % divisor != 0) {
            divisor--;
        }
        command->local[d] = (uint32_t)divisor;
        room = divisor != 1 ? room / divisor : room;
    }
}

/* The only local size that the code works with, or NULL. */
static const uint32_t *fixed_local(const gbi_program *program)
{
    const gb_variant_desc *variant = program->source.variant;
    return is_loaded(program) && program->loaded.local[0] != 0 ? program->loaded.local
           : variant != NULL && variant->local[0] != 0         ? variant->local
                                                               : NULL;
}

static uint64_t items_per_thread(const gb_variant_desc *variant, size_t dimension)
{
    return dimension == 0 ? gbi_max(variant->items_per_thread, 1) : 1;
}

static gb_status choose_local(const gbi_program *program, const uint32_t wanted[3],
                              gb_launch_command *command)
{
    const gb_variant_desc *variant = program->source.variant;
    const uint32_t *fixed = fixed_local(program);
    if (variant == NULL) {
        memcpy(command->local, wanted, sizeof command->local); /* the device chooses */
        return GB_OK;
    }
    if (fixed != NULL && wanted[0] != 0 && gbi_variant_has_groups(variant) &&
        memcmp(fixed, wanted, sizeof command->local) != 0) {
        return UNFIT(program, GB_ERROR_INVALID_ARGUMENT,
                     "its code works only with a local size of %u,%u,%u", fixed[0], fixed[1],
                     fixed[2]);
    }
    if (fixed != NULL || wanted[0] != 0) {
        memcpy(command->local, fixed != NULL ? fixed : wanted, sizeof command->local);
        return GB_OK;
    }
    command->local[0] = command->local[1] = command->local[2] = 1;
    if (gbi_variant_has_groups(variant)) {
        (variant->flags == GB_VARIANT_TAKES_GRID ? choose_full_groups : choose_divisors)(program,
                                                                                         command);
    }
    return GB_OK;
}

static gb_status check_group(const gbi_program *program, const gb_launch_command *command)
{
    const gb_backend_device_desc *desc = &program->device->desc;
    const uint32_t *local = command->local;
    const uint64_t plane = gbi_min((uint64_t)local[0] * local[1], UINT32_MAX);
    if (plane * local[2] > max_group_items(program) || local[0] > desc->max_local[0] ||
        local[1] > desc->max_local[1] || local[2] > desc->max_local[2]) {
        return UNFIT(program, GB_ERROR_LIMIT,
                     "a local size of %u,%u,%u is over the limit of %u,%u,%u, or of %u in all",
                     local[0], local[1], local[2], desc->max_local[0], desc->max_local[1],
                     desc->max_local[2], max_group_items(program));
    }
    const uint64_t local_bytes = (uint64_t)command->local_memory_bytes +
                                 (is_loaded(program) ? program->loaded.local_memory_bytes : 0);
    if (local_bytes > desc->local_memory_bytes) {
        return UNFIT(program, GB_ERROR_LIMIT,
                     "%" PRIu64 " bytes of local memory are over the limit of %u", local_bytes,
                     desc->local_memory_bytes);
    }
    return GB_OK;
}

static gb_status count_groups(const gbi_program *program, gb_launch_command *command)
{
    const gb_variant_desc *variant = program->source.variant;
    const bool takes_grid = variant->flags & GB_VARIANT_TAKES_GRID;
    for (size_t d = 0; d < 3; d++) {
        const uint64_t size = command->grid.size[d];
        const uint64_t per_group = command->local[d] * items_per_thread(variant, d);
        const uint64_t groups = size == 1 ? 1 : gbi_divide_up(size, per_group);
        if ((!takes_grid || (variant->flags & GB_VARIANT_NEEDS_WHOLE_GROUPS)) &&
            groups * per_group != size) {
            return UNFIT(program, GB_ERROR_INVALID_ARGUMENT,
                         "the local size %" PRIu64 " does not divide the global size %" PRIu64
                         ", %s",
                         per_group, size,
                         takes_grid ? "as a kernel with barriers or local memory needs it to"
                                    : "which only a variant with GB_VARIANT_TAKES_GRID allows");
        }
        const uint32_t max_groups = takes_grid ? UINT32_MAX : program->device->desc.max_groups[d];
        if (groups > max_groups) {
            return UNFIT(program, GB_ERROR_LIMIT, "%" PRIu64 " groups are over the limit of %u%s",
                         groups, max_groups,
                         takes_grid ? "" : "; a variant with GB_VARIANT_TAKES_GRID can be cut up");
        }
        command->groups[d] = (uint32_t)groups;
    }
    return GB_OK;
}

gb_status gbi_geometry_fit(const gbi_program *program, const uint32_t wanted_local[3],
                           gb_launch_command *command)
{
    command->part_end = 0;
    GBI_TRY(choose_local(program, wanted_local, command));
    if (!gbi_variant_has_groups(program->source.variant)) {
        command->groups[0] = command->groups[1] = command->groups[2] = 1;
        return GB_OK;
    }
    GBI_TRY(check_group(program, command));
    return count_groups(program, command);
}

gbi_grain gbi_geometry_grain(const gbi_program *program, const uint32_t wanted_local[3],
                             uint32_t dimension, const gb_launch_command *command)
{
    const uint64_t per_thread = items_per_thread(program->source.variant, dimension);
    const uint64_t per_group = command->local[dimension] * per_thread;
    const bool is_chosen = wanted_local[0] == 0 && fixed_local(program) == NULL;
    return (gbi_grain){.least = is_chosen ? per_thread : per_group, .usual = per_group};
}

bool gbi_geometry_is_known(const gbi_program *program, const uint32_t wanted_local[3])
{
    const gb_variant_desc *variant = program->source.variant;
    return is_loaded(program) || wanted_local[0] != 0 || gbi_variant_runs_whole(variant) ||
           variant->local[0] != 0 ||
           program->kernel->variants[program->variant_index]->kind == GB_VARIANT_PORTABLE;
}

gb_status gbi_geometry_narrow(const gbi_program *program, const uint32_t wanted_local[3],
                              uint32_t dimension, uint64_t begin, uint64_t end,
                              gb_launch_command *command)
{
    const gb_variant_desc *variant = program->source.variant;
    if (!gbi_variant_can_be_cut(variant)) {
        return UNFIT(program, GB_ERROR_UNSUPPORTED, "%s",
                     "its variant there cannot run part of a split launch");
    }
    const uint64_t cuts = gbi_common_divisor(begin, end != command->grid.size[dimension] ? end : 0);
    const gbi_grain grain = gbi_geometry_grain(program, wanted_local, dimension, command);
    if (cuts % grain.least != 0) {
        return UNFIT(program, GB_ERROR_UNSUPPORTED,
                     "work items %" PRIu64 " to %" PRIu64 " are not whole groups of %" PRIu64,
                     begin, end, grain.least);
    }
    command->part_dimension = dimension;
    command->part_begin = begin;
    command->part_end = end;
    if (gbi_variant_has_groups(variant)) {
        /* A smaller group that divides the chosen one still divides whatever that did. */
        const uint64_t per_group = gbi_common_divisor(grain.usual, cuts);
        command->local[dimension] = (uint32_t)(per_group / items_per_thread(variant, dimension));
        GBI_TRY(count_groups(program, command));
        command->grid.first_group[dimension] = (uint32_t)(begin / per_group);
        command->groups[dimension] = (uint32_t)gbi_divide_up(end - begin, per_group);
    }
    return GB_OK;
}

static uint64_t slices_along(const gb_device *device, const gb_launch_command *whole, size_t d)
{
    const uint32_t max_groups = device->desc.max_groups[d];
    return whole->groups[d] <= max_groups ? 1 : gbi_divide_up(whole->groups[d], max_groups);
}

uint64_t gbi_geometry_slice_count(const gb_device *device, const gb_launch_command *whole)
{
    return slices_along(device, whole, 0) * slices_along(device, whole, 1) *
           slices_along(device, whole, 2);
}

void gbi_geometry_slice(const gb_device *device, const gb_launch_command *whole, uint64_t index,
                        gb_launch_command *slice)
{
    *slice = *whole;
    for (size_t d = 0; d < 3; d++) {
        const uint64_t count = slices_along(device, whole, d);
        const uint32_t max_groups = device->desc.max_groups[d];
        const uint32_t first = (uint32_t)(index % count) * max_groups;
        slice->grid.first_group[d] += first;
        slice->groups[d] = (uint32_t)gbi_min(max_groups, whole->groups[d] - first);
        index /= count;
    }
}

uint64_t gbi_geometry_cut_after(const gb_launch_command *whole, uint64_t begin, uint64_t wanted)
{
    /* It counts in groups, in rows or in planes, within one row, plane or launch. */
    uint64_t unit = 1;
    size_t d = 0;
    while (d < 2 && wanted >= unit * whole->groups[d] && begin % (unit * whole->groups[d]) == 0) {
        unit *= whole->groups[d++];
    }
    const uint64_t left = whole->groups[d] - begin / unit % whole->groups[d];
    const uint64_t count = gbi_divide_up(wanted, unit);
    return begin + unit * (left <= count + count / 2 ? left : count);
}

void gbi_geometry_box(const gb_device *device, const gb_launch_command *whole, uint64_t begin,
                      uint64_t end, gb_launch_command *slice)
{
    *slice = *whole;
    uint64_t room = end - begin;
    for (size_t d = 0; d < 3; d++) {
        const uint32_t first = (uint32_t)(begin % whole->groups[d]);
        slice->grid.first_group[d] += first;
        slice->groups[d] =
            (uint32_t)gbi_min(gbi_min(room, whole->groups[d] - first), device->desc.max_groups[d]);
        room = slice->groups[d] == whole->groups[d] ? room / whole->groups[d] : 1;
        begin /= whole->groups[d];
    }
}
