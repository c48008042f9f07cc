/* A host's life, and the coming and going of its shards. */
#include "actor/host/checkpoint.h"
#include "actor/host/parts.h"

#include <gpubridge/describe.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gb_status gbc_host_check(const gbc_host *host)
{
    if (host->failure != GB_OK) {
        return gb_fail(host->failure, "%s", host->reason);
    }
    if (atomic_load(&host->is_cancelled)) {
        return gb_fail(GB_ERROR_CANCELLED, "the actors of '%s' are being stopped", host->type);
    }
    return GB_OK;
}

gb_status gbc_host_fail(gbc_host *host, gb_status status)
{
    if (status != GB_OK && host->failure == GB_OK) {
        host->failure = status;
        snprintf(host->reason, sizeof host->reason, "%s", gb_last_error());
    }
    return status;
}

void gbc_host_cancel(gbc_host *host)
{
    atomic_store(&host->is_cancelled, true);
}

gb_status gbc_host_update_type(gbc_host *host, const gbc_type *type)
{
    if (strcmp(type->id, host->type) != 0 || type->schema != host->schema ||
        type->state_bytes != host->state_bytes || type->shard_count != host->shard_count) {
        return gb_fail(GB_ERROR_MISMATCH, "the cluster's record of '%s' has been replaced",
                       host->type);
    }
    for (; host->handler_count < type->handler_count; host->handler_count++) {
        const gb_cluster_handler_info *added = type->handlers[host->handler_count];
        host->handlers[host->handler_count] =
            (gbc_host_handler){GBC_NO_KIND, added->message_bytes, added->reply_bytes};
    }
    return GB_OK;
}

/* The record has each of this worker's handlers, since the worker has offered them. */
static gb_status match_handlers(gbc_host *host, const gbc_type *type)
{
    gb_actor_type_info local = {.struct_size = sizeof local};
    GBC_TRY(gb_actor_type_get_info(host->runtime, type->id, &local));
    if (local.state_bytes != type->state_bytes) {
        return gb_fail(GB_ERROR_MISMATCH,
                       "a state of '%s' has %u bytes here, and %u in the cluster", type->id,
                       local.state_bytes, type->state_bytes);
    }
    for (gb_kind kind = 0; kind < local.handler_count; kind++) {
        gb_handler_info handler = {.struct_size = sizeof handler};
        GBC_TRY(gb_actor_type_get_handler(host->runtime, type->id, kind, &handler));
        const gb_cluster_handler_info *agreed = gbc_type_find(type, handler.name);
        if (!agreed || agreed->message_bytes != handler.message_bytes ||
            agreed->reply_bytes != handler.reply_bytes) {
            return gb_fail(GB_ERROR_MISMATCH, "the cluster's '%s' has no handler like '%s' here",
                           type->id, handler.name);
        }
        host->handlers[agreed->kind].local_kind = kind;
        host->cluster_kinds[kind] = agreed->kind;
    }
    return GB_OK;
}

static gb_status start(gbc_host *host, const gbc_type *type)
{
    GBC_TRY(gbc_host_update_type(host, type));
    GBC_TRY(match_handlers(host, type));
    GBC_TRY(gb_ring_create(host->runtime,
                           GB_DESC(gb_ring_desc, .type = type->id,
                                   .flags = GB_RING_SPAWN_ON_MESSAGE | GB_RING_DIVERT_TELLS),
                           &host->ring));
    GBC_TRY(gb_ring_get_stats(host->ring, &host->stats));
    if (host->stats.messages_per_drain == 0) {
        return gb_fail(GB_ERROR_LIMIT,
                       "one handler of '%s' can send more than rings.spill_limit; raise that",
                       type->id);
    }
    return GB_OK;
}

gb_status gbc_host_create(gb_runtime *runtime, const gbc_type *type, gbc_output_function output,
                          void *user, gbc_host **host)
{
    *host = NULL;
    gbc_host *made = gbc_allocate(sizeof *made + type->shard_count * sizeof *made->shards);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->runtime = runtime;
    made->output = output;
    made->user = user;
    snprintf(made->type, sizeof made->type, "%s", type->id);
    made->schema = type->schema;
    made->state_bytes = type->state_bytes;
    made->shard_count = type->shard_count;
    made->stats.struct_size = sizeof made->stats;
    const gb_status status = gbc_host_fail(made, start(made, type));
    if (status != GB_OK) {
        char reason[sizeof made->reason];
        memcpy(reason, made->reason, sizeof reason);
        gbc_host_destroy(made);
        return gb_fail(status, "%s", reason);
    }
    *host = made;
    return GB_OK;
}

static void forget(gbc_held_shard *shard)
{
    gbc_senders_free(&shard->senders);
    gbc_id_set_free(&shard->ids);
    free(shard->job.batch);
    gbc_writer_free(&shard->job.answers);
    gbc_writer_free(&shard->job.sent);
    *shard = (gbc_held_shard){0};
}

void gbc_host_destroy(gbc_host *host)
{
    if (!host) {
        return;
    }
    /* It fails only for a stuck handler, which the runtime logs. */
    (void)gb_ring_destroy(host->ring);
    for (uint32_t index = 0; index < host->shard_count; index++) {
        forget(&host->shards[index]);
    }
    gbc_writer_free(&host->message);
    gbc_writer_free(&host->replies);
    gbc_draft_free(&host->draft);
    free(host);
}

static bool holds(const gbc_host *host, uint32_t shard)
{
    return shard < host->shard_count && host->shards[shard].is_held;
}

uint64_t gbc_host_position(const gbc_host *host, uint32_t shard)
{
    return holds(host, shard) ? host->shards[shard].position : 0;
}

static gb_status restore(gbc_host *host, uint32_t index, gbc_saved_shard *saved)
{
    if (strcmp(saved->type, host->type) != 0 || saved->schema != host->schema ||
        saved->state_bytes != host->state_bytes || saved->shard_count != host->shard_count ||
        saved->shard != index) {
        return gb_fail(GB_ERROR_MISMATCH,
                       "shard %u of %u of '%s', with schema %u and states of %u bytes, has a "
                       "checkpoint of shard %u of %u of '%s', with schema %u and %u bytes",
                       index, host->shard_count, host->type, host->schema, host->state_bytes,
                       saved->shard, saved->shard_count, saved->type, saved->schema,
                       saved->state_bytes);
    }
    gbc_held_shard *shard = &host->shards[index];
    GBC_TRY(gbc_id_set_add(&shard->ids, saved->ids, saved->actor_count));
    const gb_status status = gb_actor_spawn_batch(host->ring, saved->ids, saved->actor_count,
                                                  saved->states, saved->state_bytes);
    if (status == GB_ERROR_LIMIT || status == GB_ERROR_QUOTA || status == GB_ERROR_OUT_OF_MEMORY) {
        return status;
    }
    GBC_TRY(gbc_host_fail(host, status));
    shard->position = saved->position;
    shard->senders = saved->senders;
    saved->senders = (gbc_senders){0};
    return gbc_host_fail(host, gb_ring_get_stats(host->ring, &host->stats));
}

gb_status gbc_host_adopt(gbc_host *host, uint32_t shard, uint64_t epoch, const void *checkpoint,
                         size_t size_bytes)
{
    GBC_TRY(gbc_host_check(host));
    if (shard >= host->shard_count || holds(host, shard)) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "'%s' has no shard %u that is yet to be adopted",
                       host->type, shard);
    }
    if (checkpoint) {
        gbc_saved_shard saved;
        GBC_TRY(gbc_checkpoint_read(checkpoint, size_bytes, &saved));
        const gb_status status = restore(host, shard, &saved);
        gbc_checkpoint_free(&saved);
        if (status != GB_OK) {
            forget(&host->shards[shard]);
            return status;
        }
    }
    host->shards[shard].is_held = true;
    host->shards[shard].epoch = epoch;
    return GB_OK;
}

/* Writes a checkpoint of `saved->ids`. If some of those have no actor, it takes them out instead.
 */
static gb_status try_to_write(gbc_host *host, gbc_saved_shard *saved, bool *found,
                              gbc_writer *writer)
{
    void *states = gbc_checkpoint_begin(writer, saved);
    GBC_TRY(gbc_writer_check(writer));
    GBC_TRY(gbc_host_fail(host, gb_actor_read_batch(host->ring, saved->ids, saved->actor_count,
                                                    states, saved->state_bytes, found)));
    size_t count = 0;
    for (size_t i = 0; i < saved->actor_count; i++) {
        saved->ids[count] = saved->ids[i];
        count += found[i];
    }
    saved->actor_count = count;
    return GB_OK;
}

static gb_status write_checkpoint(gbc_host *host, gbc_held_shard *shard, gbc_saved_shard *saved,
                                  bool *found, gbc_writer *writer)
{
    const size_t listed = saved->actor_count;
    GBC_TRY(gbc_sort_ids(saved->ids, listed));
    GBC_TRY(try_to_write(host, saved, found, writer));
    if (saved->actor_count != listed) {
        GBC_TRY(try_to_write(host, saved, found, writer));
        gbc_id_set_free(&shard->ids);
        GBC_TRY(gbc_host_fail(host, gbc_id_set_add(&shard->ids, saved->ids, saved->actor_count)));
    }
    return gbc_checkpoint_seal(writer);
}

gb_status gbc_host_capture(gbc_host *host, uint32_t shard, gbc_writer *checkpoint)
{
    GBC_TRY(gbc_host_check(host));
    if (!holds(host, shard)) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "shard %u of '%s' is not held", shard,
                       host->type);
    }
    gbc_held_shard *held = &host->shards[shard];
    gbc_saved_shard saved = {.type = host->type,
                             .schema = host->schema,
                             .state_bytes = host->state_bytes,
                             .shard_count = host->shard_count,
                             .shard = shard,
                             .position = held->position,
                             .senders = held->senders};
    GBC_TRY(gbc_id_set_list(&held->ids, &saved.ids, &saved.actor_count));
    bool *found = gbc_allocate(saved.actor_count + 1);
    const gb_status status =
        found ? write_checkpoint(host, held, &saved, found, checkpoint) : GB_ERROR_OUT_OF_MEMORY;
    free(found);
    free(saved.ids);
    return status;
}

static gb_status release_actors(gbc_host *host, const gbc_held_shard *shard)
{
    uint64_t *ids = NULL;
    size_t count = 0;
    GBC_TRY(gbc_id_set_list(&shard->ids, &ids, &count));
    const gb_status status = gb_actor_release_batch(host->ring, ids, count, NULL);
    free(ids);
    GBC_TRY(status == GB_ERROR_NOT_FOUND ? GB_OK : status);
    return gb_ring_get_stats(host->ring, &host->stats);
}

gb_status gbc_host_drop(gbc_host *host, uint32_t shard)
{
    gb_status status = gbc_host_check(host);
    if (holds(host, shard)) {
        if (status == GB_OK) {
            status = gbc_host_fail(host, release_actors(host, &host->shards[shard]));
        }
        forget(&host->shards[shard]);
    }
    return status;
}
