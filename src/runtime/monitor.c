/* Tells the application of each change in a device's health, and probes the unwell ones. */
#include "runtime/runtime.h"

#include "schedule/reset.h"

/* So that a slow probe holds up no other device's. */
enum { PROBER_THREADS = 4 };

/* A device that stays unwell is tried at 256 times `health.probe_interval`. */
enum { MOST_DOUBLINGS = 8 };

/* A relapse within this many of its last intervals goes on from there, and does not start afresh.
 */
enum { PROBATION_INTERVALS = 8 };

/* A remote device that is leaving or is back, and still in use, is looked at again this soon, and
 * then less and less so. */
#define SHORTEST_WAIT_NS UINT64_C(500000)
enum { MOST_WAITS = 7 };

/* How long a probe may go without an answer from its driver, once the runtime is ending. */
#define GRACE_NS UINT64_C(1000000000)

static void deliver(void *user, gb_status status, const char *reason)
{
    (void)status;
    const gbi_notice *notice = user;
    const gbi_monitor *monitor = notice->patient->monitor;
    monitor->function(monitor->user, notice->patient->device, notice->health, reason);
}

static void notify(gbi_patient *patient, gbi_failure *reason)
{
    gbi_callbacks *callbacks = &patient->monitor->scheduler->callbacks;
    gb_device *device = patient->device;
    gbi_list one = {0};
    if (gbi_callbacks_prepare(callbacks, deliver, &patient->notices[device->health], &one) !=
        GB_OK) {
        gbi_log(&device->context->logger, GBI_LOG_DEVICE, GB_LOG_ERROR,
                "the health callback will not hear of %s: %s", device->selector, gb_last_error());
    }
    gbi_callbacks_post(callbacks, &one, reason);
}

static bool is_leaving(const gb_device *device)
{
    return device->remote.presence == GB_PRESENCE_DRAINING ||
           device->remote.presence == GB_PRESENCE_GONE;
}

/* One that has left is not tried, but gives back what it holds. */
static bool needs_care(const gb_device *device)
{
    if (is_leaving(device)) {
        return device->loss == NULL || (device->is_open && !device->remote.is_given_up);
    }
    return device->health == GB_HEALTH_FAILING || device->health == GB_HEALTH_LOST;
}

static uint64_t interval_ns(const gbi_patient *patient)
{
    if (patient->is_expected || is_leaving(patient->device)) {
        return patient->waits == 0 ? 0 : SHORTEST_WAIT_NS << gbi_min(patient->waits, MOST_WAITS);
    }
    return patient->device->context->policy->health.probe_interval_ns << patient->doublings;
}

static void start_probe(gbi_alarm *alarm);

/* Has a probe coming if the device can use one, and none otherwise. */
static void plan(gbi_patient *patient)
{
    const gb_device *device = patient->device;
    gbi_context *context = device->context;
    gbi_alarm_clear(&context->alarms, &patient->alarm);
    if (needs_care(device) && !patient->is_probing && !patient->monitor->is_stopping &&
        gbi_alarm_set(&context->alarms, &patient->alarm, gbi_deadline_ns(interval_ns(patient)),
                      start_probe) != GB_OK) {
        gbi_log(&context->logger, GBI_LOG_DEVICE, GB_LOG_WARN, "%s will not be probed: %s",
                device->selector, gb_last_error());
    }
}

static void see_off(gbi_patient *patient)
{
    gb_device *device = patient->device;
    patient->waits++;
    if (device->loss == NULL && gbi_evacuate(device) == GB_OK &&
        device->remote.presence == GB_PRESENCE_DRAINING) {
        gb_fail(GB_ERROR_DEVICE_LOST, "it has drained, and holds nothing");
        gbi_device_depart(device);
    }
    if (device->loss != NULL) {
        (void)gbi_reset(device);
    }
}

static void examine(gbi_patient *patient)
{
    gb_device *device = patient->device;
    const gb_health before = device->health;
    const uint32_t absences = device->remote.absences;
    gb_status status = before == GB_HEALTH_LOST ? gbi_reset(device) : GB_OK;
    patient->waits++;
    if (status == GB_OK) {
        patient->is_expected = false;
        status = gbi_device_probe(patient->monitor, device);
    }
    /* To find it still in use is no news of the device, and costs next to nothing. */
    patient->doublings += status != GB_ERROR_BUSY && patient->doublings < MOST_DOUBLINGS;
    if (device->health == GB_HEALTH_LOST && device->has_leftovers) {
        gb_fail(status, "its driver holds things that cannot be given back");
        gbi_device_retire(device, device->loss_cause);
    } else if (status != GB_OK) {
        gbi_log(&device->context->logger, GBI_LOG_DEVICE, GB_LOG_INFO, "%s is still %s: %s",
                device->selector, gb_health_name(device->health), gb_last_error());
    } else if (device->health == before && device->remote.absences == absences) {
        if (gbi_runs_by_id(device)) {
            gbi_catalog_reconsider(patient->monitor->scheduler->catalog, device, false);
        }
        gbi_device_heal(device);
    }
}

static void run_probe(gbi_job *job)
{
    gbi_patient *patient = GBI_CONTAINER(job, gbi_patient, job);
    gbi_monitor *monitor = patient->monitor;
    gbi_scheduler *scheduler = monitor->scheduler;
    gbi_lock(&scheduler->context->lock);
    if (gbi_monitor_is_hurried(monitor)) {
        patient->waits++;
    } else if (needs_care(patient->device)) {
        scheduler->driver_activity++;
        (is_leaving(patient->device) ? see_off : examine)(patient);
        scheduler->driver_activity--;
        gbi_settle(scheduler, NULL);
    }
    patient->is_probing = false;
    plan(patient);
    gbi_condition_wake_all(&monitor->probe_ended);
    gbi_unlock(&scheduler->context->lock);
}

static void start_probe(gbi_alarm *alarm)
{
    gbi_patient *patient = GBI_CONTAINER(alarm, gbi_patient, alarm);
    patient->job.run = run_probe;
    patient->is_probing = !patient->monitor->is_stopping &&
                          gbi_workers_post(&patient->monitor->probers, &patient->job) == GB_OK;
    plan(patient);
}

static gbi_patient *patient_of(gb_device *device)
{
    gbi_monitor *monitor = &gbi_runtime_of(device->context)->monitor;
    gbi_patient *patient = &monitor->patients[device->index];
    if (patient->device == NULL) {
        patient->monitor = monitor;
        patient->device = device;
        for (size_t i = 0; i < GBI_COUNT(patient->notices); i++) {
            patient->notices[i] = (gbi_notice){patient, (gb_health)i};
        }
    }
    return patient;
}

static void on_health(gb_device *device, gbi_failure *reason)
{
    gbi_patient *patient = patient_of(device);
    if (patient->monitor->is_stopping) {
        return;
    }
    const uint64_t now_ns = gbi_now_ns();
    if (device->health == GB_HEALTH_GOOD) {
        patient->healed_at_ns = now_ns;
    } else if ((now_ns - patient->healed_at_ns) / PROBATION_INTERVALS > interval_ns(patient)) {
        patient->doublings = 0;
    }
    if (patient->monitor->function != NULL) {
        notify(patient, reason);
    }
    gbi_warmth_note_devices(&gbi_runtime_of(device->context)->warmth);
    plan(patient);
}

void gbi_monitor_note_presence(gb_device *device)
{
    gbi_patient *patient = patient_of(device);
    patient->is_expected = !is_leaving(device) && needs_care(device);
    patient->waits = patient->doublings = 0;
    gbi_warmth_note_devices(&gbi_runtime_of(device->context)->warmth);
    plan(patient);
}

void gbi_monitor_init(gbi_monitor *monitor, gbi_scheduler *scheduler, const gb_runtime_desc *desc)
{
    monitor->scheduler = scheduler;
    monitor->function = desc->on_health;
    monitor->user = desc->health_user;
    gbi_workers_init(&monitor->probers, "gb-probe", &scheduler->context->thread_model,
                     PROBER_THREADS, 0);
    gbi_condition_init(&monitor->probe_ended);
    scheduler->devices->on_health = on_health;
}

void gbi_monitor_replan(gbi_monitor *monitor)
{
    for (uint32_t i = 0; i < monitor->scheduler->devices->count; i++) {
        if (monitor->patients[i].device != NULL) {
            monitor->patients[i].doublings = 0;
            plan(&monitor->patients[i]);
        }
    }
}

static void end_probe(gbi_patient *patient)
{
    gb_device *device = patient->device;
    while (patient->is_probing && !device->is_abandoned) {
        const unsigned answers = device->answers;
        if (!gbi_condition_wait(&patient->monitor->probe_ended, &device->context->lock,
                                gbi_deadline_ns(GRACE_NS)) &&
            patient->is_probing && device->answers == answers) {
            gb_fail(GB_ERROR_DEVICE_LOST, "it has not answered a probe, and the runtime is ending");
            if (gbi_is_remote(device)) {
                gbi_device_give_up(device);
            } else {
                gbi_device_retire(device, GB_ERROR_DEVICE_LOST);
            }
        }
    }
}

void gbi_monitor_finish(gbi_monitor *monitor)
{
    gbi_scheduler *scheduler = monitor->scheduler;
    gbi_lock(&scheduler->context->lock);
    gbi_monitor_stop(monitor);
    for (uint32_t i = 0; i < scheduler->devices->count; i++) {
        end_probe(&monitor->patients[i]);
    }
    gbi_unlock(&scheduler->context->lock);
    gbi_workers_finish(&monitor->probers);
    gbi_condition_finish(&monitor->probe_ended);
}
