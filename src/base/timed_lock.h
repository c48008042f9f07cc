/* A lock for a thread that must go on even if its holder never lets go. */
#ifndef GBI_BASE_TIMED_LOCK_H
#define GBI_BASE_TIMED_LOCK_H

#include "base/facts.h"

#include <time.h>

/* Whether it was taken. The thread sanitizer knows only the call that uses the calendar's clock. */
static inline bool gbi_lock_within(gbi_mutex *mutex, uint64_t timeout_ns)
{
    const uint64_t at_us = gbi_calendar_us() + timeout_ns / 1000;
    const struct timespec at = {(time_t)(at_us / 1000000), (long)(at_us % 1000000 * 1000)};
    return pthread_mutex_timedlock(mutex, &at) == 0;
}

#endif
