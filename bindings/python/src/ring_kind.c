/* A ring as an object that takes messages. */
#include "ring.h"

#include <gpubridge/posix.h>

static gb_status destroy(void *ring)
{
    return gb_ring_destroy(ring);
}

static gb_status tell(void *ring, uint64_t id, gb_kind kind, const void *message, size_t size_bytes,
                      uint64_t timeout_ns)
{
    return gb_actor_tell(ring, id, kind, message, size_bytes, timeout_ns);
}

static gb_status tell_batch(void *ring, const gb_messages *batch, uint64_t timeout_ns,
                            size_t *taken)
{
    return gb_actor_tell_batch(ring, batch, timeout_ns, taken);
}

static gb_status ask(void *ring, uint64_t id, gb_kind kind, const void *message, size_t size_bytes,
                     void *reply, size_t reply_bytes, uint64_t timeout_ns)
{
    return gb_actor_ask(ring, id, kind, message, size_bytes, reply, reply_bytes, timeout_ns);
}

static gb_status ask_batch(void *ring, const gb_messages *batch, void *replies, size_t reply_bytes,
                           gb_status *statuses, uint64_t timeout_ns)
{
    return gb_actor_ask_batch(ring, batch, replies, reply_bytes, statuses, timeout_ns);
}

static gb_status post_ask(void *ring, uint64_t id, gb_kind kind, const void *message,
                          size_t size_bytes, uint64_t tag)
{
    return gb_actor_ask_async(ring, id, kind, message, size_bytes, tag, 0);
}

static gb_status post_asks(void *ring, const gb_messages *batch, uint64_t timeout_ns, size_t *taken)
{
    return gb_actor_ask_async_batch(ring, batch, timeout_ns, taken);
}

static gb_status drain(void *ring, gb_result_function visit, void *user, size_t most)
{
    return gb_ring_drain(ring, visit, user, most, 0);
}

static gb_status descriptor(void *ring, int *fd)
{
    return gb_ring_fd(ring, fd);
}

const gbpy_sender_kind gbpy_ring_kind = {
    .object = {.name = "ring",
               .release = destroy,
               .release_may_block = true,
               .begin_close = gbpy_announce_close},
    .set_interrupt = gb_set_ring_interrupt,
    .last_refusal = gb_last_refusal,
    .tell = tell,
    .tell_batch = tell_batch,
    .ask = ask,
    .ask_batch = ask_batch,
    .post_ask = post_ask,
    .post_asks = post_asks,
    .drain = drain,
    .descriptor = descriptor,
};
