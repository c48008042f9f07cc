/* An inquiry: all that pending work is waiting for at one moment, in bounded memory.
 *
 * Each cause has a mark that changes whenever it makes progress. So comparing one inquiry with the
 * last says how long each has stood still, and the work itself never reads a clock. */
#ifndef GBI_TELEMETRY_STALL_INQUIRY_H
#define GBI_TELEMETRY_STALL_INQUIRY_H

#include "schedule/scheduler.h"

#include <gpubridge/stall.h>

/* Tasks, rings and activities may each add this many causes, the oldest first. */
#define GBI_CAUSES_PER_SOURCE 256
#define GBI_MAX_CAUSES (4 * GBI_CAUSES_PER_SOURCE)
#define GBI_FOLLOWER_GROUPS 4
#define GBI_NAME_BYTES (GB_MAX_ID_LENGTH + 1)

/* Finer than gb_wait_kind: each has a sentence of its own. */
typedef enum gbi_plight {
    GBI_RUNS,
    GBI_SUBMITS,
    GBI_IS_MAPPED,
    GBI_COMPILES,
    GBI_COPIES,
    GBI_LACKS_ROOM,
    GBI_LACKS_QUOTA,
    GBI_LACKS_TURN,
    GBI_IS_OUTRANKED,
    GBI_YIELDS_TO_PROCESS,
    GBI_IS_QUEUED,
    GBI_IS_HELD,
    GBI_IN_HANDLER,
    GBI_HAS_MAIL,
    GBI_IN_CALLBACK,
    GBI_IS_UNPOLLED,
    GBI_IS_ACTIVE,
    GBI_REBUILDS,
    GBI_RESTS,
    GBI_BACKS_OFF,
    GBI_IS_LOCKED
} gbi_plight;

/* Tasks of one kind and kernel that need the bytes of a cause's work. */
typedef struct gbi_followers {
    gbi_task_kind kind;
    const gb_kernel *kernel; /* only compared */
    uint64_t count;
    char name[GBI_NAME_BYTES];
} gbi_followers;

typedef struct gbi_following {
    gbi_followers groups[GBI_FOLLOWER_GROUPS];
    uint64_t other_count;
} gbi_following;

typedef struct gbi_cause {
    gb_wait_kind kind; /* these two tell it from all others, in every inquiry */
    uint64_t key;
    gbi_plight plight;
    uint64_t mark;
    uint64_t most_still_ns; /* for one that keeps its own time; otherwise UINT64_MAX */
    uint64_t grace_ns;      /* it waits this long by design, before its stall time begins */
    uint64_t order;         /* of its oldest task, or 0 */
    uint64_t count;
    const gb_device *device; /* or NULL */
    const void *engine;      /* of a ring, or of the ring that has a hold. Only compared */
    uint64_t size_bytes;
    uint32_t thread_id;
    bool has_other_names;
    char name[GBI_NAME_BYTES];

    uint64_t still_ns;
    uint64_t stall;
    bool has_moved;          /* since the last inquiry */
    struct gbi_cause *ahead; /* what it seems to be waiting for, or NULL for a root */
} gbi_cause;

typedef struct gbi_inquiry {
    uint32_t count;
    uint32_t limit;          /* on `count`, for the source that is adding */
    uint64_t unlisted_count; /* work whose cause there was no room for */
    uint64_t last_order;     /* tasks after this were not looked at */
    uint64_t resting_cards;
    bool has_work;  /* something is pending, whether or not it has a cause here */
    bool is_paused; /* the process is exiting */
    uint32_t engine_count;
    const void *waiting_engines[GBI_CAUSES_PER_SOURCE]; /* their holds are among the tasks */
    uint16_t slots[2 * GBI_MAX_CAUSES];                 /* a hash table of indices, plus 1 */
    gbi_cause causes[GBI_MAX_CAUSES];
} gbi_inquiry;

/* ---- inquiry.c ---- */

void gbi_inquiry_clear(gbi_inquiry *inquiry);

static inline void gbi_inquiry_next_source(gbi_inquiry *inquiry)
{
    inquiry->limit = (uint32_t)gbi_min(inquiry->count + GBI_CAUSES_PER_SOURCE, GBI_MAX_CAUSES);
}

/* Adds `count` to a cause, which is new if that is then all that it has. NULL if there is no room.
 */
gbi_cause *gbi_inquiry_add(gbi_inquiry *inquiry, gbi_plight plight, uint64_t key, uint64_t count);

/* Cuts `name` to fit. */
void gbi_set_name(char to[GBI_NAME_BYTES], const char *name);

/* Works out how long each cause has stood still, `elapsed_ns` after `last`, which may be NULL. */
void gbi_inquiry_age(gbi_inquiry *inquiry, const gbi_inquiry *last, uint64_t elapsed_ns);

/* Carries over those causes of `last` that this inquiry did not get to look for. */
void gbi_inquiry_inherit(gbi_inquiry *inquiry, const gbi_inquiry *last, uint64_t elapsed_ns);

/* ---- causes.c ---- */

gb_wait_kind gbi_kind_of(gbi_plight plight);

/* Sets each cause's `ahead`, and takes out of its stall any that has moved. */
void gbi_inquiry_relate(gbi_inquiry *inquiry, uint64_t stall_time_ns);

/* Whether some root has stood still for that long, and is not yet part of a stall. */
bool gbi_inquiry_has_new_stall(const gbi_inquiry *inquiry, uint64_t stall_time_ns);
void gbi_inquiry_number_stall(gbi_inquiry *inquiry, uint64_t stall_time_ns, uint64_t stall);
void gbi_inquiry_strike_stall(gbi_inquiry *inquiry, uint64_t stall);

/* That of the stall's stillest cause, or 0 if it has none. */
uint64_t gbi_stall_still_ns(const gbi_inquiry *inquiry, uint64_t stall);

/* ---- tasks.c, with the runtime's lock, which is kept from the first to the second ---- */

/* Looks at the oldest `most_tasks`. Gives the first of the stamps that it has left on them. */
uint64_t gbi_inquire_tasks(gbi_inquiry *inquiry, gbi_scheduler *scheduler, uint64_t most_tasks);

/* Counts each task that waits for others toward the stillest of their causes. `following` has an
 * element for each cause, and is all zeros. */
void gbi_inquire_followers(const gbi_inquiry *inquiry, gbi_scheduler *scheduler,
                           uint64_t first_stamp, gbi_following *following);

/* ---- sources.c, without the runtime's lock ---- */

struct gbi_rings;
void gbi_inquire_rings(gbi_inquiry *inquiry, struct gbi_rings *rings);

/* `own_count` of those that are due are reports of stalls, which make no stall of their own. */
void gbi_inquire_callbacks(gbi_inquiry *inquiry, gbi_callbacks *callbacks, uint64_t own_count);

#endif
