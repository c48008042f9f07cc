/* Orders tasks by the bytes that they share. */
#ifndef GBI_SCHEDULE_DEPENDENCIES_H
#define GBI_SCHEDULE_DEPENDENCIES_H

#include "schedule/scheduler.h"

/* Makes the task a successor of the earlier ones that it conflicts with, and enters its claims. The
 * claims that it supersedes are added to the chain `covered`, for undoing. */
gb_status gbi_stake_claims(gbi_task *task, gbi_claim **covered);

/* Undoes that, whether or not it failed, for every pending task from `first` on. */
void gbi_undo_claims(gbi_task *first, gbi_claim *covered);

/* Makes each step of a group that has just been entered follow the one before, whatever bytes they
 * share, as far as memory allows. That passes on no failure. Nothing has been settled since. */
void gbi_put_in_series(gbi_task *group);

static inline void gbi_withdraw_claims(gbi_task *task)
{
    for (gbi_claim *claim = task->claims; claim != task->claims + task->uses.count; claim++) {
        if (claim->is_in_tree) {
            gbi_range_tree_remove(claim->tree, &claim->node);
            claim->is_in_tree = false;
        }
    }
}

/* Some unfinished task on the storage, or NULL. */
gbi_task *gbi_any_claimant(const gbi_storage *storage);

/* Finds the tasks that cannot run until the calling thread ends a mapping, and counts them.
 * `ending` is a mapping to leave out, or NULL. */
uint64_t gbi_mark_stuck(gbi_scheduler *scheduler, const gbi_task *ending);

/* The same for one mapping, of any thread's. */
uint64_t gbi_mark_stuck_behind(gbi_task *mapping);

/* These two hold right after gbi_mark_stuck. The thread's own mappings count as stuck too. */
static inline bool gbi_is_stuck(const gbi_task *task)
{
    return task->walk_stamp == task->scheduler->walk_stamp;
}
bool gbi_is_storage_stuck(const gbi_storage *storage);

#endif
