/* A type in a cluster with no worker. */
#include "cluster/send/owner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void offer(test_owner *owner, const char *third_handler)
{
    const gb_cluster_handler_info *handlers[] = {
        &(gb_cluster_handler_info){.name = "add", .message_bytes = 4, .reply_bytes = 8},
        &(gb_cluster_handler_info){.kind = BULK,
                                   .name = "bulk",
                                   .message_bytes = GB_MAX_MESSAGE_BYTES,
                                   .reply_bytes = GB_MAX_MESSAGE_BYTES},
        &(gb_cluster_handler_info){.kind = BULK + 1, .name = third_handler}};
    const gbc_type offered = {.id = OWNED_TYPE,
                              .shard_count = owner->shard_count,
                              .state_bytes = sizeof(int64_t),
                              .handlers = handlers,
                              .handler_count = third_handler ? 3 : 2};
    gbc_type *agreed = NULL;
    assert_ok(gbc_type_offer(owner->cluster, &offered, &agreed));
    assert_int_equal(agreed->handler_count, offered.handler_count);
    free(agreed);
}

test_owner owner_start(const char *url, uint32_t shard_count)
{
    static unsigned count;
    char name[16];
    snprintf(name, sizeof name, "c%u", count++);
    test_owner owner = {.cluster = connect_to(url, name), .shard_count = shard_count, .epoch = 1};
    assert_ok(gbc_bucket_ensure(owner.cluster, GBC_ACTORS_BUCKET, 0));
    offer(&owner, NULL);
    return owner;
}

void owner_stop(test_owner *owner)
{
    free(owner->batch);
    gb_cluster_release(owner->cluster);
}

void owner_add_handler(test_owner *owner, const char *name)
{
    offer(owner, name);
}

void owner_make_log(test_owner *owner, int64_t most_bytes, bool acknowledges)
{
    const gbc_subject name = gbc_stream_name(owner->cluster, GBC_LOG_STREAM);
    const gbc_subject subjects = gbc_subject_of(owner->cluster, "log.>");
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name.text;
    config.Subjects = (const char *[]){subjects.text};
    config.SubjectsLen = 1;
    config.Discard = js_DiscardNew;
    config.MaxBytes = most_bytes;
    assert_ok(gbc_stream_ensure(owner->cluster, &config));
    config.NoAck = !acknowledges;
    assert_int_equal(js_UpdateStream(NULL, owner->cluster->streams, &config, NULL, NULL), NATS_OK);
}

const gbc_batch *owner_next(test_owner *owner)
{
    const gbc_subject stream = gbc_stream_name(owner->cluster, GBC_LOG_STREAM);
    for (;; owner->repeats++) {
        natsMsg *message = NULL;
        assert_eventually(js_GetMsg(&message, owner->cluster->streams, stream.text,
                                    owner->position + 1, NULL, NULL) == NATS_OK);
        owner->position++;
        const char *subject = natsMsg_GetSubject(message);
        assert_contains(subject, ".log.a=2e=2a.");
        owner->shard = (uint32_t)strtoul(strrchr(subject, '.') + 1, NULL, 10);
        free(owner->batch);
        assert_ok(gbc_batch_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message),
                                 &owner->batch));
        natsMsg_Destroy(message);
        const gbc_batch_head *head = &owner->batch->head;
        assert_true(head->after < owner->position && owner->shard < owner->shard_count);
        if (head->number > owner->numbers[owner->shard]) {
            assert_int_equal(head->number, ++owner->numbers[owner->shard]);
            return owner->batch;
        }
    }
}

const gbc_batch *owner_next_of(test_owner *owner, gbc_action action)
{
    for (;;) {
        const gbc_batch *batch = owner_next(owner);
        for (uint32_t run = 0; run < batch->run_count; run++) {
            if (batch->runs[run].action == action) {
                owner->run = &batch->runs[run];
                return batch;
            }
        }
    }
}

void owner_send(test_owner *owner, const char *subject, gbc_writer *writer)
{
    assert_ok(gbc_publish(owner->cluster, subject, NULL, writer->bytes, writer->size_bytes));
    gbc_writer_free(writer);
}

void owner_reply(test_owner *owner, uint64_t number, gbc_actor_reply reply)
{
    const gbc_batch_head *head = &owner->batch->head;
    assert_true(gbc_is_inbox(owner->cluster, head->inbox));
    gbc_writer writer = {0};
    gbc_replies_begin(&writer,
                      &(gbc_replies_head){owner->shard, owner->epoch, head->sender, number});
    gbc_put_reply(&writer, &reply);
    owner_send(owner, head->inbox, &writer);
}
