/* Sequences: a series of launches that is captured once, and replayed with one call.
 *
 * A replay does what the same launches would, on one device if it can. Where the backend can record
 * them, as a CUDA graph or a Vulkan command buffer, replays that repeat reuse that recording. */
#ifndef GPUBRIDGE_SEQUENCE_H
#define GPUBRIDGE_SEQUENCE_H

#include <gpubridge/launch.h>

GB_BEGIN_C

typedef struct gb_sequence gb_sequence;

/* Makes an empty sequence, for the caller to release. */
GB_API gb_status gb_sequence_create(gb_runtime *runtime, gb_sequence **sequence);

/* Checks a launch and puts it at the end, for all later replays. Nothing runs. Values are copied
 * now, while buffers are read by each replay. The sequence keeps the kernel and the buffers, so
 * their handles may be released; but once a wrap has been, replays are refused.
 *
 * A plan's function is called by the first replay that considers a device, and its steps are kept
 * until the policy changes.
 * Its scratch buffers are zeros at each replay.
 *
 * A failure changes nothing. Beside a call to gb_sequence_replay it may be GB_ERROR_BUSY. */
GB_API gb_status gb_sequence_add(gb_sequence *sequence, gb_kernel *kernel, gb_range range,
                                 const gb_arg *args, size_t arg_count);

/* Submits all of the launches, with no other work between them, or refuses them all. Any thread,
 * several at once.
 *
 * `desc` may be NULL. It is as for gb_launch, but has no range: its timeout is for the whole
 * replay, and its selector and retry rule are for each launch. `event` may be NULL; otherwise it
 * gets an event for the caller to release, which ends when all have, with the first failure. */
GB_API gb_status gb_sequence_replay(gb_sequence *sequence, const gb_launch_desc *desc,
                                    gb_event **event);

typedef struct gb_sequence_stats {
    uint32_t struct_size;
    uint64_t launches;          /* that replays have come to: a plan counts as its steps */
    uint64_t recorded_launches; /* that have gone to a driver as part of a recording */
    uint64_t recordings;        /* that backends have made */
} gb_sequence_stats;

/* A snapshot of the sequence's counts. Any thread may call it. */
GB_API gb_status gb_sequence_get_stats(gb_sequence *sequence, gb_sequence_stats *stats);

/* Replays that have been submitted go on. No other call on it is under way. NULL is ignored. */
GB_API void gb_sequence_release(gb_sequence *sequence);

GB_END_C

#endif
