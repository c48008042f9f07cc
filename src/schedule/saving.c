/* Brings bytes to the host for callers that are not tasks: the journal, and a wrap's release. */
#include "schedule/saving.h"

#include "memory/checkpoint.h"
#include "memory/coherence.h"
#include "memory/journal.h"
#include "schedule/loader.h"
#include "schedule/rebuild.h"
#include "schedule/retry.h"

static void run_sweep(gbi_job *job)
{
    gbi_scheduler *scheduler = GBI_CONTAINER(job, gbi_scheduler, saving_job);
    gbi_enter_job(scheduler);
    gbi_journal_sweep(scheduler->memory, true);
    scheduler->is_saving = false;
    gbi_leave_job(scheduler);
}

void gbi_tend_journal(gbi_scheduler *scheduler)
{
    gbi_journal *journal = &scheduler->memory->journal;
    if (journal->wants_rebuild) {
        journal->wants_rebuild = false;
        (void)gbi_rebuild_lost(scheduler,
                               GB_PRIORITY_NORMAL); /* whoever wants the bytes tries again */
    }
    if (!scheduler->is_saving && (journal->wants_sweep || scheduler->catalog->has_relics)) {
        journal->wants_sweep = scheduler->catalog->has_relics = false;
        scheduler->is_saving = journal->unsaved_count != 0 &&
                               gbi_post_job(scheduler, &scheduler->saving_job, run_sweep) == GB_OK;
    }
}

static gb_status persist(gbi_scheduler *scheduler, gbi_storage *storage,
                         gb_status (*save)(gbi_storage *storage))
{
    gbi_context *context = scheduler->context;
    for (uint64_t failed_attempts = 0;;) {
        const gb_status status = save(storage);
        if (status == GB_NOT_READY) {
            GBI_TRY(gbi_rebuild_lost(scheduler, GB_PRIORITY_NORMAL));
            gbi_end_pause(scheduler);
            gbi_settle(scheduler, NULL);
            if (scheduler->rebuilds != 0) {
                gbi_condition_wait(&scheduler->changed, &context->lock, GB_WAIT_FOREVER);
            }
        } else if ((!gbi_may_pass(status) && status != GB_ERROR_OUT_OF_MEMORY) ||
                   !gbi_sit_out_backoff(scheduler, ++failed_attempts)) {
            return status;
        }
    }
}

gb_status gbi_write_back(gbi_scheduler *scheduler, gbi_storage *storage)
{
    return persist(scheduler, storage, gbi_storage_write_back);
}

void gbi_close_journal(gbi_scheduler *scheduler)
{
    gbi_journal *journal = &scheduler->memory->journal;
    /* First, so that nothing is rebuilt that nobody will read. */
    for (gbi_link *link = journal->unsaved.first, *next; link != NULL; link = next) {
        next = link->next;
        gbi_storage *storage = gbi_history_of_link(link)->storage;
        if (storage->wrap == NULL && scheduler->rebuilds == 0) {
            gbi_origin_forget(storage, gbi_buffer_range(&storage->whole));
        }
    }
    while (journal->unsaved_count != 0) {
        gbi_storage *storage = gbi_history_of_link(journal->unsaved.first)->storage;
        storage->references++;
        if (storage->wrap != NULL) {
            (void)persist(scheduler, storage, gbi_checkpoint_storage); /* its release will tell */
        }
        gbi_origin_forget(storage, gbi_buffer_range(&storage->whole));
        gbi_storage_release(storage);
    }
    journal->is_closed = true;
}
