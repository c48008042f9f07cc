/* Writes this member's bids for others to see, and reads and checks theirs. */
#include "share/ledger/member.h"

/* A member whose beat stands still for this long is stopped, or is in a launch that cannot be cut.
 * Its bids count for nothing until the beat moves again. */
#define LAPSE_NS UINT64_C(500000000)

gbi_stake gbi_stake_of(const gbi_ledger *ledger, const gbi_bid *bid)
{
    const gbi_account *account = bid->account;
    return (gbi_stake){.member = ledger->commons.place,
                       .account = account->index,
                       .priority = bid->priority,
                       .weight = account->tenant->weight,
                       .tenant = account->tenant_key,
                       .demand = bid->demand,
                       .seated = bid->seated,
                       .seats = gbi_turns_seat_count(ledger->sharing, account->card),
                       .is_waiting = bid->waiting != 0,
                       .is_owed = bid->is_owed,
                       .is_in_step = bid->is_in_step,
                       .rank = bid->time - (bid->is_incumbent ? bid->head_start : 0),
                       .clock = bid->clock};
}

static uint64_t packed(uint32_t count, int part)
{
    return gbi_min(count, GBI_BID_MOST) << part;
}

void gbi_bid_publish(const gbi_ledger *ledger, const gbi_bid *bid)
{
    const gbi_stake stake = gbi_stake_of(ledger, bid);
    gbi_shared_bid *shared = &ledger->record->accounts[stake.account].bids[stake.priority - 1];
    const uint64_t state =
        GBI_BID_MARK | packed(stake.demand, GBI_BID_DEMAND) | packed(stake.seated, GBI_BID_SEATED) |
        packed(stake.seats, GBI_BID_SEATS) |
        packed(ledger->tables[bid->account->card].capacity, GBI_BID_CAPACITY) |
        (stake.is_waiting ? GBI_BID_WAITING : 0) | (stake.is_owed ? GBI_BID_OWED : 0) |
        (stake.is_in_step ? GBI_BID_IN_STEP : 0);
    gbi_cell_write(&shared->rank, stake.rank);
    gbi_cell_write(&shared->clock, stake.clock);
    /* Whoever sees that it is in step sees the clock that made it so. */
    gbi_cell_write(&shared->state, stake.demand != 0 ? state : 0);
}

void gbi_stakes_publish(gbi_ledger *ledger, uint32_t card)
{
    gbi_ledger_mend(ledger);
    GBI_LIST_EACH (link, &ledger->tables[card].bids) {
        const gbi_account *account = GBI_CONTAINER(link, gbi_bid, link)->account;
        uint64_t is_bidding = 0;
        gbi_account_publish(ledger, account);
        for (size_t i = 0; i < GBI_PRIORITY_COUNT; i++) {
            const gbi_bid *bid = &account->bids[i];
            is_bidding |= bid->demand != 0;
            if (&bid->link == link) {
                gbi_bid_publish(ledger, bid);
            } else if (!bid->is_open) {
                gbi_cell_write(&ledger->record->accounts[account->index].bids[i].state, 0);
            }
        }
        uint64_t *word = &ledger->bidding[account->index / 64];
        *word = (*word & ~((uint64_t)1 << account->index % 64)) | is_bidding << account->index % 64;
    }
    for (size_t i = 0; i < GBI_ACCOUNT_WORDS; i++) {
        gbi_cell_write(&ledger->record->bidding[i], ledger->bidding[i]);
    }
    gbi_cell_write(&ledger->record->beat, ++ledger->beat);
}

/* Only our own clock is used, since another process's may be set apart from it. */
static bool has_pulse(gbi_ledger *ledger, uint32_t place)
{
    gbi_pulse *pulse = &ledger->pulses[place];
    const uint64_t beat = gbi_cell_read(&ledger->book->records[place].beat);
    if (beat == pulse->beat && pulse->has_lapsed) {
        return false;
    }
    const uint64_t now_ns = gbi_now_ns();
    if (beat != pulse->beat) {
        *pulse = (gbi_pulse){.beat = beat, .changed_at_ns = now_ns, .probed_at_ns = now_ns};
    } else if (now_ns - pulse->changed_at_ns >= LAPSE_NS) {
        pulse->has_lapsed = true;
    } else if (now_ns - pulse->probed_at_ns >= GBI_LOOK_NS) {
        pulse->probed_at_ns = now_ns;
        pulse->has_lapsed = !gbi_commons_is_taken(&ledger->commons, place);
    }
    return !pulse->has_lapsed;
}

static void gather_account(const gbi_record *record, uint32_t place, uint32_t index, bool is_cpu,
                           gbi_contest *contest)
{
    const gbi_shared_account *account = &record->accounts[index];
    const uint64_t weight = gbi_cell_read(&account->weight);
    for (uint32_t i = 0; i < GBI_PRIORITY_COUNT && contest->count < GBI_MOST_RIVAL_STAKES; i++) {
        const gbi_shared_bid *bid = &account->bids[i];
        const uint64_t state = gbi_cell_read(&bid->state);
        if (!gbi_bid_is_sound(state) || weight == 0 || weight > GB_MAX_TENANT_WEIGHT) {
            continue;
        }
        contest->stakes[contest->count++] =
            (gbi_stake){.member = place,
                        .account = index,
                        .priority = i + 1,
                        .weight = (uint32_t)weight,
                        .tenant = gbi_cell_read(&account->tenant),
                        .demand = gbi_bid_count(state, GBI_BID_DEMAND),
                        .seated = gbi_bid_count(state, GBI_BID_SEATED),
                        .seats = gbi_bid_count(state, GBI_BID_SEATS),
                        .is_waiting = (state & GBI_BID_WAITING) != 0,
                        .is_owed = (state & GBI_BID_OWED) != 0,
                        .is_in_step = (state & GBI_BID_IN_STEP) != 0,
                        .rank = gbi_cell_read(&bid->rank),
                        .clock = gbi_cell_read(&bid->clock)};
        if (is_cpu) {
            contest->capacity =
                (uint32_t)gbi_max(contest->capacity, gbi_bid_count(state, GBI_BID_CAPACITY));
        }
    }
}

gbi_contest gbi_stakes_gather(gbi_ledger *ledger, uint32_t card)
{
    const gbi_table *table = &ledger->tables[card];
    gbi_contest contest = {.stakes = ledger->stakes, .capacity = table->capacity};
    gbi_ledger_fence(ledger);
    GBI_EACH_PLACE (place, gbi_ledger_others(ledger)) {
        const gbi_record *record = &ledger->book->records[place];
        const gbi_contest before = contest;
        GBI_EACH_ACCOUNT (index, record->bidding) {
            if (gbi_card_key_matches(&table->key, &record->accounts[index])) {
                gather_account(record, (uint32_t)place, index, card == 0, &contest);
            }
        }
        if (contest.count != before.count &&
            (gbi_ledger_is_apart(ledger, record, card) || !has_pulse(ledger, (uint32_t)place))) {
            contest = before;
        }
    }
    return contest;
}
