/* Keeps checkpoints in the stream of state, and purges what they make needless. */
#include "actor/shard/checkpoint.h"

#include "actor/shard/purge.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A lease's renewal may have to wait behind one. */
#define MOST_CHUNK_BYTES ((size_t)512 << 10)

static gbc_subject subject_of(const gbc_site *site, uint32_t shard, const gbc_checkpoint *attempt)
{
    return gbc_subject_of(site->cluster, "state.%s.%u.%" PRIu64 ".%" PRIu64, site->token.text,
                          shard, attempt->epoch, attempt->serial);
}

static gbc_subject all_attempts(const gbc_site *site, uint32_t shard)
{
    return gbc_subject_of(site->cluster, "state.%s.%u.>", site->token.text, shard);
}

static gb_status store_chunk(gbc_site *site, const char *subject, const gbc_writer *chunk,
                             uint64_t *sequence)
{
    GBC_TRY(gbc_site_check(site));
    GBC_TRY(gbc_writer_check(chunk));
    jsPubAck *answer = NULL;
    jsErrCode code = 0;
    const natsStatus status = js_Publish(&answer, site->cluster->streams, subject, chunk->bytes,
                                         (int)chunk->size_bytes, NULL, &code);
    if (status) {
        return gbc_stream_fail(status, code, "store a checkpoint");
    }
    *sequence = answer->Sequence;
    jsPubAck_Destroy(answer);
    return GB_OK;
}

gb_status gbc_checkpoint_store(gbc_site *site, uint32_t shard, const uint8_t *bytes,
                               gbc_checkpoint *checkpoint)
{
    const gbc_subject subject = subject_of(site, shard, checkpoint);
    const size_t room_bytes = gbc_most_payload_bytes(site->cluster);
    const size_t most_bytes =
        (room_bytes < MOST_CHUNK_BYTES ? room_bytes : MOST_CHUNK_BYTES) - GBC_CHUNK_HEAD_BYTES;
    checkpoint->checksum = XXH3_64bits(bytes, checkpoint->size_bytes);
    checkpoint->last_chunk = 0;
    gbc_writer writer = {0};
    gb_status status = GB_OK;
    for (size_t done = 0; done < checkpoint->size_bytes && status == GB_OK; done += most_bytes) {
        const size_t left = checkpoint->size_bytes - done;
        gbc_chunk_write(&(gbc_chunk){.previous = checkpoint->last_chunk,
                                     .offset_bytes = done,
                                     .bytes = bytes + done,
                                     .size_bytes = left < most_bytes ? left : most_bytes},
                        &writer);
        status = store_chunk(site, subject.text, &writer, &checkpoint->last_chunk);
        if (done == 0) {
            checkpoint->first_chunk = checkpoint->last_chunk;
        }
    }
    gbc_writer_free(&writer);
    return status;
}

/* A checkpoint is read from its end, since each chunk names the one before. */
typedef struct reading {
    uint64_t sequence;
    uint64_t missing_bytes;
    gbc_writer *whole;
} reading;

static gb_status place_chunk(reading *progress, const natsMsg *message)
{
    gbc_chunk chunk;
    GBC_TRY(
        gbc_chunk_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message), &chunk));
    if (chunk.size_bytes > progress->missing_bytes ||
        chunk.offset_bytes != progress->missing_bytes - chunk.size_bytes ||
        (chunk.offset_bytes > 0 && chunk.previous == 0)) {
        return gb_fail(GB_ERROR_DAMAGED, "a chunk of its checkpoint is out of place");
    }
    /* Only now that a chunk agrees with the record about the size. */
    if (!progress->whole->bytes && !gbc_put_room(progress->whole, progress->missing_bytes)) {
        return gbc_out_of_memory();
    }
    memcpy(progress->whole->bytes + chunk.offset_bytes, chunk.bytes, chunk.size_bytes);
    progress->missing_bytes = chunk.offset_bytes;
    progress->sequence = chunk.previous;
    return GB_OK;
}

static gb_status fetch_chunk(gbc_site *site, reading *progress)
{
    GBC_TRY(gbc_site_check(site));
    const gbc_subject stream = gbc_stream_name(site->cluster, GBC_STATE_STREAM);
    natsMsg *message = NULL;
    jsErrCode code = 0;
    const natsStatus got =
        js_GetMsg(&message, site->cluster->streams, stream.text, progress->sequence, NULL, &code);
    if (code == JSNoMessageFoundErr) {
        return gb_fail(GB_ERROR_DAMAGED, "its checkpoint lacks message %" PRIu64 " of %s",
                       progress->sequence, stream.text);
    }
    const gb_status status =
        got ? gbc_stream_fail(got, code, "read a checkpoint") : place_chunk(progress, message);
    natsMsg_Destroy(message);
    return status;
}

gb_status gbc_checkpoint_fetch(gbc_site *site, uint32_t shard, const gbc_checkpoint *checkpoint,
                               gbc_writer *bytes)
{
    reading progress = {checkpoint->last_chunk, checkpoint->size_bytes, bytes};
    while (progress.missing_bytes > 0) {
        GBC_TRY(fetch_chunk(site, &progress));
    }
    if (XXH3_64bits(bytes->bytes, bytes->size_bytes) != checkpoint->checksum) {
        return gb_fail(GB_ERROR_DAMAGED, "its checkpoint, at %s, has the wrong checksum",
                       subject_of(site, shard, checkpoint).text);
    }
    return GB_OK;
}

static gb_status list_attempts(gbc_site *site, uint32_t shard, jsStreamInfo **info)
{
    const gbc_subject filter = all_attempts(site, shard);
    jsOptions options;
    jsOptions_Init(&options);
    options.Stream.Info.SubjectsFilter = filter.text;
    jsErrCode code = 0;
    const natsStatus status =
        js_GetStreamInfo(info, site->cluster->streams,
                         gbc_stream_name(site->cluster, GBC_STATE_STREAM).text, &options, &code);
    return status ? gbc_stream_fail(status, code, "list a shard's checkpoints") : GB_OK;
}

gb_status gbc_checkpoint_find_any(gbc_site *site, uint32_t shard, bool *is_found)
{
    jsStreamInfo *info = NULL;
    GBC_TRY(list_attempts(site, shard, &info));
    *is_found = info->State.Subjects && info->State.Subjects->Count > 0;
    jsStreamInfo_Destroy(info);
    return GB_OK;
}

gb_status gbc_checkpoint_trim(gbc_site *site, uint32_t shard, const gbc_checkpoint *committed,
                              const gbc_writer *positions)
{
    GBC_TRY(gbc_purge(site, GBC_LOG_STREAM,
                      gbc_log_subject(site->cluster, &site->token, shard).text,
                      committed->covers.position, positions));
    return gbc_purge(site, GBC_STATE_STREAM, all_attempts(site, shard).text, committed->first_chunk,
                     NULL);
}

gb_status gbc_checkpoint_sweep(gbc_site *site, uint32_t shard, const gbc_shard_record *record)
{
    const gbc_subject filter = all_attempts(site, shard);
    const gbc_subject committed = subject_of(site, shard, &record->checkpoint);
    jsStreamInfo *info = NULL;
    GBC_TRY(list_attempts(site, shard, &info));
    const jsStreamStateSubjects *attempts = info->State.Subjects;
    gb_status status = GB_OK;
    for (int index = 0; attempts && index < attempts->Count && status == GB_OK; index++) {
        const char *subject = attempts->List[index].Subject;
        const uint64_t epoch = strtoull(subject + strlen(filter.text) - 1, NULL, 10);
        if (epoch <= record->epoch && strcmp(subject, committed.text) != 0) {
            status = gbc_purge(site, GBC_STATE_STREAM, subject, GBC_PURGE_ALL, NULL);
        }
    }
    jsStreamInfo_Destroy(info);
    return status;
}
