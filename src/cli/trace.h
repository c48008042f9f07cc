/* `gpubridge run --trace FILE`. */
#ifndef CLI_TRACE_H
#define CLI_TRACE_H

#include "cli.h"

/* Refuses a path that cannot be written, or that the command line has another use for. It changes
 * no file. */
gb_status trace_check(const request *given);

gb_status trace_start(const char *path, gb_runtime *runtime);

#endif
