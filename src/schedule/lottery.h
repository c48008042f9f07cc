/* Picks which of a kernel's quick launches are timed.
 *
 * The gaps between them have random lengths, so that no pattern in the work can keep step. */
#ifndef GBI_SCHEDULE_LOTTERY_H
#define GBI_SCHEDULE_LOTTERY_H

#include "device/counters.h"

/* Timing a launch costs about 1% of this. */
#define GBI_QUICK_NS 10000

/* For a quick launch, once none is `left` to pass over. Gives its weight, which is for itself and
 * those that were, and settles the next gap. */
uint16_t gbi_lottery_draw(gbi_lottery *lottery, uint64_t now_ns);

#endif
