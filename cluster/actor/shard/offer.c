/* Readies the cluster for a worker's actor types. */
#include "actor/shard/offer.h"

#include "actor/host/host.h"

#include <stdlib.h>

/* The setting by which a stream would lose messages, or NULL. */
static const char *lossy_setting(const jsStreamConfig *config)
{
    if (config->Retention != js_LimitsPolicy) {
        return "retention other than limits";
    }
    if (config->Storage != js_FileStorage) {
        return "storage in memory";
    }
    if (config->MaxAge > 0) {
        return "a max_age";
    }
    if (config->Discard != js_DiscardNew && (config->MaxBytes > 0 || config->MaxMsgs > 0)) {
        return "a limit with the discard policy old";
    }
    if (config->MaxMsgsPerSubject > 0 && !config->DiscardNewPerSubject) {
        return "a max_msgs_per_subject";
    }
    return config->AllowRollup ? "allow_rollup_hdrs" : NULL;
}

static gb_status ensure_stream(gb_cluster *cluster, const char *what)
{
    const gbc_subject name = gbc_stream_name(cluster, what);
    const gbc_subject subjects = gbc_subject_of(cluster, "%s.>", what);
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name.text;
    config.Subjects = (const char *[]){subjects.text};
    config.SubjectsLen = 1;
    config.Discard = js_DiscardNew;
    GBC_TRY(gbc_stream_ensure(cluster, &config));

    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    const natsStatus status =
        GBC_SHIELDED(js_GetStreamInfo(&info, cluster->streams, name.text, NULL, &code));
    if (status) { /* A server that has yet to hear of a new stream says that there is none. */
        const gb_status usual =
            gbc_stream_fail(status, code, "look at one of the cluster's streams");
        return usual == GB_ERROR_NOT_FOUND ? GB_ERROR_TRANSIENT : usual;
    }
    const char *setting = lossy_setting(info->Config);
    jsStreamInfo_Destroy(info);
    return setting ? gb_fail(GB_ERROR_MISMATCH,
                             "the stream %s has %s, by which actors would lose messages or state; "
                             "change that",
                             name.text, setting)
                   : GB_OK;
}

gb_status gbc_offer_streams(gb_cluster *cluster)
{
    if (gbc_most_payload_bytes(cluster) < GBC_HOST_OUTPUT_BYTES) {
        return gb_fail(GB_ERROR_LIMIT,
                       "the server's max_payload is too small for actors; give it 512KB or more");
    }
    GBC_TRY(ensure_stream(cluster, GBC_LOG_STREAM));
    GBC_TRY(ensure_stream(cluster, GBC_STATE_STREAM));
    return gbc_bucket_ensure(cluster, GBC_ACTORS_BUCKET, 0);
}

static gb_status check_shards(const gb_worker *worker, const gbc_type *stored)
{
    if (worker->desc.shards && worker->desc.shards != stored->shard_count) {
        return gb_fail(GB_ERROR_MISMATCH,
                       "the actor type '%s' has %u shards in this cluster, which cannot become %u",
                       stored->id, stored->shard_count, worker->desc.shards);
    }
    return GB_OK;
}

gb_status gbc_offer_type(gb_worker *worker, const char *id, gbc_type **agreed)
{
    const uint32_t shard_count = worker->desc.shards ? worker->desc.shards : GBC_DEFAULT_SHARDS;
    gbc_type *offered = NULL;
    *agreed = NULL;
    GBC_TRY(gbc_type_make(worker->runtime, id, shard_count, worker->desc.schema, &offered));
    /* First, so that a worker that is refused adds no handler that none has. */
    gbc_type *stored = NULL;
    gb_status status = gbc_type_fetch(worker->cluster, id, worker->cluster->timeout_ns, &stored);
    status = stored ? check_shards(worker, stored) : status == GB_ERROR_NOT_FOUND ? GB_OK : status;
    status = status ? status : gbc_type_offer(worker->cluster, offered, agreed);
    status = status ? status : check_shards(worker, *agreed);
    free(stored);
    free(offered);
    if (status) {
        free(*agreed);
        *agreed = NULL;
    }
    return status;
}
