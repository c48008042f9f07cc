/* Moves bytes between the host and one device, on a queue of their own so that kernels go on.
 *
 * Every function here blocks, and is called without the runtime's lock. */
#ifndef GBI_MEMORY_LANE_H
#define GBI_MEMORY_LANE_H

#include "device/device.h"

/* No wait in a driver is longer, so that a hung device holds no thread. Hangs are measured in these
 * slices rather than by the clock, which runs on while the process is stopped. */
#define GBI_WAIT_SLICE_NS UINT64_C(50000000)

typedef struct gbi_lane {
    gb_device *device;
    gbi_mutex lock; /* guards all below but `waited`; a long staged copy holds both throughout */
    gbi_mutex wait_lock; /* guards `waited`. Taken with `lock` held, so waits come in order */
    void *queue;
    bool has_queue;
    uint64_t submitted; /* on the queue's timeline */
    uint64_t waited;
    gb_memory staging; /* of no bytes until it is needed */
    /* These change under both locks, when the lane is first asked for times. */
    atomic_bool was_asked_for_times; /* set last, for those that look with neither lock */
    bool is_timed;
    bool has_old_queue; /* destroying it could wait for every kernel on the card */
    void *old_queue;
    uint64_t clock_offset_ns; /* guarded by `wait_lock` */
} gbi_lane;

void gbi_lane_init(gbi_lane *lane, gb_device *device);
void gbi_lane_finish(gbi_lane *lane);

gb_status gbi_lane_upload(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                          const void *source, uint64_t size_bytes);
gb_status gbi_lane_download(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                            void *destination, uint64_t size_bytes);
gb_status gbi_lane_zero(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                        uint64_t size_bytes);

/* Between two places on the device that do not overlap. */
gb_status gbi_lane_move(gbi_lane *lane, gb_copy_command copy);

/* Has the device time the copy that the calling thread does next on the lane. */
void gbi_lane_begin_timing(gbi_lane *lane);

/* Gives that copy's first and last timestamps, on the host's clock. False, with nothing written, if
 * there are none: the host did the copy, or the device has no clock. */
bool gbi_lane_end_timing(gb_batch_times *times);

/* memmove, or zeroing if `source` is NULL, on several threads where that is faster. */
void gbi_host_copy(gbi_context *context, void *destination, const void *source,
                   uint64_t size_bytes);

#endif
