/* The resource monitor: a thread that samples the process at intervals. Call all of this without
 * the runtime's lock. */
#ifndef GBI_TELEMETRY_RESOURCES_RESOURCES_H
#define GBI_TELEMETRY_RESOURCES_RESOURCES_H

#include "device/load/meter.h"
#include "telemetry/resources/report.h"

struct gbi_rings;
typedef struct gbi_resources gbi_resources;

/* Once devices have been discovered. `system` outlives it. */
gb_status gbi_resources_start(gbi_devices *devices, struct gbi_rings *rings,
                              const gbi_system *system, gbi_resources **resources);

gbi_report *gbi_resources_report(gbi_resources *resources);

/* For the caller to free. NULL for want of memory. */
char *gbi_resources_summarize(gbi_resources *resources);

/* These take NULL. The first two have the last sample taken and the report ended, unless it has
 * been. At exit the log may be locked for good, so that waits for a few seconds at most.
 */
void gbi_resources_stop(gbi_resources *resources);
void gbi_resources_stop_at_exit(gbi_resources *resources);
void gbi_resources_destroy(gbi_resources *resources);

#endif
