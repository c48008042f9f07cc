/* The worker's side of remote launches: its sessions, and the messages that are about them. It
 * reaches the network only through a gbc_carrier. */
#ifndef CLUSTER_LAUNCH_SERVER_SERVER_H
#define CLUSTER_LAUNCH_SERVER_SERVER_H

#include "common/os.h"
#include "launch/protocol.h"
#include "launch/server/mover.h"
#include "launch/server/offer.h"

#include <stdatomic.h>

typedef struct gbc_client gbc_client;

/* Any thread may call these. */
typedef struct gbc_carrier {
    void *user;
    /* A message may be lost. */
    void (*send)(void *user, const char *subject, const void *bytes, size_t size_bytes);
    /* Has what comes on the channel given to gbc_client_take, on a thread for that alone. */
    gb_status (*listen)(void *user, uint64_t channel, gbc_client *client, void **listener);
    /* Returns when the last such call has. */
    void (*stop_listening)(void *listener);
    size_t (*most_message_bytes)(void *user);
    /* 0 while messages cannot come. It changes whenever some may have been lost. */
    uint64_t (*connection)(void *user);
    void (*log)(void *user, gb_log_level level, const char *message);
} gbc_carrier;

/* A message that has come. It lasts for the call that takes it. */
typedef struct gbc_letter {
    const void *bytes;
    size_t size_bytes;
    const char *inbox; /* where an answer may go, or NULL */
} gbc_letter;

/* No message of a session is larger, whatever NATS would carry. */
#define GBC_LARGEST_MESSAGE_BYTES ((uint32_t)1 << 20)

typedef struct gbc_server {
    gb_runtime *runtime;
    gbc_carrier carrier;
    gbc_name name;
    uint64_t run;
    gbc_offer offer;
    gbc_mover mover;
    gb_buffer *empty; /* for each argument of no bytes */
    uint64_t memory_bytes;
    uint64_t client_memory_bytes;
    uint32_t max_clients;
    _Atomic uint64_t patience_ns; /* for sessions that open from now on */
    _Atomic uint64_t used_bytes;  /* of `memory_bytes` */

    gbc_monitor monitor; /* guards the rest */
    gbc_client *clients; /* those that are leaving too */
    bool is_draining;
    uint64_t next_warning_ns;
    uint64_t withheld_warnings;
} gbc_server;

/* `desc` has its name and its lease. */
gb_status gbc_server_create(gb_runtime *runtime, const gb_worker_desc *desc, uint64_t run,
                            const gbc_carrier *carrier, gbc_server **server);

/* Ends every session. No call of gbc_server_take may be under way. */
void gbc_server_destroy(gbc_server *server);

/* Handles a message to GBC_LAUNCH_SUBJECT. It never waits for a session's work. */
void gbc_server_take(gbc_server *server, const gbc_letter *letter);

/* Sessions that have yet to give everything back. */
uint32_t gbc_server_count_clients(gbc_server *server);

/* The first refuses sessions from now on, and the second waits until there are none. */
void gbc_server_begin_drain(gbc_server *server);
gb_status gbc_server_finish_drain(gbc_server *server, uint64_t deadline_ns);

/* Tells every client that the process is dying of a fault. It takes no session's lock. */
void gbc_server_report_crash(gbc_server *server, const char *signal_name);

/* ---- For its sessions ---- */

/* Sends `status` with the calling thread's sentence, unless `inbox` is NULL. */
void gbc_server_send_refusal(gbc_server *server, const char *inbox, gb_status status);

/* Logs `what` and the calling thread's sentence, but seldom, since clients can cause it. */
void gbc_server_warn(gbc_server *server, const char *what);

#endif
