/* Types' records, batches, replies and the hash: their bytes, which later releases must read. */
#include "actor/batch.h"
#include "actor/send/answer.h"
#include "cluster/support/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define U32(value) (value) & 255, (value) >> 8, 0, 0
#define U64(value) U32(value), 0, 0, 0, 0
#define LETTER(letter) U32(1), (letter), 0
#define NUMBER(type, size) 1, (type), U32(size), U32(size), U32(1), U32(0), 0

static gb_runtime *runtime;

/* clang-format off */
static const uint8_t golden_type[] = {
    1, 'G', 'B', 48, LETTER('t'), U32(64), U32(3), U32(8), U32(1),
    1, 5, 0, U32(8), U32(4), U32(1), LETTER('S'),
        U32(0), LETTER('v'), 4, 0, U32(8), U32(4), U32(2), U32(0), 0, NUMBER(5, 4),
    LETTER('h'), U32(8), U32(0), 1, NUMBER(7, 8), 0};

static const uint8_t golden_batch[] = {
    1, 'G', 'B', 49, U64(5000), U64(9), U64(77), U64(8), LETTER('i'), U32(3),
    1, 2, 2, 0, U32(2),  2, 2, 2, 0, U32(1),  3, 0, 0, 0, U32(1),
    U64(10), U64(11), U64(12), U64(13), 'a', 'b', 'c', 'd', 'e', 'f'};

static const uint8_t golden_replies[] = {
    1, 'G', 'B', 50, U32(3), U64(2), U64(5000), U64(9),
    U32(2), 0, U32(2), 'o', 'k',  U32(3), 22, U32(404), U32(0)};

static const uint8_t golden_records[] = {
    1, 'G', 'B', 51, U32(3), U64(2), U64(78), U64(10), U32(6), U32(2), 'h', 'i'};
/* clang-format on */

static void assert_written(gbc_writer *writer, const uint8_t *wanted, size_t size_bytes)
{
    assert_int_equal(writer->size_bytes, size_bytes);
    assert_same_bytes(writer->bytes, wanted, size_bytes);
    gbc_writer_free(writer);
}

static gbc_type *type_of(const char *source, uint32_t schema)
{
    static unsigned count;
    char id[16];
    snprintf(id, sizeof id, "t%.0u", count++);
    assert_ok(gb_actor_type_register_source(runtime, id, source));
    gbc_type *type = NULL;
    assert_ok(gbc_type_make(runtime, id, GBC_DEFAULT_SHARDS, schema, &type));
    return type;
}

static void a_types_record_has_these_bytes(void **state)
{
    (void)state;
    gbc_type *type = type_of(
        "typedef struct { int v[2]; } S; void h(gb_context *cx, S *self, const long *m) {}", 3);
    gbc_writer writer = {0};
    gbc_type_write(type, &writer);
    assert_written(&writer, golden_type, sizeof golden_type);
    free(type);

    assert_ok(gbc_type_read(GB_BYTES(golden_type), &type));
    assert_string_equal(type->state->fields[0].name, "v");
    assert_int_equal(type->state->fields[0].layout->count, 2);
    assert_int_equal(type->state->fields[0].layout->element->type, GB_TYPE_I32);
    assert_int_equal(gbc_type_find(type, "h")->message->type, GB_TYPE_I64);
    assert_null(type->handlers[0]->reply);
    free(type);
}

#define PAIR "typedef struct { int a, b; } S;"
#define PUT "void put(gb_context *cx, S *self, const int *m) {}"
#define GET "void get(gb_context *cx, S *self, const int *m, long *reply) {}"

static void added_handlers_go_after_those_in_the_record(void **state)
{
    (void)state;
    gbc_type *stored = type_of(PAIR PUT, 0);
    gbc_type *offered = type_of("typedef struct { int a, renamed; } S;" GET PUT, 0);
    gbc_type *extended = NULL;
    assert_ok(gbc_type_extend(stored, offered, &extended));
    assert_string_equal(extended->id, stored->id);
    assert_int_equal(gbc_type_find(extended, "put")->kind, 0);
    assert_int_equal(gbc_type_find(extended, "get")->kind, 1);
    gbc_type *again = extended;
    assert_ok(gbc_type_extend(extended, offered, &again));
    assert_null(again);
    assert_fails(gbc_type_extend(extended, stored, &again), GB_ERROR_MISMATCH, "'get' is missing");
    free(extended);
    free(offered);
    free(stored);
}

static void any_other_change_is_refused_with_its_reason(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        uint32_t schema;
        const char *reason;
    } changes[] = {
        {PAIR PUT GET, 1, "schema is 1 here and 0 there"},
        {"typedef struct { int a, b, c; } S;" PUT GET, 0, "12 bytes here and 8 there"},
        {"typedef struct { int b, a; } S;" PUT GET, 0, "laid out differently"},
        {"typedef struct { int a; float b; } S;" PUT GET, 0, "laid out differently"},
        {PAIR GET "void put(gb_context *cx, S *self, const float *m) {}", 0, "message of 'put' is"},
        {PAIR PUT "void get(gb_context *cx, S *self, const int *m) {}", 0, "reply of 'get' has 0"},
    };
    gbc_type *stored = type_of(PAIR PUT GET, 0);
    for (size_t index = 0; index < COUNT_OF(changes); index++) {
        gbc_type *offered = type_of(changes[index].source, changes[index].schema);
        gbc_type *extended = NULL;
        assert_fails(gbc_type_extend(stored, offered, &extended), GB_ERROR_MISMATCH,
                     changes[index].reason);
        free(offered);
    }
    free(stored);
}

static void a_layout_that_is_too_long_is_unknown_until_one_is_offered(void **state)
{
    (void)state;
    char source[2048] = "typedef long U0;";
    for (int level = 1; level <= 12; level++) {
        const size_t used = strlen(source);
        snprintf(source + used, sizeof source - used, "typedef union { U%d x, y; } U%d;", level - 1,
                 level);
    }
    const size_t used = strlen(source);
    snprintf(source + used, sizeof source - used, "typedef U12 S;" PUT);
    gbc_type *stored = type_of(source, 0);
    assert_null(stored->state);
    assert_non_null(stored->handlers[0]->message);
    gbc_type *offered = type_of(PAIR PUT, 0);
    gbc_type *extended = NULL;
    assert_ok(gbc_type_extend(stored, offered, &extended));
    assert_int_equal(extended->state->count, 2);
    free(extended);
    free(offered);
    free(stored);
}

static void ids_have_these_shards_and_spread_evenly(void **state)
{
    (void)state;
    assert_int_equal(gbc_shard_of(0, 64), 0);
    assert_int_equal(gbc_shard_of(1, 64), 21);
    assert_int_equal(gbc_shard_of(42, 1000), 653);
    assert_int_equal(gbc_shard_of(UINT64_MAX, 4096), 2893);
    for (unsigned shift = 0; shift <= 48; shift += 16) {
        unsigned counts[64] = {0};
        for (uint64_t id = 0; id < 64000; id++) {
            counts[gbc_shard_of(id << shift, 64)]++;
        }
        for (size_t shard = 0; shard < 64; shard++) {
            assert_in_range(counts[shard], 850, 1150);
        }
    }
}

static void a_batch_has_these_bytes(void **state)
{
    (void)state;
    gbc_draft draft = {0};
    assert_ok(gbc_draft_add(&draft, GBC_TELL, 2, 10, "ab", 2));
    assert_ok(gbc_draft_add(&draft, GBC_TELL, 2, 11, "cd", 2));
    assert_ok(gbc_draft_add(&draft, GBC_ASK, 2, 12, "ef", 2));
    assert_ok(gbc_draft_add(&draft, GBC_READ, 0, 13, GB_NO_BYTES));
    gbc_writer writer = {0};
    gbc_draft_write(
        &draft, &(gbc_batch_head){.sender = 5000, .number = 9, .answered_below = 8, .inbox = "i"},
        &writer);
    gbc_batch_set_after(&writer, 77);
    assert_written(&writer, golden_batch, sizeof golden_batch);
    gbc_draft_free(&draft);

    gbc_batch *batch = NULL;
    assert_ok(gbc_batch_read(GB_BYTES(golden_batch), &batch));
    assert_true(batch->head.sender == 5000 && batch->head.number == 9 && batch->head.after == 77);
    assert_true(batch->run_count == 3 && batch->entry_count == 4);
    const gbc_run *ask = &batch->runs[1];
    assert_true(ask->action == GBC_ASK && ask->kind == 2 && ask->first == 2 && ask->ids[0] == 12);
    assert_same_bytes(ask->messages, "ef", 2);
    free(batch);
}

static void replies_and_records_have_these_bytes(void **state)
{
    (void)state;
    gbc_writer writer = {0};
    gbc_replies_begin(&writer, &(gbc_replies_head){3, 2, 5000, 9});
    gbc_put_reply(&writer, &(gbc_actor_reply){.index = 2, .bytes = "ok", .size_bytes = 2});
    gbc_put_reply(&writer, &(gbc_actor_reply){.index = 3, .status = GB_ERROR_HANDLER, .code = 404});
    assert_written(&writer, golden_replies, sizeof golden_replies);
    gbc_records_begin(&writer, &(gbc_records_head){3, 2, 78});
    gbc_put_record(&writer, &(gbc_record){.actor = 10, .tag = 6, .bytes = "hi", .size_bytes = 2});
    assert_written(&writer, golden_records, sizeof golden_records);
}

static void records_that_are_cut_short_or_unsound_are_refused(void **state)
{
    (void)state;
    gbc_type *type = NULL;
    gbc_batch *batch = NULL;
    for (size_t size = 0; size < sizeof golden_type; size++) {
        assert_status(gbc_type_read(golden_type, size, &type), GB_ERROR_DAMAGED);
    }
    for (size_t size = 0; size < sizeof golden_batch; size++) {
        assert_status(gbc_batch_read(golden_batch, size, &batch), GB_ERROR_DAMAGED);
    }
    gbc_reader rest;
    assert_status(
        gbc_replies_read(golden_replies, sizeof golden_replies - 1, &(gbc_replies_head){0}, &rest),
        GB_ERROR_DAMAGED);
    assert_status(
        gbc_records_read(golden_records, sizeof golden_records - 1, &(gbc_records_head){0}, &rest),
        GB_ERROR_DAMAGED);

    enum { FIRST_RUN = 46 };
    uint8_t bytes[sizeof golden_batch];
    memcpy(bytes, golden_batch, sizeof bytes);
    bytes[FIRST_RUN] = 9;
    assert_status(gbc_batch_read(GB_BYTES(bytes), &batch), GB_ERROR_DAMAGED);
    gbc_batch_head head;
    assert_ok(gbc_batch_read_head(GB_BYTES(bytes), &head));
    assert_string_equal(head.inbox, "i");
}

static gbc_answer answer_to(const char *json)
{
    return gbc_answer_read(json, strlen(json));
}

static void only_an_answer_with_a_position_and_no_error_acknowledges(void **state)
{
    (void)state;
    assert_int_equal(answer_to("{\"stream\":\"gb-error-log\", \"seq\": 12}").position, 12);
    assert_int_equal(answer_to("{\"config\":{\"description\":\"\\\"error\\\":\"},\"state\":"
                               "{\"first_seq\":3,\"last_seq\":40}}")
                         .position,
                     40);
    const gbc_answer full = answer_to("{\"error\":{\"code\":503,\"err_code\":10077,\"description\":"
                                      "\"maximum bytes exceeded\"},\"stream\":\"s\",\"seq\":0}");
    assert_true(!full.is_good && full.is_unstored);
    assert_contains(full.refusal, "maximum bytes exceeded");
    const gbc_answer unsure = answer_to("{\"error\":{\"code\":503,\"err_code\":10008}}");
    assert_true(!unsure.is_good && !unsure.is_unstored);
    assert_true(answer_to("{\"state\":{\"last_seq\":0}}").is_good);
    assert_int_equal(answer_to("{\"config\":{\"metadata\":{\"error\":\"\",\"last_seq\":\"9\"}},"
                               "\"state\":{\"last_seq\":40}}")
                         .position,
                     40);
    static const char *const others[] = {"",
                                         "{}",
                                         "[1]",
                                         "{\"seq\":1",
                                         "{\"seq\":0}",
                                         "{\"seq\":-1}",
                                         "{\"seq\":1e30}",
                                         "{\"seq\":\"1\"}",
                                         "{\"other\":{\"seq\":1}}",
                                         "{\"error\" : {}, \"seq\":1}"};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        assert_false(answer_to(others[index]).is_good);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_types_record_has_these_bytes),
        cmocka_unit_test(added_handlers_go_after_those_in_the_record),
        cmocka_unit_test(any_other_change_is_refused_with_its_reason),
        cmocka_unit_test(a_layout_that_is_too_long_is_unknown_until_one_is_offered),
        cmocka_unit_test(ids_have_these_shards_and_spread_evenly),
        cmocka_unit_test(a_batch_has_these_bytes),
        cmocka_unit_test(replies_and_records_have_these_bytes),
        cmocka_unit_test(records_that_are_cut_short_or_unsound_are_refused),
        cmocka_unit_test(only_an_answer_with_a_position_and_no_error_acknowledges),
    };
    runtime = cpu_runtime();
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return gb_runtime_destroy(runtime) || failures;
}
