/* The public functions on actors. */
#include "runtime/ring.h"

#include <gpubridge/actor_batch.h>

gb_status gbi_check_kind(const gb_ring *ring, gb_kind kind)
{
    const gbi_actor_type *type = ring->settings.type;
    if (kind >= type->handler_count) {
        return GBI_FAIL(
            GB_ERROR_INVALID_ARGUMENT,
            "'%s' has no kind %u: its kinds are 0 to %u, as gb_ring_find_kind gives them", type->id,
            kind, type->handler_count - 1);
    }
    return GB_OK;
}

/* `what` is a message or a reply, of `handler`. */
static gb_status check_bytes(const gb_ring *ring, const gbi_handler *handler, const char *what,
                             uint32_t wanted_bytes, const void *bytes, size_t size_bytes)
{
    if (size_bytes != wanted_bytes) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "the %s of '%s' in '%s' has a size of %u bytes, and not %zu", what,
                        handler->name, ring->settings.type->id, wanted_bytes, size_bytes);
    }
    if (bytes == NULL && size_bytes != 0) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the %s is NULL, but has a size", what);
    }
    return GB_OK;
}

gb_status gbi_check_message(const gb_ring *ring, gb_kind kind, const void *message,
                            size_t size_bytes)
{
    GBI_TRY(gbi_check_kind(ring, kind));
    const gbi_handler *handler = &ring->settings.type->handlers[kind];
    return check_bytes(ring, handler, "message", handler->message_bytes, message, size_bytes);
}

/* The same, with no call when all is well. */
static inline gb_status check_message(const gb_ring *ring, gb_kind kind, const void *message,
                                      size_t size_bytes)
{
    const gbi_actor_type *type = ring->settings.type;
    return kind < type->handler_count && type->handlers[kind].message_bytes == size_bytes &&
                   (message != NULL || size_bytes == 0)
               ? GB_OK
               : gbi_check_message(ring, kind, message, size_bytes);
}

static inline gb_status check_reply(const gb_ring *ring, gb_kind kind, const void *reply,
                                    size_t size_bytes)
{
    const gbi_handler *handler = &ring->settings.type->handlers[kind];
    return size_bytes == (reply != NULL ? handler->reply_bytes : 0)
               ? GB_OK
               : check_bytes(ring, handler, "reply", handler->reply_bytes, reply, size_bytes);
}

static gb_status check_state(const gb_ring *ring, const void *state, size_t size_bytes)
{
    const gbi_actor_type *type = ring->settings.type;
    if (size_bytes != type->state_bytes) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "the state of '%s' has a size of %u bytes, and not %zu", type->id,
                        type->state_bytes, size_bytes);
    }
    if (state == NULL && size_bytes != 0) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the state is NULL, but has a size");
    }
    return GB_OK;
}

gb_status gb_actor_spawn(gb_ring *ring, uint64_t id, const void *state, size_t state_bytes)
{
    GBI_CHECK_RING(ring);
    if (state != NULL || state_bytes != 0) {
        GBI_TRY(check_state(ring, state, state_bytes));
    }
    return gbi_ring_spawn(ring, &id, 1, state);
}

gb_status gb_actor_spawn_batch(gb_ring *ring, const uint64_t *ids, size_t count, const void *states,
                               size_t state_bytes)
{
    GBI_CHECK_RING(ring);
    if (count == 0) {
        return GB_OK;
    }
    GBI_REQUIRE(ids);
    if (states != NULL) {
        GBI_TRY(check_state(ring, states, state_bytes));
    }
    return gbi_ring_spawn(ring, ids, count, states);
}

gb_status gb_actor_release(gb_ring *ring, uint64_t id)
{
    GBI_CHECK_RING(ring);
    return gbi_ring_reach(ring, GBI_DO_RELEASE, id, NULL);
}

gb_status gb_actor_read_state(gb_ring *ring, uint64_t id, void *state, size_t state_bytes)
{
    GBI_CHECK_RING(ring);
    GBI_TRY(check_state(ring, state, state_bytes));
    return gbi_ring_reach(ring, GBI_DO_READ, id, state);
}

gb_status gb_actor_read_batch(gb_ring *ring, const uint64_t *ids, size_t count, void *states,
                              size_t state_bytes, bool *found)
{
    GBI_CHECK_RING(ring);
    if (count == 0) {
        return GB_OK;
    }
    GBI_REQUIRE(ids);
    if (states != NULL || state_bytes != 0) {
        GBI_TRY(check_state(ring, states, state_bytes));
    }
    return gbi_ring_reach_many(ring, GBI_DO_READ, ids, count, states, found);
}

gb_status gb_actor_release_batch(gb_ring *ring, const uint64_t *ids, size_t count, bool *found)
{
    GBI_CHECK_RING(ring);
    if (count == 0) {
        return GB_OK;
    }
    GBI_REQUIRE(ids);
    return gbi_ring_reach_many(ring, GBI_DO_RELEASE, ids, count, NULL, found);
}

gb_status gb_actor_write_state(gb_ring *ring, uint64_t id, const void *state, size_t state_bytes)
{
    GBI_CHECK_RING(ring);
    GBI_TRY(check_state(ring, state, state_bytes));
    return gbi_ring_reach(ring, GBI_DO_WRITE, id, (void *)state);
}

gb_status gb_actor_list(gb_ring *ring, uint64_t *ids, size_t capacity, size_t *count)
{
    GBI_REQUIRE(count);
    *count = 0;
    GBI_CHECK_RING(ring);
    if (capacity != 0) {
        GBI_REQUIRE(ids);
    }
    return gbi_ring_list(ring, ids, capacity, count);
}

static inline gbi_post message_to(uint64_t id, gb_kind kind, const void *message, size_t size_bytes)
{
    return (gbi_post){GBI_DO_MESSAGE, (uint16_t)kind, GBI_NO_TOKEN, id, message, size_bytes, false};
}

/* Apart, so that the usual course keeps its record in registers. */
__attribute__((noinline)) static gb_status tell_slowly(gb_ring *ring, uint64_t id, gb_kind kind,
                                                       const void *message, size_t message_bytes,
                                                       uint64_t timeout_ns)
{
    const gbi_post post = message_to(id, kind, message, message_bytes);
    return gbi_ring_post_one(ring, &post, &GBI_CALLERS_WAIT(timeout_ns));
}

gb_status gb_actor_tell(gb_ring *ring, uint64_t id, gb_kind kind, const void *message,
                        size_t message_bytes, uint64_t timeout_ns)
{
    GBI_CHECK_RING(ring);
    GBI_TRY(check_message(ring, kind, message, message_bytes));
    const gbi_post post = message_to(id, kind, message, message_bytes);
    return gbi_ring_post_quickly(ring, &post)
               ? GB_OK
               : tell_slowly(ring, id, kind, message, message_bytes, timeout_ns);
}

gb_status gb_actor_tell_all(gb_ring *ring, gb_kind kind, const void *message, size_t message_bytes,
                            uint64_t timeout_ns)
{
    GBI_CHECK_RING(ring);
    GBI_TRY(gbi_check_message(ring, kind, message, message_bytes));
    gbi_post post = message_to(0, kind, message, message_bytes);
    post.request = GBI_DO_BROADCAST;
    return gbi_ring_post_to_all(ring, &post, &GBI_CALLERS_WAIT(timeout_ns), NULL);
}

gb_status gb_actor_ask(gb_ring *ring, uint64_t id, gb_kind kind, const void *message,
                       size_t message_bytes, void *reply, size_t reply_bytes, uint64_t timeout_ns)
{
    GBI_CHECK_RING(ring);
    GBI_TRY(check_message(ring, kind, message, message_bytes));
    GBI_TRY(check_reply(ring, kind, reply, reply_bytes));
    gbi_post post = message_to(id, kind, message, message_bytes);
    return gbi_ring_ask(ring, &post, reply, timeout_ns);
}

int32_t gb_last_refusal(void)
{
    return gbi_last_refusal();
}

gb_status gb_actor_ask_async(gb_ring *ring, uint64_t id, gb_kind kind, const void *message,
                             size_t message_bytes, uint64_t tag, uint64_t timeout_ns)
{
    GBI_CHECK_RING(ring);
    GBI_TRY(check_message(ring, kind, message, message_bytes));
    const gbi_posting posting = {message_to(id, kind, message, message_bytes), 1, &id, NULL};
    return gbi_ring_ask_async(ring, &posting, &tag, 0, &GBI_CALLERS_WAIT(timeout_ns), &(size_t){0});
}

static gb_status read_batch(const gb_ring *ring, const gb_messages *batch, gb_messages *given,
                            gbi_posting *posting)
{
    GBI_TRY(gbi_struct_read(given, sizeof *given, batch, "gb_messages"));
    GBI_TRY(gbi_check_message(ring, given->kind, given->count != 0 ? given->messages : given,
                              given->message_bytes));
    if (given->count != 0 && given->ids == NULL) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_messages.ids is NULL");
    }
    *posting = (gbi_posting){message_to(0, given->kind, given->messages, given->message_bytes),
                             given->count, given->ids, NULL};
    return GB_OK;
}

gb_status gb_actor_tell_batch(gb_ring *ring, const gb_messages *batch, uint64_t timeout_ns,
                              size_t *taken)
{
    size_t unwanted = 0;
    taken = taken != NULL ? taken : &unwanted;
    *taken = 0;
    GBI_CHECK_RING(ring);
    GBI_REQUIRE(batch);
    gb_messages given;
    gbi_posting posting;
    GBI_TRY(read_batch(ring, batch, &given, &posting));
    return gbi_ring_post(ring, &posting, &GBI_CALLERS_WAIT(timeout_ns), taken);
}

gb_status gb_actor_ask_async_batch(gb_ring *ring, const gb_messages *batch, uint64_t timeout_ns,
                                   size_t *taken)
{
    size_t unwanted = 0;
    taken = taken != NULL ? taken : &unwanted;
    *taken = 0;
    GBI_CHECK_RING(ring);
    GBI_REQUIRE(batch);
    gb_messages given;
    gbi_posting posting;
    GBI_TRY(read_batch(ring, batch, &given, &posting));
    return gbi_ring_ask_async(ring, &posting, given.tags, given.reply_timeout_ns,
                              &GBI_CALLERS_WAIT(timeout_ns), taken);
}

gb_status gb_actor_ask_batch(gb_ring *ring, const gb_messages *batch, void *replies,
                             size_t reply_bytes, gb_status *statuses, uint64_t timeout_ns)
{
    GBI_CHECK_RING(ring);
    GBI_REQUIRE(batch);
    gb_messages given;
    gbi_posting posting;
    GBI_TRY(read_batch(ring, batch, &given, &posting));
    if (replies != NULL) {
        GBI_TRY(check_reply(ring, given.kind, replies, reply_bytes));
    }
    return gbi_ring_ask_batch(ring, &posting, replies, statuses, timeout_ns);
}
