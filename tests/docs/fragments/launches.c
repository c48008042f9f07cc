/* The README's fragment, and those of the pages on launches and built-ins. */
#include "docs/fixture.h"
#include "sim/machine.h"
#include "support/folder.h"

#include <stdio.h>

#include "README/scale.top"

static void the_readme_scales_its_samples(void **state)
{
    (void)state;
    float samples[] = {1, 2, 3};
    const size_t n = COUNT_OF(samples);
#include "README/scale.inc"
    assert_true(samples[0] == 2 && samples[2] == 6);
}

static void devices_are_listed(void **state)
{
    (void)state;
    start_listening();
#include "api/devices.inc"
    assert_contains(what_was_printed(), "cpu:0 ");
    assert_ok(gb_runtime_destroy(runtime));
}

static void saxpy_runs_by_its_id(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_buffer *x = BUFFER_OF(float, 1, 2);
    gb_buffer *y = BUFFER_OF(float, 10, 20);
#include "api/run.inc"
    assert_values(y, float, 12, 24);
#include "builtins/saxpy.inc"
    assert_values(y, float, 14, 28);
}

static gb_status add_one(const gb_call *call)
{
    const float *in = call->args[0].data;
    float *out = call->args[1].data;
    for (uint64_t y = call->begin[1]; y < call->end[1]; y++) {
        for (uint64_t x = call->begin[0]; x < call->end[0]; x++) {
            out[y * call->size[0] + x] = in[y * call->size[0] + x] + 1;
        }
    }
    return GB_OK;
}

static gb_kernel *adding_kernel(const char *id)
{
    return register_function(id, "const float *in, float *out", add_one, NULL);
}

static void a_launch_goes_to_the_gpu(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    adding_kernel("blur");
    const uint64_t width = 2;
    const uint64_t height = 2;
    gb_buffer *in = BUFFER_OF(float, 1, 2, 3, 4);
    gb_buffer *out = new_buffer(16);
#include "api/launch.inc"
    assert_values(out, float, 2, 3, 4, 5);
    assert_int_equal(sim_count(gpu, SIM_LAUNCHES_RUN), 1);
}

static void a_count_goes_from_compact_to_sum(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_buffer *prices = BUFFER_OF(float, 1, 2, 4, 8);
    gb_buffer *in_stock = BUFFER_OF(uint8_t, 1, 0, 1, 0);
    gb_buffer *chosen = BUFFER_OF(float, 9, 9, 9, 9);
    gb_buffer *count = new_buffer(8);
    gb_buffer *total = new_buffer(4);
#include "builtins/count.inc"
    assert_values(total, float, 5);
}

static void the_best_scores_are_found(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_buffer *scores = BUFFER_OF(int32_t, 3, 7, -9);
    gb_buffer *best = new_buffer(4);
#include "builtins/reductions/max.inc"
    assert_values(best, int32_t, 7);

    scores = BUFFER_OF(float, 0, 1, 2, 3, 4, 11, 10, 9, 8, 7, 6, 5);
    best = new_buffer(40);
    gb_buffer *who = new_buffer(40);
#include "builtins/sorting/top-k.inc"
    assert_values(best, float, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2);
    assert_values(who, uint32_t, 5, 6, 7, 8, 9, 10, 11, 4, 3, 2);
}

static void softmax_shares_out_each_row(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_buffer *logits = new_buffer(2000 * sizeof(float));
    gb_buffer *shares = new_buffer(2000 * sizeof(float));
#include "builtins/softmax/rows.inc"
    assert_float_equal(((float *)contents_of(shares))[1999], 0.001F, 1e-7F);
}

static void an_explanation_serves_people_and_programs(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *kernel = doubling_kernel("double");
    const gb_launch_desc *desc = GB_DESC(gb_launch_desc, .range = gb_range_1d(1));
    const gb_arg args[] = {gb_arg_buffer(new_buffer(4))};
    const size_t arg_count = COUNT_OF(args);
#include "explaining/explain.inc"
    assert_contains(text, "would run on cpu:0");
    assert_ptr_equal(best.device, device_of("cpu"));
}

static void a_launch_has_its_own_retry_rule(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "kernels: [{id: double, devices: [sim]}]");
    gb_kernel *kernel = doubling_kernel("double");
    const gb_range range = gb_range_1d(1);
    gb_buffer *data = BUFFER_OF(float, 1);
    gb_event *event = NULL;
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_TRANSIENT, 0, 1);
#include "faults/retry.inc"
    /* By the policy's rule the second attempt would succeed. */
    const gb_status status = finish(event);
    assert_true(status == GB_ERROR_TRANSIENT || status == GB_ERROR_TIMEOUT);
}

static void a_transaction_refines_wholly_or_not_at_all(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *refine = doubling_kernel("refine");
    adding_kernel("render");
    const gb_range range = gb_range_1d(1);
    gb_buffer *estimate = BUFFER_OF(float, 5);
    gb_buffer *image = new_buffer(4);
    gb_event *event = NULL;
#include "transactions/refine.inc"
    assert_values(image, float, is_refined ? 11 : 6);
}

static void a_sequence_is_replayed(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *saxpy = kernel_named("saxpy");
    gb_kernel *dot = kernel_named("dot");
    const float dt = 1;
    gb_buffer *a = BUFFER_OF(float, 1, 2);
    gb_buffer *v = new_buffer(8);
    gb_buffer *x = new_buffer(8);
    gb_buffer *energy = new_buffer(4);
    float result = 0;
#include "sequences/replay.inc"
    assert_true(result == 5e6F);
    assert_values(x, float, 500500, 1001000);
}

static void a_split_launch_steps_its_grids(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_kernel *diffuse = adding_kernel("diffuse");
    const uint64_t width = 2;
    const uint64_t height = 2;
    const int steps = 3;
    gb_buffer *grids[] = {BUFFER_OF(float, 1, 2, 3, 4), new_buffer(16)};
    float result[4] = {0};
    const size_t size_bytes = sizeof result;
#include "splitting/rows.inc"
    assert_true(result[0] == 4 && result[3] == 7);
}

enum { SAMPLE_COUNT = 1000 };
typedef struct stream {
    uint64_t read, written, shown;
} stream;

static gb_status read_samples(void *user, void *items, uint64_t capacity, uint64_t *count)
{
    stream *files = user;
    for (*count = 0; *count < capacity && files->read < SAMPLE_COUNT; ++*count) {
        ((int16_t *)items)[*count] = (int16_t)files->read++;
    }
    return GB_OK;
}

static gb_status write_levels(void *user, const void *results, uint64_t first, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        ((stream *)user)->written += ((const float *)results)[i] == (float)(2 * (first + i));
    }
    return GB_OK;
}

static gb_status show(void *user, const gb_flow_report *report)
{
    ((stream *)user)->shown = report->items_delivered;
    return GB_OK;
}

static void a_pipeline_runs_over_an_array_and_a_stream(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    assert_ok(gb_kernel_register_source(runtime, "decode",
                                        "kernel void decode(global const short *in, global float "
                                        "*out) { out[get_global_id(0)] = in[get_global_id(0)]; }"));
#include "kernels/source.inc"
    const int16_t samples[] = {1, 2, 3};
    const uint64_t count = COUNT_OF(samples);
    float levels[3] = {0};
    stream files = {0};
#include "pipelines/run.inc"
    assert_true(levels[0] == 2 && levels[2] == 6);
    assert_int_equal(files.written, SAMPLE_COUNT);
    assert_int_equal(files.shown, SAMPLE_COUNT);
}

static gb_status fail_at_700(const gb_call *call)
{
    return *(const uint64_t *)call->args[1].data == 700 ? gb_fail(GB_ERROR_KERNEL, "no") : GB_OK;
}

static void a_failed_pipeline_says_where(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    doubling_kernel("double");
    register_function("stir", "float *v, ulong first", fail_at_700, NULL);
    gb_pipeline *pipeline = NULL;
    assert_ok(gb_pipeline_create(runtime, sizeof(float), &pipeline));
    assert_ok(gb_pipeline_add(pipeline, "double", gb_range_1d(1), GB_ARGS(gb_arg_items())));
    assert_ok(gb_pipeline_add(pipeline, "stir", gb_range_1d(1),
                              GB_ARGS(gb_arg_items(), gb_arg_batch_first())));
    float *items = new_scratch(SAMPLE_COUNT * sizeof(float));
    assert_fails(gb_pipeline_run(pipeline,
                                 GB_DESC(gb_flow_desc, .input = items, .output = items,
                                         .item_count = SAMPLE_COUNT, .batch_items = 100),
                                 NULL),
                 GB_ERROR_KERNEL, "700 items delivered: batch 7 (items 700 to 799), stage 1");
    assert_shown("pipelines/failure", gb_last_error());
}

static void work_of_two_priorities_is_done(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *train = doubling_kernel("train");
    gb_kernel *answer = doubling_kernel("answer");
    const gb_range all = gb_range_1d(2);
    const gb_range one = gb_range_1d(1);
    gb_buffer *model = BUFFER_OF(float, 1, 2);
    gb_buffer *request = BUFFER_OF(float, 3);
    gb_event *job = NULL;
#include "sharing/priorities.inc"
    assert_values(request, float, 6);
    assert_ok(finish(job));
    assert_values(model, float, 2, 4);
}

static void a_launch_is_its_tenants(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *kernel = doubling_kernel("double");
    const gb_range range = gb_range_1d(1);
    gb_buffer *data = BUFFER_OF(float, 1);
    gb_event *event = NULL;
#include "tenants/define.inc"
    assert_ok(finish(event));
    gb_tenant_info info = {.struct_size = sizeof info};
    assert_ok(gb_tenant_get_info(runtime, "search", &info));
    assert_int_equal(info.launches, 1);
}

static void assert_policy_has(const char *words)
{
    gb_policy *policy = NULL;
    char *text = new_scratch(16 * KIB);
    size_t length = 0;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_format(policy, text, 16 * KIB, &length));
    gb_policy_destroy(policy);
    assert_contains(text, words);
}

static void a_policy_is_loaded_and_changed(void **state)
{
    (void)state;
    write_test_file("policy.yaml", block_text("policy/policy.yaml"));
#include "policy/load.inc"
    assert_policy_has("pool_limit: 512MiB");
    assert_policy_has("name:*Intel*");
}

static void a_policy_is_reloaded(void **state)
{
    (void)state;
    gb_policy *first = NULL;
    assert_ok(gb_policy_load(write_test_file("policy.yaml", "backends: [cpu]"), &first));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = first), &runtime));
    gb_policy_destroy(first);
    write_test_file("policy.yaml", "backends: [cpu]\nprefer_gpu: false");
#include "policy/reload.inc"
    assert_policy_has("prefer_gpu: false");
    assert_policy_has("cuda:1");
}

static void the_simulated_device_holds_work(void **state)
{
    (void)state;
#include "backends/simulated.inc"
    assert_int_equal(sim_count(gpu, SIM_LAUNCHES_RUN), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE(the_readme_scales_its_samples),
        EXAMPLE(devices_are_listed),
        EXAMPLE(saxpy_runs_by_its_id),
        EXAMPLE(a_launch_goes_to_the_gpu),
        EXAMPLE(a_count_goes_from_compact_to_sum),
        EXAMPLE(the_best_scores_are_found),
        EXAMPLE(softmax_shares_out_each_row),
        EXAMPLE(an_explanation_serves_people_and_programs),
        EXAMPLE(a_launch_has_its_own_retry_rule),
        EXAMPLE(a_transaction_refines_wholly_or_not_at_all),
        EXAMPLE(a_sequence_is_replayed),
        EXAMPLE(a_split_launch_steps_its_grids),
        EXAMPLE(a_pipeline_runs_over_an_array_and_a_stream),
        EXAMPLE(a_failed_pipeline_says_where),
        EXAMPLE(work_of_two_priorities_is_done),
        EXAMPLE(a_launch_is_its_tenants),
        EXAMPLE(a_policy_is_loaded_and_changed),
        EXAMPLE(a_policy_is_reloaded),
        EXAMPLE(the_simulated_device_holds_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
