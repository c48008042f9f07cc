/* Gives each flow on a card a window of work, in predicted time. Launches beyond it wait with their
 * buffers untouched, so they can still move to another card. */
#ifndef GBI_SCHEDULE_WINDOW_H
#define GBI_SCHEDULE_WINDOW_H

#include "schedule/scheduler.h"

/* Whether a placed launch that is clear to start may do so now; it may already be inside. Otherwise
 * it has been parked, and is made ready when there is room or when it has been moved. */
bool gbi_window_enter(gbi_task *task);

/* Takes a placed launch out of its card's window, or out of the line for it, which leaves it
 * waiting. It may be in neither. It keeps its device. */
void gbi_window_leave(gbi_task *task);

/* Moves a placed launch to another flow on the same card. */
void gbi_window_change_flow(gbi_task *task, gbi_flow *flow);

/* Lets waiting launches in, and moves some to cards that would otherwise be idle. Every settling
 * calls it. */
void gbi_windows_refill(gbi_scheduler *scheduler);

#endif
