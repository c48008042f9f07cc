/* The spans of a launch: what they say, whose children they are, and what the launch waited for. */
#include "observe/trace/fixture.h"

#include <string.h>

static const gb_launch_desc on_gpu = {.device = "sim:0"};

static uint64_t length_ns(const gb_span *span)
{
    return span->end_unix_ns - span->start_unix_ns;
}

static void a_launch_hands_its_context_to_its_compile_and_copies(void **state)
{
    (void)state;
    add_gpu("sim", NULL);
    assert_ok(try_start("tenants: [{name: lab}]"));
    gb_buffer *source = new_buffer_of(new_random(BYTES, 1), BYTES);
    keep_spans((gb_trace_desc){0});
    gb_trace_context *lent = new_context(1);
    blend_as((gb_launch_desc){.flags = GB_LAUNCH_NO_BLOCK,
                              .device = "sim:0",
                              .tenant = "lab",
                              .priority = GB_PRIORITY_HIGH,
                              .trace = lent},
             source, new_buffer(BYTES));
    memset(lent, 0xff, sizeof *lent);
    collect_spans();

    assert_spans_are_sound();
    const gb_span *compile = the_span(GB_SPAN_COMPILE, "blend", 1);
    const gb_span *upload = the_span(GB_SPAN_COPY, "upload", 1);
    const gb_span *queue = the_span(GB_SPAN_QUEUE, "blend", 1);
    const gb_span *kernel = the_span(GB_SPAN_KERNEL, "blend", 1);
    const gb_span *const all[] = {compile, upload, the_span(GB_SPAN_COPY, "zero", 1), queue,
                                  kernel};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_child_of(all[i], new_context(1));
        assert_ptr_equal(all[i]->device, device_of("sim:0"));
        assert_string_equal(all[i]->tenant, all[i] != compile ? "lab" : "");
        assert_int_equal(all[i]->priority, all[i] != compile ? GB_PRIORITY_HIGH : 0);
    }
    assert_int_equal(upload->size_bytes, BYTES);
    assert_int_equal(kernel->size_bytes, 2 * BYTES);
    assert_int_equal(kernel->items, WORDS);
    assert_true(queue->waits.compile_ns >= length_ns(compile) && length_ns(compile) != 0);
    assert_true(queue->waits.copy_ns >= length_ns(upload) && length_ns(upload) != 0);
    assert_int_equal(queue->waits.earlier_work_ns + queue->waits.memory_ns + queue->waits.retry_ns,
                     0);
}

static void a_read_is_traced_with_its_download(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    assert_ok(finish(start_number("sim:0", buffer, 1)));
    keep_spans((gb_trace_desc){0});
    assert_numbered(buffer, 1);
    collect_spans();
    assert_int_equal(span_count, 2);
    assert_ptr_equal(the_span(GB_SPAN_COPY, "download", 0)->device, device_of("sim:0"));
    assert_int_equal(the_span(GB_SPAN_COPY, "read", 0)->size_bytes, BYTES);
    assert_child_of(&spans[0], &(gb_trace_context){0});
}

/* The link takes 1 ms for each batch, and no time for its bytes. */
static void copies_last_what_the_device_says_if_it_has_a_clock(void **state)
{
    (void)state;
    const struct {
        sim_desc desc;
        size_t size_bytes;
        uint64_t least_ns; /* 0: on the host's clock */
        bool has_no_new_queue;
    } cases[] = {{{.staged = false}, BYTES, 1000000, false},
                 {{.staged = true}, BYTES, 1000000, false},
                 {{.staged = true}, 4 * MIB + BYTES, 2000000, false},
                 {{.lacks = GB_CAP_TIMESTAMPS}, BYTES, 0, false},
                 {{.staged = false}, BYTES, 0, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sim_desc desc = cases[i].desc;
        desc.paced = true;
        desc.link_latency_ns = 1000000;
        desc.items_per_second = desc.card.link_bytes_per_second = UINT64_C(1) << 60;
        sim_device *gpu = start_with_gpu(&desc, "");
        gb_buffer *buffer = new_buffer(cases[i].size_bytes);
        assert_ok(finish(start_number("sim:0", buffer, 1)));
        assert_numbered(buffer, 1); /* so that there is a queue, which is not timed */
        assert_ok(finish(start_number("sim:0", buffer, 2)));
        keep_spans((gb_trace_desc){0});
        if (cases[i].has_no_new_queue) {
            sim_fail(gpu, SIM_CREATE_QUEUE, GB_ERROR_DRIVER, 0, 1);
        }
        assert_numbered(buffer, 2);
        collect_spans();
        const gb_span *download = the_span(GB_SPAN_COPY, "download", 0);
        assert_int_equal(download->clock, cases[i].least_ns != 0 ? GB_CLOCK_DEVICE : GB_CLOCK_HOST);
        assert_in_range(length_ns(download), cases[i].least_ns,
                        cases[i].least_ns == 1000000 ? 1000001 : PATIENCE_NS);
        assert_true(download->end_unix_ns <= the_span(GB_SPAN_COPY, "read", 0)->start_unix_ns);
        stop_machine();
    }
}

static void a_launch_behind_another_waits_for_earlier_work(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *first = new_buffer(BYTES);
    keep_spans((gb_trace_desc){0});
    sim_hold(gpu, SIM_LAUNCH);
    start_number("sim:0", first, 1);
    start_blend("cpu", first, new_buffer(BYTES), 1);
    sim_release(gpu, SIM_LAUNCH);
    collect_spans();
    assert_int_equal(the_span(GB_SPAN_QUEUE, NULL, 1)->waits.earlier_work_ns, 0);
    const gb_span *queue = the_span(GB_SPAN_QUEUE, NULL, 2);
    assert_int_not_equal(queue->waits.earlier_work_ns, 0);
    assert_true(queue->start_unix_ns + queue->waits.earlier_work_ns >=
                the_span(GB_SPAN_KERNEL, NULL, 1)->end_unix_ns);
    assert_int_equal(the_span(GB_SPAN_KERNEL, NULL, 2)->clock, GB_CLOCK_HOST);
}

static void a_launch_with_no_room_waits_for_memory(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "tenants: [{name: lab, memory_quota: 4KiB}]");
    keep_spans((gb_trace_desc){0});
    sim_hold(gpu, SIM_LAUNCH);
    for (uint32_t i = 0; i < 2; i++) {
        assert_ok(gb_launch(kernel_of(KERNEL_NUMBER),
                            GB_DESC(gb_launch_desc, .device = "sim:0", .tenant = "lab",
                                    .range = gb_range_1d(WORDS)),
                            GB_ARGS(gb_arg_output(new_buffer(BYTES)), gb_arg_u32(i)), NULL));
        assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, 1));
    }
    for (gb_span_waits waits = {0}; waits.memory_ns == 0;) {
        assert_ok(gb_trace_stop(runtime)); /* which shows how far each has come */
        waits = the_span(GB_SPAN_QUEUE, NULL, 2)->waits;
        keep_spans((gb_trace_desc){0});
    }
    sim_release(gpu, SIM_LAUNCH);
    collect_spans();
    assert_int_equal(the_span(GB_SPAN_QUEUE, NULL, 1)->waits.memory_ns, 0);
    assert_int_not_equal(the_span(GB_SPAN_QUEUE, NULL, 2)->waits.memory_ns, 0);
    assert_spans_are_sound();
}

static void each_attempt_has_spans_of_its_own(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "log: {level: off}");
    keep_spans((gb_trace_desc){0});
    sim_fail(gpu, SIM_LAUNCH, GB_ERROR_TRANSIENT, 0, 1);
    assert_ok(finish(start_number("sim:0", new_buffer(BYTES), 1)));
    collect_spans();
    assert_int_equal(span_count, 4);
    for (uint32_t i = 0; i < 4; i++) {
        assert_int_equal(spans[i].kind, i % 2 == 0 ? GB_SPAN_QUEUE : GB_SPAN_KERNEL);
        assert_int_equal(spans[i].attempt, 1 + i / 2);
        assert_status(spans[i].status, i == 1 ? GB_ERROR_TRANSIENT : GB_OK);
    }
    assert_int_equal(spans[2].start_unix_ns, spans[1].end_unix_ns);
    assert_int_not_equal(spans[2].waits.retry_ns, 0);
}

static void a_launch_that_never_runs_has_its_failure_on_its_queue(void **state)
{
    (void)state;
    start_ready("log: {level: off}");
    gb_buffer *spoilt = new_buffer(BYTES);
    keep_spans((gb_trace_desc){0});
    start_failure("cpu", new_buffer(BYTES), spoilt);
    start_blend("cpu", spoilt, new_buffer(BYTES), 1);
    collect_spans();
    assert_status(the_span(GB_SPAN_QUEUE, NULL, 1)->status, GB_OK);
    assert_status(the_span(GB_SPAN_KERNEL, NULL, 0)->status, GB_ERROR_KERNEL);
    assert_status(the_span(GB_SPAN_QUEUE, NULL, 2)->status, GB_ERROR_DEPENDENCY);
    assert_spans_are_sound();
}

static void stopping_shows_the_launches_that_have_not_finished(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    assert_ok(finish(start_number("sim:0", buffer, 1)));
    keep_spans((gb_trace_desc){0});
    sim_hold(gpu, SIM_LAUNCH);
    start_number("sim:0", buffer, 1); /* its buffer is there, so this thread sends it */
    start_blend("cpu", buffer, new_buffer(BYTES), 1);
    assert_ok(gb_trace_stop(runtime));
    assert_status(the_span(GB_SPAN_KERNEL, "number", 1)->status, GB_NOT_READY);
    const gb_span *queue = the_span(GB_SPAN_QUEUE, "blend", 2);
    assert_status(queue->status, GB_NOT_READY);
    assert_int_equal(queue->waits.earlier_work_ns, length_ns(queue));
    sim_release(gpu, SIM_LAUNCH);
    collect_spans();
    assert_int_equal(span_count, 3);
}

/* Each of the launches takes 1 ms, and all but the first two gather behind those. */
static void flood(const sim_desc *desc, const char *policy, uint32_t flags, size_t count)
{
    sim_device *gpu = start_with_gpu(desc, policy);
    gb_buffer *source = new_buffer(BYTES);
    gb_buffer *target = new_buffer(BYTES);
    assert_ok(finish(blend_as(on_gpu, source, target)));
    keep_spans((gb_trace_desc){.flags = flags});
    sim_hold(gpu, SIM_LAUNCH);
    for (size_t i = 0; i < count; i++) {
        blend_as(on_gpu, source, target);
    }
    sim_release(gpu, SIM_LAUNCH);
    collect_spans();
    assert_spans_are_sound();
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 0), count);
    for (uint64_t launch = 2; launch <= count; launch++) {
        assert_true(the_span(GB_SPAN_KERNEL, NULL, launch)->start_unix_ns >=
                    the_span(GB_SPAN_KERNEL, NULL, launch - 1)->end_unix_ns);
    }
}

#define PACED .paced = true, .items_per_second = WORDS * UINT64_C(2000), .launch_latency_ns = 500000

static void isolated_launches_last_just_what_the_device_says(void **state)
{
    (void)state;
    const char *const policies[] = {"", "sharing: {preempt: always, slice: 10s}"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        flood(&(sim_desc){PACED}, policies[i], GB_TRACE_ISOLATE, 5);
        /* The device's time for the first includes its being held. */
        for (uint64_t launch = 2; launch <= 5; launch++) {
            assert_int_equal(the_span(GB_SPAN_KERNEL, NULL, launch)->clock, GB_CLOCK_DEVICE);
            assert_int_equal(length_ns(the_span(GB_SPAN_KERNEL, NULL, launch)), 1000000);
        }
        stop_machine();
    }
}

static void launches_of_one_batch_share_its_time_and_say_so(void **state)
{
    (void)state;
    flood(&(sim_desc){PACED}, "placement: {window: 1h}", 0, 6);
    uint64_t total_ns = 0;
    for (uint64_t launch = 3; launch <= 6; launch++) {
        assert_int_equal(the_span(GB_SPAN_KERNEL, NULL, launch)->clock, GB_CLOCK_BATCH);
        total_ns += length_ns(the_span(GB_SPAN_KERNEL, NULL, launch));
    }
    assert_int_equal(total_ns, 4000000);
}

static void without_good_timestamps_times_are_estimates(void **state)
{
    (void)state;
    /* The second claims hours for each launch. */
    const sim_desc descs[] = {{.lacks = GB_CAP_TIMESTAMPS},
                              {.launch_latency_ns = 100 * PATIENCE_NS}};
    for (size_t i = 0; i < COUNT_OF(descs); i++) {
        flood(&descs[i], "", GB_TRACE_ISOLATE, 3);
        assert_int_equal(the_span(GB_SPAN_KERNEL, NULL, 3)->clock, GB_CLOCK_ESTIMATE);
        stop_machine();
    }
}

static void a_timed_queue_that_cannot_be_had_fails_no_launch(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "log: {level: off}");
    gb_buffer *buffer = new_buffer(BYTES);
    keep_spans((gb_trace_desc){0});
    sim_fail(gpu, SIM_CREATE_QUEUE, GB_ERROR_DRIVER, 0, 1);
    assert_ok(finish(start_number("sim:0", buffer, 1)));
    collect_spans();
    assert_int_equal(sim_faults_at(gpu, SIM_CREATE_QUEUE), 1);
    assert_int_equal(the_span(GB_SPAN_KERNEL, NULL, 1)->clock, GB_CLOCK_ESTIMATE);
    assert_numbered(buffer, 1);
}

static void a_launch_that_takes_turns_has_its_slices_inside_its_kernel(void **state)
{
    (void)state;
    const char *const devices[] = {"cpu", "sim:0"};
    start_with_gpu(&(sim_desc){.card = {.compute_units = 1, .lanes_per_unit = 4096}},
                   "sharing: {preempt: always, slice: 10us}");
    for (uint64_t i = 0; i < COUNT_OF(devices); i++) {
        keep_spans((gb_trace_desc){0});
        assert_ok(finish(start_number(devices[i], new_buffer(MIB), 1)));
        assert_ok(gb_trace_stop(runtime));
        const gb_span *kernel = the_span(GB_SPAN_KERNEL, NULL, i + 1);
        assert_true(count_spans(GB_SPAN_SLICE, "number", i + 1) > 1);
        for (const gb_span *span = spans; span != spans + span_count; span++) {
            assert_true(span->kind != GB_SPAN_SLICE ||
                        (span->start_unix_ns >= kernel->start_unix_ns &&
                         span->end_unix_ns <= kernel->end_unix_ns));
        }
    }
}

static void assert_all_are_children(const gb_trace_context *context, size_t kernels)
{
    assert_ok(gb_trace_stop(runtime));
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 0), kernels);
    for (size_t i = 0; i < span_count; i++) {
        assert_child_of(&spans[i], context);
    }
}

static void splits_sequences_and_pipelines_take_a_context(void **state)
{
    (void)state;
    const gb_trace_desc contexts_only = {.flags = GB_TRACE_CONTEXTS_ONLY};
    start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    gb_launch_desc desc = {.struct_size = sizeof desc,
                           .flags = GB_LAUNCH_WAIT,
                           .range = gb_range_1d(WORDS),
                           .trace = new_context(1)};
    keep_spans(contexts_only);
    assert_ok(gb_launch_split(kernel_of(KERNEL_NUMBER), &desc,
                              GB_DESC(gb_split_desc, GB_DIVISIONS({.param = "numbers"}),
                                      GB_SHARES({"sim", 1}, {"cpu", 1})),
                              GB_ARGS(gb_arg_output(buffer), gb_arg_u32(1)), NULL));
    assert_all_are_children(desc.trace, 2);
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 1), 2);

    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    for (uint32_t i = 0; i < 3; i++) {
        assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_NUMBER), gb_range_1d(WORDS),
                                  GB_ARGS(gb_arg_output(buffer), gb_arg_u32(i))));
    }
    desc.range = gb_range_auto();
    desc.device = "sim:0";
    desc.trace = new_context(2);
    keep_spans(contexts_only);
    for (int i = 0; i < 4; i++) { /* the later ones are recordings */
        assert_ok(gb_sequence_replay(sequence, &desc, NULL));
    }
    assert_all_are_children(desc.trace, 12);

    gb_pipeline *pipeline = NULL;
    assert_ok(gb_pipeline_create(runtime, 4, &pipeline));
    assert_ok(gb_pipeline_add_kernel(pipeline, kernel_of(KERNEL_BLEND), gb_range_1d(1),
                                     GB_ARGS(gb_arg_items(), gb_arg_items(), gb_arg_u32(1))));
    keep_spans(contexts_only);
    assert_ok(gb_pipeline_run(pipeline,
                              GB_DESC(gb_flow_desc, .input = new_random(BYTES, 1),
                                      .output = new_scratch(BYTES), .item_count = WORDS,
                                      .batch_items = WORDS / 2, .device = "sim:0",
                                      .trace = new_context(3)),
                              NULL));
    assert_all_are_children(new_context(3), 2);
    assert_int_equal(count_spans(GB_SPAN_COPY, "upload", 0), 2);
    assert_int_equal(count_spans(GB_SPAN_COPY, "download", 0), 2);
}

static void a_context_decides_for_itself_and_the_rate_for_the_rest(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_trace_context *unsampled = new_context(1);
    unsampled->flags = 0xfe;
    gb_buffer *source = new_buffer_of(new_random(BYTES, 1), BYTES);
    keep_spans((gb_trace_desc){0});
    blend_as((gb_launch_desc){.device = "sim:0", .trace = unsampled}, source, new_buffer(BYTES));
    collect_spans();
    assert_int_equal(span_count, 0);
    run_idle(1, &(gb_trace_context){0});
    assert_ok(gb_trace_stop(runtime));
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 0), 1);

    keep_spans((gb_trace_desc){.sample_rate = 0.25});
    run_idle(100, new_context(2));
    collect_spans();
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 0), 100);
    run_idle(4000, NULL);
    collect_spans();
    /* Nine standard deviations each way. */
    assert_in_range(count_spans(GB_SPAN_KERNEL, NULL, 0) - 100, 750, 1250);
    assert_int_equal(count_spans(GB_SPAN_QUEUE, NULL, 0), count_spans(GB_SPAN_KERNEL, NULL, 0));
    assert_spans_are_sound();
}

int run_launch_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_launch_hands_its_context_to_its_compile_and_copies),
        TEST(a_read_is_traced_with_its_download),
        TEST(copies_last_what_the_device_says_if_it_has_a_clock),
        TEST(a_launch_behind_another_waits_for_earlier_work),
        TEST(a_launch_with_no_room_waits_for_memory),
        TEST(each_attempt_has_spans_of_its_own),
        TEST(a_launch_that_never_runs_has_its_failure_on_its_queue),
        TEST(stopping_shows_the_launches_that_have_not_finished),
        TEST(isolated_launches_last_just_what_the_device_says),
        TEST(launches_of_one_batch_share_its_time_and_say_so),
        TEST(without_good_timestamps_times_are_estimates),
        TEST(a_timed_queue_that_cannot_be_had_fails_no_launch),
        TEST(a_launch_that_takes_turns_has_its_slices_inside_its_kernel),
        TEST(splits_sequences_and_pipelines_take_a_context),
        TEST(a_context_decides_for_itself_and_the_rate_for_the_rest)};
    return cmocka_run_group_tests_name("launches", tests, NULL, NULL);
}
