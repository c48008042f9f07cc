/* Raises the work that a launch waits for to that launch's priority. */
#ifndef GBI_SCHEDULE_INHERIT_H
#define GBI_SCHEDULE_INHERIT_H

#include "schedule/scheduler.h"

/* `task`, which is being submitted, follows `earlier`, whose priority is lower. */
void gbi_note_inversion(gbi_task *task, const gbi_task *earlier);

/* Raises what has been noted, and all that it waits for in turn. The caller settles. */
void gbi_resolve_inversions(gbi_scheduler *scheduler);

#endif
