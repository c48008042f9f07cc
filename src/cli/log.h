/* The runtime's log, on standard error. */
#ifndef CLI_LOG_H
#define CLI_LOG_H

#include "cli.h"

/* The runtime's log callback. It holds back warnings that may become the command's own error. */
void log_print(void *user, gb_log_level level, const char *component, const char *message);

/* The same with nothing held back, for a command that runs for months. */
void log_print_at_once(void *user, gb_log_level level, const char *component, const char *message);

/* Once the runtime is destroyed: prints what was held, but for what repeats `error`, if not NULL.
 */
void log_finish(const char *error);

#endif
