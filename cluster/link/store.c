/* The cluster's streams and key-value buckets. */
#include "link/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PROBE_GAP_MS = 5 };

static gbc_subject stream_of(const gb_cluster *cluster, const char *bucket)
{
    gbc_subject name;
    snprintf(name.text, sizeof name.text, "KV_%.128s", gbc_stream_name(cluster, bucket).text);
    return name;
}

static gbc_subject subject_of(const gb_cluster *cluster, const char *bucket, const char *key)
{
    gbc_subject subject;
    snprintf(subject.text, sizeof subject.text, "$KV.%.128s.%.500s",
             gbc_stream_name(cluster, bucket).text, key);
    return subject;
}

gb_status gbc_stream_fail(natsStatus status, jsErrCode code, const char *what)
{
    if (status == NATS_NO_RESPONDERS) { /* which libnats takes for a server with no JetStream */
        return gb_fail(GB_ERROR_TRANSIENT, "cannot %s: the stream is gone, or has no leader", what);
    }
    const gb_status usual = gbc_nats_fail(status, what);
    switch (code) {
    case JSNotEnabledErr:
    case JSNotEnabledForAccountErr:
        return gb_fail(GB_ERROR_UNSUPPORTED,
                       "cannot %s: the server has no JetStream for this account; start it with -js",
                       what);
    case JSStreamReplicasNotSupportedErr:
    case JSStreamSubjectOverlapErr:
    case JSStreamInvalidConfig:
        return GB_ERROR_INVALID_ARGUMENT;
    case JSAccountResourcesExceededErr:
    case JSStorageResourcesExceededErr:
    case JSStreamMessageExceedsMaximumErr:
        return GB_ERROR_LIMIT;
    default:
        return usual;
    }
}

/* A 2.9 server lists a stream a moment before it can use it, and crashes if it is read then. It is
 * ready once it has had a message, or refuses one that is meant for another stream. */
static gb_status await_stream(gb_cluster *cluster, const char *subjects)
{
    gbc_subject subject;
    snprintf(subject.text, sizeof subject.text, "%.*sprobe", (int)strlen(subjects) - 1, subjects);
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.ExpectStream = "none";
    const uint64_t deadline_ns = gbc_deadline_after(cluster->timeout_ns);
    for (;; nats_Sleep(PROBE_GAP_MS)) {
        jsErrCode code = 0;
        const natsStatus status = GBC_SHIELDED(
            js_Publish(NULL, cluster->streams, subject.text, NULL, 0, &options, &code));
        if (status == NATS_OK || code != 0) {
            return GB_OK;
        }
        if (status != NATS_NO_RESPONDERS || gbc_time_left(deadline_ns) == 0) {
            return gbc_stream_fail(status, code, "use one of the cluster's streams");
        }
    }
}

/* The same for a node that may not publish there. The bucket must not be read after GB_NOT_READY,
 * if it has never been written, nor after GB_ERROR_NOT_FOUND. */
static gb_status check_bucket(gb_cluster *cluster, const char *bucket, jsOptions *options)
{
    _Atomic uint64_t *seen = &cluster->buckets_seen[(uint8_t)bucket[0] % GBC_BUCKETS_SEEN];
    uint64_t mark = cluster->reconnections + 1;
    for (const char *letter = bucket; *letter; letter++) {
        mark = mark * 131 + (uint8_t)*letter;
    }
    if (*seen == mark) {
        return GB_OK;
    }
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    const natsStatus status = GBC_SHIELDED(
        js_GetStreamInfo(&info, cluster->streams, stream_of(cluster, bucket).text, options, &code));
    /* Any server with JetStream listens for this one, unless it is just starting or ending. */
    if (status == NATS_NO_RESPONDERS && cluster->reconnections == 0) {
        return gbc_stream_fail(NATS_ERR, JSNotEnabledErr, "use the cluster");
    }
    if (status && code != JSStreamNotFoundErr) {
        return gbc_stream_fail(status, code, "read the cluster's records");
    }
    if (info && info->Config->Replicas > 1) {
        cluster->has_elections = true;
    }
    const bool is_written = info && info->State.LastSeq > 0;
    jsStreamInfo_Destroy(info);
    *seen = is_written ? mark : 0;
    return is_written ? GB_OK : status ? GB_ERROR_NOT_FOUND : GB_NOT_READY;
}

gb_status gbc_stream_ensure(gb_cluster *cluster, jsStreamConfig *config)
{
    GBC_TRY(gbc_await_connection(cluster, cluster->timeout_ns));
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    natsStatus status =
        GBC_SHIELDED(js_GetStreamInfo(&info, cluster->streams, config->Name, NULL, &code));
    if (status == NATS_NOT_FOUND) {
        config->Storage = js_FileStorage;
        config->Replicas = cluster->replicas;
        status = GBC_SHIELDED(js_AddStream(&info, cluster->streams, config, NULL, &code));
    }
    if (info && info->Config->Replicas < cluster->replicas) {
        gbc_log(cluster, GB_LOG_WARN, "the stream %s exists, and keeps its replicas: %d, not %u",
                config->Name, (int)info->Config->Replicas, cluster->replicas);
    }
    const bool is_written = info && info->State.LastSeq > 0;
    jsStreamInfo_Destroy(info);
    if (status && code != JSStreamNameExistErr) {
        return gbc_stream_fail(status, code, "make one of the cluster's streams");
    }
    return is_written ? GB_OK : await_stream(cluster, config->Subjects[0]);
}

gb_status gbc_bucket_ensure(gb_cluster *cluster, const char *bucket, uint64_t keep_ns)
{
    const gbc_subject name = stream_of(cluster, bucket);
    const gbc_subject keys = subject_of(cluster, bucket, ">");
    const gbc_subject news = gbc_news_subject(cluster, bucket, ">");
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name.text;
    config.Subjects = (const char *[]){keys.text};
    config.SubjectsLen = 1;
    config.MaxMsgsPerSubject = 1;
    config.MaxAge = (int64_t)keep_ns;
    config.Discard = js_DiscardNew;
    config.AllowRollup = true;
    config.DenyDelete = true;
    config.RePublish = &(jsRePublish){.Source = keys.text, .Destination = news.text};
    return gbc_stream_ensure(cluster, &config);
}

void gbc_entry_free(gbc_entry *entry)
{
    natsMsg_Destroy(entry->message);
    *entry = (gbc_entry){0};
}

static gbc_entry entry_of(natsMsg *message, size_t prefix_length)
{
    return (gbc_entry){.key = natsMsg_GetSubject(message) + prefix_length,
                       .bytes = natsMsg_GetData(message),
                       .size_bytes = (size_t)natsMsg_GetDataLength(message),
                       .message = message};
}

gb_status gbc_bucket_get(gb_cluster *cluster, const char *bucket, const char *key,
                         uint64_t timeout_ns, gbc_entry *entry)
{
    *entry = (gbc_entry){0};
    GBC_TRY(gbc_await_connection(cluster, timeout_ns));
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = gbc_milliseconds(timeout_ns);
    const gb_status ready = check_bucket(cluster, bucket, &options);
    entry->has_no_bucket = ready == GB_ERROR_NOT_FOUND;
    if (ready == GB_NOT_READY || entry->has_no_bucket) {
        return gb_fail(GB_ERROR_NOT_FOUND, "the cluster has no record of %s", key);
    }
    GBC_TRY(ready);
    const gbc_subject subject = subject_of(cluster, bucket, key);
    natsMsg *message = NULL;
    jsErrCode code = 0;
    const natsStatus status =
        GBC_SHIELDED(js_GetLastMsg(&message, cluster->streams, stream_of(cluster, bucket).text,
                                   subject.text, &options, &code));
    if (code == JSNoMessageFoundErr || code == JSStreamNotFoundErr) {
        entry->has_no_bucket = code == JSStreamNotFoundErr;
        return gb_fail(GB_ERROR_NOT_FOUND, "the cluster has no record of %s", key);
    }
    if (status) {
        return gbc_stream_fail(status, code, "read the cluster's records");
    }
    *entry = entry_of(message, strlen(subject.text) - strlen(key));
    entry->revision = natsMsg_GetSequence(message);
    entry->written_at_ns = natsMsg_GetTime(message);
    return GB_OK;
}

gb_status gbc_bucket_swap(gb_cluster *cluster, const char *bucket, const char *key,
                          const gbc_writer *value, uint64_t timeout_ns, uint64_t *revision)
{
    GBC_TRY(gbc_writer_check(value));
    GBC_TRY(gbc_await_connection(cluster, timeout_ns));
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MaxWait = gbc_milliseconds(timeout_ns);
    options.ExpectLastSubjectSeq = *revision;
    options.ExpectNoMessage = *revision == 0;
    jsPubAck *answer = NULL;
    jsErrCode code = 0;
    const natsStatus status =
        GBC_SHIELDED(js_Publish(&answer, cluster->streams, subject_of(cluster, bucket, key).text,
                                value->bytes, (int)value->size_bytes, &options, &code));
    if (code == JSStreamWrongLastSequenceErr) {
        return gb_fail(GB_ERROR_ALREADY_EXISTS, "another node has written %s", key);
    }
    if (status) {
        return gbc_stream_fail(status, code, "write to the cluster's records");
    }
    *revision = answer->Sequence;
    jsPubAck_Destroy(answer);
    return GB_OK;
}

gb_status gbc_bucket_list(gb_cluster *cluster, const char *bucket, const char *pattern,
                          void (*visit)(void *user, const gbc_entry *entry), void *user)
{
    GBC_TRY(gbc_await_connection(cluster, cluster->timeout_ns));
    const gbc_subject filter = subject_of(cluster, bucket, pattern);
    const size_t prefix_length = strlen(filter.text) - strlen(pattern);
    jsOptions options;
    jsOptions_Init(&options);
    const gb_status ready = check_bucket(cluster, bucket, &options);
    if (ready) {
        return ready == GB_NOT_READY || ready == GB_ERROR_NOT_FOUND ? GB_OK : ready;
    }
    options.Stream.Info.SubjectsFilter = filter.text;
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    const natsStatus listed = GBC_SHIELDED(js_GetStreamInfo(
        &info, cluster->streams, stream_of(cluster, bucket).text, &options, &code));
    if (listed) {
        return code == JSStreamNotFoundErr
                   ? GB_OK
                   : gbc_stream_fail(listed, code, "list the cluster's records");
    }
    const jsStreamStateSubjects *keys = info->State.Subjects;
    gb_status status = GB_OK;
    for (int index = 0; keys && index < keys->Count && status == GB_OK; index++) {
        gbc_entry entry;
        status = gbc_bucket_get(cluster, bucket, keys->List[index].Subject + prefix_length,
                                cluster->timeout_ns, &entry);
        if (status == GB_OK) {
            visit(user, &entry);
        }
        status = status == GB_ERROR_NOT_FOUND ? GB_OK : status; /* it has just expired */
        gbc_entry_free(&entry);
    }
    jsStreamInfo_Destroy(info);
    return status;
}

gbc_subject gbc_news_subject(const gb_cluster *cluster, const char *bucket, const char *pattern)
{
    return gbc_subject_of(cluster, "news.%s.%s", bucket, pattern);
}

bool gbc_news_read(const gb_cluster *cluster, const char *bucket, natsMsg *message,
                   gbc_entry *entry)
{
    *entry = entry_of(message, strlen(gbc_news_subject(cluster, bucket, "").text));
    const char *revision = NULL;
    if (natsMsgHeader_Get(message, "Nats-Sequence", &revision) == NATS_OK) {
        entry->revision = strtoull(revision, NULL, 10);
    }
    return entry->revision != 0;
}
