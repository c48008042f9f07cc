/* Keeps count of the work that each card has been given, in time as it is now predicted. */
#ifndef GBI_SCHEDULE_BACKLOG_H
#define GBI_SCHEDULE_BACKLOG_H

#include "schedule/cost.h"

/* Adds a launch that has just been given its device and its prediction to its card's load. */
void gbi_load_card(gbi_task *task, uint64_t usual_ns);

void gbi_untally(gbi_task *task);

/* These two enter a tallied launch in its flow's books, and strike it out. */
static inline void gbi_book(gbi_task *task)
{
    const gbi_booking *booking = &task->as.launch.booking;
    gbi_window *window = &booking->flow->window;
    window->booked_ns += booking->usual_ns;
    if (window->booked_count++ == 0) {
        gbi_list_append(&gbi_workload_of(task->device)->booked, &window->booked_link);
    }
}

static inline void gbi_unbook(gbi_task *task)
{
    const gbi_booking *booking = &task->as.launch.booking;
    gbi_window *window = &booking->flow->window;
    window->booked_ns -= booking->usual_ns;
    if (--window->booked_count == 0) {
        gbi_list_remove(&gbi_workload_of(task->device)->booked, &window->booked_link);
    }
}

/* Takes a placed launch out of its card's load. It has left the window. */
static inline void gbi_unload_card(gbi_task *task)
{
    task->device->card->queue_depth--;
    if (task->as.launch.booking.is_tallied) {
        gbi_untally(task);
    } else {
        task->device->card->backlog_ns -= task->as.launch.booking.usual_ns;
    }
}

/* Predicts all of the kernel's placed launches anew, in a time that their number does not affect.
 */
void gbi_reprice(const gb_kernel *kernel);

/* From now until the device's card has done all that it has been given. */
uint64_t gbi_backlog_ns(const gb_device *device);

/* The part of that which work of `owner` that takes `own_ns` would wait for: higher priorities, and
 * what the other tenants of its own get meanwhile. */
uint64_t gbi_backlog_ahead_ns(gbi_owner owner, const gb_device *device, double own_ns);

/* How long what others have on a remote device should take. Where that is not known, each of their
 * launches is taken to be like one of ours that takes `own_ns`. */
uint64_t gbi_others_ns(const gb_device *device, double own_ns);

/* gbi_backlog_ahead_ns and that, for a launch, which need not have been submitted. */
static inline uint64_t gbi_wait_ns(const gbi_task *task, const gbi_program *program)
{
    const gbi_launch *launch = &task->as.launch;
    gbi_basis basis = GBI_GUESSED;
    const gb_device *device = program->device;
    const bool is_shared = task->scheduler->sharing->is_on;
    if (!is_shared && !gbi_is_remote(device)) {
        return gbi_backlog_ns(device);
    }
    const double own_ns = gbi_usual_ns(program, launch->work, launch->items, &basis);
    return gbi_others_ns(device, own_ns) +
           (is_shared ? gbi_backlog_ahead_ns(task->owner, device, own_ns) : gbi_backlog_ns(device));
}

/* The whole backlog, less the launches in the lines for its windows. */
uint64_t gbi_committed_ns(const gb_device *device);

#endif
