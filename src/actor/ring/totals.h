/* What a runtime's rings have done, in totals that outlive them and never go down. */
#ifndef GBI_ACTOR_RING_TOTALS_H
#define GBI_ACTOR_RING_TOTALS_H

#include "base/register.h"

#include <gpubridge/ring.h>

/* Of the rings that have had one number among those of their type, one after another. Its name is
 * the type's ID, or "" for all that are past `metrics.max_names`. */
typedef struct gbi_ring_totals {
    gbi_named record;
    uint32_t number;
    uint64_t created;
    uint64_t living;
    /* These four are of the living, as of the last update. */
    uint64_t awake;
    uint64_t stalled;
    uint64_t failed;
    gb_device *device; /* of any one of them */
    /* Its counts are of all. Its actors, queued messages and bytes are of the living. */
    gb_ring_stats stats;
} gbi_ring_totals;

struct gbi_rings;

/* Gives a new ring the lowest number that no living ring of its type has. */
void gbi_ring_totals_join(gb_ring *ring);

/* The rest are called with the lock of the rings' list. */

/* For a ring that has ended, whether or not it had joined. */
void gbi_ring_totals_leave(gb_ring *ring);

void gbi_ring_totals_update(struct gbi_rings *rings);

#endif
