/* How an engine's thread takes turns on its card, once sharing is on.
 *
 * It works in stretches of about a slice, and takes the runtime's lock only between them. A handler
 * can wait for anything, and anything can wait for a ring, so neither a seat nor the wait for one
 * lasts for ever: a seat lapses, and a thread that is in the way of the seated goes ahead without
 * one. Its tenant is charged all the same. Call these without the runtime's lock. */
#ifndef GBI_ACTOR_SEAT_H
#define GBI_ACTOR_SEAT_H

#include "share/sharing.h"

/* The seats of one ring's engines, and its reasons to go ahead without them. */
typedef struct gbi_lobby {
    gbi_mutex lock; /* guards `seats`. Only an engine's own locks are taken under it */
    gbi_list seats;
    /* Sequentially consistent, like a seat's `is_waiting`: one side sees the other's store. */
    atomic_uint lenders;
    atomic_bool is_closed;
} gbi_lobby;

void gbi_lobby_init(gbi_lobby *lobby);
void gbi_lobby_finish(gbi_lobby *lobby);

/* What is left behind closed gates is bounded, and holds up a move, a snapshot or a destruction. */
void gbi_lobby_set_closed(gbi_lobby *lobby, bool is_closed);

/* Around a sleep that only the ring's work can end, by a thread that may have a seat itself. */
void gbi_lobby_lend(gbi_lobby *lobby);
void gbi_lobby_take_back(gbi_lobby *lobby);

typedef struct gbi_seat {
    /* These never change. */
    gbi_link link;
    gbi_lobby *lobby;
    gbi_sharing *sharing;
    gbi_owner owner;
    gbi_card *card;
    /* A claim may now succeed, or the seat has been recalled. It is quick, and any thread may call
     * it, with the runtime's lock or the lobby's. */
    void (*notify)(struct gbi_seat *seat);

    /* Under the runtime's lock. */
    gbi_turn turn;
    gbi_alarm lapse;
    uint64_t prepaid_ns; /* of this stretch, when its seat lapsed */

    atomic_bool is_waiting;
    atomic_bool is_recalled; /* relaxed: a hint */

    /* Its thread's own. */
    bool is_engaged; /* it has a stretch, or a place in line */
    bool is_cut;     /* long work should be cut to the stretch */
    uint64_t began_ns;
    uint64_t ends_ns;           /* 0: it has no stretch */
    uint64_t idle_ns;           /* of this stretch. The thread adds to it, and it is not charged */
    uint64_t unseated_since_ns; /* 0: it has had a seat since it last wanted one */
    uint64_t seatings;          /* the hall's, when its patience began */
    uint64_t gives_way_until_ns;
} gbi_seat;

void gbi_seat_init(gbi_seat *seat, gbi_lobby *lobby, gbi_owner owner, gbi_card *card,
                   void (*notify)(gbi_seat *seat));

/* Its thread has ended, or will never touch it again. */
void gbi_seat_finish(gbi_seat *seat);

static inline bool gbi_seat_is_needed(const gbi_seat *seat)
{
    return atomic_load_explicit(&seat->sharing->is_on, memory_order_relaxed);
}

static inline bool gbi_seat_is_recalled(const gbi_seat *seat)
{
    return atomic_load_explicit(&seat->is_recalled, memory_order_relaxed);
}

/* Ends the stretch, if there is one, and tries to begin the next. After false, call it again at a
 * notice or at `*retry_ns`, or else leave. */
bool gbi_seat_claim(gbi_seat *seat, uint64_t *retry_ns);

/* The same for a resident kernel, which runs on while it waits, since it leaves room for launches
 * and is slow to bring back. False if it has to leave all the same. */
bool gbi_seat_renew(gbi_seat *seat, bool has_work);

/* Gives up the stretch or the place in line. It is free if there is neither. */
void gbi_seat_leave(gbi_seat *seat);

/* After leaving to wait for something else: begins a stretch of no length, with no seat, so that
 * the work in hand is charged. */
void gbi_seat_stand(gbi_seat *seat);

#endif
