/* Chooses the device for a replay as a whole. */
#include "runtime/sequence/sequence.h"

#include <math.h>

/* Comparing devices looks at every step on each, which would be much of a small replay's cost. So
 * once their times have been learned it is done only now and then. */
enum { LEARNING_REPLAYS = 8, REVIEW_PERIOD = 16 };

/* One route to each card on which some of the launches could be placed. It is never empty: the
 * CPU's script says why there is none. */
static gb_status find_devices(const gb_sequence *sequence, const gbi_target *target,
                              gbi_device_set *found)
{
    gbi_scheduler *scheduler = &sequence->runtime->scheduler;
    gbi_device_set all = 0;
    bool may_fall_back = false;
    const gb_kernel *previous = NULL;
    GBI_LIST_EACH (link, &sequence->captured) {
        gb_kernel *kernel = gbi_captured_of(link)->invocation.kernel;
        if (kernel != previous) {
            gbi_device_set allowed = 0;
            GBI_TRY(gbi_allowed_devices(scheduler, kernel, target, &allowed, &may_fall_back));
            all |= allowed & kernel->runnable & ~kernel->broken;
            previous = kernel;
        }
    }
    const gbi_device_set sound = gbi_meter_avoid_busy(&sequence->runtime->meter,
                                                      all & gbi_sound_devices(scheduler->devices));
    const gbi_device_set set = sound != 0 ? sound : all == 0 || may_fall_back ? GBI_CPU_BIT : all;
    *found = 0;
    for (gbi_device_set rest = set; rest != 0; rest &= rest - 1) {
        *found |= gbi_card_route(scheduler->devices->all[gbi_first_index(rest)]->card, set)->bit;
    }
    return GB_OK;
}

void gbi_sequence_drop_script(gb_sequence *sequence, uint32_t device_index)
{
    gbi_script *script = sequence->scripts[device_index];
    if (script != NULL) {
        sequence->scripts[device_index] = NULL;
        script->stats = NULL;
        gbi_script_release(script);
    }
}

static bool has_scratch(const gbi_script *script)
{
    for (size_t i = 0; i < script->count; i++) {
        GBI_EACH_USE (use, script->steps[i].pattern->uses) {
            if (use->storage->whole.tag == GBI_TAG_NONE && gbi_use_writes(use)) {
                return true;
            }
        }
    }
    return false;
}

/* A script's scratch buffers keep what its last replay left in them, for the tenant whose it is. */
static bool is_anothers(const gbi_script *script, const gbi_target *target)
{
    gbi_sharing *sharing = script->scheduler->sharing;
    gbi_owner owner = {0};
    return sharing->is_on && script->count != 0 &&
           gbi_owner_find(sharing, target->tenant, target->priority, &owner) == GB_OK &&
           owner.tenant != script->steps[0].pattern->owner.tenant && has_scratch(script);
}

/* One that is refused may have steps that a plan chose for another selector, so it is made anew. */
static gb_status obtain_script(gb_sequence *sequence, gb_device *device, const gbi_target *target,
                               gbi_script **script)
{
    gbi_script **slot = &sequence->scripts[device->index];
    if (*slot == NULL || is_anothers(*slot, target) || gbi_script_aim(*slot, target) != GB_OK) {
        gbi_script *made = NULL;
        GBI_TRY(gbi_sequence_expand(sequence, device, target, &made));
        gbi_sequence_drop_script(sequence, device->index);
        made->stats = &sequence->stats;
        *slot = made;
        GBI_TRY(gbi_script_aim(made, target));
    }
    *script = *slot;
    return GB_OK;
}

static double rank_of(const gbi_script *script, gbi_owner owner)
{
    const gb_device *device = script->device;
    const double rank = gbi_script_rank(script, owner);
    switch (isinf(rank) ? GBI_EARLIEST_FINISH : device->context->policy->placement.strategy) {
    case GBI_ROUND_ROBIN:
        return (double)gbi_workload_of(device)->turn;
    case GBI_LEAST_QUEUED:
        return (double)gbi_queue_depth(device);
    default:
        return rank;
    }
}

typedef struct contender {
    gb_device *device;
    double rank;
} contender;

/* As for a launch, one that is ready goes before a better one that has yet to compile. If every
 * device refuses, it gives one of them. */
static gb_device *compare(gb_sequence *sequence, gbi_device_set set, const gbi_target *target,
                          gbi_owner owner)
{
    gbi_scheduler *scheduler = &sequence->runtime->scheduler;
    contender best = {scheduler->devices->all[gbi_first_index(set)], INFINITY};
    contender ready = {NULL, INFINITY};
    gbi_script *script = NULL;
    for (gbi_device_set rest = set; rest != 0; rest &= rest - 1) {
        gb_device *device = scheduler->devices->all[gbi_first_index(rest)];
        if (obtain_script(sequence, device, target, &script) == GB_OK) {
            const contender own = {device, rank_of(script, owner)};
            best = own.rank < best.rank ? own : best;
            ready = own.rank < ready.rank && gbi_script_is_loaded(script) ? own : ready;
        }
    }
    if (ready.device != NULL && ready.device != best.device &&
        obtain_script(sequence, best.device, target, &script) == GB_OK) {
        gbi_script_load(script);
        sequence->replays = 0; /* so the next replay looks again */
    }
    gb_device *chosen = ready.device != NULL ? ready.device : best.device;
    gbi_workload_of(chosen)->turn = ++scheduler->balancer.turn;
    return chosen;
}

/* A replay mostly depends on the one before, so it follows one that has yet to finish. */
static bool should_stay(const gb_sequence *sequence)
{
    const gbi_script *latest = sequence->scripts[sequence->device->index];
    return latest != NULL &&
           (latest->references > 1 ||
            (sequence->replays >= LEARNING_REPLAYS && sequence->replays % REVIEW_PERIOD != 0 &&
             sequence->runtime->context.policy->placement.strategy == GBI_EARLIEST_FINISH));
}

gb_status gbi_sequence_choose(gb_sequence *sequence, const gbi_target *target, gbi_script **script)
{
    gbi_device_set set = 0;
    GBI_TRY(find_devices(sequence, target, &set));
    gb_device *device = sequence->runtime->devices.all[gbi_first_index(set)];
    if (set != sequence->among) {
        sequence->replays = 0;
    }
    if (set != device->bit) {
        gbi_owner owner = {0};
        GBI_TRY(
            gbi_owner_find(&sequence->runtime->sharing, target->tenant, target->priority, &owner));
        device = set == sequence->among && should_stay(sequence)
                     ? sequence->device
                     : compare(sequence, set, target, owner);
    }
    GBI_TRY(obtain_script(sequence, device, target, script));
    sequence->device = device;
    sequence->among = set;
    sequence->replays++;
    return GB_OK;
}
