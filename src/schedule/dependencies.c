/* Orders tasks by the bytes that they share. Each storage keeps its unfinished readers and writers
 * in interval trees, so a task's cost does not grow with the work on other bytes. */
#include "schedule/dependencies.h"

#include "schedule/hold.h"
#include "schedule/inherit.h"

#include <string.h>

static gbi_claim *claim_of(gbi_range_node *node)
{
    return GBI_CONTAINER(node, gbi_claim, node);
}

static bool is_last_successor(const gbi_task *earlier, const gbi_task *task)
{
    return earlier->successor_count != 0 &&
           earlier->successors[earlier->successor_count - 1] == task;
}

static gb_status grow_successors(gbi_task *task)
{
    const uint32_t capacity = 4 * task->successor_capacity + 4;
    gbi_task **grown = malloc(sizeof *grown * capacity);
    if (grown == NULL) {
        return GBI_NO_MEMORY();
    }
    memcpy(grown, task->successors, sizeof *grown * task->successor_count);
    if (task->successors != task->first_successors) {
        free(task->successors);
    }
    task->successors = grown;
    task->successor_capacity = capacity;
    return GB_OK;
}

static gb_status follow(gbi_task *task, gbi_task *earlier)
{
    if (is_last_successor(earlier, task)) {
        return GB_OK;
    }
    if (earlier->successor_count == earlier->successor_capacity) {
        GBI_TRY(grow_successors(earlier));
    }
    earlier->successors[earlier->successor_count++] = task;
    task->scheduler->edge_count++;
    task->unfinished++;
    gbi_hold_want(earlier);
    if (earlier->owner.priority < task->owner.priority) {
        gbi_note_inversion(task, earlier);
    }
    if (earlier->state == GBI_TASK_STREAMED) {
        task->predecessor_devices |= earlier->device->bit;
        task->barred += earlier->bars;
    } else {
        task->unstreamed++;
    }
    return GB_OK;
}

/* Whatever came before a write that covers `range` is already ordered before that write. */
static uint64_t first_order_that_matters(const gbi_storage *storage, gbi_range range)
{
    uint64_t order = 0;
    for (gbi_range_node *node = gbi_range_tree_first(&storage->writers, range, order); node != NULL;
         node = gbi_range_tree_next(node, range, order)) {
        if (gbi_range_covers(node->range, range)) {
            order = node->order;
        }
    }
    return order;
}

static gb_status follow_all(gbi_task *task, const gbi_use *use, gbi_range_tree *tree,
                            uint64_t min_order, gbi_claim **covered)
{
    for (gbi_range_node *node = gbi_range_tree_first(tree, use->range, min_order), *next;
         node != NULL; node = next) {
        next = gbi_range_tree_next(node, use->range, min_order);
        gbi_claim *claim = claim_of(node);
        GBI_TRY(follow(task, claim->task));
        if (gbi_use_writes(use) && gbi_range_covers(use->range, node->range)) {
            gbi_range_tree_remove(tree, node);
            claim->is_in_tree = false;
            claim->next_covered = *covered;
            *covered = claim;
        }
    }
    return GB_OK;
}

static void enter(gbi_claim *claim)
{
    gbi_range_tree_insert(claim->tree, &claim->node);
    claim->is_in_tree = true;
}

static void tell_watchers(const gbi_use *use)
{
    GBI_LIST_EACH (link, &use->storage->watchers) {
        gbi_watcher *watcher = GBI_CONTAINER(link, gbi_watcher, link);
        if (gbi_use_writes(use) && gbi_ranges_overlap(watcher->range, use->range)) {
            watcher->notice(watcher);
        }
    }
}

gb_status gbi_stake_claims(gbi_task *task, gbi_claim **covered)
{
    GBI_EACH_USE (use, task->uses) {
        gbi_storage *storage = use->storage;
        uint64_t min_order = 0;
        if (storage->writers.root != NULL) {
            min_order = first_order_that_matters(storage, use->range);
            GBI_TRY(follow_all(task, use, &storage->writers, min_order, covered));
        }
        if (storage->readers.root != NULL && gbi_use_writes(use)) {
            GBI_TRY(follow_all(task, use, &storage->readers, min_order, covered));
        }
    }
    for (uint32_t i = 0; i < task->uses.count; i++) {
        const gbi_use *use = &task->uses.items[i];
        gbi_claim *claim = &task->claims[i];
        claim->node.range = use->range;
        claim->node.order = task->order;
        claim->tree = gbi_use_writes(use) ? &use->storage->writers : &use->storage->readers;
        claim->task = task;
        enter(claim);
        tell_watchers(use);
    }
    return GB_OK;
}

static void unfollow_all(const gbi_task *task, const gbi_range_tree *tree, gbi_range range)
{
    for (gbi_range_node *node = gbi_range_tree_first(tree, range, 0); node != NULL;
         node = gbi_range_tree_next(node, range, 0)) {
        gbi_task *earlier = claim_of(node)->task;
        if (is_last_successor(earlier, task)) {
            earlier->successor_count--;
            task->scheduler->edge_count--;
        }
    }
}

void gbi_undo_claims(gbi_task *first, gbi_claim *covered)
{
    for (; covered != NULL; covered = covered->next_covered) {
        enter(covered);
    }
    for (gbi_link *link = first->scheduler->pending.last; link != first->link.previous;
         link = link->previous) {
        gbi_task *task = gbi_task_of_link(link);
        gbi_withdraw_claims(task);
        GBI_EACH_USE (use, task->uses) {
            unfollow_all(task, &use->storage->writers, use->range);
            unfollow_all(task, &use->storage->readers, use->range);
        }
    }
}

void gbi_put_in_series(gbi_task *group)
{
    for (gbi_link *link = group->link.previous;
         link->previous != NULL && gbi_task_of_link(link->previous)->group == group;
         link = link->previous) {
        (void)follow(gbi_task_of_link(link), gbi_task_of_link(link->previous));
    }
}

gbi_task *gbi_any_claimant(const gbi_storage *storage)
{
    gbi_range_node *node =
        storage->writers.root != NULL ? storage->writers.root : storage->readers.root;
    return node != NULL ? claim_of(node)->task : NULL;
}

static void mark_successors(const gbi_task *task)
{
    for (uint32_t i = 0; i < task->successor_count; i++) {
        task->successors[i]->walk_stamp = task->walk_stamp;
    }
    if (task->group != NULL) {
        task->group->walk_stamp = task->walk_stamp;
    }
}

/* Spreads the marks to all that follows, and counts. */
static uint64_t mark_the_rest(const gbi_scheduler *scheduler)
{
    uint64_t count = 0;
    /* A successor always comes later in the list, so one pass reaches them all. */
    for (gbi_link *link = scheduler->pending.first; link != NULL; link = link->next) {
        const gbi_task *task = gbi_task_of_link(link);
        if (gbi_is_stuck(task)) {
            mark_successors(task);
            count += task->kind != GBI_TASK_GROUP;
        }
    }
    return count;
}

/* Whether anything waits for it. */
static bool mark_mapping(gbi_task *mapping)
{
    mapping->walk_stamp = mapping->scheduler->walk_stamp;
    mark_successors(mapping);
    return mapping->successor_count != 0;
}

uint64_t gbi_mark_stuck(gbi_scheduler *scheduler, const gbi_task *ending)
{
    bool has_successors = false;
    scheduler->walk_stamp++;
    GBI_LIST_EACH (link, &scheduler->mapped) {
        gbi_task *mapping = gbi_task_of_link(link);
        if (mapping != ending && mapping->as.host.mapper == gbi_thread_serial()) {
            has_successors = mark_mapping(mapping) || has_successors;
        }
    }
    return has_successors ? mark_the_rest(scheduler) : 0;
}

uint64_t gbi_mark_stuck_behind(gbi_task *mapping)
{
    mapping->scheduler->walk_stamp++;
    return mark_mapping(mapping) ? mark_the_rest(mapping->scheduler) : 0;
}

bool gbi_is_storage_stuck(const gbi_storage *storage)
{
    const gbi_range whole = gbi_buffer_range(&storage->whole);
    const gbi_range_tree *const trees[] = {&storage->writers, &storage->readers};
    for (size_t i = 0; i < GBI_COUNT(trees); i++) {
        for (gbi_range_node *node = gbi_range_tree_first(trees[i], whole, 0); node != NULL;
             node = gbi_range_tree_next(node, whole, 0)) {
            if (gbi_is_stuck(claim_of(node)->task)) {
                return true;
            }
        }
    }
    return false;
}
