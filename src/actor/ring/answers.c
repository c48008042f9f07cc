/* Takes each answer to whatever waits for it, some by way of a buffer. */
#include "actor/ring/parts.h"

#include <gpubridge/buffer.h>
#include <gpubridge/event.h>

#include <inttypes.h>
#include <stdlib.h>

/* How often a thread that waits for a launch looks whether the ring has ended. */
#define LOOK_NS (20 * GBI_MILLISECOND_NS)

static _Thread_local int32_t last_refusal;

int32_t gbi_last_refusal(void)
{
    return last_refusal;
}

gb_status gbi_ring_explain(const gb_ring *ring, uint64_t id, gb_status status, int32_t code)
{
    const char *type = ring->settings.type->id;
    switch (status) {
    case GB_ERROR_NOT_FOUND:
        return gb_fail(status,
                       "the '%s' ring has no actor %" PRIu64
                       ": it was never spawned, was released, or has expired",
                       type, id);
    case GB_ERROR_ALREADY_EXISTS:
        return gb_fail(status, "the '%s' ring already has an actor %" PRIu64, type, id);
    case GB_ERROR_LIMIT:
        return gb_fail(status,
                       "actor %" PRIu64 " would take the '%s' ring past its %" PRIu64
                       " actors; release some, or raise rings.max_actors",
                       id, type, ring->settings.max_actors);
    case GB_ERROR_OUT_OF_MEMORY:
        return gb_fail(status, "there is no memory for actor %" PRIu64 " of '%s', or for its reply",
                       id, type);
    case GB_ERROR_QUOTA:
        return gb_fail(status,
                       "actor %" PRIu64 " of '%s' would take tenant '%s' past its memory quota; "
                       "release some, or raise the quota",
                       id, type, ring->settings.owner.tenant->name);
    case GB_ERROR_HANDLER:
        last_refusal = code;
        return gb_fail(status, "actor %" PRIu64 " of '%s' refused the message, with code %d", id,
                       type, code);
    case GB_ERROR_INVALID_ARGUMENT:
        return gb_fail(status,
                       "actor %" PRIu64 " of '%s' replied from a buffer that is NULL, released, or "
                       "smaller than its reply",
                       id, type);
    case GB_ERROR_TRANSIENT:
        return gb_fail(status,
                       "the device of the '%s' ring failed before it reached actor %" PRIu64
                       "; try again",
                       type, id);
    default:
        return gb_fail(status, "actor %" PRIu64 " of '%s' could not reply: %s", id, type,
                       gb_status_message(status));
    }
}

void gbi_ring_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                     const void *reply)
{
    if (token >> GBI_TOKEN_CLASS_SHIFT == GBI_TOKEN_TAPE) {
        token = gbi_tape_claim_answer(ring, token, status);
    }
    const uint32_t class = token >> GBI_TOKEN_CLASS_SHIFT;
    if (class == GBI_TOKEN_DESK) {
        gbi_desk_answer(ring, token, status, code, reply);
    } else if (class == GBI_TOKEN_DOCKET) {
        gbi_docket_answer(ring, token, status, code, reply);
    } else if (class == GBI_TOKEN_SLIP) {
        gbi_slip_answer(ring, token, status, code, reply);
    }
}

/* Not an event's callback, since those may be held for the very thread that is asking. */
typedef struct late_reply {
    gbi_job job;
    gb_ring *ring;
    uint32_t token;
    gb_event *event;
    _Alignas(8) uint8_t bytes[];
} late_reply;

static void count_late_reply(gb_ring *ring, bool is_new)
{
    gbi_lock(&ring->lock);
    ring->late_replies += is_new ? 1 : UINT32_MAX;
    const bool is_last = ring->late_replies == 0;
    gbi_unlock(&ring->lock);
    if (is_last) {
        gbi_ring_stir(ring);
    }
}

static void finish_late_reply(gbi_job *job)
{
    late_reply *late = GBI_CONTAINER(job, late_reply, job);
    gb_ring *ring = late->ring;
    gb_status status = GB_NOT_READY;
    for (bool has_ended = false; status == GB_NOT_READY && !has_ended;) {
        has_ended = gbi_ring_failure(ring) != NULL;
        status = gb_event_wait(late->event, has_ended ? 0 : LOOK_NS);
    }
    gbi_ring_answer(ring, late->token, status == GB_NOT_READY ? GB_ERROR_CANCELLED : status, 0,
                    late->bytes);
    /* The read of one that is given up still writes to it. */
    gb_event *event = late->event;
    if (status != GB_NOT_READY) {
        free(late);
    }
    gb_event_release(event);
    count_late_reply(ring, false);
}

static gb_status start_late_reply(gb_ring *ring, uint32_t token, gb_buffer *buffer)
{
    const uint32_t class = token >> GBI_TOKEN_CLASS_SHIFT;
    const uint32_t reply_bytes = class == GBI_TOKEN_DESK     ? gbi_desk_reply_bytes(ring, token)
                                 : class == GBI_TOKEN_DOCKET ? gbi_docket_reply_bytes(ring, token)
                                                             : gbi_slip_reply_bytes(ring, token);
    GBI_TRY(gbi_workers_ensure_thread(&ring->reply_reader));
    late_reply *late = malloc(sizeof *late + reply_bytes);
    if (late == NULL) {
        return GBI_NO_MEMORY();
    }
    *late = (late_reply){.job.run = finish_late_reply, .ring = ring, .token = token};
    const gb_status status = gb_buffer_read_region(
        buffer, GB_DESC(gb_region, .row_bytes = reply_bytes, .rows = 1), late->bytes, &late->event);
    if (status != GB_OK) {
        free(late);
        return status;
    }
    count_late_reply(ring, true);
    return gbi_workers_post(&ring->reply_reader, &late->job);
}

void gbi_ring_answer_from(gb_ring *ring, uint32_t token, gb_buffer *buffer)
{
    if (token >> GBI_TOKEN_CLASS_SHIFT == GBI_TOKEN_TAPE) {
        token = gbi_tape_claim_answer(ring, token, GB_OK);
    }
    const gb_status status = token != GBI_NO_TOKEN ? start_late_reply(ring, token, buffer) : GB_OK;
    if (status != GB_OK) {
        gbi_ring_answer(ring, token, status, 0, NULL);
    }
}

void gbi_ring_end_late_replies(gb_ring *ring)
{
    const uint64_t deadline_ns = gbi_deadline_ns(ring->settings.stall_time_ns);
    gbi_lock(&ring->lock);
    while (ring->late_replies != 0 &&
           gbi_condition_wait(&ring->stirred, &ring->lock, deadline_ns)) {
    }
    gbi_unlock(&ring->lock);
}
