/* A probe's small kernel, kept on a device so that it can be run again and again.
 *
 * The scheduler never sees it, and only a loss counts against the device's health. Each of these
 * wants the runtime's lock, and may unlock. */
#ifndef GBI_RUNTIME_PROBE_H
#define GBI_RUNTIME_PROBE_H

#include "runtime/monitor.h"

typedef struct gbi_pulse gbi_pulse;

/* After a failure `*pulse` may be set, and is only good for ending. These two give
 * GB_ERROR_CANCELLED once the monitor is hurried. */
gb_status gbi_pulse_begin(const gbi_monitor *monitor, gb_device *device, gbi_pulse **pulse);
gb_status gbi_pulse_launch(gbi_pulse *pulse);

/* Ignores NULL. */
void gbi_pulse_end(gbi_pulse *pulse);

#endif
