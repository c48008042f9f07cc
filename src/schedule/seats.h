/* Spends the seats that a shared stream has been granted: each becomes one batch. */
#ifndef GBI_SCHEDULE_SEATS_H
#define GBI_SCHEDULE_SEATS_H

#include "schedule/stream.h"

/* Gets a seat beyond the usual for work that could pass a lower priority on the express channel. */
void gbi_seats_overtake(gbi_stream *stream);

/* The earliest granted seat that can be used now, or NULL. */
gbi_track_seat *gbi_next_seat(const gbi_stream *stream);

/* Puts `timed_queue` in the place of the main channel's, which has nothing in flight. */
void gbi_stream_change_to_timed_queue(gbi_stream *stream);

/* Fills a batch for that seat, and sends it. It unlocks. */
void gbi_seat_use(gbi_stream *stream, gbi_track_seat *seat);

#endif
