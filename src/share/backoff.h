/* Keeps background work off a card that other programs are using.
 *
 * While a card is busy or its load is unknown, background work gets one turn at a time, with a rest
 * after each that doubles up to a limit. Where its own use could be hiding others', it stops now
 * and then for long enough to get a clear reading. All of this is under the runtime's lock. */
#ifndef GBI_SHARE_BACKOFF_H
#define GBI_SHARE_BACKOFF_H

#include "share/turns.h"

typedef enum gbi_backoff_phase {
    GBI_BACKOFF_FREE,
    GBI_BACKOFF_LISTENING, /* for a reading with none of its own use in it */
    GBI_BACKOFF_RESTING,
    GBI_BACKOFF_RESTED,  /* the next turn may go */
    GBI_BACKOFF_CREEPING /* turns are seated, and a rest begins when the last has ended */
} gbi_backoff_phase;

/* One card's. All zeros is ready for use. */
typedef struct gbi_backoff {
    gbi_backoff_phase phase;
    uint32_t seated; /* background turns */
    uint64_t rest_ns;
    gbi_alarm alarm;
    const gbi_card *card;
    uint64_t masked_readings; /* these two: in a row */
    uint64_t clear_readings;
    uint64_t readings_to_hear;
    uint32_t vain_listens;
    bool has_warned; /* of unknown load */
    uint64_t period; /* of the clock, at the latest reading */
} gbi_backoff;

/* Has the context's meter report to this runtime's sharing. Without that, nothing backs off. */
void gbi_backoff_attach(gbi_sharing *sharing);

/* Whether background work may be seated, or keep its seat past the end of its turn. */
static inline bool gbi_backoff_admits(const gbi_backoff *backoff)
{
    return backoff->phase == GBI_BACKOFF_FREE || backoff->phase == GBI_BACKOFF_RESTED;
}

/* These three are for turns of a background flow. None of them deals. */
void gbi_backoff_note_request(const gbi_flow *flow);
void gbi_backoff_note_seat(const gbi_flow *flow);
void gbi_backoff_note_end(const gbi_flow *flow);

#endif
