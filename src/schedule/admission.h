/* What is let into the scheduler once work has owners: each tenant's limit on queued launches, and
 * the part of `placement.max_pending` that no flood can take from another.
 *
 * A party is one tenant's launches of one priority. All other work is one more. */
#ifndef GBI_SCHEDULE_ADMISSION_H
#define GBI_SCHEDULE_ADMISSION_H

#include "schedule/scheduler.h"

/* Makes one call's tasks the owner's, for it to be charged for. It refuses, with GB_ERROR_QUOTA,
 * any whose buffers could never fit. A call that `is_paced` keeps to `max_queued` by itself. */
gb_status gbi_admission_bill(gbi_list *tasks, gbi_owner owner, bool is_paced);

/* The rest of these take a call's last task. */

/* GB_ERROR_QUOTA if its tenant has all that it may have queued. */
gb_status gbi_admission_check(const gbi_task *task);

/* Whether its party is let in though the scheduler is full. */
bool gbi_admission_has_reserve(const gbi_task *task);

/* For a task that is billed, as it enters the graph and as it finishes. */
void gbi_admission_enter(const gbi_task *task);
void gbi_admission_leave(const gbi_task *task);

#endif
