/* Works out from a sensor's reading whether other programs are keeping a card busy. */
#include "device/load/judgement.h"

#include <math.h>

/* A busy card is free again at this part of the threshold. */
#define FREE_AGAIN 0.875

#define FULL 0.9
#define NOTICEABLE 0.1

/* A program that wants more than the threshold gets at least this part of it beside our work. */
#define LEAST_SIGN 0.25

/* Keeps a load of just the threshold from passing it through rounding. */
#define ROUNDING 1e-9

gbi_judgement gbi_judge_load(const gbi_reading *reading, gbi_known_use use, double threshold,
                             gb_load_state before)
{
    const bool is_measured = reading->own >= 0;
    const double own = is_measured ? reading->own : use.own;
    if (reading->total < 0 || own < 0) {
        return (gbi_judgement){.state = GB_LOAD_STATE_UNKNOWN, .outside = GB_LOAD_UNKNOWN};
    }
    const double ours = fmin(own + use.allied, reading->total);
    gbi_judgement result = {.outside = reading->total - ours,
                            .has_allies = use.allied >= NOTICEABLE};
    /* By the books, time that the card gave to others in the middle of a turn is that turn's. */
    const bool may_hide =
        !is_measured || result.has_allies || result.outside > threshold * LEAST_SIGN + ROUNDING;
    result.is_masked =
        reading->total >= fmax(FULL, threshold) && ours >= NOTICEABLE && may_hide && threshold < 1;

    const bool was_busy = before == GB_LOAD_STATE_BUSY && threshold < 1;
    const bool is_busy = result.outside > threshold * (was_busy ? FREE_AGAIN : 1) + ROUNDING ||
                         (was_busy && result.is_masked);
    result.state = is_busy ? GB_LOAD_STATE_BUSY : GB_LOAD_STATE_FREE;
    return result;
}
