/* However a transaction ends, its event, its buffers and the work behind it agree. */
#include "fixture.h"

#include <sched.h>
#include <stdatomic.h>

static void work_behind_a_cancelled_launch_sees_the_old_bytes(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        sim_device *gpu = start_with_gpu(NULL, recoveries[i]);
        const tracked a = new_tracked_on("sim", WORDS, 1);
        const tracked b = new_tracked(WORDS, 2);
        const uint64_t count = hold_launches(gpu);
        gb_event *event = try_blend(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), a.buffer);
        gb_event *behind[] = {blend_on("sim", a, b, 3), blend_on("cpu", a, b, 4),
                              blend_with(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), b, a, 5)};
        cancel_too_late(gpu, count, event);
        for (size_t k = 0; k < COUNT_OF(behind); k++) {
            assert_ok(finish(behind[k]));
        }
        assert_holds(a.buffer, a.wanted);
        assert_holds(b.buffer, b.wanted);
        stop_machine();
    }
}

static void the_old_bytes_are_those_of_work_that_was_still_queued(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked a = new_tracked(WORDS, 1);
    hold_launches(gpu);
    blend_on("sim", a, a, 2);
    gb_event *event = try_blend(failing_kernel(), all_or_nothing("sim"), a.buffer);
    sim_release(gpu, SIM_LAUNCH);
    assert_fails(finish(event), GB_ERROR_KERNEL, REFUSAL);
    assert_holds(a.buffer, a.wanted);
}

static void a_launch_that_is_cancelled_before_its_turn_costs_nothing(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked a = new_tracked(WORDS, 1);
    const uint64_t count = hold_launches(gpu);
    blend_on("sim", a, a, 2);
    cancel_too_late(gpu, count,
                    try_blend(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), a.buffer));
    assert_int_equal(sim_count(gpu, SIM_LAUNCHES_RUN), 1);
    assert_int_equal(snapshotted_on("sim"), 0);
    assert_holds(a.buffer, a.wanted);
}

static void a_timeout_rolls_back(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked a = new_tracked_on("sim", WORDS, 1);
    gb_launch_desc desc = all_or_nothing("sim");
    desc.timeout_ns = 5000000;
    hold_launches(gpu);
    assert_fails(finish(try_blend(kernel_of(KERNEL_BLEND), desc, a.buffer)), GB_ERROR_TIMEOUT,
                 "timeout");
    sim_release(gpu, SIM_LAUNCH);
    assert_holds(a.buffer, a.wanted);
}

static void bytes_that_held_an_error_hold_it_until_a_commit(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked all = new_tracked_on("sim", 2 * WORDS, 1);
    gb_buffer *bad = new_view(all.buffer, BYTES, BYTES);
    assert_status(finish(start_failure("sim", bad, bad)), GB_ERROR_KERNEL);
    gb_launch_desc desc = all_or_nothing("sim");
    desc.range = gb_range_1d(2 * WORDS);
    const gb_arg args[] = {gb_arg_output(all.buffer), gb_arg_u32(7)};

    /* The first step succeeds, and so clears the error for a while. */
    gb_sequence *sequence = NULL;
    gb_event *event = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_NUMBER), desc.range, args, 2));
    assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_BLEND), gb_range_1d(WORDS),
                              GB_ARGS(gb_arg_buffer(bad), gb_arg_buffer(bad), gb_arg_u32(0))));
    sim_fail(gpu, SIM_SUBMIT, GB_ERROR_KERNEL, 1, 1);
    const gb_launch_desc replay = all_or_nothing("sim");
    assert_ok(gb_sequence_replay(sequence, &replay, &event));
    assert_fails(finish(event), GB_ERROR_KERNEL, SIM_FAULT);
    assert_fails(read_all(bad), GB_ERROR_DEPENDENCY, REFUSAL);
    assert_holds(new_view(all.buffer, 0, BYTES), all.wanted);

    assert_ok(gb_launch(kernel_of(KERNEL_NUMBER), &desc, args, 2, NULL));
    assert_numbered(all.buffer, 7);
}

static void an_error_in_an_input_fails_it_and_spreads_no_further(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    const tracked bad = new_tracked(WORDS, 1);
    const tracked a = new_tracked_on("sim", WORDS, 2);
    const tracked unwanted = {a.buffer, new_scratch(BYTES)};
    const uint64_t count = hold_launches(gpu);
    gb_event *producer = blend_on("sim", bad, bad, 1);
    gb_event *event = blend_with(kernel_of(KERNEL_BLEND), all_or_nothing("sim"), bad, unwanted, 1);
    cancel_too_late(gpu, count, producer);
    assert_fails(finish(event), GB_ERROR_DEPENDENCY, "cancelled");
    assert_holds(a.buffer, a.wanted);
}

static void the_cpu_gives_back_wrapped_memory_at_any_alignment(void **state)
{
    (void)state;
    assert_ok(try_start("recovery: {journal_limit: 0}"));
    for (size_t offset = 0; offset < 4; offset++) {
        char *memory = (char *)new_random(3 * BYTES + 4, offset) + offset;
        gb_buffer *wrap = new_wrap(memory, 3 * BYTES, GB_READ_WRITE);
        gb_launch_desc desc = all_or_nothing("cpu");
        desc.flags |= GB_LAUNCH_WAIT;
        desc.range = gb_range_1d(WORDS);
        const gb_arg part = gb_arg_buffer(offset < 2 ? new_view(wrap, BYTES, BYTES) : wrap);
        assert_fails(gb_launch(new_faulty_blend(GB_ERROR_KERNEL, 1), &desc,
                               GB_ARGS(part, part, gb_arg_u32(1)), NULL),
                     GB_ERROR_KERNEL, REFUSAL);
        assert_ok(give_up(wrap));
        assert_same_bytes(memory, (char *)new_random(3 * BYTES + 4, offset) + offset, 3 * BYTES);
    }
    assert_int_equal(snapshotted_on("cpu"), (1 + 1 + 3 + 3) * BYTES);
}

typedef struct turnstile {
    atomic_uint_fast64_t items;
    atomic_bool is_open;
} turnstile;

static gb_status blend_and_wait(const gb_call *call)
{
    turnstile *gate = call->user;
    const gb_status status = test_kernels[KERNEL_BLEND].function(call);
    gate->items += call->end[0] - call->begin[0];
    while (!gate->is_open) {
        sched_yield();
    }
    return status;
}

/* Whole, it runs on to a successful end. In slices, it stops with only some bytes changed. */
static void a_cancel_during_a_kernel_on_the_cpu_rolls_back(void **state)
{
    (void)state;
    enum { MANY = 64 * 1024 };
    static turnstile gate;
    for (int is_sliced = 0; is_sliced < 2; is_sliced++) {
        assert_ok(try_start(is_sliced ? "sharing: {preempt: always, slice: 10us}"
                                      : "sharing: {preempt: never}"));
        gate.items = 0;
        gate.is_open = false;
        uint32_t *memory = new_random(4 * MANY, 1);
        gb_buffer *wrap = new_wrap(memory, 4 * MANY, GB_READ_WRITE);
        gb_launch_desc desc = all_or_nothing("cpu");
        desc.flags |= GB_LAUNCH_NO_BLOCK;
        gb_event *event = try_blend(
            register_function("slow", test_kernels[KERNEL_BLEND].signature, blend_and_wait, &gate),
            desc, wrap);
        while (gate.items == 0 && gb_event_poll(event) == GB_NOT_READY) {
            sched_yield();
        }
        const gb_status status = gb_event_cancel(event);
        gate.is_open = true;
        assert_ok(status);
        assert_ok(give_up(wrap));
        assert_int_equal(gate.items < MANY, is_sliced);
        assert_same_bytes(memory, new_random(4 * MANY, 1), 4 * MANY);
        stop_machine();
    }
}

static void a_launch_that_has_run_some_slices_on_a_device_rolls_back(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(
        &(sim_desc){.card = {.compute_units = 1, .lanes_per_unit = 1}, .items_per_second = 1000000},
        "sharing: {preempt: always, slice: 10us}");
    const tracked a = new_tracked_on("sim", 16 * WORDS, 1);
    sim_reset_counters(gpu);
    assert_ok(finish(blend_on("sim", a, a, 2)));
    const uint64_t slices = sim_count(gpu, SIM_LAUNCHES_RUN);
    sim_reset_counters(gpu);
    blend_and_cancel(gpu, a.buffer);
    assert_in_range(sim_count(gpu, SIM_LAUNCHES_RUN), 1, slices / 2);
    assert_holds(a.buffer, a.wanted);
}

static void a_cancel_that_races_the_end_agrees_with_the_bytes(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    const tracked a = new_tracked(WORDS, 1);
    for (uint32_t i = 0; i < 200; i++) {
        gb_launch_desc desc = all_or_nothing(i % 3 != 0 ? "sim" : "cpu");
        desc.flags |= GB_LAUNCH_NO_BLOCK;
        gb_event *event = try_blend(kernel_of(KERNEL_BLEND), desc, a.buffer);
        (void)gb_event_wait(event, (uint64_t)i * 500);
        const bool is_cancelled = gb_event_cancel(event) == GB_OK;
        assert_status(finish(event), is_cancelled ? GB_ERROR_CANCELLED : GB_OK);
        blend_arrays(a.wanted, a.wanted, is_cancelled ? 0 : WORDS, 1);
    }
    assert_holds(a.buffer, a.wanted);
}

int run_outcome_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(work_behind_a_cancelled_launch_sees_the_old_bytes),
        TEST(the_old_bytes_are_those_of_work_that_was_still_queued),
        TEST(a_launch_that_is_cancelled_before_its_turn_costs_nothing),
        TEST(a_timeout_rolls_back),
        TEST(bytes_that_held_an_error_hold_it_until_a_commit),
        TEST(an_error_in_an_input_fails_it_and_spreads_no_further),
        TEST(the_cpu_gives_back_wrapped_memory_at_any_alignment),
        TEST(a_cancel_during_a_kernel_on_the_cpu_rolls_back),
        TEST(a_launch_that_has_run_some_slices_on_a_device_rolls_back),
        TEST(a_cancel_that_races_the_end_agrees_with_the_bytes),
    };
    return cmocka_run_group_tests_name("outcomes", tests, NULL, NULL);
}
