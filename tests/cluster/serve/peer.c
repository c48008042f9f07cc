/* A client of the worker "w" whose every message the test makes itself. */
#include "cluster/serve/peer.h"

#include <stdlib.h>

peer *peer_create(gb_cluster *cluster)
{
    peer *self = checked_calloc(sizeof *self);
    self->cluster = cluster;
    self->inbox = gbc_new_inbox(cluster);
    self->control = gbc_subject_of(cluster, GBC_LAUNCH_SUBJECT, "w");
    self->token = (gbc_session_token){{gbc_random(), gbc_random()}};
    assert_int_equal(
        natsConnection_SubscribeSync(&self->subscription, cluster->connection, self->inbox.text),
        NATS_OK);
    return self;
}

void end_subscription(gb_cluster *cluster, natsSubscription *subscription)
{
    natsSubscription_Unsubscribe(subscription);
    assert_int_equal(
        natsConnection_FlushTimeout(cluster->connection, gbc_milliseconds(PATIENCE_NS)), NATS_OK);
    natsSubscription_Destroy(subscription);
}

void peer_destroy(peer *self)
{
    gbc_close_write(&self->token, &self->message);
    peer_send(self, &self->control);
    natsMsg_Destroy(self->answer);
    end_subscription(self->cluster, self->subscription);
    gbc_writer_free(&self->message);
    free(self);
}

void peer_send(peer *self, const gbc_subject *subject)
{
    assert_ok(gbc_publish(self->cluster, subject->text, self->inbox.text, self->message.bytes,
                          self->message.size_bytes));
}

gb_status peer_receive(peer *self, const void **bytes, size_t *size_bytes)
{
    natsMsg_Destroy(self->answer);
    self->answer = NULL;
    assert_int_equal(
        natsSubscription_NextMsg(&self->answer, self->subscription, gbc_milliseconds(PATIENCE_NS)),
        NATS_OK);
    *bytes = natsMsg_GetData(self->answer);
    *size_bytes = (size_t)natsMsg_GetDataLength(self->answer);
    gbc_refusal refusal;
    return gbc_refusal_read(*bytes, *size_bytes, &refusal) == GB_OK
               ? gb_fail(refusal.status, "%s", refusal.sentence)
               : GB_OK;
}

gb_status peer_refusal(peer *self)
{
    const void *bytes = NULL;
    size_t size_bytes = 0;
    return peer_receive(self, &bytes, &size_bytes);
}

gb_status peer_open(peer *self, uint64_t run, uint32_t most_message_bytes)
{
    gbc_open_write(&(gbc_open){self->token, run, most_message_bytes}, &self->message);
    peer_send(self, &self->control);
    const void *bytes = NULL;
    size_t size_bytes = 0;
    GBC_TRY(peer_receive(self, &bytes, &size_bytes));
    assert_ok(gbc_opened_read(bytes, size_bytes, &self->terms));
    self->session = gbc_subject_of(self->cluster, GBC_SESSION_SUBJECT, "w", self->terms.channel);
    return GB_OK;
}

gbc_pulse peer_pulse(peer *self, uint64_t awaited)
{
    gbc_heartbeat_write(&(gbc_heartbeat){self->token, self->sent, awaited}, &self->message);
    peer_send(self, &self->session);
    const void *bytes = NULL;
    size_t size_bytes = 0;
    gbc_pulse pulse;
    assert_ok(peer_receive(self, &bytes, &size_bytes));
    assert_ok(gbc_pulse_read(bytes, size_bytes, &pulse));
    return pulse;
}

uint64_t peer_start(peer *self, uint8_t slot, const gbc_step *const *steps)
{
    write_request(&self->token, ++self->sent, slot, steps, &self->message);
    peer_send(self, &self->session);
    return self->sent;
}

gb_status peer_finish(peer *self, uint64_t number)
{
    const void *bytes = NULL;
    size_t size_bytes = 0;
    GBC_TRY(peer_receive(self, &bytes, &size_bytes));
    gbc_reply reply;
    assert_in_range(size_bytes, 1, self->terms.most_message_bytes);
    assert_ok(gbc_reply_read(bytes, size_bytes, &reply));
    assert_true(number == ANY_REQUEST || reply.number == number);
    self->outcome_count = reply.outcome_count;
    gb_status status = GB_OK;
    for (uint32_t index = 0; index < reply.outcome_count; index++) {
        gbc_outcome *outcome = &self->outcomes[index];
        assert_true(gbc_reply_next(&reply, outcome));
        if (outcome->status && !status) {
            status = gb_fail(outcome->status, "%s", outcome->sentence);
        }
    }
    return status;
}
