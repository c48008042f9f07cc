/* Every way to run work, on a remote device, and what placement makes of one. */
#include "schedule/remote/fixture.h"

#include <math.h>

#define MS UINT64_C(1000000)

enum { MANY = 1 << 24 };

static unsigned plan_calls;

/* The numbers from `first`, or from 7, by way of a private step. */
static gb_status count_up(void *step, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    (void)range;
    plan_calls++;
    return gb_plan_launch(plan, step, gb_range_1d(args[0].size_bytes / 4),
                          GB_ARGS(args[0], gb_arg_is_given(args[1]) ? args[1] : gb_arg_u32(7)));
}

static gb_kernel *register_count_up(gb_runtime *owner)
{
    const gb_variant_desc variant = test_variant(KERNEL_NUMBER, GB_VARIANT_C_FUNCTION);
    gb_kernel *step = NULL;
    gb_kernel *plan = NULL;
    assert_ok(gb_kernel_register(owner,
                                 GB_DESC(gb_kernel_desc, .id = "step", .flags = GB_KERNEL_PRIVATE,
                                         .signature = test_kernels[KERNEL_NUMBER].signature,
                                         GB_VARIANTS(&variant)),
                                 &step));
    assert_ok(
        gb_kernel_register(owner,
                           GB_DESC(gb_kernel_desc, .id = "count-up", .plan = count_up,
                                   .signature = "uint *numbers, optional uint first", .user = step),
                           &plan));
    return plan;
}

static void a_plan_goes_whole_with_its_arguments_as_they_were_given(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    register_count_up(site.runtime);
    gb_kernel *plan = register_count_up(runtime);
    gb_buffer *buffer = new_buffer(BYTES);
    plan_calls = 0;
    assert_ok(
        run_on("cluster", plan, gb_range_auto(), GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(3))));
    assert_int_equal(machine->latest.omitted_args | machine->latest.overwritten_args, 0);
    assert_numbered(buffer, 3);
    assert_ok(run_on("cluster", plan, gb_range_auto(), GB_ARGS(gb_arg_output(buffer))));
    assert_string_equal(machine->latest_id, "count-up");
    assert_int_equal(machine->latest.omitted_args, 2);
    assert_int_equal(machine->latest.overwritten_args, 1);
    assert_int_equal(machine->launches, 2);
    assert_int_equal(plan_calls, 2); /* both on the machine */
    bury(machine);
    assert_numbered(buffer, 7);
}

static void a_local_size_is_passed_on_only_if_the_launch_gave_one(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    gb_buffer *buffer = new_buffer(BYTES);
    assert_ok(finish(start_number("cluster", buffer, 1)));
    assert_all_bytes(machine->latest.local, 0, sizeof machine->latest.local);
    gb_range range = gb_range_1d(WORDS);
    range.local[0] = 10;
    assert_ok(run_on("cluster", kernel_of(KERNEL_NUMBER), range,
                     GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(1))));
    assert_int_equal(machine->latest.local[0], 10);
}

static void the_built_ins_pass_the_selftest(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("memory: {force_staging: true}", 1);
    assert_ok(gb_kernel_prepare(kernel_named("sgemm"), "cluster"));
    assert_int_equal(machine->loads, 1);
    assert_ok(gb_device_selftest(device_of("cluster")));
    assert_int_equal(machine->loads, 8);
}

/* For `sum` over MANY zeros, which have to be copied nowhere. */
static gb_verdict_info verdict_on(const char *selector, gb_buffer *numbers)
{
    gb_explanation *explanation = NULL;
    assert_ok(gb_launch_explain(kernel_named("sum"), NULL,
                                GB_ARGS(gb_arg_buffer(numbers), gb_arg_buffer(new_buffer(4))),
                                &explanation));
    gb_verdict_info info = {.struct_size = sizeof info};
    for (size_t i = 0; info.device != device_of(selector); i++) {
        assert_ok(gb_explanation_get_verdict(explanation, 0, i, &info));
    }
    gb_explanation_destroy(explanation);
    return info;
}

static void placement_counts_speed_latency_link_and_the_backlog_of_others(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    assert_ok(gb_kernel_prepare(kernel_named("sum"), NULL));
    const double speed = info_of(device_of("cpu")).score.speed;
    gb_buffer *zeros = new_buffer(4 * (uint64_t)MANY);
    announce(machine, .speed = speed / 2, .latency_ns = 10000);
    assert_int_equal(verdict_on("cpu", zeros).verdict, GB_VERDICT_CHOSEN);
    announce(machine, .speed = speed * 8);
    assert_true(fabs(info_of(device_of("cluster")).score.speed - speed * 8) < 1e-6);
    assert_int_equal(verdict_on("cluster", zeros).verdict, GB_VERDICT_CHOSEN);

    announce(machine, .backlog = 2, .backlog_ns = 900 * MS);
    assert_int_equal(verdict_on("cluster", zeros).queue_ns, 900 * MS);
    assert_int_equal(verdict_on("cpu", zeros).verdict, GB_VERDICT_CHOSEN);
    announce(machine, .backlog = 100);
    assert_int_equal(verdict_on("cpu", zeros).verdict, GB_VERDICT_CHOSEN);
    announce(machine, .latency_ns = 100 * MS);
    assert_true(verdict_on("cluster", zeros).run_ns >= 100 * MS);
    assert_int_equal(verdict_on("cpu", zeros).verdict, GB_VERDICT_CHOSEN);

    announce(machine, .latency_ns = 10000, .link_bytes_per_second = BYTES);
    assert_in_range(verdict_on("cluster", new_buffer_of(numbers_from(0, WORDS), BYTES)).copy_ns,
                    1000 * MS, 1001 * MS);
    assert_string_equal(ran_on(start_on(NULL, kernel_named("sum"), gb_range_auto(),
                                        GB_ARGS(gb_arg_buffer(new_view(zeros, 0, MANY / 2)),
                                                gb_arg_buffer(new_buffer(4))))),
                        "cluster:0");
}

static void a_plan_that_the_better_device_lacks_runs_here(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    announce(machine, .speed = 1e6, .latency_ns = 1);
    gb_kernel *plan = register_count_up(runtime);
    gb_buffer *buffer = new_buffer(BYTES);
    for (int i = 0; i < 2; i++) {
        assert_string_equal(
            ran_on(start_on(NULL, plan, gb_range_auto(), GB_ARGS(gb_arg_output(buffer)))), "cpu:0");
        assert_fails(gb_kernel_prepare(plan, "cluster"), GB_ERROR_NOT_FOUND, "count-up");
    }
    assert_fails(run_on("cluster", plan, gb_range_auto(), GB_ARGS(gb_arg_output(buffer))),
                 GB_ERROR_NOT_FOUND, "count-up");
    assert_numbered(buffer, 7);
}

static void a_clients_launch_is_never_passed_on(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    announce(machine, .speed = 1e6, .latency_ns = 1);
    gb_kernel *sum = kernel_named("sum");
    assert_ok(gb_kernel_prepare(sum, NULL));
    const gb_arg args[] = {gb_arg_buffer(new_buffer(MIB)), gb_arg_buffer(new_buffer(4))};
    assert_int_equal(verdict_on("cluster", args[0].as.buffer).verdict, GB_VERDICT_CHOSEN);
    gb_event *event = NULL;
    assert_ok(gb_launch_for_client(sum, NULL, args, COUNT_OF(args), &event));
    assert_string_equal(ran_on(event), "cpu:0");
    assert_false(gb_kernel_is_by_id(sum));
    assert_ok(site.host->offer_kernel(site.host, GB_DESC(gb_kernel_offer, .id = "theirs")));
    assert_true(gb_kernel_is_by_id(kernel_named("theirs")));
    assert_fails(gb_launch_for_client(kernel_named("theirs"),
                                      GB_DESC(gb_launch_desc, .range = gb_range_1d(1)), NULL, 0,
                                      NULL),
                 GB_ERROR_NO_DEVICE, "theirs");
}

static atomic_int failures_left;

static gb_status spoil_and_fail(const gb_call *call)
{
    *(uint32_t *)call->args[0].data += 1;
    return failures_left-- > 0 ? gb_fail(GB_ERROR_TRANSIENT, "not this time") : GB_OK;
}

static void a_failure_is_retried_and_a_transaction_rolls_back(void **state)
{
    (void)state;
    start_cluster("{retry: {backoff: 0s}, log: {level: error}}", 1);
    const gb_kernel_desc *desc =
        GB_DESC(gb_kernel_desc, .id = "flaky", .signature = "uint *count",
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION,
                                    .function = spoil_and_fail)));
    assert_ok(gb_kernel_register(site.runtime, desc, NULL));
    assert_ok(gb_kernel_register(runtime, desc, NULL));
    gb_buffer *count = new_buffer_of(&(uint32_t){10}, 4);
    gb_launch_desc launch = {.struct_size = sizeof launch,
                             .flags = GB_LAUNCH_WAIT,
                             .device = "cluster",
                             .range = gb_range_1d(1)};
    failures_left = 1;
    assert_ok(gb_launch(kernel_named("flaky"), &launch, GB_ARGS(gb_arg_buffer(count)), NULL));
    failures_left = 100;
    launch.flags |= GB_LAUNCH_TRANSACTIONAL;
    assert_fails(gb_launch(kernel_named("flaky"), &launch, GB_ARGS(gb_arg_buffer(count)), NULL),
                 GB_ERROR_TRANSIENT, "not this time");
    assert_int_equal(*(uint32_t *)contents_of(count), 11);
}

static void a_sequence_replays_there_and_then_here(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    register_count_up(site.runtime);
    gb_buffer *sevens = new_buffer(BYTES);
    gb_buffer *mixed = new_buffer(BYTES);
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(gb_sequence_add(sequence, register_count_up(runtime), gb_range_auto(),
                              GB_ARGS(gb_arg_output(sevens))));
    assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_BLEND), gb_range_1d(WORDS),
                              GB_ARGS(gb_arg_buffer(sevens), gb_arg_buffer(mixed), gb_arg_u32(1))));
    uint32_t wanted[WORDS] = {0};
    for (int i = 0; i < 4; i++) {
        if (i == 3) {
            bury(machine);
        }
        assert_ok(gb_sequence_replay(sequence,
                                     GB_DESC(gb_launch_desc, .device = "cluster",
                                             .flags = GB_LAUNCH_WAIT | GB_LAUNCH_FALLBACK),
                                     NULL));
        blend_arrays(numbers_from(7, WORDS), wanted, WORDS, 1);
    }
    assert_int_equal(machine->launches, 6);
    assert_holds(mixed, wanted);
}

static void a_pipeline_deals_its_batches_to_machines(void **state)
{
    (void)state;
    enum { ITEMS = 100000 };
    far_machine *machines = start_cluster("", 2);
    gb_pipeline *pipeline = NULL;
    assert_ok(gb_pipeline_create(runtime, 4, &pipeline));
    assert_ok(gb_pipeline_add_kernel(pipeline, kernel_of(KERNEL_BLEND), gb_range_1d(1),
                                     GB_ARGS(gb_arg_items(), gb_arg_items(), gb_arg_u32(0))));
    assert_ok(gb_pipeline_add(pipeline, "sort/u32", gb_range_auto(),
                              GB_ARGS(gb_arg_items(), gb_arg_results(4))));
    uint32_t *output = new_scratch(ITEMS * sizeof *output);
    assert_ok(gb_pipeline_run(pipeline,
                              GB_DESC(gb_flow_desc, .input = numbers_from(0, ITEMS),
                                      .item_count = ITEMS, .output = output, .device = "cluster"),
                              NULL));
    for (uint32_t i = 0; i < ITEMS; i++) {
        assert_int_equal(output[i], 4 * i);
    }
    assert_true(machines[0].launches + machines[1].launches >= 2);
}

static void a_split_launch_is_not_cut_for_a_machine(void **state)
{
    (void)state;
    far_machine *machines = start_cluster("", 2);
    gb_buffer *buffer = new_buffer(BYTES);
    assert_ok(
        gb_launch_split(kernel_of(KERNEL_NUMBER),
                        GB_DESC(gb_launch_desc, .device = "cluster", .range = gb_range_1d(WORDS)),
                        GB_DESC(gb_split_desc, GB_DIVISIONS({.param = "numbers"})),
                        GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(1)), NULL));
    assert_numbered(buffer, 1);
    assert_int_equal(machines[0].launches + machines[1].launches, 1);
}

static uint64_t warming_kernels(gb_device *device)
{
    gb_keep_warm_info info = {.struct_size = sizeof info};
    assert_ok(gb_keep_warm_get_info(device, &info));
    return info.kernels;
}

static void keeping_warm_asks_for_vector_add_and_lets_a_machine_drain(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    gb_device *device = device_of("cluster");
    assert_ok(gb_keep_warm_start(
        device, GB_DESC(gb_keep_warm_desc, .memory_bytes = MIB, .interval_ns = 10 * MS)));
    await(warming_kernels(device) != 0);
    announce(machine, .presence = GB_PRESENCE_DRAINING);
    await(machine->closes == 1);
    assert_string_equal(machine->latest_id, "vector-add");
}

static void a_ring_never_goes_to_a_machine(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    assert_ok(gb_actor_type_register(
        runtime, GB_DESC(gb_actor_type_desc, .id = "idle",
                         .source = "void poke(gb_context *cx, int *self, const int *message) {}")));
    gb_ring *ring = NULL;
    assert_fails(
        gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "idle", .device = "cluster"), &ring),
        GB_ERROR_UNSUPPORTED, "host no rings");
    assert_int_equal(machine->opens, 0);
}

static void a_machine_has_no_native_handles_and_is_never_staged(void **state)
{
    (void)state;
    start_cluster("memory: {force_staging: true}", 1);
    gb_buffer *from = new_buffer(BYTES);
    gb_buffer *to = new_buffer(BYTES);
    assert_ok(finish(start_number("cpu", from, 1)));
    assert_string_equal(ran_on(start_blend("cluster", from, to, 5)), "cluster:0");
    gb_native_buffer native = {.struct_size = sizeof native};
    assert_fails(gb_buffer_acquire_native(to, device_of("cluster"), GB_READ, NULL, &native),
                 GB_ERROR_UNSUPPORTED, "another machine");
    assert_numbered(to, 6);
}

int run_running_tests(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_plan_goes_whole_with_its_arguments_as_they_were_given),
        CLUSTER_TEST(a_local_size_is_passed_on_only_if_the_launch_gave_one),
        CLUSTER_TEST(the_built_ins_pass_the_selftest),
        CLUSTER_TEST(placement_counts_speed_latency_link_and_the_backlog_of_others),
        CLUSTER_TEST(a_plan_that_the_better_device_lacks_runs_here),
        CLUSTER_TEST(a_clients_launch_is_never_passed_on),
        CLUSTER_TEST(a_failure_is_retried_and_a_transaction_rolls_back),
        CLUSTER_TEST(a_sequence_replays_there_and_then_here),
        CLUSTER_TEST(a_pipeline_deals_its_batches_to_machines),
        CLUSTER_TEST(a_split_launch_is_not_cut_for_a_machine),
        CLUSTER_TEST(keeping_warm_asks_for_vector_add_and_lets_a_machine_drain),
        CLUSTER_TEST(a_ring_never_goes_to_a_machine),
        CLUSTER_TEST(a_machine_has_no_native_handles_and_is_never_staged),
    };
    return cmocka_run_group_tests_name("running", tests, NULL, NULL);
}
