/* The scheduler's state, and the course of a task from ready to finished.
 *
 * No thread belongs to the scheduler. Whichever one changes something then calls gbi_settle, which
 * takes every task as far as it can go without a slow step, and hands the slow steps out. */
#ifndef GBI_SCHEDULE_SCHEDULER_H
#define GBI_SCHEDULE_SCHEDULER_H

#include "catalog/catalog.h"
#include "schedule/callbacks.h"
#include "schedule/crew.h"
#include "schedule/task.h"
#include "share/sharing.h"

#define GBI_TASK_SIZE_STEP 128
#define GBI_MAX_TASK_BYTES 8192
_Static_assert(sizeof(gbi_task) + GB_MAX_ARG_BYTES + 2 * (size_t)GBI_TASK_SIZE_STEP +
                       GB_MAX_ARGS * (sizeof(gbi_use) + sizeof(gbi_claim) + sizeof(gb_value)) <
                   GBI_MAX_TASK_BYTES,
               "every task has a size class");

/* Many readers of all that many writers wrote come to the product of the two counts. */
#define GBI_MAX_EDGES 1048576

/* A thread that is inside a call for some task, and does that task's slow steps itself rather than
 * wake another. It lives on that thread's stack. */
typedef struct gbi_waiter {
    bool blocks;               /* otherwise it takes only steps that are sure to be quick */
    gbi_list steps;            /* tasks that it is to prepare or run */
    struct gbi_stream *stream; /* where its latest launch was queued, and with what ticket */
    uint64_t ticket;
    gbi_condition *sleep; /* while it is asleep */
    bool has_seat;        /* likewise: it is inside a kernel, which has a seat on the CPU */
    gbi_link link;
} gbi_waiter;

struct gbi_scheduler {
    gbi_context *context;
    gbi_devices *devices;
    gbi_memory *memory;
    gbi_catalog *catalog;
    gbi_sharing *sharing;
    /* Runs a whole plan that has fallen back to the CPU, and is bound there. It is called unlocked.
     */
    gb_status (*run_plan)(const gbi_task *task);

    uint64_t last_order;
    gbi_list pending; /* in order */
    uint64_t pending_count;
    uint64_t billed_count; /* these two: see admission.h */
    uint64_t party_count;
    uint64_t edge_count; /* successors, over all tasks */
    gbi_list mapped;
    gbi_list held;
    gbi_list finished; /* and still referenced */
    gbi_list ready;
    uint64_t walk_stamp;     /* marks the tasks that the latest walk over the graph has picked */
    uint64_t inverted_order; /* of the earliest task that a higher priority follows, or 0 */
    gbi_balancer balancer;
    gbi_crews crews;

    /* See lines.h. */
    uint64_t crowded_cards; /* a bit for each card with a line */
    gbi_memory_line wanting_room[GBI_MAX_DEVICES];
    gbi_list crowded_tenants; /* those with a line, each with a reference */

    uint32_t rebuilds; /* under way */
    gbi_list awaiting_rebuild;
    gbi_job saving_job;
    bool is_saving;
    bool is_closing; /* the runtime is being destroyed */

    gbi_condition changed; /* a job, a rebuild or a pause has ended, or there is room to submit */
    uint32_t pushed_back;  /* threads waiting for that room */
    gbi_workers loaders;
    uint32_t loader_jobs;
    gbi_job sweep_job;
    bool is_sweeping;

    uint32_t driver_activity; /* background steps and batches that have a driver at work */
    uint64_t resume_at_ns; /* not 0: the process is exiting, and no such work starts until then */
    bool exit_gave_up;

    gbi_callbacks callbacks;
    gbi_recycler spare_traces;
    gbi_recycler spare_tasks[GBI_MAX_TASK_BYTES / GBI_TASK_SIZE_STEP];
};

/* Whether submitters are pushed back. */
static inline bool gbi_is_full(const gbi_scheduler *scheduler)
{
    return scheduler->pending_count >= scheduler->context->policy->placement.max_pending ||
           scheduler->edge_count >= GBI_MAX_EDGES;
}

/* scheduler.c */

static inline void gbi_make_ready(gbi_task *task)
{
    task->state = GBI_TASK_READY;
    task->line = NULL;
    gbi_list_append(&task->scheduler->ready, &task->job.link);
}

/* Whoever keeps the line makes the task ready, unless it is called off first. */
static inline void gbi_park(gbi_task *task, gbi_list *line)
{
    task->state = GBI_TASK_PARKED;
    task->line = line;
    gbi_list_append(line, &task->job.link);
}

/* For a task that has not begun, and has to wait for predecessors after all. */
void gbi_task_stand_down(gbi_task *task);

/* `self` is the calling thread's waiter, or NULL. It never unlocks. */
void gbi_settle(gbi_scheduler *scheduler, gbi_waiter *self);

/* Does the slow step that the task's state calls for. It may unlock. */
void gbi_run_step(gbi_task *task, gbi_waiter *self);

/* finish.c */

/* Gives the task the calling thread's sentence as its failure, unless it has one. */
void gbi_task_fail(gbi_task *task, gb_status status);

/* Fails the task if it reads bytes that hold no result. Its predecessors have finished. */
void gbi_task_check_inputs(gbi_task *task);

/* Counts an attempt at a launch toward its device's health. `failure` may be NULL. */
void gbi_count_attempt(const gbi_task *task, const gbi_failure *failure);

/* Tells everyone who waits for the task's event that it has ended. */
void gbi_task_announce(gbi_task *task);

/* Records the outcome and lets its successors go. Its predecessors have finished. */
void gbi_task_finish(gbi_task *task);

/* Hands a mapping's or a hold's bytes to the thread that waits for them. */
void gbi_task_grant_mapping(gbi_task *task);

static inline void gbi_waiter_wake(gbi_waiter *waiter)
{
    if (waiter->sleep != NULL) {
        gbi_condition_wake_one(waiter->sleep);
    }
}

static inline gbi_waiter *gbi_attendant_of(const gbi_task *task)
{
    return (task->group != NULL ? task->group : task)->attendant;
}

/* host_work.c */

/* Runs a whole launch on the CPU, a read or a write, and finishes it. It may unlock. */
void gbi_run_on_host(gbi_task *task);

/* Only the running, of a launch that is bound on the CPU. Call it unlocked. */
gb_status gbi_execute_on_cpu(gbi_task *task);

/* Finishes a launch whose run on the CPU is over, unless it has a `fault` that is to be retried. */
void gbi_end_run_on_cpu(gbi_task *task);

/* exit.c */

/* Stops new background work, and waits a while for what drivers are doing. Call it unlocked. */
void gbi_pause_for_exit(gbi_scheduler *scheduler);
/* Where a background thread stays during that pause. It may unlock. */
void gbi_sit_out_pause(gbi_scheduler *scheduler);
/* For a thread that is about to wait for background work. */
void gbi_end_pause(gbi_scheduler *scheduler);
/* Around what a thread outside the scheduler has a driver do, so that an exit waits for it. Call
 * them unlocked. The first sits out a pause. */
void gbi_enter_driver(gbi_scheduler *scheduler);
void gbi_leave_driver(gbi_scheduler *scheduler);

#endif
