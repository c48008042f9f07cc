/* Deals a card's seats: by priority, and within one by start-time fair queuing. */
#include "share/ledger/ledger.h"
#include "share/sharing.h"

#include <math.h>
#include <stdlib.h>

#define DEVICE_SEATS 2

/* Beside another tenant's short launches, a slice shrinks to this part of its length at most. */
#define SHORTEST_PART 8

/* A first guess at a launch's time may be wildly long. A lower priority need not be owed more than
 * this before it starts one. */
#define MOST_OWED_NS 1e9

static gbi_sharing *sharing_of(const gbi_flow *flow)
{
    return flow->tenant->sharing;
}

static gbi_hall *hall_of(const gbi_flow *flow)
{
    return &sharing_of(flow)->halls[flow->card->index];
}

static gbi_level *level_of(const gbi_flow *flow)
{
    return &hall_of(flow)->levels[flow->priority - 1];
}

static gbi_turn *turn_of(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_turn, link);
}

static uint64_t slice_ns(const gbi_flow *flow)
{
    return sharing_of(flow)->context->policy->sharing.slice_ns;
}

uint32_t gbi_turns_seat_count(const gbi_sharing *sharing, uint32_t card)
{
    return card == 0 ? sharing->context->cpu_workers.max_threads : DEVICE_SEATS;
}

static uint32_t seats_to_deal(const gbi_sharing *sharing, uint32_t card)
{
    return gbi_turns_seat_count(sharing, card) + sharing->halls[card].lent_count;
}

void gbi_turns_lend_seat(gbi_sharing *sharing)
{
    sharing->halls[0].lent_count++;
    sharing->stirred_cards |= 1;
}

void gbi_turns_take_seat_back(gbi_sharing *sharing)
{
    sharing->halls[0].lent_count--;
}

gbi_flow *gbi_flow_make(gbi_owner owner, gbi_card *card)
{
    gbi_tenant *tenant = owner.tenant;
    gbi_flow *flows = !tenant->is_default ? calloc(GBI_PRIORITY_COUNT, sizeof *flows) : NULL;
    if (flows == NULL) {
        tenant = &tenant->sharing->default_tenant;
        flows = tenant->sharing->default_flows[card->index];
    }
    tenant->flows[card->index] = flows;
    for (int i = 0; i < GBI_PRIORITY_COUNT; i++) {
        flows[i].tenant = tenant;
        flows[i].card = card;
        flows[i].priority = (gb_priority)(i + 1);
    }
    return &flows[owner.priority - 1];
}

void gbi_flows_free(gbi_tenant *tenant)
{
    gbi_ledger_forget(tenant);
    for (size_t card = 0; card < GBI_MAX_DEVICES; card++) {
        for (int i = 0; i < GBI_PRIORITY_COUNT && tenant->flows[card] != NULL; i++) {
            gbi_level *level = &tenant->sharing->halls[card].levels[i];
            level->absentee = level->absentee != &tenant->flows[card][i] ? level->absentee : NULL;
        }
        free(tenant->flows[card]);
    }
}

void gbi_turns_stir(gbi_sharing *sharing, const gbi_card *card)
{
    sharing->stirred_cards |= (uint64_t)1 << card->index;
}

/* A flow that has been idle, or could not use all that it was owed, saves up no more than a turn or
 * two. */
static void catch_up(gbi_flow *flow)
{
    const gbi_level *level = level_of(flow);
    flow->virtual_ns = fmax(flow->virtual_ns, level->clock_ns - level->credit_ns);
}

static void join_line(gbi_turn *turn, gbi_flow *flow)
{
    if (gbi_list_is_empty(&flow->waiting)) {
        catch_up(flow);
        gbi_list_append(&level_of(flow)->waiting, &flow->link);
    }
    turn->flow = flow;
    turn->state = GBI_TURN_WAITING;
    if (flow->priority == GB_PRIORITY_BACKGROUND) {
        gbi_backoff_note_request(flow);
    }
    /* A new launch belongs at the end, and one that has had a turn near the front. */
    gbi_link *next = NULL;
    if (flow->waiting.last != NULL && turn_of(flow->waiting.last)->order > turn->order) {
        for (next = flow->waiting.first; turn_of(next)->order <= turn->order;) {
            next = next->next;
        }
    }
    gbi_list_insert_before(&flow->waiting, next, &turn->link);
    gbi_turns_stir(sharing_of(flow), flow->card);
}

static void leave_line(gbi_turn *turn)
{
    gbi_flow *flow = turn->flow;
    gbi_list_remove(&flow->waiting, &turn->link);
    if (gbi_list_is_empty(&flow->waiting)) {
        gbi_list_remove(&level_of(flow)->waiting, &flow->link);
    }
}

void gbi_turn_request(gbi_turn *turn, gbi_flow *flow, uint64_t order, uint64_t least_ns,
                      uint64_t most_ns)
{
    turn->order = order;
    turn->most_ns = gbi_max(most_ns, 1);
    turn->least_ns = gbi_min(least_ns, turn->most_ns);
    join_line(turn, flow);
}

void gbi_turn_move(gbi_turn *turn, gbi_flow *flow)
{
    if (turn->state == GBI_TURN_WAITING) {
        leave_line(turn);
        join_line(turn, flow);
    }
}

bool gbi_flow_is_resting(const gbi_flow *flow)
{
    return flow->priority == GB_PRIORITY_BACKGROUND &&
           !gbi_backoff_admits(&sharing_of(flow)->backoffs[flow->card->index]);
}

/* Whether anything outside this runtime keeps the flow waiting. Whatever does stirs the card and
 * settles when it no longer does. */
static bool is_admitted(const gbi_flow *flow)
{
    const gbi_ledger *ledger = sharing_of(flow)->ledger;
    return !gbi_flow_is_resting(flow) && (ledger == NULL || gbi_ledger_admits(ledger, flow));
}

static gbi_turn *first_of(const gbi_level *level)
{
    const gbi_flow *best = NULL;
    GBI_LIST_EACH (link, &level->waiting) {
        const gbi_flow *flow = GBI_CONTAINER(link, gbi_flow, link);
        if ((best == NULL || flow->virtual_ns < best->virtual_ns) && is_admitted(flow)) {
            best = flow;
        }
    }
    return best != NULL ? turn_of(best->waiting.first) : NULL;
}

/* A tenant that waits for each short launch before it submits the next is absent whenever a seat is
 * dealt. It gets its share all the same, with no seat kept empty, if others' turns are as short. */
static uint64_t length_of(const gbi_turn *turn)
{
    const gbi_flow *flow = turn->flow;
    const gbi_level *level = level_of(flow);
    double length_ns = (double)slice_ns(flow);
    if (level->absentee != NULL && level->absentee != flow) {
        length_ns = fmin(length_ns, fmax(length_ns / SHORTEST_PART,
                                         level->absentee_turn_ns * flow->tenant->weight));
    }
    return gbi_min(turn->most_ns, gbi_max(turn->least_ns, (uint64_t)length_ns));
}

static gbi_turn *next_turn(gbi_hall *hall)
{
    gbi_turn *next = NULL;
    for (int i = GBI_PRIORITY_COUNT - 1; i >= 0; i--) {
        const gbi_level *level = &hall->levels[i];
        gbi_turn *first = next == NULL || level->owed_ns > 0 ? first_of(level) : NULL;
        if (first == NULL) {
            continue;
        }
        first->is_owed = next != NULL;
        if (next == NULL) {
            next = first;
        } else if (level->owed_ns >= fmin((double)length_of(first), MOST_OWED_NS)) {
            return first;
        }
    }
    return next;
}

/* `ns` may be negative, to correct what was expected. */
static void account(gbi_flow *flow, double ns, bool is_owed)
{
    flow->virtual_ns += ns / flow->tenant->weight;
    if (is_owed) {
        level_of(flow)->owed_ns -= ns;
    }
}

/* A priority that is kept waiting earns its least share of all that is used meanwhile. */
static void record_debts(const gbi_flow *flow, double used_ns, bool was_owed)
{
    gbi_hall *hall = hall_of(flow);
    const double earned_ns =
        used_ns * (double)sharing_of(flow)->context->policy->sharing.least_share / GBI_WHOLE;
    const int end = was_owed ? GBI_PRIORITY_COUNT - 1 : (int)flow->priority - 1;
    for (int i = 0; i < end; i++) {
        gbi_level *level = &hall->levels[i];
        const gbi_turn *first = first_of(level);
        /* Nothing is saved up beyond what its next turn needs, and a little more. */
        const double most_ns =
            first != NULL ? (double)(length_of(first) + slice_ns(flow)) + earned_ns : 0;
        level->owed_ns = fmin(level->owed_ns + earned_ns, most_ns);
    }
    if (!was_owed) {
        level_of(flow)->owed_ns = 0; /* it runs in its own right, so it is not being starved */
    }
}

static void record_use(gbi_flow *flow, uint64_t used_ns)
{
    hall_of(flow)->used_ns += used_ns;
    flow->tenant->device_ns += used_ns;
    if (sharing_of(flow)->ledger != NULL) {
        gbi_ledger_note_use(sharing_of(flow)->ledger, flow, used_ns);
    }
}

static void charge(gbi_flow *flow, uint64_t used_ns, bool is_owed)
{
    catch_up(flow);
    account(flow, (double)used_ns, is_owed);
    record_use(flow, used_ns);
    record_debts(flow, (double)used_ns, is_owed);
}

void gbi_flow_charge(gbi_flow *flow, uint64_t used_ns)
{
    charge(flow, used_ns, false);
}

void gbi_turn_overstay(const gbi_turn *turn, gbi_flow *flow, uint64_t used_ns)
{
    charge(flow, used_ns, turn->is_owed);
}

bool gbi_flow_is_outranked(const gbi_flow *flow)
{
    const gbi_hall *hall = hall_of(flow);
    GBI_LIST_EACH (link, &hall->seated) {
        if (turn_of(link)->flow->priority > flow->priority) {
            return true;
        }
    }
    for (int i = (int)flow->priority; i < GBI_PRIORITY_COUNT; i++) {
        if (first_of(&hall->levels[i]) != NULL) {
            return true;
        }
    }
    return false;
}

bool gbi_seats_are_held(const gbi_flow *flow, uint64_t seatings)
{
    uint32_t count = 0;
    GBI_LIST_EACH (link, &hall_of(flow)->seated) {
        count += turn_of(link)->seating <= seatings;
    }
    return count >= gbi_turns_seat_count(sharing_of(flow), flow->card->index);
}

static void advance_clock(const gbi_flow *flow)
{
    gbi_level *level = level_of(flow);
    if (flow->virtual_ns >= level->clock_ns) {
        level->clock_ns = flow->virtual_ns;
        level->credit_ns = 2 * (double)slice_ns(flow) / flow->tenant->weight;
    }
}

static void seat(gbi_turn *turn)
{
    gbi_flow *flow = turn->flow;
    gbi_hall *hall = hall_of(flow);
    gbi_level *level = level_of(flow);
    leave_line(turn);
    turn->state = GBI_TURN_SEATED;
    turn->is_recalled = false;
    turn->length_ns = length_of(turn);
    gbi_list_append(&hall->seated, &turn->link);
    hall->seated_count++;
    turn->seating = ++hall->seatings;
    flow->seated++;
    gbi_ledger_note_seat(flow);
    if (flow->priority == GB_PRIORITY_BACKGROUND) {
        gbi_backoff_note_seat(flow);
    }

    catch_up(flow);
    advance_clock(flow);
    level->absence_ns -= (double)turn->length_ns;
    if (level->absence_ns <= 0) {
        level->absentee = NULL;
    }
    account(flow, (double)turn->length_ns, turn->is_owed);
}

static bool has_lower_seated(const gbi_hall *hall, gb_priority priority)
{
    GBI_LIST_EACH (link, &hall->seated) {
        if (turn_of(link)->flow->priority < priority) {
            return true;
        }
    }
    return false;
}

bool gbi_turn_take(gbi_turn *turn, bool may_overtake)
{
    const gbi_flow *flow = turn->flow;
    gbi_hall *hall = hall_of(flow);
    if (sharing_of(flow)->ledger != NULL) {
        gbi_ledger_review(sharing_of(flow)->ledger, flow->card->index);
        gbi_turns_stir(sharing_of(flow), flow->card);
    }
    const uint32_t seats = seats_to_deal(sharing_of(flow), flow->card->index);
    const bool has_seat =
        hall->seated_count < seats ||
        (may_overtake && hall->seated_count == seats && has_lower_seated(hall, flow->priority));
    if (!has_seat || next_turn(hall) != turn) {
        return false;
    }
    seat(turn);
    return true;
}

static void leave_seat(gbi_turn *turn, uint64_t used_ns)
{
    gbi_flow *flow = turn->flow;
    gbi_hall *hall = hall_of(flow);
    gbi_level *level = level_of(flow);
    gbi_list_remove(&hall->seated, &turn->link);
    hall->seated_count--;
    flow->seated--;
    if (flow->priority == GB_PRIORITY_BACKGROUND) {
        gbi_backoff_note_end(flow);
    }
    account(flow, (double)used_ns - (double)turn->length_ns, turn->is_owed);
    record_use(flow, used_ns);
    record_debts(flow, (double)used_ns, turn->is_owed);
    if (turn->length_ns == turn->most_ns && used_ns < slice_ns(flow) &&
        gbi_list_is_empty(&flow->waiting) && flow->virtual_ns < level->clock_ns) {
        level->absentee = flow;
        level->absentee_turn_ns = (double)used_ns / flow->tenant->weight;
        level->absence_ns = 2 * (double)slice_ns(flow) * (hall->seated_count + 1);
    }
    /* Or those who were idle throughout a long turn would be owed all of it, however much later. */
    if (flow->seated == 0 && gbi_list_is_empty(&level->waiting)) {
        advance_clock(flow);
    }
    gbi_turns_stir(sharing_of(flow), flow->card);
}

void gbi_turn_end(gbi_turn *turn, uint64_t used_ns)
{
    if (turn->state == GBI_TURN_WAITING) {
        leave_line(turn);
        gbi_turns_stir(sharing_of(turn->flow), turn->flow->card); /* a ledger must hear of it */
    } else if (turn->state == GBI_TURN_SEATED) {
        leave_seat(turn, used_ns);
    }
    turn->state = GBI_TURN_IDLE;
}

static void recall_seats(gbi_hall *hall)
{
    GBI_LIST_EACH (link, &hall->seated) {
        gbi_turn *turn = turn_of(link);
        if (turn->recall != NULL && !turn->is_recalled &&
            (gbi_flow_is_resting(turn->flow) || next_turn(hall) != NULL)) {
            turn->is_recalled = true;
            turn->recall(turn);
        }
    }
}

void gbi_turns_deal(gbi_sharing *sharing)
{
    while (sharing->stirred_cards != 0) {
        const uint32_t card = gbi_first_index(sharing->stirred_cards);
        sharing->stirred_cards &= sharing->stirred_cards - 1;
        gbi_hall *hall = &sharing->halls[card];
        if (sharing->ledger != NULL) {
            gbi_ledger_review(sharing->ledger, card);
        }
        for (gbi_turn *turn; hall->seated_count < seats_to_deal(sharing, card) &&
                             (turn = next_turn(hall)) != NULL;) {
            seat(turn);
            turn->grant(turn);
        }
        recall_seats(hall);
        if (sharing->ledger != NULL) {
            gbi_ledger_conclude(sharing->ledger, card);
        }
    }
}
