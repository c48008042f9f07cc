/* Turns this runtime's flows into bids, and works out which of them other members leave room for.
 */
#include "share/ledger/member.h"

#include <math.h>

/* Virtual time is device time over weight, in this many parts of a nanosecond. */
#define TICKS_PER_NS 1024.0

/* Whoever has a card keeps it until this far past its share, and so for twice as long at a time.
 * That is for the lightest of those that contend, unless the heaviest would then get more than
 * twice that again. */
#define HEAD_START_NS 5e6

/* A bid that could not use its share for a moment may make up this much of it. One that has been
 * away for longer than ABSENCE_NS makes up nothing. */
#define CREDIT_NS 40e6
#define ABSENCE_NS UINT64_C(100000000)

/* Whatever the ledger says, a bid that has waited this long takes a turn. */
#define PATIENCE_NS UINT64_C(2000000000)

static gbi_bid *bid_of(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_bid, link);
}

/* A tenant's weight is divided among the members in which it has work. */
static uint64_t ticks_of(const gbi_bid *bid, double ns)
{
    const double ticks = ns * TICKS_PER_NS * (bid->namesakes + 1) / bid->account->tenant->weight;
    return (uint64_t)fmin(ticks + 0.5, 0x1p60);
}

static gbi_bid *bid_for(gbi_ledger *ledger, gbi_flow *flow)
{
    if (flow->bid == NULL) {
        gbi_account *account = gbi_account_open(ledger, flow->tenant, flow->card);
        flow->bid = account != NULL ? &account->bids[flow->priority - 1] : NULL;
    }
    return flow->bid;
}

/* ---- What this member wants ---- */

static gbi_bid *open_bid(gbi_ledger *ledger, gbi_flow *flow)
{
    gbi_bid *bid = bid_for(ledger, flow);
    if (bid != NULL && !bid->is_open) {
        bid->is_open = true;
        bid->room = 0;
        gbi_list_append(&ledger->tables[flow->card->index].bids, &bid->link);
    }
    return bid;
}

static void count_turns(gbi_ledger *ledger, uint32_t card)
{
    const gbi_hall *hall = &ledger->sharing->halls[card];
    const uint32_t seats = gbi_turns_seat_count(ledger->sharing, card);
    GBI_LIST_EACH (link, &ledger->tables[card].bids) {
        bid_of(link)->waiting = 0;
        bid_of(link)->seated = 0;
    }
    GBI_LIST_EACH (link, &hall->seated) {
        gbi_bid *bid = open_bid(ledger, GBI_CONTAINER(link, gbi_turn, link)->flow);
        if (bid != NULL) {
            bid->seated++;
        }
    }
    for (size_t i = 0; i < GBI_PRIORITY_COUNT; i++) {
        GBI_LIST_EACH (link, &hall->levels[i].waiting) {
            gbi_flow *flow = GBI_CONTAINER(link, gbi_flow, link);
            gbi_bid *bid = !gbi_flow_is_resting(flow) ? open_bid(ledger, flow) : NULL;
            for (const gbi_link *turn = flow->waiting.first;
                 bid != NULL && turn != NULL && bid->waiting < seats; turn = turn->next) {
                bid->waiting++;
            }
        }
    }
}

/* Without lingering, a process that waits for each launch before it submits the next would lose the
 * card to an equal in every gap. A bid may keep seats empty for as long as it has used them. */
static void set_demand(gbi_table *table, gbi_bid *bid, uint32_t seats, uint64_t now_ns)
{
    const uint32_t wanted =
        (uint32_t)gbi_max(bid->seated, gbi_min(bid->seated + bid->waiting, seats));
    const bool is_less = wanted < bid->demand && bid->is_in_step;
    if (is_less && bid->lingers_since_ns == 0 && bid->linger_credit_ns > 0) {
        bid->lingers_since_ns = now_ns;
    }
    if (bid->lingers_since_ns != 0) {
        if (is_less && now_ns - bid->lingers_since_ns < GBI_LINGER_NS) {
            table->lingered_at_ns = now_ns;
            return;
        }
        bid->linger_credit_ns -= (double)gbi_min(now_ns - bid->lingers_since_ns, 2 * GBI_LINGER_NS);
        bid->lingers_since_ns = 0;
    }
    bid->demand = wanted;
}

static void publish_demand(gbi_ledger *ledger, uint32_t card)
{
    gbi_table *table = &ledger->tables[card];
    const uint64_t now_ns = table->is_contested ? gbi_now_ns() : 0;
    count_turns(ledger, card);
    GBI_LIST_EACH (link, &table->bids) {
        set_demand(table, bid_of(link), gbi_turns_seat_count(ledger->sharing, card), now_ns);
    }
    gbi_stakes_publish(ledger, card);
}

/* ---- What it may have ---- */

static bool has_room(const gbi_ledger *ledger, const gbi_bid *bid)
{
    if (bid->room == GBI_ANY_ROOM) {
        return true;
    }
    uint32_t seated = 0;
    GBI_LIST_EACH (link, &ledger->sharing->halls[bid->account->card].seated) {
        seated += GBI_CONTAINER(link, gbi_turn, link)->flow->priority >= bid->priority;
    }
    return seated < bid->room;
}

bool gbi_ledger_admits(const gbi_ledger *ledger, const gbi_flow *flow)
{
    if (flow->bid == NULL) {
        return ledger->account_count == GBI_LEDGER_ACCOUNTS;
    }
    return flow->bid->is_open && has_room(ledger, flow->bid);
}

/* Brings the bid's virtual time near to that of its equals, so that it saves up no burst. */
static void keep_step(gbi_bid *bid, const gbi_standing *standing, uint32_t capacity,
                      uint64_t now_ns)
{
    bid->namesakes = standing->namesakes;
    bid->is_in_step = standing->has_equals;
    if (!standing->has_equals) {
        bid->debt = 0;
        return;
    }
    const double weight = fmax(standing->least_weight, standing->top_weight / 2.0);
    bid->head_start = (uint64_t)(HEAD_START_NS * TICKS_PER_NS * capacity / weight);
    if (standing->has_clock) {
        const bool was_absent = now_ns - bid->met_at_ns > ABSENCE_NS;
        const int64_t least = was_absent ? 0 : -(int64_t)ticks_of(bid, CREDIT_NS * capacity);
        const int64_t most = was_absent ? (int64_t)gbi_min(bid->debt, INT64_MAX) : INT64_MAX;
        const int64_t lead = gbi_virtual_lead(bid->time, standing->clock);
        const int64_t allowed = lead < least ? least : lead > most ? most : lead;
        if (allowed != lead || was_absent) {
            bid->time = standing->clock + (uint64_t)allowed;
            bid->clock = allowed < 0 ? bid->time : standing->clock;
        }
        bid->debt = allowed > 0 ? (uint64_t)allowed : 0;
    }
    bid->met_at_ns = now_ns;
}

/* A lower priority goes ahead once it is owed a slice of the whole card. */
static double due_ns(const gbi_ledger *ledger, uint32_t capacity)
{
    return (double)ledger->sharing->context->policy->sharing.slice_ns * capacity;
}

static void earn_least_share(const gbi_ledger *ledger, gbi_bid *bid, const gbi_standing *standing,
                             uint32_t capacity, uint64_t now_ns)
{
    if (bid->refused_at_ns != 0 && !bid->is_owed) {
        bid->owed_ns += bid->owed_per_ns * (double)gbi_min(now_ns - bid->judged_at_ns, ABSENCE_NS);
    }
    const double share = (double)ledger->sharing->context->policy->sharing.least_share / GBI_WHOLE;
    const double part = bid->account->tenant->weight / (double)gbi_max(standing->total_weight, 1);
    bid->judged_at_ns = now_ns;
    bid->owed_per_ns = standing->is_outranked ? share / (1 - share) * capacity * part : 0;
    bid->owed_ns = standing->is_outranked ? bid->owed_ns : fmin(bid->owed_ns, 0);
    bid->is_owed = bid->is_owed ? bid->owed_ns > 0 : bid->owed_ns >= due_ns(ledger, capacity);
}

static void add_own_stakes(const gbi_ledger *ledger, const gbi_table *table, gbi_contest *contest)
{
    GBI_LIST_EACH (link, &table->bids) {
        contest->stakes[contest->count++] = gbi_stake_of(ledger, bid_of(link));
    }
}

static void judge(gbi_ledger *ledger, gbi_table *table, gbi_contest rivals)
{
    const uint64_t now_ns = gbi_now_ns();
    gbi_contest all = rivals;
    add_own_stakes(ledger, table, &all);
    GBI_LIST_EACH (link, &table->bids) {
        gbi_bid *bid = bid_of(link);
        gbi_stake stake = gbi_stake_of(ledger, bid);
        const gbi_standing standing = gbi_contest_standing(&all, &stake);
        keep_step(bid, &standing, rivals.capacity, now_ns);
        earn_least_share(ledger, bid, &standing, rivals.capacity, now_ns);
        stake = gbi_stake_of(ledger, bid);
        const bool is_starved =
            bid->refused_at_ns != 0 && now_ns - bid->refused_at_ns >= PATIENCE_NS;
        bid->room = is_starved || ledger->lookout.has_failed ? GBI_ANY_ROOM
                                                             : gbi_contest_room(&rivals, &stake);
        if (bid->seated == 0 && bid->room == 0) {
            bid->is_incumbent = false;
            bid->refused_at_ns = bid->refused_at_ns != 0 ? bid->refused_at_ns : now_ns;
        }
    }
}

static void stand_alone(gbi_bid *bid)
{
    bid->room = GBI_ANY_ROOM;
    bid->debt = 0;
    bid->namesakes = 0;
    bid->is_in_step = false;
    bid->is_owed = false;
    bid->owed_ns = fmin(bid->owed_ns, 0);
    bid->refused_at_ns = 0;
}

void gbi_ledger_review(gbi_ledger *ledger, uint32_t card)
{
    gbi_table *table = &ledger->tables[card];
    publish_demand(ledger, card);
    const gbi_contest rivals = gbi_stakes_gather(ledger, card);
    table->is_contested = rivals.count != 0;
    if (table->is_contested) {
        judge(ledger, table, rivals);
        return;
    }
    GBI_LIST_EACH (link, &table->bids) {
        stand_alone(bid_of(link));
    }
}

bool gbi_ledger_is_contested(const gbi_sharing *sharing, uint32_t card)
{
    return sharing->ledger != NULL && sharing->ledger->tables[card].is_contested;
}

/* ---- What comes of it ---- */

void gbi_ledger_note_seat(const gbi_flow *flow)
{
    gbi_bid *bid = flow->bid;
    if (bid != NULL) {
        bid->clock = bid->time;
        bid->is_incumbent = true;
        bid->owed_seats += bid->is_owed;
        bid->refused_at_ns = 0;
    }
}

void gbi_ledger_note_use(gbi_ledger *ledger, gbi_flow *flow, uint64_t used_ns)
{
    gbi_bid *bid = bid_for(ledger, flow);
    if (bid == NULL) {
        return;
    }
    const uint64_t ticks = ticks_of(bid, (double)used_ns);
    bid->time += ticks;
    bid->debt += ticks;
    if (bid->owed_seats != 0) {
        bid->owed_seats--;
        bid->owed_ns -= (double)used_ns;
    }
    bid->linger_credit_ns = fmin(bid->linger_credit_ns + (double)used_ns, 4.0 * GBI_LINGER_NS);
    gbi_account *account = bid->account;
    account->device_ns += used_ns;
    gbi_cell_write(&ledger->record->accounts[account->index].device_ns, account->device_ns);
}

static void close_idle_bids(gbi_table *table)
{
    for (gbi_link *link = table->bids.first; link != NULL;) {
        gbi_bid *bid = bid_of(link);
        link = link->next;
        if (bid->demand == 0) {
            gbi_list_remove(&table->bids, &bid->link);
            bid->is_open = false;
            bid->is_incumbent = false;
            bid->is_in_step = false;
            bid->is_owed = false;
            bid->refused_at_ns = 0;
        }
    }
}

/* Wakes the members whose turn has come, and says whether ours has, since the review. */
static bool ring_those_due(gbi_ledger *ledger, const gbi_table *table, gbi_contest *contest)
{
    const uint32_t rival_count = contest->count;
    add_own_stakes(ledger, table, contest);
    bool is_due = false;
    for (uint32_t i = 0; i < contest->count; i++) {
        const gbi_stake *stake = &contest->stakes[i];
        if (!gbi_contest_is_due(contest, stake)) {
            continue;
        }
        if (i < rival_count) {
            gbi_lookout_ring(ledger, stake->member);
        } else {
            is_due |=
                !has_room(ledger, &ledger->accounts[stake->account].bids[stake->priority - 1]);
        }
    }
    return is_due;
}

static uint64_t next_look_ns(const gbi_ledger *ledger, const gbi_table *table, uint32_t capacity)
{
    const uint64_t now_ns = gbi_now_ns();
    /* One that has lingered lately will again, and it is cheaper to keep looking than to be woken.
     */
    uint64_t wait_ns = now_ns - table->lingered_at_ns < GBI_LINGER_NS ? GBI_LINGER_NS : UINT64_MAX;
    GBI_LIST_EACH (link, &table->bids) {
        const gbi_bid *bid = bid_of(link);
        if (bid->lingers_since_ns != 0) {
            wait_ns = GBI_LINGER_NS;
        }
        if (bid->waiting == 0 || has_room(ledger, bid)) {
            continue;
        }
        wait_ns = gbi_min(wait_ns, GBI_LOOK_NS);
        if (bid->refused_at_ns != 0 && !bid->is_owed && bid->owed_per_ns > 0) {
            const double left_ns = (due_ns(ledger, capacity) - bid->owed_ns) / bid->owed_per_ns;
            wait_ns = (uint64_t)fmin((double)wait_ns, fmax(left_ns, GBI_LINGER_NS));
        }
    }
    return wait_ns != UINT64_MAX ? now_ns + wait_ns : GB_WAIT_FOREVER;
}

void gbi_ledger_conclude(gbi_ledger *ledger, uint32_t card)
{
    gbi_table *table = &ledger->tables[card];
    publish_demand(ledger, card);
    close_idle_bids(table);
    uint64_t look_at_ns = GB_WAIT_FOREVER;
    if (table->is_contested) {
        gbi_contest contest = gbi_stakes_gather(ledger, card);
        const bool is_due = ring_those_due(ledger, table, &contest);
        look_at_ns = is_due ? gbi_now_ns() : next_look_ns(ledger, table, contest.capacity);
    }
    gbi_lookout_expect(ledger, card, look_at_ns);
}
