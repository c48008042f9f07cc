/* Prints the runtime's log, so that the failure with which a command ends is told only once. */
#include "log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LINE "gpubridge: %s: %s: %s\n"

/* Guarded by the lock of stderr. */
static char **held;
static size_t held_count;

/* These are the components that log a failed launch and a failed compile. A stall is told at once,
 * since the command may never end. */
static bool may_become_the_error(gb_log_level level, const char *component, const char *message)
{
    return level == GB_LOG_WARN && strncmp(message, "stall ", strlen("stall ")) != 0 &&
           (strcmp(component, "schedule") == 0 || strcmp(component, "catalog") == 0);
}

void log_print_at_once(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)user;
    fprintf(stderr, LINE, gb_log_level_name(level), component, message);
}

void log_print(void *user, gb_log_level level, const char *component, const char *message)
{
    const char *name = gb_log_level_name(level);
    if (!may_become_the_error(level, component, message)) {
        log_print_at_once(user, level, component, message);
        return;
    }
    const size_t size_bytes = sizeof LINE + strlen(name) + strlen(component) + strlen(message);
    char *line = reallocate(NULL, size_bytes);
    snprintf(line, size_bytes, LINE, name, component, message);
    flockfile(stderr);
    held = reallocate(held, (held_count + 1) * sizeof *held);
    held[held_count++] = line;
    funlockfile(stderr);
}

void log_finish(const char *error)
{
    /* A log message may be cut shorter than the error that it repeats. */
    char start[200] = "";
    snprintf(start, sizeof start, "%.199s", error != NULL ? error : "");
    for (size_t i = 0; i < held_count; i++) {
        if (start[0] == '\0' || strstr(held[i], start) == NULL) {
            fputs(held[i], stderr);
        }
        free(held[i]);
    }
    free(held);
    held = NULL;
    held_count = 0;
}
