/* Puts the batches of a traced stream on the host's clock, and shares them among their launches. */
#ifndef GBI_SCHEDULE_TIMELINE_H
#define GBI_SCHEDULE_TIMELINE_H

#include "schedule/stream.h"

/* Whether a stream that is not shared is to change to a timed queue before it sends any more. */
static inline bool gbi_timeline_wants_queue(const gbi_stream *stream)
{
    return stream->device->context->spans != NULL && !stream->channels[GBI_MAIN].is_timed &&
           !stream->channels[GBI_MAIN].cannot_be_timed &&
           (stream->device->desc.capabilities & GB_CAP_TIMESTAMPS);
}

/* Makes that change, with nothing in flight. It unlocks. */
void gbi_timeline_get_queue(gbi_stream *stream);

/* For a batch that has ended, before its launches are concluded. The host could have seen it start
 * at `began_at_ns`, and `times` is all zeros if the device gave none. */
void gbi_timeline_add(gbi_channel *channel, const gbi_batch *batch, uint64_t began_at_ns,
                      gb_batch_times times);

#endif
