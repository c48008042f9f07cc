/* Wakes a thread that has gone to sleep for want of work. While it is awake, ringing is one load.
 */
#ifndef GBI_BASE_BELL_H
#define GBI_BASE_BELL_H

#include "base/os.h"

/* The sleeper arms it, looks for work, and only then sleeps. Others add work and then ring. Both
 * use the lock that guards that work, which is what orders them. */
typedef struct gbi_bell {
    atomic_uint is_armed;
} gbi_bell;

static inline void gbi_bell_arm(gbi_bell *bell)
{
    atomic_store(&bell->is_armed, 1);
}

static inline void gbi_bell_disarm(gbi_bell *bell)
{
    atomic_store(&bell->is_armed, 0);
}

static inline void gbi_bell_ring(gbi_bell *bell)
{
    if (atomic_load(&bell->is_armed) != 0) {
        gbi_bell_disarm(bell);
        gbi_word_wake_all(&bell->is_armed);
    }
}

/* Until it is no longer armed. */
static inline void gbi_bell_await(gbi_bell *bell)
{
    while (atomic_load(&bell->is_armed) != 0) {
        gbi_word_sleep(&bell->is_armed, 1, INT64_MAX);
    }
}

#endif
