/* A ring as its owners see it: making one, and changing the engine under it.
 *
 * To move one: take control, close, stop the engine and copy its actors, start another, open,
 * give control back, and destroy the old engine. To save one, resume instead of starting another.
 * Call all of these without the runtime's lock. */
#ifndef GBI_ACTOR_RING_RING_H
#define GBI_ACTOR_RING_RING_H

#include "actor/outcome.h"
#include "actor/ring/totals.h"

/* One runtime's rings. */
typedef struct gbi_rings {
    gbi_mutex lock; /* guards the list, and each ring's pins. Taken before any lock of a ring's */
    gbi_condition unpinned; /* also signals the end of a claim */
    gbi_list all;
    gbi_list stuck; /* gone, but with handlers that could still reach them and the runtime */
    uint64_t circles_made;
    gbi_register totals;
    gbi_ring_totals other_totals;
    _Atomic uint32_t departures;     /* goes up when a ring that is pinned wants to leave */
    _Atomic uint64_t quiet_until_ns; /* no clock strikes before then */
} gbi_rings;

void gbi_rings_init(gbi_rings *rings);
/* Holds back ticks and expiry for long enough that the process can exit. It takes no lock. */
void gbi_rings_pause_for_exit(gbi_rings *rings);
/* GB_ERROR_BUSY on a thread that is in a handler or a callback of one of them. */
gb_status gbi_rings_check_thread(gbi_rings *rings);
bool gbi_rings_have_ended(gbi_rings *rings);
/* Ends each ring that is still running. The handles stay good for callbacks, and refuse all work.
 */
void gbi_rings_end(gbi_rings *rings);
/* Frees them. GB_ERROR_TIMEOUT if one has a handler that never returned. */
gb_status gbi_rings_free(gbi_rings *rings);
void gbi_rings_finish(gbi_rings *rings);

/* Takes a ring that cannot be rebuilt to the CPU, after its engine has failed with its actors
 * whole. The caller has control, and opens the gates afterwards. If this fails, so does the ring.
 */
typedef gb_status (*gbi_fall_back_function)(gb_ring *ring);

/* Makes a ring that is closed and has no engine. It takes over `settings`, even if it
 * fails. Of `desc` it reads only expiry and dead letters, and checks
 * those. `fall_back` may be NULL. */
gb_status gbi_ring_create(gbi_rings *rings, const gbi_ring_settings *settings,
                          const gb_ring_desc *desc, gbi_fall_back_function fall_back,
                          gb_ring **ring);

/* As gb_ring_destroy, with or without an engine. It leaves the thread's sentence alone if it
 * succeeds. */
gb_status gbi_ring_destroy(gb_ring *ring);

/* The ring's own copy, for making engines. */
const gbi_ring_settings *gbi_ring_settings_of(const gb_ring *ring);

/* Control is for one thread at a time, and holds off spawning, releasing and reaching states, so
 * compile before taking it. It is refused to the ring's own handlers, and if the ring has failed
 * or is stalled. */
gb_status gbi_ring_take_control(gb_ring *ring);
void gbi_ring_give_control(gb_ring *ring);

/* ---- With control ---- */

gbi_engine *gbi_ring_engine(const gb_ring *ring); /* NULL before the first start */

/* Closes the gates, and waits until the inboxes are empty; or not, within `fall_back`, where
 * gbi_ring_start takes what they hold along. After a failure the gates are as they were. */
gb_status gbi_ring_close(gb_ring *ring);
void gbi_ring_open(gb_ring *ring);

/* Exact once the engine has been stopped. */
uint64_t gbi_ring_actor_count(const gb_ring *ring);

/* The ring is closed, and any engine that it has is stopped. Makes directories and a roster from
 * the image, and starts a new engine with it. The ring then owns that one, and the caller destroys
 * the old. A change of device counts as a move. After a failure the ring is as it was. */
gb_status gbi_ring_start(gb_ring *ring, gbi_engine *engine, const gbi_image *image);

/* Starts the ring's own stopped engine again, with the image's mail and none of its actors. If it
 * cannot, that is a fault; and a ring with no checkpoint has failed, and its mail is dead letters.
 */
gb_status gbi_ring_resume(gb_ring *ring, const gbi_image *image);

/* Makes dead letters of an image's mail. */
void gbi_ring_bury_mail(gb_ring *ring, const gbi_image *image, enum gbi_dead_cause cause);

#endif
