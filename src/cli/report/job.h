/* All the processes whose reports were given, in order and on one clock. */
#ifndef CLI_REPORT_JOB_H
#define CLI_REPORT_JOB_H

#include "rank.h"

typedef struct job {
    rank *ranks;
    size_t rank_count;
    const char **blank_paths; /* of files that were cut short before their first record */
    size_t blank_count;

    /* job_arrange sets the rest. */
    const char *noun; /* "rank"; or "process", numbered from 1, unless all are ranks of one run */
    size_t run_count; /* how many launches of a job they come from */
    number_set present;
    number_set missing;
    double start;
    double duration;
    bool is_staggered; /* they ran at different times, so each is drawn from its own start */
} job;

/* `all` starts as zeros, and is finished even after a failure. */
gb_status job_read(job *all, const char *path, size_t most_points);

/* Once there is a rank, and every file has been read. */
void job_arrange(job *all);
void job_finish(job *all);

/* Whether these first bytes of a file are those that the monitor writes. */
bool begins_like_a_report(const char *bytes, size_t size_bytes);

/* Such as "rank 3", and "ranks 0-2,7". */
const char *job_name_one(const job *all, const rank *process);
const char *job_name_set(const job *all, const number_set *set);

#endif
