/* The batch that a stream is sending: what goes into it, and which recordings stand in for that. */
#ifndef GBI_SCHEDULE_OUTBOX_H
#define GBI_SCHEDULE_OUTBOX_H

#include "schedule/recording.h"

/* Launches of consecutive steps of a script, each of which is one command. */
typedef struct gbi_run {
    size_t first; /* among the owners */
    size_t count;
    gbi_recording *recording; /* NULL once the backend has refused */
} gbi_run;

typedef struct gbi_outbox {
    size_t count;
    size_t run_count;
    uint32_t launch_count;
    bool is_cut; /* it holds a turn's worth of one launch's groups, in `slices` */
    const gb_command *commands[GBI_BATCH_COMMANDS];
    gbi_task *owners[GBI_BATCH_COMMANDS];
    gb_command slices[GBI_BATCH_COMMANDS];
    gbi_run runs[GBI_BATCH_COMMANDS / 2];
} gbi_outbox;

gb_status gbi_outbox_create(gbi_outbox **outbox);

/* An amount of work, in a batch or beyond it. */
typedef struct gbi_load {
    uint64_t launches;
    uint64_t predicted_ns;
} gbi_load;

/* How many launches a batch may have, beside those that count toward `max_concurrent`. */
static inline uint64_t gbi_most_launches(const gb_policy *policy, uint64_t in_flight)
{
    const uint64_t limit = policy->placement.max_concurrent;
    return gbi_min(gbi_min(limit - gbi_min(in_flight, limit), GBI_BATCH_COMMANDS),
                   gbi_divide_up(limit, GBI_BATCHES_IN_FLIGHT));
}

/* Fills it from `first` on, which always goes in. Their list stays as it is. Only the main channel
 * `may_record`. */
void gbi_outbox_pack(gbi_outbox *outbox, gbi_stream *stream, gbi_task *first, gbi_load most,
                     bool may_record);

/* Fills it with the launch's unsent groups before `end`, as far as it can take them. */
void gbi_outbox_pack_groups(gbi_outbox *outbox, gbi_task *task, uint64_t end);

/* Replaces each run's commands by its recording, and gives how many commands are left. The owners
 * stay as they are. Call it unlocked. */
size_t gbi_outbox_put_in_recordings(gbi_outbox *outbox, gbi_stream *stream);

/* The driver has taken that many of those. Gives how many owners they stand for. */
size_t gbi_outbox_count_accepted(const gbi_outbox *outbox, gbi_stream *stream, size_t taken);

#endif
