/* The calls that send: they check their arguments, wait for room, and wait for replies. */
#include "actor/send/handle.h"

#include <stdlib.h>
#include <string.h>

enum { MESSAGES_PER_TURN = 4096 }; /* at the lock */

/* Messages of one kind, and what is to become of their replies. */
typedef struct request {
    gbc_action action;
    gb_messages batch;
    uint32_t reply_bytes;
    gbc_caller *caller; /* or the next two */
    gb_result_function on_reply;
    void *user;
    uint64_t reply_deadline_ns;
    gbc_patience patience;
    size_t taken;
} request;

static gb_status check_size(const char *what, const char *name, const void *bytes,
                            size_t size_bytes, uint32_t wanted_bytes)
{
    if (size_bytes != wanted_bytes) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "the %s of '%s' has %u bytes, and not %zu", what,
                       name, wanted_bytes, size_bytes);
    }
    return bytes || size_bytes == 0
               ? GB_OK
               : gb_fail(GB_ERROR_INVALID_ARGUMENT, "the %s of '%s' is NULL", what, name);
}

static gb_status check_messages(gb_cluster_actors *actors, request *sending)
{
    const gbc_type *type = gbc_type_of(actors);
    const gb_messages *batch = &sending->batch;
    if (batch->kind >= type->handler_count) {
        return gb_fail(GB_ERROR_NOT_FOUND,
                       "the actor type '%s' has no kind %u; get one from gb_cluster_find_kind",
                       type->id, batch->kind);
    }
    const gb_cluster_handler_info *handler = type->handlers[batch->kind];
    sending->reply_bytes = handler->reply_bytes;
    if (batch->count == 0) {
        return GB_OK;
    }
    if (!batch->ids) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "the batch has no IDs");
    }
    return check_size("message", handler->name, batch->messages, batch->message_bytes,
                      handler->message_bytes);
}

static gb_status read_batch(gb_cluster_actors *actors, const gb_messages *batch, request *sending)
{
    GBC_TRY(gbc_check_handle(actors));
    if (!batch) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "the batch is NULL");
    }
    GBC_TRY(gbc_read_desc(batch, &sending->batch, sizeof sending->batch, "gb_messages"));
    return check_messages(actors, sending);
}

static bool has_room(const gb_cluster_actors *actors, const request *sending)
{
    return actors->stats.queued_bytes < GBC_MOST_QUEUED_BYTES &&
           (sending->action == GBC_TELL || actors->awaited_bytes < GBC_MOST_AWAITED_BYTES);
}

static gb_status await_room(gb_cluster_actors *actors, request *sending)
{
    while (!has_room(actors, sending)) {
        gbc_outbox_hurry_all(actors);
        GBC_TRY(gbc_check_may_wait(actors));
        if (!gbc_wait_patiently(&actors->monitor, &sending->patience)) {
            return gb_fail(sending->patience.timeout_ns == 0 ? GB_ERROR_BUSY : GB_ERROR_TIMEOUT,
                           "too many %s actors of '%s' are outstanding; the message was not "
                           "queued, and will not take effect",
                           actors->stats.queued_bytes < GBC_MOST_QUEUED_BYTES ? "replies from"
                                                                              : "messages to",
                           gbc_type_of(actors)->id);
        }
    }
    return GB_OK;
}

static gb_status add_ask(gbc_lane *lane, const gbc_message *message, const request *sending)
{
    gbc_ask ask = {.reply_bytes = sending->reply_bytes,
                   .actor = message->id,
                   .caller = sending->caller,
                   .place = sending->taken,
                   .deadline_ns = sending->caller ? GB_WAIT_FOREVER : sending->reply_deadline_ns};
    if (!sending->caller) {
        ask.notice = malloc(sizeof *ask.notice + ask.reply_bytes);
        if (!ask.notice) {
            return gbc_out_of_memory();
        }
        const uint64_t *tags = sending->batch.tags;
        *ask.notice = (gbc_notice){.on_reply = sending->on_reply,
                                   .user = sending->user,
                                   .result = {.struct_size = sizeof(gb_result),
                                              .kind = GB_RESULT_REPLY,
                                              .actor = message->id,
                                              .tag = tags ? tags[ask.place] : ask.place},
                                   .room_bytes = gbc_ask_room_bytes(ask.reply_bytes)};
    }
    const gb_status status = gbc_asks_add(lane, message, &ask);
    if (status) {
        free(ask.notice);
    }
    return status;
}

static gb_status queue_each(gb_cluster_actors *actors, request *sending)
{
    if (actors->is_closed) {
        return gb_fail(GB_ERROR_CANCELLED,
                       "the handle is being closed; the message was not queued");
    }
    if (actors->failure == GBC_CUT_OFF) {
        return gb_fail(GBC_CUT_OFF,
                       "NATS has ended the connection for good; the message was not queued");
    }
    if (sending->on_reply) {
        GBC_TRY(gbc_notifier_start(actors));
    }
    const gb_messages *batch = &sending->batch;
    gbc_message message = {.action = sending->action,
                           .kind = batch->kind,
                           .size_bytes = (uint32_t)batch->message_bytes};
    const size_t left = batch->count - sending->taken;
    const size_t end = sending->taken + (left < MESSAGES_PER_TURN ? left : MESSAGES_PER_TURN);
    for (; sending->taken < end; sending->taken++) {
        GBC_TRY(await_room(actors, sending));
        message.id = batch->ids[sending->taken];
        if (message.size_bytes > 0) {
            message.bytes = (const uint8_t *)batch->messages + sending->taken * message.size_bytes;
        }
        gbc_lane *lane = &actors->lanes[gbc_shard_of(message.id, actors->shard_count)];
        GBC_TRY(message.action == GBC_TELL ? gbc_outbox_add(lane, &message)
                                           : add_ask(lane, &message, sending));
    }
    return GB_OK;
}

static gb_status queue(gb_cluster_actors *actors, request *sending)
{
    gb_status status = GB_OK;
    while (status == GB_OK && sending->taken < sending->batch.count) {
        gbc_lock(&actors->monitor);
        status = queue_each(actors, sending);
        if (sending->action != GBC_TELL) {
            gbc_outbox_hurry(actors);
        }
        gbc_unlock(&actors->monitor);
    }
    return status;
}

static gb_messages just_one(const uint64_t *id, gb_kind kind, const void *message,
                            size_t message_bytes)
{
    return (gb_messages){
        .kind = kind, .count = 1, .ids = id, .messages = message, .message_bytes = message_bytes};
}

gb_status gb_cluster_tell(gb_cluster_actors *actors, uint64_t id, gb_kind kind, const void *message,
                          size_t message_bytes, uint64_t timeout_ns)
{
    GBC_TRY(gbc_check_handle(actors));
    request sending = {.action = GBC_TELL,
                       .batch = just_one(&id, kind, message, message_bytes),
                       .patience = {.timeout_ns = timeout_ns}};
    GBC_TRY(check_messages(actors, &sending));
    return gbc_add_trouble(actors, queue(actors, &sending));
}

static gb_status queue_batch(gb_cluster_actors *actors, const gb_messages *batch, request *sending,
                             size_t *taken)
{
    gb_status status = read_batch(actors, batch, sending);
    if (status == GB_OK) {
        const uint64_t timeout_ns = sending->batch.reply_timeout_ns;
        sending->reply_deadline_ns = timeout_ns ? gbc_deadline_after(timeout_ns) : GB_WAIT_FOREVER;
        status = sending->action == GBC_ASK && !sending->on_reply
                     ? gb_fail(GB_ERROR_INVALID_ARGUMENT, "give a function for the replies")
                     : gbc_add_trouble(actors, queue(actors, sending));
    }
    if (taken) {
        *taken = sending->taken;
    }
    return status;
}

gb_status gb_cluster_tell_batch(gb_cluster_actors *actors, const gb_messages *batch,
                                uint64_t timeout_ns, size_t *taken)
{
    request sending = {.action = GBC_TELL, .patience = {.timeout_ns = timeout_ns}};
    return queue_batch(actors, batch, &sending, taken);
}

gb_status gb_cluster_ask_async(gb_cluster_actors *actors, const gb_messages *batch,
                               gb_result_function on_reply, void *user, uint64_t timeout_ns,
                               size_t *taken)
{
    request sending = {.action = GBC_ASK,
                       .on_reply = on_reply,
                       .user = user,
                       .patience = {.timeout_ns = timeout_ns}};
    return queue_batch(actors, batch, &sending, taken);
}

static void await_replies(gb_cluster_actors *actors, request *sending, gb_status queued)
{
    gbc_caller *caller = sending->caller;
    gbc_lock(&actors->monitor);
    for (size_t place = sending->taken; queued && place < sending->batch.count; place++) {
        gbc_caller_fail(caller, place, queued, gb_last_error());
    }
    const bool must_wait = --caller->awaited > 0;
    gbc_unlock(&actors->monitor);

    gbc_lock(&caller->monitor);
    while (must_wait && !caller->is_answered &&
           gbc_wait_patiently(&caller->monitor, &sending->patience)) {
    }
    const bool is_late = must_wait && !caller->is_answered;
    gbc_unlock(&caller->monitor);
    if (is_late) {
        gbc_lock(&actors->monitor);
        gbc_asks_give_up(actors, caller);
        gbc_unlock(&actors->monitor);
    }
}

static gb_status ask_and_wait(gb_cluster_actors *actors, request *sending, void *replies,
                              gb_status *statuses, int32_t *code)
{
    GBC_TRY(gbc_check_may_wait(actors));
    /* One more is awaited until all have been queued. */
    gbc_caller caller = {.replies = replies, .awaited = 1};
    caller.statuses = statuses;
    caller.code = code;
    gbc_monitor_init(&caller.monitor);
    sending->caller = &caller;
    sending->taken = 0;
    await_replies(actors, sending, queue(actors, sending));
    sending->caller = NULL;
    gbc_monitor_finish(&caller.monitor);
    return caller.status ? gbc_add_trouble(actors, gb_fail(caller.status, "%s", caller.sentence))
                         : GB_OK;
}

static gb_status check_replies(gb_cluster_actors *actors, const request *sending,
                               const void *replies, size_t reply_bytes)
{
    const char *name = gbc_type_of(actors)->handlers[sending->batch.kind]->name;
    return replies ? check_size("reply", name, replies, reply_bytes, sending->reply_bytes) : GB_OK;
}

gb_status gb_cluster_ask(gb_cluster_actors *actors, uint64_t id, gb_kind kind, const void *message,
                         size_t message_bytes, void *reply, size_t reply_bytes, int32_t *code,
                         uint64_t timeout_ns)
{
    GBC_TRY(gbc_check_handle(actors));
    request sending = {.action = GBC_ASK,
                       .batch = just_one(&id, kind, message, message_bytes),
                       .patience = {.timeout_ns = timeout_ns}};
    GBC_TRY(check_messages(actors, &sending));
    GBC_TRY(check_replies(actors, &sending, reply, reply_bytes));
    return ask_and_wait(actors, &sending, reply, NULL, code);
}

gb_status gb_cluster_ask_batch(gb_cluster_actors *actors, const gb_messages *batch, void *replies,
                               size_t reply_bytes, gb_status *statuses, int32_t *code,
                               uint64_t timeout_ns)
{
    request sending = {.action = GBC_ASK, .patience = {.timeout_ns = timeout_ns}};
    GBC_TRY(read_batch(actors, batch, &sending));
    GBC_TRY(check_replies(actors, &sending, replies, reply_bytes));
    return ask_and_wait(actors, &sending, replies, statuses, code);
}

gb_status gb_cluster_read_state(gb_cluster_actors *actors, uint64_t id, void *state,
                                size_t state_bytes, uint64_t timeout_ns)
{
    GBC_TRY(gbc_check_handle(actors));
    const gbc_type *type = gbc_type_of(actors);
    GBC_TRY(check_size("state", type->id, state, state_bytes, type->state_bytes));
    request sending = {.action = GBC_READ,
                       .batch = just_one(&id, 0, GB_NO_BYTES),
                       .reply_bytes = type->state_bytes,
                       .patience = {.timeout_ns = timeout_ns}};
    /* A read changes nothing, so one whose reply is lost can be made again. */
    gb_status status = GB_ERROR_DATA_LOST;
    for (unsigned tries = 0; tries < 3 && status == GB_ERROR_DATA_LOST; tries++) {
        status = ask_and_wait(actors, &sending, state, NULL, NULL);
    }
    return status;
}

gb_status gb_cluster_release_actor(gb_cluster_actors *actors, uint64_t id, uint64_t timeout_ns)
{
    GBC_TRY(gbc_check_handle(actors));
    request sending = {.action = GBC_RELEASE,
                       .batch = just_one(&id, 0, GB_NO_BYTES),
                       .patience = {.timeout_ns = timeout_ns}};
    return ask_and_wait(actors, &sending, NULL, NULL, NULL);
}
