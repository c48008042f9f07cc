/* With a threshold in the policy, work that has a choice keeps off a busy device. */
#include "share/load/fixture.h"

#include <string.h>

enum { WORDS = 4096, BYTES = 4 * WORDS };

/* Both GPUs would get work in turn, but for load. */
static void start_with_first_gpu_busy(const char *threshold)
{
    set_use(0, 0, 90);
    start_metered("");
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, "placement.strategy", "round-robin"));
    assert_ok(gb_policy_set(policy, "sharing.busy_threshold", threshold));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
    load_of("sim:0");
    load_of("sim:1");
}

static unsigned launches_on_first_gpu(const char *selector)
{
    unsigned count = 0;
    for (int i = 0; i < 6; i++) {
        count += strcmp(ran_on(start_number(selector, new_buffer(64), 0)), "sim:0") == 0;
    }
    return count;
}

static void a_busy_device_gets_only_work_that_has_no_other(void **state)
{
    (void)state;
    start_with_first_gpu_busy("50%");
    assert_int_equal(launches_on_first_gpu(NULL), 0);
    assert_int_equal(launches_on_first_gpu("sim"), 0);
    assert_int_equal(launches_on_first_gpu("sim:0"), 6);

    set_use(1, 0, 90);
    read_again("sim:1");
    assert_int_equal(launches_on_first_gpu("sim"), 3);

    set_use(0, 0, 10);
    read_again("sim:0");
    assert_int_equal(launches_on_first_gpu("sim"), 6);
}

static void by_default_placement_ignores_load(void **state)
{
    (void)state;
    start_with_first_gpu_busy("auto");
    assert_int_equal(load_of("sim:0").state, GB_LOAD_STATE_BUSY);
    assert_int_equal(launches_on_first_gpu("sim"), 3);
}

static void unknown_load_is_not_avoided(void **state)
{
    (void)state;
    nvml->cards[0].is_divided = true;
    start_with_first_gpu_busy("50%");
    assert_int_equal(load_of("sim:0").state, GB_LOAD_STATE_UNKNOWN);
    assert_int_equal(launches_on_first_gpu("sim"), 3);
}

static void an_explanation_says_that_a_device_is_busy(void **state)
{
    (void)state;
    start_with_first_gpu_busy("50%");
    gb_explanation *explanation = NULL;
    assert_ok(gb_launch_explain(
        kernel_of(KERNEL_NUMBER), GB_DESC(gb_launch_desc, .range = gb_range_1d(16)),
        GB_ARGS(gb_arg_buffer(new_buffer(64)), gb_arg_u32(0)), &explanation));
    gb_verdict_info last = {.struct_size = sizeof last};
    assert_ok(gb_explanation_get_verdict(explanation, 0, 2, &last));
    assert_ptr_equal(last.device, device_of("sim:0"));
    assert_int_equal(last.verdict, GB_VERDICT_BUSY);
    assert_contains(last.reason, "other programs are using 90% of it");
    gb_explanation_destroy(explanation);
}

static void assert_all_went_to_second_gpu(void)
{
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_int_equal(sim_count(gpus[0], SIM_LAUNCHES_RUN), 0);
    assert_true(sim_count(gpus[1], SIM_LAUNCHES_RUN) > 0);
    sim_reset_counters(gpus[1]);
}

static void plans_sequences_and_pipelines_keep_off_it_too(void **state)
{
    (void)state;
    start_with_first_gpu_busy("50%");
    for (int i = 0; i < 2; i++) {
        assert_ok(run_on("sim", kernel_named("sum/u32"), (gb_range){0},
                         GB_ARGS(gb_arg_buffer(new_buffer(BYTES)), gb_arg_buffer(new_buffer(8)))));
    }
    assert_all_went_to_second_gpu();

    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_NUMBER), gb_range_1d(16),
                              GB_ARGS(gb_arg_buffer(new_buffer(64)), gb_arg_u32(0))));
    for (int i = 0; i < 2; i++) {
        assert_ok(gb_sequence_replay(sequence, GB_DESC(gb_launch_desc, .device = "sim"), NULL));
        assert_all_went_to_second_gpu();
    }

    gb_pipeline *pipeline = NULL;
    assert_ok(gb_pipeline_create(runtime, 4, &pipeline));
    assert_ok(gb_pipeline_add_kernel(pipeline, kernel_of(KERNEL_NUMBER), gb_range_1d(1),
                                     GB_ARGS(gb_arg_items(), gb_arg_u32(0))));
    assert_ok(
        gb_pipeline_run(pipeline,
                        GB_DESC(gb_flow_desc, .input = new_scratch(BYTES), .item_count = WORDS,
                                .batch_items = WORDS / 16, .device = "sim"),
                        NULL));
    assert_all_went_to_second_gpu();
}

static void split(const gb_split_desc *desc)
{
    assert_ok(gb_launch_split(kernel_of(KERNEL_NUMBER),
                              GB_DESC(gb_launch_desc, .range = gb_range_1d(WORDS), .device = "sim"),
                              desc, GB_ARGS(gb_arg_buffer(new_buffer(BYTES)), gb_arg_u32(0)),
                              NULL));
}

static void a_split_uses_it_only_for_a_fixed_share(void **state)
{
    (void)state;
    start_with_first_gpu_busy("50%");
    split(GB_DESC(gb_split_desc, GB_DIVISIONS({.param = "numbers"})));
    assert_all_went_to_second_gpu();
    split(GB_DESC(gb_split_desc, GB_DIVISIONS({.param = "numbers"}),
                  GB_SHARES({"sim:0", 1}, {"sim:1", 1})));
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_int_equal(sim_count(gpus[0], SIM_LAUNCHES_RUN), 1);
}

/* A simulated device cannot host a ring, so the refusal names each in the order of trying. */
static bool ring_tries_first_gpu_first(void)
{
    gb_ring *ring = NULL;
    assert_true(gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "idler", .device = "sim"),
                               &ring) != GB_OK);
    assert_contains(gb_last_error(), "sim:0");
    assert_contains(gb_last_error(), "sim:1");
    return strstr(gb_last_error(), "sim:0") < strstr(gb_last_error(), "sim:1");
}

static void a_ring_tries_it_last(void **state)
{
    (void)state;
    start_with_first_gpu_busy("50%");
    assert_ok(gb_actor_type_register(runtime,
                                     GB_DESC(gb_actor_type_desc, .id = "idler",
                                             .source = "void poke(gb_context *cx, int *self) {}")));
    assert_false(ring_tries_first_gpu_first());
    set_sharing("busy_threshold", "95%");
    assert_true(ring_tries_first_gpu_first());
}

int run_placement_tests(void)
{
    const struct CMUnitTest tests[] = {
        LOAD_TEST(a_busy_device_gets_only_work_that_has_no_other),
        LOAD_TEST(by_default_placement_ignores_load),
        LOAD_TEST(unknown_load_is_not_avoided),
        LOAD_TEST(an_explanation_says_that_a_device_is_busy),
        LOAD_TEST(plans_sequences_and_pipelines_keep_off_it_too),
        LOAD_TEST(a_split_uses_it_only_for_a_fixed_share),
        LOAD_TEST(a_ring_tries_it_last),
    };
    return cmocka_run_group_tests_name("placement", tests, NULL, NULL);
}
