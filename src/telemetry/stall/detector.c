/* Takes inquiries, by the clock or on demand, and raises each stall once. */
#include "telemetry/stall/detector.h"

#include "base/stacks/capture.h"
#include "base/timed_lock.h"
#include "telemetry/resources/report.h"
#include "telemetry/stall/report.h"

#include <stdlib.h>

#define AUTO_TIME_NS UINT64_C(30000000000)
#define SHORTEST_PERIOD_NS UINT64_C(1000000)
#define LEAST_PATIENCE_NS UINT64_C(100000000)
#define MOST_PATIENCE_NS UINT64_C(2000000000)
#define EXIT_PATIENCE_NS UINT64_C(2000000000)

/* A look keeps the runtime locked, so all but one in each stall time see only the oldest tasks. */
enum { LOOKS_PER_TIME = 8, GLANCE_TASKS = 2048 };

typedef struct look {
    const gbi_inquiry *last; /* or NULL */
    uint64_t elapsed_ns;
    uint64_t time_ns;
    uint64_t most_tasks;
    gbi_following *following; /* NULL unless there is to be a report */
} look;

static uint64_t period_ns(uint64_t time_ns)
{
    return gbi_max(time_ns / LOOKS_PER_TIME, SHORTEST_PERIOD_NS);
}

/* ---- Inquiries ---- */

static void inquire_activities(gbi_stalls *stalls, gbi_inquiry *inquiry)
{
    gbi_inquiry_next_source(inquiry);
    gbi_lock(&stalls->lock);
    GBI_LIST_EACH (link, &stalls->activities) {
        const gb_activity *activity = GBI_CONTAINER(link, gb_activity, link);
        gbi_cause *cause = gbi_inquiry_add(inquiry, GBI_IS_ACTIVE, activity->serial, 1);
        if (cause != NULL) {
            cause->mark = atomic_load_explicit(&activity->beats, memory_order_relaxed);
            cause->thread_id = activity->thread_id;
            gbi_set_name(cause->name, activity->name);
        }
    }
    gbi_unlock(&stalls->lock);
}

static void inquire(gbi_stalls *stalls, const look *self, gbi_inquiry *inquiry)
{
    gbi_scheduler *scheduler = stalls->scheduler;
    const uint64_t patience_ns =
        self->time_ns != 0
            ? gbi_min(gbi_max(period_ns(self->time_ns), LEAST_PATIENCE_NS), MOST_PATIENCE_NS)
            : MOST_PATIENCE_NS;
    gbi_inquiry_clear(inquiry);
    const bool has_lock = gbi_lock_within(&scheduler->context->lock, patience_ns);
    if (has_lock) {
        const uint64_t first_stamp = gbi_inquire_tasks(inquiry, scheduler, self->most_tasks);
        if (self->following != NULL) {
            gbi_inquiry_age(inquiry, self->last, self->elapsed_ns);
            gbi_inquire_followers(inquiry, scheduler, first_stamp, self->following);
        }
        gbi_unlock(&scheduler->context->lock);
        gbi_inquire_rings(inquiry, stalls->rings);
    } else {
        inquiry->last_order = 0;
        gbi_inquiry_add(inquiry, GBI_IS_LOCKED, 0, 1);
    }
    gbi_inquire_callbacks(inquiry, &scheduler->callbacks, stalls->held_count);
    inquire_activities(stalls, inquiry);
    gbi_inquiry_age(inquiry, self->last, self->elapsed_ns);
    if (self->last != NULL) {
        /* Work that has ended cannot say so while the lock is kept. */
        gbi_inquiry_inherit(inquiry, self->last, has_lock ? self->elapsed_ns : 0);
    }
    gbi_inquiry_relate(inquiry, self->time_ns);
}

/* With the lock. A process that was stopped, as by a debugger, has not stalled for that long. */
static uint64_t since_look_ns(const gbi_stalls *stalls)
{
    return gbi_min(gbi_now_ns() - stalls->looked_at_ns,
                   gbi_max(2 * period_ns(stalls->time_ns), stalls->time_ns / 2));
}

gb_status gbi_stalls_report(gbi_stalls *stalls, bool wants_stacks, gb_stall_report **report)
{
    struct {
        gbi_inquiry last;
        gbi_inquiry now;
        gbi_following following[GBI_MAX_CAUSES];
    } *room = calloc(1, sizeof *room);
    if (room == NULL) {
        return GBI_NO_MEMORY();
    }
    look self = {.most_tasks = UINT64_MAX, .following = room->following};
    gbi_lock(&stalls->lock);
    if (stalls->time_ns != 0) {
        room->last = *stalls->latest;
        self.last = &room->last;
        self.time_ns = stalls->time_ns;
        self.elapsed_ns = since_look_ns(stalls);
    }
    gbi_unlock(&stalls->lock);
    inquire(stalls, &self, &room->now);
    const gbi_report_order order = {.inquiry = &room->now,
                                    .following = room->following,
                                    .run_ns = gbi_now_ns() - stalls->began_at_ns,
                                    .wants_stacks = wants_stacks};
    const gb_status status = gbi_stall_report_make(&order, report);
    free(room);
    return status;
}

/* ---- Raising and ending stalls ---- */

/* NULL if a closer look finds none, or there is no memory; the next look then tries again. */
static gb_stall_report *confirm(gbi_stalls *stalls, look self, bool wants_stacks,
                                gbi_inquiry *inquiry)
{
    self.most_tasks = UINT64_MAX;
    self.following = calloc((size_t)GBI_MAX_CAUSES, sizeof *self.following);
    if (self.following == NULL) {
        return NULL;
    }
    inquire(stalls, &self, inquiry);
    gb_stall_report *report = NULL;
    if (gbi_inquiry_has_new_stall(inquiry, self.time_ns)) {
        const gbi_report_order order = {inquiry, self.following, stalls->stall_count + 1,
                                        gbi_now_ns() - stalls->began_at_ns, wants_stacks};
        gbi_inquiry_number_stall(inquiry, self.time_ns, order.stall);
        if (gbi_stall_report_make(&order, &report) == GB_OK) {
            stalls->stall_count++;
        } else {
            gbi_inquiry_strike_stall(inquiry, order.stall);
        }
    }
    free(self.following);
    return report;
}

/* It spoils `last`. */
static void announce_ends(gbi_stalls *stalls, gbi_inquiry *last, const gbi_inquiry *now)
{
    for (uint32_t i = 0; i < last->count; i++) {
        const uint64_t stall = last->causes[i].stall;
        if (stall != 0 && gbi_stall_still_ns(now, stall) == 0) {
            gbi_announce_end(stalls, stall, gbi_stall_still_ns(last, stall));
            gbi_inquiry_strike_stall(last, stall);
        }
    }
}

bool gbi_stalls_look(gbi_stalls *stalls, uint64_t elapsed_ns)
{
    gbi_lock(&stalls->lock);
    gbi_inquiry *last = stalls->latest;
    gbi_inquiry *now = stalls->spare;
    look self = {last, elapsed_ns, stalls->time_ns, GLANCE_TASKS, NULL};
    const bool may_raise = !stalls->is_stopping;
    const bool wants_stacks = stalls->wants_stacks;
    gbi_unlock(&stalls->lock);

    stalls->since_full_look_ns += elapsed_ns;
    if (stalls->since_full_look_ns >= self.time_ns) {
        stalls->since_full_look_ns = 0;
        self.most_tasks = UINT64_MAX;
    }
    const uint64_t began_at_ns = gbi_now_ns();
    inquire(stalls, &self, now);
    gb_stall_report *report = may_raise && gbi_inquiry_has_new_stall(now, self.time_ns)
                                  ? confirm(stalls, self, wants_stacks, now)
                                  : NULL;
    gbi_lock(&stalls->lock);
    stalls->latest = now;
    stalls->spare = last;
    stalls->looked_at_ns = began_at_ns;
    gbi_unlock(&stalls->lock);

    announce_ends(stalls, last, now);
    if (report != NULL) {
        gbi_announce_stall(stalls, report);
    }
    return now->has_work;
}

/* ---- The thread ---- */

/* Waits out one period while something is watched. False once it is to stop. */
static bool await_look(gbi_stalls *stalls, uint64_t *elapsed_ns)
{
    const uint64_t began_at_ns = gbi_now_ns();
    gbi_lock(&stalls->lock);
    while (!stalls->is_stopping) {
        if (stalls->time_ns == 0) {
            gbi_inquiry_clear(stalls->latest);
        }
        if (!gbi_condition_wait(&stalls->changed, &stalls->lock,
                                stalls->time_ns != 0 ? began_at_ns + period_ns(stalls->time_ns)
                                                     : GB_WAIT_FOREVER)) {
            break;
        }
    }
    const bool goes_on = !stalls->is_stopping;
    if (goes_on) {
        gbi_bell_arm(&stalls->scheduler->context->work_bell);
    }
    *elapsed_ns = since_look_ns(stalls);
    gbi_unlock(&stalls->lock);
    return goes_on;
}

static void watch(void *user)
{
    gbi_stalls *stalls = user;
    gbi_bell *bell = &stalls->scheduler->context->work_bell;
    gbi_lock(&stalls->lock);
    stalls->thread_serial = gbi_thread_serial();
    gbi_unlock(&stalls->lock);
    for (uint64_t elapsed_ns = 0;;) {
        gbi_bell_await(bell);
        if (!await_look(stalls, &elapsed_ns)) {
            break;
        }
        if (gbi_stalls_look(stalls, elapsed_ns)) {
            gbi_bell_disarm(bell);
        }
    }
    if (stalls->stall_count != 0) {
        gbi_stalls_look(stalls, 0); /* for the ends of stalls */
        gbi_announce_finish(stalls);
    }
    gbi_lock(&stalls->lock);
    stalls->has_ended = true;
    gbi_condition_wake_all(&stalls->changed);
    gbi_unlock(&stalls->lock);
}

static gb_status start(gbi_stalls *stalls)
{
    if (stalls->latest == NULL) {
        stalls->latest = calloc(1, sizeof *stalls->latest);
    }
    if (stalls->spare == NULL) {
        stalls->spare = calloc(1, sizeof *stalls->spare);
    }
    if (stalls->latest == NULL || stalls->spare == NULL) {
        return GBI_NO_MEMORY();
    }
    GBI_TRY(gbi_thread_start("gb-stall", &stalls->scheduler->context->thread_model, watch, stalls,
                             &stalls->thread));
    stalls->has_thread = true;
    return GB_OK;
}

void gbi_stalls_follow_policy(gbi_stalls *stalls)
{
    gbi_context *context = stalls->scheduler->context;
    const uint64_t time_ns = context->policy->stalls.time_ns != GBI_AUTO
                                 ? context->policy->stalls.time_ns
                                 : stalls->has_audience * AUTO_TIME_NS;
    gbi_lock(&stalls->lock);
    const bool needs_thread = time_ns != 0 && !stalls->has_thread && !stalls->is_stopping;
    const gb_status status = needs_thread ? start(stalls) : GB_OK;
    stalls->time_ns = stalls->has_thread ? time_ns : 0;
    stalls->wants_stacks = context->policy->stalls.stacks;
    gbi_condition_wake_all(&stalls->changed);
    gbi_unlock(&stalls->lock);
    if (status != GB_OK) {
        gbi_log(&context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN, "stalls will not be noticed: %s",
                gb_last_error());
    }
}

gb_status gbi_stalls_create(gbi_scheduler *scheduler, struct gbi_rings *rings, gbi_report *file,
                            const gb_runtime_desc *desc, gbi_stalls **stalls)
{
    gbi_stalls *made = malloc(sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    *made = (gbi_stalls){.scheduler = scheduler,
                         .rings = rings,
                         .file = file,
                         .function = desc->on_stall,
                         .user = desc->stall_user,
                         .has_audience = desc->on_stall != NULL || file != NULL,
                         .began_at_ns = file != NULL ? file->began_at_ns : gbi_now_ns()};
    gbi_mutex_init(&made->lock);
    gbi_condition_init(&made->changed);
    gbi_bell_arm(&scheduler->context->work_bell);
    if (scheduler->context->policy->stalls.stacks) {
        gbi_stacks_prime();
    }
    *stalls = made;
    return GB_OK;
}

/* With the lock. */
static void stop(gbi_stalls *stalls, uint64_t deadline_ns)
{
    stalls->is_stopping = true;
    gbi_condition_wake_all(&stalls->changed);
    gbi_bell_ring(&stalls->scheduler->context->work_bell);
    while (stalls->has_thread && !stalls->has_ended &&
           gbi_condition_wait(&stalls->changed, &stalls->lock, deadline_ns)) {
    }
    if (stalls->has_thread && stalls->has_ended) {
        gbi_thread_join(stalls->thread); /* it has let go of the lock for the last time */
        stalls->has_thread = false;
    }
}

void gbi_stalls_stop(gbi_stalls *stalls)
{
    if (stalls != NULL) {
        gbi_lock(&stalls->lock);
        stop(stalls, GB_WAIT_FOREVER);
        gbi_unlock(&stalls->lock);
    }
}

/* Exit is announced twice, and may come from a signal's handler or from the stall callback. */
void gbi_stalls_stop_at_exit(gbi_stalls *stalls)
{
    if (stalls == NULL || atomic_exchange(&stalls->is_exiting, true) ||
        !gbi_lock_within(&stalls->lock, EXIT_PATIENCE_NS)) {
        return;
    }
    const bool is_own = stalls->thread_serial == gbi_thread_serial();
    if (!is_own) {
        stop(stalls, gbi_deadline_ns(EXIT_PATIENCE_NS));
    }
    gbi_unlock(&stalls->lock);
    if (is_own) {
        gbi_announce_finish(stalls);
    }
}

void gbi_stalls_destroy(gbi_stalls *stalls)
{
    if (stalls == NULL) {
        return;
    }
    for (gbi_link *link; (link = gbi_list_pop(&stalls->activities)) != NULL;) {
        free(GBI_CONTAINER(link, gb_activity, link));
    }
    gbi_condition_finish(&stalls->changed);
    gbi_mutex_finish(&stalls->lock);
    free(stalls->latest);
    free(stalls->spare);
    free(stalls);
}

bool gbi_stalls_own_this_thread(gbi_stalls *stalls)
{
    gbi_lock(&stalls->lock);
    const bool is_own = stalls->thread_serial == gbi_thread_serial();
    gbi_unlock(&stalls->lock);
    return is_own;
}
