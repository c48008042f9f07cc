/* What travels for actors. */
#include "actor/batch.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_INBOX = 200, AFTER_OFFSET = GBC_HEADER_BYTES + 16 };

/* As it is stored. */
typedef struct stored_run {
    uint8_t action;
    uint8_t kind;
    uint16_t message_bytes;
    uint32_t count;
} stored_run;

_Static_assert(sizeof(stored_run) + sizeof(uint64_t) == GBC_ENTRY_BYTES, "a run has no padding");
_Static_assert(GB_MAX_HANDLERS <= UINT8_MAX + 1 && GB_MAX_MESSAGE_BYTES <= UINT16_MAX,
               "a run has room for any kind and size");

static bool reserve(gbc_writer *writer, size_t size_bytes)
{
    if (size_bytes <= writer->capacity_bytes - writer->size_bytes) {
        return true;
    }
    const size_t used_bytes = writer->size_bytes;
    const bool has_room = gbc_put_room(writer, size_bytes) != NULL;
    writer->size_bytes = used_bytes;
    writer->has_failed = false;
    return has_room;
}

static void append(gbc_writer *writer, const void *bytes, size_t size_bytes)
{
    memcpy(writer->bytes + writer->size_bytes, bytes, size_bytes);
    writer->size_bytes += size_bytes;
}

gb_status gbc_draft_add(gbc_draft *draft, gbc_action action, gb_kind kind, uint64_t id,
                        const void *message, uint32_t message_bytes)
{
    if (!reserve(&draft->runs, sizeof(stored_run)) || !reserve(&draft->ids, sizeof id) ||
        !reserve(&draft->messages, message_bytes)) {
        return gbc_out_of_memory();
    }
    stored_run *last = draft->entry_count > 0
                           ? (stored_run *)(draft->runs.bytes + draft->runs.size_bytes) - 1
                           : NULL;
    if (last && last->action == action && last->kind == kind &&
        last->message_bytes == message_bytes) {
        last->count++;
    } else {
        const stored_run run = {(uint8_t)action, (uint8_t)kind, (uint16_t)message_bytes, 1};
        append(&draft->runs, &run, sizeof run);
    }
    append(&draft->ids, &id, sizeof id);
    if (message_bytes > 0) {
        append(&draft->messages, message, message_bytes);
    }
    draft->entry_count++;
    return GB_OK;
}

void gbc_draft_write(const gbc_draft *draft, const gbc_batch_head *head, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_ACTOR_BATCH);
    gbc_put_u64(writer, head->sender);
    gbc_put_u64(writer, head->number);
    gbc_put_u64(writer, head->after);
    gbc_put_u64(writer, head->answered_below);
    gbc_put_text(writer, head->inbox ? head->inbox : "");
    gbc_put_u32(writer, (uint32_t)(draft->runs.size_bytes / sizeof(stored_run)));
    gbc_put_bytes(writer, draft->runs.bytes, draft->runs.size_bytes);
    gbc_put_bytes(writer, draft->ids.bytes, draft->ids.size_bytes);
    gbc_put_bytes(writer, draft->messages.bytes, draft->messages.size_bytes);
}

void gbc_draft_clear(gbc_draft *draft)
{
    draft->runs.size_bytes = 0;
    draft->ids.size_bytes = 0;
    draft->messages.size_bytes = 0;
    draft->entry_count = 0;
}

void gbc_draft_free(gbc_draft *draft)
{
    gbc_writer_free(&draft->runs);
    gbc_writer_free(&draft->ids);
    gbc_writer_free(&draft->messages);
    draft->entry_count = 0;
}

void gbc_batch_set_after(gbc_writer *writer, uint64_t after)
{
    memcpy(writer->bytes + AFTER_OFFSET, &after, sizeof after);
}

static stored_run run_at(const uint8_t *table, uint32_t index)
{
    stored_run run;
    memcpy(&run, table + index * sizeof run, sizeof run);
    return run;
}

static bool is_sound(stored_run run)
{
    const bool is_message = run.action == GBC_TELL || run.action == GBC_ASK;
    return run.count > 0 && run.action >= GBC_TELL && run.action <= GBC_RECALL &&
           (is_message ? run.message_bytes <= GB_MAX_MESSAGE_BYTES
                       : run.kind == 0 && run.message_bytes == 0);
}

static gb_status read_head(gbc_reader *reader, const void *bytes, size_t size_bytes,
                           gbc_batch_head *head)
{
    GBC_TRY(gbc_reader_expect(reader, bytes, size_bytes, GBC_FORM_ACTOR_BATCH));
    head->sender = gbc_get_u64(reader);
    head->number = gbc_get_u64(reader);
    head->after = gbc_get_u64(reader);
    head->answered_below = gbc_get_u64(reader);
    head->inbox = gbc_get_text(reader, LONGEST_INBOX);
    return gbc_require(reader, head->number > 0) ? GB_OK : gbc_reader_end(reader, "a batch's head");
}

gb_status gbc_batch_read_head(const void *bytes, size_t size_bytes, gbc_batch_head *head)
{
    gbc_reader reader;
    return read_head(&reader, bytes, size_bytes, head);
}

gb_status gbc_batch_read(const void *bytes, size_t size_bytes, gbc_batch **batch)
{
    *batch = NULL;
    gbc_reader reader;
    gbc_batch_head head;
    GBC_TRY(read_head(&reader, bytes, size_bytes, &head));
    const uint32_t run_count = gbc_get_count(&reader, GBC_ENTRY_BYTES);
    const uint8_t *table = gbc_get_bytes(&reader, run_count * sizeof(stored_run));
    uint64_t entry_count = 0;
    uint64_t message_bytes = 0;
    for (uint32_t index = 0; index < run_count && !reader.has_failed; index++) {
        const stored_run run = run_at(table, index);
        entry_count += run.count;
        message_bytes += (uint64_t)run.count * run.message_bytes;
        gbc_require(&reader, is_sound(run) && entry_count < GBC_WHOLE_BATCH);
    }
    const uint64_t body_bytes = entry_count * sizeof(uint64_t) + message_bytes;
    const void *body = gbc_get_bytes(&reader, body_bytes);
    GBC_TRY(gbc_reader_end(&reader, "a batch of messages"));

    const size_t inbox_bytes = strlen(head.inbox) + 1;
    gbc_batch *made = malloc(sizeof *made + run_count * sizeof(gbc_run) + body_bytes + inbox_bytes);
    if (!made) {
        return gbc_out_of_memory();
    }
    gbc_run *runs = (gbc_run *)(made + 1);
    uint64_t *ids = memcpy(runs + run_count, body, body_bytes);
    const uint8_t *messages = (const uint8_t *)(ids + entry_count);
    head.inbox = memcpy((char *)ids + body_bytes, head.inbox, inbox_bytes);
    *made = (gbc_batch){.head = head, .run_count = run_count, .runs = runs};
    for (uint32_t index = 0; index < run_count; index++) {
        const stored_run run = run_at(table, index);
        runs[index] = (gbc_run){.action = run.action,
                                .kind = run.kind,
                                .message_bytes = run.message_bytes,
                                .first = made->entry_count,
                                .count = run.count,
                                .ids = ids + made->entry_count,
                                .messages = messages};
        made->entry_count += run.count;
        messages += (size_t)run.count * run.message_bytes;
    }
    *batch = made;
    return GB_OK;
}

void gbc_replies_begin(gbc_writer *writer, const gbc_replies_head *head)
{
    gbc_writer_begin(writer, GBC_FORM_ACTOR_REPLIES);
    gbc_put_u32(writer, head->shard);
    gbc_put_u64(writer, head->epoch);
    gbc_put_u64(writer, head->sender);
    gbc_put_u64(writer, head->number);
}

void gbc_put_reply(gbc_writer *writer, const gbc_actor_reply *reply)
{
    gbc_put_u32(writer, reply->index);
    gbc_put_u8(writer, (uint8_t)reply->status);
    if (reply->status) {
        gbc_put_u32(writer, (uint32_t)reply->code);
    }
    gbc_put_u32(writer, reply->size_bytes);
    gbc_put_bytes(writer, reply->bytes, reply->size_bytes);
}

bool gbc_next_reply(gbc_reader *rest, gbc_actor_reply *reply)
{
    if (rest->left_bytes == 0) {
        return false;
    }
    *reply = (gbc_actor_reply){.index = gbc_get_u32(rest)};
    reply->status = gbc_get_u8(rest);
    reply->code = reply->status ? (int32_t)gbc_get_u32(rest) : 0;
    reply->size_bytes = gbc_get_u32(rest);
    reply->bytes = gbc_get_bytes(rest, reply->size_bytes);
    return gbc_require(rest, reply->size_bytes <= GB_MAX_STATE_BYTES &&
                                 reply->status != GB_NOT_READY &&
                                 (reply->status || reply->index != GBC_WHOLE_BATCH));
}

gb_status gbc_replies_read(const void *bytes, size_t size_bytes, gbc_replies_head *head,
                           gbc_reader *rest)
{
    GBC_TRY(gbc_reader_expect(rest, bytes, size_bytes, GBC_FORM_ACTOR_REPLIES));
    head->shard = gbc_get_u32(rest);
    head->epoch = gbc_get_u64(rest);
    head->sender = gbc_get_u64(rest);
    head->number = gbc_get_u64(rest);
    gbc_reader checked = *rest;
    for (gbc_actor_reply reply; gbc_next_reply(&checked, &reply);) {
    }
    return gbc_reader_end(&checked, "a message of replies");
}

void gbc_records_begin(gbc_writer *writer, const gbc_records_head *head)
{
    gbc_writer_begin(writer, GBC_FORM_ACTOR_RECORDS);
    gbc_put_u32(writer, head->shard);
    gbc_put_u64(writer, head->epoch);
    gbc_put_u64(writer, head->position);
}

void gbc_put_record(gbc_writer *writer, const gbc_record *record)
{
    gbc_put_u64(writer, record->actor);
    gbc_put_u32(writer, record->tag);
    gbc_put_u32(writer, record->size_bytes);
    gbc_put_bytes(writer, record->bytes, record->size_bytes);
}

bool gbc_next_record(gbc_reader *rest, gbc_record *record)
{
    if (rest->left_bytes == 0) {
        return false;
    }
    record->actor = gbc_get_u64(rest);
    record->tag = gbc_get_u32(rest);
    record->size_bytes = gbc_get_u32(rest);
    record->bytes = gbc_get_bytes(rest, record->size_bytes);
    return gbc_require(rest, record->size_bytes <= GB_MAX_MESSAGE_BYTES);
}

gb_status gbc_records_read(const void *bytes, size_t size_bytes, gbc_records_head *head,
                           gbc_reader *rest)
{
    GBC_TRY(gbc_reader_expect(rest, bytes, size_bytes, GBC_FORM_ACTOR_RECORDS));
    head->shard = gbc_get_u32(rest);
    head->epoch = gbc_get_u64(rest);
    head->position = gbc_get_u64(rest);
    gbc_reader checked = *rest;
    for (gbc_record record; gbc_next_record(&checked, &record);) {
    }
    return gbc_reader_end(&checked, "a message of records");
}
