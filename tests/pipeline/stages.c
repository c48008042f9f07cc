/* What a stage can be, what it can be given, and what is refused. */
#include "pipeline/fixture.h"

#include <string.h>

enum { COUNT = 1000, BATCH = 96 };

static const char *const places[] = {"cpu", "sim"};

/* Each item is 3 numbers, and each result is a 2 by 4 tile of their weighted sums. */
static gb_status tile(const gb_call *call)
{
    const uint32_t *items = call->args[0].data;
    const uint32_t *weights = call->args[1].data;
    uint32_t *tiles = call->args[2].data;
    const uint32_t *offsets = call->args[3].data;
    if (call->size[0] != 4 || call->size[1] != 2 || call->size[2] != ARGUMENT(uint8_t, 4) ||
        call->args[0].size_bytes != 12 * call->size[2]) {
        return gb_fail(GB_ERROR_KERNEL, "the range or the count is wrong");
    }
    for (uint64_t z = call->begin[2]; z < call->end[2]; z++) {
        for (uint64_t y = call->begin[1]; y < call->end[1]; y++) {
            for (uint64_t x = call->begin[0]; x < call->end[0]; x++) {
                tiles[z * 8 + y * 4 + x] = items[z * 3 + x % 3] * weights[x] + offsets[y];
            }
        }
    }
    return GB_OK;
}

static void a_stage_gets_its_range_its_count_its_values_and_shared_buffers(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_kernel *kernel = register_function(
        "tile", "const uint *items, const uint *weights, uint *tiles, uint2 offsets, uchar count",
        tile, NULL);
    const uint32_t numbers[] = {2, 3, 5, 7};
    uint32_t offsets[] = {10, 20};
    gb_buffer *weights = new_buffer_of(numbers, sizeof numbers);
    gb_pipeline *pipeline = new_pipeline(12);
    assert_ok(gb_pipeline_add_kernel(
        pipeline, kernel, gb_range_3d(4, 2, 1),
        GB_ARGS(gb_arg_items(), gb_arg_buffer(weights), gb_arg_results(32),
                gb_arg_bytes(offsets, sizeof offsets), gb_arg_batch_count())));
    /* The pipeline has its own of all three. */
    offsets[0] = 0;
    assert_ok(give_up(weights));
    assert_ok(gb_kernel_remove(runtime, "tile"));
    gb_kernel_release(kernel);

    const uint32_t *items = new_items((uint64_t)3 * COUNT);
    for (size_t place = 0; place < COUNT_OF(places); place++) {
        uint32_t *tiles = new_scratch((size_t)32 * COUNT);
        assert_ok(gb_pipeline_run(pipeline,
                                  GB_DESC(gb_flow_desc, .input = items, .item_count = COUNT,
                                          .output = tiles, .device = places[place]),
                                  NULL));
        for (size_t i = 0; i < (size_t)8 * COUNT; i++) {
            assert_int_equal(tiles[i],
                             items[i / 8 * 3 + i % 4 % 3] * numbers[i % 4] + (i % 8 < 4 ? 10 : 20));
        }
    }
    assert_int_equal(sim_count(gpu, SIM_BYTES_IN), (size_t)12 * COUNT + sizeof numbers);
    assert_ok(gb_pipeline_release(pipeline));
}

static void built_ins_are_stages_and_can_reach_earlier_items(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_pipeline *pipeline = new_pipeline(sizeof(float));
    assert_ok(gb_pipeline_add(pipeline, "vector-add", gb_range_auto(),
                              GB_ARGS(gb_arg_items(), gb_arg_items(), gb_arg_results(4))));
    assert_ok(gb_pipeline_add(pipeline, "saxpy", gb_range_auto(),
                              GB_ARGS(gb_arg_f32(10), gb_arg_earlier_items(1), gb_arg_items())));
    for (size_t place = 0; place < COUNT_OF(places); place++) {
        float numbers[COUNT];
        for (int i = 0; i < COUNT; i++) {
            numbers[i] = (float)i;
        }
        assert_ok(gb_pipeline_run(pipeline,
                                  GB_DESC(gb_flow_desc, .input = numbers, .item_count = COUNT,
                                          .output = numbers, .batch_items = BATCH,
                                          .device = places[place]),
                                  NULL));
        for (int i = 0; i < COUNT; i++) {
            assert_true(numbers[i] == (float)(12 * i));
        }
    }
}

static gb_status subtract_bins(void *user, const void *results, uint64_t first, uint64_t count)
{
    (void)first;
    for (size_t value = 0; value < 256; value++) {
        ((uint32_t *)user)[value] -= ((const uint32_t *)results)[value];
        count -= ((const uint32_t *)results)[value];
    }
    return count == 0 ? GB_OK : gb_fail(GB_ERROR_MISMATCH, "the bins miss the batch's count");
}

static void a_plan_sums_up_each_batch(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_pipeline *pipeline = new_pipeline(1);
    assert_ok(gb_pipeline_add(pipeline, "histogram", gb_range_auto(),
                              GB_ARGS(gb_arg_items(), gb_arg_summary(1024))));
    const uint8_t *bytes = (const uint8_t *)new_items(COUNT);
    uint32_t bins[256] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        bins[bytes[i]]++;
    }
    gb_flow_desc *flow = GB_DESC(gb_flow_desc, .input = bytes, .item_count = COUNT,
                                 .sink = subtract_bins, .user = bins, .batch_items = BATCH);
    assert_ok(gb_pipeline_run(pipeline, flow, NULL));
    assert_all_bytes(bins, 0, sizeof bins);

    flow->output = bins;
    assert_fails(gb_pipeline_run(pipeline, flow, NULL), GB_ERROR_INVALID_ARGUMENT, "to a `sink`");
    assert_fails(gb_pipeline_add(pipeline, "sum", gb_range_auto(),
                                 GB_ARGS(gb_arg_items(), gb_arg_summary(4))),
                 GB_ERROR_INVALID_ARGUMENT, "no stage can follow");
}

static void a_pipeline_with_no_input_works_from_the_index(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_pipeline *pipeline = new_pipeline(0);
    assert_fails(gb_pipeline_add_kernel(pipeline, kernel_of(KERNEL_NUMBER), gb_range_1d(1),
                                        GB_ARGS(gb_arg_items(), gb_arg_batch_first())),
                 GB_ERROR_INVALID_ARGUMENT, "has no input");
    assert_ok(gb_pipeline_add_kernel(pipeline, kernel_of(KERNEL_NUMBER), gb_range_1d(1),
                                     GB_ARGS(gb_arg_results(4), gb_arg_batch_first())));
    uint32_t numbers[COUNT];
    assert_ok(gb_pipeline_run(pipeline,
                              GB_DESC(gb_flow_desc, .item_count = COUNT, .output = numbers), NULL));
    assert_same_bytes(numbers, numbers_from(0, COUNT), sizeof numbers);
}

/* The order of the batches shows in the digest. */
static gb_status digest(const gb_call *call)
{
    const uint32_t *items = call->args[0].data;
    uint32_t *total = call->args[1].data;
    for (uint64_t i = 0; call->begin[0] == 0 && i < call->size[0]; i++) {
        *total = *total * 31 + items[i];
    }
    return GB_OK;
}

static void batches_write_a_shared_buffer_in_order(void **state)
{
    (void)state;
    add_gpu("sim", NULL);
    sim_device *gpu = start_with_gpu(NULL, "");
    assert_ok(gb_kernel_prepare(
        register_function("digest", "const uint *items, uint *total", digest, NULL), NULL));
    gb_buffer *total = new_buffer(4);
    gb_pipeline *pipeline = new_pipeline(4);
    assert_ok(gb_pipeline_add(pipeline, "digest", gb_range_1d(1),
                              GB_ARGS(gb_arg_items(), gb_arg_buffer(total))));
    const gb_flow_desc *flow = GB_DESC(gb_flow_desc, .input = new_items(COUNT), .item_count = COUNT,
                                       .batch_items = BATCH, .device = "sim");
    assert_ok(gb_pipeline_run(pipeline, flow, NULL));
    uint32_t wanted = 0;
    for (size_t i = 0; i < COUNT; i++) {
        wanted = wanted * 31 + item_at(i);
    }
    assert_holds(total, &wanted);
    assert_true(sim_count(gpu, SIM_LAUNCHES_RUN) > 0);

    void *address = NULL;
    assert_ok(gb_buffer_map(total, GB_READ, &address));
    assert_fails(gb_pipeline_run(pipeline,
                                 GB_DESC(gb_flow_desc, .input = flow->input, .item_count = COUNT),
                                 NULL),
                 GB_ERROR_BUSY, "this thread has mapped");
    assert_ok(gb_buffer_unmap(total));
}

static void changing_items_in_place_leaves_the_input_alone(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_pipeline *pipeline = new_pipeline(4);
    assert_ok(gb_pipeline_add_kernel(pipeline, kernel_of(KERNEL_BLEND), gb_range_1d(1),
                                     GB_ARGS(gb_arg_items(), gb_arg_items(), gb_arg_u32(5))));
    uint32_t *wanted = new_items(COUNT);
    blend_arrays(wanted, wanted, COUNT, 5);
    const uint32_t *items = new_items(COUNT);
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        /* An output may start anywhere. */
        char *output = (char *)new_scratch(sizeof(uint32_t) * COUNT + 1) + 1;
        assert_ok(gb_pipeline_run(pipeline,
                                  GB_DESC(gb_flow_desc, .input = items, .item_count = COUNT,
                                          .output = output, .device = places[i / 2],
                                          .timeout_ns = i % 2 * PATIENCE_NS),
                                  NULL));
        assert_same_bytes(output, wanted, sizeof(uint32_t) * COUNT);
        assert_same_bytes(items, new_items(COUNT), sizeof(uint32_t) * COUNT);
    }
}

static gb_status do_nothing(const gb_call *call)
{
    (void)call;
    return GB_OK;
}

static void an_index_that_outgrows_its_parameter_fails_the_run(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    register_function("narrow", "uchar first", do_nothing, NULL);
    gb_pipeline *pipeline = new_pipeline(0);
    assert_ok(gb_pipeline_add(pipeline, "narrow", gb_range_1d(1), GB_ARGS(gb_arg_batch_first())));
    gb_flow_report report = {.struct_size = sizeof report};
    assert_fails(gb_pipeline_run(pipeline,
                                 GB_DESC(gb_flow_desc, .item_count = COUNT, .batch_items = 100),
                                 &report),
                 GB_ERROR_LIMIT, "(`first`) of 'narrow': 300 does not fit");
    assert_int_equal(report.items_delivered, 300);
    assert_int_equal(report.failed_stage, 0);
}

static void a_stage_that_is_refused_changes_nothing(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_pipeline *pipeline = new_chain();
    const gb_arg items = gb_arg_items();
    const struct {
        gb_arg first, second;
        const char *words;
    } cases[] = {{gb_arg_results(4), items, "parameter is const"},
                 {items, gb_arg_results(0), "0 bytes"},
                 {items, gb_arg_results(12), "not a multiple of the 8"},
                 {gb_arg_earlier_items(2), gb_arg_results(8), "only 1 results before it"},
                 {items, gb_arg_batch_count(), "needs an integer parameter"},
                 {items, gb_arg_f32(1), "expected a buffer, got a value"},
                 {items, gb_arg_buffer(NULL), "the buffer is NULL"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(gb_pipeline_add(pipeline, "widen", gb_range_1d(1),
                                     GB_ARGS(cases[i].first, cases[i].second)),
                     GB_ERROR_INVALID_ARGUMENT, cases[i].words);
    }
    register_function("pair", "uint *a, uint *b", do_nothing, NULL);
    const gb_arg two[] = {gb_arg_results(4), gb_arg_results(4)};
    assert_fails(gb_pipeline_add(pipeline, "pair", gb_range_1d(1), two, 2),
                 GB_ERROR_INVALID_ARGUMENT, "one buffer of results");
    assert_fails(gb_pipeline_add(pipeline, "pair", gb_range_1d(1), two, 1),
                 GB_ERROR_INVALID_ARGUMENT, "takes 2 arguments");
    assert_fails(gb_pipeline_add(pipeline, "pair", gb_range_1d(0), GB_ARGS(items, two[0])),
                 GB_ERROR_INVALID_ARGUMENT, "cannot be empty");
    assert_fails(gb_pipeline_add(pipeline, "pair", gb_range_auto(), GB_ARGS(items, two[0])),
                 GB_ERROR_INVALID_ARGUMENT, "its own range");
    assert_fails(gb_pipeline_add(pipeline, "pair", gb_range_1d(1),
                                 GB_ARGS(items, gb_arg_results(UINT64_MAX))),
                 GB_ERROR_LIMIT, "overflow");
    assert_fails(gb_pipeline_add(pipeline, "absent", gb_range_1d(1), NULL, 0), GB_ERROR_NOT_FOUND,
                 "absent");
    assert_fails(gb_run(runtime, "pair", gb_range_1d(1), two, 2), GB_ERROR_INVALID_ARGUMENT,
                 "only a pipeline's stage");
    assert_ok(run_stream(pipeline, &(stream){.length = COUNT}, (gb_flow_desc){0}));

    for (int i = 2; i < GB_MAX_STAGES; i++) {
        assert_ok(gb_pipeline_add(pipeline, "pair", gb_range_1d(1), GB_ARGS(items, two[0])));
    }
    assert_fails(gb_pipeline_add(pipeline, "pair", gb_range_1d(1), GB_ARGS(items, two[0])),
                 GB_ERROR_LIMIT, "64 stages");
}

static gb_status never_asked(void *user, void *items, uint64_t capacity, uint64_t *count)
{
    (void)user;
    memset(items, 0, capacity);
    *count = 0;
    return gb_fail(GB_ERROR_MISMATCH, "the source was asked");
}

static void a_bad_flow_is_refused_before_anything_is_touched(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_pipeline *pipeline = new_chain();
    char *array = new_scratch(1024);
    const struct {
        gb_flow_desc flow;
        const char *words;
    } cases[] = {
        {{.input = array, .source = never_asked}, "not both"},
        {{.item_count = 1}, "no `input` and no `source`"},
        {{.source = never_asked, .output = array}, "needs an `item_count`"},
        {{.input = array, .item_count = 8, .output = array}, "overlaps"},
        {{.input = array + 8, .item_count = 8, .output = array}, "overlaps"},
        {{.input = array, .item_count = UINT64_MAX / 2}, "larger than memory"},
        {{.source = never_asked, .batch_items = 1024, .memory_bytes = 12287}, "needs 12288 bytes"},
        {{.source = never_asked, .flags = GB_LAUNCH_NO_BLOCK}, "only GB_LAUNCH_FALLBACK"},
        {{.source = never_asked, .flags = GB_LAUNCH_TRANSACTIONAL}, "cannot be transactional"},
        {{.source = never_asked, .retry = GB_DESC(gb_retry_rule, .flags = 64)}, "gb_retry_rule"},
        {{.device = "cuda:x"}, "cuda:x"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gb_flow_desc flow = cases[i].flow;
        flow.struct_size = sizeof flow;
        assert_fails(gb_pipeline_run(pipeline, &flow, NULL), GB_ERROR_INVALID_ARGUMENT,
                     cases[i].words);
    }
    assert_all_bytes(array, 0, 1024);
    assert_fails(gb_pipeline_run(pipeline, GB_DESC(gb_flow_desc, .device = "gpu"), NULL),
                 GB_ERROR_NO_DEVICE, "gpu");
    assert_fails(gb_pipeline_run(
                     pipeline,
                     GB_DESC(gb_flow_desc, .source = never_asked, .batch_items = UINT64_MAX), NULL),
                 GB_ERROR_LIMIT, "larger than memory");
    assert_fails(gb_pipeline_run(new_pipeline(4), GB_DESC(gb_flow_desc, .flags = 0), NULL),
                 GB_ERROR_INVALID_ARGUMENT, "no stages");
    assert_fails(gb_pipeline_run(pipeline, NULL, NULL), GB_ERROR_INVALID_ARGUMENT, "`flow`");
    assert_fails(gb_pipeline_run(NULL, NULL, NULL), GB_ERROR_INVALID_ARGUMENT, "`pipeline`");
    assert_ok(gb_pipeline_release(NULL));
}

int test_stages(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_stage_gets_its_range_its_count_its_values_and_shared_buffers),
        TEST(built_ins_are_stages_and_can_reach_earlier_items),
        TEST(a_plan_sums_up_each_batch),
        TEST(a_pipeline_with_no_input_works_from_the_index),
        TEST(batches_write_a_shared_buffer_in_order),
        TEST(changing_items_in_place_leaves_the_input_alone),
        TEST(an_index_that_outgrows_its_parameter_fails_the_run),
        TEST(a_stage_that_is_refused_changes_nothing),
        TEST(a_bad_flow_is_refused_before_anything_is_touched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
