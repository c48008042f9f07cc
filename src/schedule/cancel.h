/* Ends a task's event before the task itself has ended: on request, or when its time is up. */
#ifndef GBI_SCHEDULE_CANCEL_H
#define GBI_SCHEDULE_CANCEL_H

#include "schedule/scheduler.h"

/* gb_event_cancel. The caller settles. */
gb_status gbi_task_cancel(gbi_task *task);

/* Stops the group's unfinished steps, but for `spared`, which may be NULL. The caller settles. */
void gbi_call_off_steps(gbi_task *group, const gbi_task *spared, gbi_failure *failure);

/* For a launch or a group that is about to be submitted. */
gb_status gbi_task_set_deadline(gbi_task *task, uint64_t deadline_ns);

#endif
