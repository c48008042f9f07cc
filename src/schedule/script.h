/* A script is a sequence's launches as they are on one device: the templates of a replay's tasks.
 *
 * Those tasks are ordinary launches, so ordering, failures, retries and the journal treat them like
 * any other. Only the stream knows more: see recording.h. */
#ifndef GBI_SCHEDULE_SCRIPT_H
#define GBI_SCHEDULE_SCRIPT_H

#include "schedule/placement.h"

#include <gpubridge/sequence.h>

/* Steps that went into a batch together, starting with the one that has this. */
typedef struct gbi_sighting {
    uint64_t hash; /* of their count and addresses */
    uint64_t pass;
} gbi_sighting;

typedef struct gbi_script_step {
    struct gbi_script *script;
    gbi_task *pattern; /* never submitted */
    gbi_target target; /* but for what each replay says */
    bool is_internal;  /* the application did not ask for it, so no selector is strict about it */
    struct gbi_recording *recording; /* that starts here, or NULL */
    gbi_sighting sighting;
} gbi_script_step;

typedef struct gbi_script {
    gbi_scheduler *scheduler;
    gb_device *device;
    uint64_t references;      /* its sequence's, and one for each unfinished replay */
    gb_sequence_stats *stats; /* NULL once its sequence has let go */
    gbi_script_step *steps;   /* they stay where they are from the first replay on */
    size_t count;
    size_t capacity;
    uint64_t passes; /* how often its first step has been sent */

    /* What the patterns' candidates are for. */
    bool is_aimed;
    uint64_t epoch;
    char *selector;
    bool may_fall_back;
} gbi_script;

/* With one reference. */
gb_status gbi_script_create(gbi_scheduler *scheduler, gb_device *device, gbi_script **script);
void gbi_script_release(gbi_script *script);

/* Makes a copy of the launch, which is not submitted, the step at `index`. */
gb_status gbi_script_insert(gbi_script *script, size_t index, const gbi_task *launch,
                            const gbi_target *target);

/* Sets each step's candidates by a replay's `target`, or refuses that as it would the launches. */
gb_status gbi_script_aim(gbi_script *script, const gbi_target *target);

/* The rest want a script that has just been aimed. */

/* Nanoseconds from now until a replay would be done, weighted as for placement. Infinite if none of
 * it would run on the script's device. */
double gbi_script_rank(const gbi_script *script, gbi_owner owner);

/* Whether no step has yet to be loaded on its device, and the start of that in the background. */
bool gbi_script_is_loaded(const gbi_script *script);
void gbi_script_load(const gbi_script *script);

/* Appends a replay's launches and their group. After a failure some may be there all the same. */
gb_status gbi_script_add_replay(gbi_script *script, gbi_retry_rule retry, gbi_list *tasks);

/* Those have entered the graph, and nothing has been settled since. */
void gbi_script_begin_replay(gbi_task *group);

#endif
