/* A task is one piece of ordered work. The event that the application holds is the task itself. */
#ifndef GBI_SCHEDULE_TASK_H
#define GBI_SCHEDULE_TASK_H

#include "catalog/arguments.h"
#include "memory/use.h"
#include "schedule/booking.h"
#include "schedule/part.h"
#include "schedule/transit.h"

#include <gpubridge/buffer.h>

typedef struct gb_event gbi_task;
typedef struct gbi_scheduler gbi_scheduler;

typedef enum gbi_task_kind {
    GBI_TASK_LAUNCH,
    GBI_TASK_READ,
    GBI_TASK_WRITE,
    GBI_TASK_MAP, /* on the host, or on its `device` if it has one */
    GBI_TASK_HOLD,
    GBI_TASK_GROUP /* it ends when its steps and its predecessors have, and may have none */
} gbi_task_kind;

typedef enum gbi_task_state {
    GBI_TASK_WAITING,   /* for its predecessors */
    GBI_TASK_READY,     /* in the scheduler's list, to be looked at again */
    GBI_TASK_PARKED,    /* for a program, room, a window, a rebuild or a backoff's end */
    GBI_TASK_PREPARING, /* a thread is to make its buffers ready */
    GBI_TASK_RUNNING,   /* on the host */
    GBI_TASK_STREAMED,  /* it has its place in a device's queue */
    GBI_TASK_MAPPED,    /* the application, or a hold's owner, has the bytes */
    GBI_TASK_FINISHED
} gbi_task_state;

/* A use's entry among its storage's readers or writers. */
typedef struct gbi_claim {
    gbi_range_node node;
    gbi_range_tree *tree;
    gbi_task *task;
    struct gbi_claim *next_covered;
    bool is_in_tree; /* a later write that covers it takes its place */
} gbi_claim;

/* A gb_retry_rule, checked. */
typedef struct gbi_retry_rule {
    uint32_t flags;
    uint32_t attempts;
    uint64_t backoff_ns;
} gbi_retry_rule;

typedef struct gbi_launch {
    gb_kernel *kernel;
    gbi_device_set candidates;
    gbi_device_set reserves; /* the candidates, once none of those is left */
    bool may_fall_back;      /* to the CPU, once no candidate is left */
    gbi_failure *excuse;     /* why the latest candidate was dropped */
    uint32_t wanted_local[3];
    /* Not 0: those of a range that the shape function made. The command has 0 for them on a device
     * that runs kernels by ID, whose own function may refuse to be given a range. */
    uint32_t shaped_dimensions;
    gbi_part part;
    gbi_retry_rule retry;
    double items; /* those of its part */
    double work;  /* its size, for the cost model */
    gb_value *values;
    char *block;
    gb_command command;
    struct gbi_script_step *step; /* of a sequence, or NULL */

    /* Once it is placed. */
    gbi_program *program;
    gbi_booking booking;
    uint64_t predicted_ns;
    bool is_tiny;
    bool is_executing;       /* whole, on a thread of the host */
    uint32_t recorded_count; /* of launches in a recording that was sent and starts here, or 0 */
    uint64_t ticket;         /* its turn in its device's queue */
    uint64_t slices_sent;    /* of those that the device's limit on groups calls for */
    gbi_transit transit;
    struct gbi_crew *crew; /* while it runs on the CPU in slices, or NULL */

    /* For recovery. */
    struct gbi_entry *entry; /* the journal's, from when it begins */
    gbi_failure *fault;      /* of this attempt, which need not be the last */
    bool has_run;            /* or may have, in part */
    bool goes_alone;         /* with nothing else in flight on its device */
    bool shares_fault;       /* with an earlier launch of its batch */
    bool is_in_doubt;        /* its `fault` is that of one launch or another in a recording */
    bool has_lost_a_machine; /* it was in flight on a remote device that died */
    uint8_t suspicions;      /* lost devices that it may have been the cause of */
} gbi_launch;

typedef struct gbi_host_access {
    gb_region region; /* with both pitches set */
    void *memory;
    uint64_t mapper;     /* a gbi_thread_serial */
    uint32_t mapper_id;  /* for a mapping: the system's ID of that thread */
    bool is_by_callback; /* likewise */
    bool is_ending;      /* a thread is ending it, with the lock let go */
    gbi_version *source; /* for a replay's write: pinned bytes, in place of `memory` */
} gbi_host_access;

typedef struct gbi_hold {
    gb_value *values;
    void (*notify)(void *user);
    void *user;
    atomic_bool is_wanted;
    bool is_released; /* it ends as soon as its turn comes */
} gbi_hold;

typedef struct gbi_group {
    double largest_step_work;
    struct gbi_rebuild *rebuild; /* NULL unless its steps are a replay */
    struct gbi_script *script;   /* NULL unless they are a sequence's. It has a reference */
} gbi_group;

/* Few tasks have one, so it is not part of them. */
typedef struct gbi_task_alarm {
    gbi_alarm alarm;
    gbi_task *task;
} gbi_task_alarm;

/* See stopwatch.h. It is set when a launch or a group is submitted. */
typedef struct gbi_stopwatch {
    gbi_id_counters *counters; /* NULL for a group that is not a plan's */
    uint16_t weight;           /* how many launches its times stand for */
    float work;                /* these three: only if it has a weight */
    uint64_t submitted_at_ns;
    uint64_t run_ns;
} gbi_stopwatch;

struct gb_event {
    gbi_tag tag; /* while the application holds it */
    uint32_t size_bytes;
    gbi_link link; /* in a submission, or among the pending, mapped, held or finished */
    gbi_scheduler *scheduler;
    gbi_job job; /* its link also serves whichever queue the task is in */
    gbi_task_kind kind;
    gbi_task_state state;
    uint32_t references; /* one until it finishes, and one for the handle and for each waiter */
    int fd;              /* -1 until it is asked for */
    uint64_t order;
    gbi_owner owner; /* it has a reference to the tenant until it drops its holdings */
    gbi_uses uses;
    gbi_claim *claims;

    /* Of its predecessors: those not finished, those among them that are in no device's queue yet,
     * and the devices of the others. */
    uint32_t unfinished;
    uint32_t unstreamed;
    gbi_device_set predecessor_devices;
    gbi_bars barred; /* the sum of their `bars` */
    gbi_bars bars;
    gbi_task **successors;
    uint32_t successor_count;
    uint32_t successor_capacity;
    gbi_task *first_successors[2];

    gbi_task *group;
    struct gbi_transaction *transaction; /* or NULL */
    struct gbi_waiter *attendant;        /* the submitting thread, while it offers to do the work */
    gbi_list waiters;
    gbi_list callbacks;
    uint64_t walk_stamp;

    gb_device *device;
    gbi_failure *failure;
    bool inherits_failure; /* from the bytes that it reads */
    bool has_begun;        /* its buffers are pinned, and it counts as having written them */
    bool has_ever_begun;   /* its outputs' old contents are given up */
    bool is_called_off;    /* its event has ended with `failure`, whatever its state */
    /* Not 0 for a launch that its tenant answers for: the gb_priority that it came with. */
    uint8_t billed_priority;
    bool is_paced;            /* these two: see admission.h */
    uint32_t failed_attempts; /* on its device */
    gbi_list *line;           /* where gbi_park has put it, or NULL */
    gbi_task_alarm *backoff;
    gbi_task_alarm *deadline;
    struct gbi_task_trace *trace; /* NULL unless it is traced, and once it has no holdings */

    union {
        gbi_launch launch;
        gbi_host_access host;
        gbi_hold hold;
        gbi_group group;
    } as;
    gbi_stopwatch stopwatch;
};

static inline gbi_task *gbi_task_of_link(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_task, link);
}

static inline gbi_task *gbi_task_of_job(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_task, job.link);
}

/* Whether its event has. */
static inline bool gbi_task_has_ended(const gbi_task *task)
{
    return task->state == GBI_TASK_FINISHED || task->is_called_off;
}

/* Each gives a task that is not yet submitted, with one reference. */
gb_status gbi_task_create_launch(gbi_scheduler *scheduler, const gbi_invocation *invocation,
                                 gbi_task **task);
/* The caller sets its arguments, uses and `work`. */
gb_status gbi_task_create_bare_launch(gbi_scheduler *scheduler, gb_kernel *kernel,
                                      const gb_range *range, gbi_task **task);
gb_status gbi_task_create_host(gbi_scheduler *scheduler, gbi_task_kind kind, gb_buffer *buffer,
                               gbi_range range, gb_access access, gbi_task **task);
struct gbi_hold_desc;
gb_status gbi_task_create_hold(gbi_scheduler *scheduler, const struct gbi_hold_desc *desc,
                               gbi_task **task);
gb_status gbi_task_create_group(gbi_scheduler *scheduler, gbi_task **task);

/* For a task that has not been submitted. */
static inline void gbi_task_set_owner(gbi_task *task, gbi_owner owner)
{
    gbi_tenant_retain(owner.tenant);
    gbi_tenant_release(task->owner.tenant);
    task->owner = owner;
}

/* The task was made with room for it. */
static inline void gbi_task_add_use(gbi_task *task, gbi_use use)
{
    task->claims[task->uses.count].is_in_tree = false;
    task->uses.items[task->uses.count++] = use;
    use.storage->references++;
}

/* `slot` is the task's `backoff` or `deadline`. */
gb_status gbi_task_alarm_set(gbi_task_alarm **slot, gbi_task *task, uint64_t at_ns,
                             void (*ring)(gbi_alarm *alarm));
void gbi_task_alarm_free(gbi_task_alarm **slot);

/* Points `value` at the use's bytes in its pinned replica, and gives their address there. */
static inline uint64_t gbi_use_bind(const gbi_use *use, gb_value *value)
{
    const gb_memory *memory = use->replica->memory;
    const uint64_t offset_bytes = use->replica->offset_bytes + use->base;
    const uint64_t address = memory->address != 0 ? memory->address + offset_bytes : 0;
    value->data = (void *)(uintptr_t)address;
    value->handle = memory->handle;
    value->offset_bytes = offset_bytes;
    return address;
}

/* Writes the pinned replicas' addresses into a launch's arguments. */
void gbi_task_bind(gbi_task *task);

/* Lets go of its buffers and kernel. */
void gbi_task_drop_holdings(gbi_task *task);

/* Frees a task that is in no list and holds nothing. */
void gbi_task_free(gbi_task *task);

/* Gives up a reference to a submitted task. */
void gbi_task_release(gbi_task *task);

#endif
