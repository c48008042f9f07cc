/* Finds a thread for each seat that a crew is granted. */
#include "schedule/crew_parts.h"

#include "share/ledger/ledger.h"

#include "schedule/stream.h"

/* Calls one thread of the pool to `granted`. */
typedef struct gbi_summons {
    gbi_job job;
    gbi_scheduler *scheduler;
} gbi_summons;

static void answer(gbi_job *job)
{
    gbi_scheduler *scheduler = GBI_CONTAINER(job, gbi_summons, job)->scheduler;
    gbi_crews *crews = &scheduler->crews;
    gbi_lock(&scheduler->context->lock);
    gbi_list_append(&crews->spare_summonses, &job->link);
    gbi_sit_out_pause(scheduler);
    for (bool was_woken = true; crews->granted_count != 0; was_woken = false) {
        gbi_hand *next = gbi_hand_of(crews->granted.first);
        gbi_hand_take_up(next);
        crews->taker_count--;
        gbi_hand_run_turn(next, was_woken);
        crews->taker_count++;
        gbi_ledger_hold_wakes(scheduler->sharing->ledger);
        gbi_settle(scheduler, NULL);
        gbi_sit_out_pause(scheduler);
    }
    crews->taker_count--;
    gbi_unlock(&scheduler->context->lock);
    gbi_ledger_send_wakes();
}

/* With no spare summons, every thread of the pool is on its way already. */
static gb_status summon(gbi_scheduler *scheduler)
{
    gbi_crews *crews = &scheduler->crews;
    GBI_TRY(gbi_workers_ensure_thread(&scheduler->context->cpu_workers));
    if (crews->summonses == NULL) {
        crews->summonses = calloc(gbi_cpu_thread_count(scheduler), sizeof *crews->summonses);
        if (crews->summonses == NULL) {
            return GBI_NO_MEMORY();
        }
        for (uint32_t i = 0; i < gbi_cpu_thread_count(scheduler); i++) {
            crews->summonses[i] = (gbi_summons){.job.run = answer, .scheduler = scheduler};
            gbi_list_append(&crews->spare_summonses, &crews->summonses[i].job.link);
        }
    }
    gbi_link *link = gbi_list_pop(&crews->spare_summonses);
    if (link != NULL) {
        crews->taker_count++;
        gbi_workers_press(&scheduler->context->cpu_workers, GBI_CONTAINER(link, gbi_job, link));
    }
    return GB_OK;
}

static void offer_to_pool(gbi_hand *self)
{
    gbi_crew *crew = self->crew;
    gbi_task *task = crew->task;
    gbi_crews *crews = &task->scheduler->crews;
    gbi_link *next = crews->granted.first;
    while (next != NULL && gbi_hand_of(next)->turn.flow->priority >= self->turn.flow->priority) {
        next = next->next;
    }
    self->list = &crews->granted;
    gbi_list_insert_before(self->list, next, &self->link);
    const gb_status status =
        ++crews->granted_count > crews->taker_count ? summon(task->scheduler) : GB_OK;
    if (status != GB_OK) {
        gbi_crew_dismiss_spare_hands(crew);
    }
    if (crew->busy_count == 0) { /* nor is its caller at work on it */
        gbi_task_fail(task, status);
        gbi_crew_stop(task);
    }
}

/* With one thread, that is the caller's wherever a caller is waiting. */
void gbi_hand_grant(gbi_turn *turn)
{
    gbi_hand *self = GBI_CONTAINER(turn, gbi_hand, turn);
    gbi_task *task = self->crew->task;
    gbi_waiter *attendant = gbi_attendant_of(task);
    if (gbi_cpu_thread_count(task->scheduler) == 1 && attendant != NULL && attendant->blocks &&
        attendant->sleep != NULL && gbi_list_is_empty(&attendant->steps)) {
        self->crew->reserved = self;
        task->device->stream->launches_in_flight++;
        gbi_list_append(&attendant->steps, &task->job.link);
        gbi_waiter_wake(attendant);
    } else {
        offer_to_pool(self);
    }
}

void gbi_crews_finish(gbi_crews *crews)
{
    gbi_recycler_finish(&crews->spares);
    free(crews->summonses);
}
