/* An engine runs one ring's actors on one device. The ring does all that does not depend on where.
 *
 * Actors are dealt by ID to shards: a thread's share on the CPU, and a work-group's elsewhere. The
 * ring writes records into each shard's inbox, and the engine reports back through outcome.h. */
#ifndef GBI_ACTOR_ENGINE_H
#define GBI_ACTOR_ENGINE_H

#include "actor/image.h"
#include "actor/seat.h"
#include "actor/type/type.h"

#include <gpubridge/ring.h>

#define GBI_MAX_SHARDS GBI_MAX_GRID_SIZE

/* A ring's descriptor over its policy, checked. It never changes. */
typedef struct gbi_ring_settings {
    gbi_scheduler *scheduler;
    const gbi_actor_type *type;
    gbi_owner owner;  /* with a reference */
    gbi_lobby *lobby; /* the ring's, once there is one */
    bool spawns_on_message;
    bool diverts_tells;
    const void *default_state; /* never NULL */
    uint32_t buffer_count;
    gb_buffer *buffers[GB_MAX_BOUND_BUFFERS]; /* the ring's own views */
    gb_ring_mode mode;                        /* GB_RING_MODE_DEFAULT: resident where it can be */
    uint32_t queue_capacity;                  /* of each inbox. For these three, 0: the engine's */
    uint32_t grid_size;
    uint32_t block_size;
    uint32_t batch_size;     /* a batched ring starts once an inbox has this many, */
    uint64_t batch_delay_ns; /* or one has waited this long, or somebody is waiting */
    uint64_t idle_time_ns;
    uint64_t lease_ns;
    uint64_t stall_time_ns;
    uint64_t max_actors;
    uint64_t spill_limit_bytes; /* for each of: spilled mail, carried letters, undrained results */
} gbi_ring_settings;

/* Whether its handlers can send each other mail. */
static inline bool gbi_ring_has_mail(const gbi_ring_settings *settings)
{
    return (settings->type->habits & GBI_HABIT_TELLS) != 0 && !settings->diverts_tells;
}

/* In memory that the engine owns. Its slots start with the tags of the lap before the first. */
typedef struct gbi_inbox {
    uint8_t *slots;
    /* The position of the first record that is still needed. The engine stores it with release, at
     * least when it runs out of work and every quarter of the capacity. */
    const _Atomic uint32_t *head;
} gbi_inbox;

typedef struct gbi_roster {
    uint32_t count;
    const uint64_t *ids;    /* sorted; NULL unless it is needed for GBI_ROUTE_NEXT */
    const uint64_t *points; /* as roster.h has them; NULL unless it is needed for GBI_ROUTE_KEY */
} gbi_roster;

/* Since the engine was made. */
typedef struct gbi_engine_counts {
    bool is_awake;
    bool is_in_flight; /* its device has a launch of the handlers, or had when it failed */
    /* How long it has had work in hand, or a call to a driver, and shown no progress. */
    uint64_t stuck_ns;
    uint64_t handled;
    uint64_t refused;
    uint64_t actor_sends;
    uint64_t spilled;
    uint64_t expired;
    uint64_t launches;
    uint64_t memory_bytes;
} gbi_engine_counts;

typedef struct gbi_engine gbi_engine;

/* None is called with the runtime's lock. */
typedef struct gbi_engine_hooks {
    /* The first five are quick, and any thread may call them at any time before `destroy`. */

    /* A sender has reached the position that gbi_shard_wake_at set. It holds the shard's lock. */
    void (*wake)(gbi_engine *engine, uint32_t shard);
    /* Optional: somebody waits for what the inboxes hold, so a batch should not gather for longer.
     */
    void (*hurry)(gbi_engine *engine);
    /* Optional: a waiting thread offers to report what the shard has finished, to save a hop. */
    void (*help)(gbi_engine *engine, uint32_t shard);
    void (*end_help)(gbi_engine *engine); /* with `help`: that thread is going to sleep */
    void (*count)(gbi_engine *engine, gbi_engine_counts *counts);

    /* The rest may block, and are called one at a time. Each gives up with GB_ERROR_TIMEOUT once
     * the engine has been stuck for the stall time. */

    /* Takes copies of an image's actors and mail, and starts. The engine is new or has been
     * stopped. A stopped one keeps its actors and positions, and gets an image with only mail. It
     * reports no births. `roster` is NULL if the type needs none. After a failure it is as it was.
     */
    gb_status (*start)(gbi_engine *engine, const gbi_image *image, const gbi_roster *roster);
    /* The inboxes are empty, and stay so. Handles the mail that is queued, adding what that sends
     * within the ring to `image` instead of delivering it, and reports all outcomes. After a
     * failure other than a timeout or gbi_ring_fail, it runs on and has lost nothing. */
    gb_status (*stop)(gbi_engine *engine, gbi_image *image);
    /* Adds a stopped engine's actors to `image`. */
    gb_status (*copy_actors)(gbi_engine *engine, gbi_image *image);

    /* A hint that the ring is about to have this many actors, so that it grows once and no further
     * than it must. A failure refuses the spawn. An engine also grows by itself. */
    gb_status (*reserve)(gbi_engine *engine, uint64_t actor_count);
    /* Copies the roster. Handlers that start after it returns use it. An engine without this hook
     * gets no rosters, and calls gbi_ring_pick. */
    gb_status (*set_roster)(gbi_engine *engine, const gbi_roster *roster);

    /* In any state. It reports nothing after it returns, and never again touches the ring. If it is
     * stuck it gives GB_ERROR_TIMEOUT, and leaves what a handler could still reach. */
    gb_status (*destroy)(gbi_engine *engine);

    /* Optional, and like the first five: the loss of its device, if that is lost or has hung. */
    gb_status (*check_device)(gbi_engine *engine);
} gbi_engine_hooks;

/* The first member of each engine's own struct. It never changes. */
struct gbi_engine {
    const gbi_engine_hooks *hooks;
    gb_device *device;
    gb_ring_mode mode;
    uint32_t shard_count;
    uint32_t block_size;
    uint32_t inbox_capacity; /* a power of two */
    uint32_t inbox_stride_bytes;
    const gbi_inbox *inboxes;
    /* States on their way in or out. The ring deals them out, and leaves one alone from its record
     * until that record's answer. */
    uint8_t *parcels;
    uint32_t parcel_count;
    uint32_t parcel_stride_bytes;
};

static inline bool gbi_is_lack_of_room(gb_status status)
{
    return status == GB_ERROR_OUT_OF_MEMORY || status == GB_ERROR_QUOTA;
}

/* Whether a failure is one that the policy's `retry` keys apply to. */
static inline bool gbi_is_worth_a_retry(gb_status status)
{
    return status == GB_ERROR_TRANSIENT || status == GB_ERROR_DRIVER || status == GB_ERROR_TIMEOUT;
}

/* Whether those keys allow another attempt after that many failures, of which `status` is the
 * latest. If they do, it has slept for the backoff. */
bool gbi_ring_may_retry(gbi_context *context, gb_status status, uint32_t failures);

/* Destroys one, or ignores NULL. It leaves the thread's sentence alone. */
void gbi_engine_discard(gbi_engine *engine);

/* Each compiles what it needs and makes an engine that has yet to start, and that leaves the ring
 * alone until it does. `settings` outlives it. GB_ERROR_UNSUPPORTED for a mode that it cannot do.
 */
gb_status gbi_cpu_engine_create(gb_ring *ring, const gbi_ring_settings *settings,
                                gbi_engine **engine);
gb_status gbi_device_engine_create(gb_ring *ring, const gbi_ring_settings *settings,
                                   gb_device *device, gbi_engine **engine);

#endif
