/* All of a runtime's backends and devices, and which of them policy and selectors allow. */
#ifndef GBI_DEVICE_DEVICES_H
#define GBI_DEVICE_DEVICES_H

#include "device/device.h"

#include <gpubridge/runtime.h>

/* A selector that was resolved lately, so that a stream of launches parses it once. */
typedef struct gbi_selection {
    char text[48];
    gbi_device_set set;
    bool is_auto;
    bool names_host; /* all that it matches, usable or not, is `on_host` */
    uint64_t epoch;
    /* Lasts as long as the runtime, for matching devices that come later. It may be NULL. */
    const gbi_selector *lasting;
} gbi_selection;

typedef struct gbi_lasting_selector {
    struct gbi_lasting_selector *next;
    gbi_selector selector;
} gbi_lasting_selector;

typedef struct gbi_devices {
    gbi_context *context;
    /* Gives a new device its parts in the layers above; a failure turns the device away. */
    gb_status (*on_added)(gb_device *device);
    /* Optional: a device's health has changed. It is quick, and never unlocks. */
    void (*on_health)(gb_device *device, gbi_failure *reason);
    /* Optional: devices that run kernels by ID have become usable. It never unlocks. */
    void (*on_usable)(struct gbi_devices *devices, gbi_device_set newcomers);
    /* What every backend's host has for these. */
    gb_status (*update_device)(const gb_host *host, void *device, const gb_device_news *news);
    gb_status (*offer_kernel)(const gb_host *host, const gb_kernel_offer *offer);
    bool closing; /* no more devices are taken */

    gbi_backend *backends; /* in order of preference; they never move */
    size_t backend_count;
    size_t backend_room;
    gbi_backend *unlisted_cpu; /* the host's memory is needed even where policy omits its backend */

    gb_device *all[GBI_MAX_DEVICES];
    uint32_t count;
    gbi_card cards[GBI_MAX_DEVICES];
    uint32_t card_count;
    gbi_mutex quiet_lock; /* taken after the runtime's, if with it */
    gbi_condition quiet_changed;
    gbi_list spare_runners; /* errand.c's, under `quiet_lock` */

    uint64_t epoch;           /* goes up whenever either set below may have changed */
    gbi_device_set usable;    /* by a selector that names it */
    gbi_device_set automatic; /* by automatic placement */
    gbi_device_set tripped;   /* usable, but failing: for work that has nowhere else to go */
    gbi_device_set on_host;   /* the CPU and software devices, whose kernels run in this process */
    gbi_device_set by_id;     /* those that run kernels by ID */
    gbi_selection selections[4];
    uint32_t oldest_selection;
    gbi_lasting_selector *lasting_selectors;
} gbi_devices;

/* discovery.c. Call these two unlocked. After a failure to start, stop cleans up. */
gb_status gbi_devices_start(gbi_devices *devices, const gb_backend *cpu,
                            const gb_runtime_desc *desc);
void gbi_devices_stop(gbi_devices *devices);

/* gb_runtime_add_backend. Call it unlocked. */
gb_status gbi_devices_add_backend(gbi_devices *devices, const gb_backend *table, void *user);

/* cards.c: gb_host.add_device. */
gb_status gbi_devices_add(const gb_host *host, const gb_backend_device_desc *desc);

/* admission.c: works out `usable`, `automatic` and each device's reason afresh. */
void gbi_devices_admit(gbi_devices *devices);

/* selection.c */

/* The listed backend of that name, or NULL. */
gbi_backend *gbi_devices_backend(const gbi_devices *devices, const char *name);

/* The usable devices that a selector stands for, which may be none. */
gbi_device_set gbi_devices_matching(const gbi_devices *devices, const gbi_selector *selector);

/* The same from text, where NULL is "auto". It fails only for a selector that is not one. */
gb_status gbi_devices_select(gbi_devices *devices, const char *text, gbi_device_set *set,
                             bool *is_auto);

/* The same with all that is known of it, until the next call. `text` is not NULL. */
gb_status gbi_devices_look_up(gbi_devices *devices, const char *text, const gbi_selection **found);

/* GB_ERROR_NO_DEVICE, with why a valid selector stands for no device. */
gb_status gbi_devices_explain_none(const gbi_devices *devices, const char *text);

#endif
