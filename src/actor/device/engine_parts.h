/* What the files of the device engine share. */
#ifndef GBI_ACTOR_DEVICE_ENGINE_PARTS_H
#define GBI_ACTOR_DEVICE_ENGINE_PARTS_H

#include "actor/device/grid.h"
#include "actor/outcome.h"
#include "device/quiet.h"
#include "schedule/hold.h"

enum {
    GBI_MOST_HELD_BUFFERS = GBI_AREA_COUNT + GB_MAX_BOUND_BUFFERS,
    GBI_LOOP_PARAM_COUNT = GBI_MOST_HELD_BUFFERS + 2
};

/* The longest that a thread here waits before it looks at the clock and its orders again. */
#define GBI_LONGEST_WAIT_NS UINT64_C(10000000)

/* The loop's queue, its command, and the area that it shares with the host. */
typedef struct gbi_launcher {
    const gbi_program *program;
    void *queue;
    bool has_queue;
    uint64_t batch_value;
    gb_memory shared; /* of no bytes until it is allocated */
    gb_memory twin;   /* on a device that cannot reach that: copied around each launch */
    gb_command command;
    gb_command copies[2];
    gb_value values[GBI_LOOP_PARAM_COUNT];
    gbi_loop_args args;
    uint64_t block[GBI_LOOP_PARAM_COUNT + sizeof(gbi_loop_args) / sizeof(uint64_t)];
} gbi_launcher;

/* What the engine's thread has last seen of a resident shard. */
typedef struct gbi_shard_watch {
    uint32_t progress;
    uint64_t waiting_since_ns; /* 0: it has nothing in hand */
} gbi_shard_watch;

typedef enum gbi_engine_order {
    GBI_ORDER_REST, /* launch nothing */
    GBI_ORDER_RUN,
    GBI_ORDER_DRAIN, /* run until there is no work, and then rest */
    GBI_ORDER_END
} gbi_engine_order;

typedef struct gbi_device_engine {
    gbi_engine base;
    gb_ring *ring;
    const gbi_ring_settings *settings;
    gbi_scheduler *scheduler;
    gbi_grid *grid;
    bool is_resident;
    bool may_spin; /* its thread would take no core from the kernel or a sender */
    bool has_thread;
    gbi_thread thread;
    gbi_occupant occupant;
    gbi_loss_listener listener;

    /* These belong to the thread, and to a hook's caller while the thread rests. */
    gb_buffer *areas[GBI_AREA_COUNT];
    gbi_task *hold;
    gbi_seat seat;
    gbi_launcher launcher;
    uint32_t round_halvings;       /* so that a batched launch takes about a slice */
    uint64_t quickest_dispatch_ns; /* 0: there has been none */
    gbi_shard_watch *watches;
    gbi_image diverted;
    bool is_diverting;
    gbi_failure *failure;
    bool actors_are_whole;

    /* The hooks' own: what the thread goes back to after a rest. */
    gbi_engine_order standing_order;

    /* It guards writes to the next five. Nothing is called with it, so it comes after every lock.
     */
    gbi_mutex lock;
    _Atomic gbi_engine_order order;
    atomic_bool is_stirred;
    bool is_resting;
    bool is_in_driver;
    bool is_abandoned;
    gbi_condition stirred; /* for the thread */
    gbi_condition changed; /* for a hook's caller */

    /* Relaxed, or else followed by a stir. */
    atomic_bool is_helped;
    atomic_bool is_hurried;
    atomic_bool is_evicted;
    atomic_bool is_awake;
    atomic_bool is_in_flight;
    _Atomic uint64_t launches;
    _Atomic uint64_t stuck_since_ns;  /* 0: it is not */
    _Atomic uint64_t unheld_since_ns; /* the same, for a wait for its hold */
} gbi_device_engine;

static inline void gbi_engine_stuck_since(gbi_device_engine *engine, uint64_t since_ns)
{
    atomic_store_explicit(&engine->stuck_since_ns, since_ns, memory_order_relaxed);
}

static inline bool gbi_engine_may_run(const gbi_device_engine *engine)
{
    const gbi_engine_order order = engine->order;
    return order == GBI_ORDER_RUN || order == GBI_ORDER_DRAIN;
}

/* ---- engine.c ---- */

/* The device's loss, if it is lost, or has been waited for since `since_ns`, which may be 0, for
 * `health.hang_time`. With `is_patient`, only a device that has been abandoned counts. */
gb_status gbi_engine_check_device(gbi_device_engine *engine, uint64_t since_ns, bool is_patient);

/* ---- areas.c ---- */

gbi_area_access gbi_areas_access(gbi_device_engine *engine);

/* Asks for `engine->hold`: on the areas, and then the first `bound_count` bound buffers. */
gb_status gbi_areas_request(gbi_device_engine *engine, uint32_t bound_count);
void gbi_areas_let_go(gbi_device_engine *engine);
void gbi_areas_finish(gbi_device_engine *engine);

/* ---- launcher.c ---- */

/* Loads the loop, makes its queue and the shared area, and attaches the grid. */
gb_status gbi_launcher_init(gbi_device_engine *engine);
void gbi_launcher_finish(gbi_device_engine *engine);

/* Launches the loop with `launcher.args`, under the hold. A failure has done nothing, unless it has
 * cleared `actors_are_whole`. */
gb_status gbi_launcher_submit(gbi_device_engine *engine, uint32_t bound_count);

/* GB_NOT_READY, or else how the launch has ended. It has shown no life since `since_ns`, or 0. */
gb_status gbi_launcher_wait(gbi_device_engine *engine, uint64_t timeout_ns, uint64_t since_ns);

/* ---- pilot.c ---- */

/* Starts the thread, and has it launch the loop once with nothing to do. That is when a driver
 * finishes compiling, which must not pass for a stall. */
gb_status gbi_pilot_start(gbi_device_engine *engine);

/* Any thread: has the engine's thread look at everything again. */
void gbi_pilot_stir(gbi_device_engine *engine);

/* Sleeps until a stir or the deadline, and says whether there was a stir. */
bool gbi_pilot_sleep(gbi_device_engine *engine, uint64_t deadline_ns);

/* ---- lease.c ---- */

/* Serves a resident kernel until it has left, and gives how it ended. */
gb_status gbi_lease_serve(gbi_device_engine *engine);

#endif
