/* How fast a device looks on paper, and how it ranks now. */
#ifndef GBI_DEVICE_SCORE_H
#define GBI_DEVICE_SCORE_H

#include "device/device.h"

/* Under `prefer_gpu`, anything else must be this much better to win. */
#define GBI_NEAR_TIE 1.25

gbi_speeds gbi_estimate_speeds(const gb_backend_device_desc *desc);

/* Takes a remote device's own word for gb_score.speed. `host` is the CPU's. */
void gbi_device_set_speed(gb_device *device, double speed, const gbi_speeds *host);

gb_score gbi_device_score(const gb_device *device, uint64_t free_bytes);

#endif
