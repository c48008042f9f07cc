/* Events: the outcome of work that was submitted without waiting. */
#ifndef GPUBRIDGE_EVENT_H
#define GPUBRIDGE_EVENT_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* `message` is the failure's sentence, or "", and lasts until the function returns. */
typedef void (*gb_event_function)(void *user, gb_status status, const char *message);

/* Returns the work's own status, with its sentence in gb_last_error(), or GB_NOT_READY if the time
 * runs out first. The work goes on in that case. */
GB_API gb_status gb_event_wait(gb_event *event, uint64_t timeout_ns);

/* gb_event_wait with no time to wait. */
GB_API gb_status gb_event_poll(gb_event *event);

/* Has `function` called once when the work has finished, even if it already has, and even if the
 * event is released first. Callbacks run one at a time on a thread of the runtime's, or in
 * gb_runtime_poll under GB_RUNTIME_HOLD_CALLBACKS. They may call into the runtime. */
GB_API gb_status gb_event_on_finish(gb_event *event, gb_event_function function, void *user);

/* Where a finished launch ran; for a plan, where its largest step did. NULL before then, and for
 * work that ran on no device. */
GB_API gb_device *gb_event_device(gb_event *event);

/* Ends the event at once with GB_ERROR_CANCELLED. The work counts as failed: its outputs give
 * errors, and so does work that reads them. A launch that runs in slices (docs/faults.md) starts no
 * more of them, and any other that has started runs to its end. Work on the same bytes waits for
 * that. GB_ERROR_BUSY, which changes nothing, if the event has ended, or is that of a read or a
 * write that has started.
 *
 * A launch with GB_LAUNCH_TRANSACTIONAL leaves no errors: after GB_OK here it is rolled back. */
GB_API gb_status gb_event_cancel(gb_event *event);

/* Gives up the handle. The work goes on. NULL is ignored. */
GB_API void gb_event_release(gb_event *event);

GB_END_C

#endif
