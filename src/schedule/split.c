/* Decides where a launch is cut, and narrows a launch to one of the parts. */
#include "schedule/split.h"

#include "schedule/loader.h"
#include "schedule/placement.h"
#include "schedule/submit.h"

#include <float.h>
#include <inttypes.h>

/* Groups are made smaller than usual rather than leave fewer places to cut than this. */
#define FEWEST_STEPS 16

/* The previous launch is looked for this far back, and waited for this long. */
#define RECENT_TASKS 256
#define LEARNING_WAIT_NS UINT64_C(1000000000)

static uint64_t common_multiple(uint64_t a, uint64_t b)
{
    uint64_t multiple = 0;
    return __builtin_mul_overflow(a / gbi_common_divisor(a, b), b, &multiple) ? UINT64_MAX
                                                                              : multiple;
}

static void add_grain(gbi_grain *grain, gbi_grain more)
{
    grain->least = common_multiple(grain->least, more.least);
    grain->usual = common_multiple(grain->usual, more.usual);
}

static uint64_t choose_grain(gbi_grain grain, uint64_t size)
{
    if (grain.usual == UINT64_MAX) {
        return grain.least;
    }
    uint64_t factor = grain.usual / grain.least;
    while (size / (factor * grain.least) < FEWEST_STEPS && factor != 1) {
        uint64_t prime = 2;
        while (factor % prime != 0) {
            prime++;
        }
        factor /= prime;
    }
    return factor * grain.least;
}

/* A part may have to move, so the cuts suit every device that it could move to. */
static void survey(gbi_split *split, bool has_fixed_shares)
{
    gbi_task *task = split->whole;
    const gbi_launch *launch = &task->as.launch;
    const gbi_divisions *divisions = split->divisions;
    gbi_grain grain = {1, 1};
    GBI_EACH_USE (use, task->uses) {
        const uint64_t items = gbi_max(divisions->of[use->arg_index].items_per_row, 1);
        add_grain(&grain, (gbi_grain){items, items});
    }
    gbi_device_set fitting = 0;
    gbi_device_set cuttable = 0;
    GBI_EACH_DEVICE (i, launch->candidates | (launch->may_fall_back ? GBI_CPU_BIT : 0)) {
        const gbi_program *program = launch->kernel->programs[i];
        if (gbi_check_fit(task, program) != GB_OK) {
            continue;
        }
        fitting |= program->device->bit;
        if (gbi_variant_can_be_cut(program->source.variant)) {
            cuttable |= program->device->bit;
            add_grain(&grain, gbi_geometry_grain(program, launch->wanted_local,
                                                 divisions->dimension, &launch->command.as.launch));
        }
    }
    split->grain = choose_grain(grain, divisions->size);
    fitting &= gbi_able_devices(task);
    if (!has_fixed_shares) {
        fitting = gbi_meter_avoid_busy(task->scheduler->context->meter, fitting);
    }
    split->devices = 0;
    GBI_EACH_DEVICE (i, fitting) {
        const gbi_card *card = launch->kernel->programs[i]->device->card;
        const gb_device *route = gbi_card_route(card, fitting & cuttable);
        split->devices |= (route != NULL ? route : gbi_card_route(card, fitting))->bit;
    }
    split->whole_only = split->devices & ~cuttable;
}

static gb_status add_fixed_share(gbi_shares *shares, const gbi_split *split, const gb_share *share)
{
    const gbi_launch *launch = &split->whole->as.launch;
    gbi_scheduler *scheduler = split->whole->scheduler;
    if (share->device == NULL || !(share->weight >= FLT_MIN && share->weight <= FLT_MAX)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "a gb_share needs a selector, and a finite weight above 0");
    }
    gbi_device_set matching = 0;
    bool is_auto = false;
    GBI_TRY(gbi_devices_select(scheduler->devices, share->device, &matching, &is_auto));
    GBI_EACH_DEVICE (i, split->devices & ~split->whole_only & ~shares->devices) {
        gbi_program *program = launch->kernel->programs[i];
        if (!is_auto && gbi_card_route(program->device->card, matching) == NULL) {
            continue;
        }
        if (gbi_geometry_is_known(program, launch->wanted_local)) {
            shares->devices |= program->device->bit;
            shares->of[i] = share->weight;
        } else if (!split->is_rehearsal) {
            gbi_load_when_worthwhile(scheduler, program);
        }
    }
    return GB_OK;
}

static gb_status read_fixed_shares(gbi_shares *shares, const gbi_split *split,
                                   const gb_split_desc *desc)
{
    if (desc->share_count != 0 && desc->shares == NULL) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_split_desc.shares is NULL");
    }
    for (size_t i = 0; i < desc->share_count; i++) {
        GBI_TRY(add_fixed_share(shares, split, &desc->shares[i]));
    }
    double total = 0;
    GBI_EACH_DEVICE (i, shares->devices) {
        total += shares->of[i];
    }
    GBI_EACH_DEVICE (i, shares->devices) {
        shares->of[i] /= total;
    }
    return GB_OK;
}

/* Otherwise a loop that never waits would submit all of its launches on the first guess. A mapping
 * may be what that launch is waiting for. Says whether it waited. */
static bool wait_for_previous(gbi_scheduler *scheduler, const gb_kernel *kernel)
{
    gbi_link *link = gbi_list_is_empty(&scheduler->mapped) ? scheduler->pending.last : NULL;
    for (size_t i = 0; i < RECENT_TASKS && link != NULL; i++, link = link->previous) {
        gbi_task *task = gbi_task_of_link(link);
        if (task->kind == GBI_TASK_LAUNCH && task->as.launch.kernel == kernel) {
            gbi_task *awaited = task->group != NULL ? task->group : task;
            awaited->references++;
            (void)gbi_wait_for_task(awaited, LEARNING_WAIT_NS); /* its outcome is its own */
            gbi_task_release(awaited);
            return true;
        }
    }
    return false;
}

static void cut(gbi_parts *parts, const gbi_split *split, const gbi_shares *shares)
{
    const uint64_t size = split->divisions->size;
    const uint64_t steps = gbi_divide_up(size, split->grain);
    double so_far = 0;
    uint64_t begin = 0;
    parts->count = 0;
    GBI_EACH_DEVICE (i, shares->devices) {
        so_far += shares->of[i];
        const uint64_t step = (uint64_t)(so_far * (double)steps + 0.5);
        const uint64_t end =
            step >= steps || shares->devices >> i == 1 ? size : step * split->grain;
        if (end != begin) {
            parts->items[parts->count++] = (gbi_part){.begin = begin,
                                                      .end = end,
                                                      .dimension = split->divisions->dimension,
                                                      .home = (gbi_device_set)1 << i};
        }
        begin = end;
    }
}

static void log_parts(const gbi_task *whole, const gbi_parts *parts)
{
    const gbi_scheduler *scheduler = whole->scheduler;
    for (const gbi_part *part = parts->items; part != parts->items + parts->count; part++) {
        gbi_log(&scheduler->context->logger, GBI_LOG_SCHEDULE, GB_LOG_DEBUG,
                "split '%s': %" PRIu64 " to %" PRIu64 " for %s", whole->as.launch.kernel->id,
                part->begin, part->end,
                scheduler->devices->all[gbi_first_index(part->home)]->selector);
    }
}

/* It leaves no shares where there is nothing to choose. */
static gb_status decide(gbi_decision *decision, gbi_split *split, const gb_split_desc *desc)
{
    *decision = (gbi_decision){0};
    survey(split, desc->share_count != 0);
    GBI_TRY(read_fixed_shares(&decision->shares, split, desc));
    if (decision->shares.devices == 0 && gbi_are_several(split->devices)) {
        gbi_layout_decide(split, decision);
    }
    return GB_OK;
}

gb_status gbi_split_launch(gbi_task *whole, const gbi_divisions *divisions,
                           const gb_split_desc *desc, gbi_split_manner manner, gbi_parts *parts)
{
    gbi_split split = {
        .whole = whole, .divisions = divisions, .is_rehearsal = manner == GBI_SPLIT_REHEARSAL};
    gbi_decision decision;
    GBI_TRY(decide(&decision, &split, desc));
    if (decision.is_learning && manner == GBI_SPLIT_MAY_WAIT && desc->share_count == 0 &&
        wait_for_previous(whole->scheduler, whole->as.launch.kernel)) {
        GBI_TRY(decide(&decision, &split, desc));
    }
    if (decision.shares.devices == 0) {
        parts->count = 1;
        parts->items[0] = (gbi_part){0};
        return GB_OK;
    }
    cut(parts, &split, &decision.shares);
    if (!split.is_rehearsal) {
        gbi_layout_keep(&split, &decision);
        log_parts(whole, parts);
    }
    if (parts->count == 1) {
        parts->items[0].end = 0;
    }
    return GB_OK;
}

void gbi_split_narrow(gbi_task *task, const gbi_divisions *divisions, const gbi_part *part)
{
    gbi_launch *launch = &task->as.launch;
    launch->part = *part;
    if (part->end == 0) {
        return;
    }
    /* Buffers that are read whole count in proportion too, so that time stays proportional to
     * work from one share to another. */
    const double share = (double)(part->end - part->begin) / (double)divisions->size;
    launch->items *= share;
    launch->work = launch->work * share + 1;
    GBI_EACH_USE (use, task->uses) {
        if (divisions->of[use->arg_index].param != NULL) {
            const gbi_range touched = gbi_divisions_touched(
                divisions, use->arg_index, gbi_range_size(use->range), part->begin, part->end);
            use->range = (gbi_range){use->base + touched.begin, use->base + touched.end};
        }
    }
}
