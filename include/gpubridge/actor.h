/* Actors, from the host: making them, sending to them, and reaching their state.
 *
 * An actor handles one message at a time, once, and those of one thread in the order of their
 * calls. Sizes must be exactly those of the type. A call that is refused changes nothing.
 *
 * When a queue is full, a send with a timeout of 0 gives GB_ERROR_BUSY. With any other it waits for
 * room, and gives GB_ERROR_TIMEOUT if the time runs out. Queues also count as full during a move or
 * a save, and for a moment after actors come or go on a device where handlers send by key or to the
 * next actor. */
#ifndef GPUBRIDGE_ACTOR_H
#define GPUBRIDGE_ACTOR_H

#include <gpubridge/ring.h>

GB_BEGIN_C

/* ---- These are ordered like messages, and return when they have taken effect ---- */

/* With GB_NO_BYTES the actor has the ring's default state. GB_ERROR_ALREADY_EXISTS if the ID is
 * taken, and GB_ERROR_LIMIT past the most actors. */
GB_API gb_status gb_actor_spawn(gb_ring *ring, uint64_t id, const void *state, size_t state_bytes);

/* Spawns all or none. `states` is NULL, or holds `count` states of `state_bytes` each. */
GB_API gb_status gb_actor_spawn_batch(gb_ring *ring, const uint64_t *ids, size_t count,
                                      const void *states, size_t state_bytes);

/* Ends the actor and discards its state. Its ID can then be spawned again. */
GB_API gb_status gb_actor_release(gb_ring *ring, uint64_t id);

/* Copy an actor's whole state out or in. `state_bytes` must be the size of the type's state. */
GB_API gb_status gb_actor_read_state(gb_ring *ring, uint64_t id, void *state, size_t state_bytes);
GB_API gb_status gb_actor_write_state(gb_ring *ring, uint64_t id, const void *state,
                                      size_t state_bytes);

/* Sets `count` to the number of actors, and writes the lowest `capacity` of their IDs, in order. */
GB_API gb_status gb_actor_list(gb_ring *ring, uint64_t *ids, size_t capacity, size_t *count);

/* ---- Messages. An ID with no actor is GB_ERROR_NOT_FOUND, unless messages spawn ---- */

/* Returns once the message is queued. If its actor is gone by its turn, it is a dead letter. */
GB_API gb_status gb_actor_tell(gb_ring *ring, uint64_t id, gb_kind kind, const void *message,
                               size_t message_bytes, uint64_t timeout_ns);

/* To every actor of the ring, or to none. */
GB_API gb_status gb_actor_tell_all(gb_ring *ring, gb_kind kind, const void *message,
                                   size_t message_bytes, uint64_t timeout_ns);

/* Waits for the reply; pass GB_NO_BYTES to ignore it. The timeout is for the whole call. After
 * GB_ERROR_TIMEOUT the message may still be handled, and its reply is dropped. GB_ERROR_HANDLER if
 * the handler refused, with its code in gb_last_refusal(). */
GB_API gb_status gb_actor_ask(gb_ring *ring, uint64_t id, gb_kind kind, const void *message,
                              size_t message_bytes, void *reply, size_t reply_bytes,
                              uint64_t timeout_ns);

/* The code of the calling thread's latest GB_ERROR_HANDLER. */
GB_API int32_t gb_last_refusal(void);

/* Returns once the message is queued. gb_ring_drain then gives exactly one result, with that tag.
 * Asks that are yet to be drained count as a queue of `rings.spill_limit`, for which a send waits
 * no longer than `rings.stall_time`. */
GB_API gb_status gb_actor_ask_async(gb_ring *ring, uint64_t id, gb_kind kind, const void *message,
                                    size_t message_bytes, uint64_t tag, uint64_t timeout_ns);

/* Messages of one kind. */
typedef struct gb_messages {
    uint32_t struct_size;
    gb_kind kind;
    size_t count;
    const uint64_t *ids;
    const void *messages; /* `count` of `message_bytes` each */
    size_t message_bytes;
    /* For asynchronous asks. NULL: each one's tag is its index. */
    const uint64_t *tags;
    /* For asynchronous asks: when a result of GB_ERROR_TIMEOUT takes a reply's place. 0: never. */
    uint64_t reply_timeout_ns;
} gb_messages;

/* These two send in order, stop at the first message that they cannot, and give that one's status.
 * `taken`, which may be NULL, gets how many were sent. */
GB_API gb_status gb_actor_tell_batch(gb_ring *ring, const gb_messages *batch, uint64_t timeout_ns,
                                     size_t *taken);
GB_API gb_status gb_actor_ask_async_batch(gb_ring *ring, const gb_messages *batch,
                                          uint64_t timeout_ns, size_t *taken);

/* Asks each, and waits for all. `replies` is NULL, or has room for `count` of `reply_bytes` each.
 * `statuses` is NULL, or gets each ask's own. The result is the first of those that is not GB_OK.
 */
GB_API gb_status gb_actor_ask_batch(gb_ring *ring, const gb_messages *batch, void *replies,
                                    size_t reply_bytes, gb_status *statuses, uint64_t timeout_ns);

GB_END_C

#endif
