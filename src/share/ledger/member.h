/* What a runtime keeps of its own part in a ledger. It never reads that back from the ledger. */
#ifndef GBI_SHARE_LEDGER_MEMBER_H
#define GBI_SHARE_LEDGER_MEMBER_H

#include "share/ledger/contest.h"
#include "share/ledger/format.h"
#include "share/ledger/ledger.h"
#include "share/sharing.h"

_Static_assert(GBI_LEDGER_PRIORITIES == (int)GBI_PRIORITY_COUNT,
               "a new priority needs a new version");

/* How often a member that is kept waiting looks again, and so shows that it is alive. */
#define GBI_LOOK_NS UINT64_C(20000000)

/* Seats that a bid no longer uses are kept for it this long, in case it is between two launches. */
#define GBI_LINGER_NS UINT64_C(250000)

enum { GBI_MOST_RIVAL_STAKES = 1024 };

/* What tells a card from others in every process. A part that is not known is 0. */
typedef struct gbi_card_key {
    uint64_t pci;
    uint64_t uuid;
    uint64_t driver;
} gbi_card_key;

/* One flow's part in the contest for its card. */
typedef struct gbi_bid {
    gbi_link link; /* among its table's `bids`, while `is_open` */
    struct gbi_account *account;
    gb_priority priority;
    bool is_open;
    uint32_t waiting;
    uint32_t seated;
    uint32_t demand; /* those two, or more while it lingers */
    uint32_t room;

    uint64_t time; /* virtual */
    uint64_t clock;
    uint64_t head_start; /* in virtual time, which it has while `is_incumbent` */
    uint64_t debt;       /* the most that it can be ahead of its equals after an absence */
    uint32_t namesakes;
    bool is_incumbent;
    bool is_in_step;
    uint64_t met_at_ns; /* when it last had equals */

    bool is_owed;
    uint32_t owed_seats; /* those that it got while `is_owed`, and has not yet paid for */
    double owed_ns;
    double owed_per_ns;
    uint64_t judged_at_ns;
    uint64_t refused_at_ns; /* since when it has had no seat, or 0 */

    uint64_t lingers_since_ns; /* or 0 */
    double linger_credit_ns;
} gbi_bid;

typedef struct gbi_account {
    const gbi_tenant *tenant;
    uint64_t tenant_key;
    uint32_t index;
    uint32_t card;
    uint64_t memory_bytes;
    uint64_t device_ns;
    gbi_bid bids[GBI_PRIORITY_COUNT];
} gbi_account;

/* What concerns one card. */
typedef struct gbi_table {
    gbi_card_key key;
    gbi_list bids;
    bool is_contested;
    uint32_t capacity; /* what this member would allow all together */
    uint64_t lingered_at_ns;
    uint64_t look_at_ns; /* when it needs another review, or GB_WAIT_FOREVER */
    uint64_t others_ns;
    uint64_t counted_ns[GBI_LEDGER_MEMBERS];
} gbi_table;

/* What has been seen of another member's pulse. */
typedef struct gbi_pulse {
    uint64_t beat;
    uint64_t changed_at_ns;
    uint64_t probed_at_ns;
    bool has_lapsed;
} gbi_pulse;

/* The thread that has cards reviewed while other members keep them. */
typedef struct gbi_lookout {
    gbi_thread thread;
    gbi_condition needed;
    bool has_thread;
    bool has_failed;
    bool is_stopping;
    uint64_t cards;       /* a bit for each table with a `look_at_ns` */
    uint64_t wakes_at_ns; /* 0 while it is awake, and GB_WAIT_FOREVER while it rests */
} gbi_lookout;

struct gbi_ledger {
    gbi_sharing *sharing;
    /* These four never change, and need no lock. */
    gbi_commons commons;
    gbi_book *book;
    gbi_record *record;
    uint64_t processors[GBI_PROCESSOR_WORDS];

    uint32_t processor_count;
    uint64_t beat;
    uint64_t bidding[GBI_ACCOUNT_WORDS];
    uint64_t open[GBI_ACCOUNT_WORDS];
    uint32_t account_count;
    uint32_t account_end; /* none from here on has been used */
    bool has_overflowed;
    gbi_lookout lookout;
    gbi_pulse pulses[GBI_LEDGER_MEMBERS];
    gbi_table tables[GBI_MAX_DEVICES];
    gbi_account accounts[GBI_LEDGER_ACCOUNTS];
    gbi_stake stakes[GBI_MOST_RIVAL_STAKES + GBI_LEDGER_ACCOUNTS * GBI_PRIORITY_COUNT];
};

/* Declares `place`, which takes that of each member in `set` in turn. */
#define GBI_EACH_PLACE(place, set) GBI_EACH_DEVICE (place, set)

/* keys.c */

gbi_card_key gbi_card_key_of(const gbi_card *card);
bool gbi_card_key_matches(const gbi_card_key *key, const gbi_shared_account *account);
uint64_t gbi_tenant_key_of(const gbi_tenant *tenant);

/* member.c */

/* NULL if it has none. */
gbi_account *gbi_account_find(gbi_ledger *ledger, const gbi_tenant *tenant, const gbi_card *card);
/* NULL if it has none and the record is full. */
gbi_account *gbi_account_open(gbi_ledger *ledger, const gbi_tenant *tenant, const gbi_card *card);

/* Writes all of it but its name and its bids. */
void gbi_account_publish(const gbi_ledger *ledger, const gbi_account *account);

/* Between writing our record and reading the others. */
void gbi_ledger_fence(const gbi_ledger *ledger);

/* Writes the record again if it has been written over. */
void gbi_ledger_mend(gbi_ledger *ledger);

gbi_commons_desc gbi_ledger_commons_of(const gb_policy *policy);

/* Those of the places `among` that have a record. */
uint64_t gbi_book_members(const gbi_book *book, uint64_t among);

/* The other members that have a record, living or not. It needs no lock. */
uint64_t gbi_ledger_others(const gbi_ledger *ledger);

/* Whether the card is the CPU, and that member may use none of this one's processors. */
bool gbi_ledger_is_apart(const gbi_ledger *ledger, const gbi_record *record, uint32_t card);

/* stakes.c */

void gbi_bid_publish(const gbi_ledger *ledger, const gbi_bid *bid);
/* All of the card's open bids. */
void gbi_stakes_publish(gbi_ledger *ledger, uint32_t card);
gbi_stake gbi_stake_of(const gbi_ledger *ledger, const gbi_bid *bid);
/* Those of other members that are neither dead nor stopped. */
gbi_contest gbi_stakes_gather(gbi_ledger *ledger, uint32_t card);

/* lookout.c */

/* Has the card reviewed by `at_ns`, and sooner if another member rings. GB_WAIT_FOREVER withdraws
 * that. */
void gbi_lookout_expect(gbi_ledger *ledger, uint32_t card, uint64_t at_ns);
void gbi_lookout_ring(const gbi_ledger *ledger, uint32_t place);

#endif
