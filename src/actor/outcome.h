/* What an engine tells its ring, and asks of it. One thread at a time reports for each shard, in
 * the order in which things happened there. Nothing here blocks for long, or calls the application.
 */
#ifndef GBI_ACTOR_OUTCOME_H
#define GBI_ACTOR_OUTCOME_H

#include "actor/engine.h"

/* Answers a record that has a token, after all else that the record led to has been reported. The
 * status is GB_OK, or GB_ERROR_NOT_FOUND, _ALREADY_EXISTS, _LIMIT, _OUT_OF_MEMORY, _QUOTA, or
 * _HANDLER with its `code`, or else why a bound buffer cannot be read. `reply` is the kind's reply,
 * or a gbi_probe, or else NULL. */
void gbi_ring_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                     const void *reply);

/* Optional, before a handler runs: fetches the place where its answer will go. */
void gbi_ring_expect_answer(gb_ring *ring, uint32_t token);

/* As gbi_ring_answer, but the reply is read from `buffer` when it is ready. Called from within the
 * handler.
 */
void gbi_ring_answer_from(gb_ring *ring, uint32_t token, gb_buffer *buffer);

/* Every actor that appears or goes, for whatever reason, but for those of an image. */
void gbi_ring_note_birth(gb_ring *ring, uint32_t shard, uint64_t id);
void gbi_ring_note_death(gb_ring *ring, uint32_t shard, uint64_t id);

/* An emitted record, a send to a port, or any send of a ring that diverts tells. */
void gbi_ring_take_send(gb_ring *ring, uint64_t sender, const gbi_send *send, const void *bytes);

enum gbi_dead_cause {
    GBI_DEAD_NO_ACTOR,
    GBI_DEAD_NO_KIND,
    GBI_DEAD_NO_PORT,
    GBI_DEAD_NO_ROUTE,
    GBI_DEAD_WRONG_SIZE,
    GBI_DEAD_TOO_MANY_ACTORS,
    GBI_DEAD_TOO_MANY_SENDS, /* once for each, with a `send` that is all zeros */
    GBI_DEAD_SPILL_LIMIT,
    GBI_DEAD_NO_MEMORY,
    GBI_DEAD_NO_QUOTA,
    GBI_DEAD_NO_BUFFERS, /* a bound buffer cannot be read */
    GBI_DEAD_RING_ENDED,
    GBI_DEAD_RING_FAILED
};

/* A message with no token that cannot be delivered. `sender` is NULL for the host. */
void gbi_ring_take_dead(gb_ring *ring, enum gbi_dead_cause cause, const uint64_t *sender,
                        const gbi_send *send, const void *bytes);

/* The shard's head has moved, so a sender that sleeps for room may have some. */
void gbi_ring_note_room(gb_ring *ring, uint32_t shard);

/* The engine cannot go on, with the calling thread's sentence as the reason. The ring is rebuilt
 * from its checkpoint. Failing that, an engine whose actors are whole is stopped and copied. */
void gbi_ring_fail(gb_ring *ring, gb_status status, bool actors_are_whole);

/* Has the ring call `check_device` soon. The runtime's lock may be held. */
void gbi_ring_doubt_device(gb_ring *ring);

/* Has `wake` called once, when the shard's tail reaches `position`. If it already has, nothing is
 * set and the result is false. */
bool gbi_shard_wake_at(gb_ring *ring, uint32_t shard, uint32_t position);

/* The position after the last whole record of the shard's inbox. */
uint32_t gbi_shard_tail(gb_ring *ring, uint32_t shard);

/* One thread's hold on a ring's sorted actors. It starts as zeros. */
typedef struct gbi_picker {
    struct gbi_sorted *sorted[2];
} gbi_picker;

/* The actor that a send by GBI_ROUTE_NEXT or GBI_ROUTE_KEY goes to, for an engine with no
 * `set_roster`. It takes no lock, unless actors have come or gone: then it sorts them. If it is
 * false, `cause` says why. */
bool gbi_ring_pick(gb_ring *ring, gbi_picker *picker, uint64_t sender, const gbi_send *send,
                   uint64_t *id, enum gbi_dead_cause *cause);
void gbi_picker_finish(gbi_picker *picker);

/* The ring whose handlers this thread runs, or NULL. An engine's threads set it. */
extern _Thread_local gb_ring *gbi_own_ring;

#endif
