/* A request on its way through the worker's runtime, from its steps to its reply. */
#ifndef CLUSTER_LAUNCH_SERVER_JOB_H
#define CLUSTER_LAUNCH_SERVER_JOB_H

#include "launch/server/claims.h"

/* What a client's jobs share. One thread at a time uses it and them. */
typedef struct gbc_workspace {
    gbc_holdings holdings;
    gbc_claims claims;
    char tenant[GB_MAX_TENANT_NAME + 1];
    uint32_t most_message_bytes;
    /* Its claims may be incomplete for lack of memory, so the session cannot go on. */
    bool is_broken;
} gbc_workspace;

typedef struct gbc_job_step {
    gb_event *event; /* until it is known to have ended */
    gb_status status;
    char *sentence;
    void *upload;   /* a copy of the message's bytes, if they have had to wait */
    void *download; /* in the reply */
    uint32_t download_bytes;
} gbc_job_step;

/* All zeros at first. It keeps its memory from one request to the next. */
typedef struct gbc_job {
    uint64_t number;
    uint8_t slot;
    uint64_t taken_ns;
    size_t spare_bytes; /* for the reply's sentences */
    gbc_job_step *steps;
    uint32_t step_count;
    uint32_t step_capacity;
    gbc_writer reply;
} gbc_job;

/* Submits every step, and waits for no earlier one. Their failures go into the reply. After GB_OK
 * the job must be concluded or abandoned. */
gb_status gbc_job_start(gbc_workspace *space, gbc_job *job, gbc_request *request);

/* The event of a step that has yet to end, or NULL. It lasts until the next call on the job. */
gb_event *gbc_job_poll(gbc_job *job);

/* Completes the reply, once every step has ended. */
gb_status gbc_job_conclude(gbc_workspace *space, gbc_job *job);

/* The first calls its steps off. The second waits until none touches the job's memory. */
void gbc_job_cancel(gbc_job *job);
void gbc_job_abandon(gbc_workspace *space, gbc_job *job);

/* Frees the memory of a job that is not under way. */
void gbc_job_free(gbc_job *job);

#endif
