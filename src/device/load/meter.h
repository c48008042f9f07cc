/* Knows the load on each card, for as long as something keeps asking.
 *
 * Asking is cheap, and reads no sensor: those are read on the sampler's thread. All of this is
 * under the runtime's lock. */
#ifndef GBI_DEVICE_LOAD_METER_H
#define GBI_DEVICE_LOAD_METER_H

#include "device/devices.h"
#include "device/load/judgement.h"
#include "device/load/sampler.h"

/* How long a card has been used, in all, by the books of those who take turns on it. */
typedef struct gbi_use_times {
    uint64_t own_ns;
    uint64_t allied_ns; /* by other processes */
    bool is_in_use;     /* by this runtime, just now */
} gbi_use_times;

/* The meter's part of one card. */
typedef struct gbi_gauge {
    struct gbi_meter *meter;
    gbi_alarm alarm;
    uint32_t rounds_left; /* until it is left unread, unless it is wanted again */
    uint64_t rounds;      /* that have been delivered */
    bool is_first;        /* its next round starts afresh */
    bool is_current;      /* it is being read, and what follows is from this stretch of readings */

    uint64_t judged_at_ns;
    const gbi_sensor_kind *kind; /* NULL if it has no sensor */
    gbi_reading reading;
    gbi_judgement judgement;

    uint32_t rolls_left;  /* rounds that will list its processes, unless they are wanted again */
    uint32_t rolls_taken; /* in a row, up to the number that gives a current `roll` */
    gbi_roll roll;

    uint64_t begun_at_ns; /* these three: as its latest round began */
    uint64_t launches;
    gbi_use_times times;
    double allied_turns; /* how many were seated since the round before, on average */
    double own_turns;    /* the same, at its highest within the sensor's lag; or GB_LOAD_UNKNOWN */
    uint64_t own_peak_at_ns;
} gbi_gauge;

typedef struct gbi_meter {
    gbi_devices *devices;
    gbi_system system; /* as the sampler will find it when it is first needed */
    /* Optional: false if no books are kept. */
    bool (*use_times)(gbi_context *context, const gbi_card *card, gbi_use_times *times);
    /* Optional: the card has a new judgement, or is no longer read. It never unlocks. */
    void (*on_change)(gbi_context *context, const gbi_card *card);

    uint64_t threshold; /* as in the policy that it last followed */
    bool steers_placement;
    gbi_device_set busy; /* every route to each card that is */
    gbi_device_set kept; /* routes whose cards have been wanted since their last round */

    gbi_sampler *sampler;
    uint64_t watched_cards;
    uint64_t due_cards;
    uint64_t round_cards; /* not 0 during a round */
    uint64_t round_began_at_ns;
    gbi_condition delivered;
    bool is_stopping;
    gbi_gauge gauges[GBI_MAX_DEVICES];
} gbi_meter;

/* What a sensor knows the card by. */
gbi_subject gbi_subject_of(const gbi_devices *devices, const gbi_card *card);

/* The meter is all zeros. */
void gbi_meter_init(gbi_meter *meter, gbi_devices *devices);

/* No sensor is read from now on. It waits a while for one that is being read, so it may unlock. */
void gbi_meter_stop(gbi_meter *meter);

/* After a stop, and after the alarms have ended. Call it unlocked. */
void gbi_meter_finish(gbi_meter *meter);

/* Once devices have been discovered, and after a policy has been put in force. */
void gbi_meter_follow_policy(gbi_meter *meter);

/* `sharing.busy_threshold`, from 0 to 1. No card is ever busy at 1. */
double gbi_meter_threshold(const gbi_meter *meter);

/* Has the cards of these devices read for the next ten intervals. */
void gbi_meter_keep_reading(gbi_meter *meter, gbi_device_set set);

static inline void gbi_meter_want(gbi_meter *meter, gbi_device_set set)
{
    if ((set & ~meter->kept) != 0) {
        gbi_meter_keep_reading(meter, set & ~meter->kept);
    }
}

/* Wants the card, and waits until its gauge is current. False if it is not by the deadline. It may
 * unlock, unless the deadline is 0. */
bool gbi_meter_await(gbi_meter *meter, const gbi_card *card, uint64_t deadline_ns);

/* The same for its processes. What it gives lasts until the runtime is unlocked; NULL if there is
 * none by the deadline. */
const gbi_roll *gbi_meter_await_roll(gbi_meter *meter, const gbi_card *card, uint64_t deadline_ns);

/* By its latest judgement. A card whose load is unknown is not. */
static inline bool gbi_meter_is_busy(const gbi_meter *meter, const gbi_card *card)
{
    return meter->gauges[card->index].judgement.state == GB_LOAD_STATE_BUSY;
}

/* What placement should choose among: `set` without its busy devices, unless all are. */
static inline gbi_device_set gbi_meter_avoid_busy(gbi_meter *meter, gbi_device_set set)
{
    if (!meter->steers_placement || (set & (set - 1)) == 0) {
        return set;
    }
    gbi_meter_want(meter, set);
    return (set & ~meter->busy) != 0 ? set & ~meter->busy : set;
}

#endif
