/* Decides who uses a card next.
 *
 * A card has a few seats: one for each of the CPU's threads, and two on any other, so that its
 * queue never runs dry. Whoever has work asks for a turn, uses the card for about `length_ns` once
 * it has been granted a seat, and gives the seat back with the time that it measured. Higher
 * priorities go first, but for a least share that each lower one is owed. Within a priority, the
 * tenant that has had the least time for its weight goes first.
 *
 * All of this is under the runtime's lock, and none of it unlocks or reads a clock. */
#ifndef GBI_SHARE_TURNS_H
#define GBI_SHARE_TURNS_H

#include "share/tenant.h"

#define GBI_PRIORITY_COUNT GB_PRIORITY_URGENT

/* A flow's part of its card's window: see schedule/window.h. */
typedef struct gbi_window {
    uint32_t inside_count;
    uint32_t movable_inside_count;
    uint64_t charged_ns;
    gbi_list line; /* launches, linked by their jobs */
    gbi_link lined_link;
    uint64_t booked_count; /* launches placed on the card, and their usual time */
    uint64_t booked_ns;
    gbi_link booked_link;
} gbi_window;

/* One tenant's work of one priority on one card. */
typedef struct gbi_flow {
    gbi_tenant *tenant;
    gbi_card *card;
    gb_priority priority;
    gbi_link link;    /* among its level's `waiting`, while it has turns that do */
    gbi_list waiting; /* by `order` */
    uint32_t seated;
    double virtual_ns; /* time had, over its weight */
    gbi_window window;
    /* On the CPU, see schedule/crew.h: those that ask for turns, and launches that wait to. */
    gbi_list crews;
    uint32_t crew_count;
    gbi_list uncrewed;
    struct gbi_bid *bid; /* its part in a ledger, or NULL */
} gbi_flow;

typedef enum gbi_turn_state { GBI_TURN_IDLE, GBI_TURN_WAITING, GBI_TURN_SEATED } gbi_turn_state;

/* Its holder zeroes it, sets the two functions, and only reads the rest. */
typedef struct gbi_turn {
    /* It has been seated. This is quick and never unlocks. It may end or ask for turns. */
    void (*grant)(struct gbi_turn *turn);
    /* NULL, or for a holder that keeps its seat past `length_ns` while nobody minds: now somebody
     * does. Called at most once a turn. It only takes note, and ends no turn. */
    void (*recall)(struct gbi_turn *turn);

    gbi_link link;
    gbi_flow *flow;
    gbi_turn_state state;
    uint64_t order;
    uint64_t least_ns;
    uint64_t most_ns;
    /* Once seated: how long it should last, from `least_ns` to `most_ns`. It is `sharing.slice`
     * unless that is outside those, or another tenant's short launches call for less. */
    uint64_t length_ns;
    uint64_t seating; /* its hall's `seatings`, once it had been seated */
    bool is_recalled;
    bool is_owed; /* it was seated ahead of a higher priority */
} gbi_turn;

/* The flows of one priority on a card. */
typedef struct gbi_level {
    gbi_list waiting;
    double clock_ns;  /* the virtual time that it has reached */
    double credit_ns; /* how far behind that a flow may be when it asks */
    double owed_ns;
    /* The latest flow to run out of work while it was owed time, as it then was. */
    const gbi_flow *absentee;
    double absentee_turn_ns; /* in virtual time */
    double absence_ns;       /* how much more may be dealt before it is given up on */
} gbi_level;

/* One card's seats. All zeros is ready for use. */
typedef struct gbi_hall {
    gbi_list seated;
    uint32_t seated_count;
    uint32_t lent_count; /* of those, the ones whose holders are waiting for other work */
    uint64_t seatings;   /* so far */
    uint64_t used_ns;    /* by all turns that have ended */
    gbi_level levels[GBI_PRIORITY_COUNT];
} gbi_hall;

/* The flow lasts as long as its tenant. Without memory for it, this gives the default tenant's. */
gbi_flow *gbi_flow_make(gbi_owner owner, gbi_card *card);

static inline gbi_flow *gbi_flow_of(gbi_owner owner, gbi_card *card)
{
    gbi_flow *flows = owner.tenant->flows[card->index];
    return flows != NULL ? &flows[owner.priority - 1] : gbi_flow_make(owner, card);
}

void gbi_flows_free(gbi_tenant *tenant);

/* Whether it is giving way to other programs. */
bool gbi_flow_is_resting(const gbi_flow *flow);

uint32_t gbi_turns_seat_count(const gbi_sharing *sharing, uint32_t card);

/* Puts an idle turn in line. Within a flow, the lowest `order` goes first. The work is expected to
 * take `most_ns` in all, and cannot be cut into less than `least_ns`. */
void gbi_turn_request(gbi_turn *turn, gbi_flow *flow, uint64_t order, uint64_t least_ns,
                      uint64_t most_ns);

/* Seats a waiting turn without calling `grant`, if it is the next and a seat is free. With
 * `may_overtake` it also gets one seat beyond the usual, if some turn of a lower priority has one.
 */
bool gbi_turn_take(gbi_turn *turn, bool may_overtake);

/* Leaves the turn idle, from any state. `used_ns` counts only if it was seated. Its holder should
 * ask for the next before turns are dealt again, or it loses its place to whoever is waiting. */
void gbi_turn_end(gbi_turn *turn, uint64_t used_ns);

/* For work that has inherited a priority. It ignores a turn that is not waiting. */
void gbi_turn_move(gbi_turn *turn, gbi_flow *flow);

/* Charges the flow for time that was used with no seat. */
void gbi_flow_charge(gbi_flow *flow, uint64_t used_ns);

/* The same for a holder that has gone on past its turn, or without waiting for it. If that turn was
 * owed, so was this. */
void gbi_turn_overstay(const gbi_turn *turn, gbi_flow *flow, uint64_t used_ns);

/* Whether a higher priority has a seat on the flow's card, or is ready for one. */
bool gbi_flow_is_outranked(const gbi_flow *flow);

/* Whether every seat there is held by one of the first `seatings` turns. */
bool gbi_seats_are_held(const gbi_flow *flow, uint64_t seatings);

/* Around a wait for other work by a thread that has a seat on the CPU. That work may need the seat,
 * so one more can be dealt meanwhile. The caller settles after the first. */
void gbi_turns_lend_seat(gbi_sharing *sharing);
void gbi_turns_take_seat_back(gbi_sharing *sharing);

/* Has the card looked at again in the next deal, for a reason that these functions do not see. */
void gbi_turns_stir(gbi_sharing *sharing, const gbi_card *card);

/* Grants every seat that can be granted. Every settling of the scheduler does this. */
void gbi_turns_deal(gbi_sharing *sharing);

#endif
