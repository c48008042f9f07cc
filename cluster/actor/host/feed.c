/* Puts a job's batch through the ring, and collects what comes of it. */
#include "actor/host/parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Waits go on after this. One for ever would end at a stall, which may be just a slow handler. */
#define PATIENCE_NS (3600 * GBC_SECOND)

enum { LONGEST_ASK_RUN = 1024, SHARD_SHIFT = 48 };

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static gbc_reply_place *answer_at(gbc_job *job, size_t offset)
{
    return (gbc_reply_place *)(job->answers.bytes + offset);
}

/* An ask's tag is its shard, above the offset of its answer. */
static void take_reply(gbc_host *host, const gb_result *result)
{
    gbc_job *job = &host->shards[result->tag >> SHARD_SHIFT].job;
    gbc_reply_place *answer = answer_at(job, result->tag & ((UINT64_C(1) << SHARD_SHIFT) - 1));
    answer->status = result->status;
    answer->code = result->status == GB_ERROR_HANDLER ? result->code : 0;
    if (result->size_bytes > 0) {
        memcpy(answer + 1, result->bytes, result->size_bytes);
    }
}

static void take_result(void *user, const gb_result *result)
{
    gbc_host *host = user;
    if (result->kind == GB_RESULT_REPLY) {
        take_reply(host, result);
        return;
    }
    gbc_job *job = &host->shards[gbc_shard_of(result->actor, host->shard_count)].job;
    gbc_sent *sent = gbc_put_room(&job->sent, sizeof *sent + gbc_padded(result->size_bytes));
    if (!sent) {
        host->has_lost_result = true;
        return;
    }
    const bool is_tell = result->kind == GB_RESULT_TELL;
    *sent = (gbc_sent){.actor = result->actor,
                       .target = result->tag,
                       .kind = is_tell ? host->cluster_kinds[result->code] : GBC_NO_KIND,
                       .size_bytes = (uint32_t)result->size_bytes};
    memcpy(sent + 1, result->bytes, result->size_bytes);
    job->sent_count++;
}

static gb_status settle(gbc_host *host)
{
    gb_status status = GB_NOT_READY;
    while (status == GB_NOT_READY) {
        GBC_TRY(gbc_host_check(host));
        status = gb_ring_settle(host->ring, PATIENCE_NS);
    }
    GBC_TRY(status);
    /* One call gets all that is ready. */
    status = gb_ring_drain(host->ring, take_result, host, SIZE_MAX, 0);
    GBC_TRY(status == GB_NOT_READY ? GB_OK : status);
    GBC_TRY(gb_ring_get_stats(host->ring, &host->stats));
    if (host->stats.handled != host->fed) {
        return gb_fail(GB_ERROR_DATA_LOST,
                       "the ring of '%s' has handled %" PRIu64 " of %" PRIu64
                       " messages, as when new actors find no memory or quota",
                       host->type, host->stats.handled, host->fed);
    }
    if (host->has_lost_result || host->stats.results_lost != 0) {
        return gb_fail(GB_ERROR_OUT_OF_MEMORY, "there was no memory for what '%s' sent",
                       host->type);
    }
    host->fed_at_rest = host->fed;
    return GB_OK;
}

gb_status gbc_host_rest(gbc_host *host)
{
    return host->fed != host->fed_at_rest ? settle(host) : GB_OK;
}

/* Gives the offset of the first. */
static gb_status add_answers(gbc_job *job, const gbc_run *run, uint32_t room_bytes, size_t *offset)
{
    const size_t stride_bytes = sizeof(gbc_reply_place) + gbc_padded(room_bytes);
    *offset = job->answers.size_bytes;
    if (!gbc_put_room(&job->answers, run->count * stride_bytes)) {
        return gbc_out_of_memory();
    }
    for (uint32_t i = 0; i < run->count; i++) {
        *answer_at(job, *offset + i * stride_bytes) = (gbc_reply_place){
            .index = run->first + i, .room_bytes = room_bytes, .status = GB_ERROR_DATA_LOST};
    }
    return GB_OK;
}

/* An ask never waits for room, since only this thread's drain may be able to make some. */
static gb_status offer_asks(gbc_host *host, gb_messages part, uint64_t first_tag,
                            size_t stride_bytes, size_t *taken)
{
    uint64_t tags[LONGEST_ASK_RUN];
    part.count = least(part.count, LONGEST_ASK_RUN);
    for (size_t i = 0; i < part.count; i++) {
        tags[i] = first_tag + i * stride_bytes;
    }
    part.tags = tags;
    return gb_actor_ask_async_batch(host->ring, &part, 0, taken);
}

static gb_status feed_messages(gbc_host *host, gbc_job *job, const gbc_run *run)
{
    const gbc_host_handler *handler = &host->handlers[run->kind];
    const size_t stride_bytes = sizeof(gbc_reply_place) + gbc_padded(handler->reply_bytes);
    size_t offset = 0;
    GBC_TRY(run->action == GBC_ASK ? add_answers(job, run, handler->reply_bytes, &offset) : GB_OK);
    const uint64_t first_tag = (uint64_t)job->entry->shard << SHARD_SHIFT | offset;
    for (size_t done = 0; done < run->count;) {
        const uint64_t allowed = host->stats.messages_per_drain - (host->fed - host->fed_at_rest);
        const gb_messages part = {.struct_size = sizeof part,
                                  .kind = handler->local_kind,
                                  .count = least(run->count - done, allowed),
                                  .ids = run->ids + done,
                                  .messages = run->messages + done * run->message_bytes,
                                  .message_bytes = run->message_bytes};
        size_t taken = 0;
        const gb_status status =
            allowed == 0 ? GB_ERROR_BUSY
            : run->action == GBC_ASK
                ? offer_asks(host, part, first_tag + done * stride_bytes, stride_bytes, &taken)
                : gb_actor_tell_batch(host->ring, &part, PATIENCE_NS, &taken);
        done += taken;
        host->fed += taken;
        GBC_TRY(status == GB_ERROR_BUSY || status == GB_ERROR_TIMEOUT ? settle(host) : status);
    }
    return GB_OK;
}

/* Reads or releases. */
static gb_status reach(gbc_host *host, gbc_job *job, const gbc_run *run)
{
    /* These calls would give up behind a slow handler. */
    GBC_TRY(gbc_host_rest(host));
    const uint32_t state_bytes = run->action == GBC_READ ? host->state_bytes : 0;
    size_t offset = 0;
    GBC_TRY(add_answers(job, run, state_bytes, &offset));
    bool *found = gbc_allocate(run->count * (sizeof *found + state_bytes));
    if (!found) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    uint8_t *states = (uint8_t *)(found + run->count);
    const gb_status status =
        run->action == GBC_READ
            ? gb_actor_read_batch(host->ring, run->ids, run->count, states, state_bytes, found)
            : gb_actor_release_batch(host->ring, run->ids, run->count, found);
    for (size_t i = 0; i < run->count; i++) {
        gbc_reply_place *answer =
            answer_at(job, offset + i * (sizeof *answer + gbc_padded(state_bytes)));
        answer->status = found[i] ? GB_OK : GB_ERROR_NOT_FOUND;
        memcpy(answer + 1, states + i * state_bytes, state_bytes);
    }
    free(found);
    GBC_TRY(status);
    return run->action == GBC_RELEASE ? gb_ring_get_stats(host->ring, &host->stats) : GB_OK;
}

gb_status gbc_host_feed(gbc_host *host, gbc_held_shard *shard)
{
    const gbc_batch *batch = shard->job.batch;
    for (const gbc_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        if (run->action == GBC_TELL || run->action == GBC_ASK) {
            GBC_TRY(feed_messages(host, &shard->job, run));
        } else if (run->action != GBC_RECALL) {
            GBC_TRY(reach(host, &shard->job, run));
        }
    }
    return GB_OK;
}
