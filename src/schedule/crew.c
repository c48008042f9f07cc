/* Asks for the CPU's seats on behalf of launches, and finds a thread for each that is granted. */
#include "schedule/crew.h"

#include "schedule/bounce.h"
#include "schedule/cost.h"
#include "schedule/cutter.h"

/* While nobody takes turns, a launch that may last stops this often, to see whether that is still
 * so. Slices of this length cost nothing that can be measured. */
#define LONG_SLICE_NS 8000000
/* With several threads a launch is cut anyway. One thread would have run it in a single call. */
#define LASTING_NS 2000000
#define LASTING_ALONE_NS 50000000

/* A turn that was to end its launch may overrun by this factor, rather than ask for another. */
#define MOST_OVERRUN 4

typedef struct gbi_crew gbi_crew;

typedef struct hand {
    gbi_turn turn;
    gbi_crew *crew;
    gbi_link link;
    gbi_list *list; /* `granted`, `running`, or NULL */
    int processor;  /* where a running one began its turn */
} hand;

struct gbi_crew {
    gbi_cutter cutter;
    gbi_task *task;
    gbi_flow *flow; /* NULL until it takes turns */
    gbi_link link;  /* among that flow's `crews` */
    gbi_bounce bounce;
    bool is_misaligned;  /* and not yet bounced */
    bool is_attended;    /* its caller runs it, or would have */
    hand *reserved;      /* seated, for that caller, which has the launch among its steps */
    uint32_t busy_count; /* hands whose turns are not idle */
    uint32_t hand_count; /* those that have been set up */
    hand hands[];
};

/* Calls one thread of the pool to `granted`. */
typedef struct gbi_summons {
    gbi_job job;
    gbi_scheduler *scheduler;
} gbi_summons;

static void grant(gbi_turn *turn);

static uint32_t thread_count(const gbi_scheduler *scheduler)
{
    return scheduler->context->cpu_workers.max_threads;
}

static size_t crew_bytes(const gbi_scheduler *scheduler)
{
    return sizeof(gbi_crew) + thread_count(scheduler) * sizeof(hand);
}

static hand *hand_of(gbi_link *link)
{
    return GBI_CONTAINER(link, hand, link);
}

static uint64_t slice_ns(const gbi_scheduler *scheduler)
{
    return gbi_sharing_slices(scheduler->sharing) ? scheduler->context->policy->sharing.slice_ns
                                                  : LONG_SLICE_NS;
}

static gbi_crew *create(gbi_task *task)
{
    gbi_scheduler *scheduler = task->scheduler;
    gbi_crew *crew = gbi_recycler_take(&scheduler->crews.spares, crew_bytes(scheduler));
    if (crew == NULL) {
        return NULL;
    }
    gbi_cutter_init(&crew->cutter, task, slice_ns(scheduler));
    const gbi_waiter *attendant = gbi_attendant_of(task);
    crew->task = task;
    crew->flow = NULL;
    crew->bounce.count = 0;
    crew->is_misaligned = gbi_find_misaligned(task) != NULL;
    crew->is_attended = attendant != NULL && (attendant->blocks || task->as.launch.is_tiny);
    crew->reserved = NULL;
    crew->busy_count = crew->hand_count = 0;
    return task->as.launch.crew = crew;
}

void gbi_crews_finish(gbi_crews *crews)
{
    gbi_recycler_finish(&crews->spares);
    free(crews->summonses);
}

/* ---- Asking for seats ---- */

/* A caller would have run its launch beside the flow's earlier ones, so it takes turns with the
 * oldest of those rather than wait for them all to end. */
static uint64_t order_of(const gbi_crew *crew)
{
    const gbi_crew *oldest = GBI_CONTAINER(crew->flow->crews.first, gbi_crew, link);
    return crew->is_attended ? gbi_min(oldest->task->order, crew->task->order) : crew->task->order;
}

static uint32_t hands_wanted(const gbi_crew *crew, const gbi_outlook *outlook)
{
    const gbi_scheduler *scheduler = crew->task->scheduler;
    /* Short launches that are enough to fill the seats do better with a thread each. */
    const bool is_one_of_many = crew->flow->crew_count >= thread_count(scheduler) &&
                                outlook->whole_ns <= scheduler->context->policy->sharing.slice_ns;
    return crew->is_misaligned || is_one_of_many ? 1 : outlook->threads;
}

/* Has as many hands ask for seats as what is left of the launch repays. */
static void recruit(gbi_crew *crew, const gbi_outlook *outlook)
{
    const uint32_t wanted = hands_wanted(crew, outlook);
    const bool slices = gbi_sharing_slices(crew->task->scheduler->sharing);
    const uint64_t most_ns = outlook->whole_ns / wanted;
    const uint64_t least_ns = !slices && outlook->least_ns != 0 ? most_ns : outlook->least_ns;
    for (uint32_t i = 0; crew->busy_count < wanted; i++) {
        hand *next = &crew->hands[i];
        if (i == crew->hand_count) {
            *next = (hand){.turn.grant = grant, .crew = crew};
            crew->hand_count++;
        }
        if (next->turn.state == GBI_TURN_IDLE) {
            gbi_turn_request(&next->turn, crew->flow, order_of(crew), least_ns, most_ns);
            crew->busy_count++;
        }
    }
}

static void leave_list(hand *self)
{
    gbi_crews *crews = &self->crew->task->scheduler->crews;
    if (self->list != NULL) {
        gbi_list_remove(self->list, &self->link);
        crews->granted_count -= self->list == &crews->granted;
        self->list = NULL;
    }
}

static void end_turn(hand *self, uint64_t used_ns)
{
    leave_list(self);
    gbi_turn_end(&self->turn, used_ns);
    self->crew->busy_count--;
}

/* Ends the turns of the hands that no thread has taken up. */
static void dismiss_spare_hands(gbi_crew *crew)
{
    const gbi_list *running = &crew->task->scheduler->crews.running;
    for (hand *each = crew->hands; each != crew->hands + crew->hand_count; each++) {
        if (each->turn.state != GBI_TURN_IDLE && each->list != running && each != crew->reserved) {
            end_turn(each, 0);
        }
    }
}

/* ---- A flow's crews, and its launches that wait for `placement.max_concurrent` ---- */

static void join_flow(gbi_crew *crew)
{
    crew->flow = crew->task->as.launch.booking.flow;
    gbi_list_append(&crew->flow->crews, &crew->link);
    crew->flow->crew_count++;
}

/* NULL if the launch has failed instead, and been made ready. */
static gbi_crew *start(gbi_task *task)
{
    gbi_crew *crew = create(task);
    if (crew == NULL) {
        gbi_task_fail(task, GB_ERROR_OUT_OF_MEMORY);
        gbi_make_ready(task);
        return NULL;
    }
    join_flow(crew);
    const gbi_outlook outlook = gbi_cutter_outlook(&crew->cutter);
    recruit(crew, &outlook);
    return crew;
}

static bool has_room(const gbi_flow *flow)
{
    return flow->crew_count < flow->tenant->sharing->context->policy->placement.max_concurrent;
}

static void serve_backlog(gbi_flow *flow)
{
    while (!gbi_list_is_empty(&flow->uncrewed) && has_room(flow)) {
        gbi_task *task = gbi_task_of_job(gbi_list_pop(&flow->uncrewed));
        task->line = NULL;
        start(task);
    }
}

static void leave_flow(gbi_crew *crew)
{
    gbi_list_remove(&crew->flow->crews, &crew->link);
    crew->flow->crew_count--;
    serve_backlog(crew->flow);
}

/* NULL if it has no crew yet, or never will. */
static gbi_crew *enlist(gbi_task *task)
{
    gbi_flow *flow = task->as.launch.booking.flow;
    if (task->failure != NULL) {
        gbi_make_ready(task);
        return NULL;
    }
    serve_backlog(flow); /* a reload may have raised the limit */
    if (has_room(flow)) {
        return start(task);
    }
    task->line = &flow->uncrewed;
    gbi_list_append(task->line, &task->job.link);
    return NULL;
}

void gbi_crew_enlist(gbi_task *task)
{
    enlist(task);
}

static void disband(gbi_crew *crew)
{
    gbi_scheduler *scheduler = crew->task->scheduler;
    if (crew->flow != NULL) {
        leave_flow(crew);
    }
    crew->task->as.launch.crew = NULL;
    gbi_bounce_free(&crew->bounce);
    gbi_cutter_finish(&crew->cutter);
    gbi_recycler_give(&scheduler->crews.spares, crew, crew_bytes(scheduler));
}

void gbi_crew_stop(gbi_task *task)
{
    gbi_crew *crew = task->as.launch.crew;
    if (crew != NULL) {
        gbi_cutter_stop(&crew->cutter);
        dismiss_spare_hands(crew);
        if (crew->flow != NULL && crew->busy_count == 0) {
            disband(crew);
            gbi_make_ready(task);
        }
    } else if (task->line != NULL) {
        gbi_list_remove(task->line, &task->job.link);
        gbi_make_ready(task);
    }
}

void gbi_crew_promote(gbi_task *task)
{
    gbi_crew *crew = task->as.launch.crew;
    if (crew != NULL && crew->flow != NULL) {
        leave_flow(crew);
        join_flow(crew);
        for (uint32_t i = 0; i < crew->hand_count; i++) {
            gbi_turn_move(&crew->hands[i].turn, crew->flow);
        }
    } else if (task->line != NULL) {
        gbi_list_remove(task->line, &task->job.link);
        task->line = NULL;
        enlist(task);
    }
}

/* ---- Running slices ---- */

static bool has_failed(const gbi_task *task)
{
    return task->failure != NULL || task->as.launch.fault != NULL;
}

/* With the calling thread's sentence. The first failure is the launch's. */
static void note_fault(gbi_crew *crew, gb_status status)
{
    gbi_task *task = crew->task;
    if (status != GB_OK && task->as.launch.fault == NULL) {
        task->as.launch.fault = gbi_failure_capture(gbi_device_failed(task->device, status));
        gbi_cutter_stop(&crew->cutter);
    }
}

/* These two are for a thread that has the launch to itself. Each may unlock, and gives its time. */

static uint64_t bounce_in(gbi_crew *crew)
{
    if (!crew->is_misaligned || has_failed(crew->task)) {
        return 0;
    }
    gbi_mutex *lock = &crew->task->scheduler->context->lock;
    gbi_unlock(lock);
    const uint64_t start_ns = gbi_now_ns();
    const gb_status status = gbi_bounce_in(&crew->bounce, crew->task);
    const uint64_t elapsed_ns = gbi_now_ns() - start_ns;
    gbi_lock(lock);
    crew->is_misaligned = false;
    note_fault(crew, status);
    return elapsed_ns;
}

static uint64_t bounce_out(gbi_crew *crew)
{
    if (crew->bounce.count == 0 || has_failed(crew->task)) {
        return 0;
    }
    gbi_mutex *lock = &crew->task->scheduler->context->lock;
    gbi_unlock(lock);
    const uint64_t start_ns = gbi_now_ns();
    gbi_bounce_out(crew->task);
    gbi_bounce_free(&crew->bounce);
    const uint64_t elapsed_ns = gbi_now_ns() - start_ns;
    gbi_lock(lock);
    return elapsed_ns;
}

/* A launch that was cut short says nothing of how long it takes. */
static void conclude(gbi_crew *crew, uint64_t elapsed_ns)
{
    gbi_task *task = crew->task;
    if (!has_failed(task) && gbi_run_is_timed(&task->as.launch)) {
        gbi_record_run(&task->as.launch, elapsed_ns);
    } else if (!has_failed(task)) {
        task->as.launch.program->runs++;
    }
    disband(crew);
    gbi_end_run_on_cpu(task);
}

/* Linux may wake a thread on a core that is busy while another is idle: see base/workers.c. */
static bool shares_processor(const hand *self)
{
    GBI_LIST_EACH (link, self->list) {
        if (hand_of(link) != self && hand_of(link)->processor == self->processor) {
            return true;
        }
    }
    return false;
}

static void take_up(hand *self)
{
    leave_list(self);
    self->list = &self->crew->task->scheduler->crews.running;
    self->processor = gbi_thread_processor();
    gbi_list_append(self->list, &self->link);
}

/* It unlocks, and gives the time that it used. */
static uint64_t run_slice(hand *self, bool was_woken)
{
    gbi_crew *crew = self->crew;
    gbi_scheduler *scheduler = crew->task->scheduler;
    const bool keeps_seat = !gbi_sharing_slices(scheduler->sharing);
    uint64_t length_ns = keeps_seat ? LONG_SLICE_NS : self->turn.length_ns;
    if (length_ns == self->turn.most_ns) {
        length_ns = gbi_max(length_ns, gbi_min(length_ns * MOST_OVERRUN, slice_ns(scheduler)));
    }
    const int crowded = was_woken && shares_processor(self) ? self->processor : -1;
    gbi_unlock(&scheduler->context->lock);
    gbi_thread_avoid(crowded);
    gbi_thread_has_seat = true;
    uint64_t used_ns = 0;
    gb_status status = GB_OK;
    do {
        status = gbi_cutter_run(&crew->cutter, length_ns, &used_ns);
    } while (keeps_seat && gbi_cutter_outlook(&crew->cutter).threads != 0);
    gbi_thread_has_seat = false;
    gbi_lock(&scheduler->context->lock);
    note_fault(crew, status);
    return used_ns;
}

/* Runs the turn of a hand that this thread has taken up, and says whether its crew has asked for
 * more. If not, the crew may be gone. It unlocks. */
static bool run_turn(hand *self, bool was_woken)
{
    gbi_crew *crew = self->crew;
    uint64_t used_ns = crew->is_misaligned ? bounce_in(crew) : run_slice(self, was_woken);
    const gbi_outlook outlook = gbi_cutter_outlook(&crew->cutter);
    if (outlook.threads != 0) {
        end_turn(self, used_ns);
        recruit(crew, &outlook);
        return true;
    }
    dismiss_spare_hands(crew);
    const bool is_last = crew->busy_count == 1;
    const uint64_t bounce_ns = is_last ? bounce_out(crew) : 0;
    end_turn(self, used_ns + bounce_ns);
    if (is_last) {
        conclude(crew, gbi_cutter_undisturbed_ns(&crew->cutter) + 2 * bounce_ns);
    }
    return false;
}

/* ---- Finding threads ---- */

static void answer(gbi_job *job)
{
    gbi_scheduler *scheduler = GBI_CONTAINER(job, gbi_summons, job)->scheduler;
    gbi_crews *crews = &scheduler->crews;
    gbi_lock(&scheduler->context->lock);
    gbi_list_append(&crews->spare_summonses, &job->link);
    gbi_sit_out_pause(scheduler);
    for (bool was_woken = true; crews->granted_count != 0; was_woken = false) {
        hand *next = hand_of(crews->granted.first);
        take_up(next);
        crews->taker_count--;
        run_turn(next, was_woken);
        crews->taker_count++;
        gbi_settle(scheduler, NULL);
        gbi_sit_out_pause(scheduler);
    }
    crews->taker_count--;
    gbi_unlock(&scheduler->context->lock);
}

/* With no spare summons, every thread of the pool is on its way already. */
static gb_status summon(gbi_scheduler *scheduler)
{
    gbi_crews *crews = &scheduler->crews;
    GBI_TRY(gbi_workers_ensure_thread(&scheduler->context->cpu_workers));
    if (crews->summonses == NULL) {
        crews->summonses = calloc(thread_count(scheduler), sizeof *crews->summonses);
        if (crews->summonses == NULL) {
            return GBI_NO_MEMORY();
        }
        for (uint32_t i = 0; i < thread_count(scheduler); i++) {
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

static void offer_to_pool(hand *self)
{
    gbi_crew *crew = self->crew;
    gbi_task *task = crew->task;
    gbi_crews *crews = &task->scheduler->crews;
    gbi_link *next = crews->granted.first;
    while (next != NULL && hand_of(next)->turn.flow->priority >= self->turn.flow->priority) {
        next = next->next;
    }
    self->list = &crews->granted;
    gbi_list_insert_before(self->list, next, &self->link);
    const gb_status status =
        ++crews->granted_count > crews->taker_count ? summon(task->scheduler) : GB_OK;
    if (status != GB_OK) {
        dismiss_spare_hands(crew);
    }
    if (crew->busy_count == 0) { /* nor is its caller at work on it */
        gbi_task_fail(task, status);
        gbi_crew_stop(task);
    }
}

/* With one thread, that is the caller's wherever a caller is waiting. */
static void grant(gbi_turn *turn)
{
    hand *self = GBI_CONTAINER(turn, hand, turn);
    gbi_task *task = self->crew->task;
    gbi_waiter *attendant = gbi_attendant_of(task);
    if (thread_count(task->scheduler) == 1 && attendant != NULL && attendant->blocks &&
        attendant->sleep != NULL && gbi_list_is_empty(&attendant->steps)) {
        self->crew->reserved = self;
        task->device->stream->launches_in_flight++;
        gbi_list_append(&attendant->steps, &task->job.link);
        gbi_waiter_wake(attendant);
    } else {
        offer_to_pool(self);
    }
}

/* A seated hand of the crew for its caller, if the next seat is the crew's. */
static hand *claim_seat(gbi_crew *crew)
{
    hand *claimed = crew->reserved;
    crew->reserved = NULL;
    if (claimed != NULL || gbi_list_is_empty(&crew->flow->waiting)) {
        return claimed;
    }
    gbi_turn *first = GBI_CONTAINER(crew->flow->waiting.first, gbi_turn, link);
    claimed = first->grant == grant ? GBI_CONTAINER(first, hand, turn) : NULL;
    return claimed != NULL && claimed->crew == crew && gbi_turn_take(first, true) ? claimed : NULL;
}

/* One that did not ask to block stays for one turn, unless its thread is meant to be the only one.
 */
static void attend(gbi_crew *crew, const gbi_waiter *self)
{
    gbi_scheduler *scheduler = crew->task->scheduler;
    for (hand *own; (own = claim_seat(crew)) != NULL;) {
        take_up(own);
        gbi_settle(scheduler, NULL);
        if (!run_turn(own, false) || !(self->blocks || thread_count(scheduler) == 1)) {
            return;
        }
    }
}

/* ---- Before anybody takes turns ---- */

static bool may_last(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    if (task->scheduler->context->policy->sharing.preempt == GBI_PREEMPT_NEVER ||
        launch->items == 1 || !gbi_variant_can_be_cut(launch->program->source.variant)) {
        return false;
    }
    gbi_basis basis = GBI_GUESSED;
    const double usual_ns = gbi_usual_ns(launch->program, launch->work, launch->items, &basis);
    return basis == GBI_GUESSED ||
           usual_ns > (thread_count(task->scheduler) > 1 ? LASTING_NS : LASTING_ALONE_NS);
}

static void run_until_shared(void *user, uint64_t index)
{
    (void)index;
    gbi_crew *crew = user;
    gbi_scheduler *scheduler = crew->task->scheduler;
    for (bool is_shared = false; !is_shared && gbi_cutter_outlook(&crew->cutter).threads != 0;) {
        uint64_t used_ns = 0;
        const gb_status status = gbi_cutter_run(&crew->cutter, LONG_SLICE_NS, &used_ns);
        gbi_lock(&scheduler->context->lock);
        note_fault(crew, status);
        is_shared = scheduler->sharing->is_on;
        gbi_unlock(&scheduler->context->lock);
    }
}

/* Runs the launch with no seat, as far as it gets before sharing comes on. Says whether it ended.
 */
static bool run_unseated(gbi_crew *crew)
{
    gbi_context *context = crew->task->scheduler->context;
    const uint64_t start_ns = gbi_now_ns();
    bounce_in(crew);
    gbi_unlock(&context->lock);
    gbi_workers_parallel_for(&context->cpu_workers,
                             gbi_min(crew->cutter.threads, crew->cutter.cell_count),
                             run_until_shared, crew);
    gbi_lock(&context->lock);
    const gbi_outlook outlook = gbi_cutter_outlook(&crew->cutter);
    if (outlook.threads != 0) {
        join_flow(crew);
        recruit(crew, &outlook);
        return false;
    }
    bounce_out(crew);
    conclude(crew, gbi_now_ns() - start_ns);
    return true;
}

bool gbi_crew_take_step(gbi_task *task, gbi_waiter *self)
{
    gbi_crew *crew = task->as.launch.crew;
    if (crew == NULL && !task->scheduler->sharing->is_on) {
        crew = !task->is_called_off && may_last(task) ? create(task) : NULL;
        if (crew == NULL) {
            return false;
        }
        crew = run_unseated(crew) ? NULL : crew;
    } else if (crew == NULL) {
        /* What a kernel launches is run on that kernel's seat, which it may be waiting to leave. */
        if (gbi_thread_has_seat) {
            return false;
        }
        crew = enlist(task);
    }
    if (crew != NULL && self != NULL) {
        attend(crew, self);
    }
    return true;
}
