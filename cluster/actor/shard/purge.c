/* Removes a subject's oldest messages from a stream. */
#include "actor/shard/purge.h"

#include "actor/send/answer.h"

#include <cJSON.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DELETIONS_AT_ONCE = 64 };

#define WHAT "remove what a checkpoint has replaced"

typedef struct job {
    gbc_site *site;
    gbc_subject stream;
    const char *subject;
    uint64_t before;
} job;

static gb_status purge_at_once(const job *work)
{
    jsOptions options;
    jsOptions_Init(&options);
    options.Stream.Purge.Subject = work->subject;
    options.Stream.Purge.Sequence = work->before == GBC_PURGE_ALL ? 0 : work->before;
    jsErrCode code = 0;
    const natsStatus status =
        js_PurgeStream(work->site->cluster->streams, work->stream.text, &options, &code);
    return status ? gbc_stream_fail(status, code, WHAT) : GB_OK;
}

static gbc_subject subject_of_call(const job *work, const char *call)
{
    gbc_subject subject;
    snprintf(subject.text, sizeof subject.text, "$JS.API.STREAM.MSG.%s.%.128s", call,
             work->stream.text);
    return subject;
}

/* One that has gone already is no failure. */
static gb_status delete_and_wait(const job *work, uint64_t sequence)
{
    GBC_TRY(gbc_site_check(work->site));
    jsErrCode code = 0;
    const natsStatus status =
        js_DeleteMsg(work->site->cluster->streams, work->stream.text, sequence, NULL, &code);
    return status && code != JSSequenceNotFoundErr && code != JSStreamMsgDeleteFailed
               ? gbc_stream_fail(status, code, WHAT)
               : GB_OK;
}

/* It waits for the last of each few. Any other that is lost is left for delete_the_rest. */
static gb_status delete_known(const job *work, const uint64_t *sequences, size_t count)
{
    gb_cluster *cluster = work->site->cluster;
    const gbc_subject call = subject_of_call(work, "DELETE");
    const gbc_subject nowhere = gbc_new_inbox(cluster);
    while (count > 0 && sequences[count - 1] >= work->before) {
        count--;
    }
    for (size_t index = 0; index < count; index++) {
        if ((count - 1 - index) % DELETIONS_AT_ONCE == 0) {
            GBC_TRY(delete_and_wait(work, sequences[index]));
            continue;
        }
        char request[64];
        snprintf(request, sizeof request, "{\"seq\":%" PRIu64 ",\"no_erase\":true}",
                 sequences[index]);
        GBC_TRY(gbc_publish(cluster, call.text, nowhere.text, request, strlen(request)));
    }
    return GB_OK;
}

static gb_status read_next(const job *work, const cJSON *answer, uint64_t *sequence)
{
    const cJSON *error = cJSON_GetObjectItem(answer, "error");
    if (cJSON_GetNumberValue(cJSON_GetObjectItem(error, "err_code")) == JSNoMessageFoundErr) {
        *sequence = UINT64_MAX;
        return GB_OK;
    }
    const cJSON *message = cJSON_GetObjectItem(answer, "message");
    const char *subject = cJSON_GetStringValue(cJSON_GetObjectItem(message, "subject"));
    const double found = cJSON_GetNumberValue(cJSON_GetObjectItem(message, "seq"));
    const size_t length = strcspn(work->subject, ">");
    if (subject && strncmp(subject, work->subject, length + !work->subject[length]) == 0 &&
        found >= (double)*sequence && found <= GBC_MOST_JSON_NUMBER) {
        *sequence = (uint64_t)found;
        return GB_OK;
    }
    const char *words = cJSON_GetStringValue(cJSON_GetObjectItem(error, "description"));
    return gb_fail(GB_ERROR_TRANSIENT, "cannot " WHAT ": %s",
                   words ? words : "the server has given another message");
}

/* Moves on to the subject's first message from there, or to UINT64_MAX. The call that libnats has
 * for this needs a stream that any replica may answer for. */
static gb_status find_next(const job *work, uint64_t *sequence)
{
    gb_cluster *cluster = work->site->cluster;
    char request[sizeof(gbc_subject) + 64];
    snprintf(request, sizeof request, "{\"seq\":%" PRIu64 ",\"next_by_subj\":\"%s\"}", *sequence,
             work->subject);
    natsMsg *reply = NULL;
    const natsStatus asked =
        natsConnection_RequestString(&reply, cluster->connection, subject_of_call(work, "GET").text,
                                     request, gbc_milliseconds(cluster->timeout_ns));
    if (asked) {
        return gbc_stream_fail(asked, 0, WHAT);
    }
    cJSON *answer =
        cJSON_ParseWithLength(natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply));
    const gb_status status = read_next(work, answer, sequence);
    cJSON_Delete(answer);
    natsMsg_Destroy(reply);
    return status;
}

static gb_status delete_the_rest(const job *work)
{
    for (uint64_t sequence = 1;; sequence++) {
        GBC_TRY(find_next(work, &sequence));
        if (sequence >= work->before) {
            return GB_OK;
        }
        GBC_TRY(delete_and_wait(work, sequence));
    }
}

gb_status gbc_purge_one_by_one(gbc_site *site, const char *stream, const char *subject,
                               uint64_t before, const gbc_writer *known)
{
    const job work = {site, gbc_stream_name(site->cluster, stream), subject, before};
    if (known && known->size_bytes > 0) {
        /* Oldest first: a 2.9 server can lose sight of a message once later ones have gone. */
        const uint64_t *sequences = (const uint64_t *)known->bytes;
        job older = work;
        older.before = sequences[0] < before ? sequences[0] : before;
        GBC_TRY(delete_the_rest(&older));
        GBC_TRY(delete_known(&work, sequences, known->size_bytes / sizeof *sequences));
    }
    return delete_the_rest(&work);
}

gb_status gbc_purge(gbc_site *site, const char *stream, const char *subject, uint64_t before,
                    const gbc_writer *known)
{
    if (before <= 1) { /* which servers take for "all" */
        return GB_OK;
    }
    const job work = {site, gbc_stream_name(site->cluster, stream), subject, before};
    /* An operator can add replicas at any time. */
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    const natsStatus status =
        js_GetStreamInfo(&info, site->cluster->streams, work.stream.text, NULL, &code);
    if (status) {
        return gbc_stream_fail(status, code, WHAT);
    }
    const bool is_replicated = info->Config->Replicas > 1;
    const bool denies_deletes = info->Config->DenyDelete;
    jsStreamInfo_Destroy(info);
    if (!is_replicated) {
        return purge_at_once(&work);
    }
    if (denies_deletes) {
        return gb_fail(GB_ERROR_MISMATCH, "cannot " WHAT ": %s has deny_delete", work.stream.text);
    }
    return gbc_purge_one_by_one(site, stream, subject, before, known);
}
