/* Takes in what a backend says of a remote device. */
#include "device/news.h"

#include "device/devices.h"
#include "device/score.h"

static void take_figures(gb_device *device, const gb_device_news *news)
{
    if (news->latency_ns != 0) {
        device->remote.latency_ns = device->speeds.launch_ns = news->latency_ns;
    }
    if (news->link_bytes_per_second != 0) {
        device->speeds.link_bytes_per_ns = (double)news->link_bytes_per_second / 1e9;
    }
    device->remote.backlog = news->backlog;
    device->remote.backlog_ns = news->backlog_ns;
}

gb_status gbi_device_take_news(gb_device *device, const gb_device_news *news)
{
    take_figures(device, news);
    if (news->presence == GB_PRESENCE_GONE) {
        (void)gbi_device_failed(device,
                                gb_fail(GB_ERROR_DEVICE_LOST, "%s",
                                        news->reason != NULL ? news->reason : "it has gone"));
    }
    return GB_OK;
}
