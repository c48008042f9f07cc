/* The processes that a sensor saw on a card, at one reading. */
#ifndef GBI_DEVICE_LOAD_ROLL_H
#define GBI_DEVICE_LOAD_ROLL_H

#include "base/facts.h"

#include <gpubridge/load.h>

/* All zeros is ready for use. */
typedef struct gbi_roll {
    gb_device_process *items;
    size_t count;
    size_t capacity;
    bool is_known; /* the sensor could look, so that an empty roll means that there are none */
} gbi_roll;

/* A new entry, with no name and both figures unknown. NULL for want of memory. */
gb_device_process *gbi_roll_add(gbi_roll *roll, uint64_t process_id);

/* The same, unless the process has an entry already. */
gb_device_process *gbi_roll_entry(gbi_roll *roll, uint64_t process_id);

/* Looks the process up in /proc, which `root` is put before. */
void gbi_roll_identify(gb_device_process *process, const char *root);

/* The busiest first, then the largest. */
void gbi_roll_sort(gbi_roll *roll);

/* It is all zeros afterwards. */
void gbi_roll_finish(gbi_roll *roll);

#endif
