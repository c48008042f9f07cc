/* What placement keeps about one launch, and about all of them. */
#ifndef GBI_SCHEDULE_BOOKING_H
#define GBI_SCHEDULE_BOOKING_H

#include "base/alarm.h"
#include "share/turns.h"

typedef enum gbi_stage {
    GBI_OUTSIDE, /* neither in its card's window nor in the line for it */
    GBI_IN_LINE,
    GBI_INVITED, /* its turn has come, and it has been made ready */
    GBI_INSIDE
} gbi_stage;

/* All zeros when the launch is made. */
typedef struct gbi_booking {
    gbi_link link;      /* among its card's `inside`, or its `movable` */
    gbi_flow *flow;     /* while it is placed. It changes if the launch inherits a priority */
    uint64_t usual_ns;  /* these two: while it is inside */
    uint64_t charge_ns; /* how much of the window it takes */
    gbi_device_set named_hosts; /* the CPU or software devices that its own selector asks for */
    /* Which devices that come later it may also go to: its selector, one for "auto", or NULL. */
    const struct gbi_selector *reach;
    union {
        struct gbi_account *account; /* of a plan's step, if the plan's time is being learned */
        /* Of an outline: for each use, where a launch that has not begun is to write it, or NULL.
         */
        const gb_device *const *makers;
    };
    bool is_outline; /* it stands for a plan while devices are compared, and is never submitted */
    bool is_for_client; /* as in gbi_target */
    uint8_t stage;
    uint8_t moves;
    bool is_movable;
    bool is_trial;
    bool has_fallen_back; /* it has been placed where it was not first meant to go */
    bool is_tallied; /* it is in its program's `tallies`, so its prediction follows the model */
} gbi_booking;

/* One card's work. The times are at its usual speed, as is the card's `backlog_ns`. */
typedef struct gbi_workload {
    double lag; /* how much longer than usual it now takes: 0 is usual, and 1 twice as long */

    gbi_list inside;
    uint32_t inside_count;
    uint64_t inside_ns;
    bool is_mispriced;       /* the model has changed much since those inside came in */
    uint64_t progress_at_ns; /* when the oldest inside began, as near as is known; 0 is just now */

    gbi_list booked;  /* the flows that have tallied launches */
    gbi_list lined;   /* those with a line for their windows */
    gbi_list movable; /* launches in those lines that another card could take */
    uint64_t turn;    /* when round-robin last chose it */
} gbi_workload;

/* All zeros when the runtime is made. Sets of cards have a bit for each card's index. */
typedef struct gbi_balancer {
    uint64_t stirred_cards; /* their windows have changed since the last refill */
    uint64_t lined_cards;   /* their lines may not be empty */
    gbi_device_set sound;   /* these two: as of the last refill */
    uint64_t window_ns;
    /* Devices are compared as of one instant, or a thread that is preempted between two of them
     * would see a difference that is not there. It is 0 until the clock has been read. */
    bool is_comparing;
    uint64_t instant_ns;
    gbi_alarm review;
    uint64_t turn;
    uint32_t batch_count;
    gbi_workload workloads[GBI_MAX_DEVICES];
} gbi_balancer;

#endif
