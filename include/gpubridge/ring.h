/* Rings: long-lived kernels that each host many actors of one type. actor.h talks to the actors. */
#ifndef GPUBRIDGE_RING_H
#define GPUBRIDGE_RING_H

#include <gpubridge/handler.h>
#include <gpubridge/tenant.h>

GB_BEGIN_C

typedef struct gb_ring gb_ring;

typedef enum gb_ring_mode {
    GB_RING_MODE_DEFAULT = 0, /* the policy's, which is by default resident where that can be had */
    GB_RING_MODE_RESIDENT = 1, /* the kernel polls: no driver call for a message */
    GB_RING_MODE_BATCHED = 2   /* one dispatch handles all that is waiting */
} gb_ring_mode;

enum gb_ring_flags {
    /* A message to an unknown ID spawns that actor, in the default state. */
    GB_RING_SPAWN_ON_MESSAGE = 1U << 0,
    /* The ring has only some of its type's actors, so the host delivers what handlers send by
     * gb_tell: each such message is a GB_RESULT_TELL. Those to all, to the next or by key are dead
     * letters. Ports work as ever. */
    GB_RING_DIVERT_TELLS = 1U << 1
};

/* Something that was accepted, and then could not be delivered. */
typedef struct gb_dead_letter {
    uint32_t struct_size;
    /* GB_ERROR_NOT_FOUND: no such actor, kind or port. _INVALID_ARGUMENT: the wrong size. _LIMIT:
     * past the most actors, the most sends or the spill limit. _CANCELLED: a ring was destroyed.
     * _UNSUPPORTED: a route that GB_RING_DIVERT_TELLS rules out. */
    gb_status reason;
    const char *explanation;
    bool has_sender; /* a handler sent it, and not the host */
    bool is_record;  /* it was emitted, and `target` is its tag */
    int32_t port;    /* that it was sent to, or -1 */
    gb_kind kind;
    uint64_t sender;
    uint64_t target; /* the ID or the key */
    const void *bytes;
    size_t size_bytes; /* 0 for a send past the most, which there was no room to keep */
} gb_dead_letter;

/* It is called as an event's callback is, and `letter` lasts for the call. */
typedef void (*gb_dead_letter_function)(void *user, const gb_dead_letter *letter);

typedef struct gb_ring_desc {
    uint32_t struct_size;
    uint32_t flags;     /* gb_ring_flags */
    const char *type;   /* its ID */
    const char *device; /* a selector, which holds after a fault too. NULL or "auto": by policy */

    const void *default_state; /* copied. NULL: zeros */
    size_t default_state_bytes;

    /* What handlers read through gb_bound. The ring keeps them until it is destroyed. Work that
     * writes one takes its turn between leases, and messages sent after that work see its result.
     */
    gb_buffer *const *buffers;
    size_t buffer_count;

    /* Releases an actor that has had no message but ticks for this long, or up to half as long
     * again. 0: never. `on_expire` may name a handler with no message, to run first. */
    uint64_t expire_after_ns;
    const char *on_expire;

    /* NULL: dead letters are logged, as warnings. */
    gb_dead_letter_function dead_letter;
    void *dead_letter_user;

    /* 0: the policy's, under `rings`. */
    gb_ring_mode mode;
    uint32_t queue_capacity;
    uint32_t grid_size;
    uint32_t block_size;
    uint32_t batch_size;
    uint64_t batch_delay_ns;
    uint64_t idle_time_ns;
    uint64_t lease_ns;
    uint64_t max_actors;

    /* Whose time its handlers use, and whose quota its device memory counts toward. They are as for
     * a launch, and stay with the ring wherever it goes. A snapshot has neither. */
    gb_priority priority;
    const char *tenant;
} gb_ring_desc;

/* Places a ring and compiles its type there, so it blocks. It starts with no actors. */
GB_API gb_status gb_ring_create(gb_runtime *runtime, const gb_ring_desc *desc, gb_ring **ring);

/* Handles what the host has sent, then stops and frees the ring. Messages still on their way
 * between actors become dead letters, and no callback of the ring's fires afterwards. No other
 * thread may be using it. GB_ERROR_TIMEOUT if a handler has not returned after `rings.stall_time`:
 * the handle is gone all the same, and what that handler can reach is never freed. The ring's own
 * handlers and callbacks get GB_ERROR_BUSY. Dead letters that GB_RUNTIME_HOLD_CALLBACKS has held
 * are delivered on this thread. NULL is ignored. */
GB_API gb_status gb_ring_destroy(gb_ring *ring);

/* The kind of the handler with that name. */
GB_API gb_status gb_ring_find_kind(const gb_ring *ring, const char *name, gb_kind *kind);

/* Waits until every message has been handled, along with all that those led to, here and in the
 * rings that this one's ports lead to. Their replies and records are then ready to drain. Ticks
 * pause meanwhile. GB_NOT_READY if the time runs out; a ring whose queues are empty is given at
 * least 20 ms. With GB_WAIT_FOREVER, a ring that has stalled gives GB_ERROR_TIMEOUT. */
GB_API gb_status gb_ring_settle(gb_ring *ring, uint64_t timeout_ns);

/* Sends every actor this message once a period, in place of any earlier tick. A tick is skipped
 * while the last one is still being handled. A period of 0 ends the ticks. */
GB_API gb_status gb_ring_set_tick(gb_ring *ring, uint64_t period_ns, gb_kind kind,
                                  const void *message, size_t size_bytes);

/* What handlers send to `port` goes to `target`, a ring of the same runtime, as messages of its
 * `kind`. A NULL target disconnects the port, and so does the target's destruction. From now on the
 * two roll back together after a fault, so if either is off the CPU this waits for a checkpoint. */
GB_API gb_status gb_ring_connect(gb_ring *ring, uint32_t port, gb_ring *target, gb_kind kind);

typedef enum gb_result_kind {
    GB_RESULT_REPLY = 1,  /* to an asynchronous ask */
    GB_RESULT_RECORD = 2, /* from gb_emit */
    /* With GB_RING_DIVERT_TELLS: `actor` told the ID `tag` a message whose kind is `code`. */
    GB_RESULT_TELL = 3
} gb_result_kind;

typedef struct gb_result {
    uint32_t struct_size;
    gb_result_kind kind;
    gb_status status; /* the ask's, as gb_actor_ask would give it */
    int32_t code;     /* with GB_ERROR_HANDLER: what the handler gave gb_refuse */
    uint64_t actor;
    uint64_t tag;      /* the ask's, or the record's */
    const void *bytes; /* aligned to 8 bytes; none after a failure */
    size_t size_bytes;
} gb_result;

/* `result` lasts for the call, which may use the ring but not drain or destroy it. */
typedef void (*gb_result_function)(void *user, const gb_result *result);

/* Calls `visit` on this thread for the results that are ready, `most` at most, each actor's in
 * order. If there is none it waits for one, and gives GB_NOT_READY when the time runs out; with a
 * timeout of 0 it never blocks. posix.h has a descriptor that says when to call it. */
GB_API gb_status gb_ring_drain(gb_ring *ring, gb_result_function visit, void *user, size_t most,
                               uint64_t timeout_ns);

/* Takes the ring, with its actors and messages, to the best device that `selector` matches. Senders
 * go on while its type compiles there, and then find the queues full until it has arrived. After a
 * failure it is where it was. `selector` takes the place of the one that the ring was made with. */
GB_API gb_status gb_ring_move(gb_ring *ring, const char *selector);

/* Writes the actors, as they are after the host's earlier messages, with the messages that are on
 * their way between them. The file is replaced whole or not at all. `schema` is the caller's own
 * version of its state and messages. */
GB_API gb_status gb_ring_save(gb_ring *ring, const char *path, uint32_t schema);

/* Loads a snapshot, on any backend. GB_ERROR_ALREADY_EXISTS if the ring has actors,
 * GB_ERROR_DAMAGED if the file is no whole snapshot, and GB_ERROR_MISMATCH if it has another type,
 * state size or `schema`. After any failure the ring is as it was. */
GB_API gb_status gb_ring_restore(gb_ring *ring, const char *path, uint32_t schema);

/* Counts are since the ring was made, and exact once it has settled. */
typedef struct gb_ring_stats {
    uint32_t struct_size;
    gb_ring_mode mode;
    gb_device *device;
    uint32_t grid_size;
    uint32_t block_size;
    uint32_t queue_capacity;
    uint32_t state_bytes;
    bool is_awake;   /* its kernel or threads are running */
    bool is_stalled; /* a handler has been running for longer than `rings.stall_time` */
    uint64_t actors;
    uint64_t queued;      /* messages from the host that are yet to be handled */
    uint64_t handled;     /* calls of handlers */
    uint64_t refused;     /* of those, how many called gb_refuse */
    uint64_t actor_sends; /* from handlers, within the ring; a broadcast is one */
    uint64_t spilled;     /* of those, how many found a queue full and waited on the host */
    uint64_t carried;     /* through ports */
    uint64_t emitted;
    uint64_t dead_letters;
    uint64_t timeouts; /* asks that were given up */
    uint64_t expired;
    uint64_t launches; /* leases of a resident ring, or dispatches of a batched one */
    uint64_t moves;
    uint64_t memory_bytes;     /* all that it holds, on the host and the device, but the next two */
    uint64_t checkpoint_bytes; /* the host's copy of its actors, from which it can be rebuilt */
    uint64_t journal_bytes;    /* what has been sent since, to it and the rings joined to it */
    uint64_t checkpoints;
    uint64_t recoveries; /* from a checkpoint. The counts of handlers' work go back with it */
    uint64_t max_actors;
    /* How many messages it can handle between drains, whatever records and tells they lead to. */
    uint64_t messages_per_drain;
    uint64_t results_lost; /* records and tells that found no room, and are dead letters */
} gb_ring_stats;

/* A snapshot of the ring's counts. It never waits for the ring. */
GB_API gb_status gb_ring_get_stats(gb_ring *ring, gb_ring_stats *stats);

GB_END_C

#endif
