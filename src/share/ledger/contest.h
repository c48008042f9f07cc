/* The rules by which the bids for one card are ranked. Each member applies them to the same bids,
 * and so all agree on who goes next. */
#ifndef GBI_SHARE_LEDGER_CONTEST_H
#define GBI_SHARE_LEDGER_CONTEST_H

#include "base/status.h"

#define GBI_ANY_ROOM UINT32_MAX

/* One bid, as its member has published it. */
typedef struct gbi_stake {
    uint32_t member;
    uint32_t account;
    uint32_t priority;
    uint32_t weight;
    uint64_t tenant; /* 0 for one that no other member has */
    uint32_t demand; /* seats, with those that it has */
    uint32_t seated;
    uint32_t seats; /* the most that its member can use */
    bool is_waiting;
    bool is_owed;    /* its least share is due, so it goes ahead of all that are not */
    bool is_in_step; /* its virtual time has been compared with its equals' since it began */
    /* Virtual times, which wrap around. The lower rank goes first within a priority. */
    uint64_t rank;
    uint64_t clock; /* where it was when it last got a seat */
} gbi_stake;

typedef struct gbi_contest {
    gbi_stake *stakes; /* those of one member are together */
    uint32_t count;
    /* How many seats members may have between them. At 1, whoever has any has all of its own. */
    uint32_t capacity;
} gbi_contest;

/* What one stake has around it. Equals are other members' stakes of its priority. */
typedef struct gbi_standing {
    bool has_equals;
    bool is_outranked;
    bool has_clock;
    uint64_t clock;        /* the virtual time that its equals have reached */
    uint32_t namesakes;    /* equals of its own tenant */
    uint32_t least_weight; /* these three: of all stakes of its priority */
    uint32_t top_weight;
    uint64_t total_weight;
} gbi_standing;

static inline int64_t gbi_virtual_lead(uint64_t time, uint64_t other)
{
    return (int64_t)(time - other);
}

gbi_standing gbi_contest_standing(const gbi_contest *contest, const gbi_stake *stake);

/* How many seats other members leave to the stake's, for its priority and those above. */
uint32_t gbi_contest_room(const gbi_contest *contest, const gbi_stake *stake);

/* Whether it is waiting for a seat that it could now have. */
bool gbi_contest_is_due(const gbi_contest *contest, const gbi_stake *stake);

#endif
