/* Moves a queue's timestamps to the host's clock. */
#ifndef GBI_DEVICE_CLOCK_H
#define GBI_DEVICE_CLOCK_H

#include "device/device.h"

/* Work ran after it was sent and before its end was seen, which bounds the offset between the
 * clocks. The offset, 0 until it is known, starts at the lower bound and moves only as far as later
 * work forces it, so it closes in on the truth from below and follows drift. False, with nothing
 * changed, if no offset fits. */
static inline bool gbi_move_to_host_clock(uint64_t *offset_ns, uint64_t sent_at_ns,
                                          uint64_t ended_at_ns, gb_batch_times *times)
{
    const uint64_t length_ns = times->end_ns - times->start_ns;
    if (times->end_ns <= times->start_ns || length_ns > ended_at_ns - sent_at_ns) {
        return false;
    }
    const uint64_t expected_ns = *offset_ns != 0 ? times->start_ns + *offset_ns : 0;
    const uint64_t start_ns = (int64_t)(expected_ns - sent_at_ns) < 0
                                  ? sent_at_ns
                                  : gbi_min(expected_ns, ended_at_ns - length_ns);
    *offset_ns = start_ns - times->start_ns;
    *times = (gb_batch_times){start_ns, start_ns + length_ns};
    return true;
}

#endif
