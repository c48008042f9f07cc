/* What lies in a ledger's shared memory. Any change to this needs a new version.
 *
 * A record is written by its member alone, but for its doorbell. Any word may hold anything, and a
 * reader may see some words from before a change and some from after it. A member writes, then
 * updates the roster, and then reads. Updates of that one word are in a single order, so of two
 * that change something at once, at least one sees the other's change. */
#ifndef GBI_SHARE_LEDGER_FORMAT_H
#define GBI_SHARE_LEDGER_FORMAT_H

#include "base/commons.h"

#define GBI_LEDGER_MAGIC "gbledger"
#define GBI_LEDGER_VERSION 1

enum {
    GBI_LEDGER_MEMBERS = 64,
    GBI_LEDGER_ACCOUNTS = 256, /* of each member */
    GBI_ACCOUNT_WORDS = GBI_LEDGER_ACCOUNTS / 64,
    GBI_PROCESSOR_WORDS = 8,
    GBI_LEDGER_PRIORITIES = 5
};

typedef _Atomic uint64_t gbi_cell;

/* A record is in use if its `seal` is this plus its place. */
#define GBI_RECORD_SEAL UINT64_C(0x6d656d6265720000)

/* A bid's `state`: four counts, some flags, and a mark that garbage is unlikely to have. */
enum { GBI_BID_DEMAND = 0, GBI_BID_SEATED = 11, GBI_BID_SEATS = 22, GBI_BID_CAPACITY = 33 };
#define GBI_BID_MOST UINT64_C(0x7ff)
#define GBI_BID_WAITING (UINT64_C(1) << 44)
#define GBI_BID_OWED (UINT64_C(1) << 45)
#define GBI_BID_IN_STEP (UINT64_C(1) << 46)
#define GBI_BID_MARK_BITS (UINT64_C(0xffff) << 48)
#define GBI_BID_MARK (UINT64_C(0xb1d5) << 48)

/* What an account wants at one priority. contest.h explains the parts. */
typedef struct gbi_shared_bid {
    gbi_cell state; /* 0 if it wants nothing */
    gbi_cell rank;
    gbi_cell clock;
} gbi_shared_bid;

/* One tenant on one card. */
typedef struct gbi_shared_account {
    gbi_cell card[3]; /* a gbi_card_key */
    gbi_cell tenant;  /* a hash of its name; 0 for a default tenant */
    gbi_cell weight;
    gbi_cell memory_bytes;
    gbi_cell device_ns;
    gbi_shared_bid bids[GBI_LEDGER_PRIORITIES];
    gbi_cell name[8];
    gbi_cell unused[2];
} gbi_shared_account;

typedef struct gbi_record {
    _Alignas(64) gbi_cell seal;
    gbi_cell process_id;
    gbi_cell program[4];
    gbi_cell processors[GBI_PROCESSOR_WORDS];
    /* Its member sets the lowest bit before it sleeps. Whoever clears that bit wakes it. */
    _Alignas(64) atomic_uint doorbell;
    _Alignas(64) gbi_cell beat;          /* changes whenever its member looks at its bids */
    gbi_cell bidding[GBI_ACCOUNT_WORDS]; /* a bit for each account that has a bid */
    _Alignas(64) gbi_cell open[GBI_ACCOUNT_WORDS];
    _Alignas(64) gbi_shared_account accounts[GBI_LEDGER_ACCOUNTS];
} gbi_record;

typedef struct gbi_book {
    gbi_commons_label label;
    gbi_cell roster; /* a bit for each record that is worth reading; each member sets its own */
    gbi_record records[GBI_LEDGER_MEMBERS];
} gbi_book;

_Static_assert(sizeof(gbi_shared_account) == 256 && sizeof(gbi_record) == 65856 &&
                   sizeof(gbi_book) == 4214848,
               "the layout belongs to the version");

static inline uint64_t gbi_cell_read(const gbi_cell *cell)
{
    return atomic_load_explicit(cell, memory_order_acquire);
}

static inline void gbi_cell_write(gbi_cell *cell, uint64_t value)
{
    atomic_store_explicit(cell, value, memory_order_release);
}

static inline uint32_t gbi_bid_count(uint64_t state, int part)
{
    return (uint32_t)(state >> part & GBI_BID_MOST);
}

static inline bool gbi_bid_is_sound(uint64_t state)
{
    const uint32_t demand = gbi_bid_count(state, GBI_BID_DEMAND);
    return (state & GBI_BID_MARK_BITS) == GBI_BID_MARK && demand != 0 &&
           gbi_bid_count(state, GBI_BID_SEATED) <= demand &&
           gbi_bid_count(state, GBI_BID_SEATS) != 0;
}

/* The first index from `start` on whose bit is set, or GBI_LEDGER_ACCOUNTS. */
static inline uint32_t gbi_next_account(const gbi_cell bits[GBI_ACCOUNT_WORDS], uint32_t start)
{
    for (; start < GBI_LEDGER_ACCOUNTS; start = (start | 63) + 1) {
        const uint64_t rest = gbi_cell_read(&bits[start / 64]) >> start % 64;
        if (rest != 0) {
            return start + (uint32_t)__builtin_ctzll(rest);
        }
    }
    return GBI_LEDGER_ACCOUNTS;
}

#define GBI_EACH_ACCOUNT(index, bits)                                                              \
    for (uint32_t(index) = gbi_next_account(bits, 0); (index) < GBI_LEDGER_ACCOUNTS;               \
         (index) = gbi_next_account(bits, (index) + 1))

#endif
