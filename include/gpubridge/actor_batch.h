/* Reading and releasing many actors in one call, as when they move to another ring.
 *
 * Each actor's turn is ordered like a message to it, and the calls return when all have had theirs.
 * `found` gets whether each ID had an actor. If it is NULL, an ID with none is GB_ERROR_NOT_FOUND,
 * and the others have their turns all the same. After any other failure, some may have. */
#ifndef GPUBRIDGE_ACTOR_BATCH_H
#define GPUBRIDGE_ACTOR_BATCH_H

#include <gpubridge/ring.h>

GB_BEGIN_C

/* `states` has room for `count` of `state_bytes` each, and is left alone where there is no actor.
 * With GB_NO_BYTES it only finds out which there are. */
GB_API gb_status gb_actor_read_batch(gb_ring *ring, const uint64_t *ids, size_t count, void *states,
                                     size_t state_bytes, bool *found);

/* Ends the actors and discards their states. An ID that comes twice has no actor the second time.
 */
GB_API gb_status gb_actor_release_batch(gb_ring *ring, const uint64_t *ids, size_t count,
                                        bool *found);

GB_END_C

#endif
