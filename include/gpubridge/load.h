/* How much other programs are using a device. docs/load.md says what the runtime does about it. */
#ifndef GPUBRIDGE_LOAD_H
#define GPUBRIDGE_LOAD_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* In place of a figure that no sensor gives. No true figure is negative. */
#define GB_LOAD_UNKNOWN (-1)

typedef enum gb_load_state {
    GB_LOAD_STATE_UNKNOWN = 0,
    GB_LOAD_STATE_FREE = 1,
    /* Outside load has passed the threshold, and has not since been seen an eighth below it. */
    GB_LOAD_STATE_BUSY = 2
} gb_load_state;

/* Shares of the device's time run from 0 to 1. Each figure but `threshold` and `age_ns` may be
 * GB_LOAD_UNKNOWN. */
typedef struct gb_device_load {
    uint32_t struct_size;
    gb_load_state state;
    const char *source; /* "cpu", "nvml", "amdgpu", "fdinfo" or "none"; a constant */
    double total;
    double outside;   /* the total, less this process and the other members of its ledger */
    double threshold; /* `sharing.busy_threshold` */
    /* `outside` may be too low: some processes cannot be seen, or our work is crowding them out. */
    bool is_lower_bound;
    int64_t used_memory_bytes; /* by all processes */
    int64_t memory_bytes;
    double temperature_celsius;
    double power_watts;
    uint64_t age_ns; /* of this reading */
} gb_device_load;

/* The latest reading for the device's card. Sensors are read on a thread of the runtime's, from
 * this call until ten times `sharing.load_interval` after the last. If they were not being read, it
 * waits for a first reading, which takes about 50 ms. After `timeout_ns` it gives GB_NOT_READY, and
 * `load` is all unknown. A missing or broken sensor is no error. Any thread may call it. */
GB_API gb_status gb_device_get_load(gb_device *device, uint64_t timeout_ns, gb_device_load *load);

/* One process on one card. Either figure may be GB_LOAD_UNKNOWN. */
typedef struct gb_device_process {
    uint32_t struct_size;
    bool is_own;         /* it is the calling process */
    uint64_t process_id; /* inside a container, NVIDIA's driver may give the host's */
    /* Terminated, and "" when unknown. A process names itself, so it may hold any other bytes. */
    char program[32];
    double share;         /* of the card's time in the latest reading, from 0 to 1 */
    int64_t memory_bytes; /* resident there */
} gb_device_process;

/* Calls `visit` for each process that the card's sensor sees, the busiest first: on a GPU those
 * that have it open, and on the CPU those that ran during the latest reading. The entry is lent for
 * that call, which may call into the runtime. Processes are read along with the load, and
 * `timeout_ns` is as for gb_device_get_load. GB_ERROR_UNSUPPORTED if no sensor can tell. Any thread
 * may call it.
 */
GB_API gb_status gb_device_list_processes(gb_device *device, uint64_t timeout_ns,
                                          void (*visit)(void *user,
                                                        const gb_device_process *process),
                                          void *user);

/* "unknown", "free" or "busy"; NULL for any other value. */
GB_API const char *gb_load_state_name(gb_load_state state);

GB_END_C

#endif
