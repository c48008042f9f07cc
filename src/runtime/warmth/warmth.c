/* Knows which cards are to be kept warm, and has each visited when it is due. */
#include "runtime/warmth/warmth.h"

#include <inttypes.h>

/* So that one slow driver holds up no other card. */
enum { VISITOR_THREADS = 4 };

/* How long a visit may go without an answer from its driver, once the runtime is ending. Until a
 * card is warm, that may be compiling. */
#define GRACE_NS UINT64_C(1000000000)
#define COMPILING_GRACE_NS UINT64_C(15000000000)

#define THREAD_RETRY_NS UINT64_C(1000000000)

static gbi_context *context_of(const gbi_warmth *warmth)
{
    return warmth->scheduler->context;
}

static void stir(gbi_warmer *warmer);

static void ring(gbi_alarm *alarm)
{
    stir(GBI_CONTAINER(alarm, gbi_warmer, alarm));
}

static void plan(gbi_warmer *warmer, uint64_t at_ns)
{
    gbi_context *context = context_of(warmer->warmth);
    if (at_ns != GB_WAIT_FOREVER &&
        gbi_alarm_set(&context->alarms, &warmer->alarm, at_ns, ring) != GB_OK) {
        gbi_log(&context->logger, GBI_LOG_DEVICE, GB_LOG_WARN, "keep-warm has stopped: %s",
                gb_last_error());
        warmer->wanted = NULL;
        warmer->has_news = true;
    }
}

static void run_visits(gbi_job *job)
{
    gbi_warmer *warmer = GBI_CONTAINER(job, gbi_warmer, job);
    gbi_warmth *warmth = warmer->warmth;
    gbi_scheduler *scheduler = warmth->scheduler;
    gbi_lock(&scheduler->context->lock);
    while (warmer->has_news && !warmth->monitor->is_stopping) {
        warmer->has_news = false;
        gbi_sit_out_pause(scheduler);
        scheduler->driver_activity++;
        const uint64_t next_ns = gbi_warmer_visit(warmer);
        scheduler->driver_activity--;
        gbi_settle(scheduler, NULL);
        plan(warmer, next_ns);
        gbi_condition_wake_all(&warmth->visit_ended);
    }
    warmer->is_visited = false;
    gbi_condition_wake_all(&warmth->visit_ended);
    gbi_unlock(&scheduler->context->lock);
}

/* Has it visited soon, if it has or wants anything. */
static void stir(gbi_warmer *warmer)
{
    gbi_warmth *warmth = warmer->warmth;
    if (warmth->monitor->is_stopping ||
        (warmer->wanted == NULL && warmer->state == GB_KEEP_WARM_OFF)) {
        return;
    }
    gbi_alarm_clear(&context_of(warmth)->alarms, &warmer->alarm);
    warmer->has_news = true;
    if (!warmer->is_visited) {
        warmer->is_visited = gbi_workers_post(&warmth->visitors, &warmer->job) == GB_OK;
    }
    if (!warmer->is_visited) {
        gbi_log(&context_of(warmth)->logger, GBI_LOG_DEVICE, GB_LOG_WARN,
                "keep-warm is held up: %s", gb_last_error());
        plan(warmer, gbi_deadline_ns(THREAD_RETRY_NS));
    }
}

static void want(gbi_warmer *warmer, gb_device *device)
{
    if (device != NULL && device != warmer->wanted) {
        warmer->state = GB_KEEP_WARM_STARTING;
        warmer->reason[0] = '\0';
    }
    warmer->wanted = device;
}

/* A selector stops matching a device while that is unwell, which is no change of mind. */
static bool is_still_named(const gb_device *device, const gbi_selectors *selectors)
{
    for (size_t i = 0; device != NULL && i < selectors->count; i++) {
        if (device->health != GB_HEALTH_GOOD &&
            gbi_selector_matches(&selectors->items[i], &device->identity)) {
            return true;
        }
    }
    return false;
}

/* A stop lasts until the policy's own choice for that card changes. */
static void review(gbi_alarm *alarm)
{
    gbi_warmth *warmth = GBI_CONTAINER(alarm, gbi_warmth, review);
    const gbi_devices *devices = warmth->scheduler->devices;
    const gbi_selectors *selectors = &context_of(warmth)->policy->keep_warm.devices;
    gbi_device_set set = 0;
    for (size_t i = 0; i < selectors->count; i++) {
        set |= gbi_devices_matching(devices, &selectors->items[i]);
    }
    for (uint32_t i = 0; i < devices->card_count; i++) {
        gbi_warmer *warmer = &warmth->warmers[i];
        gb_device *named = gbi_card_route(&devices->cards[i], set);
        named = named == NULL && is_still_named(warmer->named, selectors) ? warmer->named : named;
        if (named != warmer->named && !warmer->is_by_call) {
            want(warmer, named);
        }
        warmer->named = named;
        stir(warmer);
    }
}

void gbi_warmth_follow_policy(gbi_warmth *warmth)
{
    gbi_context *context = context_of(warmth);
    const gbi_devices *devices = warmth->scheduler->devices;
    const gbi_selectors *selectors = &context->policy->keep_warm.devices;
    for (size_t i = 0; i < selectors->count; i++) {
        if (gbi_devices_matching(devices, &selectors->items[i]) == 0) {
            gbi_devices_explain_none(devices, selectors->items[i].text);
            gbi_log(&context->logger, GBI_LOG_DEVICE, GB_LOG_WARN, "`keep_warm.devices`: %s",
                    gb_last_error());
        }
    }
    warmth->has_begun = true;
    review(&warmth->review);
}

void gbi_warmth_note_devices(gbi_warmth *warmth)
{
    gbi_context *context = context_of(warmth);
    for (uint32_t i = 0; i < warmth->scheduler->devices->card_count; i++) {
        stir(&warmth->warmers[i]);
    }
    /* Later, since a new device is not in the lists yet. */
    if (context->policy->keep_warm.devices.count != 0 && warmth->has_begun &&
        gbi_alarm_set(&context->alarms, &warmth->review, 0, review) != GB_OK) {
        gbi_log(&context->logger, GBI_LOG_DEVICE, GB_LOG_WARN,
                "`keep_warm.devices` will not be looked at again: %s", gb_last_error());
    }
}

gb_status gbi_warmth_start(gbi_warmth *warmth, gb_device *device, const gb_keep_warm_desc *desc)
{
    if (device->health == GB_HEALTH_RETIRED ||
        (device->loss == NULL && !(warmth->scheduler->devices->usable & device->bit))) {
        return GBI_FAIL(GB_ERROR_NO_DEVICE, "%s cannot be kept warm: %s", device->selector,
                        gbi_warmer_obstacle(device));
    }
    const uint64_t memory_bytes = desc->memory_bytes != 0
                                      ? desc->memory_bytes
                                      : context_of(warmth)->policy->keep_warm.memory_bytes;
    const uint64_t limit_bytes = device->node->budget->limit_bytes;
    if (memory_bytes > limit_bytes) {
        return GBI_FAIL(GB_ERROR_LIMIT,
                        "%s cannot keep %" PRIu64 " bytes warm, since its pool may hold %" PRIu64
                        "; ask for less, or raise `memory.pool_limit`",
                        device->selector, memory_bytes, limit_bytes);
    }
    GBI_TRY(gbi_workers_ensure_thread(&warmth->visitors));
    gbi_warmer *warmer = &warmth->warmers[device->card->index];
    warmer->is_by_call = true;
    warmer->desc = *desc;
    want(warmer, device);
    stir(warmer);
    return GB_OK;
}

void gbi_warmth_stop(gbi_warmth *warmth, const gbi_card *card)
{
    gbi_warmer *warmer = &warmth->warmers[card->index];
    warmer->is_by_call = false;
    warmer->desc = (gb_keep_warm_desc){0};
    want(warmer, NULL);
    stir(warmer);
    while (warmer->is_visited && warmer->wanted == NULL) {
        gbi_end_pause(warmth->scheduler);
        gbi_condition_wait(&warmth->visit_ended, &context_of(warmth)->lock, GB_WAIT_FOREVER);
    }
}

void gbi_warmth_init(gbi_warmth *warmth, gbi_scheduler *scheduler, const gbi_monitor *monitor)
{
    warmth->scheduler = scheduler;
    warmth->monitor = monitor;
    gbi_workers_init(&warmth->visitors, "gb-warm", &scheduler->context->thread_model,
                     VISITOR_THREADS, 0);
    gbi_condition_init(&warmth->visit_ended);
    for (size_t i = 0; i < GBI_COUNT(warmth->warmers); i++) {
        warmth->warmers[i].warmth = warmth;
        warmth->warmers[i].job.run = run_visits;
    }
}

static void end_visit(gbi_warmer *warmer)
{
    gbi_warmth *warmth = warmer->warmth;
    while (warmer->is_visited) {
        gb_device *device = warmer->device;
        const unsigned answers = device != NULL ? device->answers : 0;
        const uint64_t grace_ns = warmer->state == GB_KEEP_WARM_ON ? GRACE_NS : COMPILING_GRACE_NS;
        if (!gbi_condition_wait(&warmth->visit_ended, &context_of(warmth)->lock,
                                gbi_deadline_ns(grace_ns)) &&
            warmer->is_visited && device != NULL && !gbi_is_cpu(device) && !device->is_abandoned &&
            device->answers == answers) {
            gb_fail(GB_ERROR_DEVICE_LOST,
                    "it has not answered keep-warm, and the runtime is ending");
            gbi_device_retire(device, GB_ERROR_DEVICE_LOST);
        }
    }
}

void gbi_warmth_finish(gbi_warmth *warmth)
{
    gbi_context *context = context_of(warmth);
    gbi_lock(&context->lock);
    gbi_end_pause(warmth->scheduler);
    gbi_alarm_clear(&context->alarms, &warmth->review);
    for (uint32_t i = 0; i < warmth->scheduler->devices->card_count; i++) {
        gbi_warmer *warmer = &warmth->warmers[i];
        end_visit(warmer);
        gbi_alarm_clear(&context->alarms, &warmer->alarm);
        gbi_warmer_leave(warmer);
    }
    gbi_unlock(&context->lock);
    gbi_workers_finish(&warmth->visitors);
    gbi_condition_finish(&warmth->visit_ended);
}
