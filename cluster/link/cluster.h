/* The connection to NATS, which all else of a cluster shares.
 *
 * A cluster's subjects start with "gb.NAME.", and its replies come under "gb.NAME.inbox.CLIENT.".
 * Publishing writes to the socket on the calling thread. */
#ifndef CLUSTER_LINK_CLUSTER_H
#define CLUSTER_LINK_CLUSTER_H

#include "common/names.h"
#include "common/os.h"

#include <nats/nats.h>

#include <stdatomic.h>

typedef struct gbc_roster gbc_roster;

enum { GBC_LEAST_MAX_PAYLOAD_BYTES = 4096, GBC_BUCKETS_SEEN = 4 };

struct gb_cluster {
    atomic_uint references;
    gbc_name name;
    gbc_name client;
    uint32_t replicas;
    uint64_t timeout_ns;
    natsConnection *connection;
    char *credentials_path; /* for reconnections, or NULL */
    jsCtx *streams;
    gbc_roster *roster;
    struct gbc_subscription *_Atomic retired; /* a stack, which is only ever taken whole */

    /* Rises each time the connection comes back. Messages may have been lost just before. */
    atomic_uint reconnections;
    _Atomic uint64_t connected_at_ns;
    /* What the copies of all sessions have unanswered. It orders nothing. */
    atomic_size_t window_bytes;
    /* Those that were lost with launches in flight. */
    _Atomic uint64_t interrupted_sessions;
    /* When JetStream last failed this node while the server was there, as in an election. */
    _Atomic uint64_t troubled_at_ns;

    /* Hashes of buckets that have been found written since the last reconnection. */
    _Atomic uint64_t buckets_seen[GBC_BUCKETS_SEEN];

    /* Copies, since libnats holds the connection's lock all through an attempt to reconnect. */
    atomic_size_t max_payload_bytes;
    atomic_bool is_connected;
    atomic_bool is_reconnecting; /* any call into libnats may then wait for several timeouts */
    atomic_bool is_closing;      /* by this node's wish */
    atomic_bool has_elections;   /* a bucket has been found to have several replicas */

    gbc_monitor monitor; /* guards the rest, and calls of `log` */
    gb_log_function log;
    void *log_user;
    gb_log_level log_level;
    bool is_closed;      /* libnats has made its last callback */
    char complaint[256]; /* why, or else what the server's permissions last refused */
};

/* The connection alone, with no roster. Open it on a thread that takes no signals. */
gb_status gbc_connection_open(gb_cluster *cluster, const gb_cluster_desc *desc);
void gbc_connection_close(gb_cluster *cluster);

/* gb_cluster_release undoes it, and may not be called from a subscription's callback. */
gb_cluster *gbc_cluster_retain(gb_cluster *cluster);

bool gbc_is_connected(gb_cluster *cluster);

/* Comes before a request, to wait out a reconnection for that long and no longer. */
gb_status gbc_await_connection(gb_cluster *cluster, uint64_t timeout_ns);

/* Over TLS a write to a broken socket raises SIGPIPE. So a call into libnats that may write, on
 * what may be an application's thread, goes in this. It gives the call's status, and does not nest.
 */
#define GBC_SHIELDED(call) (gbc_shield_raise(), gbc_shield_lower(call))
void gbc_shield_raise(void);
natsStatus gbc_shield_lower(natsStatus status);

/* For something that is being set up, which an election among the servers should not fail. */
typedef struct gbc_retries {
    gb_cluster *cluster;
    uint64_t deadline_ns;
} gbc_retries;

gbc_retries gbc_retries_begin(gb_cluster *cluster);

/* Whether to try again after `*status`, in which case it has paused. A request that the server's
 * permissions refuse only times out, so this puts that right in `*status` and the sentence. */
bool gbc_should_retry(const gbc_retries *retries, gb_status *status);

void gbc_log(gb_cluster *cluster, gb_log_level level, const char *format, ...) GB_PRINTF(3);

/* Sets the sentence "cannot `what`: ..." for a libnats call that has just failed on this thread.
 * What may pass, such as no answer, is GB_ERROR_TRANSIENT. */
gb_status gbc_nats_fail(natsStatus status, const char *what);

/* "gb.NAME." and the rest, which is made of names, tokens and numbers. */
gbc_subject gbc_subject_of(const gb_cluster *cluster, const char *format, ...) GB_PRINTF(2);

/* The name of one of the cluster's streams or buckets: "gb-NAME-`what`". */
gbc_subject gbc_stream_name(const gb_cluster *cluster, const char *what);

/* A subject for replies that nobody can guess. */
gbc_subject gbc_new_inbox(const gb_cluster *cluster);

/* Whether a subject that came from the network is one to reply to. A worker may publish where its
 * clients may not, so it must not do that for them. NULL is not. */
bool gbc_is_inbox(const gb_cluster *cluster, const char *subject);

/* The most bytes in one message, less room for headers. */
size_t gbc_most_payload_bytes(gb_cluster *cluster);

/* `reply` may be NULL. During a reconnection this succeeds, and the message is lost. */
gb_status gbc_publish(gb_cluster *cluster, const char *subject, const char *reply,
                      const void *bytes, size_t size_bytes);

/* A timeout as libnats takes it: at least 1, and not forever. */
int64_t gbc_milliseconds(uint64_t timeout_ns);

#endif
