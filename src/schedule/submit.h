/* Where the application's threads meet the scheduler: submitting tasks, and waiting for them.
 *
 * All of these may unlock. A wait that only the calling thread's own unmap could end is refused
 * with GB_ERROR_BUSY. */
#ifndef GBI_SCHEDULE_SUBMIT_H
#define GBI_SCHEDULE_SUBMIT_H

#include "schedule/scheduler.h"

/* What the submitting thread is willing to do. */
typedef enum gbi_manner {
    GBI_HANDS_OFF, /* nothing that could block */
    GBI_HELP,      /* send a batch or run tiny work, and wait if too much is pending */
    GBI_WAIT       /* all of the work, until it has finished */
} gbi_manner;

/* Submits all of `tasks` or none, and takes them over either way. The last is the one that stands
 * for the call: a group if there are several. `held` may be NULL; otherwise, after GB_OK, it has a
 * reference to that one. Under GBI_WAIT its failure is the call's. A `timeout_ns` of 0 is none. */
gb_status gbi_submit_within(gbi_scheduler *scheduler, gbi_list *tasks, gbi_manner manner,
                            uint64_t timeout_ns, gbi_task **held);

static inline gb_status gbi_submit(gbi_scheduler *scheduler, gbi_list *tasks, gbi_manner manner,
                                   gbi_task **held)
{
    return gbi_submit_within(scheduler, tasks, manner, 0, held);
}

/* The part of that which never unlocks: it moves the tasks to the end of the pending ones, or
 * leaves everything as it was. The caller settles. */
gb_status gbi_enter_graph(gbi_scheduler *scheduler, gbi_list *tasks, gbi_manner manner);

/* Frees tasks that were never submitted. */
void gbi_discard(gbi_list *tasks);

/* Returns the task's outcome, or GB_NOT_READY; a hold's is its being granted. The caller has a
 * reference. */
gb_status gbi_wait_for_task(gbi_task *task, uint64_t timeout_ns);

/* GB_ERROR_BUSY if the task, or with NULL any, waits for a mapping of the calling thread's. */
gb_status gbi_check_not_stuck(gbi_scheduler *scheduler, const gbi_task *task);

/* GB_ERROR_BUSY if the task waits for this mapping, which may be NULL. */
gb_status gbi_check_not_behind(gbi_task *mapping, const gbi_task *task);

/* For all that was submitted before the call. */
gb_status gbi_wait_for_all(gbi_scheduler *scheduler, uint64_t timeout_ns);

/* GB_ERROR_BUSY if closing would wait for ever, even once the wrap's own mapping has ended. */
gb_status gbi_check_wrap_can_close(gbi_scheduler *scheduler, const gbi_storage *storage);

/* Waits for all work on wrapped memory, and lets no more start. */
void gbi_close_wrap(gbi_storage *storage);

#endif
