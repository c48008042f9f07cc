/* One batch of a pipeline: its buffers, its launches, and the delivery of its results. */
#include "runtime/pipeline/pipeline.h"

#include "schedule/hold.h"

#include <inttypes.h>
#include <string.h>

static const gbi_chain *chain_of(const gbi_pipeline_flow_batch *batch)
{
    return &batch->flow->pipeline->chain;
}

static char *place_in_output(const gbi_pipeline_flow_batch *batch)
{
    return (char *)batch->flow->desc.output +
           batch->first * gbi_last_form(chain_of(batch))->size_bytes;
}

gb_status gbi_callback_failed(gb_status status, const char *name)
{
    /* GB_NOT_READY is no way for a run to end. */
    return gb_fail(status == GB_NOT_READY ? GB_ERROR_CANCELLED : status, "the %s gave up: %s", name,
                   gb_last_error()[0] != '\0' ? gb_last_error() : gb_status_message(status));
}

/* ---- Sending ---- */

/* A failure leaves the items that came before it in the batch. */
static gb_status ask_source(gbi_pipeline_flow_batch *batch, char *items, uint64_t capacity)
{
    gbi_pipeline_flow *flow = batch->flow;
    const uint64_t item_bytes = chain_of(batch)->forms[0].size_bytes;
    uint64_t *filled = &batch->deal.count;
    for (*filled = 0; *filled < capacity && !flow->has_ended && !flow->is_paused;) {
        uint64_t count = 0;
        gbi_forget_error();
        const gb_status status = flow->desc.source(flow->desc.user, items + *filled * item_bytes,
                                                   capacity - *filled, &count);
        if (status != GB_OK && status != GB_NOT_READY) {
            return gbi_callback_failed(status, "source");
        }
        const uint64_t most = status == GB_OK ? capacity - *filled : 0;
        if (count > most) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                            "the source gave a count of %" PRIu64 " where %" PRIu64
                            " is the most%s",
                            count, most, status == GB_OK ? "" : ", with GB_NOT_READY");
        }
        *filled += count;
        flow->is_paused = status == GB_NOT_READY;
        flow->has_ended = status == GB_OK && count == 0;
        /* A source that trickles must not keep a run from ending. */
        if (*filled < capacity && gbi_pipeline_flow_is_interrupted(flow)) {
            break;
        }
    }
    return GB_OK;
}

static const char *place_in_input(const gbi_pipeline_flow_batch *batch)
{
    return (const char *)batch->flow->desc.input +
           batch->first * chain_of(batch)->forms[0].size_bytes;
}

static void fill(gbi_pipeline_flow_batch *batch, void *items, uint64_t size_bytes)
{
    gbi_pipeline_flow *flow = batch->flow;
    if (flow->desc.source == NULL) {
        gbi_host_copy(&flow->pipeline->runtime->context, items, place_in_input(batch), size_bytes);
        return;
    }
    const gb_status status = ask_source(batch, items, batch->deal.count);
    if (status != GB_OK) {
        flow->has_ended = true;
        flow->source_failure = gbi_failure_capture(status);
    }
}

/* It may lower the batch's count, even to 0. */
static gb_status take_input(gbi_pipeline_flow_batch *batch)
{
    const gbi_pipeline_flow *flow = batch->flow;
    gb_runtime *runtime = flow->pipeline->runtime;
    const gbi_form *form = &chain_of(batch)->forms[0];
    const uint64_t size_bytes = gbi_form_bytes(form, batch->deal.count);
    if (size_bytes == 0) {
        return GB_OK;
    }
    if (flow->wraps_input) {
        return gb_buffer_wrap(runtime, place_in_input(batch), size_bytes, GB_READ, &batch->input);
    }
    if (flow->wraps_output && chain_of(batch)->form_count == 1) {
        fill(batch, place_in_output(batch), size_bytes);
        return gb_buffer_wrap(runtime, place_in_output(batch),
                              gbi_form_bytes(form, batch->deal.count), GB_READ_WRITE,
                              &batch->input);
    }
    void *items = NULL;
    GBI_TRY(gb_buffer_create(runtime, size_bytes, &batch->input));
    GBI_TRY(gb_buffer_map(batch->input, GB_OVERWRITE, &items));
    fill(batch, items, size_bytes);
    return gb_buffer_unmap(batch->input);
}

static gb_status make_buffers(gbi_pipeline_flow_batch *batch, gb_buffer **buffers)
{
    const gbi_chain *chain = chain_of(batch);
    gb_runtime *runtime = batch->flow->pipeline->runtime;
    for (uint32_t i = 1; i < chain->form_count; i++) {
        const uint64_t size_bytes = gbi_form_bytes(&chain->forms[i], batch->deal.count);
        GBI_TRY(i == chain->form_count - 1 && batch->flow->wraps_output
                    ? gb_buffer_wrap(runtime, place_in_output(batch), size_bytes, GB_OVERWRITE,
                                     &buffers[i])
                    : gb_buffer_create(runtime, size_bytes, &buffers[i]));
    }
    return GB_OK;
}

static gb_status launch_stages(gbi_pipeline_flow_batch *batch, gb_buffer *const *buffers)
{
    const gbi_chain *chain = chain_of(batch);
    gbi_launch_request request = batch->flow->request;
    const uint32_t device = batch->deal.device;
    request.target.home = device != GBI_ANYWHERE ? (gbi_device_set)1 << device : 0;
    for (; batch->launch_count < chain->stage_count; batch->launch_count++) {
        const gbi_chain_stage *stage = chain->stages[batch->launch_count];
        gb_arg args[GB_MAX_ARGS];
        GBI_TRY(gbi_stage_bind(chain, stage, buffers, (gbi_span){batch->first, batch->deal.count},
                               args, &request.range));
        /* The run keeps the time itself, but a launch without a timeout may take this thread. */
        if (batch->deadline_ns != GB_WAIT_FOREVER) {
            request.timeout_ns = batch->deadline_ns - gbi_min(gbi_now_ns(), batch->deadline_ns - 1);
        }
        GBI_TRY(gbi_launch_as_requested(stage->kernel, &request, args,
                                        stage->kernel->signature.count,
                                        &batch->launches[batch->launch_count]));
    }
    return GB_OK;
}

static void note_news(void *user)
{
    gbi_pipeline_flow_batch *batch = user;
    batch->granted_ns = gbi_now_ns();
    gbi_condition_wake_one(&batch->flow->pipeline->changed);
}

/* Unlike a read, a hold leaves the bytes where they land. Unlike a mapping, it does not block. */
static gb_status fetch_results(gbi_pipeline_flow_batch *batch)
{
    const gb_flow_desc *desc = &batch->flow->desc;
    if (desc->output == NULL && desc->sink == NULL) {
        return GB_OK;
    }
    gb_runtime *runtime = batch->flow->pipeline->runtime;
    const gbi_held_buffer held = {batch->output != NULL ? batch->output : batch->input, GB_READ};
    const gbi_hold_desc hold = {.device = runtime->memory.host->device,
                                .buffers = &held,
                                .buffer_count = 1,
                                .notify = note_news,
                                .user = batch,
                                .trace = gbi_trace_context_of(&batch->flow->request)};
    return gbi_hold_request(&runtime->scheduler, &hold, &batch->hold);
}

static gb_status start(gbi_pipeline_flow_batch *batch)
{
    gbi_pipeline_flow *flow = batch->flow;
    const uint32_t last = chain_of(batch)->form_count - 1;
    batch->sent_ns = gbi_now_ns();
    batch->deadline_ns = gbi_min(flow->deadline_ns, gbi_deadline_ns(flow->desc.batch_timeout_ns));
    gb_buffer *buffers[GB_MAX_STAGES + 1] = {batch->input};
    gb_status status = make_buffers(batch, buffers);
    if (status == GB_OK) {
        status = launch_stages(batch, buffers);
        batch->is_launch_refused = status != GB_OK;
    }
    for (uint32_t i = 1; i < last; i++) {
        gb_buffer_release(buffers[i]); /* the launches keep it for as long as they need it */
    }
    batch->output = last != 0 ? buffers[last] : NULL;
    GBI_TRY(status);
    GBI_TRY(fetch_results(batch));
    gbi_dealer_send(&flow->pipeline->dealer, &batch->deal, batch->sent_ns);
    batch->is_out = true;
    return GB_OK;
}

gb_status gbi_batch_send(gbi_pipeline_flow *flow, const gbi_deal *deal)
{
    const gbi_chain *chain = &flow->pipeline->chain;
    gbi_pipeline_flow_batch *batch =
        calloc(1, sizeof *batch + chain->stage_count * sizeof(gb_event *));
    if (batch == NULL) {
        return GBI_NO_MEMORY();
    }
    batch->flow = flow;
    batch->number = flow->report.batches_delivered + flow->batch_count;
    batch->first = flow->report.items_taken;
    batch->deal = *deal;
    batch->held_bytes = gbi_chain_footprint(chain, deal->count);
    gbi_list_append(&flow->batches, &batch->link);
    flow->batch_count++;
    flow->held_bytes += batch->held_bytes;

    gb_status status = take_input(batch);
    if (batch->deal.count == 0) {
        gbi_batch_destroy(batch);
        return GB_OK;
    }
    if (status == GB_OK) {
        flow->report.items_taken += batch->deal.count;
        flow->table.items_left -= flow->table.items_left != UINT64_MAX ? batch->deal.count : 0;
        status = start(batch);
    }
    if (status != GB_OK) {
        batch->refusal = gbi_failure_capture(status);
        flow->has_ended = true;
    }
    return GB_OK;
}

/* ---- Outcomes ---- */

gbi_task *gbi_batch_unfinished(const gbi_pipeline_flow_batch *batch)
{
    if (batch->refusal != NULL) {
        return NULL;
    }
    if (batch->hold != NULL && batch->hold->state < GBI_TASK_MAPPED) {
        return batch->hold;
    }
    for (uint32_t i = batch->launch_count; i-- != 0;) {
        if (!gbi_task_has_ended(batch->launches[i])) {
            return batch->launches[i];
        }
    }
    return NULL;
}

bool gbi_batch_has_failed(const gbi_pipeline_flow_batch *batch)
{
    bool has_failed =
        batch->refusal != NULL || (batch->hold != NULL && batch->hold->failure != NULL);
    for (uint32_t i = 0; i < batch->launch_count; i++) {
        has_failed = has_failed || batch->launches[i]->failure != NULL;
    }
    return has_failed;
}

/* `stage` is -1 for none. */
static gb_status blame(const gbi_pipeline_flow_batch *batch, int32_t stage, gb_status status)
{
    batch->flow->report.failed_stage = stage;
    if (stage >= 0) {
        gb_fail(status, "stage %d ('%s'): %s", stage, chain_of(batch)->stages[stage]->kernel->id,
                gb_last_error());
    }
    return gb_fail(status, "batch %" PRIu64 " (items %" PRIu64 " to %" PRIu64 ")%s %s",
                   batch->number, batch->first, batch->first + batch->deal.count - 1,
                   stage >= 0 ? "," : ":", gb_last_error());
}

/* The first stage that has failed or is unfinished, with its status; or -1. */
static int32_t first_unsuccessful(const gbi_pipeline_flow_batch *batch, gb_status *status)
{
    for (uint32_t i = 0; i < batch->launch_count; i++) {
        if ((*status = gb_event_poll(batch->launches[i])) != GB_OK) {
            return (int32_t)i;
        }
    }
    return -1;
}

gb_status gbi_batch_time_out(const gbi_pipeline_flow_batch *batch)
{
    gb_status status = GB_OK;
    const int32_t stage = first_unsuccessful(batch, &status);
    gb_fail(GB_ERROR_TIMEOUT, "its results were not back within %.6g ms (`batch_timeout_ns`)",
            (double)batch->flow->desc.batch_timeout_ns / 1e6);
    return blame(batch, stage, GB_ERROR_TIMEOUT);
}

static gb_status outcome_of(const gbi_pipeline_flow_batch *batch)
{
    if (batch->refusal != NULL) {
        return blame(batch, batch->is_launch_refused ? (int32_t)batch->launch_count : -1,
                     gbi_failure_raise(batch->refusal));
    }
    gb_status status = GB_OK;
    const int32_t stage = first_unsuccessful(batch, &status);
    if (status == GB_OK && batch->hold != NULL) {
        status = gbi_hold_wait(batch->hold, 0);
    }
    return status == GB_OK ? GB_OK : blame(batch, stage, status);
}

gb_status gbi_batch_deliver(gbi_pipeline_flow_batch *batch)
{
    gbi_pipeline_flow *flow = batch->flow;
    GBI_TRY(outcome_of(batch));
    const void *results = batch->hold != NULL ? gbi_hold_values(batch->hold)->data : NULL;
    if (flow->desc.sink != NULL) {
        gbi_forget_error();
        const gb_status status =
            flow->desc.sink(flow->desc.user, results, batch->first, batch->deal.count);
        if (status != GB_OK) {
            return blame(batch, -1, gbi_callback_failed(status, "sink"));
        }
    }
    /* After the sink, whose refusal must leave an array that is also the input as it was. */
    if (flow->desc.output != NULL && !flow->wraps_output) {
        gbi_host_copy(&flow->pipeline->runtime->context, place_in_output(batch), results,
                      gbi_form_bytes(gbi_last_form(chain_of(batch)), batch->deal.count));
    }
    flow->report.items_delivered += batch->deal.count;
    flow->report.batches_delivered++;
    flow->report.device = gb_event_device(batch->launches[batch->launch_count - 1]);
    return GB_OK;
}

/* ---- Ending ---- */

void gbi_batch_cancel(gbi_pipeline_flow_batch *batch)
{
    gbi_hold_release(batch->hold);
    batch->hold = NULL;
    for (uint32_t i = batch->launch_count; i-- != 0;) {
        gb_event_cancel(batch->launches[i]); /* one that has ended is left as it is */
    }
}

void gbi_batch_destroy(gbi_pipeline_flow_batch *batch)
{
    gbi_pipeline_flow *flow = batch->flow;
    if (batch->is_out) {
        gbi_dealer_drop(&flow->pipeline->dealer, &batch->deal);
    }
    gbi_hold_release(batch->hold);
    for (uint32_t i = 0; i < batch->launch_count; i++) {
        gb_event_release(batch->launches[i]);
    }
    /* Delivered results are on the host already, so only those of no meaning can fail here. */
    gb_buffer_release(batch->output);
    gb_buffer_release(batch->input);
    gbi_failure_release(batch->refusal);
    gbi_list_remove(&flow->batches, &batch->link);
    flow->batch_count--;
    flow->held_bytes -= batch->held_bytes;
    free(batch);
}
