/* Writes and reads the messages of remote launches, but for the steps of a request. */
#include "launch/protocol.h"

#include "common/os.h"

#include <string.h>

enum {
    CATALOG_MORE_AT = GBC_HEADER_BYTES + 16,
    CATALOG_COUNT_AT = CATALOG_MORE_AT + 1,
    ENTRY_LEAST_BYTES = 16, /* three empty texts and the flags */
    ENTRY_OWN_RANGE = 1U << 0,
    ENTRY_PLAN = 1U << 1,
    REQUEST_COUNT_AT = GBC_REQUEST_HEAD_BYTES - 4,
    REPLY_COUNT_AT = GBC_REPLY_HEAD_BYTES - 4,
    REPLY_ELAPSED_AT = REPLY_COUNT_AT - 8
};

static void overwrite(gbc_writer *writer, size_t at, const void *bytes, size_t size_bytes)
{
    if (!writer->has_failed) {
        memcpy(writer->bytes + at, bytes, size_bytes);
    }
}

static void count_one_more(gbc_writer *writer, size_t at)
{
    if (!writer->has_failed) {
        uint32_t count = 0;
        memcpy(&count, writer->bytes + at, sizeof count);
        count++;
        overwrite(writer, at, &count, sizeof count);
    }
}

/* A cut never falls inside a character. */
static size_t cut_length(const char *text, size_t most_bytes)
{
    size_t length =
        strnlen(text, most_bytes < GBC_MOST_SENTENCE_BYTES ? most_bytes : GBC_MOST_SENTENCE_BYTES);
    while (length > 0 && ((uint8_t)text[length] & 0xC0U) == 0x80U) {
        length--;
    }
    return length;
}

static void put_start_of(gbc_writer *writer, const char *text, size_t length)
{
    gbc_put_u32(writer, (uint32_t)length);
    gbc_put_bytes(writer, text, length);
    gbc_put_u8(writer, 0);
}

static void put_token(gbc_writer *writer, const gbc_session_token *token)
{
    gbc_put_u64(writer, token->words[0]);
    gbc_put_u64(writer, token->words[1]);
}

static gbc_session_token get_token(gbc_reader *reader)
{
    gbc_session_token token;
    token.words[0] = gbc_get_u64(reader);
    token.words[1] = gbc_get_u64(reader);
    gbc_require(reader, token.words[0] != 0 && token.words[1] != 0);
    return token;
}

/* ---- The catalog ---- */

void gbc_list_write(const char *after, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_LIST);
    gbc_put_text(writer, after);
}

gb_status gbc_list_read(const void *bytes, size_t size_bytes, const char **after)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_LIST));
    *after = gbc_get_text(&reader, GB_MAX_ID_LENGTH);
    return gbc_reader_end(&reader, "the call for a catalog");
}

void gbc_catalog_write(uint64_t run, uint64_t catalog_hash, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_CATALOG);
    gbc_put_u64(writer, run);
    gbc_put_u64(writer, catalog_hash);
    gbc_put_u8(writer, false);
    gbc_put_u32(writer, 0);
}

bool gbc_catalog_add(gbc_writer *writer, const gbc_catalog_entry *entry, size_t most_bytes)
{
    const size_t summary_bytes = cut_length(entry->summary, GBC_MOST_SENTENCE_BYTES);
    const size_t entry_bytes =
        ENTRY_LEAST_BYTES + strlen(entry->id) + strlen(entry->signature) + summary_bytes;
    if (writer->size_bytes + entry_bytes > most_bytes) {
        overwrite(writer, CATALOG_MORE_AT, &(uint8_t){true}, 1);
        return false;
    }
    gbc_put_text(writer, entry->id);
    gbc_put_text(writer, entry->signature);
    put_start_of(writer, entry->summary, summary_bytes);
    gbc_put_u8(writer, (uint8_t)((entry->has_own_range ? ENTRY_OWN_RANGE : 0U) |
                                 (entry->is_plan ? ENTRY_PLAN : 0U)));
    count_one_more(writer, CATALOG_COUNT_AT);
    return true;
}

static void get_entry(gbc_reader *reader, gbc_catalog_entry *entry)
{
    entry->id = gbc_get_text(reader, GB_MAX_ID_LENGTH);
    entry->signature = gbc_get_text(reader, GBC_MOST_SIGNATURE_BYTES);
    entry->summary = gbc_get_text(reader, GBC_MOST_SENTENCE_BYTES);
    const uint8_t flags = gbc_get_u8(reader);
    gbc_require(reader, flags <= (ENTRY_OWN_RANGE | ENTRY_PLAN));
    entry->has_own_range = flags & ENTRY_OWN_RANGE;
    entry->is_plan = flags & ENTRY_PLAN;
}

gb_status gbc_catalog_read(const void *bytes, size_t size_bytes, gbc_catalog *catalog)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_CATALOG));
    catalog->run = gbc_get_u64(&reader);
    catalog->catalog_hash = gbc_get_u64(&reader);
    const uint8_t has_more = gbc_get_u8(&reader);
    gbc_require(&reader, has_more <= 1);
    catalog->has_more = has_more;
    catalog->entry_count = gbc_get_count(&reader, ENTRY_LEAST_BYTES);
    catalog->entries = reader;
    const char *previous = "";
    for (uint32_t i = 0; i < catalog->entry_count && !reader.has_failed; i++) {
        gbc_catalog_entry entry;
        get_entry(&reader, &entry);
        gbc_require(&reader, strcmp(previous, entry.id) < 0);
        previous = entry.id;
    }
    return gbc_reader_end(&reader, "the catalog");
}

bool gbc_catalog_next(gbc_catalog *catalog, gbc_catalog_entry *entry)
{
    if (catalog->entries.left_bytes == 0) {
        return false;
    }
    get_entry(&catalog->entries, entry);
    return !catalog->entries.has_failed;
}

/* ---- Sessions ---- */

void gbc_open_write(const gbc_open *open, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_OPEN);
    put_token(writer, &open->token);
    gbc_put_u64(writer, open->run);
    gbc_put_u32(writer, open->most_message_bytes);
}

gb_status gbc_open_read(const void *bytes, size_t size_bytes, gbc_open *open)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_OPEN));
    open->token = get_token(&reader);
    open->run = gbc_get_u64(&reader);
    open->most_message_bytes = gbc_get_u32(&reader);
    gbc_require(&reader, open->most_message_bytes >= GBC_LEAST_MESSAGE_BYTES);
    return gbc_reader_end(&reader, "the opening of a session");
}

void gbc_opened_write(const gbc_opened *opened, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_OPENED);
    gbc_put_u64(writer, opened->channel);
    gbc_put_u64(writer, opened->patience_ns);
    gbc_put_u32(writer, opened->most_message_bytes);
    gbc_put_u64(writer, opened->memory_bytes);
}

gb_status gbc_opened_read(const void *bytes, size_t size_bytes, gbc_opened *opened)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_OPENED));
    opened->channel = gbc_get_u64(&reader);
    opened->patience_ns = gbc_get_u64(&reader);
    opened->most_message_bytes = gbc_get_u32(&reader);
    opened->memory_bytes = gbc_get_u64(&reader);
    gbc_require(&reader, opened->patience_ns >= GBC_MILLISECOND &&
                             opened->most_message_bytes >= GBC_LEAST_MESSAGE_BYTES);
    return gbc_reader_end(&reader, "the answer to an opening");
}

void gbc_close_write(const gbc_session_token *token, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_CLOSE);
    put_token(writer, token);
}

gb_status gbc_close_read(const void *bytes, size_t size_bytes, gbc_session_token *token)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_CLOSE));
    *token = get_token(&reader);
    return gbc_reader_end(&reader, "the closing of a session");
}

void gbc_refusal_write(const gbc_refusal *refusal, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_REFUSAL);
    gbc_put_u8(writer, (uint8_t)refusal->status);
    put_start_of(writer, refusal->sentence,
                 cut_length(refusal->sentence, GBC_LEAST_MESSAGE_BYTES / 2));
}

gb_status gbc_refusal_read(const void *bytes, size_t size_bytes, gbc_refusal *refusal)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_REFUSAL));
    refusal->status = gbc_get_u8(&reader);
    gbc_require(&reader, refusal->status > GB_NOT_READY);
    refusal->sentence = gbc_get_text(&reader, GBC_MOST_SENTENCE_BYTES);
    return gbc_reader_end(&reader, "the refusal");
}

void gbc_heartbeat_write(const gbc_heartbeat *heartbeat, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_HEARTBEAT);
    put_token(writer, &heartbeat->token);
    gbc_put_u64(writer, heartbeat->sent);
    gbc_put_u64(writer, heartbeat->awaited);
}

gb_status gbc_heartbeat_read(const void *bytes, size_t size_bytes, gbc_heartbeat *heartbeat)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_HEARTBEAT));
    heartbeat->token = get_token(&reader);
    heartbeat->sent = gbc_get_u64(&reader);
    heartbeat->awaited = gbc_get_u64(&reader);
    return gbc_reader_end(&reader, "the heartbeat");
}

void gbc_pulse_write(const gbc_pulse *pulse, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_PULSE);
    gbc_put_u64(writer, pulse->sent);
    gbc_put_u64(writer, pulse->taken);
    gbc_put_u64(writer, pulse->answered);
}

gb_status gbc_pulse_read(const void *bytes, size_t size_bytes, gbc_pulse *pulse)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_PULSE));
    pulse->sent = gbc_get_u64(&reader);
    pulse->taken = gbc_get_u64(&reader);
    pulse->answered = gbc_get_u64(&reader);
    return gbc_reader_end(&reader, "the pulse");
}

/* ---- Requests ---- */

void gbc_request_begin(gbc_writer *writer)
{
    const uint8_t zeros[GBC_REQUEST_HEAD_BYTES - GBC_HEADER_BYTES] = {0};
    gbc_writer_begin(writer, GBC_FORM_REQUEST);
    gbc_put_bytes(writer, zeros, sizeof zeros);
}

void gbc_request_add(gbc_writer *writer, const gbc_step *step)
{
    gbc_step_put(writer, step);
    count_one_more(writer, REQUEST_COUNT_AT);
}

void gbc_request_add_written(gbc_writer *writer, const void *step, size_t size_bytes)
{
    gbc_put_bytes(writer, step, size_bytes);
    count_one_more(writer, REQUEST_COUNT_AT);
}

void gbc_request_seal(gbc_writer *writer, const gbc_session_token *token, uint64_t number,
                      uint8_t slot)
{
    overwrite(writer, GBC_HEADER_BYTES, token->words, sizeof token->words);
    overwrite(writer, GBC_HEADER_BYTES + sizeof token->words, &number, sizeof number);
    overwrite(writer, REQUEST_COUNT_AT - 1, &slot, 1);
}

gb_status gbc_request_read(const void *bytes, size_t size_bytes, gbc_request *request)
{
    *request = (gbc_request){.reply_bytes = GBC_REPLY_HEAD_BYTES};
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_REQUEST));
    request->token = get_token(&reader);
    request->number = gbc_get_u64(&reader);
    request->slot = gbc_get_u8(&reader);
    request->step_count = gbc_get_u32(&reader);
    gbc_require(&reader, request->number > 0 && request->slot < GBC_SLOTS &&
                             request->step_count > 0 && request->step_count <= GBC_MOST_STEPS);
    request->steps = reader;
    for (uint32_t i = 0; i < request->step_count && !reader.has_failed; i++) {
        gbc_step step;
        gbc_step_get(&reader, &step);
        request->reply_bytes +=
            GBC_OUTCOME_BYTES + (step.kind == GBC_STEP_DOWNLOAD ? step.source.size_bytes : 0);
    }
    return gbc_reader_end(&reader, "the request");
}

bool gbc_request_next(gbc_request *request, gbc_step *step)
{
    if (request->steps.left_bytes == 0) {
        return false;
    }
    gbc_step_get(&request->steps, step);
    return !request->steps.has_failed;
}

/* ---- Replies ---- */

void gbc_reply_write(const gbc_reply *reply, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_REPLY);
    gbc_put_u64(writer, reply->number);
    gbc_put_u8(writer, reply->slot);
    gbc_put_u64(writer, reply->elapsed_ns);
    gbc_put_u32(writer, 0);
}

void gbc_reply_set_elapsed(gbc_writer *writer, uint64_t elapsed_ns)
{
    overwrite(writer, REPLY_ELAPSED_AT, &elapsed_ns, sizeof elapsed_ns);
}

void *gbc_reply_add_success(gbc_writer *writer, uint32_t size_bytes)
{
    count_one_more(writer, REPLY_COUNT_AT);
    gbc_put_u8(writer, GB_OK);
    gbc_put_u32(writer, size_bytes);
    return gbc_put_room(writer, size_bytes);
}

void gbc_reply_add_failure(gbc_writer *writer, gb_status status, const char *sentence,
                           size_t *spare_bytes)
{
    const size_t length = cut_length(sentence, *spare_bytes);
    *spare_bytes -= length;
    count_one_more(writer, REPLY_COUNT_AT);
    gbc_put_u8(writer, (uint8_t)status);
    put_start_of(writer, sentence, length);
}

static void get_outcome(gbc_reader *reader, gbc_outcome *outcome)
{
    *outcome = (gbc_outcome){.status = gbc_get_u8(reader), .sentence = ""};
    gbc_require(reader, outcome->status != GB_NOT_READY);
    if (outcome->status == GB_OK) {
        outcome->size_bytes = gbc_get_u32(reader);
        outcome->bytes = gbc_get_bytes(reader, outcome->size_bytes);
    } else {
        outcome->sentence = gbc_get_text(reader, GBC_MOST_SENTENCE_BYTES);
    }
}

gb_status gbc_reply_read(const void *bytes, size_t size_bytes, gbc_reply *reply)
{
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_REPLY));
    reply->number = gbc_get_u64(&reader);
    reply->slot = gbc_get_u8(&reader);
    reply->elapsed_ns = gbc_get_u64(&reader);
    reply->outcome_count = gbc_get_u32(&reader);
    gbc_require(&reader, reply->number > 0 && reply->slot < GBC_SLOTS && reply->outcome_count > 0 &&
                             reply->outcome_count <= GBC_MOST_STEPS);
    reply->outcomes = reader;
    for (uint32_t i = 0; i < reply->outcome_count && !reader.has_failed; i++) {
        gbc_outcome outcome;
        get_outcome(&reader, &outcome);
    }
    return gbc_reader_end(&reader, "the reply");
}

bool gbc_reply_next(gbc_reply *reply, gbc_outcome *outcome)
{
    if (reply->outcomes.left_bytes == 0) {
        return false;
    }
    get_outcome(&reply->outcomes, outcome);
    return !reply->outcomes.has_failed;
}
