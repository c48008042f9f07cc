/* Gives each flow on a card a window of work, in predicted time, and moves what waits outside to
 * where it should now finish first. Each call looks at a bounded number of launches that it does
 * not let in.
 */
#include "schedule/window.h"

#include "schedule/choice.h"
#include "schedule/loader.h"
#include "schedule/placement.h"

/* However long they are, one launch runs while the next has its buffers copied. One that cannot
 * move loses nothing by coming in early. */
#define LEAST_MOVABLE 2
#define LEAST_BOUND 4

/* Two batches in flight, and enough behind them to fill the next. */
#define MOST_INSIDE (4 * GBI_BATCH_COMMANDS)

/* A launch that could go elsewhere, and whose time is in doubt, takes at least this part of the
 * window. New value arguments are less of a risk once many have been seen to vary the time. A
 * chain's links are let in more freely, or it would not stream. */
enum { GUESSED_PARTS = 2, DOUBTFUL_PARTS = 4, SPREAD_PARTS = 16, CHAINED_PARTS = 32 };
#define SPREAD_SAMPLES 16

/* A move must cut the time to finish by this factor. */
#define LEAST_GAIN 1.1
#define MOST_MOVES 3

/* How many launches an idle card turns down in one line before it leaves that line for now. */
#define MOST_REFUSALS 8

/* A card that stalls sends no news, so lines are also looked at this often. */
#define REVIEW_NS 25000000

#define CACHE_LINE_BYTES 64

/* A window's contents, with the launches that are on their way in. */
typedef struct occupancy {
    uint32_t count;
    uint32_t movable_count;
    uint64_t charged_ns;
    uint64_t invited_ns;
} occupancy;

static uint64_t bit_of(const gbi_card *card)
{
    return (uint64_t)1 << card->index;
}

static gbi_task *task_of_booking(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_task, as.launch.booking.link);
}

static uint64_t window_ns(const gbi_scheduler *scheduler)
{
    return scheduler->context->policy->placement.window_ns;
}

/* The devices on other cards to which a placed launch could be moved. */
static gbi_device_set alternatives(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    if ((launch->candidates & ~task->device->bit) == 0 || task->failed_attempts != 0 ||
        (launch->part.home & task->device->bit) || launch->booking.is_trial ||
        task->scheduler->context->policy->placement.strategy != GBI_EARLIEST_FINISH) {
        return 0;
    }
    gbi_device_set set = gbi_eligible_devices(task);
    for (const gb_device *route = task->device->card->routes; route != NULL;
         route = route->next_route) {
        set &= ~route->bit;
    }
    return set;
}

/* Predicts the launch anew, and works out how much of the window it takes. */
static void price(gbi_task *task)
{
    gbi_launch *launch = &task->as.launch;
    gbi_booking *booking = &launch->booking;
    gbi_basis basis = GBI_GUESSED;
    const double usual_ns = gbi_usual_ns(launch->program, launch->work, launch->items, &basis);
    booking->flow->window.booked_ns += gbi_whole_ns(usual_ns) - booking->usual_ns;
    booking->usual_ns = gbi_whole_ns(usual_ns);
    launch->predicted_ns = gbi_whole_ns(usual_ns * gbi_slowdown(task->device));
    booking->charge_ns = launch->predicted_ns;
    if (!booking->is_movable) {
        return;
    }
    const uint64_t whole_ns = window_ns(task->scheduler);
    uint64_t least_ns = 0;
    if (task->unfinished != 0) {
        least_ns = basis != GBI_MEASURED ? whole_ns / CHAINED_PARTS : 0;
    } else if (basis != GBI_MEASURED) {
        least_ns = whole_ns / (basis == GBI_GUESSED ? GUESSED_PARTS : DOUBTFUL_PARTS);
    } else {
        const gbi_timing *timing = &launch->program->timings[gbi_size_class(launch->work)];
        const bool has_known_spread =
            timing->samples >= SPREAD_SAMPLES && timing->steadiness < GBI_STEADY_RUNS;
        const uint64_t parts = has_known_spread ? SPREAD_PARTS : DOUBTFUL_PARTS;
        least_ns = gbi_max(gbi_whole_ns((double)launch->predicted_ns * timing->excess),
                           gbi_is_like_past_runs(launch) ? 0 : whole_ns / parts);
    }
    booking->charge_ns = gbi_max(booking->charge_ns, least_ns);
}

static occupancy occupancy_of(const gbi_window *window)
{
    return (occupancy){window->inside_count, window->movable_inside_count, window->charged_ns, 0};
}

static occupancy occupancy_of_card(const gbi_workload *workload)
{
    occupancy sum = {0};
    GBI_LIST_EACH (link, &workload->booked) {
        const gbi_window *window = GBI_CONTAINER(link, gbi_window, booked_link);
        sum.count += window->inside_count;
        sum.movable_count += window->movable_inside_count;
        sum.charged_ns += window->charged_ns;
    }
    return sum;
}

static void occupy(const gbi_booking *booking)
{
    gbi_window *window = &booking->flow->window;
    window->inside_count++;
    window->movable_inside_count += booking->is_movable;
    window->charged_ns += booking->charge_ns;
}

static void vacate(const gbi_booking *booking)
{
    gbi_window *window = &booking->flow->window;
    window->inside_count--;
    window->movable_inside_count -= booking->is_movable;
    window->charged_ns -= booking->charge_ns;
}

/* The CPU runs launches side by side, and those that only it can run never wait for it. */
static bool has_room(const gb_device *device, const occupancy *taken, bool is_movable,
                     uint64_t charge_ns)
{
    const bool is_short_of_work =
        gbi_is_cpu(device)
            ? !is_movable || taken->movable_count <= device->context->cpu_workers.max_threads
            : taken->count < (is_movable ? LEAST_MOVABLE : LEAST_BOUND);
    return is_short_of_work ||
           (taken->count < MOST_INSIDE &&
            taken->charged_ns + charge_ns <= device->context->policy->placement.window_ns);
}

static void come_inside(gbi_task *task, gbi_workload *workload)
{
    gbi_booking *booking = &task->as.launch.booking;
    booking->stage = GBI_INSIDE;
    gbi_list_append(&workload->inside, &booking->link);
    occupy(booking);
    workload->inside_ns += booking->usual_ns;
    if (workload->inside_count++ == 0) {
        workload->progress_at_ns = 0;
        task->scheduler->balancer.stirred_cards |= bit_of(task->device->card);
    }
}

static void join_line(gbi_task *task, gbi_workload *workload)
{
    gbi_booking *booking = &task->as.launch.booking;
    booking->stage = GBI_IN_LINE;
    task->state = GBI_TASK_PARKED;
    gbi_window *window = &booking->flow->window;
    if (gbi_list_is_empty(&window->line)) {
        gbi_list_append(&workload->lined, &window->lined_link);
    }
    gbi_list_append(&window->line, &task->job.link);
    if (booking->is_movable) {
        gbi_list_append(&workload->movable, &booking->link);
    }
    task->scheduler->balancer.lined_cards |= bit_of(task->device->card);
}

/* Whether its device has become one that it would not be placed on. */
static bool is_misplaced(const gbi_task *task)
{
    const gb_device *device = task->device;
    const bool may_be_refused = gbi_refused_devices(task) & device->bit;
    if (!may_be_refused && ((gbi_sound_devices(task->scheduler->devices) & device->bit) ||
                            task->failed_attempts != 0)) {
        return false;
    }
    return !(gbi_able_devices(task) & device->bit);
}

bool gbi_window_enter(gbi_task *task)
{
    gbi_booking *booking = &task->as.launch.booking;
    if (is_misplaced(task)) {
        gbi_unplace(task);
        gbi_make_ready(task);
        return false;
    }
    if (!booking->is_tallied || booking->stage == GBI_INSIDE) {
        return true;
    }
    gbi_workload *workload = gbi_workload_of(task->device);
    if (booking->stage != GBI_INVITED) {
        const occupancy taken = occupancy_of(&booking->flow->window);
        booking->is_movable = alternatives(task) != 0;
        const bool takes_turns = booking->is_movable || !gbi_is_cpu(task->device);
        if (takes_turns && !gbi_list_is_empty(&booking->flow->window.line)) {
            join_line(task, workload);
            return false;
        }
        price(task);
        /* Whoever gave a whole launch a home bounds what is in flight there. */
        const gbi_part *part = &task->as.launch.part;
        const bool is_dealt = (part->home & task->device->bit) && part->end == 0 && !part->is_step;
        if (!is_dealt && !has_room(task->device, &taken, booking->is_movable, booking->charge_ns)) {
            join_line(task, workload);
            return false;
        }
    }
    come_inside(task, workload);
    return true;
}

void gbi_window_leave(gbi_task *task)
{
    gbi_booking *booking = &task->as.launch.booking;
    if (booking->stage == GBI_OUTSIDE) {
        return;
    }
    gbi_workload *workload = gbi_workload_of(task->device);
    if (booking->stage == GBI_INSIDE) {
        gbi_list_remove(&workload->inside, &booking->link);
        workload->inside_count--;
        workload->inside_ns -= booking->usual_ns;
        vacate(booking);
        workload->progress_at_ns = 0;
    } else if (booking->stage == GBI_IN_LINE) {
        gbi_window *window = &booking->flow->window;
        gbi_list_remove(&window->line, &task->job.link);
        if (gbi_list_is_empty(&window->line)) {
            gbi_list_remove(&workload->lined, &window->lined_link);
        }
        if (booking->is_movable) {
            gbi_list_remove(&workload->movable, &booking->link);
        }
        task->state = GBI_TASK_WAITING;
    }
    booking->stage = GBI_OUTSIDE;
    task->scheduler->balancer.stirred_cards |= bit_of(task->device->card);
}

void gbi_window_change_flow(gbi_task *task, gbi_flow *flow)
{
    gbi_booking *booking = &task->as.launch.booking;
    if (booking->stage == GBI_IN_LINE) {
        gbi_window_leave(task);
        gbi_make_ready(task);
    }
    if (!booking->is_tallied) {
        booking->flow = flow;
        return;
    }
    const bool is_inside = booking->stage == GBI_INSIDE;
    if (is_inside) {
        vacate(booking);
    }
    gbi_unbook(task);
    booking->flow = flow;
    gbi_book(task);
    if (is_inside) {
        occupy(booking);
        task->scheduler->balancer.stirred_cards |= bit_of(flow->card);
    }
}

/* The CPU may have any number inside, so only the oldest are looked at. */
static void reprice_inside(gbi_workload *workload)
{
    workload->is_mispriced = false;
    gbi_link *link = workload->inside.first;
    for (int i = 0; i < MOST_INSIDE && link != NULL; i++, link = link->next) {
        gbi_task *task = task_of_booking(link);
        const gbi_booking *booking = &task->as.launch.booking;
        workload->inside_ns -= booking->usual_ns;
        vacate(booking);
        price(task);
        workload->inside_ns += booking->usual_ns;
        occupy(booking);
    }
}

/* No room is set aside beyond this refill, so a launch that never comes in keeps no other out. */
static void invite(gbi_task *task, occupancy *taken)
{
    gbi_booking *booking = &task->as.launch.booking;
    gbi_window_leave(task);
    booking->stage = GBI_INVITED;
    taken->count++;
    taken->movable_count += booking->is_movable;
    taken->charged_ns += booking->charge_ns;
    taken->invited_ns += task->as.launch.predicted_ns;
    gbi_make_ready(task);
}

/* Moves a launch that would be done in `here` to the best of `set`, if that is clearly better. */
static bool move_if_better(gbi_task *task, gbi_device_set set, const gbi_forecast *here)
{
    gbi_launch *launch = &task->as.launch;
    gbi_forecast there = {0};
    gbi_program *program = gbi_earliest_of(task, set, &there);
    if (program == NULL || there.rank * LEAST_GAIN >= here->rank) {
        return false;
    }
    if (!(launch->kernel->loaded & program->device->bit)) {
        gbi_load_when_worthwhile(task->scheduler, program);
        return false;
    }
    return gbi_move(task, program);
}

/* The last chance to correct a launch's placement is when its turn comes. */
static bool is_better_elsewhere(gbi_task *task, const occupancy *taken)
{
    gbi_booking *booking = &task->as.launch.booking;
    if (!booking->is_movable || booking->moves >= MOST_MOVES) {
        return false;
    }
    uint64_t wait_ns = gbi_committed_ns(task->device) + taken->invited_ns +
                       gbi_others_ns(task->device, (double)booking->usual_ns);
    if (task->scheduler->sharing->is_on) {
        wait_ns = gbi_min(wait_ns, gbi_wait_ns(task, task->as.launch.program));
    }
    const gbi_forecast here = gbi_forecast_after(task, task->as.launch.program, wait_ns);
    const bool has_moved = move_if_better(task, alternatives(task), &here);
    booking->moves += has_moved;
    return has_moved;
}

/* The head of a long line has left the caches since it was submitted. */
static void prefetch_next(const gbi_task *task)
{
    if (task->job.link.next != NULL) {
        const char *next = (const char *)gbi_task_of_job(task->job.link.next);
        for (uint32_t offset = 0; offset < task->size_bytes; offset += CACHE_LINE_BYTES) {
            __builtin_prefetch((const void *)((uintptr_t)next + offset), 1);
        }
    }
}

static void serve_line(const gbi_window *window)
{
    occupancy taken = occupancy_of(window);
    while (!gbi_list_is_empty(&window->line)) {
        gbi_task *task = gbi_task_of_job(window->line.first);
        const gbi_booking *booking = &task->as.launch.booking;
        price(task);
        if (!has_room(task->device, &taken, booking->is_movable, booking->charge_ns)) {
            return;
        }
        prefetch_next(task);
        if (is_better_elsewhere(task, &taken)) {
            gbi_make_ready(task);
        } else {
            invite(task, &taken);
        }
    }
}

/* Takes launches from the end of another card's line, since the end of all its work is what a move
 * brings forward. Those turned down go to the front of `movable`, so that all are seen in time. */
static void take_from(gbi_workload *busy, const gbi_card *idle, occupancy *taken)
{
    gbi_device_set routes = 0;
    for (const gb_device *route = idle->routes; route != NULL; route = route->next_route) {
        routes |= route->bit;
    }
    const gbi_link *first_refused = NULL;
    for (int refusals = 0; refusals < MOST_REFUSALS && busy->movable.last != NULL &&
                           busy->movable.last != first_refused &&
                           has_room(idle->routes, taken, true, 1);) {
        gbi_link *link = busy->movable.last;
        gbi_task *task = task_of_booking(link);
        const gbi_device_set set = alternatives(task) & routes;
        if (set != 0) {
            price(task);
            const uint64_t backlog_ns = gbi_wait_ns(task, task->as.launch.program);
            const gbi_forecast here =
                gbi_forecast_after(task, task->as.launch.program,
                                   backlog_ns - gbi_min(backlog_ns, task->as.launch.predicted_ns));
            if (move_if_better(task, set, &here)) {
                price(task);
                invite(task, taken);
                continue;
            }
        }
        gbi_list_remove(&busy->movable, link);
        gbi_list_prepend(&busy->movable, link);
        first_refused = refusals++ == 0 ? link : first_refused;
    }
}

static uint64_t cards_with_movable_work(const gbi_balancer *balancer)
{
    uint64_t cards = 0;
    for (uint64_t rest = balancer->lined_cards; rest != 0; rest &= rest - 1) {
        const uint32_t card = gbi_first_index(rest);
        cards |= (uint64_t)!gbi_list_is_empty(&balancer->workloads[card].movable) << card;
    }
    return cards;
}

/* Each card with no line of its own fills its window from the others', the longest first. */
static void share_out(gbi_scheduler *scheduler)
{
    gbi_balancer *balancer = &scheduler->balancer;
    const gbi_card *cards = scheduler->devices->cards;
    for (uint32_t idle = 0; idle < scheduler->devices->card_count; idle++) {
        if ((balancer->lined_cards >> idle & 1) ||
            gbi_card_route(&cards[idle], balancer->sound) == NULL) {
            continue;
        }
        occupancy taken = occupancy_of_card(&balancer->workloads[idle]);
        for (uint64_t busy = cards_with_movable_work(balancer);
             busy != 0 && has_room(cards[idle].routes, &taken, true, 1);) {
            uint32_t longest = gbi_first_index(busy);
            for (uint64_t rest = busy & (busy - 1); rest != 0; rest &= rest - 1) {
                const uint32_t card = gbi_first_index(rest);
                if (gbi_backlog_ns(cards[card].routes) > gbi_backlog_ns(cards[longest].routes)) {
                    longest = card;
                }
            }
            take_from(&balancer->workloads[longest], &cards[idle], &taken);
            busy &= ~((uint64_t)1 << longest);
        }
    }
}

/* A device has failed or come back, so all that wait are looked at again, in order. */
static void dissolve_lines(gbi_balancer *balancer)
{
    for (uint64_t rest = balancer->lined_cards; rest != 0; rest &= rest - 1) {
        const gbi_list *lined = &balancer->workloads[gbi_first_index(rest)].lined;
        while (!gbi_list_is_empty(lined)) {
            gbi_task *task =
                gbi_task_of_job(GBI_CONTAINER(lined->first, gbi_window, lined_link)->line.first);
            gbi_window_leave(task);
            gbi_make_ready(task);
        }
    }
}

static void review(gbi_alarm *alarm)
{
    gbi_scheduler *scheduler = GBI_CONTAINER(alarm, gbi_scheduler, balancer.review);
    scheduler->balancer.stirred_cards |= scheduler->balancer.lined_cards;
    gbi_settle(scheduler, NULL);
}

static void refill_card(gbi_scheduler *scheduler, uint32_t card)
{
    gbi_workload *workload = &scheduler->balancer.workloads[card];
    if (workload->is_mispriced && scheduler->devices->card_count > 1) {
        reprice_inside(workload);
    }
    if (workload->progress_at_ns == 0 && workload->inside_count != 0 &&
        scheduler->devices->card_count > 1) {
        workload->progress_at_ns = gbi_now_ns();
    }
    for (gbi_link *link = workload->lined.first, *next; link != NULL; link = next) {
        next = link->next;
        serve_line(GBI_CONTAINER(link, gbi_window, lined_link));
    }
    if (gbi_list_is_empty(&workload->lined)) {
        scheduler->balancer.lined_cards &= ~((uint64_t)1 << card);
    }
}

static void refill(gbi_scheduler *scheduler)
{
    gbi_balancer *balancer = &scheduler->balancer;
    const gbi_device_set sound = gbi_sound_devices(scheduler->devices);
    if (balancer->sound != sound || balancer->window_ns != window_ns(scheduler)) {
        balancer->sound = sound;
        balancer->window_ns = window_ns(scheduler);
        dissolve_lines(balancer);
    }
    const uint64_t stirred = balancer->stirred_cards;
    balancer->stirred_cards = 0;
    for (uint64_t rest = stirred; rest != 0; rest &= rest - 1) {
        refill_card(scheduler, gbi_first_index(rest));
    }
    if (cards_with_movable_work(balancer) == 0) {
        return;
    }
    if (!gbi_list_is_empty(&scheduler->ready)) {
        /* Until those have come in, the windows look emptier than they are. */
        balancer->stirred_cards |= stirred;
        return;
    }
    if (stirred != 0) {
        share_out(scheduler);
    }
    if (!balancer->review.is_set) {
        /* Without it work is still moved whenever a launch ends. */
        (void)gbi_alarm_set(&scheduler->context->alarms, &balancer->review,
                            gbi_now_ns() + REVIEW_NS, review);
    }
}

void gbi_windows_refill(gbi_scheduler *scheduler)
{
    if ((scheduler->balancer.stirred_cards | scheduler->balancer.lined_cards) != 0) {
        refill(scheduler);
    }
}
