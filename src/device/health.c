/* A device's health: what its failures add up to, and each change of state. */
#include "device/devices.h"
#include "device/quiet.h"

#include <string.h>

static gbi_devices *devices_of(const gb_device *device)
{
    return device->backend->devices;
}

/* The calling thread's sentence is the reason. */
static void change(gb_device *device, gb_health health)
{
    static const struct {
        gb_log_level level;
        const char *words;
    } notices[] = {[GB_HEALTH_GOOD] = {GB_LOG_WARN, "is back in use"},
                   [GB_HEALTH_FAILING] = {GB_LOG_WARN, "is failing, and will be avoided"},
                   [GB_HEALTH_LOST] = {GB_LOG_ERROR, "is lost"},
                   [GB_HEALTH_RETIRED] = {GB_LOG_ERROR, "is lost for good"}};
    gbi_devices *devices = devices_of(device);
    const bool is_expected = device->remote.presence == GB_PRESENCE_DRAINING;
    device->health = health;
    device->counters.health_changes[health]++;
    device->streak = 0;
    devices->tripped &= ~device->bit;
    devices->tripped |= health == GB_HEALTH_FAILING ? device->bit : 0;
    gbi_devices_admit(devices);

    gbi_failure *reason = gbi_failure_capture(GB_ERROR_DEVICE_LOST);
    gbi_log(&device->context->logger, GBI_LOG_DEVICE,
            is_expected ? GB_LOG_INFO : notices[health].level, "a device %s: %s",
            notices[health].words, gb_last_error());
    if (devices->on_health != NULL) {
        devices->on_health(device, reason);
    }
    gbi_failure_release(reason);
}

/* For a change that happens beside the calling thread's own outcome, whose sentence it keeps. */
static void change_aside(gb_device *device, gb_health health)
{
    gbi_failure *own = gbi_failure_capture(GB_ERROR_DRIVER);
    const unsigned long long streak = device->streak;
    if (health == GB_HEALTH_FAILING) {
        gb_fail(GB_ERROR_DRIVER, "%s (%llu failures in a row: `health.failure_threshold`)",
                gb_last_error(), streak);
    } else {
        gb_fail(GB_ERROR_DRIVER, "%s: %llu launches in a row have worked", device->selector,
                streak);
    }
    change(device, health);
    gbi_failure_raise(own);
    gbi_failure_release(own);
}

static void lose(gb_device *device, gb_status cause)
{
    /* A bystander's call can be the first to meet the loss, and not know its cause. */
    if (device->loss == NULL || (cause == GB_ERROR_DEVICE_FAULT && device->loss_cause != cause)) {
        device->loss_cause = cause;
        if (device->loss == NULL) {
            device->loss = gbi_failure_capture(GB_ERROR_DEVICE_LOST);
        }
        GBI_LIST_EACH (link, &device->loss_listeners) {
            gbi_loss_listener *listener = GBI_CONTAINER(link, gbi_loss_listener, link);
            listener->notice_loss(listener);
        }
    }
    const gb_health health = device->has_leftovers ? GB_HEALTH_RETIRED : GB_HEALTH_LOST;
    if (device->health != health) {
        change(device, health);
    }
}

/* A call that was refused beside a ring's stalled handler says nothing of the device. */
static bool is_its_fault(gb_device *device, gb_status status)
{
    return status == GB_ERROR_TRANSIENT || status == GB_ERROR_DRIVER ||
           (status == GB_ERROR_TIMEOUT && !gbi_card_is_stalled(device));
}

static void count_fault(gb_device *device)
{
    device->faults++;
    if (device->health != GB_HEALTH_GOOD) {
        device->streak = 0;
    } else if (++device->streak >= device->context->policy->health.failure_threshold) {
        change_aside(device, GB_HEALTH_FAILING);
    }
}

static gb_status name_device(const gb_device *device, gb_status status)
{
    const char *sentence = gb_last_error();
    if (device->loss != NULL && strcmp(sentence, device->loss->sentence) == 0) {
        return status;
    }
    return gb_fail(status, "%s: %s", device->selector,
                   sentence[0] != '\0' ? sentence : gb_status_message(status));
}

gb_status gbi_device_failed(gb_device *device, gb_status status)
{
    /* A waiter would take this status for work that is still going on. */
    status = name_device(device, status == GB_NOT_READY ? GB_ERROR_KERNEL : status);
    const bool is_loss = status == GB_ERROR_DEVICE_LOST || status == GB_ERROR_DEVICE_FAULT;
    if (!gbi_is_cpu(device) && is_loss) {
        lose(device, status);
    } else if (!gbi_is_cpu(device) && is_its_fault(device, status)) {
        count_fault(device);
    }
    return is_loss ? GB_ERROR_DEVICE_LOST : status;
}

void gbi_device_retire(gb_device *device, gb_status cause)
{
    device->has_leftovers = true;
    device->is_abandoned = true;
    name_device(device, GB_ERROR_DEVICE_LOST);
    lose(device, cause);
}

gb_status gbi_device_hung(gb_device *device, uint64_t waited_ns)
{
    gb_fail(GB_ERROR_DEVICE_LOST, "it has not answered for %.3g s (`health.hang_time`)",
            (double)waited_ns / 1e9);
    gbi_device_retire(device, GB_ERROR_TIMEOUT);
    return GB_ERROR_DEVICE_LOST;
}

void gbi_device_depart(gb_device *device)
{
    device->remote.absences++;
    name_device(device, GB_ERROR_DEVICE_LOST);
    lose(device, GB_ERROR_DEVICE_LOST);
    device->remote.presence = GB_PRESENCE_GONE;
}

void gbi_device_give_up(gb_device *device)
{
    device->remote.is_given_up = true;
    gb_fail(GB_ERROR_DEVICE_LOST, "it is still at work, and the runtime is ending");
    gbi_device_depart(device);
}

void gbi_device_heal(gb_device *device)
{
    gbi_failure_replace(&device->loss, NULL);
    device->loss_cause = GB_OK;
    device->error_rate = 0;
    gb_fail(GB_ERROR_DRIVER, "%s: it has passed a probe", device->selector);
    change(device, GB_HEALTH_GOOD);
}

void gbi_device_count_launch(gb_device *device, bool failed)
{
    /* The weight of the latest launch in the error rate. */
    const double step = 1.0 / 16;
    device->launches++;
    device->errors += failed;
    device->error_rate += ((failed ? 1.0 : 0.0) - device->error_rate) * step;
    if (device->error_rate < 1e-9) {
        device->error_rate = 0; /* before it decays into slow subnormal numbers */
    }
    if (failed) {
        return; /* gbi_device_failed has counted the cause, once for a whole batch */
    }
    if (device->health != GB_HEALTH_FAILING) {
        device->streak = 0;
    } else if (++device->streak >= device->context->policy->health.failure_threshold) {
        change_aside(device, GB_HEALTH_GOOD);
    }
}
