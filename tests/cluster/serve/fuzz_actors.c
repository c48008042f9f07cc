/* The fuzzer's decoders and seeds for actors. */
#include "cluster/serve/fuzz.h"

#include "actor/batch.h"
#include "actor/host/checkpoint.h"
#include "actor/host/pack.h"
#include "actor/send/answer.h"

#include <stdlib.h>
#include <string.h>

enum { CHECKSUM_BYTES = 8 };

/* ---- Decoders ---- */

static bool read_type(const uint8_t *bytes, size_t size_bytes)
{
    gbc_type *type = NULL;
    if (gbc_type_read(bytes, size_bytes, &type)) {
        return false;
    }
    gbc_writer writer = {0};
    gbc_type_write(type, &writer);
    gbc_type *again = NULL;
    gbc_type *extended = NULL;
    FUZZ_CHECK(gbc_type_read(writer.bytes, writer.size_bytes, &again) == GB_OK);
    FUZZ_CHECK(gbc_type_extend(type, again, &extended) == GB_OK && !extended);
    gbc_writer_free(&writer);
    free(again);
    free(type);
    return true;
}

static bool read_batch(const uint8_t *bytes, size_t size_bytes)
{
    gbc_batch_head head;
    const bool has_head = gbc_batch_read_head(bytes, size_bytes, &head) == GB_OK;
    fuzz_touch_text(has_head ? head.inbox : NULL);
    gbc_batch *batch = NULL;
    if (gbc_batch_read(bytes, size_bytes, &batch)) {
        return false;
    }
    FUZZ_CHECK(has_head && strcmp(head.inbox, batch->head.inbox) == 0);
    uint32_t count = 0;
    for (const gbc_run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        FUZZ_CHECK(run->first == count && run->count > 0);
        fuzz_touch(run->ids, run->count * sizeof *run->ids);
        fuzz_touch(run->messages, (size_t)run->count * run->message_bytes);
        count += run->count;
    }
    FUZZ_CHECK(count == batch->entry_count);
    free(batch);
    return true;
}

static bool read_pack(const uint8_t *bytes, size_t size_bytes)
{
    gbc_reader rest;
    if (gbc_pack_read(bytes, size_bytes, &rest)) {
        return false;
    }
    FUZZ_CHECK(gbc_is_pack(bytes, size_bytes));
    gbc_draft draft = {0};
    for (gbc_packed packed; gbc_next_packed(&rest, &packed);) {
        fuzz_touch(packed.bytes, packed.size_bytes);
        gbc_unpack(&packed, &draft);
    }
    gbc_draft_free(&draft);
    return true;
}

static bool read_replies(const uint8_t *bytes, size_t size_bytes)
{
    gbc_reader rest;
    if (gbc_replies_read(bytes, size_bytes, &(gbc_replies_head){0}, &rest)) {
        return false;
    }
    for (gbc_actor_reply reply; gbc_next_reply(&rest, &reply);) {
        fuzz_touch(reply.bytes, reply.size_bytes);
    }
    return true;
}

static bool read_records(const uint8_t *bytes, size_t size_bytes)
{
    gbc_reader rest;
    if (gbc_records_read(bytes, size_bytes, &(gbc_records_head){0}, &rest)) {
        return false;
    }
    for (gbc_record record; gbc_next_record(&rest, &record);) {
        fuzz_touch(record.bytes, record.size_bytes);
    }
    return true;
}

static bool read_checkpoint(const uint8_t *bytes, size_t size_bytes)
{
    gbc_saved_shard checkpoint;
    if (gbc_checkpoint_read(bytes, size_bytes, &checkpoint)) {
        return false;
    }
    fuzz_touch(checkpoint.states, checkpoint.actor_count * checkpoint.state_bytes);
    gbc_writer writer = {0};
    gbc_checkpoint_begin(&writer, &checkpoint); /* which reads the rest */
    gbc_writer_free(&writer);
    gbc_checkpoint_free(&checkpoint);
    return true;
}

/* No mutation would get past the checksum by itself. */
static bool read_resealed_checkpoint(const uint8_t *bytes, size_t size_bytes)
{
    if (size_bytes < GBC_HEADER_BYTES + CHECKSUM_BYTES) {
        return false;
    }
    gbc_writer writer = {0};
    gbc_put_bytes(&writer, bytes, size_bytes - CHECKSUM_BYTES);
    FUZZ_CHECK(gbc_checkpoint_seal(&writer) == GB_OK);
    uint8_t *exact = realloc(writer.bytes, size_bytes);
    FUZZ_CHECK(exact);
    const bool is_read = read_checkpoint(exact, size_bytes);
    free(exact);
    return is_read;
}

bool fuzz_actor_decoders(const uint8_t *bytes, size_t size_bytes)
{
    const gbc_answer answer = gbc_answer_read((const char *)bytes, size_bytes);
    FUZZ_CHECK(memchr(answer.refusal, 0, sizeof answer.refusal));
    return read_type(bytes, size_bytes) || read_batch(bytes, size_bytes) ||
           read_pack(bytes, size_bytes) || read_replies(bytes, size_bytes) ||
           read_records(bytes, size_bytes) || read_checkpoint(bytes, size_bytes) ||
           read_resealed_checkpoint(bytes, size_bytes);
}

/* ---- Seeds ---- */

static void write_type(gbc_writer *writer)
{
    static const char source[] =
        "typedef struct { long total; int last[2]; union { float a; uint b; } either; } Self;\n"
        "void add(gb_context *cx, Self *self, const int2 *amount, long *reply) {}\n"
        "void clear(gb_context *cx, Self *self) {}\n";
    const gb_status status = gb_actor_type_register(
        fuzz_runtime(), GB_DESC(gb_actor_type_desc, .id = "counter", .source = source));
    FUZZ_CHECK(status == GB_OK || status == GB_ERROR_ALREADY_EXISTS);
    gbc_type *type = NULL;
    FUZZ_CHECK(gbc_type_make(fuzz_runtime(), "counter", 4, 1, &type) == GB_OK);
    gbc_type_write(type, writer);
    free(type);
}

static const gbc_batch_head sample_head = {GBC_FIRST_CLIENT + 1, 2, 3, 1, "gb.a.inbox.b.c"};

static void write_batch(gbc_writer *writer)
{
    gbc_draft draft = {0};
    FUZZ_CHECK(!gbc_draft_add(&draft, GBC_TELL, 1, 5, "abcd", 4) &&
               !gbc_draft_add(&draft, GBC_TELL, 1, 6, "efgh", 4) &&
               !gbc_draft_add(&draft, GBC_ASK, 0, 5, "i", 1) &&
               !gbc_draft_add(&draft, GBC_READ, 0, 7, NULL, 0));
    gbc_draft_write(&draft, &sample_head, writer);
    gbc_draft_free(&draft);
}

static void write_pack(gbc_writer *writer)
{
    gbc_draft draft = {0};
    gbc_writer batch = {0};
    gbc_writer_begin(writer, GBC_FORM_ACTOR_PACK);
    for (uint64_t number = 1; number <= 2; number++) {
        FUZZ_CHECK(!gbc_draft_add(&draft, GBC_TELL, 1, 5, "abcd", 4));
        gbc_draft_write(&draft, &(gbc_batch_head){.sender = 1, .number = number, .inbox = ""},
                        &batch);
        gbc_put_packed(writer, batch.bytes, (uint32_t)batch.size_bytes);
    }
    gbc_writer_free(&batch);
    gbc_draft_free(&draft);
}

static void put_replies(gbc_writer *writer)
{
    gbc_put_reply(writer, &(gbc_actor_reply){.index = 2, .size_bytes = 2, .bytes = "ab"});
    gbc_put_reply(writer, &(gbc_actor_reply){.index = 3, .status = GB_ERROR_HANDLER, .code = 4});
}

static void write_replies(gbc_writer *writer)
{
    gbc_replies_begin(writer, &(gbc_replies_head){1, 2, sample_head.sender, 2});
    put_replies(writer);
}

static void write_records(gbc_writer *writer)
{
    gbc_records_begin(writer, &(gbc_records_head){1, 2, 3});
    gbc_put_record(writer, &(gbc_record){5, 1, 2, "ab"});
}

static void write_checkpoint(gbc_writer *writer)
{
    gbc_saved_shard checkpoint = {.type = "counter",
                                  .state_bytes = 4,
                                  .shard_count = 1,
                                  .position = 9,
                                  .actor_count = 2,
                                  .ids = (uint64_t[]){5, 6}};
    gbc_writer replies = {0};
    put_replies(&replies);
    FUZZ_CHECK(!gbc_senders_note(&checkpoint.senders, &sample_head, 9, GBC_SECOND) &&
               !gbc_senders_keep(&checkpoint.senders, &sample_head, GBC_SECOND, &replies));
    gbc_senders_pass_time(&checkpoint.senders, GBC_SECOND);
    memset(gbc_checkpoint_begin(writer, &checkpoint), 1, 8);
    FUZZ_CHECK(gbc_checkpoint_seal(writer) == GB_OK);
    gbc_senders_free(&checkpoint.senders);
    gbc_writer_free(&replies);
}

void fuzz_each_actor_message(fuzz_seed_function visit, void *user)
{
    void (*const writers[])(gbc_writer *) = {write_type,    write_batch,   write_pack,
                                             write_replies, write_records, write_checkpoint};
    for (size_t index = 0; index < sizeof writers / sizeof *writers; index++) {
        gbc_writer writer = {0};
        writers[index](&writer);
        visit(user, writer.bytes, writer.size_bytes);
        gbc_writer_free(&writer);
    }
    const char *const answers[] = {
        "{\"stream\":\"s\",\"seq\":12}", "{\"state\":{\"last_seq\":3}}",
        "{\"error\":{\"code\":503,\"err_code\":10077,\"description\":\"full\"}}"};
    for (size_t index = 0; index < sizeof answers / sizeof *answers; index++) {
        visit(user, (const uint8_t *)answers[index], strlen(answers[index]));
    }
}
