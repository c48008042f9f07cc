/* Takes in what a backend says of a remote device. */
#ifndef GBI_DEVICE_NEWS_H
#define GBI_DEVICE_NEWS_H

#include "device/device.h"

/* It never unlocks. After a failure nothing has changed. */
gb_status gbi_device_take_news(gb_device *device, const gb_device_news *news);

#endif
