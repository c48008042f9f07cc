/* A pipeline, and the state of the run that it is making. */
#ifndef GBI_RUNTIME_PIPELINE_PIPELINE_H
#define GBI_RUNTIME_PIPELINE_PIPELINE_H

#include "runtime/pipeline/chain.h"
#include "runtime/pipeline/dealer.h"

struct gb_pipeline {
    gbi_tag tag;
    gb_runtime *runtime;

    /* Under the runtime's lock. */
    gbi_link link;
    bool is_taken;  /* by a call, whose thread then has the chain and the dealer to itself */
    uint64_t taker; /* a gbi_thread_serial */
    bool is_running;
    bool is_cancelled;
    gbi_condition changed; /* it is cancelled, or a batch may have come back */

    gbi_chain chain;
    gbi_dealer dealer;
};

/* It lives on the stack of the thread that runs the pipeline, which alone uses it. */
typedef struct gbi_pipeline_flow {
    gb_pipeline *pipeline;
    gb_flow_desc desc;
    gbi_launch_request request;
    char tenant[GB_MAX_TENANT_NAME + 1]; /* the request's, if it names one */
    uint64_t deadline_ns;
    uint64_t memory_bytes;
    uint64_t most_items; /* in an automatic batch */
    gbi_table table;
    /* Whether launches use the caller's arrays themselves, rather than copies. */
    bool wraps_input;
    bool wraps_output;

    gbi_list batches; /* undelivered, in order */
    uint64_t batch_count;
    uint64_t held_bytes;
    bool has_ended;              /* no more is to be taken from the input */
    bool is_paused;              /* nor is it, until all that was taken has been delivered */
    gbi_failure *source_failure; /* the run's, if all that came before it is delivered */
    gb_flow_report report;
} gbi_pipeline_flow;

typedef struct gbi_pipeline_flow_batch {
    gbi_link link;
    gbi_pipeline_flow *flow;
    uint64_t number;
    uint64_t first;
    gbi_deal deal;
    uint64_t held_bytes;
    uint64_t sent_ns;
    uint64_t deadline_ns;
    gb_buffer *input; /* kept to the end, since the journal would copy one that went early */
    gb_buffer *output;
    gbi_task *hold;      /* brings the output to the host */
    uint64_t granted_ns; /* under the runtime's lock */
    gbi_waiter waiter;
    gbi_task *awaited;
    bool is_out;          /* the dealer counts it */
    gbi_failure *refusal; /* why it could not be sent */
    bool is_launch_refused;
    uint32_t launch_count;
    gb_event *launches[];
} gbi_pipeline_flow_batch;

static inline gbi_pipeline_flow_batch *gbi_pipeline_flow_batch_of(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_pipeline_flow_batch, link);
}

/* flow.c */

/* Checks the descriptor. `flow` is otherwise all zeros, and has its pipeline. Call it unlocked. */
gb_status gbi_pipeline_flow_init(gbi_pipeline_flow *flow, const gb_flow_desc *desc);

/* Brings the table and the paces up to date with the devices, and starts to load the kernels on
 * those that lack them. It wants the lock. */
gb_status gbi_pipeline_flow_survey(gbi_pipeline_flow *flow);

/* run.c. Call them unlocked. */

bool gbi_pipeline_flow_is_interrupted(const gbi_pipeline_flow *flow);
gb_status gbi_pipeline_flow_run(gbi_pipeline_flow *flow);

/* batch.c. Call them unlocked, but for the two that look at launches. */

/* Takes items from the input and launches the chain on them. A failure waits its turn, as the
 * batch's refusal, unless there is no memory for the batch itself. */
gb_status gbi_batch_send(gbi_pipeline_flow *flow, const gbi_deal *deal);

/* A launch or the hold that the batch still waits for, or NULL. */
gbi_task *gbi_batch_unfinished(const gbi_pipeline_flow_batch *batch);
bool gbi_batch_has_failed(const gbi_pipeline_flow_batch *batch);

/* Hands over the results of a batch that waits for nothing, or gives its failure. */
gb_status gbi_batch_deliver(gbi_pipeline_flow_batch *batch);

/* GB_ERROR_TIMEOUT, with the stage that it has got to. */
gb_status gbi_batch_time_out(const gbi_pipeline_flow_batch *batch);

void gbi_batch_cancel(gbi_pipeline_flow_batch *batch);

/* It waits for whatever still uses the caller's arrays. */
void gbi_batch_destroy(gbi_pipeline_flow_batch *batch);

/* After one of the application's functions has failed: sees that there is a sentence. */
gb_status gbi_callback_failed(gb_status status, const char *name);

#endif
