/* A shard's state as bytes. */
#include "actor/host/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void *gbc_checkpoint_begin(gbc_writer *writer, const gbc_saved_shard *checkpoint)
{
    gbc_writer_begin(writer, GBC_FORM_ACTOR_CHECKPOINT);
    gbc_put_text(writer, checkpoint->type);
    gbc_put_u32(writer, checkpoint->schema);
    gbc_put_u32(writer, checkpoint->state_bytes);
    gbc_put_u32(writer, checkpoint->shard_count);
    gbc_put_u32(writer, checkpoint->shard);
    gbc_put_u64(writer, checkpoint->position);
    gbc_put_senders(writer, &checkpoint->senders);
    gbc_put_u32(writer, (uint32_t)checkpoint->actor_count);
    gbc_put_bytes(writer, checkpoint->ids, checkpoint->actor_count * sizeof *checkpoint->ids);
    return gbc_put_room(writer, checkpoint->actor_count * checkpoint->state_bytes);
}

gb_status gbc_checkpoint_seal(gbc_writer *writer)
{
    GBC_TRY(gbc_writer_check(writer));
    gbc_put_u64(writer, XXH3_64bits(writer->bytes, writer->size_bytes));
    return gbc_writer_check(writer);
}

static gb_status get_actors(gbc_reader *reader, gbc_saved_shard *checkpoint)
{
    const size_t count = gbc_get_count(reader, sizeof(uint64_t) + checkpoint->state_bytes);
    checkpoint->ids = calloc(count + 1, sizeof *checkpoint->ids);
    if (!checkpoint->ids) {
        return gbc_out_of_memory();
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t id = gbc_get_u64(reader);
        gbc_require(reader, (i == 0 || checkpoint->ids[i - 1] < id) &&
                                gbc_shard_of(id, checkpoint->shard_count) == checkpoint->shard);
        checkpoint->ids[i] = id;
    }
    checkpoint->actor_count = count;
    checkpoint->states = gbc_get_bytes(reader, count * checkpoint->state_bytes);
    return GB_OK;
}

static gb_status get_contents(gbc_reader *reader, gbc_saved_shard *checkpoint)
{
    checkpoint->type = gbc_get_text(reader, GB_MAX_ID_LENGTH);
    checkpoint->schema = gbc_get_u32(reader);
    checkpoint->state_bytes = gbc_get_u32(reader);
    checkpoint->shard_count = gbc_get_u32(reader);
    checkpoint->shard = gbc_get_u32(reader);
    checkpoint->position = gbc_get_u64(reader);
    gbc_require(reader, checkpoint->state_bytes <= GB_MAX_STATE_BYTES &&
                            checkpoint->shard_count <= GBC_MOST_SHARDS &&
                            checkpoint->shard < checkpoint->shard_count);
    GBC_TRY(gbc_get_senders(reader, &checkpoint->senders));
    GBC_TRY(get_actors(reader, checkpoint));
    return gbc_reader_end(reader, "the checkpoint");
}

gb_status gbc_checkpoint_read(const void *bytes, size_t size_bytes, gbc_saved_shard *checkpoint)
{
    *checkpoint = (gbc_saved_shard){0};
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_ACTOR_CHECKPOINT));
    uint64_t checksum = 0;
    if (reader.left_bytes < sizeof checksum) {
        return gb_fail(GB_ERROR_DAMAGED, "the checkpoint is cut short");
    }
    reader.left_bytes -= sizeof checksum;
    memcpy(&checksum, reader.next + reader.left_bytes, sizeof checksum);
    if (checksum != XXH3_64bits(bytes, size_bytes - sizeof checksum)) {
        return gb_fail(GB_ERROR_DAMAGED, "the checkpoint does not match its checksum");
    }
    const gb_status status = get_contents(&reader, checkpoint);
    if (status != GB_OK) {
        gbc_checkpoint_free(checkpoint);
    }
    return status;
}

void gbc_checkpoint_free(gbc_saved_shard *checkpoint)
{
    gbc_senders_free(&checkpoint->senders);
    free(checkpoint->ids);
    *checkpoint = (gbc_saved_shard){0};
}
