/* One route to a processor, the card behind it, and what has happened there. */
#ifndef GBI_DEVICE_DEVICE_H
#define GBI_DEVICE_DEVICE_H

#include "base/failure.h"
#include "device/context.h"
#include "device/host.h"

/* Bit i stands for the device of index i. The CPU is always device 0. */
typedef uint64_t gbi_device_set;
#define GBI_CPU_BIT ((gbi_device_set)1)

static inline uint32_t gbi_first_index(gbi_device_set set)
{
    return (uint32_t)__builtin_ctzll(set);
}

/* Declares `index`, which takes each device's in turn. */
#define GBI_EACH_DEVICE(index, set)                                                                \
    for (uint64_t index##_rest = (set), (index) = 0;                                               \
         index##_rest != 0 && ((index) = gbi_first_index(index##_rest), true);                     \
         index##_rest &= index##_rest - 1)

/* A backend that the runtime tried to start. */
typedef struct gbi_backend {
    gbi_host host; /* first, so that add_device finds the rest from it */
    struct gbi_devices *devices;
    char name[GBI_MAX_BACKEND_NAME + 1];
    gb_backend hooks;
    void *instance;
    bool started;
    bool is_starting;         /* gb_runtime_add_backend is in its `start` */
    gbi_failure *unavailable; /* why it did not start at first */
    uint32_t device_count;
} gbi_backend;

/* A physical processor: one load, however many backends reach it. */
typedef struct gbi_card {
    gb_device *routes; /* in order of preference */
    uint32_t index;
    uint64_t queue_depth;
    uint64_t backlog_ns; /* predicted, for the launches in `queue_depth` */
    /* Under the devices' `quiet_lock`. */
    gbi_list occupants;
    uint32_t quiet_demands;
} gbi_card;

/* First guesses from the hardware's description. */
typedef struct gbi_speeds {
    double operations_per_ns;
    double memory_bytes_per_ns;
    double link_bytes_per_ns; /* corrected as copies are measured */
    double copy_latency_ns;   /* what a small copy has been seen to take, or 0 */
    uint64_t launch_ns;       /* for a launch that does nothing */
    uint32_t compute_units;
    uint32_t lanes_per_unit;
} gbi_speeds;

/* What the backend of a remote device has said of it. */
typedef struct gbi_remote {
    gb_presence presence; /* GB_PRESENCE_UNCHANGED until it has said any */
    uint32_t absences;    /* how often it has gone */
    uint64_t backlog;     /* these two: as in gb_device_news */
    uint64_t backlog_ns;
    bool is_given_up;          /* the runtime is ending, and waits for it no more */
    struct gbi_alias *aliases; /* the names of its successors, which last as long as it does */
} gbi_remote;

typedef struct gbi_alias {
    struct gbi_alias *next;
    char name[];
} gbi_alias;

/* It is told of a loss at once, with the lock held, and again if the cause turns out to be a fault.
 */
typedef struct gbi_loss_listener {
    gbi_link link;
    void (*notice_loss)(struct gbi_loss_listener *listener);
} gbi_loss_listener;

/* Which sizes a built-in has on a device: see kernels/tuning.h. */
typedef struct gbi_tuned {
    struct gbi_tuned *next;
    const struct gbi_tunable *tunable;
    atomic_uint candidate; /* relaxed: it is an index into constants */
} gbi_tuned;

struct gb_device {
    gbi_tag tag;
    uint32_t index;
    gbi_device_set bit;
    gbi_context *context;
    gbi_backend *backend;
    gb_backend_device_desc desc; /* its strings are ours */
    gbi_identity identity;
    char selector[GBI_MAX_BACKEND_NAME + 12];
    char uuid[37];
    char pci[40];

    gbi_card *card;
    gb_device *next_route;
    const char *unused_reason;
    gbi_failure *loss; /* its status is GB_ERROR_DEVICE_LOST whatever the cause */
    /* With a loss: GB_ERROR_DEVICE_FAULT, GB_ERROR_TIMEOUT for a hang, or else, where no kernel is
     * to blame, GB_ERROR_DEVICE_LOST. */
    gb_status loss_cause;
    gbi_speeds speeds;
    gbi_remote remote;
    uint64_t launches;
    uint64_t errors;
    double error_rate;
    gb_health health;
    uint64_t faults;
    uint64_t streak; /* of faults while it is in good health, or of good launches while failing */
    uint32_t borrowers; /* a lost device is not reset while it has any */
    gbi_list loss_listeners;

    /* Held while any layer opens its part of the device. Taken before the runtime's lock. */
    gbi_mutex open_lock;
    atomic_bool is_open;           /* a release store publishes the backend's context */
    atomic_bool is_abandoned;      /* these two: see quiet.h */
    atomic_bool has_leftovers;     /* so it cannot be closed, nor its backend stopped */
    atomic_uint answers;           /* goes up with each call that a gb-driver thread has finished */
    atomic_uint_fast64_t holdings; /* allocations and kernels not yet given back to its driver */

    /* Entries are from malloc. They are only added, at the front, by a release that readers
     * acquire.
     */
    _Atomic(gbi_tuned *) tuned;
    atomic_bool is_being_tuned;

    struct gbi_node *node;     /* the memory layer's part */
    struct gbi_stream *stream; /* the scheduler's */

    gbi_device_counters counters;
    gbi_kernel_counters other_kernels;
};

static inline const gb_backend *gbi_hooks(const gb_device *device)
{
    return &device->backend->hooks;
}

static inline bool gbi_is_cpu(const gb_device *device)
{
    return device->index == 0;
}

static inline bool gbi_runs_by_id(const gb_device *device)
{
    return (device->desc.flags & GB_BACKEND_DEVICE_RUNS_BY_ID) != 0;
}

static inline bool gbi_is_remote(const gb_device *device)
{
    return (device->desc.flags & GB_BACKEND_DEVICE_REMOTE) != 0;
}

static inline bool gbi_is_gpu(const gb_device *device)
{
    return device->desc.kind == GB_DEVICE_DISCRETE_GPU ||
           device->desc.kind == GB_DEVICE_INTEGRATED_GPU;
}

/* With what others have there, if it is remote. */
static inline uint64_t gbi_queue_depth(const gb_device *device)
{
    return device->card->queue_depth + device->remote.backlog;
}

/* The card's preferred route among `set`, or NULL. */
static inline gb_device *gbi_card_route(const gbi_card *card, gbi_device_set set)
{
    gb_device *route = card->routes;
    while (route != NULL && (route->bit & set) == 0) {
        route = route->next_route;
    }
    return route;
}

/* The device is on no card yet, and has no index. It needs no lock. */
gb_status gbi_device_create(gbi_backend *backend, const gb_backend_device_desc *desc,
                            gb_device **device);
void gbi_device_destroy(gb_device *device);

/* Creates the backend's context, once. The caller holds `open_lock`, and not the runtime's. */
gb_status gbi_device_open(gb_device *device);
void gbi_device_close(gb_device *device);

/* What the driver says is free, if it can say so without a new context. Call it unlocked. */
bool gbi_device_free_memory(gb_device *device, uint64_t *free_bytes);

/* Around a use of the device that the scheduler does not see. Call them unlocked. The first gives
 * the device's loss, if it has one. */
gb_status gbi_device_borrow(gb_device *device);
void gbi_device_return(gb_device *device);

/* health.c */

/* Takes note of a hook's failure, whose sentence is the calling thread's: names the device in that
 * sentence, and counts it against the device's health. Returns the status to pass on, which is
 * GB_ERROR_DEVICE_LOST for any loss. */
gb_status gbi_device_failed(gb_device *device, gb_status status);

/* The device has not answered for `waited_ns`. It is lost, and its driver is not called again.
 * Returns GB_ERROR_DEVICE_LOST, with the sentence set. */
gb_status gbi_device_hung(gb_device *device, uint64_t waited_ns);

/* The same for any cause, with the calling thread's sentence as the reason. */
void gbi_device_retire(gb_device *device, gb_status cause);

/* A remote device is lost until its backend says otherwise, for the calling thread's reason. */
void gbi_device_depart(gb_device *device);

/* The same for good. Its outstanding batches are abandoned, and it can still be closed. */
void gbi_device_give_up(gb_device *device);

/* It has passed a probe. If it was lost, nothing from before that is left on it. */
void gbi_device_heal(gb_device *device);

/* One attempt at a launch has ended there. `failed` is only for what may be the device's fault,
 * and one that has not failed is evidence of good health. */
void gbi_device_count_launch(gb_device *device, bool failed);

#endif
