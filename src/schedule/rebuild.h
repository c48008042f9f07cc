/* Rebuilds bytes that no replica holds, by running the journal's launches again. */
#ifndef GBI_SCHEDULE_REBUILD_H
#define GBI_SCHEDULE_REBUILD_H

#include "schedule/scheduler.h"

/* Sees that all such bytes are being rebuilt. After GB_OK some rebuild is under way, and the end of
 * any makes the tasks in `awaiting_rebuild` ready and wakes `changed`. The caller settles. A
 * rebuild runs at `priority`, or normal if that is lower, and no quota applies to it. */
gb_status gbi_rebuild_lost(gbi_scheduler *scheduler, gb_priority priority);

/* For a group whose steps have finished. */
void gbi_rebuild_end(gbi_task *group);

#endif
