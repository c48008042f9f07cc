/* Takes launches out of a device's queue: to their end, or back to where they were before it.
 *
 * Launches are queued behind their predecessors without a wait. So when one is to run again, all
 * that followed it are rolled back too, the latest first, and its inputs come back as they were. */
#ifndef GBI_SCHEDULE_UNWIND_H
#define GBI_SCHEDULE_UNWIND_H

#include "schedule/stream.h"

/* For each launch in turn, once the device has no more to do with it. It is finished, or else set
 * aside. */
void gbi_stream_conclude(gbi_stream *stream, gbi_task *task);

static inline bool gbi_stream_must_unwind(const gbi_stream *stream)
{
    return !gbi_list_is_empty(&stream->set_aside) ||
           (stream->device->loss != NULL && gbi_stream_has_unsent(stream));
}

/* Rolls back those, and the backlog. A shared stream keeps what does not follow them, unless it is
 * lost. No batch is in flight, and no launch is being prepared to follow them. */
void gbi_stream_unwind(gbi_stream *stream);

#endif
