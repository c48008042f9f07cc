/* Works out from a sensor's reading whether other programs are keeping a card busy. */
#ifndef GBI_DEVICE_LOAD_JUDGEMENT_H
#define GBI_DEVICE_LOAD_JUDGEMENT_H

#include "device/load/sensor.h"

typedef struct gbi_judgement {
    gb_load_state state;
    double outside; /* or GB_LOAD_UNKNOWN */
    /* The card is full and much of that is ours, so others may want more than they are getting. */
    bool is_masked;
    bool has_allies; /* whose use is more than a trifle */
} gbi_judgement;

/* Shares of the card, by the runtime's own books. */
typedef struct gbi_known_use {
    double own;    /* as gbi_moment.own_guess, for where the sensor cannot tell */
    double allied; /* by processes that take turns with this one */
} gbi_known_use;

/* `before` is the card's state until now. */
gbi_judgement gbi_judge_load(const gbi_reading *reading, gbi_known_use use, double threshold,
                             gb_load_state before);

#endif
