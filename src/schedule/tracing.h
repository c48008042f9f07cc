/* Follows a traced launch from its call to its end, and records its spans.
 *
 * A task that is not traced costs one test of a pointer at each of these points. */
#ifndef GBI_SCHEDULE_TRACING_H
#define GBI_SCHEDULE_TRACING_H

#include "base/spans.h"
#include "schedule/scheduler.h"

/* The present attempt at a traced task. */
typedef struct gbi_task_trace {
    gbi_span_origin origin;
    uint64_t waits_ns[GBI_WAIT_COUNT];
    uint64_t since_ns; /* when its present wait began */
    uint64_t start_ns; /* of its run; 0 before then */
    uint64_t end_ns;   /* of as much as has run */
    /* When it went to a thread or a driver; 0 before then. Relaxed: that thread may lack the lock.
     */
    _Atomic uint64_t began_ns;
    uint16_t attempt;
    uint8_t wait;  /* gbi_wait_reason */
    uint8_t clock; /* the worst gb_span_clock of its slices */
    bool is_sliced;
} gbi_task_trace;

void gbi_trace_tasks(gbi_spans *spans, const gbi_list *tasks, const gb_trace_context *context);
void gbi_trace_change_wait(gbi_task_trace *trace, gbi_wait_reason wait);

/* Decides whether the tasks of one call, not yet submitted, are traced. `context` may be NULL. */
static inline void gbi_trace_call(gbi_scheduler *scheduler, const gbi_list *tasks,
                                  const gb_trace_context *context)
{
    gbi_spans *spans = scheduler->context->spans;
    if (spans != NULL) {
        gbi_trace_tasks(spans, tasks, context);
    }
}

static inline void gbi_trace_wait(const gbi_task *task, gbi_wait_reason wait)
{
    if (task->trace != NULL && task->trace->wait != wait) {
        gbi_trace_change_wait(task->trace, wait);
    }
}

/* For a task that waits for nothing but its predecessors and then its device. */
static inline void gbi_trace_wait_in_line(const gbi_task *task)
{
    if (task->trace != NULL) {
        gbi_trace_wait(task, task->unfinished != 0 ? GBI_WAIT_EARLIER_WORK : GBI_WAIT_TURN);
    }
}

/* It needs no lock. */
static inline void gbi_trace_begin(const gbi_task *task, uint64_t now_ns)
{
    if (task->trace != NULL &&
        atomic_load_explicit(&task->trace->began_ns, memory_order_relaxed) == 0) {
        atomic_store_explicit(&task->trace->began_ns, now_ns, memory_order_relaxed);
    }
}

static inline gbi_span_cause gbi_trace_cause_of(const gbi_task *task)
{
    return (gbi_span_cause){task->trace != NULL ? &task->trace->origin : NULL,
                            task->owner.tenant->name, task->owner.priority};
}

/* Whether the launch is to have a batch to itself. */
static inline bool gbi_trace_isolates(const gbi_task *task)
{
    const gbi_spans *spans = task->trace != NULL ? task->scheduler->context->spans : NULL;
    return spans != NULL && spans->isolates;
}

/* Compiles of a launch's kernel that are under way for no traced launch become its own. */
void gbi_trace_adopt_compiles(const gbi_task *task);

/* The next three are for a launch that has a `trace`. */

/* Some of it has run between those times, and no more will if `is_last`. */
void gbi_trace_run(const gbi_task *task, uint64_t start_ns, uint64_t end_ns, gb_span_clock clock,
                   bool is_last);

/* It is to be run again. */
void gbi_trace_start_over(const gbi_task *task);

/* This one is for a task of any kind, whose outcome is known. */
void gbi_trace_finish(const gbi_task *task);

/* Records each traced launch that is pending, as far as it has come. The trace is ending. */
void gbi_trace_unfinished(gbi_scheduler *scheduler);

/* For a load that began at `start_ns` and has just ended, traced or not. */
void gbi_trace_compile(gbi_program *program, uint64_t start_ns, gb_status status);

#endif
