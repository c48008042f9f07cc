/* Makes and disbands crews, and asks for the CPU's seats on their behalf. */
#include "schedule/crew_parts.h"

static size_t crew_bytes(const gbi_scheduler *scheduler)
{
    return sizeof(gbi_crew) + gbi_cpu_thread_count(scheduler) * sizeof(gbi_hand);
}

gbi_crew *gbi_crew_create(gbi_task *task)
{
    gbi_scheduler *scheduler = task->scheduler;
    gbi_crew *crew = gbi_recycler_take(&scheduler->crews.spares, crew_bytes(scheduler));
    if (crew == NULL) {
        return NULL;
    }
    gbi_cutter_init(&crew->cutter, task, gbi_cpu_slice_ns(scheduler));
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
    const bool is_one_of_many = crew->flow->crew_count >= gbi_cpu_thread_count(scheduler) &&
                                outlook->whole_ns <= scheduler->context->policy->sharing.slice_ns;
    return crew->is_misaligned || is_one_of_many ? 1 : outlook->threads;
}

void gbi_crew_recruit(gbi_crew *crew, const gbi_outlook *outlook)
{
    const uint32_t wanted = hands_wanted(crew, outlook);
    const bool slices = gbi_sharing_slices(crew->task->scheduler->sharing);
    const uint64_t most_ns = outlook->whole_ns / wanted;
    const uint64_t least_ns = !slices && outlook->least_ns != 0 ? most_ns : outlook->least_ns;
    for (uint32_t i = 0; crew->busy_count < wanted; i++) {
        gbi_hand *next = &crew->hands[i];
        if (i == crew->hand_count) {
            *next = (gbi_hand){.turn.grant = gbi_hand_grant, .crew = crew};
            crew->hand_count++;
        }
        if (next->turn.state == GBI_TURN_IDLE) {
            gbi_turn_request(&next->turn, crew->flow, order_of(crew), least_ns, most_ns);
            crew->busy_count++;
        }
    }
}

static void leave_list(gbi_hand *self)
{
    gbi_crews *crews = &self->crew->task->scheduler->crews;
    if (self->list != NULL) {
        gbi_list_remove(self->list, &self->link);
        crews->granted_count -= self->list == &crews->granted;
        self->list = NULL;
    }
}

void gbi_hand_take_up(gbi_hand *self)
{
    leave_list(self);
    self->list = &self->crew->task->scheduler->crews.running;
    self->processor = gbi_thread_processor();
    gbi_list_append(self->list, &self->link);
}

void gbi_hand_end_turn(gbi_hand *self, uint64_t used_ns)
{
    leave_list(self);
    gbi_turn_end(&self->turn, used_ns);
    self->crew->busy_count--;
}

void gbi_crew_dismiss_spare_hands(gbi_crew *crew)
{
    const gbi_list *running = &crew->task->scheduler->crews.running;
    for (gbi_hand *each = crew->hands; each != crew->hands + crew->hand_count; each++) {
        if (each->turn.state != GBI_TURN_IDLE && each->list != running && each != crew->reserved) {
            gbi_hand_end_turn(each, 0);
        }
    }
}

/* ---- A flow's crews, and its launches that wait for `placement.max_concurrent` ---- */

void gbi_crew_join_flow(gbi_crew *crew)
{
    crew->flow = crew->task->as.launch.booking.flow;
    gbi_list_append(&crew->flow->crews, &crew->link);
    crew->flow->crew_count++;
}

static void start(gbi_task *task)
{
    gbi_crew *crew = gbi_crew_create(task);
    if (crew == NULL) {
        gbi_task_fail(task, GB_ERROR_OUT_OF_MEMORY);
        gbi_make_ready(task);
        return;
    }
    gbi_crew_join_flow(crew);
    const gbi_outlook outlook = gbi_cutter_outlook(&crew->cutter);
    gbi_crew_recruit(crew, &outlook);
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

void gbi_crew_enlist(gbi_task *task)
{
    gbi_flow *flow = task->as.launch.booking.flow;
    if (task->failure != NULL) {
        gbi_make_ready(task);
        return;
    }
    serve_backlog(flow); /* a reload may have raised the limit */
    if (has_room(flow)) {
        start(task);
    } else {
        task->line = &flow->uncrewed;
        gbi_list_append(task->line, &task->job.link);
    }
}

void gbi_crew_disband(gbi_crew *crew)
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
        gbi_crew_dismiss_spare_hands(crew);
        if (crew->flow != NULL && crew->busy_count == 0) {
            gbi_crew_disband(crew);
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
        gbi_crew_join_flow(crew);
        for (uint32_t i = 0; i < crew->hand_count; i++) {
            gbi_turn_move(&crew->hands[i].turn, crew->flow);
        }
    } else if (task->line != NULL) {
        gbi_list_remove(task->line, &task->job.link);
        task->line = NULL;
        gbi_crew_enlist(task);
    }
}
