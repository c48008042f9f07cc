/* What `gpubridge top` knows of the devices and of those who use them, as of its latest look. */
#ifndef CLI_TOP_VIEW_H
#define CLI_TOP_VIEW_H

#include "cli.h"

#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

enum { HISTORY_LENGTH = 20 };

/* Here and below, a figure that is negative is unknown. */
typedef struct device_view {
    gb_device *device;
    gb_device_info info;
    gb_device_load load; /* with the device's own account of memory, failing a sensor's */
    double history[HISTORY_LENGTH]; /* of the total; the latest is last */
    bool knows_processes;
} device_view;

typedef struct process_view {
    const device_view *device;
    gb_device_process process;
} process_view;

typedef struct member_view {
    const device_view *device; /* NULL if this process cannot reach the card */
    gb_ledger_entry entry;
    double share; /* of the card's time since the look before */
} member_view;

typedef struct view {
    gb_runtime *runtime; /* these four are given, and the rest starts as zeros */
    const gb_policy *ledger_policy;
    const char *ledger; /* its name; NULL for none */
    uint64_t interval_ns;

    uint64_t looked_at_ns;
    struct timespec calendar_time;
    device_view *devices;
    size_t device_count;
    process_view *processes; /* those of GPUs first, and each device's busiest first */
    size_t process_count;
    member_view *members; /* the busiest first */
    size_t member_count;
    char ledger_error[400]; /* "" if it could be read */
} view;

uint64_t now_ns(void);

/* The first one waits for the sensors, and fails if the ledger is one that cannot be joined. */
gb_status view_look(view *self);

/* 0 once each device has a new reading, or one is overdue. Otherwise, when to ask again. */
uint64_t view_wait_ns(const view *self);

void view_finish(view *self);

/* NULL for a member that has no work. */
const char *priority_of(const member_view *member);

#endif
