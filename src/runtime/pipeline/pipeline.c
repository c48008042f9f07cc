/* The public functions on pipelines. */
#include "runtime/pipeline/pipeline.h"

#define CHECK_PIPELINE(pipeline)                                                                   \
    GBI_CHECK_HANDLE(pipeline, GBI_TAG_PIPELINE, &(pipeline)->runtime->context)

static gb_status take(gb_pipeline *pipeline, bool is_to_run)
{
    gbi_enter(pipeline->runtime);
    if (pipeline->is_taken) {
        return gbi_leave(pipeline->runtime,
                         GBI_FAIL(GB_ERROR_BUSY, "the pipeline is running or is being changed; "
                                                 "wait for that, or make another"));
    }
    pipeline->is_taken = true;
    pipeline->taker = gbi_thread_serial();
    pipeline->is_running = is_to_run;
    pipeline->is_cancelled = false;
    return gbi_leave(pipeline->runtime, GB_OK);
}

static gb_status put_back(gb_pipeline *pipeline, gb_status status)
{
    gb_runtime *runtime = pipeline->runtime;
    gbi_enter(runtime);
    pipeline->is_taken = pipeline->is_running = false;
    return gbi_leave(runtime, status);
}

gb_status gb_pipeline_create(gb_runtime *runtime, uint64_t item_bytes, gb_pipeline **pipeline)
{
    GBI_CLEAR_RESULT(pipeline);
    GBI_CHECK_RUNTIME(runtime);
    gbi_chain chain;
    GBI_TRY(gbi_chain_init(&chain, item_bytes));
    gb_pipeline *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    made->tag = GBI_TAG_PIPELINE;
    made->runtime = runtime;
    made->chain = chain;
    gbi_condition_init(&made->changed);
    gbi_enter(runtime);
    gbi_list_append(&runtime->pipelines, &made->link);
    *pipeline = made;
    return gbi_leave(runtime, GB_OK);
}

gb_status gb_pipeline_add_kernel(gb_pipeline *pipeline, gb_kernel *kernel, gb_range range,
                                 const gb_arg *args, size_t arg_count)
{
    CHECK_PIPELINE(pipeline);
    GBI_CHECK_KERNEL(kernel);
    if (kernel->context != &pipeline->runtime->context) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "'%s' belongs to another runtime", kernel->id);
    }
    GBI_TRY(take(pipeline, false));
    const gb_status status = gbi_chain_add(&pipeline->chain, kernel, &range, args, arg_count);
    if (status == GB_OK) {
        pipeline->dealer = (gbi_dealer){0}; /* what it learned was of a shorter chain */
    }
    return put_back(pipeline, status);
}

gb_status gb_pipeline_add(gb_pipeline *pipeline, const char *id, gb_range range, const gb_arg *args,
                          size_t arg_count)
{
    CHECK_PIPELINE(pipeline);
    GBI_REQUIRE(id);
    gb_kernel *kernel = NULL;
    GBI_TRY(gb_kernel_find(pipeline->runtime, id, &kernel));
    const gb_status status = gb_pipeline_add_kernel(pipeline, kernel, range, args, arg_count);
    gb_kernel_release(kernel);
    return status;
}

static gb_status run(gbi_pipeline_flow *flow, const gb_flow_desc *desc)
{
    GBI_TRY(take(flow->pipeline, true));
    const gb_status status = gbi_pipeline_flow_init(flow, desc);
    return put_back(flow->pipeline, status == GB_OK ? gbi_pipeline_flow_run(flow) : status);
}

gb_status gb_pipeline_run(gb_pipeline *pipeline, const gb_flow_desc *flow, gb_flow_report *report)
{
    gbi_pipeline_flow state = {.pipeline = pipeline,
                               .report = {.struct_size = sizeof state.report, .failed_stage = -1}};
    if (report != NULL) {
        GBI_TRY(gbi_struct_write(report, &state.report, sizeof state.report, "gb_flow_report"));
    }
    CHECK_PIPELINE(pipeline);
    GBI_REQUIRE(flow);
    const gb_status status = run(&state, flow);
    if (report != NULL) {
        GBI_TRY(gbi_struct_write(report, &state.report, sizeof state.report, "gb_flow_report"));
    }
    return status;
}

gb_status gb_pipeline_cancel(gb_pipeline *pipeline)
{
    CHECK_PIPELINE(pipeline);
    gb_runtime *runtime = pipeline->runtime;
    gbi_enter(runtime);
    if (!pipeline->is_running) {
        return gbi_leave(runtime, GBI_FAIL(GB_ERROR_BUSY, "the pipeline has no run to cancel"));
    }
    pipeline->is_cancelled = true;
    gbi_condition_wake_one(&pipeline->changed);
    return gbi_leave(runtime, GB_OK);
}

/* With the lock. */
static void destroy(gb_pipeline *pipeline)
{
    gbi_list_remove(&pipeline->runtime->pipelines, &pipeline->link);
    gbi_chain_finish(&pipeline->chain);
    gbi_condition_finish(&pipeline->changed);
    pipeline->tag = GBI_TAG_NONE;
    free(pipeline);
}

gb_status gb_pipeline_release(gb_pipeline *pipeline)
{
    if (pipeline == NULL) {
        return GB_OK;
    }
    CHECK_PIPELINE(pipeline);
    GBI_TRY(take(pipeline, false));
    gb_runtime *runtime = pipeline->runtime;
    gbi_chain_release_handles(&pipeline->chain);
    gbi_enter(runtime);
    destroy(pipeline);
    return gbi_leave(runtime, GB_OK);
}

gb_status gbi_pipelines_check_thread(gb_runtime *runtime)
{
    gb_status status = GB_OK;
    gbi_enter(runtime);
    GBI_LIST_EACH (link, &runtime->pipelines) {
        const gb_pipeline *pipeline = GBI_CONTAINER(link, gb_pipeline, link);
        if (pipeline->is_taken && pipeline->taker == gbi_thread_serial()) {
            status =
                GBI_FAIL(GB_ERROR_BUSY, "a pipeline's callback cannot destroy its own runtime");
        }
    }
    return gbi_leave(runtime, status);
}

void gbi_pipelines_free(gb_runtime *runtime)
{
    for (gbi_link *link = runtime->pipelines.first, *next; link != NULL; link = next) {
        next = link->next;
        destroy(GBI_CONTAINER(link, gb_pipeline, link));
    }
}
