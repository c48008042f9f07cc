/* The loop of a pipeline's run: deliver the oldest batch, or send another, or sleep. */
#include "runtime/pipeline/pipeline.h"

#include "schedule/dependencies.h"

#include <inttypes.h>

typedef enum step { SLEEP, DELIVER, SEND, TIME_OUT, END } step;

static gb_status check_interruption(const gbi_pipeline_flow *flow, uint64_t now_ns)
{
    if (flow->pipeline->is_cancelled) {
        return GBI_FAIL(GB_ERROR_CANCELLED, "it was cancelled");
    }
    if (now_ns >= flow->deadline_ns) {
        return GBI_FAIL(GB_ERROR_TIMEOUT, "it did not finish within %.6g ms (`timeout_ns`)",
                        (double)flow->desc.timeout_ns / 1e6);
    }
    return GB_OK;
}

bool gbi_pipeline_flow_is_interrupted(const gbi_pipeline_flow *flow)
{
    gb_runtime *runtime = flow->pipeline->runtime;
    gbi_enter(runtime);
    return gbi_leave(runtime, check_interruption(flow, gbi_now_ns())) != GB_OK;
}

static void record_arrival(gbi_pipeline_flow_batch *batch, uint64_t at_ns)
{
    gb_pipeline *pipeline = batch->flow->pipeline;
    const gb_device *device = batch->launches[batch->launch_count - 1]->device;
    gbi_dealer_arrive(&pipeline->dealer, &batch->deal, batch->sent_ns, at_ns);
    batch->is_out = false;
    gbi_log(&pipeline->runtime->context.logger, GBI_LOG_SCHEDULE, GB_LOG_DEBUG,
            "batch %" PRIu64 " of %" PRIu64 " items, sent at %" PRIu64
            " us, is back from %s after %" PRIu64 " us",
            batch->number, batch->deal.count,
            (batch->sent_ns - batch->flow->table.started_ns) / 1000,
            device != NULL ? device->selector : "no device", (at_ns - batch->sent_ns) / 1000);
}

/* Tells the dealer which batches are back. Nothing is sent after one that has failed. */
static void take_in(gbi_pipeline_flow *flow, uint64_t now_ns)
{
    GBI_LIST_EACH (link, &flow->batches) {
        gbi_pipeline_flow_batch *batch = gbi_pipeline_flow_batch_of(link);
        if (!batch->is_out || gbi_batch_unfinished(batch) != NULL) {
            continue;
        }
        if (gbi_batch_has_failed(batch)) {
            flow->has_ended = true;
        } else {
            record_arrival(batch, batch->hold != NULL ? batch->granted_ns : now_ns);
        }
    }
}

static gb_status consider_sending(gbi_pipeline_flow *flow, gbi_deal *deal, step *next)
{
    if (flow->has_ended || flow->is_paused || flow->table.items_left == 0) {
        return GB_OK;
    }
    GBI_TRY(gbi_pipeline_flow_survey(flow));
    const gb_pipeline *pipeline = flow->pipeline;
    if (flow->batch_count < flow->table.window_batches &&
        gbi_dealer_choose(&pipeline->dealer, &flow->table, deal) &&
        gbi_chain_footprint(&pipeline->chain, deal->count) <=
            flow->memory_bytes - flow->held_bytes) {
        *next = SEND;
    }
    return GB_OK;
}

static gb_status look(gbi_pipeline_flow *flow, gbi_deal *deal, step *next)
{
    const uint64_t now_ns = flow->table.now_ns = gbi_now_ns();
    *next = SLEEP;
    if (flow->batch_count == 0 && (flow->has_ended || flow->table.items_left == 0)) {
        *next = END;
        return GB_OK;
    }
    GBI_TRY(check_interruption(flow, now_ns));
    take_in(flow, now_ns);
    if (flow->batch_count == 0) {
        flow->is_paused = false;
    } else if (gbi_batch_unfinished(gbi_pipeline_flow_batch_of(flow->batches.first)) == NULL) {
        *next = DELIVER;
        return GB_OK;
    } else if (now_ns >= gbi_pipeline_flow_batch_of(flow->batches.first)->deadline_ns) {
        *next = TIME_OUT;
        return GB_OK;
    }
    return consider_sending(flow, deal, next);
}

/* Until any batch moves on. There is one, since with none out the dealer always deals. */
static gb_status sleep_on_batches(gbi_pipeline_flow *flow)
{
    gb_pipeline *pipeline = flow->pipeline;
    gbi_scheduler *scheduler = &pipeline->runtime->scheduler;
    const gbi_pipeline_flow_batch *oldest = gbi_pipeline_flow_batch_of(flow->batches.first);
    if (!gbi_list_is_empty(&scheduler->mapped) && gbi_mark_stuck(scheduler, NULL) != 0 &&
        gbi_is_stuck(gbi_batch_unfinished(oldest))) {
        return GBI_FAIL(GB_ERROR_BUSY, "a stage would wait for ever for a buffer that this thread "
                                       "has mapped; unmap it first");
    }
    GBI_LIST_EACH (link, &flow->batches) {
        gbi_pipeline_flow_batch *batch = gbi_pipeline_flow_batch_of(link);
        if ((batch->awaited = gbi_batch_unfinished(batch)) != NULL) {
            batch->waiter.sleep = &pipeline->changed;
            gbi_list_append(&batch->awaited->waiters, &batch->waiter.link);
        }
    }
    gbi_end_pause(scheduler);
    gbi_condition_wait(&pipeline->changed, &scheduler->context->lock, oldest->deadline_ns);
    GBI_LIST_EACH (link, &flow->batches) {
        gbi_pipeline_flow_batch *batch = gbi_pipeline_flow_batch_of(link);
        if (batch->awaited != NULL) {
            gbi_list_remove(&batch->awaited->waiters, &batch->waiter.link);
        }
    }
    return GB_OK;
}

static gb_status await_step(gbi_pipeline_flow *flow, gbi_deal *deal, step *next)
{
    GBI_TRY(look(flow, deal, next));
    while (*next == SLEEP) {
        GBI_TRY(sleep_on_batches(flow));
        GBI_TRY(look(flow, deal, next));
    }
    return GB_OK;
}

static gb_status deliver_oldest(gbi_pipeline_flow *flow)
{
    gbi_pipeline_flow_batch *oldest = gbi_pipeline_flow_batch_of(flow->batches.first);
    GBI_TRY(gbi_batch_deliver(oldest));
    gbi_batch_destroy(oldest);
    if (flow->desc.progress == NULL) {
        return GB_OK;
    }
    flow->report.elapsed_ns = gbi_now_ns() - flow->table.started_ns;
    gbi_forget_error();
    const gb_status status = flow->desc.progress(flow->desc.user, &flow->report);
    return status == GB_OK ? GB_OK : gbi_callback_failed(status, "progress function");
}

static gb_status pump(gbi_pipeline_flow *flow)
{
    gb_runtime *runtime = flow->pipeline->runtime;
    for (;;) {
        gbi_deal deal = {0};
        step next = SLEEP;
        gbi_enter(runtime);
        GBI_TRY(gbi_leave(runtime, await_step(flow, &deal, &next)));
        if (next == END) {
            return gbi_failure_raise(flow->source_failure);
        }
        if (next == TIME_OUT) {
            return gbi_batch_time_out(gbi_pipeline_flow_batch_of(flow->batches.first));
        }
        GBI_TRY(next == SEND ? gbi_batch_send(flow, &deal) : deliver_oldest(flow));
    }
}

gb_status gbi_pipeline_flow_run(gbi_pipeline_flow *flow)
{
    flow->table.started_ns = gbi_now_ns();
    gb_status status = pump(flow);
    gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
    /* The latest first, so that none starts in the place of one that has just been cancelled. */
    for (gbi_link *link = flow->batches.last; link != NULL; link = link->previous) {
        gbi_batch_cancel(gbi_pipeline_flow_batch_of(link));
    }
    while (flow->batch_count != 0) {
        gbi_batch_destroy(gbi_pipeline_flow_batch_of(flow->batches.last));
    }
    flow->report.elapsed_ns = gbi_now_ns() - flow->table.started_ns;
    if (failure != NULL) {
        gb_fail(status, "the pipeline stopped with %" PRIu64 " items delivered: %s",
                flow->report.items_delivered, failure->sentence);
    }
    gbi_failure_release(failure);
    gbi_failure_release(flow->source_failure);
    return status;
}
