/* The threads of this process, as the system knows them. */
#include "base/stacks/threads.h"

#include "base/facts.h"
#include "base/process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

uint32_t gbi_thread_system_id(void)
{
    static _Thread_local uint32_t id;
    static _Thread_local unsigned generation;
    const unsigned now = atomic_load_explicit(&gbi_process_generation, memory_order_relaxed);
    if (id == 0 || generation != now) {
        id = (uint32_t)gettid();
        generation = now;
    }
    return id;
}

/* Its `blocked` then leaves out the signals that it waits for. A process that has changed its user
 * may not read its own `syscall`, and some kernels have no `wchan`. */
static bool awaits_signals(const gbi_thread_status *status)
{
    char text[32];
    const char *at = text;
    uint64_t call = 0;
    return strstr(status->wchan, "sigtimedwait") != NULL ||
           (gbi_fact_text(text, sizeof text, "/proc/self/task/%u/syscall", status->id) &&
            gbi_scan_number(&at, &call) && call == SYS_rt_sigtimedwait);
}

bool gbi_thread_status_read(uint32_t id, gbi_thread_status *status)
{
    *status = (gbi_thread_status){.id = id};
    char text[8192];
    if (!gbi_fact_text(text, sizeof text, "/proc/self/task/%u/comm", id) || text[0] == '\0') {
        return false;
    }
    memcpy(status->name, text, gbi_min(strlen(text) - 1, sizeof status->name - 1));

    /* The kernel escapes a newline in the name, so no name can pass for a label. */
    const char *state = gbi_fact_text(text, sizeof text, "/proc/self/task/%u/status", id)
                            ? gbi_scan_to_field(text, "State:\t")
                            : NULL;
    if (state == NULL) {
        return false;
    }
    status->state = *state;
    const char *blocked = gbi_scan_to_field(text, "SigBlk:\t");
    status->blocked = blocked != NULL ? strtoull(blocked, NULL, 16) : 0;
    if (!gbi_fact_text(status->wchan, sizeof status->wchan, "/proc/self/task/%u/wchan", id) ||
        status->wchan[0] == '0') {
        status->wchan[0] = '\0';
    }
    status->awaits_signals = awaits_signals(status);
    return status->state != 'Z' && status->state != 'X';
}
