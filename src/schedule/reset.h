/* Takes back all that the runtime has on a lost device, so that it can be opened afresh. */
#ifndef GBI_SCHEDULE_RESET_H
#define GBI_SCHEDULE_RESET_H

#include "device/device.h"

/* After GB_OK the device is closed, and still lost. GB_ERROR_BUSY while something is using it, in
 * which case the next call goes on from where this one stopped. One thread at a time for each
 * device. It may unlock. */
gb_status gbi_reset(gb_device *device);

/* Brings what only a draining device holds to the host. GB_ERROR_BUSY until it holds nothing, and
 * no work needs it. It may unlock, though not after it has found that. */
gb_status gbi_evacuate(gb_device *device);

#endif
