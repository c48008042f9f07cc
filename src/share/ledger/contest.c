/* Ranks the bids for one card. */
#include "share/ledger/contest.h"

static bool is_ahead(const gbi_stake *a, const gbi_stake *b)
{
    if (a->is_owed != b->is_owed) {
        return a->is_owed;
    }
    if (a->priority != b->priority) {
        return a->priority > b->priority;
    }
    return a->rank != b->rank ? gbi_virtual_lead(a->rank, b->rank) < 0 : a->member < b->member;
}

/* A newcomer's virtual time means nothing to those that are in step already. */
static void find_clock(const gbi_contest *contest, const gbi_stake *stake, bool is_in_step,
                       gbi_standing *standing)
{
    for (uint32_t i = 0; i < contest->count; i++) {
        const gbi_stake *other = &contest->stakes[i];
        if (other->member != stake->member && other->priority == stake->priority &&
            other->is_in_step == is_in_step &&
            (!standing->has_clock || gbi_virtual_lead(other->clock, standing->clock) > 0)) {
            standing->has_clock = true;
            standing->clock = other->clock;
        }
    }
}

gbi_standing gbi_contest_standing(const gbi_contest *contest, const gbi_stake *stake)
{
    gbi_standing standing = {.least_weight = stake->weight, .top_weight = stake->weight};
    for (uint32_t i = 0; i < contest->count; i++) {
        const gbi_stake *other = &contest->stakes[i];
        const bool is_rival = other->member != stake->member;
        standing.is_outranked |= is_rival && other->priority > stake->priority;
        if (other->priority == stake->priority) {
            standing.has_equals |= is_rival;
            standing.namesakes += is_rival && other->tenant != 0 && other->tenant == stake->tenant;
            standing.least_weight = (uint32_t)gbi_min(standing.least_weight, other->weight);
            standing.top_weight = (uint32_t)gbi_max(standing.top_weight, other->weight);
            standing.total_weight += other->weight;
        }
    }
    find_clock(contest, stake, true, &standing);
    if (!standing.has_clock && !stake->is_in_step) {
        find_clock(contest, stake, false, &standing);
    }
    return standing;
}

/* A stake waits for an equal to leave its seats, since two that overlap are both slowed, and both
 * charged for it. It does not wait for a lower priority, which leaves within a slice. */
static uint32_t seats_kept_from(const gbi_stake *stake, const gbi_stake *rival)
{
    return is_ahead(rival, stake)               ? rival->demand
           : rival->priority >= stake->priority ? rival->seated
                                                : 0;
}

uint32_t gbi_contest_room(const gbi_contest *contest, const gbi_stake *stake)
{
    uint64_t kept = 0;
    uint64_t kept_by_member = 0;
    for (uint32_t i = 0; i < contest->count; i++) {
        const gbi_stake *other = &contest->stakes[i];
        kept_by_member += other->member != stake->member ? seats_kept_from(stake, other) : 0;
        if (i + 1 == contest->count || other[1].member != other->member) {
            kept += gbi_min(kept_by_member, other->seats);
            kept_by_member = 0;
        }
    }
    return kept == 0 ? GBI_ANY_ROOM
                     : contest->capacity - (uint32_t)gbi_min(kept, contest->capacity);
}

bool gbi_contest_is_due(const gbi_contest *contest, const gbi_stake *stake)
{
    if (!stake->is_waiting) {
        return false;
    }
    uint64_t seated = 0;
    for (uint32_t i = 0; i < contest->count; i++) {
        const gbi_stake *other = &contest->stakes[i];
        if (other->member == stake->member && other->priority >= stake->priority) {
            seated += other->seated;
        }
    }
    return seated < gbi_min(stake->seats, gbi_contest_room(contest, stake));
}
