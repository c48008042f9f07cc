/* The client's end of a session with one worker (launch/protocol.h).
 *
 * A small errand is sent by the thread that starts it. The session's own thread, its keeper, sends
 * all else: long copies, what had to wait, what was lost, and heartbeats. Replies are taken on the
 * subscription's thread. */
#ifndef CLUSTER_LAUNCH_CLIENT_SESSION_H
#define CLUSTER_LAUNCH_CLIENT_SESSION_H

#include "launch/client/errand.h"
#include "launch/client/mirror.h"
#include "launch/client/window.h"
#include "link/subscription.h"

/* Past this for a whole connection, each session has one small chunk. A server drops a connection
 * for which it holds 64 MiB. */
#define GBC_SHARED_WINDOW_BYTES ((size_t)24 << 20)
#define GBC_MOST_RIDER_BYTES ((size_t)64 << 10)

/* What to do with one step's outcome. */
typedef struct gbc_receipt {
    gbc_errand *errand; /* NULL for a rider */
    gbc_part part;      /* with only this step's share of a copy */
} gbc_receipt;

typedef struct gbc_slot {
    uint64_t number;
    uint64_t sent_at_ns; /* 0 unless its round trip is a measure of the latency or of the line */
    size_t window_bytes; /* its share of the session's */
    gbc_writer request;
    gbc_writer receipts; /* an array of gbc_receipt */
} gbc_slot;

typedef struct gbc_handle_set {
    uint64_t taken[GBC_MOST_HANDLES / 64];
} gbc_handle_set;

/* What a session has seen of its worker. */
typedef struct gbc_session_figures {
    bool is_lost;
    uint64_t latency_ns; /* these two: 0 until there is a measure */
    uint64_t bytes_per_second;
    uint64_t launches; /* sent and not answered */
} gbc_session_figures;

typedef struct gbc_session {
    gb_cluster *cluster;
    uint64_t run;
    uint64_t most_silence_ns;
    gbc_session_token token;
    gbc_subject inbox;
    gbc_subject control;
    gbc_subscription *replies;
    pthread_t keeper;
    bool has_keeper;
    gbc_name worker;

    /* These are set once, as the worker's answer to the opening comes. */
    gbc_subject subject;
    gbc_opened terms;

    _Atomic uint64_t allocated_bytes; /* it orders nothing */

    /* The keeper sleeps apart from those who wait for errands, or each reply would wake it. */
    gbc_monitor bell; /* guards `has_rung`, and is taken after `monitor` */
    bool has_rung;

    gbc_monitor monitor; /* guards the rest, and every touch of an errand's host memory */
    bool is_open;
    bool is_dozing; /* the keeper has seen nothing awaited, and sleeps until the next heartbeat */
    gb_status loss; /* once it is set, no errand is touched again */
    char loss_sentence[1024];
    uint64_t heard;     /* counts what has come from the worker */
    uint64_t outlived;  /* the cluster's `interrupted_sessions`, when something last came */
    bool is_challenged; /* a thread waits for anything at all to come */
    gbc_session_figures figures;
    gbc_handle_set buffers;
    gbc_handle_set kernels;

    gbc_errand *unsent; /* in the order in which they were started */
    /* Steps that count as done, and go ahead of all else in the next request. */
    gbc_errand riders;
    bool are_riders_due; /* they are not to wait for one */
    /* One thread at a time numbers and publishes requests, which it does unlocked. Only that one
     * changes a slot's `request`. */
    bool has_sender;
    uint64_t numbered;
    uint64_t published;
    uint64_t awaited_slots;
    uint64_t missed_slots; /* of those, the ones to send again */
    size_t window_bytes;   /* that are used, of `window_limit_bytes` */
    size_t window_limit_bytes;
    gbc_slot slots[GBC_SLOTS];
    gbc_mirror mirror;
} gbc_session;

/* ---- session.c: none of these is called with the lock held, unless it says so ---- */

/* It can be lost from then on, and is destroyed whether or not it opens. It is also lost if a
 * worker that keeps its lease says nothing for `most_silence_ns`. */
gb_status gbc_session_create(gb_cluster *cluster, const gbc_name *worker, uint64_t run,
                             uint64_t most_silence_ns, gbc_session **session);
gb_status gbc_session_open(gbc_session *session);
void gbc_session_destroy(gbc_session *session);

/* With the lock held. `status` is a class of loss, and the first stays. */
void gbc_session_lose(gbc_session *session, gb_status status, const char *format, ...) GB_PRINTF(3);
/* With the lock held: the loss and its sentence, if there is one. */
gb_status gbc_session_check(const gbc_session *session);

/* With the lock held, which it may let go. As gbc_session_check, but if another session has been
 * lost with launches in flight, it first waits to hear from this worker. The runtime suspects a
 * launch that two workers have died with, so that must not be sent to one that went together with
 * the first. */
gb_status gbc_session_check_alive(gbc_session *session);

/* GB_NOT_READY if the time runs out, and GB_OK if the errand has ended, with failures or without.
 */
gb_status gbc_session_wait(gbc_session *session, const gbc_errand *errand, uint64_t timeout_ns);

/* Runs one step, and gives its outcome. */
gb_status gbc_session_call(gbc_session *session, const gbc_step *step);

/* ---- sending.c, with the lock held ---- */

/* The errand stays where it is until it has ended or the session is lost. It may unlock. */
void gbc_session_start(gbc_session *session, gbc_errand *errand);

/* Whether the step can be a rider with no great use of memory. */
bool gbc_session_can_carry(const gbc_session *session, const gbc_step *step);
/* If the worker fails a rider, there is nobody to tell, and the session is lost. */
void gbc_session_add_rider(gbc_session *session, const gbc_step *step, bool is_due);

/* Sends one request if there is one to send and room for it, and says whether it did. It unlocks.
 */
bool gbc_session_send_next(gbc_session *session);

/* Wakes the keeper if it has such a request to send. */
void gbc_session_hand_over(gbc_session *session);

/* ---- answers.c ---- */

/* For the subscription. */
void gbc_session_hear(void *user, natsMsg *message);

/* ---- keeper.c ---- */

void *gbc_session_keep(void *user);
void gbc_session_ring(gbc_session *session);

#endif
