/* What a shared stream keeps about one launch. */
#ifndef GBI_SCHEDULE_TRANSIT_H
#define GBI_SCHEDULE_TRANSIT_H

#include <stdbool.h>
#include <stdint.h>

enum { GBI_MAIN, GBI_EXPRESS, GBI_CHANNEL_COUNT };

static inline int gbi_other_channel(int channel)
{
    return channel == GBI_MAIN ? GBI_EXPRESS : GBI_MAIN;
}

/* A count for each channel, in 32 bits of its own. Only one queue keeps order, so a launch bars its
 * successors from both channels until it has been sent, and from the other until it has ended. */
typedef uint64_t gbi_bars;

#define GBI_ALL_BARS UINT64_C(0x100000001)

static inline gbi_bars gbi_bars_beside(int channel)
{
    return GBI_ALL_BARS - (UINT64_C(1) << 32 * channel);
}

static inline bool gbi_bars_close(gbi_bars bars, int channel)
{
    return (uint32_t)(bars >> 32 * channel) != 0;
}

typedef struct gbi_transit {
    struct gbi_track *track; /* until all of it has been sent */
    uint64_t groups_sent;    /* 0 unless it is being cut to fit its turns */
    /* These are set with its first such slice. */
    double group_ns;      /* the time that each of its next groups should add */
    uint64_t most_groups; /* in a slice, for what has been measured so far */
    uint64_t timed_groups;
    uint64_t timed_ns;
    bool is_probing; /* its time is in doubt, and no slice has been timed */
    bool is_cold;    /* its next slice to end is the kernel's first run there */
} gbi_transit;

#endif
