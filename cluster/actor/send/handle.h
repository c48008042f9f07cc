/* A client's handle on the actors of one type.
 *
 * Messages for a shard gather in its lane's draft. That is sealed into a batch when it is full, or
 * else once the lane's earlier batches are in the log: at once if somebody waits for it, and
 * otherwise in the keeper's next round. The functions here want the handle locked, unless they say
 * otherwise. */
#ifndef CLUSTER_ACTOR_SEND_HANDLE_H
#define CLUSTER_ACTOR_SEND_HANDLE_H

#include "actor/send/publisher.h"
#include "link/subscription.h"

#include <sys/queue.h>

/* What one handle holds of messages that are not in the log, and for replies that are awaited or
 * are yet to be given to their callbacks. */
#define GBC_MOST_QUEUED_BYTES ((size_t)16 << 20)
#define GBC_MOST_AWAITED_BYTES ((size_t)8 << 20)

/* A call that waits for its replies. */
typedef struct gbc_caller {
    uint8_t *replies; /* these three may be NULL */
    gb_status *statuses;
    int32_t *code;
    size_t awaited;
    gb_status status; /* these three: of the failure with the lowest place */
    size_t failed_place;
    char sentence[768];
    gbc_monitor monitor; /* guards `is_answered`, so that a reply wakes just its own caller */
    bool is_answered;
} gbc_caller;

/* A result on its way to a callback. It is made with its ask, so that it cannot fail to be. */
typedef struct gbc_notice {
    STAILQ_ENTRY(gbc_notice) link;
    gb_result_function on_reply;
    void *user;
    gb_result result;
    char *sentence;
    size_t room_bytes;
    uint64_t bytes[];
} gbc_notice;

typedef struct gbc_ask {
    uint32_t index; /* in its batch */
    uint32_t reply_bytes;
    uint64_t actor;
    gbc_caller *caller; /* one of these two, until it is answered */
    gbc_notice *notice;
    size_t place;         /* among the caller's */
    uint64_t deadline_ns; /* of a notice */
} gbc_ask;

/* A batch, from its first message until it is in the log and has no ask left to answer. */
typedef struct gbc_bundle {
    TAILQ_ENTRY(gbc_bundle) in_lane;
    TAILQ_ENTRY(gbc_bundle) in_unlogged;
    struct gbc_lane *lane;
    uint64_t ordinal; /* among all of the handle's */
    uint64_t number;
    uint32_t message_count;
    size_t queued_bytes;
    bool is_logged;
    gbc_writer asks; /* of gbc_ask, by index */
    uint32_t awaited;
    uint64_t deadline_ns; /* no ask's is earlier */
} gbc_bundle;

typedef struct gbc_lane {
    gb_cluster_actors *actors;
    gbc_draft draft;
    gbc_bundle *filling; /* the draft's, or NULL */
    bool is_urgent;      /* somebody waits for the draft */
    bool is_hurried;     /* it is in the handle's list of that name */
    SLIST_ENTRY(gbc_lane) in_hurried;
    uint32_t posted; /* batches that the publisher has */
    uint64_t numbers;
    TAILQ_HEAD(, gbc_bundle) bundles; /* by number */
    uint64_t epoch;                   /* the highest that has replied */
    uint64_t watched;                 /* the oldest batch with replies to come, when last seen */
    uint64_t recall_at_ns;
    uint64_t recall_gap_ns;
} gbc_lane;

typedef struct gbc_version {
    gbc_type *type;
    struct gbc_version *older;
} gbc_version;

typedef struct gbc_listener gbc_listener;

struct gb_cluster_actors {
    gb_cluster *cluster;
    _Atomic(gbc_version *) version; /* written under the lock, and read without */
    uint64_t sender;
    gbc_subject inbox;
    uint32_t shard_count;
    gbc_publisher *publisher;
    gbc_subscription *replies;
    pthread_t keeper;
    pthread_t notifier;
    bool has_keeper;

    pthread_mutex_t calling;     /* is held through a callback */
    pthread_mutex_t subscribing; /* guards `listener` */
    gbc_listener *listener;

    gbc_monitor alarm; /* guards `is_alarmed`, which wakes the keeper */
    bool is_alarmed;

    gbc_monitor notices_monitor; /* guards these two */
    STAILQ_HEAD(, gbc_notice) notices;
    bool has_last_notice;

    /* Guards the rest, and comes before the two monitors above, a caller's and the publisher's. It
     * changes when there is more room or a batch is logged. */
    gbc_monitor monitor;
    gbc_lane *lanes;
    SLIST_HEAD(, gbc_lane) hurried;    /* those that gbc_outbox_hurry is to look at */
    TAILQ_HEAD(, gbc_bundle) unlogged; /* by ordinal */
    uint64_t ordinals;
    size_t most_draft_bytes;
    size_t awaited_bytes;
    size_t drafts;       /* that have something in them */
    uint64_t wake_at_ns; /* the keeper's next round is no later */
    uint64_t seal_at_ns; /* drafts that nobody waits for stay until then */
    bool has_notifier;
    bool is_notifying;
    bool is_closed;
    gb_status failure; /* of a batch that may not have taken effect */
    char failure_sentence[256];
    gb_cluster_actors_stats stats;
};

static inline const gbc_type *gbc_type_of(gb_cluster_actors *actors)
{
    return atomic_load(&actors->version)->type;
}

/* ---- wait.c, with or without the lock ---- */

/* A call's time. The clock is first read when it has to wait. */
typedef struct gbc_patience {
    uint64_t timeout_ns;
    uint64_t deadline_ns;
    uint64_t poll_at_ns;
} gbc_patience;

/* gbc_wait_until, which also gives false once the thread's interrupt has given true. */
bool gbc_wait_patiently(gbc_monitor *monitor, gbc_patience *patience);

/* ---- outbox.c ---- */

typedef struct gbc_message {
    gbc_action action;
    gb_kind kind;
    uint64_t id;
    const void *bytes;
    uint32_t size_bytes;
} gbc_message;

/* Queues a message, whether or not there is room. It is then the last of the lane's `filling`. */
gb_status gbc_outbox_add(gbc_lane *lane, const gbc_message *message);

/* The first marks a draft as waited for, and the second sends those of them that can go. */
void gbc_lane_urge(gbc_lane *lane);
void gbc_outbox_hurry(gb_cluster_actors *actors);
void gbc_outbox_hurry_all(gb_cluster_actors *actors);

/* The keeper's part. It gives when it is next needed. */
uint64_t gbc_outbox_keep(gb_cluster_actors *actors, uint64_t now_ns);

/* Frees it if nothing is left to happen to it. */
void gbc_bundle_check(gbc_bundle *bundle);

/* Once the publisher has stopped, and the asks have been ended. */
void gbc_outbox_clear(gb_cluster_actors *actors);

/* ---- asks.c ---- */

static inline size_t gbc_ask_room_bytes(uint32_t reply_bytes)
{
    return sizeof(gbc_ask) + sizeof(gbc_notice) + reply_bytes;
}

/* gbc_outbox_add for a message with a reply. */
gb_status gbc_asks_add(gbc_lane *lane, const gbc_message *message, const gbc_ask *ask);

/* The replies' gbc_message_function, which takes the lock. */
void gbc_asks_take_replies(void *user, natsMsg *message);

void gbc_asks_fail_bundle(gbc_bundle *bundle, gb_status status, const char *words);

/* Ends a caller's asks with GB_ERROR_TIMEOUT, or with NULL all asks with GB_ERROR_CANCELLED. */
void gbc_asks_give_up(gb_cluster_actors *actors, const gbc_caller *caller);

void gbc_caller_fail(gbc_caller *caller, size_t place, gb_status status, const char *words);

/* As gbc_outbox_keep. `has_reconnected` says that replies may have been lost just now. */
uint64_t gbc_asks_keep(gb_cluster_actors *actors, uint64_t now_ns, bool has_reconnected);

/* ---- keeper.c ---- */

void *gbc_keeper_run(void *user);
void gbc_keeper_wake_by(gb_cluster_actors *actors, uint64_t when_ns);

/* ---- callbacks.c ---- */

gb_status gbc_notifier_start(gb_cluster_actors *actors); /* unless it has been */
void gbc_notify(gb_cluster_actors *actors, gbc_notice *notice);

/* These are called without the lock. The first delivers what is left. */
void gbc_notifier_stop(gb_cluster_actors *actors);
void gbc_listener_stop(gb_cluster_actors *actors);

/* GB_ERROR_BUSY in one of the handle's callbacks. It needs no lock. */
gb_status gbc_check_may_wait(const gb_cluster_actors *actors);

/* ---- actors.c, without the lock ---- */

/* Every public function starts with it. */
gb_status gbc_check_handle(const gb_cluster_actors *actors);

/* Adds to a timeout's sentence what is holding batches up, if that is known. */
gb_status gbc_add_trouble(gb_cluster_actors *actors, gb_status status);

#endif
