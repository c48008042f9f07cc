/* Transactions: groups whose steps change their buffers all together or not at all.
 *
 * A *gate* before the steps claims all that they write, so the old bytes are final when a step
 * records them. The group claims all that they use, so later work starts only once the outcome is
 * known, and never sees an error or a byte that is then taken back. */
#ifndef GBI_SCHEDULE_TRANSACTION_H
#define GBI_SCHEDULE_TRANSACTION_H

#include "schedule/scheduler.h"

/* Makes one of tasks that are about to be submitted: a launch, or launches and their group. After a
 * failure they can only be discarded. */
gb_status gbi_transaction_open(gbi_scheduler *scheduler, gbi_list *tasks);

/* The rest are for a task that has a `transaction`. */

/* For a step whose buffers are pinned and ready: sees that what it writes can be had again. Each
 * leaves nothing pinned if it fails. The first does only what needs no copy, and the second may
 * unlock. */
bool gbi_transaction_try_prepare(gbi_task *step);
gb_status gbi_transaction_prepare(gbi_task *step);

/* Takes the place of healing and spoiling. A step's failure calls the others off, and the group's
 * outcome commits or rolls back. */
void gbi_transaction_record_outcome(gbi_task *task);

/* As the task drops its holdings, after its uses. */
void gbi_transaction_leave(gbi_task *task);

/* These two take any launch that has begun. */

/* Whether what it changes in place can be put back, for another attempt. */
bool gbi_transaction_can_undo(const gbi_task *task);

/* Puts back all that it was the first of its transaction to write. */
void gbi_transaction_undo(const gbi_task *task);

#endif
