/* What is stored about a shard keeps its bytes from one release to the next. */
#include "actor/host/pack.h"
#include "actor/shard/peers.h"
#include "actor/shard/record.h"
#include "cluster/shard/cases.h"
#include "support/check.h"

#include <string.h>

#define U32(low) low, 0, 0, 0
#define U64(low) low, 0, 0, 0, 0, 0, 0, 0

static const uint8_t golden_record[] = {1,       'G',     'B',     60,      U32(2),  'w',    '1',
                                        0,       U64(9),  U64(3),  U64(70), U64(71), U64(2), U64(5),
                                        U64(11), U64(14), U64(90), U64(80), U64(99)};

static void assert_written(gbc_writer *writer, const uint8_t *golden, size_t size_bytes)
{
    assert_int_equal(writer->size_bytes, size_bytes);
    assert_same_bytes(writer->bytes, golden, size_bytes);
    gbc_writer_free(writer);
}

static void a_record_has_its_golden_bytes(void **state)
{
    (void)state;
    const gbc_checkpoint checkpoint = {.covers = {.position = 70, .time_ns = 71},
                                       .epoch = 2,
                                       .serial = 5,
                                       .first_chunk = 11,
                                       .last_chunk = 14,
                                       .size_bytes = 90,
                                       .host_bytes = 80,
                                       .checksum = 99};
    gbc_writer writer = {0};
    gbc_shard_record_write(
        &(gbc_shard_record){.owner = {"w1"}, .term = 9, .epoch = 3, .checkpoint = checkpoint},
        &writer);
    assert_written(&writer, golden_record, sizeof golden_record);

    gbc_shard_record record;
    assert_ok(gbc_shard_record_read(golden_record, sizeof golden_record, &record));
    assert_string_equal(record.owner.text, "w1");
    assert_int_equal(record.term, 9);
    assert_int_equal(record.epoch, 3);
    assert_same_bytes(&record.checkpoint, &checkpoint, sizeof checkpoint);
}

static void a_record_that_is_cut_or_senseless_is_refused(void **state)
{
    (void)state;
    gbc_shard_record record;
    for (size_t size_bytes = 0; size_bytes < sizeof golden_record; size_bytes++) {
        assert_status(gbc_shard_record_read(golden_record, size_bytes, &record), GB_ERROR_DAMAGED);
    }
    static const struct {
        size_t offset;
        uint8_t value;
    } changes[] = {{8, '*'} /* the owner */,     {11, 0} /* no term */,
                   {19, 1} /* an early epoch */, {59, 15} /* the first chunk */,
                   {75, 0} /* no size */,        {83, 90} /* no outbox */};
    for (size_t index = 0; index < COUNT_OF(changes); index++) {
        uint8_t bytes[sizeof golden_record];
        memcpy(bytes, golden_record, sizeof bytes);
        bytes[changes[index].offset] = changes[index].value;
        assert_status(gbc_shard_record_read(bytes, sizeof bytes, &record), GB_ERROR_DAMAGED);
    }
}

static void a_chunk_has_its_golden_bytes(void **state)
{
    (void)state;
    static const uint8_t golden[] = {1, 'G', 'B', 61, U64(7), U64(32), 'x', 'y'};
    gbc_writer writer = {0};
    gbc_chunk_write(&(gbc_chunk){.previous = 7, .offset_bytes = 32, .bytes = "xy", .size_bytes = 2},
                    &writer);
    assert_written(&writer, golden, sizeof golden);
    gbc_chunk chunk;
    assert_ok(gbc_chunk_read(golden, sizeof golden, &chunk));
    assert_true(chunk.previous == 7 && chunk.offset_bytes == 32 && chunk.size_bytes == 2);
    assert_ptr_equal(chunk.bytes, golden + GBC_CHUNK_HEAD_BYTES);
    assert_status(gbc_chunk_read(golden, GBC_CHUNK_HEAD_BYTES, &chunk), GB_ERROR_DAMAGED);
}

static void an_outbox_has_its_golden_bytes(void **state)
{
    (void)state;
    static const uint8_t golden[] = {1, 'G', 'B', 62, U32(5), U32(2), 'x', 'y'};
    gbc_writer writer = {0};
    gbc_put_outbox_header(&writer);
    gbc_put_parcel(&writer, &(gbc_parcel){.target = 5, .size_bytes = 2, .bytes = "xy"});
    assert_written(&writer, golden, sizeof golden);
    gbc_reader rest;
    gbc_parcel parcel;
    assert_ok(gbc_parcels_read(golden, sizeof golden, 6, &rest));
    assert_true(gbc_next_parcel(&rest, &parcel) && parcel.target == 5 && parcel.size_bytes == 2);
    assert_false(gbc_next_parcel(&rest, &parcel));
    assert_status(gbc_parcels_read(golden, sizeof golden, 5, &rest), GB_ERROR_DAMAGED);
    assert_status(gbc_parcels_read(golden, sizeof golden - 1, 6, &rest), GB_ERROR_DAMAGED);
}

static void a_pack_is_its_batches_each_after_its_size(void **state)
{
    (void)state;
    gbc_draft draft = {0};
    gbc_writer batch = {0};
    gbc_writer pack = {0};
    assert_ok(gbc_draft_add(&draft, GBC_TELL, 0, 1, "x", 1));
    gbc_draft_write(&draft, &(gbc_batch_head){.sender = 2, .number = 3, .inbox = ""}, &batch);
    gbc_writer_begin(&pack, GBC_FORM_ACTOR_PACK);
    gbc_put_packed(&pack, batch.bytes, (uint32_t)batch.size_bytes);
    const uint8_t golden[] = {1, 'G', 'B', 53, U32((uint8_t)batch.size_bytes)};
    assert_int_equal(pack.size_bytes, sizeof golden + batch.size_bytes);
    assert_same_bytes(pack.bytes, golden, sizeof golden);
    assert_same_bytes(pack.bytes + sizeof golden, batch.bytes, batch.size_bytes);
    gbc_reader rest;
    gbc_packed packed;
    assert_ok(gbc_pack_read(pack.bytes, pack.size_bytes, &rest));
    assert_true(gbc_next_packed(&rest, &packed) && packed.head.number == 3);
    assert_false(gbc_next_packed(&rest, &packed));
    assert_status(gbc_pack_read(pack.bytes, pack.size_bytes - 1, &rest), GB_ERROR_DAMAGED);
    gbc_writer_free(&pack);
    gbc_writer_free(&batch);
    gbc_draft_free(&draft);
}

static void weights_are_fixed_and_share_shards_out_evenly(void **state)
{
    (void)state;
    assert_int_equal(gbc_shard_weight("w1", "counter", 7), UINT64_C(0x9d7090ce5d885975));
    static const char *const names[] = {"w1", "w2", "w3", "w4"};
    unsigned shares[COUNT_OF(names)] = {0};
    for (uint32_t shard = 0; shard < 4096; shard++) {
        size_t best = 0;
        for (size_t index = 1; index < COUNT_OF(names); index++) {
            if (gbc_shard_weight(names[index], "counter", shard) >
                gbc_shard_weight(names[best], "counter", shard)) {
                best = index;
            }
        }
        shares[best]++;
    }
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        assert_in_range(shares[index], 924, 1124);
    }
}

int run_format_cases(void)
{
    const struct CMUnitTest formats[] = {
        cmocka_unit_test(a_record_has_its_golden_bytes),
        cmocka_unit_test(a_record_that_is_cut_or_senseless_is_refused),
        cmocka_unit_test(a_chunk_has_its_golden_bytes),
        cmocka_unit_test(an_outbox_has_its_golden_bytes),
        cmocka_unit_test(a_pack_is_its_batches_each_after_its_size),
        cmocka_unit_test(weights_are_fixed_and_share_shards_out_evenly),
    };
    return cmocka_run_group_tests(formats, NULL, NULL);
}
