/* The launches that wait in a shared stream: a track for each flow, which asks for its turns.
 *
 * Each track is in order of tickets, and a launch has a later ticket than its predecessors. So the
 * earliest launch of all is at a track's head, with nothing unsent to wait for. */
#ifndef GBI_SCHEDULE_TRACK_H
#define GBI_SCHEDULE_TRACK_H

#include "schedule/scheduler.h"

/* A card's two, one to overtake, and the one that is being asked for. */
#define GBI_TRACK_SEATS 4

typedef struct gbi_track_seat {
    gbi_turn turn;
    struct gbi_track *track;
    gbi_link link; /* among the `granted`, until it is used */
} gbi_track_seat;

typedef struct gbi_track {
    gbi_link link;
    struct gbi_stream *stream;
    gbi_flow *flow; /* NULL while it is spare. It has a reference to the tenant */
    gbi_list tasks;
    gbi_track_seat *next_seat; /* asked for or granted, and not yet used; or NULL */
    bool is_sending;           /* so no launch may leave it, nor its next seat be used */
    bool is_untidy;            /* a launch behind its head may have failed, or changed its flow */
    gbi_track_seat seats[GBI_TRACK_SEATS];
} gbi_track;

/* All zeros is ready for use. */
typedef struct gbi_tracks {
    gbi_list in_use;
    gbi_list spare;
    gbi_list granted;
    uint64_t launch_count;
    bool needs_review;
    gbi_track first; /* so that a launch always has one, whatever memory there is */
} gbi_tracks;

static inline gbi_track *gbi_track_of(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_track, link);
}

/* Changes the channels from which a launch bars its successors. */
void gbi_set_bars(gbi_task *task, gbi_bars bars);

/* Moves the stream's backlog into tracks, and the other way. The second needs a drained stream. */
void gbi_tracks_take_backlog(struct gbi_stream *stream);
void gbi_tracks_give_backlog(struct gbi_stream *stream);

/* The launch is in a track, and leaves it with those bars. */
void gbi_track_remove(gbi_task *task, gbi_bars bars);

/* To the track of the flow that it now has. */
void gbi_track_move(gbi_task *task);

/* Gives the track's granted seat to the caller, who ends its turn, and who clears `is_sending` and
 * reviews once the batch has gone. `next` is the launch that will then be its head, or NULL. */
void gbi_track_begin_sending(gbi_track *track, const gbi_task *next);

/* Concludes the launches that have failed, and has each track ask for the turn that it needs. */
void gbi_tracks_review(struct gbi_stream *stream);

/* None is in use. */
void gbi_tracks_finish(gbi_tracks *tracks);

#endif
