/* A host's state, and what the files of this folder do for each other.
 *
 * Entries take effect in rounds. A round has at most one entry of each shard, and ends with the
 * ring at rest. So whatever an actor sends belongs to its shard's entry, on any device. */
#ifndef CLUSTER_ACTOR_HOST_PARTS_H
#define CLUSTER_ACTOR_HOST_PARTS_H

#include "actor/host/host.h"
#include "actor/host/ids.h"
#include "actor/host/senders.h"

#include <gpubridge/actor.h>
#include <gpubridge/actor_batch.h>

#include <stdatomic.h>

/* A shard numbers a batch of tells by the position of their cause, above these bits for its part.
 */
#define GBC_PART_BITS 20

#define GBC_NO_KIND UINT32_MAX

/* The place for one reply. Room for its bytes follows, up to a multiple of 8. */
typedef struct gbc_reply_place {
    uint32_t index;
    uint32_t room_bytes;
    gb_status status;
    int32_t code;
} gbc_reply_place;

/* A tell or a record from a handler. Its bytes follow likewise. */
typedef struct gbc_sent {
    uint64_t actor;
    uint64_t target; /* an ID, or a tag */
    gb_kind kind;    /* the cluster's; GBC_NO_KIND for a record */
    uint32_t size_bytes;
} gbc_sent;

static inline size_t gbc_padded(size_t size_bytes)
{
    return (size_bytes + 7) / 8 * 8;
}

/* An entry that is taking effect. */
typedef struct gbc_job {
    gbc_log_entry *entry;
    gbc_batch *batch;
    gbc_writer answers;
    gbc_writer sent;
    size_t sent_count;
} gbc_job;

typedef struct gbc_held_shard {
    bool is_held;
    uint64_t epoch;
    uint64_t position;
    uint64_t warned_position; /* of an entry that is held up */
    gbc_senders senders;
    gbc_id_set ids; /* of its actors, and of those that have gone since the last checkpoint */
    gbc_job job;
    size_t next_entry; /* during gbc_host_apply: an index, or SIZE_MAX */
} gbc_held_shard;

/* A handler in the type's record. */
typedef struct gbc_host_handler {
    gb_kind local_kind; /* or GBC_NO_KIND */
    uint32_t message_bytes;
    uint32_t reply_bytes;
} gbc_host_handler;

struct gbc_host {
    gb_runtime *runtime;
    gb_ring *ring;
    gbc_output_function output;
    void *user;

    char type[GB_MAX_ID_LENGTH + 1];
    uint32_t schema;
    uint32_t state_bytes;
    uint32_t shard_count;
    uint32_t handler_count;
    gbc_host_handler handlers[GB_MAX_HANDLERS];
    gb_kind cluster_kinds[GB_MAX_HANDLERS]; /* by the runtime's kinds */

    gb_ring_stats stats; /* as of the ring's last rest */
    uint64_t fed;        /* messages that the ring has taken */
    uint64_t fed_at_rest;
    bool has_lost_result;

    gbc_writer message; /* these three are scratch */
    gbc_writer replies;
    gbc_draft draft;

    atomic_bool is_cancelled;
    gb_status failure;
    char reason[1024];

    gbc_held_shard shards[];
};

/* ---- host.c ---- */

/* Unless `status` is GB_OK, the host has failed for good, with the thread's sentence. */
gb_status gbc_host_fail(gbc_host *host, gb_status status);

/* ---- admit.c ---- */

typedef enum gbc_verdict {
    GBC_ADMITTED, /* the shard's job has it */
    GBC_PASSED,   /* it was a repeat or was skipped, and the shard is past it */
    GBC_DEFERRED, /* it needs a round of its own */
    GBC_HELD_UP   /* its status says why */
} gbc_verdict;

/* What the round's jobs so far may take. */
typedef struct gbc_round_load {
    size_t job_count;
    uint64_t births;
    uint64_t reply_bytes;
} gbc_round_load;

/* The ring is at rest. A failure is the host's. */
gb_status gbc_host_admit(gbc_host *host, gbc_log_entry *entry, gbc_round_load *load,
                         gbc_verdict *verdict);

/* ---- feed.c. A failure is the host's ---- */

gb_status gbc_host_feed(gbc_host *host, gbc_held_shard *shard);

/* Waits for all that was fed, gives its results to their jobs, and checks that nothing is lost. */
gb_status gbc_host_rest(gbc_host *host);

/* ---- outputs.c. A failure is the host's ---- */

void gbc_host_warn(gbc_host *host, const gbc_log_entry *entry, const char *what,
                   const char *reason);

/* Fails all that a batch asks. A new one's sender has been noted, and can recall this. */
gb_status gbc_host_refuse(gbc_host *host, const gbc_log_entry *entry, const gbc_batch_head *head,
                          gb_status status, const char *reason, bool is_new);

/* Gives out all that a finished job has led to. Its sender has been noted. */
gb_status gbc_host_give_out(gbc_host *host, gbc_held_shard *shard);

#endif
