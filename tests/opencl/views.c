/* How buffers reach kernels: cached sub-buffers, and the shifted form. */
#include "opencl/spy.h"

#include <string.h>

extern const char awkward_source[];

/* A multiple of any device's alignment for sub-buffers. */
enum { PAGE_WORDS = 1024, PAGE_BYTES = 4 * PAGE_WORDS };

/* `blend` from one part of `block` to another; offsets and counts are in words. */
static const gb_command *blend(const gb_memory *block, uint64_t from, uint64_t from_count,
                               uint64_t to, uint64_t count, uint32_t k)
{
    launch *made = new_scratch(sizeof *made);
    launch_begin(made, kernel_get(KERNEL_BLEND), groups_of_64(count));
    launch_buffer(made, block, 4 * from, 4 * from_count);
    launch_buffer(made, block, 4 * to, 4 * count);
    launch_value(made, &k);
    return &made->command;
}

/* Runs such a launch, and checks all of `words`, which mirrors the block. */
static void check_blend(queue *on, const gb_memory *block, uint32_t *words, uint64_t from,
                        uint64_t from_count, uint64_t to, uint64_t count)
{
    run(on, COMMANDS(blend(block, from, from_count, to, count, 9)));
    for (uint64_t i = 0; i < count; i++) {
        words[to + i] = blend_of(words[to + i], words[from + i], 9);
    }
    assert_same_bytes(get(block, block->size_bytes), words, block->size_bytes);
}

static void a_repeated_launch_costs_one_driver_call_and_a_batch_one_event(void **state)
{
    (void)state;
    const gb_memory *block = new_filled(new_scratch(2 * PAGE_BYTES), 2 * PAGE_BYTES);
    queue *on = new_queue(GB_QUEUE_COMPUTE);
    const gb_command *same = blend(block, 0, 64, PAGE_WORDS, 64, 1);
    const gb_command *other_value = blend(block, 0, 64, PAGE_WORDS, 64, 2);
    run(on, COMMANDS(same));

    spy = (spy_state){0};
    run(on, COMMANDS(same, same, other_value));
    assert_int_equal(spy.calls[CALL_LAUNCH], 3);
    assert_int_equal(spy.calls[CALL_SET_ARG], 1);
    assert_int_equal(spy.calls[CALL_CREATE_SUB_BUFFER], 0);
    assert_int_equal(spy.calls[CALL_BUILD], 0);
    assert_int_equal(spy.events_made, 1);
    const uint32_t *words = get(block, 2 * PAGE_BYTES);
    assert_int_equal(words[PAGE_WORDS], ((1 * 3 + 1) * 3 + 1) * 3 + 2);
}

static void more_views_than_the_cache_holds_can_be_in_flight(void **state)
{
    (void)state;
    enum { VIEWS = 1000, BYTES = VIEWS * PAGE_BYTES };
    const gb_memory *block = new_filled(new_scratch(BYTES), BYTES);
    const int held_before = spy_buffers_held;
    const gb_command **commands = new_scratch(VIEWS * sizeof *commands);
    for (uint32_t i = 0; i < VIEWS; i++) {
        commands[i] = blend(block, i * PAGE_WORDS, 1, i * PAGE_WORDS, 1, i);
    }
    queue *on = new_queue(GB_QUEUE_COMPUTE);
    submit(on, commands, VIEWS);
    run(on, commands, VIEWS);
    const uint32_t *words = get(block, BYTES);
    for (uint32_t i = 0; i < VIEWS; i++) {
        assert_int_equal(words[i * PAGE_WORDS], blend_of(i, i, i));
    }
    assert_in_range(spy_buffers_held - held_before, 1, VIEWS / 2);
}

static void a_freed_block_takes_its_sub_buffers_and_arguments_with_it(void **state)
{
    (void)state;
    queue *on = new_queue(GB_QUEUE_COMPUTE);
    const int held_before = spy_buffers_held;
    for (uint64_t round = 0; round < 8; round++) {
        gb_memory block = {.kind = GB_MEMORY_DEVICE, .size_bytes = 2 * PAGE_BYTES};
        assert_ok(backend->allocate(device->device, &block));
        uint32_t *words = new_random(block.size_bytes, round);
        put(&block, words, block.size_bytes);
        check_blend(on, &block, words, 0, 64, PAGE_WORDS, 64);
        check_blend(on, &block, words, 1, 64, PAGE_WORDS, 64);
        backend->free(device->device, &block);
        assert_int_equal(spy_buffers_held, held_before);
    }
}

static void sub_buffers_of_one_launch_never_overlap_where_one_is_written(void **state)
{
    (void)state;
    uint32_t *words = new_random(2 * PAGE_BYTES, 1);
    const gb_memory *block = new_filled(words, 2 * PAGE_BYTES);
    queue *on = new_queue(GB_QUEUE_COMPUTE);
    check_blend(on, block, words, 0, 2 * PAGE_WORDS, PAGE_WORDS, 100);
    assert_int_equal(spy.calls[CALL_CREATE_SUB_BUFFER], 0);
    check_blend(on, block, words, PAGE_WORDS, 100, PAGE_WORDS, 100);
    assert_int_equal(spy.calls[CALL_CREATE_SUB_BUFFER], 1);
    check_blend(on, block, words, 0, PAGE_WORDS, PAGE_WORDS, 100); /* they only touch */
    assert_int_equal(spy.calls[CALL_CREATE_SUB_BUFFER], 2);
}

static kernel *build_awkward(test_kernel_index index, const char *options)
{
    kernel *made = new_scratch(sizeof *made);
    kernel_describe(made, index);
    made->variant.code = awkward_source;
    made->variant.code_bytes = strlen(awkward_source);
    made->variant.options = options;
    assert_ok(kernel_build(made));
    return made;
}

/* Enough groups that threads which shared one `local` array would show it. */
enum { REVERSED_WORDS = 8192 * FIXED_LOCAL };

static gb_status reverse_groups(const kernel *what, uint64_t offset_words)
{
    const uint64_t size_bytes = 4 * (REVERSED_WORDS + offset_words);
    const uint32_t *words = new_random(size_bytes, offset_words);
    const gb_memory *target = new_memory(GB_MEMORY_DEVICE, size_bytes + PAGE_BYTES);
    launch made;
    launch_begin(&made, what, (gb_range){{REVERSED_WORDS, 1, 1}, {FIXED_LOCAL, 1, 1}, 1});
    launch_buffer(&made, new_filled(words, size_bytes), 4 * offset_words, 4 * REVERSED_WORDS);
    launch_buffer(&made, target, 8 * offset_words, 4 * REVERSED_WORDS);

    queue *on = new_queue(GB_QUEUE_COMPUTE);
    const gb_command *command = &made.command;
    size_t accepted = 0;
    GBI_TRY(try_submit(on, (gb_batch){.commands = &command, .command_count = 1}, &accepted));
    drain(on);
    const uint32_t *results = get(target, target->size_bytes);
    for (uint64_t i = 0; i < REVERSED_WORDS; i++) {
        assert_int_equal(results[2 * offset_words + i], fixed_at(words + offset_words, i));
    }
    return GB_OK;
}

static void local_variables_stay_with_their_group_at_any_offset(void **state)
{
    (void)state;
    const kernel *what = build_awkward(KERNEL_FIXED, "-DDECOYS -DFACTOR=5");
    spy = (spy_state){0};
    assert_ok(reverse_groups(what, 1));
    assert_ok(reverse_groups(what, 7));
    assert_int_equal(spy.calls[CALL_BUILD], 1);
    backend->unload(device->device, what->loaded.kernel);
}

static void local_variables_that_the_driver_does_not_count_stay_with_their_group(void **state)
{
    (void)state;
    spy.omits_local_memory = true;
    const kernel *what = build_awkward(KERNEL_FIXED, "-DDECOYS -DFACTOR=5");
    assert_int_equal(what->loaded.local_memory_bytes, 0);
    assert_ok(reverse_groups(what, 1));
    assert_false(spy.has_seen_wrapper);
    backend->unload(device->device, what->loaded.kernel);
}

static void a_driver_that_counts_local_variables_is_believed_over_the_text(void **state)
{
    (void)state;
    const kernel *counted = build_awkward(KERNEL_FIXED, "-DDECOYS -DFACTOR=5");
    backend->unload(device->device, counted->loaded.kernel);
    if (counted->loaded.local_memory_bytes == 0) {
        skip();
    }
    const kernel *what = build_awkward(KERNEL_FIXED, "-DONLY_TALK_OF_LOCAL_VARIABLES -DFACTOR=5");
    assert_ok(reverse_groups(what, 1));
    backend->unload(device->device, what->loaded.kernel);
}

static void local_variables_behind_a_macro_need_aligned_buffers(void **state)
{
    (void)state;
    const kernel *what = build_awkward(KERNEL_FIXED, "-DLOCAL_VARIABLES_IN_A_MACRO -DFACTOR=5");
    assert_fails(reverse_groups(what, 1), GB_ERROR_UNSUPPORTED, "write its definition out");
    assert_ok(reverse_groups(what, 0));
    backend->unload(device->device, what->loaded.kernel);
}

static void a_wrapper_passes_on_every_address_space_and_structs(void **state)
{
    (void)state;
    const uint32_t width = 64;
    const kernel *what = build_awkward(KERNEL_MIRROR, "-DEVERY_SPACE_IN_A_MACRO");
    const uint32_t *words = new_random(3 * PAGE_BYTES, 3);
    const gb_memory *target = new_memory(GB_MEMORY_DEVICE, 2 * PAGE_BYTES);
    launch made;
    launch_begin(&made, what, groups_of_64(PAGE_WORDS));
    launch_buffer(&made, new_filled(words, 2 * PAGE_BYTES), 4 * 3, PAGE_BYTES);
    launch_buffer(&made, target, 4 * 5, PAGE_BYTES);
    launch_local(&made, 4 * width);
    launch_local(&made, 4 * width);
    launch_value(&made, &width);
    run(new_queue(GB_QUEUE_COMPUTE), COMMANDS(&made.command));
    const uint32_t *results = get(target, 2 * PAGE_BYTES);
    for (uint64_t i = 0; i < PAGE_WORDS; i++) {
        assert_int_equal(results[5 + i], mirror_at(words + 3, i, width));
    }
    assert_true(spy.has_seen_wrapper);
    backend->unload(device->device, what->loaded.kernel);
}

int run_view_tests(void)
{
    const struct CMUnitTest tests[] = {
        SPY_TEST(a_repeated_launch_costs_one_driver_call_and_a_batch_one_event),
        SPY_TEST(more_views_than_the_cache_holds_can_be_in_flight),
        SPY_TEST(a_freed_block_takes_its_sub_buffers_and_arguments_with_it),
        SPY_TEST(sub_buffers_of_one_launch_never_overlap_where_one_is_written),
        SPY_TEST(local_variables_stay_with_their_group_at_any_offset),
        SPY_TEST(local_variables_that_the_driver_does_not_count_stay_with_their_group),
        SPY_TEST(a_driver_that_counts_local_variables_is_believed_over_the_text),
        SPY_TEST(local_variables_behind_a_macro_need_aligned_buffers),
        SPY_TEST(a_wrapper_passes_on_every_address_space_and_structs),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
