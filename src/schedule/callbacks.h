/* Delivers event callbacks, one at a time: on a thread of its own, or held for the host's poll
 * along with log messages. */
#ifndef GBI_SCHEDULE_CALLBACKS_H
#define GBI_SCHEDULE_CALLBACKS_H

#include "base/bell.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/workers.h"

#include <gpubridge/event.h>

typedef struct gbi_callback gbi_callback;

typedef struct gbi_callbacks {
    bool is_held;
    gb_log_function log;
    void *log_user;
    gbi_workers thread;
    gbi_job job;
    gbi_bell *bell;               /* rung as each falls due, or NULL */
    _Atomic uint64_t ended_count; /* of `posted_count`, those that have returned. Relaxed */

    gbi_mutex lock; /* guards all below. Taken after the runtime's lock and the logger's */
    gbi_condition fell_idle;
    gbi_list due;
    uint64_t posted_count; /* not counting log messages */
    size_t held_messages;
    size_t dropped_messages;
    int fd; /* -1 until it is asked for */
    bool is_posted;
    bool is_running;
    uint64_t runner; /* a gbi_thread_serial */
} gbi_callbacks;

void gbi_callbacks_init(gbi_callbacks *callbacks, const gbi_thread_model *model, bool is_held,
                        gb_log_function log, void *log_user);

/* Drops whatever is still due. */
void gbi_callbacks_finish(gbi_callbacks *callbacks);

/* Adds a callback to `list`. Nothing about delivering it can fail afterwards. */
gb_status gbi_callbacks_prepare(gbi_callbacks *callbacks, gb_event_function function, void *user,
                                gbi_list *list);

/* Makes every callback in `list` due, with that outcome, and empties the list. */
void gbi_callbacks_post(gbi_callbacks *callbacks, gbi_list *list, gbi_failure *failure);

/* A gb_log_function, whose `user` is the gbi_callbacks, that holds the message. */
void gbi_callbacks_hold_message(void *user, gb_log_level level, const char *component,
                                const char *message);

gb_status gbi_callbacks_fd(gbi_callbacks *callbacks, int *fd);
bool gbi_callbacks_are_idle(gbi_callbacks *callbacks);
bool gbi_callbacks_own_this_thread(gbi_callbacks *callbacks);

/* Call these two without the runtime's lock. */

/* Runs what is due now, unless some thread is already doing so. */
void gbi_callbacks_run(gbi_callbacks *callbacks);
/* Returns when what was due has run. */
void gbi_callbacks_drain(gbi_callbacks *callbacks);

#endif
