/* What the host process may do with work in flight: fork, exit, or unload the library. */
#ifndef GBI_BASE_PROCESS_H
#define GBI_BASE_PROCESS_H

#include "base/list.h"
#include "base/status.h"

#include <stdatomic.h>

/* Something with threads of its own. */
typedef struct gbi_resident {
    gbi_link link;
    unsigned generation; /* of the process that it belongs to */
    /* Called when the process starts to exit, before libraries tear themselves down. */
    void (*at_exit)(struct gbi_resident *resident);
} gbi_resident;

/* Goes up in each forked child. Relaxed: a child has one thread when it changes. */
extern atomic_uint gbi_process_generation;

/* From the first call on, this code stays loaded whatever the host closes. */
gb_status gbi_process_join(gbi_resident *resident, void (*at_exit)(gbi_resident *resident));
void gbi_process_leave(gbi_resident *resident);

static inline gb_status gbi_process_check(const gbi_resident *resident)
{
    if (resident->generation !=
        atomic_load_explicit(&gbi_process_generation, memory_order_relaxed)) {
        return GBI_FAIL(GB_ERROR_FORKED, "this runtime belongs to the parent process; "
                                         "a forked child must create its own");
    }
    return GB_OK;
}

/* Notes that this process is about to start the driver behind the backend `name`. GB_ERROR_FORKED
 * if an ancestor did, since a driver's threads and handles do not survive a fork. */
gb_status gbi_process_claim_driver(const char *name);

/* Around a short stretch in which a descriptor is open that no child may inherit. */
void gbi_process_bar_forks(void);
void gbi_process_allow_forks(void);

/* The program's name, without its folder. */
const char *gbi_process_name(void);

/* In place of `free`, for memory that a thread which was left behind may still reach. It stays
 * where a leak checker can find it. */
void gbi_process_keep(void *memory);

#endif
