/* A cluster's actors as an object that takes messages. */
#include "cluster.h"

#include <stdio.h>

static _Thread_local int32_t refusal;

static gb_cluster_actors *actors_of(void *handle)
{
    return ((gbpy_cluster_actors *)handle)->actors;
}

static gbpy_results *results_of(void *handle)
{
    return ((gbpy_cluster_actors *)handle)->results;
}

/* It waits for acknowledgements, but not for replies, which nobody is left to take. */
static gb_status close_actors(void *handle)
{
    const gb_status status =
        gbpy_library.cluster_flush(actors_of(handle), ((gbpy_patient *)handle)->patience_ns);
    char sentence[1024];
    snprintf(sentence, sizeof sentence, "%s", gb_last_error());
    (void)gbpy_library.cluster_actors_close(actors_of(handle), 0);
    gbpy_results_destroy(results_of(handle));
    free(handle);
    return status == GB_OK
               ? GB_OK
               : gb_fail(status, "the actors were closed with messages that may be lost: %s",
                         sentence);
}

void gbpy_set_cluster_interrupt(gb_interrupt_function function, void *user)
{
    gbpy_library.set_cluster_interrupt(function, user);
}

static int32_t last_refusal(void)
{
    return refusal;
}

static gb_status remind_if_busy(void *handle, gb_status status)
{
    if (status == GB_ERROR_BUSY) {
        gbpy_results_remind(results_of(handle));
    }
    return status;
}

static gb_status tell(void *handle, uint64_t id, gb_kind kind, const void *message,
                      size_t size_bytes, uint64_t timeout_ns)
{
    return remind_if_busy(handle, gbpy_library.cluster_tell(actors_of(handle), id, kind, message,
                                                            size_bytes, timeout_ns));
}

static gb_status tell_batch(void *handle, const gb_messages *batch, uint64_t timeout_ns,
                            size_t *taken)
{
    return remind_if_busy(
        handle, gbpy_library.cluster_tell_batch(actors_of(handle), batch, timeout_ns, taken));
}

static gb_status ask(void *handle, uint64_t id, gb_kind kind, const void *message,
                     size_t size_bytes, void *reply, size_t reply_bytes, uint64_t timeout_ns)
{
    return gbpy_library.cluster_ask(actors_of(handle), id, kind, message, size_bytes, reply,
                                    reply_bytes, &refusal, timeout_ns);
}

static gb_status ask_batch(void *handle, const gb_messages *batch, void *replies,
                           size_t reply_bytes, gb_status *statuses, uint64_t timeout_ns)
{
    refusal = 0;
    return gbpy_library.cluster_ask_batch(actors_of(handle), batch, replies, reply_bytes, statuses,
                                          &refusal, timeout_ns);
}

static gb_status post_asks(void *handle, const gb_messages *batch, uint64_t timeout_ns,
                           size_t *taken)
{
    return remind_if_busy(handle,
                          gbpy_library.cluster_ask_async(actors_of(handle), batch, gbpy_results_add,
                                                         results_of(handle), timeout_ns, taken));
}

static gb_status post_ask(void *handle, uint64_t id, gb_kind kind, const void *message,
                          size_t size_bytes, uint64_t tag)
{
    return post_asks(handle,
                     GB_DESC(gb_messages, .kind = kind, .count = 1, .ids = &id, .messages = message,
                             .message_bytes = size_bytes, .tags = &tag),
                     0, NULL);
}

static gb_status drain(void *handle, gb_result_function visit, void *user, size_t most)
{
    return gbpy_results_take(results_of(handle), visit, user, most);
}

static gb_status descriptor(void *handle, int *fd)
{
    *fd = gbpy_results_fd(results_of(handle));
    return GB_OK;
}

const gbpy_sender_kind gbpy_cluster_actors_kind = {
    .object = {.name = "handle to the actors",
               .release = close_actors,
               .release_may_block = true,
               .begin_close = gbpy_announce_close},
    .set_interrupt = gbpy_set_cluster_interrupt,
    .last_refusal = last_refusal,
    .tell = tell,
    .tell_batch = tell_batch,
    .ask = ask,
    .ask_batch = ask_batch,
    .post_ask = post_ask,
    .post_asks = post_asks,
    .drain = drain,
    .descriptor = descriptor,
};
