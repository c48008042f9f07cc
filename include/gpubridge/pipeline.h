/* Pipelines: any number of items through a chain of kernels, in batches, over all devices. Copies
 * overlap kernels, results come in order, and memory is bounded. docs/pipelines.md is the guide.
 *
 *     gb_pipeline_create(runtime, sizeof(int16_t), &pipeline);
 *     gb_pipeline_add(pipeline, "decode", gb_range_1d(1),
 *                     GB_ARGS(gb_arg_items(), gb_arg_results(sizeof(float))));
 *     gb_pipeline_add(pipeline, "scale", gb_range_1d(1), GB_ARGS(gb_arg_items(), gb_arg_f32(2)));
 *     gb_pipeline_run(pipeline, GB_DESC(gb_flow_desc, .input = samples, .item_count = count,
 *                                       .output = levels), NULL);
 *
 * A pipeline does one thing at a time: during a run, all of its functions but gb_pipeline_cancel
 * give GB_ERROR_BUSY. */
#ifndef GPUBRIDGE_PIPELINE_H
#define GPUBRIDGE_PIPELINE_H

#include <gpubridge/launch.h>

GB_BEGIN_C

typedef struct gb_pipeline gb_pipeline;

#define GB_MAX_STAGES 64

/* ---- Arguments that stand for something of each batch. Only a stage takes them ---- */

enum gb_stage_arg_kind {
    GB_ARG_ITEMS = 256,
    GB_ARG_RESULTS = 257,
    GB_ARG_SUMMARY = 258,
    GB_ARG_BATCH_COUNT = 259,
    GB_ARG_BATCH_FIRST = 260
};

static inline gb_arg gb_stage_arg_(uint16_t kind, uint64_t size_bytes, uint64_t number)
{
    gb_arg arg = {kind, GB_TYPE_BYTES, 0, size_bytes, {number}, 0};
    return arg;
}

/* A buffer of the batch's items, as the stages so far have left them. A kernel may change them in
 * place; the caller's input array stays as it is. */
static inline gb_arg gb_arg_items(void)
{
    return gb_stage_arg_(GB_ARG_ITEMS, 0, 0);
}

/* The items that the latest `steps_back` results have taken the place of. 0 is gb_arg_items. */
static inline gb_arg gb_arg_earlier_items(uint32_t steps_back)
{
    return gb_stage_arg_(GB_ARG_ITEMS, 0, steps_back);
}

/* A new buffer with `item_bytes` for each item, all of which the kernel writes. These are the items
 * from the next stage on. */
static inline gb_arg gb_arg_results(uint64_t item_bytes)
{
    return gb_stage_arg_(GB_ARG_RESULTS, item_bytes, 0);
}

/* A new buffer of zeros for one result of the whole batch, such as a histogram. Only the last stage
 * can have one, and it goes to the sink in place of the items. */
static inline gb_arg gb_arg_summary(uint64_t size_bytes)
{
    return gb_stage_arg_(GB_ARG_SUMMARY, size_bytes, 0);
}

/* How many items the batch has, and how many came before it in the run. Each suits a parameter of
 * any integer type; a number that outgrows the type fails the run with GB_ERROR_LIMIT. */
static inline gb_arg gb_arg_batch_count(void)
{
    return gb_stage_arg_(GB_ARG_BATCH_COUNT, 0, 0);
}
static inline gb_arg gb_arg_batch_first(void)
{
    return gb_stage_arg_(GB_ARG_BATCH_FIRST, 0, 0);
}

/* ---- The chain ---- */

/* Makes a pipeline with no stages, for the caller to release. With an `item_bytes` of 0 it has no
 * input, and its first stage works from gb_arg_batch_first. */
GB_API gb_status gb_pipeline_create(gb_runtime *runtime, uint64_t item_bytes,
                                    gb_pipeline **pipeline);

/* Appends a stage, which is one launch for each batch. `range` is one item's work items: a batch
 * multiplies its last dimension by its count. gb_range_auto leaves the range to the kernel.
 *
 * The arguments are checked now, as for a batch of one item; a stage that is refused changes
 * nothing. Values are copied. A buffer is shared by all batches, and the pipeline keeps a view of
 * it. The pipeline also keeps the kernel. */
GB_API gb_status gb_pipeline_add(gb_pipeline *pipeline, const char *id, gb_range range,
                                 const gb_arg *args, size_t arg_count);

/* The same for a handle. */
GB_API gb_status gb_pipeline_add_kernel(gb_pipeline *pipeline, gb_kernel *kernel, gb_range range,
                                        const gb_arg *args, size_t arg_count);

/* Frees the pipeline. NULL is ignored. */
GB_API gb_status gb_pipeline_release(gb_pipeline *pipeline);

/* ---- Runs ---- */

typedef struct gb_flow_report {
    uint32_t struct_size;
    int32_t failed_stage; /* from 0; -1 unless the run has ended with a stage's failure */
    uint64_t items_taken; /* from the input */
    uint64_t items_delivered;
    uint64_t batches_delivered; /* so after a batch's failure, also that batch's number */
    uint64_t elapsed_ns;
    gb_device *device; /* where the last stage of the latest delivered batch ran, or NULL */
} gb_flow_report;

/* The next three are called on the thread that runs the pipeline, and may call into the runtime.
 * Their pointers last until they return. A failure ends the run with that status; gb_fail gives the
 * reason. */

/* Writes up to `capacity` items and sets `count`, where 0 is the end. After fewer it is asked for
 * the rest of the batch. GB_NOT_READY, with no items, says that the next may be long in coming: all
 * that it has given is then run and delivered before it is asked again. */
typedef gb_status (*gb_flow_source_function)(void *user, void *items, uint64_t capacity,
                                             uint64_t *count);

/* Takes the results, or the one summary, of `count` items from item `first` on. */
typedef gb_status (*gb_flow_sink_function)(void *user, const void *results, uint64_t first,
                                           uint64_t count);

/* Called after each batch is delivered. */
typedef gb_status (*gb_flow_progress_function)(void *user, const gb_flow_report *report);

/* One run: where its items come from and go to, and its limits. */
typedef struct gb_flow_desc {
    uint32_t struct_size;
    uint32_t flags; /* of gb_launch_flags, only GB_LAUNCH_FALLBACK */

    /* An array of `item_count` items, or else a source. A source is asked for no more than
     * `item_count`, unless that is 0. */
    const void *input;
    gb_flow_source_function source;
    uint64_t item_count;

    /* An array with room for `item_count` results, a sink, both or neither. The array may be
     * `input` itself if results are no larger than items, and may not overlap it otherwise. */
    void *output;
    gb_flow_sink_function sink;

    gb_flow_progress_function progress;
    void *user; /* for all three functions */

    /* The items in each batch but a short last one. 0: sized for each device as the run goes. */
    uint64_t batch_items;
    /* The most that the buffers of undelivered batches come to, each counted once. 0: 256 MiB, or
     * four batches of `batch_items` if that is more. */
    uint64_t memory_bytes;

    const char *device;         /* as for a launch. "gpu" is every GPU */
    const gb_retry_rule *retry; /* for each launch. NULL: the policy's */
    /* For the whole run, and for each batch from its submission until its results are on the host.
     * 0 or GB_WAIT_FOREVER: no limit. */
    uint64_t timeout_ns;
    uint64_t batch_timeout_ns;

    /* As for a launch. Batches are sized and paced to stay within the tenant's limits. */
    const char *tenant;
    gb_priority priority;
    uint32_t reserved; /* 0 */

    const gb_trace_context *trace; /* as for a launch */
} gb_flow_desc;

/* Runs every item through the chain, and returns when the last is delivered. When a batch or the
 * source fails, all that came before is delivered first. `report` may be NULL; otherwise it is
 * filled whatever the outcome. Results past `items_delivered` have no meaning, and the input past
 * there is unchanged. Neither array is touched once the call has returned. */
GB_API gb_status gb_pipeline_run(gb_pipeline *pipeline, const gb_flow_desc *flow,
                                 gb_flow_report *report);

/* Has the run end with GB_ERROR_CANCELLED, and does not wait for that. GB_ERROR_BUSY, which changes
 * nothing, if there is no run. */
GB_API gb_status gb_pipeline_cancel(gb_pipeline *pipeline);

GB_END_C

#endif
