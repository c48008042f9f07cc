/* Takes in what a backend says of a remote device. */
#include "device/news.h"

#include "device/devices.h"
#include "device/score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Figures come from other machines. These bounds keep every sum and ratio of them finite. */
#define LONGEST_LATENCY_NS UINT64_C(3600000000000)
#define LEAST_SPEED 1e-3
#define MOST_SPEED 1e9

static gb_status check(const gb_device *device, const gb_device_news *news)
{
    if ((unsigned)news->presence > GB_PRESENCE_GONE) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_device_news.presence is not a gb_presence");
    }
    if (news->successor != NULL &&
        (news->presence != GB_PRESENCE_SERVING || device->remote.presence != GB_PRESENCE_GONE)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "%s: a successor comes with GB_PRESENCE_SERVING, to a device that is gone",
                        device->selector);
    }
    return GB_OK;
}

/* The application may still hold the earlier names. */
static gb_status rename_device(gb_device *device, const char *name)
{
    const size_t name_bytes = strlen(name) + 1;
    gbi_alias *alias = malloc(sizeof *alias + name_bytes);
    if (alias == NULL) {
        return GBI_NO_MEMORY();
    }
    alias->next = device->remote.aliases;
    device->remote.aliases = alias;
    device->desc.name = device->identity.name = memcpy(alias->name, name, name_bytes);
    return GB_OK;
}

static gb_status take_successor(gb_device *device, const gb_backend_device_desc *desc)
{
    gb_device *model = NULL;
    GBI_TRY(gbi_device_create(device->backend, desc, &model));
    if (strcmp(model->desc.name, device->desc.name) != 0 &&
        rename_device(device, model->desc.name) != GB_OK) {
        gbi_device_destroy(model);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    device->desc.kind = device->identity.kind = model->desc.kind;
    device->desc.compute_units = model->desc.compute_units;
    device->desc.memory_bytes = model->desc.memory_bytes;
    device->desc.max_allocation_bytes = model->desc.max_allocation_bytes;
    device->speeds = model->speeds;
    gbi_device_destroy(model);
    return GB_OK;
}

static void take_figures(gb_device *device, const gb_device_news *news)
{
    if (news->latency_ns != 0) {
        device->speeds.launch_ns = gbi_min(news->latency_ns, LONGEST_LATENCY_NS);
    }
    if (news->link_bytes_per_second != 0) {
        device->speeds.link_bytes_per_ns = (double)news->link_bytes_per_second / 1e9;
    }
    if (news->speed > 0) {
        gbi_device_set_speed(device, fmin(fmax(news->speed, LEAST_SPEED), MOST_SPEED),
                             &device->backend->devices->all[0]->speeds);
    }
    device->remote.backlog = gbi_min(news->backlog, UINT32_MAX);
    device->remote.backlog_ns = news->backlog_ns;
}

gb_status gbi_device_take_news(gb_device *device, const gb_device_news *news)
{
    GBI_TRY(check(device, news));
    if (news->successor != NULL) {
        GBI_TRY(take_successor(device, news->successor));
    }
    const double operations_per_ns = device->speeds.operations_per_ns;
    take_figures(device, news);
    /* A lost device has nothing to drain, and must not be brought back for it. */
    if (news->presence == GB_PRESENCE_GONE ||
        (news->presence == GB_PRESENCE_DRAINING && device->loss != NULL)) {
        gb_fail(GB_ERROR_DEVICE_LOST, "%s", news->reason != NULL ? news->reason : "it has gone");
        gbi_device_depart(device);
    } else if (news->presence != GB_PRESENCE_UNCHANGED) {
        device->remote.presence = news->presence;
    }
    /* `devices.max` goes by speed. */
    if (news->presence != GB_PRESENCE_UNCHANGED ||
        device->speeds.operations_per_ns != operations_per_ns) {
        gbi_devices_admit(device->backend->devices);
    }
    return GB_OK;
}
