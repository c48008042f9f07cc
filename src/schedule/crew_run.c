/* Runs a crew's slices on the calling thread, with a seat or from before there were any. */
#include "schedule/crew_parts.h"

#include "base/delay.h"
#include "schedule/cost.h"
#include "schedule/stopwatch.h"
#include "schedule/tracing.h"
#include "share/ledger/ledger.h"

/* With several threads a launch is cut anyway. One thread would have run it in a single call. */
#define LASTING_NS 2000000
#define LASTING_ALONE_NS 50000000
/* Other values as arguments may make a shorter one last. */
#define DOUBTFUL_NS 100000

/* A turn that was to end its launch may overrun by this factor, rather than ask for another. */
#define MOST_OVERRUN 4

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

static void trace_run(const gbi_crew *crew, uint64_t start_ns, bool is_last)
{
    if (crew->task->trace != NULL) {
        gbi_trace_run(crew->task, start_ns, gbi_now_ns(), GB_CLOCK_HOST, is_last);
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
    gbi_stopwatch_add_run(task, elapsed_ns);
    gbi_crew_disband(crew);
    gbi_end_run_on_cpu(task);
}

/* Linux may wake a thread on a core that is busy while another is idle: see base/workers.c. */
static bool shares_processor(const gbi_hand *self)
{
    GBI_LIST_EACH (link, self->list) {
        if (gbi_hand_of(link) != self && gbi_hand_of(link)->processor == self->processor) {
            return true;
        }
    }
    return false;
}

/* It unlocks, and gives the time that it used. */
static uint64_t run_slice(gbi_hand *self, bool was_woken)
{
    gbi_crew *crew = self->crew;
    gbi_scheduler *scheduler = crew->task->scheduler;
    const bool keeps_seat = !gbi_sharing_slices(scheduler->sharing);
    uint64_t length_ns = keeps_seat ? GBI_LONG_SLICE_NS : self->turn.length_ns;
    if (length_ns == self->turn.most_ns) {
        length_ns =
            gbi_max(length_ns, gbi_min(length_ns * MOST_OVERRUN, gbi_cpu_slice_ns(scheduler)));
    }
    /* Processes get in each other's way as they hand cores over. Charging for that would cost most
     * to those with the shortest turns. */
    const bool excuses_delay = gbi_ledger_is_contested(scheduler->sharing, 0);
    const int crowded = was_woken && shares_processor(self) ? self->processor : -1;
    gbi_unlock(&scheduler->context->lock);
    gbi_ledger_send_wakes();
    gbi_thread_avoid(crowded);
    if (excuses_delay) {
        gbi_delay_begin(was_woken);
    }
    gbi_thread_has_seat = true;
    uint64_t used_ns = 0;
    gb_status status = GB_OK;
    do {
        status = gbi_cutter_run(&crew->cutter, length_ns, &used_ns);
    } while (keeps_seat && gbi_cutter_outlook(&crew->cutter).threads != 0);
    gbi_thread_has_seat = false;
    used_ns -= excuses_delay ? gbi_delay_end(used_ns) : 0;
    gbi_lock(&scheduler->context->lock);
    note_fault(crew, status);
    return used_ns;
}

bool gbi_hand_run_turn(gbi_hand *self, bool was_woken)
{
    gbi_crew *crew = self->crew;
    const uint64_t start_ns = crew->task->trace != NULL ? gbi_now_ns() : 0;
    gbi_trace_begin(crew->task, start_ns);
    uint64_t used_ns = crew->is_misaligned ? bounce_in(crew) : run_slice(self, was_woken);
    const gbi_outlook outlook = gbi_cutter_outlook(&crew->cutter);
    if (outlook.threads != 0) {
        trace_run(crew, start_ns, false);
        gbi_hand_end_turn(self, used_ns);
        gbi_crew_recruit(crew, &outlook);
        return true;
    }
    gbi_crew_dismiss_spare_hands(crew);
    const bool is_last = crew->busy_count == 1;
    const uint64_t bounce_ns = is_last ? bounce_out(crew) : 0;
    trace_run(crew, start_ns, is_last);
    gbi_hand_end_turn(self, used_ns + bounce_ns);
    if (is_last) {
        conclude(crew, gbi_cutter_undisturbed_ns(&crew->cutter) + 2 * bounce_ns);
    }
    return false;
}

/* A seated hand of the crew for its caller, if the next seat is the crew's. */
static gbi_hand *claim_seat(gbi_crew *crew)
{
    gbi_hand *claimed = crew->reserved;
    crew->reserved = NULL;
    if (claimed != NULL || gbi_list_is_empty(&crew->flow->waiting)) {
        return claimed;
    }
    gbi_turn *first = GBI_CONTAINER(crew->flow->waiting.first, gbi_turn, link);
    claimed = first->grant == gbi_hand_grant ? GBI_CONTAINER(first, gbi_hand, turn) : NULL;
    return claimed != NULL && claimed->crew == crew && gbi_turn_take(first, true) ? claimed : NULL;
}

/* One that did not ask to block stays for one turn, unless its thread is meant to be the only one.
 */
static void attend(gbi_crew *crew, const gbi_waiter *self)
{
    gbi_scheduler *scheduler = crew->task->scheduler;
    for (gbi_hand *own; (own = claim_seat(crew)) != NULL;) {
        gbi_hand_take_up(own);
        gbi_settle(scheduler, NULL);
        if (!gbi_hand_run_turn(own, false) ||
            !(self->blocks || gbi_cpu_thread_count(scheduler) == 1)) {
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
           (usual_ns > DOUBTFUL_NS && basis == GBI_MEASURED && !gbi_is_like_past_runs(launch)) ||
           usual_ns > (gbi_cpu_thread_count(task->scheduler) > 1 ? LASTING_NS : LASTING_ALONE_NS);
}

static void run_until_shared(void *user, uint64_t index)
{
    (void)index;
    gbi_crew *crew = user;
    gbi_scheduler *scheduler = crew->task->scheduler;
    for (bool is_shared = false; !is_shared && gbi_cutter_outlook(&crew->cutter).threads != 0;) {
        uint64_t used_ns = 0;
        const gb_status status = gbi_cutter_run(&crew->cutter, GBI_LONG_SLICE_NS, &used_ns);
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
    gbi_trace_begin(crew->task, start_ns);
    bounce_in(crew);
    gbi_unlock(&context->lock);
    gbi_workers_parallel_for(&context->cpu_workers,
                             gbi_min(crew->cutter.threads, crew->cutter.cell_count),
                             run_until_shared, crew);
    gbi_lock(&context->lock);
    const gbi_outlook outlook = gbi_cutter_outlook(&crew->cutter);
    if (outlook.threads != 0) {
        trace_run(crew, start_ns, false);
        gbi_crew_join_flow(crew);
        gbi_crew_recruit(crew, &outlook);
        return false;
    }
    bounce_out(crew);
    trace_run(crew, start_ns, true);
    conclude(crew, gbi_now_ns() - start_ns);
    return true;
}

bool gbi_crew_take_step(gbi_task *task, gbi_waiter *self)
{
    gbi_crew *crew = task->as.launch.crew;
    if (crew == NULL && !task->scheduler->sharing->is_on) {
        crew = !task->is_called_off && may_last(task) ? gbi_crew_create(task) : NULL;
        if (crew == NULL) {
            return false;
        }
        crew = run_unseated(crew) ? NULL : crew;
    } else if (crew == NULL) {
        /* What a kernel launches is run on that kernel's seat, which it may be waiting to leave. */
        if (gbi_thread_has_seat) {
            return false;
        }
        gbi_crew_enlist(task);
        crew = task->as.launch.crew;
    }
    if (crew != NULL && self != NULL) {
        attend(crew, self);
    }
    return true;
}
