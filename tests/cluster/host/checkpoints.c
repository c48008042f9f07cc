/* A shard's state as bytes. */
#include "fixture.h"

#include "actor/host/checkpoint.h"

#include <string.h>

/* Every later release must read it. */
static const char golden[] = "\x01GB\x34"
                             "\x05\0\0\0purse\0"
                             "\x03\0\0\0\x10\0\0\0\x04\0\0\0\0\0\0\0" /* schema to shard */
                             "\x02\0\0\0\0\0\0\0"                     /* the position */
                             "\x63\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"     /* time, forgotten */
                             "\x01\0\0\0"                             /* senders */
                             "\x88\x13\0\0\0\0\0\0\x09\0\0\0\0\0\0\0"
                             "\x02\0\0\0\0\0\0\0\x63\0\0\0\0\0\0\0"
                             "\x01\0\0\0" /* kept replies */
                             "\x88\x13\0\0\0\0\0\0\x09\0\0\0\0\0\0\0\x63\0\0\0\0\0\0\0\x11\0\0\0"
                             "\0\0\0\0\0\x08\0\0\0\x2a\0\0\0\0\0\0\0"
                             "\x01\0\0\0" /* actors */
                             "\0\0\0\0\0\0\0\0"
                             "\x2a\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0"
                             "\x59\x28\x63\x8a\xa5\xb0\x87\x51";
enum { GOLDEN_BYTES = sizeof golden - 1 };

static void the_format_stays(void **state)
{
    (void)state;
    worker *self = WORKER(0);
    log_time_ns = 99;
    LOG(1, .number = 1);
    put(GBC_ASK, FOLD, 0, 42);
    LOG(0, .number = 9);
    assert_ok(catch_up(self));
    const saved written = capture(self, 0);
    assert_int_equal(written.size_bytes, GOLDEN_BYTES);
    assert_same_bytes(written.bytes, golden, GOLDEN_BYTES);

    worker *heir = WORKER(.is_empty = true);
    assert_ok(gbc_host_adopt(heir->host, 0, EPOCH + 1, golden, GOLDEN_BYTES));
    put(GBC_ASK, FOLD, 0, 42);
    LOG(0, .number = 9);
    put(GBC_RECALL, 0, 9, 0);
    LOG(0, .number = 10);
    assert_ok(gbc_host_apply(heir->host, entries + 1, entry_count - 1));
    assert_int_equal(value_of(reply_to(heir, 9, 0)), 42);
    assert_int_equal(purse_of(heir, 0).count, 1);
    gbc_replies_head head;
    assert_ok(
        gbc_replies_read(heir->outputs->bytes, heir->outputs->size_bytes, &head, &(gbc_reader){0}));
    assert_true(head.epoch == EPOCH + 1 && head.sender == CLIENT);
}

static void a_damaged_or_foreign_checkpoint_is_refused(void **state)
{
    (void)state;
    worker *self = WORKER(.is_empty = true);
    for (size_t i = 0; i < GOLDEN_BYTES; i++) {
        uint8_t bytes[GOLDEN_BYTES];
        memcpy(bytes, golden, sizeof bytes);
        assert_status(gbc_host_adopt(self->host, 0, EPOCH, bytes, i), GB_ERROR_DAMAGED);
        bytes[i] ^= 2;
        assert_status(gbc_host_adopt(self->host, 0, EPOCH, bytes, sizeof bytes),
                      i == 0 ? GB_ERROR_MISMATCH : GB_ERROR_DAMAGED);
    }
    assert_fails(gbc_host_adopt(self->host, 1, EPOCH, golden, GOLDEN_BYTES), GB_ERROR_MISMATCH,
                 "checkpoint of shard 0");

    /* With a true checksum, whatever is taken must be all that it says. */
    gbc_writer writer = {0};
    unsigned refusals = 0;
    for (size_t i = 0; i < GOLDEN_BYTES - sizeof(uint64_t); i++) {
        writer.size_bytes = 0;
        gbc_put_bytes(&writer, golden, GOLDEN_BYTES - sizeof(uint64_t));
        writer.bytes[i] ^= 0x81;
        assert_ok(gbc_checkpoint_seal(&writer));
        if (gbc_host_adopt(self->host, 0, EPOCH, writer.bytes, writer.size_bytes) == GB_OK) {
            assert_same_bytes(capture(self, 0).bytes, writer.bytes, writer.size_bytes);
            assert_ok(gbc_host_drop(self->host, 0));
        } else {
            refusals++;
        }
    }
    gbc_writer_free(&writer);
    assert_in_range(refusals, 50, GOLDEN_BYTES - 50);
    assert_ok(gbc_host_adopt(self->host, 0, EPOCH, golden, GOLDEN_BYTES));
    assert_status(gbc_host_adopt(self->host, 0, EPOCH, NULL, 0), GB_ERROR_INVALID_ARGUMENT);
}

static void a_large_shard_leaves_and_comes_back_without_its_neighbours(void **state)
{
    (void)state;
    enum { IDS = 60000 };
    const uint64_t far = UINT64_C(0x9e3779b97f4a7c15);
    worker *self = WORKER(0);
    for (uint32_t shard = 0; shard < 2; shard++) {
        for (uint64_t i = 0; i < IDS; i++) {
            if (gbc_shard_of(i * far, SHARDS) == shard) {
                put(GBC_TELL, i % 10 == 9 ? LEAVE : FOLD, i * far, i);
            }
        }
        LOG(shard, .number = 1);
    }
    assert_ok(catch_up(self));
    const saved before[] = {capture(self, 0), capture(self, 1)};
    gbc_saved_shard read;
    assert_ok(gbc_checkpoint_read(before[0].bytes, before[0].size_bytes, &read));
    size_t expected = 0;
    for (uint64_t i = 0; i < IDS; i++) {
        expected += gbc_shard_of(i * far, SHARDS) == 0 && i % 10 != 9;
    }
    assert_int_equal(read.actor_count, expected);
    for (size_t i = 0; i < read.actor_count; i++) {
        purse actor;
        memcpy(&actor, read.states + i * sizeof actor, sizeof actor);
        assert_int_equal(actor.digest * far, read.ids[i]);
    }
    gbc_checkpoint_free(&read);

    assert_ok(gbc_host_drop(self->host, 0));
    assert_status(gbc_host_capture(self->host, 0, &(gbc_writer){0}), GB_ERROR_INVALID_ARGUMENT);
    assert_ok(gbc_host_adopt(self->host, 0, EPOCH, before[0].bytes, before[0].size_bytes));
    for (uint32_t shard = 0; shard < 2; shard++) {
        const saved after = capture(self, shard);
        assert_int_equal(after.size_bytes, before[shard].size_bytes);
        assert_same_bytes(after.bytes, before[shard].bytes, after.size_bytes);
    }
}

int run_checkpoint_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_format_stays),
        TEST(a_damaged_or_foreign_checkpoint_is_refused),
        TEST(a_large_shard_leaves_and_comes_back_without_its_neighbours),
    };
    return cmocka_run_group_tests_name("checkpoints", tests, NULL, NULL);
}
