/* A client of the worker "w" whose every message the test makes itself. */
#ifndef TESTS_CLUSTER_SERVE_PEER_H
#define TESTS_CLUSTER_SERVE_PEER_H

#include "cluster/serve/steps.h"
#include "cluster/support/server.h"
#include "link/cluster.h"

typedef struct peer {
    gb_cluster *cluster;
    gbc_subject inbox;
    natsSubscription *subscription;
    gbc_subject control;
    gbc_subject session;
    gbc_session_token token;
    gbc_opened terms;
    uint64_t sent;
    gbc_writer message;                   /* the last one written */
    natsMsg *answer;                      /* the last one received */
    gbc_outcome outcomes[GBC_MOST_STEPS]; /* of the last reply */
    uint32_t outcome_count;
} peer;

/* libnats can fault if a subscription is destroyed while a message for it is being read. */
void end_subscription(gb_cluster *cluster, natsSubscription *subscription);

/* With no session yet. */
peer *peer_create(gb_cluster *cluster);

/* Closes its session, and does not wait for that. */
void peer_destroy(peer *self);

/* Sends `message`, with the peer's inbox for an answer. */
void peer_send(peer *self, const gbc_subject *subject);

/* Each waits for the next message. A refusal becomes the status and the sentence. */
gb_status peer_receive(peer *self, const void **bytes, size_t *size_bytes);
gb_status peer_refusal(peer *self);
gb_status peer_open(peer *self, uint64_t run, uint32_t most_message_bytes);

/* The heartbeat goes to the session alone, and the next message must be its pulse. */
gbc_pulse peer_pulse(peer *self, uint64_t awaited);

/* Sends the next request, in that slot, and gives its number. */
uint64_t peer_start(peer *self, uint8_t slot, const gbc_step *const *steps);

/* The next message must be that request's reply. Gives its first failure. */
gb_status peer_finish(peer *self, uint64_t number);
#define ANY_REQUEST 0

#define peer_run(self, ...) peer_finish(self, peer_start(self, 0, STEPS(__VA_ARGS__)))

/* What the last reply's last step downloaded. */
static inline const void *peer_bytes(const peer *self)
{
    return self->outcomes[self->outcome_count - 1].bytes;
}

#endif
