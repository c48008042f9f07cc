/* Reads sensors on a thread of its own, which is left behind if a driver never answers. */
#ifndef GBI_DEVICE_LOAD_SAMPLER_H
#define GBI_DEVICE_LOAD_SAMPLER_H

#include "device/device.h"
#include "device/load/sensor.h"

/* One card's part of a round. */
typedef struct gbi_sample {
    gbi_subject subject; /* these four are set before the round */
    bool is_first;       /* since the card was last left unread */
    double own_guess;
    bool wants_roll;
    const gbi_sensor_kind *kind; /* NULL if it has no sensor */
    gbi_reading reading;
    gbi_roll roll; /* for `deliver` to take or finish */
} gbi_sample;

typedef struct gbi_sampler gbi_sampler;

/* `deliver` is called at the end of each round, with `lock` held. NULL for want of memory. */
gbi_sampler *gbi_sampler_create(const gbi_system *system, gbi_mutex *lock,
                                void (*deliver)(void *user, uint64_t cards), void *user);

/* It belongs to the sampler's thread during a round. */
gbi_sample *gbi_sampler_slot(gbi_sampler *sampler, uint32_t card);

/* Begins a round over those cards, once the last has been delivered. */
gb_status gbi_sampler_begin(gbi_sampler *sampler, uint64_t cards);

/* Call it unlocked. With `is_stuck` it does not wait for a sensor that is being read. */
void gbi_sampler_destroy(gbi_sampler *sampler, bool is_stuck);

#endif
