/* Runs the shards that are loaded. */
#include "actor/shard/engine.h"

#include "actor/host/host.h"
#include "actor/shard/outbox.h"

#include <stdlib.h>

enum { MOST_ENTRIES = 1024, MOST_ENTRIES_OF_A_SHARD = 128 };
/* Claims and handovers wait for a round, so its size follows how long the last one took. */
#define ROUND_NS (20 * GBC_MILLISECOND)
#define LEAST_ROUND_BYTES ((size_t)256)
#define MOST_ROUND_BYTES ((size_t)8 << 20)
#define LEASE_POLL_NS (5 * GBC_MILLISECOND)
#define HELD_UP_NS (2 * GBC_SECOND) /* between tries of an entry that cannot be applied */
/* What fetching an entry again is taken to cost. */
#define FETCH_NS 20000
#define FETCH_BYTE_NS 4

typedef struct lane {
    gbc_progress progress;
    uint64_t resumes_at_ns;
    gbc_writer positions;
} lane;

struct gbc_engine {
    gbc_site *site;
    gbc_feeds *feeds;
    gbc_outboxes *outboxes;
    gbc_type *type;
    uint64_t type_read_at_ns;
    gbc_monitor monitor; /* guards changes to `host`, and other threads' use of it */
    gbc_host *host;      /* NULL from a failure until the next load */
    bool has_lost_tells;

    uint64_t term; /* of the round */
    size_t round_bytes;
    uint32_t next_shard; /* to be first in a round */
    gbc_log_entry entries[MOST_ENTRIES];
    lane lanes[];
};

/* While the lease is in doubt there is nothing else to do, and the term often comes back. */
static bool may_speak(gbc_engine *engine)
{
    gbc_site *site = engine->site;
    uint64_t term = 0;
    while ((term = gbc_worker_term(site->worker)) == 0 && !site->is_stopping) {
        gbc_site_wait(site, gbc_deadline_after(LEASE_POLL_NS));
    }
    return term == engine->term;
}

static void speak(gbc_engine *engine, const char *subject, const gbc_output *output)
{
    gb_cluster *cluster = engine->site->cluster;
    if (may_speak(engine) &&
        gbc_publish(cluster, subject, NULL, output->bytes, output->size_bytes) != GB_OK) {
        gbc_log(cluster, GB_LOG_WARN, "replies or records of '%s' are lost: %s", engine->site->id,
                gb_last_error());
    }
}

static void on_output(void *user, const gbc_output *output)
{
    gbc_engine *engine = user;
    gbc_site *site = engine->site;
    switch (output->kind) {
    case GBC_OUTPUT_REPLY:
        if (gbc_is_inbox(site->cluster, output->inbox)) {
            speak(engine, output->inbox, output);
        }
        break;
    case GBC_OUTPUT_RECORDS:
        speak(engine, gbc_records_subject(site->cluster, &site->token).text, output);
        break;
    case GBC_OUTPUT_TELLS: {
        /* No later batch may be logged without this one, or a replay's copy would be dropped. */
        const gbc_parcel parcel = {output->target, (uint32_t)output->size_bytes, output->bytes};
        engine->has_lost_tells =
            engine->has_lost_tells ||
            gbc_outboxes_add(engine->outboxes, output->shard, &parcel) != GB_OK;
        break;
    }
    case GBC_OUTPUT_WARNING:
        gbc_log(site->cluster, GB_LOG_WARN, "shard %u of '%s': %.*s", output->shard, site->id,
                (int)output->size_bytes, (const char *)output->bytes);
        break;
    }
}

static void replace_host(gbc_engine *engine, gbc_host *host)
{
    gbc_lock(&engine->monitor);
    gbc_host *old = engine->host;
    engine->host = host;
    gbc_unlock(&engine->monitor);
    gbc_host_destroy(old);
}

static gb_status need_host(gbc_engine *engine)
{
    if (!engine->host) {
        gbc_host *host = NULL;
        GBC_TRY(
            gbc_host_create(engine->site->worker->runtime, engine->type, on_output, engine, &host));
        replace_host(engine, host);
    }
    return GB_OK;
}

void gbc_engine_cancel(gbc_engine *engine)
{
    gbc_lock(&engine->monitor);
    if (engine->host) {
        gbc_host_cancel(engine->host);
    }
    gbc_unlock(&engine->monitor);
}

gb_status gbc_engine_start(gbc_site *site, gbc_type *type, gbc_feeds *feeds, gbc_engine **engine)
{
    gbc_engine *made = gbc_allocate(sizeof *made + site->shard_count * sizeof *made->lanes);
    *engine = made;
    if (!made) {
        free(type);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gbc_monitor_init(&made->monitor);
    made->site = site;
    made->feeds = feeds;
    made->type = type;
    made->round_bytes = LEAST_ROUND_BYTES;
    gb_status status = need_host(made);
    status = status ? status : gbc_outboxes_start(site, &made->outboxes);
    if (status) {
        gbc_engine_stop(made);
        *engine = NULL;
    }
    return status;
}

void gbc_engine_stop(gbc_engine *engine)
{
    if (engine) {
        for (uint32_t shard = 0; shard < engine->site->shard_count; shard++) {
            gbc_writer_free(&engine->lanes[shard].positions);
        }
        gbc_host_destroy(engine->host);
        gbc_outboxes_stop(engine->outboxes);
        gbc_monitor_finish(&engine->monitor);
        free(engine->type);
        free(engine);
    }
}

gb_status gbc_engine_load(gbc_engine *engine, uint32_t shard, const gbc_shard_record *record,
                          const gbc_writer *bytes)
{
    const gbc_checkpoint *checkpoint = &record->checkpoint;
    const bool is_new = checkpoint->size_bytes == 0;
    GBC_TRY(need_host(engine));
    GBC_TRY(gbc_host_adopt(engine->host, shard, record->epoch, is_new ? NULL : bytes->bytes,
                           is_new ? 0 : checkpoint->host_bytes));
    engine->lanes[shard] = (lane){.progress = {.is_loaded = true, .mark = checkpoint->covers}};
    gb_status status = GB_OK;
    if (gbc_host_position(engine->host, shard) != checkpoint->covers.position) {
        status = gb_fail(GB_ERROR_DAMAGED, "its record and its checkpoint disagree about the log");
    } else if (!is_new) {
        status =
            gbc_outboxes_restore(engine->outboxes, shard, bytes->bytes + checkpoint->host_bytes,
                                 checkpoint->size_bytes - checkpoint->host_bytes);
    }
    if (status) {
        gbc_engine_unload(engine, shard);
    }
    return status;
}

void gbc_engine_unload(gbc_engine *engine, uint32_t shard)
{
    if (engine->lanes[shard].progress.is_loaded) {
        gbc_writer_free(&engine->lanes[shard].positions);
        engine->lanes[shard] = (lane){0};
        gbc_outboxes_clear(engine->outboxes, shard);
        if (engine->host) {
            gbc_host_drop(engine->host, shard); /* gbc_engine_check sees a failure */
        }
    }
}

gb_status gbc_engine_capture(gbc_engine *engine, uint32_t shard, gbc_writer *bytes,
                             gbc_checkpoint *checkpoint)
{
    if (engine->has_lost_tells) {
        return gbc_out_of_memory();
    }
    GBC_TRY(gbc_host_capture(engine->host, shard, bytes));
    checkpoint->covers = engine->lanes[shard].progress.mark;
    checkpoint->host_bytes = bytes->size_bytes;
    gbc_outboxes_save(engine->outboxes, shard, bytes);
    checkpoint->size_bytes = bytes->size_bytes;
    return gbc_writer_check(bytes);
}

gbc_writer gbc_engine_take_positions(gbc_engine *engine, uint32_t shard)
{
    const gbc_writer positions = engine->lanes[shard].positions;
    engine->lanes[shard].positions = (gbc_writer){0};
    return positions;
}

const gbc_progress *gbc_engine_progress(const gbc_engine *engine, uint32_t shard)
{
    return &engine->lanes[shard].progress;
}

gb_status gbc_engine_check(gbc_engine *engine)
{
    gb_status status = engine->host ? gbc_host_check(engine->host) : GB_OK;
    if (status == GB_OK && engine->has_lost_tells) {
        status = gbc_out_of_memory();
    }
    if (status && !engine->site->is_stopping) {
        gbc_log(engine->site->cluster, GB_LOG_ERROR,
                "the actors of '%s' go back to their checkpoints: %s", engine->site->id,
                gb_last_error());
        replace_host(engine, NULL);
        engine->has_lost_tells = false;
        for (uint32_t shard = 0; shard < engine->site->shard_count; shard++) {
            gbc_engine_unload(engine, shard);
        }
    }
    return status;
}

/* Lists entries for a round, each shard's together, and sets how many bytes they have. */
static size_t gather(gbc_engine *engine, size_t *size_bytes)
{
    const uint32_t shard_count = engine->site->shard_count;
    const uint64_t now = gbc_now_ns();
    size_t count = 0;
    for (uint32_t step = 0; step < shard_count && *size_bytes < engine->round_bytes &&
                            count + MOST_ENTRIES_OF_A_SHARD <= MOST_ENTRIES;
         step++) {
        const uint32_t shard = engine->next_shard;
        const lane *each = &engine->lanes[shard];
        engine->next_shard = (shard + 1) % shard_count;
        if (!each->progress.is_loaded || each->resumes_at_ns > now ||
            !gbc_outboxes_have_room(engine->outboxes, shard)) {
            continue;
        }
        const gbc_delivery *ready[MOST_ENTRIES_OF_A_SHARD];
        const size_t found = gbc_feed_peek(engine->feeds, shard, engine->round_bytes - *size_bytes,
                                           ready, MOST_ENTRIES_OF_A_SHARD);
        for (size_t index = 0; index < found; index++) {
            const gbc_delivery *from = ready[index];
            engine->entries[count] =
                (gbc_log_entry){.shard = shard,
                                .position = from->mark.position,
                                .time_ns = from->mark.time_ns,
                                .bytes = natsMsg_GetData(from->message),
                                .size_bytes = (size_t)natsMsg_GetDataLength(from->message),
                                .is_type_fresh = from->received_at_ns < engine->type_read_at_ns};
            *size_bytes += engine->entries[count++].size_bytes;
        }
    }
    return count;
}

/* Another worker has added a handler, or a sender has made one up. */
static gb_status read_type_again(gbc_engine *engine)
{
    gb_cluster *cluster = engine->site->cluster;
    const uint64_t now = gbc_now_ns();
    gbc_type *type = NULL;
    GBC_TRY(gbc_type_fetch(cluster, engine->site->id, cluster->timeout_ns, &type));
    const gb_status status = gbc_host_update_type(engine->host, type);
    free(status ? type : engine->type);
    if (status == GB_OK) {
        engine->type = type;
        engine->type_read_at_ns = now;
    }
    return status;
}

static void hold_up(gbc_engine *engine, const gbc_log_entry *entry, uint64_t began_at_ns)
{
    if (entry->status == GB_ERROR_NOT_FOUND) {
        if (engine->type_read_at_ns > began_at_ns || read_type_again(engine) == GB_OK) {
            return;
        }
        gbc_log(engine->site->cluster, GB_LOG_WARN, "shard %u of '%s' waits: %s", entry->shard,
                engine->site->id, gb_last_error());
    }
    engine->lanes[entry->shard].resumes_at_ns = gbc_deadline_after(HELD_UP_NS);
}

static void take_stock(gbc_engine *engine, size_t count, size_t size_bytes, uint64_t began_at_ns)
{
    const uint64_t took_ns = gbc_now_ns() - began_at_ns;
    size_t applied = 0;
    for (size_t index = 0; index < count; index++) {
        const gbc_log_entry *entry = &engine->entries[index];
        gbc_progress *progress = &engine->lanes[entry->shard].progress;
        if (entry->status == GB_OK) {
            applied++;
            if (progress->mark.position > 0) {
                gbc_put_bytes(&engine->lanes[entry->shard].positions,
                              GB_BYTES(progress->mark.position));
            }
            progress->mark = (gbc_mark){entry->position, entry->time_ns};
            if (entry->wants_checkpoint) {
                progress->must_save_position = entry->position;
            }
            progress->replay_ns += FETCH_NS + FETCH_BYTE_NS * entry->size_bytes +
                                   took_ns * entry->size_bytes / (size_bytes + 1);
        } else if (entry->status != GB_NOT_READY) {
            hold_up(engine, entry, began_at_ns);
        }
        if (index + 1 == count || entry[1].shard != entry->shard) {
            gbc_feed_pop(engine->feeds, entry->shard, applied);
            applied = 0;
        }
    }
    if (took_ns > 2 * ROUND_NS && engine->round_bytes > LEAST_ROUND_BYTES) {
        engine->round_bytes /= 2;
    } else if (took_ns < ROUND_NS && size_bytes >= engine->round_bytes &&
               engine->round_bytes < MOST_ROUND_BYTES) {
        engine->round_bytes *= 2;
    }
}

gb_status gbc_engine_run(gbc_engine *engine, uint64_t term)
{
    gbc_outboxes_send(engine->outboxes); /* of the last round, or of a checkpoint */
    size_t size_bytes = 0;
    const size_t count = gather(engine, &size_bytes);
    /* A successor's purge would make a gap that no feed can see. There has been no successor if the
     * lease holds now, which is after these entries came. */
    if (count == 0 || engine->site->is_stopping || gbc_worker_term(engine->site->worker) != term) {
        return GB_NOT_READY;
    }
    engine->term = term;
    const uint64_t began_at_ns = gbc_now_ns();
    GBC_TRY(gbc_host_apply(engine->host, engine->entries, count));
    take_stock(engine, count, size_bytes, began_at_ns);
    return GB_OK;
}
