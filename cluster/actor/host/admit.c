/* Decides, before any of it reaches the ring, whether an entry takes effect, is skipped or waits.
 *
 * Only what every worker would find alike may skip an entry. What is particular to this one holds
 * the shard up, so that another can take the entry. */
#include "actor/host/pack.h"
#include "actor/host/parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Of one batch's replies. Replays must agree on it, so it never changes. */
#define MOST_REPLY_BYTES ((uint64_t)256 << 20)

static bool is_message(const gbc_run *run)
{
    return run->action == GBC_TELL || run->action == GBC_ASK;
}

static gb_status check_kind(const gbc_host *host, const gbc_run *run)
{
    if (run->kind >= host->handler_count) {
        return gb_fail(GB_ERROR_NOT_FOUND, "'%s' has no handler of kind %u", host->type, run->kind);
    }
    const uint32_t wanted_bytes = host->handlers[run->kind].message_bytes;
    if (run->message_bytes != wanted_bytes) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "a message of kind %u to '%s' has %u bytes, and not %u", run->kind,
                       host->type, wanted_bytes, run->message_bytes);
    }
    return GB_OK;
}

static gb_status check_ids(const gbc_host *host, uint32_t shard, const gbc_run *run)
{
    for (uint32_t i = 0; i < run->count; i++) {
        if (gbc_shard_of(run->ids[i], host->shard_count) != shard) {
            return gb_fail(GB_ERROR_INVALID_ARGUMENT, "actor %" PRIu64 " is of another shard",
                           run->ids[i]);
        }
    }
    return GB_OK;
}

/* The faults that skip a batch. It adds up what the batch needs. */
static gb_status check_runs(const gbc_host *host, uint32_t shard, const gbc_batch *batch,
                            gbc_round_load *needs)
{
    for (const gbc_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        GBC_TRY(is_message(run) ? check_kind(host, run) : GB_OK);
        GBC_TRY(run->action != GBC_RECALL ? check_ids(host, shard, run) : GB_OK);
        const uint64_t each_bytes = run->action == GBC_ASK ? host->handlers[run->kind].reply_bytes
                                    : run->action == GBC_READ ? host->state_bytes
                                                              : 0;
        needs->births += is_message(run) ? run->count : 0;
        needs->reply_bytes += each_bytes * run->count;
    }
    if (needs->reply_bytes > MOST_REPLY_BYTES) {
        return gb_fail(GB_ERROR_LIMIT, "its replies would take more than %" PRIu64 " bytes",
                       MOST_REPLY_BYTES);
    }
    return GB_OK;
}

/* Tells come later in the log than their cause. A false number would shut the true ones out. */
static gb_status check_sender(const gbc_host *host, const gbc_log_entry *entry,
                              const gbc_batch_head *head)
{
    if (head->sender < GBC_FIRST_CLIENT &&
        (head->sender >= host->shard_count || head->number >> GBC_PART_BITS >= entry->position)) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "shard %" PRIu64 " cannot have sent it",
                       head->sender);
    }
    return GB_OK;
}

static gb_status check_handlers(const gbc_host *host, const gbc_batch *batch)
{
    for (const gbc_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        if (is_message(run) && host->handlers[run->kind].local_kind == GBC_NO_KIND) {
            return gb_fail(GB_ERROR_UNSUPPORTED,
                           "this worker lacks the handler of kind %u; upgrade it", run->kind);
        }
    }
    return GB_OK;
}

static gb_status add_ids(gbc_id_set *set, const gbc_batch *batch)
{
    for (const gbc_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        GBC_TRY(is_message(run) ? gbc_id_set_add(set, run->ids, run->count) : GB_OK);
    }
    return GB_OK;
}

static gb_status count_births(gbc_host *host, const gbc_batch *batch, uint64_t *births)
{
    gbc_id_set targets = {0};
    uint64_t *ids = NULL;
    size_t count = 0;
    gb_status status = add_ids(&targets, batch);
    status = status == GB_OK ? gbc_id_set_list(&targets, &ids, &count) : status;
    bool *found = status == GB_OK ? gbc_allocate(count + 1) : NULL;
    status = found ? gb_actor_read_batch(host->ring, ids, count, GB_NO_BYTES, found)
                   : GB_ERROR_OUT_OF_MEMORY;
    *births = 0;
    for (size_t i = 0; i < count && status == GB_OK; i++) {
        *births += !found[i];
    }
    free(found);
    free(ids);
    gbc_id_set_free(&targets);
    return status;
}

static void pass(gbc_host *host, gbc_log_entry *entry, gbc_verdict *verdict)
{
    gbc_held_shard *shard = &host->shards[entry->shard];
    gbc_senders_pass_time(&shard->senders, entry->time_ns);
    shard->position = entry->position;
    entry->status = GB_OK;
    *verdict = GBC_PASSED;
}

/* These two have the thread's sentence as their reason. */
static gb_status hold_up(gbc_host *host, gbc_log_entry *entry, gb_status status,
                         gbc_verdict *verdict)
{
    gbc_held_shard *shard = &host->shards[entry->shard];
    if (shard->warned_position != entry->position) {
        shard->warned_position = entry->position;
        gbc_host_warn(host, entry, "holds the shard up", gb_last_error());
    }
    entry->status = status;
    *verdict = GBC_HELD_UP;
    return GB_OK;
}

/* `head` is NULL if it cannot be believed. `is_new` spends its number. */
static gb_status skip(gbc_host *host, gbc_log_entry *entry, const gbc_batch_head *head, bool is_new,
                      gb_status status, gbc_verdict *verdict)
{
    /* A release with another format for batches must give the type's record that one first. */
    if (status == GB_ERROR_NOT_FOUND || status == GB_ERROR_MISMATCH) {
        entry->wants_checkpoint = entry->is_type_fresh;
        if (!entry->is_type_fresh) {
            entry->status = GB_ERROR_NOT_FOUND;
            *verdict = GBC_HELD_UP;
            return GB_OK;
        }
    }
    char reason[512];
    snprintf(reason, sizeof reason, "%s", gb_last_error());
    gbc_host_warn(host, entry, "was skipped", reason);
    if (head && is_new) {
        GBC_TRY(gbc_senders_note(&host->shards[entry->shard].senders, head, entry->position,
                                 entry->time_ns));
    }
    GBC_TRY(head ? gbc_host_refuse(host, entry, head, status, reason, is_new) : GB_OK);
    pass(host, entry, verdict);
    return GB_OK;
}

static gb_status admit_batch(gbc_host *host, gbc_log_entry *entry, const gbc_batch *batch,
                             gbc_round_load *load, gbc_verdict *verdict)
{
    gbc_round_load needs = {0};
    gb_status status = check_runs(host, entry->shard, batch, &needs);
    if (status != GB_OK) {
        return skip(host, entry, &batch->head, true, status, verdict);
    }
    status = check_handlers(host, batch);
    if (status != GB_OK) {
        return hold_up(host, entry, status, verdict);
    }
    const uint64_t room = host->stats.max_actors - host->stats.actors;
    if (load->job_count > 0 && (load->births + needs.births > room ||
                                load->reply_bytes + needs.reply_bytes > MOST_REPLY_BYTES)) {
        *verdict = GBC_DEFERRED;
        return GB_OK;
    }
    GBC_TRY(needs.births > room ? count_births(host, batch, &needs.births) : GB_OK);
    if (needs.births > room) {
        status = gb_fail(GB_ERROR_LIMIT,
                         "%" PRIu64 " more actors would pass this worker's %" PRIu64
                         "; add a worker, or raise rings.max_actors",
                         needs.births, host->stats.max_actors);
        return hold_up(host, entry, status, verdict);
    }
    GBC_TRY(add_ids(&host->shards[entry->shard].ids, batch));
    load->job_count++;
    load->births += needs.births;
    load->reply_bytes += needs.reply_bytes;
    *verdict = GBC_ADMITTED;
    return GB_OK;
}

/* Takes over `batch`. */
static gb_status start_job(gbc_host *host, gbc_log_entry *entry, gbc_batch *batch,
                           gbc_round_load *load, gbc_verdict *verdict)
{
    const gb_status status = admit_batch(host, entry, batch, load, verdict);
    if (status == GB_OK && *verdict == GBC_ADMITTED) {
        host->shards[entry->shard].job.entry = entry;
        host->shards[entry->shard].job.batch = batch;
    } else {
        free(batch);
    }
    return status;
}

/* Joins a pack's new batches into one, with the head of the last. With none, `batch` stays NULL.
 * `joined` is for the senders so far, since a batch can repeat one of the same pack. */
static gb_status join_pack(gbc_host *host, const gbc_log_entry *entry, gbc_senders *joined,
                           gbc_batch **batch)
{
    gbc_reader rest;
    GBC_TRY(gbc_pack_read(entry->bytes, entry->size_bytes, &rest));
    gbc_batch_head head = {0};
    gbc_draft_clear(&host->draft);
    for (gbc_packed packed; gbc_next_packed(&rest, &packed);) {
        GBC_TRY(check_sender(host, entry, &packed.head));
        if (gbc_senders_judge(&host->shards[entry->shard].senders, &packed.head) != GBC_REPEAT &&
            gbc_senders_judge(joined, &packed.head) != GBC_REPEAT) {
            GBC_TRY(gbc_senders_note(joined, &packed.head, entry->position, entry->time_ns));
            GBC_TRY(gbc_unpack(&packed, &host->draft));
            head = packed.head;
        }
    }
    if (host->draft.entry_count == 0) {
        return GB_OK;
    }
    gbc_draft_write(&host->draft, &head, &host->message);
    GBC_TRY(gbc_writer_check(&host->message));
    return gbc_batch_read(host->message.bytes, host->message.size_bytes, batch);
}

static gb_status admit_pack(gbc_host *host, gbc_log_entry *entry, gbc_round_load *load,
                            gbc_verdict *verdict)
{
    gbc_batch *batch = NULL;
    gbc_senders joined = {0};
    const gb_status status = join_pack(host, entry, &joined, &batch);
    gbc_senders_free(&joined);
    gbc_draft_clear(&host->draft);
    if (status != GB_OK) {
        return status == GB_ERROR_OUT_OF_MEMORY ? status
                                                : skip(host, entry, NULL, false, status, verdict);
    }
    if (!batch) {
        pass(host, entry, verdict);
        return GB_OK;
    }
    return start_job(host, entry, batch, load, verdict);
}

gb_status gbc_host_admit(gbc_host *host, gbc_log_entry *entry, gbc_round_load *load,
                         gbc_verdict *verdict)
{
    gbc_held_shard *shard = &host->shards[entry->shard];
    if (entry->position <= shard->position) {
        entry->status = GB_OK;
        *verdict = GBC_PASSED;
        return GB_OK;
    }
    if (gbc_is_pack(entry->bytes, entry->size_bytes)) {
        return admit_pack(host, entry, load, verdict);
    }
    gbc_batch_head head;
    gb_status status = gbc_batch_read_head(entry->bytes, entry->size_bytes, &head);
    status = status == GB_OK ? check_sender(host, entry, &head) : status;
    if (status != GB_OK) {
        return skip(host, entry, NULL, false, status, verdict);
    }
    const gbc_novelty novelty = gbc_senders_judge(&shard->senders, &head);
    if (novelty == GBC_REPEAT) {
        pass(host, entry, verdict);
        return GB_OK;
    }
    if (novelty == GBC_TOO_OLD) {
        status = gb_fail(GB_ERROR_TIMEOUT, "it was so long on its way that it could be a repeat");
        return skip(host, entry, &head, false, status, verdict);
    }
    gbc_batch *batch = NULL;
    status = gbc_batch_read(entry->bytes, entry->size_bytes, &batch);
    if (status != GB_OK) {
        return status == GB_ERROR_OUT_OF_MEMORY ? status
                                                : skip(host, entry, &head, true, status, verdict);
    }
    return start_job(host, entry, batch, load, verdict);
}
