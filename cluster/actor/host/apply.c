/* Takes entries through their rounds. */
#include "actor/host/pack.h"
#include "actor/host/parts.h"

#include <gpubridge/interrupt.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NO_ENTRY SIZE_MAX

/* A job's writers keep this much for the next. */
#define KEPT_SCRATCH_BYTES ((size_t)256 * 1024)

typedef struct worklist {
    gbc_log_entry *entries;
    size_t *following; /* for each entry: the next of its shard */
    size_t *shards;    /* that have entries left */
    size_t shard_count;
} worklist;

static void empty(gbc_writer *writer)
{
    writer->size_bytes = 0;
    if (writer->capacity_bytes > KEPT_SCRATCH_BYTES) {
        gbc_writer_free(writer);
    }
}

static gb_status note_senders(gbc_senders *senders, const gbc_job *job)
{
    const gbc_log_entry *entry = job->entry;
    if (!gbc_is_pack(entry->bytes, entry->size_bytes)) {
        return gbc_senders_note(senders, &job->batch->head, entry->position, entry->time_ns);
    }
    gbc_reader rest;
    GBC_TRY(gbc_pack_read(entry->bytes, entry->size_bytes, &rest));
    for (gbc_packed packed; gbc_next_packed(&rest, &packed);) {
        if (gbc_senders_judge(senders, &packed.head) != GBC_REPEAT) {
            GBC_TRY(gbc_senders_note(senders, &packed.head, entry->position, entry->time_ns));
        }
    }
    return GB_OK;
}

/* A client sends a batch only once the one before has been acknowledged. */
static void warn_of_gap(gbc_host *host, const gbc_held_shard *shard)
{
    const uint64_t missing = gbc_senders_count_missing(&shard->senders, &shard->job.batch->head);
    if (missing > 0) {
        char reason[128];
        snprintf(reason, sizeof reason,
                 "the server has lost %" PRIu64
                 " of its sender's batches, which it had acknowledged",
                 missing);
        gbc_host_warn(host, shard->job.entry, "follows a gap", reason);
    }
}

static gb_status finish_job(gbc_host *host, gbc_held_shard *shard)
{
    gbc_job *job = &shard->job;
    gbc_log_entry *entry = job->entry;
    warn_of_gap(host, shard);
    GBC_TRY(note_senders(&shard->senders, job));
    GBC_TRY(gbc_host_give_out(host, shard));
    gbc_senders_pass_time(&shard->senders, entry->time_ns);
    shard->position = entry->position;
    entry->status = GB_OK;
    free(job->batch);
    empty(&job->answers);
    empty(&job->sent);
    *job = (gbc_job){.answers = job->answers, .sent = job->sent};
    return GB_OK;
}

/* Goes through the shard's entries until one has to do with the ring. */
static gb_status find_job(gbc_host *host, const worklist *work, gbc_held_shard *shard,
                          gbc_round_load *load)
{
    gbc_verdict verdict = GBC_PASSED;
    while (verdict == GBC_PASSED && shard->next_entry != NO_ENTRY) {
        GBC_TRY(gbc_host_admit(host, &work->entries[shard->next_entry], load, &verdict));
        if (verdict != GBC_DEFERRED) {
            shard->next_entry =
                verdict == GBC_HELD_UP ? NO_ENTRY : work->following[shard->next_entry];
        }
    }
    return GB_OK;
}

static gb_status run_round(gbc_host *host, worklist *work)
{
    gbc_round_load load = {0};
    for (size_t i = 0; i < work->shard_count; i++) {
        GBC_TRY(find_job(host, work, &host->shards[work->shards[i]], &load));
    }
    for (size_t i = 0; i < work->shard_count; i++) {
        gbc_held_shard *shard = &host->shards[work->shards[i]];
        GBC_TRY(shard->job.entry ? gbc_host_feed(host, shard) : GB_OK);
    }
    GBC_TRY(gbc_host_rest(host));
    size_t left = 0;
    for (size_t i = 0; i < work->shard_count; i++) {
        gbc_held_shard *shard = &host->shards[work->shards[i]];
        GBC_TRY(shard->job.entry ? finish_job(host, shard) : GB_OK);
        if (shard->next_entry != NO_ENTRY) {
            work->shards[left++] = work->shards[i];
        }
    }
    work->shard_count = left;
    return GB_OK;
}

static gb_status list_work(gbc_host *host, worklist *work, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const gbc_log_entry *entry = &work->entries[i];
        if (entry->shard >= host->shard_count || !host->shards[entry->shard].is_held ||
            entry->position >> (64 - GBC_PART_BITS) != 0) {
            return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                           "shard %u of '%s' is not held, or cannot have the position %" PRIu64,
                           entry->shard, host->type, entry->position);
        }
        host->shards[entry->shard].next_entry = NO_ENTRY;
    }
    for (size_t i = count; i-- > 0;) {
        gbc_held_shard *shard = &host->shards[work->entries[i].shard];
        work->following[i] = shard->next_entry;
        if (shard->next_entry == NO_ENTRY) {
            work->shards[work->shard_count++] = work->entries[i].shard;
        }
        shard->next_entry = i;
    }
    return GB_OK;
}

static bool is_cancelled(void *user)
{
    const gbc_host *host = user;
    return atomic_load(&host->is_cancelled);
}

gb_status gbc_host_apply(gbc_host *host, gbc_log_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        entries[i].status = GB_NOT_READY;
        entries[i].wants_checkpoint = false;
    }
    GBC_TRY(gbc_host_check(host));
    size_t *lists = gbc_allocate((2 * count + 1) * sizeof *lists);
    if (!lists) {
        return gbc_host_fail(host, GB_ERROR_OUT_OF_MEMORY);
    }
    worklist work = {.entries = entries, .following = lists, .shards = lists + count};
    gb_status status = list_work(host, &work, count);
    gb_set_ring_interrupt(is_cancelled, host);
    while (status == GB_OK && work.shard_count > 0) {
        status = gbc_host_check(host);
        status = status == GB_OK ? run_round(host, &work) : status;
    }
    gb_set_ring_interrupt(NULL, NULL);
    free(lists);
    return gbc_host_fail(host, status);
}
