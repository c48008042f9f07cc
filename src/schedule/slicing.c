/* Sizes the slices of a launch on a shared stream, from the time that its groups take. */
#include "schedule/slicing.h"

#include "schedule/cost.h"

#include <math.h>

/* A slice that lasts this many times a launch's overhead loses 3% to it. For that, it may last up
 * to so many times `sharing.slice`. */
enum { OVERHEADS_IN_A_SLICE = 32, MOST_STRETCH = 4 };

/* Early groups may be the quick ones, so a slice is at most this many times any that was timed. */
#define MOST_GROWTH 4

/* A GPU hides latency with this many resident work items for each lane, in up to so many groups. */
enum { ITEMS_PER_LANE = 16, MOST_GROUPS_PER_UNIT = 32 };

static uint64_t group_count(const gbi_task *task)
{
    return gbi_geometry_group_count(&task->as.launch.command.as.launch);
}

/* As many groups as the device runs at once. Fewer would take just as long. */
static uint64_t wave_of(const gbi_task *task)
{
    const gb_device *device = task->device;
    const uint32_t *local = task->as.launch.command.as.launch.local;
    if (device->desc.kind == GB_DEVICE_SOFTWARE || device->desc.kind == GB_DEVICE_CPU) {
        return device->speeds.compute_units;
    }
    const uint64_t per_unit = (uint64_t)device->speeds.lanes_per_unit * ITEMS_PER_LANE /
                              ((uint64_t)local[0] * local[1] * local[2]);
    return device->speeds.compute_units * gbi_min(gbi_max(per_unit, 1), MOST_GROUPS_PER_UNIT);
}

static uint64_t shortest_slice_ns(const gb_device *device)
{
    return gbi_min(OVERHEADS_IN_A_SLICE * device->speeds.launch_ns,
                   MOST_STRETCH * device->context->policy->sharing.slice_ns);
}

static bool can_be_cut(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    const gb_variant_desc *variant = launch->program->source.variant;
    return gbi_sharing_slices(task->scheduler->sharing) && !gbi_variant_runs_whole(variant) &&
           (variant->flags & GB_VARIANT_TAKES_GRID) && launch->slices_sent == 0 &&
           group_count(task) >= 2 * wave_of(task);
}

static uint64_t least_turn_ns(const gbi_task *task, double group_ns)
{
    return gbi_max(gbi_whole_ns((double)wave_of(task) * group_ns), shortest_slice_ns(task->device));
}

gbi_outlook gbi_outlook_of(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    const gbi_transit *transit = &launch->transit;
    if (transit->groups_sent != 0) {
        const double left = (double)(group_count(task) - transit->groups_sent);
        return (gbi_outlook){.left_ns = gbi_whole_ns(left * transit->group_ns),
                             .least_ns = least_turn_ns(task, transit->group_ns),
                             .is_cut = true};
    }
    gbi_basis basis = GBI_GUESSED;
    const double usual_ns = gbi_usual_ns(launch->program, launch->work, launch->items, &basis);
    const uint64_t ns = gbi_whole_ns(usual_ns * gbi_slowdown(task->device));
    gbi_outlook outlook = {.left_ns = ns, .least_ns = ns, .is_blind = basis == GBI_GUESSED};
    if (!can_be_cut(task)) {
        return outlook;
    }
    const uint64_t slice_ns =
        gbi_max(task->device->context->policy->sharing.slice_ns, shortest_slice_ns(task->device));
    outlook.is_blind |=
        launch->program->timings[gbi_size_class(launch->work)].wild_ns > 2 * (float)slice_ns;
    /* A value argument may be a count of iterations. A sequence's are the same at each replay. */
    outlook.is_trusted = !outlook.is_blind && basis == GBI_MEASURED &&
                         (launch->step != NULL || gbi_is_like_past_runs(launch));
    outlook.is_cut = !outlook.is_trusted || ns > slice_ns * 3 / 2;
    if (outlook.is_cut) {
        outlook.least_ns = least_turn_ns(task, (double)ns / (double)group_count(task));
    }
    return outlook;
}

static uint64_t whole_waves(const gbi_task *task, double groups)
{
    const uint64_t wave = wave_of(task);
    const double waves = fmin(groups, (double)group_count(task)) / (double)wave;
    return wave * (uint64_t)fmax(round(waves), 1);
}

static void start_cutting(gbi_task *task, const gbi_outlook *outlook, uint64_t length_ns)
{
    gbi_transit *transit = &task->as.launch.transit;
    transit->group_ns = (double)(outlook->left_ns + 1) / (double)group_count(task);
    transit->most_groups =
        whole_waves(task, outlook->is_blind ? 0 : (double)length_ns / transit->group_ns);
    transit->is_probing = !outlook->is_trusted;
    transit->timed_groups = transit->timed_ns = 0;
    transit->is_cold = task->as.launch.program->runs == 0;
}

uint64_t gbi_next_slice_end(gbi_task *task, uint64_t length_ns)
{
    const gbi_launch *launch = &task->as.launch;
    const gbi_transit *transit = &launch->transit;
    const gbi_outlook outlook = gbi_outlook_of(task);
    if (!outlook.is_cut) {
        return 0;
    }
    length_ns = gbi_max(length_ns, shortest_slice_ns(task->device));
    if (transit->groups_sent == 0) {
        start_cutting(task, &outlook, length_ns);
    }
    if (!gbi_sharing_slices(task->scheduler->sharing)) {
        return group_count(task); /* the policy has changed */
    }
    const uint64_t wanted = transit->is_probing
                                ? wave_of(task)
                                : gbi_min(whole_waves(task, (double)length_ns / transit->group_ns),
                                          transit->most_groups);
    const uint64_t end =
        gbi_geometry_cut_after(&launch->command.as.launch, transit->groups_sent, wanted);
    return transit->groups_sent == 0 && end == group_count(task) ? 0 : end;
}

void gbi_learn_from_slice(gbi_task *task, uint64_t groups, uint64_t elapsed_ns, bool is_last)
{
    gbi_launch *launch = &task->as.launch;
    gbi_transit *transit = &launch->transit;
    /* Drivers finish compiling during a kernel's first launch. */
    if (transit->is_cold) {
        transit->is_cold = false;
        return;
    }
    const double group_ns = (double)(elapsed_ns + 1) / (double)groups;
    const bool is_like_others = transit->timed_groups != 0 && group_ns < 2 * transit->group_ns &&
                                2 * group_ns > transit->group_ns;
    transit->group_ns = is_like_others ? (transit->group_ns + group_ns) / 2 : group_ns;
    transit->most_groups =
        gbi_max(transit->most_groups, whole_waves(task, MOST_GROWTH * (double)groups));
    transit->is_probing = false;
    transit->timed_groups += groups;
    transit->timed_ns += elapsed_ns;
    if (is_last && launch->fault == NULL) {
        const double all = (double)group_count(task) / (double)transit->timed_groups;
        gbi_record_run(launch, gbi_whole_ns((double)transit->timed_ns * all) +
                                   task->device->speeds.launch_ns);
    }
}
