/* Keeps an idle device ready for work, while no other program needs it: docs/keep-warm.md. Any
 * thread may call these. */
#ifndef GPUBRIDGE_KEEP_WARM_H
#define GPUBRIDGE_KEEP_WARM_H

#include <gpubridge/status.h>

GB_BEGIN_C

typedef struct gb_keep_warm_desc {
    uint32_t struct_size;
    /* The least that the device's pool holds. Buffers are made from it, so it costs work no room.
     * 0: `keep_warm.memory`. */
    uint64_t memory_bytes;
    uint64_t interval_ns; /* between light kernels. 0: `keep_warm.interval` */
} gb_keep_warm_desc;

/* Starts keeping the device's card warm through this route, or changes the settings. It does not
 * wait. `desc` may be NULL. GB_ERROR_LIMIT for more memory than the device's pool may hold, and
 * GB_ERROR_NO_DEVICE if the policy excludes the device or it is lost for good. */
GB_API gb_status gb_keep_warm_start(gb_device *device, const gb_keep_warm_desc *desc);

/* Stops, whether a call or the policy started it, and blocks until the memory has been given back.
 * A card that is not being kept warm is left as it is. */
GB_API gb_status gb_keep_warm_stop(gb_device *device);

/* Memory is held and kernels run only in GB_KEEP_WARM_ON. Each later state ends by itself once its
 * cause has gone. */
typedef enum gb_keep_warm_state {
    GB_KEEP_WARM_OFF = 0,
    GB_KEEP_WARM_STARTING = 1,
    GB_KEEP_WARM_ON = 2,
    GB_KEEP_WARM_BUSY = 3,         /* outside load is above `sharing.busy_threshold` */
    GB_KEEP_WARM_LOAD_UNKNOWN = 4, /* which counts as busy, unless that threshold is 100% */
    GB_KEEP_WARM_UNAVAILABLE = 5,  /* the device is failing, lost or excluded */
    GB_KEEP_WARM_FAILED = 6        /* it is tried again, less and less often */
} gb_keep_warm_state;

typedef struct gb_keep_warm_info {
    uint32_t struct_size;
    gb_keep_warm_state state;
    gb_device *device;     /* the route in use, or NULL while it is off */
    uint64_t memory_bytes; /* these two are the settings in force */
    uint64_t interval_ns;
    uint64_t held_bytes; /* of `memory_bytes` */
    uint64_t kernels;    /* run on this card since the runtime was made */
    uint64_t skipped;    /* because other work had just run */
    char reason[256];    /* why it does less than was asked, or "" */
} gb_keep_warm_info;

/* For the device's card. It never waits for the device. */
GB_API gb_status gb_keep_warm_get_info(gb_device *device, gb_keep_warm_info *info);

/* "off", "starting", "warm", "busy", "load unknown", "unavailable" or "failed"; NULL for any other
 * value. */
GB_API const char *gb_keep_warm_state_name(gb_keep_warm_state state);

GB_END_C

#endif
