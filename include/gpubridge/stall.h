/* Why is it stuck? Reports of what waits on what, and of every thread's stack: docs/stalls.md. */
#ifndef GPUBRIDGE_STALL_H
#define GPUBRIDGE_STALL_H

#include <gpubridge/status.h>

GB_BEGIN_C

typedef enum gb_wait_kind {
    GB_WAIT_KERNEL = 1,    /* a kernel is running */
    GB_WAIT_MAPPING = 2,   /* a buffer is mapped, and work needs it */
    GB_WAIT_COMPILE = 3,   /* a kernel is being compiled or loaded, or its device opened */
    GB_WAIT_COPY = 4,      /* buffers are being allocated or copied */
    GB_WAIT_MEMORY = 5,    /* a device has no room */
    GB_WAIT_QUOTA = 6,     /* a tenant is at its memory quota */
    GB_WAIT_TURN = 7,      /* another priority, tenant or process has the device */
    GB_WAIT_QUEUE = 8,     /* earlier work has the device */
    GB_WAIT_HOLD = 9,      /* a ring has buffers or memory that work needs */
    GB_WAIT_RING = 10,     /* a ring has mail, or a handler is running */
    GB_WAIT_CALLBACK = 11, /* a callback is running, or none has been polled for */
    GB_WAIT_ACTIVITY = 12, /* the application's own work */
    GB_WAIT_RECOVERY = 13, /* lost bytes are being computed again */
    GB_WAIT_REST = 14,     /* a pause by design, which is never a stall */
    GB_WAIT_LOCK = 15,     /* some thread keeps the runtime locked */
    GB_WAIT_EARLIER = 16   /* work that needs the bytes of earlier work */
} gb_wait_kind;

/* "kernel", "mapping" and so on. A static string. */
GB_API const char *gb_wait_kind_name(gb_wait_kind kind);

/* One line of a report. It may grow at its end. No string is NULL. */
typedef struct gb_wait {
    gb_wait_kind kind;
    uint32_t depth;     /* 0 for a root cause. Any other is behind the latest of a lesser depth */
    uint64_t count;     /* of launches, transfers, messages or callbacks */
    uint64_t still_ns;  /* how long it is known to have made no progress; 0 if that is unknown */
    uint64_t thread;    /* the system's ID of the thread that mapped or began it, or 0 */
    const char *name;   /* of the kernel, actor type, tenant or activity, as given; or "" */
    const char *device; /* a selector, or "" */
    const char *text;   /* a sentence, with control characters spelt out */
    uint64_t stall;     /* the number of the stall that it is a cause of, or 0 */
} gb_wait;

/* It may grow at its end. */
typedef struct gb_stall_report {
    uint64_t stall;   /* from 1 for each that is found; 0 for a report that was asked for */
    const char *text; /* all of it, as lines for a log or a terminal */
    const char *json; /* the same as one object, on one line */
    const gb_wait *const *waits; /* the causes of stalls first, each with what is behind it */
    size_t wait_count;
} gb_stall_report;

/* For gb_runtime_desc.on_stall. It is called once for each stall, and the report lasts until it
 * returns. It runs on a thread of its own, so it comes even if another callback is what is stuck,
 * and may run beside one. Under GB_RUNTIME_HOLD_CALLBACKS it waits for gb_runtime_poll like the
 * rest. It may call into the runtime, but not destroy it. */
typedef void (*gb_stall_function)(void *user, const gb_stall_report *report);

enum gb_stall_flags {
    /* Adds the stack of every thread of the process. This is consent to a signal's being sent to
     * each, and handled, during the call. Their calls to poll or sleep may end with EINTR. */
    GB_STALL_STACKS = 1U << 0
};

/* What is waiting now, stalled or not, for the caller to free. It waits for no work, and only a
 * few seconds for a lock or a thread that does not answer. */
GB_API gb_status gb_stall_report_create(gb_runtime *runtime, uint32_t flags,
                                        gb_stall_report **report);

/* Frees a report, which may outlive its runtime. NULL is ignored. */
GB_API void gb_stall_report_free(gb_stall_report *report);

/* Work of the application's own, such as an exchange with another rank. */
typedef struct gb_activity gb_activity;

/* From now until its end it counts as pending, and is a stall if `stalls.time` passes with no beat.
 * `name` is copied, up to 127 bytes. */
GB_API gb_status gb_activity_begin(gb_runtime *runtime, const char *name, gb_activity **activity);

/* It has made progress. This takes no lock. NULL is ignored. */
GB_API void gb_activity_beat(gb_activity *activity);

/* Frees it, as destroying the runtime does. NULL is ignored. */
GB_API void gb_activity_end(gb_activity *activity);

GB_END_C

#endif
