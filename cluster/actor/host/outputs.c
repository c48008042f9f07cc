/* Makes messages of what an entry has led to: replies, records and batches of tells. */
#include "actor/host/parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gb_status give(gbc_host *host, const gbc_log_entry *entry, gbc_output output)
{
    GBC_TRY(gbc_writer_check(&host->message));
    output.shard = entry->shard;
    output.position = entry->position;
    output.bytes = host->message.bytes;
    output.size_bytes = host->message.size_bytes;
    host->output(host->user, &output);
    return GB_OK;
}

void gbc_host_warn(gbc_host *host, const gbc_log_entry *entry, const char *what, const char *reason)
{
    char sentence[1024];
    snprintf(sentence, sizeof sentence, "entry %" PRIu64 " of shard %u of '%s' %s: %s",
             entry->position, entry->shard, host->type, what, reason);
    host->output(host->user, &(gbc_output){.kind = GBC_OUTPUT_WARNING,
                                           .shard = entry->shard,
                                           .position = entry->position,
                                           .bytes = sentence,
                                           .size_bytes = strlen(sentence)});
}

/* ---- Replies ---- */

/* Where the whole replies at the start of `bytes` end, if they may take `most_bytes`. */
static size_t fit_replies(const uint8_t *bytes, size_t size_bytes, size_t most_bytes)
{
    if (size_bytes <= most_bytes) {
        return size_bytes;
    }
    gbc_reader rest = {.next = bytes, .left_bytes = size_bytes};
    size_t end = 0;
    for (gbc_actor_reply reply;
         gbc_next_reply(&rest, &reply) && size_bytes - rest.left_bytes <= most_bytes;) {
        end = size_bytes - rest.left_bytes;
    }
    return end;
}

/* `head` says where they go, and `number` which batch they answer. */
static gb_status send_replies(gbc_host *host, const gbc_log_entry *entry,
                              const gbc_batch_head *head, uint64_t number, const uint8_t *bytes,
                              size_t size_bytes)
{
    const gbc_replies_head answered = {entry->shard, host->shards[entry->shard].epoch, head->sender,
                                       number};
    for (size_t done = 0; done < size_bytes;) {
        gbc_replies_begin(&host->message, &answered);
        const size_t part_bytes = fit_replies(bytes + done, size_bytes - done,
                                              GBC_HOST_OUTPUT_BYTES - host->message.size_bytes);
        gbc_put_bytes(&host->message, bytes + done, part_bytes);
        GBC_TRY(give(host, entry, (gbc_output){.kind = GBC_OUTPUT_REPLY, .inbox = head->inbox}));
        done += part_bytes;
    }
    return GB_OK;
}

/* Sends what `host->replies` holds, and empties that. */
static gb_status flush_replies(gbc_host *host, const gbc_log_entry *entry,
                               const gbc_batch_head *head, uint64_t number, bool is_kept)
{
    gbc_writer *replies = &host->replies;
    GBC_TRY(gbc_writer_check(replies));
    if (replies->size_bytes > 0 && head->inbox[0] != 0) {
        gbc_senders *senders = &host->shards[entry->shard].senders;
        GBC_TRY(is_kept ? gbc_senders_keep(senders, head, entry->time_ns, replies) : GB_OK);
        GBC_TRY(send_replies(host, entry, head, number, replies->bytes, replies->size_bytes));
    }
    replies->size_bytes = 0;
    if (replies->capacity_bytes > GBC_REPLIES_KEPT_BYTES) {
        gbc_writer_free(replies);
    }
    return GB_OK;
}

static void put_failure(gbc_host *host, gb_status status, const char *reason)
{
    gbc_put_reply(&host->replies, &(gbc_actor_reply){.index = GBC_WHOLE_BATCH,
                                                     .status = status,
                                                     .size_bytes = (uint32_t)strlen(reason),
                                                     .bytes = reason});
}

gb_status gbc_host_refuse(gbc_host *host, const gbc_log_entry *entry, const gbc_batch_head *head,
                          gb_status status, const char *reason, bool is_new)
{
    char sentence[600];
    snprintf(sentence, sizeof sentence, "the batch was skipped: %s", reason);
    put_failure(host, status, sentence);
    return flush_replies(host, entry, head, head->number, is_new);
}

static gb_status give_replies(gbc_host *host, const gbc_job *job)
{
    for (size_t offset = 0; offset < job->answers.size_bytes;) {
        const gbc_reply_place *answer = (const gbc_reply_place *)(job->answers.bytes + offset);
        gbc_put_reply(
            &host->replies,
            &(gbc_actor_reply){.index = answer->index,
                               .status = answer->status,
                               .code = answer->code,
                               .size_bytes = answer->status == GB_OK ? answer->room_bytes : 0,
                               .bytes = answer + 1});
        offset += sizeof *answer + gbc_padded(answer->room_bytes);
    }
    return flush_replies(host, job->entry, &job->batch->head, job->batch->head.number, true);
}

static gb_status recall(gbc_host *host, gbc_held_shard *shard, uint64_t number)
{
    const gbc_log_entry *entry = shard->job.entry;
    const gbc_batch_head *head = &shard->job.batch->head;
    gbc_kept *kept = gbc_senders_recall(&shard->senders, head->sender, number);
    if (number >= head->number || head->inbox[0] == 0 ||
        (kept && kept->recalled_at == entry->position)) {
        return GB_OK;
    }
    if (kept) {
        kept->recalled_at = entry->position;
        return send_replies(host, entry, head, number, kept->bytes, kept->size_bytes);
    }
    put_failure(host, GB_ERROR_DATA_LOST, "the message has taken effect, and its reply is lost");
    return flush_replies(host, entry, head, number, false);
}

static gb_status give_recalled(gbc_host *host, gbc_held_shard *shard)
{
    const gbc_batch *batch = shard->job.batch;
    for (const gbc_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        for (uint32_t i = 0; run->action == GBC_RECALL && i < run->count; i++) {
            GBC_TRY(recall(host, shard, run->ids[i]));
        }
    }
    return GB_OK;
}

/* ---- What handlers have sent ---- */

static const gbc_sent *sent_at(const gbc_job *job, size_t offset)
{
    return (const gbc_sent *)(job->sent.bytes + offset);
}

/* A device keeps only each actor's own order. This is the one that every replay arrives at: by the
 * target's shard, with records last, and then by the sender. */
static gb_status put_in_order(const gbc_host *host, const gbc_job *job, gbc_keyed *order)
{
    for (size_t i = 0, offset = 0; i < job->sent_count; i++) {
        const gbc_sent *sent = sent_at(job, offset);
        order[i] = (gbc_keyed){sent->actor, offset};
        offset += sizeof *sent + gbc_padded(sent->size_bytes);
    }
    GBC_TRY(gbc_sort_by_key(order, job->sent_count));
    for (size_t i = 0; i < job->sent_count; i++) {
        const gbc_sent *sent = sent_at(job, order[i].value);
        order[i].key = sent->kind == GBC_NO_KIND ? host->shard_count
                                                 : gbc_shard_of(sent->target, host->shard_count);
    }
    return gbc_sort_by_key(order, job->sent_count);
}

/* All for one shard. The cuts go by the most that each can take, so they outlast the encoding. */
static gb_status give_tells(gbc_host *host, const gbc_job *job, const gbc_keyed *order,
                            size_t count)
{
    gbc_batch_head head = {.sender = job->entry->shard,
                           .number = job->entry->position << GBC_PART_BITS};
    for (size_t i = 0; i < count; head.number++) {
        gbc_draft_clear(&host->draft);
        for (size_t size_bytes = GBC_BATCH_HEAD_BYTES; i < count; i++) {
            const gbc_sent *sent = sent_at(job, order[i].value);
            size_bytes += GBC_ENTRY_BYTES + sent->size_bytes;
            if (size_bytes > GBC_HOST_OUTPUT_BYTES) {
                break;
            }
            GBC_TRY(gbc_draft_add(&host->draft, GBC_TELL, sent->kind, sent->target, sent + 1,
                                  sent->size_bytes));
        }
        gbc_draft_write(&host->draft, &head, &host->message);
        GBC_TRY(give(host, job->entry,
                     (gbc_output){.kind = GBC_OUTPUT_TELLS, .target = (uint32_t)order->key}));
    }
    return GB_OK;
}

static gb_status give_records(gbc_host *host, const gbc_job *job, const gbc_keyed *order,
                              size_t count)
{
    const gbc_log_entry *entry = job->entry;
    const gbc_records_head head = {entry->shard, host->shards[entry->shard].epoch, entry->position};
    for (size_t i = 0; i < count;) {
        gbc_records_begin(&host->message, &head);
        for (; i < count; i++) {
            const gbc_sent *sent = sent_at(job, order[i].value);
            if (host->message.size_bytes + GBC_RECORD_BYTES + sent->size_bytes >
                GBC_HOST_OUTPUT_BYTES) {
                break;
            }
            gbc_put_record(&host->message, &(gbc_record){sent->actor, (uint32_t)sent->target,
                                                         sent->size_bytes, sent + 1});
        }
        GBC_TRY(give(host, entry, (gbc_output){.kind = GBC_OUTPUT_RECORDS}));
    }
    return GB_OK;
}

static gb_status give_sent(gbc_host *host, const gbc_job *job)
{
    gbc_keyed *order = gbc_allocate(job->sent_count * sizeof *order);
    gb_status status = order ? put_in_order(host, job, order) : GB_ERROR_OUT_OF_MEMORY;
    for (size_t first = 0, end = 0; first < job->sent_count && status == GB_OK; first = end) {
        while (end < job->sent_count && order[end].key == order[first].key) {
            end++;
        }
        status = order[first].key == host->shard_count
                     ? give_records(host, job, order + first, end - first)
                     : give_tells(host, job, order + first, end - first);
    }
    free(order);
    return status;
}

gb_status gbc_host_give_out(gbc_host *host, gbc_held_shard *shard)
{
    GBC_TRY(shard->job.sent_count > 0 ? give_sent(host, &shard->job) : GB_OK);
    GBC_TRY(give_recalled(host, shard));
    return give_replies(host, &shard->job);
}
