/* The fuzzer's decoders and seeds for what is stored about shards. */
#include "cluster/serve/fuzz.h"

#include "actor/shard/record.h"

enum { SHARD_COUNT = 4 };

bool fuzz_shard_decoders(const uint8_t *bytes, size_t size_bytes)
{
    gbc_shard_record record;
    if (gbc_shard_record_read(bytes, size_bytes, &record) == GB_OK) {
        FUZZ_CHECK(!record.owner.text[0] || gbc_is_name(record.owner.text));
        return true;
    }
    gbc_chunk chunk;
    if (gbc_chunk_read(bytes, size_bytes, &chunk) == GB_OK) {
        fuzz_touch(chunk.bytes, chunk.size_bytes);
        return true;
    }
    gbc_reader rest;
    if (gbc_parcels_read(bytes, size_bytes, SHARD_COUNT, &rest)) {
        return false;
    }
    for (gbc_parcel parcel; gbc_next_parcel(&rest, &parcel);) {
        FUZZ_CHECK(parcel.target < SHARD_COUNT);
        fuzz_touch(parcel.bytes, parcel.size_bytes);
    }
    return true;
}

void fuzz_each_shard_message(fuzz_seed_function visit, void *user)
{
    gbc_writer writer = {0};
    gbc_shard_record_write(&(gbc_shard_record){.owner = {"w"},
                                               .term = 1,
                                               .epoch = 2,
                                               .checkpoint = {.covers = {3, 4},
                                                              .epoch = 1,
                                                              .serial = 1,
                                                              .first_chunk = 1,
                                                              .last_chunk = 2,
                                                              .size_bytes = 100,
                                                              .host_bytes = 50}},
                           &writer);
    visit(user, writer.bytes, writer.size_bytes);
    gbc_chunk_write(&(gbc_chunk){.previous = 1, .offset_bytes = 2, .bytes = "ab", .size_bytes = 2},
                    &writer);
    visit(user, writer.bytes, writer.size_bytes);
    writer.size_bytes = 0;
    gbc_put_outbox_header(&writer);
    gbc_put_parcel(&writer, &(gbc_parcel){.target = 1, .size_bytes = 2, .bytes = "ab"});
    visit(user, writer.bytes, writer.size_bytes);
    gbc_writer_free(&writer);
}
