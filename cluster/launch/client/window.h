/* How much a session's long copies may have unanswered, both ways together. What is past the link's
 * own need waits in line, ahead of all else on the connection, leases and pings included. So the
 * window grows while that line is short, and shrinks while it is long. */
#ifndef CLUSTER_LAUNCH_CLIENT_WINDOW_H
#define CLUSTER_LAUNCH_CLIENT_WINDOW_H

#include "common/os.h"

#define GBC_LEAST_WINDOW_BYTES ((size_t)64 << 10)
#define GBC_FIRST_WINDOW_BYTES ((size_t)256 << 10)
#define GBC_WINDOW_BYTES ((size_t)4 << 20) /* the most */

#define GBC_SHORT_LINE_NS (100 * GBC_MILLISECOND)
#define GBC_LONG_LINE_NS (300 * GBC_MILLISECOND)

enum { GBC_CHUNKS_PER_WINDOW = 4 };

/* The window after the answer to a chunk, which took `delay_ns` more than an empty round trip.
 * `used_bytes` include that chunk. In one round trip the window doubles or halves at most. */
static inline size_t gbc_window_after(size_t window_bytes, size_t used_bytes, size_t chunk_bytes,
                                      uint64_t delay_ns)
{
    if (delay_ns > GBC_LONG_LINE_NS) {
        return window_bytes > GBC_LEAST_WINDOW_BYTES + chunk_bytes / 2
                   ? window_bytes - chunk_bytes / 2
                   : GBC_LEAST_WINDOW_BYTES;
    }
    /* One that is mostly unused has shown nothing of the link. */
    if (delay_ns > GBC_SHORT_LINE_NS || used_bytes <= window_bytes / 2) {
        return window_bytes;
    }
    return window_bytes + chunk_bytes < GBC_WINDOW_BYTES ? window_bytes + chunk_bytes
                                                         : GBC_WINDOW_BYTES;
}

#endif
