/* What the files of a crew share. */
#ifndef GBI_SCHEDULE_CREW_PARTS_H
#define GBI_SCHEDULE_CREW_PARTS_H

#include "schedule/bounce.h"
#include "schedule/cutter.h"
#include "schedule/scheduler.h"

/* While nobody takes turns, a launch that may last stops this often, to see whether that is still
 * so. Slices of this length cost nothing that can be measured. */
#define GBI_LONG_SLICE_NS 8000000

typedef struct gbi_crew gbi_crew;

typedef struct gbi_hand {
    gbi_turn turn;
    gbi_crew *crew;
    gbi_link link;
    gbi_list *list; /* `granted`, `running`, or NULL */
    int processor;  /* where a running one began its turn */
} gbi_hand;

struct gbi_crew {
    gbi_cutter cutter;
    gbi_task *task;
    gbi_flow *flow; /* NULL until it takes turns */
    gbi_link link;  /* among that flow's `crews` */
    gbi_bounce bounce;
    bool is_misaligned;  /* and not yet bounced */
    bool is_attended;    /* its caller runs it, or would have */
    gbi_hand *reserved;  /* seated, for that caller, which has the launch among its steps */
    uint32_t busy_count; /* hands whose turns are not idle */
    uint32_t hand_count; /* those that have been set up */
    gbi_hand hands[];
};

static inline uint32_t gbi_cpu_thread_count(const gbi_scheduler *scheduler)
{
    return scheduler->context->cpu_workers.max_threads;
}

static inline gbi_hand *gbi_hand_of(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_hand, link);
}

static inline uint64_t gbi_cpu_slice_ns(const gbi_scheduler *scheduler)
{
    return gbi_sharing_slices(scheduler->sharing) ? scheduler->context->policy->sharing.slice_ns
                                                  : GBI_LONG_SLICE_NS;
}

/* crew.c */

/* It is in no flow yet. NULL, with the sentence set, when there is no memory. */
gbi_crew *gbi_crew_create(gbi_task *task);
void gbi_crew_join_flow(gbi_crew *crew);
/* None of its hands is busy. */
void gbi_crew_disband(gbi_crew *crew);

/* Has as many hands ask for seats as what is left of the launch repays, which is not nothing. */
void gbi_crew_recruit(gbi_crew *crew, const gbi_outlook *outlook);

/* Ends the turns of the hands that no thread has taken up. */
void gbi_crew_dismiss_spare_hands(gbi_crew *crew);

/* The calling thread is to run this seated hand. */
void gbi_hand_take_up(gbi_hand *self);
void gbi_hand_end_turn(gbi_hand *self, uint64_t used_ns);

/* crew_run.c */

/* Runs the turn of a hand that this thread has taken up, and says whether its crew has asked for
 * more. If not, the crew may be gone. It unlocks. */
bool gbi_hand_run_turn(gbi_hand *self, bool was_woken);

/* crew_pool.c: each hand's `grant`. */
void gbi_hand_grant(gbi_turn *turn);

#endif
