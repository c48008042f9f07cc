/* What is stored about a shard. */
#include "actor/shard/record.h"

#include "common/os.h"

#include <stdio.h>

void gbc_shard_record_write(const gbc_shard_record *record, gbc_writer *writer)
{
    const gbc_checkpoint *checkpoint = &record->checkpoint;
    gbc_writer_begin(writer, GBC_FORM_SHARD);
    gbc_put_text(writer, record->owner.text);
    gbc_put_u64(writer, record->term);
    gbc_put_u64(writer, record->epoch);
    gbc_put_u64(writer, checkpoint->covers.position);
    gbc_put_u64(writer, checkpoint->covers.time_ns);
    gbc_put_u64(writer, checkpoint->epoch);
    gbc_put_u64(writer, checkpoint->serial);
    gbc_put_u64(writer, checkpoint->first_chunk);
    gbc_put_u64(writer, checkpoint->last_chunk);
    gbc_put_u64(writer, checkpoint->size_bytes);
    gbc_put_u64(writer, checkpoint->host_bytes);
    gbc_put_u64(writer, checkpoint->checksum);
}

static bool is_sound(const gbc_checkpoint *checkpoint, uint64_t epoch)
{
    if (checkpoint->size_bytes == 0) {
        return checkpoint->covers.position == 0 && checkpoint->last_chunk == 0 &&
               checkpoint->first_chunk == 0;
    }
    return checkpoint->host_bytes > 0 && checkpoint->host_bytes < checkpoint->size_bytes &&
           checkpoint->first_chunk > 0 && checkpoint->first_chunk <= checkpoint->last_chunk &&
           checkpoint->epoch <= epoch;
}

gb_status gbc_shard_record_read(const void *bytes, size_t size_bytes, gbc_shard_record *record)
{
    *record = (gbc_shard_record){0};
    gbc_checkpoint *checkpoint = &record->checkpoint;
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_SHARD));
    const char *owner = gbc_get_text(&reader, GB_MAX_CLUSTER_NAME_LENGTH);
    snprintf(record->owner.text, sizeof record->owner.text, "%s", owner);
    record->term = gbc_get_u64(&reader);
    record->epoch = gbc_get_u64(&reader);
    checkpoint->covers.position = gbc_get_u64(&reader);
    checkpoint->covers.time_ns = gbc_get_u64(&reader);
    checkpoint->epoch = gbc_get_u64(&reader);
    checkpoint->serial = gbc_get_u64(&reader);
    checkpoint->first_chunk = gbc_get_u64(&reader);
    checkpoint->last_chunk = gbc_get_u64(&reader);
    checkpoint->size_bytes = gbc_get_u64(&reader);
    checkpoint->host_bytes = gbc_get_u64(&reader);
    checkpoint->checksum = gbc_get_u64(&reader);
    gbc_require(&reader, record->term ? gbc_is_name(owner) : !*owner);
    gbc_require(&reader, is_sound(checkpoint, record->epoch));
    return gbc_reader_end(&reader, "a shard's record");
}

void gbc_chunk_write(const gbc_chunk *chunk, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_CHUNK);
    gbc_put_u64(writer, chunk->previous);
    gbc_put_u64(writer, chunk->offset_bytes);
    gbc_put_bytes(writer, chunk->bytes, chunk->size_bytes);
}

gb_status gbc_chunk_read(const void *bytes, size_t size_bytes, gbc_chunk *chunk)
{
    *chunk = (gbc_chunk){0};
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_CHUNK));
    chunk->previous = gbc_get_u64(&reader);
    chunk->offset_bytes = gbc_get_u64(&reader);
    chunk->size_bytes = reader.left_bytes;
    chunk->bytes = gbc_get_bytes(&reader, chunk->size_bytes);
    gbc_require(&reader, chunk->size_bytes > 0);
    return gbc_reader_end(&reader, "a chunk of a checkpoint");
}

void gbc_put_outbox_header(gbc_writer *writer)
{
    const uint8_t header[GBC_HEADER_BYTES] = {GBC_WIRE_VERSION, 'G', 'B', GBC_FORM_OUTBOX};
    gbc_put_bytes(writer, header, sizeof header);
}

void gbc_put_parcel(gbc_writer *writer, const gbc_parcel *parcel)
{
    gbc_put_u32(writer, parcel->target);
    gbc_put_u32(writer, parcel->size_bytes);
    gbc_put_bytes(writer, parcel->bytes, parcel->size_bytes);
}

bool gbc_next_parcel(gbc_reader *rest, gbc_parcel *parcel)
{
    if (rest->left_bytes == 0) {
        return false;
    }
    parcel->target = gbc_get_u32(rest);
    parcel->size_bytes = gbc_get_u32(rest);
    parcel->bytes = gbc_get_bytes(rest, parcel->size_bytes);
    return !rest->has_failed;
}

gb_status gbc_parcels_read(const void *bytes, size_t size_bytes, uint32_t shard_count,
                           gbc_reader *rest)
{
    GBC_TRY(gbc_reader_expect(rest, bytes, size_bytes, GBC_FORM_OUTBOX));
    gbc_reader reader = *rest;
    for (gbc_parcel parcel; gbc_next_parcel(&reader, &parcel);) {
        gbc_require(&reader, parcel.target < shard_count && parcel.size_bytes > 0);
    }
    return gbc_reader_end(&reader, "a checkpoint's outbox");
}
