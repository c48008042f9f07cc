/* Sequences: their results, with the backend's recordings where it makes any. */
#include "conformance/conformance.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = 1009, BYTES = 4 * WORDS, REPLAYS = 6 };

/* Measured times must not cut a replay's launches apart while `is_steady`. */
static void set_policy(bool is_steady)
{
    const char *path = getenv("GPUBRIDGE_POLICY");
    gb_policy *policy = NULL;
    assert_ok(path != NULL ? gb_policy_load(path, &policy) : gb_policy_create(&policy));
    if (is_steady) {
        assert_ok(gb_policy_set(policy, "placement.window", "60s"));
        assert_ok(gb_policy_set(policy, "sharing.slice", "10s"));
        assert_ok(gb_policy_set(policy, "recovery.checkpoint_interval", "86400s"));
    }
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
}

static void replay_here(gb_sequence *sequence, uint32_t flags)
{
    assert_ok(gb_sequence_replay(sequence, GB_DESC(gb_launch_desc, .device = here, .flags = flags),
                                 NULL));
}

static void assert_recorded_where_possible(gb_sequence *sequence, uint64_t launches)
{
    gb_sequence_stats stats = {.struct_size = sizeof stats};
    assert_ok(gb_sequence_get_stats(sequence, &stats));
    assert_int_equal(stats.launches, launches);
    const bool records =
        tested.kind != GB_DEVICE_CPU && !is_remote && strcmp(tested.backend, "opencl") != 0;
    assert_int_equal(stats.recorded_launches > 0, records);
}

/* Three chains go side by side, and then each reads the next. */
static void replays_give_what_their_launches_would(void **state)
{
    (void)state;
    enum { CHAINS = 3, LAUNCHES = 12 };
    uint32_t *wanted[CHAINS];
    gb_buffer *buffers[CHAINS];
    size_t sources[LAUNCHES];
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    for (size_t i = 0; i < CHAINS; i++) {
        buffers[i] = new_buffer_of(wanted[i] = new_random(BYTES, i), BYTES);
    }
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        sources[i] = (i + i / CHAINS % 2) % CHAINS;
        assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_BLEND), gb_range_1d(WORDS),
                                  GB_ARGS(gb_arg_buffer(buffers[sources[i]]),
                                          gb_arg_buffer(buffers[i % CHAINS]), gb_arg_u32(i))));
    }
    for (uint32_t round = 0; round < 2 * REPLAYS; round++) {
        replay_here(sequence, round < REPLAYS ? GB_LAUNCH_WAIT : 0);
        for (uint32_t i = 0; i < LAUNCHES; i++) {
            blend_arrays(wanted[sources[i]], wanted[i % CHAINS], WORDS, i);
        }
        if (round == REPLAYS) {
            assert_ok(gb_buffer_write(buffers[0], 0, wanted[0] = numbers_from(7, WORDS), BYTES));
        }
    }
    assert_recorded_where_possible(sequence, (uint64_t)2 * REPLAYS * LAUNCHES);
    gb_sequence_release(sequence);
    for (size_t i = 0; i < CHAINS; i++) {
        assert_holds(buffers[i], wanted[i]);
    }
}

extern const char conformance_tally_source[];

static gb_status tally(const gb_call *call)
{
    uint8_t *seen = call->args[0].data;
    uint32_t *sum = call->args[1].data;
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        sum[i] += ++seen[i];
    }
    return GB_OK;
}

/* Its scratch ends in part of a word, and it adds to each byte of that before passing it on. */
static gb_status record_tally(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    gb_buffer *scratch = NULL;
    const gb_status status = gb_plan_scratch(plan, range->global[0], &scratch);
    return status != GB_OK
               ? status
               : gb_plan_launch(plan, user, *range, GB_ARGS(gb_arg_buffer(scratch), args[0]));
}

void register_tallies(void)
{
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(
            gb_kernel_desc, .id = "tally",
            GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = tally),
                        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_PORTABLE,
                                .code = conformance_tally_source))),
        NULL));
    assert_ok(gb_kernel_register(runtime,
                                 GB_DESC(gb_kernel_desc, .id = "tallies", .signature = "uint *sum",
                                         .plan = record_tally, .user = kernel_named("tally")),
                                 NULL));
}

static void a_plans_scratch_is_zeros_at_each_replay(void **state)
{
    (void)state;
    enum { SIZE = 1027 };
    register_tallies();
    gb_kernel *plan = kernel_named("tallies");
    uint32_t *wanted = new_scratch(sizeof *wanted * SIZE);
    gb_buffer *sum = new_buffer(sizeof *wanted * SIZE);
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(gb_sequence_add(sequence, plan, gb_range_1d(SIZE), GB_ARGS(gb_arg_buffer(sum))));
    for (uint32_t round = 0; round < REPLAYS; round++) {
        replay_here(sequence, GB_LAUNCH_WAIT);
    }
    assert_recorded_where_possible(sequence, is_remote ? REPLAYS : 2 * REPLAYS);
    gb_sequence_release(sequence);
    for (size_t i = 0; i < SIZE; i++) {
        wanted[i] = REPLAYS;
    }
    assert_holds(sum, wanted);
}

static void built_ins_can_be_replayed(void **state)
{
    (void)state;
    float *ones = new_scratch(BYTES);
    for (size_t i = 0; i < WORDS; i++) {
        ones[i] = 1;
    }
    const gb_arg x = gb_arg_buffer(new_buffer_of(ones, BYTES));
    const gb_arg y = gb_arg_buffer(new_buffer(BYTES));
    gb_buffer *total = new_buffer(sizeof(float));
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(gb_sequence_add(sequence, kernel_named("saxpy"), gb_range_auto(),
                              GB_ARGS(gb_arg_f32(2), x, y)));
    assert_ok(gb_sequence_add(sequence, kernel_named("sum"), gb_range_auto(),
                              GB_ARGS(y, gb_arg_buffer(total))));
    for (uint32_t round = 1; round <= REPLAYS; round++) {
        const float wanted = (float)(2 * round * WORDS);
        replay_here(sequence, 0);
        assert_holds(total, &wanted);
    }
    gb_sequence_release(sequence);
}

static int steady(void **state)
{
    (void)state;
    set_policy(true);
    return 0;
}

static int restore(void **state)
{
    (void)state;
    set_policy(false);
    return 0;
}

int run_sequence_tests(void)
{
    const struct CMUnitTest tests[] = {TEST(replays_give_what_their_launches_would),
                                       TEST(a_plans_scratch_is_zeros_at_each_replay),
                                       TEST(built_ins_can_be_replayed)};
    return cmocka_run_group_tests_name("sequences", tests, steady, restore);
}
