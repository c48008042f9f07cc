/* The resource monitor, which `monitor.enabled` in the policy switches on: docs/monitor.md. */
#ifndef GPUBRIDGE_MONITOR_H
#define GPUBRIDGE_MONITOR_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* Writes the report of the run up to the latest sample, for people to read, in a form that may
 * change. `text`, `capacity` and `length` are as for gb_policy_format, and the next call's text may
 * be longer. GB_ERROR_UNSUPPORTED if the monitor is off. Any thread may call it. */
GB_API gb_status gb_monitor_format(gb_runtime *runtime, char *text, size_t capacity,
                                   size_t *length);

/* The name that `monitor.file` came to, or NULL if no file is written. It lasts as long as the
 * runtime. Any thread may call it. */
GB_API gb_status gb_monitor_get_file(gb_runtime *runtime, const char **path);

GB_END_C

#endif
