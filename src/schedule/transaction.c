/* Puts a call's launches between a gate and a group, and commits or rolls back what they wrote. */
#include "schedule/transaction.h"

#include "memory/journal.h"
#include "memory/undo.h"
#include "schedule/cancel.h"

#include <stdlib.h>

typedef struct gbi_transaction {
    uint64_t references; /* one for each of its tasks */
    gbi_undo_log log;
    gbi_task *group;
    /* A task has room for only one launch's. The gate's uses are the first of the group's. */
    gbi_use *uses;
    gbi_claim *claims;
    /* Those of finished steps that wrote scratch, which a sequence keeps. After a rollback no
     * rebuild may replay them: that would bring back what the steps before them wrote. */
    size_t entry_count;
    gbi_entry **entries;
} gbi_transaction;

/* With NULL it only counts. */
static size_t list_uses(const gbi_list *tasks, gbi_use *uses)
{
    size_t count = 0;
    GBI_LIST_EACH (link, tasks) {
        GBI_EACH_USE (use, gbi_task_of_link(link)->uses) {
            if (uses != NULL && !use->storage->is_scratch) {
                uses[count] = (gbi_use){.storage = use->storage,
                                        .range = use->range,
                                        .access = gbi_use_writes(use) ? GB_OVERWRITE : GB_READ};
            }
            count += !use->storage->is_scratch;
        }
    }
    return count;
}

static int compare(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

/* Writes come first. */
static int compare_uses(const void *one, const void *other)
{
    const gbi_use *left = one;
    const gbi_use *right = other;
    return left->access != right->access ? compare(gbi_use_writes(right), gbi_use_writes(left))
           : left->storage != right->storage
               ? compare((uintptr_t)left->storage, (uintptr_t)right->storage)
               : compare(left->range.begin, right->range.begin);
}

/* Sorts them and joins those that touch. Gives how many are left. */
static size_t merge(gbi_use *uses, size_t count)
{
    qsort(uses, count, sizeof *uses, compare_uses);
    gbi_use *last = uses;
    for (const gbi_use *use = uses + 1; use != uses + count; use++) {
        if (use->access == last->access && use->storage == last->storage &&
            use->range.begin <= last->range.end) {
            last->range.end = gbi_max(last->range.end, use->range.end);
        } else {
            *++last = *use;
        }
    }
    return (size_t)(last - uses) + 1;
}

static void stake_out(gbi_transaction *transaction, gbi_task *gate, size_t use_count)
{
    gbi_task *group = transaction->group;
    gate->uses.items = group->uses.items = transaction->uses;
    group->claims = transaction->claims;
    gate->claims = transaction->claims + use_count;
    for (const gbi_use *use = transaction->uses; use != transaction->uses + use_count; use++) {
        gbi_task_add_use(group, *use);
        if (gbi_use_writes(use)) {
            gbi_task_add_use(gate, *use);
        }
    }
}

static gb_status enclose(gbi_scheduler *scheduler, gbi_list *tasks)
{
    gbi_task *task = NULL;
    if (gbi_task_of_link(tasks->last)->kind != GBI_TASK_GROUP) {
        GBI_TRY(gbi_task_create_group(scheduler, &task));
        gbi_list_append(tasks, &task->link);
    }
    GBI_TRY(gbi_task_create_group(scheduler, &task));
    gbi_list_prepend(tasks, &task->link);
    return GB_OK;
}

gb_status gbi_transaction_open(gbi_scheduler *scheduler, gbi_list *tasks)
{
    const size_t count = list_uses(tasks, NULL);
    if (count == 0) {
        return GB_OK;
    }
    GBI_TRY(enclose(scheduler, tasks));
    size_t task_count = 0;
    GBI_LIST_EACH (link, tasks) {
        task_count++;
    }
    gbi_transaction *made =
        calloc(1, sizeof *made + count * (sizeof(gbi_use) + 2 * sizeof(gbi_claim)) +
                      task_count * sizeof(gbi_entry *));
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    made->group = gbi_task_of_link(tasks->last);
    made->references = task_count;
    made->uses = (gbi_use *)(made + 1);
    made->claims = (gbi_claim *)(made->uses + count);
    made->entries = (gbi_entry **)(made->claims + 2 * count);
    list_uses(tasks, made->uses);
    stake_out(made, gbi_task_of_link(tasks->first), merge(made->uses, count));
    GBI_LIST_EACH (link, tasks) {
        gbi_task_of_link(link)->transaction = made;
    }
    return GB_OK;
}

void gbi_transaction_leave(gbi_task *task)
{
    if (--task->transaction->references == 0) {
        free(task->transaction);
    }
    task->transaction = NULL;
}

bool gbi_transaction_try_prepare(gbi_task *step)
{
    if (gbi_undo_log_add(&step->transaction->log, step->uses) == GB_OK &&
        gbi_uses_are_ready(step->uses)) {
        return true;
    }
    gbi_uses_unpin(step->uses);
    return false;
}

gb_status gbi_transaction_prepare(gbi_task *step)
{
    gb_status status = GB_OK;
    /* One that has been called off meanwhile will write nothing. */
    if (step->failure == NULL) {
        status = gbi_undo_log_add(&step->transaction->log, step->uses);
        status = status == GB_OK
                     ? gbi_uses_freshen(step->uses, step->scheduler->sharing->tenancy.scrubs)
                     : status;
    }
    if (status != GB_OK) {
        gbi_uses_unpin(step->uses);
    }
    return status;
}

static bool writes_scratch(gbi_uses uses)
{
    GBI_EACH_USE (use, uses) {
        if (use->storage->is_scratch && gbi_use_writes(use)) {
            return true;
        }
    }
    return false;
}

static void end_step(gbi_task *step)
{
    gbi_transaction *transaction = step->transaction;
    gbi_entry *entry = step->as.launch.entry;
    if (entry != NULL && writes_scratch(step->uses)) {
        gbi_version_retain(&entry->version);
        transaction->entries[transaction->entry_count++] = entry;
    }
    if (step->failure == NULL) {
        const gb_status status = gbi_uses_heal(step->uses);
        if (status != GB_OK) {
            gbi_task_fail(step, status);
        }
    }
    if (step->failure != NULL && !step->is_called_off) {
        gbi_call_off_steps(transaction->group, step, step->failure);
    }
}

static void end_group(gbi_task *group)
{
    gbi_transaction *transaction = group->transaction;
    const gbi_failure *failure = group->failure;
    if (failure != NULL) {
        gbi_log(&group->scheduler->context->logger, GBI_LOG_SCHEDULE,
                failure->status == GB_ERROR_CANCELLED ? GB_LOG_INFO : GB_LOG_WARN,
                "rolled a transaction back: %s", failure->sentence);
    }
    gbi_undo_log_close(&transaction->log, failure != NULL);
    for (size_t i = 0; i < transaction->entry_count; i++) {
        gbi_entry_commit(group->scheduler->memory, transaction->entries[i], failure != NULL);
    }
}

void gbi_transaction_record_outcome(gbi_task *task)
{
    if (task->kind == GBI_TASK_LAUNCH) {
        end_step(task);
    } else if (task == task->transaction->group) {
        end_group(task);
    }
}

bool gbi_transaction_can_undo(const gbi_task *task)
{
    return task->transaction != NULL && gbi_undo_covers(task->uses);
}

void gbi_transaction_undo(const gbi_task *task)
{
    if (task->transaction != NULL) {
        gbi_undo_uses(task->uses);
    }
}
